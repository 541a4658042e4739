#!/usr/bin/python3
"""Fits the deep kernel at depths 1 to 4, and prints the free energy and the held-out scores of each."""

from pathlib import Path

import numpy as np
from harness import Command, command_for, make_parser

DEPTHS = (1, 2, 3, 4)
POINTS, GAP, PERIOD = 400, 8, 40  # a simulated series, and the gaps that are held out of it


def simulate(ggpcm: Command, depth: int, seed: int) -> None:
    """Writes train.csv and test.csv: a draw from the prior, standardised, with noise of deviation 0.2."""
    prior = ["--kernel", "deep", "--depth", depth, "--scale", 1.5, "--window", 24, "--seed", seed]
    ggpcm("sample", *prior, "--grid", f"t=0:{POINTS - 1}:1", "-o", ggpcm.folder / "draw.csv")
    table = np.loadtxt(ggpcm.folder / "draw.csv", delimiter=",", skiprows=1)
    table[:, 1] = table[:, 1] / table[:, 1].std() + 0.2 * np.random.default_rng(seed).standard_normal(POINTS)
    held_out = (table[:, 0] + PERIOD / 2) % PERIOD < GAP
    for name, rows in (("train.csv", ~held_out), ("test.csv", held_out)):
        np.savetxt(ggpcm.folder / name, table[rows], delimiter=",", header="t,y", comments="")


def measure(ggpcm: Command, data: Path, input_name: str, output_name: str) -> list[list[float]]:
    """For each depth: the free energy, the held-out log density per value, and the held-out SMSE."""
    rows, model = [], ggpcm.folder / "model.h5"
    columns = ["--inputs", input_name, "--outputs", output_name]
    for depth in DEPTHS:
        fit = ggpcm("fit", data / "train.csv", *columns, "--kernel", "deep", "--depth", depth, "-o", model)
        scores = ggpcm("score", model, "--on", data / "test.csv")["mean"]
        rows.append([fit["free_energy"], scores["log_density"], scores["smse_train"]])
    return rows


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--true-depth", type=int, default=1, help="of the simulated series")
    parser.add_argument("--series", type=int, default=4, help="how many to average over")
    parser.add_argument("--data", nargs=3, metavar=("FOLDER", "INPUT", "OUTPUT"), help="a train.csv and a test.csv")
    options = parser.parse_args()
    results = []
    with command_for(options) as ggpcm:
        if options.data:
            results.append(measure(ggpcm, Path(options.data[0]), *options.data[1:]))
        else:
            for seed in range(options.series):
                simulate(ggpcm, options.true_depth, seed)
                results.append(measure(ggpcm, ggpcm.folder, "t", "y"))
    print("depth  free energy  log density   SMSE")
    for depth, (free_energy, log_density, smse) in zip(DEPTHS, np.mean(results, axis=0), strict=True):
        print(f"{depth:5}  {free_energy:11.1f}  {log_density:11.3f}  {smse:5.3f}")


if __name__ == "__main__":
    main()
