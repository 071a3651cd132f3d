"""The fitted model of one output: its mean response, its noise and how well it predicts."""

import os
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from .._typing import Bools, Floats, Ints
from .._validation import is_constant
from ._cells import Cells, fill_gaps, summarise, time_average
from ._choice import Settings, fit_surface
from ._curves import linear_at_times
from ._runs import Runs
from ._separable import SeparableSurface
from ._spread import Spread, fit_spread
from ._surface import LeftOut, Surface

_MOST_SHAPES = 512
_OPTIMISM = float(os.environ.get("OPT", 2))


@dataclass(frozen=True)
class OutputModel:
    """Everything is on the transformed scale. Tables are (len(U), times)."""

    surface: Surface
    grid: Floats
    constants: Floats  # (T,) the value at the times where every run has the same, else NaN
    replicates: Spread  # the variance between runs at one design point
    nugget: Floats  # (T,) what a design point adds to the surface, beyond its replicates' noise
    misfit: Spread  # how large leave-one-out errors are, against what the surface expects
    calibrated: bool  # whether `misfit` scales the mean's variance as well as the nugget
    noise_shapes: Floats  # (shapes, T) whose products give the noise's correlation over time
    noise_variance: Floats  # (T,) of one run, averaged over the design
    cv_r2: Floats  # (T,)
    error_scale: Floats  # (T,) mean misfit

    def mean(self, U: Floats, times: Floats) -> Floats:
        constants = self._constants(times)
        return np.where(np.isnan(constants), self.surface.mean(U, times), constants)

    def variance(self, U: Floats, times: Floats, include_noise: bool) -> Floats:
        variance = self.surface.variance(U, times)
        if self.calibrated:
            variance *= self.misfit(U, times)
        if include_noise:
            variance += self.noise(U, times)
        return variance * self.varies(times)

    def noise(self, U: Floats, times: Floats) -> Floats:
        nugget = linear_at_times(self.grid, self.nugget, times)
        return self.replicates(U, times) + nugget * self.misfit(U, times)

    def varies(self, times: Floats) -> Bools:
        return np.isnan(self._constants(times))

    def draw(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """(n_draws, len(U), times) joint draws of the mean response."""
        errors = self.surface.draw_errors(U, times, n_draws, rng) * self.varies(times)
        if self.calibrated:
            errors *= np.sqrt(self.misfit(U, times))
        return errors + self.mean(U, times)

    def draw_noise(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """(n_draws, len(U), times): what independent runs add to the mean response."""
        shapes = linear_at_times(self.grid, self.noise_shapes, times)
        shapes = np.vstack([shapes, ~shapes.any(axis=0)])
        shapes /= np.linalg.norm(shapes, axis=0)
        deviation = np.sqrt(self.noise(U, times)) * self.varies(times)
        return rng.standard_normal((n_draws, len(U), len(shapes))) @ shapes * deviation

    def _constants(self, times: Floats) -> Floats:
        """Known at a constant time, and between two that have the same value."""
        before = np.maximum(np.searchsorted(self.grid, times, side="right") - 1, 0)
        after = np.minimum(np.searchsorted(self.grid, times), len(self.grid) - 1)
        ends = self.constants[[before, after]]
        return np.where(np.abs(ends[0] - ends[1]) <= 1e-13 * np.abs(ends[0]), ends[0], np.nan)


@dataclass(frozen=True)
class HeldOutRuns:
    """The mean and variance of a run at each design point, predicted without that point."""

    designs: Ints
    grid: Floats
    mean: Floats  # (designs, T)
    variance: Floats


def fit_output(runs: Runs, points: Floats, settings: Settings) -> tuple[OutputModel, HeldOutRuns]:
    """Fit the runs of one output at `points`, which `runs.design` indexes."""
    cells = summarise(runs, points)
    points, grid, seen = cells.points, cells.times, cells.seen
    is_fixed = is_constant(runs.values) & (seen.sum(axis=0) >= min(len(points), 3))
    is_fixed |= is_constant(runs.values.ravel())
    constants = np.where(is_fixed, np.fmax.reduce(runs.values, axis=0), np.nan)
    cells = replace(
        cells,
        mean=np.where(is_fixed & seen, constants, cells.mean),
        variance=cells.variance * ~is_fixed,
    )
    if is_fixed.all():
        cells = replace(
            cells, mean=np.tile(constants, (len(points), 1)), counts=np.ones(seen.shape)
        )
        settings = Settings(None, "auto", "auto", "time", "auto")
        seen = cells.seen

    freedom = np.maximum(cells.counts - 1, 0)
    replicates = Spread(grid, np.zeros(len(grid)))
    if freedom.any() and settings.noise != "white":
        replicates = fit_spread(
            points,
            grid,
            cells.variance,
            freedom,
            float(os.environ.get("RF", 1e-3)),
            float(os.environ.get("RH", 0.0)),
        )
    elif settings.noise == "sample":
        raise ValueError("noise='sample' needs replicates: rows of X that are equal.")
    surface, left_out = fit_surface(cells, replicates(points, grid), settings)
    if isinstance(surface, SeparableSurface) and settings.noise == "white":
        white = (surface.cell_noise * cells.counts)[seen].mean() * surface.scale**2
        replicates = Spread(grid, white)

    run_variance = replicates(points, grid)
    mean_noise = run_variance / np.maximum(cells.counts, 1)
    nugget = np.maximum(surface.noise(grid) - time_average(mean_noise, seen), 0)
    misfit = _fit_misfit(cells, left_out, ~is_fixed, settings)
    factor = misfit(points, grid)
    errors = np.where(is_fixed & seen, 0, left_out.errors)
    spread = time_average((cells.mean - time_average(cells.mean, seen)) ** 2, seen)
    unexplained = time_average(errors**2, seen) / np.where(is_fixed | (spread == 0), np.nan, spread)

    model = OutputModel(
        surface=surface,
        grid=grid,
        constants=constants,
        replicates=replicates,
        nugget=nugget,
        misfit=misfit,
        calibrated=not settings.separable,
        noise_shapes=_noise_shapes(runs, cells, run_variance, errors),
        noise_variance=(run_variance + nugget * factor).mean(axis=0) * ~is_fixed,
        cv_r2=1 - unexplained,
        error_scale=factor.mean(axis=0) if not settings.separable else np.ones(len(grid)),
    )
    variance = left_out.variance * (factor if model.calibrated else 1) + run_variance - mean_noise
    variance = np.where(seen, variance * ~is_fixed, np.nan)
    held_out = fill_gaps(cells.mean - errors, grid), fill_gaps(variance, grid)
    return model, HeldOutRuns(np.unique(runs.design), grid, *held_out)


def _fit_misfit(cells: Cells, left_out: LeftOut, varies: Bools, settings: Settings) -> Spread:
    usable = cells.seen & varies & (left_out.variance > 0)
    if settings.noise != "auto" or not usable.any():
        return Spread(cells.times, np.ones(len(cells.times)))
    ratio = left_out.errors**2 / np.where(usable, left_out.variance, 1)
    misfit = fit_spread(
        cells.points, cells.times, ratio, usable * 1.0, float(os.environ.get("MF", 0.02)), 1.0
    )
    # The kernels were chosen with every point in view, so these errors flatter the fit a little.
    n_inputs = np.count_nonzero(np.ptp(cells.points, axis=0))
    return replace(misfit, level=misfit.level * (1 + _OPTIMISM * n_inputs / len(cells.points)))


def _noise_shapes(runs: Runs, cells: Cells, run_variance: Floats, errors: Floats) -> Floats:
    """Runs' departures from their replicates' mean if runs can be told apart, else the errors."""
    design = np.unique(runs.design, return_inverse=True)[1]
    rows = np.flatnonzero((cells.counts > 1).any(axis=1)[design])
    if runs.linked and len(rows):
        rows = rows[:: -(-len(rows) // (4 * _MOST_SHAPES))]
        deviation = np.sqrt(run_variance[design[rows]])
        errors = (runs.values[rows] - cells.mean[design[rows]]) / np.where(
            deviation > 0, deviation, np.inf
        )
    if errors.shape[1] > _MOST_SHAPES:
        errors = errors[:: -(-len(errors) // _MOST_SHAPES)]
    errors = fill_gaps(errors, cells.times)
    return np.linalg.qr(errors, mode="r") if len(errors) > errors.shape[1] else errors
