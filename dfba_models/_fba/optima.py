"""Whole solutions of a flux map's program: every reaction's flux, and what limits growth."""

from functools import cached_property

import numpy as np

from .._utils.typing import Floats, Ints
from .linear_program import LinearProgram
from .simplex import RELATIVE_TOLERANCE
from .solver import Solver

_NUDGE = 1e-10  # a limit that is clear of the solver's tolerance, and below any of interest
_NO_GROWTH = 1e-12


class Optima:
    """Solves one row of inputs after another. A cell does not grow while a forced flux is short."""

    def __init__(self, program: LinearProgram) -> None:
        self.program, self.solver = program, Solver(program)
        self._growth = program.outputs[[0]].toarray()[0]
        self._prices: dict[bytes, Floats] = {}

    @cached_property
    def starved_solver(self) -> Solver:
        return Solver(self.program.without_growth())

    def reaction_fluxes(self, inputs: Floats) -> Floats:
        x = self.solver.values(inputs)
        if self._is_short(x, inputs) and self._growth @ x > 0:
            x = self.starved_solver.values(inputs)
        return self.program.fluxes @ x + 0.0

    def grows(self, inputs: Floats) -> bool:
        x = self.solver.values(inputs)
        return self._growth @ x > _NO_GROWTH and not self._is_short(x, inputs)

    def shadow_prices(self, inputs: Floats) -> Floats:
        """How fast growth rises with each limit.

        At a limit of 0, a basis may promise growth from a metabolite that the cell cannot in fact
        use. There the price is read just above 0.
        """
        x = self.solver.values(inputs)
        # Solutions that rest on the same bounds have the same prices.
        resting = np.concatenate(
            [x == 0, x >= self.program.upper_at(inputs), inputs == 0]
        ).tobytes()
        if resting not in self._prices:
            prices, binding = self._slopes(inputs)
            for limit in binding[inputs[binding] == 0]:
                nudged = inputs.copy()
                nudged[limit] = _NUDGE
                prices[limit] = self._slopes(nudged)[0][limit]
            self._prices[resting] = prices
        return self._prices[resting]

    def _slopes(self, inputs: Floats) -> tuple[Floats, Ints]:
        program = self.program
        vertex = self.solver.solve(inputs)
        slots = vertex.slots[: program.n_limits]
        slopes = np.pad(self._growth, (0, len(vertex.columns)))[vertex.columns] @ vertex.solution
        short = self._is_short(self.solver.values(inputs, vertex), inputs)
        return np.where((slots > 0) & (not short), slopes[slots], 0.0), np.flatnonzero(slots)

    def _is_short(self, x: Floats, inputs: Floats) -> bool:
        required = self.program.required
        needed = self.program.upper_at(inputs)[required].sum()
        return bool(x[required].sum() < needed * (1 - 4 * RELATIVE_TOLERANCE))
