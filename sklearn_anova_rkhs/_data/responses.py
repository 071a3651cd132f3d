"""The wide and long layouts of users' tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._utils.messages import listed, warn
from .._utils.storage import Rebuilt
from .._utils.typing import Bools, Floats, Ints
from .tables import as_pandas, check_numbers, row_labels
from .times import TimeAxis, find_time_column, merge_round_off, read_labels, time_axis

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
class Layout(Rebuilt):
    """How a (rows, times, outputs) block maps to the table that was fitted."""

    axis: TimeAxis
    stamps: NDArray[
        Any
    ]  # the times in the order of the columns: numbers, durations or dates in UTC
    output_names: list[str]
    has_times: bool  # false where each run gives numbers, and not curves
    has_outputs: bool
    pairs: Ints | None = None  # for (output, time) columns: each one's place in (times, outputs)
    time_position: int | None = None  # of the time column in X, in the long layout

    @cached_property
    def labels(self) -> pd.Index:
        labels = pd.Index(self.stamps)
        return labels.tz_localize("UTC").tz_convert(self.axis.zone) if self.axis.zone else labels

    @cached_property
    def times(self) -> Floats:
        return self.axis(self.labels, "times")

    def read_times(self, given: Any) -> Floats:
        """The fitted times, or others as numbers."""
        if given is None:
            return self.times
        if not self.has_times:
            raise ValueError(
                "This model was fitted to numbers and not to curves, so it has no times."
            )
        if np.size(given) == 0:
            raise ValueError("`times` is empty.")
        fitted, times = self.times, self.axis(given, "times")
        if np.abs(times - np.clip(times, fitted.min(), fitted.max())).max() > np.ptp(fitted) / 20:
            warn(
                f"Some times lie well outside the fitted ones, {self.labels.min()} to "
                f"{self.labels.max()}. The model does not forecast: it levels off there.",
            )
        return times

    def shape(self, n_times: int) -> tuple[int, ...]:
        """Of the curves of one run."""
        return (n_times,) * self.has_times + (len(self.output_names),) * self.has_outputs

    def responses(self, times: Any = None) -> Responses:
        """Those of one run, at the fitted times or at others."""
        labels = self.labels if times is None else self.axis.labels(times, "times")
        return Responses(
            self.shape(len(labels)), labels if self.has_times else None, self.output_names
        )

    def arrange(self, block: NDArray[Any], new_times: bool = False) -> NDArray[Any]:
        """Give the three leading axes the shape of the fitted y. Further axes are kept."""
        n_rows, n_times, _, *rest = block.shape
        if (self.time_position is not None and not new_times) or not self.has_times:
            return block.reshape(n_rows, *block.shape[2:3] * self.has_outputs, *rest)
        if self.pairs is None:
            return block.reshape(n_rows, *self.shape(n_times), *rest)
        if new_times:
            return block.swapaxes(1, 2).reshape(n_rows, -1, *rest)
        return block.reshape(n_rows, -1, *rest)[:, self.pairs]


def read_numbers_layout(y: Any, allow_nan: bool) -> tuple[Floats, Layout]:
    """The (runs, 1, outputs) values of a y whose columns are outputs."""
    values = check_numbers(y, "y", allow_nan)
    if values.ndim > 2:
        raise ValueError(f"y must have shape (runs,) or (runs, outputs), not {values.shape}.")
    block, has_outputs = values.reshape(len(values), 1, -1), values.ndim == 2
    names = name_outputs(y, block.shape[2], numbered=has_outputs)
    _require_no_failed_runs(block, y)
    return block, Layout(TimeAxis("numbers"), np.arange(1), names, False, has_outputs)


def read_wide(y: Any, times: Any) -> tuple[Floats, Layout]:
    """The (runs, times, outputs) values of a wide table, with NaN for missing cells."""
    y = as_pandas(y)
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
    elif isinstance(y, pd.DataFrame) and times is None and (y.shape[1] > 1 or labels_times(y)):
        labels = y.columns

    name = "The column labels of y" if times is None else "times"
    labels = labels if times is None else times
    axis = time_axis(labels, name, _ADVICE)
    numbers, labels = axis(labels, name), axis.labels(labels, name)
    if len(numbers) != values.shape[1]:
        raise ValueError(f"times has {len(numbers)} values, but y has {values.shape[1]} times.")
    if labels.has_duplicates:
        raise ValueError(f"{name} repeat: {listed(labels[labels.duplicated()])}. {_ADVICE}")
    _require_no_failed_runs(values, y)
    return values, Layout(axis, labels.values, names, has_times, has_outputs, pairs)


def read_long(X: pd.DataFrame, y: Any, time_column: Any) -> tuple[Floats, Floats, Layout]:
    """The (rows, 1, outputs) values of a long table, and the time of each row."""
    position = find_time_column(X, time_column)
    if X.shape[1] < 2:
        raise ValueError("X has 1 feature(s), the time column, and needs an input beside it.")
    given, name = X.iloc[:, position], "The time column"
    axis = time_axis(given, "The values of the time column", "Convert them first.")
    values = check_numbers(y, "y", allow_nan=True)
    if values.ndim > 2:
        raise ValueError(f"With time_column, y is (rows,) or (rows, outputs), not {values.shape}.")
    block, times = values.reshape(len(values), 1, -1), axis(given, name)
    merged = merge_round_off(times)
    exact = np.flatnonzero(times == merged)
    labels = axis.labels(given, name)[exact[np.unique(times[exact], return_index=True)[1]]]
    names = name_outputs(y, block.shape[2])
    return (
        block,
        merged,
        Layout(axis, labels.values, names, True, values.ndim == 2, None, position),
    )


def labels_times(y: Any) -> bool:
    """Whether `y` is a table whose columns are times or (output, time) pairs."""
    return isinstance(y, pd.DataFrame) and (
        y.columns.nlevels > 1 or read_labels(y.columns) is not None
    )


def read_responses(
    Y: Any, times: Any = None, name: str = "Y", allow_nan: bool = False
) -> tuple[Floats, Responses]:
    """Finite values of shape (runs, *shape), and their labels.

    Columns that are not labelled by times, with no `times`, are outputs.
    """
    Y = as_pandas(Y)
    missing = np.isnan(check_numbers(Y, name, allow_nan))
    if missing.any():  # the readers take a row of NaN for a slip
        values, responses = read_responses(
            Y.fillna(0) if isinstance(Y, pd.DataFrame | pd.Series) else np.nan_to_num(Y), times
        )
        return np.where(missing.reshape(len(values), -1).any(axis=1), np.nan, values.T).T, responses
    are_outputs = missing.ndim == 2 and times is None and not labels_times(Y)
    values, layout = read_numbers_layout(Y, False) if are_outputs else read_wide(Y, times)
    return values.reshape(len(values), *layout.responses().shape), layout.responses()


def _require_no_failed_runs(values: Floats, y: Any) -> None:
    if len(failed := np.flatnonzero(np.isnan(values).all(axis=(1, 2)))):
        raise ValueError(
            f"y contains only NaN in rows {row_labels(y, failed)}. Drop or rerun these runs, and "
            "name those that fail to suggest(..., failed=...)."
        )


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
