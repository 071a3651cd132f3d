"""Fan charts and distributions of outputs, and posteriors of inputs."""

from typing import TYPE_CHECKING, Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr

from .._utils.typing import Floats
from ._labels import add_legend, name_ticks, set_label
from ._panels import (
    Panels,
    chosen_outputs,
    get_panels,
    one_or_all,
    place_columns,
    time_label,
)

if TYPE_CHECKING:
    from ..sensitivity import PropagationResult

_BLUE, _ORANGE = "#0072B2", "#D55E00"
_LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]
_MOST_INPUTS, _MOST_DOTS = 8, 1500


class PropagationDisplay:
    """A fan chart of curves, or the cumulative distribution of numbers.

    Parameters
    ----------
    result : PropagationResult

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes for several outputs
    figure_ : Figure

    Examples
    --------
    >>> from sklearn_anova_rkhs.plotting import PropagationDisplay
    >>> from sklearn_anova_rkhs.sensitivity import propagate
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> spread = propagate(lambda X: X[:, 0] + X[:, 1], problem)
    >>> display = PropagationDisplay(spread).plot()
    """

    def __init__(self, result: "PropagationResult") -> None:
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
        responses = self.result.responses
        outputs, times = chosen_outputs(responses.output_names, output), responses.axes.get("time")
        panels = get_panels(
            ax, [responses.output_names[k] for k in outputs], None, share_y=times is None
        )
        levels = np.array(_LEVELS) if times is not None else ndtr(np.linspace(-3, 3, 61))
        table = (
            self.result.quantile(levels)
            .to_numpy()
            .reshape(len(levels), -1, len(responses.output_names), 3)
        )
        for panel, k in zip(panels, outputs, strict=True):
            if times is None:
                estimate, low, high = table[:, 0, k].T
                marks = [
                    *panel.plot(estimate, levels, color=_BLUE),
                    panel.fill_betweenx(levels, low, high, color=_BLUE, alpha=0.2, linewidth=0),
                ]
                labels = ["Estimate", "Its 95% interval"]
                panel.set(xlabel="Value", ylim=(0, 1))
                panels[0].set_ylabel("Cumulative probability")
            else:
                marks, (x, order) = (
                    _draw_fan(panel, times, table[:, :, k, 0].T),
                    place_columns(panel, times),
                )
                marks += panel.plot(
                    x,
                    np.c_[table[0, order, k, 1], table[-1, order, k, 2]],
                    ":",
                    color="0.3",
                    linewidth=0.8,
                )[:1]
                labels = ["Median", "50%", "95%", "With the model's error"]
            panel.spines[["top", "right"]].set_visible(False)
        add_legend(panels[-1], marks, labels, beside=times is not None)
        self.ax_, self.figure_ = one_or_all(panels), panels[0].figure
        return self


class ForecastDisplay:
    """A forecast with the observations, as ``CalibrationResult.plot(kind="forecast")`` draws it.

    Parameters
    ----------
    times : pandas.Index or None
        None for numbers.
    output_names : list of str
    bands : ndarray of shape (n_times, n_outputs, 5)
        The 2.5%, 25%, 50%, 75% and 97.5% quantiles.
    observed : ndarray of shape (n_times, n_outputs)
        NaN where nothing was seen.

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes for several outputs
    figure_ : Figure

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.plotting import ForecastDisplay
    >>> bands = np.array([[[1, 2, 3, 4, 5]]])
    >>> display = ForecastDisplay(None, ["yield"], bands, np.array([[3.5]])).plot()
    """

    def __init__(
        self, times: pd.Index | None, output_names: list[str], bands: Floats, observed: Floats
    ) -> None:
        self.times, self.output_names, self.bands, self.observed = (
            times,
            output_names,
            bands,
            observed,
        )

    def plot(self, ax: Panels = None, *, output: str | int | None = None) -> Self:
        """Draw a panel for each output.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        output : str or int, optional
            The one output to draw, by name or position.
        """
        outputs = chosen_outputs(self.output_names, output)
        panels = get_panels(ax, [self.output_names[k] for k in outputs], None, share_y=False)
        for panel, k in zip(panels, outputs, strict=True):
            if self.times is None:
                low, lower, median, upper, high = self.bands[0, k]
                marks: list[Any] = [panel.hlines(median, -0.3, 0.3, _BLUE)]
                marks += [
                    panel.bar(0, top - bottom, 0.6, bottom, color=_BLUE, alpha=alpha)
                    for bottom, top, alpha in ((lower, upper, 0.35), (low, high, 0.15))
                ]
                x, order = np.zeros(1), [0]
                panel.set(xticks=[], xlim=(-1, 1))
                panel.use_sticky_edges = False
            else:
                marks, (x, order) = (
                    _draw_fan(panel, self.times, self.bands[:, k]),
                    place_columns(panel, self.times),
                )
            marks += panel.plot(x, self.observed[order, k], "o", color=_ORANGE, markersize=3)
            panel.spines[["top", "right"]].set_visible(False)
        add_legend(panels[-1], marks, ["Median", "50%", "95%", "Observed"])
        self.ax_, self.figure_ = one_or_all(panels), panels[0].figure
        return self


def _draw_fan(ax: Axes, times: pd.Index, bands: Floats) -> list[Any]:
    x, order = place_columns(ax, times)
    low, lower, median, upper, high = bands[order].T
    ax.set_xlabel(time_label(times))
    fills = [
        ax.fill_between(x, *ends, color=_BLUE, alpha=alpha, linewidth=0)
        for *ends, alpha in ((lower, upper, 0.35), (low, high, 0.15))
    ]
    return [*ax.plot(x, median, color=_BLUE), *fills]


class PairsDisplay:
    """Draws of the inputs in pairs, with each one's histogram over its prior's.

    Of more than eight inputs, it shows those that narrowed the most.

    Parameters
    ----------
    draws, prior : DataFrame of shape (n_draws, n_inputs)

    Attributes
    ----------
    ax_ : ndarray of Axes, of shape (n_shown, n_shown)
    figure_ : Figure

    Examples
    --------
    >>> from sklearn_anova_rkhs.design import initial_design
    >>> from sklearn_anova_rkhs.plotting import PairsDisplay
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> prior = initial_design(problem, 200)
    >>> display = PairsDisplay(prior[prior["a"] < prior["b"]], prior).plot()
    """

    def __init__(self, draws: pd.DataFrame, prior: pd.DataFrame) -> None:
        self.draws, self.prior = draws, prior

    def plot(self, ax: Panels = None) -> Self:
        """Draw the inputs in pairs.

        Parameters
        ----------
        ax : square array of Axes, optional
            By default a new figure.
        """
        both = pd.concat([self.draws, self.prior], ignore_index=True).loc[
            :, self.prior.nunique() > 1
        ]
        levels = {
            name: sorted(own.unique()) for name, own in both.items() if own.dtype.kind not in "iuf"
        }
        codes = both.assign(
            **{name: both[name].map(own.index) for name, own in levels.items()}
        ).astype(float)
        draws, prior = codes[: len(self.draws)], codes[len(self.draws) :]
        kept = (draws.std() / prior.std()).fillna(0).nsmallest(_MOST_INPUTS).index
        names, n = [name for name in codes if name in kept], len(kept)
        if ax is None:
            ax = plt.subplots(
                n, n, figsize=(1 + 1.7 * n, 0.8 + 1.7 * n), layout="constrained", squeeze=False
            )[1]
        if (panels := np.array(ax)).size != n * n:
            raise ValueError(f"`ax` must hold {n} x {n} axes, not {panels.size}.")
        self.ax_, rng = panels.reshape(n, n), np.random.default_rng(0)
        dots = draws.sample(min(len(draws), _MOST_DOTS), random_state=0)
        bins = {}
        for name in names:
            low, high = (
                min(prior[name].quantile(0.001), draws[name].min()),
                max(prior[name].quantile(0.999), draws[name].max()),
            )
            is_discrete = both[name].dtype.kind != "f" and high - low < 40
            bins[name] = (
                np.arange(low - 0.5, high + 1) if is_discrete else np.linspace(low, high, 41)
            )
            dots[name] += is_discrete * rng.uniform(-0.3, 0.3, len(dots))
        for (i, j), panel in np.ndenumerate(self.ax_):
            x, y = names[j], names[i]
            panel.set_visible(j <= i)
            if i == j:
                panel.hist(prior[x], bins[x], density=True, color="0.85")
                panel.hist(draws[x], bins[x], density=len(draws) > 0, color=_BLUE, alpha=0.8)
                panel.set_yticks([])
            elif j < i:
                panel.scatter(
                    dots[x], dots[y], s=3, color=_BLUE, alpha=0.25, linewidth=0, rasterized=True
                )
                panel.set_ylim(*bins[y][[0, -1]])
            panel.set_xlim(*bins[x][[0, -1]])
            panel.tick_params(labelbottom=i == n - 1, labelleft=j == 0, labelsize="x-small")
            panel.spines[["top", "right"]].set_visible(False)
            for axis, name, is_outer in (
                (panel.xaxis, x, i == n - 1),
                (panel.yaxis, y, j == 0 < i),
            ):
                set_label(axis, name if is_outer else "")
                if name in levels and (axis is panel.xaxis or i > j):
                    name_ticks(axis, range(len(levels[name])), levels[name])
                elif axis is panel.xaxis or i > j:
                    axis.set_major_locator(MaxNLocator(2, integer=both[name].dtype.kind != "f"))
        self.figure_ = self.ax_[0, 0].figure
        return self
