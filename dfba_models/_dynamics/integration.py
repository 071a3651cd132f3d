"""Integrate from one event or switch to the next."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from .._utils.typing import Floats
from .._utils.validation import as_floats, non_negative
from .system import System

_SAME_TIME = 1e-12  # 40.000000000001 from np.arange means 40
_MAX_RESTARTS = 100_000
_MAX_CHAIN = 100  # events that set one another off at one time


class Stepper(Protocol):
    """Moves states of shape (cells, states) through a stretch of time that has no jump."""

    def restart(self, time: float, y: Floats) -> Floats:
        """Set the switches for these states. Returns the triggers' values in each cell."""

    def held(self) -> Floats:
        """What must be known of the switches to evaluate the equations again."""

    def advance(self, y: Floats, times: Floats, longest: float) -> tuple[Floats, float, Floats]:
        """From ``times[0]`` until the last time or the first switch.

        Returns the states at the later times that were reached, then the time and the states at
        the stop.
        """


class Trajectory(NamedTuple):
    """Rows at sorted times. If a condition ended the run, the last one is at that moment."""

    times: Floats
    states: Floats  # (times, cells, states)
    held: Floats
    stopped_by: str | None


def output_times(t_end: float, times: Any) -> Floats:
    if times is None:
        return np.unique(np.linspace(0.0, non_negative(t_end, "t_end"), 101))
    array = as_floats(times, "times, in hours,", ndmin=1)
    if array.ndim > 1 or not array.size or not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("times must be a list of finite numbers, 0 or more.")
    return array


def integrate(system: System, y: Floats, times: Floats, stepper: Stepper) -> Trajectory:
    """`times` are sorted and distinct. A row at the time of an event shows its result."""
    equations, t_end, margin = system.equations, times[-1], _SAME_TIME * times[-1]
    states, held = np.empty((len(times), *y.shape)), np.empty((len(times), len(stepper.held())))
    time, triggers = 0.0, np.zeros((len(y), len(equations.triggers)))
    for _ in range(_MAX_RESTARTS):
        y, triggers = _fire_events(system, stepper, time, y, triggers)
        first, later = times.searchsorted([time - margin, np.nextafter(time + margin, np.inf)])
        states[first:later], held[first:later] = y, stepper.held()
        if equations.until and (reasons := triggers[0, len(equations.jumps) :] > 0).any():
            states[first], held[first] = y, stepper.held()
            shown = np.append(times[:first], times[first] if first < later else time)
            stopped_by = equations.until[reasons.argmax()]
            return Trajectory(shown, states[: first + 1], held[: first + 1], stopped_by)
        stop, longest = system.next_stop(time, t_end + margin)
        if stop >= t_end + margin and later == len(times):
            return Trajectory(times, states, held, None)
        stop = t_end if stop >= t_end + margin else stop
        if stop - time <= margin:
            time = stop
            continue
        last = max(times.searchsorted(stop - margin), later)
        path, time, y = stepper.advance(
            y, np.concatenate([[time], times[later:last], [stop]]), longest
        )
        rows = slice(later, min(later + len(path), last))
        states[rows], held[rows] = path[: rows.stop - later], stepper.held()
    raise RuntimeError(
        f"By time {time:.6g} there had been {_MAX_RESTARTS:,} switches and events. "
        "Write what happens that often as a smooth rate."
    )


def _fire_events(
    system: System, stepper: Stepper, time: float, y: Floats, before: Floats
) -> tuple[Floats, Floats]:
    """Apply each event whose trigger has risen, and any that this sets off."""
    equations = system.equations
    for _ in range(_MAX_CHAIN):
        triggers = stepper.restart(time, y)
        if not np.isfinite(triggers).all() or (triggers < 0).any():
            raise ValueError(
                f"A transfer's every is not above 0, or a condition is NaN, at time {time:.6g}."
            )
        risen, before = (triggers > before)[:, : len(equations.jumps)], triggers
        if not risen.any():
            return y, triggers
        y = y.copy()
        for (changed, registers), cells in zip(equations.jumps, risen.T, strict=True):
            if cells.any():
                values = system.evaluate(time, y, registers)[cells]
                if len(wrong := np.argwhere(~(np.isfinite(values) & (values >= 0)))):
                    row, column = wrong[0]
                    raise ValueError(
                        f"A dose or transfer at time {time:.6g} would set "
                        f"{equations.states[changed[column]]!r} to {values[row, column]:.6g}."
                    )
                y[np.flatnonzero(cells)[:, None], changed] = values
    raise RuntimeError(f"Doses set one another off without end at time {time:.6g}.")


def negative_state(state: str, time: float) -> ValueError:
    return ValueError(
        f"{state!r} falls below 0 by time {time:.6g}. A reaction uses it at a rate that does not "
        "go to 0 as it runs out."
    )
