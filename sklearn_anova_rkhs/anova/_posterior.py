"""Bayesian linear regression with an independent prior variance for each term."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from .._typing import Floats, Ints
from ._rows import BLOCK_ROWS, Moments, Rows


@dataclass(frozen=True)
class Posterior:
    mean: Floats
    determined: Floats  # share of each coefficient's prior variance that the data remove
    residual_square: float
    spare_rows: float  # rows less effective parameters
    log_evidence: float


def posterior_solver(rows: Rows, terms: Ints) -> Callable[[Floats, float], Posterior]:
    """(prior variances, noise variance) -> posterior, by whichever system is cheaper."""
    if 1.4 * len(rows) < len(terms) and len(rows) <= BLOCK_ROWS:
        return partial(_through_rows, *next(rows.designs(terms)))
    return partial(through_terms, rows.moments(terms))


def inverse_root(matrix: Floats, ridge: float | Floats) -> Floats:
    """The lower triangle R with R'R the inverse of `matrix` + `ridge` I. Overwrites `matrix`."""
    matrix[np.diag_indices_from(matrix)] += ridge
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The terms' Gram matrix is not positive definite.")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _scaled_root(gram: Floats, deviation: Floats, noise: float) -> Floats:
    scaled = gram * deviation
    scaled *= deviation[:, None]
    return inverse_root(scaled, noise)


def through_terms(moments: Moments, variance: Floats, noise: float) -> Posterior:
    deviation = np.sqrt(variance)
    root = _scaled_root(moments.gram, deviation, noise)
    projected = root @ (deviation * moments.cross)
    standard = projected @ root
    determined = np.maximum(1 - noise * np.einsum("ij,ij->j", root, root), 1e-12)
    misfit = max(moments.square - projected @ projected, 0.0)
    excess = moments.n_rows - len(variance)
    return Posterior(
        mean=deviation * standard,
        determined=determined,
        residual_square=max(misfit - noise * standard @ standard, 0.0),
        spare_rows=max(moments.n_rows - determined.sum(), 1e-3),
        log_evidence=np.log(root.diagonal()).sum() - (misfit / noise + excess * np.log(noise)) / 2,
    )


def _through_rows(design: Floats, y: Floats, variance: Floats, noise: float) -> Posterior:
    deviation = np.sqrt(variance)
    scaled = design * deviation[:, None]
    root = inverse_root(scaled.T @ scaled, noise)
    whitened = blas.dtrmm(1.0, root, scaled.T, lower=True, overwrite_b=True)
    projected = root @ y
    return Posterior(
        mean=deviation * (projected @ whitened),
        determined=np.maximum(np.einsum("ij,ij->j", whitened, whitened), 1e-12),
        residual_square=noise**2 * np.sum((projected @ root) ** 2),
        spare_rows=noise * np.einsum("ij,ij->", root, root),
        log_evidence=np.log(root.diagonal()).sum() - projected @ projected / 2,
    )


def covariance_root(gram: Floats, variance: Floats, noise: float) -> Floats:
    """R such that R'R is the posterior covariance of the coefficients."""
    deviation = np.sqrt(variance)
    return _scaled_root(gram, deviation, noise) * (np.sqrt(noise) * deviation)


def leave_one_out_error(rows: Rows, terms: Ints, mean: Floats, root: Floats, noise: float) -> float:
    """Mean squared error at each point of the first block when it is left out, prior held."""
    design, y = next(rows.designs(terms))
    leverage = np.sum((root @ design) ** 2, axis=0) / noise
    return float(np.mean(((y - mean @ design) / np.maximum(1 - leverage, 1e-9)) ** 2))
