"""Bayesian linear regression with an independent prior variance for each term."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from ..._utils.typing import Floats, Ints
from .._basis.rows import NormalEquations, Rows


@dataclass(frozen=True)
class Regression:
    mean: Floats
    determined: Floats  # share of each coefficient's prior variance that the data remove
    residual_square: float
    residual_dof: float  # rows less effective parameters
    log_evidence: float
    leave_one_out_error: Callable[[], float]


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


def through_terms(
    rows: Rows, terms: Ints, equations: NormalEquations, variance: Floats, noise: float
) -> Regression:
    deviation = np.sqrt(variance)
    root = _scaled_root(equations.gram, deviation, noise)
    projected = root @ (deviation * equations.cross)
    standard = projected @ root
    determined = np.maximum(1 - noise * np.einsum("ij,ij->j", root, root), 1e-12)
    misfit = max(equations.square - float(projected @ projected), 0.0)
    mean = deviation * standard
    excess = equations.n_rows - len(variance)
    return Regression(
        mean=mean,
        determined=determined,
        residual_square=max(misfit - noise * float(standard @ standard), 0.0),
        residual_dof=max(equations.n_rows - determined.sum(), 1e-3),
        log_evidence=np.log(root.diagonal()).sum() - (misfit / noise + excess * np.log(noise)) / 2,
        leave_one_out_error=lambda: leave_one_out_error(rows, terms, mean, root * deviation),
    )


def through_rows(design: Floats, y: Floats, variance: Floats, noise: float) -> Regression:
    deviation = np.sqrt(variance)
    scaled = design * deviation[:, None]
    root = inverse_root(scaled.T @ scaled, noise)
    whitened = blas.dtrmm(1.0, root, scaled.T, lower=True, overwrite_b=True)
    projected = root @ y
    dual, precision = projected @ root, np.einsum("ij,ij->j", root, root)
    return Regression(
        mean=deviation * (projected @ whitened),
        determined=np.maximum(np.einsum("ij,ij->j", whitened, whitened), 1e-12),
        residual_square=noise**2 * float(dual @ dual),
        residual_dof=noise * precision.sum(),
        log_evidence=np.log(root.diagonal()).sum() - projected @ projected / 2,
        leave_one_out_error=lambda: _mean_square(dual / precision),
    )


def covariance_root(gram: Floats, variance: Floats, noise: float) -> Floats:
    """The lower triangle R with `noise` R'R the posterior covariance of the coefficients."""
    deviation = np.sqrt(variance)
    return _scaled_root(gram, deviation, noise) * deviation


def leave_one_out_error(rows: Rows, terms: Ints, mean: Floats, root: Floats) -> float:
    """Mean squared error at each point of the first block when it is left out, prior held.

    `root` is as `covariance_root` gives it.
    """
    design, y = next(rows.designs(terms))
    residual = y - mean @ design
    spread = blas.dtrmm(1.0, root, design.T, side=1, lower=True, trans_a=True, overwrite_b=True)
    leverage = np.einsum("ij,ij->i", spread, spread)
    return _mean_square(residual / np.maximum(np.abs(1 - leverage), 1e-9))


def _mean_square(errors: Floats) -> float:
    """The largest counts as the next. A lone far run says nothing of the error between the rest."""
    squares = np.sort(errors**2)
    return float(np.minimum(squares, squares[-2:][0]).mean())
