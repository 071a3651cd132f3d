"""The separable model: a trend plus a process of covariance tau^2 (R_x + mu I) (x) R_t."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.interpolate import BSpline

from ..._core.kernels import ProductKernel
from ..._core.surface import KernelExpansion
from ..._data.scales import InputScale
from ..._utils.arrays import square_root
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

    def draw_errors(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """The errors made in kriging draws from the prior."""
        (n, T), parameters = self.cell_noise.shape, self.parameters
        points, unit = np.vstack([self.points, U]), self._unit(np.append(self.grid, times))
        x_root = square_root(parameters.kernel(points, points)) * parameters.variance**0.5
        t_root = square_root(parameters.time_kernel(unit, unit)).T
        cross_x, cross_t, basis = self._crosses(U, times)
        draws = np.empty((n_draws, len(U), len(times)))
        for draw in draws:
            truth = x_root @ rng.standard_normal((x_root.shape[1], len(t_root))) @ t_root
            nugget = rng.normal(0, (parameters.variance * parameters.mu) ** 0.5, (n, len(t_root)))
            data = truth[:n, :T] + nugget @ t_root[:, :T] + rng.normal(0, self.cell_noise**0.5)
            weights, trend = self.solver.solve(data)
            draw[:] = truth[n:, T:] - cross_x @ weights @ cross_t.T - basis @ trend
        return draws * self._scale(times)

    def expansions(self, times: Floats) -> list[KernelExpansion]:
        _, cross_t, _ = self._crosses(self.points[:1], times)
        coef = self.parameters.variance * self.solver.weights @ cross_t.T * self._scale(times)
        draw, same = partial(self._draw_at, times), np.eye(len(times))
        return [KernelExpansion(self.parameters.kernel, self.points, coef, same, draw, same)]

    def _draw_at(self, times: Floats, U: Floats, n_draws: int, rng: Generator) -> Floats:
        return self.draw_errors(U, times, n_draws, rng)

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
