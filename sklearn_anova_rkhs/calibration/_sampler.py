"""emcee's walkers, brought from the prior to the posterior by tempering, which keeps every mode.

All parameters are standard normal under the prior.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from .._study.scores import normal_scores
from .._utils.typing import Floats, Ints
from ._likelihood import Likelihood

_KEPT_SHARE = 0.3  # of the walkers' effective number, at each rise in temperature
_MOST_STAGES = 100
_N_COMPONENTS = 4
_DOF = 6


@dataclass(frozen=True)
class Walkers:
    positions: Floats  # (walkers, parameters)
    values: Floats  # the log likelihood or the score at each

    def take(self, which: Ints) -> "Walkers":
        return Walkers(self.positions[which], self.values[which])


def move(
    walkers: Walkers,
    evaluate: Callable[[Floats], Floats],
    weigh: Callable[[Floats], Floats],
    n_steps: int,
    rng: Generator,
) -> tuple[list[Walkers], float]:
    """Steps of a chain whose log density is that of the prior plus ``weigh(evaluate(positions))``.

    Also returns the share of the walkers that moved at all.
    """
    import emcee

    def log_density(positions: Floats) -> Floats:
        values = evaluate(positions)
        return np.column_stack([weigh(values) - np.sum(positions**2, axis=1) / 2, values])

    start = weigh(walkers.values) - np.sum(walkers.positions**2, axis=1) / 2
    seed = np.random.RandomState(rng.integers(2**31)).get_state()
    state = emcee.State(walkers.positions, start, walkers.values.copy(), seed, copy=True)
    mixture, steps = _MixtureProposal(walkers.positions, rng), []
    for step in range(n_steps):
        # Jumps from the mixture cross between modes; local steps mend what the mixture misses.
        proposal = mixture.nearby if step % 3 == 2 else mixture.afresh
        sampler = emcee.EnsembleSampler(
            *walkers.positions.shape,
            log_density,
            moves=emcee.moves.MHMove(proposal),
            vectorize=True,
        )
        state = sampler.run_mcmc(state, 1, store=False, skip_initial_state_check=True)
        steps.append(Walkers(state.coords.copy(), state.blobs.copy()))
    return steps, float(np.mean((steps[-1].positions != walkers.positions).any(axis=1)))


class _MixtureProposal:
    """Student laws about the clusters of the walkers, with emcee's signature for a proposal."""

    def __init__(self, positions: Floats, rng: Generator) -> None:
        d = positions.shape[1]
        spread = positions.std(axis=0) + 1e-12
        size = int(np.clip(len(np.unique(positions[:, 0])) // (6 * d), 1, _N_COMPONENTS))
        with warnings.catch_warnings(action="ignore"):  # of convergence, which need not be close
            fit = GaussianMixture(
                size,
                max_iter=15,
                tol=1e-2,
                init_params="k-means++",
                random_state=int(rng.integers(2**31)),
            ).fit(positions / spread)
        self._rng, self._shares, self._means = (
            rng,
            0.8 * fit.weights_ + 0.2 / size,
            fit.means_ * spread,
        )
        self._roots = np.linalg.cholesky(fit.covariances_) * spread[:, None]
        self._whiten = np.linalg.inv(self._roots)

    def afresh(self, positions: Floats, _: Any) -> tuple[Floats, Floats]:
        component = self._rng.choice(len(self._shares), len(positions), p=self._shares)
        stretch = np.sqrt(_DOF / self._rng.chisquare(_DOF, (len(positions), 1)))
        new = self._means[component] + stretch * self._steps(component)
        return new, self._log_density(positions) - self._log_density(new)

    def nearby(self, positions: Floats, _: Any) -> tuple[Floats, Floats]:
        component = self._rng.choice(len(self._shares), len(positions), p=self._shares)
        size = (
            2.4
            / np.sqrt(positions.shape[1])
            * 10 ** self._rng.uniform(-0.7, 0, (len(positions), 1))
        )
        return positions + size * self._steps(component), np.zeros(len(positions))

    def _steps(self, component: Ints) -> Floats:
        return (
            self._roots[component]
            @ self._rng.standard_normal((len(component), self._means.shape[1], 1))
        )[..., 0]

    def _log_density(self, positions: Floats) -> Floats:
        squares = np.sum(
            ((positions - self._means[:, None]) @ self._whiten.swapaxes(1, 2)) ** 2, axis=2
        )
        heights = np.log(self._shares) + np.log(self._whiten.diagonal(0, 1, 2)).sum(axis=1)
        return np.logaddexp.reduce(
            heights[:, None] - (_DOF + positions.shape[1]) / 2 * np.log1p(squares / _DOF), axis=0
        )


def refresh(
    walkers: Walkers,
    evaluate: Callable[[Floats], Floats],
    weigh: Callable[[Floats], Floats],
    rng: Generator,
) -> Walkers:
    """Move resampled walkers until few of them are still copies."""
    still = 1.0
    for _ in range(5):
        steps, moved = move(walkers, evaluate, weigh, 3, rng)
        walkers, still = steps[-1], still * (1 - moved)
        if still < 0.35:
            break
    return walkers


def temper(likelihood: Likelihood, n_walkers: int, rng: Generator) -> Walkers:
    """Sequential Monte Carlo (Del Moral et al. 2006), from more prior points than walkers."""
    positions = normal_scores(4 * n_walkers, likelihood.n_parameters, rng)
    walkers, power = Walkers(positions, likelihood(positions)), 0.0
    for stage in range(_MOST_STAGES):
        values = np.maximum(walkers.values - walkers.values.max(), -1e300)

        def surplus(log_rise: float, values: Floats = values) -> float:
            return 1 / np.sum(softmax(np.exp(log_rise) * values) ** 2) - min(
                _KEPT_SHARE * n_walkers, np.sum(values > -1e300) / 2
            )

        most = np.log(1 - power)
        is_last = surplus(most) >= 0
        rise = 1 - power if is_last else np.exp(brentq(surplus, -200, most, xtol=0.01))
        power += rise
        even = (np.arange(n_walkers) + rng.random()) / n_walkers
        walkers = walkers.take(
            np.minimum(np.searchsorted(softmax(rise * values).cumsum(), even), len(values) - 1)
        )
        if likelihood.emulator.subject.posterior is not None and (is_last or stage % 3 == 2):
            likelihood.focus(walkers.positions)
            walkers = Walkers(walkers.positions, likelihood(walkers.positions))
        walkers = refresh(walkers, likelihood, partial(np.multiply, power), rng)
        if is_last:
            break
    return walkers


def convergence(chain: Floats) -> tuple[Floats, Floats]:
    """The effective draws and the split R-hat of each column of (steps, walkers, columns).

    Short chains always differ, so R-hat compares groups of walkers (Margossian et al. 2024).
    """
    n_steps, n_walkers, _ = chain.shape
    variance = chain.var(axis=(0, 1)) + 1e-300
    # Walkers are independent, so the spread of their means measures the correlation along them.
    effective = n_walkers * np.clip(
        variance / (chain.mean(axis=0).var(axis=0) + 1e-300), 1, n_steps
    )
    groups = chain[: n_steps // 2 * 2].reshape(2, n_steps // 2, 4, n_walkers // 4, -1)
    return effective, np.sqrt(
        1
        + groups.mean(axis=(1, 3)).var(axis=(0, 1), ddof=1)
        / (groups.var(axis=(1, 3)).mean(axis=(0, 1)) + 1e-300)
    )
