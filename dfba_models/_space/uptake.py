"""Foresee a substep's Michaelis-Menten uptake, so that one flux query takes it implicitly.

The last evaluation shows which limits bound. Those are taken to bind still, and any other uptake to
go on while its limit allows. A metabolite's demand is then a known function of its own level.
"""

import numpy as np

from .._dynamics import instructions as at
from .._dynamics.system import System
from .._utils.compile import compiled
from .._utils.typing import Floats, Ints

_VMAX, _KM, _LIMIT, _FLUX, _BIOMASS, _RECORD = range(6)
_MAX_ITERATIONS = 50


class Demand:
    """`registers` are what it needs of an evaluation: the rates, then a record of each uptake."""

    def __init__(self, system: System) -> None:
        equations = system.equations
        rows = [
            (*system.code[line + at.FLUX_HEADER + i], inputs[i], outputs[1 + i], species)
            for species, (line, inputs, outputs) in enumerate(equations.metabolisms)
            for i in range(len(equations.species[species].uptakes))
        ]
        rows = sorted((row for row in rows if row[0] == at.MICHAELIS_MENTEN), key=lambda r: r[1])
        _, state, *record, species = np.array(rows, np.int64).reshape(-1, 7).T
        self._uptakes = np.column_stack([state - at.FIRST_STATE, species])
        taken, starts = np.unique(state, return_index=True)
        self._starts = np.append(starts, len(rows))
        self.level_registers = taken + 2 * len(equations.states)
        self.is_eaten = np.isin(np.arange(len(equations.states)), self._uptakes[:, 0])
        records = np.column_stack([*record, at.FIRST_STATE + species]).ravel()
        self.registers = np.concatenate([system.rate_registers, records])

    def foresee(self, y: Floats, step: float, before: Floats) -> tuple[Floats, Floats, Floats]:
        """The levels that a backward Euler step would leave, of shape (cells, metabolites).

        With them come `source` and `damping`: near there, each state's rate of reaction is
        ``source - damping * state``.
        """
        levels, damping = np.empty((len(y), len(self.level_registers))), np.zeros_like(y)
        source = before[:, : y.shape[1]].copy()
        _foresee(y, step, before, self._uptakes, self._starts, levels, source, damping)
        return levels, source, damping


@compiled(borrows=True)
def _foresee(
    y: Floats,
    step: float,
    before: Floats,
    uptakes: Ints,
    starts: Ints,
    levels: Floats,
    source: Floats,
    damping: Floats,
) -> None:
    for cell in range(len(y)):
        for metabolite in range(len(starts) - 1):
            first, last = starts[metabolite], starts[metabolite + 1]
            state = uptakes[first, 0]
            supply = before[cell, state]
            for row in range(first, last):
                k = y.shape[1] + _RECORD * row
                supply -= min(before[cell, k + _FLUX], 0.0) * before[cell, k + _BIOMASS]
            level = available = max(y[cell, state] + step * max(supply, 0.0), 0.0)
            demand = slope = 0.0
            # The demand is concave in the level, so after one step Newton's rise to the root.
            for _ in range(_MAX_ITERATIONS):
                demand = slope = 0.0
                for row in range(first, last):
                    k, biomass = y.shape[1] + _RECORD * row, max(y[cell, uptakes[row, 1]], 0.0)
                    vmax, km = max(before[cell, k + _VMAX], 0.0), max(before[cell, k + _KM], 1e-100)
                    inverse = 1 / (km + level)
                    limit, rise = vmax * level * inverse, vmax * km * inverse**2
                    used = -before[cell, k + _FLUX]
                    if used < min(before[cell, k + _LIMIT] * (1 - 1e-9), limit):
                        limit, rise = max(used, 0.0), 0.0
                    demand, slope = demand + biomass * limit, slope + biomass * rise
                change = (available - level - step * demand) / (1 + step * slope)
                source[cell, state] = supply - demand + slope * level
                level = max(level + change, 0.0)
                if abs(change) <= 1e-4 * level:
                    break
            levels[cell, metabolite], damping[cell, state] = level, slope
