"""The exact Jacobian of the rates: the chain rule through the machine's instructions.

It reads the registers as an evaluation has just left them. The derivatives of the fluxes are the
coefficients of the region that holds them.
"""

import numpy as np

from .._utils.compile import call_address, compiled, signed
from .._utils.typing import Floats, Ints
from . import instructions as at
from .instructions import FIRST_STATE, FLUX_HEADER, Op

CONSTANT = -1


@compiled(borrows=True)
def differentiate(
    r: Floats, code: Ints, slots: Ints, rows: Ints, tangents: Floats, work: Floats
) -> None:
    """Fill `tangents` with derivatives by slot. Its first rows are the Jacobian.

    `rows` gives the row of each register that depends on the states, counted from the last.
    """
    n, n_slots = signed(r[at.N_STATES]), tangents.shape[1]
    for row in range(len(tangents)):
        for slot in range(n_slots):
            tangents[row, slot] = 0.0
    line = signed(r[at.FIRST_LINE])
    while line < r[at.LAST_LINE]:
        op, target, a, b = code[line, 0], code[line, 1], code[line, 2], code[line, 3]
        if op == Op.FLUXES:
            _differentiate_fluxes(r, code, line, slots, rows, tangents, work)
            line += FLUX_HEADER - 1 + a
        elif op != Op.REQUIRE:
            row = (
                slots[target - FIRST_STATE - n]
                if op == Op.ACCUMULATE
                else _row(rows, tangents, target)
            )
            if op >= Op.HELD_LESS:
                guard = _row(rows, tangents, target + at.GUARD)
                _add(slots, rows, tangents, guard, a, -1.0)
                _add(slots, rows, tangents, guard, b, 1.0)
            by_a, by_b = _partials(r, op, target, r[a], r[b])
            _add(slots, rows, tangents, row, a, by_a)
            _add(slots, rows, tangents, row, b, by_b)
        line += 1


@compiled(borrows=True)
def _row(rows: Ints, tangents: Floats, register: int) -> int:
    return -1 if rows[register] == CONSTANT else len(tangents) - 1 - rows[register]


@compiled(borrows=True)
def _add(slots: Ints, rows: Ints, tangents: Floats, row: int, register: int, factor: float) -> None:
    """Add a multiple of a register's derivatives to a row. Infinite slopes are left out."""
    if row < 0 or not (factor and np.isfinite(factor)):
        return
    if 0 <= register - FIRST_STATE < len(slots):
        if slots[register - FIRST_STATE] >= 0:
            tangents[row, slots[register - FIRST_STATE]] += factor
    elif rows[register] != CONSTANT:
        source = _row(rows, tangents, register)
        for slot in range(tangents.shape[1]):
            tangents[row, slot] += factor * tangents[source, slot]


@compiled(borrows=True)
def _partials(r: Floats, op: int, target: int, a: float, b: float) -> tuple[float, float]:
    value = r[target]
    if op <= Op.MULTIPLY:
        return b, a
    if op <= Op.SUBTRACT:
        return 1.0, 1.0 if op == Op.ADD else -1.0
    if op == Op.DIVIDE:
        return 1 / b, -value / b
    if op <= Op.MAX:
        return 1.0 * (value == a), 1.0 * (value != a)
    if op == Op.POWER:
        return b * a ** (b - 1), value * np.log(a)
    if op == Op.EXP:
        return value, 0.0
    if op == Op.LOG:
        return 1 / a, 0.0
    if op == Op.SIN:
        return np.cos(a), 0.0
    if op == Op.COS:
        return -np.sin(a), 0.0
    if op == Op.TANH:
        return 1 - value**2, 0.0
    if op >= Op.HELD_LESS and r[target + at.MODE] == at.SLIDING:
        slope = 2 * value * (1 - value) / r[target + at.WIDTH]
        return -slope, slope
    return 0.0, 0.0


@compiled(borrows=True)
def _limit_partials(
    rule: int, level: float, vmax: float, scale: float
) -> tuple[float, float, float]:
    if rule == at.MICHAELIS_MENTEN:
        share = level / (scale + level)
        return vmax * (1 - share) / (scale + level), share, -vmax * share / (scale + level)
    if level < vmax * scale:
        return 1 / scale, 0.0, -level / scale**2
    return 0.0, 1.0, 0.0


@compiled(borrows=True)
def _differentiate_fluxes(
    r: Floats, code: Ints, line: int, slots: Ints, rows: Ints, tangents: Floats, work: Floats
) -> None:
    outputs, n_metabolites, first = code[line, 1], code[line, 2], line + FLUX_HEADER
    function, model, gradient = code[line + 1, 0], code[line + 1, 1], code[line + 1, 2]
    cells, inputs, n_limits = code[line + 2, 0], code[line + 2, 1], code[line + 2, 2]
    biomass, own_row = r[cells], slots[cells - FIRST_STATE]
    if not biomass > 0:
        return
    _add(slots, rows, tangents, own_row, cells, r[outputs])
    # `work` starts with three partial derivatives for each limit.
    for i in range(n_metabolites):
        rule, state = code[first + i, 0], code[first + i, 1]
        row = slots[state - FIRST_STATE]
        _add(slots, rows, tangents, row, cells, r[outputs + 1 + i])
        if i < n_limits and row >= 0:
            vmax, scale = r[code[first + i, 2]], r[code[first + i, 3]]
            by_level, by_vmax, by_scale = _limit_partials(rule, abs(r[state]), vmax, scale)
            if r[state] < 0:
                _add(slots, rows, tangents, row, state, -by_level * biomass)
            is_open = r[state] >= 0 and vmax >= 0
            work[3 * i], work[3 * i + 1] = by_level * is_open, by_vmax * is_open
            work[3 * i + 2] = by_scale * is_open
    if not gradient:
        return
    # Search again: another species or thread may have used this store since.
    entries, address = 3 * n_limits, signed(r.ctypes.data)
    scratch = signed(work.ctypes.data) + 8 * entries
    call_address(function, model, address + 8 * inputs, scratch)
    if np.isnan(work[entries]):
        return
    call_address(gradient, model, address + 8 * inputs, scratch)
    for entry in range(entries + 1, entries + 1 + 3 * signed(work[entries]), 3):
        output, i = signed(work[entry]), signed(work[entry + 1])
        for use in range(1 if output else 2):  # formulas may read the growth rate
            row = slots[code[first + output - 1, 1] - FIRST_STATE] if output else own_row
            row, factor = _row(rows, tangents, outputs) if use else row, work[entry + 2]
            factor *= 1.0 if use else biomass
            if i >= n_limits:
                _add(slots, rows, tangents, row, inputs + i, factor)
            elif slots[code[first + i, 1] - FIRST_STATE] >= 0:
                for k in range(3):
                    _add(
                        slots, rows, tangents, row, code[first + i, 1 + k], factor * work[3 * i + k]
                    )
