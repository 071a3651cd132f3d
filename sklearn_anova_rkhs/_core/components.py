"""Curves as a trend plus temporal components, each a Gaussian process over the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd
from sklearn.utils.extmath import randomized_svd

from .._utils.arrays import is_constant
from .._utils.interpolation import at_times, linear_at_times
from .._utils.typing import Bools, Floats, Ints
from .kernel_descent import KernelTargets
from .kernel_search import search_covariance
from .kernels import ProductKernel
from .kriging import KernelExpansion, Kriging, fit_kriging

_MOST_COMPONENTS = 64
_SIGNAL_PRICE = 3.0  # the log-likelihood by which a component must beat pure noise
_WEIGHT_FLOOR = 0.1  # so that a few quiet design points do not decide the components alone
_MOST_SMOOTHED = 2000


@dataclass(frozen=True)
class ComponentSettings:
    kernel: str
    mu: float | None
    nominal: Bools  # (inputs,)
    group_sizes: Sequence[int]  # of the runs of leading components that each get a kernel
    # Unlike a variance, a response has smoothed curves, and its lone component is signal.
    is_response: bool = False
    start: ProductKernel | None = None


@dataclass(frozen=True)
class ComponentSurface:
    """trend(t) + sum_k loading_k(t) score_k(u). Components that are only noise have no score."""

    grid: Floats
    trend: Floats  # (T,)
    trend_variance: Floats  # (T,) owed to the components that are only noise
    groups: list[Kriging]
    loadings: list[Floats]  # (components of the group, T)
    noise_variance: Floats  # (T,)

    def mean(self, U: Floats, times: Floats, rival: bool = False) -> Floats:
        mean = np.tile(at_times(self.grid, self.trend, times, rival), (len(U), 1))
        for group, loadings in zip(self.groups, self.loadings, strict=True):
            mean += group.mean(U) @ at_times(self.grid, loadings, times, rival)
        return mean

    def variance(self, U: Floats, times: Floats) -> Floats:
        variance = self._shared_variance(U, times)
        for group, loadings in zip(self.groups, self.loadings, strict=True):
            variance += group.variance(U) @ at_times(self.grid, loadings, times) ** 2
        return variance

    def noise(self, times: Floats) -> Floats:
        return linear_at_times(self.grid, self.noise_variance, times)

    def covariance(self, U: Floats) -> Floats:
        covariance = np.full((len(U), len(U)), self.trend_variance.mean())
        for group, loadings in zip(self.groups, self.loadings, strict=True):
            covariance += group.covariance(U, np.mean(loadings**2, axis=1))
        return covariance

    def expansions(self, times: Floats) -> list[KernelExpansion]:
        return [
            KernelExpansion(
                group.kernel, group.points, group.coef, at_times(self.grid, curves, times)
            )
            for group, curves in zip(self.groups, self.loadings, strict=True)
        ]

    def _shared_variance(self, U: Floats, times: Floats) -> Floats:
        variance = np.tile(linear_at_times(self.grid, self.trend_variance, times), (len(U), 1))
        if not np.isin(times, self.grid).all():
            variance += (self.mean(U, times) - self.mean(U, times, rival=True)) ** 2
        return variance


def fit_components(
    points: Floats,
    grid: Floats,
    table: Floats,
    weights: Floats,
    scale: Floats,
    settings: ComponentSettings,
) -> tuple[ComponentSurface, Floats]:
    """Fit a complete (n, T) table, with the principal components of ``table / scale``.

    `weights` are the relative noise variances of the rows, or zeros if they have no replicates.
    Also returns each row's error when it is left out, with the kernels held.
    """
    n = len(points)
    trust = 1 / (weights + _WEIGHT_FLOOR)
    trust = trust[:, None] / trust.mean()
    trend = table[0] + (trust * (table - table[0])).mean(axis=0)
    centred = np.where(is_constant(table), 0, table - trend)
    scores = _principal_scores(centred / scale * trust**0.5, settings.mu is not None) / trust**0.5
    groups, columns = _fit_groups(points, scores, weights, settings)
    loadings = [(trust * scores[:, kept]).T @ centred / n for kept in columns]

    # The loadings are a regression on the scores, which a left-out point must not help.
    rest, leverage = centred.copy(), trust / n
    for kept, curves in zip(columns, loadings, strict=True):
        rest -= scores[:, kept] @ curves
        leverage += trust * (scores[:, kept] ** 2).sum(axis=1, keepdims=True) / n
    slack = np.maximum(1 - leverage, 0.2)
    rest_variance = (rest**2).sum(axis=0) / slack.sum()
    errors = rest / slack
    noise = rest_variance.copy()
    for group, curves in zip(groups, loadings, strict=True):
        errors += group.leave_one_out() @ curves
        noise += group.noise @ curves**2
    shapes = [trend[None], *loadings]
    trend, *loadings = _smooth(grid, shapes, rest) if settings.is_response else shapes
    surface = ComponentSurface(grid, trend[0], rest_variance / n, groups, loadings, noise)
    return surface, errors


def _principal_scores(table: Floats, keep_all: bool) -> Floats:
    """(n, components) orthogonal scores of unit variance."""
    if keep_all or min(table.shape) <= 5 * _MOST_COMPONENTS:
        left, sizes, _ = svd(table, full_matrices=False)
    else:
        left, sizes, _ = randomized_svd(table, _MOST_COMPONENTS, random_state=0)
    rank = np.sum(sizes > 1e-6 * sizes[0]) if len(table) > 2 else 0
    return left[:, : rank if keep_all else min(rank, _MOST_COMPONENTS)] * np.sqrt(len(table))


def _fit_groups(
    points: Floats, scores: Floats, weights: Floats, settings: ComponentSettings
) -> tuple[list[Kriging], list[Ints]]:
    """Find a kernel for each run of leading scores; then let every score take the likeliest."""
    fixed, fits, start = settings.mu is not None, [], 0
    lone = settings.is_response and scores.shape[1] == 1
    for size in settings.group_sizes:
        if start >= scores.shape[1]:
            break
        leading = scores[:, start : start + size]
        start += size
        found = search_covariance(
            KernelTargets(
                points,
                leading,
                weights,
                settings.mu,
                settings.kernel == "auto",
                settings.nominal,
                lone,
                # A variance is seen through much noise, which a close search would fit.
                1.0 if settings.is_response else 3.0,
            ),
            settings.kernel,
            settings.start,
        )
        if len(found.kernel.inputs):
            fits.append(
                fit_kriging(found.kernel, points, found.noise(weights), scores, fixed, lone)
            )
    if not fits:
        return [], []
    pure_noise = np.min([fit.noise_loss for fit in fits], axis=0) - _SIGNAL_PRICE
    losses = [pure_noise + (np.inf if fixed or lone else 0), *(fit.loss for fit in fits)]
    choice = np.argmin(losses, axis=0) - 1
    used = np.unique(choice[choice >= 0])
    return [fits[g].select(choice == g) for g in used], [np.flatnonzero(choice == g) for g in used]


def _smooth(grid: Floats, curves: list[Floats], rest: Floats) -> list[Floats]:
    """Take out of the curves the jitter that noise leaves, and never more than that."""
    if not 8 <= len(grid) <= _MOST_SMOOTHED or not rest.any():
        return curves
    # A value's variance less its covariance with its neighbours is the part that does not persist.
    rough = np.abs((rest[:, 1:-1] * (2 * rest[:, 1:-1] - rest[:, 2:] - rest[:, :-2])).mean(0) / 2)
    jitter = np.minimum(np.pad(rough, 1, mode="edge"), (rest**2).mean(axis=0)) / len(rest)
    stacked = np.vstack(curves)
    unit = ((grid - grid[0]) / (grid[-1] - grid[0]))[:, None]
    kernel = ProductKernel.plain("matern52", np.array([0]), np.array([0.3]))
    centred = stacked - stacked[:, :1]
    moves = np.ptp(centred, axis=1) > 1e-12 * np.abs(stacked).max(axis=1)
    if not moves.any() or not jitter.mean() > 1e-200:
        return curves
    noise = np.maximum(jitter, 1e-4 * jitter.mean())
    fit = fit_kriging(kernel, unit, noise, centred[moves].T, fixed_ratio=False)
    bound = 3 * np.sqrt(jitter)
    stacked[moves] += np.clip(fit.mean(unit).T - centred[moves], -bound, bound)
    return np.split(stacked, np.cumsum([len(part) for part in curves])[:-1])
