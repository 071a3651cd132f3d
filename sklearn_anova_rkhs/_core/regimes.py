"""Runs that fall into two regimes by chance, as epidemics die out or take off.

Each regime gets a model of its own, and a third gives the chance of the second.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils import gen_batches

from .._data.design_points import merge_replicates
from .._data.runs import Runs
from .._utils.limits import MOST_DESIGNS
from .._utils.typing import Bools, Floats
from .components import ComponentSettings, ComponentSurface, fit_components
from .marginals import Marginals
from .output import FittedOutput
from .queries import Query

_FEWEST_RUNS = 8
_VALLEY = 0.1  # most runs between the regimes, as a share of the smaller one
_BY_CHANCE = 0.2  # least share of the variance of the regime that the inputs leave open
_SCORES = np.linspace(-5, 5, 401)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class Regimes:
    members: tuple[FittedOutput, FittedOutput]
    share: ComponentSurface
    is_second: Bools  # of each run

    def chance(self, X: Floats) -> Floats:
        """(len(X), 1) of the second regime. No number of runs shows that it is 0 or 1."""
        least = 0.5 / len(self.is_second)
        return np.clip(
            self.share.mean(self.members[0].inputs.to_unit(X), np.zeros(1)), least, 1 - least
        )

    def marginals(self, query: Query) -> "Mixture":
        first, second = (member.marginals(query, include_noise=True) for member in self.members)
        return Mixture(first, second, np.broadcast_to(self.chance(query.X), first.centre.shape))


@dataclass(frozen=True)
class Mixture:
    first: Marginals
    second: Marginals
    chance: Floats

    def quantiles(self, levels: Floats) -> Floats:
        found = []
        for values, weights in self._tables():
            order = values.argsort(axis=1)
            below = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
            ranks = np.minimum((below[:, None] < levels[:, None]).sum(axis=2), order.shape[1] - 1)
            found.append(
                np.take_along_axis(values, np.take_along_axis(order, ranks, axis=1), axis=1)
            )
        return np.concatenate(found).reshape(*self.chance.shape, -1)

    def deviation(self) -> Floats:
        squares = [
            np.sum(w * (v - np.sum(w * v, axis=1, keepdims=True)) ** 2, axis=1)
            for v, w in self._tables()
        ]
        return np.sqrt(np.concatenate(squares)).reshape(self.chance.shape)

    def _tables(self) -> Iterator[tuple[Floats, Floats]]:
        """Blocks of cells, as weighted values."""
        for cells in gen_batches(self.chance.size, 1024):
            sides = (
                replace(one, centre=one.centre.flat[cells], spread=one.spread.flat[cells])
                for one in (self.first, self.second)
            )
            chance = self.chance.flat[cells][:, None]
            yield (
                np.hstack([side.at(_SCORES) for side in sides]),
                np.hstack([(1 - chance) * _WEIGHTS, chance * _WEIGHTS]),
            )


def find_regimes(output: FittedOutput, like: Regimes | None) -> Regimes | None:
    """None unless the runs lie in two clusters that the inputs do not tell apart.

    The regimes come in the order that best matches `like`, another output's.
    """
    runs = output.runs
    if not runs.linked or (is_second := _clusters(runs)) is None:
        return None
    if (
        like is not None
        and len(like.is_second) == len(is_second)
        and np.mean(like.is_second == is_second) < 0.5
    ):
        is_second = ~is_second
    shares, _, counts = merge_replicates(
        runs.design, is_second[:, None].astype(float), runs.weights
    )
    U, weights = output.inputs.to_unit(runs.points[np.unique(runs.design)]), 1 / counts[:, 0]
    if len(U) > MOST_DESIGNS // 2:
        U, shares, weights = (table[: MOST_DESIGNS // 2] for table in (U, shares, weights))
    settings = ComponentSettings("matern52", None, output.inputs.n_levels > 0, (1,))
    share, errors = fit_components(
        U, np.zeros(1), shares, weights / weights.mean(), np.ones(1), settings
    )
    # Without replicates, a sharp boundary between the regimes also leaves some of them open.
    open_share = np.mean(shares * (1 - shares)) if counts.max() > 1 else np.mean(errors**2) / 2
    if open_share < _BY_CHANCE * is_second.var():
        return None

    def member(rows: Bools) -> FittedOutput:
        own = runs.select(rows)
        return replace(
            output,
            runs=own,
            surface=output.learner.fit(own.linked_by(output.link)),
            fold_learners=(),
        )

    return Regimes((member(~is_second), member(is_second)), share, is_second)


def _clusters(runs: Runs) -> Bools | None:
    """Split the runs by their mean value or its logarithm, where that leaves a valley."""
    if len(runs.values) < 4 * _FEWEST_RUNS:
        return None
    means = np.nanmean(runs.values, axis=1)
    for scores in (
        (means, np.log(means + means.max() / 1000)) if means.min() >= 0 < means.max() else (means,)
    ):
        ordered = np.sort(scores) - scores.mean()
        n_low = np.arange(1, len(ordered))
        # Otsu's threshold leaves the most variance between the two sides.
        cut = 1 + np.argmax(np.cumsum(ordered)[:-1] ** 2 / (n_low * n_low[::-1]))
        low, high, fewer = (
            np.median(ordered[:cut]),
            np.median(ordered[cut:]),
            min(cut, len(ordered) - cut),
        )
        between = np.sum(np.abs(ordered - (low + high) / 2) < (high - low) / 8)
        if fewer >= _FEWEST_RUNS and high > low and between <= _VALLEY * fewer:
            return scores - scores.mean() >= ordered[cut]
    return None
