"""Observations, as cells of a table of times by outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.responses import labels_times
from .._data.tables import as_pandas, check_numbers
from .._data.times import read_labels, time_axis
from .._study.subject import Subject
from .._utils.messages import listed, warn
from .._utils.typing import Bools, Floats


@dataclass(frozen=True)
class Observations:
    """The table has the model's own times first, and then any others that were observed."""

    labels: pd.Index | None  # of its times; None for numbers
    times: Floats
    n_own: int
    values: Floats  # (times, outputs), NaN where nothing was seen

    @property
    def seen(self) -> Bools:
        return ~np.isnan(self.values)


def read_observed(observed: Any, subject: Subject) -> Observations:
    responses, observed = subject.responses, as_pandas(observed)
    names, own = responses.output_names, responses.axes.get("time")
    table = _as_table(observed, subject)
    if table.shape[1] == len(names) == 1 and names == ["y"]:  # an output without a name
        table = table.set_axis(names, axis=1)
    if unknown := [repr(label) for label in table.columns if str(label) not in names]:
        raise ValueError(
            f"`observed` has the outputs {listed(unknown)}, but the model's are {listed(names)}."
        )
    table = table.rename(columns=str).reindex(columns=names)
    values = check_numbers(table, "observed", allow_nan=True)
    if np.isnan(values).all():
        raise ValueError("`observed` holds nothing but NaN.")
    if own is None:
        return Observations(None, np.zeros(1), 1, values)

    axis = (
        subject.posterior.layout.axis
        if subject.posterior and subject.posterior.layout.has_times
        else time_axis(own, "times", "")
    )
    rows = ~np.isnan(values).all(axis=1)
    labels, values = axis.labels(table.index[rows], "The times of `observed`"), values[rows]
    fitted, times = axis(own, "times"), axis(labels, "The times of `observed`")
    nearest = np.abs(times[:, None] - fitted).argmin(axis=1)
    is_own = np.abs(times - fitted[nearest]) <= 1e-6 * np.ptp(fitted)
    inside = is_own | ((times > fitted.min()) & (times < fitted.max()))
    span = f"{own.min()} to {own.max()}"
    if not inside.any():
        raise ValueError(
            f"`observed` has no times in common with the model: {labels.min()} to {labels.max()}, "
            f"against {span}."
        )
    if labels.has_duplicates:
        raise ValueError(
            f"`observed` repeats the times {listed(labels[labels.duplicated()])}. Average those "
            "rows first."
        )
    if not inside.all():
        warn(
            f"The observations at {listed(labels[~inside])} lie outside the model's times, {span}, "
            "and are left out."
        )
    other = inside & ~is_own
    whole = np.vstack([np.full((len(fitted), len(names)), np.nan), values[other]])
    whole[nearest[is_own]] = values[is_own]
    return Observations(
        own.append(labels[other]) if other.any() else own,
        np.append(fitted, times[other]),
        len(fitted),
        whole,
    )


def _as_table(observed: Any, subject: Subject) -> pd.DataFrame:
    """Times by outputs; one row for numbers."""
    responses = subject.responses
    names, times = responses.output_names, responses.axes.get("time")
    if isinstance(observed, Mapping):
        observed = (
            pd.Series(observed)
            if times is None or all(np.ndim(v) == 0 for v in observed.values())
            else pd.DataFrame(observed)
        )
    if (
        isinstance(observed, pd.DataFrame)
        and len(observed) == 1
        and (times is None or labels_times(observed))
    ):
        observed = observed.iloc[0].rename(None)
    if isinstance(observed, pd.Series) and isinstance(observed.index, pd.MultiIndex):
        by_output = 0 if set(map(str, observed.index.unique(0))) & set(names) else 1
        return observed.unstack(by_output)
    if (
        isinstance(observed, pd.Series)
        and times is None
        and not isinstance(observed.index, pd.RangeIndex)
    ):
        return observed.to_frame().T
    if isinstance(observed, pd.Series | pd.DataFrame) and times is not None:
        table = pd.DataFrame(observed)
        if isinstance(table.columns, pd.RangeIndex) and table.shape[1] == len(names):
            table.columns = names
        spare = [label for label in table.columns if str(label) not in names]
        if not isinstance(table.index, pd.RangeIndex) or (
            len(names) == table.shape[1] == 1 and len(table) != len(times)
        ):
            return table
        if (
            spare
            and table.shape[1] > 1
            and read_labels(table[spare[0]]) is not None
            and (len(spare) == 1 or names == ["y"])
        ):
            return table.set_index(spare[0])
        is_plain = len(table) == len(times) and table.index.equals(pd.RangeIndex(len(times)))
        return table.set_axis(times) if is_plain else table

    values, n_times = (
        check_numbers(np.atleast_1d(observed), "observed", allow_nan=True),
        1 if times is None else len(times),
    )
    cells = np.arange(n_times * len(names)).reshape(1, n_times, -1)
    layout = subject.posterior.layout if subject.posterior and subject.is_direct else None
    order = (
        layout.arrange(cells)[0]
        if layout and layout.pairs is not None and values.size == len(values.squeeze())
        else cells.reshape(responses.shape)
    )
    if values.squeeze().shape != order.squeeze().shape:
        raise ValueError(
            f"`observed` must have the shape of one run, {order.shape}, not {values.shape}. A "
            "table may have other times."
        )
    flat = np.full(cells.size, np.nan)
    flat[order.ravel()] = values.ravel()
    return pd.DataFrame(flat.reshape(n_times, -1), times, names)
