"""Check a model against the law that it is to be studied under."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._data.categories import encode_inputs
from .._data.laws import JointLaw
from .._data.problems import data_law, read_problem, require_same_names
from .._data.salib_problems import is_salib
from .._utils.typing import Floats
from .pipelines import Chain, unwrap
from .subject import Model, Subject, Summaries

_NO_LAW = (
    "This model does not record the law of its raw inputs. Pass a SALib problem, such as "
    "{'names': ['a', 'b'], 'bounds': [[0, 1], [0, 1]]}, or a mapping of SciPy distributions."
)


def examine(
    model: Model,
    problem: Any,
    *,
    times: Any = None,
    of: Summaries | None = None,
    original_scale: bool = True,
    joint: bool = False,
) -> Subject:
    """Check `model` against `problem`, which with `joint` may be a table of draws."""
    chain = unwrap(model)
    if not hasattr(chain.final, "predict") and not callable(chain.final):
        raise TypeError(
            "model must be a fitted regressor, Pipeline or search with refit=True, or a "
            f"function, not a {type(chain.final).__name__}."
        )
    if isinstance(chain.final, BaseEstimator):
        check_is_fitted(chain.final)
    if times is not None and np.size(times) == 0:
        raise ValueError("`times` is empty.")
    known, runs = _recorded_law(chain)
    if known is None and problem is None:
        raise ValueError(_NO_LAW)
    law = read_problem(problem, known, runs, joint)
    if known is None:
        law = _in_fitted_order(law, chain, reorder=not is_salib(problem))
    for a, levels in chain.encoded_levels().items():
        if law.categories[a] is None and law.marginals[a].distribution is not None:
            law = _at_levels(law, a, levels)
    prefers_table = any(law.categories) or problem is None or not is_salib(problem)
    return Subject(chain, law, runs, times, of, original_scale, prefers_table)


def _recorded_law(chain: Chain) -> tuple[JointLaw | None, Floats | None]:
    """The raw inputs' law and design, where an estimator of this package shows them."""
    if chain.metamodel is None:
        return None, None
    posterior = chain.metamodel.posterior_
    inner, points = posterior.inputs.law, posterior.points
    if not chain.steps:
        return inner, points
    if posterior.layout.time_position is not None:
        raise ValueError(
            "A study through a Pipeline needs the wide layout, since its steps would transform "
            "the time column too. The estimator scales its inputs itself: pass it alone."
        )
    # Under the estimator's own problem, its law is what is undone; else its runs are.
    is_stated = inner.source == "problem"
    rows = (
        np.vstack([points, inner.sample(4096, np.random.default_rng(0))]) if is_stated else points
    )
    table = chain.restore_inputs(inner.table(rows))
    if table is None or table.shape[1] != chain.n_inputs:
        return None, None
    given = table if chain.columns is not None else table.to_numpy()
    try:
        with np.errstate(all="ignore"):
            again = encode_inputs(chain.transform(given), inner.categories)[0]
    except ValueError:  # a step's inverse was only a placeholder, and its result is out of range
        return None, None
    if not (np.abs(again - rows) <= 1e-6 * (np.ptp(rows, axis=0) + np.abs(rows).max(axis=0))).all():
        return None, None
    raw, categories = encode_inputs(table)
    sample = raw[len(points) :] if is_stated else raw
    law = data_law(sample, np.ones(len(sample)), chain.columns, categories)
    if is_stated:
        law = replace(law, marginals=[replace(own, stated=True) for own in law.marginals])
    if len(law.names) == len(inner.names) and is_stated:
        names = law.names if law.named else inner.names
        law = replace(
            law, names=names, groups=names if inner.groups == inner.names else inner.groups
        )
    return law, raw[: len(points)]


def _in_fitted_order(law: JointLaw, chain: Chain, reorder: bool) -> JointLaw:
    if reorder and chain.columns is not None and sorted(chain.columns) == sorted(law.names):
        order = [law.names.index(name) for name in chain.columns]
        lists = (
            [own[a] for a in order]
            for own in (law.names, law.marginals, law.categories, law.groups)
        )
        law = JointLaw(*lists, True, None if law.draws is None else law.draws[:, order])  # type: ignore[call-arg, arg-type]
    require_same_names(law.names, chain.columns, chain.n_inputs or len(law.names))
    return law


def _at_levels(law: JointLaw, a: int, levels: list[Any]) -> JointLaw:
    """An encoder knows nothing between its levels, so a range stands for the levels themselves."""
    own, marginals, categories = (
        read_problem({law.names[a]: levels}),
        list(law.marginals),
        list(law.categories),
    )
    marginals[a], categories[a] = own.marginals[0], own.categories[0]
    return replace(law, marginals=marginals, categories=categories)
