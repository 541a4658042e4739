"""The commands shown in the docs run, every flag is documented, and the shipped decks predict well."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = re.compile(r"(?:mpirun -n (\d+) )?(?:build/bin/)?(ggpcm(?:-plot)?) (.*)")


def commands(page):
    """The calls of ggpcm and ggpcm-plot in a page's `sh` blocks. A synopsis belongs in a `text` block."""
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [match.groups() for line in lines if (match := COMMAND.fullmatch(line))]


PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(ggpcm, page):
    Path("inputs").symlink_to(ROOT / "inputs")
    for ranks, program, rest in commands(page):
        arguments = shlex.split(rest, comments=True)
        if program == "ggpcm-plot":
            subprocess.run([ggpcm.binary.with_name(program), *arguments], check=True, timeout=300)
        else:
            shorten = ["--max-iterations", 4] if arguments[0] in ("fit", "compare") else []
            ggpcm(*arguments, *shorten, ranks=min(int(ranks or 1), 2))
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).stat().st_size > 0


def test_every_flag_is_documented_and_every_documented_option_exists(ggpcm):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))

    overview = ggpcm("--help").stdout
    subcommands = re.findall(r"^  ([a-z]+) ", overview[overview.index("Subcommands:") :], re.MULTILINE)
    assert len(subcommands) == 7
    known = flags(overview).union(*(flags(ggpcm(name, "--help").stdout) for name in subcommands))
    assert known - flags(" ".join(page.read_text() for page in PAGES)) == set()
    assert flags((ROOT / "docs/options.md").read_text()) - known == set()


HELD_OUT = {
    "series.toml": ([ROOT / "inputs/series_test.csv"], 0.06),
    "field.toml": ([ROOT / "inputs/field.nc", "--outputs", "under_cloud"], 0.05),
}


@pytest.mark.parametrize("deck", sorted(ROOT.glob("inputs/*.toml")), ids=lambda deck: deck.name)
def test_a_deck_predicts_its_held_out_values(ggpcm, deck):
    held_out, worst = HELD_OUT[deck.name]
    assert ggpcm.json("fit", "--config", deck, "-o", "model.h5")["converged"]
    scores = ggpcm.json("score", "model.h5", "--on", *held_out)["mean"]
    assert scores["smse_train"] < worst and scores["coverage"] > 0.85
