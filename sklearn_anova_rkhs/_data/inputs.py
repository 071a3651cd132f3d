"""What a fitted estimator remembers of its inputs: names, ranges, scales and laws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import is_constant, unit_ranks
from .._utils.messages import listed
from .._utils.typing import Bools, Floats, Problem
from .laws import InputLaw, empirical_law, problem_laws
from .problems import check_problem
from .scales import InputScale, choose_scale

_MOST_RANKED_ROWS = 5000


@dataclass(frozen=True)
class Inputs:
    """The inputs of a fit. Every array and list has one entry for each input."""

    names: list[str]
    named: bool  # false for x0, x1, ... made up for a plain array
    low: Floats
    high: Floats
    varies: Bools
    scales: list[InputScale]
    laws: list[InputLaw]  # the problem's, else the data's own marginals
    n_points: int
    rank_correlation: Floats  # (inputs, inputs); 0 beside a constant input

    def group_name(self, group: Sequence[int]) -> str:
        return ":".join(self.names[a] for a in group)

    def to_unit(self, X: Floats) -> Floats:
        """`X` on the scales on which the training data span [0, 1]."""
        return np.column_stack([scale(x) for scale, x in zip(self.scales, X.T, strict=True)])


def describe_inputs(
    points: Floats, weights: Floats, columns: Sequence[str] | None, problem: Problem | None
) -> Inputs:
    """Describe distinct design points with positive weights, and check them against `problem`."""
    n_inputs = points.shape[1]
    varies = ~is_constant(points)
    if problem is None:
        names = [f"x{a}" for a in range(n_inputs)] if columns is None else list(columns)
        laws = [empirical_law(x, weights) for x in points.T]
    else:
        problem = check_problem(problem)
        names = check_problem_names(problem, columns, n_inputs)
        laws = problem_laws(problem)
        _require_data_within_laws(points, laws, names)
    return Inputs(
        names=names,
        named=columns is not None or problem is not None,
        low=points.min(axis=0),
        high=points.max(axis=0),
        varies=varies,
        scales=[
            choose_scale(x) if moves else InputScale(float(x[0]), np.inf)
            for x, moves in zip(points.T, varies, strict=True)
        ],
        laws=laws,
        n_points=len(points),
        rank_correlation=_rank_correlation(points, varies),
    )


def check_problem_names(
    problem: Problem, columns: Sequence[str] | None, n_inputs: int
) -> list[str]:
    """The problem's names, which must be the data's columns, in order, where those are named."""
    names = [str(name) for name in problem["names"]]
    if columns is not None and names != list(columns):
        odd = sorted(set(names) ^ set(columns))
        detail = f"Only one of them has {listed(odd)}." if odd else "Their order differs."
        raise ValueError(
            f"The problem's names ({listed(names)}) do not match the columns of X "
            f"({listed(columns)}). {detail}"
        )
    if len(names) != n_inputs:
        raise ValueError(
            f"The problem has {len(names)} inputs ({listed(names)}), but X has {n_inputs}."
        )
    return names


def _require_data_within_laws(points: Floats, laws: list[InputLaw], names: list[str]) -> None:
    faults = []
    for x, law, name in zip(points.T, laws, names, strict=True):
        low, high = law.nodes[0], law.nodes[-1]
        margin = 0.25 * (high - low)
        if np.mean((x < low - margin) | (x > high + margin)) > 0.1:
            faults.append(
                f"{name!r} (data {x.min():.4g} to {x.max():.4g}, law {low:.4g} to {high:.4g})"
            )
    if faults:
        raise ValueError(
            f"The data lie far outside the problem's law for {listed(faults)}. Bounds are in the "
            "units of the X that this estimator sees. Behind a scaler, leave `problem` out here "
            "and call sobol_indices(pipeline, problem)."
        )


def _rank_correlation(points: Floats, varies: Bools) -> Floats:
    ranks = unit_ranks(points[:: -(-len(points) // _MOST_RANKED_ROWS)]) * varies
    return ranks.T @ ranks
