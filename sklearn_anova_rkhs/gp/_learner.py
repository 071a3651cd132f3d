"""Fit one output's mean response, and offer it as a `Surface`."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.kriging import KernelExpansion
from .._core.product_form import ProductSum
from .._core.program import Program
from .._core.spread import replicate_variance
from .._data.cells import Constants, summarise, time_average
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats
from ._blend import UnitSurface
from ._mean_response import GPSettings, fit_surface
from ._product import kernel_product_sum


@dataclass(frozen=True)
class GPSurface:
    """A surface on the unit scale, with the inputs' scales before it."""

    inputs: Inputs
    surface: UnitSurface
    grid: Floats
    error: Floats  # (T,) root mean square, with the kernels held

    def mean(self, X: Floats, times: Floats) -> Floats:
        return self.surface.mean(self.inputs.to_unit(X), times)

    def variance(self, X: Floats, times: Floats) -> Floats:
        return self.surface.variance(self.inputs.to_unit(X), times)

    def noise(self, times: Floats) -> Floats:
        return self.surface.noise(times)

    def covariance(self, X: Floats) -> Floats:
        return self.surface.covariance(self.inputs.to_unit(X))

    def product_sum(self, times: Floats) -> ProductSum:
        error = linear_at_times(self.grid, self.error, times)
        return kernel_product_sum(self.surface.expansions(times), self.inputs, error)

    def emit(self, program: Program, times: Floats) -> int:
        middle, target = np.full((1, len(self.inputs.names)), 0.5), program.reserve(len(times))
        constant = self.surface.mean(middle, times)[0]
        for part in self.surface.expansions(times):
            constant -= (part.kernel(middle, part.points) @ part.coef @ part.loadings)[0]
            scores = part.kernel.emit(program, program.unit(self.inputs), part.points, part.coef)
            program.add_linear(scores, part.loadings, np.zeros(len(times)), target)
        return program.add_linear(0, np.zeros((0, len(times))), constant, target)

    @property
    def length_scales(self) -> Floats:
        """Those of the kernel that explains the most; infinite for an input that it leaves out."""
        lengths = np.full(len(self.inputs.names), np.inf)
        parts = self.surface.expansions(self.grid[:: -(-len(self.grid) // 64)])
        if leading := max(parts, key=_explained, default=None):
            lengths[leading.kernel.inputs] = leading.kernel.lengths
        return lengths


@dataclass(frozen=True)
class GPLearner:
    inputs: Inputs
    settings: GPSettings

    def fit(self, runs: Runs) -> GPSurface:
        cells, varies = summarise(runs), Constants.of(runs).varies(runs.times)
        cells = replace(cells, points=self.inputs.to_unit(cells.points))
        settings = self.settings if varies.any() else GPSettings(self.settings.nominal)
        if (
            settings.noise == "sample"
            and cells.counts.max() <= 1
            and len(runs.points) == len(cells.ids)
        ):
            raise ValueError("noise='sample' needs replicates: rows of X that are equal.")
        if settings.separable:  # a stationary process cannot be fixed at some times
            cells = cells.at(varies)
        run_variance = np.zeros(cells.mean.shape)
        if settings.noise != "white":
            run_variance = replicate_variance(cells, settings.nominal)(cells.points, cells.times)
        surface, left_out = fit_surface(cells, run_variance, settings)
        error = np.sqrt(time_average(left_out**2, cells.seen))
        return GPSurface(self.inputs, surface, cells.times, error)


def _explained(part: KernelExpansion) -> float:
    return (
        (part.kernel(part.points[:128], part.points) @ part.coef @ part.loadings).var(axis=0).sum()
    )
