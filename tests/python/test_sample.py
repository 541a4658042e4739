"""`ggpcm sample`: the moments of its draws, its files, and its independence of the rank count."""

from pathlib import Path

import h5py
import numpy as np
import pytest


def read(path):
    with h5py.File(path) as file:
        return {name: values[()] for name, values in file.items()}


def assert_covariance(draws, expected):
    """Each entry's standard error is sqrt((K_ii K_kk + K_ik^2) / n); among thousands, none is 5 of them away."""
    variances = np.diag(expected)
    error = np.sqrt((np.outer(variances, variances) + expected**2) / len(draws))
    assert np.abs((draws.T @ draws / len(draws) - expected) / error).max() < 5


@pytest.mark.parametrize("engine", ["dense", "grid", "blocks"])
def test_prior_draws_have_the_kernel_that_is_written(ggpcm, engine):
    prior = ["--kernel", "akm", "--outputs", "a,b", "--window", 9, "--scale", 2, "--kernel-draws", 1]
    files = ["-o", "d.h5", "--kernels-output", "k.h5", "--lags", "t=-58:58:2"]
    ggpcm("sample", *prior, "--grid", "t=100:158:2", "--draws", 800, "--engine", engine, *files)
    draws, kernel = read("d.h5"), read("k.h5")["covariance"][0]
    lags = np.subtract.outer(np.arange(30), np.arange(30)) + 29
    assert np.abs(kernel[:, 0, 1] - kernel[:, 1, 0]).max() > 0.1 * kernel.max()  # so a mirrored lag would show
    expected = kernel[lags].transpose(2, 0, 3, 1).reshape(60, 60)
    assert_covariance(np.hstack([draws["a"], draws["b"]]), expected)


def test_kernels_spectra_and_filters_agree_in_the_units_of_the_places(ggpcm):
    prior = ["--kernel", "cmogp", "--outputs", "a,b", "--scale", "3,0.1", "--window", "6,0.2", "--fixed-kernel"]
    grids = ["--lags", "x=-30:30:1,y=-1:1:0.04", "--frequencies", "x=0.02,y=-0.5"]
    files = ["-o", "d.csv", "--kernels-output", "k.h5"]
    ggpcm("sample", *prior, "--grid", "x=0:70:10,y=5:6:0.25", *grids, *files)
    found = read("k.h5")
    covariance, filters, cell = found["covariance"][0], found["filter"][0], 0.04
    np.testing.assert_allclose(np.einsum("xyij,xykj->ik", filters, filters) * cell, covariance[30, 25], atol=1e-6)
    wave = np.cos(2 * np.pi * np.add.outer(0.02 * found["lag_x"], -0.5 * found["lag_y"]))
    transform = np.einsum("xy,xyik->ik", wave, covariance) * cell
    np.testing.assert_allclose(found["cross_spectrum_real"][0, 0, 0], transform, atol=1e-6)
    np.testing.assert_allclose(found["psd"][0, 0, 0], np.diag(transform), atol=1e-6)


@pytest.mark.parametrize("engine", ["dense", "grid", "blocks"])
def test_the_rank_count_does_not_change_a_draw(ggpcm, engine):
    flags = ["--kernel", "lcm", "--outputs", "a,b", "--grid", "x=0:10:1,y=0:8:1", "--draws", 2, "--noise-level", 0.1]
    tables = []
    for ranks, seed in [(1, 5), (3, 5), (1, 6)]:
        ggpcm("sample", *flags, "--engine", engine, "--seed", seed, "-o", "d.csv", ranks=ranks)
        tables.append(np.loadtxt("d.csv", delimiter=",", skiprows=1))
    np.testing.assert_allclose(tables[1], tables[0], atol=1e-6)
    assert np.abs(tables[2] - tables[0]).max() > 0.1


def test_a_fixed_kernel_has_the_length_that_is_asked_for(ggpcm):
    Path("at.csv").write_text("t\n7\n3\n4.5\n")
    prior = ["--kernel", "icm", "--profile-shape", "matern12", "--scale", 2, "--window", 4, "--fixed-kernel", "--log"]
    places = ["--at", "at.csv", "--inputs", "t"]
    ggpcm("sample", *prior, *places, "--noise-level", 0.7, "--draws", 2000, "-o", "d.csv")
    assert Path("d.csv").read_text().startswith("draw,t,f\n0,7,")
    draws = np.log(np.loadtxt("d.csv", delimiter=",", skiprows=1)[:, 2].reshape(-1, 3))
    times = np.array([7, 3, 4.5])
    assert_covariance(draws, np.exp(-np.abs(np.subtract.outer(times, times)) / 2) + 0.49 * np.eye(3))


@pytest.mark.parametrize(
    ("method", "engine"), [("structured", "dense"), ("map", "blocks"), ("map", "grid"), ("mean-field", "auto")]
)
def test_posterior_draws_have_the_predicted_moments(ggpcm, method, engine):
    times = np.delete(np.arange(60.0), slice(25, 33))
    values = 100 + 20 * np.sin(times / 3) + 4 * np.random.default_rng(0).standard_normal(len(times))
    np.savetxt("data.csv", np.c_[times, values], delimiter=",", header="t,y", comments="")
    model, kernel = "m.h5", [] if method == "mean-field" else ["--kernel", "icm"]
    ggpcm("fit", "data.csv", "--inputs", "t", "--method", method, *kernel, "-o", model)
    shared = [model, "--grid", "t=20:36:4", "--engine", engine]
    ggpcm("predict", *shared, "-o", "p.h5")
    predicted, count = read("p.h5"), 480
    for flags, spread in [(["--kernels-output", "k.h5"], "y_sd"), (["--noise"], "y_obs_sd")]:
        ggpcm("sample", *shared, *flags, "--draws", count, "-o", "d.h5")
        scores = (read("d.h5")["y"] - predicted["y_mean"]) / predicted[spread]
        assert np.abs(scores.mean(0)).max() < 4.5 / np.sqrt(count)
        assert np.abs(scores.var(0) - 1).max() < 4.5 * np.sqrt(2 / count)
    assert 0.2 < read("k.h5")["covariance"].max(1).mean() / values.var() < 20


def test_draws_can_be_fitted_as_trials_and_drawn_from_again(ggpcm):
    system = ["--kernel", "state-space", "--system-a=-0.5", "--system-b", 3, "--system-c", 2]
    ggpcm("sample", *system, "--grid", "t=0:12:0.25", "--draws", 20, "--noise-level", 4, "-o", "d.csv")
    data = ["d.csv", "--inputs", "t", "--replicate", "draw"]
    ggpcm("fit", *data, *system, "-o", "m.h5")
    files = ["-o", "again.csv", "--kernels-output", "k.h5", "--lags", "0:4:2"]
    ggpcm("sample", "m.h5", "--grid", "t=3", *files)
    np.testing.assert_allclose(read("k.h5")["covariance"].ravel(), 36 * np.exp([0, -1, -2]))
    # The places now have trials named `draw`, so the dimension cannot be added twice.
    assert "draw" in ggpcm.refuses("sample", "m.h5", "--grid", "t=3", "--draws", 2, *files)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--draws", 0], "at least 1"),
        (["--noise"], "--noise-level"),
        (["--interpolate"], "--draws"),
        (["--lags", "0:1:1"], "--kernels-output"),
        (["--kernels-output", "out.h5"], "same file"),
        (["--kernels-output", "k.h5", "--lags", "x=0:1:1"], "one of t"),
        (["--kernel", "deep", "--outputs", "a,b"], "1 output"),
        (["--outputs", "t"], "'t'"),
        (["--kernel", "state-space", "--system-a", "1 2,3"], "entries"),
        (["--kernel", "state-space", "--system-a", "1", "--system-b", "1", "--system-c", "1"], "negative real part"),
        (["--kernel", "state-space", "--system-a=-1,then,-2", "--system-b", "1", "--system-c", "1"], "--system-times"),
        (["model.h5", "--kernel", "icm"], "its own kernel"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(ggpcm, flags, words):
    assert words in ggpcm.refuses("sample", *flags, "--grid", "t=0:9:1", "-o", "out.h5")
    assert not list(ggpcm.folder.iterdir())
