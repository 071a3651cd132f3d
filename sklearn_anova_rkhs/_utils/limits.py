"""Size limits, checked before memory is taken."""

from typing import Any

import numpy as np

MOST_INPUTS = 500
MOST_OUTPUTS = 200
MOST_VALUES = 50_000_000  # rows x inputs
MOST_DESIGNS = 4000
MOST_PAIRS = 50_000_000  # outputs x design points^2
MOST_CELLS = 30_000_000
MOST_SCATTERED = 5000
FEWEST_TO_RESAMPLE = 12


def require_inputs(X: Any) -> None:
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] > MOST_INPUTS:
        raise ValueError(f"X has {shape[1]} inputs; the limit is {MOST_INPUTS}. Drop columns of X.")


def require_designs(n_designs: int, n_outputs: int) -> None:
    most = min(MOST_DESIGNS, int((MOST_PAIRS / n_outputs) ** 0.5))
    if n_designs > most:
        raise ValueError(
            f"X has {n_designs:,} distinct design points, and the limit for {n_outputs} "
            f"output(s) is {most:,}. Pass n_obs={most} or less to learn from a subset. If each "
            "row is one time of a run, pass time_column."
        )


def require_cells(n_runs: int, n_times: int) -> None:
    if n_runs * n_times > MOST_CELLS:
        raise ValueError(
            f"{n_runs:,} runs x {n_times:,} times are past the limit of {MOST_CELLS:,} values an "
            "output. Lower n_obs, or keep fewer times."
        )


def require_wide_table(y: Any, n_obs: Any) -> None:
    """`require_cells` from the shape alone, before the values are read."""
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) > 1:
        pairs = getattr(getattr(y, "columns", None), "nlevels", 1) > 1
        n_outputs = len(y.columns.unique(0)) if pairs else 1
        n_runs = min(shape[0], int(n_obs)) if isinstance(n_obs, int | np.integer) else shape[0]
        require_cells(n_runs, shape[1] // n_outputs)


def require_scattered(n_cells: int) -> None:
    if n_cells > MOST_SCATTERED:
        raise ValueError(
            f"{n_cells:,} values lie at times that few runs share, with under "
            f"{FEWEST_TO_RESAMPLE} to a run. The limit is {MOST_SCATTERED:,}. Lower n_obs, or "
            "round the times so that runs share them."
        )


def require_separable_times(n_times: int) -> None:
    if n_times > MOST_SCATTERED:
        raise ValueError(
            f"The separable model takes at most {MOST_SCATTERED:,} times, not {n_times:,}. Keep "
            "fewer, or leave time_kernel, trend and noise at their defaults."
        )


def require_anova_size(x_shape: tuple[int, ...], y_shape: tuple[int, ...], n_obs: Any) -> None:
    n_rows, n_inputs = x_shape if len(x_shape) == 2 else (0, 0)
    if len(y_shape) == 2 and y_shape[1] > MOST_OUTPUTS:
        raise ValueError(
            f"y has {y_shape[1]} outputs; the limit is {MOST_OUTPUTS}. Split y, or use "
            "SpaceTimeGPRegressor if its columns are times."
        )
    learnt = min(n_rows, n_obs) if isinstance(n_obs, int | np.integer) else n_rows
    if learnt * n_inputs > MOST_VALUES:
        raise ValueError(
            f"X has {n_rows:,} rows x {n_inputs} inputs; the limit is {MOST_VALUES:,} values. "
            f"Set n_obs to {MOST_VALUES // n_inputs:,} or less."
        )
