"""Compiled loops over tabulated functions. They share helpers, so numba needs them in one file.

A table holds functions of one input as columns, at `N_KNOTS` even steps. Its grid is where
those start and stop on the unit scale. A packed model is described in `_model.packing`.
"""

from typing import Any

import numpy as np
from numba import carray, uint32

from ..._utils.compile import compiled, inlined
from ..._utils.typing import Floats, Ints

N_STEPS = 768
N_KNOTS = N_STEPS + 3  # cubic interpolation reads one knot before a step and two after
GRID_SIZE = 2
HEADER_SIZE = 3
BUNDLE_SIZE = 4  # terms that share a factor; `_add_bundles` is written out for this many
_LANES = 96  # not a power of two, at which the rows would compete for the same cache lines


@compiled
def _read_grid(numbers: Floats, at: int) -> tuple[float, ...]:
    return numbers[at], N_STEPS / (numbers[at + 1] - numbers[at])


@inlined
def _locate(x: float, grid: tuple[float, ...]) -> tuple[int, float, float, float, float]:
    """The first of four knots round x, and their weights. Past its ends a table holds its value."""
    start, steps_per_unit = grid
    position = (x - start) * steps_per_unit
    if position < 0:
        position = 0.0
    elif position > N_STEPS:
        position = float(N_STEPS)
    knot = int(position) if position < N_STEPS else N_STEPS - 1  # NaN takes the second branch
    t = position - knot
    inner, outer = t * (t - 1) * (1 / 6), (t + 1) * (t - 2) * 0.5
    return knot, inner * (2 - t), outer * (t - 1), -outer * t, inner * (t + 1)


@compiled
def interpolate(x: Floats, grid: Floats, table: Floats, columns: Ints, out: Floats) -> None:
    """Write each of these columns of the table, at x, into the same row of `out`."""
    knots, weights = np.empty(len(x), dtype=np.uint32), np.empty((4, len(x)))
    scale = _read_grid(grid, 0)
    for i in range(len(x)):
        knots[i], weights[0, i], weights[1, i], weights[2, i], weights[3, i] = _locate(x[i], scale)
    column = np.empty(N_KNOTS)
    for j in columns:
        for k in range(N_KNOTS):
            column[k] = table[k, j]
        for i in range(len(x)):
            k = knots[i]
            out[j, i] = (
                weights[0, i] * column[k]
                + weights[1, i] * column[k + 1]
                + weights[2, i] * column[k + 2]
                + weights[3, i] * column[k + 3]
            )


@compiled
def multiply_factors(values: Floats, terms: Ints, scale: Floats, out: Floats) -> None:
    """Row t of `out` becomes `scale` times the rows of `values` that term t lists."""
    for t in range(len(terms)):
        for i in range(len(scale)):
            out[t, i] = scale[i]
        for factor in terms[t]:
            if factor:
                for i in range(len(scale)):
                    out[t, i] *= values[factor, i]


@inlined
def _look_up(model: Any, points: Floats, at: int, code: Any, values: Floats, lanes: int) -> Any:
    """Fill `values` with an output's tabulated functions, a lane for each of the flattened points.

    Returns where the tables end.
    """
    n_inputs, first_row = int(model[1]), 1
    for entry in range(code[0]):
        column, width = code[4 + 2 * entry], code[5 + 2 * entry]
        grid = _read_grid(model, at)
        for lane in range(len(points) // n_inputs):
            knot, w0, w1, w2, w3 = _locate(points[uint32(lane * n_inputs + column)], grid)
            first, cell = uint32(at + GRID_SIZE + knot * width), uint32(first_row * lanes + lane)
            for j in range(width):
                values[cell + j * lanes] = (
                    w0 * model[first + j]
                    + w1 * model[first + j + width]
                    + w2 * model[first + j + 2 * width]
                    + w3 * model[first + j + 3 * width]
                )
        at += GRID_SIZE + N_KNOTS * width
        first_row += width
    return at


@inlined
def _program(model: Floats) -> tuple[Any, int]:
    """The instructions, and where the numbers start."""
    return model[HEADER_SIZE : int(model[2])].view(np.uint32), int(model[2])


@inlined
def _add_bundles(coef: Floats, code: Any, values: Floats, lanes: int, totals: Floats) -> None:
    """Add each lane's terms to its total. A bundle loads its shared factor only once."""
    step = uint32(4 + 2 * (code[0] + code[1]))
    for t in range(0, BUNDLE_SIZE * code[2], BUNDLE_SIZE):
        c0, c1, c2, c3 = coef[t], coef[t + 1], coef[t + 2], coef[t + 3]
        shared, r0, r1 = code[step] * lanes, code[step + 1] * lanes, code[step + 2] * lanes
        r2, r3 = code[step + 3] * lanes, code[step + 4] * lanes
        for lane in range(len(totals)):
            totals[lane] += values[shared + lane] * (
                c0 * values[r0 + lane]
                + c1 * values[r1 + lane]
                + c2 * values[r2 + lane]
                + c3 * values[r3 + lane]
            )
        step = uint32(step + 1 + BUNDLE_SIZE)


def expansion_step(numbers: Any, unit: Any, target: Any) -> None:
    """A packed model at one point, as a step of a program."""
    model = carray(numbers, int(numbers[0]))
    code, at = _program(model)
    values = np.empty(code[3])
    values[0] = 1.0
    at = _look_up(model, carray(unit, int(model[1])), at, code, values, 1)
    step, row = uint32(4 + 2 * code[0]), uint32(code[3] - code[1])
    for _ in range(code[1]):
        values[row] = values[code[step]] * values[code[step + 1]]
        step, row = uint32(step + 2), uint32(row + 1)
    target[0] += model[-1]
    _add_bundles(model[at:], code, values, 1, carray(target, 1))


@compiled
def evaluate_batch(model: Floats, U: Floats) -> Floats:
    """The same at many points, a block at a time so that the products vectorise."""
    code, tables = _program(model)
    out, values = np.full(len(U), model[-1]), np.ones((code[3], _LANES))
    flat = values.reshape(-1)
    for start in range(0, len(U), _LANES):
        count = min(_LANES, len(U) - start)
        at = _look_up(model, U[start : start + count].ravel(), tables, code, flat, _LANES)
        step = 4 + 2 * code[0]
        for row in range(code[3] - code[1], code[3]):
            left, right = code[step], code[step + 1]
            for lane in range(count):
                values[row, lane] = values[left, lane] * values[right, lane]
            step += 2
        _add_bundles(model[at:], code, flat, _LANES, out[start : start + count])
    return out
