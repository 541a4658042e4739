"""Every deck of priors and of figures runs, and shows what its comment says."""

import subprocess
import sys

import h5py
import numpy as np
import pytest


@pytest.fixture
def sample(ggpcm, tmp_path):
    def run(deck, *flags, ranks=1):
        draws, kernels = tmp_path / "d.h5", tmp_path / "k.h5"
        ggpcm(
            "sample",
            "--config",
            ggpcm.root / "inputs" / deck,
            "-o",
            draws,
            "--kernels-output",
            kernels,
            *flags,
            ranks=ranks,
        )
        with h5py.File(draws) as first, h5py.File(kernels) as second:
            return {name: values[()] for file in (first, second) for name, values in file.items()}

    return run


def test_the_script_draws_a_picture_from_every_deck(ggpcm, tmp_path):
    subprocess.run(
        [sys.executable, ggpcm.root / "scripts/thesis_figures.py", tmp_path, "--binary", ggpcm.binary], check=True
    )
    decks = sorted(deck.stem for deck in (ggpcm.root / "inputs/figures").glob("*.toml"))
    assert sorted(picture.stem for picture in tmp_path.glob("*.png")) == decks


def test_interpolation_changes_the_sign_of_the_correlation(sample):
    found = sample("figures/figure-3.5.toml", "--lags", "t=0")
    assert found["covariance"][0, 0, 0, 1] > 0 > found["covariance"][-1, 0, 0, 1]
    assert np.corrcoef(found["f1"][0], found["f1"][1])[0, 1] > 0.5


def test_the_oscillator_has_its_textbook_response(sample):
    found = sample("priors/oscillator.toml")
    lag, ringing = found["lag"], np.sqrt(4 - 0.04)
    np.testing.assert_allclose(found["covariance"][0, 200], np.diag([1 / 3.2, 1 / 0.8]), atol=1e-9)
    response = (lag > 0) * np.exp(-0.2 * lag) * np.sin(ringing * lag) / ringing
    np.testing.assert_allclose(found["filter"][0, :, 0, 0], response, atol=1e-9)


def test_the_stiffening_oscillator_moves_between_its_two_variances(sample):
    flags = ["--grid", "t=10:70:60", "--draws", 2000]
    found = sample("priors/stiffening-oscillator.toml", *flags)
    np.testing.assert_allclose(found["position"].var(0), [1 / 3.2, 1 / 28.8], rtol=4.5 * np.sqrt(2 / 2000))
    assert "covariance" not in found
    np.testing.assert_array_equal(
        sample("priors/stiffening-oscillator.toml", *flags, ranks=3)["position"], found["position"]
    )


def test_a_coloured_excitation_multiplies_the_spectrum_by_its_own(sample):
    grid = ["--frequencies", "0:1:0.25"]
    coloured = sample("priors/coloured-excitation.toml", *grid)
    ratio = coloured["psd"][0] / sample("priors/coloured-excitation.toml", *grid, "--excitation", 1e-9)["psd"][0]
    expected = np.exp(-2 * (np.pi * 0.3 * coloured["frequency"]) ** 2)
    np.testing.assert_allclose(ratio / ratio[0], np.c_[expected, expected], rtol=1e-6)


def test_rotated_filters_have_the_prior_mean_kernel_of_their_matrices(sample):
    flags = ["--grid", "x=0:2:1,y=0:7:7", "--lags", "x=0:0.4:0.4,y=-0.4:0.4:0.4", "--frequencies", "x=0,y=0"]
    found = sample("priors/rotated-filters.toml", *flags, "--draws", 1000)
    mean = found["covariance"][..., 0, 0].mean(0)
    lags = np.array([[0.4, -0.4], [0.4, 0], [0.4, 0.4]])
    form = np.array([[1, -0.7], [-0.7, 1]]) + 2 * np.array([[3, -2.4], [-2.4, 3]])
    np.testing.assert_allclose(mean[1] / mean[0, 1], np.exp(-((lags @ form) * lags).sum(1) / 2), atol=0.08)
