"""Fan charts and distributions of outputs, and posteriors of inputs."""

from typing import TYPE_CHECKING, Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtr

from .._utils.typing import Floats
from ._panels import (
    add_legend,
    chosen_outputs,
    get_panels,
    one_or_all,
    place_columns,
    time_label,
    wrapped,
)

if TYPE_CHECKING:
    from ..sensitivity import PropagationResult

_BLUE, _ORANGE = "#0072B2", "#D55E00"
_LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]
_MOST_INPUTS, _MOST_DOTS = 8, 1500


class PropagationDisplay:
    """DOC"""

    def __init__(self, result: "PropagationResult") -> None:
        self.result = result

    def plot(self, ax: Any = None, *, output: str | int | None = None) -> Self:
        """Draw a panel for each output, or for the one `output`, given by name or position."""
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
        add_legend(panels[-1], marks, labels, fontsize="small")
        self.ax_, self.figure_ = one_or_all(panels), panels[0].figure
        return self


class ForecastDisplay:
    """DOC"""

    def __init__(
        self, times: pd.Index | None, output_names: list[str], bands: Floats, observed: Floats
    ) -> None:
        self.times, self.output_names, self.bands, self.observed = (
            times,
            output_names,
            bands,
            observed,
        )

    def plot(self, ax: Any = None, *, output: str | int | None = None) -> Self:
        """Draw a panel for each output, or for the one `output`, given by name or position."""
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
        add_legend(panels[-1], marks, ["Median", "50%", "95%", "Observed"], fontsize="small")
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
    """DOC"""

    def __init__(self, draws: pd.DataFrame, prior: pd.DataFrame) -> None:
        self.draws, self.prior = draws, prior

    def plot(self, ax: Any = None) -> Self:
        """Draw on a square array of axes, or on a new figure."""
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
        if np.size(ax) != n * n:
            raise ValueError(f"`ax` must hold {n} x {n} axes, not {np.size(ax)}.")
        self.ax_, rng = np.reshape(ax, (n, n)), np.random.default_rng(0)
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
            panel.tick_params(labelbottom=i == n - 1, labelleft=j == 0, labelsize="small")
            panel.spines[["top", "right"]].set_visible(False)
            for axis, name, is_outer in (
                (panel.xaxis, x, i == n - 1),
                (panel.yaxis, y, j == 0 < i),
            ):
                axis.set_label_text(wrapped(name, 18) if is_outer else "", fontsize="small")
                if name in levels and (axis is panel.xaxis or i > j):
                    axis.set_ticks(
                        range(len(levels[name])), [wrapped(level, 8) for level in levels[name]]
                    )
        self.figure_ = self.ax_[0, 0].figure
        return self
