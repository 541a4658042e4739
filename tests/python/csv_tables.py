"""Small tables for the end-to-end tests."""

import csv

import numpy as np

# A fit that takes a fraction of a second.
QUICK = ["--kernel", "icm", "--method", "map"]


def write(path, **columns):
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in zip(*columns.values(), strict=True):
            writer.writerow(["" if value != value else value for value in row])


def read(path):
    """Columns by name: numbers, with NaN for an empty cell, or else text."""
    with open(path, newline="") as file:
        names, *rows = csv.reader(file)
    columns = {}
    for name, cells in zip(names, zip(*rows, strict=True), strict=True):
        try:
            columns[name] = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            columns[name] = np.array(cells)
    return columns


def pair(count=60, seed=0):
    """Two related, noisy series at uneven times; the second has a gap."""
    random = np.random.default_rng(seed)
    t = np.sort(random.uniform(0, 10, count))
    a = signal(t) + 0.1 * random.standard_normal(count)
    b = 3 - 2 * signal(t) + 0.1 * random.standard_normal(count)
    return {"t": t, "a": a, "b": np.where((t > 4) & (t < 6), np.nan, b)}


def signal(t):
    return np.sin(t) + 0.5 * np.cos(2.3 * t)


def fit_and_predict(ggpcm, columns, *options, at=None, inputs="t", ranks=1):
    """The fit's JSON, and the predictions at the columns `at` or else at the training rows."""
    write("data.csv", **columns)
    write("at.csv", **(columns if at is None else at))
    fit = ggpcm.json("fit", "data.csv", "--inputs", inputs, "-o", "model.h5", *QUICK, *options, ranks=ranks)
    ggpcm("predict", "model.h5", "--at", "at.csv", "-o", "out.csv", ranks=ranks)
    return fit, read("out.csv")
