"""Fit one output: its replicates' variance, its mean response, then the size of its errors."""

from dataclasses import dataclass, replace

import numpy as np
from joblib import Parallel, delayed

from .._core.queries import Query
from .._core.spread import Spread, fit_spread
from .._core.surface import Fit, LeftOut
from .._data.cells import Cells, fill_gaps, summarise, time_average
from .._data.responses import Layout
from .._data.runs import Runs, long_runs, settle_ends, wide_runs
from .._data.transforms import Transform
from .._utils.arrays import is_constant
from .._utils.interpolation import at_times, linear_at_times
from .._utils.limits import require_cells
from .._utils.typing import Bools, Floats, Ints
from ._mean_response import GPSettings, fit_surface
from ._output import OutputModel
from ._separable.surface import SeparableSurface

_MOST_SHAPES = 512
# Kernels are chosen with every point in view, so leave-one-out errors flatter the mean. New
# errors have about 1 + _OPTIMISM x inputs / points times their variance.
_OPTIMISM = 7
_MOST_OPTIMISM = 4.0


@dataclass(frozen=True)
class Training:
    """The rows given to `fit`."""

    points: Floats  # (n, inputs) distinct, on the unit scale
    design: Ints  # (rows,) position of each row's point
    chosen: Ints  # the points to learn from
    row_times: Floats | None  # (rows,) in the long layout
    values: Floats  # (rows, times, outputs), with one time in the long layout
    layout: Layout
    transform: Transform

    def runs(self, output: int, after_end: str) -> Runs:
        name = self.layout.output_names[output]
        rows = np.flatnonzero(np.isin(self.design, self.chosen))
        require_cells(len(rows), self.values.shape[1])
        values = self.transform.forward(self.values[rows, :, output])
        if np.isnan(values).all():
            raise ValueError(f"y contains only NaN for the output {name!r}.")
        if self.row_times is None:
            runs = wide_runs(self.design[rows], self.layout.times, values)
        else:
            runs = long_runs(self.design[rows], self.row_times[rows], values[:, 0])
        return settle_ends(runs, after_end, name, self.transform)


@dataclass(frozen=True)
class HeldOutRuns:
    """The mean and variance of a run at each design point, predicted without that point."""

    designs: Ints
    grid: Floats
    mean: Floats  # (designs, T)
    variance: Floats


@dataclass(frozen=True)
class HeldOutRows:
    """Leave-one-out results, shaped as `Training.values`."""

    observed: Floats
    mean: Floats
    residuals: Floats


def fit_outputs(
    training: Training, settings: GPSettings, after_end: str, n_jobs: int | None
) -> tuple[list[OutputModel], HeldOutRows]:
    """Every output's runs are read first, so that bad data fail before any slow work."""
    runs = [training.runs(output, after_end) for output in range(training.values.shape[2])]
    fits = Parallel(n_jobs=n_jobs, prefer="threads")(
        delayed(fit_output)(one, training.points, settings) for one in runs
    )
    mean, variance = np.stack([_at_rows(training, held_out) for _, held_out in fits], axis=-1)
    errors = training.transform.forward(training.values) - mean
    residuals = errors / np.sqrt(np.where(variance > 0, variance, np.nan))
    rows = HeldOutRows(training.values.copy(), training.transform.back(mean), residuals)
    return [model for model, _ in fits], rows


def _at_rows(training: Training, held_out: HeldOutRuns) -> Floats:
    """(2, rows, times) means and variances; NaN for a design point that was not fitted."""
    rows = np.isin(training.design, held_out.designs)
    position = np.searchsorted(held_out.designs, training.design[rows])[:, None]
    if training.row_times is None:
        query = Query(position, training.layout.times, paired=False)
    else:
        query = Query(position, training.row_times[rows], paired=True)
    found = np.full((2, *training.values.shape[:2]), np.nan)
    found[0, rows] = query.evaluate(
        lambda at, times: at_times(held_out.grid, held_out.mean[at[:, 0]], times)
    )
    found[1, rows] = query.evaluate(
        lambda at, times: linear_at_times(held_out.grid, held_out.variance[at[:, 0]], times)
    )
    return found


def fit_output(runs: Runs, points: Floats, settings: GPSettings) -> tuple[OutputModel, HeldOutRuns]:
    """Fit the runs of one output at `points`, which `runs.design` indexes."""
    cells, constants = _set_constants(summarise(runs, points), runs)
    points, grid, seen = cells.points, cells.times, cells.seen
    varies = np.isnan(constants)
    settings = settings if varies.any() else GPSettings()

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


def _fit_varying(cells: Cells, varies: Bools, replicates: Spread, settings: GPSettings) -> Fit:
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
