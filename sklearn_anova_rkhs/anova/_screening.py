"""Find terms worth adding, as a stem (a term, or part of one) times one more factor.

A candidate comes in on either of two grounds: the prior expects it to matter, or it matches the
residual far too well for chance. The second finds interactions that have no main effects.
"""

from dataclasses import dataclass
from itertools import combinations, islice
from math import comb

import numpy as np

from .._typing import Bools, Floats, Ints
from ._bases import EIGEN, POLYNOMIAL, ROUGH, SHAPE
from ._dictionary import Dictionary, features, in_falling_order, orders
from ._prior import JOINT, MAIN, P, Prior
from ._rows import Rows

P.update(stems=500, surprise=3.0, robust=0.5)
_MOST_BLIND_STEMS = 5000
_SHORTLIST = 60
_STEMS_AT_ONCE = 1000


@dataclass(frozen=True)
class Candidates:
    """The table of every stem times every factor."""

    stems: Ints
    factors: Ints
    allowed: Bools

    def terms(self, cells: Ints) -> Ints:
        stem, factor = np.divmod(cells, len(self.factors))
        terms = self.stems[stem]
        terms[:, -1] = self.factors[factor]
        return in_falling_order(terms)


def _candidates(dictionary: Dictionary, stems: Ints, factors: Ints) -> Candidates:
    taken = np.zeros((len(stems), len(dictionary.bases) + 1), dtype=bool)
    np.put_along_axis(taken, dictionary.input[stems], True, axis=1)
    return Candidates(stems, factors, ~taken[:, dictionary.input[factors]])


def neighbours(dictionary: Dictionary, terms: Ints, variance: Floats, usable: Bools) -> list[Candidates]:
    """Every main effect, and the interactions one factor away from the weightiest terms."""
    width, order = terms.shape[1], orders(terms)
    mains = np.flatnonzero(dictionary.family != SHAPE)[1:]
    found = [_candidates(dictionary, np.zeros((1, width), dtype=np.int64), mains)]

    parent, dropped = np.nonzero(terms)
    stems = terms[parent]
    stems[np.arange(len(stems)), dropped] = 0
    stems = np.vstack([in_falling_order(stems), terms])
    weight = np.append(variance[parent], variance)
    reachable = _reachable(dictionary, terms[order > 1]) & usable
    shapes = np.zeros((np.count_nonzero(reachable & (dictionary.family == SHAPE)), width), dtype=np.int64)
    shapes[:, 0] = np.flatnonzero(reachable & (dictionary.family == SHAPE))
    strongest = np.zeros(len(dictionary.bases) + 1)
    np.maximum.at(strongest, dictionary.input[terms[:, 0]], variance * (order == 1))
    stems = np.vstack([stems, shapes])
    weight = np.append(weight, strongest[dictionary.input[shapes[:, 0]]])

    reachable[0] = True
    fit = (stems[:, 0] > 0) & (stems[:, -1] == 0) & reachable[stems].all(axis=1)
    stems, weight = distinct_terms(dictionary, stems[fit], weight[fit])
    stems = stems[largest(weight, P["stems"])]
    if len(stems):
        found.append(_candidates(dictionary, stems, np.flatnonzero(reachable)[1:]))
    return found


def _reachable(dictionary: Dictionary, interactions: Ints) -> Bools:
    """The factors a little beyond those that interactions use, in each family of each input."""
    highest = np.zeros((len(dictionary.bases) + 1, 5))
    used = np.unique(interactions)
    np.maximum.at(highest, (dictionary.input[used], dictionary.family[used]), dictionary.rank[used])
    reach = 1.3 * np.maximum(highest, 1.6) + 2
    return dictionary.rank <= reach[dictionary.input, dictionary.family]


def blind_candidates(dictionary: Dictionary, width: int) -> list[Candidates]:
    """Interactions of the smoothest factors of all inputs, as many as can be afforded."""
    smooth = np.isin(dictionary.family, (EIGEN, POLYNOMIAL))
    found = []
    for order in range(1, min(width, 4)):
        for highest in range(8, 0, -1):
            factors = np.flatnonzero(smooth & (dictionary.rank <= highest))
            if comb(len(factors), order) <= (_MOST_BLIND_STEMS if highest == 1 else 600):
                stems = np.zeros((comb(len(factors), order), width), dtype=np.int64)
                stems[:, :order] = np.reshape(list(combinations(factors[::-1], order)), (-1, order))
                stems = stems[np.diff(dictionary.input[stems[:, :order]]).all(axis=1)]
                found.append(_candidates(dictionary, stems, factors))
                break
    return [table for table in found if table.allowed.any()]


def expected_terms(
    dictionary: Dictionary, prior: Prior, table: Candidates, least: float, most: int
) -> tuple[Ints, Floats]:
    """Up to `most` candidates whose prior variance exceeds `least`, with that variance."""
    order = orders(table.stems) + 1
    logs = prior.factor_logs()[MAIN if order[0] == 1 else JOINT]
    inputs, position = np.unique(dictionary.input_keys[table.factors], return_inverse=True)
    by_input = prior.group_logs(dictionary.group_keys(table.stems)[:, None] + inputs)
    by_input += logs[table.stems].sum(axis=1, keepdims=True)
    log_variance = by_input[:, position] + logs[table.factors]
    degree = dictionary.rank[table.stems].sum(axis=1, keepdims=True) + dictionary.rank[table.factors]
    log_variance += prior.size_logs(order[:, None], degree)
    cells = np.flatnonzero((log_variance > np.log(least)) & table.allowed)
    variance = np.exp(log_variance.ravel()[cells].clip(max=2))
    best = largest(variance, most)
    return table.terms(cells[best]), variance[best]


def surprising_terms(
    rows: Rows, terms: Ints, mean: Floats, tables: list[Candidates]
) -> tuple[Ints, Floats]:
    """Candidates that match the residual beyond chance, and their squared z-scores."""
    scores = [np.zeros(table.allowed.shape) for table in tables]
    residuals = []
    for values, root, y in rows.blocks(None):
        residual = y - mean @ features(values, terms, root)
        residuals.append(residual)
        for table, score in zip(tables, scores, strict=True):
            if not table.stems.any():
                score += (values @ (root * residual))[table.factors]
                continue
            factors = values[table.factors]
            for start in range(0, len(score), _STEMS_AT_ONCE):
                some = slice(start, start + _STEMS_AT_ONCE)
                score[some] += features(values, table.stems[some], root * residual) @ factors.T
    shortlists = [
        table.terms(largest((np.abs(score) * table.allowed).ravel(), _SHORTLIST))
        for table, score in zip(tables, scores, strict=True)
    ]
    chance = np.repeat(
        [2 * np.log(1 + table.allowed.sum()) + P["surprise"] for table in tables],
        [len(shortlist) for shortlist in shortlists],
    )
    shortlist = np.vstack(shortlists)
    match, plain, robust = np.zeros((3, len(shortlist)))
    for (design, _), residual in zip(rows.designs(shortlist), residuals, strict=True):
        match += design @ residual
        plain += np.sum(design**2, axis=1) * np.mean(residual**2)
        robust += design**2 @ residual**2
    # A match that rests on a few large residuals counts for less.
    z_square = match**2 / (plain ** (1 - P["robust"]) * np.maximum(robust, plain) ** P["robust"] + 1e-300)
    return shortlist[z_square > chance], z_square[z_square > chance]


def largest(scores: Floats, most: int) -> Ints:
    """Positions of up to `most` largest positive scores. Ties at the cut all fall out, so that
    the choice does not depend on the order of the inputs."""
    cut = np.partition(scores, -most - 1)[-most - 1] if len(scores) > most else 0.0
    return np.flatnonzero(scores > cut * (1 + 1e-6))


def distinct_terms(dictionary: Dictionary, terms: Ints, scores: Floats) -> tuple[Ints, Floats]:
    """Each term once, with its highest score."""
    order = np.argsort(-scores)
    first = order[np.unique(dictionary.term_keys(terms)[order], return_index=True)[1]]
    return terms[first], scores[first]
