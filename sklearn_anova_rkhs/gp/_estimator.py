"""The scikit-learn estimator."""

from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.kernels import STATIONARY_KERNELS
from .._core.product_form import ProductForm
from .._core.queries import Query, sample
from .._data.design_points import distinct_rows, nested_subset
from .._data.inputs import describe_inputs
from .._data.responses import read_long, read_wide, split_time
from .._data.tables import check_inputs
from .._data.transforms import choose_transform
from .._utils.limits import require_designs, require_wide_table
from .._utils.options import is_auto, read_numbers, require_choice
from .._utils.threads import blas_threads
from .._utils.typing import Floats, Problem
from ._fit import Training, fit_outputs
from ._mean_response import GPSettings
from ._product import product_form
from ._scoring import mean_r2, warn_if_leaking

_CHOICES = {
    "kernel": ("auto", *STATIONARY_KERNELS),
    "time_kernel": ("auto", *STATIONARY_KERNELS),
    "trend": ("time", "constant"),
    "noise": ("auto", "sample", "white"),
    "transform": (None, "log", "log1p"),
    "after_end": ("auto", "missing", "last"),
}


class SpaceTimeGPRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Stochastic kriging of a simulator's curves, over its inputs and time.

    A run at inputs x is trend(t) + M(x, t) + noise(x, t), where M is a Gaussian process. Rows
    with equal inputs are replicates. By default M is a sum of temporal components with their own
    kernels. Setting `time_kernel`, `trend` or `noise` selects the separable model, whose
    covariance is tau^2 (R_x + mu I) R_t.

    Parameters
    ----------
    mu : "auto" or float >= 0, default="auto"
        The nugget: the variance that a design point adds to the smooth surface, as a share of
        the surface's own. For a search, try ``np.logspace(-8, 0, 5)``.
    n_obs : int, optional
        How many distinct design points to learn from: a seeded subset, nested as it grows.
    times : array-like of shape (n_times,), optional
        The times of the columns of a wide y. By default its labels, or 0, 1, 2, ...
    time_column : str or int, optional
        The column of X that holds the time, which selects the long layout.
    kernel, time_kernel : {"auto", "matern12", "matern32", "matern52", "gaussian"}
        The correlation in each input, and in time.
    trend : {"time", "constant"}, default="time"
        A smooth function of time, or one value.
    noise : {"auto", "sample", "white"}, default="auto"
        A variance that is smooth in the inputs and time; each cell's sample variance; or one
        fitted variance.
    transform : {None, "log", "log1p"}, default=None
        The scale on which to fit. Predictions are on the original scale.
    after_end : {"auto", "missing", "last"}, default="auto"
        Whether a run that stops early is unknown afterwards, or stays at its last value. "auto"
        takes it as missing, but raises if such runs all stop at one value.
    problem : dict, optional
        A SALib problem, which gives the law of the inputs for Sobol' indices.
    random_state : int, RandomState or None, default=0
        Seeds the subset of `n_obs` points.
    n_jobs : int, optional
        How many outputs to fit at once.

    Attributes
    ----------
    times_ : ndarray of shape (n_times,)
        The fitted times: in the order of the columns of a wide y, else increasing.
    output_names_ : list of str
    inputs_ : Inputs
        The inputs' names, ranges and laws, without the time column.
    outputs_ : list
        The fitted model of each output.
    held_out_ : HeldOutRows
        `observed`, `mean` and `residuals` of `leave_one_out`, as (rows, times, outputs).
    """

    def __init__(
        self,
        mu: float | str = "auto",
        *,
        n_obs: int | None = None,
        times: ArrayLike | None = None,
        time_column: str | int | None = None,
        kernel: str = "auto",
        time_kernel: str = "auto",
        trend: str = "time",
        noise: str = "auto",
        transform: str | None = None,
        after_end: str = "auto",
        problem: Problem | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.mu = mu
        self.n_obs = n_obs
        self.times = times
        self.time_column = time_column
        self.kernel = kernel
        self.time_kernel = time_kernel
        self.trend = trend
        self.noise = noise
        self.transform = transform
        self.after_end = after_end
        self.problem = problem
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def transform(self) -> str | None:
        """Write-only, since scikit-learn takes whatever has this attribute for a transformer."""
        raise AttributeError("This regressor has no transform method. See get_params().")

    @transform.setter
    def transform(self, name: str | None) -> None:
        self._transform = name

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        stored = vars(self) | {"transform": self._transform}
        return {name: stored[name] for name in sorted(signature(type(self)).parameters)}

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the runs. NaN in y marks a missing cell.

        Parameters
        ----------
        X : array-like of shape (n_runs, n_inputs), or (n_rows, n_inputs + 1) with `time_column`
        y : array-like
            Wide: (n_runs,), (n_runs, n_times), (n_runs, n_times, n_outputs), or a DataFrame with
            (output, time) columns. Long: (n_rows,) or (n_rows, n_outputs).
        """
        settings = self._settings()
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if self.time_column is None:
            require_wide_table(y, self.n_obs)
            inputs, row_times = check_inputs(self, X, reset=True), None
            values, layout = read_wide(y, self.times)
        else:
            values, layout = read_long(X, y, self.time_column)
            inputs, row_times = split_time(self, X, layout, reset=True)
        check_consistent_length(inputs, values)
        scale = choose_transform(self._transform, values)

        points, design = distinct_rows(inputs)
        chosen = nested_subset(len(points), self.n_obs, self.random_state)
        require_designs(len(chosen), values.shape[2])
        names = getattr(self, "feature_names_in_", None)
        if names is not None and layout.time_position is not None:
            names = np.delete(names, layout.time_position)
        described = describe_inputs(points[chosen], np.ones(len(chosen)), names, self.problem)
        unit = described.to_unit(points)
        training = Training(unit, design, chosen, row_times, values, layout, scale)
        with blas_threads(many=False):
            fitted = fit_outputs(training, settings, self.after_end, self.n_jobs)
        self.inputs_, (self.outputs_, self.held_out_) = described, fitted
        self._layout, self._scale, self._points = layout, scale, unit
        self._columns = [str(label) for label in y.columns] if isinstance(y, pd.DataFrame) else None
        self.times_, self.output_names_ = layout.labels, layout.output_names
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        times: ArrayLike | None = None,
        include_noise: bool = False,
    ) -> Any:
        """Predict the mean response; with a `transform`, the median.

        Parameters
        ----------
        X : array-like, with the columns seen in `fit`
        return_std : bool, default=False
        times : array-like of shape (n_times,), optional
            Other times than the fitted ones. In the long layout, each row of X then gets a
            curve, and X need not have the time column.
        include_noise : bool, default=False
            Whether the deviation is that of one new run, and not that of the mean response.

        Returns
        -------
        mean, or (mean, std) : ndarray, with rows shaped as those of the fitted y
        """
        query = self._query(X, times)
        arrange = partial(self._layout.arrange, new_times=times is not None)
        mean = self._mean(query)
        if not return_std:
            return arrange(self._scale.back(mean))
        deviation = self._scale.deviation(mean, self._variance(query, include_noise))
        return arrange(self._scale.back(mean)), arrange(deviation)

    def predict_quantiles(
        self,
        X: ArrayLike,
        quantiles: ArrayLike,
        times: ArrayLike | None = None,
        include_noise: bool = True,
    ) -> Floats:
        """Quantiles of one new run, or of the mean response without `include_noise`.

        Returns
        -------
        ndarray of the shape that `predict` returns, with a last axis for a list of `quantiles`
        """
        levels = np.asarray(quantiles, dtype=float)
        if levels.ndim > 1 or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must lie strictly between 0 and 1, not {quantiles!r}.")
        query = self._query(X, times)
        spread = np.multiply.outer(np.sqrt(self._variance(query, include_noise)), ndtri(levels))
        values = self._mean(query)[(..., *[None] * levels.ndim)] + spread
        return self._layout.arrange(self._scale.back(values), times is not None)

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = 0, include_noise: bool = False
    ) -> Floats:
        """Draw the mean response jointly at every row and time; with `include_noise`, runs.

        Returns
        -------
        ndarray of the shape that `predict` returns, with a last axis of length `n_samples`
        """
        query = self._query(X, None)
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31))
        draws = [
            sample(model.draw, model.draw_noise if include_noise else None, query, n_samples, rng)
            for model in self.outputs_
        ]
        return self._layout.arrange(self._scale.back(np.stack(draws, axis=2)))

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Predict each training run without its design point, keeping the fitted kernels.

        Returns
        -------
        mean : ndarray of the shape of the fitted y
            NaN in the rows that `n_obs` left out.
        residuals : ndarray of the same shape
            Each value's error over the deviation of one new run, on the scale of `transform`.
            NaN at missing cells, and at times where every run has the same value.
        """
        check_is_fitted(self, "outputs_")
        arrange, held_out = self._layout.arrange, self.held_out_
        return arrange(held_out.mean.copy()), arrange(held_out.residuals.copy())

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean R^2 of the columns of y, leaving out missing cells."""
        warn_if_leaking(self._query(X, None).U, self._points)
        return mean_r2(y, self.predict(X), sample_weight, self._columns)

    def product_form(self, times: ArrayLike | None = None) -> ProductForm:
        """The mean response as sums of products of one-input functions, for `sobol_indices`."""
        check_is_fitted(self, "outputs_")
        labels = self.times_ if times is None else times
        numbers, scale = self._times(times), self._scale.name
        with blas_threads(many=False):
            return product_form(self.outputs_, self.inputs_, self._layout, numbers, labels, scale)

    def _mean(self, query: Query) -> Floats:
        return np.stack([query.evaluate(model.mean) for model in self.outputs_], axis=2)

    def _variance(self, query: Query, include_noise: bool) -> Floats:
        tables = [partial(model.variance, include_noise=include_noise) for model in self.outputs_]
        return np.stack([query.evaluate(table) for table in tables], axis=2)

    def _query(self, X: ArrayLike, times: ArrayLike | None) -> Query:
        check_is_fitted(self, "outputs_")
        if self._layout.time_position is None:
            return Query(
                self.inputs_.to_unit(check_inputs(self, X, False)), self._times(times), False
            )
        inputs, row_times = split_time(self, X, self._layout, False, times is None)
        if times is None:
            self._layout.warn_if_outside(row_times)
            return Query(self.inputs_.to_unit(inputs), row_times, True)
        return Query(self.inputs_.to_unit(inputs), self._times(times), False)

    def _times(self, times: ArrayLike | None) -> Floats:
        if times is None:
            return self._layout.times
        if not self._layout.has_times:
            raise ValueError("This model was fitted to a one-dimensional y, which has no times.")
        numbers = self._layout.axis(times, "times")
        self._layout.warn_if_outside(numbers)
        return numbers

    def _settings(self) -> GPSettings:
        given = self.get_params()
        for name, choices in _CHOICES.items():
            require_choice(name, given[name], choices)
        if self.times is not None and self.time_column is not None:
            raise ValueError("Give times for a wide y, or time_column for a long one, not both.")
        mu = (
            None
            if is_auto(self.mu)
            else read_numbers("mu", self.mu, 1, "'auto' or a number >= 0")[0]
        )
        return GPSettings(mu, self.kernel, self.time_kernel, self.trend, self.noise)
