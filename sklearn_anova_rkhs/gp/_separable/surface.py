"""The separable model: a trend plus a process of covariance tau^2 (R_x + mu I) (x) R_t."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import svd

from ..._core.kernels import ProductKernel
from ..._core.kriging import KernelExpansion, fit_kriging
from ..._core.likelihood import JITTER
from ..._data.scales import InputScale
from ..._utils.interpolation import at_times
from ..._utils.typing import Floats
from .solvers import Solver


@dataclass(frozen=True)
class Trend:
    """The span of some B-splines on the unit scale of time, constant outside their knots."""

    knots: Floats
    degree: int

    def __call__(self, unit_times: Floats) -> Floats:
        inside = np.clip(unit_times, self.knots[0], self.knots[-1])
        return BSpline.design_matrix(inside, self.knots, self.degree).toarray()

    @classmethod
    def through(cls, sites: Floats) -> "Trend":
        """The cubic splines that can take any value at each site; a constant for one site."""
        if len(sites) == 1:
            return cls(np.array([0.0, 1.0]), 0)
        ends = min(len(sites), 4)
        return cls(np.concatenate([[0.0] * ends, sites[2:-2], [1.0] * ends]), ends - 1)


@dataclass(frozen=True)
class Hyperparameters:
    """Length scales are on the unit scales, and variances in units of `SeparableSurface.scale`."""

    kernel: ProductKernel
    time_kernel: ProductKernel
    variance: float  # tau^2
    mu: float
    noise: float  # multiplies the noise pattern


@dataclass(frozen=True)
class SeparableSurface:
    """The posterior of offset(t) + scale(t) z(u, t), where the solver has been given z."""

    parameters: Hyperparameters
    solver: Solver
    points: Floats
    grid: Floats
    time_scale: InputScale
    trend: Trend
    offset: Floats  # (T,)
    scale: Floats  # (T,)
    cell_noise: Floats  # (n, T) of z

    def mean(self, U: Floats, times: Floats) -> Floats:
        cross_x, cross_t, basis = self._crosses(U, times)
        z = np.linalg.multi_dot([cross_x, self.solver.weights, cross_t.T])
        offset = at_times(self.grid, self.offset, times)
        return offset + self._scale(times) * (z + basis @ self.solver.trend)

    def variance(self, U: Floats, times: Floats) -> Floats:
        explained = self.solver.explained(*self._crosses(U, times))
        return self._scale(times) ** 2 * np.maximum(self.parameters.variance - explained, 0)

    def noise(self, times: Floats) -> Floats:
        independent = np.interp(times, self.grid, self.cell_noise.mean(axis=0))
        nugget = self.parameters.variance * self.parameters.mu
        return self._scale(times) ** 2 * (nugget + independent)

    def covariance(self, U: Floats) -> Floats:
        """That of kriging one time alone: the inputs' share of the posterior."""
        parameters = self.parameters
        noise = JITTER + parameters.mu + self.cell_noise.mean(axis=1) / parameters.variance
        fit = fit_kriging(
            parameters.kernel, self.points, noise, np.arange(len(noise), dtype=float)[:, None], True
        )
        return fit.covariance(U, parameters.variance * np.mean(self.scale**2) / fit.signal)

    def expansions(self, times: Floats) -> list[KernelExpansion]:
        _, cross_t, _ = self._crosses(self.points[:1], times)
        coef = self.parameters.variance * self.solver.weights @ cross_t.T * self._scale(times)
        left, sizes, right = svd(coef, full_matrices=False)
        return [KernelExpansion(self.parameters.kernel, self.points, left * sizes, right)]

    def _crosses(self, U: Floats, times: Floats) -> tuple[Floats, Floats, Floats]:
        unit = self._unit(times)
        return (
            self.parameters.variance * self.parameters.kernel(U, self.points),
            self.parameters.time_kernel(unit, self._unit(self.grid)),
            self.trend(unit[:, 0]),
        )

    def _unit(self, times: Floats) -> Floats:
        return self.time_scale(times)[:, None]

    def _scale(self, times: Floats) -> Floats:
        return at_times(self.grid, self.scale, times)
