"""Small operations on arrays."""

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.stats import rankdata

from .typing import Floats, Ints

# Differences this small beside a column's size are round-off, not signal.
_ROUND_OFF = 64 * np.finfo(np.float64).eps


def is_constant(values: Floats) -> Any:
    """Whether each column is one value, up to round-off. NaN is passed over."""
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    return high - low <= _ROUND_OFF * np.maximum(np.abs(low), np.abs(high))


def square_root(covariance: Floats, tolerance: float = 1e-14) -> Floats:
    """A matrix F with F F' = `covariance`, and no more columns than its numerical rank."""
    factor, order = pivoted_cholesky(covariance, tolerance * covariance.diagonal().max())
    return factor[np.argsort(order)]


def pivoted_cholesky(covariance: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """The (n, rank) lower factor of the covariance with its rows and columns in a greedy order."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, tol=tolerance, lower=True)
    return np.tril(factor[:, :rank]), pivots - 1


def unit_ranks(values: Floats) -> Floats:
    """Each column's ranks, centred and of length 1; zeros if it is constant."""
    ranks = rankdata(np.ascontiguousarray(values.T), axis=1).T - (len(values) + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)


def cholesky_root(correlation: Floats) -> Floats:
    """The lower factor of a correlation matrix, with as little on its diagonal as it takes."""
    for jitter in 10.0 ** np.arange(-10, 3):
        factor, failed = lapack.dpotrf(correlation + jitter * np.eye(len(correlation)), lower=True)
        if not failed:
            break
    return factor / np.sqrt(1 + jitter)
