"""The group lasso in its textbook form, with one n x n Gram matrix for each group."""

from itertools import combinations

import numpy as np
from sklearn.gaussian_process.kernels import Matern

SMOOTHNESS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5, "gaussian": np.inf}


def zero_mean_gram(x, kernel, length_scale):
    """k0 under the empirical law of x, which is first scaled to [0, 1]."""
    u = ((x - x.min()) / np.ptp(x))[:, None]
    products = (2 * u - 1) * (2 * u.T - 1) / length_scale**2
    if kernel in SMOOTHNESS:
        gram = Matern(length_scale, nu=SMOOTHNESS[kernel])(u)
    elif kernel == "brownian":
        gram = 1 + np.minimum(u, u.T) / length_scale
    elif kernel == "linear":
        gram = 1 + products
    else:
        gram = sum((products / 2) ** degree for degree in range(11))
    return gram - np.outer(gram.mean(axis=1), gram.mean(axis=0)) / gram.mean()


def dense_components(X, y, mu, gamma, penalty, kernel, length_scale, max_order):
    """Each group's values at the training rows, by iteratively reweighted kernel ridge."""
    n = len(y)
    grams = [zero_mean_gram(x, kernel, length_scale) for x in X.T]
    bases, weights = {}, {}
    for order in range(1, max_order + 1):
        for group in combinations(range(X.shape[1]), order):
            spectrum, vectors = np.linalg.eigh(np.prod([grams[a] for a in group], axis=0))
            kept = spectrum > 1e-11 * spectrum[-1]
            # With f = vectors @ z, the squared penalty is weights @ z^2.
            power = {"rkhs": -1, "coef": -2, "empirical": 0}[penalty]
            bases[group] = vectors[:, kept]
            weights[group] = spectrum[kept] ** power / (n if penalty == "empirical" else 1)

    target = (y - y.mean()) / y.std()
    variances = {group: 1 / weight for group, weight in weights.items()}
    for _ in range(1500):
        covariance = n * np.eye(n) + 1e7
        for group, basis in bases.items():
            covariance += basis * variances[group] @ basis.T
        dual = np.linalg.solve(covariance, target)
        z = {group: variances[group] * (dual @ basis) for group, basis in bases.items()}
        for group, weight in weights.items():
            by_penalty = mu * weight / (np.sqrt(weight @ z[group] ** 2) + 1e-30)
            by_norm = gamma / np.sqrt(n) / (np.linalg.norm(z[group]) + 1e-30)
            variances[group] = 2 / (by_penalty + by_norm)
    return {group: y.std() * basis @ z[group] for group, basis in bases.items()}
