"""The group lasso, from the Gram matrix alone.

Each group is rotated and scaled so that its own Gram block is the identity. With x_p its
coefficients there, ||f_p||_n is ||x_p||, and each penalty is ||D x_p|| for a diagonal D:

    x'Gx - 2 b'x + mu sum_p ||D x_p|| + gamma sum_p ||x_p||
"""

import warnings
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning

from ..._utils.compile import compiled
from ..._utils.typing import Floats, Ints
from .._basis.rows import NormalEquations

Penalty: TypeAlias = Literal["rkhs", "coef", "empirical"]
PENALTIES = get_args(Penalty)
_SMALLEST_EIGENVALUE = 1e-11
_RIDGE = 1e-10
_EPOCHS_PER_ROUND = 30
_MOST_ROUNDS = 200


class GroupLasso:
    """Terms have kernel eigenvalues and a group each; group 0 is the unpenalised intercept."""

    def __init__(
        self,
        equations: NormalEquations,
        eigenvalues: Floats,
        group: Ints,
        penalty: str,
        total_weight: float,
    ) -> None:
        self._equations = equations
        order = np.argsort(group, kind="stable")
        rotations, spectra = [], []
        for own in np.split(order, np.cumsum(np.bincount(group))[:-1]):
            deviation = np.sqrt(eigenvalues[own])
            block = equations.gram[np.ix_(own, own)] * np.outer(deviation, deviation)
            spectrum, vectors = np.linalg.eigh(block / equations.n_rows)
            kept = spectrum > _SMALLEST_EIGENVALUE * max(spectrum[-1], 1e-20 * deviation.max() ** 2)
            rotations.append(deviation[:, None] * vectors[:, kept] / np.sqrt(spectrum[kept]))
            spectra.append(spectrum[kept])
        self._bounds = np.cumsum([0, *map(len, spectra)])
        self._group = np.repeat(np.arange(len(spectra)), np.diff(self._bounds))
        widths = np.diff(self._bounds)[group[order]]
        pointers = np.append(0, np.cumsum(widths))
        columns = np.arange(pointers[-1]) + np.repeat(
            self._bounds[group[order]] - pointers[:-1], widths
        )
        entries = np.concatenate([rotation.ravel() for rotation in rotations])
        self.to_terms = sparse.csr_array((entries, columns, pointers))[np.argsort(order)]
        spectrum = np.concatenate(spectra)
        self._weights = {
            "rkhs": spectrum**-0.5,
            "coef": 1 / (spectrum * np.sqrt(total_weight)),
            "empirical": np.ones_like(spectrum),
        }[penalty]
        self._cross = equations.cross @ self.to_terms / equations.n_rows

    @cached_property
    def gram(self) -> Floats:
        half = self.to_terms.T @ self._equations.gram
        return np.ascontiguousarray(self.to_terms.T @ half.T / self._equations.n_rows)

    def norms(self, x: Floats) -> Floats:
        return np.sqrt(np.bincount(self._group, x**2, len(self._bounds) - 1))

    def penalties(self, x: Floats) -> Floats:
        return self.norms(self._weights * x)

    def balancing_mus(self, coef: Floats) -> Floats:
        """For each group, the mu that balances the pull of the residual that `coef` leaves."""
        match = (self._equations.cross - self._equations.gram @ coef) / self._equations.n_rows
        return 2 * self.norms(match @ self.to_terms / self._weights)[1:]

    @cached_property
    def emptying_mu(self) -> float:
        """The least mu at which no group is kept."""
        intercept = np.zeros(len(self._equations.cross))
        intercept[0] = self._equations.cross[0] / self._equations.gram[0, 0]
        return float(self.balancing_mus(intercept).max(initial=0.0))

    def solve(self, mu: float, gamma: float, start: Floats | None = None) -> Floats:
        """The minimiser x. Without a `start`, it is approached down a path of larger mu."""
        if mu == 0 and gamma == 0:
            ridge = np.diag(self._least_ridge())
            return linalg.cho_solve(linalg.cho_factor(self.gram + ridge), self._cross)
        x = np.zeros(len(self._cross)) if start is None else start.copy()
        if start is None:
            for larger in self.emptying_mu * 0.25 ** np.arange(1, 12):
                if larger > 2 * mu:
                    self._minimise(x, larger, gamma, 1e-2)
        if not self._minimise(x, mu, gamma, 1e-5):
            warnings.warn(
                f"The group lasso did not converge at mu={mu:.3g}. Try a larger mu.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return x

    def ridge_equivalent(self, x: Floats, mu: float, gamma: float) -> Floats:
        """The diagonal ridge penalty that has the same solution; huge for groups left out."""
        if mu == 0 and gamma == 0:
            return self._least_ridge()
        with np.errstate(divide="ignore", invalid="ignore"):
            ridge = mu * self._weights**2 / self.penalties(x)[self._group]
            ridge += gamma / self.norms(x)[self._group]
        return np.where(self._group == 0, 0, np.nan_to_num(ridge / 2, nan=1e300)) + _RIDGE

    def _least_ridge(self) -> Floats:
        """Picks, among exact fits, the one of least penalty: the limit as mu falls to 0."""
        relative = self._weights / self._weights[1:].min(initial=np.inf)
        return _RIDGE * (1 + relative**2)

    def _minimise(self, x: Floats, mu: float, gamma: float, tolerance: float) -> bool:
        """Block descent finds the groups; Newton's method crosses the narrow valleys."""
        for _ in range(_MOST_ROUNDS):
            match = self._cross - self.gram @ x
            arguments = self.gram, self._bounds, self._weights, mu, gamma
            if _descend(*arguments, x, match, _EPOCHS_PER_ROUND, tolerance):
                return True
            self._newton_step(x, mu, gamma)
        return False

    def _objective(self, x: Floats, mu: float, gamma: float) -> float:
        penalties = mu * self.penalties(x) + gamma * self.norms(x)
        return x @ (self.gram @ x - 2 * self._cross) + penalties[1:].sum()

    def _newton_step(self, x: Floats, mu: float, gamma: float) -> None:
        active = np.flatnonzero((self.norms(x)[self._group] > 0) | (self._group == 0))
        ridge = self.ridge_equivalent(x, mu, gamma)[active]
        slope = (self.gram @ x - self._cross)[active] + (ridge - _RIDGE) * x[active]
        hessian = self.gram[np.ix_(active, active)]
        hessian[np.diag_indices_from(hessian)] += ridge
        group = self._group[active]
        for p in np.unique(group[group > 0]):
            own = slice(*np.searchsorted(group, [p, p + 1]))
            block = x[active[own]]
            for weight, diagonal in ((mu, self._weights[active[own]]), (gamma, 1.0)):
                radial = diagonal**2 * block
                # A little radial curvature stays, since a norm has none along its own direction.
                scale = 0.495 * weight / np.linalg.norm(diagonal * block) ** 3
                hessian[own, own] -= scale * np.outer(radial, radial)
        step = np.zeros_like(x)
        factor = linalg.cho_factor(hessian.T, overwrite_a=True, check_finite=False)
        step[active] = -linalg.cho_solve(factor, slope, check_finite=False)
        self._line_search(x, step, mu, gamma)

    def _line_search(self, x: Floats, step: Floats, mu: float, gamma: float) -> None:
        """Shorten the step until it gains, or lengthen it for as long as it does.

        Long steps are for groups that can stand in for one another, as dependent inputs do.
        """
        start, lowest = x.copy(), self._objective(x, mu, gamma)

        def gains(length: float) -> bool:
            nonlocal lowest
            trial = start + length * step
            # A group that the step would carry through zero stops there.
            reverses = np.bincount(self._group, self._weights**2 * trial * start) < 0
            trial[reverses[self._group] & (self._group > 0)] = 0
            value = self._objective(trial, mu, gamma)
            if value >= lowest:
                return False
            x[:], lowest = trial, value
            return True

        grows = gains(1.0)
        for power in range(1, 16):
            if gains(2.0**power if grows else 0.5**power) != grows:
                break


@compiled
def _descend(
    gram: Floats,
    bounds: Ints,
    weights: Floats,
    mu: float,
    gamma: float,
    x: Floats,
    match: Floats,
    epochs: int,
    tolerance: float,
) -> bool:
    """Minimise over each group in turn, keeping `match` = b - Gx.

    True once every group's optimality condition holds to `tolerance`, relative to its penalty.
    """
    target = np.empty(len(x))
    for _ in range(epochs):
        optimal = True
        for p in range(len(bounds) - 1):
            start, stop = bounds[p], bounds[p + 1]
            pull = 0.0
            for i in range(start, stop):
                target[i] = x[i] + match[i]
                pull += match[i] ** 2
            if p:
                _shrink(target[start:stop], weights[start:stop], mu / 2, gamma / 2)
            moved = 0.0
            for i in range(start, stop):
                change = target[i] - x[i]
                if change != 0:
                    moved += change**2
                    x[i] = target[i]
                    for j in range(len(x)):
                        match[j] -= change * gram[i, j]
            if p and moved > tolerance**2 * pull + 1e-22:
                optimal = False
        if optimal:
            return True
    return False


@compiled
def _shrink(a: Floats, weights: Floats, mu: float, gamma: float) -> None:
    """Replace a by the minimiser of ||x - a||^2 / 2 + mu ||D x|| + gamma ||x||."""
    # x_i = a_i t / (t + mu D_i^2), where t = ||D x|| is a root that Newton climbs to from 0.
    t = 0.0
    for _ in range(100 if mu > 0 else 0):
        square, slope = 0.0, 0.0
        for i in range(len(a)):
            inverse = 1 / (t + mu * weights[i] ** 2)
            share = (weights[i] * a[i] * inverse) ** 2
            square += share
            slope += share * inverse
        if square < 1 + 1e-13:
            break
        t += square * (np.sqrt(square) - 1) / slope
    square = 0.0
    for i in range(len(a)):
        if mu > 0:
            a[i] *= t / (t + mu * weights[i] ** 2)
        square += a[i] ** 2
    kept = 1 - gamma / np.sqrt(square) if square > gamma**2 else 0.0
    for i in range(len(a)):
        a[i] *= kept
