"""A fitted model as a function of one point, for simulation loops.

A program is a list of steps over one array of registers, which starts as the point and then zeros.
Each step is a C function of (its numbers, source registers, target registers), and adds its result.
The packed array holds the header, four integers for each step, and the steps' numbers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import carray
from numpy.typing import ArrayLike

from .._data.inputs import Inputs
from .._data.laws import JointLaw
from .._data.scales import unit_step
from .._data.transforms import Link
from .._utils.compile import c_function, call_address, compiled
from .._utils.typing import Floats, Ints

_HEADER = 6  # its size, and the numbers of inputs, outputs, registers and steps; the outputs' place
_KINDS = ("identity", "log", "logit")


class NotCompiledError(Exception):
    """Part of the model is a regressor that only Python can call."""


@dataclass
class Program:
    n_registers: int  # at first, the number of inputs
    steps: list[tuple[Callable[..., None], Floats, int, int]] = field(default_factory=list)
    _units: dict[int, int] = field(default_factory=dict)

    def reserve(self, size: int) -> int:
        """The first of `size` new registers."""
        self.n_registers += size
        return self.n_registers - size

    def add(
        self, step: Callable[..., None], numbers: Sequence[Any], source: int, target: int
    ) -> int:
        self.steps.append(
            (
                step,
                np.concatenate([np.ravel(part) for part in numbers], dtype=float),
                source,
                target,
            )
        )
        return target

    def unit(self, inputs: Inputs) -> int:
        """Where the point is on the unit scales of `inputs`."""
        if id(inputs) not in self._units:
            target = self.reserve(len(inputs.scales))
            self._units[id(inputs)] = self.add(unit_step, [inputs.packed_scales], 0, target)
        return self._units[id(inputs)]

    def add_linear(self, source: int, matrix: Floats, offset: Floats, target: int) -> int:
        """target += source @ matrix + offset"""
        return self.add(_linear_step, [matrix.shape, offset, matrix], source, target)

    def add_linked(
        self, source: int, link: Link, weights: Floats, places: Ints, target: int
    ) -> int:
        """target[places] += weights * link.back(source), where places are not negative."""
        shape = len(weights), _KINDS.index(link.kind), link.shift, link.width, link.low, link.high
        return self.add(_link_step, [shape, weights, places], source, target)


class PointFunction:
    """A model as a function of one point, with no checks beyond the point's length.

    Compiled code can call it too: `ctypes` (or `address`, in this process) is the C function
    ``void evaluate(double* data, double* point, double* outputs)``, to be given `data`. There, a
    category is the position of its level in the model's `categories_`.
    """

    def __init__(
        self, program: Program, target: int, shape: tuple[int, ...], law: JointLaw
    ) -> None:
        self._parts, self._shape = (program, target, shape, law), shape
        self._law = law if any(law.categories) else None
        self.n_inputs, self.n_outputs = len(law.names), int(np.prod(shape))
        steps = program.steps
        ends = np.cumsum([_HEADER + 4 * len(steps), *(len(step[1]) for step in steps)])
        header = [ends[-1], self.n_inputs, self.n_outputs, program.n_registers, len(steps), target]
        calls = [
            (c_function(step).address, at, *places)
            for (step, _, *places), at in zip(steps, ends, strict=False)
        ]
        integers = np.append(header, calls).astype(np.int64)
        self.data = np.concatenate([integers.view(np.float64), *(step[1] for step in steps)])

    def __reduce__(self) -> tuple[Any, ...]:  # addresses hold in one process only
        return type(self), self._parts

    def __call__(self, point: ArrayLike) -> Floats:
        values = np.asarray(point, np.float64) if self._law is None else self._law.encode(point)
        out = np.empty(self.n_outputs)
        _run(self.data, values.ravel(), out)
        return out if len(self._shape) == 1 else out.reshape(self._shape)

    @property
    def ctypes(self) -> Any:
        return c_function(_run_pointers).ctypes

    @property
    def address(self) -> int:
        return c_function(_run_pointers).address


@compiled
def _run(data: Floats, x: Floats, out: Floats) -> None:
    code = data.view(np.int64)
    if len(x) != code[1]:
        raise ValueError("The point does not have one value for each input of the model.")
    registers = np.zeros(code[3])
    for a in range(len(x)):
        registers[a] = x[a]
    numbers, first = np.int64(data.ctypes.data), np.int64(registers.ctypes.data)
    for at in range(_HEADER, _HEADER + 4 * code[4], 4):
        call_address(
            code[at], numbers + 8 * code[at + 1], first + 8 * code[at + 2], first + 8 * code[at + 3]
        )
    for k in range(len(out)):
        out[k] = registers[code[5] + k]


def _run_pointers(data: Any, x: Any, out: Any) -> None:
    sizes = carray(data, _HEADER).view(np.int64)
    _run(carray(data, sizes[0]), carray(x, sizes[1]), carray(out, sizes[2]))


def _linear_step(numbers: Any, source: Any, target: Any) -> None:
    n_rows, n_columns = int(numbers[0]), int(numbers[1])
    rows = carray(numbers, 2 + (1 + n_rows) * n_columns)[2:].reshape(1 + n_rows, n_columns)
    out = carray(target, n_columns)
    for i in range(1 + n_rows):
        factor, row = source[i - 1] if i else 1.0, rows[i]
        for j in range(n_columns):
            out[j] += factor * row[j]


def _link_step(numbers: Any, source: Any, target: Any) -> None:
    size, kind, shift, width = int(numbers[0]), numbers[1], numbers[2], numbers[3]
    for i in range(size):
        value, place = source[i], int(numbers[6 + size + i])
        if kind:
            value = np.exp(value) if kind == 1 else 1 / (1 + np.exp(-value))
        value = shift + width * value
        value = numbers[4] if value < numbers[4] else numbers[5] if value > numbers[5] else value
        if place >= 0:
            target[place] += numbers[6 + i] * value
