"""No job destroys its inputs or another job's work, and what cannot succeed is refused before it starts."""

import signal
import subprocess
import time
from pathlib import Path

import pytest
from csv_tables import QUICK, pair, read, write

FIT = ["fit", "data.csv", "--inputs", "t"]
NO_TIME = ["--time-limit", "00:00:00.001"]


@pytest.fixture(autouse=True)
def data(ggpcm):
    write("data.csv", **pair())


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("job", ["fit", "predict"])
def test_a_second_job_is_refused_and_a_killed_one_resumes(ggpcm, job):
    ggpcm(*FIT, *QUICK, "-o", "model.h5")
    predict = ["predict", "model.h5", "--grid", "t=0:10:0.001", "--chunk-rows", 20]
    line = [*(FIT if job == "fit" else predict), "-o", "out.h5"]
    first = subprocess.Popen(ggpcm.line(*line, "--checkpoint-every", "00:00:00"), stderr=subprocess.DEVNULL)
    try:
        while not Path("out.h5.checkpoint").exists():
            assert first.poll() is None
            time.sleep(0.002)
        first.send_signal(signal.SIGSTOP)
        assert "another job" in ggpcm.refuses(*line)
        assert "another job" in ggpcm.refuses(*line, "--resume", ranks=3)
    finally:
        first.kill()
        first.wait()
    assert ggpcm.json(*line, "--resume", *NO_TIME, status=75)["resumed_from"] > 0
    assert not Path("out.h5.lock").exists()


def test_no_input_is_overwritten_or_deleted(ggpcm):
    ggpcm(*FIT, *NO_TIME, "-o", "model.h5", status=75)
    Path("deck.toml").write_text('data = "data.csv"\ninputs = "t"\n')
    Path("link.h5").symlink_to("deck.toml")
    write("out.csv.partial", t=[1, 2])
    write("second.h5", **pair(seed=1))
    before = contents()
    for line in (
        ["predict", "model.h5.checkpoint", "--fill", "-o", "model.h5"],
        ["predict", "model.h5.checkpoint", "--at", "out.csv.partial", "-o", "out.csv"],
        ["predict", "model.h5.checkpoint", "--fill", "-o", "data.csv"],
        ["fit", "--config", "deck.toml", "-o", "deck.toml"],
        ["fit", "--config", "deck.toml", "-o", "link.h5"],
        ["fit", "data.csv", "second.h5", "--inputs", "t", "-o", "second.h5"],
    ):
        assert "would overwrite an input" in ggpcm.refuses(*line)
        assert contents() == before


def test_a_fresh_start_keeps_the_earlier_checkpoints(ggpcm):
    for number in (1, 2):
        ggpcm(*FIT, *NO_TIME, "--seed", number, "-o", "model.h5", status=75)
        earlier = Path("model.h5.checkpoint").read_bytes()
        (warning,) = [w for w in ggpcm.json(*FIT, *QUICK, "-o", "model.h5")["warnings"] if "checkpoint" in w]
        assert f"model.h5.checkpoint.{number}" in warning
        assert Path(f"model.h5.checkpoint.{number}").read_bytes() == earlier


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o model.CSV", "not CSV"),
        ("-o " + "m" * 250, "too long"),
        ("-o model.h5 --kernel-draws 1000000000", "--kernel-draws"),
        ("-o model.h5 --scale 1e-300", "--scale"),
        ("-o model.h5 --window 1e300", "--window"),
        ("-o model.h5 --scale 3 --window 2", "above --window"),
    ],
    ids=range(6),
)
def test_what_cannot_succeed_is_refused_at_once(ggpcm, flags, cause):
    before = contents()
    assert cause in ggpcm.refuses(*FIT, *flags.split())
    assert contents() == before


def test_a_name_that_netcdf_cannot_hold_is_kept_for_csv(ggpcm):
    name, columns = "n" * 300, pair()
    write("data.csv", t=columns["t"], **{name: columns["a"]})
    assert "only as CSV" in ggpcm(*FIT, *QUICK, "-o", "model.h5").stderr
    assert "255 bytes" in ggpcm.refuses("predict", "model.h5", "--fill", "-o", "out.nc")
    ggpcm("predict", "model.h5", "--fill", "-o", "out.csv")
    assert name + "_mean" in read("out.csv")
