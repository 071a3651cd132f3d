"""One run, described well enough to be made again with other times or flux sources."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._model.protocols import FluxSources
from .._utils.typing import Floats, Ints
from .._utils.validation import positive
from .equations import Equations
from .instructions import MODE, WIDTH
from .integration import Stepper, Trajectory, integrate
from .system import System

N_CHECKPOINTS = 101


@dataclass(frozen=True)
class Simulation:
    """`start` has the shape (cells, states)."""

    equations: Equations
    parameters: Mapping[str, Any]
    start: Floats
    fluxes: FluxSources | None
    stepper: Callable[[System, float, float], Stepper]
    rtol: float
    atol: float

    def __post_init__(self) -> None:
        if positive(self.rtol, "rtol") >= 1:
            raise ValueError(f"rtol is a relative error, and must be below 1; got {self.rtol!r}.")
        positive(self.atol, "atol")

    def __getstate__(self) -> dict[str, Any]:  # a system holds addresses
        return {name: value for name, value in vars(self).items() if name != "system"}

    @cached_property
    def system(self) -> System:
        return System(self.equations, self.parameters, self.fluxes)

    def run(self, times: Floats) -> Trajectory:
        """`times` are sorted and distinct. It uses up `system`: to run again, make a copy."""
        return integrate(
            self.system, self.start, times, self.stepper(self.system, self.rtol, self.atol)
        )

    def read(self, trajectory: Trajectory, registers: Ints) -> Floats:
        """Any registers along a run, with shape (times, cells, registers)."""
        system, switches = self.system, self.equations.switches
        times, states, held, _ = trajectory
        if states.shape[1] > 1 or system.field_values is not None:
            rows = zip(times, states, strict=True)
            return np.array([system.evaluate(time, cells, registers) for time, cells in rows])
        local = np.concatenate([switches + MODE, switches + WIDTH])[: held.shape[1]]
        return system.evaluate(times, states[:, 0], registers, local, held)[:, None]

    def read_metabolisms(self, trajectory: Trajectory) -> list[tuple[Floats, Floats]]:
        """Each species' inputs and outputs along a run."""
        blocks = [part for one in self.equations.metabolisms for part in (one.inputs, one.outputs)]
        values = self.read(trajectory, np.concatenate(blocks))
        parts = np.split(values, np.cumsum(list(map(len, blocks)))[:-1], axis=2)
        return list(zip(parts[::2], parts[1::2], strict=True))


def with_checkpoints(times: Floats, n_checkpoints: int = N_CHECKPOINTS) -> Floats:
    """The distinct times in order, with even ones added where they leave gaps."""
    times = np.unique(times)
    spacing = times[-1] / (n_checkpoints - 1)
    if times[0] == 0 and not (np.diff(times) > 1.5 * spacing).any():
        return times
    even = spacing * np.arange(n_checkpoints - 1)
    return np.union1d(
        times,
        even[times.searchsorted(even - spacing / 4) == times.searchsorted(even + spacing / 4)],
    )


def rows_at(trajectory: Trajectory, times: Floats) -> Trajectory:
    """The rows at `times`, in their order; if the run was stopped, those before it and the stop."""
    if trajectory.stopped_by is not None:
        times = np.append(times[times < trajectory.times[-1]], trajectory.times[-1])
    if np.array_equal(times, trajectory.times):
        return trajectory
    rows = trajectory.times.searchsorted(times)
    return Trajectory(times, trajectory.states[rows], trajectory.held[rows], trajectory.stopped_by)
