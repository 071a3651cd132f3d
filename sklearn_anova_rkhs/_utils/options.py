"""Checks on the estimators' options."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .typing import Floats


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def require_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    if np.ndim(value) or value not in choices:
        raise ValueError(f"{name} must be one of {tuple(choices)}, not {value!r}.")


def read_numbers(name: str, value: Any, count: int, expected: str) -> Floats:
    """`count` numbers >= 0, from one number or from that many."""
    values = np.asarray(value)
    fits = values.dtype.kind in "iuf" and values.shape in ((), (count,))
    if not fits or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError(f"{name} must be {expected}, not {value!r}.")
    return np.full(count, values, dtype=np.float64)
