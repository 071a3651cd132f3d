"""The terms of a model's Hoeffding decomposition, on grids of one or two inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from .._core.product_form import ProductSum
from .._data.laws import InputLaw
from .._data.scales import choose_scale
from .._study.subject import Subject
from .._utils.typing import Floats
from ._sobol import sobol_variances

_LINE_POINTS, _MAP_POINTS, MOST_MARKED_LEVELS = 200, 60, 12
_N_SAMPLES = 64


@dataclass(frozen=True)
class Effect:
    """One term on a grid over its one or two inputs."""

    names: list[str]
    grids: list[Floats]
    logarithmic: list[bool]
    levels: list[list[Any] | None]  # of each input that is a category
    values: Floats


def largest_terms(subject: Subject, response: int, most: int) -> list[tuple[int, ...]]:
    """The main effects and pairs of most variance, the main effects first."""
    apart = replace(subject, law=replace(subject.law, groups=subject.law.names))
    found, n = sobol_variances(apart, "auto", True, 512, 0, 0)[0].found, len(subject.law.names)
    total, *sizes = (
        found[key][0].reshape(len(found[key][0]), prod(subject.responses.shape))[:, response]
        for key in ("total", "S1", "S2")
    )
    groups, shares = [*combinations(range(n), 1), *combinations(range(n), 2)], np.concatenate(sizes)
    ranked = [g for g in np.argsort(-shares, stable=True)[:most] if shares[g] > 1e-7 * total[0]]
    return sorted((groups[g] for g in ranked), key=len)


def hoeffding_term(subject: Subject, response: int, group: tuple[int, ...]) -> Effect:
    """`response` is a position among the flattened responses."""
    law, posterior = subject.law, subject.posterior
    size = _LINE_POINTS if len(group) == 1 else _MAP_POINTS
    grids, logarithmic = zip(*(_grid(subject, a, size) for a in group), strict=True)
    parts = (
        posterior.product_sums(subject.grid)
        if posterior and subject.is_linear and not subject.chain.steps
        else None
    )
    if parts is None:
        values = _sampled_term(subject, response, group, grids)
    else:
        time, output = divmod(response, len(parts))
        values = _exact_term(parts[output], law.marginals, time, group, grids)
    levels = [own.levels if own else None for own in (law.categories[a] for a in group)]
    return Effect([law.names[a] for a in group], list(grids), list(logarithmic), levels, values)


def _grid(subject: Subject, a: int, size: int) -> tuple[Floats, bool]:
    law = subject.law.marginals[a]
    if subject.law.categories[a] or len(law.nodes) <= MOST_MARKED_LEVELS:
        return law.nodes, False
    values = (
        law.quantile(np.linspace(0.005, 0.995, 100)) if subject.runs is None else subject.runs[:, a]
    )
    logarithmic = bool(np.ptp(values) and values.min() > 0 and choose_scale(values).bend > 0)
    return (np.geomspace if logarithmic else np.linspace)(
        values.min(), values.max(), size
    ), logarithmic


def _exact_term(
    part: ProductSum,
    laws: list[InputLaw],
    time: int,
    group: tuple[int, ...],
    grids: Sequence[Floats],
) -> Floats:
    """Each product with its factors in `group` centred, and the others replaced by their means."""
    weights, sides = part.coef @ part.loadings[:, time], {}
    for a in np.flatnonzero(part.involves.any(axis=0)).tolist():
        means = laws[a].weights @ part.factors(a, laws[a].nodes)
        if a in group:
            centred = part.factors(a, grids[group.index(a)]) - means
            sides[a] = centred[:, part.terms[:, a]] * part.involves[:, a]
        else:
            weights = weights * np.append(means, 1)[part.terms[:, a]]
    first, *second = (
        sides.get(a, np.zeros((len(grid), len(weights))))
        for a, grid in zip(group, grids, strict=True)
    )
    return first * weights @ second[0].T if second else first @ weights


def _sampled_term(
    subject: Subject, response: int, group: tuple[int, ...], grids: Sequence[Floats]
) -> Floats:
    """Partial dependence, less the terms of lower order."""
    base = subject.law.sample(_N_SAMPLES, np.random.default_rng(0))

    def dependence(fixed: dict[int, Floats]) -> Floats:
        mesh = np.reshape(np.meshgrid(*fixed.values(), indexing="ij"), (len(fixed), -1)).T
        means = []
        for some in gen_batches(len(mesh), 64):
            X = np.repeat(base[None], len(mesh[some]), axis=0)
            X[:, :, list(fixed)] = mesh[some, None]
            means.append(
                subject.evaluate(X.reshape(-1, X.shape[2]))
                .reshape(*X.shape[:2], -1)[:, :, response]
                .mean(axis=1)
            )
        return np.concatenate(means).reshape([len(grid) for grid in fixed.values()])

    mean = subject.evaluate(base).reshape(len(base), -1)[:, response].mean()
    mains = [dependence({a: grid}) - mean for a, grid in zip(group, grids, strict=True)]
    if len(group) == 1:
        return mains[0]
    return dependence(dict(zip(group, grids, strict=True))) - mean - mains[0][:, None] - mains[1]
