"""Awkward data fit, and results depend on neither units nor row order."""

import numpy as np
import pytest
from csv_tables import QUICK, fit_and_predict, pair, signal, write


def same(one, other, tolerance=1e-3):
    np.testing.assert_allclose(one, other, atol=tolerance, rtol=0, equal_nan=False)


def warned(fit, text):
    return any(text in warning for warning in fit["warnings"])


@pytest.mark.parametrize("engine", ["dense", "blocks"])
def test_units_offsets_and_row_order_change_nothing(ggpcm, engine):
    clean = pair()
    fit, expected = fit_and_predict(ggpcm, clean, "--engine", engine, "--scale", 0.5)
    order = np.random.default_rng(0).permutation(60)
    changed = {"t": 1.7e12 + 1e5 * clean["t"], "a": 1e-20 * clean["a"], "b": 1e18 + 1e15 * clean["b"]}
    shuffled = {name: values[order] for name, values in changed.items()}
    other, found = fit_and_predict(ggpcm, shuffled, "--engine", engine, "--scale", 0.5e5, ranks=2)

    np.testing.assert_array_equal(found["t"], shuffled["t"])
    same(found["a_mean"] * 1e20, expected["a_mean"][order])
    same((found["b_mean"] - 1e18) / 1e15, expected["b_mean"][order])
    same(found["b_obs_sd"] / 1e15, expected["b_obs_sd"][order])
    jacobian = 60 * np.log(1e-20) + np.isfinite(clean["b"]).sum() * np.log(1e15)
    assert other["free_energy"] == pytest.approx(fit["free_energy"] - jacobian, abs=0.01)


def test_constant_and_empty_columns_leave_the_rest_alone(ggpcm):
    clean = pair()
    _, expected = fit_and_predict(ggpcm, clean)
    padded = {"depth": np.full(60, 5.0), "flat": np.full(60, 7.5), "void": np.full(60, np.nan), **clean}
    fit, found = fit_and_predict(ggpcm, padded, "--outputs", "flat,void,a,b", inputs="depth,t")
    assert all(warned(fit, f"'{name}'") for name in ("depth", "flat", "void"))
    same(found["b_mean"], expected["b_mean"], 1e-9)
    assert (found["flat_mean"] == 7.5).all() and (found["flat_sd"] == 0).all() and "void_mean" not in found
    assert ggpcm.json("score", "model.h5", "--on", "data.csv")["outputs"]["flat"]["rmse"] == 0


T = np.linspace(0, 6, 40)
AWKWARD = {
    "all constant": ({"t": T, "a": np.full(40, 2.0)}, 1e-12),
    "one point": ({"t": [1.0], "a": [2.0]}, 1e-12),
    "two points": ({"t": [1.0, 2.0], "a": [2.0, 3.0]}, 0.6),
    "one place": ({"t": np.ones(20), "a": 2 + 0.1 * np.sin(np.arange(20))}, 0.12),
    "repeated points": ({"t": np.repeat(T[::2], 3), "a": np.repeat(np.sin(T[::2]), 3)}, 0.02),
    "no noise": ({"t": T, "a": np.sin(T)}, 0.02),
}


@pytest.mark.parametrize("model", ["--engine dense", "--engine blocks", "--engine grid", "--method mean-field"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_fit(ggpcm, name, model):
    columns, tolerance = AWKWARD[name]
    if "mean-field" in model and name in ("repeated points", "no noise"):
        tolerance = 0.2  # it converges slowly without noise
    method = ["--kernel", "ggpcm", "--method", "structured", *model.split(), "--max-iterations", 30]
    _, found = fit_and_predict(ggpcm, columns, *method)
    same(found["a_mean"], columns["a"], tolerance)
    assert (found["a_sd"] >= 0).all() and (found["a_obs_sd"] >= found["a_sd"]).all()


def test_more_ranks_than_points(ggpcm):
    columns = {"t": [0.0, 1.0, 2.5], "a": [1.0, 3.0, 2.0]}
    same(fit_and_predict(ggpcm, columns, ranks=4)[1]["a_mean"], fit_and_predict(ggpcm, columns)[1]["a_mean"])


@pytest.mark.parametrize("column", ["t", "a"])
def test_an_infinity_is_refused_by_row(ggpcm, column):
    columns = pair()
    columns[column][41] = np.inf
    write("data.csv", **columns)
    message = ggpcm.refuses("fit", "data.csv", "--inputs", "t", "-o", "model.h5", *QUICK)
    assert f"'{column}'" in message and ("42" in message or "43" in message)


def test_data_with_no_values_or_too_many_inputs_are_refused(ggpcm):
    random = np.random.default_rng(0)
    write("data.csv", **{name: random.uniform(size=9) for name in "pqrsa"}, void=np.full(9, np.nan))
    assert "limit is 3" in ggpcm.refuses("fit", "data.csv", "--inputs", "p,q,r,s", "-o", "m.h5")
    assert "no " in ggpcm.refuses("fit", "data.csv", "--inputs", "p", "--outputs", "void", "-o", "m.h5")


def test_no_trend_returns_to_zero_and_a_constant_to_the_mean(ggpcm):
    columns, far = {"t": T, "a": 5 + signal(3 * T)}, {"t": [1e6]}
    assert fit_and_predict(ggpcm, columns, "--trend", "none", at=far)[1]["a_mean"] == pytest.approx(0, abs=1e-6)
    assert fit_and_predict(ggpcm, columns, "--trend", "constant", at=far)[1]["a_mean"] == pytest.approx(5, abs=0.5)


def test_known_noise_discounts_bad_values(ggpcm):
    columns = pair()
    bad = np.arange(60) % 7 == 3
    columns = {"t": columns["t"], "a": columns["a"] + 20 * bad, "a_err": np.where(bad, 30, 0.05)}
    _, found = fit_and_predict(ggpcm, columns, "--noise-sd", "a=a_err")
    same(found["a_mean"], signal(columns["t"]), 0.4)
    assert ggpcm.json("score", "model.h5", "--on", "data.csv")["mean"]["coverage"] > 0.9


def test_the_sphere_has_no_date_line(ggpcm):
    random = np.random.default_rng(0)
    east, lat = random.uniform(-20, 20, 80), random.uniform(50, 80, 80)
    a = np.sin(east / 8) + np.cos(lat / 6) + 0.05 * random.standard_normal(80)
    options = {"inputs": "lat,lon"}
    _, whole = fit_and_predict(ggpcm, {"lat": lat, "lon": 180 + east, "a": a}, "--lonlat", **options)
    _, cut = fit_and_predict(ggpcm, {"lat": lat, "lon": (east + 360) % 360 - 180, "a": a}, "--lonlat", **options)
    same(cut["a_mean"], whole["a_mean"])
    same(cut["a_mean"], a, 0.2)
    ggpcm("predict", "model.h5", "--grid", "lon=0:300:60,lat=90", "-o", "pole.csv")
    assert np.ptp(np.loadtxt("pole.csv", delimiter=",", skiprows=1)[:, 2]) < 1e-9
    assert ggpcm.json("kernel", "model.h5", "-o", "kernel.h5")["inputs"] == ["lon", "lat"]
    assert "latitude" in ggpcm.refuses("predict", "model.h5", "--grid", "lon=0,lat=95", "-o", "pole.csv")
