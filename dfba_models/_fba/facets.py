"""Describe where an optimal basis holds, and its outputs there, in as few numbers as will do."""

from dataclasses import dataclass

import numpy as np

from .._utils.compile import compiled
from .._utils.typing import Bools, Floats, Ints
from .linear_program import NO_INPUT
from .simplex import AT_UPPER, BASIC
from .solver import Solver, Vertex

# What a row is for, if not for an output. FACET - 1 - i is a facet to which input i is added.
ALL_MET, FACET = -1, -2
_DROPPED_BITS = 16
_FAR = 0.05


@dataclass(frozen=True)
class Region:
    """Rows ``constant + scale * (forms[form] @ inputs[binding])``, sorted by form.

    Most fluxes are multiples of a few forms, such as the growth rate. A row's target is the output
    that it gives, or else says that it must be 0 or more for the basis to hold.
    """

    binding: Ints
    forms: Floats
    form: Ints
    target: Ints
    scale: Floats
    constant: Floats
    must_be_0: Ints  # inputs that would bind, but have never been anything else


def describe_region(solver: Solver, vertex: Vertex, inputs: Floats) -> Region:
    problem, slots = solver.problem, vertex.slots
    binding, outputs = np.flatnonzero(slots > 0), solver.observed
    rows, target = _affine_rows(
        vertex.solution,
        vertex.columns,
        vertex.sides,
        np.maximum(slots, 0),
        problem.lower,
        problem.constant,
        problem.plus,
        problem.minus,
        outputs.indptr,
        outputs.indices,
        outputs.data,
    )
    # In the order of the inputs, so that bases with the same outputs give the same bits
    rows = rows[:, np.append(0, slots[binding])]
    plain = target == FACET
    facets = _essential(rows[plain], inputs[binding])
    rows = np.vstack([facets, rows[~plain]])
    target = np.concatenate([np.full(len(facets), FACET), target[~plain]])

    slopes = np.column_stack([rows[:, 1:], np.zeros(len(rows))])
    scale = slopes[np.arange(len(rows)), (slopes != 0).argmax(axis=1)]
    forms = _rounded(slopes / np.where(scale, scale, 1.0)[:, None] + 0.0)
    numbers: dict[bytes, int] = {}
    form = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in forms], np.int64)
    order = np.argsort(form, kind="stable")
    return Region(
        binding=binding,
        forms=forms[np.unique(form, return_index=True)[1], :-1],
        form=form[order],
        target=target[order],
        scale=_rounded(scale[order]),
        constant=_rounded(rows[order, 0]),
        must_be_0=np.flatnonzero(slots < 0),
    )


def _rounded(values: Floats) -> Floats:
    """To 11 digits, past which equal coefficients from different bases differ."""
    half = 1 << (_DROPPED_BITS - 1)
    return ((values.view(np.int64) + half) & -(2 * half)).view(np.float64)


def _essential(facets: Floats, point: Floats) -> Floats:
    """Fewer facets, which hold at `point` and nowhere that these do not.

    Those far from the point, such as the bounds of 1,000 on every flux, become one.
    """
    losses = np.minimum(facets[:, 1:], 0.0)
    far = -(losses * point).sum(axis=1) < _FAR * facets[:, 0]
    joint = (losses[far] / facets[far, :1]).min(axis=0, initial=0.0)
    if -(joint * point).sum() < 0.5:
        facets = np.vstack([facets[~far], np.append(1.0, joint)])
    return facets[_not_implied(facets)]


@compiled
def _not_implied(facets: Floats) -> Bools:
    kept, is_kept, n_kept = np.empty(len(facets), np.int64), np.zeros(len(facets), np.bool_), 0
    for new in range(len(facets)):
        is_kept[new] = True
        for rank in range(n_kept):
            if _implies(facets, kept[rank], new):
                is_kept[new] = False
                break
        if is_kept[new]:
            for rank in range(n_kept - 1, -1, -1):
                if _implies(facets, new, kept[rank]):
                    is_kept[kept[rank]], n_kept = False, n_kept - 1
                    kept[rank] = kept[n_kept]
            kept[n_kept], n_kept = new, n_kept + 1
    return is_kept


@compiled
def _implies(facets: Floats, strict: int, loose: int) -> bool:
    """Whether ``loose - k * strict`` has no negative coefficient, for some k of 0 or more."""
    least, most = 0.0, np.inf
    for i in range(facets.shape[1]):
        if facets[strict, i] > 0:
            most = min(most, facets[loose, i] / facets[strict, i])
        elif facets[strict, i] < 0:
            least = max(least, facets[loose, i] / facets[strict, i])
        elif facets[loose, i] < 0:
            return False
        if least > most * (1 + 1e-12):
            return False
    return True


@compiled
def _affine_rows(
    solution: Floats,
    columns: Ints,
    sides: Ints,
    slots: Ints,
    lower: Floats,
    upper: Floats,
    plus: Ints,
    minus: Ints,
    output_starts: Ints,
    output_columns: Ints,
    output_weights: Floats,
) -> tuple[Floats, Ints]:
    """The outputs that are not 0, and the bounds that some inputs could break, with their targets.

    The last output is the sum of the required columns.
    """
    width, n_outputs = solution.shape[1], len(output_starts) - 1
    rows = np.empty((n_outputs + 2 * len(sides), width))
    targets, places, n = np.empty(len(rows), np.int64), np.zeros(len(sides), np.int64), 0
    for place, j in enumerate(columns):
        places[j] = place
    for j in range(len(sides)):
        # The value is above its lower bound, below its upper one, and the two are in order.
        for sign in (1.0, -1.0):
            if sides[j] != BASIC and (sign > 0 or minus[j] == NO_INPUT):
                continue
            for k in range(width):
                rows[n, k] = sign * solution[places[j], k] if sides[j] == BASIC else 0.0
            rows[n, 0] += -lower[j] if sign > 0 else upper[j]
            if sign < 0 and slots[minus[j]]:
                rows[n, slots[minus[j]]] -= 1.0
            targets[n], can_fail = FACET if sign > 0 else FACET - 1 - plus[j], False
            for k in range(width):
                can_fail |= rows[n, k] < 0
            n += can_fail and rows[n, 0] < np.inf
    for output in range(n_outputs):
        for k in range(width):
            rows[n, k] = 0.0
        is_last, is_used = output == n_outputs - 1, False
        for entry in range(output_starts[output], output_starts[output + 1]):
            j, weight = output_columns[entry], output_weights[entry]
            for k in range(width if sides[j] == BASIC else 0):
                rows[n, k] += weight * solution[places[j], k]
            bound_weight = weight * ((sides[j] == AT_UPPER) - is_last)
            if bound_weight:
                rows[n, 0] += bound_weight * upper[j]
                rows[n, slots[plus[j]]] += bound_weight * (slots[plus[j]] > 0)
                rows[n, slots[minus[j]]] -= bound_weight * (slots[minus[j]] > 0)
        for k in range(width):
            is_used |= rows[n, k] != 0
        targets[n], n = ALL_MET if is_last else output, n + is_used
    return rows[:n], targets[:n]
