"""Pictures of runs. This module alone imports matplotlib."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text

from .._utils.typing import Floats

_LINE_STYLES = ["-", "--", ":", "-."]
_NARROW = 3.5  # inches
_LEGEND_SHARE, _CHARACTER_WIDTH = 0.4, 0.6  # of the width of the Axes; of the font's size
_LONGEST_TRUE_ASPECT = 10


def plot_lines(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """The legend stands beside the curves, so that it hides none."""
    ax, table = _axes(ax), table.sort_index()
    lines = [
        ax.plot(table.index, table.iloc[:, i], linestyle=_LINE_STYLES[i // 10 % 4])[0]
        for i in range(table.shape[1])
    ]
    style: dict[str, Any] = {
        "frameon": False,
        "handlelength": 1.2,
        "borderpad": 0,
        "labelspacing": 0.3,
    }
    size = _font_size(ax)
    legend = ax.legend(
        lines,
        ["x"] * len(lines),
        fontsize=size,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + len(lines) // 20,
        **style,
    )
    _write(
        legend.get_texts(), table, _LEGEND_SHARE * _inches(ax), n_lines=2 if len(lines) <= 10 else 1
    )
    ax.set_xlabel("time, h")
    return ax


def plot_panels(table: pd.DataFrame, panels: Mapping[str, Sequence[str]]) -> Any:
    """One above the other, at the width of matplotlib's figures."""
    width, height = plt.rcParams["figure.figsize"]
    size = width, max(height, 2.4 * len(panels))
    _, axes = plt.subplots(len(panels), figsize=size, sharex=True, layout="constrained")
    for ax, (unit, names) in zip(axes, panels.items(), strict=True):
        plot_lines(table[list(names)], ax).set_ylabel(unit)
        ax.label_outer()
    return axes


def plot_field(
    values: Floats,
    axes: Mapping[str, Floats],
    title: str,
    ax: Axes | None,
    aspect: float,
    **style: Any,
) -> Axes:
    """Draw a two-axis array, its first axis across the page.

    `aspect` is its true height over its width, or 0 for none. A thin strip is stretched.
    """
    ax, (across, up) = _axes(ax), axes.values()
    mesh = ax.pcolormesh(across, up, np.transpose(values), **style)
    if 1 / _LONGEST_TRUE_ASPECT <= aspect <= _LONGEST_TRUE_ASPECT:
        ax.set_aspect("equal")
    ax.figure.colorbar(mesh, ax=ax)
    ax.set(xlabel=next(iter(axes)), ylabel=list(axes)[1])
    _write([ax.set_title("x", fontsize="medium")], [title], 0.9 * _inches(ax), n_lines=3)
    return ax


def plot_transfers(table: pd.DataFrame, n_shown: int, unit: str, ax: Axes | None) -> Axes:
    """From the columns donor, receiver, metabolite and amount."""
    if ax is None:  # tall enough for a row for each pair
        width, height = plt.rcParams["figure.figsize"]
        height = max(height, 1.8 + 0.13 * n_shown)
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    if table.empty:
        ax.text(0.5, 0.5, "No species fed another", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    amounts = table.pivot(index=["donor", "receiver"], columns="metabolite", values="amount")
    amounts = amounts[amounts.sum().nlargest(n_shown).index]
    amounts = amounts.loc[
        amounts.sum(axis=1).loc[lambda total: total > 0].nlargest(n_shown).index
    ].sort_index()
    most = amounts.max().max()
    norm = LogNorm(min(max(amounts.min().min(), most / 1e3), most / 10), most, clip=True)
    image = ax.imshow(amounts, norm=norm, cmap="Blues", aspect="auto")
    size, room = _font_size(ax), 0.25 * _inches(ax)
    ax.figure.colorbar(image, ax=ax, location="top", label=unit).ax.tick_params(labelsize=size)
    pairs = [
        " \N{RIGHTWARDS ARROW} ".join(_fitted(name, room, size, 1) for name in pair)
        for pair in amounts.index
    ]
    metabolites = [_fitted(name, 0.9, size, 1) for name in amounts]
    ax.set_yticks(range(len(pairs)), pairs, fontsize=size, parse_math=False)
    ax.set_xticks(range(len(metabolites)), metabolites, size=size, rotation=90, parse_math=False)
    return ax


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="compressed")[1] if ax is None else ax


def _font_size(ax: Axes) -> str:
    return "x-small" if _inches(ax) < _NARROW else "small"


def _inches(ax: Axes) -> float:
    return ax.bbox.width / ax.figure.dpi


def _write(texts: Iterable[Text], names: Iterable[Any], inches: float, n_lines: int) -> None:
    for text, name in zip(texts, names, strict=True):
        # "$" and a leading "_" are part of the name.
        text.set(text=_fitted(name, inches, text.get_fontsize(), n_lines), parse_math=False)


def _fitted(name: Any, inches: float, size: float | str, n_lines: int) -> str:
    """Wrap a name. One that is still too long loses its middle: ends tell names apart."""
    points = FontProperties(size=size).get_size_in_points()
    width, name = max(int(72 * inches / (_CHARACTER_WIDTH * points)), 9), str(name)
    # Break after a space or an underscore if there is one, and else anywhere.
    lines = re.findall(rf".{{1,{width}}}$|.{{1,{width - 1}}}[ _]|.{{{width}}}", name)
    if len(lines) > n_lines:
        if len(name) > width * n_lines:
            half = (width * n_lines - 1) // 2
            name = f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[-half:]}"
        lines = [name[start : start + width] for start in range(0, len(name), width)]
    return "\n".join(line.rstrip() for line in lines)
