#!/usr/bin/python3
"""Fits and predicts data on lattices with gaps, on one rank, and reports CPU time, peak memory and held-out scores.

aqi36      36 stations, scored on the test file
aqi36-cut  the same, scored on gaps cut from the training file: single values, and runs of up to two days
factors    simulated outputs that share five smooth factors, at 2,000 times, with 20% missing; also runs `kernel`
era5       hourly temperature with 10% of the cells removed at random

Flags that this script does not know go to `ggpcm fit`.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from harness import Report
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
TIMES, FACTOR_LENGTHS, NOISE_SD = 2000, (5, 10, 20, 40, 80), 0.2


@dataclass(frozen=True)
class Task:
    name: str
    train: Path
    flags: list[str]
    where: list[str]
    truth: dict[str, Array]  # by output, in the order of the prediction; NaN where nothing is held out


def table_task(name: str, folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> Task:
    time, *outputs = map(str, train.columns)
    train.to_csv(folder / f"{name}.csv", index=False)
    test[[time]].to_csv(folder / f"{name}.at.csv", index=False)
    truth = {output: test[output].to_numpy(float) for output in outputs if output in test}
    return Task(name, folder / f"{name}.csv", ["--inputs", time], ["--at", str(folder / f"{name}.at.csv")], truth)


def held_out(name: str, folder: Path, table: pd.DataFrame, gaps: NDArray[np.bool_]) -> Task:
    gaps = np.column_stack([np.zeros(len(table), bool), gaps])
    kept = np.column_stack([gaps[:, 0], ~gaps[:, 1:]])
    return table_task(name, folder, table.mask(gaps), table.mask(kept))


def aqi36_cut(data: Path, folder: Path) -> Task:
    table, random = pd.read_csv(data / "aqi36/train.csv"), np.random.default_rng(0)
    gaps = random.random((len(table), table.shape[1] - 1)) < 0.01
    for _ in range(200):
        first = random.integers(len(table))
        gaps[first : first + random.integers(2, 48), random.integers(gaps.shape[1])] = True
    return held_out("aqi36-cut", folder, table, gaps)


def factors(outputs: int, folder: Path) -> Task:
    random = np.random.default_rng(0)
    bumps = [np.exp(-np.square(np.arange(-4 * length, 4 * length + 1) / length)) for length in FACTOR_LENGTHS]
    shared = [np.convolve(random.normal(size=TIMES + len(b) - 1), b / np.linalg.norm(b), "valid") for b in bumps]
    signal = np.transpose(shared) @ random.normal(size=(len(shared), outputs)) / np.sqrt(len(shared))
    table = pd.DataFrame(signal + NOISE_SD * random.normal(size=signal.shape)).add_prefix("y")
    table.insert(0, "t", np.arange(TIMES))
    return held_out(f"factors-{outputs}", folder, table, random.random(signal.shape) < 0.2)


def era5(data: Path, folder: Path) -> Task:
    whole = xr.load_dataset(data / "era5_uk/t2m.nc")
    gaps = np.random.default_rng(0).random(whole["t2m"].shape) < 0.1
    whole.where(xr.DataArray(~gaps, dims=whole["t2m"].dims)).to_netcdf(folder / "era5.nc")
    return Task("era5", folder / "era5.nc", [], ["--fill"], {"t2m": np.where(gaps, whole["t2m"].values, np.nan)})


def run(binary: Path, limit: float, *arguments: object) -> Report:
    """The command's JSON report, with its CPU seconds and its peak memory."""
    command = ["timeout", "--signal=KILL", "--foreground", str(limit), str(binary), *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise RuntimeError(f"{arguments[0]} failed or was stopped, after {usage.ru_utime + usage.ru_stime:.0f} CPU s")
    report: Report = json.loads(output)
    return report | {"cost": f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1024:.0f} MB"}


def scores(task: Task, path: Path) -> str:
    with xr.open_dataset(path) as predicted:
        errors = np.concatenate([(predicted[f"{k}_mean"].values - truth).ravel() for k, truth in task.truth.items()])
        sds = np.concatenate([predicted[f"{k}_obs_sd"].values.ravel() for k in task.truth])
    errors, sds = errors[np.isfinite(errors)], sds[np.isfinite(errors)]
    density = np.mean(-np.square(errors / sds) / 2 - np.log(np.sqrt(2 * np.pi) * sds))
    return (
        f"pooled MAE {np.mean(np.abs(errors)):.4g}, RMSE {np.sqrt(np.mean(np.square(errors))):.4g}, "
        f"log density {density:.3f}, coverage {np.mean(np.abs(errors) < 1.96 * sds):.3f}"
    )


def measure(binary: Path, limit: float, task: Task, flags: list[str]) -> Iterator[str]:
    model, predicted = task.train.with_suffix(".model.h5"), task.train.with_suffix(".predicted.nc")
    fit = run(binary, limit, "fit", task.train, *task.flags, *flags, "-o", model)
    yield f"fit: {fit['cost']}; {fit['engine']} engine, {fit['iterations']} iterations"
    yield f"predict: {run(binary, limit, 'predict', model, *task.where, '-o', predicted)['cost']}"
    yield scores(task, predicted)
    if task.name.startswith("factors"):
        yield f"kernel: {run(binary, limit, 'kernel', model, '-o', predicted)['cost']}"


def tasks(options: argparse.Namespace, folder: Path) -> Iterator[Task]:
    for name in options.tasks:
        if name == "aqi36":
            train, test = (pd.read_csv(options.data / f"aqi36/{part}.csv") for part in ("train", "test"))
            yield table_task(name, folder, train, test)
        elif name == "factors":
            yield from (factors(outputs, folder) for outputs in options.outputs)
        else:
            yield (era5 if name == "era5" else aqi36_cut)(options.data, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("tasks", nargs="+", choices=["aqi36", "aqi36-cut", "factors", "era5"])
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[2] / "build/bin/ggpcm")
    parser.add_argument("--release", type=Path, help="an earlier binary, to run on the same files")
    parser.add_argument("--outputs", type=int, nargs="+", default=[50, 200], help="of `factors`")
    parser.add_argument("--limit", type=float, default=900, help="seconds after which a command is stopped")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the files")
    options, flags = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        for task in tasks(options, options.keep or Path(folder)):
            for binary in filter(None, [options.binary, options.release]):
                print(f"{task.name}, {binary}", flush=True)
                try:
                    for line in measure(binary, options.limit, task, flags):
                        print(f"  {line}", flush=True)
                except RuntimeError as error:
                    print(f"  {error}")


if __name__ == "__main__":
    main()
