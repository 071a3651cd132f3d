"""Many runs, spread over joblib's workers."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from tqdm.auto import tqdm

from ._utils.typing import Floats
from ._utils.validation import check_distinct, check_known, check_size

Simulation = Callable[[Mapping], Floats]

_PILOT_RUNS = 8
_BLOCKS_PER_WORKER, _MAX_BLOCK = 4, 250
_FAILURES_SHOWN = 5


def read_table(table: Any, known: Collection[str]) -> pd.DataFrame:
    table = pd.DataFrame(table)
    if not len(table):
        raise ValueError("The table of runs has no rows.")
    check_known(table.columns, known, "state or parameter")
    check_distinct(table.columns, "The table's columns")
    for name, column in table.items():
        try:
            column.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"The column {name!r} is not all numbers: {error}") from None
    return table


def run_ensemble(
    run: Simulation,
    table: pd.DataFrame,
    outputs: Sequence[str],
    times: Floats,
    n_jobs: int | None,
    progress: bool,
) -> pd.DataFrame:
    """Call `run` on each row. It returns an array of shape (times, outputs)."""
    width = len(outputs) * len(times)
    check_size(len(table) * width, "Ask for fewer outputs or times, or split the table.")
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.to_numpy(object)]
    values, failures = np.full((len(rows), width), np.nan), {}

    with tqdm(total=len(rows), desc="runs", delay=1, disable=not progress) as bar:

        def store(results: Mapping[int, Floats | str]) -> None:
            for position, result in results.items():
                if isinstance(result, str):
                    failures[position] = result
                else:
                    values[position] = result.T.ravel()
            bar.update(len(results))

        # A few runs come first, here, so that the workers start with the common regions stored.
        order = np.random.default_rng(0).permutation(len(rows))
        pilot, rest = order[:_PILOT_RUNS], order[_PILOT_RUNS:]
        store(_run_block(run, {i: rows[i] for i in pilot}))
        n_blocks = max(_BLOCKS_PER_WORKER * effective_n_jobs(n_jobs), len(rest) // _MAX_BLOCK)
        blocks = [
            {i: rows[i] for i in part} for part in np.array_split(rest, n_blocks) if len(part)
        ]
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for results in parallel(delayed(_run_block)(run, block) for block in blocks):
            store(results)

    columns = pd.MultiIndex.from_product([outputs, times], names=["output", "time"])
    result = pd.DataFrame(values, index=table.index, columns=columns)
    result.attrs["failures"] = {table.index[i]: failures[i] for i in sorted(failures)}
    if failures:
        shown = sorted(failures)[:_FAILURES_SHOWN]
        warnings.warn(
            f"{len(failures)} of {len(rows)} runs failed and are NaN; see attrs['failures']."
            + "".join(f"\nRun {table.index[i]}, {rows[i]}: {failures[i]}" for i in shown),
            stacklevel=3,
        )
    return result


def _run_block(run: Simulation, rows: Mapping[int, Mapping]) -> dict[int, Floats | str]:
    results: dict[int, Floats | str] = {}
    for position, row in rows.items():
        try:
            results[position] = run(row)
        except Exception as error:  # one run's failure must not lose the others
            results[position] = f"{type(error).__name__}: {error}"
    return results
