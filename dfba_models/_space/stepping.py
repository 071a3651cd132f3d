"""Adaptive time steps on a grid: reactions and flow explicit, diffusion implicit.

A step is made with one, two and three Euler substeps, and extrapolated to third order. Each of
those conserves what the equations conserve, and so does their combination. SciPy's stiff solvers
would factorise a Jacobian of all cells at once, and do not keep states non-negative.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from tqdm.auto import tqdm

from .._dynamics.integration import Stepper, longest_step, negative_state
from .._dynamics.right_hand_side import RightHandSide
from .._utils.typing import Floats
from .grid import Grid
from .transport import Transport

_FIRST_STEP, _SHORTEST_STEP = 1e-4, 1e-13  # relative to the run
_NOTHING = 1e-100  # the far tails of diffusion would otherwise reach slow subnormal numbers


@contextmanager
def imex_stepper(
    system: RightHandSide, grid: Grid, rtol: float, atol: float, t_end: float, progress: bool
) -> Iterator[Stepper]:
    """A stepper for arrays of shape (cells, states), with a progress bar while it is open."""
    transport = Transport(grid, system.equations.states, system.equations.attached)
    layout = "{l_bar}{bar}| {n:.1f}/{total:.1f} h [{elapsed}<{remaining}]"
    with tqdm(total=t_end, desc="grid", bar_format=layout, delay=1, disable=not progress) as bar:
        yield _Extrapolation(system, transport, rtol, atol, t_end, bar).advance


class _Extrapolation:
    def __init__(
        self,
        system: RightHandSide,
        transport: Transport,
        rtol: float,
        atol: float,
        t_end: float,
        bar: tqdm,
    ) -> None:
        self.system, self.transport, self.bar = system, transport, bar
        self.rtol, self.atol, self.t_end = rtol, atol, t_end

    def advance(self, y: Floats, times: Floats) -> Floats:
        path = np.empty((len(times), *y.shape))
        path[0], time = y, times[0]
        longest = min(longest_step(self.system, times), self.transport.longest_step)
        proposed = _FIRST_STEP * (times[-1] - time)
        for row, target in enumerate(times[1:], start=1):
            while time < target:
                n_steps = np.ceil((target - time) / min(proposed, longest))
                y, step, proposed = self._accepted_step(
                    time, y, (target - time) / n_steps, proposed
                )
                time = target if step == target - time else time + step
                self.bar.update(min(step, self.t_end - self.bar.n))
            path[row] = y
        return path

    def _accepted_step(
        self, time: float, y: Floats, step: float, proposed: float
    ) -> tuple[Floats, float, float]:
        """The new states, the step that was taken, and the one to try next."""
        states, slope = self.system.equations.states, self._rates(time, y)
        if (drained := (y == 0) & (slope < -self.atol)).any():
            raise negative_state(states[np.argwhere(drained)[0, 1]], time)
        while True:
            one, two, three = (self._euler(time, y, slope, step / n, n) for n in (1, 2, 3))
            correction = 1.5 * (three - two) - 0.5 * (two - one)
            new = three + 2 * (three - two) + correction
            errors = self._errors(new, correction)
            error = errors.max()
            factor = min(max(0.85 * max(error, 1e-9) ** (-1 / 3), 0.2), 3.0)
            if error <= 1:
                return _without_negatives(new), step, max(step * factor, proposed * (factor > 2))
            step = proposed = step * factor
            if step < _SHORTEST_STEP * self.t_end:
                if np.isfinite(error) and new[:, errors.argmax()].min() < 0:
                    raise negative_state(states[errors.argmax()], time)
                raise RuntimeError(
                    f"The integration failed at time {time:.6g}: {states[errors.argmax()]!r} "
                    "changes too fast or is not finite."
                )

    def _rates(self, time: float, y: Floats) -> Floats:
        rates = self.system.rates(time, y.ravel()).reshape(y.shape).copy()
        self.transport.add_flow(y, rates)
        return rates

    def _euler(self, time: float, y: Floats, slope: Floats, step: float, n: int) -> Floats:
        for i in range(n):
            y = y + step * (self._rates(time + i * step, y) if i else slope)
            self.transport.diffuse(y, step)
        return y

    def _errors(self, new: Floats, correction: Floats) -> Floats:
        """Each state's error over its tolerance, as a root mean square over the cells."""
        n_species = len(self.system.equations.species)
        size = np.abs(new)
        atol = np.full(new.shape[1], self.atol)
        # Growth multiplies biomass, so its tolerance follows its size.
        atol[:n_species] = np.minimum(self.atol, 1e-2 * self.rtol * size[:, :n_species].max(axis=0))
        scaled = np.maximum(np.abs(correction), -new) / (atol + _NOTHING + self.rtol * size)
        errors = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(new))
        overdrawn = new.sum(axis=0) < -1e-8 * self.atol * len(new)
        return np.nan_to_num(np.where(overdrawn, np.maximum(errors, 2.0), errors), nan=np.inf)


def _without_negatives(y: Floats) -> Floats:
    """Set undershoots, which are within the tolerance, to 0, and keep each state's total."""
    clipped = np.where(y > _NOTHING, y, 0.0)
    totals = clipped.sum(axis=0)
    return clipped * (np.maximum(y.sum(axis=0), 0.0) / np.where(totals > 0, totals, 1.0))
