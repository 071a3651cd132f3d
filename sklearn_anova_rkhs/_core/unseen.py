"""Doubt about what no fold can show: between an input's few levels, past the runs, and in holes.

Between two levels h apart on the unit scale, the error is a parabola of unknown height, whose
deviation is h / 2 of the input's own effect and of a typical input's, plus the bend seen nearby.
At d ranges past the runs, it is the slope and curvature at that end times a distance that starts
as d^2, where the folds still vouch for the fit, and soon grows as d + d^2.
"""

from dataclasses import dataclass

import numpy as np

from .._data.cells import Cells
from .._data.inputs import Inputs
from .._data.laws import InputLaw
from .._data.runs import is_grid
from .._data.scales import InputScale
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats, Ints
from .kernels import ProductKernel
from .kriging import Kriging, fit_kriging
from .star import Star, find_star
from .surface import Surface

_MOST_LEVELS = 16
_KNOTS = np.array([0, 0.1, 0.2, 0.5, 0.8, 0.9, 1])
_N_SLICES = 8
_PRECISION = 1e-6  # of the output's deviation: the fits stop there, and their tables hold no more
_MOST_WINDOWS, _MOST_POINTS = 8, 300


@dataclass(frozen=True)
class Stretches:
    """One input's unseen stretches: below the runs, above them, then each gap between levels."""

    input: int
    scale: InputScale
    knots: Floats  # in the input's units: its levels, if there are few
    reach: Floats  # (2,) what counts as one range below and above, with their signs
    sizes: Floats  # (stretches, T) the deviation of the error where its shape is 1
    effect: Floats  # (knots, T) root mean square of the input's whole effect

    def shapes(self, x: Floats) -> Floats:
        """(len(x), stretches)"""
        past = np.clip((x[:, None] - self.knots[[0, -1]]) / self.reach, 0, 1e6)
        beyond = past**2 * (1 + 1 / (0.25 + past))
        if len(self.sizes) == 2:
            return beyond
        levels = self.scale(self.knots)
        within = np.clip((self.scale(x)[:, None] - levels[:-1]) / np.diff(levels), 0, 1)
        return np.hstack([beyond, 4 * within * (1 - within)])

    def variance_errors(self, law: InputLaw) -> Floats:
        """(stretches, T) mean square changes in the variance of the input's effect."""
        shapes = self.shapes(law.nodes) * (np.ptp(law.nodes) > 0)
        effect = linear_at_times(self.knots, self.effect.T, law.nodes).T
        cross = 2 * self.sizes * (shapes.T * law.weights @ effect)
        return cross**2 + 3 * (self.sizes**2 * (law.weights @ shapes**2)[:, None]) ** 2


@dataclass(frozen=True)
class Hole:
    """A stretch of time that some design points miss whole."""

    window: Floats  # (T,) 1 within it
    seen: Kriging  # of unit variance, from the other points
    tested: float  # its variance where the folds still test the fit

    def variance(self, U: Floats) -> Floats:
        return np.maximum(self.seen.variance(U) / self.seen.signal - self.tested, 0)


@dataclass(frozen=True)
class Unseen:
    inputs: Inputs
    grid: Floats
    typical: Floats  # (T,) variance of the output
    by_input: list[Stretches]
    holes: list[Hole]
    star: Star | None

    def variance(self, X: Floats, times: Floats) -> Floats:
        variance = self._shapes(X) ** 2 @ linear_at_times(self.grid, self._sizes**2, times)
        for hole in self.holes:
            size = hole.window * np.maximum(self.typical, self.typical.mean())
            variance += hole.variance(self.inputs.to_unit(X)) * linear_at_times(
                self.grid, size, times
            )
        if self.star:
            variance += np.outer(self.star.variance(X), np.interp(times, self.grid, self.typical))
        # Past an output's last time, its runs say as little as they do past an input's range.
        late = np.abs(times - np.clip(times, *self.grid[[0, -1]])) / (np.ptp(self.grid) or 1)
        return (
            variance
            + late**2 * self.typical.max()
            + _PRECISION**2 * np.interp(times, self.grid, self.typical)
        )

    def covariance(self, X: Floats) -> Floats:
        """Between rows, as a mean over the times."""
        shapes = self._shapes(X) * np.sqrt(np.mean(self._sizes**2, axis=1))
        interactions = self.star.covariance(X) * self.typical.mean() if self.star else 0
        return shapes @ shapes.T + interactions

    @property
    def _sizes(self) -> Floats:
        return np.vstack([self.typical[None][:0], *(own.sizes for own in self.by_input)])

    def _shapes(self, X: Floats) -> Floats:
        return np.hstack([X[:, :0], *(own.shapes(X[:, own.input]) for own in self.by_input)])


def has_few_levels(column: Floats) -> bool:
    return len(np.unique(column)) <= min(_MOST_LEVELS, len(column) / 2)


def find_unseen(surface: Surface, inputs: Inputs, cells: Cells) -> Unseen:
    """Slice the fitted response along each input, through a few of the design points."""
    columns = np.union1d(
        np.arange(0, len(cells.times), -(-len(cells.times) // 256)), len(cells.times) - 1
    )
    grid, typical = cells.times[columns], cells.total_variance[columns]
    bases = cells.points[np.linspace(0, len(cells.points) - 1, _N_SLICES).astype(np.int64)]
    found = []
    for a, (categories, scale) in enumerate(zip(inputs.law.categories, inputs.scales, strict=True)):
        knots = np.unique(cells.points[:, a])
        if categories is not None or len(knots) < 2 or not inputs.varies[a]:
            continue
        if not (few := has_few_levels(cells.points[:, a])):
            unit = scale(knots)
            knots = np.interp(unit[0] + _KNOTS * np.ptp(unit), unit, knots)
        X = np.repeat(bases[None], len(knots), axis=0)
        X[:, :, a] = knots[:, None]
        slices = surface.mean(X.reshape(-1, X.shape[2]), grid).reshape(*X.shape[:2], -1)
        found.append(_stretches(a, scale, knots, slices, typical / inputs.varies.sum(), few))
    holes = _holes(inputs, cells, columns, found)
    return Unseen(inputs, grid, typical, found, holes, find_star(inputs, cells))


def _stretches(
    a: int, scale: InputScale, knots: Floats, slices: Floats, share: Floats, few: bool
) -> Stretches:
    """`slices` is (knots, slices, T), and `share` a typical input's share of the variance."""

    def squared_derivatives(at: Floats) -> tuple[Floats, Floats]:
        steps = np.diff(at)[:, None, None]
        slopes = np.diff(slices, axis=0) / steps
        bends = np.mean((2 * np.diff(slopes, axis=0) / (steps[1:] + steps[:-1])) ** 2, axis=1)
        return np.mean(slopes**2, axis=1), np.pad(bends, ((1, 1), (0, 0)), "edge") if len(
            bends
        ) else 0 * effect

    # A logarithmic scale would hide how far its long side reaches, so the ends go by the units.
    effect, steps = np.mean((slices - slices.mean(axis=0)) ** 2, axis=1), np.diff(scale(knots))
    reach = np.minimum((np.diff(knots) / steps)[[0, -1]], np.ptp(knots))
    ends = (sum(table[end] for table in squared_derivatives(knots / reach[end])) for end in (0, -1))
    squares = np.array(list(ends)) + share
    if few:
        bends = squared_derivatives(scale(knots))[1]
        bend = np.maximum(bends[1:], bends[:-1]) * (steps[:, None] ** 2 / 8) ** 2
        squares = np.vstack(
            [squares, bend + (steps[:, None] / 2) ** 2 * (effect.mean(axis=0) + share)]
        )
    return Stretches(a, scale, knots, reach * [-1, 1], np.sqrt(squares), np.sqrt(effect))


def _holes(inputs: Inputs, cells: Cells, columns: Ints, stretches: list[Stretches]) -> list[Hole]:
    """A rough kernel, with shorter scales for larger effects, gives the distance from data."""
    if cells.seen.all() or not is_grid(cells.seen):
        return []
    effects = np.zeros(len(inputs.names))
    effects[[own.input for own in stretches]] = [np.mean(own.effect**2) for own in stretches]
    effects[[own is not None for own in inputs.law.categories]] = effects.mean()
    lengths = 0.5 / np.sqrt(effects / (effects.max() or 1) + 1e-3)
    kernel = ProductKernel.plain("matern32", np.arange(len(lengths)), lengths, inputs.n_levels > 0)
    rows = slice(None, None, -(-len(cells.points) // _MOST_POINTS))
    U, seen, holes = inputs.to_unit(cells.points[rows]), cells.seen[rows], []
    for window in np.array_split(np.arange(len(cells.times)), min(_MOST_WINDOWS, len(cells.times))):
        has = U[seen[:, window].mean(axis=1) > 0.25]
        if 1 < len(has) < len(U):
            noise = np.full(len(has), 1e-6)
            left_out = 1 / np.linalg.inv(kernel(has, has) + np.diag(noise)).diagonal()
            kriging = fit_kriging(
                kernel, has, noise, np.arange(len(has), dtype=float)[:, None], True
            )
            holes.append(
                Hole(
                    np.isin(columns, window).astype(float),
                    kriging,
                    float(np.quantile(left_out, 0.9)),
                )
            )
    return holes
