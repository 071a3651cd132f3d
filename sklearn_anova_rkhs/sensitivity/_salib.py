"""Analyses in the form that SALib's `ProblemSpec.analyze` calls."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import clone

from .._data.problems import read_problem
from .._data.responses import name_outputs
from .._data.salib_problems import is_salib
from .._utils.messages import listed
from .._utils.options import read_levels
from .._utils.typing import Problem, Regressor, Seed
from ..model_selection._metamodel_cv import MetamodelCV
from ._prcc import PRCCResult, group_prcc, prcc
from ._results import SobolResult
from ._sobol import sobol_indices


def analyze_metamodel(
    problem: Problem,
    X: ArrayLike,
    Y: ArrayLike,
    *,
    estimator: Regressor | None = None,
    calc_second_order: bool = True,
    conf_level: float = 0.95,
    print_to_console: bool = False,
    seed: Seed = 0,
    **options: Any,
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
        A clone of it is fitted. The default is `MetamodelCV`.
    calc_second_order : bool, default=True
    conf_level : float, default=0.95
    print_to_console : bool, default=False
    seed : int, Generator, RandomState or None, default=0
        These four are as in SALib.
    **options
        For `sobol_indices`. SALib's options for its bootstrap and its workers are ignored.

    Returns
    -------
    SobolResult
        With the fitted metamodel as its attribute `model`.

    Examples
    --------
    >>> from SALib import ProblemSpec
    >>> from sklearn_anova_rkhs.sensitivity import analyze_metamodel
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> spec = ProblemSpec(problem).sample_latin(40, seed=1).evaluate(lambda X: X @ [2, -1])
    >>> spec.analyze(analyze_metamodel).analysis["ST"].round(2)
    array([0.8, 0.2])
    """
    model = MetamodelCV(problem=_plain(problem)) if estimator is None else clone(estimator)
    options = {"second_order": calc_second_order, "random_state": seed, **_own_options(options)}
    result = sobol_indices(model.fit(X, _named(problem, Y)), _plain(problem), **options)
    result.model = model
    reach = ndtri((1 + read_levels("conf_level", conf_level)) / 2) / ndtri(0.975)
    result.update(
        {key: np.minimum(reach * result[key], 1) for key in result if key.endswith("_conf")}
    )
    return _printed(result, print_to_console)


def analyze_prcc(
    problem: Problem,
    X: ArrayLike,
    Y: ArrayLike,
    *,
    conf_level: float = 0.95,
    print_to_console: bool = False,
    **options: Any,
) -> PRCCResult:
    """`prcc` with the problem's names, for ``spec.analyze(analyze_prcc)``.

    Parameters
    ----------
    problem : dict
        A SALib problem. Each of its `groups` gets one row: the partial correlation with the best
        combination of its members' ranks, with the sign of their summed effect.
    X : array-like of shape (runs, inputs)
    Y : array-like of shape (runs,) or (runs, outputs)
    conf_level : float, default=0.95
    print_to_console : bool, default=False
    **options
        SALib's options for its bootstrap and its workers, which are ignored.

    Returns
    -------
    PRCCResult

    Examples
    --------
    >>> from SALib import ProblemSpec
    >>> from sklearn_anova_rkhs.sensitivity import analyze_prcc
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> spec = ProblemSpec(problem).sample_latin(40, seed=1).evaluate(lambda X: X @ [2, -1])
    >>> spec.analyze(analyze_prcc).analysis["PRCC"].round()
    array([ 1., -1.])
    """
    if unknown := _own_options(options, "seed", "calc_second_order"):
        raise TypeError(f"analyze_prcc takes no option {listed(unknown)}.")
    law = read_problem(problem)
    by = prcc if law.groups == law.names else group_prcc
    result = by(X, _named(problem, Y), problem)
    result.set_level(float(read_levels("conf_level", conf_level)))
    return _printed(result, print_to_console)


def _plain(problem: Problem) -> Problem:
    """A `ProblemSpec` without its samples and results, which a model should not carry."""
    return dict(problem) if isinstance(problem, Mapping) else problem


def _own_options(options: dict[str, Any], *idle: str) -> dict[str, Any]:
    """Without SALib's options for its bootstrap and its workers, which have no part here."""
    idle += ("num_resamples", "keep_resamples", "parallel", "n_processors")
    return {name: value for name, value in options.items() if name not in idle}


def _named(problem: Problem, Y: Any) -> Any:
    """SALib hands over a single output as a column if the model gave one, but plots 1-D only."""
    if not isinstance(Y, np.ndarray) or Y.ndim > 2:
        return Y
    names = problem.get("outputs") if is_salib(problem) else None
    names = [str(name) for name in np.atleast_1d(names)] if names is not None else []
    columns = Y.reshape(len(Y), -1)
    if len(names) > 1 == columns.shape[1] and getattr(problem, "results", None) is not None:
        # A spec hands over its outputs one at a time, without saying which.
        same = (cast(Any, problem).results == columns).all(axis=0)
        names = [names[same.argmax()]]
    if columns.shape[1] == 1:
        return pd.Series(columns[:, 0], name=names[0] if len(names) == 1 else None)
    return pd.DataFrame(
        Y, columns=names if len(names) == Y.shape[1] else name_outputs(Y, Y.shape[1])
    )


def _printed(result: Any, wanted: bool) -> Any:
    if wanted:
        print(result)
    return result
