#!/usr/bin/python3
"""Fits ever more scattered points on two axes, predicts a tenth as many, and reports time and memory.

The field has a power-law spectrum over a square that grows with the points. Unknown flags go to `ggpcm fit`.
"""

from pathlib import Path

import h5py
import numpy as np
from harness import Report, command_for, make_parser
from scipy import ndimage

NOISE_SD, POINTS_PER_CELL = 0.1, 2


def simulate(points: int, train: Path, test: Path) -> None:
    random = np.random.default_rng(0)
    side: int = round((points / POINTS_PER_CELL) ** 0.5)
    frequency = np.hypot(np.fft.fftfreq(side, 1.0)[:, None], np.fft.rfftfreq(side, 1.0))
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=(side, side))) / (1 + (frequency / 0.02) ** 2), (side, side))
    for path, count in ((train, points), (test, points // 10)):
        places = random.uniform(0, side - 1, (2, count))
        values = ndimage.map_coordinates(field / field.std(), places) + NOISE_SD * random.normal(size=count)
        with h5py.File(path, "w") as file:
            file["x"], file["y"], file["value"] = *places, values


def peak_bytes(report: Report) -> float:
    return float(sum(report["profile"]["memory.peak_bytes"]))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--points", type=float, nargs="+", default=[1e5, 1e6, 1e7])
    options, flags = parser.parse_known_args()
    with command_for(options) as ggpcm:
        train, test, model, out = (ggpcm.folder / f"{name}.h5" for name in ("train", "test", "model", "prediction"))
        for points in map(int, options.points):
            simulate(points, train, test)
            fit = ggpcm("fit", train, "--inputs", "x,y", "-o", model, "--profile", *flags)
            predict = ggpcm("predict", model, "--at", test, "-o", out, "--profile")
            with h5py.File(test) as truth, h5py.File(out) as guess:
                error = guess["value_mean"][()] - truth["value"][()]
                coverage = np.mean(np.abs(error) <= 1.96 * guess["value_obs_sd"][()])
            peak = max(peak_bytes(fit), peak_bytes(predict))
            print(
                f"{points:.0e} points: fit {fit['wall']:.0f} s, predict {predict['wall']:.0f} s, "
                f"{peak / 1e6:.0f} MB over all ranks ({peak / points:.0f} bytes a point), "
                f"RMSE {np.sqrt(np.mean(error**2)):.4f}, coverage {coverage:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
