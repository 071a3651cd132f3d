"""Sobol' indices of any fitted model or function."""

from math import comb, prod
from numbers import Integral
from typing import Any

import numpy as np

from .._utils.threads import blas_threads
from .._utils.typing import Problem
from ._exact import exact_variances
from ._results import SobolResult
from ._saltelli import saltelli_variances
from ._subject import examine
from ._trust import input_warnings, result_warnings, warn

MOST_INDICES = 2_500_000
MOST_SAMPLE_VALUES = 2**24


def sobol_indices(
    model: Any,
    problem: Problem | None = None,
    *,
    times: Any = None,
    method: str = "auto",
    second_order: bool = True,
    n_samples: int = 8192,
    random_state: Any = 0,
) -> SobolResult:
    """First-order, second-order and total Sobol' indices, with 95% intervals.

    Parameters
    ----------
    model : fitted regressor, Pipeline or search, or function
        A function takes an array of shape (rows, inputs), and returns one of shape (rows,),
        (rows, k) or (rows, times, outputs), or a DataFrame.
    problem : dict, optional
        A SALib problem: `names`, `bounds`, and optionally `dists` and `groups`, in the units of
        the `X` that `model` takes. This package's estimators default to the law they were
        fitted under; any other model needs a problem.
    times : array-like of shape (times,), optional
        For a `SpaceTimeGPRegressor`, the times to analyse, by default those of the fit. For
        another model, the labels of its columns.
    method : {"auto", "exact", "saltelli"}
        "exact" integrates this package's estimators, alone or behind steps that act on each
        column separately; its intervals come from the model's posterior. "saltelli" samples any
        model; its intervals are the sampling error alone. "auto" is exact where possible.
    second_order : bool
        Whether to give "S2". It doubles the cost of sampling.
    n_samples : int
        The least number N of base points for "saltelli", which evaluates the model
        N (2 inputs + 2) times.
    random_state : int, Generator, RandomState or None
        Seeds the posterior draws or the sample.

    Returns
    -------
    SobolResult
    """
    if method not in ("auto", "exact", "saltelli"):
        raise ValueError(f"method must be 'auto', 'exact' or 'saltelli', not {method!r}.")
    if not isinstance(n_samples, Integral) or n_samples < 16:
        raise ValueError(f"n_samples must be an integer of at least 16, not {n_samples!r}.")
    subject = examine(model, problem, times)
    form, columns = subject.form, subject.columns
    units, responses = subject.units, subject.responses()
    if method == "exact" and columns is None:
        raise ValueError(
            "method='exact' needs an AnovaRKHSRegressor or SpaceTimeGPRegressor, alone or behind "
            "steps that act on each column separately. Use method='saltelli'."
        )
    _require_size(len(units), prod(responses.shape), second_order)

    if isinstance(random_state, np.random.RandomState):  # scipy's sampler cannot branch from one
        random_state = random_state.randint(2**31)
    rng = np.random.default_rng(random_state)
    group_names: list[tuple[str, ...]] = []
    if form and columns and method != "saltelli":
        method, names = "exact", columns.names(subject.names)
        group_names = [tuple(names[j] for j in group) for group in form.groups]
        fed = [columns.fed_by(unit) for unit in units.values()]
        with blas_threads(many=False):
            variances = exact_variances(form, columns.laws, fed, second_order, rng)
    else:
        method = "saltelli"
        if n_samples * len(subject.names) > MOST_SAMPLE_VALUES:
            raise ValueError(
                f"n_samples times the number of inputs is past the limit of "
                f"{MOST_SAMPLE_VALUES:,}. Lower n_samples."
            )
        variances = saltelli_variances(
            subject.evaluate,
            subject.quantiles,
            responses.shape,
            list(units.values()),
            second_order,
            int(n_samples),
            rng,
        )
    unknown = np.full(responses.shape, np.nan)
    result = SobolResult(
        list(units),
        variances,
        responses,
        group_names=group_names,
        noise_variance=unknown if form is None else np.asarray(form.noise_variance),
        cv_r2=unknown if form is None else np.asarray(form.cv_r2),
        method=method,
        law=subject.law_source,
        scale="original" if form is None else form.scale,
    )
    warn(result_warnings(result))
    if form and columns:
        warn(input_warnings(form.inputs, columns.laws, columns.names(subject.names)))
    return result


def _require_size(n_units: int, n_responses: int, second_order: bool) -> None:
    count = (2 * n_units + second_order * comb(n_units, 2)) * n_responses
    if count > MOST_INDICES:
        raise ValueError(
            f"{n_units:,} inputs and {n_responses:,} responses make {count:,} indices, past the "
            f"limit of {MOST_INDICES:,}. Pass second_order=False, or fewer `times`."
        )
