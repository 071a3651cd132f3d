"""Write kernel expansions as a sum of products of one-input functions, for exact indices."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular, svd

from .._core.kriging import KernelExpansion
from .._core.product_form import NO_FACTOR, ProductSum, add_product_sums
from .._data.inputs import Inputs
from .._utils.arrays import pivoted_cholesky
from .._utils.typing import Floats

_MOST_EXACT_TERMS = 600
# A large model may be shortened by a thirtieth of its own error, within these shares of its spread.
_EXACT, _COARSEST = 1e-7, 5e-3
_PROBES = 384


def kernel_product_sum(
    expansions: list[KernelExpansion], inputs: Inputs, error: Floats
) -> ProductSum:
    """`error` is the model's own, at each time of the loadings."""
    parts, n_inputs = [part for part in expansions if len(part.kernel.inputs)], len(inputs.names)
    if not parts:
        return add_product_sums([], n_inputs, len(error))
    probes, steps = (
        np.random.default_rng(0).random((_PROBES, n_inputs)),
        inputs.n_levels[inputs.n_levels > 0],
    )
    probes[:, inputs.n_levels > 0] = np.floor(probes[:, inputs.n_levels > 0] * steps) / (steps - 1)
    values = np.sum([p.kernel(probes, p.points) @ p.coef @ p.loadings for p in parts], axis=0)
    values -= values.mean(axis=0)
    deviation = values.std(axis=0)
    is_small = sum(len(part.points) for part in parts) <= _MOST_EXACT_TERMS
    allowed = np.clip(0 if is_small else error / 30, _EXACT * deviation, _COARSEST * deviation)
    allowed[allowed == 0] = 1
    directions = _leading_directions(values / allowed)
    mixed = [
        replace(
            part, coef=part.coef @ (part.loadings @ (directions / allowed).T), loadings=directions
        )
        for part in parts
    ]
    parts = mixed if is_small else [_shortened(part, probes) for part in mixed]

    involves = np.vstack(
        [np.tile(np.isin(range(n_inputs), p.kernel.inputs), (len(p.points), 1)) for p in parts]
    )
    return ProductSum(
        factors=partial(_factors, parts, inputs),
        terms=np.where(involves, np.cumsum(involves, axis=0) - 1, NO_FACTOR),
        coef=np.vstack([part.coef for part in parts]),
        loadings=directions * allowed * (deviation > 0),
    )


def _leading_directions(values: Floats) -> Floats:
    """The fewest orthonormal rows that span each column to within 1, in root mean square."""
    _, sizes, directions = svd(values / np.sqrt(len(values)), full_matrices=False)
    left_over = np.cumsum((sizes[:, None] * directions)[::-1] ** 2, axis=0)[::-1].max(axis=1)
    return directions[: max(1, np.sum(left_over > 1))]


def _shortened(part: KernelExpansion, probes: Floats) -> KernelExpansion:
    """Integration costs the square of the terms, and a smooth mean needs few of the points."""
    factor, order = pivoted_cholesky(part.kernel(part.points, part.points), 1e-9)
    centres, coef = part.points[order], part.coef[order]
    cross, rank = part.kernel(probes, centres), factor.shape[1]
    # In the Newton basis, dropping the last functions is interpolating at the first centres.
    basis = solve_triangular(factor[:rank], cross[:, :rank].T, lower=True).T
    newton, target = factor.T @ coef, cross @ coef
    for size in [*range(64, rank, 32), rank]:
        if ((target - basis[:, :size] @ newton[:size]) @ part.loadings).std(axis=0).max() < 1:
            coef = solve_triangular(factor[:size, :size], newton[:size], lower=True, trans="T")
            return replace(part, points=centres[:size], coef=coef)
    return part


def _factors(parts: list[KernelExpansion], inputs: Inputs, a: int, values: Floats) -> Floats:
    U = np.zeros((len(values), len(inputs.names)))
    U[:, a] = inputs.scales[a](values)
    own = [part for part in parts if a in part.kernel.inputs]
    return np.hstack(
        [part.kernel.restricted(part.kernel.inputs == a)(U, part.points) for part in own]
    )
