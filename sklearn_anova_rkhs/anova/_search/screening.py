"""Pick out the candidates worth adding.

One comes in on either of two grounds: the prior expects it to matter, or it matches the residual
far too well for chance. The second finds interactions that have no main effects.
"""

import numpy as np
from sklearn.utils import gen_batches

from ..._utils.typing import Floats, Ints
from .._basis.dictionary import Dictionary, features, largest, orders
from .._basis.rows import Rows
from .candidates import CandidateTerms
from .prior import JOINT, MAIN, Prior, to_variance

_SHORTLIST = 60
_STEMS_AT_ONCE = 1000
_MARGIN_OVER_CHANCE = 3.0


def expected_terms(
    dictionary: Dictionary, prior: Prior, tables: list[CandidateTerms], least: float, most: int
) -> tuple[Ints, Floats]:
    """Up to `most` terms of each table whose prior variance exceeds `least`, with that variance."""
    terms, variances = [], []
    for table in tables:
        log_variance = _log_variances(dictionary, prior, table)
        cells = np.flatnonzero((log_variance > np.log(least)) & table.allowed)
        variance = to_variance(log_variance.ravel()[cells])
        best = largest(variance, most)
        terms.append(table.terms(cells[best]))
        variances.append(variance[best])
    return np.vstack(terms), np.concatenate(variances)


def _log_variances(dictionary: Dictionary, prior: Prior, table: CandidateTerms) -> Floats:
    stems, factors = table.stems, table.factors
    logs = prior.factor_logs(JOINT if stems.any() else MAIN)
    inputs, position = np.unique(dictionary.input_keys[factors], return_inverse=True)
    by_input = prior.group_logs(dictionary.group_keys(stems)[:, None] + inputs)
    by_input += logs[stems].sum(axis=1, keepdims=True)
    degree = dictionary.rank[stems].sum(axis=1, keepdims=True) + dictionary.rank[factors]
    by_size = prior.size_logs(orders(stems)[:, None] + 1, degree)
    return by_input[:, position] + logs[factors] + by_size


def significant_terms(
    rows: Rows, terms: Ints, mean: Floats, tables: list[CandidateTerms]
) -> tuple[Ints, Floats]:
    """CandidateTerms that match the residual beyond chance, and their squared z-scores."""
    if not tables:
        return terms[:0], np.zeros(0)
    matches = [np.zeros(table.allowed.shape) for table in tables]
    residuals = []
    for values, root, y in rows.blocks(None):
        residuals.append(y - mean @ features(values, terms, root))
        for table, match in zip(tables, matches, strict=True):
            _add_matches(table, values, root * residuals[-1], match)
    shortlists = [
        table.terms(largest((np.abs(match) * table.allowed).ravel(), _SHORTLIST))
        for table, match in zip(tables, matches, strict=True)
    ]
    chance = np.repeat(
        [2 * np.log1p(table.allowed.sum()) for table in tables], list(map(len, shortlists))
    )
    shortlist = np.vstack(shortlists)
    z_square = _z_squares(rows, shortlist, residuals)
    beyond = z_square > chance + _MARGIN_OVER_CHANCE
    return shortlist[beyond], z_square[beyond]


def _add_matches(table: CandidateTerms, values: Floats, residual: Floats, match: Floats) -> None:
    if not table.stems.any():  # main effects use nearly all of `values`, too much to copy
        match += (values @ residual)[table.factors]
        return
    factors = values[table.factors]
    for some in gen_batches(len(match), _STEMS_AT_ONCE):
        match[some] += features(values, table.stems[some], residual) @ factors.T


def _z_squares(rows: Rows, terms: Ints, residuals: list[Floats]) -> Floats:
    match, plain, robust = np.zeros((3, len(terms)))
    for (design, _), residual in zip(rows.designs(terms), residuals, strict=True):
        match += design @ residual
        plain += np.sum(design**2, axis=1) * np.mean(residual**2)
        robust += design**2 @ residual**2
    # A match that rests on a few large residuals counts for less.
    return match**2 / (np.sqrt(plain * np.maximum(robust, plain)) + 1e-300)
