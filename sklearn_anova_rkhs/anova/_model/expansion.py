"""One output's fitted model: terms, their coefficients, and the coefficients' uncertainty."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas
from sklearn.utils import gen_batches

from ..._core.product_form import NO_FACTOR, ProductSum
from ..._core.program import Program
from ..._data.inputs import Inputs
from ..._utils.storage import Rebuilt
from ..._utils.typing import Floats, Ints
from .._basis.bases import Basis
from .._basis.dictionary import Dictionary, features
from .._basis.loops import evaluate_batch, expansion_step
from .._basis.rows import BLOCK_ROWS
from .packing import pack


@dataclass(frozen=True)
class Expansion(Rebuilt):
    """y = offset + scale * (coef @ terms). Variances are those of (y - offset) / scale."""

    inputs: Inputs
    bases: list[Basis]
    terms: Ints
    coef: Floats
    root: NDArray[np.float32]  # lower triangle; root.T @ root is the covariance of coef
    nugget: float
    omitted: float  # the part of the residual that is detail left out, and not noise
    mu: float
    offset: float = 0.0
    scale: float = 1.0

    @property
    def dictionary(self) -> Dictionary:
        return Dictionary(self.bases)

    @property
    def groups(self) -> list[tuple[int, ...]]:
        return self.dictionary.groups(self.terms[self.kept])[0][1:]

    @property
    def kept(self) -> Ints:
        """The terms that make up the prediction. The others only add to its uncertainty."""
        return np.union1d(0, np.flatnonzero(self.coef))

    def without_unused_factors(self) -> "Expansion":
        dictionary, used = self.dictionary, np.unique(self.terms)
        own = dict(dictionary.by_input(used))
        bases = [
            basis.take(own.get(a, used[:0]) - dictionary.starts[a])
            for a, basis in enumerate(self.bases)
        ]
        return replace(self, bases=bases, terms=np.searchsorted(used, self.terms))

    def _features(self, X: Floats, terms: Ints) -> Iterator[Floats]:
        dictionary = self.dictionary
        for rows in gen_batches(len(X), BLOCK_ROWS):
            yield features(dictionary.values(X[rows]), terms)

    def components(self, X: Floats) -> Floats:
        """The intercept and then each group's function: (rows, 1 + groups)."""
        terms, coef = self.terms[self.kept], self.scale * self.coef[self.kept]
        position = self.dictionary.groups(terms)[1]
        summing = np.eye(position.max() + 1)[position] * coef[:, None]
        parts = np.vstack([block.T @ summing for block in self._features(X, terms)])
        parts[:, 0] += self.offset
        return parts

    @cached_property
    def _packed(self) -> Floats:
        coef = self.scale * self.coef[self.kept]
        coef[0] += self.offset
        return pack(self.dictionary, self.terms[self.kept], coef)

    def mean(self, X: Floats, times: Floats) -> Floats:
        return evaluate_batch(self._packed, self.inputs.to_unit(X))[:, None]

    def variance(self, X: Floats, times: Floats) -> Floats:
        variance = []
        for block in self._features(X, self.terms):
            spread = blas.strmm(1.0, self.root, block.T, side=1, lower=True, trans_a=True)
            variance.append(np.einsum("ij,ij->i", spread, spread, dtype=np.float64))
        return self.scale**2 * (np.concatenate(variance)[:, None] + self.omitted)

    def noise(self, times: Floats) -> Floats:
        return np.full(len(times), self.scale**2 * self.nugget)

    def covariance(self, X: Floats) -> Floats:
        spread = self.root @ np.hstack(list(self._features(X, self.terms)))
        return self.scale**2 * (spread.T @ spread + self.omitted * np.eye(len(X)))

    def product_sum(self, times: Floats) -> ProductSum:
        dictionary, kept = self.dictionary, self.kept[1:]
        terms = self.terms[kept]
        by_input = np.full((len(terms), len(self.bases)), NO_FACTOR)
        factors = terms[terms > 0]
        inputs = dictionary.input[factors]
        by_input[np.nonzero(terms)[0], inputs] = factors - dictionary.starts[inputs]
        return ProductSum(
            factors=lambda a, x: self.bases[a].grid.evaluate(self.bases[a].table, x),
            terms=by_input,
            coef=self.coef[kept, None],
            loadings=np.full((1, len(times)), self.scale),
            groups=self.groups,
        )

    def emit(self, program: Program, times: Floats) -> int:
        return program.add(
            expansion_step, [self._packed], program.unit(self.inputs), program.reserve(1)
        )
