"""From the user's arrays to distinct, weighted training points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._data.design_points import distinct_rows, merge_replicates, nested_subset
from .._data.inputs import Inputs, describe_inputs
from .._data.responses import name_outputs
from .._data.tables import check_inputs, check_numbers
from .._utils.arrays import is_constant
from .._utils.typing import Floats

MOST_INPUTS = 500
MOST_OUTPUTS = 200
MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class WeightedPoints:
    inputs: Inputs
    X: Floats  # distinct points, in a seeded order
    weights: Floats
    Y: Floats  # (points, outputs), standardised; exactly 0 for a constant output
    offsets: Floats
    scales: Floats
    scatter: Floats  # variance of Y among rows that share a point
    output_names: list[str]
    output_shape: tuple[int, ...]


def prepare(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> WeightedPoints:
    """Check the data for `estimator`, and merge equal rows into one of their summed weight."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    _require_size(getattr(X, "shape", ()), getattr(y, "shape", ()), estimator.n_obs)
    points, values = check_inputs(estimator, X, reset=True), check_numbers(y, "y")
    _require_size(points.shape, values.shape, estimator.n_obs)
    if values.ndim > 2 or len(values) != len(points):
        raise ValueError(
            f"y must have shape ({len(points)},) or ({len(points)}, outputs), not {values.shape}."
        )
    Y, weights = values.reshape(len(points), -1), _check_weights(sample_weight, len(points))
    if not weights.all():
        points, Y, weights = points[weights > 0], Y[weights > 0], weights[weights > 0]

    points, position = distinct_rows(points)
    origin = Y.min(axis=0)
    width = np.where(is_constant(Y), np.inf, Y.max(axis=0) - origin)
    means, squares, mass = merge_replicates(position, (Y - origin) / width, weights)
    totals, scatter = mass[:, 0], squares.sum(axis=0) / weights.sum()

    kept = nested_subset(len(points), estimator.n_obs, estimator.random_state)
    kept = check_random_state(estimator.random_state).permutation(kept)
    points, totals, means = points[kept], totals[kept], means[kept]
    centre = totals @ means / totals.sum()
    spread = np.sqrt(totals @ (means - centre) ** 2 / totals.sum() + scatter)
    varies = spread > 1e-14
    spread = np.where(varies, spread, np.inf)
    offsets = np.where(
        np.isinf(width), np.median(Y, axis=0), origin + np.nan_to_num(width) * centre
    )
    columns = getattr(estimator, "feature_names_in_", None)
    return WeightedPoints(
        inputs=describe_inputs(points, totals, columns, estimator.problem),
        X=points,
        weights=totals,
        Y=(means - centre) / spread,
        offsets=offsets,
        scales=np.where(varies, width * spread, 0.0),
        scatter=scatter / spread**2,
        output_names=name_outputs(y, Y.shape[1], numbered=values.ndim == 2),
        output_shape=values.shape[1:],
    )


def _require_size(x_shape: tuple[int, ...], y_shape: tuple[int, ...], n_obs: Any) -> None:
    n_rows, n_inputs = x_shape if len(x_shape) == 2 else (0, 0)
    if n_inputs > MOST_INPUTS:
        raise ValueError(f"X has {n_inputs} inputs; the limit is {MOST_INPUTS}. Drop columns of X.")
    if len(y_shape) == 2 and y_shape[1] > MOST_OUTPUTS:
        raise ValueError(
            f"y has {y_shape[1]} outputs; the limit is {MOST_OUTPUTS}. Split y, or use "
            "SpaceTimeGPRegressor if its columns are times."
        )
    learnt = min(n_rows, n_obs) if isinstance(n_obs, int | np.integer) else n_rows
    if learnt * n_inputs > MOST_CELLS:
        raise ValueError(
            f"X has {n_rows:,} rows x {n_inputs} inputs; the limit is {MOST_CELLS:,} values. "
            f"Set n_obs to {MOST_CELLS // n_inputs:,} or less."
        )


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_numbers(sample_weight, "sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), not {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {weights.argmin()}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be non-zero.")
    return weights
