"""Read times from numbers, dates, durations or text."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import listed
from .._utils.typing import Floats, Ints

# pandas would also make dates of labels such as "T10" and "may".
_DATE_LIKE = re.compile(r"\d{4}|\d+\D+\d+\D+\d+")


@dataclass(frozen=True)
class TimeAxis:
    """Turns labels of one kind into numbers: days, for dates and durations."""

    kind: str  # "numbers", "dates" or "durations"

    def __call__(self, labels: Any, name: str) -> Floats:
        read = read_labels(labels)
        if read is None or _kind(read) != self.kind:
            shown = listed(pd.unique(pd.Index(np.ravel(labels))))
            raise ValueError(f"{name} must be {self.kind}, as in fit. Got {shown}.")
        if self.kind == "dates":
            read = read - np.datetime64(0, "s")
        times = read / np.timedelta64(1, "D") if self.kind != "numbers" else read.astype(float)
        if not np.isfinite(times).all():
            where = listed(np.flatnonzero(~np.isfinite(times)))
            raise ValueError(f"{name} contains NaN or inf at positions {where}.")
        return times


def time_axis(labels: Any, name: str, advice: str) -> TimeAxis:
    """The axis that `labels` lie on."""
    read = read_labels(labels)
    if read is None:
        shown = listed(pd.unique(pd.Index(np.ravel(labels))))
        raise ValueError(f"{name} ({shown}) cannot be read as numbers or dates. {advice}")
    return TimeAxis(_kind(read))


def read_labels(labels: Any) -> Any:
    """An array of numbers, dates or durations; None if the labels are none of these."""
    index = pd.Index([labels] if np.ndim(labels) == 0 else labels)
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index))
    if index.dtype.kind == "O" and not isinstance(index, pd.PeriodIndex):
        codes, distinct = index.factorize(use_na_sentinel=False)
        parsed = _parse(distinct)
        if parsed is None:
            return None
        index = parsed[codes]
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        index = index.tz_convert(None)
    values = index.to_numpy()
    return values if values.dtype.kind in "iufmM" else None


def find_time_column(X: Any, time_column: Any) -> int:
    """The position in `X` of a column given by its label or its position."""
    labels = list(X.columns) if isinstance(X, pd.DataFrame) else []
    if time_column in labels:
        return labels.index(time_column)
    n_columns = np.shape(X)[-1]
    if isinstance(time_column, Integral) and -n_columns <= int(time_column) < n_columns:
        return int(time_column) % n_columns
    found = listed(labels) if labels else f"{n_columns} without names, so give a position"
    raise ValueError(f"time_column={time_column!r} is not among the columns of X: {found}.")


def as_table(X: Any) -> pd.DataFrame:
    """`X` as a table whose columns can be replaced without changing the caller's."""
    if np.ndim(X) != 2:
        raise ValueError(f"X must have rows and columns, not shape {np.shape(X)}.")
    return pd.DataFrame(X).copy(deep=False)


def _kind(read: Any) -> str:
    return {"M": "dates", "m": "durations"}.get(read.dtype.kind, "numbers")


def _parse(labels: pd.Index) -> Any:
    texts = [str(label).strip() for label in labels.dropna()]
    numbers = _attempt(pd.to_numeric, labels)
    if numbers is not None or not all(re.search(r"\d", text) for text in texts):
        return numbers
    if not all(_DATE_LIKE.search(text) for text in texts):
        has_comma = any("," in text for text in texts)  # pandas reads "0,5" as 5 ns
        return None if has_comma else _attempt(pd.to_timedelta, labels)
    for read in (partial(pd.to_datetime, utc=True, format="ISO8601"), pd.to_timedelta):
        if (found := _attempt(read, labels)) is not None:
            return found
    month_first, day_first = (
        _attempt(partial(pd.to_datetime, utc=True, dayfirst=flag), labels) for flag in (False, True)
    )
    if month_first is None or day_first is None:
        return day_first if month_first is None else month_first
    if not month_first.equals(day_first) and not texts[0][:4].isdigit():
        raise ValueError(
            f"The dates {listed(texts)} can be read with the day or the month first. Convert "
            "them with pandas.to_datetime(..., dayfirst=...)."
        )
    return month_first


def _attempt(read: Callable[[pd.Index], Any], labels: pd.Index) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the format that pandas inferred
            return pd.Index(read(labels))
    except (ValueError, TypeError, OverflowError):
        return None


def design_of_rows(X: Any, time_column: Any, sort: bool) -> Ints:
    """Number the distinct rows of a table, its time column aside."""
    table = as_table(X)
    times = [] if time_column is None else [find_time_column(table, time_column)]
    table.columns = range(table.shape[1])
    inputs = list(table.columns.drop(times))
    return table.groupby(inputs, sort=sort, dropna=False, observed=True).ngroup().to_numpy()
