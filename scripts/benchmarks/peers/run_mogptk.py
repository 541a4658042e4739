"""MOGPTK's multi-output spectral mixture, started by its Lomb-Scargle estimate: 500 Adam steps at a rate of 0.1."""

import mogptk
import numpy as np
import torch
from task import read_task

STEPS, COMPONENTS = 500, 3


def main() -> None:
    task = read_task()
    train, test = task.train, task.test
    data = mogptk.DataSet(
        *(mogptk.Data(train.x[train.output == i], train.y[train.output == i], name=str(i)) for i in range(task.outputs))
    )

    def started() -> mogptk.MOSM:
        torch.manual_seed(0)
        model = mogptk.MOSM(data, Q=COMPONENTS)
        model.init_parameters("LS")
        return model

    if task.is_too_slow(started().gpr.loss, STEPS):
        return
    model = started()
    model.train(method="Adam", lr=0.1, iters=STEPS)
    task.fitted()
    mean, variance = model.gpr.predict_f(np.column_stack([test.output, test.x]))
    noise = model.gpr.likelihood.scale().detach().numpy() ** 2
    task.finish(np.ravel(mean), np.ravel(variance) + noise[test.output])


if __name__ == "__main__":
    main()
