"""Checks of names and numbers, with errors that say which one is wrong."""

import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from math import inf, isfinite
from numbers import Integral, Real
from types import FrameType
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .typing import Floats, Formula

Item = TypeVar("Item")
MAX_VALUES = 250_000_000  # 2 GB of results


def warn(message: str) -> None:
    """A warning that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "dfba_models":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def check_known(names: Iterable[Any], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(str(name), known, n=3)
            hint = f"The closest are {close}" if close else f"Choose from {abridged(known)}"
            raise ValueError(f"Unknown {kind} {name!r}. {hint}.")


def abridged(names: Collection[Any], most: int = 20) -> str:
    shown = list(names)[:most]
    return f"{shown}" + (f" and {len(names) - most} more" if len(names) > most else "")


def check_distinct(names: Iterable[Any], kind: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{kind} must be distinct, but {repeated} appear more than once.")


def as_names(names: str | Iterable[str]) -> list[str]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def as_floats(values: Any, name: str, ndmin: int = 0) -> Floats:
    """A copy in C order. NumPy would read dates and durations as nanoseconds."""
    try:
        if (array := np.asarray(values)).dtype.kind in "mM":
            raise TypeError("got dates or durations")
        return np.array(array, dtype=np.float64, order="C", ndmin=ndmin)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers: {error}.") from None


def as_pandas(table: Any) -> Any:
    """A dict of columns, or a polars or pyarrow table, as a DataFrame. Anything else as it is."""
    if isinstance(table, Mapping):
        has_rows = any(np.ndim(column) for column in table.values())
        return pd.DataFrame(dict(table), index=None if has_rows else [0])
    if hasattr(table, "columns") and not isinstance(table, pd.DataFrame):
        import narwhals  # slow to import, and seldom needed

        frame = narwhals.from_native(table, eager_only=True)
        return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    return table


def as_list(values: Any, kind: type[Item], name: str) -> list[Item]:
    """From one item or several."""
    items = list(values) if isinstance(values, Iterable) else [] if values is None else [values]
    if wrong := [item for item in items if not isinstance(item, kind)]:
        raise TypeError(f"{name} must be a list of {kind.__name__}; got {wrong[0]!r}.")
    return items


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


def named_values(values: Any, known: Collection[str], kind: str) -> dict[str, float]:
    """Check a mapping from known names to non-negative numbers."""
    values = as_mapping(values, f"The {kind} values")
    check_known(values, known, kind)
    return {
        name: value
        if type(value) is float and 0 <= value < inf  # spares each run the making of the message
        else non_negative(value, f"The {kind} {name!r}")
        for name, value in values.items()
    }


def check_size(n_values: float, remedy: str) -> None:
    if n_values > MAX_VALUES:
        raise ValueError(
            f"This needs {n_values:,.0f} values in memory; the limit is {MAX_VALUES:,}. {remedy}"
        )


def check_limits(limits: Any, names: Sequence[str]) -> Floats:
    """Return uptake limits as an (n, uptakes) array. Labelled columns are matched by name."""
    limits = as_pandas(limits)
    if isinstance(limits, pd.Series):
        limits = limits.to_frame().T if isinstance(limits.index[0], str) else limits.to_numpy()
    if isinstance(limits, pd.DataFrame) and any(isinstance(c, str) for c in limits.columns):
        if sorted(map(str, limits.columns)) != sorted(names):
            raise ValueError(f"limits has the columns {list(limits.columns)}, not {list(names)}.")
        limits = limits[list(names)]
    array = as_floats(limits, "limits", ndmin=2)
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


def check_bounds(bounds: Mapping[str, Any] | None) -> dict[str, tuple[Formula, Formula]]:
    """Pairs of numbers in order, or of formulas."""
    checked = {}
    for id_, pair in dict({} if bounds is None else bounds).items():
        sides = list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else []
        if len(sides) != 2 or not all(isinstance(side, str | Real) for side in sides):
            raise ValueError(f"The bounds of {id_!r} must be (lower, upper); got {pair!r}.")
        lower, upper = (side if isinstance(side, str) else float(side) for side in sides)
        least = -np.inf if isinstance(lower, str) else lower
        most = np.inf if isinstance(upper, str) else upper
        if not (least <= most and least < np.inf and most > -np.inf):
            raise ValueError(f"The bounds of {id_!r} must be in order; got {pair!r}.")
        checked[id_] = lower, upper
    return checked


def as_mapping(values: Any, name: str) -> dict[Any, Any]:
    """From a mapping or a Series. A key may stand twice only with one value."""
    if values is None or isinstance(values, dict):
        return dict(values or {})
    if not hasattr(values, "items") or isinstance(values, pd.DataFrame):
        raise TypeError(f"{name} must be a dict or a Series; got a {type(values).__name__}.")
    mapping: dict[Any, Any] = {}
    for key, value in values.items():
        if key in mapping and mapping[key] != value:
            raise ValueError(f"{name} has two values for {key!r}: {mapping[key]} and {value}.")
        mapping[key] = value
    return mapping
