"""Optimal regions, kept in one flat array that compiled code searches.

The array is read both as doubles and as 32-bit integers. It holds a header, the least value of each
output, the regions' offsets with the most recently used first, a table of hints, then the regions.
A region is a header and the arrays of a `Region`, its forms in sparse rows, then its basis.

A run mostly stays in the region that it used last. Other queries follow the hints, which make a
decision tree: the facets that a query has failed so far choose the next region to try. Only where
the tree ends are all regions tried, and the one that answers becomes a new leaf.
"""

from typing import Any

import numpy as np
from numba import carray

from .._utils.compile import as_integers, c_function, compiled, signed, unsigned
from .._utils.typing import Floats, Ints
from .facets import ALL_MET, FACET, Region
from .simplex import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

MAX_REGIONS = 16384
_N_HINTS, _TREE_DEPTH, _N_RECENT = 2**15, 40, 2
_N_INPUTS, _N_LIMITS, _N_OUTPUTS, _COUNT, _END, _OFFSETS, _EXTENDS = range(7)
_FLOORS = 4
# A region's header. Offsets to integers count integers, and those to doubles count doubles.
_SIZE, _STARVED, _N_FORMS, _N_ZEROS, _N_COLUMNS = range(5)
_FORM_STARTS, _ROW_STARTS, _INPUTS, _TARGETS, _ZEROS = range(5, 10)
_COEFFICIENTS, _SCALES, _CONSTANTS, _SIDES, _HEADER = range(10, 15)
_INSIDE, _SHORT = -1, -2
_ANY_LENGTH = 2**30


class RegionStore:
    """A bounded set of regions. When it is full, the half that was used least recently goes."""

    def __init__(self, n_inputs: int, n_limits: int, floors: Floats, n_bytes: int) -> None:
        offsets = _FLOORS + len(floors)
        self._first = offsets + (MAX_REGIONS + _N_HINTS) // 2
        # Pages are not taken from the system until written, and the address never changes.
        self.data = np.zeros(self._first + n_bytes // 8)
        self._integers = self.data.view(np.int32)
        self._integers[:6] = n_inputs, n_limits, len(floors), 0, self._first, 2 * offsets
        self.data[_FLOORS:offsets] = floors

    def __len__(self) -> int:
        return int(self._integers[_COUNT])

    def __getstate__(self) -> dict[str, Any]:
        used = self.data[: self._integers[_END]].tobytes()  # one step, as other threads reorder it
        return {"first": self._first, "size": len(self.data), "used": used}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._first, self.data = state["first"], np.zeros(state["size"])
        self._integers = self.data.view(np.int32)
        self.data[: len(state["used"]) // 8] = np.frombuffer(state["used"])

    @property
    def n_bytes(self) -> int:
        return 8 * (int(self._integers[_END]) - self._first)

    def addresses(self) -> tuple[int, int, int]:
        """Of the search as a C function, of its data, and of its gradient.

        The search writes NaN first in `out` on a miss. After a hit, the gradient writes a count,
        then (output, input, derivative) for each entry.
        """
        search, gradient = c_function(_search_pointers), c_function(_gradient_pointers)
        return search.address, self.data.ctypes.data, gradient.address

    def emptied(self, *, extends: bool = False) -> "RegionStore":
        """A new store like this. One that `extends` answers a miss from the region used last."""
        n_inputs, n_limits, n_outputs = self._integers[:_COUNT].tolist()
        floors, n_bytes = self.data[_FLOORS:][:n_outputs], 8 * (len(self.data) - self._first)
        store = RegionStore(n_inputs, n_limits, floors, n_bytes)
        store._integers[_EXTENDS] = extends
        return store

    def copy_regions(self, source: "RegionStore", inputs: Floats) -> None:
        """Take over the region of `source` that holds these inputs, and that of a starving cell."""
        out = np.empty(self._integers[_N_OUTPUTS])
        for starved in range(2):
            found = _find(source.data, source._integers, inputs, out, starved)
            if found < 0:
                self._add_record(source._record(source._starts(1)[0]))
            if found != _SHORT:
                break

    def fill(self, inputs: Floats, out: Floats, start: int) -> int:
        """Answer rows from `start` on. Return the first that no region holds, or their number."""
        return _search_rows(self.data, self._integers, inputs, out, start)

    def nearest_basis(self, inputs: Floats) -> Ints | None:
        """The sides of the columns in the region of which `inputs` fail the fewest facets."""
        if not len(self):
            return None
        record = self._record(
            _nearest(self.data, self._integers, inputs, np.empty(self._integers[_N_OUTPUTS]))
        )
        header = record.view(np.int32)
        return record[header[_SIDES] :].view(np.int8)[: header[_N_COLUMNS]].astype(np.int64)

    def add(self, region: Region, sides: Ints, starved: bool) -> None:
        self._add_record(_packed(region, sides, starved))

    def _starts(self, n_latest: int) -> list[int]:
        return self._integers[self._integers[_OFFSETS] :][:n_latest].tolist()

    def _add_record(self, record: Floats) -> None:
        while len(self) and (
            len(self) == MAX_REGIONS or self._integers[_END] + len(record) > len(self.data)
        ):
            self._forget_half()
        if self._integers[_END] + len(record) > len(self.data):
            raise ValueError(f"One region needs {record.nbytes / 1e6:.2g} MB: raise `memory`.")
        self._push(record)

    def _record(self, start: int) -> Floats:
        return self.data[start : start + self._integers[2 * start + _SIZE]]

    def _push(self, record: Floats) -> None:
        end = int(self._integers[_END])
        self.data[end : end + len(record)] = record
        _link(self._integers, end, len(record))

    def _forget_half(self) -> None:
        kept = [self._record(start).copy() for start in self._starts(len(self) // 2)]
        self._integers[[_COUNT, _END]] = 0, self._first
        self._integers[self._integers[_OFFSETS] + MAX_REGIONS : 2 * self._first] = 0
        for record in reversed(kept):
            self._push(record)


def _packed(region: Region, sides: Ints, starved: bool) -> Floats:
    forms, places = np.nonzero(region.forms)
    bounds = np.arange(len(region.forms) + 1)
    integers = [
        forms.searchsorted(bounds),
        region.form.searchsorted(bounds),
        region.binding[places],
        region.target,
        region.must_be_0,
    ]
    doubles = [
        region.forms[forms, places],
        region.scale,
        region.constant,
        np.append(sides, [0] * (-len(sides) % 8)).astype(np.int8).view(np.float64),
    ]
    *integer_starts, end = np.cumsum([_HEADER, *map(len, integers)])
    *double_starts, size = np.cumsum([(end + 1) // 2, *map(len, doubles)])
    header = [size, starved, len(region.forms), len(region.must_be_0), len(sides)]
    head = np.concatenate([header, integer_starts, double_starts, *integers, [0] * (end % 2)])
    return np.concatenate([head.astype(np.int32).view(np.float64), *doubles])


@compiled
def _link(integers: Ints, start: int, size: int) -> None:
    integers[integers[_OFFSETS] + integers[_COUNT]] = start
    integers[_COUNT] += 1
    integers[_END] += size
    _move_to_front(integers, signed(start))


@compiled(borrows=True)
def _move_to_front(integers: Ints, start: int) -> None:
    place, carried = unsigned(integers[_OFFSETS]), start
    while True:
        integers[place], carried = carried, integers[place]
        if carried == start:
            return
        place += unsigned(1)


@compiled(borrows=True)
def _visit(
    data: Floats, integers: Ints, start: int, inputs: Floats, out: Floats, patience: int
) -> tuple[int, int]:
    """Write a region's outputs, until `patience` facets have failed.

    Returns the last row that failed, or else _INSIDE or _SHORT; and how many failed.
    """
    head = 2 * start
    form_starts, row_starts = (
        unsigned(head + integers[head + _FORM_STARTS]),
        unsigned(head + integers[head + _ROW_STARTS]),
    )
    places, targets = (
        unsigned(head + integers[head + _INPUTS]),
        unsigned(head + integers[head + _TARGETS]),
    )
    coefficients = unsigned(start + integers[head + _COEFFICIENTS])
    scales, constants = (
        unsigned(start + integers[head + _SCALES]),
        unsigned(start + integers[head + _CONSTANTS]),
    )
    found, n_failed = _INSIDE, 0
    for form in range(unsigned(integers[head + _N_FORMS])):
        begin, end = (
            unsigned(integers[form_starts + form]),
            unsigned(integers[form_starts + form + unsigned(1)]),
        )
        total = 0.0
        for entry in range(begin, end):
            total += data[coefficients + entry] * inputs[unsigned(integers[places + entry])]
        for row in range(
            unsigned(integers[row_starts + form]),
            unsigned(integers[row_starts + form + unsigned(1)]),
        ):
            target, value = (
                integers[targets + row],
                data[constants + row] + data[scales + row] * total,
            )
            if target >= 0:
                out[unsigned(target)] = value
                continue
            if target < FACET:
                value += inputs[unsigned(FACET - 1 - target)]
            if value >= 0:
                continue
            tolerance = RELATIVE_TOLERANCE * abs(data[constants + row])
            for entry in range(begin, end):
                level = inputs[unsigned(integers[places + entry])]
                slack = RELATIVE_TOLERANCE * level + min(ABSOLUTE_TOLERANCE, level)
                tolerance += abs(data[scales + row] * data[coefficients + entry]) * slack
            if value < -2 * tolerance:  # twice the solver's, which is not rounded
                if target != ALL_MET:
                    found, n_failed = signed(row), n_failed + 1
                    if n_failed == patience:
                        return found, n_failed
                elif not n_failed:
                    found = _SHORT
    return found, n_failed


@compiled(borrows=True)
def _try(
    data: Floats, integers: Ints, start: int, inputs: Floats, out: Floats, starved: int
) -> int:
    """_INSIDE, _SHORT, or a number of 0 or more that tells why the region does not hold."""
    head, total = 2 * start, 0.0
    if integers[head + _STARVED] != starved:
        return 0
    for i in range(len(out)):
        out[i] = 0.0
    found = _visit(data, integers, start, inputs, out, signed(1))[0]
    zeros = unsigned(head + integers[head + _ZEROS])
    for i in range(unsigned(integers[head + _N_ZEROS] if found < 0 else 0)):
        total += inputs[unsigned(integers[zeros + i])]
    return _ANY_LENGTH if total else found


@compiled(borrows=True)
def _find(data: Floats, integers: Ints, inputs: Floats, out: Floats, starved: int) -> int:
    offsets, n_regions = integers[_OFFSETS], integers[_COUNT]
    rank, depth, path, hint = 0, 0, starved << 20, 0
    while rank < n_regions:
        start = 0
        if rank == _N_RECENT and depth < _TREE_DEPTH:
            hint = offsets + MAX_REGIONS + (path >> 20) % _N_HINTS
            start, depth = signed(integers[hint]), depth + 1
        if not start:
            start, rank = signed(integers[offsets + rank]), rank + 1
        found = _try(data, integers, start, inputs, out, starved)
        if found < 0:
            if hint:
                integers[hint] = start
            _move_to_front(integers, start)
            return found
        if hint:
            path = (path * 48271 + (found + 1) * 2654435761) % 2**40
    return 0


@compiled(borrows=True)
def _nearest(data: Floats, integers: Ints, inputs: Floats, out: Floats) -> int:
    best, fewest = signed(0), signed(_ANY_LENGTH)
    for rank in range(integers[_COUNT]):
        start = signed(integers[integers[_OFFSETS] + rank])
        _, n_failed = _visit(data, integers, start, inputs, out, fewest)
        if n_failed < fewest:
            best, fewest = start, n_failed
        if fewest <= 1:
            break
    return best


@compiled(borrows=True)
def _search(data: Floats, integers: Ints, inputs: Floats, out: Floats, extends: int) -> bool:
    """On a miss, ``out[1]`` says whether it is the program without growth that must be solved."""
    for starved in range(2):
        found = _find(data, integers, inputs, out, starved)
        if found >= 0 and extends and integers[_COUNT]:
            for i in range(len(out)):
                out[i] = 0.0
            _visit(data, integers, signed(integers[integers[_OFFSETS]]), inputs, out, signed(0))
            break
        if found >= 0:
            out[0], out[1] = np.nan, starved
            return False
        if found == _INSIDE or out[0] <= 0:
            break
    for i in range(len(out)):
        out[i] = max(out[i], data[_FLOORS + i])
    for i in range(integers[_N_LIMITS]):
        out[i + 1] = max(out[i + 1], -inputs[i])
    return True


@compiled
def _search_rows(data: Floats, integers: Ints, inputs: Floats, out: Floats, start: int) -> int:
    for row in range(start, len(inputs)):
        if not _search(data, integers, inputs[row], out[row], signed(0)):
            return row
    return len(inputs)


def _search_pointers(store: Any, inputs: Any, out: Any) -> None:
    data, integers = carray(store, _ANY_LENGTH), carray(as_integers(store), _ANY_LENGTH)
    point, fluxes = carray(inputs, integers[_N_INPUTS]), carray(out, integers[_N_OUTPUTS])
    _search(data, integers, point, fluxes, signed(integers[_EXTENDS]))


def _gradient_pointers(store: Any, inputs: Any, out: Any) -> None:
    integers = carray(as_integers(store), _ANY_LENGTH)
    start = integers[integers[_OFFSETS]]
    head, n = 2 * start, 0
    form_starts, row_starts = (
        head + integers[head + _FORM_STARTS],
        head + integers[head + _ROW_STARTS],
    )
    for form in range(integers[head + _N_FORMS]):
        for row in range(integers[row_starts + form], integers[row_starts + form + 1]):
            target = integers[head + integers[head + _TARGETS] + row]
            if target < 0:
                continue
            scale = store[start + integers[head + _SCALES] + row]
            for entry in range(integers[form_starts + form], integers[form_starts + form + 1]):
                out[3 * n + 1] = target
                out[3 * n + 2] = integers[head + integers[head + _INPUTS] + entry]
                out[3 * n + 3] = scale * store[start + integers[head + _COEFFICIENTS] + entry]
                n += 1
    out[0] = n
