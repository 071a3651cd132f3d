"""Finite volumes for flow and diffusion. Both conserve mass and are of second order in space."""

from collections.abc import Collection, Sequence

import numpy as np

from .._utils.compile import compiled
from .._utils.typing import Floats
from .._utils.validation import check_known
from .grid import Grid


class Transport:
    """Movement on a grid, for arrays of shape (cells, states)."""

    def __init__(self, grid: Grid, states: Sequence[str], attached: Collection[str]) -> None:
        mobile = [name for name in states if name not in attached]
        given = grid.diffusion
        diffusion = given if isinstance(given, dict) else dict.fromkeys(mobile, given)
        check_known([*diffusion, *grid.inlet], mobile, "mobile state")
        self._shape = (*grid.plane, len(states))
        self._exchange = np.outer(grid.spacing**-2, [diffusion.get(name, 0.0) for name in states])
        self._turnover = np.outer(grid.velocity, [name in mobile for name in states])
        self._turnover /= grid.spacing[0]
        self._inlet = np.array([grid.inlet.get(name, 0.0) for name in states])
        fastest = self._turnover.max()
        self.longest_step = 1 / fastest if fastest else np.inf

    def add_flow(self, y: Floats, rates: Floats) -> None:
        if self.longest_step < np.inf:
            shape = self._shape
            _add_flow(y.reshape(shape), self._turnover, self._inlet, rates.reshape(shape))

    def diffuse(self, y: Floats, step: float) -> None:
        """Take a backward Euler step along each axis, in place."""
        nx, ny, n = self._shape
        for shape, exchange in zip([(1, nx, ny, n), (nx, ny, 1, n)], self._exchange, strict=True):
            if shape[1] > 1 and exchange.any():
                _diffuse(y.reshape(shape), step * exchange)


@compiled
def _add_flow(y: Floats, turnover: Floats, inlet: Floats, rates: Floats) -> None:
    """Upwind fluxes with van Leer's limited slopes, which make no new extremes."""
    nx, ny, n = y.shape
    for i in range(nx):
        for j in range(ny):
            for k in range(n):
                here = y[i, j, k]
                behind = here - (y[i - 1, j, k] if i else inlet[k])
                ahead = y[i + 1, j, k] - here if i + 1 < nx else 0.0
                face = here + (behind * ahead / (behind + ahead) if behind * ahead > 0 else 0.0)
                rates[i, j, k] += turnover[j, k] * ((0.0 if i else inlet[k]) - face)
                if i + 1 < nx:
                    rates[i + 1, j, k] += turnover[j, k] * face


@compiled
def _diffuse(y: Floats, exchange: Floats) -> None:
    """Solve the tridiagonal systems along the second axis.

    Nothing is subtracted, so mass is conserved to round-off however fast the diffusion.
    """
    n_outer, length, n_inner, n = y.shape
    inverse_pivots = np.empty((length, n))
    for k in range(n):
        excess = 1.0
        for i in range(length):
            inverse_pivots[i, k] = 1 / (excess + (exchange[k] if i + 1 < length else 0.0))
            excess = 1 + exchange[k] * excess * inverse_pivots[i, k]
    for a in range(n_outer):
        for i in range(length):
            for b in range(n_inner):
                for k in range(n):
                    behind = exchange[k] * y[a, i - 1, b, k] if i else 0.0
                    y[a, i, b, k] = (y[a, i, b, k] + behind) * inverse_pivots[i, k]
        for i in range(length - 2, -1, -1):
            for b in range(n_inner):
                for k in range(n):
                    y[a, i, b, k] += exchange[k] * inverse_pivots[i, k] * y[a, i + 1, b, k]
