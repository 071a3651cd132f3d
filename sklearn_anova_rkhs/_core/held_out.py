"""What the fits to folds predict at the design points that they did not see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._data.cells import Cells, time_average
from .._data.runs import Runs
from .._data.transforms import Link
from .._utils.typing import Floats, Ints
from .folds import Fold
from .queries import at_cells
from .surface import Learner, Surface


@dataclass(frozen=True)
class Refit:
    """The whole search, redone on the training points of one fold."""

    fold: Fold
    surface: Surface


def refit(learner: Learner, runs: Runs, fold: Fold) -> Refit | None:
    """None if this output has no runs on one side of the fold."""
    train = np.isin(runs.design, fold.train)
    if not train.any() or not np.isin(runs.design, fold.test).any():
        return None
    return Refit(fold, learner.fit(runs.select(train)))


@dataclass(frozen=True)
class HeldOut:
    """A row for each design point of each fold. Tables are (m, T), on the fitted scale."""

    cells: Cells
    fold: Ints  # (m,) position among the refits
    mean: Floats

    @classmethod
    def of(cls, cells: Cells, refits: Sequence[Refit], link: Link) -> "HeldOut":
        rows = [np.flatnonzero(np.isin(cells.ids, one.fold.test)) for one in refits]
        fold = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        held = cls(cells.take(np.concatenate([fold[:0], *rows])), fold, np.zeros(0))
        return replace(held, mean=link.hold(held.evaluate([one.surface.mean for one in refits])))

    def evaluate(self, tables: Sequence[Callable[[Floats, Floats], Floats]]) -> Floats:
        """Each fold's function of (inputs, times), at the cells that the fold held out."""
        cells, found = self.cells, np.empty(self.cells.mean.shape)
        for k, table in enumerate(tables):
            own = self.fold == k
            found[own] = at_cells(table, cells.points[own], cells.times, cells.seen[own])
        return found

    @property
    def errors(self) -> Floats:
        """Of the replicate means; NaN at missing cells."""
        return self.cells.mean - self.mean

    @property
    def mean_square(self) -> Floats:
        """(T,) of the errors in single runs."""
        cells = self.cells
        return time_average(
            self.errors**2 + cells.variance * (1 - cells.inverse_counts), cells.counts
        )

    def rows_of(self, design: Ints) -> Ints:
        """The row of each of these design points, or -1 for one that no fold held out."""
        row = np.full(max(design.max(), self.cells.ids.max(initial=0)) + 1, -1)
        row[self.cells.ids] = np.arange(len(self.fold))
        return row[design]
