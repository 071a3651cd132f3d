"""The mean response base + height(x) shape(x, (t - centre(x)) / width(x)), and its fit."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numba import carray

from ..._core.components import ComponentSettings, ComponentSurface, fit_components
from ..._core.program import Program
from ..._data.cells import Cells, fill_gaps, time_average
from ..._utils.interpolation import linear_at_times
from ..._utils.typing import Floats
from .._blend import emit_expansions
from .registration import on_own_time, register

_REACH = 1.5  # deviations by which a warp is moved, to see what that does to the curve


@dataclass(frozen=True)
class AlignedSurface:
    """Each of `warps` has one value: the centre, the log width and the log height."""

    start: float
    span: float  # times are taken as (t - start) / span
    origin: float | None  # if given, the first warp is log(centre - origin)
    base: float
    warps: list[ComponentSurface]
    shape: ComponentSurface
    grid: Floats
    noise_variance: Floats  # on `grid`

    def mean(self, U: Floats, times: Floats) -> Floats:
        return self.curves(self.shape.mean(U, self.shape.grid), self.warps_at(U), times)

    def variance(self, U: Floats, times: Floats) -> Floats:
        shapes, warps = self.shape.mean(U, self.shape.grid), self.warps_at(U)
        mean, own = self.curves(shapes, warps, times), self.shape.variance(U, self.shape.grid)
        variance = (
            self._on_users_time(own + self.shape.noise_variance, warps, times)
            * np.exp(2 * warps[2])[:, None]
        )
        for k, warp in enumerate(self.warps):
            step = np.zeros_like(warps)
            step[k] = _REACH * np.sqrt(warp.variance(U, warp.grid)[:, 0] + warp.noise_variance)
            variance += sum(
                (self.curves(shapes, warps + move, times) - mean) ** 2 for move in (step, -step)
            ) / (2 * _REACH**2)
        return variance

    def noise(self, times: Floats) -> Floats:
        return linear_at_times(self.grid, self.noise_variance, times)

    def covariance(self, U: Floats) -> Floats:
        """The parts' correlations count alike, and are scaled to the curves' variance."""
        parts = [part.covariance(U) for part in (*self.warps, self.shape)]
        covariance = reduce(np.add, (part / (part.diagonal().mean() + 1e-300) for part in parts))
        return covariance * self.variance(U[:64], self.grid).mean() / len(parts)

    def warps_at(self, U: Floats) -> Floats:
        return np.array([warp.mean(U, warp.grid)[:, 0] for warp in self.warps])

    def curves(self, shapes: Floats, warps: Floats, times: Floats) -> Floats:
        return self.base + np.exp(warps[2])[:, None] * self._on_users_time(shapes, warps, times)

    def emit(self, program: Program, unit: int, times: Floats) -> int:
        knots, source = self.shape.grid, program.reserve(3 + len(self.shape.grid))
        for k, part in enumerate([*self.warps, self.shape]):
            emit_expansions(program, part, unit, part.grid, source + k)
        sizes = len(knots), len(times), self.base, np.nan if self.origin is None else self.origin
        return program.add(
            _warp_step, [sizes, knots, self._unit(times)], source, program.reserve(len(times))
        )

    def _unit(self, times: Floats) -> Floats:
        return np.clip((times - self.start) / self.span, 0, 1)

    def _on_users_time(self, tables: Floats, warps: Floats, times: Floats) -> Floats:
        own = (self._unit(times) - _centres(warps[0], self.origin)[:, None]) * np.exp(
            -warps[1][:, None]
        )
        knots = self.shape.grid
        position = np.interp(own, knots, np.arange(len(knots)))
        before = np.minimum(position.astype(np.int64), len(knots) - 2)
        low, high = (np.take_along_axis(tables, at, axis=1) for at in (before, before + 1))
        return low + (position - before) * (high - low)


def _warp_step(numbers: Any, source: Any, target: Any) -> None:
    n_knots, n_times, base, origin = int(numbers[0]), int(numbers[1]), numbers[2], numbers[3]
    data = carray(numbers, 4 + n_knots + n_times)
    centre = source[0] if np.isnan(origin) else origin + np.exp(source[0])
    own = (data[4 + n_knots :] - centre) * np.exp(-source[1])
    shape = np.interp(own, data[4 : 4 + n_knots], carray(source, 3 + n_knots)[3:])
    for j in range(n_times):
        target[j] += base + np.exp(source[2]) * shape[j]


def _centres(values: Floats, origin: float | None) -> Floats:
    return values if origin is None else origin + np.exp(values)


def fit_aligned(
    cells: Cells, weights: Floats, settings: ComponentSettings
) -> tuple[AlignedSurface, Floats]:
    """Also returns each point's errors when left out, with kernels and template held."""
    U, grid, seen = cells.points, cells.times, cells.seen
    times, table = (grid - grid[0]) / np.ptp(grid), fill_gaps(cells.mean, grid)
    found = register(times, table, seen, 4)
    lone = replace(settings, mu=None, group_sizes=(1,))

    def fit_warp(values: Floats, variances: Floats) -> tuple[ComponentSurface, Floats]:
        relative = np.clip(variances / np.median(variances), 0.1, 1e8)
        surface, errors = fit_components(
            U, np.zeros(1), values[:, None], relative, np.ones(1), lone
        )
        return surface, values - errors[:, 0]

    # A peak that comes late comes at an uncertain time too, and then logarithms are smoother.
    origin, centre = None, fit_warp(found.centres, found.variances[:, 0])
    if found.centres.min() > 0:
        rival = fit_warp(np.log(found.centres), found.variances[:, 0] / found.centres**2)
        misses = (
            np.abs(guess - found.centres)
            / (found.variances[:, 0] + np.median(found.variances[:, 0])) ** 0.5
            for guess in (centre[1], np.exp(rival[1]))
        )
        if np.diff([miss.mean() for miss in misses]) < 0:
            origin, centre = 0.0, rival
    heights = np.log(np.maximum(found.heights, 1e-6 * np.median(found.heights)))
    fits = [
        centre,
        fit_warp(np.log(found.widths), found.variances[:, 1]),
        fit_warp(heights, found.variances[:, 2]),
    ]

    # The shapes are taken under the fitted warps, so that they make up for what those smooth away.
    warps = np.array([warp.mean(U, warp.grid)[:, 0] for warp, _ in fits])
    base = float(np.median(found.bases))
    own = on_own_time(times, table, seen, found.knots, _centres(warps[0], origin), np.exp(warps[1]))
    shapes = found.template + fill_gaps(
        (own - base) * np.exp(-warps[2][:, None]) - found.template, found.knots
    )
    doubt = np.clip(found.variances[:, 2] / np.median(found.variances[:, 2]), 0.1, 1e8) * (
        weights if weights.any() else 1
    )
    shape, shape_errors = fit_components(
        U, found.knots, shapes, doubt, np.ones(len(found.knots)), settings
    )

    surface = AlignedSurface(
        grid[0], np.ptp(grid), origin, base, [warp for warp, _ in fits], shape, grid, 0 * grid
    )
    noise = time_average((cells.mean - surface.mean(U, grid)) ** 2, seen)
    left_out = surface.curves(shapes - shape_errors, np.array([guess for _, guess in fits]), grid)
    return replace(surface, noise_variance=noise), cells.mean - left_out
