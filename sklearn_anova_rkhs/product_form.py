"""What an estimator hands over so that its Sobol' indices can be integrated exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._typing import Floats, Ints
from .training_inputs import TrainingInputs

NO_FACTOR = -1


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


@dataclass(frozen=True)
class ProductForm:
    """A fitted mean response. A response that no part lists is constant."""

    parts: list[ProductSum]
    inputs: TrainingInputs
    shape: tuple[int, ...]  # of one row of predictions: (), (k,) or (times, outputs)
    times: Any  # labels, or None for a model without time
    output_names: list[str]
    noise_variance: Floats  # `shape`: what one run adds to the mean response
    cv_r2: Floats  # `shape`: cross-validated R^2
    scale: str = "original"  # or the transform on whose scale the responses are
