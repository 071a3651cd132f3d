"""What every estimator of this package offers, written once."""

import warnings
from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.folds import Folds, Splits, read_folds
from ._core.joint import JointCells
from ._core.posterior import Posterior
from ._core.queries import Query
from ._core.scoring import mean_r2, warn_if_leaking
from ._core.validation import held_out_rows, validation_table
from ._data.categories import encode_inputs
from ._data.responses import Layout, read_long
from ._data.tables import as_pandas, as_table, check_numbers, check_weights
from ._data.training import CheckedRows, TrainingData, select_training_data
from ._data.transforms import Link, OutputRange, TransformName, read_links
from ._utils.limits import require_inputs
from ._utils.messages import listed, warn
from ._utils.options import read_levels, read_seed, require_count
from ._utils.typing import Floats, Problem, Seed
from ._version import __version__


class Metamodel(MultiOutputMixin, RegressorMixin, BaseEstimator, ABC):
    """A subclass says how y is read and how a posterior is fitted. All else follows from those."""

    problem: Problem | None
    output_range: OutputRange
    cv: Splits
    random_state: Seed

    @abstractmethod
    def _read_responses(self, y: Any) -> tuple[Floats, Layout]:
        """The (runs, times, outputs) values of a wide y."""

    @abstractmethod
    def _fit_posterior(self, data: TrainingData, links: list[Link], folds: Folds) -> Posterior:
        """Fit every output, and set the subclass's own attributes."""

    def _check_before_reading(self, X: Any, y: Any) -> None:
        """Refuse bad options, and sizes past a limit, before any memory is taken."""

    @property
    def transform(self) -> TransformName | None:
        """Write-only, since scikit-learn takes whatever has this attribute for a transformer."""
        raise AttributeError("This regressor has no transform method. See get_params().")

    @transform.setter
    def transform(self, name: TransformName | None) -> None:
        self._transform = name

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name.

        Parameters
        ----------
        deep : bool, default=True
            Not used.
        """
        names = sorted(signature(type(self).__init__).parameters.keys() - {"self"})
        return {
            name: getattr(self, "_transform" if name == "transform" else name) for name in names
        }

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_saved_by": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if (saved_by := self.__dict__.pop("_saved_by", "0.1.0")) != __version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=__version__,
                original_sklearn_version=saved_by,
            )
            warnings.warn(warning, stacklevel=2)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the runs. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)
            Rows with equal inputs are replicates. Text, boolean and categorical columns are
            categorical inputs.
        y : table or array of shape (n_rows, ...)
            In one of the shapes that the class describes.
        sample_weight : array of shape (n_rows,), optional
            A weight of 2 is the row given twice.

        Returns
        -------
        self
        """
        fitted = copy(self)
        X, y = as_pandas(X), as_pandas(y)
        data, links = fitted._prepare(X, y, sample_weight)
        folds = read_folds(self.cv, X, y, data, fitted._seed)
        fitted.posterior_ = fitted._fit_posterior(data, links, folds)
        fitted._data = data
        fitted._columns = (
            [str(label) for label in y.columns] if isinstance(y, pd.DataFrame) else None
        )
        fitted.inputs_, fitted.output_names_ = data.inputs, data.layout.output_names
        named = zip(data.inputs.names, data.inputs.law.categories, strict=True)
        fitted.categories_ = {name: own.levels for name, own in named if own}
        self.__dict__ = fitted.__dict__
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        times: ArrayLike | None = None,
        include_noise: bool = False,
        *,
        return_cov: bool = False,
    ) -> Any:
        """Predict the mean response; with a `transform`, the median.

        The first call that asks for an error fits the folds.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)
        return_std : bool, default=False
            Whether to return the standard deviations too.
        times : array of shape (n_times,), optional
            For curves, other times than the fitted ones. In the long layout each row of `X` then
            gets a curve, and `X` need not have the time column.
        include_noise : bool, default=False
            Whether the error is that of one new run, and not that of the mean response.
        return_cov : bool, default=False
            Whether to return the covariance too.

        Returns
        -------
        mean : ndarray of shape (n_rows, ...)
            Each row is shaped as a row of the fitted y.
        std : ndarray of the same shape
            With `return_std`.
        cov : ndarray
            With `return_cov`. Between the rows, of shape (n_rows, n_rows) or (n_rows, n_rows,
            n_outputs). For curves, within each row: (n_rows, m, m) for its m flattened values.
        """
        if return_std and return_cov:
            raise ValueError("At most one of return_std and return_cov can be asked for.")
        query, posterior = self._query(X, times), self.posterior_
        arrange = partial(posterior.layout.arrange, new_times=times is not None)
        mean = arrange(posterior.mean(query))
        if return_std:
            return mean, arrange(posterior.deviation(query, include_noise))
        if not return_cov:
            return mean
        cells = JointCells(posterior, query, include_noise)
        if query.paired or not posterior.layout.has_times:
            covariance = cells.covariance_between_rows()
            return mean, covariance if covariance.shape[2] > 1 else covariance[:, :, 0]
        covariance = cells.covariance_within_rows()
        order = arrange(np.arange(covariance.shape[1]).reshape(1, len(query.times), -1)).ravel()
        return mean, covariance[:, order[:, None], order]

    def predict_quantiles(
        self,
        X: ArrayLike,
        quantiles: ArrayLike,
        times: ArrayLike | None = None,
        include_noise: bool = True,
    ) -> Floats:
        """Quantiles of one new run, or of the mean response.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)
        quantiles : float or array of shape (n_quantiles,)
            Between 0 and 1.
        times : array of shape (n_times,), optional
            As in `predict`.
        include_noise : bool, default=True
            False gives those of the mean response.

        Returns
        -------
        ndarray
            Shaped as `predict`'s result, with a last axis for a list of `quantiles`.
        """
        levels, query = read_levels("quantiles", quantiles), self._query(X, times)
        values = self.posterior_.quantiles(query, np.atleast_1d(levels), include_noise)
        return self.posterior_.layout.arrange(
            values if levels.ndim else values[..., 0], times is not None
        )

    def sample_y(
        self,
        X: ArrayLike,
        n_samples: int = 1,
        random_state: Seed = 0,
        include_noise: bool = False,
        *,
        times: ArrayLike | None = None,
    ) -> Floats:
        """Draw the mean response jointly at every row, time and output.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)
        n_samples : int, default=1
        random_state : int, Generator, RandomState or None, default=0
        include_noise : bool, default=False
            True draws runs.
        times : array of shape (n_times,), optional
            As in `predict`.

        Returns
        -------
        ndarray
            Shaped as `predict`'s result, with a last axis of length `n_samples`.
        """
        require_count("n_samples", n_samples)
        query, rng = self._query(X, times), np.random.default_rng(read_seed(random_state))
        draws = JointCells(self.posterior_, query, include_noise).draw(n_samples, rng)
        return self.posterior_.layout.arrange(draws, times is not None)

    def as_function(self, times: ArrayLike | None = None) -> Any:
        """The model as a compiled function of one point, for simulation loops.

        Parameters
        ----------
        times : array of shape (n_times,), optional
            For curves, other times than the fitted ones.

        Returns
        -------
        callable
            From the (n_inputs,) values of a point, without its time, to one row of `predict`. Its
            `ctypes` and `address` are the C function ``void(double* data, double* point, double*
            outputs)``, to be given its `data`.
        """
        check_is_fitted(self, "posterior_")
        layout = self.posterior_.layout
        return self.posterior_.function(
            layout.read_times(times), times is not None or layout.time_position is not None
        )

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Predict each training run from the fold that left its design point out.

        Returns
        -------
        mean : ndarray of the shape of the fitted y
            NaN in the rows that were not learnt from.
        residuals : ndarray of the same shape
            Each value's error over the deviation of one new run, on the scale of `transform`.
            NaN at missing cells, and at times where every run has the same value.
        """
        check_is_fitted(self, "posterior_")
        _, mean, residuals = held_out_rows(self.posterior_, self._data)
        return self.posterior_.layout.arrange(mean), self.posterior_.layout.arrange(residuals)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean R^2 of the columns of y, leaving out missing cells.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        float
        """
        query, posterior = self._query(X, None), self.posterior_
        warn_if_leaking(query.X, posterior.points, self._data.kept.all())
        return mean_r2(
            y, posterior.layout.arrange(posterior.mean(query)), sample_weight, self._columns
        )

    @property
    def times_(self) -> NDArray[Any] | None:
        """The fitted times, in the order of a wide y's columns or rising. None for numbers."""
        check_is_fitted(self, "posterior_")
        layout = self.posterior_.layout
        return layout.labels.to_numpy() if layout.has_times else None

    @property
    def validation_(self) -> pd.DataFrame:
        """Each output's "r2" and "rmse", and its 95% intervals' "coverage" and "interval_score"."""
        check_is_fitted(self, "posterior_")
        return validation_table(self.posterior_)

    @property
    def cv_r2_(self) -> Any:
        """R^2 on held-out design points, over all times; an array if y has an axis of outputs."""
        scores = self.validation_["r2"].to_numpy()
        return scores if self.posterior_.layout.has_outputs else float(scores[0])

    @property
    def noise_variance_(self) -> Any:
        """The variance of one run about the mean response, on the scale of `transform`."""
        check_is_fitted(self, "posterior_")
        layout, outputs = self.posterior_.layout, self.posterior_.validated().outputs
        noise = np.column_stack(
            [one.pooled_noise(layout.times) * one.link.unit**2 for one in outputs]
        )
        return layout.arrange(noise[None], layout.time_position is not None)[0]

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[TrainingData, list[Link]]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        options, row_times = self.get_params(), None
        require_inputs(X)
        self._check_before_reading(X, y)
        if options.get("time_column") is None:
            inputs, categories = encode_inputs(X)
            values, layout = self._read_responses(y)
        elif options.get("times") is not None:
            raise ValueError("Give times for a wide y, or time_column for a long one, not both.")
        else:
            values, row_times, layout = read_long(as_table(X), y, options["time_column"])
            inputs, categories = encode_inputs(_without(as_table(X), layout.time_position))
        require_inputs(inputs)
        check_consistent_length(inputs, values)
        validate_data(self, X, reset=True, skip_check_array=True)
        columns = getattr(self, "feature_names_in_", None)
        if columns is not None and layout.time_position is not None:
            columns = np.delete(columns, layout.time_position)

        table = CheckedRows(
            inputs,
            columns,
            categories,
            values,
            row_times,
            check_weights(sample_weight, len(inputs)),
            layout,
        )
        self._seed = read_seed(self.random_state)
        source = X if isinstance(X, pd.DataFrame) else y
        linear = options.get("input_scale") == "linear"
        data = select_training_data(
            table, source, self.problem, options.get("n_obs"), self._seed, linear
        )
        index = source.index if isinstance(source, pd.DataFrame | pd.Series) else range(len(inputs))
        completed = [
            data.runs(k, "last").values
            for k in range(values.shape[2])
            if options.get("after_end") == "last"
        ]
        names = pd.Series(0, index)[data.kept]
        return data, read_links(
            options.get("transform"), self.output_range, data.values, names, completed
        )

    def _query(self, X: Any, times: ArrayLike | None) -> Query:
        check_is_fitted(self, "posterior_")
        X, layout, row_times = as_pandas(X), self.posterior_.layout, None
        if (position := layout.time_position) is None:
            inputs = self._encode(X, X)
        else:
            table = as_table(X)
            if times is not None and table.shape[1] == self.n_features_in_ - 1:
                names = getattr(self, "feature_names_in_", range(self.n_features_in_))
                table.insert(position, names[position], 0.0, allow_duplicates=True)
            named = table if isinstance(X, pd.DataFrame) else table.to_numpy()
            inputs = self._encode(named, _without(table, position))
            row_times = layout.read_times(table.iloc[:, position]) if times is None else None
        if outside := self.inputs_.far_outside(inputs):
            warn(
                f"X lies well outside the runs in {listed(outside)}, where the model knows little."
            )
        return (
            Query(inputs, layout.read_times(times))
            if row_times is None
            else Query(inputs, row_times, True)
        )

    def _encode(self, X: Any, inputs: Any) -> Floats:
        """The values of `inputs`, once `X` is known to have the fitted columns."""
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            fitted, given = list(self.feature_names_in_), list(X.columns)
            if given != fitted and len(given) == len(fitted) and set(given) == set(fitted):
                moved = [name for name, seen in zip(given, fitted, strict=True) if name != seen]
                raise ValueError(
                    "The feature names should match those that were passed during fit.\n"
                    "Feature names must be in the same order as they were in fit.\n"
                    f"Out of place: {listed(moved)}. Use X[model.feature_names_in_]."
                )
        if not isinstance(X, pd.DataFrame) and not self.categories_ and X is inputs:
            values = check_numbers(X, "X", matrix=True)
            validate_data(self, values, reset=False, skip_check_array=True)
            return values
        validate_data(self, X, reset=False, skip_check_array=True)
        return encode_inputs(inputs, self.inputs_.law.categories)[0]


def _without(table: pd.DataFrame, position: Any) -> pd.DataFrame:
    return table.iloc[:, np.arange(table.shape[1]) != position]
