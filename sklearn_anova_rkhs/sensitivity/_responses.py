"""The times and outputs that label a table of responses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._typing import Bools, Floats
from .._validation import check_numbers, listed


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
        return listed(
            repr(name) + ("" if times is None or row.all() else f" at times {listed(times[row])}")
            for name, row in zip(self.output_names, table, strict=True)
            if row.any()
        )


def read_responses(Y: Any, times: Any = None, name: str = "Y") -> tuple[Floats, Responses]:
    """Finite values of shape (runs, *shape), and their labels."""
    values = check_numbers(Y, name)
    if values.ndim > 3:
        raise ValueError(f"{name} has shape {values.shape}; at most (runs, times, outputs) fits.")
    labels: Any = None
    names = [str(Y.name)] if isinstance(Y, pd.Series) and Y.name is not None else ["y"]
    if isinstance(Y, pd.DataFrame) and Y.columns.nlevels == 2:
        outputs, labels = Y.columns.unique(0), Y.columns.unique(1)
        grid = pd.MultiIndex.from_product([outputs, labels])
        if Y.columns.has_duplicates or len(grid) != len(Y.columns):
            raise ValueError(f"{name} must have each of its (output, time) columns exactly once.")
        values = values[:, Y.columns.get_indexer(grid)].reshape(len(Y), len(outputs), -1)
        values, names = values.transpose(0, 2, 1), [str(output) for output in outputs]
        labels = labels if (read := _as_times(labels)) is None else read
    elif values.ndim == 3:
        labels, names = range(values.shape[1]), [f"y{j}" for j in range(values.shape[2])]
    elif values.ndim == 2 and times is None:
        names = [f"y{j}" for j in range(values.shape[1])]
        if isinstance(Y, pd.DataFrame):
            labels = _as_times(Y.columns)
            names = [str(column) for column in Y.columns] if labels is None else ["y"]
    if times is not None:
        labels = np.atleast_1d(times)
        if len(labels) != (n_times := values.shape[1] if values.ndim > 1 else 1):
            raise ValueError(f"`times` has {len(labels)} entries, but {name} has {n_times} times.")
    return values, Responses(values.shape[1:], None if labels is None else pd.Index(labels), names)


def _as_times(labels: pd.Index) -> pd.Index | None:
    try:
        return labels if labels.dtype.kind in "mM" else pd.to_numeric(labels)
    except (TypeError, ValueError):
        return None
