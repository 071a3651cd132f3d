"""Choose a batch greedily: each run is taken as made before the next is chosen."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, stdtr

from .._study.scores import Proposal, from_scores
from .._utils.typing import Floats
from ._belief import Belief, Target
from ._space import Space

_N_CANDIDATES = 1024
_N_SCREENED = 16_384
_APART = 0.25  # of an even design's spacing, within a batch
_REPLICATE_PREFERENCE = 1.25  # a replicate also shows the noise
_EXPLORING = 4  # one run in so many looks for a region that the model knows nothing of


def for_accuracy(target: Target, space: Space, n_runs: int) -> Floats:
    """The runs that most lower the mean square error under the law (Cohn 1996)."""
    sample = space.sample(max(_N_CANDIDATES, 2 * n_runs))
    X, allowed = _with_replicates(target, space, sample)
    belief, weights = (
        _belief(target, X),
        np.pad(space.may_succeed(sample).astype(float), (0, len(X) - len(sample))),
    )

    def score(chosen: list[int]) -> Floats:
        # To a smooth model many runs are worth the same, and of those the far ones are the safer.
        apart = space.distances(X, X[chosen]) / _spacing(space, n_runs) if chosen else 1
        return belief.reductions(weights) * (1 + np.minimum(apart, 1))

    return _choose(space, X, allowed, belief, n_runs, score)


def for_minimum(target: Target, space: Space, n_runs: int, sign: float) -> Floats:
    """The runs of most expected improvement (Jones et al. 1998), among ever closer candidates."""
    at_runs = sign * target.mean(space.runs)
    X = np.vstack(
        [
            space.sample(_N_SCREENED // 4),
            space.near(space.runs[np.argsort(at_runs)[:4]], _N_SCREENED // 8, 0.3),
        ]
    )
    for closer in (0.1, 0.02, None):
        X = X[space.may_succeed(X)]
        mean = sign * target.mean(X)
        gain = _log_improvement(at_runs.min() - mean, np.sqrt(target.variance(X)))
        if closer:
            leaders = np.vstack(
                [X[np.argsort(-gain)[:8]], X[np.argsort(mean)[:2]].repeat(2, axis=0)]
            )
            X = np.vstack([X, space.near(leaders, _N_CANDIDATES, closer)])
    ranked, size = np.argsort(-gain), max(_N_CANDIDATES // 2, n_runs)
    sample = X[
        np.unique(np.concatenate([ranked[: size // 2], ranked[: 8 * size : 8], [mean.argmin()]]))
    ]
    X, allowed = _with_replicates(target, space, sample)
    mean, belief = sign * target.mean(X), _belief(target, X, with_refits=False)

    def score(chosen: list[int]) -> Floats:
        best = min(at_runs.min(), mean[chosen].min(initial=np.inf))
        # The model's own minimum is tried now and then: its far errors overstate the doubt there.
        if (len(space.runs) + len(chosen)) % _EXPLORING == 0 and mean.min() < best:
            return np.exp((mean.min() - mean) / (best - mean.min()))
        gain = _log_improvement(best - mean, np.sqrt(belief.variance))
        return np.exp(gain - gain.max())

    return _choose(space, X, allowed, belief, n_runs, score)


def for_threshold(target: Target, space: Space, n_runs: int, threshold: float) -> Floats:
    """The runs that most lower the mass on the threshold's wrong side (Bect et al. 2012)."""
    scores, weights = Proposal.wide(space.n_varying).sample(_N_SCREENED, space.rng)
    sample = from_scores(space.law, scores)
    margin, variance = target.mean(sample) - threshold, _variance(target, sample)
    rarer = (margin > 0) == (weights @ (margin > 0) < 0.5)
    # Student's tails, since a model that has not met a region is surer than it should be.
    doubt = (
        weights * stdtr(5, -np.abs(margin) / np.sqrt(variance + 1e-300)) * space.may_succeed(sample)
    )
    chance = np.sqrt(doubt + 1e-300)
    kept = space.rng.choice(
        len(sample), max(_N_CANDIDATES, 2 * n_runs), replace=False, p=chance / chance.sum()
    )
    X, allowed = _with_replicates(target, space, sample[kept])
    belief = _belief(target, X)
    stake = np.pad(chance[kept], (0, len(X) - len(kept))) / belief.variance

    # A second region that matters holds some share of the probability, so it reaches into the bulk
    # of the law that leaves out less than that.
    by_radius = np.argsort(-np.sum(scores**2, axis=1))
    reach = by_radius[np.cumsum(weights[by_radius]) > max(weights @ rarer, 1e-4)]
    open_ = sample[reach[~rarer[reach] & space.is_new(sample[reach])]]
    n_exploring = (
        int(np.sum((len(space.runs) + np.arange(n_runs)) % _EXPLORING == _EXPLORING - 1))
        if len(open_) >= n_runs
        else 0
    )
    chosen = _choose(
        space, X, allowed, belief, n_runs - n_exploring, lambda _: belief.reductions(stake)
    )
    for _ in range(n_exploring):
        chosen = np.vstack(
            [
                chosen,
                open_[
                    space.distances(open_, np.vstack([space.runs, space.failed, chosen])).argmax()
                ],
            ]
        )
    return chosen


def _with_replicates(target: Target, space: Space, sample: Floats) -> tuple[Floats, Floats]:
    """The candidates, with the runs if those are noisy; and what multiplies each one's score."""
    allowed = space.is_new(sample).astype(float)
    runs = space.runs[space.rng.permutation(len(space.runs))[:256]]
    inside = (
        (runs >= [law.nodes[0] for law in space.law.marginals])
        & (runs <= [law.nodes[-1] for law in space.law.marginals])
    ).all(axis=1)
    is_noisy = any(
        output.errors.replicates.exist for output in target.posterior.validated().outputs
    )
    if is_noisy or target.variance(runs, of_noise=True).mean() > 2 * target.variance(runs).mean():
        return np.vstack([sample, runs[inside]]), np.append(
            allowed, np.full(inside.sum(), _REPLICATE_PREFERENCE)
        )
    return sample, allowed


def _variance(target: Target, X: Floats) -> Floats:
    """The refits disagree at a local feature, where a stationary kernel sees nothing special."""
    return (target.variance(X) + target.disagreement(X)) / 2


def _belief(target: Target, X: Floats, with_refits: bool = True) -> Belief:
    deviation = np.sqrt(_variance(target, X) if with_refits else target.variance(X))
    return Belief(
        target.correlation(X) * deviation * deviation[:, None], target.variance(X, of_noise=True)
    )


def _choose(
    space: Space,
    X: Floats,
    allowed: Floats,
    belief: Belief,
    n_runs: int,
    score: Callable[[list[int]], Floats],
) -> Floats:
    chosen: list[int] = []
    radius = _APART * _spacing(space, n_runs)
    for _ in range(n_runs):
        if not allowed.any():
            raise ValueError(f"The law leaves only {len(chosen)} new points to run, not {n_runs}.")
        best = int(np.argmax(np.where(allowed > 0, score(chosen) * allowed, -np.inf)))
        chosen.append(best)
        belief.condition(best)
        allowed[best] *= allowed[best] > 1  # only a replicate may come again
        allowed[(space.distances(X, X[[best]]) < radius) & (allowed <= 1)] *= 1e-9
    return X[chosen]


def _spacing(space: Space, n_runs: int) -> float:
    """Of an even design with these runs added, in the inputs' deviations."""
    return 12**0.5 * (len(space.runs) + n_runs) ** (-1 / max(space.n_varying, 1))


def _log_improvement(gap: Floats, deviation: Floats) -> Floats:
    """The logarithm of the expected improvement, which does not underflow."""
    z = np.clip(gap / (deviation + 1e-300), -1e6, 1e6)
    near = np.maximum(z, -6)
    scaled = np.log(near * ndtr(near) + np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi))
    return np.log(deviation + 1e-300) + scaled - (np.minimum(z, -6) ** 2 - 36) / 2
