"""The scikit-learn estimator, and its lasso path."""

from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._core.product_form import ProductForm
from .._data.responses import Responses
from .._data.tables import check_inputs, check_numbers
from .._utils.threads import blas_threads
from .._utils.typing import Floats, Problem
from ._lasso.path import LEAST_PATH_POINTS, LassoPath, held_out_path
from ._model.evaluator import Evaluator
from ._model.fit import fit_output, output_rows
from ._settings import read_mu, read_settings
from ._training import prepare


class AnovaRKHSRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Sparse ANOVA-kernel metamodel, whose terms are its own Hoeffding decomposition.

    The model is ``f0 + sum_p f_p`` over groups p of inputs, each f_p in the RKHS of a product of
    zero-mean kernels. With y scaled to unit variance, the groups are those that minimise::

        mean((y - f)^2) + mu sum_p pen(f_p) + gamma sum_p ||f_p||_n

    Parameters
    ----------
    mu : "auto", float or array of shape (n_outputs,), default="auto"
        Weight of the penalty; larger keeps fewer groups. ``np.logspace(-5, -1, 5)`` is a good grid.
    n_obs : int or None, default=None
        How many distinct rows to learn from: a seeded subset, nested as it grows.
    max_order : "auto" or int, default="auto"
        Most inputs in one group. "auto" adds orders for as long as the data support them.
    kernel : str, default="auto"
        "matern12", "matern32", "matern52", "gaussian", "brownian", "linear" or "polynomial".
        "auto" learns one for each input.
    length_scale : "auto", float or array of shape (n_inputs,), default="auto"
        Of a named kernel, as a share of the input's training range.
    penalty : {"rkhs", "coef", "empirical"}, default="rkhs"
        The RKHS norm of f_p, the norm of its kernel coefficients, or its root mean square.
    gamma : float, default=0.0
        Weight of a second penalty on each group's root mean square.
    relax : bool, default=True
        Refit the groups kept by marginal likelihood, which removes the lasso's shrinkage.
    problem : SALib problem or None, default=None
        The inputs' law. None takes the marginal distributions of the training inputs.
    random_state : int, RandomState or None, default=0
        Seeds the choice of rows for `n_obs` and for internal samples.
    n_jobs : int or None, default=None
        Outputs fitted at once.

    Attributes
    ----------
    mu_ : float, or ndarray of shape (n_outputs,) if y is 2-D
    groups_ : list of tuples of input positions, or one such list for each output if y is 2-D
    inputs_ : Inputs
        Names, ranges and laws of the inputs.
    """

    def __init__(
        self,
        mu: str | ArrayLike = "auto",
        *,
        n_obs: int | None = None,
        max_order: str | int = "auto",
        kernel: str = "auto",
        length_scale: str | ArrayLike = "auto",
        penalty: str = "rkhs",
        gamma: float = 0.0,
        relax: bool = True,
        problem: Problem | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.mu = mu
        self.n_obs = n_obs
        self.max_order = max_order
        self.kernel = kernel
        self.length_scale = length_scale
        self.penalty = penalty
        self.gamma = gamma
        self.relax = relax
        self.problem = problem
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (rows, inputs) and y of shape (rows,) or (rows, outputs).

        A `sample_weight` of 2 is the same as the row given twice.
        """
        training = prepare(self, X, y, sample_weight)
        options = self.get_params(deep=False)
        settings = read_settings(options, self.n_features_in_)
        mus = read_mu(options, len(training.output_names))
        self._expansions = Parallel(self.n_jobs if len(mus) > 1 else 1)(
            delayed(fit_output)(training, output, settings, mu) for output, mu in enumerate(mus)
        )
        self._evaluator = Evaluator(self._expansions)
        self._output_names, self._output_shape = training.output_names, training.output_shape
        self.inputs_ = training.inputs
        groups = [expansion.groups for expansion in self._expansions]
        self.groups_ = groups if self._output_shape else groups[0]
        self.mu_ = self._per_output([expansion.mu for expansion in self._expansions])[()]
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The mean response, shaped as y was, and with `return_std` its standard deviation."""
        points = self._check(X)
        shape = (len(points), *self._output_shape)
        mean = self._evaluator.batch(points).reshape(shape)
        if not return_std:
            return mean
        deviations = [expansion.deviation(points) for expansion in self._expansions]
        return mean, np.column_stack(deviations).reshape(shape)

    def components(self, X: ArrayLike) -> pd.DataFrame:
        """The Hoeffding terms, which sum to ``predict(X)``.

        The columns are "intercept" and then `groups_`, named like "a" and "a:b". If y is 2-D they
        are (output, term) pairs.
        """
        points = self._check(X)
        tables = [
            pd.DataFrame(
                expansion.components(points),
                index=X.index if isinstance(X, pd.DataFrame) else None,
                columns=["intercept", *map(self.inputs_.group_name, expansion.groups)],
            )
            for expansion in self._expansions
        ]
        if not self._output_shape:
            return tables[0]
        return pd.concat(tables, axis=1, keys=self._output_names, names=["output", "term"])

    def as_function(self) -> Evaluator:
        """A function from one point, (inputs,), to (outputs,), for simulation loops."""
        check_is_fitted(self, "inputs_")
        return self._evaluator

    def product_form(self, times: None = None) -> ProductForm:
        """The fitted model in the form that `sobol_indices` integrates."""
        check_is_fitted(self, "inputs_")
        if times is not None:
            raise ValueError("AnovaRKHSRegressor has no time axis, so `times` must be None.")
        expansions = self._expansions
        return ProductForm(
            parts=[fit.product_sum(k) for k, fit in enumerate(expansions) if len(fit.terms) > 1],
            inputs=self.inputs_,
            responses=Responses(self._output_shape, None, self._output_names),
            noise_variance=self._per_output([fit.noise * fit.scale**2 for fit in expansions]),
            cv_r2=self._per_output([fit.cv_r2 for fit in expansions]),
        )

    def _check(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "inputs_")
        return check_inputs(self, X, reset=False)

    def _per_output(self, values: list[float]) -> Floats:
        return np.array(values, dtype=np.float64).reshape(self._output_shape)


def anova_rkhs_path(
    X: ArrayLike,
    y: ArrayLike,
    mus: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> LassoPath:
    """Solve the group lasso, without the refit, on 80% of the points and score it on the rest.

    Parameters
    ----------
    X : array of shape (rows, inputs)
    y : array of shape (rows,)
    mus : array of shape (n_mus,) or None
        None goes from the empty model down to where the held-out loss stops improving.
    sample_weight : array of shape (rows,) or None
    **options
        Those of `AnovaRKHSRegressor`.
    """
    estimator = AnovaRKHSRegressor(**options)
    training = prepare(estimator, X, y, sample_weight)
    settings = read_settings(estimator.get_params(deep=False), estimator.n_features_in_)
    if training.Y.shape[1] != 1:
        raise ValueError(f"A path follows one output, but y has {training.Y.shape[1]}.")
    if len(training.X) < LEAST_PATH_POINTS or not training.Y.any():
        raise ValueError(
            f"A path needs at least {LEAST_PATH_POINTS} distinct rows, and a y that varies."
        )
    grid = None if mus is None else np.unique(check_numbers(mus, "mus"))[::-1]
    if grid is not None and grid[-1] < 0:
        raise ValueError(f"mus must be >= 0, not {grid[-1]}.")
    with blas_threads(many=False):
        return held_out_path(training.inputs, output_rows(training, 0), settings, grid)
