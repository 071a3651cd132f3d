"""The solver for few or scattered cells, from one Cholesky factor."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.sparse import csr_array
from sklearn.utils import gen_batches

from ..._utils.typing import Floats, Ints
from .solvers import System


class DenseSolver:
    """Exact for any cells and noise, in time cubic in the number of cells."""

    def __init__(self, system: System) -> None:
        self.seen = system.seen
        self.rows, self.columns = np.nonzero(system.seen)
        self.input_covariance = system.input_covariance
        self.time_covariance = system.time_covariance
        matrix = _gather(self.input_covariance, self.rows)
        matrix *= _gather(self.time_covariance, self.columns)
        matrix.flat[:: len(matrix) + 1] += system.noise[self.seen]
        self.factor = cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        self.basis = self._whiten(system.basis[self.columns])
        self.trend_factor = cholesky(self.basis.T @ self.basis, lower=True)
        self.weights, self.trend = self.solve(system.values)
        misfit = np.sum(self.weights * (system.values - system.basis @ self.trend))
        log_det = 2 * np.log(self.factor.diagonal()).sum()
        self.loss = float(misfit + log_det + len(self.rows) * np.log(2 * np.pi)) / 2

    def _whiten(self, right: Floats, trans: str = "N") -> Floats:
        return solve_triangular(self.factor, right, lower=True, trans=trans, check_finite=False)

    def _table(self, values: Floats) -> Floats:
        table = np.zeros(self.seen.shape)
        table[self.seen] = values
        return table

    def _inverse(self) -> Floats:
        lower = lapack.dpotri(self.factor, lower=True)[0]
        inverse = lower + lower.T
        inverse.flat[:: len(lower) + 1] /= 2
        return inverse

    def solve(self, values: Floats) -> tuple[Floats, Floats]:
        white = self._whiten(values[self.seen])
        trend = cho_solve((self.trend_factor, True), self.basis.T @ white)
        return self._table(self._whiten(white - self.basis @ trend, "T")), trend

    def gradients(self) -> tuple[Floats, Floats, Floats]:
        def summed(table: Floats, groups: Ints, size: int) -> Floats:
            member = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
            member.resize(size, len(groups))
            return member @ (member @ table).T

        weights, (n, T) = self.weights[self.seen], self.seen.shape
        slope: Floats = (self._inverse() - np.outer(weights, weights)) / 2
        return (
            summed(slope * _gather(self.time_covariance, self.columns), self.rows, n),
            summed(slope * _gather(self.input_covariance, self.rows), self.columns, T),
            self._table(slope.diagonal()),
        )

    def explained(self, cross_x: Floats, cross_t: Floats, basis: Floats) -> Floats:
        explained = np.empty((len(cross_x), len(cross_t)))
        right, step = cross_t[:, self.columns], max(1, 500 // len(cross_t))
        for some in gen_batches(len(cross_x), step):
            left = cross_x[some, self.rows]
            white = self._whiten((left[:, None] * right).reshape(-1, len(self.rows)).T)
            gap = np.tile(basis.T, len(left)) - self.basis.T @ white
            gap = solve_triangular(self.trend_factor, gap, lower=True)
            found = (white**2).sum(axis=0) - (gap**2).sum(axis=0)
            explained[some] = found.reshape(len(left), -1)
        return explained

    def leave_one_out(self) -> Floats:
        inverse, weights = self._inverse(), self.weights[self.seen]
        spread = solve_triangular(self.trend_factor, self._whiten(self.basis, "T").T, lower=True)
        errors = np.empty(len(weights))
        for own in np.split(np.arange(len(weights)), np.flatnonzero(np.diff(self.rows)) + 1):
            block = inverse[np.ix_(own, own)] - spread[:, own].T @ spread[:, own]
            errors[own] = np.linalg.pinv(block, hermitian=True) @ weights[own]
        return self._table(errors)


def _gather(matrix: Floats, index: Ints) -> Floats:
    return matrix.take(index, axis=0).take(index, axis=1)
