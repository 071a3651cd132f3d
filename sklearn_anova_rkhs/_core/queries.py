"""Evaluate tables over inputs and times at the rows that a user asks for, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._data.design_points import distinct_rows
from .._data.runs import occurrences
from .._utils.limits import require_sampled
from .._utils.typing import Floats, Ints

Draw: TypeAlias = Callable[[Floats, Floats, int, Generator], Floats]

_BLOCK_VALUES = 500_000
_MOST_ROWS = 1024
_SCATTERED_ROWS = 64


@dataclass(frozen=True)
class Query:
    """Rows of inputs on the unit scale, each at all `times` or, if `paired`, at its own."""

    U: NDArray[Any]
    times: Floats
    paired: bool

    def evaluate(self, table: Callable[[NDArray[Any], Floats], Floats]) -> Floats:
        """(rows, times) values of ``table(U, times)``; (rows, 1) if paired."""
        if not self.paired:
            step = int(np.clip(_BLOCK_VALUES // len(self.times), 64, _MOST_ROWS))
            values = np.empty((len(self.U), len(self.times)))
            for rows in gen_batches(len(self.U), step):
                values[rows] = table(self.U[rows], self.times)
            return values
        points, design = distinct_rows(self.U)
        values = np.empty((len(self.U), 1))
        for rows in _blocks(design, self.times):
            chosen, row = np.unique(design[rows], return_inverse=True)
            times, column = np.unique(self.times[rows], return_inverse=True)
            values[rows, 0] = table(points[chosen], times)[row, column]
        return values


def _blocks(design: Ints, times: Floats) -> Iterator[Ints]:
    """Sets of rows whose design points and times make a table with few unwanted cells."""
    pending = [np.argsort(design, stable=True)]
    while pending:
        rows = pending.pop()
        n_points = len(np.unique(design[rows]))
        size = n_points * len(np.unique(times[rows]))
        is_tight = size <= max(4 * len(rows), _SCATTERED_ROWS**2)
        if is_tight and size <= _BLOCK_VALUES and n_points <= _MOST_ROWS:
            yield rows
        else:
            pending += np.array_split(rows, 2)


def sample(
    draw: Draw, draw_noise: Draw | None, query: Query, n_samples: int, rng: Generator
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
    draws = draw(points, times, n_samples, rng)[:, design[:, None], column]
    if draw_noise is not None:
        at = points[design[np.unique(run, return_index=True)[1]]]
        draws += draw_noise(at, times, n_samples, rng)[:, run[:, None], column]
    return np.moveaxis(draws, 0, -1)
