"""The terms on which the group lasso is solved, with their kernel eigenvalues."""

from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np

from ..._data.inputs import Inputs
from ..._utils.typing import Floats, Ints
from .._basis.dictionary import Dictionary, in_falling_order
from .._basis.rows import NormalEquations, Rows
from .._search.kernel_choice import best_search, build_dictionary
from .._search.terms import TermSearch
from .._settings import AnovaSettings
from .group_lasso import GroupLasso

_TERM_BUDGET = 2000
_MOST_LISTED_GROUPS = 700
_LEAST_TERMS = 2


@dataclass(frozen=True)
class LassoTerms:
    rows: Rows
    terms: Ints
    eigenvalues: Floats
    complete: bool  # each group holds its kernel's leading terms, so more can be had

    def lasso(self, equations: NormalEquations, penalty: str) -> GroupLasso:
        group = self.rows.dictionary.groups(self.terms)[1]
        return GroupLasso(equations, self.eigenvalues, group, penalty, self.rows.weights.sum())

    def grown(self, norms: Floats) -> "LassoTerms":
        """The same groups, with the budget of terms moved to those of larger norm."""
        groups = self.rows.dictionary.groups(self.terms)[0][1:]
        return _leading_terms(
            self.rows, groups, np.sqrt(norms[1:]) + 0.05 * np.sqrt(norms[1:].max())
        )


def searched_terms(search: TermSearch) -> LassoTerms:
    """The search's terms. A learnt kernel is scaled to unit variance in each group."""
    dictionary, terms = search.dictionary, search.terms
    if dictionary.has_named_kernel:
        eigenvalues = dictionary.eigenvalues(terms)
    else:
        group = dictionary.groups(terms)[1]
        eigenvalues = search.variance / np.bincount(group, search.variance)[group]
    return LassoTerms(search.all_rows, terms, eigenvalues, complete=False)


def unrelaxed_terms(inputs: Inputs, rows: Rows, settings: AnovaSettings) -> LassoTerms:
    """With a named kernel, every group up to `max_order`, or the screened ones if too many."""
    if settings.kernel is None:
        return searched_terms(best_search(inputs, rows, settings))
    varying = np.flatnonzero(inputs.varies).tolist()
    sizes = range(1, (settings.max_order or 0) + 1)
    listed = 0 < sum(comb(len(varying), size) for size in sizes) <= _MOST_LISTED_GROUPS
    if listed and settings.length_scale is not None:
        dictionary = build_dictionary(inputs, rows.X, settings.kernel, settings.length_scale)
    else:
        search = best_search(inputs, rows, settings)
        dictionary = search.dictionary
    if listed:
        groups = [group for size in sizes for group in combinations(varying, size)]
    else:
        groups = sorted({*dictionary.groups(search.terms)[0][1:], *((a,) for a in varying)})
    rows = replace(rows, dictionary=dictionary)
    return _leading_terms(rows, groups, np.ones(len(groups)))


def _leading_terms(rows: Rows, groups: list[tuple[int, ...]], claims: Floats) -> LassoTerms:
    width = max(map(len, groups), default=1)
    counts = np.maximum(_TERM_BUDGET * claims / claims.sum(), _LEAST_TERMS).astype(np.int64)
    blocks = [np.zeros((1, width), dtype=np.int64)]
    for group, count in zip(groups, counts, strict=True):
        block = _leading_products(rows.dictionary, group, count)
        blocks.append(np.pad(block, ((0, 0), (0, width - len(group)))))
    terms = in_falling_order(np.vstack(blocks))
    return LassoTerms(rows, terms, rows.dictionary.eigenvalues(terms), complete=True)


def _leading_products(dictionary: Dictionary, group: tuple[int, ...], count: int) -> Ints:
    terms, logs = np.zeros((1, 0), dtype=np.int64), np.zeros(1)
    for a in group:
        factors = np.arange(dictionary.starts[a], dictionary.starts[a + 1])[:count]
        sums = logs[:, None] + dictionary.log_variance[factors]
        stem, factor = np.unravel_index(np.argsort(-sums, axis=None)[:count], sums.shape)
        terms, logs = np.column_stack([terms[stem], factors[factor]]), sums[stem, factor]
    return terms
