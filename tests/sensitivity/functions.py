"""Test functions whose indices are known in closed form."""

import numpy as np
from scipy.stats import qmc

from sklearn_anova_rkhs._data.problems import read_problem

ISHIGAMI = {"num_vars": 3, "names": ["a", "b", "c"], "bounds": [[-np.pi, np.pi]] * 3}
_V1, _V2, _V13 = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
ISHIGAMI_S1 = np.array([_V1, _V2, 0]) / (_V1 + _V2 + _V13)
ISHIGAMI_ST = np.array([_V1 + _V13, _V2, _V13]) / (_V1 + _V2 + _V13)


def ishigami(X):
    a, b, c = np.asarray(X).T
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def unit_problem(n_inputs, **more):
    names = [f"x{a}" for a in range(n_inputs)]
    return {"num_vars": n_inputs, "names": names, "bounds": [[0, 1]] * n_inputs, **more}


def design(problem, n_runs, seed=0):
    levels = qmc.LatinHypercube(len(problem["names"]), seed=seed).random(n_runs)
    return read_problem(problem).quantiles(levels)


def product_indices(means, variances):
    """S1 and ST of a product of independent factors with these moments."""
    ratio = np.asarray(variances) / np.square(means)
    whole = np.prod(1 + ratio) - 1
    return ratio / whole, ratio * (whole + 1) / (1 + ratio) / whole


def shifting(X, times):
    """x0 matters early and x1 late: on the unit cube S1 of x0 is cos^2 t."""
    X = np.asarray(X)
    return np.outer(X[:, 0], np.cos(times)) + np.outer(X[:, 1], np.sin(times))
