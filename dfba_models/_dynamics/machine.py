"""The compiled right-hand side: a small register machine.

An integrator's trial points may lie a little outside the domain of a formula. There the machine
gives the nearest sensible value and notes a fault, which is an error if the solution shows it too.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import float64, int64

from .._utils.compile import call_address, compiled, signed, unsigned
from .._utils.typing import Floats, Ints
from . import instructions as at
from .instructions import FIRST_STATE, FLUX_HEADER, Op

_UNDERSHOOT = 1e-6  # how far below 0 an integrator's error may take a value
_HYSTERESIS = 1e-10
_TINY = 1e-300
_DONE, _WAITING = -1, -2


@cache
def rates_by_slot() -> Callable[[float, Floats, Floats, Ints, Ints], int]:
    """`_rates_by_slot` without the choice of a signature at each call, a fifth of a small one."""
    vector = float64[::1]
    return _rates_by_slot.compile((float64, vector, vector, int64[:, ::1], int64[::1]))


@compiled(borrows=True)
def _rates_by_slot(elapsed: float, y: Floats, r: Floats, code: Ints, slots: Ints) -> int:
    """The right-hand side for an integrator whose vector holds only the states that are not 0.

    `slots` holds each state's slot or -1, and a state takes a spare one when it first moves. Once
    there is a reason to stop, all rates are 0, so that the integrator soon returns what it has.
    Returns the line of a flux query that the caller must answer first, or a negative number.
    """
    n = unsigned(r[at.N_STATES])
    states = unsigned(FIRST_STATE)
    rates, out, least = states + n, states + n + n + n, states + n + n + n + n
    # A later time than the last shows that the integrator accepted that step.
    if elapsed > r[at.TRIAL_TIME] and r[at.CROSSED] and r[at.WATCHING] and not r[at.STOP]:
        r[at.STOP] = at.AT_SWITCH
    if not r[at.STOP]:
        if elapsed > r[at.TRIAL_TIME]:
            r[at.ACCEPTED_TIME] = r[at.TRIAL_TIME]
        r[at.TRIAL_TIME], r[at.CROSSED] = elapsed, 0.0
        r[at.TIME] = min(r[at.START_TIME] + elapsed, r[at.LATEST_TIME])
        for i in range(n):
            r[states + i] = y[unsigned(slots[i])] if slots[i] >= 0 else 0.0
        line = _run(r, code, r, signed(r[at.ANSWERS]))
        if line != _DONE:
            return max(line, 0)
        r[at.N_EVALUATIONS] += 1
        total = 0.0
        for i in range(n):
            if slots[i] < 0 and r[rates + i]:
                if r[at.N_SLOTS_USED] == len(y) or i < r[at.N_SPECIES]:
                    r[at.STOP] = at.OUT_OF_ROOM
                    break
                slots[i] = r[at.N_SLOTS_USED]
                r[at.N_SLOTS_USED] += 1
            if slots[i] >= 0:
                r[out + unsigned(slots[i])] = r[rates + i]
                total += r[rates + i]
        for i in range(unsigned(r[at.N_SPECIES])):
            if r[states + i] < r[least + i] and r[rates + i] < 0:
                r[at.CROSSED] = 1.0
            if r[rates + i] > r[least + unsigned(r[at.N_SPECIES]) + i]:
                r[at.STOP] = at.OUT_OF_ROOM
        if not np.isfinite(total):
            r[at.STOP] = at.NOT_FINITE
    for slot in range(unsigned(len(y) if r[at.STOP] else 0)):
        r[out + slot] = 0.0
    return _DONE


@compiled(borrows=True)
def run_rows(
    first: int,
    states: Floats,
    r: Floats,
    code: Ints,
    local: Ints,
    local_values: Floats,
    wanted: Ints,
    out: Floats,
    answers: Floats,
) -> tuple[int, int]:
    """Run each row of states from `first` on, with its own values in the registers `local`.

    Copies the registers `wanted` to `out`. Returns the row and the line of a query that no stored
    region holds, or the number of rows. Queries for Python are left in `answers`.
    """
    width = len(answers) // max(len(states), 1)
    for row in range(first, len(states)):
        for i in range(states.shape[1]):
            r[unsigned(FIRST_STATE + i)] = max(states[row, i], 0.0)
        for i in range(len(local)):
            r[unsigned(local[i])] = local_values[row, i]
        r[at.CROSSED] = 0.0
        line = _run(r, code, answers, row * width)
        if line >= 0:
            return row, line
        for i in range(len(wanted)):
            out[row, i] = r[unsigned(wanted[i])]
    return len(states), _DONE


@compiled(borrows=True)
def _run(r: Floats, code: Ints, answers: Floats, first_answer: int) -> int:
    n = unsigned(r[at.N_STATES])
    for i in range(n):
        r[unsigned(FIRST_STATE) + n + i] = 0.0
    line, last = unsigned(r[at.FIRST_LINE]), unsigned(r[at.LAST_LINE])
    while line < last:
        op, target = code[line, 0], unsigned(code[line, 1])
        a, b = r[unsigned(code[line, 2])], r[unsigned(code[line, 3])]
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
        elif op == Op.FLUXES:
            status = _metabolise(r, code, signed(line), answers, first_answer)
            if status != _DONE:
                return status
            line += unsigned(FLUX_HEADER - 1 + code[line, 2])
        elif op == Op.REQUIRE:
            if a < -_UNDERSHOOT:
                r[at.FAULT], r[at.FAULT_VALUE] = line + unsigned(1), b
        elif op >= Op.HELD_LESS:
            _switch(r, signed(target), a, b, op == Op.HELD_LESS)
        else:
            r[target] = _function(r, signed(line), op, a, b)
        line += unsigned(1)
    return _DONE


@compiled(borrows=True)
def _function(r: Floats, line: int, op: int, a: float, b: float) -> float:
    if op <= Op.AT_MOST and (np.isnan(a) or np.isnan(b)):
        return np.nan
    if op == Op.MIN:
        return min(a, b)
    if op == Op.MAX:
        return max(a, b)
    if op == Op.LESS:
        return 1.0 * (a < b)
    if op == Op.AT_MOST:
        return 1.0 * (a <= b)
    if op == Op.FLOOR:
        return np.floor(a)
    if a < 0 and (op == Op.LOG or (op == Op.POWER and b != np.floor(b))):
        if a < -_UNDERSHOOT or op == Op.LOG:
            r[at.FAULT], r[at.FAULT_VALUE] = line + 1, a
        a = _TINY if op == Op.LOG else 0.0
    if op == Op.POWER:
        return a**b
    if op == Op.EXP:
        return np.exp(a)
    if op == Op.LOG:
        return np.log(a)
    if op == Op.SIN:
        return np.sin(a)
    if op == Op.COS:
        return np.cos(a)
    return np.tanh(a)


@compiled(borrows=True)
def _switch(r: Floats, switch: int, a: float, b: float, strict: bool) -> None:
    guard, mode = b - a, r[switch + at.MODE]
    truth = 1.0 * (a < b if strict else a <= b)
    r[switch + at.GUARD] = guard
    if truth == mode:
        r[switch + at.EXCURSION] = max(r[switch + at.EXCURSION], abs(guard))
    if np.isnan(guard):
        r[switch] = np.nan
    elif mode == at.FREE:
        r[switch] = truth
    elif mode == at.SLIDING:
        r[switch] = 0.5 + 0.5 * np.tanh(guard / r[switch + at.WIDTH])
        r[at.CROSSED] += abs(guard) > at.SLIDING_WIDTHS * r[switch + at.WIDTH]
    else:
        r[switch] = mode
        r[at.CROSSED] += truth != mode and abs(guard) >= _HYSTERESIS * min(abs(a), abs(b))


@compiled(borrows=True)
def _limit(rule: int, level: float, vmax: float, scale: float) -> float:
    if rule == at.MICHAELIS_MENTEN:
        return vmax * level / (scale + level)
    return vmax if np.isnan(vmax) else min(level / scale, vmax)


@compiled(borrows=True)
def _metabolise(r: Floats, code: Ints, line: int, answers: Floats, first_answer: int) -> int:
    """Find one species' limits and fluxes, and add what they do to the rates."""
    outputs, n_metabolites = unsigned(code[line, 1]), unsigned(code[line, 2])
    function, model, column = code[line + 1, 0], code[line + 1, 1], code[line + 1, 3]
    inputs, n_limits, n_inputs = (
        unsigned(code[line + 2, 1]),
        unsigned(code[line + 2, 2]),
        unsigned(code[line + 2, 3]),
    )
    to_rate, to_level, first = (
        unsigned(r[at.N_STATES]),
        unsigned(r[at.LEVEL_OFFSET]),
        unsigned(line + FLUX_HEADER),
    )
    biomass, total = r[unsigned(code[line + 2, 0])], 0.0
    for i in range(n_limits if biomass > 0 else unsigned(0)):
        state = unsigned(code[first + i, 1])
        level, limit = r[state + to_level * (code[first + i, 0] == at.MICHAELIS_MENTEN)], 0.0
        if level:
            vmax, scale = r[unsigned(code[first + i, 2])], r[unsigned(code[first + i, 3])]
            limit = _limit(code[first + i, 0], abs(level), max(vmax, 0.0), max(scale, 0.0))
            if min(vmax, scale) < -_UNDERSHOOT:
                r[at.FAULT], r[at.FAULT_VALUE] = first + i + 1, min(vmax, scale)
            if level < 0:
                # Nothing is taken up, and the undershoot is pulled back by the same rule. Were the
                # rate flat there, a stiff solver's old Jacobian would let it drift on.
                r[state + to_rate] += limit * biomass
                limit = 0.0
        r[inputs + i] = limit
    for i in range(n_inputs):
        total += r[inputs + i]

    if not (biomass > 0 and np.isfinite(total)):
        for i in range(n_metabolites + unsigned(1)):
            r[outputs + i] = np.nan if biomass > 0 else 0.0
        if not biomass > 0:
            return _DONE
    elif function:
        address = signed(r.ctypes.data)
        call_address(function, model, address + 8 * signed(inputs), address + 8 * signed(outputs))
        if np.isnan(r[outputs]) and code[line + 1, 2]:
            return line
    else:
        status = unsigned(first_answer + column)
        if answers[status] != at.ANSWERED:
            answers[status] = at.ASKED
            for i in range(n_inputs):
                answers[status + unsigned(1) + i] = r[inputs + i]
            r[at.N_ASKED] += 1
            return _WAITING
        for i in range(n_metabolites + unsigned(1)):
            r[outputs + i] = answers[status + unsigned(1) + n_inputs + i]
    r[unsigned(code[line + 2, 0]) + to_rate] += r[outputs] * biomass
    for i in range(n_metabolites):
        r[unsigned(code[first + i, 1]) + to_rate] += r[outputs + unsigned(1) + i] * biomass
    return _DONE
