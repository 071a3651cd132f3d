"""Optimal regions, kept in one flat array that compiled code searches.

The array holds the numbers of uptakes, outputs and regions; the least value of each output; the
regions' offsets, the most recently used first; then the regions. Each is its number of facets, its
outputs' coefficients and its facets' coefficients.
"""

from typing import Any

import numpy as np
from numba import carray

from .._utils.compile import c_function, compiled
from .._utils.typing import Floats
from .solver import TOLERANCE, Region

MAX_REGIONS = 4096
MAX_BYTES = 32 * 2**20
_COUNT, _HEADER = 2, 3
_ROUND_OFF = 1e-11


class RegionStore:
    """A bounded set of regions. When it is full, the half that was used least recently goes."""

    def __init__(self, n_uptakes: int, floors: Floats) -> None:
        self._offsets = _HEADER + len(floors)
        self._end = self._offsets + MAX_REGIONS
        # Pages are not taken from the system until written, and the address never changes.
        self.data = np.zeros(MAX_BYTES // 8)
        self.data[: self._offsets] = n_uptakes, len(floors), 0, *floors

    def __len__(self) -> int:
        return int(self.data[_COUNT])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"data": self.data[: self._end].copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"data": np.zeros(MAX_BYTES // 8)}
        self.data[: self._end] = state["data"]

    @property
    def address(self) -> int:
        """The search, as a C function of `data`. It writes NaN first in `out` on a miss."""
        return c_function(_search_pointers).address

    def fill(self, limits: Floats, out: Floats, start: int) -> int:
        """Answer rows from `start` on. Return the first that no region holds, or their number."""
        return _search_rows(self.data, limits, out, start)

    def add(self, region: Region, limits: Floats) -> None:
        """Keep a region, unless round-off has left out the limits that it was found for."""
        facets = _binding_facets(region.facets)
        if (facets @ np.append(1.0, limits) < -TOLERANCE).any():
            return
        record = np.concatenate([[len(facets)], _rounded(region.outputs).ravel(), facets.ravel()])
        if len(self) == MAX_REGIONS or self._end + len(record) > len(self.data):
            self._forget_half()
        self._push(record)

    def _push(self, record: Floats) -> None:
        if self._end + len(record) <= len(self.data):
            _write(self.data, record, self._offsets, self._end)
            self._end += len(record)

    def _forget_half(self) -> None:
        width, n_outputs = int(self.data[0]) + 1, int(self.data[1])
        starts = self.data[self._offsets : self._offsets + len(self) // 2].astype(int)
        ends = starts + 1 + (n_outputs + self.data[starts].astype(int)) * width
        kept = [self.data[start:end].copy() for start, end in zip(starts, ends, strict=True)]
        self.data[_COUNT], self._end = 0, self._offsets + MAX_REGIONS
        for record in reversed(kept):
            self._push(record)


def _rounded(coefficients: Floats) -> Floats:
    """Drop round-off, so that bases with the same outputs give the same bits."""
    fractions, exponents = np.frexp(np.where(np.abs(coefficients) < _ROUND_OFF, 0.0, coefficients))
    return np.ldexp(np.round(fractions * 2.0**34), exponents - 34)


def _binding_facets(facets: Floats) -> Floats:
    """Drop the facets that hold for all limits, or wherever another one does."""
    facets = facets[np.isfinite(facets[:, 0]) & (facets < -_ROUND_OFF).any(axis=1)]
    facets = np.where(np.abs(facets) < _ROUND_OFF, 0.0, facets)
    facets = facets[np.argsort(-np.abs(facets[:, 1:]).sum(axis=1), kind="stable")]
    return facets[_not_implied(facets)]


@compiled
def _not_implied(facets: Floats) -> np.ndarray:
    kept = np.zeros(len(facets), np.bool_)
    for new in range(len(facets)):
        kept[new] = True
        for old in range(new):
            if kept[old] and _implies(facets[old], facets[new]):
                kept[new] = False
                break
            if kept[old] and _implies(facets[new], facets[old]):
                kept[old] = False
    return kept


@compiled
def _implies(strict: Floats, loose: Floats) -> bool:
    """Whether ``loose - k * strict`` has no negative coefficient for some k from 0 to 1.

    A larger k would magnify the tolerance, and let a facet that is mere round-off imply any other.
    """
    least, most = 0.0, 1.0
    for i in range(len(strict)):
        if strict[i] > 0:
            most = min(most, loose[i] / strict[i])
        elif strict[i] < 0:
            least = max(least, loose[i] / strict[i])
        elif loose[i] < 0:
            return False
        if least > most * (1 + _ROUND_OFF):
            return False
    return True


@compiled
def _write(data: Floats, record: Floats, offsets: int, end: int) -> None:
    for i in range(len(record)):
        data[end + i] = record[i]
    _move_to_front(data, offsets, int(data[_COUNT]), end)
    data[_COUNT] += 1


@compiled
def _move_to_front(data: Floats, offsets: int, rank: int, start: int) -> None:
    for i in range(offsets + rank, offsets, -1):
        data[i] = data[i - 1]
    data[offsets] = start


@compiled
def _affine(data: Floats, start: int, limits: Floats) -> float:
    value = data[np.uint64(start)]  # unsigned indices spare the test for negative ones
    for i in range(len(limits)):
        value += data[np.uint64(start + 1 + i)] * limits[i]
    return value


@compiled
def _search(data: Floats, limits: Floats, out: Floats) -> bool:
    width, offsets = len(limits) + 1, _HEADER + len(out)
    for rank in range(int(data[_COUNT])):
        start = int(data[offsets + rank])
        facets = start + 1 + len(out) * width
        for facet in range(int(data[start])):
            if not _affine(data, facets + facet * width, limits) >= -TOLERANCE:
                break
        else:
            for i in range(len(out)):
                floor = -limits[i - 1] if 0 < i < width else data[_HEADER + i]
                out[i] = max(_affine(data, start + 1 + i * width, limits), floor)
            _move_to_front(data, offsets, rank, start)
            return True
    out[0] = np.nan
    return False


@compiled
def _search_rows(data: Floats, limits: Floats, out: Floats, start: int) -> int:
    for row in range(start, len(limits)):
        if not _search(data, limits[row], out[row]):
            return row
    return len(limits)


def _search_pointers(data: Any, limits: Any, out: Any) -> None:
    _search(carray(data, MAX_BYTES // 8), carray(limits, int(data[0])), carray(out, int(data[1])))
