"""Integrate from one dose or change of feed to the next."""

import warnings
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from .._utils.typing import Floats
from .._utils.validation import non_negative
from .right_hand_side import RightHandSide

# Growth multiplies biomass, so a tiny inoculum needs the same relative accuracy as a large one.
_BIOMASS_ATOL = 1e-20
_SAME_TIME = 1e-12
_MAX_STEPS = 500_000
_STEPS_IF_TIME_VARYING = 200
_ONE_AT_A_TIME = RLock()  # odeint in older SciPy, and the warning filters, are shared by threads

# Takes a state and some times, the first being its own, and returns the states at those times.
Stepper = Callable[[Floats, Floats], Floats]


def output_times(t_end: float, times: Any) -> Floats:
    if times is None:
        return np.unique(np.linspace(0.0, non_negative(t_end, "t_end"), 101))
    array = np.array(times, dtype=np.float64, ndmin=1)
    if array.ndim > 1 or not array.size or not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("times must be a list of finite numbers, 0 or more.")
    return array


def integrate(system: RightHandSide, initial: Floats, times: Floats, stepper: Stepper) -> Floats:
    """The states at `times`, which may come in any order. The last axis of both is the states."""
    equations, times = system.equations, times.copy()
    events = {float(system.value(time)) for time in equations.restarts} | {0.0}
    for event in events:  # 40.000000000001 from np.arange means 40
        times[np.abs(times - event) <= _SAME_TIME * max(event, 1.0)] = event
    distinct, order = np.unique(times, return_inverse=True)
    starts = sorted(event for event in events if event <= distinct[-1])

    result, y = np.empty((len(distinct), *initial.shape)), initial.copy()
    for start, end in zip(starts, [*starts[1:], distinct[-1]], strict=True):
        for dose in equations.doses:
            if system.value(dose.time) == start:
                for state, amount in dose.amounts.items():
                    y[..., equations.states.index(state)] += system.value(amount)
        first, inside, last = distinct.searchsorted([start, np.nextafter(start, np.inf), end])
        result[first:inside] = y
        if end - start > _SAME_TIME * end:
            grid = np.concatenate([[start], distinct[inside:last], [end]])
            system.begin_segment(start)
            path = stepper(y, grid)
            result[inside : last + 1], y = path[1:], path[-1].copy()
    return result if np.array_equal(distinct, times) else result[order]


def longest_step(system: RightHandSide, times: Floats) -> float:
    """A formula in time may change while the states rest, and must not be stepped over."""
    return (times[-1] - times[0]) / (_STEPS_IF_TIME_VARYING if system.equations.uses_time else 1)


def negative_state(state: str, time: float) -> ValueError:
    return ValueError(
        f"{state!r} falls below 0 by time {time:.6g}. A reaction uses it at a rate that does not "
        "go to 0 as it runs out."
    )


def lsoda(system: RightHandSide, rtol: float, atol: float) -> Stepper:
    """SciPy's LSODA, for one well-mixed cell."""
    n_species = len(system.equations.species)

    def stepper(y: Floats, times: Floats) -> Floats:
        present = system.prepare_stiff_solver(y)
        tolerances = np.full(len(y), atol)
        tolerances[:n_species][y[:n_species] > 0] = min(atol, _BIOMASS_ATOL)
        fault = f"The integration failed between {times[0]:g} and {times[-1]:g}"
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="error", category=ODEintWarning):
            try:
                path, report = odeint(
                    system.rates,
                    y,
                    times,
                    rtol=rtol,
                    atol=tolerances,
                    hmax=longest_step(system, times),
                    mxstep=_MAX_STEPS,
                    tfirst=True,
                    full_output=True,
                )
            except ODEintWarning as failure:
                reason = str(failure).split(" Run with")[0]
                raise RuntimeError(f"{fault}: {reason}") from None
        # Older SciPy reports success when a state blows up and the steps shrink to nothing.
        if report["tcur"][-1] < times[-1] * (1 - _SAME_TIME):
            raise RuntimeError(f"{fault}: it could not get past {report['tcur'][-1]:g}.")
        wrong = ~(path >= -100 * (atol + rtol * np.abs(np.nan_to_num(path)).max(axis=0)))
        if wrong.any() or np.isinf(path).any():
            row, column = np.argwhere(wrong | np.isinf(path))[0]
            state = system.equations.states[column]
            if np.isfinite(path[row, column]):
                raise negative_state(state, times[row])
            raise RuntimeError(f"{state!r} is not finite at time {times[row]:.6g}.")
        return np.maximum(path, 0.0) * present

    return stepper
