"""Distinct rows of a design, in an order that does not depend on how they were listed."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._typing import Floats, Ints


def distinct_rows(X: Floats) -> tuple[Floats, Ints]:
    """The distinct rows of `X`, sorted, and the position among them of each row of `X`."""
    order = np.argsort(X[:, 0])
    leading = X[order, 0]
    if (leading[1:] == leading[:-1]).any():
        order = np.lexsort(X.T[::-1])
    ordered = X[order]
    is_new = np.ones(len(X), dtype=bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    position = np.empty(len(X), dtype=np.int64)
    position[order] = np.cumsum(is_new) - 1
    return ordered[is_new], position


def nested_subset(n_points: int, n_obs: int | None, random_state: Any) -> Ints:
    """Sorted positions of `n_obs` seeded points; a larger `n_obs` keeps those of a smaller."""
    if n_obs is not None and (not isinstance(n_obs, Integral) or n_obs < 1):
        raise ValueError(f"n_obs must be None or a positive integer, not {n_obs!r}.")
    if n_obs is None or n_obs >= n_points:
        return np.arange(n_points)
    return np.sort(check_random_state(random_state).permutation(n_points)[:n_obs])
