"""The next runs, for one of four goals."""

from dataclasses import replace
from numbers import Real
from typing import Literal, TypeAlias, cast, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._study.examine import examine
from .._study.pipelines import own_estimator
from .._study.subject import Model, Subject, Summary
from .._utils.messages import listed, position_of
from .._utils.options import read_seed, require_choice, require_count
from .._utils.threads import blas_threads
from .._utils.typing import Problem, Seed
from ._belief import Target
from ._goals import for_accuracy, for_minimum, for_threshold
from ._space import Space, read_failed

Goal: TypeAlias = Literal["accuracy", "minimum", "maximum", "threshold"]

MOST_RUNS = 1000


def suggest(
    model: Model,
    n_runs: int = 1,
    problem: Problem | None = None,
    *,
    goal: Goal = "accuracy",
    threshold: float | None = None,
    output: str | int | None = None,
    of: Summary | None = None,
    failed: ArrayLike | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Where to run the simulator next.

    A batch is spread out. For a noisy simulator, a suggestion may repeat a run.

    Parameters
    ----------
    model : fitted estimator of this package, or a Pipeline or search that ends in one
    n_runs : int, default=1
        Up to 1,000.
    problem : mapping, optional
        The inputs' law, by default that of the fit.
    goal : {"accuracy", "minimum", "maximum", "threshold"}, default="accuracy"
        Lower the mean square error under the law, find an optimum, or find where the output crosses
        `threshold`, for the probability that `propagate` gives.
    threshold : float, optional
        In the output's units.
    output : str or int, optional
        The one output that the goal is about. "accuracy" takes them all by default.
    of : function, optional
        Takes one curve and gives the number that the goal is about, as ``np.max`` does.
    failed : table or array of shape (n_failed, n_inputs), optional
        The inputs of runs that failed. No suggestion is nearer to one than to a run that worked.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the candidates.

    Returns
    -------
    DataFrame of shape (n_runs, n_inputs)

    References
    ----------
    Jones, Schonlau and Welch (1998), for expected improvement.

    Bect et al. (2012), for the probability past a threshold.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.design import suggest
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> model = SpaceTimeGPRegressor().fit(X, np.sum((X - [0.3, 0.6]) ** 2, axis=1))
    >>> suggest(model, goal="minimum").to_numpy().round(1)
    array([[0.3, 0.6]])
    """
    own_estimator(model)
    require_count("n_runs", n_runs)
    if n_runs > MOST_RUNS:
        raise ValueError(
            f"n_runs={n_runs:,} is past the limit of {MOST_RUNS:,}. For so many, use "
            "initial_design."
        )
    require_choice("goal", goal, get_args(Goal))
    if (goal == "threshold") != (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise ValueError(
            "goal='threshold' needs a number as `threshold`, and no other goal takes one. Got "
            f"{threshold!r}."
        )
    subject = examine(model, problem, of=of)
    if (runs := subject.runs) is None:
        raise ValueError(
            "suggest needs the raw runs, but the steps before the estimator cannot be undone. Fit "
            "it alone."
        )
    subject = replace(subject, law=subject.law.filled())
    # Seeded by the runs too, so that each round has fresh candidates.
    rng = np.random.default_rng([read_seed(random_state), len(runs)])
    space = Space(subject.law, runs, read_failed(failed, subject.law), rng)
    with blas_threads(many=False):
        target = Target(subject, _response(subject, goal, output))
        if goal == "accuracy":
            X = for_accuracy(target, space, n_runs)
        elif goal == "threshold":
            X = for_threshold(target, space, n_runs, target.on_fitted_scale(cast(float, threshold)))
        else:
            X = for_minimum(target, space, n_runs, 1.0 if goal == "minimum" else -1.0)
    return subject.law.table(X)


def _response(subject: Subject, goal: Goal, output: str | int | None) -> int | None:
    responses = subject.responses
    if goal == "accuracy" and (output is None or "time" in responses.axes):
        return None
    if "time" in responses.axes and len(responses.axes["time"]) > 1:
        raise ValueError(
            f"goal={goal!r} needs one number from each curve. Pass `of`, such as of=np.max."
        )
    if output is None and len(responses.output_names) > 1:
        raise ValueError(
            f"goal={goal!r} needs one `output`. Choose from {listed(responses.output_names)}."
        )
    return position_of(output or 0, responses.output_names, "output")
