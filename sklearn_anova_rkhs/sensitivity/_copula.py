"""A joint law fitted to draws, from which some inputs can be drawn given the others.

The marginals are the draws' own. Their normal scores follow a mixture of normal laws, with as many
components as the Bayesian information criterion asks for: one is the Gaussian copula.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri, softmax
from sklearn.mixture import GaussianMixture

from .._data.laws import JointLaw
from .._utils.typing import Floats, Ints

_MOST_FITTED = 4000
_SIZES = (2, 3, 5, 8, 12)
_RIDGE = 1e-6


@dataclass(frozen=True)
class NormalMixture:
    shares: Floats  # (components,)
    means: Floats  # (components, inputs)
    covariances: Floats

    @classmethod
    def of(cls, scores: Floats, memberships: Floats) -> "NormalMixture":
        mass = memberships.sum(axis=0) + 1e-12
        means = memberships.T @ scores / mass[:, None]
        covariances = np.array(
            [
                (scores - mean).T * own @ (scores - mean)
                for mean, own in zip(means, memberships.T, strict=True)
            ]
        )
        return cls(
            mass / mass.sum(),
            means,
            covariances / mass[:, None, None] + _RIDGE * np.eye(scores.shape[1]),
        )

    def paths(self, orders: Ints, normals: Floats, levels: Floats, cuts: Ints) -> Floats:
        """(orders, 1 + cuts, rows, inputs): a draw, then others that share its first `cuts` inputs.

        `normals` is (orders, 2, rows, inputs), and `levels` is (orders, 2, rows).
        """
        n_inputs = orders.shape[1]
        means = self.means[:, orders].swapaxes(0, 1)[:, :, None]
        roots = np.linalg.cholesky(
            self.covariances[:, orders[:, :, None], orders[:, None]].swapaxes(0, 1)
        )

        def pick(white: Floats, log_shares: Floats, level: Floats) -> Floats:
            component = (softmax(log_shares, axis=1).cumsum(axis=1)[:, :-1] < level[:, None]).sum(
                axis=1
            )
            return np.take_along_axis(
                means + white @ roots.swapaxes(2, 3), component[:, None, :, None], axis=1
            )[:, 0]

        prior = np.log(self.shares)[None, :, None]
        first = pick(normals[:, :1], prior, levels[:, 0])
        white = (first[:, None] - means) @ np.linalg.inv(roots).swapaxes(2, 3)
        evidence = -(white**2) / 2 - np.log(roots.diagonal(0, 2, 3))[:, :, None]
        found = [first]
        for cut in cuts.T:
            kept = (np.arange(n_inputs) < cut[:, None])[:, None, None]
            mixed = pick(
                np.where(kept, white, normals[:, 1:]),
                prior + np.sum(evidence * kept, axis=3),
                levels[:, 1],
            )
            found.append(np.where(kept[:, 0], first, mixed))
        return np.take_along_axis(
            np.stack(found, axis=1), orders.argsort(axis=1)[:, None, None], axis=3
        )


def fit_copulas(law: JointLaw, n_versions: int, rng: Generator) -> list[NormalMixture]:
    """The law of the scores of the inputs that vary, then its refits to resampled draws."""
    n_inputs = int(law.varies.sum())
    if law.draws is None:
        return [
            NormalMixture(np.ones(1), np.zeros((1, n_inputs)), np.eye(n_inputs)[None])
        ] * n_versions
    draws = law.draws[:, law.varies]
    given = np.flatnonzero(~np.isnan(draws[0]))
    if len(draws) < 5 * len(given):
        raise ValueError(
            f"{len(draws)} draws cannot show how {len(given)} inputs depend on one another. Give "
            f"at least {5 * len(given)}."
        )
    # Equal values take their ranks at random, which keeps a discrete input's law.
    draws = rng.permutation(draws[:, given])
    ranks = [np.lexsort([rng.random(len(x)), x]).argsort() for x in draws.T]
    scores = ndtri((np.transpose(ranks) + 0.5) / len(draws))

    some = scores[:_MOST_FITTED]
    with warnings.catch_warnings(action="ignore"):  # of convergence, which need not be close
        best = GaussianMixture(1, random_state=0).fit(some)
        for size in (size for size in _SIZES if size * 5 * len(given) <= len(some)):
            if (trial := GaussianMixture(size, random_state=0, tol=1e-2 / 3).fit(some)).bic(
                some
            ) >= best.bic(some):
                break
            best = trial
    memberships, versions = best.predict_proba(scores), []
    for k in range(n_versions):
        own = NormalMixture.of(
            scores, memberships * (rng.exponential(size=(len(scores), 1)) if k else 1)
        )
        means, covariances = (
            np.zeros((len(own.shares), n_inputs)),
            np.tile(np.eye(n_inputs), (len(own.shares), 1, 1)),
        )
        means[:, given], covariances[:, given[:, None], given] = own.means, own.covariances
        versions.append(NormalMixture(own.shares, means, covariances))
    return versions
