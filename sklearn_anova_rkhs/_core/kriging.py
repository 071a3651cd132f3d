"""Ordinary kriging of many columns that share a kernel, from one eigendecomposition."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from .._utils.arrays import square_root
from .._utils.typing import Bools, Floats, Ints
from .kernel_search import JITTER, profiled_loss
from .kernels import ProductKernel

_RATIOS = np.exp(np.arange(-24, 12.1, 0.25))


@dataclass(frozen=True)
class Kriging:
    """Column k is a constant plus a process of covariance signal_k R + noise_k diag(pattern).

    `contrasts` W sum to zero and make both parts diagonal: W' R W = diag(spectrum) and
    W' diag(pattern) W = I. So the constant drops out, as generalised least squares has it.
    """

    kernel: ProductKernel
    points: Floats  # (n, inputs)
    pattern: Floats  # (n,)
    contrasts: Floats  # (n, n - 1)
    spectrum: Floats  # (n - 1,)
    mean_correlation: Floats  # (n,) of each point with the weighted mean of the points
    level: Floats  # (q,) weighted mean of each column
    rotated: Floats  # (n - 1, q) W' values
    signal: Floats  # (q,)
    noise: Floats  # (q,)
    loss: Floats  # (q,) minus the restricted log-likelihood, comparable between kernels
    noise_loss: Floats  # (q,) the same for noise alone

    def select(self, kept: Bools | Ints) -> "Kriging":
        """The model of some of the columns."""
        names = ("level", "rotated", "signal", "noise", "loss", "noise_loss")
        return replace(self, **{name: getattr(self, name)[..., kept] for name in names})

    @cached_property
    def coef(self) -> Floats:
        """(n, q): the mean at u is ``kernel(u, points) @ coef`` plus a constant."""
        return self.contrasts @ (self.rotated * self._precision * self.signal)

    def mean(self, U: Floats) -> Floats:
        return self.level + (self.kernel(U, self.points) - self.mean_correlation) @ self.coef

    def variance(self, U: Floats) -> Floats:
        cross = self.kernel(U, self.points)
        shared = cross @ _mean_weights(self.pattern)
        explained = (cross - self.mean_correlation) @ self.contrasts
        prior = np.outer(1 - 2 * shared, self.signal) + self._level_variance
        return np.maximum(prior - explained**2 @ self._precision * self.signal**2, 0)

    def draw_errors(self, U: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
        """(n_draws, len(U), q) joint draws of the process about its posterior mean."""
        n, q = len(self.points), len(self.signal)
        both = np.vstack([self.points, U])
        root = square_root(self.kernel(both, both))
        cross = (self.kernel(U, self.points) - self.mean_correlation) @ self.contrasts
        weights, precision = _mean_weights(self.pattern), self._precision
        draws = np.empty((n_draws, len(U), q))
        for k in range(q):  # the error made in kriging a draw from the prior
            truth = rng.standard_normal((n_draws, root.shape[1])) @ root.T * self.signal[k] ** 0.5
            data = truth[:, :n] + rng.normal(0, (self.noise[k] * self.pattern) ** 0.5, (n_draws, n))
            guess = (data @ self.contrasts * precision[:, k] * self.signal[k]) @ cross.T
            draws[..., k] = truth[:, n:] - guess - (data @ weights)[:, None]
        return draws

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Each value's error when the others predict it, and that error's variance."""
        variance = 1 / (self.contrasts**2 @ self._precision)
        return self.contrasts @ (self.rotated * self._precision) * variance, variance

    @property
    def _precision(self) -> Floats:
        return 1 / (np.outer(self.spectrum, self.signal) + self.noise)

    @property
    def _level_variance(self) -> Floats:
        weights = _mean_weights(self.pattern)
        return self.signal * (weights @ self.mean_correlation) + self.noise * (
            weights**2 @ self.pattern
        )


def fit_kriging(
    kernel: ProductKernel, points: Floats, noise: Floats, values: Floats, fixed_ratio: bool
) -> Kriging:
    """Give each column its most likely variance and, unless fixed, its own multiple of `noise`."""
    pattern = noise / noise.mean()
    matrix = kernel(points, points)
    weights = _mean_weights(pattern)
    mean_correlation = matrix @ weights
    # Centring leaves the constant as an eigenvector; taking 1 off puts it first, to be dropped.
    matrix -= mean_correlation
    matrix -= (mean_correlation - weights @ mean_correlation + 1)[:, None]
    whiten = pattern**-0.5
    matrix *= whiten
    matrix *= whiten[:, None]
    spectrum, vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
    spectrum, contrasts = np.maximum(spectrum[1:], 0), vectors[:, 1:] * whiten[:, None]
    rotated = contrasts.T @ values

    ratios = np.array([noise.mean()]) if fixed_ratio else _RATIOS[_RATIOS >= JITTER]
    variances = spectrum + ratios[:, None]
    signals = (1 / variances) @ rotated**2 / len(spectrum)
    log_det = np.log(pattern).sum() + np.log(np.mean(1 / pattern))
    losses = profiled_loss(log_det + np.log(variances).sum(axis=1)[:, None], signals, len(spectrum))
    best, each = losses.argmin(axis=0), np.arange(values.shape[1])
    return Kriging(
        kernel=kernel,
        points=points,
        pattern=pattern,
        contrasts=contrasts,
        spectrum=spectrum,
        mean_correlation=mean_correlation,
        level=weights @ values,
        rotated=rotated,
        signal=signals[best, each],
        noise=signals[best, each] * ratios[best],
        loss=losses[best, each],
        noise_loss=profiled_loss(log_det, np.mean(rotated**2, axis=0), len(spectrum)),
    )


def _mean_weights(pattern: Floats) -> Floats:
    return 1 / pattern / np.sum(1 / pattern)
