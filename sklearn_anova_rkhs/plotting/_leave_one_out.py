"""How a SpaceTimeGPRegressor predicts the design points that it is not shown."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from .._utils.typing import Floats
from ..sensitivity._pipelines import unwrap
from ._panels import chosen_outputs, get_axes, literal

_MOST_DOTS = 5000


class LeaveOneOutDisplay:
    """Leave-one-out predictions against the runs, or their residuals against a normal law.

    Parameters
    ----------
    observed, predicted, residuals : ndarray, all of one shape
        NaN is left out. Residuals are standardised.
    output_name : str

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    scatter_ : PathCollection
        At most 5,000 dots, evenly thinned.
    """

    def __init__(
        self, observed: Floats, predicted: Floats, residuals: Floats, *, output_name: str = "y"
    ) -> None:
        self.observed, self.predicted, self.residuals = observed, predicted, residuals
        self.output_name = output_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        kind: str = "predicted",
        output: str | int = 0,
        ax: Axes | None = None,
    ) -> Self:
        """Plot one output of a fitted `SpaceTimeGPRegressor`, or of a Pipeline or search of one."""
        model = unwrap(estimator).final
        check_is_fitted(model, "outputs_")
        k, rows = chosen_outputs(model.output_names_, output)[0], model.held_out_
        tables = (table[..., k] for table in (rows.observed, rows.mean, rows.residuals))
        return cls(*tables, output_name=model.output_names_[k]).plot(ax, kind=kind)

    def plot(self, ax: Axes | None = None, *, kind: str = "predicted") -> Self:
        """Draw on `ax`, or on a new figure.

        Parameters
        ----------
        kind : {"predicted", "quantiles"}
            Predicted against observed values, or a normal quantile plot of the residuals. Dots
            on the diagonal show right predictions in the first, and right intervals in the second.
        """
        if kind == "predicted":
            known = ~np.isnan(self.observed + self.predicted)
            order = np.argsort(self.observed[known])
            x, y = self.observed[known][order], self.predicted[known][order]
            labels = "Observed", "Predicted without its design point"
        elif kind == "quantiles":
            y = np.sort(self.residuals[~np.isnan(self.residuals)])
            x = ndtri((np.arange(len(y)) + 0.5) / len(y))
            labels = "Normal quantile", "Standardised residual"
        else:
            raise ValueError(f"kind must be 'predicted' or 'quantiles', not {kind!r}.")
        shown = np.linspace(0, len(x) - 1, min(len(x), _MOST_DOTS)).astype(np.int64)
        ax = get_axes(ax, (4.6, 4.4))
        self.scatter_ = ax.scatter(x[shown], y[shown], s=7, alpha=0.5, lw=0, rasterized=True)
        middle = np.median(x) if len(x) else 0
        ax.axline((middle, middle), slope=1, color="0.3", linewidth=0.8)
        title = "" if self.output_name == "y" else literal(self.output_name)
        ax.set(xlabel=labels[0], ylabel=labels[1], title=title)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
