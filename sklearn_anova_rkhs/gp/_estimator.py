"""The scikit-learn estimator."""

from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._base import Metamodel
from .._core.folds import Folds, Splits
from .._core.kernels import STATIONARY_KERNELS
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
        model: Literal["auto", "components", "separable"] = "auto",
        align: bool | Literal["auto"] = "auto",
        kernel: str = "auto",
        time_kernel: str = "auto",
        trend: str = "time",
        noise: str = "auto",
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
