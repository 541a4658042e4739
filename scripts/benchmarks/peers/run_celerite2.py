"""celerite2 with a damped oscillator for each spectral peak and one for the background, by L-BFGS-B as in its tutorial.

It is told the number of peaks, and starts each at a peak of Welch's spectrum.
"""

import celerite2
import numpy as np
from scipy import optimize, signal
from task import Array, read_task

PEAKS, NEAREST = 3, 2000


def main() -> None:
    task = read_task()
    step = np.median(np.diff(task.train.x[:, 0]))
    t, y = task.train.x[:, 0] / step, task.train.y
    frequency, power = signal.welch(y, nperseg=1024)
    places, shapes = signal.find_peaks(np.log(power), prominence=0)
    periods = 1 / frequency[places[np.argsort(shapes["prominences"])[-PEAKS:]]]
    start = np.log([0.2, *(value for period in (*periods, 300) for value in (0.5, period, 100))])

    def process(logs: Array, times: Array) -> celerite2.GaussianProcess:
        terms = [celerite2.terms.SHOTerm(sigma=s, rho=r, tau=d) for s, r, d in np.exp(logs[1:]).reshape(-1, 3)]
        return celerite2.GaussianProcess(sum(terms[1:], terms[0]), times, yerr=np.exp(logs[0]), quiet=True)

    def loss(logs: Array) -> float:
        return float(-process(logs, t).log_likelihood(y) / len(y))

    best = optimize.minimize(loss, start, method="L-BFGS-B", options={"ftol": 1e-5}).x
    task.fitted()
    # Its variances cost n for each point, so each is conditioned on the nearest values.
    moments = []
    for target in task.test.x[:, 0] / step:
        middle = int(np.searchsorted(t, target))
        near = slice(max(0, middle - NEAREST // 2), middle + NEAREST // 2)
        moments.append(np.ravel(process(best, t[near]).predict(y[near], [target], return_var=True)))
    mean, variance = np.transpose(moments)
    task.finish(mean, variance + np.exp(2 * best[0]))


if __name__ == "__main__":
    main()
