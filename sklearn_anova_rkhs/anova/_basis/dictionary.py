"""Every input's factors under one numbering, and terms as products of them.

A term is a row of factor numbers in falling order. Factor 0 is the constant 1 and pads the row,
so the row of zeros is the intercept. The inputs of a term's factors are its group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._utils.typing import Floats, Ints
from .bases import EIGEN, Basis
from .loops import multiply_factors


@dataclass(frozen=True)
class Dictionary:
    bases: list[Basis]

    @cached_property
    def starts(self) -> Ints:
        """Input a owns the factors from ``starts[a]`` up to ``starts[a + 1]``."""
        return np.cumsum([1] + [len(basis.rank) for basis in self.bases])

    @cached_property
    def input(self) -> Ints:
        """Each factor's input; -1 for the constant."""
        return np.repeat(np.arange(-1, len(self.bases)), np.diff(self.starts, prepend=0))

    @cached_property
    def family(self) -> Ints:
        return np.concatenate([[-1], *(basis.family for basis in self.bases)])

    @cached_property
    def rank(self) -> Ints:
        return np.concatenate([[0], *(basis.rank for basis in self.bases)])

    @cached_property
    def log_variance(self) -> Floats:
        return np.concatenate([[0.0], *(basis.log_variance for basis in self.bases)])

    @cached_property
    def factor_keys(self) -> Ints:
        """Random numbers whose sum identifies a term, whatever the order of its factors."""
        return _keys(len(self.input))

    @cached_property
    def input_keys(self) -> Ints:
        """Each factor's share of the sum that identifies a group."""
        return _keys(len(self.bases) + 1)[self.input + 1]

    def values(self, X: Floats, factors: Ints | None = None, out: Floats | None = None) -> Floats:
        """The (all factors, rows) table of values, in which only `factors` (sorted) are written."""
        out = np.empty((self.starts[-1], len(X))) if out is None else out
        out[0] = 1
        factors = np.arange(self.starts[-1]) if factors is None else factors
        for a, own in self.by_input(factors):
            basis, start = self.bases[a], self.starts[a]
            basis.grid.write(basis.table, own - start, X[:, a], out[start:])
        return out

    def by_input(self, factors: Ints) -> Iterator[tuple[int, Ints]]:
        """Each input that owns some of the sorted `factors`, with those."""
        for a, own in enumerate(np.split(factors, np.searchsorted(factors, self.starts))[1:-1]):
            if len(own):
                yield a, own

    def main_effect(self, a: int, terms: Ints, coef: Floats) -> Floats:
        """The table of the sum of the terms that involve input a alone."""
        own = (self.input[terms[:, 0]] == a) & (orders(terms) == 1)
        return self.bases[a].table[:, terms[own, 0] - self.starts[a]] @ coef[own]

    @property
    def has_named_kernel(self) -> bool:
        return bool((self.family == EIGEN).any())

    def eigenvalues(self, terms: Ints) -> Floats:
        """Each term's eigenvalue in its group's named kernel."""
        return np.exp(self.log_variance[terms].sum(axis=1))

    def term_keys(self, terms: Ints) -> Ints:
        return self.factor_keys[terms].sum(axis=1)

    def group_keys(self, terms: Ints) -> Ints:
        return self.input_keys[terms].sum(axis=1)

    def distinct(self, terms: Ints, scores: Floats, known: Ints) -> tuple[Ints, Floats]:
        """Each of the terms that is not `known` once, with its highest score."""
        order = np.argsort(-scores)
        keys, first = np.unique(self.term_keys(terms)[order], return_index=True)
        kept = order[first[~np.isin(keys, self.term_keys(known))]]
        return terms[kept], scores[kept]

    def groups(self, terms: Ints) -> tuple[list[tuple[int, ...]], Ints]:
        """The terms' groups, by order and then by input, and each term's position among them."""
        _, first, position = np.unique(
            self.group_keys(terms), return_index=True, return_inverse=True
        )
        found = [
            tuple(sorted(a for a in row if a >= 0)) for row in self.input[terms[first]].tolist()
        ]
        order = sorted(range(len(found)), key=lambda g: (len(found[g]), found[g]))
        return [found[g] for g in order], np.argsort(order)[position]


def _keys(count: int) -> Ints:
    keys = np.random.default_rng(0).integers(1, 2**55, count)
    keys[0] = 0
    return keys


def features(values: Floats, terms: Ints, scale: Any = 1.0) -> Floats:
    """The terms at each row, times `scale`: (terms, rows)."""
    out = np.empty((len(terms), values.shape[1]))
    multiply_factors(values, np.ascontiguousarray(terms), np.ones(values.shape[1]) * scale, out)
    return out


def orders(terms: Ints) -> Ints:
    """How many inputs each term involves."""
    return np.count_nonzero(terms, axis=1)


def in_falling_order(terms: Ints) -> Ints:
    return -np.sort(-terms, axis=1)


def largest(scores: Floats, most: int) -> Ints:
    """Positions of up to `most` of the largest positive scores.

    Ties at the cut all fall out, so that the choice does not depend on the order of the inputs.
    """
    cut = np.partition(scores, -most - 1)[-most - 1] if len(scores) > most else 0.0
    return np.flatnonzero(scores > cut * (1 + 1e-6))
