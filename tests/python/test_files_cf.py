"""NetCDF files read as the CF conventions say, and xarray decodes what is written."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from csv_tables import QUICK, read, write
from numpy.testing import assert_allclose, assert_array_equal

N = 24
T = np.arange(float(N))
Y = np.round(12 + 3 * np.sin(T / 3) + 0.1 * np.cos(5 * T), 2)
GAP = T % 7 == 3
LAT, LON = np.array([-20.0, 0, 20]), np.arange(0.0, 360, 30)
FIELD = np.sin(np.radians(LON)) + LAT[:, None] / 30
FIT = ["fit", "-o", "model.h5", *QUICK, "--max-iterations", 2]


def put(group, name, dimensions, values, **attributes):
    """Stores the values as they are."""
    values, dimensions = np.asarray(values), dimensions.split()
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in group.dimensions and (group.parent is None or dimension not in group.parent.dimensions):
            group.createDimension(dimension, size)
    variable = group.createVariable(name, values.dtype, dimensions, fill_value=attributes.pop("_FillValue", None))
    variable.set_auto_maskandscale(False)
    variable[...] = values
    variable.setncatts(attributes)


def save(path, file_format="NETCDF4", **variables):
    """Each variable is its dimensions, its values and perhaps its attributes."""
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, (dimensions, values, *attributes) in variables.items():
            put(file, name, dimensions, values, **dict(*attributes))


@pytest.fixture
def fitted(ggpcm):
    def run(arguments, ranks=1):
        log = ggpcm(*FIT, *arguments.split(), ranks=ranks).stderr
        with h5py.File("model.h5") as model:
            table = model["embedded_table"]
            inputs, outputs = (
                list(np.atleast_1d(table[f"schema/{part}/names"].asstr()[()])) for part in ("inputs", "outputs")
            )
            return SimpleNamespace(
                x=table["inputs"][()], y=table["outputs"][()], inputs=inputs, outputs=outputs, log=log
            )

    return run


def packed(code, dtype, factor=100):
    return np.where(GAP, code, np.round(factor * Y)).astype(dtype)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_64BIT_DATA"])
def test_what_cf_marks_as_missing_is_unobserved(fitted, file_format):
    cent = {"scale_factor": 0.01}
    variables = {
        "ranged": (np.where(GAP, 16, Y), {"valid_range": [0.0, 15.5]}),
        "least": (np.where(GAP, 7, Y), {"valid_min": 8.0}),
        "most": (np.where(GAP, 16, Y).astype("f4"), {"valid_max": Y.max()}),
        "stored_range": (packed(1700, "i2"), {**cent, "valid_range": np.int16([0, 1600])}),
        "stored_range_as_reals": (packed(1700, "i2"), {**cent, "valid_range": [0.0, 1600.0]}),
        "unpacked_range": (packed(1700, "i2"), {**cent, "valid_range": np.float32([0, 16])}),
        "signed_range": (packed(-3, "i2"), {**cent, "_Unsigned": "true", "valid_range": np.int16([0, -6])}),
        "text": (np.where(GAP, np.where(T < 9, 1, 2), Y), {"missing_value": "1.f, 2.f"}),
        "short": (packed(60000 + 5535, "u2"), {"scale_factor": "0.01f"}),
        "long": (packed(2**32 - 1, "u4"), cent),
        "byte": (packed(255, "u1", 10), {"scale_factor": 0.1}),
    }
    save("data.nc", file_format, t=("t", T), **{name: ("t", *rest) for name, rest in variables.items()})
    table = fitted("data.nc --missing none")
    assert table.outputs == list(variables)
    for name, column in zip(variables, table.y.T, strict=True):
        assert_allclose(column, np.where(GAP, np.nan, Y), atol=0.051, err_msg=name)


def test_short_records_are_unobserved(fitted):
    with netCDF4.Dataset("data.nc", "w") as file:
        file.createDimension("t", None)
        file.createDimension("x", 2)
        file.createVariable("x", "f8", "x")[:] = [0, 1]
        file.createVariable("a", "f8", ("x", "t"))[:, :10] = [Y[:10], -Y[:10]]
        file.createVariable("t", "f8", "t")[:] = T
    with h5py.File("data.nc") as file:
        assert file["a"].shape == (2, 10)
    assert_array_equal(fitted("data.nc", ranks=3).y[:, 0], np.where(T < 10, [Y, -Y], np.nan).ravel())


def test_a_lone_record_variable_of_shorts_is_not_padded(ggpcm, fitted):
    with netCDF4.Dataset("data.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("t", None)
        file.createVariable("y", "i2", "t")[:] = np.round(100 * Y[:23])
    assert_array_equal(fitted("data.nc --step t=1").y[:, 0], np.round(100 * Y[:23]))
    Path("data.nc").write_bytes(Path("data.nc").read_bytes()[:-4])
    assert "truncated" in ggpcm.refuses(*FIT, "data.nc", "--step", "t=1")


def test_dates_spelled_in_digits(fitted):
    save("data.nc", time=("time", 19700101 + T / 4 // 1 + T % 4 / 4, {"units": "day as %Y%m%d.%f"}), y=("time", Y))
    assert_array_equal(fitted("data.nc").x[:, 0], 21600 * T)


def test_groups_see_what_is_in_their_scope(fitted):
    with netCDF4.Dataset("data.nc", "w") as file:
        put(file, "t", "t", T)
        file.createDimension("s", N)
        put(file.createGroup("axes"), "s", "s", 5 * T)
        put(file["axes"], "depth", "s", T**2)
        put(file.createGroup("lateral"), "v", "s", Y)
        file["lateral/v"].setncattr_string("coordinates", ["s", "../axes/depth"])
        for name in ("own", "bare"):
            file.createGroup(name).createDimension("t", N)
            put(file[name], "v", "t", Y)
        put(file["own"], "t", "t", 100 + T)
    assert_array_equal(fitted("data.nc:/lateral").x[:, 0], 5 * T)
    assert_array_equal(fitted("data.nc:/lateral --inputs depth").x[:, 0], T**2)
    assert_array_equal(fitted("data.nc --outputs own/v").x[:, 0], 100 + T)
    assert "has no coordinates" in fitted("data.nc:/bare --inputs t").log


def test_a_vast_empty_variable_is_refused(ggpcm):
    with netCDF4.Dataset("data.nc", "w") as file:
        file.createDimension("t", 300_000_000)
        file.createVariable("y", "f4", "t", chunksizes=[1000])
    assert "none was ever written" in ggpcm.refuses(*FIT, "data.nc", "--inputs", "t")


NAMES = np.frombuffer(b"ab\0xyc d\0z", "S1").reshape(2, 5)
STATIONS = {
    "name": ("station letter", NAMES, {"cf_role": "timeseries_id"}),
    "lon": ("station", [4.0, 7.5], {"units": "degrees_east"}),
    "lat": ("station", [50.0, 52.5], {"units": "degrees_north"}),
}
DAYS, PLACED = {"units": "days since 1970-01-01"}, {"coordinates": "time lat lon name"}
OWNER = np.repeat([0, 1], [10, 14]).astype("i4")
WHEN = np.r_[T[:10], T[:14]]
SHUFFLE = np.random.default_rng(0).permutation(N)
PADDED = np.r_[0:10, [-1] * 4, 10:24].reshape(2, 14)
LAYOUTS = {
    "contiguous": {
        "size": ("station", np.int32([10, 14]), {"sample_dimension": "obs"}),
        "time": ("obs", WHEN, DAYS),
        "y": ("obs", Y, PLACED),
    },
    "indexed": {
        "owner": ("obs", OWNER[SHUFFLE], {"instance_dimension": "station"}),
        "time": ("obs", WHEN[SHUFFLE], DAYS),
        "y": ("obs", Y[SHUFFLE], PLACED),
    },
    "incomplete": {
        "time": ("station obs", np.where(PADDED < 0, np.nan, WHEN[PADDED]), DAYS),
        "y": ("station obs", np.where(PADDED < 0, np.nan, Y[PADDED]), PLACED),
    },
    "orthogonal": {
        "time": ("time", T[:14], DAYS),
        "y": ("station time", np.where(PADDED < 0, np.nan, Y[PADDED]), PLACED),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stations_are_kept_apart(ggpcm, fitted, layout):
    save("data.nc", "NETCDF3_CLASSIC" if layout == "indexed" else "NETCDF4", **STATIONS, **LAYOUTS[layout])
    table = fitted("data.nc --lonlat", ranks=3 if layout == "contiguous" else 1)
    assert (table.inputs, table.outputs) == (["lon", "lat", "time"], ["y"])
    found = np.hstack([table.x, table.y])[~np.isnan(table.y[:, 0])]
    assert sorted(found.tolist()) == np.column_stack([4 + 3.5 * OWNER, 50 + 2.5 * OWNER, 86400 * WHEN, Y]).tolist()
    table = fitted("data.nc --output-dim name")
    assert (table.inputs, table.outputs) == (["time"], ["ab", "c d"])
    assert_allclose(np.nansum(table.y, axis=0), [Y[:10].sum(), Y[10:].sum()])
    assert np.nansum(fitted("data.nc --inputs time --select name=ab").y) == pytest.approx(Y[:10].sum())
    assert_allclose(np.nansum(fitted("data.nc --output-dim station").y, axis=0), [Y[:10].sum(), Y[10:].sum()])
    assert fitted("data.nc --replicate station").inputs == ["time"]
    if layout != "orthogonal":
        assert "--output-dim station" in ggpcm.refuses(*FIT, "data.nc", "--inputs", "time")


def test_profiles_belong_to_their_stations(fitted):
    save(
        "data.nc",
        **STATIONS,
        owner=("profile", np.int32([1, 0, 1]), {"instance_dimension": "station"}),
        size=("profile", np.int32([8, 6, 10]), {"sample_dimension": "obs"}),
        time=("profile", [0.0, 1, 2], DAYS),
        z=("obs", T, {"positive": "down"}),
        y=("obs", Y, {"coordinates": "time lat lon z"}),
    )
    table = fitted("data.nc --inputs lon,time,z")
    assert_array_equal(table.x[:, :2], np.repeat([[7.5, 0], [4, 86400], [7.5, 2 * 86400]], [8, 6, 10], axis=0))


def series(path, times, values, units, calendar):
    bounds = np.column_stack([times, times + 1])
    time = ("time", times, {"units": units, "calendar": calendar, "bounds": "time_bnds"})
    save(path, time=time, time_bnds=("time nv", bounds), y=("time", values))


@pytest.mark.parametrize("calendar", ["noleap", "360_day", "julian", "standard"])
def test_calendars_and_epochs(ggpcm, calendar):
    series("data.nc", 50 + T, Y, "days since 2000-01-01", calendar)
    series("later.nc", 24 * T[:5], Y[:5], "hours since 2000-03-01", calendar)
    ggpcm(*FIT, "data.nc", "--select", "time=2000-02-22:2000-04-01")
    for name, where in {
        "fill": ["--fill"],
        "like": ["--like", "later.nc"],
        "grid": ["--grid", "time=2000-03-01:2000-03-05:1d"],
    }.items():
        ggpcm("predict", "model.h5", *where, "-o", name + ".nc")
    ggpcm("kernel", "model.h5", "-o", "kernel.nc")
    fill, like, grid, later = (xr.load_dataset(name + ".nc") for name in ("fill", "like", "grid", "later"))
    assert fill.time.dt.day[0] == 22
    for out in (like, grid):
        assert_array_equal(out.time, later.time)
        assert_allclose(out.y_mean, fill.y_mean.sel(time=later.time))
    assert_array_equal(like.time_bnds, later.time_bnds)
    assert xr.load_dataset("kernel.nc").lag.dtype == float


@pytest.mark.parametrize(
    ("units", "calendar", "second"),
    [
        ("Days after 2000-1-1 6:00 UTC", "Gregorian", "2000-01-02 06:00"),
        ("3 hr @ 20000101", "noleap", "2000-01-01 03:00"),
        ("months since 1960-01", "standard", "1960-02-01 00:00"),
        ("years since 1960-7-1", "360_day", "1961-07-01 00:00"),
    ],
)
def test_xarray_decodes_any_spelling_that_was_read(ggpcm, units, calendar, second):
    series("data.nc", T, Y, units, calendar)
    ggpcm(*FIT, "data.nc")
    for where in (["--fill"], ["--at", "data.nc"]):
        ggpcm("predict", "model.h5", *where, "-o", "out.nc")
        out = xr.load_dataset("out.nc")
        assert out.time.dt.strftime("%Y-%m-%d %H:%M")[1] == second
        assert out.time_bnds[0, 1] == out.time[1]


def globe(path, longitudes=LON, names=("lat", "lon"), units=("degrees_north", "degrees_east"), **more):
    y, x = names
    field = np.sin(np.radians(longitudes)) + LAT[:, None] / 30
    axes = {y: (y, LAT, {"units": units[0]}), x: (x, longitudes, {"units": units[1]})}
    save(path, **{**axes, "v": (f"{y} {x}", field), **more})


def test_what_describes_the_cells_is_carried_to_the_output(ggpcm, fitted):
    globe(
        "data.nc",
        lat=("lat", LAT, {"units": "degrees_north", "bounds": "edges"}),
        v=("lat lon", FIELD, {"cell_measures": "area: size", "grid_mapping": "crs"}),
        edges=("lat nv", LAT[:, None] + [-10, 10]),
        size=("lat lon", FIELD**2, {"units": "m2"}),
        crs=("", np.int32(0), {"grid_mapping_name": "latitude_longitude", "earth_radius": 6371e3}),
    )
    assert fitted("data.nc --lonlat --select lat=0:20").outputs == ["v"]
    for command in (["predict"], ["sample", "--draws", 2]):
        ggpcm(*command, "model.h5", "--fill", "-o", "out.nc", ranks=2)
        out, data = (xr.load_dataset(name, decode_coords="all") for name in ("out.nc", "data.nc"))
        assert {"edges", "size", "crs"} <= set(out.coords)
        assert_array_equal(out.edges, data.edges[1:])
        assert_array_equal(out["size"], data["size"][1:])
        assert out.crs.attrs == data.crs.attrs


@pytest.mark.parametrize("longitudes", [LON, LON - 180], ids=["from 0", "from -180"])
def test_longitudes_count_round_the_globe(ggpcm, fitted, longitudes):
    sea = np.tile(np.isin(longitudes % 360, [0, 300]), (3, 1)).astype("i1")
    globe("data.nc", longitudes, ("j", "i"), ("degree_N", "degreesE"), sea_mask=("j i", sea))
    for select, kept in {"-60:30": [0, 30, 300, 330], "330:30": [0, 30, 330], "150:-150": [150, 180, 210]}.items():
        assert sorted(set(fitted(f"data.nc --lonlat --select i={select}").x[:, 1] % 360)) == kept
    assert "--lonlat takes" not in fitted("data.nc --lonlat").log
    write("at.csv", latitude=[5] * 6, longitude=[-60, 300, 355, -5, 180, -30])
    ggpcm("predict", "model.h5", "--at", "at.csv", "-o", "all.csv")
    means = read("all.csv")["v_mean"]
    assert_allclose(means[[0, 2]], means[[1, 3]])
    assert means[0] == pytest.approx(np.sin(np.radians(-60)) + 5 / 30, abs=0.2)
    ggpcm("predict", "model.h5", "--at", "at.csv", "--mask", "sea_mask", "-o", "masked.csv")
    assert_allclose(read("masked.csv")["v_mean"], [*means[:4], np.nan, np.nan])


def test_a_rotated_pole_needs_true_coordinates(ggpcm, fitted):
    axes = {
        "b": ("b", LAT, {"units": "degrees", "standard_name": "grid_latitude"}),
        "a": ("a", LON / 10, {"units": "degrees", "standard_name": "grid_longitude"}),
    }
    save("data.nc", **axes, v=("b a", FIELD))
    assert "rotated pole" in ggpcm.refuses(*FIT, "data.nc", "--lonlat")
    east, north = LON / 9 + LAT[:, None] / 5, 45 + LAT[:, None] + LON / 99
    true = {"p": ("b a", east, {"standard_name": "longitude"}), "q": ("b a", north, {"standard_name": "latitude"})}
    save("data.nc", **axes, **true, v=("b a", FIELD, {"coordinates": "p q"}))
    assert_array_equal(fitted("data.nc --lonlat").x, np.column_stack([east.ravel(), north.ravel()]))


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_files_split_by_year_make_one_grid(ggpcm, fitted, calendar):
    series("2001.nc", 355 + T[:10], Y[:10], "days since 2001-01-01", calendar)
    series("2002.nc", T[:14], Y[10:], "days since 2002-01-01", calendar)
    assert_array_equal(fitted("2002.nc 2001.nc", ranks=3).y[:, 0], Y)
    ggpcm("predict", "model.h5", "--fill", "-o", "out.nc")
    out, whole = xr.load_dataset("out.nc"), xr.concat([xr.load_dataset(f"{y}.nc") for y in (2001, 2002)], "time")
    xr.testing.assert_equal(out.y_observed, whole.y)
    xr.testing.assert_equal(out.time_bnds, whole.time_bnds)
    assert_array_equal(fitted("2001.nc 2002.nc --select time=2002-01-03:2002-01-09").y[:, 0], Y[12:19])
    assert "twice" in ggpcm.refuses(*FIT, "2001.nc", "./2001.nc")


def test_files_split_by_day_and_by_variable(ggpcm, fitted):
    for name, sign in (("u", 1), ("w", -1)):
        for day in range(3):
            values = ("time x", [sign * Y + day], {"units": "m/s"})
            save(
                f"{name}{day}.nc",
                time=("time", [float(day)], DAYS),
                x=("x", T),
                mask=("time x", np.int8([T > day])),
                **{name: values},
            )
    table = fitted(" ".join(sorted(str(path) for path in Path().glob("*.nc"))))
    assert (table.inputs, table.outputs) == (["time", "x"], ["u", "w"])
    assert_array_equal(table.y, np.vstack([np.column_stack([Y, -Y]) + day for day in range(3)]))
    fitted("u0.nc u1.nc u2.nc")
    ggpcm("predict", "model.h5", "--fill", "--mask", "mask", "-o", "out.nc")
    assert_array_equal(xr.load_dataset("out.nc").u_mean.isnull().sum("x"), [1, 2, 3])
    assert "overwrite" in ggpcm.refuses("kernel", "model.h5", "-o", "u2.nc")
    save("u3.nc", time=("time", [3.0], DAYS), x=("x", T), u=("time x", [Y], {"units": "knot"}))
    assert "knot" in ggpcm.refuses(*FIT, "u0.nc", "u3.nc")


@pytest.mark.parametrize("data", ["stamps.csv", "archive.nc"])
def test_a_first_format_model_reads_its_data_as_it_did(ggpcm, data):
    folder = ggpcm.root / "tests/python/fixtures/referring"
    for name in (data, data + ".h5"):
        shutil.copy(folder / name, ".")
    done = ggpcm("predict", data + ".h5", "--at", data, "-o", "out.csv")
    assert "now reads it differently" in done.stderr
    expected, found = read(folder / (data + ".expected.csv")), read("out.csv")
    assert_allclose(found["y_mean"], expected["y_mean"], rtol=1e-6)
    assert_allclose(found["y_sd"], expected["y_sd"], rtol=1e-4)
