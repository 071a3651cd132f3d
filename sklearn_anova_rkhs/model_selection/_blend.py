"""Race the candidates on the folds, and blend those that come close to the best."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed
from scipy.optimize import nnls

from .._core.folds import Fold, Folds
from .._core.held_out import Refit
from .._core.output import FittedOutput
from .._core.product_form import ProductSum, add_product_sums
from .._core.program import Program
from .._core.queries import at_cells
from .._data.cells import summarise
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._data.transforms import Link
from .._utils.interpolation import linear_at_times
from .._utils.threads import Workers
from .._utils.typing import Floats
from ._members import Candidates, Member

_FIRST_FOLDS = 2
_HOPELESS = 4.0  # times the best error on the first folds
_FEWEST_TO_JUDGE = 20  # held-out points
_RIDGE = 0.3  # spreads the weight among candidates that the folds cannot tell apart
_LEAST_WEIGHT = 0.04


@dataclass(frozen=True)
class BlendSurface:
    """A weighted mean of members, in the output's own units."""

    members: list[Member]
    weights: list[float]
    n_inputs: int

    def mean(self, X: Floats, times: Floats) -> Floats:
        return reduce(np.add, (w * member.mean(X, times) for w, member in self._each))

    def variance(self, X: Floats, times: Floats) -> Floats:
        centres = [member.surface.mean(X, times) for member in self.members]
        means = np.array(
            [member.link.back(own) for member, own in zip(self.members, centres, strict=True)]
        )
        within = [
            member.surface.variance(X, times) * member.link.slope(member.link.hold(own)) ** 2
            for member, own in zip(self.members, centres, strict=True)
        ]
        return np.tensordot(
            self.weights, within + (means - np.tensordot(self.weights, means, 1)) ** 2, 1
        )

    def noise(self, times: Floats) -> Floats:
        return reduce(
            np.add,
            (
                w * one.surface.noise(times) * linear_at_times(one.grid, one.gain, times)
                for w, one in self._each
            ),
        )

    def covariance(self, X: Floats) -> Floats:
        return reduce(
            np.add,
            (w * member.gain.mean() * member.surface.covariance(X) for w, member in self._each),
        )

    def product_sum(self, times: Floats) -> ProductSum | None:
        parts = []
        for weight, member in self._each:
            if (
                member.link.kind != "identity"
                or (part := member.surface.product_sum(times)) is None
            ):
                return None
            parts.append(replace(part, loadings=part.loadings * weight * member.link.width))
        return add_product_sums(parts, self.n_inputs, len(times))

    def emit(self, program: Program, times: Floats) -> int:
        target, places = program.reserve(len(times)), np.arange(len(times))
        for weight, member in self._each:
            program.add_linked(
                member.surface.emit(program, times),
                member.link,
                np.full(len(times), weight),
                places,
                target,
            )
        return target

    @property
    def _each(self) -> Iterator[tuple[float, Member]]:
        return zip(self.weights, self.members, strict=True)


@dataclass(frozen=True)
class BlendLearner:
    candidates: Candidates
    weights: dict[str, float]

    def fit(self, runs: Runs) -> BlendSurface:
        return self.blend(self.candidates.fit(runs, list(self.weights)), runs)

    def blend(self, members: dict[str, Member], runs: Runs) -> BlendSurface:
        merged: dict[int, tuple[Member, float]] = {}
        for name, weight in self.weights.items():
            member = members[name]
            merged[id(member)] = member, weight + merged.get(id(member), (member, 0.0))[1]
        chosen, weights = zip(*merged.values(), strict=True)
        return BlendSurface(list(chosen), list(weights), runs.points.shape[1])


@dataclass(frozen=True)
class Trial:
    """The candidates fitted without one fold, and their weighted errors at its cells."""

    members: dict[str, Member]
    errors: dict[str, Floats]


def race(
    runs: Runs,
    link: Link,
    inputs: Inputs,
    folds: Folds,
    candidates: Candidates,
    workers: Workers,
    tick: Callable[[], Any],
) -> tuple[FittedOutput, pd.DataFrame]:
    """The blend, and each candidate's held-out error and weight."""
    fitted, names = runs.linked_by(link), candidates.names
    usable = [
        fold
        for fold in folds.needed
        if all(np.isin(runs.design, side).any() for side in (fold.train, fold.test))
    ]

    def trial(fold: Fold | None, wanted: list[str]) -> Trial:
        members = candidates.fit(
            fitted if fold is None else fitted.select(np.isin(runs.design, fold.train)), wanted
        )
        tick()
        if fold is None:
            return Trial(members, {})
        cells = summarise(fitted.select(np.isin(runs.design, fold.test)))
        means = {
            name: at_cells(one.mean, cells.points, cells.times, cells.seen)
            for name, one in members.items()
        }
        return Trial(
            members,
            {
                name: ((link.hold(mean) - cells.mean) * cells.counts**0.5)[cells.seen]
                for name, mean in means.items()
            },
        )

    trials = workers.run([delayed(trial)(fold, names) for fold in usable[:_FIRST_FOLDS]])
    first = np.mean(_errors(trials, names) ** 2, axis=0) if trials else np.ones(len(names))
    can_judge = sum(len(fold.test) for fold in usable[:_FIRST_FOLDS]) >= _FEWEST_TO_JUDGE
    kept = [
        name
        for name, error in zip(names, first, strict=True)
        if error <= _HOPELESS * first.min() or not can_judge
    ]
    # A clear winner needs its other folds only for its intervals, which can wait.
    later = usable[_FIRST_FOLDS:] if len(kept) > 1 else []
    whole, *more = workers.run([delayed(trial)(fold, kept) for fold in (None, *later)])
    trials += more

    learner = BlendLearner(candidates, _weights(trials, kept))
    output = FittedOutput(runs, link, inputs, folds, learner, learner.blend(whole.members, fitted))
    if len(trials) == len(folds.needed):
        # Each fold is blended by the other folds' weights, so that its error is not flattered.
        others = (trials[:k] + trials[k + 1 :] or trials for k in range(len(trials)))
        output.fold_learners = own = [
            BlendLearner(candidates, _weights(rest, kept)) for rest in others
        ]
        output.refits = [
            Refit(fold, one.blend(found.members, fitted))
            for fold, one, found in zip(usable, own, trials, strict=True)
        ]

    squares = pd.Series(first, names)
    if trials:  # those that fell out keep their ratio to the best on the first folds
        final = pd.Series(np.mean(_errors(trials, kept) ** 2, axis=0), kept)
        squares = final.reindex(names).fillna(
            squares * final[squares.idxmin()] / (squares.min() or 1)
        )
    rmse = (
        np.sqrt(squares / np.mean(output.cells.counts[output.cells.seen])) * link.unit
        if trials
        else squares * np.nan
    )
    n_folds = [len(trials) if name in kept else len(trials) - len(more) for name in names]
    board = pd.DataFrame(
        {
            "rmse": rmse,
            "weight": pd.Series(learner.weights).reindex(names, fill_value=0.0),
            "folds": n_folds,
        }
    )
    return output, board.sort_values("rmse", kind="stable")


def _errors(trials: Sequence[Trial], names: Sequence[str]) -> Floats:
    return np.column_stack(
        [np.concatenate([trial.errors[name] for trial in trials]) for name in names]
    )


def _weights(trials: Sequence[Trial], names: list[str]) -> dict[str, float]:
    """Weights that sum to 1, for the least held-out error under a ridge on each one's own."""
    if not trials:
        return {names[0]: 1.0}
    errors = _errors(trials, names)
    gram = errors.T @ errors
    if not (least := gram.diagonal().min()) > 0:
        return {names[gram.diagonal().argmin()]: 1.0}
    # Copies of one member would share a ridge that is meant for each.
    distinct = np.sort(np.unique(gram.diagonal(), return_index=True)[1])
    distinct = distinct[gram.diagonal()[distinct] < 1e3 * least]
    gram = gram[np.ix_(distinct, distinct)] / least
    root = np.linalg.cholesky(gram + _RIDGE * np.diag(gram.diagonal() ** 2)).T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.append(np.zeros(len(root)), 1))[0]
    weights *= weights >= min(_LEAST_WEIGHT * weights.sum(), weights.max())
    return {names[j]: float(w / weights.sum()) for j, w in zip(distinct, weights, strict=True) if w}
