"""What every model of a mean response offers, and a blend of such models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np
from numpy.random import Generator

from .._data.cells import time_average
from .._utils.interpolation import linear_at_times
from .._utils.typing import Bools, Floats
from .kernels import ProductKernel


@dataclass(frozen=True)
class KernelExpansion:
    """A share of the mean response: ``kernel(U, points) @ coef @ loadings`` plus a constant."""

    kernel: ProductKernel
    points: Floats  # (n, inputs)
    coef: Floats  # (n, q)
    loadings: Floats  # (q, times)
    draw_errors: Callable[[Floats, int, Generator], Floats]  # (n_draws, len(U), q)
    error_loadings: Floats  # (q, times)


@dataclass(frozen=True)
class LeftOut:
    """How each design point's replicate means are predicted without it, as (n, T) tables."""

    errors: Floats  # observed minus predicted; without meaning at a missing cell
    variance: Floats  # of the errors


class Surface(Protocol):
    """A posterior over inputs `U`, on the unit scale, and times. Tables are (len(U), times)."""

    def mean(self, U: Floats, times: Floats) -> Floats: ...

    def variance(self, U: Floats, times: Floats) -> Floats: ...

    def noise(self, times: Floats) -> Floats:
        """The variance of a typical design point's replicate mean about the surface."""

    def draw_errors(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        """(n_draws, len(U), times) joint departures from the mean."""

    def expansions(self, times: Floats) -> list[KernelExpansion]: ...


Fit: TypeAlias = tuple[Surface, LeftOut]


@dataclass(frozen=True)
class Blend:
    """A mixture of surfaces, with weights that change over time."""

    surfaces: list[Surface]
    grid: Floats
    weights: Floats  # (surfaces, grid)

    def mean(self, U: Floats, times: Floats) -> Floats:
        return np.sum([w * surface.mean(U, times) for w, surface in self._at(times)], axis=0)

    def variance(self, U: Floats, times: Floats) -> Floats:
        within = sum(w * surface.variance(U, times) for w, surface in self._at(times))
        return within + (self._disagreements(U, times) ** 2).sum(axis=0)

    def noise(self, times: Floats) -> Floats:
        return np.sum([w * surface.noise(times) for w, surface in self._at(times)], axis=0)

    def draw_errors(self, U: Floats, times: Floats, n_draws: int, rng: Generator) -> Floats:
        normal = rng.standard_normal((n_draws, len(self.surfaces)))
        draws = np.tensordot(normal, self._disagreements(U, times), axes=1)
        for w, surface in self._at(times):
            draws += np.sqrt(w) * surface.draw_errors(U, times, n_draws, rng)
        return draws

    def expansions(self, times: Floats) -> list[KernelExpansion]:
        # The surfaces err together, so averaging them does not shrink the error's variance.
        return [
            replace(part, loadings=w * part.loadings, error_loadings=w**0.5 * part.error_loadings)
            for w, surface in self._at(times)
            for part in surface.expansions(times)
        ]

    def _at(self, times: Floats) -> list[tuple[Floats, Surface]]:
        weights = linear_at_times(self.grid, self.weights, times)
        return list(zip(weights, self.surfaces, strict=True))

    def _disagreements(self, U: Floats, times: Floats) -> Floats:
        weights = linear_at_times(self.grid, self.weights, times)[:, None]
        means = np.array([surface.mean(U, times) for surface in self.surfaces])
        return np.sqrt(weights) * (means - (weights * means).sum(axis=0))


def blend(fits: Sequence[Fit], grid: Floats, seen: Bools) -> Fit:
    """Weight the surfaces, at each time, by the inverse square of their leave-one-out error."""
    errors = np.array([time_average(left_out.errors**2, seen) for _, left_out in fits]) + 1e-300
    weights = (errors.min(axis=0) / errors) ** 2
    kept = np.flatnonzero(weights.max(axis=1) > 0.1).tolist()
    if len(kept) == 1:
        return fits[kept[0]]
    weights = weights[kept] / weights[kept].sum(axis=0)
    parts = [(w, fits[k][1]) for w, k in zip(weights, kept, strict=True)]
    error = np.sum([w * part.errors for w, part in parts], axis=0)
    variance = np.sum([w * part.variance for w, part in parts], axis=0)
    return Blend([fits[k][0] for k in kept], grid, weights), LeftOut(error, variance)
