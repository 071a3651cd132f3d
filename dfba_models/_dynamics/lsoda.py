"""SciPy's LSODA for one well-mixed vessel, stopped at each switch.

Comparisons of states keep their values while LSODA runs, so that it sees no jumps. The machine
notes the first step at whose end one of them is out of date, and the crossing is then found on
finer and finer rows.
"""

import warnings
from threading import RLock

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from .._utils.typing import Floats
from . import instructions as at
from .instructions import FIRST_STATE
from .integration import negative_state
from .jacobian import differentiate
from .machine import rates_by_slot
from .system import System

# Growth multiplies biomass, so a tiny one needs the same relative accuracy as a large one, and its
# errors add up from one doubling to the next. Its absolute tolerance is a share of its size, and is
# set again once it has fallen far, or a supply dwarfs it.
_BIOMASS_RTOL, _BIOMASS_ATOL = 0.01, 1e-20
_FAR, _LEAST_BIOMASS = 1e12, 1e-270
_TRACE_ATOL, _LEAST_TRACE_ATOL = 1e-4, 1e-16  # a share of the first value, and its floor
_SPARE_SLOTS = 24
_MAX_STEPS = 500_000
_ROWS, _INTEGRATED_ZOOMS, _ZOOMS = 33, 2, 6
_SLIDING_TOLERANCES = 4
_ONE_AT_A_TIME = RLock()  # odeint in older SciPy, and the warning filters, are shared by threads
_SHARES = np.linspace(0.0, 1.0, _ROWS)
_CROSSED = np.array([at.CROSSED])


class Lsoda:
    """A `Stepper` for one cell."""

    def __init__(self, system: System, rtol: float, atol: float) -> None:
        self.system, self.rtol, self.atol = system, rtol, atol
        equations = system.equations
        self._held = np.concatenate([equations.switches + at.MODE, equations.switches + at.WIDTH])
        self._wanted = np.concatenate([system.rate_registers, equations.triggers])
        self._awake = np.zeros(len(equations.states), dtype=bool)
        self._largest = np.zeros(len(equations.states))
        self._rates = self._tangents = self._work = self._atols = np.zeros(0)
        self._slots = np.zeros(0, np.int64)
        system.registers[equations.switches + at.EXCURSION] = np.inf

    def held(self) -> Floats:
        return self.system.registers[self._held]

    def restart(self, time: float, y: Floats) -> Floats:
        r, equations = self.system.registers, self.system.equations
        switches, n = equations.switches, len(equations.states)
        before, excursions = r[switches + at.MODE], r[switches + at.EXCURSION]
        r[switches + at.MODE] = at.FREE
        values = self.system.evaluate(time, y, self._wanted)
        modes = r[switches]
        r[switches + at.MODE] = modes
        self._rates = values[0, :n]
        self._check_finite(self._rates, time)
        changed = modes != before
        if (suspects := changed & equations.may_slide & (excursions < np.inf)).any():
            # A switch that turns back before its guard has got anywhere holds the states on it.
            widths = _SLIDING_TOLERANCES * self._guard_tolerances(y[0])
            reach = np.where(before == at.SLIDING, np.abs(r[switches + at.GUARD]), excursions)
            widths = np.where(before == at.SLIDING, r[switches + at.WIDTH], widths)
            sliding = suspects & (reach < at.SLIDING_WIDTHS * widths)
            r[switches[sliding] + at.MODE], r[switches + at.WIDTH] = at.SLIDING, widths
        r[switches[changed & (before != at.FREE)] + at.EXCURSION] = 0.0
        return values[:, n:]

    def advance(self, y: Floats, times: Floats, longest: float) -> tuple[Floats, float, Floats]:
        r, start = self.system.registers, y[0]
        r[at.LATEST_TIME] = np.nextafter(times[-1], 0.0)
        self._awake = self._rates != 0
        for species in range(len(self.system.equations.species)):
            if start[species] <= _LEAST_BIOMASS and self._rates[species] < -self.atol:
                raise negative_state(self.system.equations.states[species], times[0])
        if not len(self._atols):  # a trace nutrient may limit growth as well as any other
            traces = np.clip(_TRACE_ATOL * start, _LEAST_TRACE_ATOL, self.atol)
            self._atols = np.where(start > 0, np.minimum(traces, self.atol), self.atol)
        path = self._solve(start, times, longest, watching=True)
        time, end = times[len(path) - 1], path[-1]
        if len(path) < len(times):
            accepted, trial = r[at.START_TIME] + r[[at.ACCEPTED_TIME, at.TRIAL_TIME]]
            latest = min(trial, times[len(path)])
            time, end = self._first_switch(time, end, min(accepted, latest), latest, longest)
        return path[1:, None], time, end[None]

    def _first_switch(
        self, time: float, y: Floats, early: float, late: float, longest: float
    ) -> tuple[float, Floats]:
        """The first moment up to `late` at which a switch is out of date, which is near `early`."""
        r, switches = self.system.registers, self.system.equations.switches
        excursions = r[switches + at.EXCURSION]
        early = max(early, time)
        times = np.unique(np.append(time, early + (late - early) * _SHARES))
        if len(times) < 2:
            times = np.array([time, np.nextafter(time, np.inf)])
        path = self._solve(y, times, longest, watching=False)
        n_zooms = 0
        while True:
            crossed = self.system.evaluate(
                np.minimum(times, r[at.LATEST_TIME]),
                path,
                _CROSSED,
                lines=self.system.equations.rate_lines,
            )[1:, 0]
            row = 1 + crossed.astype(bool).argmax() if crossed.any() else len(times) - 1
            n_zooms += n_zooms > 0 or times[row] > early
            finer = times[row - 1] + (times[row] - times[row - 1]) * _SHARES
            if not crossed.any() or n_zooms >= _ZOOMS or (np.diff(finer) <= 0).any():
                r[switches + at.EXCURSION] = excursions
                return times[row], path[row]
            finer[-1], early = times[row], time
            if n_zooms < _INTEGRATED_ZOOMS:
                path = self._solve(path[row - 1], finer, longest, watching=False)
            else:
                path = np.outer(1 - _SHARES, path[row - 1]) + np.outer(_SHARES, path[row])
            times = finer

    def _solve(self, y: Floats, times: Floats, longest: float, watching: bool) -> Floats:
        """The states at as many of `times` as come before a reason to stop."""
        r, pieces, n_done = self.system.registers, [y[None]], 1
        r[at.WATCHING], r[at.FAULT] = watching, 0
        while True:
            pieces.append(self._call_lsoda(y, times[n_done - 1 :], longest))
            n_done += len(pieces[-1])
            if r[at.STOP] != at.OUT_OF_ROOM or n_done == len(times):
                break
            self._rates = np.fmax(self._rates, r[self.system.rate_registers])
            self._awake |= (self._slots >= 0) | (r[self.system.rate_registers] != 0)
            y = pieces[-1][-1] if len(pieces[-1]) else y
        if r[at.STOP] == at.NOT_FINITE and not watching:  # not just a wild trial step, then
            self._check_finite(r[self.system.rate_registers], r[at.TIME])
            raise RuntimeError(f"The rates stopped being finite at time {r[at.TIME]:.6g}.")
        path = np.concatenate(pieces)
        if watching:
            self._check(times[:n_done], path)
        return np.maximum(path, 0.0)

    def _assign_slots(self, y: Floats) -> tuple[Floats, Floats, Floats]:
        """LSODA's vector, and its relative and absolute tolerances.

        It holds the states that are not 0 or are moving, and spare slots for metabolites to come.
        """
        r, n, n_species = self.system.registers, len(y), len(self.system.equations.species)
        awake = np.flatnonzero(self._awake | (y != 0))
        n_present = int(awake.searchsorted(n_species))
        n_slots = len(awake) + min(_SPARE_SLOTS, n - n_species - (len(awake) - n_present))
        self._slots = np.full(n, -1)
        self._slots[awake], r[at.N_SLOTS_USED] = np.arange(len(awake)), len(awake)
        start, rtols, atols = (
            np.zeros(n_slots),
            np.full(n_slots, self.rtol),
            np.full(n_slots, self.atol),
        )
        start[: len(awake)], atols[: len(awake)] = y[awake], self._atols[awake]
        rtols[:n_present] = max(_BIOMASS_RTOL * self.rtol, 1e-13)
        least, fastest = r[FIRST_STATE + 4 * n :][: 2 * n_species].reshape(2, -1)
        least[:], fastest[:] = 0.0, np.inf
        for slot, species in enumerate(awake[:n_present].tolist()):
            biomass = min(abs(y[species]), 1.0)
            size = max(min(biomass + max(self._rates[species], 0.0), 1.0), _LEAST_BIOMASS)
            atols[slot] = _BIOMASS_ATOL * size
            least[species] = biomass / _FAR if biomass > _LEAST_BIOMASS else 0.0
            fastest[species] = size * _FAR if size * _FAR < 1 else np.inf
        return start, rtols, atols

    def _call_lsoda(self, y: Floats, times: Floats, longest: float) -> Floats:
        system, r, code = self.system, self.system.registers, self.system.code
        start, rtols, atols = self._assign_slots(y)
        slots, n_slots, lines = self._slots, len(start), system.equations.rate_lines
        r[at.FIRST_LINE], r[at.LAST_LINE], r[at.START_TIME] = lines.start, lines.stop, times[0]
        r[at.TRIAL_TIME] = r[at.ACCEPTED_TIME] = r[at.CROSSED] = r[at.STOP] = 0
        out, answers = r[FIRST_STATE + 3 * len(y) :][:n_slots], r[int(r[at.ANSWERS]) :][None]
        out[:], evaluate = 0.0, rates_by_slot()

        def rates(time: float, y: Floats) -> Floats:
            if (line := evaluate(time, y, r, code, slots)) >= 0:
                n_misses = 0
                while line >= 0:
                    if r[at.N_ASKED]:
                        system.answer(answers)
                    else:
                        n_misses = system.find_region(line, n_misses)
                    line = evaluate(time, y, r, code, slots)
                answers[:] = at.UNASKED
            return out

        def jacobian(time: float, y: Floats) -> Floats:
            rates(time, y)
            return (
                np.zeros((n_slots, n_slots))
                if r[at.STOP]
                else self._differentiate(n_slots)[:n_slots]
            )

        elapsed = times - times[0]
        fault = f"The integration failed between {times[0]:g} and {times[-1]:g}"
        with _ONE_AT_A_TIME, warnings.catch_warnings(action="error", category=ODEintWarning):
            try:
                path = odeint(
                    rates,
                    start,
                    elapsed,
                    Dfun=jacobian if system.has_gradients else None,
                    rtol=rtols,
                    atol=atols,
                    hmax=longest,
                    mxstep=_MAX_STEPS,
                    tfirst=True,
                )
            except ODEintWarning as failure:
                reason = str(failure).split(" (")[0].split(" Run with")[0]
                raise RuntimeError(f"{fault}, near {r[at.TIME]:g}: {reason}") from None
        if r[at.STOP] or (r[at.CROSSED] and r[at.WATCHING]):
            path = path[
                : max(elapsed.searchsorted(min(r[at.ACCEPTED_TIME], r[at.TRIAL_TIME]), "left"), 1)
            ]
        elif r[at.TRIAL_TIME] < elapsed[-1] * (1 - 1e-9):
            # Older SciPy reports success when a state blows up and the steps shrink to nothing.
            raise RuntimeError(f"{fault}: it could not get past {r[at.TIME]:g}.")
        return path[1:, slots] * (slots >= 0)

    def _differentiate(self, n_slots: int) -> Floats:
        system, equations = self.system, self.system.equations
        if self._tangents.shape[1:] != (n_slots,):
            self._tangents = np.empty((n_slots + equations.tangent_rows.max() + 1, n_slots))
            sizes = [
                (len(one.inputs) + 1) * (len(one.outputs) + 1) for one in equations.metabolisms
            ]
            self._work = np.empty(3 * max(sizes))
        rows = equations.tangent_rows
        differentiate(system.registers, system.code, self._slots, rows, self._tangents, self._work)
        return self._tangents

    def _guard_tolerances(self, y: Floats) -> Floats:
        """How far the integrator's errors may move each switch's guard."""
        equations, self._slots = self.system.equations, np.arange(len(y))
        lines = equations.rate_lines
        self.system.registers[[at.FIRST_LINE, at.LAST_LINE]] = lines.start, lines.stop
        rows = -1 - equations.tangent_rows[equations.switches + at.GUARD]
        is_metabolite = self._slots >= len(equations.species)
        return np.abs(self._differentiate(len(y))[rows]) @ (
            self.rtol * y + self.atol * is_metabolite
        )

    def _check(self, times: Floats, path: Floats) -> None:
        """Raise an error if the solution itself, not a trial point, makes no sense."""
        system, r = self.system, self.system.registers
        self._largest = np.maximum(self._largest, path.max(axis=0))
        if not (fine := path >= -100 * (self.atol + self.rtol * self._largest)).all():
            row, column = np.argwhere(~fine)[0]
            self._check_finite(path[row], times[row])
            raise negative_state(system.equations.states[column], times[row])
        if r[at.FAULT]:
            for time, y in zip(np.minimum(times, r[at.LATEST_TIME]), path, strict=True):
                system.evaluate(time, y[None], _CROSSED)

    def _check_finite(self, values: Floats, time: float) -> None:
        if not np.isfinite(values).all():
            state = self.system.equations.states[np.isfinite(values).argmin()]
            raise RuntimeError(
                f"The rate of {state!r} is not finite at time {time:.6g}. Look in its formulas "
                "for a division by 0, a logarithm of 0, or growth without bound."
            )
