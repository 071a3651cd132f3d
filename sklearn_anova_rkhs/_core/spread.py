"""A variance that changes smoothly with the inputs and with time."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.cells import time_average
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats
from .components import ComponentSettings, ComponentSurface, fit_components

_MOST_WINDOWS = 24
_MOST_POINTS = 500
_SETTINGS = ComponentSettings("matern52", None, (1, 3))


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


def fit_spread(points: Floats, grid: Floats, squares: Floats, freedom: Floats) -> Spread:
    """Smooth (n, T) estimates of a variance, with their degrees of freedom, which may be 0."""
    level = time_average(squares, freedom)
    rows = np.flatnonzero((freedom * level).any(axis=1))
    if len(rows) < 8:
        return Spread(grid, level)
    rows = rows[:: -(-len(rows) // _MOST_POINTS)]
    points, freedom = points[rows], freedom[rows] * (level > 0)
    relative = np.where(freedom > 0, squares[rows], 0) / np.where(level > 0, level, 1)

    n_windows = int(np.clip(np.mean((freedom > 0).sum(axis=1)), 1, _MOST_WINDOWS))
    starts = np.linspace(0, len(grid), n_windows, endpoint=False).astype(np.int64)
    middles = np.add.reduceat(grid, starts) / np.diff(starts, append=len(grid))
    mass = np.add.reduceat(freedom, starts, axis=1)
    means = np.add.reduceat(relative * freedom, starts, axis=1) / np.fmax(mass, 1)
    # Estimates from few replicates fall near 0 by chance; the floor keeps those harmless.
    logs = np.log(means + 1e-3 + 0.03 / freedom[freedom > 0].mean() ** 2)
    typical = (logs * (mass > 0)).sum(axis=0) / np.maximum((mass > 0).sum(axis=0), 1)
    logs = np.where(mass > 0, logs - typical, 0)
    weights = 1 / freedom.max(axis=1)
    pattern, left_out = fit_components(
        points, middles, logs, weights / weights.mean(), np.ones(n_windows), _SETTINGS
    )
    if not pattern.groups:
        return Spread(grid, level)

    # The gain undoes the bias of logarithms, and allows for the pattern's errors at new points.
    bounds = float(logs.min()), float(logs.max())
    shape = np.exp(linear_at_times(middles, np.clip(logs - left_out.errors, *bounds), grid))
    return Spread(grid, level, pattern, bounds, time_average(relative / shape, freedom))
