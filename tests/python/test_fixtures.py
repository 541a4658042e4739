"""Version 1 model files and checkpoints, made by fixtures/regenerate.sh, keep their meaning."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from csv_tables import read

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("model", ["structured.h5", "map.h5", "mean-field.h5", "stopped.h5.checkpoint"])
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
