"""The map of where PRCC and the total Sobol' index move together."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from ._labels import add_legend
from ._panels import (
    UNDEFINED,
    Panels,
    by_output,
    chosen_outputs,
    draw_cells,
    get_panels,
    one_or_all,
    time_label,
)

if TYPE_CHECKING:
    from ..sensitivity import AgreementResult

_COLOURS = {"Opposite": "#D55E00", "Only one changes": "#F3EEDD", "Agree": "#56A0CE"}
_MOST_OUTLINED = 40


class AgreementDisplay:
    """A plot of the result of `trend_agreement`: a cell for each input and step in time.

    Parameters
    ----------
    result : AgreementResult

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes for several outputs
    figure_ : Figure

    Examples
    --------
    >>> from sklearn_anova_rkhs.plotting import AgreementDisplay
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices, trend_agreement
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> sobol = sobol_indices(SpaceTimeGPRegressor().fit(X, Y))
    >>> result = trend_agreement(sobol, prcc(X, Y))
    >>> display = AgreementDisplay(result).plot()
    """

    def __init__(self, result: "AgreementResult") -> None:
        self.result = result

    def plot(self, ax: Panels = None, *, output: str | int | None = None) -> Self:
        """Draw a panel for each output.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        output : str or int, optional
            The one output to draw, by name or position.
        """
        result = self.result
        outputs, names = chosen_outputs(result.output_names, output), result["names"]
        labels = by_output(result, result["agreement"])
        panels = get_panels(ax, [result.output_names[j] for j in outputs], len(names))
        style: dict[str, Any] = {"cmap": ListedColormap(list(_COLOURS.values()))}
        if labels.shape[1] <= _MOST_OUTLINED:
            style |= {"edgecolors": "white", "linewidth": 0.5}
        for panel, j in zip(panels, outputs, strict=True):
            draw_cells(panel, labels[..., j], result, result.times, vmin=-1.5, vmax=1.5, **style)
            panel.set_xlabel(time_label(result.times))
        shown = dict(reversed(_COLOURS.items()))
        if np.isnan(labels[..., outputs]).any():
            shown["Undefined"] = UNDEFINED
        swatches = [Patch(facecolor=colour, edgecolor="0.6") for colour in shown.values()]
        add_legend(panels[-1], swatches, list(shown), beside=True)
        self.ax_ = one_or_all(panels)
        self.figure_ = panels[0].figure
        return self
