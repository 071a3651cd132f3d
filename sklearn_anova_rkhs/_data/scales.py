"""Map each input onto [0, 1], on a logarithmic scale where it spreads over decades."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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
        return to_unit(values, self.low, self.width, self.bend)


def to_unit(values: Any, low: float, width: float, bend: float) -> Any:
    """The formula of `InputScale`, on plain numbers so that numba can compile it too."""
    share = (values - low) / width
    if bend == 0:
        return share
    bent = bend * share if bend > 0 else bend * (share - 1)
    unit = (np.log1p(np.maximum(bent, 0.0)) + np.minimum(bent, 0.0)) / np.log1p(abs(bend))
    return unit if bend > 0 else 1 - unit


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
