"""Functions with known Sobol' indices, on the unit cube."""

import numpy as np
from scipy.stats import qmc

G_COEFFICIENTS = np.array([0.2, 0.6, 0.8] + [100] * 7)


def design(n_rows, n_inputs, seed=0):
    return qmc.LatinHypercube(n_inputs, seed=seed).random(n_rows)


def unit_problem(n_inputs):
    names = [f"x{a}" for a in range(n_inputs)]
    return {"num_vars": n_inputs, "names": names, "bounds": [[0, 1]] * n_inputs}


def ishigami(X):
    a, b, c = np.pi * (2 * X.T - 1)
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def ishigami_indices():
    first, second, joint = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22500
    total = first + second + joint
    return np.array([first, second, 0]) / total, np.array([first + joint, second, joint]) / total


def g_function(X):
    return np.prod((np.abs(4 * X - 2) + G_COEFFICIENTS) / (1 + G_COEFFICIENTS), axis=1)


def g_indices():
    own = 1 / 3 / (1 + G_COEFFICIENTS) ** 2
    whole = np.prod(1 + own)
    return own / (whole - 1), own * whole / (1 + own) / (whole - 1)


def bumpy(X):
    return np.sin(4 * X[:, 0]) + X[:, 0] * np.exp(X[:, 1])


def noisy_sample(n_rows=80, n_inputs=3, noise=0.05, seed=0):
    X = design(n_rows, n_inputs, seed)
    return X, bumpy(X) + noise * np.random.default_rng([seed, 1]).normal(size=n_rows)
