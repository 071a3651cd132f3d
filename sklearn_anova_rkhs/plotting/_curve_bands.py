"""Predicted curves with their bands."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._data.responses import labels_times, read_wide
from .._data.tables import as_pandas, as_table, check_numbers
from .._data.times import design_of_rows, read_labels
from .._study.pipelines import own_estimator, unwrap
from .._utils.messages import listed
from .._utils.typing import Floats, Regressor
from ._labels import add_legend, set_label
from ._panels import chosen_outputs, get_axes, place_columns, time_label

_MOST_CURVES = 10


class CurveDisplay:
    """The curves that an estimator predicts at some inputs, each in a band.

    Parameters
    ----------
    times : array-like of shape (n_times,)
    mean, low, high : ndarray of shape (n_curves, n_times)
    labels : sequence of str
        One for each curve.
    output_name : str
    runs : sequence of (curve, times, values), optional
        Observed runs, drawn as dots in the colour of their curve.

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    lines_ : list of Line2D

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.plotting import CurveDisplay
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> display = CurveDisplay.from_estimator(SpaceTimeGPRegressor().fit(X, Y), X[:3], Y[:3])
    """

    def __init__(
        self,
        times: ArrayLike,
        mean: Floats,
        low: Floats,
        high: Floats,
        *,
        labels: Sequence[str],
        output_name: str = "y",
        runs: Sequence[tuple[int, Any, Floats]] = (),
    ) -> None:
        self.times = pd.Index(times)
        self.mean, self.low, self.high = mean, low, high
        self.labels, self.output_name, self.runs = labels, output_name, runs

    @classmethod
    def from_estimator(
        cls,
        estimator: Regressor,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        times: ArrayLike | None = None,
        output: str | int = 0,
        level: float = 0.95,
        include_noise: bool = True,
        ax: Axes | None = None,
    ) -> Self:
        """Draw one curve for each distinct design point in `X`, up to ten.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline or search that ends in one
            One that was fitted to numbers has each output drawn as a time.
        X, y : as for `fit`
            With `y`, its runs are drawn too.
        times : array-like, optional
            By default the fitted times.
        output : str or int, default=0
        level : float, default=0.95
            The probability that a band holds at each time.
        include_noise : bool, default=True
            Whether the band is for one new run, or for the mean response.
        ax : Axes, optional
        """
        model, received = own_estimator(estimator), as_pandas(unwrap(estimator).transform(X))
        layout, table = model.posterior_.layout, as_table(received)
        time_column = None if table.shape[1] == len(model.inputs_.names) else layout.time_position
        curve = design_of_rows(
            table.set_axis(range(table.shape[1]), axis=1), time_column, sort=False
        )
        first = np.unique(curve, return_index=True)[1]
        if len(first) > _MOST_CURVES:
            raise ValueError(
                f"X has {len(first)} distinct design points, and at most {_MOST_CURVES} can be "
                f"told apart. Pass some of its rows, such as {listed(first[:3])}."
            )
        chosen = (
            table.iloc[first] if isinstance(received, pd.DataFrame) else np.asarray(received)[first]
        )
        ends = [(1 - level) / 2, 0.5, (1 + level) / 2]
        if layout.has_times:
            k, times = chosen_outputs(layout.output_names, output)[0], layout.responses(times).times
            name, bands = (
                layout.output_names[k],
                model.predict_quantiles(chosen, ends, times, include_noise),
            )
            fitted_times = layout.labels
        else:  # each output is one time
            k, name, bands = 0, "y", model.predict_quantiles(chosen, ends, None, include_noise)
            if (times := read_labels(layout.output_names if times is None else times)) is None:
                times = pd.Index(layout.output_names)
            fitted_times = times
        if bands.ndim < 4:  # one output after another
            bands = bands.reshape(len(first), -1, np.size(times), 3).swapaxes(1, 2)
        low, mean, high = np.moveaxis(bands[:, :, k], -1, 0)

        runs = []
        if y is not None and time_column is None:
            y = as_pandas(y)
            values, own = read_wide(y, None if labels_times(y) else np.arange(len(fitted_times)))
            at = (
                own.labels
                if labels_times(y) and getattr(model, "times", None) is None
                else fitted_times
            )
            runs = [(c, at, run[:, k]) for c, run in zip(curve, values, strict=True)]
        elif y is not None:
            row_times = layout.axis.labels(table.iloc[:, time_column], "The time column")
            values = check_numbers(y, "y", allow_nan=True).reshape(len(curve), -1)[:, k]
            runs = [(c, row_times[curve == c], values[curve == c]) for c in range(len(first))]
        labels = [f"Row {label}" for label in as_table(X).index[first]]
        return cls(times, mean, low, high, labels=labels, output_name=name, runs=runs).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure.
        """
        ax = get_axes(ax, (7, 4))
        x, order = place_columns(ax, self.times)
        self.lines_ = []
        for mean, low, high in zip(self.mean, self.low, self.high, strict=True):
            self.lines_ += ax.plot(x, mean[order], linewidth=1.8, zorder=3)
            colour = self.lines_[-1].get_color()
            ax.fill_between(x, low[order], high[order], color=colour, alpha=0.2, linewidth=0)
        for curve, times, values in self.runs:
            x, order = place_columns(ax, pd.Index(times))
            colour = self.lines_[curve].get_color()
            ax.plot(x, values[order], ".", color=colour, markersize=2, alpha=0.5, rasterized=True)
        ax.set_xlabel(time_label(self.times))
        set_label(ax.yaxis, self.output_name)
        ax.spines[["top", "right"]].set_visible(False)
        add_legend(ax, self.lines_, self.labels, beside=True)
        self.ax_, self.figure_ = ax, ax.figure
        return self
