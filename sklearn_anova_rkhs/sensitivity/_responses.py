"""The times and outputs that label a table of responses."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._typing import Bools, Floats
from .._validation import check_numbers, listed
from ..gp._layout import read_wide
from ..time_labels import read_labels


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


def read_responses(Y: Any, times: Any = None, name: str = "Y") -> tuple[Floats, Responses]:
    """Finite values of shape (runs, *shape), and their labels, read as the GP reads them.

    Columns that are not labelled by times, with no `times`, are outputs.
    """
    values = check_numbers(Y, name)
    columns = Y.columns if isinstance(Y, pd.DataFrame) else None
    timed = columns is not None and (columns.nlevels > 1 or read_labels(columns) is not None)
    if values.ndim == 2 and times is None and not timed:
        labels = (f"y{j}" for j in range(values.shape[1])) if columns is None else columns
        return values, Responses(values.shape[1:], None, [str(label) for label in labels])
    values, layout = read_wide(Y, times)
    shape = layout.shape(values.shape[1])
    times = pd.Index(layout.labels) if layout.has_times else None
    return values.reshape(len(values), *shape), Responses(shape, times, layout.output_names)
