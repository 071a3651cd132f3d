"""One output's training rows, visited in blocks so that memory does not grow with their number."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from joblib import delayed
from scipy.linalg import blas
from sklearn.utils import gen_batches

from ..._utils.threads import Workers, blas_thread_count
from ..._utils.typing import Floats, Ints
from .dictionary import Dictionary, features

BLOCK_ROWS = 2048


@dataclass(frozen=True)
class NormalEquations:
    """All that least squares needs of weighted features F and response y."""

    gram: Floats  # F F'
    cross: Floats  # F y
    square: float  # y'y
    n_rows: int

    def residual_square(self, coef: Floats) -> float:
        return float(self.square + coef @ (self.gram @ coef - 2 * self.cross))

    def take(self, terms: Ints) -> "NormalEquations":
        return NormalEquations(
            self.gram[np.ix_(terms, terms)], self.cross[terms], self.square, self.n_rows
        )


@dataclass(frozen=True)
class Rows:
    """Distinct points in a seeded order, so that the first few are a fair sample of all."""

    dictionary: Dictionary
    X: Floats
    y: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: slice | Ints) -> "Rows":
        return Rows(self.dictionary, self.X[which], self.y[which], self.weights[which])

    def head(self, count: int) -> "Rows":
        return self if count >= len(self) else self.take(slice(count))

    @cached_property
    def _root_weights(self) -> Floats:
        return np.sqrt(self.weights / self.weights.mean())

    @cached_property
    def _kept_values(self) -> Floats:
        return self.dictionary.values(self.X)

    def refresh(self, factors: Ints) -> None:
        """Follow a change in these factors' tables."""
        if len(self) <= BLOCK_ROWS:
            self.dictionary.values(self.X, factors, self._kept_values)

    def blocks(self, factors: Ints | None) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Factor values, root weights, and the response times the root weights."""
        if len(self) <= BLOCK_ROWS:
            yield self._kept_values, self._root_weights, self._root_weights * self.y
            return
        factors = None if factors is None else np.unique(factors)
        values = None
        for block in gen_batches(len(self), BLOCK_ROWS):
            root = self._root_weights[block]
            # Writing over the last block saves fresh memory, which costs as much as the values.
            spare = values if len(root) == BLOCK_ROWS else None
            values = self.dictionary.values(self.X[block], factors, spare)
            yield values, root, root * self.y[block]

    def designs(self, terms: Ints) -> Iterator[tuple[Floats, Floats]]:
        """Weighted features, (terms, rows), and weighted response."""
        for values, root, y in self.blocks(terms):
            yield features(values, terms, root), y

    def equations(self, terms: Ints) -> NormalEquations:
        gram, cross, square = np.zeros((len(terms),) * 2, order="F"), np.zeros(len(terms)), 0.0
        for design, y in self.designs(terms):
            gram = blas.dsyrk(1.0, design.T, beta=1.0, c=gram, trans=True, overwrite_c=True)
            cross += blas.dgemv(1.0, design.T, y, trans=True)
            square += float(y @ y)
        return NormalEquations(gram.T + np.triu(gram, 1), cross, square, len(self))

    def equations_about(self, terms: Ints, coef: Floats, gram: Floats) -> NormalEquations:
        """Equations with an estimated `gram`, whose value and slope are exact at `coef`."""
        step = -(-len(self) // blas_thread_count())
        parts = [self.take(rows) for rows in gen_batches(len(self), step)]
        tasks = [delayed(part._residual_sums)(terms, coef) for part in parts]
        sums = sum(Workers(len(parts), "threads").run(tasks)) / self.weights.mean()
        match, square = sums[:-1], sums[-1]
        cross = gram @ coef + match
        return NormalEquations(gram, cross, square + coef @ (cross + match), len(self))

    def _residual_sums(self, terms: Ints, coef: Floats) -> Floats:
        """The weighted products of the residual with each term, and last with itself."""
        sums = np.zeros(len(terms) + 1)
        for design, y in self.designs(terms):
            residual = y - coef @ design
            sums += np.append(design @ residual, residual @ residual)
        return sums * self.weights.mean()
