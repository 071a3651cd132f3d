"""Bars, curves over time and heatmaps of Sobol' indices or PRCC."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm

from .._study.subject import Model
from .._utils.typing import Floats, Problem
from ..sensitivity._results import SensitivityResult, VarianceResult
from ..sensitivity._sobol import sobol_indices
from ._labels import add_legend, with_scale
from ._panels import (
    Panels,
    by_output,
    chosen_outputs,
    draw_cells,
    get_panels,
    name_rows,
    one_or_all,
    place_columns,
    time_label,
)

_TITLES = {
    "S1": "First-order index",
    "ST": "Total index",
    "Shapley": "Shapley effect",
    "PRCC": "PRCC",
    "p_value": "p-value",
}
# Okabe and Ito's colours, which stay distinct with colour blindness; their yellow is darkened.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933"]
_BAR_COLOURS = {"S1": "#56B4E9", "ST": "#0072B2"}
_MOST_BAR_PANELS = 3
_MOST_MARKERS = 15
_SLIGHT = 0.02


class SensitivityDisplay:
    """A plot of the result of `sobol_indices`, `shapley_effects` or `prcc`.

    Parameters
    ----------
    result : SobolResult, ShapleyResult or PRCCResult

    Attributes
    ----------
    ax_ : Axes, or ndarray of Axes for several outputs
    figure_ : Figure

    Examples
    --------
    >>> from sklearn_anova_rkhs.plotting import SensitivityDisplay
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> display = SensitivityDisplay.from_estimator(lambda X: X[:, 0] * X[:, 1], problem)
    """

    def __init__(self, result: SensitivityResult) -> None:
        self.result = result

    @classmethod
    def from_estimator(
        cls, estimator: Model, problem: Problem | None = None, *, ax: Panels = None, **options: Any
    ) -> Self:
        """Plot ``sobol_indices(estimator, problem)``.

        Parameters
        ----------
        estimator, problem
            As in `sobol_indices`.
        ax, **options
            As in `plot`.
        """
        return cls(sobol_indices(estimator, problem)).plot(ax, **options)

    def plot(
        self,
        ax: Panels = None,
        *,
        kind: Literal["auto", "bars", "curves", "heatmap"] = "auto",
        index: Literal["S1", "ST", "Shapley", "PRCC", "p_value"] | None = None,
        output: str | int | None = None,
    ) -> Self:
        """Draw the result, with a panel for each output.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
        kind : {"auto", "bars", "curves", "heatmap"}
            Bars and curves show 95% intervals. Curves name the eight inputs that matter most.
            Bars of Sobol' indices over time show `aggregate()`. "auto" is curves over time,
            a heatmap for many outputs without time, and otherwise bars.
        index : {"S1", "ST", "Shapley", "PRCC", "p_value"}, optional
            By default "ST" or "PRCC"; bars show "S1" beside "ST".
        output : str or int, optional
            The one output to draw.
        """
        result = self.result
        keys = [key for key in _TITLES if key in result]
        if index is not None and index not in keys:
            raise ValueError(f"index must be one of {keys}, not {index!r}.")
        outputs = chosen_outputs(result.output_names, output)
        timed = "time" in result.responses.axes
        if kind == "auto":
            room = _MOST_BAR_PANELS if ax is None else np.array(ax).size
            kind = "curves" if timed else "bars" if len(outputs) <= room else "heatmap"
        key = index or next(key for key in ("ST", "Shapley", "PRCC") if key in result)
        if kind == "bars":
            panels = self._bars(ax, outputs, ["S1", "ST"] if key == "ST" and not index else [key])
        elif kind == "curves" and timed:
            panels = self._curves(ax, outputs, key)
        elif kind == "heatmap":
            panels = self._heatmap(ax, outputs, key)
        else:
            kinds = "'bars', 'curves' or 'heatmap'" if timed else "'bars' or 'heatmap'"
            raise ValueError(f"For this result, kind must be {kinds}, not {kind!r}.")
        self.ax_ = one_or_all(panels)
        self.figure_ = panels[0].figure
        return self

    def _panels(self, ax: Any, outputs: list[int], n_rows: int | None) -> list[Axes]:
        return get_panels(ax, [self.result.output_names[j] for j in outputs], n_rows)

    def _bars(self, ax: Any, outputs: list[int], keys: list[str]) -> list[Axes]:
        result = self.result
        if "time" in result.responses.axes:
            if not isinstance(result, VarianceResult):
                raise ValueError("Over time this result has no bars. Use 'curves' or 'heatmap'.")
            result = result.aggregate()
        rows, thickness = np.arange(len(result["names"])), 0.8 / len(keys)
        panels = self._panels(ax, outputs, len(rows))
        for panel, j in zip(panels, outputs, strict=True):
            bars = []
            for slot, key in enumerate(keys):
                value, low, high = _with_interval(result, key)[:, :, 0, j]
                y = rows - 0.4 + thickness * (slot + 0.5)
                bars.append(panel.barh(y, value, thickness, color=_BAR_COLOURS.get(key, "#56B4E9")))
                panel.hlines(y, low, high, color="0.1", linewidth=1)
            panel.axvline(0, color="0.3", linewidth=0.8)
            panel.set_xlabel(
                with_scale(_TITLES[keys[0]] if len(keys) == 1 else "Sobol' index", result.scale)
            )
            panel.set_xlim(*((-1, 1) if keys == ["PRCC"] else (0, None)))
            panel.spines[["top", "right"]].set_visible(False)
            name_rows(panel, result["names"])
        if len(keys) > 1:
            add_legend(panels[-1], bars, ["First order", "Total"])
        return panels

    def _curves(self, ax: Any, outputs: list[int], key: str) -> list[Axes]:
        result = self.result
        table = _with_interval(result, key)[..., outputs]
        size = np.nan_to_num(1 - table[0] if key == "p_value" else np.abs(table[0]))
        peak = size.max(axis=(1, 2))
        ranked = np.arange(len(peak))  # a few inputs keep their colours from plot to plot
        if len(ranked) > len(_COLOURS):
            ranked = np.argsort(-(peak + size.mean(axis=1).max(axis=1)), kind="stable")
            ranked = ranked[peak[ranked] > _SLIGHT][: len(_COLOURS)]
        others = np.setdiff1d(np.arange(len(peak)), ranked)
        panels = self._panels(ax, outputs, None)
        for j, panel in enumerate(panels):
            x, order = place_columns(panel, result.times)
            value, low, high = table[..., j][:, :, order]
            style: Any = {"marker": "o", "markersize": 3} if len(x) <= _MOST_MARKERS else {}
            grey = panel.plot(x, value[others].T, color="0.7", linewidth=0.7) if len(others) else []
            lines = []
            for a, colour in zip(ranked, _COLOURS, strict=False):
                panel.fill_between(x, low[a], high[a], color=colour, alpha=0.18, linewidth=0)
                lines += panel.plot(x, value[a], color=colour, **style)
            panel.set_xlabel(time_label(result.times))
            panel.set_ylim((-1.02, 1.02) if key == "PRCC" else (0, 1.02))
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].set_ylabel(with_scale(_TITLES[key], result.scale))
        labels = [result["names"][a] for a in ranked] + [f"{len(others)} more"] * len(grey[:1])
        add_legend(panels[-1], lines + grey[:1], labels, beside=True)
        return panels

    def _heatmap(self, ax: Any, outputs: list[int], key: str) -> list[Axes]:
        result = self.result
        names, values = result["names"], by_output(result, result[key])[..., outputs]
        if "time" in result.responses.axes:
            panels = self._panels(ax, outputs, len(names))
            columns, label = result.times, time_label(result.times)
        else:
            panels, values = get_panels(ax, ["y"], len(names)), values.transpose(0, 2, 1)
            columns, label = pd.Index(result.output_names)[outputs], "Output"
        top = np.nan_to_num(np.abs(values)).max() or 1.0
        # On a square-root scale an index of 0.02 can be told from 0.
        style: Any = {"cmap": "Blues", "norm": PowerNorm(0.5, 0, top)}
        if key == "PRCC":
            style = {"cmap": "RdBu_r", "norm": Normalize(-top, top)}
        for j, panel in enumerate(panels):
            mesh = draw_cells(panel, values[..., j], result, columns, **style)
            panel.set_xlabel(label)
        panels[0].figure.colorbar(
            mesh, ax=panels, label=with_scale(_TITLES[key], result.scale), aspect=30, pad=0.02
        )
        return panels


def _with_interval(result: SensitivityResult, key: str) -> Floats:
    """(3, inputs, times, outputs): the value, and the two ends of its interval."""
    value, reach = result[key], result.get(f"{key}_conf", 0)
    ends = result.interval if key == "PRCC" else np.clip([value - reach, value + reach], 0, 1)
    return np.array([by_output(result, values) for values in (value, *ends)])
