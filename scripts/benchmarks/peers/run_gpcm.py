"""The gpcm package, by the scheme in $SCHEME, with its default budgets and its cap of 300 inducing points.

The window and scale suit the benchmark's series: 30 and 4 samples.
"""

import os

import numpy as np
from gpcm import GPCM
from task import read_task

ITERATIONS = 5000


def main() -> None:
    task = read_task()
    step = np.median(np.diff(task.train.x[:, 0]))
    t, y = task.train.x[:, 0] / step, task.train.y
    model = GPCM(scheme=os.environ["SCHEME"], window=30, scale=4, t=t)
    # A fit of 5,000 iterations takes 1,000 gradients of the bound, or at most that many under mean-field. Two short
    # fits differ by the cost of some gradients, free of compilation. They are a lower bound on the whole.
    raise SystemExit(model, y)


if __name__ == "__main__":
    main()
