"""Fit one output: its replicates' variance, its mean response, then the size of its errors."""

from dataclasses import dataclass, replace

import numpy as np

from .._typing import Bools, Floats, Ints
from .._validation import is_constant
from ._cells import Cells, fill_gaps, summarise, time_average
from ._choice import Settings, fit_surface
from ._output import OutputModel
from ._runs import Runs
from ._separable import SeparableSurface
from ._spread import Spread, fit_spread
from ._surface import Fit, LeftOut

_MOST_SHAPES = 512
# Kernels are chosen with every point in view, so leave-one-out errors flatter the mean. New
# errors have about 1 + _OPTIMISM x inputs / points times their variance.
_OPTIMISM = 7
_MOST_OPTIMISM = 4.0


@dataclass(frozen=True)
class HeldOutRuns:
    """The mean and variance of a run at each design point, predicted without that point."""

    designs: Ints
    grid: Floats
    mean: Floats  # (designs, T)
    variance: Floats


def fit_output(runs: Runs, points: Floats, settings: Settings) -> tuple[OutputModel, HeldOutRuns]:
    """Fit the runs of one output at `points`, which `runs.design` indexes."""
    cells, constants = _set_constants(summarise(runs, points), runs)
    points, grid, seen = cells.points, cells.times, cells.seen
    varies = np.isnan(constants)
    settings = settings if varies.any() else Settings()

    replicates = _fit_replicates(cells, settings.noise)
    surface, left_out = _fit_varying(cells, varies, replicates, settings)
    if isinstance(surface, SeparableSurface) and settings.noise == "white":
        white = (surface.cell_noise * cells.counts[:, varies])[seen[:, varies]].mean()
        replicates = Spread(grid, white * surface.scale[0] ** 2 * varies)
    run_variance = replicates(points, grid)
    mean_noise = run_variance / np.maximum(cells.counts, 1)
    errors = np.where(seen, left_out.errors * varies, np.nan)

    misfit = calibration = Spread(grid, np.ones(len(grid)))
    usable = seen & varies & (left_out.variance > 0)
    if settings.noise == "auto" and usable.any():
        ratios = errors**2 / np.where(usable, left_out.variance, 1)
        misfit = fit_spread(points, grid, ratios, usable.astype(float))
    variance = left_out.variance
    if not settings.separable:
        n_inputs = np.count_nonzero(np.ptp(points, axis=0))
        optimism = min(1 + _OPTIMISM * n_inputs / len(points), _MOST_OPTIMISM)
        factor = misfit(points, grid)
        calibration = misfit.scaled(optimism / np.clip(factor.mean(axis=0), 1e-12, 1))
        variance = variance * factor
    nugget = np.maximum(surface.noise(grid) - time_average(mean_noise, seen), 0)

    spread = time_average((cells.mean - time_average(cells.mean, seen)) ** 2, seen)
    model = OutputModel(
        surface=surface,
        grid=grid,
        constants=constants,
        calibration=calibration,
        replicates=replicates,
        nugget=misfit.scaled(nugget),
        noise_shapes=_noise_shapes(runs, cells, run_variance, errors),
        cv_r2=1 - time_average(errors**2, seen) / np.where(varies & (spread > 0), spread, np.nan),
    )
    variance = np.where(seen, (variance + run_variance - mean_noise) * varies, np.nan)
    mean = np.where(seen, cells.mean - errors, model.mean(points, grid))
    return model, HeldOutRuns(np.unique(runs.design), grid, mean, fill_gaps(variance, grid))


def _set_constants(cells: Cells, runs: Runs) -> tuple[Cells, Floats]:
    """Find the times at which all runs agree, and clear their round-off."""
    fixed = is_constant(runs.values) & (cells.seen.sum(axis=0) >= min(len(cells.points), 3))
    fixed |= is_constant(runs.values.ravel())
    constants = np.where(fixed, np.fmax.reduce(runs.values, axis=0), np.nan)
    counts = np.ones_like(cells.counts) if fixed.all() else cells.counts
    mean = np.where(fixed & (counts > 0), constants, cells.mean)
    return replace(cells, mean=mean, variance=cells.variance * ~fixed, counts=counts), constants


def _fit_varying(cells: Cells, varies: Bools, replicates: Spread, settings: Settings) -> Fit:
    """A stationary process cannot be fixed at some times, so the separable model skips those."""
    kept = varies if settings.separable else np.ones_like(varies)
    part = cells.at(kept)
    surface, left_out = fit_surface(part, replicates(part.points, part.times), settings)
    tables = np.zeros((2, *cells.mean.shape))
    tables[..., kept] = left_out.errors, left_out.variance
    return surface, LeftOut(*tables)


def _fit_replicates(cells: Cells, noise: str) -> Spread:
    freedom = np.maximum(cells.counts - 1, 0)
    if freedom.any() and noise != "white":
        return fit_spread(cells.points, cells.times, cells.variance, freedom)
    if noise == "sample":
        raise ValueError("noise='sample' needs replicates: rows of X that are equal.")
    return Spread(cells.times, np.zeros(len(cells.times)))


def _noise_shapes(runs: Runs, cells: Cells, run_variance: Floats, errors: Floats) -> Floats:
    """Runs' departures from their replicates' mean if runs can be told apart, else the errors."""
    design = np.unique(runs.design, return_inverse=True)[1]
    rows = np.flatnonzero(cells.variance.max(axis=1)[design] > 0)
    if runs.linked and len(rows):
        deviation = np.sqrt(np.where(run_variance > 0, run_variance, np.inf))
        errors = (runs.values[rows] - cells.mean[design[rows]]) / deviation[design[rows]]
    if errors.shape[1] > _MOST_SHAPES:
        errors = errors[:: -(-len(errors) // _MOST_SHAPES)]
    errors = fill_gaps(errors, cells.times)
    return np.asarray(np.linalg.qr(errors, mode="r")) if len(errors) > errors.shape[1] else errors
