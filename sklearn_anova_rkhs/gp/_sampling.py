"""Joint draws at the rows that a user asks for."""

from numbers import Integral

import numpy as np
from numpy.random import Generator

from .._typing import Floats
from ..design_points import distinct_rows
from ._limits import require_sampled
from ._output import OutputModel
from ._queries import Query
from ._runs import occurrences


def sample(
    model: OutputModel, query: Query, n_samples: int, rng: Generator, include_noise: bool
) -> Floats:
    """(rows, times, n_samples) draws. Rows that repeat a point, and a time, are other runs."""
    if not isinstance(n_samples, Integral) or n_samples < 1:
        raise ValueError(f"n_samples must be a positive integer, not {n_samples!r}.")
    points, design = distinct_rows(query.U)
    times, column = np.unique(query.times, return_inverse=True)
    run = np.arange(len(design))
    if query.paired:
        column = column[:, None]
        run = distinct_rows(np.column_stack([design, occurrences(design, query.times)]))[1]
    require_sampled(len(points), len(times))
    draws = model.draw(points, times, n_samples, rng)[:, design[:, None], column]
    if include_noise:
        at = points[design[np.unique(run, return_index=True)[1]]]
        draws += model.draw_noise(at, times, n_samples, rng)[:, run[:, None], column]
    return np.moveaxis(draws, 0, -1)
