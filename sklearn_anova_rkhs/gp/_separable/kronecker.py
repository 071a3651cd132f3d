"""Solvers for a grid of design points by times, from two eigendecompositions."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, eigh, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg, minres

from ..._utils.typing import Bools, Floats
from .solvers import System

_MOST_STEPS = 1000


def product_noise(noise: Floats, seen: Bools) -> tuple[Floats, Floats]:
    """One scale for each design point and one for each time, whose product is near `noise`."""
    by_time = (noise * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    by_time[by_time == 0] = by_time.max()
    by_design = (noise / by_time * seen).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    return np.where(by_design > 0, by_design, 1), by_time


class KroneckerSolver:
    """Exact in O(n^3 + T^3) for a full table whose noise is a `product_noise`."""

    def __init__(self, system: System) -> None:
        by_design, by_time = product_noise(system.noise, system.seen)
        self.x_spectrum, self.x_vectors = _whitened_eigen(system.input_covariance, by_design)
        self.t_spectrum, self.t_vectors = _whitened_eigen(system.time_covariance, by_time)
        self.precision = 1 / (np.outer(self.x_spectrum, self.t_spectrum) + 1)
        self.ones, self.basis = self.x_vectors.sum(axis=0), self.t_vectors.T @ system.basis
        information = (self.basis.T * (self.ones**2 @ self.precision)) @ self.basis
        self.trend_factor = cholesky(information, lower=True)
        n, T = system.values.shape
        self.log_det = T * np.log(by_design).sum() + n * np.log(by_time).sum()
        self.log_det -= np.log(self.precision).sum()
        self._take(system.values)

    def _take(self, values: Floats) -> None:
        self.rotated, self.trend = self._solve_rotated(values)
        self.weights = self.x_vectors @ self.rotated @ self.t_vectors.T
        misfit = np.sum(self.rotated**2 / self.precision)
        self.loss = float(misfit + self.log_det + values.size * np.log(2 * np.pi)) / 2

    def _solve_rotated(self, values: Floats) -> tuple[Floats, Floats]:
        rotated = self.x_vectors.T @ values @ self.t_vectors * self.precision
        trend = cho_solve((self.trend_factor, True), self.ones @ rotated @ self.basis)
        return rotated - np.outer(self.ones, self.basis @ trend) * self.precision, trend

    def solve(self, values: Floats) -> tuple[Floats, Floats]:
        rotated, trend = self._solve_rotated(values)
        return self.x_vectors @ rotated @ self.t_vectors.T, trend

    def gradients(self) -> tuple[Floats, Floats, Floats]:
        def one_side(vectors: Floats, precision: Floats, rotated: Floats, other: Floats) -> Floats:
            inner = np.diag(precision @ other) - (rotated * other) @ rotated.T
            return vectors @ inner @ vectors.T / 2

        return (
            one_side(self.x_vectors, self.precision, self.rotated, self.t_spectrum),
            one_side(self.t_vectors, self.precision.T, self.rotated.T, self.x_spectrum),
            (self._inverse_diagonal() - self.weights**2) / 2,
        )

    def _inverse_diagonal(self) -> Floats:
        return self.x_vectors**2 @ self.precision @ self.t_vectors.T**2

    def explained(self, cross_x: Floats, cross_t: Floats, basis: Floats) -> Floats:
        left, right = cross_x @ self.x_vectors, cross_t @ self.t_vectors
        explained = left**2 @ self.precision @ right.T**2
        spread = solve_triangular(self.trend_factor, self.basis.T, lower=True)
        wanted = solve_triangular(self.trend_factor, basis.T, lower=True)
        reach = (left * self.ones) @ self.precision
        if spread.shape[0] == spread.shape[1]:  # a full basis is diagonal in these coordinates
            information = self.ones**2 @ self.precision
            target = (wanted.T @ spread) * information
            return explained - (
                (target**2 / information).sum(axis=1)
                - 2 * (reach / information) @ (target * right).T
                + (reach**2 / information) @ right.T**2
            )
        for direction, target in zip(spread, wanted, strict=True):
            explained -= (target - (reach * direction) @ right.T) ** 2
        return explained

    def leave_one_out(self) -> Floats:
        # A point's block of the inverse is diag(own) - diag(shared) S' S diag(shared).
        own = self.x_vectors**2 @ self.precision
        shared = (self.x_vectors * self.ones) @ self.precision
        weighted = self.x_vectors @ self.rotated
        back = np.linalg.inv(self.t_vectors)
        spread = solve_triangular(self.trend_factor, self.basis.T, lower=True)
        if spread.shape[0] == spread.shape[1]:
            own = own - shared**2 / (self.ones**2 @ self.precision)
            return weighted / own @ back
        errors = weighted / own @ back
        for i, ratio in enumerate(shared / own):
            inner = np.eye(len(spread)) - (spread * shared[i] * ratio) @ spread.T
            extra = solve_triangular(cholesky(inner, lower=True), spread * ratio, lower=True)
            errors[i] += extra @ weighted[i] @ extra @ back
        return errors


class IterativeSolver(KroneckerSolver):
    """For missing cells or any noise: finds the full table that gives the same posterior mean.

    With P the Kronecker inverse and D what each cell's noise adds to the Kronecker noise
    (infinite if missing), that table is y - e, where (1 / D + P) e = P y. The mean and the trend
    are exact. The likelihood, the variance and leave-one-out are those of that table.
    """

    def __init__(self, system: System) -> None:
        super().__init__(system)
        assumed = np.outer(*product_noise(system.noise, system.seen))
        excess = np.where(system.seen, system.noise - assumed, np.inf)
        odd = np.abs(excess) > 1e-9 * assumed
        stiffness, shift = 1 / excess[odd], np.zeros_like(assumed)

        def apply(vector: Floats) -> Floats:
            shift[odd] = vector
            return self.solve(shift)[0][odd] + stiffness * vector

        diagonal = np.abs(stiffness) + self._inverse_diagonal()[odd]
        shape = (len(diagonal), len(diagonal))
        shift[odd], unfinished = (cg if (stiffness >= 0).all() else minres)(
            LinearOperator(shape, apply, dtype=float),
            self.weights[odd],
            M=LinearOperator(shape, lambda vector: vector / diagonal, dtype=float),
            rtol=1e-9,
            maxiter=_MOST_STEPS,
        )
        self.completed, self.converged = system.values - shift, not unfinished
        self.offsets = shift
        self._take(self.completed)

    def leave_one_out(self) -> Floats:
        return super().leave_one_out() + self.offsets


def _whitened_eigen(covariance: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues s and vectors V with V' covariance V = diag(s) and V' diag(noise) V = I."""
    whiten = noise**-0.5
    spectrum, vectors = eigh(covariance * whiten * whiten[:, None], driver="evd")
    return np.maximum(spectrum, 0), vectors * whiten[:, None]
