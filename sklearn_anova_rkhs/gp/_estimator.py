"""The scikit-learn estimator."""

from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base import Metamodel
from .._core.folds import Folds, Splits
from .._core.kernels import STATIONARY_KERNELS, StationaryKernel
from .._core.posterior import Posterior, fit_posterior
from .._data.responses import Layout, read_wide
from .._data.training import AfterEnd, TrainingData
from .._data.transforms import Link, OutputRange, TransformName
from .._utils.limits import require_cells, require_designs, require_wide_table
from .._utils.messages import listed
from .._utils.options import is_auto, read_numbers, require_choice
from .._utils.threads import Workers
from .._utils.typing import Floats, Problem, Seed
from ._alignment.surface import AlignedSurface
from ._learner import GPLearner, GPSurface
from ._mean_response import GPSettings
from ._separable.surface import SeparableSurface

_CHOICES = {
    "kernel": ("auto", *STATIONARY_KERNELS),
    "time_kernel": ("auto", *STATIONARY_KERNELS),
    "trend": ("time", "constant"),
    "noise": ("auto", "sample", "white"),
    "align": ("auto", True, False),
    "model": ("auto", "components", "separable"),
    "after_end": ("auto", "missing", "last"),
}
_SEPARABLE_OPTIONS = {"time_kernel": "auto", "trend": "time", "noise": "auto"}


class SpaceTimeGPRegressor(Metamodel):
    """Stochastic kriging of a simulator's curves, over its inputs and time.

    A run at inputs x is ``trend(t) + M(x, t) + noise(x, t)``, where M is a Gaussian process. Rows
    with equal inputs are replicates, and NaN is a missing cell. A wide y has shape (n_runs,),
    (n_runs, n_times) or (n_runs, n_times, n_outputs), or has (output, time) columns. A long one,
    with `time_column`, has shape (n_rows,) or (n_rows, n_outputs).

    Parameters
    ----------
    mu : "auto" or float, default="auto"
        The nugget: the variance that a design point adds to the smooth surface, as a share of the
        surface's own. A good grid is ``np.logspace(-4, 0, 5)``.
    n_obs : int, optional
        How many distinct design points to learn from: a seeded subset, nested as it grows.
    times : array of shape (n_times,), optional
        The times of the columns of a wide y. By default its labels, or 0, 1, 2, ...
    time_column : str or int, optional
        The column of X that holds the time, which selects the long layout.
    model : {"auto", "components", "separable"}, default="auto"
        M is a sum of temporal components with their own kernels, or one process of covariance
        ``tau^2 (R_x + mu I) R_t``. "auto" is separable if `time_kernel`, `trend` or `noise` is set,
        or if each run has a few times of its own.
    align : "auto" or bool, default="auto"
        Shift and stretch the curves in time, for peaks or fronts that move. "auto" does so where
        held-out runs show a clear gain. The indices of aligned curves are sampled.
    kernel, time_kernel : {"auto", "matern12", "matern32", "matern52", "gaussian"}, default="auto"
        The correlation in each input and, for the separable model, in time.
    trend : {"time", "constant"}, default="time"
        Of the separable model: a cubic spline in time, or one value.
    noise : {"auto", "sample", "white"}, default="auto"
        Of the separable model: a variance that is smooth in the inputs and time, each cell's sample
        variance, or one fitted variance.
    transform : {None, "log", "log1p", "logit"}, default=None
        The scale on which to fit. Predictions are medians on the original scale, and indices are
        on the fitted one. Read it back with `get_params`.
    output_range : "auto", (low, high) or None, default="auto"
        Holds predictions, quantiles and draws. "auto" sets a floor of 0 where the data rest on it,
        and likewise a cap.
    after_end : {"auto", "missing", "last"}, default="auto"
        Whether a run that stops early is unknown afterwards, or stays at its last value. "auto"
        takes it as missing, but raises if such runs all stop at one value.
    cv : int or splitter, default=5
        The folds of design points whose refits give every error and interval.
    problem : mapping, optional
        The inputs' law: a SALib problem, or SciPy distributions and lists by name. An input left
        out keeps the law of its training values.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the folds, and the subset of `n_obs` points.
    n_jobs : int, optional
        How many outputs and folds to fit at once, in threads.

    Attributes
    ----------
    times_ : ndarray of shape (n_times,)
        The fitted times: in the order of the columns of a wide y, else rising.
    model_ : {"components", "separable"}
        The model that was fitted.
    aligned_ : bool or ndarray of shape (n_outputs,)
        Whether the curves were aligned.
    length_scales_ : Series, or DataFrame with a row for each output
        Those of the leading kernel, as shares of the inputs' ranges. Infinite for an inert input.
    cv_r2_ : float or ndarray of shape (n_outputs,)
        R^2 on held-out design points.
    validation_ : DataFrame of shape (n_outputs, 4)
        "r2", "rmse", "coverage" and "interval_score" on held-out design points.
    noise_variance_ : float or ndarray shaped as one run
        The variance of a run about the mean response, on the scale of `transform`.
    categories_ : dict
        The levels of each categorical input.
    output_names_ : list of str
        The name of each output.
    inputs_ : Inputs
        The inputs' `names`, and the `low` and `high` ends of their runs.

    References
    ----------
    Chen et al. (2019), doi:10.3389/fams.2019.00004.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> gp = SpaceTimeGPRegressor(times=days).fit(X, Y)
    >>> gp.predict([[0.5, 0.5]], times=[0, 10]).round(2)
    array([[1.5 , 0.55]])
    """

    def __init__(
        self,
        mu: float | Literal["auto"] = "auto",
        *,
        n_obs: int | None = None,
        times: ArrayLike | None = None,
        time_column: str | int | None = None,
        model: Literal["auto", "components", "separable"] = "auto",
        align: bool | Literal["auto"] = "auto",
        kernel: Literal["auto"] | StationaryKernel = "auto",
        time_kernel: Literal["auto"] | StationaryKernel = "auto",
        trend: Literal["time", "constant"] = "time",
        noise: Literal["auto", "sample", "white"] = "auto",
        transform: TransformName | None = None,
        output_range: OutputRange = "auto",
        after_end: AfterEnd = "auto",
        cv: Splits = 5,
        problem: Problem | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.mu = mu
        self.n_obs = n_obs
        self.times = times
        self.time_column = time_column
        self.model = model
        self.align = align
        self.kernel = kernel
        self.time_kernel = time_kernel
        self.trend = trend
        self.noise = noise
        self.transform = transform
        self.output_range = output_range
        self.after_end = after_end
        self.cv = cv
        self.problem = problem
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_before_reading(self, X: Any, y: Any) -> None:
        options = self.get_params()
        for name, choices in _CHOICES.items():
            require_choice(name, options[name], choices)
        given = [name for name, default in _SEPARABLE_OPTIONS.items() if options[name] != default]
        if given and self.model == "components":
            raise ValueError(
                f"{listed(given)} applies to the separable model, not to model='components'."
            )
        if self.align is True and (given or self.model == "separable"):
            raise ValueError(
                "align=True applies to model='components', not to the separable model."
            )
        if self.time_column is None:
            require_wide_table(y, self.n_obs)

    def _read_responses(self, y: Any) -> tuple[Floats, Layout]:
        return read_wide(y, self.times)

    def _learners(self, data: TrainingData, seed: int) -> list[GPLearner]:
        require_designs(len(data.points), data.values.shape[2])
        require_cells(*data.values.shape[:2])
        if self.align is True and (len(data.layout.times) < 4 or len(data.points) < 4):
            raise ValueError("align=True needs curves: at least 4 times, at 4 design points.")
        mu = (
            None
            if is_auto(self.mu)
            else read_numbers("mu", self.mu, 1, "'auto' or a number >= 0")[0]
        )
        options = self.model, mu, self.kernel, self.time_kernel, self.trend, self.noise, self.align
        return [
            GPLearner(data.inputs, GPSettings(data.inputs.n_levels > 0, *options))
        ] * data.values.shape[2]

    def _fit_posterior(self, data: TrainingData, links: list[Link], folds: Folds) -> Posterior:
        workers = Workers(self.n_jobs, "threads")
        posterior = fit_posterior(
            data, self.after_end, links, folds, self._learners(data, self._seed), workers
        )
        self.outputs_ = [cast(GPSurface, output.surface) for output in posterior.outputs]
        is_separable = any(isinstance(one.surface, SeparableSurface) for one in self.outputs_)
        self.model_ = "separable" if is_separable and self.model != "components" else "components"
        aligned = np.array([isinstance(one.surface, AlignedSurface) for one in self.outputs_])
        self.aligned_: Any = aligned if data.layout.has_outputs else bool(aligned[0])
        return posterior

    @property
    def length_scales_(self) -> pd.Series | pd.DataFrame:
        """Each input's, as a share of its range; a row for each output if y has an axis of them."""
        check_is_fitted(self, "posterior_")
        table = pd.DataFrame(
            [one.length_scales for one in self.outputs_], self.output_names_, self.inputs_.names
        )
        return table if self.posterior_.layout.has_outputs else table.iloc[0]
