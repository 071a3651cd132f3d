"""A product of one-input kernels, and its derivatives."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numba import carray
from scipy.special import exprel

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
        return self._matrix(self._coordinates(U), self._coordinates(V), lower=False)

    def lower(self, U: Floats) -> Floats:
        """The lower triangle of ``self(U, U)``, with zeros above it."""
        coordinates = self._coordinates(U)
        return self._matrix(coordinates, coordinates, lower=True)

    def gradient(self, U: Floats, weighted: Floats) -> Floats:
        """Derivatives of sum_{i > j} W_ij R_ij, given `weighted` = W * R.

        The rows of the (3, inputs) result are for the log lengths, the shares and the warps.
        """
        coordinates = self._coordinates(U)
        by_coordinate, totals = np.zeros_like(coordinates), np.zeros((2, len(self.inputs)))
        _add_gradient(
            coordinates,
            self.shares,
            self._reach,
            KERNEL_SHAPES[self.name],
            np.ascontiguousarray(weighted),
            by_coordinate,
            totals,
        )
        centred = U.T[self.inputs] - 0.5
        bent = self.warps[:, None] * centred
        slope = 0.5 + bent / 3
        np.divide(np.exp(bent) - exprel(bent), bent, out=slope, where=np.abs(bent) > 1e-5)
        by_warp = (by_coordinate * centred**2 * slope).sum(axis=1) / self.lengths
        return np.array([*totals, by_warp * ~self.nominal])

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
        numbers = [sizes, by_input, self._coordinates(points), coef.T]
        return program.add(_kernel_sum_step, numbers, source, program.reserve(coef.shape[1]))

    @property
    def _reach(self) -> Floats:
        """The largest distance in each input, in length scales."""
        return np.minimum(np.where(self.nominal, 1 / self.lengths, _FAR), _FAR)

    @property
    def _stretch(self) -> Floats:
        """Levels are put so far apart that the distance between any two is the largest."""
        return np.where(self.nominal, 1e6, 1) / self.lengths

    def _coordinates(self, U: Floats) -> Floats:
        centred = U.T[self.inputs] - 0.5
        bent = np.minimum(self.warps[:, None] * centred, _FAR)
        return np.ascontiguousarray(centred * exprel(bent) * self._stretch[:, None])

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
def _add_gradient(
    coordinates: Floats,
    shares: Floats,
    reach: Floats,
    shape: tuple,
    weighted: Floats,
    by_coordinate: Floats,
    totals: Floats,
) -> None:
    a, b, c, d = shape
    for i in range(coordinates.shape[1]):
        row = weighted[i]
        for k in range(len(shares)):
            others, forces, share = coordinates[k], by_coordinate[k], shares[k]
            here, far, force_sum, length_sum, share_sum = others[i], reach[k], 0.0, 0.0, 0.0
            for j in range(i):
                gap = here - others[j]
                r = min(abs(gap), far)
                polynomial, decay = 1 + r * (a + b * r), _decay(r * (c + d * r))
                rest = row[j] / max(1 - share + share * polynomial * decay, 1e-100)
                slope = (a + 2 * b * r - (c + 2 * d * r) * polynomial) * decay
                force = rest * share * slope * ((gap > 0) - (gap < 0))
                share_sum += rest * (polynomial * decay - 1)
                length_sum += rest * slope * r * (gap != 0)
                force_sum += force
                forces[j] -= force
            forces[i] += force_sum
            totals[0, k] -= share * length_sum
            totals[1, k] += share_sum


def _kernel_sum_step(numbers: Any, unit: Any, target: Any) -> None:
    d, n, q = int(numbers[0]), int(numbers[1]), int(numbers[2])
    data = carray(numbers, 7 + 5 * d + (d + q) * n)
    by_input, rows = data[7 : 7 + 5 * d].reshape(5, d), data[7 + 5 * d :].reshape(d + q, n)
    here, row = np.empty((d, 1)), np.empty((1, n))
    for k in range(d):
        centred, warp = unit[int(by_input[0, k])] - 0.5, by_input[1, k]
        bent = min(warp * centred, _FAR)
        here[k, 0] = centred * (np.expm1(bent) / bent if bent else 1.0) * by_input[2, k]
    shape = data[3], data[4], data[5], data[6]
    _fill_product(here, rows[:d], by_input[3], by_input[4], shape, False, row)
    for column in range(q):
        total, coef = 0.0, rows[d + column]
        for j in range(n):
            total += row[0, j] * coef[j]
        target[column] += total
