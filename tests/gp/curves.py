"""Small simulators, and tables of their runs."""

import numpy as np
import pandas as pd

TIMES = np.linspace(0, 1, 12)
PAPER = {
    "kernel": "gaussian",
    "time_kernel": "gaussian",
    "trend": "constant",
    "noise": "sample",
    "mu": 0,
}


def curves(X, t=TIMES):
    """The first input matters early and the second late; any third is inert."""
    a, b = np.asarray(X).T[:2, :, None]
    return (1 - t) * np.sin(3 * a) + 2 * t * b**2 + np.sin(np.pi * t) * a * b + np.cos(4 * t)


def design(n, n_inputs=3, seed=0):
    return np.random.default_rng(seed).random((n, n_inputs))


def noisy_runs(n=30, replicates=1, noise=0.05, seed=0):
    X = np.repeat(design(n, seed=seed), replicates, axis=0)
    return X, curves(X) + noise * np.random.default_rng(seed).normal(size=(len(X), len(TIMES)))


def to_long(X, Y, times=TIMES):
    """One row for each cell that is not NaN, run after run."""
    run, column = np.nonzero(~np.isnan(Y))
    table = pd.DataFrame(X[run], columns=list("abcdef")[: X.shape[1]])
    return table.assign(t=np.asarray(times)[column]), Y[run, column]
