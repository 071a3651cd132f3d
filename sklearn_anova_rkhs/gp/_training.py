"""Fit every output of a table, and predict its rows with their design point left out."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from .._typing import Floats, Ints
from ._choice import Settings
from ._curves import at_times, linear_at_times
from ._fitting import HeldOutRuns, fit_output
from ._layout import Layout
from ._limits import require_cells
from ._output import OutputModel
from ._queries import Query
from ._runs import Runs, long_runs, settle_ends, wide_runs
from ._transforms import Transform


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
class HeldOutRows:
    """Leave-one-out results, shaped as `Training.values`."""

    observed: Floats
    mean: Floats
    residuals: Floats


def fit_outputs(
    training: Training, settings: Settings, after_end: str, n_jobs: int | None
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
