"""Fit one output's mean response, and offer it as a `Surface`."""

from dataclasses import dataclass, replace

import numpy as np

from .._core.kriging import KernelExpansion, Kriging, fit_kriging
from .._core.product_form import ProductSum
from .._core.program import Program
from .._core.spread import replicate_variance
from .._data.cells import Cells, Constants, summarise, time_average
from .._data.inputs import Inputs
from .._data.runs import Runs, is_grid
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats, Ints
from ._blend import UnitSurface
from ._mean_response import GPSettings, fit_surface
from ._product import kernel_product_sum

_MOST_WINDOWS = 8


@dataclass(frozen=True)
class GPSurface:
    """A surface on the unit scale, with the inputs' scales before it."""

    inputs: Inputs
    surface: UnitSurface
    grid: Floats
    error: Floats  # (T,) root mean square, with the kernels held
    gaps: list[tuple[Floats, Kriging, Kriging]]  # see `_gaps`

    def mean(self, X: Floats, times: Floats) -> Floats:
        return self.surface.mean(self.inputs.to_unit(X), times)

    def variance(self, X: Floats, times: Floats) -> Floats:
        U = self.inputs.to_unit(X)
        variance = self.surface.variance(U, times)
        for size, some, every in self.gaps:
            added = some.variance(U) / some.signal - every.variance(U) / every.signal
            variance += np.maximum(added, 0) * linear_at_times(self.grid, size, times)
        return variance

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
        if leading := _leading(self.surface, self.grid):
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
        return GPSurface(self.inputs, surface, cells.times, error, _gaps(surface, cells))


def _leading(surface: UnitSurface, times: Floats) -> KernelExpansion | None:
    def explained(part: KernelExpansion) -> float:
        return (
            (part.kernel(part.points[:128], part.points) @ part.coef @ part.loadings)
            .var(axis=0)
            .sum()
        )

    return max(surface.expansions(times[:: -(-len(times) // 64)]), key=explained, default=None)


def _gaps(surface: UnitSurface, cells: Cells) -> list[tuple[Floats, Kriging, Kriging]]:
    """Filled cells are not data. For each stretch of time that some points miss whole, this gives
    the variance at stake, and kriging from the points that have it and from all of them.
    """
    if (
        cells.seen.all()
        or not is_grid(cells.seen)
        or not (leading := _leading(surface, cells.times))
    ):
        return []
    rows = np.arange(len(cells.points))[:: -(-len(cells.points) // 400)]
    nugget = np.clip(surface.noise(cells.times).sum() / cells.total_variance.sum(), 1e-8, 1)

    def kriging(some: Ints) -> Kriging:
        return fit_kriging(
            leading.kernel,
            cells.points[some],
            np.full(len(some), nugget),
            some[:, None].astype(float),
            True,
        )

    every, found = kriging(rows), []
    size = np.maximum(cells.total_variance, cells.total_variance.mean())
    for window in np.array_split(np.arange(len(cells.times)), min(_MOST_WINDOWS, len(cells.times))):
        has = rows[cells.seen[np.ix_(rows, window)].mean(axis=1) > 0.25]
        if 1 < len(has) < len(rows):
            found.append((size * np.isin(np.arange(len(size)), window), kriging(has), every))
    return found
