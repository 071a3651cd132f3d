"""What the Displays share: axes, a panel for each output, and times along an axis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.dates import ConciseDateFormatter
from numpy.typing import NDArray

from .._utils.messages import listed, position_of
from .._utils.typing import Floats
from ._labels import name_ticks, set_title

if TYPE_CHECKING:
    from ..sensitivity._results import SensitivityResult

Panels: TypeAlias = Axes | Sequence[Axes] | NDArray[np.object_] | None

MOST_PANELS = 12
UNDEFINED = "0.75"
_PANELS_ACROSS = 3
_MOST_TICKS = 25
_ROW_INCHES = 0.2


def get_axes(ax: Axes | None, figsize: tuple[float, float] | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    return plt.subplots(figsize=figsize, layout="constrained")[1] if ax is None else ax


def chosen_outputs(names: list[str], output: Any) -> list[int]:
    """The positions of the outputs to draw: all, or one given by name or position."""
    return list(range(len(names))) if output is None else [position_of(output, names, "output")]


def by_output(result: "SensitivityResult", values: Floats) -> Floats:
    """`values` as (inputs, times, outputs)."""
    return values.reshape(len(values), -1, len(result.output_names))


def get_panels(ax: Any, titles: list[str], n_rows: int | None, share_y: bool = True) -> list[Axes]:
    """The given axes, or those of a new figure with room for `n_rows` named rows."""
    if ax is None and len(titles) <= MOST_PANELS:
        across = min(len(titles), _PANELS_ACROSS)
        down = -(-len(titles) // across)
        height = 3.6 if n_rows is None else max(2.6, 1.3 + _ROW_INCHES * min(n_rows, 150))
        size = (2.4 + 4.2 * across, height * down)
        figure = plt.figure(figsize=size, layout="constrained")
        ax = figure.subplots(down, across, sharey=share_y, squeeze=False).ravel()
        for unused in ax[len(titles) :]:
            unused.remove()
        ax = ax[: len(titles)]
    panels = [] if ax is None else list(np.ravel(ax))
    if len(panels) != len(titles):
        raise ValueError(
            f"There are {len(titles)} outputs to draw ({listed(titles)}). Choose one with "
            "`output`, or pass as `ax` one axes for each."
        )
    for panel, title in zip(panels, titles, strict=True):
        if title != "y":
            set_title(panel, title)
    return panels


def one_or_all(panels: list[Axes]) -> Any:
    return panels[0] if len(panels) == 1 else np.array(panels)


def name_rows(ax: Axes, names: list[str]) -> None:
    """Name the rows from the top down."""
    name_ticks(ax.yaxis, range(len(names)), names)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.5, -0.5)


def place_columns(ax: Axes, labels: pd.Index) -> tuple[Any, Any]:
    """Increasing positions along the x axis, and the order that puts columns there."""
    if labels.dtype.kind == "m":
        labels = labels / pd.Timedelta(days=1)
    if labels.dtype.kind not in "iufM":
        shown = range(0, len(labels), -(-len(labels) // _MOST_TICKS))
        name_ticks(ax.xaxis, shown, labels[shown])
        return np.arange(len(labels)), np.arange(len(labels))
    order = labels.argsort()
    if labels.dtype.kind == "M":
        ax.xaxis_date(labels.tz)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), labels.tz))
    return np.asarray(ax.convert_xunits(labels[order])), order


def draw_cells(
    ax: Axes, values: Floats, result: "SensitivityResult", columns: pd.Index, **style: Any
) -> QuadMesh:
    """A row of coloured cells for each input. Undefined cells are grey."""
    names = result["names"]
    x, order = place_columns(ax, columns)
    if result.edges is None:
        half = np.diff(x) / 2 if len(x) > 1 else np.array([0.5])
        edges = np.concatenate([[x[0] - half[0]], x[:-1] + half[: len(x) - 1], [x[-1] + half[-1]]])
    else:
        edges = place_columns(ax, result.edges)[0]
    mesh = ax.pcolormesh(
        edges, np.arange(len(names) + 1) - 0.5, values[:, order], rasterized=True, **style
    )
    ax.set_facecolor(UNDEFINED)
    name_rows(ax, names)
    return mesh


def time_label(times: pd.Index) -> str:
    """What to write under an axis of these times."""
    return "Time, days" if times.dtype.kind == "m" else "Time"
