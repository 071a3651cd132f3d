"""A product of one-input kernels, and its derivatives."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numba import carray

from .._utils.compile import compiled
from .._utils.typing import Bools, Floats, Ints
from .program import Program

# (a, b, c, d) in k(r) = (1 + a r + b r^2) exp(-c r - d r^2)
KERNEL_SHAPES = {
    "matern12": (0.0, 0.0, 1.0, 0.0),
    "matern32": (3**0.5, 0.0, 3**0.5, 0.0),
    "matern52": (5**0.5, 5 / 3, 5**0.5, 0.0),
    "gaussian": (0.0, 0.0, 0.0, 0.5),
}
StationaryKernel: TypeAlias = Literal["matern12", "matern32", "matern52", "gaussian"]
STATIONARY_KERNELS = get_args(StationaryKernel)
_FAR = 40.0  # exp(-40) is below round-off


@dataclass(frozen=True)
class ProductKernel:
    """R(u, v) = prod_a [1 - share_a + share_a k(|w_a(u_a) - w_a(v_a)| / length_a)].

    w_a(u) = (exp(warp_a (u - 1/2)) - 1) / warp_a lets an input act faster at one end of its
    range. Small shares make the process nearly additive. With shares of 1 and no warp, this is
    the textbook kernel with one length scale for each input. Any two levels of a nominal input
    are at a distance of 1.
    """

    name: str
    inputs: Ints  # the columns that it reads; the other arrays have one entry for each
    lengths: Floats
    shares: Floats
    warps: Floats
    nominal: Bools

    @classmethod
    def plain(
        cls, name: str, inputs: Ints, lengths: Floats, nominal: Any = False
    ) -> "ProductKernel":
        n = len(inputs)
        return cls(name, inputs, lengths, np.ones(n), np.zeros(n), np.full(n, nominal))

    def __call__(self, U: Floats, V: Floats) -> Floats:
        """The (len(U), len(V)) matrix of correlations."""
        return self._matrix(self._placed(U)[0], self._placed(V)[0], lower=False)

    def lower(self, U: Floats) -> Floats:
        """The lower triangle of ``self(U, U)``, with zeros above it."""
        coordinates = self._placed(U)[0]
        return self._matrix(coordinates, coordinates, lower=True)

    def derivatives(
        self, U: Floats, matrix: Floats, weights: Floats, probe: Floats
    ) -> tuple[Floats, Floats]:
        """Those of sum_{i > j} weights_ij R_ij, and of R @ probe, with `matrix` standing for R.

        Each has a row for each log length, then for each share's log odds, then for each warp.
        """
        totals, products = np.zeros((3, len(self.inputs))), np.zeros((3, len(self.inputs), len(U)))
        _add_derivatives(
            self._placed(U),
            self.shares,
            self._reach,
            KERNEL_SHAPES[self.name],
            np.ascontiguousarray(matrix),
            np.ascontiguousarray(weights),
            probe,
            totals,
            products,
        )
        return totals.ravel(), products.reshape(-1, len(U))

    def restricted(self, kept: Bools) -> "ProductKernel":
        """The product of some of the factors."""
        return replace(
            self,
            inputs=self.inputs[kept],
            lengths=self.lengths[kept],
            shares=self.shares[kept],
            warps=self.warps[kept],
            nominal=self.nominal[kept],
        )

    def emit(self, program: Program, source: int, points: Floats, coef: Floats) -> int:
        """Add the step ``self(source, points) @ coef`` to a program."""
        sizes = len(self.inputs), *coef.shape, *KERNEL_SHAPES[self.name]
        by_input = [self.inputs, self.warps, self._stretch, self.shares, self._reach]
        numbers = [sizes, by_input, self._placed(points)[0], coef.T]
        return program.add(_kernel_sum_step, numbers, source, program.reserve(coef.shape[1]))

    @property
    def _reach(self) -> Floats:
        """The largest distance in each input, in length scales."""
        return 1 / np.maximum(self.nominal * self.lengths, 1 / _FAR)

    @property
    def _stretch(self) -> Floats:
        """Levels are put so far apart that the distance between any two is the largest."""
        return np.where(self.nominal, 1e6, 1) / self.lengths

    def _placed(self, U: Floats) -> Floats:
        """(2, inputs, len(U)) the coordinates in length scales, and their change with the warps."""
        placed = np.empty((2, len(self.inputs), len(U)))
        _place(np.ascontiguousarray(U.T[self.inputs], float), self.warps, self._stretch, placed)
        return placed

    def _matrix(self, left: Floats, right: Floats, lower: bool) -> Floats:
        matrix = np.zeros((left.shape[1], right.shape[1]))
        _fill_product(
            left, right, self.shares, self._reach, KERNEL_SHAPES[self.name], lower, matrix
        )
        return matrix


def gram(name: str, u: Floats, v: Floats, length: float) -> Floats:
    """The (len(u), len(v)) matrix of a stationary kernel of one input."""
    return ProductKernel.plain(name, np.array([0]), np.array([length]))(u[:, None], v[:, None])


@compiled
def _decay(x: float) -> float:
    """exp(-x) to within 1e-15. Unlike a call to the C library, this lets loops vectorise."""
    y = min(x, _FAR) * (-1 / 256)
    tail = 1 / 720 + y * (1 / 5040 + y * (1 / 40320))
    less_one = y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * tail)))))
    for _ in range(8):
        less_one *= 2 + less_one
    return 1 + less_one


@compiled
def _place(values: Floats, warps: Floats, stretch: Floats, placed: Floats) -> None:
    for k in range(len(values)):
        for j in range(values.shape[1]):
            centred = values[k, j] - 0.5
            bent = min(warps[k] * centred, _FAR)
            ratio = np.expm1(bent) / bent if bent else 1.0
            slope = ratio + (1 - ratio) / bent if abs(bent) > 1e-5 else 0.5 + bent / 3
            placed[0, k, j] = stretch[k] * centred * ratio
            placed[1, k, j] = stretch[k] * centred**2 * slope


@compiled
def _fill_product(
    left: Floats,
    right: Floats,
    shares: Floats,
    reach: Floats,
    shape: tuple,
    lower: bool,
    matrix: Floats,
) -> None:
    a, b, c, d = shape
    for i in range(left.shape[1]):
        row = matrix[i]
        stop = i + 1 if lower else len(row)
        for j in range(stop):
            row[j] = 1.0
        for k in range(len(shares)):
            here, others, share, far = left[k, i], right[k], shares[k], reach[k]
            for j in range(stop):
                r = min(abs(here - others[j]), far)
                row[j] *= 1 - share + share * (1 + r * (a + b * r)) * _decay(r * (c + d * r))


@compiled
def _add_derivatives(
    placed: Floats,
    shares: Floats,
    reach: Floats,
    shape: tuple,
    matrix: Floats,
    weights: Floats,
    probe: Floats,
    totals: Floats,
    products: Floats,
) -> None:
    a, b, c, d = shape
    changes = np.empty((3, len(probe)))
    of_length, of_share, of_warp = changes[0], changes[1], changes[2]
    for i in range(len(probe)):
        row, weight, own = matrix[i], weights[i], probe[i]
        for k in range(len(shares)):
            others, moves, share = placed[0, k], placed[1, k], shares[k]
            here, move, far = others[i], moves[i], reach[k]
            for j in range(i):
                gap = here - others[j]
                r = min(abs(gap), far)
                polynomial, decay = 1 + r * (a + b * r), _decay(r * (c + d * r))
                rest = share * row[j] / max(1 - share + share * polynomial * decay, 1e-100)
                slope = rest * (a + 2 * b * r - (c + 2 * d * r) * polynomial) * decay
                of_length[j] = -slope * r
                of_share[j] = rest * (1 - share) * (polynomial * decay - 1)
                of_warp[j] = slope * ((gap > 0) - (gap < 0)) * (move - moves[j])
            for kind in range(3):
                change, product, total, across = changes[kind], products[kind, k], 0.0, 0.0
                for j in range(i):
                    total += change[j] * weight[j]
                    across += change[j] * probe[j]
                    product[j] += change[j] * own
                totals[kind, k] += total
                product[i] += across


def _kernel_sum_step(numbers: Any, unit: Any, target: Any) -> None:
    d, n, q = int(numbers[0]), int(numbers[1]), int(numbers[2])
    data = carray(numbers, 7 + 5 * d + (d + q) * n)
    by_input, rows = data[7 : 7 + 5 * d].reshape(5, d), data[7 + 5 * d :].reshape(d + q, n)
    here, row = np.empty((2, d, 1)), np.empty((1, n))
    for k in range(d):
        here[0, k, 0] = unit[int(by_input[0, k])]
    _place(here[0], by_input[1], by_input[2], here)
    shape = data[3], data[4], data[5], data[6]
    _fill_product(here[0], rows[:d], by_input[3], by_input[4], shape, False, row)
    for column in range(q):
        total, coef = 0.0, rows[d + column]
        for j in range(n):
            total += row[0, j] * coef[j]
        target[column] += total
