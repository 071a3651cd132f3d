"""Folds of design points, in which points that give one another away stay together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Protocol, TypeAlias, cast

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from .._data.design_points import MOST_COMPARED, linked_groups, near_groups, value_keys
from .._data.inputs import Inputs
from .._data.training import TrainingData
from .._utils.options import require_count
from .._utils.storage import Rebuilt
from .._utils.typing import Floats, Ints

_NEAR = 0.03  # of an even design's spacing
_ENOUGH_HELD_OUT = 400


class Splitter(Protocol):
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[tuple[Ints, Ints]]: ...


Splits: TypeAlias = int | Splitter | Iterable[tuple[Ints, Ints]]


@dataclass(frozen=True)
class Fold:
    """Positions among the design points."""

    train: Ints
    test: Ints


@dataclass(frozen=True)
class Folds(Rebuilt):
    """A number of seeded folds, or those that a splitter gave. They are drawn at first need."""

    points: Floats
    inputs: Inputs
    given: int | list[Fold]
    seed: int

    @cached_property
    def every(self) -> list[Fold]:
        if isinstance(self.given, list):
            return self.given
        group = related_points(self.inputs.to_unit(self.points), self.given)
        fold = assign_folds(group, self.given, self.seed)
        held = [fold == k for k in range(fold.max() + 1)] if fold.any() else []
        return [Fold(np.flatnonzero(~test), np.flatnonzero(test)) for test in held]

    @property
    def needed(self) -> list[Fold]:
        """With many points, the first folds hold enough of them to measure the error."""
        if isinstance(self.given, list) or len(self.points) <= 1.25 * _ENOUGH_HELD_OUT:
            return self.every
        return self.every[: -(-_ENOUGH_HELD_OUT * self.given // len(self.points))]


def read_folds(cv: Any, X: Any, y: Any, data: TrainingData, seed: int) -> Folds:
    """From a number of folds, or from a splitter of the rows of `X`."""
    if isinstance(cv, Real) or cv is None:
        require_count("cv", cv, 2)
        return Folds(data.points, data.inputs, int(cast(int, cv)), seed)
    # A splitter may part replicates, so related points follow the first of their rows.
    group = related_points(data.inputs.to_unit(data.points), 2)
    first_row = np.flatnonzero(data.kept)[np.unique(group[data.design], return_index=True)[1]][
        group
    ]
    sides = (
        [np.flatnonzero(np.isin(first_row, rows)) for rows in split]
        for split in check_cv(cv).split(X, y)
    )
    folds = [Fold(train, test) for train, test in sides if len(train) and len(test)]
    if not folds:
        raise ValueError(f"cv={cv!r} gives no fold with design points on both sides.")
    return Folds(data.points, data.inputs, folds, seed)


def assign_folds(group: Ints, n_folds: int, random_state: Any) -> Ints:
    """The fold of each member of the numbered groups."""
    return check_random_state(random_state).permutation(group.max() + 1)[group] % n_folds


def related_points(unit: Floats, n_folds: int) -> Ints:
    """Number the groups of points that nearly coincide, or differ in one input alone.

    The second kind come from Morris' and Saltelli's designs: where that input is inert, one point
    is the other's answer. Links that would leave too few groups, as on a factorial, are not made.
    """
    n = len(unit)
    near = near_groups(unit, _NEAR)
    first, second = [np.arange(n)], [np.unique(near, return_index=True)[1][near]]
    moving = unit[:, np.ptp(unit, axis=0) > 0]
    if moving.shape[1] > 2 and n <= MOST_COMPARED:
        keys = value_keys(moving, np.arange(moving.shape[1]))
        for rest in keys.sum(axis=0) - keys:
            _, leader, position = np.unique(rest, return_index=True, return_inverse=True)
            first.append(first[0])
            second.append(leader[position])
    for group in (linked_groups(np.concatenate(first), np.concatenate(second), n), near):
        if np.bincount(group).max() <= max(n / (2 * n_folds), 2) and group.max() > 0:
            return group
    return np.arange(n)
