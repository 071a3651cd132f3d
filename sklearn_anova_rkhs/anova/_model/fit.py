"""Fit one output: the group lasso alone, or its groups refitted by marginal likelihood."""

from dataclasses import replace

import numpy as np

from ..._data.inputs import Inputs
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
from .._training import WeightedPoints
from .expansion import Expansion


def output_rows(training: WeightedPoints, output: int) -> Rows:
    """An output's rows, with no factors yet."""
    bases = [empty_basis(scale) for scale in training.inputs.scales]
    return Rows(Dictionary(bases), training.X, training.Y[:, output].copy(), training.weights)


def fit_output(
    training: WeightedPoints, output: int, settings: AnovaSettings, mu: float | None
) -> Expansion:
    rows = output_rows(training, output)
    if not rows.y.any() or not training.inputs.varies.any():
        intercept = np.zeros((1, 1), dtype=np.int64)
        nothing = np.zeros((1, 1), dtype=np.float32)
        fitted = Expansion(
            rows.dictionary.bases, intercept, np.zeros(1), nothing, 0, 0, np.nan, mu or 0.0
        )
    else:
        with blas_threads(many=len(rows) > 8 * BLOCK_ROWS):
            fit = _relaxed_fit if settings.relax else _lasso_fit
            fitted = fit(training.inputs, rows, settings, mu)
    # The fit saw means of equal rows, whose noise is smaller than that of one run.
    noise = max(fitted.noise, training.scatter[output])
    offset, scale = training.offsets[output], training.scales[output]
    return replace(fitted, noise=noise, offset=offset, scale=scale).without_unused_factors()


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
        search.rows, search.terms, search.posterior.mean, root, search.noise, omitted, mu
    )
    return _without_negligible_terms(fitted, equations)


def _without_negligible_terms(fitted: Expansion, equations: NormalEquations) -> Expansion:
    """Zero the groups, then the terms, that together are small beside the model's own error.

    They stay in the posterior, so the intervals still allow for them.
    """
    error = np.clip(1 - fitted.cv_r2 - fitted.noise, 0, 1) + 1e-10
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
    return _expansion(found.rows, found.terms[kept], coef[kept], root, noise, 0.0, mu)


def _expansion(
    rows: Rows, terms: Ints, coef: Floats, root: Floats, noise: float, omitted: float, mu: float
) -> Expansion:
    error = leave_one_out_error(rows, terms, coef, root)
    cv_r2 = 1 - error / np.average(rows.y**2, weights=rows.weights)
    bases = rows.dictionary.bases
    return Expansion(
        bases,
        terms,
        coef,
        (np.sqrt(noise) * root).astype(np.float32),
        noise - omitted,
        omitted,
        cv_r2,
        mu,
    )
