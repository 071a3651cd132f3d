"""Doubt about what no fold can show: the response between an input's few levels, and past the data.

Between two levels h apart on the unit scale, the error is a parabola of unknown height, whose
deviation is h / 2 of the input's own effect and of a typical input's, plus the bend seen nearby.
At a distance d past the runs it is d^2 times the slope and the curvature at that end.
"""

from dataclasses import dataclass

import numpy as np

from .._data.cells import Cells
from .._data.inputs import Inputs
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats
from .surface import Surface

_MOST_LEVELS = 16
_KNOTS = np.array([0, 0.1, 0.2, 0.5, 0.8, 0.9, 1])
_N_SLICES = 8
_FARTHEST = 1e6


@dataclass(frozen=True)
class Stretches:
    """One input's unseen stretches: below the runs, above them, then each gap between levels."""

    input: int
    knots: Floats  # on the unit scale: the levels, if there are few
    sizes: Floats  # (stretches, T) the deviation of the error where its shape is 1
    effect: Floats  # (knots, T) root mean square of the input's whole effect

    def shapes(self, unit: Floats) -> Floats:
        """(len(unit), stretches)"""
        unit = unit[:, None]
        beyond = np.clip((unit - self.knots[[0, -1]]) * [-1, 1], 0, _FARTHEST) ** 2
        if len(self.sizes) == 2:
            return beyond
        within = np.clip((unit - self.knots[:-1]) / np.diff(self.knots), 0, 1)
        return np.hstack([beyond, 4 * within * (1 - within)])

    def variance_errors(self, unit: Floats, weights: Floats) -> Floats:
        """(stretches, T) mean square changes in the variance of the effect, under a quadrature rule."""
        shapes = self.shapes(unit) * (np.ptp(unit) > 0)
        effect = linear_at_times(self.knots, self.effect.T, unit).T
        cross, own = (
            2 * self.sizes * (shapes.T * weights @ effect),
            self.sizes**2 * (weights @ shapes**2)[:, None],
        )
        return cross**2 + 3 * own**2


@dataclass(frozen=True)
class Unseen:
    grid: Floats
    by_input: list[Stretches]
    typical: Floats  # (T,) variance of the output

    def variance(self, U: Floats, times: Floats) -> Floats:
        squares = linear_at_times(self.grid, self._sizes**2, times)
        # Past an output's last time, its runs say as little as they do past an input's range.
        late = np.abs(times - np.clip(times, *self.grid[[0, -1]])) / (np.ptp(self.grid) or 1)
        return self._shapes(U) ** 2 @ squares + late**2 * self.typical.max()

    def covariance(self, U: Floats) -> Floats:
        """Between rows, as a mean over the times."""
        shapes = self._shapes(U) * np.sqrt(np.mean(self._sizes**2, axis=1))
        return shapes @ shapes.T

    @property
    def _sizes(self) -> Floats:
        return np.vstack([self.typical[None][:0], *(own.sizes for own in self.by_input)])

    def _shapes(self, U: Floats) -> Floats:
        return np.hstack([U[:, :0], *(own.shapes(U[:, own.input]) for own in self.by_input)])


def find_unseen(surface: Surface, inputs: Inputs, cells: Cells) -> Unseen:
    """Slice the fitted response along each input, through a few of the design points."""
    grid = cells.times[:: -(-len(cells.times) // 256)]
    grid = np.union1d(grid, cells.times[-1])
    typical = np.interp(grid, cells.times, cells.total_variance)
    bases = cells.points[np.linspace(0, len(cells.points) - 1, _N_SLICES).astype(np.int64)]
    found = []
    for a, categories in enumerate(inputs.law.categories):
        levels = np.unique(cells.points[:, a])
        if categories is not None or len(levels) < 2 or not inputs.varies[a]:
            continue
        knots, few = (
            inputs.scales[a](levels),
            len(levels) <= min(_MOST_LEVELS, len(cells.points) / 2),
        )
        if not few:
            wanted = knots[0] + _KNOTS * (knots[-1] - knots[0])
            levels, knots = np.interp(wanted, knots, levels), wanted
        X = np.repeat(bases[None], len(levels), axis=0)
        X[:, :, a] = levels[:, None]
        slices = surface.mean(X.reshape(-1, X.shape[2]), grid).reshape(*X.shape[:2], -1)
        found.append(_stretches(a, knots, slices, typical / inputs.varies.sum(), few))
    return Unseen(grid, found, typical)


def _stretches(a: int, knots: Floats, slices: Floats, share: Floats, few: bool) -> Stretches:
    """`slices` is (knots, slices, T), and `share` a typical input's share of the variance."""
    steps = np.diff(knots)
    effect = np.mean((slices - slices.mean(axis=0)) ** 2, axis=1)
    slopes = np.diff(slices, axis=0) / steps[:, None, None]
    bends = np.mean(
        (2 * np.diff(slopes, axis=0) / (steps[1:] + steps[:-1])[:, None, None]) ** 2, axis=1
    )
    bends = np.pad(bends, ((1, 1), (0, 0)), mode="edge") if len(bends) else np.zeros_like(effect)
    squares = np.mean(slopes[[0, -1]] ** 2, axis=1) + bends[[0, -1]] + 12 * share
    if few:
        bend = np.maximum(bends[1:], bends[:-1]) * (steps[:, None] ** 2 / 8) ** 2
        squares = np.vstack(
            [squares, bend + (steps[:, None] / 2) ** 2 * (effect.mean(axis=0) + share)]
        )
    return Stretches(a, knots, np.sqrt(squares), np.sqrt(effect))
