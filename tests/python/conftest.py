"""Fixtures for the end-to-end tests. The command is $GGPCM_BIN, or build/bin/ggpcm."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("GGPCM_BIN", ROOT / "build/bin/ggpcm")).resolve()


class Command:
    """Runs ggpcm in a folder."""

    root = ROOT
    binary = BINARY

    def __init__(self, folder):
        self.folder = folder

    def line(self, *arguments, ranks=1):
        launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
        return [*launcher, str(BINARY), *map(str, arguments)]

    def __call__(self, *arguments, ranks=1, status=0, **options):
        """Checks the exit status, and returns the finished process."""
        line = self.line(*arguments, ranks=ranks)
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, f"{' '.join(line)}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refuses(self, *arguments, **options):
        """Checks for status 2 and exactly one message, and returns it."""
        errors = self(*arguments, status=2, **options).stderr
        assert errors.count("ggpcm: error:") == 1, errors
        return errors[errors.index("ggpcm: error:") :]


@pytest.fixture(scope="session", autouse=True)
def mpi_environment():
    """The settings of scripts/mpi-env.sh, unless the caller has made others."""
    for line in (ROOT / "scripts/mpi-env.sh").read_text().splitlines():
        if line.startswith("export "):
            for setting in line.split()[1:]:
                os.environ.setdefault(*setting.split("=", 1))


@pytest.fixture
def ggpcm(tmp_path, monkeypatch):
    """The command. It and the test run in a fresh folder."""
    monkeypatch.chdir(tmp_path)
    return Command(tmp_path)


@pytest.fixture(scope="module")
def module_ggpcm(tmp_path_factory):
    """The command, in a folder that a module's tests share."""
    return Command(tmp_path_factory.mktemp("shared"))
