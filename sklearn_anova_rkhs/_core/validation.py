"""Held-out runs beside their predictions, in the outputs' own units."""

from functools import partial

import numpy as np
import pandas as pd

from .._data.cells import time_average
from .._data.training import TrainingData
from .._utils.threads import blas_threads
from .._utils.typing import Floats
from .marginals import Marginals
from .output import FittedOutput
from .posterior import Posterior
from .queries import Query

_ENDS = np.array([0.025, 0.975])


def validation_table(posterior: Posterior) -> pd.DataFrame:
    """A row for each output, over all its times."""
    posterior.refit(posterior.outputs)
    rows = [_scores(output) for output in posterior.outputs]
    index = pd.Index(posterior.layout.output_names, name="output")
    return pd.DataFrame(rows, index, ["r2", "rmse", "coverage", "interval_score"])


def _scores(output: FittedOutput) -> list[float]:
    runs, held, link = output.runs, output.held_out, output.link
    row, varies = held.rows_of(runs.design), output.constants.varies(runs.times)
    values, row = runs.values[row >= 0][:, varies], row[row >= 0]
    weights = runs.weights[held.rows_of(runs.design) >= 0, None] * ~np.isnan(values)
    if (
        not weights.any()
    ):  # a constant output is predicted exactly, and one point cannot be held out
        return [np.nan] * 4 if varies.any() else [1.0, 0.0, 1.0, 0.0]
    spread = np.sqrt(output.errors.held_out_variance[:, varies], dtype=np.float64)
    law = Marginals(held.mean[:, varies], spread, link, output.errors.noise_law)
    low, high = np.moveaxis(law.quantiles(_ENDS)[row], -1, 0)
    misses = np.maximum(low - values, 0) + np.maximum(values - high, 0)
    size = np.nanmax(np.abs(values)) or 1.0

    def mean(table: Floats) -> float:
        return float(np.sum(np.where(weights > 0, table, 0) * weights) / weights.sum())

    error = mean(((values - link.back(law.centre)[row]) / size) ** 2)
    variance = mean(((values - time_average(values, weights)) / size) ** 2)
    r2 = 1 - error / variance if variance > 0 else np.nan
    # The interval score of Gneiting and Raftery (2007): the width, plus 40 times each miss.
    return [r2, size * error**0.5, mean(misses <= 1e-12 * size), mean(high - low + 40 * misses)]


def held_out_rows(posterior: Posterior, data: TrainingData) -> Floats:
    """Each row given to `fit`, a prediction without it, and its standardised error."""
    posterior.refit(posterior.outputs)
    observed, mean, residuals = found = np.full((3, len(data.kept), *data.values.shape[1:]), np.nan)
    observed[data.kept] = data.values
    times = data.layout.times if data.row_times is None else data.row_times
    for k, output in enumerate(posterior.outputs):
        with blas_threads(many=posterior.workers.large):
            refits = output.refits + output.later_refits
        for one in refits:
            rows = np.isin(data.design, one.fold.test)
            paired = data.row_times is not None
            query = Query(data.points[data.design[rows]], times[rows] if paired else times, paired)
            centre = query.evaluate(partial(output.mean, surface=one.surface))
            variance = query.evaluate(partial(output.refit_variance, surface=one.surface))
            errors = output.link.forward(data.values[rows, :, k]) - centre
            at = np.flatnonzero(data.kept)[rows]
            mean[at, :, k] = output.link.back(centre)
            residuals[at, :, k] = errors / np.sqrt(np.where(variance > 0, variance, np.nan))
    return found
