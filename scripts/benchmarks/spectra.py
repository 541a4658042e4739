#!/usr/bin/python3
"""Simulates series and fields with a known spectrum, and measures how well the default kernel recovers it.

Flags that this script does not know go to `ggpcm fit`.
"""

import numpy as np
import pandas as pd
import xarray as xr
from harness import Command, command_for, make_parser
from numpy.typing import NDArray

Array = NDArray[np.float64]
POINTS, PEAK, RADIUS, DELAY, SHARED, NOISE_SD = 1500, 0.08, 0.9, 7, 0.9, 0.1


def resonator(frequency: Array) -> NDArray[np.complex128]:
    """The gain of a second-order autoregression whose poles have the given radius and frequency."""
    shift = np.exp(-2j * np.pi * frequency)
    return np.asarray(0.2 / (1 - 2 * RADIUS * np.cos(2 * np.pi * PEAK) * shift + RADIUS**2 * shift**2))


def resonant_pair(ggpcm: Command, seed: int, flags: list[str]) -> dict[str, float]:
    """The second output is mostly the first, delayed, and partly a resonance of its own."""
    random = np.random.default_rng(seed)
    gain = resonator(np.fft.rfftfreq(4 * POINTS, 1.0).astype(float))
    first, other = np.fft.irfft(gain * np.fft.rfft(random.normal(size=(2, 4 * POINTS))))
    series = np.stack([first, SHARED * np.roll(first, DELAY) + np.sqrt(1 - SHARED**2) * other])[:, :POINTS]
    series += NOISE_SD * random.normal(size=series.shape)
    data, model, kernel = (ggpcm.folder / name for name in ("pair.csv", "pair.h5", "kernel.h5"))
    pd.DataFrame({"t": np.arange(POINTS), "a": series[0], "b": series[1]}).to_csv(data, index=False)
    fit = ggpcm("fit", data, "--inputs", "t", "-o", model, *flags)
    ggpcm("kernel", model, "--frequencies", "t=0.0025:0.4975:0.0025", "--lags", "t=-30:30:0.5", "-o", kernel)
    with xr.open_dataset(kernel, decode_timedelta=False) as learned:
        frequency = learned["frequency"].to_numpy()
        truth = np.abs(resonator(frequency))[:, None] ** 2
        seen = truth[:, 0] > 2 * NOISE_SD**2  # below the noise, no method can tell the spectrum
        inside = (learned["psd_lower"].to_numpy() <= truth) & (truth <= learned["psd_upper"].to_numpy())
        coherent = (learned["coherence_lower"] <= SHARED**2) & (learned["coherence_upper"] >= SHARED**2)
        at_peak = learned["phase"].to_numpy()[np.argmin(np.abs(frequency - PEAK)), 0, 1]
        return {
            "phase_error": float(abs(np.angle(np.exp(1j * (at_peak - 2 * np.pi * PEAK * DELAY))))),
            "log_psd_rms": float(np.sqrt(np.mean(np.log(learned["psd"].to_numpy() / truth)[seen] ** 2))),
            "band_coverage": float(inside[seen].mean()),
            "coherence_coverage": float(coherent.to_numpy()[seen, 0, 1].mean()),
            "delay": float(learned["delay"].to_numpy().ravel()[1]),
            "free_energy": fit["free_energy"],
            "fit_s": fit["wall"],
        }


def matern_pair(ggpcm: Command, seed: int, flags: list[str]) -> dict[str, float]:
    """Held-out RMSE on data from an intrinsic coregionalisation model, as a ratio to that of fitting that model."""
    random = np.random.default_rng(seed)
    distance = np.sqrt(3) * np.abs(np.subtract.outer(np.arange(POINTS), np.arange(POINTS))) / 12
    latents = np.linalg.cholesky((1 + distance) * np.exp(-distance)) @ random.normal(size=(POINTS, 2))
    values = latents @ np.array([[1, 0.8], [0, 0.6]]) + NOISE_SD * random.normal(size=latents.shape)
    held_out = np.repeat(random.random((POINTS // 10, 2)) < 0.2, 10, axis=0)
    train, test, model = (ggpcm.folder / name for name in ("train.csv", "test.csv", "matern.h5"))
    for path, mask in ((train, ~held_out), (test, held_out)):
        pd.DataFrame(np.where(mask, values, np.nan), columns=["a", "b"]).to_csv(path, index_label="t")
    errors = []
    for choice in (flags, ["--kernel", "icm", "--profile-shape", "matern32"]):
        ggpcm("fit", train, "--inputs", "t", "-o", model, *choice)
        errors.append(ggpcm("score", model, "--on", test)["mean"]["rmse"])
    return {"rmse_over_icm": errors[0] / errors[1]}


def field_spectrum(x: Array, y: Array) -> Array:
    """Of a rotated, anisotropic Matern field of smoothness 1, as a lattice of unit step sees it: with its aliases."""
    shifts = [(x + i, y + k) for i in range(-3, 4) for k in range(-3, 4)]
    terms = (60 / (1 + (24 * (0.8 * u + 0.6 * v)) ** 2 + (12 * (0.8 * v - 0.6 * u)) ** 2) ** 2 for u, v in shifts)
    return np.asarray(sum(terms))


def growing_field(ggpcm: Command, seed: int, flags: list[str]) -> dict[str, float]:
    """The rms error of the learned log spectrum, noise included, from ever larger squares of one field."""
    random = np.random.default_rng(seed)
    waves = np.fft.fftfreq(1200, 1.0).astype(float)
    gain = np.sqrt(field_spectrum(waves[:, None], waves[None, :]))
    field = np.fft.ifft2(gain * np.fft.fft2(random.normal(size=gain.shape))).real
    field += NOISE_SD * random.normal(size=field.shape)
    data, model, kernel = (ggpcm.folder / name for name in ("field.nc", "field.h5", "kernel.h5"))
    errors = {}
    for side in (100, 316, 1000):
        axis = np.arange(float(side))
        xr.Dataset({"f": (("x", "y"), field[:side, :side])}, {"x": axis, "y": axis}).to_netcdf(data)
        fit = ggpcm("fit", data, "--learn-from", "all", "-o", model, *flags)
        ggpcm("kernel", model, "--frequencies", "x=-1.5:1.48:0.02,y=-1.5:1.48:0.02", "-o", kernel)
        with xr.open_dataset(kernel, decode_timedelta=False) as learned:
            aliased = learned["psd"].to_numpy().reshape(3, 50, 3, 50).sum(axis=(0, 2))  # as the lattice sees it
        seen = np.arange(-25, 25) * 0.02
        ratio = (aliased + fit["noise_sd"]["f"] ** 2) / (field_spectrum(seen[:, None], seen) + NOISE_SD**2)
        ratio[25, 25] = 1  # frequency 0 belongs to the trend
        errors[f"error_{side}"] = float(np.sqrt(np.mean(np.log(ratio) ** 2)))
        errors[f"fit_s_{side}"] = fit["wall"]
    return errors


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--matern-seeds", type=int, default=5)
    parser.add_argument("--field-seeds", type=int, default=3)
    options, flags = parser.parse_known_args()
    with command_for(options) as ggpcm:
        for experiment, seeds in (
            (resonant_pair, options.seeds),
            (matern_pair, options.matern_seeds),
            (growing_field, options.field_seeds),
        ):
            if seeds:
                results = pd.DataFrame(experiment(ggpcm, seed, flags) for seed in range(seeds))
                print(results.agg(["mean", "min", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
