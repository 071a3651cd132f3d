"""Sobol' indices of any fitted model or function."""

from dataclasses import replace
from functools import partial
from math import comb, prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._study.examine import examine
from .._study.subject import Model, Subject, Summaries
from .._study.warnings import describe_dependence
from .._utils.messages import warn
from .._utils.options import read_seed, require_choice, require_count
from .._utils.threads import blas_threads
from .._utils.typing import Problem, Seed
from ._columns import carry_law
from ._exact import exact_variances
from ._guided import guided_variances
from ._model_doubt import with_model_error
from ._results import Origin, SobolResult
from ._saltelli import saltelli_variances
from ._variances import Table, Variances, stack_tables

MOST_INDICES = 2_500_000
MOST_SAMPLE_VALUES = 2**24


def sobol_indices(
    model: Model,
    problem: Problem | None = None,
    *,
    times: ArrayLike | None = None,
    of: Summaries | None = None,
    method: Literal["auto", "exact", "saltelli"] = "auto",
    second_order: bool = True,
    n_samples: int = 8192,
    random_state: Seed = 0,
) -> SobolResult:
    """First-order, second-order and total Sobol' indices, with 95% intervals.

    For this package's estimators the intervals count the model's own error. For any other model
    they are the sampling error alone.

    Parameters
    ----------
    model : fitted regressor, Pipeline or search, or function
        A function takes a table or array of shape (n_rows, n_inputs), and returns one of shape
        (n_rows,), (n_rows, k) or (n_rows, n_times, n_outputs).
    problem : mapping, optional
        The inputs' law, in the units of the X that `model` takes: a SALib problem, or SciPy
        distributions and lists by name. This package's estimators default to the law that they were
        fitted under; any other model needs one.
    times : array of shape (n_times,), optional
        For a metamodel of curves, the times to analyse, by default those of the fit. For another
        model, the labels of its columns.
    of : function or mapping of named functions, optional
        Each takes one curve and gives one number, as ``np.max`` does. They are analysed in place of
        the curves.
    method : {"auto", "exact", "saltelli"}, default="auto"
        "exact" integrates a sum of products: either estimator without alignment, alone or behind
        steps that act on each column separately. "saltelli" samples any model. "auto" is exact
        where possible, and for another of this package's models samples its gap from an exact one.
    second_order : bool, default=True
        Whether to give "S2". It doubles the cost of sampling.
    n_samples : int, default=8192
        The least number N of base points for "saltelli", which evaluates the model
        N (2 n_inputs + 2) times.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sample.

    Returns
    -------
    SobolResult

    References
    ----------
    Saltelli et al. (2010), Computer Physics Communications 181, for the sampling method.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import AnovaRKHSRegressor
    >>> from sklearn_anova_rkhs.sensitivity import sobol_indices
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> model = AnovaRKHSRegressor().fit(X, 2 * X[:, 0] + X[:, 1])
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> sobol_indices(model, problem)["ST"].round(2)
    array([0.8, 0.2])
    """
    require_choice("method", method, ("auto", "exact", "saltelli"))
    require_count("n_samples", n_samples, 16)
    subject = examine(model, problem, times=times, of=of, original_scale=False)
    units = subject.law.units
    _require_size(len(units), prod(subject.responses.shape), second_order)
    with blas_threads(many=subject.posterior is None):
        variances, groups = sobol_variances(
            subject, method, second_order, int(n_samples), read_seed(random_state), subject.n_refits
        )
        variances = with_model_error(variances, subject, units)
        if dependence := describe_dependence(subject):
            warn(
                f"Sobol' indices assume independent inputs, but the training data {dependence}. If "
                "the inputs do depend on one another, use shapley_effects."
            )
    method_used = "exact" if variances.carrying is None else "saltelli"
    return SobolResult(
        list(units),
        variances,
        subject.responses,
        Origin(method_used, subject.law.source, subject.scale),
        groups,
    )


def sobol_variances(
    subject: Subject, method: str, second_order: bool, n_samples: int, seed: int, n_folds: int
) -> tuple[Variances, list[tuple[str, ...]]]:
    """The variances of the whole fit and of its refits, and the names of the model's own groups."""
    units, shape = list(subject.law.units.values()), subject.responses.shape
    posterior = subject.posterior

    def sampled(refit: int | None, count: int, pairs: bool) -> Variances:
        evaluate = partial(subject.evaluate, refit=refit)
        return saltelli_variances(evaluate, subject.law.quantiles, shape, units, pairs, count, seed)

    def sampled_refits() -> Table | None:
        """On one sample the sampling errors cancel, so a small one shows how the refits differ."""
        if not n_folds:
            return None
        small = [sampled(k, max(n_samples // 16, 16), False).found for k in (None, *range(n_folds))]
        return {key: np.array([own[key][0] for own in small]) for key in ("total", "S1", "ST")}

    if method != "saltelli" and posterior is not None and subject.is_linear:
        columns, parts = carry_law(subject), posterior.product_sums(subject.grid)
        if columns and parts:
            groups = list(dict.fromkeys(group for part in parts for group in part.groups))
            fed = [columns.fed_by(unit) for unit in units]
            versions = [parts, *(posterior.product_sums(subject.grid, k) for k in range(n_folds))]
            found = stack_tables(
                [
                    exact_variances(own, columns.laws, fed, second_order, groups)
                    for own in versions
                    if own
                ]
            )
            found = {
                key: values.reshape(*values.shape[:2], *shape) for key, values in found.items()
            }
            names = columns.names(subject.law.names)
            whole = {key: values[:1] for key, values in found.items()}
            # A refit may have taken a logarithm or an alignment that the whole fit did not.
            return Variances(whole, refits=found if all(versions) else sampled_refits()), [
                tuple(names[j] for j in group) for group in groups
            ]
    if method == "exact":
        raise ValueError(
            "method='exact' needs a sum of products: an AnovaRKHSRegressor or a "
            "SpaceTimeGPRegressor "
            "without alignment, alone or behind steps that act on each column separately, and no "
            "`of`. Use method='saltelli'."
        )
    if n_samples * len(subject.law.names) > MOST_SAMPLE_VALUES:
        raise ValueError(
            f"n_samples times the number of inputs is past the limit of {MOST_SAMPLE_VALUES:,}. "
            "Lower n_samples."
        )

    refits = sampled_refits()
    if method == "auto" and posterior is not None:
        return replace(guided_variances(subject, second_order, n_samples, seed), refits=refits), []
    return replace(sampled(None, n_samples, second_order), refits=refits), []


def _require_size(n_units: int, n_responses: int, second_order: bool) -> None:
    count = (2 * n_units + second_order * comb(n_units, 2)) * n_responses
    if count > MOST_INDICES:
        raise ValueError(
            f"{n_units:,} inputs and {n_responses:,} responses make {count:,} indices, past the "
            f"limit of {MOST_INDICES:,}. Pass second_order=False, or fewer `times`."
        )
