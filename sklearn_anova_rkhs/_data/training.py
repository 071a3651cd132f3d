"""The rows given to `fit`, as design points and the runs of each output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .._utils.messages import listed, warn
from .._utils.typing import Bools, Floats, Ints
from .categories import Categories
from .design_points import (
    distinct_rows,
    merge_replicates,
    near_groups,
    nested_subset,
    symmetric_order,
)
from .inputs import Inputs, describe_inputs
from .laws import JointLaw
from .outliers import stray_values
from .problems import data_law, read_problem
from .responses import Layout
from .runs import Runs, long_runs, occurrences, settle_ends, wide_runs
from .tables import row_labels

AfterEnd: TypeAlias = Literal["auto", "missing", "last"]

_SAME_POINT = 1e-3  # of an even design's spacing: copies that were rounded or saved as float32


@dataclass(frozen=True)
class CheckedRows:
    """The checked rows of X and y."""

    X: Floats  # (rows, inputs), with categories coded and no time column
    columns: Sequence[str] | None
    categories: list[Categories | None]
    values: Floats  # (rows, times, outputs), with one time in the long layout
    row_times: Floats | None  # (rows,) in the long layout
    weights: Floats
    layout: Layout


@dataclass(frozen=True)
class TrainingData:
    """The rows that are learnt from."""

    inputs: Inputs
    layout: Layout
    points: Floats  # (n, inputs) distinct
    kept: Bools  # (rows of the table,); the other arrays have the rows kept
    design: Ints
    values: Floats
    row_times: Floats | None
    weights: Floats

    def runs(self, output: int, after_end: AfterEnd) -> Runs:
        name, values = self.layout.output_names[output], self.values[:, :, output]
        if np.isnan(values).all():
            raise ValueError(f"y contains only NaN for the output {name!r}.")
        known = self.points, self.design, self.weights
        if self.row_times is None:
            return settle_ends(wide_runs(*known, self.layout.times, values), after_end, name)
        return settle_ends(long_runs(*known, self.row_times, values[:, 0]), after_end, name)


def select_training_data(
    table: CheckedRows, source: Any, problem: Any, n_obs: int | None, seed: int, linear: bool
) -> TrainingData:
    """Leave out rows of no weight, stray values and the points past `n_obs`.

    Warnings name rows by the index of `source`.
    """
    rows = np.flatnonzero(table.weights > 0)
    points, design = distinct_rows(table.X[rows])
    chosen = np.zeros(len(points), dtype=bool)
    chosen[nested_subset(len(points), n_obs, seed)] = True

    n_runs: Any = np.bincount(design, table.weights[rows])
    if table.row_times is not None:
        n_runs /= np.bincount(design, occurrences(design, table.row_times[rows]) == 0)

    def law_of(some: Bools) -> JointLaw:
        own = data_law(points[some], n_runs[some], table.columns, table.categories)
        return read_problem(problem, own, points[some])

    law = law_of(chosen)
    for a, marginal in enumerate(law.marginals):
        x, possible = points[:, a], marginal.nodes[[0, -1]]
        stray = stray_values(x[:, None])[:, 0] & ~(
            marginal.stated & (x >= possible[0]) & (x <= possible[1])
        )
        if law.categories[a] is None and stray.any():
            _warn_of_strays(f"The input {law.names[a]!r}", x[stray], source, rows[stray[design]])
            chosen &= ~stray
            law = law_of(chosen)

    rows, design = rows[chosen[design]], (np.cumsum(chosen) - 1)[design[chosen[design]]]
    points, values = points[chosen], table.values[rows]
    for name, own in zip(table.layout.output_names, np.moveaxis(values, 2, 0), strict=True):
        if (stray := stray_values(own)).any():
            _warn_of_strays(f"The output {name!r}", own[stray], source, rows[stray.any(axis=1)])
            own[stray] = np.nan

    inputs = describe_inputs(points, law, linear)
    same = near_groups(inputs.to_unit(points), _SAME_POINT)
    if same.max() + 1 < len(points):
        points, design = merge_replicates(same, points, np.ones(len(same)))[0], same[design]
        inputs = replace(inputs, n_points=len(points))
    order = symmetric_order(points)
    points, design = points[order], np.argsort(order)[design]
    kept = np.zeros(len(table.X), dtype=bool)
    kept[rows] = True
    row_times = None if table.row_times is None else table.row_times[rows]
    return TrainingData(
        inputs, table.layout, points, kept, design, values, row_times, table.weights[rows]
    )


def _warn_of_strays(what: str, values: Floats, source: Any, rows: Ints) -> None:
    warn(
        f"{what} is {listed(f'{value:.6g}' for value in np.unique(values))} in rows "
        f"{row_labels(source, rows)}, far from all its other values, so the fit leaves that out. "
        "If it is no slip, add runs like it."
    )
