"""The result of one run on a grid."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._space.grid import Grid
from .._utils.typing import Floats
from .._utils.validation import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class GridRun:
    """States in space and time. ``run["glucose"]`` has the shape (times, *grid.shape).

    Attributes
    ----------
    grid : Grid
    times : ndarray of shape (times,)
    states : list of str
    values : ndarray of shape (times, *grid.shape, states)
    """

    grid: Grid
    times: Floats
    states: list[str]
    values: Floats

    def __repr__(self) -> str:
        return f"<GridRun of {self.states}, {len(self.times)} times, {self.grid.shape} cells>"

    def __getitem__(self, state: str) -> Floats:
        check_known([state], self.states, "state")
        return self.values[..., self.states.index(state)]

    def mean(self) -> pd.DataFrame:
        """Each state's mean over the cells, with one row for each time."""
        means = self.values.reshape(len(self.times), -1, len(self.states)).mean(axis=1)
        return pd.DataFrame(means, pd.Index(self.times, name="time"), self.states)

    def to_frame(self) -> pd.DataFrame:
        """The states, with one row for each time and cell."""
        axes = {"time": self.times} | self._centres()
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        return pd.DataFrame(self.values.reshape(len(index), -1), index, self.states, copy=True)

    def plot(
        self, state: str, *, time: float | None = None, ax: "Axes | None" = None, **style: Any
    ) -> "Axes":
        """Draw a state over x and time, averaged over y; or over x and y at the nearest `time`.

        `style` goes to matplotlib's ``pcolormesh``.
        """
        from .plots import plot_field

        values, centres = self[state].reshape(-1, *self.grid.plane), self._centres()
        if time is None:
            order = np.argsort(self.times)
            axes = {"x": centres["x"], "time, h": self.times[order]}
            return plot_field(values[order].mean(axis=2).T, axes, state, ax, **style)
        if "y" not in centres:
            raise ValueError("A line's picture shows all times: leave `time` out.")
        row = np.abs(self.times - time).argmin()
        return plot_field(values[row], centres, f"{state} at {self.times[row]:g} h", ax, **style)

    def _centres(self) -> dict[str, Floats]:
        x, y = self.grid.x, self.grid.y
        return {"x": x} if x.ndim == 1 else {"x": x[:, 0], "y": y[0]}
