"""Foresee what formulas in time alone will do, by interval arithmetic.

The states may rest while such a formula is about to jump or to pulse, and an integrator would step
right over it. Bounds on each part of the formula over a span of time show that it cannot.
"""

import numpy as np

from .._utils.compile import compiled, signed
from .._utils.typing import Floats, Ints
from .instructions import TIME, Op

_RESOLUTION = 1e-9  # of the run: a shorter pulse from a single comparison may be missed
_PATIENCE = 10_000  # spans after which that doubles: bounds cannot decide time - time <= 0
_YES, _NO = np.True_, np.False_  # literals would compile `_bound` twice
_PIECES = 64
_SHARE_OF_RANGE = 0.25  # the most that a part of a formula may move in one step


@compiled(borrows=True)
def next_stop(
    code: Ints, low: Floats, high: Floats, notes: Floats, time: float, end: float
) -> tuple[float, float]:
    """When to restart the integrator, and the longest step that it may take until then.

    `low` and `high` are two copies of the registers, and `notes` has two numbers for each line.
    """
    shortest = _RESOLUTION * end
    _bound(code, low, high, time, time, _YES)
    for line in range(len(code)):
        notes[line, 0] = low[code[line, 1]]
    end = _next_jump(code, low, high, notes, time, end, shortest)
    last = np.nextafter(end, 0.0)
    _bound(code, low, high, time, time, _YES)

    for line in range(len(code)):
        notes[line, 0], notes[line, 1] = np.inf, -np.inf
    span = (last - time) / _PIECES
    for piece in range(_PIECES):
        _bound(code, low, high, time + piece * span, min(time + (piece + 1) * span, last), _NO)
        for line in range(len(code)):
            notes[line, 0] = min(notes[line, 0], low[code[line, 1]])
            notes[line, 1] = max(notes[line, 1], high[code[line, 1]])
    now, width, longest, n_steps = time, end - time, end - time, 0
    while now < last:
        _bound(code, low, high, now, min(now + width, last), _NO)
        shortest *= 1 if (n_steps + 1) % _PATIENCE else 2
        is_calm = True
        for line in range(len(code)):
            moved = high[code[line, 1]] - low[code[line, 1]]
            is_calm &= not moved > _SHARE_OF_RANGE * (notes[line, 1] - notes[line, 0])
        if not is_calm and width > shortest:
            width /= 2
            continue
        # A restart is cheaper than many steps that are shorter than they need be.
        if n_steps and (min(now + width, last) - time) / min(longest, width) > 4 * n_steps + 200:
            return now, longest
        now, longest, n_steps, width = now + width, min(longest, width), n_steps + 1, 2 * width
    return end, longest


@compiled(borrows=True)
def _next_jump(
    code: Ints, low: Floats, high: Floats, notes: Floats, now: float, end: float, shortest: float
) -> float:
    """The first time at which a comparison or a floor has left its value in `notes`, or `end`."""
    width, n_tries = end - now, 0
    while now < end:
        n_tries += 1
        shortest *= 1 if n_tries % _PATIENCE else 2
        later = min(now + width, end)
        if _is_steady(code, low, high, notes, now if width > shortest else later, later):
            now, width = later, 2 * width
        elif width > shortest:
            width /= 2
        else:
            while now < (now + later) / 2 < later and later - now > 1e-20 * end:
                middle = (now + later) / 2
                if _is_steady(code, low, high, notes, middle, middle):
                    now = middle
                else:
                    later = middle
            return later
    return end


@compiled(borrows=True)
def _is_steady(
    code: Ints, low: Floats, high: Floats, notes: Floats, first: float, last: float
) -> bool:
    _bound(code, low, high, first, last, _YES)
    for line in range(len(code)):
        target, value = code[line, 1], notes[line, 0]
        if Op.LESS <= code[line, 0] <= Op.FLOOR and (low[target] < value or high[target] > value):
            return False
    return True


@compiled(borrows=True)
def _bound(code: Ints, low: Floats, high: Floats, first: float, last: float, jumps: bool) -> None:
    """Without `jumps`, comparisons and floors keep the values that they have."""
    low[TIME], high[TIME] = first, last
    for line in range(len(code)):
        op, target, a, b = code[line, 0], code[line, 1], code[line, 2], code[line, 3]
        if not jumps and Op.LESS <= op <= Op.FLOOR:
            continue
        if op == Op.MULTIPLY and a == b:
            least, most = _interval(signed(Op.POWER.value), low[a], high[a], 2.0, 2.0)
        else:
            least, most = _interval(op, low[a], high[a], low[b], high[b])
        is_known = least <= most or first == last
        low[target], high[target] = least if is_known else -np.inf, most if is_known else np.inf


@compiled(borrows=True)
def _interval(op: int, a0: float, a1: float, b0: float, b1: float) -> tuple[float, float]:
    if op == Op.ADD:
        return a0 + b0, a1 + b1
    if op == Op.SUBTRACT:
        return a0 - b1, a1 - b0
    if op == Op.MULTIPLY:
        return _extremes(a0 * b0, a0 * b1, a1 * b0, a1 * b1)
    if op == Op.DIVIDE:
        if b0 < 0 < b1:
            return -np.inf, np.inf
        return _extremes(a0 / b0, a0 / b1, a1 / b0, a1 / b1)
    if op == Op.MIN:
        return min(a0, b0), min(a1, b1)
    if op == Op.MAX:
        return max(a0, b0), max(a1, b1)
    if op == Op.LESS:
        return 1.0 * (a1 < b0), 1.0 * (a0 < b1)
    if op == Op.AT_MOST:
        return 1.0 * (a1 <= b0), 1.0 * (a0 <= b1)
    if op == Op.FLOOR:
        return np.floor(a0), np.floor(a1)
    if op == Op.POWER:
        if b0 != b1 or b0 != np.floor(b0):
            a0, a1 = max(a0, 0.0), max(a1, 0.0)
        least, most = _extremes(a0**b0, a0**b1, a1**b0, a1**b1)
        if a0 < 0 < a1:
            return (min(least, 0.0), most) if b0 > 0 else (-np.inf, np.inf)
        return least, most
    if op == Op.EXP:
        return np.exp(a0), np.exp(a1)
    if op == Op.LOG:
        return np.log(max(a0, 0.0)), np.log(max(a1, 0.0))
    if op == Op.TANH:
        return np.tanh(a0), np.tanh(a1)
    ends = (np.sin(a0), np.sin(a1)) if op == Op.SIN else (np.cos(a0), np.cos(a1))
    shift = 0.25 * (op == Op.SIN)
    first, last = a0 / (2 * np.pi) - shift, a1 / (2 * np.pi) - shift  # in turns, from a crest
    has_trough, has_crest = (
        np.floor(last - 0.5) > np.floor(first - 0.5),
        np.floor(last) > np.floor(first),
    )
    return -1.0 if has_trough else min(ends), 1.0 if has_crest else max(ends)


@compiled(borrows=True)
def _extremes(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    if np.isnan(a) or np.isnan(b) or np.isnan(c) or np.isnan(d):
        return np.nan, np.nan
    return min(min(a, b), min(c, d)), max(max(a, b), max(c, d))
