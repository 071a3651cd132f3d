"""The scale on which an output is modelled, and the range that it is held to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from scipy.special import expit, logit

from .._utils.arrays import is_constant
from .._utils.options import is_auto, require_choice
from .._utils.typing import Floats
from .tables import row_labels

TransformName: TypeAlias = Literal["log", "log1p", "logit"]
OutputRange: TypeAlias = Literal["auto"] | tuple[float | None, float | None] | None

_LARGEST_LOG = 300.0  # its square is still a float
_NEAR, _CROWDED = 0.05, 0.15  # an even spread has a third as many values that near to an end


@dataclass(frozen=True)
class Link:
    """Fits v = (y - shift) / width, its logarithm or its log odds; y is held to a range."""

    kind: Literal["identity", "log", "logit"] = "identity"
    shift: float = 0.0
    width: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    name: str = "original"

    def forward(self, values: Floats) -> Floats:
        moved = (values - self.shift) / self.width
        if self.kind == "identity":
            return moved
        with np.errstate(divide="ignore"):
            return np.log(moved) if self.kind == "log" else logit(moved)

    def back(self, values: Floats) -> Floats:
        if self.kind != "identity":
            values = (
                np.exp(np.minimum(values, _LARGEST_LOG)) if self.kind == "log" else expit(values)
            )
        values = self.shift + self.width * values
        return np.clip(values, self.low, self.high) if self.is_bounded else values

    def slope(self, values: Floats) -> Floats:
        """Of `back`, without its range."""
        if self.kind == "logit":
            return self.width * expit(values) * expit(-values)
        return self.width * (
            np.exp(np.minimum(values, _LARGEST_LOG / 2))
            if self.kind == "log"
            else np.ones_like(values)
        )

    def hold(self, values: Floats) -> Floats:
        """Values on the fitted scale, held to the range."""
        if not self.is_bounded:
            return values
        with np.errstate(invalid="ignore"):
            ends = self.forward(np.array([self.low, self.high]))
        ends = np.where(np.isnan(ends), np.sign(self.width) * np.array([-np.inf, np.inf]), ends)
        return np.clip(values, ends.min(), ends.max())

    @property
    def unit(self) -> float:
        """What 1 on the fitted scale is on the scale that the user named."""
        return self.width if self.kind == "identity" else 1.0

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.low) or np.isfinite(self.high))


def read_links(
    transform: Any, output_range: Any, values: Floats, source: Any, completed: Sequence[Floats] = ()
) -> list[Link]:
    """A link for each output of the (rows, times, outputs) `values`, which must lie within it.

    Runs that were `completed` past their ends show better what each output rests on.
    """
    require_choice("transform", transform, (None, *get_args(TransformName)))
    least, most = {"log": (0, np.inf), "log1p": (-1, np.inf), "logit": (0, 1)}.get(
        transform, (-np.inf, np.inf)
    )
    # Shares reach 0 and 1, so the logit takes its ends.
    outside = (values < least) | (values > most) | ((values == least) & (transform != "logit"))
    if len(rows := np.flatnonzero(outside.any(axis=(1, 2)))):
        need = "0 <= y <= 1" if transform == "logit" else f"y > {least}"
        advice = " For counts that reach 0, use transform='log1p'." if transform == "log" else ""
        raise ValueError(
            f"transform={transform!r} needs {need}, which fails in rows "
            f"{row_labels(source, rows)}.{advice}"
        )
    links = []
    for k, table in enumerate(np.moveaxis(values, 2, 0)):
        if is_auto(output_range):
            low, high = _range_of_data(completed[k] if completed else table)
        else:
            low, high = _read_range(output_range, table, source)
        size = np.nanmax(np.abs(table), initial=0)
        # The squares of such values would overflow, or vanish.
        link = Link(width=size if 0 < size < 1e-100 or size > 1e100 else 1.0, low=low, high=high)
        if transform == "logit":
            link = share_link(table, 0.0, 1.0, link)
        elif transform is not None:  # counts, which are never negative, stay so
            low = max(low, least if (table < 0).any() else 0)
            link = Link("log", float(least), 1.0, low, high)
        links.append(replace(link, name=transform or "original"))
    return links


def share_link(values: Floats, bottom: float, top: float, held: Link) -> Link:
    """Log odds between two ends, moved apart by half the least step if some values are on them."""
    gaps = np.minimum(values - bottom, top - values)
    margin = (
        np.min(gaps, where=gaps > 0, initial=(top - bottom) / 10) / 2 if (gaps == 0).any() else 0
    )
    margin = margin and max(margin, 1e-12 * (top - bottom))
    low, high = max(held.low, bottom), min(held.high, top)
    return Link("logit", bottom - margin, top - bottom + 2 * margin, low, high, "logit")


def _read_range(output_range: Any, table: Floats, source: Any) -> tuple[float, float]:
    if output_range is None:
        return -np.inf, np.inf
    ends = list(output_range) if isinstance(output_range, tuple | list | np.ndarray) else []
    ends = [
        default if end is None else end
        for end, default in zip(ends, (-np.inf, np.inf, None), strict=False)
    ]
    if len(ends) != 2 or not all(isinstance(end, Real) for end in ends) or not ends[0] < ends[1]:
        raise ValueError(f"output_range must be 'auto', None or (low, high), not {output_range!r}.")
    slack = 1e-9 * np.nanmax(np.abs(table))
    if len(
        rows := np.flatnonzero(((table < ends[0] - slack) | (table > ends[1] + slack)).any(axis=1))
    ):
        raise ValueError(
            f"y lies outside output_range={output_range!r} in rows {row_labels(source, rows)}. "
            "Widen the range, or clip y."
        )
    return float(ends[0]), float(ends[1])


def _range_of_data(table: Floats) -> tuple[float, float]:
    """The ends that the data rest on: 0, 1 or 100 where they crowd, or a value that many equal."""
    values = table[:, ~is_constant(table)] if table.shape[1] > 1 else table
    values = np.sort(values[~np.isnan(values)])
    if len(values) < 5 or is_constant(values):
        return -np.inf, np.inf
    lowest, highest = np.nanmin(table), np.nanmax(table)
    near, least = _NEAR * (values[-1] - values[0]), max(_CROWDED * len(values), 3)
    low, high = _plateau(values, lowest), -_plateau(-values[::-1], -highest)
    if lowest >= 0 and (np.sum(values < near) >= least or np.sum(values == 0) > 1):
        low = max(low, 0.0)
    for cap in (1.0, 100.0):
        crowded = np.sum(values > cap - near) >= least or np.sum(values == cap) > max(
            1, len(values) / 100
        )
        if lowest >= 0 and highest <= cap and crowded and (cap == 1 or low == 0):
            low, high = max(low, 0.0), min(high, cap)
    return low, high


def _plateau(ordered: Floats, end: float) -> float:
    """The least value, if far more values equal it than equal any other but the greatest."""
    distinct, counts = np.unique(((ordered - end) / np.ptp(ordered)).round(12), return_counts=True)
    rests = len(distinct) > 5 and counts[0] >= max(0.1 * len(ordered), 5, 4 * counts[1:-1].max())
    return float(end) if rests and distinct[0] == 0 else -np.inf
