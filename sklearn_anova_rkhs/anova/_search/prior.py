"""A model of the terms' prior variances, fitted by marginal likelihood.

The log variance of a term is a sum of effects: its order, its total degree, its group, and for
each factor the input's level and spectrum. Effects are pooled over inputs and have heavy-tailed
priors, so that what some terms teach carries over to terms not yet tried, and inert ones can
still vanish:

    log v = order[|p|] + degree[sum of ranks] + group[p] + sum over factors of (level + spectrum)

Each coefficient has a Student law of scale sqrt(v). The steps are MacKay's fixed-point updates
of the evidence (1992, Neural Computation 4:415), with the effects in place of single variances.
"""

import numpy as np
from scipy.linalg import lapack

from ..._utils.compile import compiled
from ..._utils.typing import Floats, Ints
from .._basis.bases import FIRST_ROUGH_RANK, POLYNOMIAL, ROUGH, SHAPE
from .._basis.dictionary import Dictionary, orders

INTERCEPT_VARIANCE = 4.0
MAIN, JOINT = range(2)  # a factor's role: alone, or in an interaction

# Prior scales of the effects, in log variance. The columns are a factor's traits: being there,
# its polynomial degree, being rough, the logarithm of its frequency, being a main effect's shape.
_POOLED_SCALES = (4.0, 1.5, 4.0, 1.5, 3.0)
_INPUT_SCALES = (1.5, 0.5, 1.5, 0.4, 1.0)
_JOINT_POOLED_SCALES = (2.0, 0.5, 2.0, 1.0, 1.0)
_JOINT_INPUT_SCALES = (0.5, 0.2, 0.7, 0.2, 0.3)
_POLYNOMIAL_SCALE, _DEGREE_SCALE, _ORDER_SCALE, _GROUP_SCALE = 0.8, 0.7, 1.0, 0.8
_FREEDOM = 5.0  # of the Student laws of effects and coefficients
_MOST_TOTAL_DEGREE = 16
_MOST_LOG_VARIANCE, _MOST_SWING = 4.0, 1000.0


class Prior:
    def __init__(self, dictionary: Dictionary, max_order: int) -> None:
        self._dictionary = dictionary
        self._columns, self._loads, scales = _factor_design(dictionary)
        self._first_degree = len(scales)
        self._scales = np.concatenate(
            [scales, [_DEGREE_SCALE] * (_MOST_TOTAL_DEGREE + 1), [_ORDER_SCALE] * (max_order + 1)]
        )
        self._effects = np.zeros(len(self._scales))
        self._group_keys, self._group_effects = np.zeros(1, dtype=np.int64), np.zeros(1)
        # At first the inputs' leading factors share half the variance.
        leading = dictionary.log_variance[dictionary.starts[dictionary.input[1:]]]
        level = -np.log(2 * np.count_nonzero(np.diff(dictionary.starts)))
        self._start = np.append(0, dictionary.log_variance[1:] - leading + level)
        # A named kernel fixes the variances within a group; a learnt one lets single terms differ.
        self._freedom = 1e6 if dictionary.has_named_kernel else _FREEDOM

    def factor_logs(self, role: int) -> Floats:
        """What each factor adds to a term's log variance."""
        return self._start + np.sum(self._loads[role] * self._effects[self._columns], axis=1)

    def size_logs(self, order: Ints, degree: Ints) -> Floats:
        """What a term's number of inputs and its total degree add."""
        by_order, by_degree = self._size_columns(order, degree)
        return self._effects[by_order] + self._effects[by_degree]

    def group_logs(self, keys: Ints) -> Floats:
        at = np.searchsorted(self._group_keys[:-1], keys)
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
        columns, loads, start = self._design(terms, group)
        effects = np.concatenate([self._effects, self.group_logs(keys)])
        scales = np.concatenate([self._scales, np.full(len(keys), _GROUP_SCALE)])
        # Effects that no term shows keep their value, so what was dropped stays dropped.
        shown = np.bincount(columns.ravel(), loads.ravel(), len(effects)) > 0
        slots = (np.cumsum(shown) - 1)[columns]

        log_variance = start + np.sum(loads * effects[columns], axis=1)
        for _ in range(2):
            slope, curvature = _term_loss(log_variance, energy, determined, self._freedom)
            precision = 2 * (_FREEDOM + 1) / (_FREEDOM * scales[shown] ** 2 + effects[shown] ** 2)
            gradient, hessian = precision * effects[shown], np.diag(precision)
            _add_normal_equations(slots, loads, slope, curvature, gradient, hessian)
            effects[shown] -= lapack.dposv(hessian.T, gradient, overwrite_a=True)[1]
            log_variance = start + np.sum(loads * effects[columns], axis=1)

        self._effects = effects[: len(self._effects)]
        self._group_keys, newest = np.unique(np.append(keys, self._group_keys), return_index=True)
        self._group_effects = np.append(effects[-len(keys) :], self._group_effects)[newest]
        variance = (energy + self._freedom * to_variance(log_variance)) / (
            determined + self._freedom
        )
        return np.append(INTERCEPT_VARIANCE, variance)

    def _size_columns(self, order: Ints, degree: Ints) -> tuple[Ints, Ints]:
        first_order = self._first_degree + _MOST_TOTAL_DEGREE + 1
        return first_order + order, self._first_degree + np.minimum(degree, _MOST_TOTAL_DEGREE)

    def _design(self, terms: Ints, group: Ints) -> tuple[Ints, Floats, Floats]:
        """Each term's effects and their loads, and its log variance before any effect."""
        order = orders(terms)
        terms, role = terms[:, : order.max()], np.where(order > 1, JOINT, MAIN)[:, None]
        sizes = self._size_columns(order, self._dictionary.rank[terms].sum(axis=1))
        by_factor = self._columns[terms].reshape(len(terms), -1)
        columns = np.column_stack([by_factor, *sizes, len(self._effects) + group])
        loads = np.ones(columns.shape)
        loads[:, :-3] = self._loads[role, terms].reshape(len(terms), -1)
        return columns, loads, self._start[terms].sum(axis=1)


def restrained(variance: Floats, peaks: Floats) -> Floats:
    """Variances cut to what y can account for, given each term's peak over the largest |y|.

    The likelihood does not see the corners of the input space where there are no data, and left
    alone it favours terms that are huge there, or that cancel one another.
    """
    swings = np.sort(variance * peaks**2)
    totals = np.cumsum(swings) + swings * np.arange(len(swings))[::-1]
    if len(swings) and totals[-1] > _MOST_SWING:
        most = np.interp(_MOST_SWING, np.append(0, totals), np.append(0, swings))
        variance = np.minimum(variance, most / peaks**2)
    return variance


def to_variance(log_variance: Floats) -> Floats:
    return np.exp(np.minimum(log_variance, _MOST_LOG_VARIANCE))


def _term_loss(
    log_variance: Floats, energy: Floats, determined: Floats, freedom: float
) -> tuple[Floats, Floats]:
    """Two derivatives of (determined + freedom) log(energy / v + freedom) + determined log v."""
    gap = (log_variance - np.log(energy / determined)).clip(-30, 30)
    share = 1 / (1 + freedom / determined * np.exp(gap))
    slope = determined - (determined + freedom) * share
    curvature = (determined + freedom) * share * (1 - share)
    # The loss is nearly linear far from its minimum, where the secant is the safer curvature.
    return slope, np.maximum(curvature, np.abs(slope) / (np.abs(gap) + 1e-6))


@compiled
def _add_normal_equations(
    columns: Ints,
    loads: Floats,
    slope: Floats,
    curvature: Floats,
    gradient: Floats,
    hessian: Floats,
) -> None:
    used = np.empty(columns.shape[1], dtype=np.int64)
    for t in range(len(columns)):
        count = 0
        for i in range(len(used)):
            if loads[t, i]:
                used[count] = i
                count += 1
        for k in range(count):
            row, load = columns[t, used[k]], loads[t, used[k]]
            gradient[row] += slope[t] * load
            for j in range(count):
                hessian[row, columns[t, used[j]]] += curvature[t] * load * loads[t, used[j]]


def _factor_design(dictionary: Dictionary) -> tuple[Ints, Floats, Floats]:
    """Each factor's effects (factors, 13), their loads in each role, and every effect's scale."""
    family, rank, owner = dictionary.family, dictionary.rank, dictionary.input[:, None]
    polynomial, rough, shape = family == POLYNOMIAL, family == ROUGH, family == SHAPE
    frequency = np.log(np.maximum(rank / FIRST_ROUGH_RANK, 1))
    # A factor has at most three of the five traits.
    traits = np.column_stack([0 * rank, np.select([rough, shape], [2, 4], 1), 0 * rank + 3])
    sizes = np.column_stack(
        [family >= 0, polynomial * (rank - 1) + rough + shape, rough * frequency]
    )

    n_inputs, n_traits = len(dictionary.bases), len(_POOLED_SCALES)
    shared = np.hstack([traits, n_traits * (1 + owner) + traits])
    joint = n_traits * (1 + n_inputs) + shared
    own = 2 * n_traits * (1 + n_inputs) + np.cumsum(polynomial) - 1
    loads = [
        np.column_stack([sizes, sizes, role * sizes, role * sizes, polynomial])
        for role in (MAIN, JOINT)
    ]
    scales = [
        *(_POOLED_SCALES + _INPUT_SCALES * n_inputs),
        *(_JOINT_POOLED_SCALES + _JOINT_INPUT_SCALES * n_inputs),
        *[_POLYNOMIAL_SCALE] * np.count_nonzero(polynomial),
    ]
    return np.column_stack([shared, joint, own]), np.array(loads), np.array(scales)
