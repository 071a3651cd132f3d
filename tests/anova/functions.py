"""Small samples on the unit cube."""

import numpy as np
from scipy.stats import qmc


def design(n_rows, n_inputs, seed=0):
    return qmc.LatinHypercube(n_inputs, seed=seed).random(n_rows)


def bumpy(X):
    return np.sin(4 * X[:, 0]) + X[:, 0] * np.exp(X[:, 1])


def noisy_sample(n_rows=80, n_inputs=3, noise=0.05, seed=0):
    X = design(n_rows, n_inputs, seed)
    return X, bumpy(X) + noise * np.random.default_rng([seed, 1]).normal(size=n_rows)
