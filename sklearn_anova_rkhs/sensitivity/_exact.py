"""The exact method: integrate each output's sum of products."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .._core.product_form import ProductSum
from .._data.laws import InputLaw
from .._utils.typing import Floats
from ._integrals import Interaction, Unit, factor_moments, integrate
from ._variances import Table

_NEGLIGIBLE = 1e-10


def exact_variances(
    parts: Sequence[ProductSum],
    laws: Sequence[InputLaw],
    units: Sequence[Unit],
    second_order: bool,
    groups: Sequence[Unit],
) -> Table:
    """The (rows, times, outputs) variances of `units`, their pairs, `groups`, and in all."""
    pairs: list[Interaction] = list(combinations(units, 2)) if second_order else []
    own: list[Interaction] = [tuple((a,) for a in group) for group in groups]
    table = np.stack([_part_variances(part, laws, units, pairs, own) for part in parts], axis=2)
    first, total, whole, second, index = np.split(
        table, np.cumsum([len(units), len(units), 1, len(pairs)])
    )
    return {"total": whole, "S1": first, "ST": total, "index": index} | (
        {"S2": second} if second_order else {}
    )


def _part_variances(
    part: ProductSum,
    laws: Sequence[InputLaw],
    units: Sequence[Unit],
    pairs: list[Interaction],
    own: list[Interaction],
) -> Floats:
    n = len(units)
    table = np.zeros((2 * n + 1 + len(pairs) + len(own), part.loadings.shape[1]))
    if not part.coef.size:
        return table
    moments = factor_moments(part, laws)
    main = table[: 2 * n + 1] = integrate(
        moments, part.coef, part.loadings, [(unit,) for unit in units], units
    )

    # A pair's variance is at most what either member owes to interactions.
    spare = (main[n:-1] - main[:n]) / np.where(main[-1] > 0, main[-1], np.inf)
    a, b = (side[: len(pairs)] for side in np.triu_indices(n, 1))
    live = np.flatnonzero(np.minimum(spare[a], spare[b]).max(axis=1) > _NEGLIGIBLE)
    rows = 2 * n + 1 + np.append(live, len(pairs) + np.arange(len(own)))
    table[rows] = integrate(moments, part.coef, part.loadings, [pairs[p] for p in live] + own)
    return table
