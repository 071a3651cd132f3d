"""The dual simplex method for ordered objectives, from a basis that is nearly optimal.

A run leaves one optimal basis for a neighbour, a few pivots away. A general solver spends
milliseconds on each call before its first pivot, and its tolerances are absolute, so that a vitamin
needed at 1e-9 goes unnoticed. Here a number counts as 0 only where round-off could have made it.

Reduced costs are vectors, one entry for each objective, and are compared in lexicographic order.
The inverse of the basis is a product of elementary columns: those of its LU factors, then one for
each pivot since.
"""

from typing import NamedTuple

import numpy as np

from .._utils.compile import compiled, signed, unsigned
from .._utils.typing import Bools, Floats, Ints

OPTIMAL, STALE, INFEASIBLE = range(3)
AT_LOWER, BASIC, AT_UPPER = -1, 0, 1
UNBOUNDED = 1e9  # stands for an infinite upper bound, so that every basis can be dual feasible

# A basis holds for inputs that are this close to its region, relatively and absolutely.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 2e-10, 1e-14
_JITTER, _MARGIN = 1e-14, 1e3  # a value must be 1,000 times what errors of 1e-14 would make of it
_LAST_DIGIT = 1e-15
_CANCELLED = 1e-11


class Problem(NamedTuple):
    """Sparse columns, followed by an artificial one for each row that is fixed at 0."""

    starts: Ints
    rows: Ints
    values: Floats
    costs: Floats
    lower: Floats
    constant: Floats
    plus: Ints
    minus: Ints
    n_limits: int  # the other inputs are bounds, which are always taken to bind
    jitter: Floats  # a random number of size 1 to 2 for each row


class Basis(NamedTuple):
    """The basic column of each row, and the elementary columns that make the inverse."""

    columns: Ints
    sides: Ints
    reduced_costs: Floats
    edge_weights: Floats  # estimates of the squared length of each row of the inverse
    n_factors: Ints
    pivot_rows: Ints
    pivots: Floats
    starts: Ints
    rows: Ints
    values: Floats


@compiled
def optimise(
    problem: Problem, basis: Basis, inputs: Floats, live: Bools, fresh: bool
) -> tuple[int, Floats, Ints]:
    """Pivot until the basis is optimal, or its factors need renewing.

    `inputs` ends with a 0, and those that are not `live` are 0. A `fresh` basis has no reduced
    costs yet. With OPTIMAL come the results of `_parametric_solution`.
    """
    upper = np.empty(len(problem.lower))
    for j in range(len(upper)):
        bound = problem.constant[j] + inputs[problem.plus[j]] - inputs[problem.minus[j]]
        upper[j] = max(min(bound, UNBOUNDED), problem.lower[j])
    if fresh:
        _price(problem, basis)
    priced, rough = True, True
    while True:
        row, excess = _roughly_worst_row(problem, basis, upper) if rough else (-1, 0.0)
        if row < 0:
            if not priced and _price(problem, basis):
                priced = rough = True
                continue
            priced = True
            solution, slots = _parametric_solution(problem, basis, live)
            row, excess = _worst_row(problem, basis, solution, inputs, slots)
            if row < 0:
                return OPTIMAL, solution, slots
            rough = False
        status = _pivot(problem, basis, upper, row, excess, rough)
        if status > 0:
            return status, np.zeros((0, 0)), np.zeros(0, np.int64)
        rough = status == 0  # otherwise that excess was round-off
        priced = priced and not rough


@compiled
def _solve(basis: Basis, x: Floats, transposed: bool) -> None:
    """Multiply each column of x by the inverse of the basis, or by its transpose, in place."""
    starts, rows, values, width = basis.starts, basis.rows, basis.values, x.shape[1]
    flat = x.reshape(-1)
    if transposed:
        for factor in range(basis.n_factors[0] - 1, -1, -1):
            first = unsigned(basis.pivot_rows[factor] * width)
            for k in range(unsigned(width)):
                total = flat[first + k]
                for entry in range(unsigned(starts[factor]), unsigned(starts[factor + 1])):
                    total -= values[entry] * flat[unsigned(rows[entry] * width) + k]
                flat[first + k] = total / basis.pivots[factor]
        return
    for factor in range(basis.n_factors[0]):
        first = unsigned(basis.pivot_rows[factor] * width)
        for k in range(unsigned(width)):
            if flat[first + k]:
                value = flat[first + k] = flat[first + k] / basis.pivots[factor]
                for entry in range(unsigned(starts[factor]), unsigned(starts[factor + 1])):
                    flat[unsigned(rows[entry] * width) + k] -= values[entry] * value


@compiled
def _correction(
    problem: Problem, basis: Basis, x: Floats, right: Floats, transposed: bool, jitter: float
) -> Floats:
    """A step of iterative refinement, with each term of the system disturbed by `jitter`."""
    n_rows, width = x.shape
    residual, sizes = right.copy(), np.zeros((n_rows, width))
    starts, rows, values = problem.starts, problem.rows, problem.values
    for position in range(n_rows):
        j = basis.columns[position]
        for k in range(width):
            if transposed or x[position, k]:
                for entry in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                    here, there = unsigned(position), unsigned(rows[entry])
                    target, source = (here, there) if transposed else (there, here)
                    term = values[entry] * x[source, k]
                    residual[target, k] -= term
                    sizes[target, k] += abs(term)
    for row in range(n_rows if jitter else 0):
        for k in range(width):
            residual[row, k] += jitter * problem.jitter[row] * sizes[row, k]
    _solve(basis, residual, transposed)
    return residual


@compiled
def _clean_solve(problem: Problem, basis: Basis, right: Floats, transposed: bool) -> Floats:
    """Solve to full accuracy, and set to 0 what a disturbance at the level of round-off moves."""
    x = right.copy()
    _solve(basis, x, transposed)
    step, largest = _correction(problem, basis, x, right, transposed, 0.0), np.zeros(x.shape[1])
    for row in range(len(x)):
        for k in range(x.shape[1]):
            x[row, k] += step[row, k]
            largest[k] = max(largest[k], abs(x[row, k]))
    noise = _correction(problem, basis, x, right, transposed, _JITTER)
    for row in range(len(x)):
        for k in range(x.shape[1]):
            if abs(x[row, k]) <= _MARGIN * abs(noise[row, k]) + _LAST_DIGIT * largest[k]:
                x[row, k] = 0.0
    return x


@compiled
def _less_products(problem: Problem, basis: Basis, y: Floats, out: Floats) -> None:
    """Subtract ``matrix.T @ y`` from `out`, for the columns outside the basis."""
    starts, rows, values = problem.starts, problem.rows, problem.values
    for j in range(len(out)):
        for k in range(out.shape[1]):
            total, size = out[j, k], abs(out[j, k])
            if basis.sides[j] != BASIC:
                for entry in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                    term = values[entry] * y[unsigned(rows[entry]), k]
                    total, size = total - term, size + abs(term)
            out[j, k] = total if basis.sides[j] and abs(total) > _CANCELLED * size else 0.0


@compiled
def _take_side(reduced_costs: Floats, sides: Ints, j: int) -> bool:
    """Move a column to the bound that its reduced cost favours. Returns whether it moved."""
    for level in range(reduced_costs.shape[1]):
        if reduced_costs[j, level]:
            before, sides[j] = sides[j], AT_UPPER if reduced_costs[j, level] > 0 else AT_LOWER
            return before != sides[j]
    return False


@compiled
def _price(problem: Problem, basis: Basis) -> bool:
    """Compute the reduced costs afresh. Returns whether any column changed sides."""
    costs, reduced, sides = problem.costs, basis.reduced_costs, basis.sides
    basic_costs = np.zeros((len(basis.columns), costs.shape[1]))
    for level in range(costs.shape[1]):
        for j in range(len(costs)):
            reduced[j, level] = costs[j, level]
        for position, j in enumerate(basis.columns):
            basic_costs[position, level] = costs[j, level] if j < len(costs) else 0.0
    _less_products(
        problem, basis, _clean_solve(problem, basis, basic_costs, np.bool_(True)), reduced
    )
    moved = False
    for j in range(len(costs)):
        moved |= _take_side(reduced, sides, j)
    return moved


@compiled
def _subtract_column(problem: Problem, j: int, amount: float, right: Floats, k: int) -> None:
    for entry in range(problem.starts[j], problem.starts[j + 1]):
        right[problem.rows[entry], k] -= problem.values[entry] * amount


@compiled
def _roughly_worst_row(problem: Problem, basis: Basis, upper: Floats) -> tuple[int, float]:
    """The row whose basic value is furthest out of bounds, and by how much; -1 if none clearly."""
    x, sides, lower = np.zeros((len(basis.columns), 1)), basis.sides, problem.lower
    for j in range(len(problem.costs)):
        if sides[j] == AT_UPPER or (sides[j] == AT_LOWER and lower[j]):
            _subtract_column(
                problem, j, upper[j] if sides[j] == AT_UPPER else lower[j], x, signed(0)
            )
    _solve(basis, x, np.bool_(False))
    worst, worst_excess, best_score, unclear = -1, 0.0, 0.0, ABSOLUTE_TOLERANCE
    for row in range(len(x)):
        unclear = max(unclear, _CANCELLED * abs(x[row, 0]))
    for row, j in enumerate(basis.columns):
        excess = min(x[row, 0] - lower[j], 0.0) + max(x[row, 0] - upper[j], 0.0)
        if abs(excess) > unclear and (excess < 0 or upper[j] < UNBOUNDED):
            score = excess**2 / basis.edge_weights[row]
            if score > best_score:
                worst, worst_excess, best_score = row, excess, score
    return worst, worst_excess


@compiled
def _parametric_solution(problem: Problem, basis: Basis, live: Bools) -> tuple[Floats, Ints]:
    """The basic values as coefficients of 1 and of the live inputs that bind, and each input's
    place among those: 0 if it does not bind, and -1 if it is not live."""
    slots, n_slots = np.zeros(len(live), np.int64), 1
    for j in range(len(problem.costs)):
        for i in (problem.plus[j], problem.minus[j]):
            if i >= 0 and not slots[i] and (basis.sides[j] == AT_UPPER or i >= problem.n_limits):
                slots[i], n_slots = n_slots if live[i] else -1, n_slots + live[i]
    right = np.zeros((len(basis.columns), n_slots))
    for j in range(len(problem.costs)):
        if basis.sides[j] == AT_UPPER:
            _subtract_column(problem, j, min(problem.constant[j], UNBOUNDED), right, signed(0))
            for i, sign in ((problem.plus[j], 1.0), (problem.minus[j], -1.0)):
                if slots[i] > 0:
                    _subtract_column(problem, j, sign, right, slots[i])
        elif basis.sides[j] == AT_LOWER and problem.lower[j]:
            _subtract_column(problem, j, problem.lower[j], right, signed(0))
    return _clean_solve(problem, basis, right, np.bool_(False)), slots


@compiled
def _worst_row(
    problem: Problem, basis: Basis, solution: Floats, inputs: Floats, slots: Ints
) -> tuple[int, float]:
    """As `_roughly_worst_row`, but down to the tolerance within which a region holds."""
    point, tolerances = np.ones(solution.shape[1]), np.full(solution.shape[1], RELATIVE_TOLERANCE)
    for i, slot in enumerate(slots):
        if slot > 0:
            point[slot] = inputs[i]
            tolerances[slot] = RELATIVE_TOLERANCE * inputs[i] + min(ABSOLUTE_TOLERANCE, inputs[i])
    worst, worst_excess = -1, 0.0
    for row, j in enumerate(basis.columns):
        value = tolerance = 0.0
        for k in range(len(point)):
            value += solution[row, k] * point[k]
            tolerance += abs(solution[row, k]) * tolerances[k]
        upper = problem.constant[j] + inputs[problem.plus[j]] - inputs[problem.minus[j]]
        excess = min(value - problem.lower[j], 0.0) + max(value - max(upper, 0.0), 0.0)
        if abs(excess) > max(tolerance, abs(worst_excess)):
            worst, worst_excess = row, excess
    return worst, worst_excess


@compiled
def _entering(problem: Problem, basis: Basis, upper: Floats, effects: Floats, excess: float) -> int:
    """The ratio test. Columns whose whole range cannot undo the excess are passed over."""
    reduced, sides = basis.reduced_costs, basis.sides
    candidates, n_candidates = np.empty(len(effects), np.int64), 0
    for j in range(len(effects)):
        if effects[j, 0] * sides[j] * np.sign(excess) > 0 and upper[j] > problem.lower[j]:
            candidates[n_candidates], n_candidates = j, n_candidates + 1
    entering, remaining = -1, abs(excess)
    while n_candidates and remaining > RELATIVE_TOLERANCE * abs(excess):
        best = 0
        for rank in range(1, n_candidates):
            j, rival = candidates[rank], candidates[best]
            for level in range(reduced.shape[1]):
                new = reduced[j, level] / abs(effects[j, 0]) * sides[j]
                old = reduced[rival, level] / abs(effects[rival, 0]) * sides[rival]
                if abs(new - old) > _CANCELLED * (abs(new) + abs(old)):
                    best = rank if new < old else best
                    break
            else:
                best = rank if abs(effects[j, 0]) > abs(effects[rival, 0]) else best
        entering, n_candidates = candidates[best], n_candidates - 1
        candidates[best] = candidates[n_candidates]
        remaining -= abs(effects[entering, 0]) * (upper[entering] - problem.lower[entering])
    return entering


@compiled
def _pivot(
    problem: Problem, basis: Basis, upper: Floats, row: int, excess: float, rough: bool
) -> int:
    """Move the basic column of `row` to its bound. Returns 0, a status, or -1 for no excess."""
    n_rows, n_factors, leaving = len(basis.columns), basis.n_factors[0], basis.columns[row]
    if n_factors == len(basis.pivots) or basis.starts[n_factors] + n_rows > len(basis.rows):
        return STALE
    reduced, sides = basis.reduced_costs, basis.sides
    unit, effects = np.zeros((n_rows, 1)), np.zeros((len(reduced), 1))
    unit[row, 0] = 1.0
    # How each column outside the basis moves the one that leaves
    inverse_row = _clean_solve(problem, basis, unit, np.bool_(True))
    _less_products(problem, basis, inverse_row, effects)
    if rough:
        bound = upper[leaving] if excess > 0 else problem.lower[leaving]
        value = size = 0.0
        for j in range(len(effects)):
            term = effects[j, 0] * (upper[j] if sides[j] == AT_UPPER else problem.lower[j])
            value, size = value + term, size + abs(term)
        if (value - bound) * np.sign(excess) <= RELATIVE_TOLERANCE * size:
            return -1
    entering = _entering(problem, basis, upper, effects, excess)
    if entering < 0:
        return INFEASIBLE
    column = np.zeros((n_rows, 1))
    _subtract_column(problem, entering, -1.0, column, signed(0))
    column = _clean_solve(problem, basis, column, np.bool_(False))
    if abs(column[row, 0] + effects[entering, 0]) > 1e-6 * abs(column[row, 0]):
        return STALE

    basis.columns[row], sides[entering] = entering, BASIC
    sides[leaving] = AT_UPPER if excess > 0 else AT_LOWER
    for level in range(reduced.shape[1]):
        step = reduced[entering, level] / effects[entering, 0]
        for j in range(len(reduced) if step else 0):
            new = reduced[j, level] - step * effects[j, 0]
            reduced[j, level] = new if abs(new) > 2 * _CANCELLED * abs(reduced[j, level]) else 0.0
        if leaving < len(reduced):
            reduced[leaving, level] = step
    for j in range(len(reduced)):
        if effects[j, 0]:
            _take_side(reduced, sides, j)

    end, weights, length = basis.starts[n_factors], basis.edge_weights, 0.0
    for other in range(n_rows):
        length += (inverse_row[other, 0] / column[row, 0]) ** 2
    weights[row] = length
    for other in range(n_rows):
        if column[other, 0] and other != row:
            basis.rows[end], basis.values[end], end = other, column[other, 0], end + 1
            weights[other] = max(weights[other], length * column[other, 0] ** 2)
    basis.pivot_rows[n_factors], basis.pivots[n_factors] = row, column[row, 0]
    basis.starts[n_factors + 1], basis.n_factors[0] = end, n_factors + 1
    return 0
