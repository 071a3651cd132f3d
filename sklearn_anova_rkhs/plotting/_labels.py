"""Users' text, shown as typed, in the room that a panel has for it."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.legend import Legend

_LETTER, _LINE = 0.56, 1.25  # a letter's width and a line's height, in type sizes
_SMALLEST = 6
_SIDE, _WIDEST_SIDE = 0.4, 130  # of a panel's width, and in points, for names beside it


def fit_texts(texts: Sequence[Any], width: float, height: float) -> tuple[list[str], float]:
    """Break each into lines, in the largest type with which all fit a box of these points.

    What the smallest type cannot fit loses its middle, since names often differ at their ends.
    """
    largest = plt.rcParams["font.size"]
    smallest = float(np.clip(height / _LINE, 3, min(_SMALLEST, largest)))
    for size in [*np.arange(largest, smallest, -0.5), smallest]:
        letters, most = max(int(width / _LETTER / size), 6), int(height / _LINE / size + 1e-9)
        broken = [_lines(str(text), letters) for text in texts]
        if all(len(lines) <= most for lines in broken):
            break
    for k, text in enumerate(map(str, texts)):
        kept = letters * max(most, 1) // 2
        while len(broken[k]) > max(most, 1):
            broken[k], kept = _lines(f"{text[:kept]}…{text[-kept:]}", letters), kept - 1
    # matplotlib would read mathematics between two dollar signs.
    return ["\n".join(lines).replace("$", r"\$") for lines in broken], float(size)


def set_title(ax: Axes, text: Any) -> None:
    width, height = _room(ax)
    (text,), size = fit_texts([text], 0.55 * width, max(0.15 * height, 16))
    ax.set_title(text, fontsize=size)


def set_label(axis: Axis, text: Any) -> None:
    along, across = _room(axis.axes)[:: 1 if axis is axis.axes.xaxis else -1]
    (text,), size = fit_texts([text], 0.7 * along, max(0.13 * across, 24))
    axis.set_label_text(text, fontsize=size)


def name_ticks(axis: Axis, places: Any, names: Sequence[Any], upright: bool = False) -> None:
    """Names that do not touch. Along the x axis they are turned, unless `upright`."""
    along, across = _room(axis.axes)[:: 1 if axis is axis.axes.xaxis else -1]
    box = min(_SIDE * across, _WIDEST_SIDE), 0.7 * along / len(names)
    texts, size = fit_texts(names, *box[:: -1 if upright else 1])
    axis.set_ticks(places, texts, rotation=90 * (axis is axis.axes.xaxis and not upright))
    axis.set_tick_params(labelsize=size)


def add_legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[Any], beside: bool = False
) -> Legend:
    """Its texts are set afterwards, so that those that start with `_` are not dropped."""
    width, height = _room(ax)
    texts, size = fit_texts(
        labels,
        min(0.8 * _SIDE * width, _WIDEST_SIDE),
        (0.8 if beside else 0.4) * height / max(len(labels), 3),
    )
    where: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    legend = ax.legend(
        handles,
        ["-"] * len(handles),
        frameon=False,
        fontsize=size,
        handlelength=1.4,
        labelspacing=0.3,
        **where,
    )
    for shown, text in zip(legend.get_texts(), texts, strict=True):
        shown.set_text(text)
    return legend


def with_scale(label: str, scale: str) -> str:
    return label if scale == "original" else f"{label} ({scale} scale)"


def time_text(time: Any) -> str:
    return f"{time:.4g}" if isinstance(time, Real) else str(time).removesuffix(" 00:00:00")


def _room(ax: Axes) -> tuple[float, float]:
    """The width and height in points of a panel with its labels, before any layout has run."""
    box, scale = ax.get_window_extent(), 72 / ax.figure.dpi / 0.775
    return box.width * scale, box.height * scale


def _lines(text: str, letters: int) -> list[str]:
    """Break after spaces, underscores and colons, and else wherever a line is full."""
    pieces = re.findall(rf"(?s).{{1,{letters}}}(?:$|(?<=[ _:])| )|.{{1,{letters}}}", text)
    return [piece.rstrip() for piece in pieces] or [""]
