"""Users' tables as arrays of numbers, with errors that name the rows and columns at fault."""

from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from .._utils.messages import listed
from .._utils.typing import Floats, Ints


def as_pandas(data: Any) -> Any:
    """A table or column of any library as pandas', and masked cells as NaN. The rest is kept."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)
    if isinstance(data, np.ndarray | pd.DataFrame | pd.Series | pd.Index):
        return data
    found = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({name: _pandas_column(found[name]) for name in found.columns})
    return _pandas_column(found) if isinstance(found, nw.Series) else data


def _pandas_column(column: Any) -> pd.Series:
    """Through NumPy, since the libraries' own conversions need pyarrow."""
    name = column.name or None
    if column.dtype in (nw.Categorical, nw.Enum):
        ordered = nw.is_ordered_categorical(column)
        levels = column.cat.get_categories().to_list() if ordered else None
        return pd.Series(pd.Categorical(column.to_list(), levels, ordered), name=name)
    if zone := getattr(column.dtype, "time_zone", None):
        instants = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.Series(instants, name=name).dt.tz_localize("UTC").dt.tz_convert(zone)
    return pd.Series(column.to_numpy(), name=name)


def as_table(X: Any) -> pd.DataFrame:
    """`X` as a table whose columns can be replaced without changing the caller's."""
    X = as_pandas(X)
    if np.ndim(X) != 2:
        raise ValueError(f"X must have rows and columns, not shape {np.shape(X)}.")
    return pd.DataFrame(X).copy(deep=False)


def may_hold_text(data: Any) -> bool:
    """Whether `data` is a table or column that is not plainly numbers."""
    if isinstance(data, pd.DataFrame | pd.Series):
        return any(dtype.kind not in "iufc" for dtype in np.ravel(np.array(data.dtypes, object)))
    if not isinstance(data, list | tuple | np.ndarray):
        return False
    return np.asarray(data).dtype.kind in "OUSb" and np.ndim(data) in (1, 2)


def unread_text(column: pd.Series) -> pd.Series:
    """The distinct texts in a column that are not numbers."""
    if column.dtype.kind in "biufc":
        return pd.Series([], dtype=object)
    texts = pd.Series([*dict.fromkeys(v for v in column if isinstance(v, str))], dtype=object)
    return texts[pd.to_numeric(texts, errors="coerce").isna()]


def require_numbers(data: Any, name: str) -> None:
    """Raise if a column holds text or dates that are not plain numbers."""
    faults = []
    for label, column in pd.DataFrame(data).items() if may_hold_text(data) else ():
        if column.dtype.kind in "mM":
            faults.append(f"{label!r} (dates or durations)")
        elif len(unread := unread_text(column)):
            faults.append(f"{label!r} (such as {unread.iloc[0]!r})")
    if faults:
        raise ValueError(
            f"{name} has columns that are not numbers: {listed(faults)}. Mend or drop the text, "
            "read decimal commas with pandas.read_csv(..., decimal=','), and give an input of "
            "categories the dtype 'category'."
        )


def row_labels(source: Any, rows: Ints) -> str:
    """Some rows for a message: by the index of `source`, if it has one."""
    return listed(source.index[rows] if isinstance(source, pd.DataFrame | pd.Series) else rows)


def check_numbers(data: Any, name: str, allow_nan: bool = False, matrix: bool = False) -> Floats:
    """`data` as a finite float array with at least one row."""
    data = as_pandas(data)
    require_numbers(data, name)
    values = check_array(
        data,
        dtype=np.float64,
        order="C" if matrix else None,
        ensure_2d=matrix,
        allow_nd=not matrix,
        ensure_all_finite=False,
        input_name=name,
    )
    bad = np.isinf(values) if allow_nan else ~np.isfinite(values)
    if bad.any():
        cells = bad.reshape(len(values), -1)
        where = f"rows {row_labels(data, np.flatnonzero(cells.any(axis=1)))}"
        if values.ndim == 2:
            columns = pd.Index(getattr(data, "columns", range(values.shape[1])))[cells.any(axis=0)]
            where += f" of the columns {listed(map(repr, columns))}"
        advice = "Drop the empty columns" if cells.all(axis=0).any() else "Drop or rerun these runs"
        raise ValueError(
            f"{name} contains {'inf' if allow_nan else 'NaN or inf'} in {where}. {advice}."
        )
    return values


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Weights as numbers of runs. Fractional ones are relative: their median is one run."""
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
    return weights / np.median(weights[weights > 0]) if (weights % 1).any() else weights.copy()
