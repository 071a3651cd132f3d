"""Fit one output: the group lasso alone, or its groups refitted by marginal likelihood."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils import check_random_state

from ..._data.cells import summarise
from ..._data.inputs import Inputs
from ..._data.runs import Runs
from ..._utils.arrays import is_constant
from ..._utils.threads import blas_threads
from ..._utils.typing import Bools, Floats, Ints
from .._basis.bases import empty_basis
from .._basis.dictionary import Dictionary
from .._basis.rows import BLOCK_ROWS, NormalEquations, Rows
from .._lasso.path import LEAST_PATH_POINTS, held_out_path
from .._lasso.terms import searched_terms, unrelaxed_terms
from .._search.kernel_choice import best_search
from .._search.regression import covariance_root, inverse_root, leave_one_out_error
from .._settings import AnovaSettings
from .expansion import Expansion

MANY_ROWS = 8 * BLOCK_ROWS  # past which BLAS gains from threads


@dataclass(frozen=True)
class AnovaLearner:
    """Fits runs that have one time."""

    inputs: Inputs
    settings: AnovaSettings
    mu: float | None
    seed: int

    def fit(self, runs: Runs) -> Expansion:
        rows, offset, scale = self.standard_rows(runs)
        if not rows.y.any() or not np.ptp(rows.X[:, self.inputs.varies], axis=0).any():
            intercept, nothing = (
                np.zeros((1, 1), dtype=np.int64),
                np.zeros((1, 1), dtype=np.float32),
            )
            noise = float(np.mean(rows.y**2))
            fitted = Expansion(
                self.inputs,
                rows.dictionary.bases,
                intercept,
                np.zeros(1),
                nothing,
                noise,
                0,
                self.mu or 0.0,
            )
        else:
            with blas_threads(many=len(rows) > MANY_ROWS):
                fit = _relaxed_fit if self.settings.relax else _lasso_fit
                fitted = fit(self.inputs, rows, self.settings, self.mu)
        return replace(fitted, offset=offset, scale=scale).without_unused_factors()

    def standard_rows(self, runs: Runs) -> tuple[Rows, float, float]:
        """The replicate means in a seeded order, without factors; y's mean and deviation."""
        cells = summarise(runs)
        order = check_random_state(self.seed).permutation(len(cells.ids))
        y, weights = cells.mean[order, 0], cells.counts[order, 0]
        offset = float(y[0] + np.average(y - y[0], weights=weights))
        scale = 0.0 if is_constant(y) else float(np.sqrt(cells.total_variance[0]))
        bases = [empty_basis(own) for own in self.inputs.scales]
        return (
            Rows(Dictionary(bases), cells.points[order], (y - offset) / (scale or np.inf), weights),
            offset,
            scale,
        )


def _relaxed_fit(
    inputs: Inputs, rows: Rows, settings: AnovaSettings, mu: float | None
) -> Expansion:
    search = best_search(inputs, rows, settings)
    equations = search.settle()
    lasso = searched_terms(search).lasso(equations, settings.penalty)
    selects = bool(mu or settings.gamma)
    if mu is None:
        balancing_mus = lasso.balancing_mus(search.posterior.mean)
        mu = float(balancing_mus.min()) if len(balancing_mus) else 0.0
    if selects:
        active = lasso.norms(lasso.solve(mu, settings.gamma)) > 0
        active[0] = True
        kept = np.flatnonzero(active[search.dictionary.groups(search.terms)[1]])
        if len(kept) < len(search.terms):
            equations = search.restrict(kept)
    root = covariance_root(equations.gram, search.variance, search.noise)
    omitted = min(search.omitted, search.noise)
    fitted = _expansion(
        inputs, search.rows, search.terms, search.posterior.mean, root, search.noise, omitted, mu
    )
    error = leave_one_out_error(search.rows, search.terms, fitted.coef, root)
    error /= np.average(search.rows.y**2, weights=search.rows.weights)
    return _without_negligible_terms(fitted, equations, error)


def _without_negligible_terms(
    fitted: Expansion, equations: NormalEquations, error: float
) -> Expansion:
    """Zero the groups, then the terms, that together are small beside the model's own error.

    They stay in the posterior, so the intervals still allow for them.
    """
    error = np.clip(error - fitted.nugget, 0, 1) + 1e-10
    energy = fitted.coef**2 * np.maximum(equations.gram.diagonal() / equations.n_rows, 1)
    energy[0] = np.inf
    group = fitted.dictionary.groups(fitted.terms)[1]
    energy[_smallest(np.bincount(group, energy), 0.05 * error)[group]] = 0
    return replace(fitted, coef=np.where(_smallest(energy, 0.01 * error), 0, fitted.coef))


def _smallest(sizes: np.ndarray, total: float) -> Bools:
    """Marks the smallest sizes, as many as fit in `total`."""
    ordered = np.sort(sizes)
    return sizes < ordered[np.searchsorted(np.cumsum(ordered), total)]


def _lasso_fit(inputs: Inputs, rows: Rows, settings: AnovaSettings, mu: float | None) -> Expansion:
    if mu is None and len(rows) >= LEAST_PATH_POINTS:
        mu = held_out_path(inputs, rows, settings, None).best_mu
    mu = mu or 0.0
    found = unrelaxed_terms(inputs, rows, settings)
    for may_grow in (found.complete, False):
        equations = found.rows.equations(found.terms)
        lasso = found.lasso(equations, settings.penalty)
        x = lasso.solve(mu, settings.gamma)
        if not may_grow or not x[1:].any():
            break
        found = found.grown(lasso.norms(x))

    # The uncertainty is that of the ridge regression which has the same solution.
    active = np.union1d(0, np.flatnonzero(x))
    ridge = lasso.ridge_equivalent(x, mu, settings.gamma)[active]
    inverse = inverse_root(lasso.gram[np.ix_(active, active)], ridge)
    coef = lasso.to_terms @ x
    residual_dof = len(rows) - len(active) + ridge @ np.sum(inverse**2, axis=0)
    noise = max(equations.residual_square(coef) / max(residual_dof, 1e-3), 1e-12)
    kept = np.union1d(0, np.flatnonzero(coef))
    root = (lasso.to_terms[kept][:, active] @ inverse.T).T / np.sqrt(len(rows))
    # The same covariance from a square lower triangle.
    root = np.pad(root, ((0, max(len(kept) - len(root), 0)), (0, 0)))
    root = np.flip(np.linalg.qr(root[:, ::-1], mode="r"))
    return _expansion(inputs, found.rows, found.terms[kept], coef[kept], root, noise, 0.0, mu)


def _expansion(
    inputs: Inputs,
    rows: Rows,
    terms: Ints,
    coef: Floats,
    root: Floats,
    noise: float,
    omitted: float,
    mu: float,
) -> Expansion:
    root = (np.sqrt(noise) * root).astype(np.float32)
    return Expansion(inputs, rows.dictionary.bases, terms, coef, root, noise - omitted, omitted, mu)
