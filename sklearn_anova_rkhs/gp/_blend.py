"""What the GP's models of a mean response offer, and a blend of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Protocol, TypeAlias

import numpy as np

from .._core.kriging import KernelExpansion
from .._core.program import Program
from .._data.cells import time_average
from .._utils.interpolation import linear_at_times
from .._utils.typing import Bools, Floats


class UnitSurface(Protocol):
    """As `Surface`, for inputs `U` on the unit scale."""

    def mean(self, U: Floats, times: Floats) -> Floats: ...

    def variance(self, U: Floats, times: Floats) -> Floats: ...

    def noise(self, times: Floats) -> Floats: ...

    def covariance(self, U: Floats) -> Floats: ...

    def expansions(self, times: Floats) -> list[KernelExpansion]: ...


# With each design point's (n, T) errors when it is left out, the kernels held.
Fit: TypeAlias = tuple[UnitSurface, Floats]


@dataclass(frozen=True)
class Blend:
    """A mixture of surfaces, with weights that change over time."""

    surfaces: list[UnitSurface]
    grid: Floats
    weights: Floats  # (surfaces, grid)

    def mean(self, U: Floats, times: Floats) -> Floats:
        return np.sum([w * surface.mean(U, times) for w, surface in self._at(times)], axis=0)

    def variance(self, U: Floats, times: Floats) -> Floats:
        within = sum(w * surface.variance(U, times) for w, surface in self._at(times))
        return within + (self._disagreements(U, times) ** 2).sum(axis=0)

    def noise(self, times: Floats) -> Floats:
        return np.sum([w * surface.noise(times) for w, surface in self._at(times)], axis=0)

    def covariance(self, U: Floats) -> Floats:
        # The surfaces err together, so averaging them does not shrink the error's variance.
        return reduce(
            np.add, (w.mean() * surface.covariance(U) for w, surface in self._at(self.grid))
        )

    def expansions(self, times: Floats) -> list[KernelExpansion]:
        return [
            replace(part, loadings=w * part.loadings)
            for w, surface in self._at(times)
            for part in surface.expansions(times)
        ]

    def _at(self, times: Floats) -> list[tuple[Floats, UnitSurface]]:
        weights = linear_at_times(self.grid, self.weights, times)
        return list(zip(weights, self.surfaces, strict=True))

    def _disagreements(self, U: Floats, times: Floats) -> Floats:
        weights = linear_at_times(self.grid, self.weights, times)[:, None]
        means = np.array([surface.mean(U, times) for surface in self.surfaces])
        return np.sqrt(weights) * (means - (weights * means).sum(axis=0))


def blend(fits: Sequence[Fit], grid: Floats, seen: Bools) -> Fit:
    """Weight the surfaces, at each time, by the inverse square of their leave-one-out error."""
    errors = np.array([time_average(left_out**2, seen) for _, left_out in fits]) + 1e-300
    weights = (errors.min(axis=0) / errors) ** 2
    kept = np.flatnonzero(weights.max(axis=1) > 0.1).tolist()
    if len(kept) == 1:
        return fits[kept[0]]
    weights = weights[kept] / weights[kept].sum(axis=0)
    left_out = np.sum([w * fits[k][1] for w, k in zip(weights, kept, strict=True)], axis=0)
    return Blend([fits[k][0] for k in kept], grid, weights), left_out


def emit_expansions(
    program: Program, surface: UnitSurface, unit: int, times: Floats, target: int
) -> int:
    """Add steps that give the mean at the point in the registers `unit`."""
    parts = surface.expansions(times)
    anywhere = parts[0].points[:1] if parts else np.zeros((1, 1))
    constant = surface.mean(anywhere, times)[0]
    for part in parts:
        constant -= (part.kernel(anywhere, part.points) @ part.coef @ part.loadings)[0]
        scores = part.kernel.emit(program, unit, part.points, part.coef)
        program.add_linear(scores, part.loadings, np.zeros(len(times)), target)
    return program.add_linear(0, np.zeros((0, len(times))), constant, target)
