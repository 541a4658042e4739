"""Version 1 model files and checkpoints, made by fixtures/regenerate.sh, keep their meaning."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from csv_tables import read

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    "model", ["structured.h5", "map.h5", "mean-field.h5", "stopped.h5.checkpoint", "every_part.h5"]
)
def test_a_saved_model_predicts_as_it_did(ggpcm, model):
    ggpcm("predict", FIXTURES / model, "--grid", "hour=0:24:2", "-o", "out.csv")
    found, expected = read("out.csv"), read(FIXTURES / f"{model}.csv")
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, equal_nan=False)


def test_a_saved_checkpoint_resumes(ggpcm):
    shutil.copy(FIXTURES / "stopped.h5.checkpoint", ".")
    fit = ggpcm.json(
        "fit", FIXTURES / "data.csv", "--inputs", "hour", "--max-iterations", 20, "--resume", "-o", "stopped.h5"
    )
    assert fit["finished"] and fit["iterations"] > fit["resumed_from"] > 0


def test_a_saved_model_has_the_bands_that_it_had(ggpcm):
    grids = ["--lags", "hour=-3:3:0.5", "--frequencies", "hour=0:1.5:0.25"]
    ggpcm("kernel", FIXTURES / "every_part.h5", *grids, "-o", "kernel.h5")
    with h5py.File("kernel.h5") as found, h5py.File(FIXTURES / "every_part.kernel.h5") as expected:
        for name in ("covariance", "covariance_upper", "psd", "psd_lower", "delay"):
            np.testing.assert_allclose(found[name], expected[name], rtol=5e-3, atol=1e-6, err_msg=name)


def test_a_saved_model_starts_a_new_fit(ggpcm):
    fit = ["fit", FIXTURES / "every_part.csv", "--inputs", "hour", "--components", 2, "--filter-points", 3]
    one_step = ["--max-iterations", 1, "--time-limit", "00:00:00.001", "-o", "model.h5"]
    cold = ggpcm.json(*fit, *one_step, status=75)
    warm = ggpcm.json(*fit, *one_step, "--start", FIXTURES / "every_part.h5", status=75)
    assert warm["free_energy"] > cold["free_energy"] + 50
