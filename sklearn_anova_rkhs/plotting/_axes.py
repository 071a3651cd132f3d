"""What every Display needs: axes to draw on, and users' text shown as it was typed."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.legend import Legend


def get_axes(ax: Axes | None, figsize: tuple[float, float] | None = None) -> Axes:
    """`ax`, or the axes of a new figure."""
    return plt.subplots(figsize=figsize, layout="constrained")[1] if ax is None else ax


def literal(text: Any) -> str:
    """`text` for a label or title, which matplotlib would read as mathematics between `$`."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> Legend:
    """A legend of literal labels. Set afterwards, those that start with `_` are not dropped."""
    legend = ax.legend(handles, ["-"] * len(handles), **{"frameon": False, **options})
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(literal(label))
    return legend
