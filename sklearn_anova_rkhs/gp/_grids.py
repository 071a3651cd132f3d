"""Whether runs share enough of their times to be treated as a table."""

from .._typing import Bools, Ints

_LEAST_FILLED = 0.25


def last_seen(seen: Bools) -> Ints:
    """The last column that each row has."""
    return seen.shape[1] - 1 - seen[:, ::-1].argmax(axis=1)


def fills_grid(n_cells: int, last: Ints) -> bool:
    """Whether the cells are dense in rows that end at `last`. Stopping early leaves no holes."""
    return bool(n_cells >= _LEAST_FILLED * (last + 1).sum())


def is_grid(seen: Bools) -> bool:
    return fills_grid(int(seen.sum()), last_seen(seen))
