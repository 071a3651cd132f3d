"""Distinct rows of a design, in an order that does not depend on how they were listed."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.utils import check_random_state

from .._utils.typing import Floats, Ints

MOST_COMPARED = 50_000  # past this a model has far fewer terms than points, and copies do no harm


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


def merge_replicates(design: Ints, values: Floats, weights: Floats) -> Floats:
    """(3, points, columns): each point's weighted mean, sum of squares about it, and weight.

    NaN in the (rows, columns) `values` is passed over. Points come in increasing `design`.
    """
    order = np.argsort(design, stable=True)
    _, starts, sizes = np.unique(design[order], return_index=True, return_counts=True)
    merged = np.zeros((3, len(starts), values.shape[1]))
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        # Sorted, so that round-off does not depend on the order of the rows.
        ranked = np.take_along_axis(rows[..., None], values[rows].argsort(axis=1), axis=1)
        block = values[ranked, np.arange(values.shape[1])]
        mass, lowest = weights[ranked] * ~np.isnan(block), block[:, 0].copy()
        block = np.nan_to_num(block - lowest[:, None])
        total = mass.sum(axis=1)
        shift = (mass * block).sum(axis=1) / np.where(total > 0, total, 1)
        squares = (mass * (block - shift[:, None]) ** 2).sum(axis=1)
        merged[:, sizes == size] = lowest + shift, squares, total
    return merged


def near_groups(unit: Floats, share: float) -> Ints:
    """Number the groups of points that are closer than `share` of an even design's spacing."""
    n, n_inputs = len(unit), int(np.count_nonzero(np.ptp(unit, axis=0))) or 1
    if n > MOST_COMPARED:
        return np.arange(n)
    radius = share * n ** (-1 / n_inputs)
    # Each point is linked to a few others at most, so that a crowd takes no more than its size.
    near = KDTree(unit).query(unit, 4, p=np.inf, distance_upper_bound=radius)[1]
    first, rank = np.nonzero(near < n)
    return linked_groups(first, near[first, rank], n)


def linked_groups(first: Ints, second: Ints, n_points: int) -> Ints:
    """Number the groups that these pairs of points join, in the order of their first points."""
    links = coo_array((np.ones(len(first)), (first, second)), shape=(n_points, n_points))
    return connected_components(links, directed=False)[1].astype(np.int64)


def symmetric_order(points: Floats) -> Ints:
    """An order that the inputs' own order and units do not change, so that neither do the folds."""
    if len(points) > MOST_COMPARED:
        return np.arange(len(points))
    return np.argsort(
        value_keys(points, np.zeros(points.shape[1], dtype=np.int64)).sum(axis=0), stable=True
    )


def value_keys(points: Floats, seeds: Ints) -> Ints:
    """(inputs, points) random numbers, one for each rank. Their sums tell rows apart."""
    ranks = (np.unique(x, return_inverse=True)[1] for x in points.T)
    return np.array(
        [
            np.random.default_rng(seed).integers(2**50, size=len(points))[rank]
            for seed, rank in zip(seeds, ranks, strict=True)
        ]
    )
