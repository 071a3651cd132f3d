"""Checks on users' data, with errors that name the rows and columns at fault."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from .._utils.messages import listed
from .._utils.typing import Floats


def require_numbers(data: Any, name: str) -> None:
    """Raise if a column holds text or dates that are not plain numbers."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        if not isinstance(data, list | tuple | np.ndarray):
            return
        data = np.asarray(data)
        if data.dtype.kind not in "OUS" or data.ndim not in (1, 2):
            return
    faults = []
    for label, column in pd.DataFrame(data).items():
        if column.dtype.kind in "mM":
            faults.append(f"{label!r} (dates or durations)")
        elif column.dtype.kind not in "biufc":
            text = pd.Series([value for value in column if isinstance(value, str)], dtype=object)
            unread = text[pd.to_numeric(text, errors="coerce").isna()]
            if len(unread):
                faults.append(f"{label!r} (such as {unread.iloc[0]!r})")
    if faults:
        raise ValueError(
            f"{name} has columns that are not numbers: {listed(faults)}. Encode or drop text, "
            "and read decimal commas with pandas.read_csv(..., decimal=',')."
        )


def require_finite(values: Floats, name: str, source: Any = None, allow_nan: bool = False) -> None:
    """Raise if a row holds NaN or inf. Rows are named by the index of `source`, if it has one."""
    bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(values), -1).any(axis=1))
        labels = source.index[rows] if isinstance(source, pd.DataFrame | pd.Series) else rows
        raise ValueError(
            f"{name} contains {'inf' if allow_nan else 'NaN or inf'} in rows {listed(labels)}. "
            "Drop or rerun these runs."
        )


def check_numbers(data: ArrayLike, name: str, allow_nan: bool = False) -> Floats:
    """`data` as a finite float array with at least one row."""
    require_numbers(data, name)
    values = check_array(
        data,
        dtype=np.float64,
        ensure_2d=False,
        allow_nd=True,
        ensure_all_finite=False,
        input_name=name,
    )
    require_finite(values, name, data, allow_nan)
    return values


def check_inputs(estimator: BaseEstimator, X: ArrayLike, reset: bool) -> Floats:
    """`X` as a finite C-ordered float matrix, with the columns seen in `fit` unless `reset`."""
    require_numbers(X, "X")
    if not reset and isinstance(X, pd.DataFrame) and hasattr(estimator, "feature_names_in_"):
        fitted, given = list(estimator.feature_names_in_), list(X.columns)
        if given != fitted and len(given) == len(fitted) and set(given) == set(fitted):
            moved = [name for name, seen in zip(given, fitted, strict=True) if name != seen]
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"Out of place: {listed(moved)}. Use X[model.feature_names_in_]."
            )
    values = validate_data(
        estimator, X, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False
    )
    require_finite(values, "X", X)
    return values
