"""Gather one output's values into a table of runs by times."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import is_constant
from .._utils.limits import FEWEST_TO_RESAMPLE, require_cells, require_scattered
from .._utils.typing import Bools, Floats, Ints
from .resampling import at_visits, resample
from .times import merge_round_off
from .transforms import Link

_LEAST_FILLED = 0.25
_FEWEST_IN_ORDER = 5  # shuffled rows rise for two rows at a time, on average


@dataclass(frozen=True)
class Runs:
    """One row for each run, sorted by design point. NaN marks a missing cell."""

    points: Floats  # (n, inputs) every design point of the fit, in the inputs' units
    design: Ints  # (runs,) positions among them
    weights: Floats  # (runs,)
    times: Floats  # (times,) increasing
    values: Floats  # (runs, times)
    linked: bool = True  # false if a row only gathers replicates that may come from several runs
    finals: Floats | None = None  # (runs,) the last values, if the table is interpolated

    def select(self, rows: Bools) -> "Runs":
        """Some of the runs, at the times that they have."""
        columns = ~np.isnan(self.values[rows]).all(axis=0)
        table = self.values[rows][:, columns]
        return Runs(
            self.points,
            self.design[rows],
            self.weights[rows],
            self.times[columns],
            table,
            self.linked,
        )

    def linked_by(self, link: Link) -> "Runs":
        """The runs on the fitted scale."""
        return replace(self, values=link.forward(self.values))


def wide_runs(points: Floats, design: Ints, weights: Floats, times: Floats, values: Floats) -> Runs:
    """From a (runs, times) table."""
    seen = ~np.isnan(values)
    rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    rows = rows[np.argsort(design[rows], stable=True)]
    columns = columns[np.argsort(times[columns])]
    runs = Runs(points, design[rows], weights[rows], times[columns], values[np.ix_(rows, columns)])
    if not np.isnan(runs.values).any():
        return runs
    run, column = np.nonzero(~np.isnan(runs.values))
    return _tabulate(runs, run, merge_round_off(runs.times)[column], runs.values[run, column])


def long_runs(points: Floats, design: Ints, weights: Floats, times: Floats, values: Floats) -> Runs:
    """From one value a row. The order of the rows shows which belong to one run, if anything.

    A run's weight is the mean of its rows'.
    """
    order = np.argsort(design, stable=True)
    design, weights, times, values = design[order], weights[order], times[order], values[order]
    occurrence = occurrences(design, times)
    depth = np.zeros(design[-1] + 1, dtype=np.int64)
    np.maximum.at(depth, design, occurrence + 1)

    new_design, step = _changes(design), np.diff(times, prepend=times[0])
    new_run = new_design | (step <= 0)
    if new_run.sum() <= max(depth.sum(), len(times) / _FEWEST_IN_ORDER):
        run, linked = np.cumsum(new_run) - 1, True
    else:
        run = (np.cumsum(depth) - depth)[design] + occurrence
        full = np.bincount(design) == depth * np.bincount(design, occurrence == 0)
        linked = bool(depth.max() == 1 or (full.all() and (new_design | (step >= 0)).all()))
    order = np.lexsort([times, run])
    order = order[~np.isnan(values[order])]
    first = _changes(run[order])
    run = np.cumsum(first) - 1
    weights = np.bincount(run, weights[order]) / np.bincount(run)
    runs = Runs(points, design[order][first], weights, times[:0], values[:0], linked)
    return _tabulate(runs, run, times[order], values[order])


def occurrences(design: Ints, times: Floats) -> Ints:
    """How many earlier rows have the same design point and time as each row."""
    by_cell = np.lexsort([times, design])
    new_cell = _changes(design[by_cell]) | _changes(times[by_cell])
    counts = np.empty_like(design)
    counts[by_cell] = np.arange(len(design)) - np.flatnonzero(new_cell)[np.cumsum(new_cell) - 1]
    return counts


def settle_ends(runs: Runs, after_end: str, name: str) -> Runs:
    """Apply `after_end` to the runs that stop before the last time."""
    if after_end == "missing" or not np.isnan(runs.values[:, -1]).any():
        return runs
    if not runs.linked and (relinked := _link_by_final_value(runs)) is not None:
        runs = relinked
    elif not runs.linked and after_end == "last":
        raise ValueError(
            f"after_end='last' needs each run's last value of {name!r}, but the order of the rows "
            "does not show which replicate stopped. Sort the rows by run, then by time."
        )
    last = last_seen(~np.isnan(runs.values))
    final = runs.values[np.arange(len(last)), last] if runs.finals is None else runs.finals
    early = last < len(runs.times) - 1
    if after_end == "last":
        ended = np.arange(len(runs.times)) > last[:, None]
        return replace(runs, values=np.where(ended, final[:, None], runs.values))
    if early.sum() > 1 and is_constant(final[early]) and not is_constant(runs.values).all():
        value = final[early][0]
        raise ValueError(
            f"{early.sum()} runs of {name!r} stop early, all at the value {value:.6g}. "
            "Pass after_end='last' if a run stays at its last value, as an epidemic stays at 0, "
            "or after_end='missing' if its later values are unknown."
        )
    return runs


def last_seen(seen: Bools) -> Ints:
    """The last column that each row has."""
    return seen.shape[1] - 1 - seen[:, ::-1].argmax(axis=1)


def fills_grid(n_cells: int, last: Ints) -> bool:
    """Whether the cells are dense in rows that end at `last`. Stopping early leaves no holes."""
    return bool(n_cells >= _LEAST_FILLED * (last + 1).sum())


def is_grid(seen: Bools) -> bool:
    return fills_grid(int(seen.sum()), last_seen(seen))


def _changes(values: Floats | Ints) -> Bools:
    return np.append(True, values[1:] != values[:-1])


def _link_by_final_value(runs: Runs) -> Runs | None:
    """If runs may all have stopped at one value, give that value to the rows that stop first."""
    last = last_seen(~np.isnan(runs.values))
    early = np.flatnonzero(last < len(runs.times) - 1)
    blocks = np.split(runs.values, np.flatnonzero(_changes(runs.design))[1:])
    block_of = np.cumsum(_changes(runs.design)) - 1
    common = runs.values[runs.design == runs.design[early[0]], last[early[0]]]
    for row in early:
        common = np.intersect1d(common, blocks[block_of[row]][:, last[row]])
    for final in common:
        keys = [np.where(np.isnan(block), 2, block == final) for block in blocks]
        values = np.vstack(
            [
                np.take_along_axis(block, key.argsort(axis=0, stable=True), axis=0)
                for block, key in zip(blocks, keys, strict=True)
            ]
        )
        if (values[early, last[early]] == final).all():
            return replace(runs, values=values)
    return None


def _tabulate(runs: Runs, run: Ints, times: Floats, values: Floats) -> Runs:
    """Fill in the table of `runs`, from values sorted by run and time."""
    design, sizes = runs.design, np.bincount(run)
    times, values = at_visits(sizes, times, values)
    grid, column = np.unique(times, return_inverse=True)
    last = np.full(design[-1] + 1, -1)
    np.maximum.at(last, design[run], column)
    n_cells = len(np.unique(design[run] * len(grid) + column))
    if not fills_grid(n_cells, last):
        if np.median(sizes) >= FEWEST_TO_RESAMPLE:
            grid, table = resample(sizes, times, values)
            return replace(runs, times=grid, values=table, finals=values[np.cumsum(sizes) - 1])
        require_scattered(n_cells)
    require_cells(len(design), len(grid))
    table = np.full((len(design), len(grid)), np.nan)
    table[run, column] = values
    return replace(runs, times=grid, values=table)
