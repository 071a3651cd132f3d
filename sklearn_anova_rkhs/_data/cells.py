"""Replicate means and variances, for each design point and time."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import convolve1d

from .._utils.arrays import is_constant
from .._utils.typing import Bools, Floats, Ints
from .design_points import merge_replicates
from .runs import Runs

_POOLED = 12


@dataclass(frozen=True)
class Cells:
    """Tables of design points by times. `mean` is NaN where `counts` is 0."""

    ids: Ints  # (n,) positions among the points of the runs
    points: Floats  # (n, inputs)
    times: Floats  # (T,) increasing
    mean: Floats
    variance: Floats  # between replicates; 0 without two of them
    counts: Floats

    @property
    def seen(self) -> Bools:
        return self.counts > 0

    @property
    def inverse_counts(self) -> Floats:
        """The share of one run's noise that is left in each mean."""
        return 1 / np.where(self.seen, self.counts, 1)

    @property
    def total_variance(self) -> Floats:
        """(T,) of one run about the mean of all."""
        centred = self.mean - time_average(self.mean, self.counts)
        return time_average(centred**2 + self.variance * (1 - self.inverse_counts), self.counts)

    def take(self, rows: Ints) -> "Cells":
        tables = (table[rows] for table in (self.mean, self.variance, self.counts))
        return Cells(self.ids[rows], self.points[rows], self.times, *tables)

    def at(self, columns: Bools) -> "Cells":
        tables = (table[:, columns] for table in (self.mean, self.variance, self.counts))
        return Cells(self.ids, self.points, self.times[columns], *tables)


@dataclass(frozen=True)
class Constants:
    """The times at which every run has the same value."""

    grid: Floats
    values: Floats  # NaN at the other times

    @classmethod
    def of(cls, runs: Runs) -> "Constants":
        n_seen = (~np.isnan(runs.values)).sum(axis=0)
        fixed = is_constant(runs.values) & (n_seen >= min(len(runs.values), 3))
        fixed |= is_constant(runs.values.ravel())
        return cls(runs.times, np.where(fixed, np.fmax.reduce(runs.values, axis=0), np.nan))

    def __call__(self, times: Floats) -> Floats:
        """Known at a constant time, and between two that have the same value; else NaN."""
        before = np.maximum(np.searchsorted(self.grid, times, side="right") - 1, 0)
        after = np.minimum(np.searchsorted(self.grid, times), len(self.grid) - 1)
        ends = self.values[[before, after]]
        return np.where(np.abs(ends[0] - ends[1]) <= 1e-13 * np.abs(ends[0]), ends[0], np.nan)

    def varies(self, times: Floats) -> Bools:
        return np.isnan(self(times))


def summarise(runs: Runs) -> Cells:
    """Reduce the replicates at each design point, and clear the round-off of constant times."""
    mean, squares, counts = merge_replicates(runs.design, runs.values, runs.weights)
    ids, constants = np.unique(runs.design), Constants.of(runs).values
    fixed = ~np.isnan(constants)
    variance = np.where((counts > 1) & ~fixed, squares, 0) / np.where(counts > 1, counts - 1, 1)
    counts = np.ones_like(counts) if fixed.all() else counts
    mean = np.where(fixed & (counts > 0), constants, mean)
    points = runs.points if len(ids) == len(runs.points) else runs.points[ids]
    return Cells(ids, points, runs.times, mean, variance, counts)


def time_average(table: Floats, weights: Floats | Bools) -> Floats:
    """Each time's weighted mean over the rows, pooled with its neighbours' where they are few."""
    total, mass = np.where(weights > 0, table * weights, 0).sum(axis=0), weights.sum(axis=0)
    if not mass.any():
        return np.zeros(len(mass))
    if (mass >= min(_POOLED, len(table) / 2)).all():
        return total / mass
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
