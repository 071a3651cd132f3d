"""Checks of names and numbers, with errors that say which one is wrong."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from math import isfinite
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .typing import Floats

MAX_VALUES = 250_000_000  # 2 GB of results


def check_known(names: Iterable[Any], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(str(name), known, n=3)
            hint = f"The closest are {close}" if close else f"Choose from {list(known)}"
            raise ValueError(f"Unknown {kind} {name!r}. {hint}.")


def check_distinct(names: Iterable[Any], kind: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{kind} must be distinct, but {repeated} appear more than once.")


def as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def non_negative(value: Any, name: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not (isfinite(number) and number >= 0):
        raise ValueError(f"{name} must be a finite number, 0 or more; got {value!r}.")
    return number


def positive(value: Any, name: str) -> float:
    if (number := non_negative(value, name)) == 0:
        raise ValueError(f"{name} must be more than 0.")
    return number


def count(value: Any, name: str) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more; got {value!r}.")
    return int(value)


def named_values(values: Mapping | None, known: Collection[str], kind: str) -> dict[str, float]:
    """Check a mapping from known names to non-negative numbers."""
    values = {} if values is None else dict(values)
    check_known(values, known, kind)
    return {name: non_negative(value, f"The {kind} {name!r}") for name, value in values.items()}


def check_size(n_values: float, remedy: str) -> None:
    if n_values > MAX_VALUES:
        raise ValueError(
            f"This needs {n_values:,.0f} values in memory; the limit is {MAX_VALUES:,}. {remedy}"
        )


def check_limits(limits: Any, names: Sequence[str]) -> Floats:
    """Return uptake limits as an (n, uptakes) array. Labelled columns are matched by name."""
    if isinstance(limits, pd.Series):
        limits = limits.to_frame().T if isinstance(limits.index[0], str) else limits.to_numpy()
    if isinstance(limits, pd.DataFrame) and any(isinstance(c, str) for c in limits.columns):
        if sorted(map(str, limits.columns)) != sorted(names):
            raise ValueError(f"limits has the columns {list(limits.columns)}, not {list(names)}.")
        limits = limits[list(names)]
    array = np.array(limits, dtype=np.float64, order="C", ndmin=2)
    if array.ndim != 2 or array.shape[1] != len(names):
        raise ValueError(
            f"limits must have one column for each of {list(names)}; got shape {np.shape(limits)}."
        )
    bad = ~(np.isfinite(array) & (array >= 0))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"Limits must be finite and 0 or more, but {names[column]!r} is "
            f"{array[row, column]} in row {row}. A limit of 10 allows a flux of -10."
        )
    return array


def check_formulas(formulas: Mapping[str, Any]) -> None:
    """Check the plain numbers among some formulas. Text is checked when it is translated."""
    for name, formula in formulas.items():
        if not isinstance(formula, str):
            non_negative(formula, name)
