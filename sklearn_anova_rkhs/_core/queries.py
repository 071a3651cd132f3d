"""Evaluate tables over inputs and times at the rows that a user asks for, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from .._data.design_points import distinct_rows
from .._utils.threads import for_each_block
from .._utils.typing import Bools, Floats, Ints

_BLOCK_VALUES = 500_000
_MOST_ROWS = 2048
_SCATTERED_ROWS = 64


@dataclass(frozen=True)
class Query:
    """Rows of inputs, each at all `times` or, if `paired`, at its own."""

    X: NDArray[Any]
    times: Floats
    paired: bool = False

    def evaluate(self, table: Callable[[NDArray[Any], Floats], Floats]) -> Floats:
        """(rows, times) values of ``table(X, times)``; (rows, 1) if paired."""
        if not self.paired:
            step = int(np.clip(_BLOCK_VALUES // len(self.times), 64, _MOST_ROWS))
            if len(self.X) <= step:
                return table(self.X, self.times)
            values = np.empty((len(self.X), len(self.times)))

            def fill(rows: slice) -> None:
                values[rows] = table(self.X[rows], self.times)

            for_each_block(fill, list(gen_batches(len(self.X), step)))
            return values
        points, design = distinct_rows(self.X)
        values = np.empty((len(self.X), 1))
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


def at_cells(
    table: Callable[[Floats, Floats], Floats], X: Floats, times: Floats, seen: Bools
) -> Floats:
    """``table(X, times)``; where few of its cells are `seen`, NaN in the others."""
    if not seen.any() or seen.mean() > 0.1:
        return Query(X, times).evaluate(table)
    values, (row, column) = np.full(seen.shape, np.nan), np.nonzero(seen)
    values[row, column] = Query(X[row], times[column], paired=True).evaluate(table)[:, 0]
    return values
