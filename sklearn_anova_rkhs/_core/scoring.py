"""R^2 with missing cells, and a guard against folds that split replicates."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.design_points import distinct_rows
from .._data.tables import as_pandas, check_numbers
from .._utils.arrays import is_constant
from .._utils.messages import listed, warn
from .._utils.typing import Floats


def mean_r2(y: Any, predicted: Floats, sample_weight: Any, columns: list[str] | None) -> float:
    """scikit-learn's mean of the columns' R^2, over the cells of `y` that are not NaN."""
    y = as_pandas(y)
    values = check_numbers(y, "y", allow_nan=True)
    if isinstance(y, pd.DataFrame) and columns is not None:
        given = [str(label) for label in y.columns]
        if odd := sorted(set(given) ^ set(columns)):
            raise ValueError(f"The columns of y differ from those in fit: {listed(odd)}.")
        values = values[:, [given.index(label) for label in columns]]
    if len(values) != len(predicted) or values.size != predicted.size:
        raise ValueError(f"y has shape {values.shape}, but the predictions {predicted.shape}.")
    values, predicted = values.reshape(len(values), -1), predicted.reshape(len(values), -1)
    weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
    weights = weights[:, None] * ~np.isnan(values)
    scored = (weights > 0).sum(axis=0) >= 2
    if not scored.any():
        return np.nan
    values, predicted, weights = values[:, scored], predicted[:, scored], weights[:, scored]
    centred = values - np.nansum(weights * values, axis=0) / weights.sum(axis=0)
    spread = np.nansum(weights * centred**2, axis=0)
    error = np.nansum(weights * (values - predicted) ** 2, axis=0)
    flat = is_constant(values)
    exact = is_constant(np.vstack([values, predicted]))
    return float(np.mean(np.where(flat, exact, 1 - error / np.where(flat, 1, spread))))


def warn_if_leaking(scored: Floats, fitted: Floats, all_learnt: bool) -> None:
    """Warn if only some of the scored design points are among the distinct `fitted` ones."""
    n_scored = len(distinct_rows(scored)[0])
    n_new = len(distinct_rows(np.vstack([scored, fitted]))[0]) - len(fitted)
    if all_learnt and 0 < n_new < n_scored:
        warn(
            f"{n_scored - n_new} of the {n_scored} design points scored were also fitted, so the "
            "score is too high. Split with DesignKFold, which keeps replicates together.",
        )
