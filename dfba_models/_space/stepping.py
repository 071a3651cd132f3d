"""Adaptive time steps on a grid: diffusion and uptake implicit, flow and other reactions explicit.

A step is made with one, two and three Euler substeps, and extrapolated to third order. Each of
those conserves what the equations conserve, and so does their combination. In a substep, uptake
rules read the concentration that the substep will leave, so a small km does not shorten it.
SciPy's stiff solvers would factorise a Jacobian of all cells at once, and do not keep states
non-negative.
"""

from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from .._dynamics.instructions import LEVEL_OFFSET
from .._dynamics.integration import negative_state
from .._dynamics.system import NO_REGISTERS, System
from .._utils.compile import compiled
from .._utils.typing import Bools, Floats, Ints
from .grid import Grid
from .transport import Transport
from .uptake import Demand

_FIRST_STEP, _SHORTEST_STEP = 1e-4, 1e-13  # relative to the run
_NOTHING = 1e-100  # the far tails of diffusion would otherwise reach slow subnormal numbers
_MOST_TURNOVER = 10


class _Memory(NamedTuple):
    """What the last substep saw. Any values would be consistent, and these are the most apt."""

    evaluation: Floats  # of `Demand.registers`
    across: Floats  # the rates of diffusion along y


class Extrapolation:
    """A `Stepper` for a grid. Comparisons of states are read afresh at each substep."""

    def __init__(self, system: System, rtol: float, atol: float, grid: Grid, bar: tqdm) -> None:
        self.system, self.rtol, self.atol, self.bar = system, rtol, atol, bar
        self.transport, self.demand = Transport(grid, system.equations), Demand(system)
        self._solid = np.flatnonzero(grid.barriers)
        self._turnover = np.zeros(len(system.equations.states))
        bar.n = 0

    def held(self) -> Floats:
        return np.zeros(0)

    def restart(self, time: float, y: Floats) -> Floats:
        y[self._solid] = 0.0
        return self.system.evaluate(time, y, self.system.equations.triggers)

    def advance(self, y: Floats, times: Floats, longest: float) -> tuple[Floats, float, Floats]:
        path, time = np.empty((len(times) - 1, *y.shape)), times[0]
        longest = min(longest, self.transport.longest_step)
        proposed = _FIRST_STEP * (times[-1] - time)
        across = np.zeros((len(y), len(self.transport.diffusing)))
        self._memory = _Memory(self._evaluate(time, y, self.demand.registers), across)
        for row, target in enumerate(times[1:]):
            self._check(time, y)
            while time < target:
                n_steps = np.ceil((target - time) / min(proposed, longest))
                y, step, proposed = self._accepted_step(
                    time, y, (target - time) / n_steps, proposed
                )
                time = target if step == target - time else time + step
                self.bar.update(min(step, self.bar.total - self.bar.n))
            path[row] = y
        return path, time, y

    def _check(self, time: float, y: Floats) -> None:
        """Raise an error if the solution itself, not a trial point, makes no sense."""
        rates = self._evaluate(time, y, self.system.rate_registers, strict=True)
        if (drained := (y == 0) & (rates < -self.atol)).any():
            raise negative_state(self.system.equations.states[np.argwhere(drained)[0, 1]], time)

    def _accepted_step(
        self, time: float, y: Floats, step: float, proposed: float
    ) -> tuple[Floats, float, float]:
        """The new states, the step that was taken, and the one to try next."""
        states, n_species = self.system.equations.states, len(self.system.equations.species)
        if not len(self.demand.level_registers):
            self._slope = self._evaluate(time, y, self.system.rate_registers)
        while True:
            (one, _), (two, _), (three, memory) = (self._euler(time, y, step, n) for n in (1, 2, 3))
            errors = _extrapolate(
                one,
                two,
                three,
                self._turnover,
                self.demand.is_eaten,
                n_species,
                self.rtol,
                self.atol,
            )
            error = errors.max()
            factor = min(max(0.85 * max(error, 1e-9) ** (-1 / 3), 0.2), 3.0)
            if error <= 1:
                _remove_negatives(three)
                self._memory = memory
                self._turnover += step * np.abs(memory.evaluation[:, : len(states)]).mean(axis=0)
                return three, step, max(step * factor, proposed * (factor > 2))
            step = proposed = step * factor
            if step < _SHORTEST_STEP * self.bar.total:
                if np.isfinite(error) and three[:, errors.argmax()].min() < 0:
                    raise negative_state(states[errors.argmax()], time)
                raise RuntimeError(
                    f"The integration failed at time {time:.6g}: {states[errors.argmax()]!r} "
                    "changes too fast or is not finite."
                )

    def _euler(self, time: float, y: Floats, span: float, n: int) -> tuple[Floats, _Memory]:
        """The states after n substeps. The last of three saves what the next step must know."""
        system, memory = self.system, self._memory
        for i in range(n):
            now = time + i * span / n
            if len(extras := system.equations.extras):
                self.transport.set_formulas(self._evaluate(now, y, extras))
            if len(self.demand.level_registers):
                y, memory = self._implicit_substep(now, y, span / n, i == 2)
            else:
                rates = self._evaluate(now, y, system.rate_registers) if i else self._slope
                y, none = y + span / n * rates, np.zeros_like(y)
                self.transport.flow(y, span / n)
                y, across = self.transport.diffuse(y, span / n, none, none, self._memory.across)
                memory = _Memory(rates, across)
        return y, memory

    def _implicit_substep(
        self, time: float, y: Floats, step: float, remember: bool
    ) -> tuple[Floats, _Memory]:
        (before, across), demand = self._memory, self.demand
        start, n = y.copy(), y.shape[1]
        self.transport.flow(start, step)
        _, source, damping = demand.foresee(start, 0.0, before)
        for _ in range(2):  # Newton's method, for diffusion and uptake together
            y, across = self.transport.diffuse(start, step, source, damping, across)
            levels, source, damping = demand.foresee(y, step, before)
        wanted = demand.registers if remember else self.system.rate_registers
        values = self._evaluate(time, y, wanted, levels)
        return y + step * values[:, :n], _Memory(values, across)

    def _evaluate(
        self,
        time: float,
        y: Floats,
        wanted: Ints,
        levels: Floats | None = None,
        strict: bool = False,
    ) -> Floats:
        lines = None if strict else self.system.equations.rate_lines
        local = NO_REGISTERS if levels is None else self.demand.level_registers
        self.system.registers[LEVEL_OFFSET] = 0 if levels is None else 2 * y.shape[1]
        values = self.system.evaluate(time, y, wanted, local, levels, lines)
        self.system.registers[LEVEL_OFFSET] = 0
        values[self._solid] = 0.0
        return values


@compiled
def _extrapolate(
    one: Floats,
    two: Floats,
    three: Floats,
    turnover: Floats,
    is_eaten: Bools,
    n_species: int,
    rtol: float,
    atol: float,
) -> Floats:
    """Leave the new states in `three`. Returns each one's root mean square error over tolerance.

    Errors are relative to each cell's value. But where cells eat a metabolite down to a trace, its
    errors are eaten too. It is measured against its highest level on the grid, or up to ten times
    that if as much has passed through it.
    """
    n_cells, n = one.shape
    errors, largest, totals, floors = np.zeros(n), np.zeros(n), np.zeros(n), np.empty(n)
    for cell in range(n_cells):
        for i in range(n):
            gain = three[cell, i] - two[cell, i]
            one[cell, i] = 1.5 * gain - 0.5 * (two[cell, i] - one[cell, i])
            three[cell, i] += 2 * gain + one[cell, i]
            largest[i], totals[i] = max(largest[i], three[cell, i]), totals[i] + three[cell, i]
    for i in range(n):
        scale = is_eaten[i] * max(largest[i], min(turnover[i], _MOST_TURNOVER * largest[i]))
        # Growth multiplies biomass, so its tolerance follows its size.
        floors[i] = _NOTHING + (1e-2 * rtol * largest[i] if i < n_species else atol + rtol * scale)
    for cell in range(n_cells):
        for i in range(n):
            error = max(abs(one[cell, i]), -three[cell, i])
            errors[i] += (error / (floors[i] + rtol * abs(three[cell, i]))) ** 2
    for i in range(n):
        errors[i] = np.sqrt(errors[i] / n_cells) if np.isfinite(totals[i]) else np.inf
        if totals[i] < -1e-8 * atol * n_cells:
            errors[i] = max(errors[i], 2.0)
    return errors


@compiled
def _remove_negatives(y: Floats) -> None:
    """Set undershoots, which are within the tolerance, to 0, and keep each state's total."""
    totals, kept = np.zeros(y.shape[1]), np.zeros(y.shape[1])
    for cell in range(len(y)):
        for i in range(y.shape[1]):
            totals[i] += y[cell, i]
            y[cell, i] = y[cell, i] if y[cell, i] > _NOTHING else 0.0
            kept[i] += y[cell, i]
    for cell in range(len(y)):
        for i in range(y.shape[1]):
            y[cell, i] *= max(totals[i], 0.0) / kept[i] if kept[i] else 0.0
