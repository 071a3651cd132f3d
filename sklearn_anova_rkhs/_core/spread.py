"""A variance that changes smoothly with the inputs and with time."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.cells import Cells, time_average
from .._utils.interpolation import linear_at_times
from .._utils.typing import Bools, Floats
from .components import ComponentSettings, ComponentSurface, fit_components

_MOST_WINDOWS = 24
_MOST_POINTS = 500
_COPIES = 1e-7  # replicates that differ by a smaller share of the variance are copies of one run


@dataclass(frozen=True)
class Spread:
    """level(t) gain(t) exp(pattern(u, t)), with a pattern known in the middle of windows."""

    grid: Floats
    level: Floats  # (T,) the mean over the design
    pattern: ComponentSurface | None = None
    bounds: tuple[float, float] = (0.0, 0.0)  # of the pattern
    gain: Floats | float = 1.0

    def __call__(self, U: Floats, times: Floats) -> Floats:
        level = linear_at_times(self.grid, self.level * self.gain, times)
        if self.pattern is None:
            return np.tile(level, (len(U), 1))
        logs = np.clip(self.pattern.mean(U, self.pattern.grid), *self.bounds)
        return level * np.exp(linear_at_times(self.pattern.grid, logs, times))

    def scaled(self, factor: Floats | float) -> "Spread":
        return replace(self, level=self.level * factor)


def replicate_variance(cells: Cells, nominal: Bools) -> Spread:
    """The variance between runs at one design point; 0 if the replicates are none, or copies."""
    dof = np.maximum(cells.counts - 1, 0)
    if time_average(cells.variance, dof).sum() <= _COPIES * cells.total_variance.sum():
        return Spread(cells.times, np.zeros(len(cells.times)))
    return fit_spread(cells.points, nominal, cells.times, cells.variance, dof)[0]


def fit_spread(
    points: Floats, nominal: Bools, grid: Floats, squares: Floats, dof: Floats
) -> tuple[Spread, Floats]:
    """Smooth (n, T) estimates of a variance, with their degrees of dof, which may be 0.

    Also returns the table of the result at each point, as it would be without that point.
    """
    level = time_average(squares, dof)
    flat = Spread(grid, level), np.tile(level, (len(points), 1))
    rows = np.flatnonzero((dof * level).any(axis=1))
    if len(rows) < 8:
        return flat
    rows, every_point = rows[:: -(-len(rows) // _MOST_POINTS)], points
    points, dof = points[rows], dof[rows] * (level > 0)
    relative = np.where(dof > 0, squares[rows], 0) / np.where(level > 0, level, 1)

    n_windows = int(np.clip(np.mean((dof > 0).sum(axis=1)), 1, _MOST_WINDOWS))
    starts = np.linspace(0, len(grid), n_windows, endpoint=False).astype(np.int64)
    middles = np.add.reduceat(grid, starts) / np.diff(starts, append=len(grid))
    mass = np.add.reduceat(dof, starts, axis=1)
    means = np.add.reduceat(relative * dof, starts, axis=1) / np.fmax(mass, 1)
    # Estimates from few replicates fall near 0 by chance; the floor keeps those harmless.
    logs = np.log(means + 1e-3 + 0.02 / dof[dof > 0].mean() ** 2)
    typical = (logs * (mass > 0)).sum(axis=0) / np.maximum((mass > 0).sum(axis=0), 1)
    logs = np.where(mass > 0, logs - typical, 0)
    weights = 1 / dof.max(axis=1)
    settings = ComponentSettings("matern52", None, nominal, (1, 3))
    pattern, errors = fit_components(
        points, middles, logs, weights / weights.mean(), np.ones(n_windows), settings
    )
    if not pattern.groups:
        return flat

    # The gain undoes the bias of logarithms, and allows for the pattern's errors at new points.
    bounds = float(logs.min()), float(logs.max())
    shape = np.exp(linear_at_times(middles, np.clip(logs - errors, *bounds), grid))
    spread = Spread(grid, level, pattern, bounds, time_average(relative / shape, dof))
    table = spread(every_point, grid)
    table[rows] = shape * level * spread.gain
    return spread, table
