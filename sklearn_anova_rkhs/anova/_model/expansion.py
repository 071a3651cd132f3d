"""One output's fitted model: terms, their coefficients, and the coefficients' uncertainty."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas
from sklearn.utils import gen_batches

from ..._core.product_form import NO_FACTOR, ProductSum
from ..._utils.typing import Floats, Ints
from .._basis.bases import Basis
from .._basis.dictionary import Dictionary, features
from .._basis.rows import BLOCK_ROWS


@dataclass(frozen=True)
class Expansion:
    """y = offset + scale * (coef @ terms). Variances are those of (y - offset) / scale."""

    bases: list[Basis]
    terms: Ints
    coef: Floats
    root: NDArray[np.float32]  # lower triangle; root.T @ root is the covariance of coef
    noise: float
    omitted: float  # the part of the residual that is detail left out, and not noise
    cv_r2: float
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

    def deviation(self, X: Floats) -> Floats:
        """The posterior standard deviation of the mean response."""
        variance = []
        for block in self._features(X, self.terms):
            spread = blas.strmm(1.0, self.root, block.T, side=1, lower=True, trans_a=True)
            variance.append(np.einsum("ij,ij->i", spread, spread, dtype=np.float64))
        return self.scale * np.sqrt(np.concatenate(variance) + self.omitted)

    def product_sum(self, response: int) -> ProductSum:
        dictionary, terms = self.dictionary, self.terms[1:]
        by_input = np.full((len(terms), len(self.bases)), NO_FACTOR)
        factors = terms[terms > 0]
        inputs = dictionary.input[factors]
        by_input[np.nonzero(terms)[0], inputs] = factors - dictionary.starts[inputs]

        def draw_coef(n_draws: int, rng: np.random.Generator) -> Floats:
            draws = self.coef + rng.standard_normal((n_draws, len(self.root))) @ self.root
            return draws[:, 1:, None]

        return ProductSum(
            responses=np.array([response]),
            factors=lambda a, x: self.bases[a].grid.evaluate(self.bases[a].table, x),
            terms=by_input,
            coef=self.coef[1:, None],
            loadings=np.array([[self.scale]]),
            draw_coef=draw_coef,
            groups=self.groups,
        )
