"""A model of the terms' prior variances, fitted by marginal likelihood.

The log variance of a term is a sum of effects: its order, its group, and for each factor the
input's level and spectrum. Effects are pooled over inputs and have heavy-tailed priors, so that
what some terms teach carries over to terms not yet tried, and inert ones can still vanish.
"""

import numpy as np
from scipy import linalg, sparse

from .._typing import Floats, Ints
from ._bases import EIGEN, POLYNOMIAL, ROUGH, SHAPE
from ._dictionary import Dictionary, orders

INTERCEPT_VARIANCE = 4.0
MAIN, JOINT = range(2)  # a factor's role: alone, or in an interaction
P = dict(nu=5.0, tail=5.0, group=0.8, factor=0.8, order=1.0, steps=2, degree=0.7, fact=0.0,
   pool=[4,1.5,4,1.5,3], poolj=[2,0.5,2,1,1], inp=[1.5,0.5,1.5,0.4,1], inpj=[.5,0.2,.7,0.2,0.3])
_MOST_TOTAL_DEGREE = 16


class Prior:
    def __init__(self, dictionary: Dictionary, max_order: int) -> None:
        self._dictionary = dictionary
        self._factor_effects, scales = _factor_design(dictionary)
        self._scales = np.concatenate(
            [scales, np.full(_MOST_TOTAL_DEGREE + 1, P["degree"]), np.full(max_order + 1, P["order"])]
        )
        self._effects = np.zeros(len(self._scales))
        self._group_keys, self._group_effects = np.zeros(1, dtype=np.int64), np.zeros(1)
        # Unit variance is shared among the inputs; interactions start smaller.
        n_inputs = np.count_nonzero(np.diff(dictionary.starts))
        first = dictionary.log_variance[dictionary.starts[dictionary.input].clip(max=len(dictionary.input) - 1)]
        level = -np.log(2 * n_inputs)
        self._start = dictionary.log_variance - first + level + np.array([[0.0], [-0.5]])
        self._start[:, 0] = 0
        # A named kernel fixes the variances within a group; a learnt one lets single terms differ.
        self._term_freedom = 1e6 if (dictionary.family == EIGEN).any() else P["nu"]

    def factor_logs(self) -> Floats:
        """What each factor adds to a term's log variance, in each role: (2, factors)."""
        effects = self._effects[: self._factor_effects.shape[1]]
        return self._start + (self._factor_effects @ effects).reshape(2, -1)

    def size_logs(self, order: Ints, degree: Ints) -> Floats:
        """What a term's number of inputs and its total degree add."""
        effects = self._effects[self._factor_effects.shape[1] :]
        return sum(effects[column] for column in _size_columns(order, degree))

    def group_logs(self, keys: Ints) -> Floats:
        at = np.searchsorted(self._group_keys, keys).clip(max=len(self._group_keys) - 1)
        return np.where(self._group_keys[at] == keys, self._group_effects[at], 0.0)

    def update(self, terms: Ints, mean: Floats, determined: Floats) -> Floats:
        """Take MacKay's step towards the likeliest effects, and return the terms' variances.

        Each term asks for the variance mean^2 / determined, with weight `determined`. The first
        term is the intercept, which takes no part.
        """
        if len(terms) == 1:
            return np.array([INTERCEPT_VARIANCE])
        terms, energy, determined = terms[1:], mean[1:] ** 2 + 1e-40, determined[1:]
        keys, group = np.unique(self._dictionary.group_keys(terms), return_inverse=True)
        design, start = self._design(terms, group)
        effects = np.concatenate([self._effects, self.group_logs(keys)])
        scales = np.concatenate([self._scales, np.full(len(keys), P["group"])])
        # Effects that no term shows keep their value, so what was dropped stays dropped.
        shown = np.unique(design.indices)
        design = design[:, shown]
        for _ in range(P["steps"]):
            effects[shown] += _newton_step(
                design, start, effects[shown], scales[shown], energy, determined, self._term_freedom
            )
        self._effects = effects[: len(self._effects)]
        self._group_keys, newest = np.unique(np.append(keys, self._group_keys), return_index=True)
        self._group_effects = np.append(effects[-len(keys) :], self._group_effects)[newest]

        expected = np.exp(np.minimum(start + design @ effects[shown], 2.0))
        variance = (energy + self._term_freedom * expected) / (determined + self._term_freedom)
        return np.append(INTERCEPT_VARIANCE, np.minimum(variance, 10.0))

    def _design(self, terms: Ints, group: Ints) -> tuple[sparse.csr_array, Floats]:
        order = orders(terms)
        columns = (terms + self._start.shape[1] * (order[:, None] > 1))[terms > 0]
        pointers = np.append(0, np.cumsum(order))
        factors = sparse.csr_array(
            (np.ones(len(columns)), columns, pointers), (len(terms), self._start.size)
        )
        n_sizes = len(self._effects) - self._factor_effects.shape[1]
        sizes = _size_columns(order, self._dictionary.rank[terms].sum(axis=1))
        own = sparse.csr_array(
            (
                np.ones(3 * len(terms)),
                np.column_stack([*sizes, n_sizes + group]).ravel(),
                3 * np.arange(len(terms) + 1),
            )
        )
        design = sparse.hstack([factors @ self._factor_effects, own], format="csr")
        return design, factors @ self._start.ravel()


def _size_columns(order: Ints, degree: Ints) -> tuple[Ints, Ints]:
    return np.minimum(degree, _MOST_TOTAL_DEGREE), _MOST_TOTAL_DEGREE + 1 + order


def _newton_step(
    design: sparse.csr_array,
    start: Floats,
    effects: Floats,
    scales: Floats,
    energy: Floats,
    determined: Floats,
    freedom: float,
) -> Floats:
    gap = (start + design @ effects - np.log(energy / determined)).clip(-30, 30)
    share = 1 / (1 + freedom / determined * np.exp(gap))
    slope = determined - (determined + freedom) * share
    curvature = (determined + freedom) * share * (1 - share)
    # The loss is nearly linear far from its minimum, where the secant is the safer curvature.
    curvature = np.maximum(curvature, np.abs(slope) / (np.abs(gap) + 1e-6))
    precision = 2 * (P["tail"] + 1) / (P["tail"] * scales**2 + effects**2)
    weighted = design.copy()
    weighted.data *= np.repeat(curvature, np.diff(design.indptr))
    hessian = (design.T @ weighted).toarray()
    hessian[np.diag_indices_from(hessian)] += precision
    factor = linalg.cho_factor(hessian, overwrite_a=True, check_finite=False)
    return -linalg.cho_solve(factor, slope @ design + precision * effects, check_finite=False)


def _factor_design(dictionary: Dictionary) -> tuple[sparse.csr_array, Floats]:
    """The effects that act on each (role, factor), and each effect's prior scale."""
    family, rank, owner = dictionary.family, dictionary.rank, dictionary.input
    polynomial, rough = family == POLYNOMIAL, family == ROUGH
    traits = np.column_stack(
        [
            owner >= 0,
            polynomial * (rank - 1),
            rough,
            rough * np.log(np.maximum(rank, 3) / 3),
            family == SHAPE,
        ]
    )
    n_factors, n_traits = traits.shape
    n_inputs = len(dictionary.bases)
    factor, trait = np.nonzero(traits)
    pooled = sparse.csr_array(traits)
    by_input = sparse.csr_array(
        (traits[factor, trait], (factor, n_traits * owner[factor] + trait)),
        (n_factors, n_traits * n_inputs),
    )
    by_degree = sparse.eye_array(n_factors, format="csr")[:, np.flatnonzero(polynomial)]
    design = sparse.block_array(
        [[pooled, by_input, by_degree, None, None], [pooled, by_input, by_degree, pooled, by_input]],
        format="csr",
    )
    scales = [
        P["pool"],
        np.tile(P["inp"], n_inputs),
        np.full(polynomial.sum(), P["factor"]),
        P["poolj"],
        np.tile(P["inpj"], n_inputs),
    ]
    return design, np.concatenate(scales)
