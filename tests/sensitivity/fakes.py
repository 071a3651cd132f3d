"""A model with a product form whose indices can be had by brute force."""

from functools import cached_property
from itertools import combinations

import numpy as np

from sklearn_anova_rkhs._core.product_form import NO_FACTOR, ProductSum
from sklearn_anova_rkhs._data.laws import InputLaw
from sklearn_anova_rkhs.sensitivity._exact import exact_variances
from sklearn_anova_rkhs.sensitivity._variances import Variances

LEVELS = np.array([-1.0, -0.2, 0.5, 1.0])


class RandomProducts:
    """Random products of cosines, on inputs that take four values each."""

    def __init__(self, n_inputs, n_terms, q, k, *, density=1.0, centred=False, seed=0):
        rng = np.random.default_rng(seed)
        self.grid = np.stack(np.meshgrid(*[LEVELS] * n_inputs, indexing="ij"), axis=-1)
        self.speeds, self.phases = rng.normal(size=(2, n_inputs, 7))
        self.centred = centred
        terms = rng.integers(7, size=(n_terms, n_inputs))
        self.terms = np.where(rng.random(terms.shape) < density, terms, NO_FACTOR)
        self.coef, self.loadings = rng.normal(size=(n_terms, q)), rng.normal(size=(q, k))

    def factors(self, a, x):
        def waves(x):
            return np.cos(x[:, None] * self.speeds[a] + self.phases[a])

        return waves(x) - self.centred * waves(LEVELS).mean(axis=0)

    def predict(self, X):
        products = np.ones((len(X), len(self.terms)))
        for a, x in enumerate(X.T):
            products *= np.column_stack([self.factors(a, x), np.ones(len(X))])[:, self.terms[:, a]]
        return products @ self.coef @ self.loadings

    @property
    def part(self):
        return ProductSum(self.factors, self.terms, self.coef, self.loadings)

    def exact_indices(self, units=None):
        """By the exact method, with the own index of every triple."""
        d = self.terms.shape[1]
        laws, units = [InputLaw(LEVELS, np.full(4, 0.25))] * d, units or [(a,) for a in range(d)]
        found = exact_variances([self.part], laws, units, True, list(combinations(range(d), 3)))
        return Variances({key: values[None, ..., 0] for key, values in found.items()}).indices()

    @cached_property
    def grid_values(self):
        values = self.predict(self.grid.reshape(-1, self.grid.shape[-1]))
        return values.reshape(*self.grid.shape[:-1], -1)

    def closed_index(self, inputs):
        """Var E[y | inputs] / Var y, from the model's value at every point of the grid."""
        d = self.terms.shape[1]
        values = self.grid_values
        means = values.mean(axis=tuple(set(range(d)) - set(inputs)), keepdims=True)
        return means.var(axis=tuple(range(d))) / values.var(axis=tuple(range(d)))

    def own_index(self, inputs):
        return sum(
            (-1) ** (len(inputs) - size) * self.closed_index(subset)
            for size in range(1, len(inputs) + 1)
            for subset in combinations(inputs, size)
        )
