"""Sobol' variances of a sum of products of one-input functions.

With C_a the covariances and m_a the means of the terms' factors in input a, each variance is
c' H c for the coefficients c, where H is a product, entry by entry, of one matrix per input:

    the interaction of a set alone    C_a inside the set, m_a m_a' outside
    the total effect of input a       C_a, and C_b + m_b m_b' for every other input

No variance is a difference of second moments. H is built a block of rows at a time, from the
inputs that those rows involve and the terms that have weight without the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._core.product_form import ProductSum
from .._data.laws import InputLaw
from .._utils.arrays import square_root
from .._utils.typing import Bools, Floats, Ints

Unit: TypeAlias = tuple[int, ...]  # inputs that get one index between them
Interaction: TypeAlias = tuple[Unit, ...]  # the interaction of these units alone

_BLOCK_ROWS = 64
_HIDDEN = 2e-15
_CENTRED = 1e-10  # a mean this small beside the factor's deviation is round-off


@dataclass(frozen=True)
class FactorMoments:
    """The terms' factors under a law, with the terms sorted by the inputs they involve."""

    order: Ints  # (m,) position of each term in the ProductSum
    terms: Ints  # (m, inputs)
    means: Floats  # (m, inputs)
    varies: Bools  # (m, inputs)
    roots: list[Floats]  # C_a is roots[a] @ roots[a].T; the last row stands for NO_FACTOR


def factor_moments(part: ProductSum, laws: Sequence[InputLaw]) -> FactorMoments:
    """Integrate every factor of `part` under the law of its input."""
    order = np.lexsort(part.involves.T)
    terms = part.terms[order]
    means, varies = np.ones(terms.shape), np.zeros(terms.shape, dtype=bool)
    roots = [np.zeros((1, 1))] * len(laws)
    for a in np.flatnonzero(part.involves.any(axis=0)).tolist():
        values = part.factors(a, laws[a].nodes)
        # Centring on one node first leaves exactly 0 where a factor is constant.
        shifted = values - values[0]
        offset = laws[a].weights @ shifted
        root = (shifted - offset).T * np.sqrt(laws[a].weights)
        mean, deviation = values[0] + offset, np.linalg.norm(root, axis=1)
        mean[np.abs(mean) < _CENTRED * deviation] = 0
        means[:, a] = np.append(mean, 1)[terms[:, a]]
        varies[:, a] = np.append(deviation > 0, False)[terms[:, a]]
        root = root @ _span(root[deviation > 0] / deviation[deviation > 0, None])
        roots[a] = np.vstack([root, np.zeros(root.shape[1])])
    return FactorMoments(order, terms, means, varies, roots)


def _span(rows: Floats) -> Floats:
    """Orthonormal columns that span `rows`, up to what round-off hides in their products."""
    gram = rows.T @ rows
    return np.linalg.qr(square_root(gram, _HIDDEN))[0]


def integrate(
    moments: FactorMoments,
    coef: Floats,
    loadings: Floats,
    effects: Sequence[Interaction],
    partition: Sequence[Unit] = (),
) -> Floats:
    """The variance of each effect; then, given a `partition`, each unit's total and the whole.

    `coef` is (m, q), `loadings` is (q, k), and the result is (variances, k).
    """
    n_terms, q = coef.shape
    k, coef = loadings.shape[1], coef[moments.order]
    by_response = k <= q + 4.0 * q**2 * (n_terms + k) / (n_terms * (n_terms + 4 * _BLOCK_ROWS) or 1)
    coef = coef @ loadings if by_response else coef
    n_variances = len(effects) + len(partition) + bool(partition)
    sums = np.zeros((n_variances, k) if by_response else (n_variances, q, q))

    units = list(dict.fromkeys(unit for effect in effects for unit in effect))
    holds = _membership(units, range(moments.terms.shape[1]))
    needs = _membership(effects, units)
    for start in range(0, n_terms if n_variances else 0, _BLOCK_ROWS):
        block = _Block(moments, start)
        if not len(block.columns):
            continue
        left, right = coef[block.rows], coef[block.columns]
        touched = moments.varies[block.rows] @ holds.T > 0
        present = np.flatnonzero((touched @ needs.T == needs.sum(axis=1)).any(axis=0))
        for position, matrix in block.matrices(effects, present, partition):
            product = matrix @ right
            sums[position] += (
                np.einsum("ik,ik->k", left, product) if by_response else left.T @ product
            )
    return sums if by_response else np.einsum("vqk,qk->vk", sums @ loadings, loadings)


def _membership(sets: Sequence[tuple], members: Sequence) -> Floats:
    column = {member: j for j, member in enumerate(members)}
    table = np.zeros((len(sets), len(members)))
    for row, chosen in zip(table, sets, strict=True):
        row[[column[member] for member in chosen]] = 1
    return table


class _Block:
    """Some rows of every H, from the diagonal on. Entries past the block count twice."""

    def __init__(self, moments: FactorMoments, start: int) -> None:
        self._moments = moments
        self.rows = slice(start, start + _BLOCK_ROWS)
        active = moments.varies[self.rows].any(axis=0)
        weight = moments.means[start:, ~active].prod(axis=1)
        row_weight = weight[:_BLOCK_ROWS].copy()
        weight[_BLOCK_ROWS:] *= 2
        kept = (weight != 0) & moments.varies[start:, active].any(axis=1)
        self.columns = start + np.flatnonzero(kept)
        self._weights = row_weight, weight[kept]
        self._active: list[int] = np.flatnonzero(active).tolist()
        self._means = moments.means[self.rows].T, moments.means[self.columns].T
        self._covariances: dict[Unit, Floats] = {}

    def matrices(
        self, effects: Sequence[Interaction], present: Ints, partition: Sequence[Unit]
    ) -> Iterator[tuple[int, Floats]]:
        for position in present.tolist():
            effect = effects[position]
            matrix = self._without([a for unit in effect for a in unit])
            for unit in effect:
                matrix *= self._covariance(unit)
            yield position, matrix

        live = [(j, unit) for j, unit in enumerate(partition) if self._inside(unit)]
        seconds = [self._covariance(unit) + self._mean_product(unit) for _, unit in live]
        later = [np.outer(*self._weights)]
        for second in seconds[:0:-1]:
            later.append(later[-1] * second)
        earlier, whole = np.ones_like(later[0]), np.zeros_like(later[0])
        for (j, unit), second in zip(live, seconds, strict=True):
            fresh = earlier * self._covariance(unit)
            yield len(effects) + j, fresh * later.pop()
            whole *= self._mean_product(unit)
            whole += fresh
            earlier *= second
        if live:
            yield len(effects) + len(partition), whole * np.outer(*self._weights)

    def _inside(self, unit: Unit) -> list[int]:
        return [a for a in unit if a in self._active]

    def _mean_product(self, unit: Unit) -> Floats:
        return np.outer(*(means[self._inside(unit)].prod(axis=0) for means in self._means))

    def _without(self, inputs: list[int]) -> Floats:
        others = [a for a in self._active if a not in inputs]
        sides = zip(self._weights, self._means, strict=True)
        return np.outer(*(weight * means[others].prod(axis=0) for weight, means in sides))

    def _covariance(self, unit: Unit) -> Floats:
        """The covariances of the products of the terms' factors over `unit`."""
        if unit not in self._covariances:
            a, *rest = self._inside(unit)
            if rest:
                first, others = self._covariance((a,)), tuple(rest)
                matrix = (first + self._mean_product((a,))) * self._covariance(others)
                matrix += first * self._mean_product(others)
            else:
                root, factor = self._moments.roots[a], self._moments.terms[:, a]
                matrix = root[factor[self.rows]] @ root[factor[self.columns]].T
            self._covariances[unit] = matrix
        return self._covariances[unit]
