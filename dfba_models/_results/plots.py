"""Pictures of runs. This module alone imports matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._utils.typing import Floats

_LINE_STYLES = ["-", "--", ":", "-."]


def plot_lines(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    table = table.sort_index()
    lines = [
        ax.plot(table.index, table[name], linestyle=_LINE_STYLES[i // 10 % 4])[0]
        for i, name in enumerate(table)
    ]
    legend = ax.legend(lines, ["x"] * len(lines), fontsize="small", ncols=1 + len(lines) // 16)
    for text, name in zip(legend.get_texts(), table, strict=True):
        text.set(text=name, parse_math=False)  # "$" and a leading "_" are part of the name
    ax.set_xlabel("time, h")
    return ax


def plot_panels(table: pd.DataFrame, panels: Mapping[str, Sequence[str]]) -> Any:
    _, axes = plt.subplots(1, len(panels), figsize=(5 * len(panels), 3.8), layout="constrained")
    for ax, (unit, names) in zip(axes, panels.items(), strict=True):
        plot_lines(table[list(names)], ax).set_ylabel(unit)
    return axes


def plot_field(
    values: Floats, axes: Mapping[str, Floats], title: str, ax: Axes | None, **style: Any
) -> Axes:
    """Draw a two-axis array, its first axis across the page."""
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    across, up = axes.values()
    mesh = ax.pcolormesh(across, up, np.transpose(values), shading="nearest", **style)
    ax.figure.colorbar(mesh, ax=ax)
    ax.set(xlabel=next(iter(axes)), ylabel=list(axes)[1])
    ax.set_title(title, parse_math=False)
    return ax
