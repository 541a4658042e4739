#!/usr/bin/python3
"""Runs ggpcm and its peers on the same data and cores, and writes the table of docs/peers.md.

The peers come from PyPI into virtual environments of their own. Each script in peers/ states its settings.
"""

import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Command, Report, command_for, make_parser
from public_data import DATA_SETS

PEERS = Path(__file__).with_name("peers")
MULTI_OUTPUT, FIELDS = ("jura_cd", "eeg", "fx2007", "weather_airtemp"), ("heaton_satellite", "kaust2021_rough")
SERIES = {f"series_{points}": points for points in (200, 1000, 3000, 1_000_000)}
RIVALS = {
    "series_200": ("gpcm mean-field",),
    **{name: ("gpcm mean-field", "gpcm structured") for name in ("series_1000", "series_3000")},
    **{name: ("mogptk", "gpytorch") for name in MULTI_OUTPUT},
    **{name: ("gpboost", "gpytorch") for name in FIELDS},
    "series_1000000": ("celerite2",),
}
HEADER = (
    "| Data | Program | Fit, s | Fit and predict, s | Gradient, s | Peak MiB | Score | Log density | Coverage |\n"
    "|---|---|---|---|---|---|---|---|---|\n"
)


@dataclass(frozen=True)
class Split:
    train: Path
    test: Path
    inputs: str
    metric: str
    logged: bool = False


def simulate_series(points: int, folder: Path, seed: int = 0) -> Split:
    """Three peaks of Gaussian shape on a red background, with noise. Gaps of 5 samples are held out."""
    random = np.random.default_rng(seed)
    frequency = np.fft.rfftfreq(2 * points, 1.0)
    peaks = sum(height * np.exp(-(((frequency - f) / 0.012) ** 2)) for f, height in ((0.03, 4), (0.07, 3), (0.12, 2)))
    gain = peaks + 1 / (1 + (frequency / 0.02) ** 2)
    values = np.fft.irfft(gain * np.fft.rfft(random.normal(size=2 * points)))[:points]
    table = pd.DataFrame({"t": np.arange(points), "y": values + 0.2 * random.normal(size=points)})
    held_out = np.repeat(random.random(points // 5) < min(max(0.1, 50 / points), 2000 / points), 5)
    split = Split(folder / "train.csv", folder / "test.csv", "t", "rmse")
    table[~held_out].to_csv(split.train, index=False)
    table[held_out].to_csv(split.test, index=False)
    return split


def public_split(name: str, data: Path, folder: Path) -> Split:
    """Logarithms are taken here, so that every program is given the same numbers."""
    facts = DATA_SETS[name]
    split = Split(folder / "train.csv", folder / "test.csv", facts.inputs, facts.metric, "--log" in facts.flags)
    for path in (split.train, split.test):
        table = pd.read_csv(data / name / path.name)
        if split.logged:
            outputs = table.columns.difference(facts.inputs.split(","))
            table[outputs] = np.log(table[outputs])
        table.to_csv(path, index=False)
    return split


def held_out_values(split: Split) -> pd.DataFrame:
    """One row for each, output after output, as the peers' scripts order them."""
    table = pd.read_csv(split.test).drop(columns=split.inputs.split(","))
    return table.melt(var_name="output", ignore_index=False).dropna().rename(columns={"value": "y"})


def scores(split: Split, report: Report) -> str:
    if "mean" not in report:
        return " | | "
    values = held_out_values(split).assign(mean=report["mean"], sd=report["sd"])
    training_means = pd.read_csv(split.train).mean()
    rows = []
    for name, part in values.groupby("output"):
        error = np.exp(part["y"]) - np.exp(part["mean"]) if split.logged else part["y"] - part["mean"]
        z = (part["y"] - part["mean"]) / part["sd"]
        rows.append(
            {
                "mae": error.abs().mean(),
                "rmse": np.sqrt(np.mean(error**2)),
                "smse_test": np.mean(error**2) / np.var(part["y"]),
                "smse_train": np.mean(error**2) / np.mean((part["y"] - training_means[name]) ** 2),
                "density": np.mean(-(z**2) / 2 - np.log(np.sqrt(2 * np.pi) * part["sd"])),
                "coverage": np.mean(z.abs() <= 1.96),
            }
        )
    mean = pd.DataFrame(rows).mean()
    return f"{split.metric} {mean[split.metric]:.4g} | {mean['density']:.3f} | {mean['coverage']:.2f}"


def gradient_time(profile: Report, split: Split) -> Report:
    """The mean over a fit by the blocks engine, scaled from its subsets to all the data."""
    if "blocks.gradient_values" not in profile:
        return {}
    values = pd.read_csv(split.train).drop(columns=split.inputs.split(",")).count().sum()
    return {"step_s": max(profile["seconds.blocks.gradients"]) * values / sum(profile["blocks.gradient_values"])}


def run_ggpcm(ggpcm: Command, split: Split) -> Report:
    model, out = ggpcm.folder / "model.h5", ggpcm.folder / "prediction.csv"
    fit = ggpcm("fit", split.train, "--inputs", split.inputs, "-o", model, "--profile")
    predict = ggpcm("predict", model, "--at", split.test, "-o", out, "--profile")
    table, values = pd.read_csv(out), held_out_values(split)
    return {
        "fit_s": fit["wall"],
        "total_s": fit["wall"] + predict["wall"],
        **gradient_time(fit["profile"], split),
        "memory_mib": max(sum(report["profile"]["memory.peak_bytes"]) for report in (fit, predict)) / 2**20,
        **{
            key: [table.at[row, f"{name}_{column}"] for row, name in values["output"].items()]
            for key, column in (("mean", "mean"), ("sd", "obs_sd"))
        },
    }


def python_for(package: str, environments: Path) -> Path:
    home = environments / ("gpcm" if package == "gpcm" else "others")
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        lists = [["gpcm-base-requirements.txt"], ["gpcm-requirements.txt", "--no-deps"]]
        for arguments in lists if package == "gpcm" else [["requirements.txt"]]:
            subprocess.run([home / "bin/pip", "install", "--quiet", "-r", *arguments], cwd=PEERS, check=True)
    return home / "bin/python"


def run_peer(rival: str, split: Split, environments: Path, limit: float, cores: int) -> Report:
    package, _, scheme = rival.partition(" ")
    result = split.train.with_name("result.json")
    script = [python_for(package, environments), PEERS / f"run_{package}.py"]
    done = subprocess.run(
        [*script, split.train, split.test, split.inputs, str(limit), result],
        env=os.environ | {"SCHEME": scheme, "OMP_NUM_THREADS": str(cores)},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stderr[-2000:], file=sys.stderr)
        return {"failure": "killed, as when out of memory" if done.returncode == -9 else "failed"}
    report: Report = json.loads(result.read_text())
    return report


def row_of(name: str, program: str, split: Split, report: Report) -> str:
    fit = report.get("failure") or f"{report['fit_s']:,.1f}{' (extrapolated)' if report.get('extrapolated') else ''}"
    columns = (("total_s", ",.1f"), ("step_s", ".2g"), ("memory_mib", ",.0f"))
    figures = " | ".join(format(report[key], form) if key in report else "" for key, form in columns)
    return f"| {name} | {program} | {fit} | {figures} | {scores(split, report)} |\n"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("environments", type=Path, help="a folder for the peers; they are installed if it lacks them")
    parser.add_argument("--sets", default=",".join(RIVALS), help="comma-separated names")
    parser.add_argument("--limit", type=float, default=600, help="seconds, beyond which a peer's fit is extrapolated")
    parser.add_argument("--page", type=Path, help="a Markdown page whose table and caption to replace")
    options = parser.parse_args()
    table = HEADER
    with command_for(options) as ggpcm:
        for name in options.sets.split(","):
            folder = ggpcm.folder
            split = (
                simulate_series(SERIES[name], folder) if name in SERIES else public_split(name, options.data, folder)
            )
            for program in ("ggpcm", *RIVALS[name]):
                if program == "ggpcm":
                    report = run_ggpcm(ggpcm, split)
                else:
                    report = run_peer(program, split, options.environments.resolve(), options.limit, options.ranks)
                table += (row := row_of(name, program, split, report))
                print(row, end="", flush=True)
    if options.page:
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
        pins = re.findall(
            r"^(?:gp|mogptk|celerite2|torch|jax=)\S+", "".join(map(Path.read_text, PEERS.glob("*.txt"))), re.M
        )
        caption = f"Run on {time.strftime('%F')} on {options.ranks} cores of an {processor}, with a limit of "
        caption += f"{options.limit:.0f} s.\nVersions: {', '.join(sorted(pins)).replace('==', ' ')}.\n"
        start, end = "<!-- results -->\n", "<!-- end of results -->"
        before, rest = options.page.read_text().split(start)
        options.page.write_text(f"{before}{start}{table}\n{caption}{rest[rest.index(end) :]}")


if __name__ == "__main__":
    main()
