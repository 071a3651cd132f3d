"""Solve the ordered objectives with HiGHS, and describe where the optimal basis holds."""

from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from .._utils.typing import Floats, Ints
from .linear_program import LinearProgram

TOLERANCE = 1e-9
_STATUS = highspy.HighsModelStatus
_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
}
_DUAL_SIMPLEX, _PRIMAL_SIMPLEX = 1, 4
_BLEND = 1e-4


@dataclass(frozen=True)
class Region:
    """The outputs are ``outputs @ [1, *c]`` for all limits c with ``facets @ [1, *c] >= 0``."""

    outputs: Floats
    facets: Floats


class OrderedSolver:
    """One HiGHS instance, which starts each solve from the last basis."""

    def __init__(self, program: LinearProgram) -> None:
        self.program = program
        self._transposed = program.matrix.T.tocsr()
        self._outputs = sparse.csr_array(program.outputs)  # dense, it would wake BLAS's threads
        self._columns = np.arange(len(program.lower), dtype=np.int32)
        self._highs = _load(program)

    def solve(self, limits: Floats, n_objectives: int | None = None) -> Floats:
        """Return the outputs. After each objective, columns that would worsen it are fixed."""
        program = self.program
        objectives = list(program.objectives[:n_objectives])
        self._release(limits)
        self._fix(program.forced, np.ones(len(program.forced)))
        # The last basis was optimal for all objectives at once, so the dual simplex keeps most of
        # that work if it is given a blend of them. The passes below make the answer exact.
        if not self._run(_BLEND ** np.arange(2) @ program.objectives[:2], _DUAL_SIMPLEX):
            self._release(limits)  # the cell starves
            objectives[:0] = [1.0 * (self._columns == column) for column in program.forced]
            self._maximise(objectives[0], _DUAL_SIMPLEX)

        for objective in objectives:
            costs = self._reduced_costs(objective)
            if costs.any():
                self._maximise(objective, _PRIMAL_SIMPLEX)
                costs = self._reduced_costs(objective)
                bounded = np.isfinite(np.where(costs > 0, self._upper, self._lower))
                fixed = np.flatnonzero((costs != 0) & bounded)
                self._fix(fixed, np.sign(costs[fixed]))
        return self._outputs @ self._solution

    def region(self) -> Region:
        """The region of the basis that `solve` has just found."""
        program, n_uptakes = self.program, len(self._limits)
        lower, upper = np.zeros((2, len(self._columns), 1 + n_uptakes))
        lower[:, 0], upper[:, 0] = program.lower, program.upper
        lower[program.uptakes, 1:] = -np.eye(n_uptakes)
        lower[self._side > 0], upper[self._side < 0] = upper[self._side > 0], lower[self._side < 0]

        structural = self._basic >= 0
        basic = self._basic[structural]
        at_lower = np.abs(self._solution - self._lower) <= np.abs(self._solution - self._upper)
        x = np.where(at_lower[:, None], lower, upper)
        x[basic] = x[np.isinf(x[:, 0])] = 0.0  # a free column outside the basis rests at 0
        for column in np.flatnonzero(x.any(axis=0)):
            for _ in range(2):  # the second pass removes the first one's round-off
                residual = program.matrix @ x[:, column]
                x[basic, column] -= self._basis_solve(residual)[structural]

        # A row in the basis is a mass balance that nothing solves for: it must stay at 0.
        balances = (program.matrix @ x)[-1 - self._basic[~structural]]
        facets = np.vstack([x[basic] - lower[basic], upper[basic] - x[basic], balances, -balances])
        return Region(self._outputs @ x, facets)

    def _basis_solve(self, residual: Floats) -> Floats:
        scale = np.abs(residual).max() or 1.0  # HiGHS reads tiny entries as 0
        return self._highs.getBasisSolve(residual / scale)[1] * scale

    def _release(self, limits: Floats) -> None:
        self._limits = limits
        self._lower, self._upper = self.program.lower.copy(), self.program.upper
        self._lower[self.program.uptakes] = -limits
        self._highs.changeColsBounds(len(self._columns), self._columns, self._lower, self._upper)
        # -1 or 1 for a column fixed at its lower or upper bound. HiGHS cannot tell once they meet.
        self._side = np.where(self._lower < self._upper, 0, -1)
        self._side[self.program.uptakes] = 0  # free to move at other limits, if not at these

    def _fix(self, columns: Ints, sides: Floats) -> None:
        self._side[columns] = sides
        values = np.where(sides > 0, self._upper[columns], self._lower[columns])
        self._highs.changeColsBounds(len(columns), columns.astype(np.int32), values, values)

    def _reduced_costs(self, objective: Floats) -> Floats:
        """Those of the columns that can still move, with round-off set to 0."""
        basic_costs = np.where(self._basic >= 0, objective[np.maximum(self._basic, 0)], 0.0)
        costs = objective - self._transposed @ self._highs.getBasisTransposeSolve(basic_costs)[1]
        costs[self._basic[self._basic >= 0]] = 0.0
        return np.where((self._side == 0) & (np.abs(costs) > TOLERANCE), costs, 0.0)

    def _run(self, objective: Floats, strategy: int) -> bool:
        highs = self._highs
        highs.changeColsCost(len(objective), self._columns, objective)
        highs.setOptionValue("simplex_strategy", strategy)
        highs.run()
        if highs.getModelStatus() != _STATUS.kOptimal:
            return False
        self._basic = highs.getBasicVariables()[1]
        self._solution = np.array(highs.getSolution().col_value)
        return True

    def _maximise(self, objective: Floats, strategy: int) -> None:
        if self._run(objective, strategy):
            return
        self._highs.clearSolver()  # an old basis can be ill conditioned
        if self._run(objective, _DUAL_SIMPLEX):
            return
        status, where = self._highs.getModelStatus(), f"at the limits {self._limits.tolist()}"
        if status == _STATUS.kUnbounded:
            raise ValueError(
                "The model is unbounded: growth or a listed flux can be as large as you like. "
                "Look for exchanges or cycles with infinite bounds."
            )
        if status == _STATUS.kInfeasible and self.program.constraints:
            names = list(self.program.constraints[:10])
            raise ValueError(f"No fluxes meet the added constraints {names} {where}.")
        raise RuntimeError(f"HiGHS ended with {self._highs.modelStatusToString(status)!r} {where}.")


def _load(program: LinearProgram) -> Any:
    highs, lp = highspy.Highs(), highspy.HighsLp()
    for option, value in _OPTIONS.items():
        highs.setOptionValue(option, value)
    lp.num_row_, lp.num_col_ = program.matrix.shape
    lp.sense_ = highspy.ObjSense.kMaximize
    lp.col_cost_ = np.zeros(lp.num_col_)
    lp.col_lower_, lp.col_upper_ = program.lower, program.upper
    lp.row_lower_ = lp.row_upper_ = np.zeros(lp.num_row_)
    lp.a_matrix_.start_, lp.a_matrix_.index_ = program.matrix.indptr, program.matrix.indices
    lp.a_matrix_.value_ = program.matrix.data
    highs.passModel(lp)
    return highs
