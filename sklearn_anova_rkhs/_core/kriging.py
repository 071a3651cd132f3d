"""Ordinary kriging of many columns that share a kernel, from one eigendecomposition."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._utils.storage import Rebuilt
from .._utils.typing import Bools, Floats, Ints
from .kernels import ProductKernel
from .likelihood import JITTER, noise_price, profiled_loss

_RATIOS = np.exp(np.arange(-24, 12.1, 0.25))


@dataclass(frozen=True)
class KernelExpansion:
    """A share of a mean response: ``kernel(U, points) @ coef @ loadings`` plus a constant."""

    kernel: ProductKernel
    points: Floats  # (n, inputs)
    coef: Floats  # (n, q)
    loadings: Floats  # (q, times)


@dataclass(frozen=True)
class Contrasts(Rebuilt):
    """Columns W that sum to zero, with W' R W = diag(spectrum) and W' diag(pattern) W = I.

    So the constant drops out, as generalised least squares has it.
    """

    kernel: ProductKernel
    points: Floats  # (n, inputs)
    pattern: Floats  # (n,) the relative variance of each point's noise

    @property
    def mean_weights(self) -> Floats:
        return 1 / self.pattern / np.sum(1 / self.pattern)

    @cached_property
    def decomposition(self) -> tuple[Floats, Floats, Floats]:
        """W, the spectrum, and each point's correlation with the weighted mean of the points."""
        matrix, weights = self.kernel(self.points, self.points), self.mean_weights
        mean_correlation = matrix @ weights
        # Centring leaves the constant as an eigenvector; taking 1 off puts it first, to be dropped.
        matrix -= mean_correlation
        matrix -= (mean_correlation - weights @ mean_correlation + 1)[:, None]
        whiten = self.pattern**-0.5
        matrix *= whiten
        matrix *= whiten[:, None]
        spectrum, vectors = np.linalg.eigh(matrix)
        return vectors[:, 1:] * whiten[:, None], np.maximum(spectrum[1:], 0), mean_correlation


@dataclass(frozen=True)
class Kriging:
    """Column k is a constant plus a process of covariance signal_k R + noise_k diag(pattern)."""

    contrasts: Contrasts
    level: Floats  # (q,) the mean at u is ``kernel(u, points) @ coef + level``
    coef: Floats  # (n, q)
    signal: Floats  # (q,)
    noise: Floats  # (q,)
    loss: Floats  # (q,) minus the restricted log-likelihood, comparable between kernels
    noise_loss: Floats  # (q,) the same for noise alone

    @property
    def kernel(self) -> ProductKernel:
        return self.contrasts.kernel

    @property
    def points(self) -> Floats:
        return self.contrasts.points

    def select(self, kept: Bools | Ints) -> "Kriging":
        """The model of some of the columns."""
        names = ("level", "coef", "signal", "noise", "loss", "noise_loss")
        return replace(self, **{name: getattr(self, name)[..., kept] for name in names})

    def mean(self, U: Floats) -> Floats:
        return self.level + self.kernel(U, self.points) @ self.coef

    def variance(self, U: Floats) -> Floats:
        shared, explained = self._projected(U)
        prior = np.outer(1 - 2 * shared, self.signal) + self._level_variance
        return np.maximum(prior - explained**2 @ self._precision * self.signal**2, 0)

    def covariance(self, U: Floats, weights: Floats) -> Floats:
        """The weighted sum of the columns' covariances between the rows of `U`."""
        shared, explained = self._projected(U)
        prior = (self.kernel(U, U) - shared - shared[:, None]) * (weights @ self.signal)
        explained *= np.sqrt(self._precision @ (weights * self.signal**2))
        return prior + weights @ self._level_variance - explained @ explained.T

    def leave_one_out(self) -> Floats:
        """Each value's error when the others predict it."""
        return self.coef / self.signal / (self.contrasts.decomposition[0] ** 2 @ self._precision)

    def _projected(self, U: Floats) -> tuple[Floats, Floats]:
        vectors, _, mean_correlation = self.contrasts.decomposition
        cross = self.kernel(U, self.points)
        return cross @ self.contrasts.mean_weights, (cross - mean_correlation) @ vectors

    @property
    def _precision(self) -> Floats:
        return 1 / (np.outer(self.contrasts.decomposition[1], self.signal) + self.noise)

    @property
    def _level_variance(self) -> Floats:
        weights, mean_correlation = self.contrasts.mean_weights, self.contrasts.decomposition[2]
        return self.signal * (weights @ mean_correlation) + self.noise * (
            weights**2 @ self.contrasts.pattern
        )


def fit_kriging(
    kernel: ProductKernel,
    points: Floats,
    noise: Floats,
    values: Floats,
    fixed_ratio: bool,
    interpolates: bool = False,
) -> Kriging:
    """Give each column its most likely variance and, unless fixed, its own multiple of `noise`."""
    contrasts = Contrasts(kernel, points, noise / noise.mean())
    vectors, spectrum, mean_correlation = contrasts.decomposition
    rotated, dof = vectors.T @ values, len(spectrum)

    ratios = np.array([noise.mean()]) if fixed_ratio else _RATIOS[_RATIOS >= JITTER]
    variances = spectrum + ratios[:, None]
    signals = (1 / variances) @ rotated**2 / dof
    log_det = np.log(contrasts.pattern).sum() + np.log(np.mean(1 / contrasts.pattern))
    losses = profiled_loss(log_det + np.log(variances).sum(axis=1)[:, None], signals, dof)
    best, each = (
        (losses + interpolates * noise_price(ratios)[:, None]).argmin(axis=0),
        np.arange(values.shape[1]),
    )
    coef = vectors @ (rotated / variances[best].T)
    return Kriging(
        contrasts=contrasts,
        level=contrasts.mean_weights @ values - mean_correlation @ coef,
        coef=coef,
        signal=signals[best, each],
        noise=signals[best, each] * ratios[best],
        loss=losses[best, each],
        noise_loss=profiled_loss(log_det, np.mean(rotated**2, axis=0), dof),
    )
