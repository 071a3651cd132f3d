"""The estimator for a user who does not want to choose."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from .._base import Metamodel
from .._core.folds import Folds, Splits
from .._core.posterior import Posterior
from .._core.surface import Learner
from .._data.cells import time_average
from .._data.responses import Layout, labels_times, read_numbers_layout, read_wide
from .._data.tables import check_numbers
from .._data.training import AfterEnd, TrainingData
from .._data.transforms import Link, OutputRange, TransformName, read_links
from .._utils.limits import MOST_OUTPUTS, require_anova_size, require_wide_table
from .._utils.options import is_auto, require_choice
from .._utils.threads import Workers, blas_thread_count
from .._utils.typing import Floats, Problem, Regressor, Seed
from ..anova._estimator import AnovaRKHSRegressor
from ..gp._estimator import SpaceTimeGPRegressor
from ..gp._learner import GPLearner
from ..gp._mean_response import GPSettings
from ._blend import race
from ._by_component import ComponentwiseLearner
from ._members import AutoCandidates, Candidates, GivenCandidates
from ._regressors import RegressorLearner

_FEWEST_TIMES = 10
_SMOOTH = 0.9  # the typical correlation between neighbouring columns, past which they are times


class MetamodelCV(Metamodel):
    """The metamodel for a user who does not want to choose: a blend of the best candidates.

    Candidates are refitted on folds of design points. Hopeless ones drop out early, and the rest
    are weighted for the least held-out error. Each output has its own blend, and its indices are
    on the original scale.

    y holds numbers or curves, in any shape that `SpaceTimeGPRegressor` takes. The columns of a 2-D
    y are times if `times` or their labels say so or, without labels, if there are ten or more and
    each follows its neighbour.

    Parameters
    ----------
    candidates : "auto", or list or mapping of regressors, default="auto"
        "auto" is both estimators, on the output and on logarithms of it, and a GP along
        oblique directions. For curves, other regressors are fitted to principal components.
    times : array of shape (n_times,), optional
        The times of the columns of a wide y. By default its labels, or 0, 1, 2, ...
    time_column : str or int, optional
        The column of X that holds the time, which selects the long layout.
    problem : mapping, optional
        The inputs' law: a SALib problem, or SciPy distributions and lists by name. An input left
        out keeps the law of its training values.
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
    random_state : int, Generator, RandomState or None, default=0
        Seeds the folds.
    n_jobs : int, optional
        How many folds to fit at once, in threads. By default as many as BLAS may use.

    Attributes
    ----------
    leaderboard_ : DataFrame
        Each candidate's held-out error and weight, for each output.
    times_ : ndarray of shape (n_times,) or None
        The fitted times; None for numbers.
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

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import MetamodelCV
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> model = MetamodelCV().fit(X, np.exp(3 * X[:, 0] + X[:, 1]))
    >>> round(model.cv_r2_, 3)
    1.0
    >>> model.predict([[0.5, 0.5]]).round(2)
    array([7.39])
    """

    def __init__(
        self,
        candidates: Literal["auto"]
        | Sequence[Regressor | tuple[str, Regressor]]
        | Mapping[str, Regressor] = "auto",
        *,
        times: ArrayLike | None = None,
        time_column: str | int | None = None,
        problem: Problem | None = None,
        transform: TransformName | None = None,
        output_range: OutputRange = "auto",
        after_end: AfterEnd = "auto",
        cv: Splits = 5,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.candidates = candidates
        self.times = times
        self.time_column = time_column
        self.problem = problem
        self.transform = transform
        self.output_range = output_range
        self.after_end = after_end
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_before_reading(self, X: Any, y: Any) -> None:
        require_choice("after_end", self.after_end, get_args(AfterEnd))
        require_anova_size(getattr(X, "shape", ()), (), None)
        if self.time_column is None:
            require_wide_table(y, None)

    def _read_responses(self, y: Any) -> tuple[Floats, Layout]:
        values = check_numbers(y, "y", allow_nan=True)
        if self.times is not None or values.ndim > 2 or _holds_curves(y, values):
            return read_wide(y, self.times)
        return read_numbers_layout(y, allow_nan=True)

    def _fit_posterior(self, data: TrainingData, links: list[Link], folds: Folds) -> Posterior:
        runs, names = (
            [data.runs(k, self.after_end) for k in range(len(links))],
            data.layout.output_names,
        )
        workers = Workers(blas_thread_count() if self.n_jobs is None else self.n_jobs, "threads")
        with tqdm(
            total=len(runs) * (len(folds.needed) + 1),
            desc="Fitting candidates",
            unit="fold",
            delay=5,
            leave=False,
        ) as progress:
            races = []
            for own, link, candidates in zip(runs, links, self._candidates(data), strict=True):
                races.append(
                    race(own, link, data.inputs, folds, candidates, workers, progress.update)
                )
                progress.update(len(races) * (len(folds.needed) + 1) - progress.n)
        outputs, boards = zip(*races, strict=True)
        self.leaderboard_ = pd.concat(boards, keys=names, names=["output", "candidate"])
        return Posterior(data.inputs, data.layout, data.points, list(outputs), workers)

    def _candidates(self, data: TrainingData) -> list[Candidates]:
        """For each output."""
        has_times = len(data.layout.times) > 1

        def for_curves(learner: Learner) -> Learner:
            return (
                ComponentwiseLearner(learner)
                if has_times and not isinstance(learner, GPLearner)
                else learner
            )

        def members_of(regressor: Any) -> list[tuple[Learner, Link]]:
            if not isinstance(regressor, AnovaRKHSRegressor | SpaceTimeGPRegressor):
                return [
                    (for_curves(RegressorLearner(regressor, data.inputs.law)), Link())
                ] * data.values.shape[2]
            links = read_links(regressor.get_params()["transform"], None, data.values, None)
            return list(
                zip(map(for_curves, regressor._learners(data, self._seed)), links, strict=True)
            )

        if is_auto(self.candidates):
            gp = GPLearner(data.inputs, GPSettings(data.inputs.n_levels > 0))
            return [
                AutoCandidates(gp, anova, has_times)
                for anova, _ in members_of(AnovaRKHSRegressor())
            ]
        members = {
            name: members_of(regressor) for name, regressor in _named(self.candidates).items()
        }
        return [
            GivenCandidates({name: own[k] for name, own in members.items()})
            for k in range(data.values.shape[2])
        ]


def _holds_curves(y: Any, values: Floats) -> bool:
    """Labels say so if there are any; else many columns that each follow their neighbour do."""
    if values.ndim < 2 or (
        isinstance(y, pd.DataFrame) and not isinstance(y.columns, pd.RangeIndex)
    ):
        return labels_times(y)
    if values.shape[1] < _FEWEST_TIMES or values.shape[1] > MOST_OUTPUTS:
        return values.shape[1] > MOST_OUTPUTS
    centred = np.nan_to_num(values - time_average(values, ~np.isnan(values)))
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    return bool(np.median(np.sum(centred[:, 1:] * centred[:, :-1], axis=0)) > _SMOOTH)


def _named(candidates: Any) -> dict[str, Any]:
    is_list = isinstance(candidates, list | tuple)
    pairs = (
        [one if isinstance(one, tuple) else (type(one).__name__, one) for one in candidates]
        if is_list
        else list(getattr(candidates, "items", list)())
    )
    if not pairs or not all(hasattr(one, "fit") and hasattr(one, "predict") for _, one in pairs):
        raise ValueError(
            f"candidates must be 'auto', or a list or mapping of regressors, not {candidates!r}."
        )
    names = [str(name) for name, _ in pairs]
    return {
        name + (f" {k}" if names.count(name) > 1 else ""): one
        for k, (name, (_, one)) in enumerate(zip(names, pairs, strict=True))
    }
