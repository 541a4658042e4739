"""What every peer's script is given and returns. Usage of each: SCRIPT TRAIN TEST INPUTS SECONDS OUT.json"""

import json
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

Array = Any  # the peers' environments hold different versions of NumPy
TRIAL_STEPS = 3


@dataclass
class Values:
    """One row for each value."""

    x: Array
    output: Array
    y: Array


@dataclass
class Task:
    """Outputs are standardised. Inputs are centred on the training data, and scaled to unit extent."""

    train: Values
    test: Values
    limit: float
    centre: Array
    spread: Array
    start: float = field(default_factory=time.perf_counter)
    report: dict[str, Any] = field(default_factory=dict)

    @property
    def outputs(self) -> int:
        return len(self.centre)

    def elapsed(self) -> float:
        return time.perf_counter() - self.start

    def is_too_slow(self, step: Callable[[], object], steps: int) -> bool:
        """Times a few steps after a first. If all would exceed the limit, reports the projection instead."""
        step()
        before = self.elapsed()
        for _ in range(TRIAL_STEPS):
            step()
        self.report["step_s"] = (self.elapsed() - before) / TRIAL_STEPS
        projected = steps * self.report["step_s"]
        if projected > self.limit:
            self.write(fit_s=projected, extrapolated=True)
        self.start = time.perf_counter()
        return bool(projected > self.limit)

    def fitted(self) -> None:
        self.report["fit_s"] = self.elapsed()

    def finish(self, mean: Array, variance: Array) -> None:
        """The variance includes the noise."""
        spread = self.spread[self.test.output]
        self.write(
            total_s=self.elapsed(),
            mean=(self.centre[self.test.output] + spread * mean).tolist(),
            sd=(spread * np.sqrt(variance)).tolist(),
        )

    def write(self, **entries: object) -> None:
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        with open(sys.argv[5], "w") as file:
            json.dump({**self.report, **entries, "memory_mib": memory}, file)


def read_task() -> Task:
    inputs = sys.argv[3].split(",")
    train, test = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
    names = [name for name in train if name not in inputs]
    centre, spread = train[names].mean(), train[names].std()

    def values_of(table: pd.DataFrame) -> Values:
        x = ((table[inputs] - train[inputs].mean()) / (train[inputs].max() - train[inputs].min())).to_numpy()
        y = ((table[names] - centre) / spread).to_numpy().T
        output, row = np.nonzero(~np.isnan(y))
        return Values(x[row], output, y[output, row])

    return Task(values_of(train), values_of(test), float(sys.argv[4]), centre.to_numpy(), spread.to_numpy())
