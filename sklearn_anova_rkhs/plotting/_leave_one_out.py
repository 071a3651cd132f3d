"""How an estimator predicts the design points that it is not shown."""

from typing import Literal, Self, TypeAlias, get_args

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from .._core.validation import held_out_rows
from .._study.pipelines import own_estimator
from .._utils.options import require_choice
from .._utils.typing import Floats, Regressor
from ._labels import set_label, set_title
from ._panels import chosen_outputs, get_axes

Kind: TypeAlias = Literal["predicted", "quantiles", "residuals"]

_MOST_DOTS = 5000


class LeaveOneOutDisplay:
    """Held-out predictions against the runs, or their residuals against a normal law.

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

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.plotting import LeaveOneOutDisplay
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> gp = SpaceTimeGPRegressor().fit(X, Y)
    >>> display = LeaveOneOutDisplay.from_estimator(gp, kind="residuals")
    """

    def __init__(
        self, observed: Floats, predicted: Floats, residuals: Floats, *, output_name: str = "y"
    ) -> None:
        self.observed, self.predicted, self.residuals = observed, predicted, residuals
        self.output_name = output_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Regressor,
        *,
        kind: Kind = "predicted",
        output: str | int = 0,
        ax: Axes | None = None,
    ) -> Self:
        """Plot one output's held-out runs.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline or search that ends in one
        output : str or int
            By name or position.
        ax, kind
            As in `plot`.
        """
        model = own_estimator(estimator)
        k = chosen_outputs(model.output_names_, output)[0]
        tables = (table[..., k] for table in held_out_rows(model.posterior_, model._data))
        return cls(*tables, output_name=model.output_names_[k]).plot(ax, kind=kind)

    def plot(self, ax: Axes | None = None, *, kind: Kind = "predicted") -> Self:
        """Draw the held-out runs.

        Parameters
        ----------
        ax : Axes, optional
            By default a new figure.
        kind : {"predicted", "quantiles", "residuals"}
            Predicted against observed values, a normal quantile plot of the residuals, or the
            residuals against the observed values, where 95% should lie between the dotted lines.
        """
        require_choice("kind", kind, get_args(Kind))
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
            known = ~np.isnan(self.residuals)
            order = np.argsort(self.observed[known])
            x, y = self.observed[known][order], self.residuals[known][order]
            labels = "Observed", "Standardised residual"
        shown = np.linspace(0, len(x) - 1, min(len(x), _MOST_DOTS)).astype(np.int64)
        ax = get_axes(ax, (4.6, 4.4))
        self.scatter_ = ax.scatter(x[shown], y[shown], s=7, alpha=0.5, lw=0, rasterized=True)
        middle = np.median(x) if len(x) else 0
        if kind == "residuals":
            ax.hlines(
                [-1.96, 0, 1.96],
                0,
                1,
                "0.3",
                ":",
                linewidth=0.8,
                transform=ax.get_yaxis_transform(),
            )
        else:
            ax.axline((middle, middle), slope=1, color="0.3", linewidth=0.8)
        ax.set_xlabel(labels[0])
        set_label(ax.yaxis, labels[1])
        set_title(ax, "" if self.output_name == "y" else self.output_name)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
