"""The centred functions of one input from which every term is built."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias, get_args

import numpy as np

from ..._core.kernels import StationaryKernel, gram
from ..._data.laws import InputLaw
from ..._data.scales import InputScale
from ..._utils.typing import Floats, Ints
from .tables import Grid

Kernel: TypeAlias = Literal[StationaryKernel, "brownian", "linear", "polynomial"]
KERNELS = get_args(Kernel)

# The families of factors. A named kernel has only its eigenfunctions.
N_FAMILIES = 5
EIGEN, SHAPE, POLYNOMIAL, ROUGH, LEVEL = range(N_FAMILIES)
_MOST_DEGREE = 20
_KERNEL_DEGREE = 10
FIRST_ROUGH_RANK = 3
_UNIFORM_SHARE = 0.3
_SMALLEST_EIGENVALUE = 1e-13


@dataclass(frozen=True)
class Basis:
    """An input's factors: a table column each, with a family and a rank within it."""

    grid: Grid
    table: Floats
    family: Ints
    rank: Ints
    log_variance: Floats  # the kernel's eigenvalues, or a first guess where they are learnt

    def take(self, columns: Ints) -> "Basis":
        table = self.table.take(columns, axis=1)
        return Basis(
            self.grid, table, self.family[columns], self.rank[columns], self.log_variance[columns]
        )


def empty_basis(scale: InputScale) -> Basis:
    """The basis of a constant input."""
    grid, none = Grid(scale, 0.0, 1.0), np.zeros(0, dtype=np.int64)
    return Basis(grid, np.zeros((len(grid.knots), 0)), none, none, np.zeros(0))


def level_basis(scale: InputScale, law: InputLaw, n_levels: int, with_shape: bool) -> Basis:
    """A centred indicator for each level of a category, all alike so that none is first."""
    grid = Grid(scale, -0.25, 1.25)
    level = np.rint(grid.knots * (n_levels - 1)).clip(0, n_levels - 1)
    table = np.sqrt(n_levels) * (level[:, None] == np.arange(-with_shape, n_levels))
    family = np.repeat([SHAPE, LEVEL if with_shape else EIGEN], [with_shape, n_levels])
    log_variance = np.where(family == SHAPE, 0, -np.log(n_levels))
    return Basis(grid, grid.centre(table, law), family, np.ones_like(family), log_variance)


def kernel_basis(grid: Grid, law: InputLaw, kernel: str, length_scale: float, size: int) -> Basis:
    """The leading eigenfunctions of a zero-mean kernel under the law, by Nyström's method."""
    nodes = np.clip(grid.scale(law.nodes), grid.start, grid.stop)
    at_nodes = _base_kernel(kernel, nodes, nodes, length_scale)
    at_knots = _base_kernel(kernel, grid.knots, nodes, length_scale)
    node_means = at_nodes @ law.weights
    correction = node_means / (law.weights @ node_means)
    at_nodes -= np.outer(node_means, correction)
    at_knots -= np.outer(at_knots @ law.weights, correction)

    root = np.sqrt(law.weights)
    eigenvalues, vectors = np.linalg.eigh(root[:, None] * at_nodes * root)
    kept = np.flatnonzero(eigenvalues > _SMALLEST_EIGENVALUE * (law.weights @ node_means))[::-1]
    kept = kept[:size]
    extension = root[:, None] * vectors[:, kept] / eigenvalues[kept]
    table = at_knots @ extension
    # A rough kernel has a kink at each node, which interpolation between knots would round off.
    reading = grid.evaluate(np.eye(len(table)), law.nodes)
    missed = at_nodes @ extension - reading @ table
    table += reading.T @ np.linalg.solve(reading @ reading.T + 1e-3 * np.eye(len(nodes)), missed)
    rank = np.arange(1, len(kept) + 1)
    return Basis(
        grid, grid.centre(table, law), np.full_like(rank, EIGEN), rank, np.log(eigenvalues[kept])
    )


def _base_kernel(kernel: str, u: Floats, v: Floats, length_scale: float) -> Floats:
    if kernel == "brownian":
        return 1 + np.minimum.outer(u, v).clip(min=0) / length_scale
    if kernel in ("linear", "polynomial"):
        products = np.outer(2 * u - 1, 2 * v - 1) / length_scale**2
        if kernel == "linear":
            return 1 + products
        return np.asarray(np.polyval(np.ones(_KERNEL_DEGREE + 1), products / 2))
    return gram(kernel, u, v, length_scale)


def adaptive_basis(
    grid: Grid, span: tuple[float, float], law: InputLaw, n_levels: int, size: int
) -> Basis:
    """Orthonormal polynomials, Matérn eigenfunctions, and room for the main effect's shape.

    The polynomials converge fastest on smooth responses and the Matérn functions on rough ones.
    Their variances are learnt, so the kernel is whichever sum of the two the data favour.
    """
    degrees = np.arange(1, min(n_levels - 1, size // 2, _MOST_DEGREE) + 1)
    n_rough = int(np.clip(n_levels - FIRST_ROUGH_RANK, 0, size - len(degrees)))
    waves = np.arange(n_rough) + FIRST_ROUGH_RANK
    table = np.column_stack(
        [
            np.zeros(len(grid.knots)),
            _polynomials(grid, span, law, len(degrees)),
            _rough(grid, n_rough),
        ]
    )
    return Basis(
        grid,
        grid.centre(table, law),
        family=np.repeat([SHAPE, POLYNOMIAL, ROUGH], [1, len(degrees), n_rough]),
        rank=np.concatenate([[1], degrees, waves]),
        log_variance=np.concatenate(
            [[0.0], -1.5 * (degrees - 1), -3 - 4 * np.log(waves / FIRST_ROUGH_RANK)]
        ),
    )


def _polynomials(grid: Grid, span: tuple[float, float], law: InputLaw, degree: int) -> Floats:
    """Orthonormal under the law, spread between its nodes and mixed with a uniform one.

    Both keep them tame where data are sparse. Past the span, the higher the degree the sooner a
    polynomial is held.
    """
    knots = grid.knots
    step = knots[1] - knots[0]
    nodes = np.concatenate([span[:1], grid.scale(law.nodes).clip(*span), span[1:]])
    levels = np.concatenate([[0], np.cumsum(law.weights) - law.weights / 2, [1]])
    edges = np.append(knots - step / 2, knots[-1] + step / 2)
    mass = np.diff(np.interp(edges, nodes, levels))
    mass += _UNIFORM_SHARE * (np.diff(edges.clip(0, 1)) - mass)
    rows = np.ones((degree + 1, len(knots)))
    for j in range(1, degree + 1):
        row = knots * rows[j - 1]
        row -= (rows[:j] @ (mass * row)) @ rows[:j]
        rows[j] = row / np.sqrt(mass @ row**2)
    reach = 3 * step + np.arange(1, degree + 1) ** -2.0
    first, last = np.searchsorted(knots, [span[0] - reach, span[1] + reach])
    return np.take_along_axis(rows[1:].T, np.arange(len(knots))[:, None].clip(first, last - 1), 0)


def _rough(grid: Grid, count: int) -> Floats:
    """Waves over the data range, continued by point reflection so that their slope is kept."""
    unit_grid, table = _matern_waves()
    table = table[:, :count]
    knots = grid.knots
    edge = knots.clip(0, 1)
    values = unit_grid.evaluate(table, 2 * edge - knots)
    outside = knots != edge
    values[outside] = 2 * unit_grid.evaluate(table, edge[outside]) - values[outside]
    return values


@cache
def _matern_waves() -> tuple[Grid, Floats]:
    """Eigenfunctions on [0, 1] of what a Matérn 3/2 kernel adds to the quadratics."""
    grid = Grid(InputScale(0.0, 1.0), 0.0, 1.0)
    knots, nodes = grid.knots, grid.knots[::2]
    to_quadratics = np.linalg.pinv(np.vander(nodes, FIRST_ROUGH_RANK))
    matrix = gram("matern32", knots, nodes, 0.5)
    matrix -= np.vander(knots, FIRST_ROUGH_RANK) @ (to_quadratics @ matrix[::2])
    matrix -= (matrix @ np.vander(nodes, FIRST_ROUGH_RANK)) @ to_quadratics
    eigenvalues, vectors = np.linalg.eigh(matrix[::2])
    leading = slice(-1, FIRST_ROUGH_RANK, -1)
    return grid, matrix @ (vectors[:, leading] / eigenvalues[leading]) * np.sqrt(len(nodes))
