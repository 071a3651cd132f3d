"""Read times from numbers, dates, durations or text."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from .._utils.messages import listed
from .._utils.typing import Floats, Ints
from .tables import as_pandas, as_table

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%y %m %d", "%d %m %y", "%m %d %y")
_DAYS = [order.replace(" ", mark) for order, mark in product(_ORDERS, "-/.")]
_DAYS += [f"%d{mark}{m}{mark}{y}" for mark, m, y in product(" -", ("%b", "%B"), ("%Y", "%y"))]
_DAYS += ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y", "%b-%Y"]
_FORMATS = ["ISO8601", *map("".join, product(_DAYS, ("", " %H:%M", " %H:%M:%S")))]
_UNITS = r"(w|d|days?|h|hr|hours?|min|minutes?|s|sec|seconds?|ms)"
_DURATION = rf"-?(\d+(\.\d+)?\s*{_UNITS}\s*)*(\+?\d+:\d\d:\d\d(\.\d+)?)?"
_ZONED = r"\d:\d\d(:[\d.]+)?\s*(Z|[+-]\d\d(:?\d\d)?)$"
# Sums such as t += dt, and single precision, leave times this far apart beside their size.
_SAME_TIME = 2e-6


@dataclass(frozen=True)
class TimeAxis:
    """Reads labels as the fitted ones were read, and turns them into numbers: days, if dated."""

    kind: Literal["numbers", "dates", "durations"]
    date_format: str | None = None
    zone: str | None = None

    def labels(self, given: Any, name: str) -> pd.Index:
        """`given` as numbers, dates or durations. A date with no zone is in the fitted one."""
        read = read_labels(given, self.date_format)
        if read is None or _kind(read) != self.kind:
            raise ValueError(f"{name} must be {self.kind}, as in fit. Got {_shown(given)}.")
        if self.kind != "dates":
            return read
        if self.zone is None and read.tz is not None:
            raise ValueError(f"{name} have a time zone, but the fitted dates have none.")
        return read.tz_localize(self.zone) if read.tz is None else read.tz_convert(self.zone)

    def __call__(self, given: Any, name: str) -> Floats:
        read = self.labels(given, name)
        if self.kind == "dates":
            read = read - pd.Timestamp(0, tz=read.tz)
        times = np.asarray(read if self.kind == "numbers" else read / pd.Timedelta(days=1), float)
        if not np.isfinite(times).all():
            where = listed(np.flatnonzero(~np.isfinite(times)))
            raise ValueError(f"{name} contains NaN or inf at positions {where}.")
        return times


def time_axis(labels: Any, name: str, advice: str) -> TimeAxis:
    """The axis that `labels` lie on."""
    read, date_format = _read(labels, None)
    if read is None and (missing := np.flatnonzero(pd.isna(as_pandas(labels)))).size:
        raise ValueError(f"{name} are missing at positions {listed(missing)}.")
    if read is None:
        raise ValueError(f"{name} ({_shown(labels)}) cannot be read as numbers or dates. {advice}")
    zone = getattr(read, "tz", None)
    # A zone that has no name is a fixed offset, which ISO 8601 writes as +09:00.
    return TimeAxis(_kind(read), date_format, zone and re.sub("^UTC(?=.)", "", str(zone)))


def read_labels(labels: Any, date_format: str | None = None) -> pd.Index | None:
    """An index of numbers, dates or durations; None if the labels are none of these."""
    return _read(labels, date_format)[0]


def merge_round_off(times: Floats) -> Floats:
    """`times`, with those that differ only by round-off made one."""
    distinct, position = np.unique(times, return_inverse=True)
    gaps, size = np.diff(distinct), np.abs(distinct).max()
    # Far from the origin, real steps can be as small as that; round-off is small beside them too.
    wide = gaps[gaps > _SAME_TIME * size]
    close = gaps <= min(
        _SAME_TIME * size * 10, np.median(wide) / 100 if len(wide) else 1e-13 * size
    )
    first = np.append(True, ~close)
    return distinct[first][np.cumsum(first) - 1][position]


def find_time_column(X: pd.DataFrame, time_column: Any) -> int:
    """The position in `X` of a column given by its label or its position."""
    labels = list(X.columns)
    if time_column in labels:
        return labels.index(time_column)
    if isinstance(time_column, Integral) and -len(labels) <= int(time_column) < len(labels):
        return int(time_column) % len(labels)
    named = not isinstance(X.columns, pd.RangeIndex)
    found = listed(labels) if named else f"{len(labels)} without names, so give a position"
    raise ValueError(f"time_column={time_column!r} is not among the columns of X: {found}.")


def design_of_rows(X: Any, time_column: Any, sort: bool) -> Ints:
    """Number the distinct rows of a table, its time column aside."""
    table = as_table(X)
    times = [] if time_column is None else [find_time_column(table, time_column)]
    table.columns = range(table.shape[1])
    inputs = list(table.columns.drop(times))
    return table.groupby(inputs, sort=sort, dropna=False, observed=True).ngroup().to_numpy()


def _read(labels: Any, date_format: str | None) -> tuple[pd.Index | None, str | None]:
    labels = as_pandas(labels)
    index = pd.Index([labels] if np.ndim(labels) == 0 else labels)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.dtype.kind in "mM" or not len(index):
        return index, None
    codes, distinct = index.factorize(use_na_sentinel=False)
    texts = pd.Index([str(label).strip() for label in distinct])
    numbers = pd.to_numeric(texts, errors="coerce")
    compact = texts.str.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d").all()  # as in 20200217
    if (numbers.notna() | distinct.isna()).all() and not compact:
        is_plain = index.dtype.kind in "iuf" and isinstance(index.dtype, np.dtype)
        return (index if is_plain else numbers[codes]), None
    if texts.str.lower().str.fullmatch(_DURATION).all():
        return pd.to_timedelta(texts)[codes], None
    dates, date_format = _read_dates(texts, date_format)
    return (None if dates is None else dates[codes]), date_format


def _read_dates(texts: pd.Index, known: str | None) -> tuple[pd.Index | None, str | None]:
    """The dates, if every format that reads them all gives the same ones."""
    utc = texts.str.extract(_ZONED)[1].nunique() > 1  # offsets that change with the season
    for formats in ([known] if known else [], _FORMATS if texts.str.contains(r"\d").all() else []):
        read = partial(pd.to_datetime, errors="coerce", utc=utc)
        likely = [form for form in formats if read(texts[:1], format=form).notna().all()]
        found = {
            form: dates for form in likely if (dates := read(texts, format=form)).notna().all()
        }
        for form, dates in found.items():
            if not all(dates.equals(other) for other in found.values()):
                raise ValueError(
                    f"The dates {listed(texts)} can be read with the day or the month or the year "
                    "first. Pass `times`, as from pandas.to_datetime(..., format=...)."
                )
            return dates, form
    return None, None


def _kind(read: pd.Index) -> Any:
    return {"M": "dates", "m": "durations"}.get(read.dtype.kind, "numbers")


def _shown(labels: Any) -> str:
    return listed(pd.unique(pd.Index(np.ravel(labels))))
