"""The restricted likelihood of a covariance that a few columns of values share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from .._utils.typing import Bools, Floats, Ints
from .kernels import ProductKernel

JITTER = 1e-10
_NOISE_PRICE, _SMALL_NOISE = 0.3, 1e-2


@dataclass(frozen=True)
class Covariance:
    """kernel + diag(nugget + scatter * weights), up to a factor for each column."""

    kernel: ProductKernel
    nugget: float
    scatter: float
    loss: float = np.inf

    def noise(self, weights: Floats) -> Floats:
        return JITTER + self.nugget + self.scatter * weights


@dataclass(frozen=True)
class Block:
    """Design points whose values are taken to be independent of all the others."""

    points: Floats  # (n, inputs)
    columns: Floats  # (n, 1 + columns) ones, then the values
    weights: Floats  # (n,)

    @classmethod
    def of(cls, points: Floats, values: Floats, weights: Floats, rows: Ints) -> "Block":
        columns = np.column_stack([np.ones(len(rows)), values[rows]])
        return cls(points[rows], np.asfortranarray(columns), weights[rows])


def n_points(blocks: list[Block]) -> int:
    return sum(len(block.points) for block in blocks)


class Likelihood:
    """`loss` is minus the restricted log-likelihood, up to a constant.

    Each block's means, and each column's variance, are profiled out.
    """

    def __init__(self, blocks: list[Block], covariance: Covariance) -> None:
        self._covariance, self._solved = covariance, []
        log_det, self._squares, self._dof = 0.0, np.array(1e-300), 0
        for block in blocks:
            matrix = covariance.kernel.lower(block.points)
            matrix.reshape(-1)[:: len(matrix) + 1] = 1 + covariance.noise(block.weights)
            factor, failed = lapack.dpotrf(matrix.T)
            if failed:
                self.loss = np.inf
                return
            white = lapack.dtrtrs(factor, block.columns, trans=1)[0]
            level = white[:, 0]
            white[:, 1:] = values = _apart_from(level, white[:, 1:])
            log_det += 2 * np.log(factor.diagonal()).sum() + np.log(total := level @ level)
            level /= np.sqrt(total)
            self._squares = self._squares + (values * values).sum(axis=0)
            self._dof += len(matrix) - 1
            self._solved.append((block, matrix, factor, white))
        self.loss = profiled_loss(log_det, self._squares, self._dof).sum()

    def derivatives(self, free: Bools) -> tuple[Floats, Floats]:
        """The gradient, and the average information, which stands for the Hessian.

        `free` picks from the log lengths, the log odds of the shares, the warps, the log nugget and
        the log scatter. See Gilmour et al. (1995); here one sum of the columns stands for all.
        """
        covariance, n_columns = self._covariance, len(self._squares)
        scales = np.append(1, np.sqrt(self._dof / n_columns / self._squares))
        gradient, variates, probes = np.zeros(len(free)), [], []
        for block, matrix, factor, white in self._solved:
            solved = lapack.dtrtrs(factor, white * scales)[0]
            probe = solved[:, 1:].sum(axis=1)
            slope = blas.dsyrk(-1, solved, 1, lapack.dpotri(factor)[0], overwrite_c=True).T
            totals, products = covariance.kernel.derivatives(block.points, matrix, slope, probe)
            noises = np.full((2, len(probe)), covariance.nugget)
            noises[1] = covariance.scatter * block.weights
            gradient[:-2] += totals
            gradient[-2:] += noises @ slope.diagonal() / 2
            products = np.concatenate([products, noises * probe])[free]
            variates.append(_apart_from(white[:, 0], lapack.dtrtrs(factor, products.T, trans=1)[0]))
            probes.append(white[:, 1:] @ scales[1:])
        # Like the means, the variances take up a part of any change.
        whitened = _apart_from(np.concatenate(probes), np.concatenate(variates))
        return n_columns * gradient[free], (n_columns / 2 * whitened.T) @ whitened

    def left_out_error(self) -> float:
        """The sum of the squared leave-one-out errors, within the blocks."""
        total = 0.0
        for _, _, factor, white in self._solved:
            solved = lapack.dtrtrs(factor, white)[0]
            precision = lapack.dpotri(factor)[0].diagonal() - solved[:, 0] ** 2
            total += np.sum((solved[:, 1:] / precision[:, None]) ** 2)
        return total if np.isfinite(self.loss) else np.inf


def _apart_from(direction: Floats, columns: Floats) -> Floats:
    return columns - direction[:, None] * (direction @ columns / (direction @ direction + 1e-300))


def profiled_loss(log_det: Any, squares: Any, dof: int) -> Any:
    """Minus a restricted log-likelihood, up to a constant, at its likeliest variance."""
    return (log_det + dof * np.log(squares)) / 2


def noise_price(ratio: Any) -> Any:
    """A weak prior for little noise, as in most simulators. It settles what few runs cannot."""
    return _NOISE_PRICE * np.log1p(ratio / _SMALL_NOISE)


def noise_price_slope(ratio: float) -> float:
    """For the logarithm of the ratio."""
    return _NOISE_PRICE * ratio / (ratio + _SMALL_NOISE)
