"""Interpolate runs that do not share their times at common ones."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator, make_interp_spline

from .._utils.typing import Floats, Ints

_MOST_KNOTS = 500
_TRIED_RUNS = 30
_DEGREES = (1, 0, 3, 5)  # 0 stands for the cubic that does not overshoot


def resample(sizes: Ints, times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Common times, and the table of the runs at them. Values come sorted by run and time."""
    levels = np.linspace(0, 1, min(2 * int(np.median(sizes)), _MOST_KNOTS))
    knots = np.quantile(np.unique(times), levels)
    cuts = np.cumsum(sizes)[:-1]
    runs = list(zip(np.split(times, cuts), np.split(values, cuts), strict=True))
    tried = [run for run in runs if len(run[0]) >= 8]
    tried = tried[:: -(-len(tried) // _TRIED_RUNS)]
    degree = min(_DEGREES, key=lambda k: sum(_held_out_error(k, *run) for run in tried))

    table = np.full((len(runs), len(knots)), np.nan)
    for row, (t, y) in zip(table, runs, strict=True):
        # A run reaches the knots nearest to its ends. Only smooth runs can be extrapolated.
        first, last = np.rint(np.interp(t[[0, -1]], knots, np.arange(len(knots)))).astype(int)
        wanted = knots[first : last + 1]
        wanted = wanted if degree > 1 else np.clip(wanted, t[0], t[-1])
        row[first : last + 1] = _interpolant(degree, t, y)(wanted) if len(t) > 1 else y[0]
    return knots, table


def at_visits(sizes: Ints, times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """If the times gather round a few visits, as late samples do, move each to its visit."""
    cuts = np.cumsum(sizes)[:-1]
    steps = np.delete(np.diff(times), cuts - 1)
    step = steps.min(initial=np.inf)
    distinct, position = np.unique(times, return_inverse=True)
    first = np.append(True, np.diff(distinct) > step / 3)
    low, high = distinct[first], distinct[np.append(first[1:], True)]
    visit = (np.cumsum(first) - 1)[position]
    is_once = np.delete(np.diff(visit), cuts - 1).all()
    if (
        not len(steps)
        or 2 * len(low) > len(distinct)
        or not is_once
        or (high - low).max() > np.median(steps) / 2
    ):
        return times, values
    # The outer visits reach to the ends, so that no time seen lies outside them.
    visits = np.concatenate([low[:1], (low + high)[1:-1] / 2, high[-1:]])[visit]
    runs = zip(*(np.split(column, cuts) for column in (times, values, visits)), strict=True)
    return visits, np.concatenate([CubicSpline(t, y)(at) if len(t) > 1 else y for t, y, at in runs])


def _interpolant(degree: int, t: Floats, y: Floats) -> Callable[[Floats], Floats]:
    if degree == 0 or len(t) <= degree:
        return PchipInterpolator(t, y)
    return make_interp_spline(t, y, degree)


def _held_out_error(degree: int, t: Floats, y: Floats) -> float:
    held = np.arange(2, len(t) - 1, 4)
    curve = _interpolant(degree, np.delete(t, held), np.delete(y, held))
    return float(np.sum((curve(t[held]) - y[held]) ** 2))
