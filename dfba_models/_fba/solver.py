"""Keep one optimal basis of a linear program, and move it to new inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .._utils.typing import Bools, Floats, Ints
from .linear_program import NO_INPUT, LinearProgram
from .simplex import (
    AT_LOWER,
    AT_UPPER,
    BASIC,
    INFEASIBLE,
    OPTIMAL,
    UNBOUNDED,
    Basis,
    Problem,
    optimise,
)

_PIVOTS_PER_FACTORISATION = 40
_PIVOTS_WORTH_A_FACTORISATION = 10
_NEAR_ROUNDS, _MAX_ROUNDS = 3, 500  # of pivots between factorisations; HiGHS is better from afar
_BLEND = 1e3, 1e-5  # of forced fluxes and of the total flux, beside the model's objective
_HIGHS_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


@dataclass(frozen=True)
class Vertex:
    """An optimal basis, with its basic values as ``solution @ [1, *inputs[slots > 0]]``."""

    columns: Ints
    sides: Ints
    solution: Floats
    slots: Ints


class Solver:
    """HiGHS finds a basis near the optimum when none is at hand, and `optimise` finishes."""

    def __init__(self, program: LinearProgram) -> None:
        self.program = program
        n_rows = program.matrix.shape[0]
        self._matrix = sparse.hstack([program.matrix, sparse.eye_array(n_rows)], format="csc")
        rng = np.random.default_rng(0)
        self.problem = Problem(
            self._matrix.indptr.astype(np.int64),
            self._matrix.indices.astype(np.int64),
            self._matrix.data,
            program.costs,
            np.pad(program.lower, (0, n_rows)),
            np.pad(program.upper, (0, n_rows)),
            np.pad(program.plus, (0, n_rows), constant_values=NO_INPUT),
            np.pad(program.minus, (0, n_rows), constant_values=NO_INPUT),
            program.n_limits,
            rng.uniform(1, 2, n_rows) * rng.choice([-1, 1], n_rows),
        )
        self.observed = sparse.vstack(
            [program.outputs, sparse.csr_array([1.0 * program.required])], format="csr"
        )
        self._basis: Basis | None = None
        self._highs: Any = None

    def solve(self, inputs: Floats, live: Bools | None = None, near: Ints | None = None) -> Vertex:
        """`live` inputs stay variables even where they are 0. `near` gives a basis's sides."""
        self._check_bounds(inputs)
        padded, status = np.append(inputs, 0.0), None
        live = padded > 0 if live is None else np.append(live | (inputs > 0), False)
        for basis, is_fresh, n_rounds in self._starts(inputs, near):
            for _ in range(n_rounds):
                if basis is None:
                    break
                status, *found = optimise(self.problem, basis, padded, live, is_fresh)
                if status == OPTIMAL:
                    self._basis = basis
                    self._check_bounded(basis.sides)
                    return Vertex(basis.columns.copy(), basis.sides.copy(), *found)
                if status == INFEASIBLE and is_fresh:
                    break
                basis, is_fresh = self._factorise(basis.sides), True
        where = f"at the limits {np.array2string(inputs, threshold=20)}"
        if status == INFEASIBLE and self.program.constraints:
            names = list(self.program.constraints[:10])
            raise ValueError(f"No fluxes meet the added constraints {names} {where}.")
        raise RuntimeError(
            f"The fluxes could not be found to full accuracy {where}. Look for reactions whose "
            "coefficients span many orders of magnitude."
        )

    def _starts(
        self, inputs: Floats, near: Ints | None
    ) -> Iterator[tuple[Basis | None, bool, int]]:
        """Bases to try in turn, whether each is newly factorised, and for how many rounds."""
        last, self._basis = self._basis, None
        if near is not None and (
            last is None
            or ((near == BASIC) & (last.sides != BASIC)).sum() > _PIVOTS_WORTH_A_FACTORISATION
        ):
            yield self._factorise(near), True, _NEAR_ROUNDS
        else:
            yield last, False, _NEAR_ROUNDS
        if (sides := self._highs_sides(inputs)) is not None:
            yield self._factorise(sides), True, _MAX_ROUNDS
        is_artificial = np.arange(self._matrix.shape[1]) >= len(self.program.lower)
        yield self._factorise(np.where(is_artificial, BASIC, AT_LOWER)), True, _MAX_ROUNDS

    def values(self, inputs: Floats, vertex: Vertex | None = None) -> Floats:
        """The optimal value of every column."""
        vertex, upper = vertex or self.solve(inputs), self.program.upper_at(inputs)
        x = np.where(
            vertex.sides == AT_UPPER, np.pad(upper, (0, len(vertex.columns))), self.problem.lower
        )
        point = np.ones(vertex.solution.shape[1])
        binding = np.flatnonzero(vertex.slots > 0)
        point[vertex.slots[binding]] = inputs[binding]
        x[vertex.columns] = np.einsum("ij,j", vertex.solution, point)  # BLAS would wake its threads
        return np.clip(x[: len(upper)], self.program.lower, np.maximum(upper, self.program.lower))

    def estimate(self, upper: Floats) -> Floats | None:
        """HiGHS's optimum, to its tolerances, of a blend of the objectives; None if it has none."""
        program = self.program
        if self._highs is None:
            self._highs = _load(program)
        columns = np.arange(len(upper), dtype=np.int32)
        self._highs.changeColsBounds(
            len(upper), columns, program.lower, np.minimum(upper, UNBOUNDED)
        )
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            self._highs = None
            return None
        return np.array(self._highs.getSolution().col_value)

    def _highs_sides(self, inputs: Floats) -> Ints | None:
        if self.estimate(np.maximum(self.program.upper_at(inputs), self.program.lower)) is None:
            return None
        sides = np.full(self._matrix.shape[1], AT_LOWER)
        basic = self._highs.getBasicVariables()[1]
        sides[np.where(basic >= 0, basic, len(self.program.lower) - 1 - basic)] = BASIC
        return sides

    def _factorise(self, sides: Ints) -> Basis | None:
        """Each basic column takes the place of the row that it is pivoted on."""
        columns = np.flatnonzero(sides == BASIC)
        # Short columns first, and pivots in short rows, keep the factors almost as sparse as the
        # basis. SuperLU's own orderings fill in eight times as much, through ATP and water.
        columns = columns[np.argsort(np.diff(self._matrix.indptr)[columns], kind="stable")]
        block, n_rows = self._matrix[:, columns], len(columns)
        lengths = np.bincount(block.indices, minlength=n_rows)
        block.data /= lengths[block.indices]
        try:
            lu = splu(block, permc_spec="NATURAL", relax=1, panel_size=1)
        except RuntimeError:  # singular
            return None
        row_at, placed = np.argsort(lu.perm_r), np.empty(n_rows, np.int64)
        placed[row_at[lu.perm_c]] = columns
        lengths, lower, upper = lengths[row_at], lu.L, lu.U

        # The elementary columns are those of L, then those of U from the last, with rows unscaled.
        steps = np.concatenate([np.arange(n_rows), np.arange(n_rows)[::-1]])
        counts = np.concatenate([np.diff(lower.indptr), np.diff(upper.indptr)[::-1]])
        factor = np.arange(2 * n_rows).repeat(counts)
        rows = np.concatenate([lower.indices, upper.indices[::-1]])
        values = np.concatenate([lower.data / lengths.repeat(counts[:n_rows]), upper.data[::-1]])
        values *= lengths[rows]
        is_pivot = rows == steps[factor]
        pivots = np.concatenate([np.ones(n_rows), values[is_pivot][n_rows:]])
        acts = np.flatnonzero((counts > 1) | (pivots != 1))

        def roomy(array: Any, room: int) -> Any:
            return np.concatenate([array, np.empty(room, array.dtype)])

        room = _PIVOTS_PER_FACTORISATION
        return Basis(
            columns=placed,
            sides=sides.astype(np.int64),
            reduced_costs=np.zeros_like(self.program.costs),
            edge_weights=np.ones(n_rows),
            n_factors=np.array([len(acts)]),
            pivot_rows=roomy(row_at[steps[acts]], room),
            pivots=roomy(pivots[acts], room),
            starts=roomy(np.append(0, np.cumsum(counts[acts] - 1)), room),
            rows=roomy(row_at[rows[~is_pivot]], room * n_rows // 4 + n_rows),
            values=roomy(values[~is_pivot], room * n_rows // 4 + n_rows),
        )

    def _check_bounds(self, inputs: Floats) -> None:
        program = self.program
        if program.bound_inputs:
            crossed = program.upper_at(inputs) < -1e-9 * inputs.max()
            for column in np.flatnonzero(crossed):
                raise ValueError(
                    f"The lower bound of {program.owners[column]!r} is above its upper bound."
                )

    def _check_bounded(self, sides: Ints) -> None:
        if ((sides == AT_UPPER) & np.isinf(self.problem.constant)).any():
            raise ValueError(
                "The model is unbounded: its objective can be as large as you like. "
                "Look for exchanges or cycles with infinite bounds."
            )


def _load(program: LinearProgram) -> Any:
    highs, lp = highspy.Highs(), highspy.HighsLp()
    for option, value in _HIGHS_OPTIONS.items():
        highs.setOptionValue(option, value)
    costs = program.costs
    lp.num_row_, lp.num_col_ = program.matrix.shape
    lp.sense_ = highspy.ObjSense.kMaximize
    lp.col_cost_ = _BLEND[0] * costs[:, :-2].sum(axis=1) + costs[:, -2] + _BLEND[1] * costs[:, -1]
    lp.col_lower_, lp.col_upper_ = program.lower, np.maximum(program.upper, program.lower)
    lp.row_lower_ = lp.row_upper_ = np.zeros(lp.num_row_)
    lp.a_matrix_.start_, lp.a_matrix_.index_ = program.matrix.indptr, program.matrix.indices
    lp.a_matrix_.value_ = program.matrix.data
    highs.passModel(lp)
    return highs
