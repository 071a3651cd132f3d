"""Functions of one input, held as values on an even grid."""

from dataclasses import dataclass

import numpy as np

from ..._data.laws import InputLaw
from ..._data.scales import InputScale
from ..._utils.typing import Floats, Ints
from .loops import N_KNOTS, N_STEPS, interpolate

_OVERHANG = 0.25


@dataclass(frozen=True)
class Grid:
    """The stretch of an input's unit scale that its tables cover."""

    scale: InputScale
    start: float
    stop: float

    @property
    def knots(self) -> Floats:
        return self.start + (self.stop - self.start) / N_STEPS * np.arange(-1, N_KNOTS - 1)

    @property
    def numbers(self) -> Floats:
        return np.array([self.start, self.stop])

    def evaluate(self, table: Floats, x: Floats) -> Floats:
        """The (len(x), functions) values of a table, at x in the input's own units."""
        out = np.empty((table.shape[1], len(x)))
        self.write(table, np.arange(len(out)), x, out)
        return out.T

    def write(self, table: Floats, columns: Ints, x: Floats, out: Floats) -> None:
        """Write each of these columns, at x, into the same row of `out`."""
        interpolate(self.scale(x), self.numbers, np.ascontiguousarray(table), columns, out)

    def centre(self, table: Floats, law: InputLaw) -> Floats:
        """The table less each function's mean under the law."""
        return np.ascontiguousarray(table - law.weights @ self.evaluate(table, law.nodes))


def likely_span(scale: InputScale, law: InputLaw, levels: Floats) -> tuple[float, float]:
    """The data's range, widened to the law's or to where more data like these would fall."""
    unit, reach = scale(levels), scale(law.nodes[[0, -1]])
    depth = min(4, len(unit) - 1)
    below, above = np.minimum(2 * np.array([unit[depth], 1 - unit[-1 - depth]]), 0.5)
    # One data range on each side holds all but the farthest tail of an unbounded law.
    start = max(reach[0] if reach[0] < 0 else -below, -1.0)
    stop = min(reach[1] if reach[1] > 1 else 1 + above, 2.0)
    return float(start), float(stop)


def covering_grid(scale: InputScale, span: tuple[float, float]) -> Grid:
    """A grid over the span and a little more, where trends go on before they are held."""
    return Grid(scale, span[0] - _OVERHANG, span[1] + _OVERHANG)
