"""The law that a user states, laid over what is known of a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rv_discrete

from .._utils.messages import listed, position_of
from .._utils.typing import Floats
from .categories import Categories, encode_inputs
from .laws import InputLaw, JointLaw, continuous_law, empirical_law
from .salib_problems import is_salib, read_salib
from .tables import as_pandas, as_table, check_numbers

_MOST_VALUES = 512  # of a discrete law, past which it is integrated through its quantiles


def read_problem(
    problem: Any, known: JointLaw | None = None, seen: Floats | None = None, joint: bool = False
) -> JointLaw:
    """The law of a SALib problem, of a mapping of laws or, if `joint`, of a table of draws.

    `known` is the law of a model's inputs, and `seen` the rows that it was fitted to.
    """
    problem = as_pandas(getattr(problem, "draws", problem))  # a calibration stands for its draws
    if problem is None and known is not None:
        return known
    if joint and isinstance(problem, pd.DataFrame | np.ndarray):
        return _read_draws(as_table(problem), known)
    if not isinstance(problem, Mapping) or not problem:
        raise TypeError(
            "`problem` must be a SALib problem, such as {'names': ['a', 'b'], 'bounds': [[0, 1], "
            "[0, 1]]}, or a mapping such as {'a': scipy.stats.uniform(0, 1), 'b': ['A', 'B']}, "
            "not "
            f"{'an empty one' if isinstance(problem, Mapping) else f'a {type(problem).__name__}'}."
        )
    if not is_salib(problem):
        return _read_mapping(problem, known, seen)
    stated = read_salib(problem)
    if known is None:
        return stated
    require_same_names(stated.names, known.names if known.named else None, len(known.names))
    # SALib has no law for categories, so each keeps the one it has.
    sides = zip(stated.marginals, known.marginals, known.categories, strict=True)
    marginals = [own if categories else law for law, own, categories in sides]
    return replace(stated, marginals=marginals, categories=known.categories)


def require_same_names(names: list[str], columns: Sequence[str] | None, n_inputs: int) -> None:
    """A problem's names must be the data's columns, in order, where those are named."""
    if columns is not None and names != list(columns):
        odd = sorted(set(names) ^ set(columns))
        detail = f"Only one of them has {listed(odd)}." if odd else "Their order differs."
        raise ValueError(
            f"The problem's names ({listed(names)}) do not match the columns of X "
            f"({listed(columns)}). {detail}"
        )
    if len(names) != n_inputs:
        raise ValueError(
            f"The problem has {len(names)} inputs ({listed(names)}), but X has {n_inputs}."
        )


def _positions(keys: list[Any], known: JointLaw) -> tuple[list[str], list[int]]:
    """The inputs' names, and the position of each key. Keys name the columns of a plain array."""
    texts = [str(key) for key in keys]
    is_new = not any(isinstance(key, Integral) or key in known.names for key in keys)
    if not known.named and is_new and len(keys) == len(known.names):
        return texts, list(range(len(keys)))
    return known.names, [position_of(key, known.names, "input") for key in keys]


def _read_mapping(
    problem: Mapping[Any, Any], known: JointLaw | None, seen: Floats | None
) -> JointLaw:
    if known is None:
        names = [str(name) for name in problem]
        categories = [_listed_categories(name, law) for name, law in problem.items()]
        laws = [_marginal(*law) for law in zip(names, problem.values(), categories, strict=True)]
        return JointLaw(names, laws, categories, names)
    names, positions = _positions(list(problem), known)
    marginals = list(known.marginals)
    for a, given in zip(positions, problem.values(), strict=True):
        law = marginals[a] = _marginal(names[a], given, known.categories[a])
        if seen is not None and np.iterable(given) and known.categories[a] is None:
            _require_no_values_between(names[a], law.nodes, np.unique(seen[:, a]))
    groups = names if known.groups == known.names else known.groups
    return JointLaw(names, marginals, known.categories, groups, known.named or names != known.names)


def _listed_categories(name: Any, given: Any) -> Categories | None:
    if not np.iterable(given) or isinstance(given, range):
        return None
    values = pd.Series([given] if isinstance(given, str) else list(given), name=name)
    if values.dtype.kind in "iuf":
        return None
    return Categories(list(dict.fromkeys(values.tolist())), ordered=values.dtype.kind == "b")


def _marginal(name: str, given: Any, categories: Categories | None) -> InputLaw:
    if hasattr(given, "icdf"):  # SciPy's newer random variables
        given = _RandomVariable(given)
    if hasattr(given, "ppf"):
        if categories is not None and categories.levels != [False, True]:
            raise ValueError(f"The input {name!r} is categorical, so its law is a list of levels.")
        return _distribution_law(name, given)
    values = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
    if not values or isinstance(given, Mapping):
        raise ValueError(f"The law of {name!r} must be a SciPy distribution or a list of values.")
    codes = (
        check_numbers(values, f"The law of {name!r}")
        if categories is None
        else categories.encode(values, name)
    )
    return replace(empirical_law(codes, np.ones(len(codes))), stated=True)


@dataclass(frozen=True)
class _RandomVariable:
    variable: Any

    def ppf(self, levels: Floats) -> Floats:
        return self.variable.icdf(levels)


def _distribution_law(name: str, distribution: Any) -> InputLaw:
    with np.errstate(all="ignore"):
        law = continuous_law(distribution)
    if not np.isfinite(law.nodes).all():
        raise ValueError(f"The law of {name!r} has no finite quantiles. Check its parameters.")
    if not isinstance(getattr(distribution, "dist", distribution), rv_discrete):
        return law
    if np.ptp(law.nodes) >= _MOST_VALUES:
        return law
    values = np.union1d(law.nodes, np.arange(law.nodes[0], law.nodes[-1]))
    mass = distribution.pmf(values)
    return InputLaw(values[mass > 0], mass[mass > 0] / mass.sum(), stated=True)


def _require_no_values_between(name: str, nodes: Floats, seen: Floats) -> None:
    low, high = nodes[0], nodes[-1]
    inside = seen[(seen > low) & (seen < high)]
    between = inside[~np.isclose(inside[:, None], nodes, rtol=1e-6, atol=0).any(axis=1)]
    if len(between) and len(nodes) < _MOST_VALUES:
        raise ValueError(
            f"The law of {name!r} lists {len(nodes)} values, but the data hold others between "
            f"them, such as {between[0]:.6g}. For a range, write scipy.stats.uniform({low:g}, "
            f"{high - low:g}), or range({low:.0f}, {high + 1:.0f}) for whole numbers."
        )


def _read_draws(table: pd.DataFrame, known: JointLaw | None) -> JointLaw:
    if known is None:
        values, categories = encode_inputs(table)
        known = data_law(values, np.ones(len(values)), table.columns, categories)
    names, positions = _positions(list(table.columns), known)
    values = encode_inputs(table, [known.categories[a] for a in positions])[0]
    draws, marginals = np.full((len(values), len(names)), np.nan), list(known.marginals)
    for a, column in zip(positions, values.T, strict=True):
        draws[:, a] = column
        marginals[a] = replace(empirical_law(column, np.ones(len(column))), stated=True)
    return JointLaw(names, marginals, known.categories, names, known.named, draws)


def data_law(
    points: Floats, weights: Floats, columns: Any, categories: list[Categories | None]
) -> JointLaw:
    """The product of the marginal distributions of weighted points."""
    named = columns is not None and not isinstance(columns, pd.RangeIndex)
    names = [str(name) for name in columns] if named else [f"x{a}" for a in range(len(categories))]
    return JointLaw(names, [empirical_law(x, weights) for x in points.T], categories, names, named)
