"""The wide and long layouts of users' tables."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._utils.messages import listed
from .._utils.typing import Bools, Floats, Ints
from .tables import check_inputs, check_numbers
from .times import TimeAxis, as_table, find_time_column, read_labels, time_axis

_ADVICE = (
    "Give one time for each column, as in times=[10, 25, 50]. For several outputs, label the "
    "columns with (output, time) pairs, or pass an array of shape (runs, times, outputs)."
)


@dataclass(frozen=True)
class Responses:
    """One run's responses have shape (), (outputs,), (times,) or (times, outputs)."""

    shape: tuple[int, ...]
    times: pd.Index | None
    output_names: list[str]

    @property
    def axes(self) -> dict[str, Any]:
        """The labels along each axis of `shape`."""
        if self.times is None or not self.shape:
            return {"output": self.output_names} if self.shape else {}
        return {"time": self.times} | ({"output": self.output_names} if self.shape[1:] else {})

    def pooled(self) -> "Responses":
        """What is left once the first axis is summed up."""
        names = self.output_names if "time" in self.axes else ["all outputs"]
        return Responses(self.shape[1:], None, names)

    def describe(self, chosen: Bools) -> str:
        """The chosen responses, for a message."""
        table = chosen.reshape(-1, len(self.output_names)).T
        times = self.axes.get("time")
        if times is not None:
            times = times.map("{:.10g}".format) if times.dtype.kind == "f" else times.astype(str)
        return listed(
            repr(name) + ("" if times is None or row.all() else f" at times {listed(times[row])}")
            for name, row in zip(self.output_names, table, strict=True)
            if row.any()
        )


@dataclass(frozen=True)
class Layout:
    """How a (rows, times, outputs) block maps to the table that was fitted."""

    axis: TimeAxis
    labels: Any  # (times,) numbers or dates, in the order of the columns
    output_names: list[str]
    has_times: bool  # false for a one-dimensional y in the wide layout
    has_outputs: bool
    pairs: Ints | None = None  # for (output, time) columns: each one's place in (times, outputs)
    time_position: int | None = None  # of the time column in X, in the long layout

    @cached_property
    def times(self) -> Floats:
        return self.axis(self.labels, "times")

    def warn_if_outside(self, times: Floats) -> None:
        fitted = self.times
        if np.abs(times - np.clip(times, fitted.min(), fitted.max())).max() > np.ptp(fitted) / 20:
            warnings.warn(
                f"Some times lie well outside the fitted ones, {self.labels.min()} to "
                f"{self.labels.max()}. The model does not forecast: it levels off there.",
                stacklevel=4,
            )

    def shape(self, n_times: int) -> tuple[int, ...]:
        """Of the curves of one run."""
        return (n_times,) * self.has_times + (len(self.output_names),) * self.has_outputs

    def responses(self, times: Any = None) -> Responses:
        """Those of one run, at the fitted times or at others."""
        labels = pd.Index(self.labels if times is None else read_labels(times))
        return Responses(
            self.shape(len(labels)), labels if self.has_times else None, self.output_names
        )

    def arrange(self, block: Floats, new_times: bool = False) -> Floats:
        """Give the three leading axes the shape of the fitted y. Further axes are kept."""
        n_rows, n_times, _, *rest = block.shape
        if self.time_position is not None and not new_times:
            return block.reshape(n_rows, *self.shape(1)[1:], *rest)
        if self.pairs is None:
            return block.reshape(n_rows, *self.shape(n_times), *rest)
        if new_times:
            return block.swapaxes(1, 2).reshape(n_rows, -1, *rest)
        return block.reshape(n_rows, -1, *rest)[:, self.pairs]


def read_wide(y: Any, times: Any) -> tuple[Floats, Layout]:
    """The (runs, times, outputs) values of a wide table, with NaN for missing cells."""
    values = check_numbers(y, "y", allow_nan=True)
    if values.ndim > 3:
        raise ValueError(f"y must be (runs, times) or (runs, times, outputs), not {values.shape}.")
    has_times, has_outputs, pairs = values.ndim > 1, values.ndim == 3, None
    values = np.expand_dims(values, tuple(range(values.ndim, 3)))
    labels, names = (
        np.arange(values.shape[1]),
        name_outputs(None if has_times else y, values.shape[2]),
    )
    if isinstance(y, pd.DataFrame) and y.columns.nlevels > 1:
        values, labels, names, pairs = _unstack_pairs(values[:, :, 0], y.columns)
        has_outputs = True
    elif isinstance(y, pd.DataFrame) and (y.shape[1] > 1 or read_labels(y.columns) is not None):
        labels = y.columns

    name = "The column labels of y" if times is None else "times"
    labels = labels if times is None else times
    axis = time_axis(labels, name, _ADVICE)
    numbers = axis(labels, name)
    if len(numbers) != values.shape[1]:
        raise ValueError(f"times has {len(numbers)} values, but y has {values.shape[1]} times.")
    repeated = pd.Index(numbers).duplicated()
    if repeated.any():
        raise ValueError(f"{name} repeat: {listed(read_labels(labels)[repeated])}. {_ADVICE}")
    failed = np.flatnonzero(np.isnan(values).all(axis=(1, 2)))
    if len(failed):
        rows = y.index[failed] if isinstance(y, pd.DataFrame | pd.Series) else failed
        raise ValueError(f"y contains only NaN in rows {listed(rows)}. Drop or rerun these runs.")
    return values, Layout(axis, read_labels(labels), names, has_times, has_outputs, pairs)


def read_responses(Y: Any, times: Any = None, name: str = "Y") -> tuple[Floats, Responses]:
    """Finite values of shape (runs, *shape), and their labels, read as the GP reads them.

    Columns that are not labelled by times, with no `times`, are outputs.
    """
    values = check_numbers(Y, name)
    columns = Y.columns if isinstance(Y, pd.DataFrame) else None
    timed = columns is not None and (columns.nlevels > 1 or read_labels(columns) is not None)
    if values.ndim == 2 and times is None and not timed:
        return values, Responses(values.shape[1:], None, name_outputs(Y, values.shape[1], True))
    values, layout = read_wide(Y, times)
    return values.reshape(len(values), *layout.responses().shape), layout.responses()


def read_long(X: Any, y: Any, time_column: Any) -> tuple[Floats, Layout]:
    """The (rows, 1, outputs) values of a long table."""
    table = as_table(X)
    position = find_time_column(table, time_column)
    if table.shape[1] < 2:
        raise ValueError("X has 1 feature(s), the time column, and needs an input beside it.")
    labels = table.iloc[:, position]
    axis = time_axis(labels, "The values of the time column", "Convert them first.")
    values = check_numbers(y, "y", allow_nan=True)
    if values.ndim > 2:
        raise ValueError(f"With time_column, y is (rows,) or (rows, outputs), not {values.shape}.")
    block = values.reshape(len(values), 1, -1)
    names = name_outputs(y, block.shape[2])
    distinct = np.unique(read_labels(labels))
    return block, Layout(axis, distinct, names, True, values.ndim == 2, None, position)


def split_time(
    estimator: BaseEstimator, X: Any, layout: Layout, reset: bool, needs_time: bool = True
) -> tuple[Floats, Floats]:
    """The checked inputs of a long table, and the time of each row."""
    table, position = as_table(X), cast(int, layout.time_position)
    if not needs_time and table.shape[1] == estimator.n_features_in_ - 1:
        names = getattr(estimator, "feature_names_in_", range(estimator.n_features_in_))
        table.insert(position, names[position], 0.0, allow_duplicates=True)
    elif table.shape[1] > position and (reset or _has_fitted_columns(estimator, table)):
        times = layout.axis(table.iloc[:, position], "The time column") if needs_time else 0.0
        table.isetitem(position, times)
    values = check_inputs(estimator, table if isinstance(X, pd.DataFrame) else table.values, reset)
    return np.delete(values, position, axis=1), values[:, position]


def _has_fitted_columns(estimator: BaseEstimator, table: pd.DataFrame) -> bool:
    named = hasattr(estimator, "feature_names_in_") and table.columns.dtype.kind != "i"
    return not named or list(table.columns) == list(estimator.feature_names_in_)


def name_outputs(y: Any, count: int, numbered: bool = False) -> list[str]:
    """The names of a table's columns or of a Series, else y or y0, y1, ..."""
    if isinstance(y, pd.DataFrame) or (isinstance(y, pd.Series) and y.name is not None):
        return [str(name) for name in pd.DataFrame(y).columns]
    return [f"y{k}" for k in range(count)] if numbered or count > 1 else ["y"]


def _unstack_pairs(values: Floats, columns: pd.Index) -> tuple[Floats, Any, list[str], Ints]:
    if columns.nlevels > 2 or columns.has_duplicates:
        raise ValueError("The columns of y must be distinct (output, time) pairs.")
    outputs, labels = columns.get_level_values(0), columns.get_level_values(1)
    if read_labels(labels) is None and read_labels(outputs) is not None:
        outputs, labels = labels, outputs
    (output, names), (time, labels) = outputs.factorize(), labels.factorize()
    block = np.full((len(values), len(labels), len(names)), np.nan)
    block[:, time, output] = values
    return block, labels, [str(name) for name in names], time * len(names) + output
