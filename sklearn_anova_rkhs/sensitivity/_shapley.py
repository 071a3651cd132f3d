"""Shapley effects (Owen 2014; Song et al. 2016), which hold for dependent inputs too.

Along a random order of the inputs, f(x) is compared with f at points that share more and more of
x's values and redraw the rest given those (Goda 2021). Each input gets the fall in half the mean
square difference that sharing it brings.
"""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import gen_batches

from .._data.laws import sobol_levels
from .._study.examine import examine
from .._study.model_error import carrying_count
from .._study.scores import from_scores
from .._study.subject import Model, Subject, Summaries
from .._study.warnings import describe_dependence
from .._utils.messages import warn
from .._utils.options import read_seed, require_count
from .._utils.threads import blas_threads
from .._utils.typing import Floats, Problem, Seed
from ._copula import NormalMixture, fit_copulas
from ._model_doubt import with_model_error
from ._results import Origin, VarianceResult
from ._saltelli import batch_errors
from ._sobol import sobol_variances
from ._variances import Table, Variances

_BATCHES = 16
_ROWS = 16  # for each order
_BLOCK_VALUES = 2_000_000


class ShapleyResult(VarianceResult):
    """Shapley effects, as `shapley_effects` returns them.

    The keys are "names", "Shapley" and "Shapley_conf", the half-width of its 95% interval. Their
    shapes, and the attributes, are those of a `SobolResult`'s "S1".

    Examples
    --------
    >>> from sklearn_anova_rkhs.sensitivity import shapley_effects
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> shapley_effects(lambda X: X[:, 0] * X[:, 1], problem)["Shapley"].round(1)
    array([0.5, 0.5])
    """


def shapley_effects(
    model: Model,
    problem: Problem | pd.DataFrame | None = None,
    *,
    times: ArrayLike | None = None,
    of: Summaries | None = None,
    n_samples: int = 65_536,
    random_state: Seed = 0,
) -> ShapleyResult:
    """Each input's share of the variance, with a 95% interval. The inputs may be dependent.

    The shares sum to 1. Dependence is read from draws, through a mixture of normal copulas.

    Parameters
    ----------
    model : fitted regressor, Pipeline or search, or function
        A function takes a table or array of shape (n_rows, n_inputs), and returns one of shape
        (n_rows,), (n_rows, k) or (n_rows, n_times, n_outputs).
    problem : mapping or table of shape (n_draws, n_inputs), optional
        The inputs' law, as in `sobol_indices`, or draws from a joint law such as a posterior.
        By default the law of the fit, or its runs if their inputs depend on one another.
    times : array of shape (n_times,), optional
        For a metamodel of curves, the times to analyse, by default those of the fit. For another
        model, the labels of its columns.
    of : function or mapping of named functions, optional
        Each takes one curve and gives one number, as ``np.max`` does. They are analysed in place of
        the curves.
    n_samples : int, default=65536
        The number of paths. Each evaluates the model n_inputs + 1 times.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sample.

    Returns
    -------
    ShapleyResult

    References
    ----------
    Owen (2014), "Sobol' indices and Shapley value".

    Goda (2021), "A simple algorithm for global sensitivity analysis with Shapley effects".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import shapley_effects
    >>> import pandas as pd
    >>> draws = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2000)
    >>> draws = pd.DataFrame(draws, columns=["a", "b"])
    >>> shapley_effects(lambda X: X["a"], draws)["Shapley"].round(1)
    array([0.6, 0.4])
    """
    require_count("n_samples", n_samples, 16)
    subject = examine(model, problem, times=times, of=of, original_scale=False, joint=True)
    if (
        problem is None
        and subject.runs is not None
        and subject.law.source != "problem"
        and describe_dependence(subject)
    ):
        subject = replace(subject, law=replace(subject.law, draws=subject.runs))
    law, seed = subject.law, read_seed(random_state)
    if not law.varies.any():
        raise ValueError("No input varies under this law.")
    with blas_threads(many=subject.posterior is None):
        copulas = fit_copulas(law, 1 + _BATCHES, np.random.default_rng(seed))
        variances = _shapley_variances(subject, copulas, n_samples, seed)
        if n_folds := subject.n_refits:
            small = [
                _batch(subject, k, copulas[0], max(n_samples // 64, 16), seed)
                for k in (None, *range(n_folds))
            ]
            variances = replace(variances, refits=_as_table(np.array(small), subject))
        if law.draws is None:
            variances = _between_sobol_indices(variances, subject, seed)
        variances = with_model_error(variances, subject, law.units)
    return ShapleyResult(
        list(law.units), variances, subject.responses, Origin("sampling", law.source, subject.scale)
    )


def _shapley_variances(
    subject: Subject, copulas: list[NormalMixture], n_samples: int, seed: int
) -> Variances:
    size = -(-n_samples // _BATCHES)
    found = batch_errors(
        np.array([_batch(subject, None, copulas[0], size, seed + k) for k in range(_BATCHES)])
    )
    rng = np.random.default_rng(seed)
    values = subject.evaluate(subject.law.sample(2048, rng))
    if subject.law.draws is not None:
        # The table is itself a sample, and its copula only a fit. On one set of points, its refits
        # show the first; the second shows in a variance other than that over the table's own rows.
        versions = np.array(
            [_batch(subject, None, copula, max(size // 8, 16), seed) for copula in copulas]
        )
        found[1:] += versions[1:] - versions[0]
        variance = np.maximum(found[0].sum(axis=0), 1e-300)
        chance = (
            2
            / np.sqrt(carrying_count(values - values.mean(axis=0)))
            * np.sqrt(max(2048 / len(subject.law.draws), 1))
        )
        misfit = np.maximum(np.abs(values.var(axis=0) / variance - 1) - chance, 0).max(initial=0)
        if misfit > 0.15:
            warn(
                "The draws' dependence could not be reproduced: the variance is off by "
                f"{misfit:.0%} or more. The effects are rough."
            )
    carrying = carrying_count(values - values.mean(axis=0)) * max(n_samples / len(values), 1)
    return Variances(_as_table(found, subject), carrying)


def _as_table(effects: Floats, subject: Subject) -> Table:
    effects = effects.reshape(*effects.shape[:2], *subject.responses.shape)
    return {"total": effects.sum(axis=1, keepdims=True), "Shapley": effects}


def _batch(
    subject: Subject, refit: int | None, copula: NormalMixture, n_rows: int, seed: int
) -> Floats:
    """(units, *responses) effects from about `n_rows` paths."""
    law, rng = subject.law, np.random.default_rng(seed)
    column = np.cumsum(law.varies) - 1
    members = [[column[a] for a in unit if law.varies[a]] for unit in law.units.values()]
    moving = np.flatnonzero([len(own) > 0 for own in members])
    n, n_inputs, shape = len(moving), int(law.varies.sum()), subject.responses.shape
    # Each order comes with its rotations and their reverses, so that every input takes every place.
    bases = rng.permuted(np.tile(moving, (-(-n_rows // (2 * n * _ROWS)), 1)), axis=1)
    orders = bases[:, (np.arange(n)[:, None] + np.arange(n)) % n].reshape(-1, n)
    orders = np.vstack([orders, orders[:, ::-1]])
    rows = min(_ROWS, -(-n_rows // len(orders)))
    levels = (
        sobol_levels(len(orders) * rows, 2 * n_inputs + 2, rng)
        .reshape(len(orders), rows, 2, -1)
        .swapaxes(1, 2)
    )

    effects = np.zeros((len(members), prod(shape)))
    step = max(
        1, _BLOCK_VALUES // ((n + 1) * rows * max(prod(shape), n_inputs * len(copula.shares)))
    )
    for some in gen_batches(len(orders), step):
        own = orders[some]
        by_input = np.array([np.concatenate([members[j] for j in order]) for order in own])
        sizes = np.array(list(map(len, members)))[own]
        scores = copula.paths(
            by_input,
            ndtri(levels[some, ..., 1:]),
            levels[some, ..., 0],
            sizes.cumsum(axis=1) - sizes,
        )
        values = subject.evaluate(from_scores(law, scores.reshape(-1, n_inputs)), refit).reshape(
            len(own), n + 1, rows, -1
        )
        left = np.mean((values[:, 1:] - values[:, :1]) ** 2, axis=2) / 2
        np.add.at(effects, own, -np.diff(left, axis=1, append=0) / len(orders))
    return effects.reshape(len(members), *shape)


def _between_sobol_indices(variances: Variances, subject: Subject, seed: int) -> Variances:
    """With independent inputs, effects lie from S1 to (S1 + ST) / 2, and sum to 1."""
    sobol = sobol_variances(subject, "auto", False, 8192, seed, 0)[0].indices()
    low, high = np.nan_to_num(sobol["S1"]), np.nan_to_num(sobol["S1"] + sobol["ST"]) / 2
    total, effects = variances.total, variances.found["Shapley"]
    shares = np.clip(effects[0] / np.where(total > 0, total, np.inf), low, high)
    gap = 1 - shares.sum(axis=0)
    room = np.where(gap > 0, high - shares, shares - low)
    shares += room * np.clip(gap / np.maximum(room.sum(axis=0), 1e-300), -1, 1)
    # The bounds hold the draws of the error as they hold the estimate.
    totals = variances.found["total"]
    moves = effects / np.where(totals > 0, totals, np.inf)
    reach = (high - low + np.nan_to_num(sobol["S1_conf"] + sobol["ST_conf"])) / 2
    moves = np.clip(moves - moves[0], -reach, reach)
    return replace(variances, found={"total": totals, "Shapley": (shares + moves) * totals})
