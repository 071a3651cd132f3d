"""Write a fitted output as a sum of products of one-input functions, for exact Sobol' indices."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve, solve_triangular, svd

from .._core.product_form import NO_FACTOR, ProductForm, ProductSum
from .._core.surface import KernelExpansion
from .._data.inputs import Inputs
from .._data.responses import Layout
from .._utils.arrays import pivoted_cholesky
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats, Ints
from ._output import OutputModel

_MOST_EXACT_TERMS = 600
# A large model may be shortened by a thirtieth of its own error, within these shares of its spread.
_EXACT, _COARSEST = 1e-7, 5e-3
_PROBES = 384
_DRAWN_TERMS = 96


@dataclass(frozen=True)
class _Terms:
    """The kernel functions that stand for one expansion."""

    expansion: KernelExpansion
    centres: Floats  # (m, inputs)
    coef: Floats  # (m, q)
    projection: Floats  # from values at the probes to coefficients of the leading centres


def product_form(
    models: list[OutputModel],
    inputs: Inputs,
    layout: Layout,
    times: Floats,
    labels: Any,
    transform: str | None,
) -> ProductForm:
    """The mean of every output at `times`, which the user knows by `labels`."""
    responses = np.arange(len(times) * len(models)).reshape(len(times), -1).T
    parts = [_product_sum(m, inputs, times, own) for m, own in zip(models, responses, strict=True)]
    noise = np.column_stack([m.mean_noise(times) for m in models])
    r2 = np.column_stack([linear_at_times(m.grid, m.cv_r2, times) for m in models])
    shape = layout.shape(len(times))
    return ProductForm(
        parts=[part for part in parts if part is not None],
        inputs=inputs,
        responses=layout.responses(labels),
        noise_variance=noise.reshape(shape),
        cv_r2=r2.reshape(shape),
        scale=transform or "original",
    )


def _product_sum(
    model: OutputModel, inputs: Inputs, times: Floats, responses: Ints
) -> ProductSum | None:
    """The responses at `times` that are not constant; None if there is none."""
    varies = model.varies(times)
    times, responses = times[varies], responses[varies]
    parts = [part for part in model.surface.expansions(times) if len(part.kernel.inputs)]
    if not parts or not len(times):
        return None
    probes = np.random.default_rng(0).random((_PROBES, len(inputs.names)))
    values = np.sum([p.kernel(probes, p.points) @ p.coef @ p.loadings for p in parts], axis=0)
    values -= values.mean(axis=0)
    deviation = values.std(axis=0)
    is_small = sum(len(part.points) for part in parts) <= _MOST_EXACT_TERMS
    error = np.sqrt(np.nan_to_num(1 - linear_at_times(model.grid, model.cv_r2, times)))
    allowed = deviation * np.clip(0 if is_small else error / 30, _EXACT, _COARSEST)
    allowed[allowed == 0] = 1
    directions = _leading_directions(values / allowed)
    mix = (directions / allowed).T
    terms = [_choose_terms(part, probes, mix, directions, is_small) for part in parts]

    table = np.full((sum(len(t.centres) for t in terms), len(inputs.names)), NO_FACTOR)
    starts = np.cumsum([0] + [len(t.centres) for t in terms])
    for start, chosen in zip(starts, terms, strict=False):
        table[start : start + len(chosen.centres), chosen.expansion.kernel.inputs] = 0
    table = np.where(table == 0, np.cumsum(table == 0, axis=0) - 1, NO_FACTOR)
    error_mix = mix * np.sqrt(model.calibration(probes, times).mean(axis=0))[:, None]
    return ProductSum(
        responses=responses,
        factors=partial(_factors, terms, inputs),
        terms=table,
        coef=np.vstack([chosen.coef for chosen in terms]),
        loadings=directions * allowed,
        draw_coef=partial(_draw_coef, terms, probes, error_mix),
    )


def _leading_directions(values: Floats) -> Floats:
    """The fewest orthonormal rows that span each column to within 1, in root mean square."""
    _, sizes, directions = svd(values / np.sqrt(len(values)), full_matrices=False)
    left_over = np.cumsum((sizes[:, None] * directions)[::-1] ** 2, axis=0)[::-1].max(axis=1)
    return directions[: max(1, np.sum(left_over > 1))]


def _choose_terms(
    part: KernelExpansion, probes: Floats, mix: Floats, directions: Floats, keep_all: bool
) -> _Terms:
    """Integration costs the square of the terms, and a smooth mean needs few of the points."""
    factor, order = pivoted_cholesky(part.kernel(part.points, part.points), 1e-9)
    centres, coef = part.points[order], (part.coef @ (part.loadings @ mix))[order]
    cross, rank = part.kernel(probes, centres), factor.shape[1]
    # In the Newton basis, dropping the last functions is interpolating at the first centres.
    basis = solve_triangular(factor[:rank], cross[:, :rank].T, lower=True).T
    newton, target = factor.T @ coef, cross @ coef
    n_drawn = min(rank, _DRAWN_TERMS)
    for size in [] if keep_all else [*range(n_drawn, rank, 32), rank]:
        if ((target - basis[:, :size] @ newton[:size]) @ directions).std(axis=0).max() < 1:
            coef = solve_triangular(factor[:size, :size], newton[:size], lower=True, trans="T")
            break
    drawn = basis[:, :n_drawn] - basis[:, :n_drawn].mean(axis=0)
    fitted = solve(drawn.T @ drawn + 1e-8 * np.eye(n_drawn), drawn.T, assume_a="pos")
    projection = solve_triangular(factor[:n_drawn, :n_drawn], fitted, lower=True, trans="T")
    return _Terms(part, centres[: len(coef)], coef, projection)


def _factors(terms: list[_Terms], inputs: Inputs, a: int, values: Floats) -> Floats:
    U = np.zeros((len(values), len(inputs.names)))
    U[:, a] = inputs.scales[a](values)
    kernels = [(t.expansion.kernel, t.centres) for t in terms if a in t.expansion.kernel.inputs]
    return np.hstack([k.restricted(k.inputs == a)(U, centres) for k, centres in kernels])


def _draw_coef(
    terms: list[_Terms], probes: Floats, mix: Floats, n_draws: int, rng: Generator
) -> Floats:
    """Posterior errors are drawn over the whole input range, then fitted by least squares."""
    draws = []
    for chosen in terms:
        errors = chosen.projection @ chosen.expansion.draw_errors(probes, n_draws, rng)
        coef = np.tile(chosen.coef, (n_draws, 1, 1))
        coef[:, : len(chosen.projection)] += errors @ (chosen.expansion.error_loadings @ mix)
        draws.append(coef)
    return np.concatenate(draws, axis=1)
