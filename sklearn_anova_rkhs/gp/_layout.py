"""The wide and long layouts of users' tables."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .._typing import Floats, Ints
from .._validation import check_inputs, check_numbers, listed
from ..time_labels import TimeAxis, as_table, find_time_column, read_labels, time_axis

_ADVICE = (
    "Give one time for each column, as in times=[10, 25, 50]. For several outputs, label the "
    "columns with (output, time) pairs, or pass an array of shape (runs, times, outputs)."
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
    labels, names = np.arange(values.shape[1]), _default_names(y, values.shape[2])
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
    names = _default_names(y, block.shape[2])
    if isinstance(y, pd.DataFrame):
        names = [str(name) for name in y.columns]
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


def _default_names(y: Any, n_outputs: int) -> list[str]:
    if isinstance(y, pd.Series) and y.name is not None:
        return [str(y.name)]
    return ["y"] if n_outputs == 1 else [f"y{k}" for k in range(n_outputs)]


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
