"""Compiled loops over tabulated functions. They share helpers, so numba needs them in one file.

A table holds functions of one input as columns, at `N_KNOTS` even steps. Its grid is the five
numbers of `Grid`. A packed model is described in `_evaluator`.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import carray, uint32

from ..._data.scales import to_unit
from ..._utils.compile import compiled, compiled_callback
from ..._utils.typing import Floats, Ints

N_STEPS = 768
N_KNOTS = N_STEPS + 3  # cubic interpolation reads one knot before a step and two after
GRID_SIZE = 5
HEADER_SIZE = 3
_LANES = 96  # not a power of two, at which the rows would compete for the same cache lines

# numba does not see edits to another file: after one to `to_unit`, clear this file's cache.
_to_unit = compiled(to_unit)


@compiled
def _read_grid(numbers: Floats, at: int) -> tuple[float, ...]:
    start, stop = numbers[at + 3], numbers[at + 4]
    return numbers[at], numbers[at + 1], numbers[at + 2], start, N_STEPS / (stop - start)


@compiled
def _locate(x: float, grid: tuple[float, ...]) -> tuple[int, float, float, float, float]:
    """The first of four knots round x, and their weights. Past its ends a table holds its value."""
    low, width, bend, start, steps_per_unit = grid
    position = (_to_unit(x, low, width, bend) - start) * steps_per_unit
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


@compiled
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
            for j in range(first, uint32(first + width)):
                values[cell] = (
                    w0 * model[j]
                    + w1 * model[j + width]
                    + w2 * model[j + width + width]
                    + w3 * model[j + width + width + width]
                )
                cell = uint32(cell + lanes)
        at += GRID_SIZE + N_KNOTS * width
        first_row += width
    return at


@compiled
def _program(model: Floats, output: int) -> tuple[Any, int]:
    """An output's instructions, and where its numbers start."""
    start, middle = int(model[HEADER_SIZE + 2 * output]), int(model[HEADER_SIZE + 2 * output + 1])
    return model[start:middle].view(np.uint32), middle


@compiled
def evaluate_point(model: Floats, x: Floats, out: Floats) -> None:
    """Every output of a packed model at one point."""
    if len(x) != model[1]:
        raise ValueError("The point does not have one value for each input of the model.")
    for output in range(len(out)):
        code, at = _program(model, output)
        values = np.empty(code[3])
        values[0] = 1.0
        at = _look_up(model, x, at, code, values, 1)
        step, row = uint32(4 + 2 * code[0]), uint32(code[3] - code[1])
        for _ in range(code[1]):
            values[row] = values[code[step]] * values[code[step + 1]]
            step, row = uint32(step + 2), uint32(row + 1)
        coef, pairs = model[at:], code[step:]
        total = 0.0
        for t in range(code[2]):
            total += coef[t] * values[pairs[2 * t]] * values[pairs[2 * t + 1]]
        out[output] = total + coef[code[2]]


@compiled
def evaluate_batch(model: Floats, X: Floats, out: Floats) -> None:
    """`evaluate_point` for many points, a block at a time so that the products vectorise."""
    total = np.empty(_LANES)
    for output in range(out.shape[1]):
        code, tables = _program(model, output)
        values = np.ones((code[3], _LANES))
        flat = values.reshape(-1)
        for start in range(0, len(X), _LANES):
            count = min(_LANES, len(X) - start)
            at = _look_up(model, X[start : start + count].ravel(), tables, code, flat, _LANES)
            step = 4 + 2 * code[0]
            for row in range(code[3] - code[1], code[3]):
                left, right = code[step], code[step + 1]
                for lane in range(count):
                    values[row, lane] = values[left, lane] * values[right, lane]
                step += 2
            for lane in range(count):
                total[lane] = 0.0
            for t in range(code[2]):
                coef, left, right = model[at + t], code[step + 2 * t], code[step + 2 * t + 1]
                for lane in range(count):
                    total[lane] += coef * values[left, lane] * values[right, lane]
            for lane in range(count):
                out[start + lane, output] = total[lane] + model[at + code[2]]


def _evaluate_pointers(model: Any, x: Any, out: Any) -> None:
    evaluate_point(
        carray(model, int(model[0])), carray(x, int(model[1])), carray(out, int(model[2]))
    )


@cache
def point_callback() -> Any:
    """`evaluate_point` as the C function void(double* model, double* x, double* out)."""
    return compiled_callback(_evaluate_pointers, f"void({', '.join(['CPointer(float64)'] * 3)})")
