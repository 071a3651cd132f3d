"""Checks on the estimators' options."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.utils import check_random_state

from .typing import Floats, Seed


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def require_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if np.ndim(value) or value not in choices:
        *first, last = map(repr, choices)
        raise ValueError(f"{name} must be one of {', '.join(first)} or {last}, not {value!r}.")


def read_numbers(name: str, value: Any, count: int, expected: str) -> Floats:
    """`count` numbers >= 0, from one number or from that many."""
    values = np.asarray(value)
    fits = values.dtype.kind in "iuf" and values.shape in ((), (count,))
    if not fits or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError(f"{name} must be {expected}, not {value!r}.")
    return np.full(count, values, dtype=np.float64)


def require_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")


def read_seed(random_state: Seed) -> int:
    """An integer as it is, else one drawn now, so that later work can be repeated."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def read_levels(name: str, value: Any) -> Floats:
    levels = np.asarray(value, dtype=np.float64)
    if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}.")
    return levels
