"""What a few curves say of alignment, at a small part of the cost of fitting it."""

from dataclasses import dataclass

import numpy as np

from ..._data.cells import Cells, fill_gaps
from ..._data.runs import is_grid
from .registration import register

_FEWEST_POINTS, _FEWEST_TIMES = 15, 16
_TRIED_POINTS, _TRIED_TIMES = 48, 100


@dataclass(frozen=True)
class Prospect:
    """The mean squares that three descriptions of the curves leave."""

    template: float  # shifted, stretched and scaled
    few: float  # three components, as many numbers as the template takes
    many: float  # as many components as a design of this size can be expected to resolve

    def may_beat(self, plain_error: float) -> bool:
        """Whether an aligned fit may halve the mean square error of the plain one."""
        if self.template < plain_error / 2:
            return True
        # A model of the shapes mends more of what the template leaves, the further that is ahead.
        is_ahead = self.template < self.few * (1 if 5 * plain_error < self.few else 0.5)
        return is_ahead and self.template**2 < 4 * plain_error * self.few


def find_prospect(cells: Cells) -> Prospect | None:
    """None if the curves are too few or too sparse, or three components describe them."""
    n_points, n_times = cells.mean.shape
    if n_points < _FEWEST_POINTS or n_times < _FEWEST_TIMES or not is_grid(cells.seen):
        return None
    rows = slice(None, None, -(-n_points // _TRIED_POINTS))
    columns = slice(None, None, -(-n_times // _TRIED_TIMES))
    times, table = cells.times[columns], fill_gaps(cells.mean[rows], cells.times)[:, columns]
    squares = np.linalg.svd(table - table.mean(axis=0), compute_uv=False) ** 2 / table.size
    if not squares[3:].sum() > 0.002 * squares.sum():
        return None
    error = register((times - times[0]) / np.ptp(times), table, np.ones(table.shape, bool), 1).error
    return Prospect(
        error / table.size, squares[3:].sum(), squares[int(0.8 * n_points**0.5) :].sum()
    )
