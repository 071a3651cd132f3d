"""Test functions whose indices are known in closed form."""

import numpy as np
from scipy.stats import qmc

from benchmarks import functions
from sklearn_anova_rkhs._data.problems import read_problem

ISHIGAMI = {"num_vars": 3, "names": ["a", "b", "c"], "bounds": [[-np.pi, np.pi]] * 3}
ISHIGAMI_S1, ISHIGAMI_ST = functions.ishigami_indices()


def ishigami(X):
    return functions.ishigami(np.asarray(X) / (2 * np.pi) + 0.5)


def design(problem, n_runs, seed=0):
    levels = qmc.LatinHypercube(len(problem["names"]), seed=seed).random(n_runs)
    return read_problem(problem).quantiles(levels)


def product_indices(means, variances):
    """S1 and ST of a product of independent factors with these moments."""
    return functions.product_indices(np.asarray(variances) / np.square(means))


def shifting(X, times):
    """x0 matters early and x1 late: on the unit cube S1 of x0 is cos^2 t."""
    X = np.asarray(X)
    return np.outer(X[:, 0], np.cos(times)) + np.outer(X[:, 1], np.sin(times))
