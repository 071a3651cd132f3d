"""What an estimator hands over so that its Sobol' indices can be integrated exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from .._data.inputs import Inputs
from .._data.responses import Responses
from .._utils.typing import Bools, Floats, Ints

NO_FACTOR = -1
_BLOCK_VALUES = 1_000_000


@dataclass(frozen=True)
class ProductSum:
    """Some responses, up to a constant each, as sums of products of one-input functions.

    Component q is g_q(x) = sum_m coef[m, q] prod_a factors(a, x_a)[terms[m, a]], where
    `NO_FACTOR` stands for the factor 1, and the responses are g(x) @ loadings.
    """

    responses: Ints  # (k,) positions in the flattened (times, outputs) table
    factors: Callable[[int, Floats], Floats]  # input, values in its units -> (values, factors)
    terms: Ints  # (m, inputs)
    coef: Floats  # (m, q)
    loadings: Floats  # (q, k)
    draw_coef: Callable[[int, np.random.Generator], Floats]  # posterior draws, (n_draws, m, q)
    groups: Sequence[tuple[int, ...]] = ()  # sets of inputs whose own index is reported too

    @property
    def involves(self) -> Bools:
        """Whether each term has a factor in each input."""
        return self.terms != NO_FACTOR

    def evaluate(self, X: Floats) -> Floats:
        """The (rows, k) responses at `X`, each up to its constant."""
        products = np.ones((len(self.terms), len(X)))
        for a, involved in enumerate(self.involves.T):
            if involved.any():
                products[involved] *= self.factors(a, X[:, a]).T[self.terms[involved, a]]
        return products.T @ self.coef @ self.loadings


@dataclass(frozen=True)
class ProductForm:
    """A fitted mean response. A response that no part lists is constant."""

    parts: list[ProductSum]
    inputs: Inputs
    responses: Responses
    noise_variance: Floats  # `shape`: what one run adds to the mean response
    cv_r2: Floats  # `shape`: cross-validated R^2
    scale: str = "original"  # or the transform on whose scale the responses are

    @property
    def groups(self) -> list[tuple[int, ...]]:
        """The groups of all the parts, each once."""
        return list(dict.fromkeys(tuple(group) for part in self.parts for group in part.groups))

    def evaluate(self, X: Floats) -> Floats:
        """The (rows, *shape) responses at `X`, each up to its constant."""
        values = np.zeros((len(X), int(np.prod(self.responses.shape))))
        for part in self.parts:
            step = max(1, _BLOCK_VALUES // max(1, len(part.terms)))
            for rows in gen_batches(len(X), step):
                values[rows, part.responses] = part.evaluate(X[rows])
        return values.reshape(len(X), *self.responses.shape)
