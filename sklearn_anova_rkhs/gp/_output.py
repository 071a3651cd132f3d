"""The fitted model of one output: its mean response, its noise and how well it predicts."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .._core.spread import Spread
from .._core.surface import Surface
from .._utils.interpolation import linear_at_times
from .._utils.typing import Bools, Floats


@dataclass(frozen=True)
class OutputModel:
    """Everything is on the transformed scale. Tables are (len(U), times)."""

    surface: Surface
    grid: Floats
    constants: Floats  # (T,) the value at the times where every run has the same, else NaN
    calibration: Spread  # multiplies the surface's variance
    replicates: Spread  # the variance between runs at one design point
    nugget: Spread  # what a design point adds to the surface, beyond its replicates' noise
    noise_shapes: Floats  # (shapes, T) whose products give the noise's correlation over time
    cv_r2: Floats  # (T,)

    def mean(self, U: Floats, times: Floats) -> Floats:
        constants = self._constants(times)
        return np.where(np.isnan(constants), self.surface.mean(U, times), constants)

    def variance(self, U: Floats, times: Floats, include_noise: bool) -> Floats:
        variance = self.surface.variance(U, times) * self.calibration(U, times) * self.varies(times)
        return variance + self.noise(U, times) if include_noise else variance

    def noise(self, U: Floats, times: Floats) -> Floats:
        """The variance of one run about the mean response."""
        return (self.replicates(U, times) + self.nugget(U, times)) * self.varies(times)

    def mean_noise(self, times: Floats) -> Floats:
        """That variance, averaged over the design."""
        level = self.replicates.level + self.nugget.level
        return linear_at_times(self.grid, level, times) * self.varies(times)

    def varies(self, times: Floats) -> Bools:
        return np.isnan(self._constants(times))

    def draw(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """(n_draws, len(U), times) joint draws of the mean response."""
        errors = self.surface.draw_errors(U, times, n_draws, rng)
        errors *= np.sqrt(self.calibration(U, times)) * self.varies(times)
        return errors + self.mean(U, times)

    def draw_noise(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """(n_draws, len(U), times): what independent runs add to the mean response."""
        shapes = linear_at_times(self.grid, self.noise_shapes, times)
        shapes = np.vstack([shapes, ~shapes.any(axis=0)])
        shapes /= np.linalg.norm(shapes, axis=0)
        normal = rng.standard_normal((n_draws, len(U), len(shapes)))
        return normal @ shapes * np.sqrt(self.noise(U, times))

    def _constants(self, times: Floats) -> Floats:
        """Known at a constant time, and between two that have the same value."""
        before = np.maximum(np.searchsorted(self.grid, times, side="right") - 1, 0)
        after = np.minimum(np.searchsorted(self.grid, times), len(self.grid) - 1)
        ends = self.constants[[before, after]]
        return np.where(np.abs(ends[0] - ends[1]) <= 1e-13 * np.abs(ends[0]), ends[0], np.nan)
