"""The compiled right-hand side: a small register machine that runs a community's formulas.

Formulas are data, so one cached function serves every community and nothing compiles per model.
"""

from enum import IntEnum

import numpy as np

from .._utils.compile import call_address, compiled
from .._utils.typing import Floats, Ints

# Registers. States are read as at least FLOOR, and are followed by their rates and their masks.
TIME, SEGMENT_START, FLOOR, FIRST_STATE = range(4)
# A row of `calls` describes one species. Its block of registers holds its limits, then its fluxes.
# A row of `cells` holds, from COLUMN on, that species' status and then a copy of the block.
FUNCTION, MODEL, BIOMASS, BLOCK, N_LIMITS, N_VALUES, COLUMN = range(7)
UNASKED, ASKED, ANSWERED = range(3)
_UNDERSHOOT = 1e-6  # how far below 0 an integrator's error may take a value


class Op(IntEnum):
    """An instruction is (op, target, a, b), the last three being registers unless noted."""

    ACCUMULATE = 0  # target += a * b
    MULTIPLY = 1
    ADD = 2
    SUBTRACT = 3
    DIVIDE = 4
    MIN = 5
    MAX = 6
    LESS = 7
    AT_MOST = 8
    POWER = 9
    EXP = 10
    LOG = 11
    SIN = 12
    COS = 13
    TANH = 14
    LOAD = 15  # target = column a of this cell's row
    FLUXES = 16  # look up the fluxes of species a


@compiled
def evaluate(
    time: float, y: Floats, out: Floats, code: np.ndarray, r: Floats, calls: Ints, cells: Floats
) -> int:
    """Write the rates of all cells to `out`; `y` and `out` are (cells, states), flattened.

    Returns how many flux queries compiled code could not answer. Those are marked in `cells`, and
    the caller answers them there and calls again.
    """
    n = len(y) // len(cells)
    rates, present = FIRST_STATE + n, FIRST_STATE + 2 * n
    r[TIME] = time
    n_asked = 0
    for cell in range(len(cells)):
        for i in range(n):
            r[FIRST_STATE + i] = max(y[cell * n + i], r[FLOOR]) * r[present + i]
            r[rates + i] = 0.0
        for line in range(len(code)):
            op, target = code[line, 0], code[line, 1]
            a, b = r[code[line, 2]], r[code[line, 3]]
            if op == Op.ACCUMULATE:
                r[target] += a * b
            elif op == Op.MULTIPLY:
                r[target] = a * b
            elif op == Op.ADD:
                r[target] = a + b
            elif op == Op.SUBTRACT:
                r[target] = a - b
            elif op == Op.DIVIDE:
                r[target] = a / b
            elif op == Op.MIN:
                r[target] = min(a, b)
            elif op == Op.FLUXES:
                n_asked += _look_up(calls, code[line, 2], r, cells, cell)
            elif op == Op.LOAD:
                r[target] = cells[cell, code[line, 2]]
            else:
                r[target] = _function(op, a, b)
        for i in range(n):
            out[cell * n + i] = r[rates + i]
    return n_asked


@compiled
def _function(op: int, a: float, b: float) -> float:
    if op == Op.MAX:
        return max(a, b)
    if op == Op.LESS:
        return 1.0 * (a < b)
    if op == Op.AT_MOST:
        return 1.0 * (a <= b)
    if op == Op.POWER:
        return 0.0 if -_UNDERSHOOT < a < 0 < b else a**b
    if op == Op.EXP:
        return np.exp(a)
    if op == Op.LOG:
        return np.log(a)
    if op == Op.SIN:
        return np.sin(a)
    if op == Op.COS:
        return np.cos(a)
    return np.tanh(a)


@compiled
def _look_up(calls: Ints, species: int, r: Floats, cells: Floats, cell: int) -> int:
    block, status = calls[species, BLOCK], calls[species, COLUMN]
    n_limits, n_values = calls[species, N_LIMITS], calls[species, N_VALUES]
    absent = r[calls[species, BIOMASS]] <= 0
    if absent or cells[cell, status] == ANSWERED:
        for i in range(n_limits, n_values):
            r[block + i] = 0.0 if absent else cells[cell, status + 1 + i]
        return 0
    can_call = calls[species, FUNCTION] != 0
    for i in range(n_limits):
        if -_UNDERSHOOT < r[block + i] < 0:
            r[block + i] = 0.0
        can_call &= 0 <= r[block + i] < np.inf  # the caller reports a bad limit
    if can_call:
        limits = np.int64(r.ctypes.data) + 8 * block
        call_address(calls[species, FUNCTION], calls[species, MODEL], limits, limits + 8 * n_limits)
        if not np.isnan(r[block + n_limits]):
            return 0
    cells[cell, status] = ASKED
    for i in range(n_limits):
        cells[cell, status + 1 + i] = r[block + i]
    return 1
