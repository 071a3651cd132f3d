"""Replicate means and variances, for each design point and time."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from .._utils.typing import Bools, Floats
from .design_points import merge_replicates
from .runs import Runs

_POOLED = 12


@dataclass(frozen=True)
class Cells:
    """Tables of design points by times. `mean` is NaN where `counts` is 0."""

    points: Floats  # (n, inputs) on the unit scale
    times: Floats  # (T,) increasing
    mean: Floats
    variance: Floats  # between replicates; 0 without two of them
    counts: Floats

    @property
    def seen(self) -> Bools:
        return self.counts > 0

    def at(self, columns: Bools) -> "Cells":
        tables = (table[:, columns] for table in (self.mean, self.variance, self.counts))
        return Cells(self.points, self.times[columns], *tables)


def summarise(runs: Runs, points: Floats) -> Cells:
    """Reduce the replicates at each of `points`, which `runs.design` indexes."""
    mean, squares, counts = merge_replicates(runs.design, runs.values, np.ones(len(runs.design)))
    variance = squares / np.maximum(counts - 1, 1)
    return Cells(points[np.unique(runs.design)], runs.times, mean, variance, counts)


def time_average(table: Floats, weights: Floats | Bools) -> Floats:
    """Each time's weighted mean over the rows, pooled with its neighbours' where they are few."""
    total, mass = np.where(weights > 0, table * weights, 0).sum(axis=0), weights.sum(axis=0)
    few = min(_POOLED, len(table) / 2)
    reach = int(2 * few / max(np.mean(mass), 0.1))
    window = np.bartlett(2 * reach + 3)
    total = np.where(mass < few, convolve1d(total, window, mode="constant"), total)
    mass = np.where(mass < few, convolve1d(mass * 1.0, window, mode="constant"), mass)
    known = np.flatnonzero(mass > 0)
    return np.interp(np.arange(len(mass)), known, total[known] / mass[known])


def fill_gaps(table: Floats, times: Floats) -> Floats:
    """Replace NaN along each row by linear interpolation, holding the end values."""
    filled = table.copy()
    for row in np.flatnonzero(np.isnan(table).any(axis=1)):
        seen = ~np.isnan(table[row])
        filled[row] = np.interp(times, times[seen], table[row, seen]) if seen.any() else 0
    return filled
