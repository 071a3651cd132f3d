"""Analyses in the form that SALib's `ProblemSpec.analyze` calls."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._data.problems import check_problem
from .._utils.typing import Problem
from ..anova import AnovaRKHSRegressor
from ._prcc import PRCCResult, prcc
from ._results import SobolResult
from ._sobol import sobol_indices


def analyze_metamodel(
    problem: Problem, X: ArrayLike, Y: ArrayLike, *, estimator: Any = None, **options: Any
) -> SobolResult:
    """Sobol' indices from runs of any design, through a metamodel fitted to them.

    Use it as ``spec.analyze(analyze_metamodel)``, or call it as SALib's own analyses are called.

    Parameters
    ----------
    problem : dict
        A SALib problem.
    X : array-like of shape (runs, inputs)
    Y : array-like of shape (runs,) or (runs, outputs)
    estimator : regressor, Pipeline or search, optional
        A clone of it is fitted. The default is `AnovaRKHSRegressor`.
    **options
        For `sobol_indices`.

    Returns
    -------
    SobolResult
        With the fitted metamodel as its attribute `model`.
    """
    problem = check_problem(problem)
    model = AnovaRKHSRegressor(problem=problem) if estimator is None else clone(estimator)
    result = sobol_indices(model.fit(X, _one_output(Y)), problem, **options)
    result.model = model
    return result


def analyze_prcc(problem: Problem, X: ArrayLike, Y: ArrayLike) -> PRCCResult:
    """`prcc` with the problem's names, for ``spec.analyze(analyze_prcc)``.

    Parameters
    ----------
    problem : dict
        A SALib problem. Its `groups` play no part.
    X : array-like of shape (runs, inputs)
    Y : array-like of shape (runs,) or (runs, outputs)

    Returns
    -------
    PRCCResult
    """
    return prcc(X, _one_output(Y), problem)


def _one_output(Y: Any) -> Any:
    """SALib hands over a single output as a column if the model gave one, but plots 1-D only."""
    return Y[:, 0] if isinstance(Y, np.ndarray) and Y.shape[1:] == (1,) else Y
