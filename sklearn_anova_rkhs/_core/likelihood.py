"""The restricted likelihood of a covariance that a few columns of values share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from .._utils.typing import Floats, Ints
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
            level, values = white[:, :1], white[:, 1:]
            sums = level.T @ white
            values -= level * (sums[0, 1:] / sums[0, 0])
            log_det += 2 * np.log(factor.diagonal()).sum() + np.log(sums[0, 0])
            level /= np.sqrt(sums[0, 0])
            self._squares = self._squares + (values * values).sum(axis=0)
            self._dof += len(matrix) - 1
            self._solved.append((block, matrix, factor, white))
        self.loss = profiled_loss(log_det, self._squares, self._dof).sum()

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient, and the average information, which stands for the Hessian.

        Both are for the log lengths, the log odds of the shares, the warps, the log nugget and the
        log scatter. See Gilmour, Thompson and Cullis (1995); one sum of the columns probes for all.
        """
        covariance, n_columns = self._covariance, len(self._squares)
        size = 3 * len(covariance.kernel.inputs) + 2
        gradient, information, along = np.zeros(size), np.zeros((size, size)), np.zeros(size)
        scales = np.ones(1 + n_columns)
        scales[1:] = np.sqrt(self._dof / n_columns / self._squares)
        square = 1e-300
        for block, matrix, factor, white in self._solved:
            solved = lapack.dtrtrs(factor, white * scales)[0]
            level, probe = solved[:, 0], solved[:, 1:].sum(axis=1)
            slope = blas.dsyrk(-1, solved, 1, lapack.dpotri(factor)[0], overwrite_c=True).T
            totals, products = covariance.kernel.derivatives(block.points, matrix, slope, probe)
            noises = np.full((2, len(probe)), covariance.nugget)
            noises[1] = covariance.scatter * block.weights
            gradient[:-2] += totals
            gradient[-2:] += noises @ slope.diagonal() / 2
            products = np.concatenate([products, noises * probe])
            whitened, of_level = lapack.dtrtrs(factor, products.T, trans=1)[0], products @ level
            information += whitened.T @ whitened - of_level * of_level[:, None]
            along += products @ probe
            square += np.sum((white[:, 1:] @ scales[1:]) ** 2)
        information -= along / square * along[:, None]  # what the variance can take up
        return n_columns * gradient, n_columns / 2 * information

    def left_out_error(self) -> float:
        """The sum of the squared leave-one-out errors, within the blocks."""
        total = 0.0
        for _, _, factor, white in self._solved:
            solved = lapack.dtrtrs(factor, white)[0]
            precision = lapack.dpotri(factor)[0].diagonal() - solved[:, 0] ** 2
            total += np.sum((solved[:, 1:] / precision[:, None]) ** 2)
        return total if np.isfinite(self.loss) else np.inf


def profiled_loss(log_det: Any, squares: Any, dof: int) -> Any:
    """Minus a restricted log-likelihood, up to a constant, at its likeliest variance."""
    return (log_det + dof * np.log(squares)) / 2


def noise_price(ratio: Any) -> Any:
    """A weak prior for little noise, as in most simulators. It settles what few runs cannot."""
    return _NOISE_PRICE * np.log1p(ratio / _SMALL_NOISE)


def noise_price_slope(ratio: float) -> float:
    """For the logarithm of the ratio."""
    return _NOISE_PRICE * ratio / (ratio + _SMALL_NOISE)
