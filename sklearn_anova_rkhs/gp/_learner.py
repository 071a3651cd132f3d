"""Fit one output's mean response, and offer it as a `Surface`."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.kernels import ProductKernel
from .._core.kriging import KernelExpansion
from .._core.product_form import ProductSum
from .._core.program import Program
from .._core.spread import replicate_variance
from .._data.cells import Constants, summarise, time_average
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats
from ._alignment.surface import AlignedSurface
from ._blend import UnitSurface, emit_expansions
from ._mean_response import GPSettings, fit_surface
from ._product import kernel_product_sum


@dataclass(frozen=True)
class GPSurface:
    """A surface on the unit scale, with the inputs' scales before it."""

    inputs: Inputs
    directions: (
        Floats | None
    )  # (1 + inputs, more): further coordinates, each a constant plus a slope
    surface: UnitSurface | AlignedSurface
    grid: Floats
    error: Floats  # (T,) root mean square, with the kernels held

    def mean(self, X: Floats, times: Floats) -> Floats:
        return self.surface.mean(self._unit(X), times)

    def variance(self, X: Floats, times: Floats) -> Floats:
        return self.surface.variance(self._unit(X), times)

    def noise(self, times: Floats) -> Floats:
        return self.surface.noise(times)

    def covariance(self, X: Floats) -> Floats:
        return self.surface.covariance(self._unit(X))

    def product_sum(self, times: Floats) -> ProductSum | None:
        if self.directions is not None or isinstance(self.surface, AlignedSurface):
            return None
        error = linear_at_times(self.grid, self.error, times)
        return kernel_product_sum(self.surface.expansions(times), self.inputs, error)

    def emit(self, program: Program, times: Floats) -> int:
        unit = program.unit(self.inputs)
        if self.directions is not None:
            both = np.hstack([np.eye(len(self.directions))[:, 1:], self.directions])
            unit = program.add_linear(unit, both[1:], both[0], program.reserve(both.shape[1]))
        if isinstance(self.surface, AlignedSurface):
            return self.surface.emit(program, unit, times)
        return emit_expansions(program, self.surface, unit, times, program.reserve(len(times)))

    @property
    def leading_kernel(self) -> ProductKernel | None:
        """The one that explains the most; of aligned curves, that of their centres."""
        surface = (
            self.surface.warps[0] if isinstance(self.surface, AlignedSurface) else self.surface
        )
        parts = surface.expansions(self.grid[:: -(-len(self.grid) // 64)])
        return (
            (parts[0] if len(parts) == 1 else max(parts, key=_explained)).kernel if parts else None
        )

    @property
    def length_scales(self) -> Floats:
        """Those of the leading kernel; infinite for an input that it leaves out."""
        lengths = np.full(len(self.inputs.names), np.inf)
        if kernel := self.leading_kernel:
            lengths[kernel.inputs] = kernel.lengths
        return lengths

    def _unit(self, X: Floats) -> Floats:
        return with_directions(self.inputs.to_unit(X), self.directions)


@dataclass(frozen=True)
class GPLearner:
    inputs: Inputs
    settings: GPSettings
    directions: Floats | None = None

    def fit(self, runs: Runs) -> GPSurface:
        cells, varies = summarise(runs), Constants.of(runs).varies(runs.times)
        cells = replace(
            cells, points=with_directions(self.inputs.to_unit(cells.points), self.directions)
        )
        nominal = np.pad(
            self.inputs.n_levels > 0, (0, cells.points.shape[1] - len(self.inputs.names))
        )
        settings = replace(self.settings if varies.any() else GPSettings(nominal), nominal=nominal)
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
            run_variance = replicate_variance(cells, nominal)(cells.points, cells.times)
        surface, left_out = fit_surface(cells, run_variance, settings)
        error = np.sqrt(time_average(left_out**2, cells.seen))
        return GPSurface(self.inputs, self.directions, surface, cells.times, error)


def with_directions(U: Floats, directions: Floats | None) -> Floats:
    return U if directions is None else np.hstack([U, directions[0] + U @ directions[1:]])


def _explained(part: KernelExpansion) -> float:
    return (
        (part.kernel(part.points[:128], part.points) @ part.coef @ part.loadings).var(axis=0).sum()
    )
