"""Map each input onto [0, 1], on a logarithmic scale where it spreads over decades."""

from dataclasses import dataclass
from itertools import chain
from math import log1p
from typing import Any

import numpy as np

from .._utils.compile import compiled
from .._utils.typing import Floats

_BENDS = 10.0 ** np.arange(1, 12.1, 0.25)
_MOST_VALUES = 1000


@dataclass(frozen=True)
class InputScale:
    """u = log(1 + bend s) / log(1 + bend) with s = (x - low) / width, or u = s if `bend` is 0.

    The map does not depend on the input's units or origin. Below `low` it goes on in a
    straight line. A negative `bend` is the mirror image, for values that crowd at the top. A
    constant input has infinite width, and maps to 0.
    """

    low: float
    width: float
    bend: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        column = np.array(values, dtype=np.float64).reshape(-1, 1)
        return to_unit(pack_scales([self]), column).reshape(np.shape(values))


def pack_scales(scales: list[InputScale]) -> Floats:
    """The number of inputs, then each scale's three numbers and its log(1 + bend)."""
    numbers = ((own.low, own.width, own.bend, log1p(abs(own.bend))) for own in scales)
    return np.fromiter(chain([len(scales)], *numbers), np.float64)


@compiled
def _unit_value(scales: Any, a: int, x: float) -> float:
    share, bend = (x - scales[4 * a + 1]) / scales[4 * a + 2], scales[4 * a + 3]
    if bend == 0:
        return share
    bent = bend * share if bend > 0 else bend * (share - 1)
    unit = (np.log1p(bent) if bent > 0 else bent) / scales[4 * a + 4]
    return unit if bend > 0 else 1 - unit


@compiled
def to_unit(scales: Floats, X: Floats) -> Floats:
    """Each column of `X` on its packed scale."""
    unit = np.empty_like(X)
    for i in range(len(X)):
        for a in range(X.shape[1]):
            unit[i, a] = _unit_value(scales, a, X[i, a])
    return unit


def unit_step(scales: Any, x: Any, unit: Any) -> None:
    """`to_unit` of one point, as a step of a program."""
    for a in range(int(scales[0])):
        unit[a] = _unit_value(scales, a, x[a])


def choose_scale(values: Floats) -> InputScale:
    """The scale of an input that varies: linear, unless a logarithm spreads it far more evenly."""
    distinct = np.unique(values)
    low, width = float(distinct[0]), float(distinct[-1] - distinct[0])
    kept = np.linspace(0, len(distinct) - 1, min(len(distinct), _MOST_VALUES))
    share = (distinct[kept.astype(np.int64)] - low) / width
    even = np.linspace(0, 1, len(share))
    side = 1.0 if np.median(share) < 0.5 else -1.0
    if side < 0:
        share = 1 - share[::-1]
    crowding = (even - share).max()
    if crowding < 0.2 + min(0.25, len(share) ** -0.5):
        return InputScale(low, width)
    bent = np.log1p(_BENDS[:, None] * share) / np.log1p(_BENDS)[:, None]
    misfit = np.abs(bent - even).max(axis=1)
    best = misfit.argmin()
    bend = side * float(_BENDS[best]) if misfit[best] < crowding / 2 else 0.0
    return InputScale(low, width, bend)
