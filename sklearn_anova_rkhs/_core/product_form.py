"""A mean response as sums of products of one-input functions, which can be integrated exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from .._utils.typing import Bools, Floats, Ints

NO_FACTOR = -1


@dataclass(frozen=True)
class ProductSum:
    """One output at some times, up to a constant at each.

    Component q is g_q(x) = sum_m coef[m, q] prod_a factors(a, x_a)[terms[m, a]], where
    `NO_FACTOR` stands for the factor 1, and the responses are g(x) @ loadings.
    """

    factors: Callable[[int, Floats], Floats]  # input, values in its units -> (values, factors)
    terms: Ints  # (m, inputs)
    coef: Floats  # (m, q)
    loadings: Floats  # (q, times)
    groups: Sequence[tuple[int, ...]] = ()  # sets of inputs whose own index is reported too

    @property
    def involves(self) -> Bools:
        """Whether each term has a factor in each input."""
        return self.terms != NO_FACTOR


def add_product_sums(parts: Sequence[ProductSum], n_inputs: int, n_times: int) -> ProductSum:
    """The sum of the parts; a constant if there is none."""
    parts = [part for part in parts if len(part.terms)]
    if len(parts) == 1:
        return parts[0]
    widths = np.array([np.zeros(n_inputs, int), *(part.terms.max(axis=0) + 1 for part in parts)])
    starts = np.cumsum(widths, axis=0)
    terms = [
        np.where(part.involves, part.terms + start, NO_FACTOR)
        for part, start in zip(parts, starts, strict=False)
    ]

    def factors(a: int, x: Floats) -> Floats:
        own = zip(parts, widths[1:, a], strict=True)
        return np.hstack([part.factors(a, x)[:, :width] for part, width in own if width])

    coef = block_diag(np.zeros((0, 0)), *(part.coef for part in parts))
    loadings = np.vstack([np.zeros((0, n_times)), *(part.loadings for part in parts)])
    return ProductSum(factors, np.vstack([widths[:0], *terms]), coef, loadings)
