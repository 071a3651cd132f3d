"""Terms that could be added, each a stem (a term, or part of one) times one more factor."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from ..._utils.typing import Bools, Floats, Ints
from .._basis.bases import EIGEN, LEVEL, N_FAMILIES, POLYNOMIAL, SHAPE
from .._basis.dictionary import Dictionary, in_falling_order, largest, orders

_MOST_STEMS = 500
_MOST_LINEAR_STEMS = 5000  # enough for every triple of 100 inputs
_MOST_BLIND_ORDER = 4
_MOST_BLIND_RANK = 8


@dataclass(frozen=True)
class CandidateTerms:
    """The table of every stem times every factor."""

    stems: Ints
    factors: Ints
    allowed: Bools  # the factor's input is not in the stem

    def terms(self, cells: Ints) -> Ints:
        stem, factor = np.divmod(cells, len(self.factors))
        terms = self.stems[stem]
        terms[:, -1] = self.factors[factor]
        return in_falling_order(terms)


def neighbours(
    dictionary: Dictionary, terms: Ints, variance: Floats, usable: Bools
) -> list[CandidateTerms]:
    """Every main effect, and the interactions one factor away from the weightiest terms."""
    width, order = terms.shape[1], orders(terms)
    is_shape = dictionary.family == SHAPE
    mains = _table(dictionary, np.zeros((1, width), dtype=np.int64), np.flatnonzero(~is_shape)[1:])

    parent, dropped = np.nonzero(terms)
    parts = terms[parent]
    parts[np.arange(len(parts)), dropped] = 0
    shapes = np.flatnonzero(is_shape)
    main_variance = np.bincount(
        dictionary.input[terms[:, 0]] + 1, variance * (order == 1), len(dictionary.bases) + 1
    )
    stems = np.vstack([in_falling_order(parts), terms, shapes[:, None] * (np.arange(width) == 0)])
    weight = np.concatenate(
        [variance[parent], variance, main_variance[dictionary.input[shapes] + 1]]
    )

    reachable = _reachable(dictionary, terms[order > 1]) & usable
    fit = (stems[:, 0] > 0) & (stems[:, -1] == 0) & reachable[stems].all(axis=1)
    stems, weight = dictionary.distinct(stems[fit], weight[fit], terms[:0])
    stems = stems[largest(weight, _MOST_STEMS)]
    if not len(stems):
        return [mains]
    return [mains, _table(dictionary, stems, np.flatnonzero(reachable)[1:])]


def blind_candidates(dictionary: Dictionary, width: int) -> list[CandidateTerms]:
    """Interactions of the smoothest factors of all inputs, as many as can be afforded."""
    smooth = np.isin(dictionary.family, (EIGEN, POLYNOMIAL, LEVEL))
    found = []
    for order in range(1, min(width, _MOST_BLIND_ORDER)):
        for highest in range(_MOST_BLIND_RANK, 0, -1):
            factors = np.flatnonzero(smooth & (dictionary.rank <= highest))
            count = comb(len(factors), order)
            if count <= (_MOST_LINEAR_STEMS if highest == 1 else _MOST_STEMS):
                stems = np.zeros((count, width), dtype=np.int64)
                stems[:, :order] = np.reshape(list(combinations(factors[::-1], order)), (-1, order))
                stems = stems[np.diff(dictionary.input[stems[:, :order]]).all(axis=1)]
                found.append(_table(dictionary, stems, factors))
                break
    return [table for table in found if table.allowed.any()]


def _table(dictionary: Dictionary, stems: Ints, factors: Ints) -> CandidateTerms:
    taken = np.zeros((len(stems), len(dictionary.bases) + 1), dtype=bool)
    np.put_along_axis(taken, dictionary.input[stems], True, axis=1)
    return CandidateTerms(stems, factors, ~taken[:, dictionary.input[factors]])


def _reachable(dictionary: Dictionary, interactions: Ints) -> Bools:
    """The factors a little beyond those that interactions use, in each family of each input."""
    highest = np.zeros((len(dictionary.bases) + 1, N_FAMILIES))
    used = np.unique(interactions)
    np.maximum.at(highest, (dictionary.input[used], dictionary.family[used]), dictionary.rank[used])
    reach = np.maximum(1.3 * highest + 2, 4)
    return dictionary.rank <= reach[dictionary.input, dictionary.family]
