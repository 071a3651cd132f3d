"""Finite volumes for flow and diffusion. Both conserve mass and are of second order in space."""

import numpy as np

from .._dynamics.equations import Equations
from .._utils.compile import compiled
from .._utils.typing import Floats, Ints
from .._utils.validation import check_known
from .grid import Grid


class Transport:
    """Movement on a grid, for arrays of shape (cells, states)."""

    def __init__(self, grid: Grid, equations: Equations) -> None:
        states, mobile = equations.states, equations.suspended
        check_known(grid.inlet, mobile, "mobile state")
        diffusion = grid.diffusion_of(mobile)
        self._grid, self._shape = grid, (*grid.plane, len(states))
        self.diffusing = np.array([states.index(name) for name in diffusion], np.int64)
        self._exchanges = np.zeros((2, *grid.plane, len(diffusion)))
        self._formulas: list[tuple[int, str, bool]] = []
        for column, (name, value) in enumerate(diffusion.items()):
            if isinstance(value, str):
                follows_states = equations.extras_follow_states[len(self._formulas)]
                self._formulas.append((column, name, follows_states))
            else:
                self._set_exchanges(column, np.broadcast_to(value, grid.n_cells), False)
        self._turnover = np.outer(grid.velocity, [name in mobile for name in states])
        self._turnover /= grid.spacing[0]
        self._inlet = np.array([grid.inlet.get(name, 0.0) for name in states])
        fastest = self._turnover.max()
        self.longest_step = 1 / fastest if fastest else np.inf

    def set_formulas(self, values: Floats) -> None:
        """Take the value of each formula for diffusion in each cell."""
        for (column, name, follows_states), cells in zip(self._formulas, values.T, strict=True):
            if not cells.min() >= -1e-3 * cells.max():
                raise ValueError(f"The diffusion of {name!r} is {cells.min():.6g}: it is below 0.")
            self._set_exchanges(column, np.maximum(cells, 0.0), follows_states)

    def flow(self, y: Floats, step: float) -> None:
        """A forward Euler step, in place."""
        if self.longest_step < np.inf:
            _flow(y.reshape(self._shape), step * self._turnover, self._inlet)

    def diffuse(
        self, y: Floats, step: float, source: Floats, damping: Floats, across: Floats
    ) -> tuple[Floats, Floats]:
        """The states plus what a backward Euler step of diffusion brings, and `across` anew.

        It is solved along x, then along y. Each solve expects what it leaves out, so that a steady
        state stays put however long the step: reactions at the rate ``source - damping * y``, and
        diffusion along y at the rate `across`, of shape (cells, diffusing states).
        """
        y, across = y.copy(), across.copy()
        fields = (one.reshape(*self._grid.plane, -1) for one in (y, source, damping, across))
        if len(self.diffusing):
            _diffuse(*fields, self.diffusing, self._exchanges, step)
        return y, across

    def _set_exchanges(self, column: int, values: Floats, follows_states: bool) -> None:
        """Between each cell and the next, along each axis."""
        grid = self._grid
        cells, is_open = values.reshape(grid.plane), ~grid.barriers.reshape(grid.plane)
        for axis in range(2):
            here, ahead = ((*[slice(None)] * axis, part) for part in (slice(-1), slice(1, None)))
            mean = (cells[here] + cells[ahead]) / 2
            # Materials are in series. But a diffusion that follows the states may be 0 just ahead
            # of a front, which their harmonic mean would stop.
            if not follows_states:
                mean = cells[here] * cells[ahead] / np.where(mean, mean, 1.0)
            passes = is_open[here] & is_open[ahead]
            self._exchanges[axis, ..., column][here] = mean * passes / grid.spacing[axis] ** 2


@compiled
def _flow(y: Floats, turnover: Floats, inlet: Floats) -> None:
    """Upwind fluxes with van Leer's limited slopes, which make no new extremes."""
    nx, ny, n = y.shape
    upstream, entering = np.empty((ny, n)), np.empty((ny, n))
    for i in range(nx):
        for j in range(ny):
            for k in range(n):
                here = y[i, j, k]
                behind = here - (upstream[j, k] if i else inlet[k])
                ahead = y[i + 1, j, k] - here if i + 1 < nx else 0.0
                face = here + (behind * ahead / (behind + ahead) if behind * ahead > 0 else 0.0)
                y[i, j, k] += turnover[j, k] * ((entering[j, k] if i else inlet[k]) - face)
                upstream[j, k], entering[j, k] = here, face


@compiled
def _diffuse(
    y: Floats,
    source: Floats,
    damping: Floats,
    across: Floats,
    states: Ints,
    exchanges: Floats,
    step: float,
) -> None:
    nx, ny, n = across.shape
    values, inertia = np.empty((nx, ny, n)), np.empty((nx, ny, n))
    for i in range(nx):
        for j in range(ny):
            for k in range(n):
                state = states[k]
                inertia[i, j, k] = 1 + step * damping[i, j, state]
                values[i, j, k] = y[i, j, state] + step * (source[i, j, state] + across[i, j, k])
    shape = (1, nx, ny * n)
    _solve_lines(values.reshape(shape), inertia.reshape(shape), exchanges[0].reshape(shape), step)
    for i in range(nx):
        for j in range(ny):
            for k in range(n):
                values[i, j, k] = inertia[i, j, k] * values[i, j, k] - step * across[i, j, k]
                across[i, j, k] = values[i, j, k]
    _solve_lines(values, inertia, exchanges[1], step)
    for i in range(nx):
        for j in range(ny):
            for k in range(n):
                total = inertia[i, j, k] * values[i, j, k]
                across[i, j, k] = (total - across[i, j, k]) / step if ny > 1 else 0.0
                y[i, j, states[k]] = total - step * source[i, j, states[k]]


@compiled
def _solve_lines(y: Floats, inertia: Floats, exchange: Floats, step: float) -> None:
    """The tridiagonal systems along the second axis. `exchange` is with the next cell.

    Nothing is subtracted, so mass is conserved to round-off however fast the diffusion.
    """
    n_outer, length, n = y.shape
    passed_back, carried = np.empty((length, n)), np.empty(n)
    for a in range(n_outer):
        for i in range(length):
            for k in range(n):
                excess, total, onward = inertia[a, i, k], y[a, i, k], step * exchange[a, i, k]
                if i:
                    excess += carried[k]
                    total += step * exchange[a, i - 1, k] * y[a, i - 1, k]
                inverse_pivot = 1 / (excess + onward)
                y[a, i, k], passed_back[i, k] = total * inverse_pivot, onward * inverse_pivot
                carried[k] = excess * passed_back[i, k]
        for i in range(length - 2, -1, -1):
            for k in range(n):
                y[a, i, k] += passed_back[i, k] * y[a, i + 1, k]
