"""The exact method: integrate a model's product form, and draws from its posterior."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .._core.product_form import ProductForm, ProductSum
from .._data.laws import InputLaw
from .._utils.typing import Floats, Ints
from ._integrals import Effect, Unit, component_cost, factor_moments, integrate, response_cost
from ._variances import Variances

_FEWEST_DRAWS, _MOST_DRAWS = 16, 200
_OPERATIONS = 5e9  # spent on the draws of S1 and ST, and at most as much again on those of S2
_STORED_VALUES = 1e7
_NEGLIGIBLE = 1e-10
# The posterior takes the kernel, its scales and the terms kept as known. On noisy test functions
# its 95% intervals then cover about 90%, and this widening makes up the rest.
_WIDENING = 1.15


def exact_variances(
    form: ProductForm,
    laws: Sequence[InputLaw],
    units: Sequence[Unit],
    second_order: bool,
    rng: np.random.Generator,
) -> Variances:
    """The variances of `units`, of their pairs and of each of the form's own groups."""
    positions = list(combinations(range(len(units)), 2)) if second_order else []
    pairs: list[Effect] = [(units[a], units[b]) for a, b in positions]
    own: list[Effect] = [tuple((a,) for a in group) for group in form.groups]
    sizes = [len(units), len(units), 1, len(pairs), len(own)]
    n_responses = int(np.prod(form.responses.shape))
    n_draws = _affordable_draws(form, units, sum(sizes) * n_responses)
    table = np.zeros((1 + n_draws, sum(sizes), n_responses))
    for part in form.parts:
        if part.coef.size:
            draws = part.coef + _WIDENING * (part.draw_coef(n_draws, rng) - part.coef)
            rows, values = _part_variances(part, draws, laws, units, pairs, own)
            table[:, rows[:, None], part.responses] = values
    table = table.reshape(*table.shape[:2], *form.responses.shape)
    first, total, whole, second, interactions = np.split(table, np.cumsum(sizes)[:-1], axis=1)

    # The draws are certain of an input or pair that the model left out, but the runs are not.
    unseen = _undetectable(form, whole[0, 0])
    moves = np.array([any(np.ptp(laws[a].nodes) > 0 for a in unit) for unit in units])
    first[1:, moves] += unseen
    total[1:, moves] += unseen
    second[1:] += np.multiply.outer([moves[a] and moves[b] for a, b in positions], unseen)
    partial = {"S1": first, "ST": total, "index": interactions}
    return Variances(whole[:, 0], partial | ({"S2": second} if second_order else {}))


def _undetectable(form: ProductForm, variance: Floats) -> Floats:
    """The variance that two terms would explain by chance. A smaller effect cannot be seen."""
    explained = np.clip(np.nan_to_num(form.cv_r2), 0.05, 1)
    return 2 * variance * (1 / explained - 1) / form.inputs.n_points


def _cost(part: ProductSum, n_terms: int) -> float:
    q, k = part.loadings.shape
    return min(response_cost(n_terms, k), component_cost(n_terms, q, k))


def _affordable_draws(form: ProductForm, units: Sequence[Unit], table_size: int) -> int:
    """Fewer draws for a large model; Student's law then widens the intervals to match."""
    operations, values = 1.0, table_size
    for part in form.parts:
        involves = part.involves
        operations += 2 * sum(
            _cost(part, involves[:, list(unit)].any(axis=1).sum()) for unit in units
        )
        values = max(values, part.coef.size)
    affordable = min(_OPERATIONS / operations, _STORED_VALUES / values)
    return int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))


def _part_variances(
    part: ProductSum,
    draws: Floats,
    laws: Sequence[InputLaw],
    units: Sequence[Unit],
    pairs: list[Effect],
    own: list[Effect],
) -> tuple[Ints, Floats]:
    """The variances that are not 0, and their (1 + draws, variances, k) values.

    They are numbered in the order first-order, total, the whole, `pairs`, `own`.
    """
    moments = factor_moments(part, laws)
    coef = np.concatenate([part.coef[None], draws])
    n_units = len(units)
    main = integrate(moments, coef, part.loadings, [(unit,) for unit in units], units)

    # A pair's variance is at most what either member owes to interactions. That bound settles
    # negligible pairs, and stands in for the draws of those that would take too long.
    spare = np.maximum(main[:, n_units:-1] - main[:, :n_units], 0)
    a, b = (side[: len(pairs)] for side in np.triu_indices(n_units, 1))
    touches = np.column_stack([moments.varies[:, list(unit)].any(axis=1) for unit in units]) * 1.0
    n_shared = (touches.T @ touches)[a, b]
    bound = np.minimum(spare[0, a], spare[0, b])
    size = (bound / np.where(main[0, -1] > 0, main[0, -1], np.inf)).max(axis=1)
    ranked = np.argsort(-size, kind="stable")
    ranked = ranked[(size[ranked] > _NEGLIGIBLE) & (n_shared[ranked] > 0)]
    spent = np.cumsum([len(draws) * _cost(part, n) for n in n_shared[ranked]])
    drawn, bounded = ranked[spent <= _OPERATIONS], ranked[spent > _OPERATIONS]

    found = integrate(moments, coef, part.loadings, [pairs[p] for p in drawn] + own)
    rest = np.minimum(spare[:, a[bounded]], spare[:, b[bounded]])
    rest[:1] = integrate(moments, coef[:1], part.loadings, [pairs[p] for p in bounded])
    later = np.concatenate([drawn, len(pairs) + np.arange(len(own)), bounded])
    rows = np.concatenate([np.arange(main.shape[1]), main.shape[1] + later])
    return rows, np.concatenate([main, found, rest], axis=1)
