"""Predictions, scores and the kernel file, checked against each other and against direct formulas."""

import numpy as np
import pytest
import xarray as xr
from csv_tables import QUICK, fit_and_predict, pair, read, signal, write
from scipy import integrate, stats


def test_predictions_equal_kriging_with_the_written_kernel(ggpcm):
    t = 100 + 0.25 * np.arange(40)
    noise = 0.1 * np.random.default_rng(0).standard_normal((2, 40))
    y = np.array([30 * (signal(t) + noise[0]), 0.2 * (signal(t) + np.sin(t / 2) + noise[1])])
    columns = {"t": t, "a": y[0], "b": y[1]}
    fit, _ = fit_and_predict(ggpcm, columns, "--trend", "none", "--engine", "dense", "--profile-shape", "matern52")
    ggpcm("predict", "model.h5", "--grid", "t=110.25", "--covariance", "-o", "out.csv")
    ggpcm("kernel", "model.h5", "--lags", "-20:20:0.25", "--frequencies", "t=-6:6:0.002", "-o", "kernel.h5")
    found, kernel = read("out.csv"), xr.load_dataset("kernel.h5")

    def gram(left, right):
        blocks = kernel.covariance.values[np.rint((left[:, None] - right + 20) / 0.25).astype(int)]
        return blocks.transpose(2, 0, 3, 1).reshape(2 * left.size, 2 * right.size)

    new = np.array([110.25])
    noise_variance = np.array([fit["noise_sd"]["a"], fit["noise_sd"]["b"]]) ** 2
    weights = np.linalg.solve(gram(t, t) + np.diag(np.repeat(noise_variance, 40)), gram(t, new))
    covariance = gram(new, new) - gram(new, t) @ weights
    np.testing.assert_allclose([found["a_mean"][0], found["b_mean"][0]], weights.T @ y.ravel(), rtol=1e-5)
    np.testing.assert_allclose(found["a_sd"] ** 2, covariance[0, 0], rtol=1e-5)
    np.testing.assert_allclose(found["b_obs_sd"] ** 2, covariance[1, 1] + noise_variance[1], rtol=1e-5)
    np.testing.assert_allclose(found["a_b_cov"], covariance[0, 1], rtol=1e-5)
    assert kernel.psd.dims == ("frequency", "output") and list(kernel.output.values) == ["a", "b"]
    np.testing.assert_allclose(kernel.psd.integrate("frequency"), np.diag(gram(new, new)), rtol=1e-2)
    np.testing.assert_allclose(kernel.cross_spectrum_real.integrate("frequency"), gram(new, new), rtol=1e-2)


def test_a_delay_is_reported_in_the_data_units_with_its_sign(ggpcm):
    t = 60.0 * np.arange(120)
    noise = 0.05 * np.random.default_rng(0).standard_normal((2, 120))
    write("data.csv", t=t, early=np.sin(t / 150) + noise[0], late=np.sin((t - 120) / 150) + noise[1])
    ggpcm("fit", "data.csv", "--inputs", "t", "--method", "map", "--kernel", "csm", "-o", "model.h5")
    ggpcm("kernel", "model.h5", "--lags", "-200:200:20", "--frequencies", 1 / (2 * np.pi * 150), "-o", "kernel.h5")
    kernel = xr.load_dataset("kernel.h5").sel(output="early", other_output="late")
    assert kernel.delay == pytest.approx(120, abs=15) and kernel.delay_lower <= kernel.delay <= kernel.delay_upper
    assert kernel.phase.item() == pytest.approx(120 / 150, abs=0.1)


@pytest.mark.parametrize("log", [False, True])
def test_scores_follow_from_the_predicted_distributions(ggpcm, log):
    train, test = ({"t": p["t"], "a": np.exp(p["a"] + 2 * p["b"] - 6 + 4 * p["a"])} for p in (pair(), pair(25, 1)))
    _, found = fit_and_predict(ggpcm, train, *(["--log"] if log else []), at=test)
    scores = ggpcm.json("score", "model.h5", "--on", "at.csv", ranks=2)["outputs"]["a"]
    held = np.isfinite(test["a"])
    y, found = test["a"][held], {name: values[held] for name, values in found.items()}
    law = stats.norm(found["a_mean"], found["a_obs_sd"])
    if log:
        law = stats.lognorm(np.log(found["a_upper"] / found["a_median"]) / stats.norm.ppf(0.975), 0, found["a_median"])
        np.testing.assert_allclose([law.mean(), law.std()], [found["a_mean"], found["a_obs_sd"]])
        np.testing.assert_allclose(law.ppf(0.025), found["a_lower"])
    levels = np.linspace(0, 1, 4002)[1:-1, None]
    quantiles = law.ppf(levels)
    error = np.mean((y - law.mean()) ** 2)
    expected = {
        "count": y.size,
        "rmse": np.sqrt(error),
        "mae": np.mean(np.abs(y - law.median())),
        "smse_train": error / np.mean((y - np.nanmean(train["a"])) ** 2),
        "smse_test": error / y.var(),
        "log_density": law.logpdf(y).mean(),
        "crps": integrate.trapezoid(2 * ((y < quantiles) - levels) * (quantiles - y), levels, axis=0).mean(),
        "coverage": np.mean(np.abs(law.cdf(y) - 0.5) <= 0.475),
    }
    assert scores == pytest.approx(expected, rel=1e-4)


def test_the_free_energy_of_logs_includes_their_jacobian(ggpcm):
    columns = pair()
    logged, _ = fit_and_predict(ggpcm, {"t": columns["t"], "a": np.exp(columns["a"])}, "--log")
    plain, _ = fit_and_predict(ggpcm, {"t": columns["t"], "a": columns["a"]})
    assert logged["free_energy"] == pytest.approx(plain["free_energy"] - columns["a"].sum(), abs=1e-3)


def test_grids_chunks_ranks_and_formats_agree(ggpcm):
    _, expected = fit_and_predict(ggpcm, pair(), at={"t": np.arange(11) / 10})
    ggpcm("predict", "model.h5", "--grid", "t=0:1:0.1", "--chunk-rows", 4, "-o", "grid.nc", ranks=3)
    ggpcm("predict", "model.h5", "--grid", "t=1:0:0.1", "--mean-only", "--engine", "blocks", "-o", "means.csv")
    grid, means = xr.load_dataset("grid.nc"), read("means.csv")
    for name, values in expected.items():
        np.testing.assert_allclose(grid[name], values, rtol=0 if name == "t" else 1e-8)
    assert list(means) == ["t", "a_mean", "b_mean"]
    np.testing.assert_allclose(means["b_mean"][::-1], expected["b_mean"], atol=0.02)
    for where, cause in [("x=0:1:1", "'x'"), ("t=0:1:0", "step"), ("t=0:1", "start:stop"), ("t=0:1:1e-12", "limit")]:
        assert cause in ggpcm.refuses("predict", "model.h5", "--grid", where, "-o", "bad.csv")
    assert "exactly one" in ggpcm.refuses("predict", "model.h5", "--fill", "--at", "at.csv", "-o", "bad.csv")


def test_given_data_replace_the_training_data(ggpcm):
    fit_and_predict(ggpcm, pair())
    later = np.linspace(50, 55, 40)
    write("later.csv", a=signal(later), t=later)
    ggpcm("predict", "model.h5", "--given", "later.csv", "--at", "later.csv", "-o", "out.csv")
    np.testing.assert_allclose(read("out.csv")["b_mean"], 3 - 2 * signal(later), atol=0.4)


def test_trials_are_predicted_by_label(ggpcm):
    t, trial = np.tile(np.linspace(0, 6, 30), 2), np.repeat(["up", "down"], 30)
    columns = {"trial": trial, "t": t, "a": np.where(trial == "up", 1, -1) * np.sin(t)}
    at = {"t": [1.5, 1.5, 1.5], "trial": ["up", "unseen", "down"]}
    _, found = fit_and_predict(ggpcm, columns, "--replicate", "trial", at=at)
    np.testing.assert_allclose(found["a_mean"], [1, 0, -1], atol=0.05)
    assert list(found["trial"]) == at["trial"] and found["a_sd"][1] > 10 * found["a_sd"][0]
    write("up.csv", trial=trial[:30], t=t[:30], a=np.sin(t[:30]))
    assert ggpcm.json("score", "model.h5", "--on", "up.csv")["mean"]["rmse"] < 0.05
    assert ggpcm.json("predict", "model.h5", "--grid", "t=0:6:1", "-o", "grid.csv")["rows"] == 14
    write("bare.csv", t=[1.0])
    assert "trial" in ggpcm.refuses("predict", "model.h5", "--at", "bare.csv", "-o", "out.csv")


def test_covariates_carry_through(ggpcm):
    columns = pair()
    load = np.random.default_rng(3).uniform(1000, 2000, 60)
    columns = {"t": columns["t"], "load": load, "a": columns["a"] + 0.01 * load}
    _, found = fit_and_predict(ggpcm, columns, "--covariates", "load", at={"t": [3, 3], "load": [1000, 2000]})
    assert np.diff(found["a_mean"]) == pytest.approx(10, abs=0.3)
    write("at.csv", t=[3, 4], load=[np.nan, 1500])
    assert "covariate" in ggpcm.json("predict", "model.h5", "--at", "at.csv", "-o", "out.csv")["warnings"][0]
    assert "load" in ggpcm.refuses("predict", "model.h5", "--grid", "t=0:1:1", "-o", "out.csv")


def test_dates_come_back_as_dates_and_missing_rows_are_filled(ggpcm):
    hours = np.delete(np.arange(48), [10, 11, 30])
    times = [f"{np.datetime64('2024-03-01T00:00:00') + np.timedelta64(hour, 'h')}Z" for hour in hours]
    fit_and_predict(ggpcm, {"t": times, "a": np.sin(hours / 4)})
    ggpcm("predict", "model.h5", "--fill", "--chunk-rows", 7, "-o", "fill.csv", ranks=2)
    ggpcm("predict", "model.h5", "--grid", "t=2024-03-01:2024-03-02T23:00:00:1h", "-o", "grid.csv")
    fill, grid = read("fill.csv"), read("grid.csv")
    assert list(fill["t"]) == list(grid["t"]) and fill["t"][10].startswith("2024-03-01T10:00")
    assert list(np.flatnonzero(np.isnan(fill["a_observed"]))) == [10, 11, 30]
    np.testing.assert_allclose(fill["a_mean"], np.sin(np.arange(48) / 4), atol=0.02)


def test_a_field_is_filled_on_its_own_grid_and_scored(ggpcm):
    path = ggpcm.root / "inputs/field.nc"
    ggpcm("fit", path, "--outputs", "temperature", "-o", "model.h5", *QUICK)
    ggpcm("predict", "model.h5", "--fill", "--mask", "sea", "--chunk-rows", 99, "-o", "fill.nc", ranks=3)
    field, fill = xr.load_dataset(path), xr.load_dataset("fill.nc")
    assert fill.temperature_mean.dims == ("y", "x") and fill.temperature_sd.units == "degC"
    np.testing.assert_array_equal(fill.temperature_observed, field.temperature)
    np.testing.assert_array_equal(fill.temperature_mean.notnull(), field.sea == 1)
    rmse = np.sqrt(((fill.temperature_mean - field.under_cloud) ** 2).mean()).item()
    scores = ggpcm.json("score", "model.h5", "--on", path, "--outputs", "under_cloud")["mean"]
    assert scores["rmse"] == pytest.approx(rmse, rel=1e-6) and rmse < 0.2

    field.isel(x=slice(None, None, -3)).transpose("x", "y").to_netcdf("coarse.nc")
    ggpcm("predict", "model.h5", "--like", "coarse.nc", "--mask", "sea", "-o", "like.nc")
    like = xr.load_dataset("like.nc").temperature_mean
    np.testing.assert_allclose(like.transpose("y", "x"), fill.temperature_mean.sel(x=like.x), rtol=1e-8)
    ggpcm("kernel", "model.h5", "-o", "kernel.nc")
    covariance = xr.load_dataset("kernel.nc").covariance.squeeze()
    assert covariance.sel(lag_x=20, lag_y=20, method="nearest") > covariance.sel(lag_x=20, lag_y=-20, method="nearest")


def test_a_global_longitude_wraps_round(ggpcm):
    lon = np.arange(0, 360, 10.0)
    xr.Dataset({"a": ("lon", np.sin(np.radians(3 * lon)))}, {"lon": lon}).to_netcdf("ring.nc")
    ggpcm("fit", "ring.nc", "-o", "model.h5", *QUICK)
    assert ggpcm.json("inspect", "model.h5")["periodic"]
    ggpcm("predict", "model.h5", "--grid", "lon=-30:330:360", "-o", "out.csv")
    np.testing.assert_allclose(read("out.csv")["a_mean"], -1, atol=0.05)


def test_a_clash_of_names_is_an_error(ggpcm):
    columns = pair()
    write("data.csv", t=columns["t"], a=columns["a"], a_obs=columns["b"])
    fit = ["fit", "data.csv", "--inputs", "t", "-o", "model.h5", *QUICK]
    assert "a_obs_sd" in ggpcm.refuses(*fit)
    write("data.csv", t=columns["t"], a_observed=columns["t"] ** 2, a=columns["a"])
    ggpcm(*fit, "--inputs", "a_observed")
    assert "a_observed" in ggpcm.refuses("predict", "model.h5", "--fill", "-o", "out.csv")


def test_memory_does_not_grow_with_the_grid(ggpcm):
    random = np.random.default_rng(0)
    write("data.csv", x=random.uniform(size=4), y=random.uniform(size=4), a=random.uniform(size=4))
    ggpcm("fit", "data.csv", "--inputs", "x,y", "-o", "model.h5", *QUICK)

    def peak(columns):
        where = ["--grid", f"x=1:{columns}:1,y=0:0.999:0.001", "--chunk-rows", 20_000, "--mean-only"]
        return ggpcm.json("predict", "model.h5", *where, "-o", "out.nc", "--profile")["profile"]["memory.peak_bytes"][0]

    assert peak(2000) - peak(100) < 8e6  # one column of the larger grid would take 16e6


def test_labelled_outputs_are_matched_by_name_alone(ggpcm):
    columns = pair()
    t, values = np.tile(columns["t"], 2), np.concatenate([columns["a"], columns["b"]])
    write("long.csv", t=t, site=np.repeat(["a", "b"], 60), value=values)
    ggpcm("fit", "long.csv", "--inputs", "t", "--output-dim", "site", "-o", "model.h5", *QUICK)
    assert "flatter" in ggpcm.json("score", "model.h5", "--on", "long.csv")["warnings"][0]
    write("other.csv", t=t, site=np.repeat(["a", "c"], 60), value=values)
    scores = ggpcm.json("score", "model.h5", "--on", "other.csv")
    assert list(scores["outputs"]) == ["a"] and "'c'" in scores["warnings"][0]
    write("wide.csv", t=columns["t"], b=columns["b"])
    assert ggpcm.json("score", "model.h5", "--on", "wide.csv")["outputs"]["b"]["rmse"] < 0.2


def test_trials_and_channels_of_an_array_without_coordinates(ggpcm):
    t = 0.2 * np.arange(30)
    truth = np.array([[signal(t + 7 * trial), -2 * signal(t + 7 * trial)] for trial in range(3)])
    hidden = np.zeros(truth.shape, bool)
    hidden[1, 0, 10:20] = True
    dimensions = ("trial", "channel", "time")
    for name, missing in (("train.nc", hidden), ("test.nc", ~hidden)):
        xr.Dataset({"v": (dimensions, np.where(missing, np.nan, truth))}).to_netcdf(name)
    roles = ["--replicate", "trial", "--output-dim", "channel", "--step", "time=0.2"]
    ggpcm("fit", "train.nc", *roles, "-o", "model.h5", *QUICK)
    scores = ggpcm.json("score", "model.h5", "--on", "test.nc", ranks=2)["mean"]
    assert scores["count"] == 10 and scores["rmse"] < 0.1
    for where in (["--fill"], ["--like", "test.nc"]):
        ggpcm("predict", "model.h5", *where, "--mean-only", "-o", "out.nc")
        first = next(iter(xr.load_dataset("out.nc").values()))
        np.testing.assert_allclose(first, truth[:, 0], atol=0.2)


def test_a_mask_may_lack_a_dimension_that_was_selected(ggpcm):
    time, x = np.arange(6.0), np.arange(8.0)
    variables = {"a": (("time", "x"), np.sin(time[:, None] / 2 + x / 3)), "wet": ("x", (x > 2).astype("i1"))}
    xr.Dataset(variables, {"time": time, "x": x}).to_netcdf("cube.nc")
    ggpcm("fit", "cube.nc", "--outputs", "a", "--select", "time=1:4,x=1:7", "-o", "model.h5", *QUICK)
    ggpcm("predict", "model.h5", "--fill", "--mask", "wet", "-o", "out.nc")
    np.testing.assert_array_equal(xr.load_dataset("out.nc").a_mean.notnull(), np.tile(x[1:] > 2, (4, 1)))
    assert "dry" in ggpcm.refuses("predict", "model.h5", "--fill", "--mask", "dry", "-o", "out.nc")
