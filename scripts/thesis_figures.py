#!/usr/bin/python3
"""Redraws figures of Bruinsma (2016) from what `ggpcm sample` writes for the decks in inputs/figures."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
PAIRS = [(0, 0), (0, 1), (1, 0), (1, 1)]
COLOURS = {"f1": "tab:blue", "f2": "tab:red"}

Array: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = dict[str, Array]


@dataclass(frozen=True)
class Deck:
    program: Path
    path: Path

    def run(self, *flags: str) -> Arrays:
        """The numeric variables of the draws and of their kernels."""
        arrays: Arrays = {}
        with tempfile.TemporaryDirectory() as folder:
            draws, kernels = Path(folder, "draws.h5"), Path(folder, "kernels.h5")
            files: list[str | Path] = ["--config", self.path, "-o", draws, "--kernels-output", kernels]
            subprocess.run([self.program, "sample", *files, *flags], check=True, stdout=subprocess.DEVNULL)
            for path in (draws, kernels):
                with h5py.File(path) as file:
                    arrays |= {name: values[()] for name, values in file.items() if values.dtype.kind == "f"}
        return arrays


def peak_one(values: Array) -> Array:
    return values / float(np.abs(values).max())


def curve(axes: Axes, x: Array, y: Array, title: str = "", colour: str = "tab:blue") -> None:
    axes.plot(x, y, color=colour, linewidth=1)
    axes.set_xlim(x[0], x[-1])
    if title:
        axes.set_title(title, fontsize=10)


def both_outputs(axes: Axes, found: Arrays, draw: int, title: str = "") -> None:
    for name, colour in COLOURS.items():
        curve(axes, found["t"], found[name][draw], title, colour)


def surface(axes: Axes, x: Array, y: Array, values: Array, limit: float, title: str) -> None:
    axes.pcolormesh(x, y, values.T, cmap="RdBu_r", vmin=-limit, vmax=limit, shading="nearest")
    axes.set_aspect("equal")
    axes.set_title(title, fontsize=10)


def generative_process(deck: Deck) -> Figure:
    found = deck.run()
    figure = Figure(figsize=(12, 3), layout="constrained")
    axes = figure.subplots(1, 3, width_ratios=[1, 1, 2])
    curve(axes[0], found["lag"], found["filter"][0, :, 0, 0], "filter $H$")
    curve(axes[1], found["lag"], found["covariance"][0, :, 0, 0], "kernel $R(H) * H$")
    curve(axes[2], found["t"], found["f"][0], "signal $f$ given $H$")
    return figure


def two_outputs(deck: Deck) -> Figure:
    found = deck.run()
    figure = Figure(figsize=(12, 6), layout="constrained")
    left, right = figure.subfigures(1, 2)
    for axes, (i, k) in zip(left.subplots(2, 2, sharey=True).flat, PAIRS, strict=True):
        curve(axes, found["lag"], found["covariance"][0, :, i, k], f"$K_{{{i + 1}{k + 1}}}$", "black")
    for draw, axes in enumerate(right.subplots(len(found["f1"]), sharex=True, sharey=True)):
        both_outputs(axes, found, draw, "signals $f_1$ (blue) and $f_2$ (red)" if draw == 0 else "")
    return figure


def two_axes(deck: Deck) -> Figure:
    found = deck.run()
    figure = Figure(figsize=(12, 6), layout="constrained")
    left, right = figure.subfigures(1, 2)
    kernel = found["covariance"][0]
    for axes, (i, k) in zip(left.subplots(2, 2).flat, PAIRS, strict=True):
        surface(axes, found["lag_x"], found["lag_y"], kernel[..., i, k], kernel.max(), f"$K_{{{i + 1}{k + 1}}}$")
    for axes, (draw, i) in zip(right.subplots(2, 2).flat, PAIRS, strict=True):
        title = f"$f_{i + 1}$, draw {draw + 1}"
        surface(axes, found["x"], found["y"], found[f"f{i + 1}"][draw], 3 * np.sqrt(kernel.max()), title)
    return figure


def interpolation(deck: Deck) -> Figure:
    found = deck.run()
    figure = Figure(figsize=(12, 8), layout="constrained")
    rows = figure.subplots(len(found["f1"]), 2, width_ratios=[1, 2.5], sharex="col", sharey="col")
    for draw, (left, right) in enumerate(rows):
        for i, k, colour in [(0, 0, COLOURS["f1"]), (1, 1, COLOURS["f2"]), (0, 1, "black")]:
            title = "$K_{11}$ (blue), $K_{22}$ (red), $K_{12}$ (black)" if draw == 0 else ""
            curve(left, found["lag"], found["covariance"][draw, :, i, k], title, colour)
        both_outputs(right, found, draw, "$f_1$ and $f_2$, from the same random numbers" if draw == 0 else "")
    return figure


def deep_layers(deck: Deck) -> Figure:
    depth = 10
    figure = Figure(figsize=(12, 12), layout="constrained")
    for layer, axes in enumerate(figure.subplots(depth, 3, width_ratios=[1, 1, 2], sharex="col"), start=1):
        found = deck.run("--depth", str(layer))
        titles = ["filter $w h_i$", "kernel of $h_{i+1}$", "a signal with that kernel"] if layer == 1 else [""] * 3
        curve(axes[0], found["lag"], peak_one(found["filter"][0, :, 0, 0]), titles[0])
        curve(axes[1], found["lag"], peak_one(found["covariance"][0, :, 0, 0]), titles[1], "black")
        curve(axes[2], found["t"], peak_one(found["f"][0]), titles[2])
        axes[0].set_ylabel(f"$i = {layer}$")
    return figure


def shallow_and_deep(deck: Deck) -> Figure:
    figure = Figure(figsize=(12, 12), layout="constrained")
    for part, depth in zip(figure.subfigures(2), [1, 20], strict=True):
        found = deck.run("--depth", str(depth))
        part.suptitle(f"depth {depth}")
        for draw, axes in enumerate(part.subplots(len(found["f"]), 3, width_ratios=[2, 1, 1], sharex="col")):
            titles = ["signal", "kernel", "power spectral density"] if draw == 0 else [""] * 3
            curve(axes[0], found["t"], peak_one(found["f"][draw]), titles[0])
            curve(axes[1], found["lag"], peak_one(found["covariance"][draw, :, 0, 0]), titles[1], "black")
            curve(axes[2], found["frequency"], peak_one(found["psd"][draw, :, 0]), titles[2], "tab:red")
    return figure


def circulant_approximation(deck: Deck) -> Figure:
    found = deck.run()
    points, kernel = found["t"], found["covariance"][0, :, 0, 0]
    size = len(points)
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    exact, wrapped = (kernel[steps + size - 1] for steps in (lags, (lags + size // 2) % size - size // 2))
    figure = Figure(figsize=(12, 4), layout="constrained")
    axes = figure.subplots(1, 3)
    for panel, matrix, title in zip(axes, [exact, wrapped], ["Toeplitz", "circulant"], strict=False):
        surface(panel, points, points, matrix, kernel.max(), title)
        panel.invert_yaxis()
    for row in (3, size // 2):
        curve(axes[2], points, exact[row], "two rows: Toeplitz (solid) and circulant (dashed)")
        axes[2].plot(points, wrapped[row], "--", color="tab:red", linewidth=1)
    return figure


FIGURES: dict[str, Callable[[Deck], Figure]] = {
    "3.2": generative_process,
    "3.3": two_outputs,
    "3.4": two_axes,
    "3.5": interpolation,
    "5.2": deep_layers,
    "5.3": shallow_and_deep,
    "E.1": circulant_approximation,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the pictures")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/ggpcm")
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=FIGURES)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for number in arguments.figures:
        picture = arguments.folder / f"figure-{number}.png"
        deck = Deck(arguments.binary, ROOT / "inputs/figures" / f"figure-{number}.toml")
        FIGURES[number](deck).savefig(picture, dpi=90)
        print(picture)


if __name__ == "__main__":
    main()
