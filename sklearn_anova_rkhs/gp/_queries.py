"""Evaluate tables over inputs and times at the rows that a user asks for, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Ints
from ..design_points import distinct_rows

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
            for start in range(0, len(self.U), step):
                values[start : start + step] = table(self.U[start : start + step], self.times)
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
