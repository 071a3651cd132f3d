"""The result of one run on a grid."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._space.grid import Grid
from .._utils.summary import Summarised, summary_table
from .._utils.typing import Floats
from .._utils.validation import check_known, non_negative
from .._utils.version import Versioned

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GridRun(Summarised, Versioned):
    """What `Community.simulate_grid` returns: states in space and time.

    ``run["glucose"]`` has the shape ``(times, *grid.shape)``.

    Attributes
    ----------
    grid : Grid
    times : ndarray of shape (times,)
    states : list of str
    values : ndarray of shape (times, x, states) or (times, x, y, states)
        0 in barriers.
    redone : list of str
        As in `Run`.

    Examples
    --------
    >>> from dfba_models import Grid, GutModel
    >>> run = GutModel().simulate_grid(Grid(4, 10.0, diffusion=0.1), 5)
    >>> run["glucose"].shape, run.mean().shape
    ((6, 4), (6, 17))
    """

    def __init__(
        self,
        grid: Grid,
        times: Floats,
        states: list[str],
        values: Floats,
        species: list[str],
        redone: list[str],
    ) -> None:
        self.grid, self.times, self.states, self.values = grid, times, states, values
        self._species, self.redone = species, redone

    def __getitem__(self, state: str) -> Floats:
        check_known([state], self.states, "state")
        return self.values[..., self.states.index(state)]

    def mean(self) -> pd.DataFrame:
        """Return each state's mean over the cells that are not barriers.

        Returns
        -------
        DataFrame of shape (times, states)
        """
        totals = self.values.reshape(len(self.times), -1, len(self.states)).sum(axis=1)
        means = totals / (~self.grid.barriers).sum()
        return pd.DataFrame(means, pd.Index(self.times, name="time"), self.states)

    def to_frame(self) -> pd.DataFrame:
        """Return the states, with one row for each time and cell.

        Returns
        -------
        DataFrame of shape (times * cells, states)
        """
        axes = {"time": self.times} | self._centres()
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        return pd.DataFrame(self.values.reshape(len(index), -1), index, self.states, copy=True)

    def plot(
        self, state: str, *, time: float | None = None, ax: "Axes | None" = None, **style: object
    ) -> "Axes":
        """Draw a state over x and time, averaged over y; or over x and y at one time.

        Parameters
        ----------
        state : str
        time : float, optional
            The nearest one is shown, with x and y to scale unless one is over ten times the other.
        ax : matplotlib Axes, optional
        **style
            For matplotlib's ``pcolormesh``.

        Returns
        -------
        Axes
        """
        from .plots import plot_field

        grid, centres = self.grid, self._centres()
        values = np.ma.masked_array(self[state], np.broadcast_to(grid.barriers, self[state].shape))
        values = values.reshape(-1, *grid.plane)
        if time is None:
            order = np.argsort(self.times)
            axes = {"x": centres["x"], "time, h": self.times[order]}
            return plot_field(values[order].mean(axis=2).T, axes, state, ax, 0, **style)
        if "y" not in centres:
            raise ValueError("A line's picture shows all times: leave `time` out.")
        if non_negative(time, "time") > 1.01 * self.times.max():
            raise ValueError(f"time is {time!r}, but the run ends at {self.times.max():g} h.")
        row = np.abs(self.times - time).argmin()
        title = f"{state} at {self.times[row]:g} h"
        return plot_field(values[row], centres, title, ax, grid.size[1] / grid.size[0], **style)

    def _centres(self) -> dict[str, Floats]:
        x, y = self.grid.x, self.grid.y
        return {"x": x} if x.ndim == 1 else {"x": x[:, 0], "y": y[0]}

    def _summary(self) -> tuple[str, pd.DataFrame]:
        title = f"Run on {' x '.join(map(str, self.grid.shape))} cells to {self.times.max():g} h"
        title += f", redone with the exact fluxes of {self.redone}" * bool(self.redone)
        return f"{title}; means over the cells", summary_table(self.mean(), self._species)
