#!/usr/bin/python3
"""Simulates the example data in this folder."""

from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parent


def write_csv(name: str, time: NDArray[np.float64], values: NDArray[np.float64]) -> None:
    lines = ["hour,upstream,bridge,mouth"]
    for hour, row in zip(time, values, strict=True):
        if not np.isnan(row).all():
            lines.append(",".join([f"{hour:g}", *("" if np.isnan(value) else f"{value:.3f}" for value in row)]))
    (FOLDER / name).write_text("\n".join(lines) + "\n")


def series() -> None:
    """Three gauges see one damped oscillation of period 12 h, after 0, 2 and 5 h. Each has an outage."""
    random = np.random.default_rng(1)
    step, count = 0.5, 200
    lag = np.arange(0, 60, step)
    response = lag * np.exp(-lag / 3.5) * np.cos(2 * np.pi * lag / 12)
    source = np.convolve(random.standard_normal(count + 200), response / np.linalg.norm(response), "valid")
    gauges = [(0.0, 1.0, 3.0), (2.0, 0.8, 2.0), (5.0, 0.6, 1.0)]
    values = np.column_stack([level + gain * source[20 - int(delay / step) :][:count] for delay, gain, level in gauges])
    values += 0.05 * random.standard_normal(values.shape)

    time = step * np.arange(count)
    held_out = np.column_stack([(time >= start) & (time < start + 12) for start in (15, 45, 72)])
    write_csv("series_train.csv", time, np.where(held_out, np.nan, values))
    write_csv("series_test.csv", time, np.where(held_out, values, np.nan))


def field() -> None:
    """A sea temperature with streaks from south-west to north-east, two clouds and a corner of land."""
    random = np.random.default_rng(2)
    y, x = np.arange(20) * 5.0, np.arange(28) * 5.0
    ky, kx = np.meshgrid(np.fft.fftfreq(128, 5.0), np.fft.fftfreq(128, 5.0), indexing="ij")
    along, across = (kx + ky) / np.sqrt(2), (kx - ky) / np.sqrt(2)
    amplitude = (1 + (130 * along) ** 2 + (55 * across) ** 2) ** -1.5
    smooth = np.fft.ifft2(amplitude * np.fft.fft2(random.standard_normal((128, 128)))).real
    truth = 15 + (smooth / smooth.std())[: y.size, : x.size] + 0.05 * random.standard_normal((y.size, x.size))

    north, east = np.meshgrid(y, x, indexing="ij")
    sea = east - north < 105
    cloud = (np.hypot(east - 35, north - 55) < 17) | (np.hypot(east - 95, north - 45) < 14)
    with netCDF4.Dataset(FOLDER / "field.nc", "w") as file:
        for name, values in (("y", y), ("x", x)):
            file.createDimension(name, values.size)
            file.createVariable(name, "f8", (name,))[:] = values
            file[name].units = "km"
        for name, shown in (("temperature", sea & ~cloud), ("under_cloud", sea & cloud)):
            file.createVariable(name, "f4", ("y", "x"), fill_value=np.nan)[:] = np.where(shown, truth, np.nan)
            file[name].units = "degC"
        file.createVariable("sea", "i1", ("y", "x"))[:] = sea


if __name__ == "__main__":
    series()
    field()
