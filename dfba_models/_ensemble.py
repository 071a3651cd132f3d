"""Many runs, spread over joblib's workers."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias
from uuid import UUID, uuid4

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from ._utils.typing import Floats
from ._utils.validation import as_pandas, check_distinct, check_known, check_size, warn

Outcome: TypeAlias = tuple[Floats, bool]  # of shape (times, outputs), and whether it was redone

_PILOT_RUNS = 8
_BLOCKS_PER_WORKER, _MAX_BLOCK = 4, 250
_FAILURES_SHOWN = 5
_latest: dict[tuple[int, UUID], Callable[[Mapping], Outcome]] = {}


def read_table(table: Any, known: Collection[str]) -> pd.DataFrame:
    table = pd.DataFrame(as_pandas(table))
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
    run: Callable[[Mapping], Outcome],
    table: pd.DataFrame,
    outputs: Sequence[str],
    times: Floats,
    n_jobs: int | None,
    progress: bool,
) -> pd.DataFrame:
    """Call `run` on each row."""
    width = len(outputs) * len(times)
    check_size(len(table) * width, "Ask for fewer outputs or times, or split the table.")
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.to_numpy(object)]
    values, redone = np.full((len(rows), width), np.nan), np.zeros(len(rows), dtype=bool)
    failures = {}

    with tqdm(total=len(rows), desc="runs", delay=1, disable=not progress) as bar:

        def store(results: Mapping[int, Outcome | str]) -> None:
            for position, result in results.items():
                if isinstance(result, str):
                    failures[position] = result
                else:
                    values[position], redone[position] = result[0].T.ravel(), result[1]
            bar.update(len(results))

        # A few runs come first, here, so that the workers start with the common regions stored.
        order = np.random.default_rng(0).permutation(len(rows)).tolist()
        n_workers = effective_n_jobs(n_jobs)
        n_pilots = (
            len(rows) if n_workers == 1 else min(_PILOT_RUNS, -(-len(rows) // (2 * n_workers)))
        )
        for position in order[:n_pilots]:
            store(_run_block(run, {position: rows[position]}))
        if rest := order[n_pilots:]:
            n_blocks = min(max(_BLOCKS_PER_WORKER * n_workers, len(rest) // _MAX_BLOCK), len(rest))
            blocks = [{i: rows[i] for i in rest[first::n_blocks]} for first in range(n_blocks)]
            key = os.getpid(), uuid4()
            streams = get_active_backend()[0].supports_return_generator
            parallel = Parallel(
                n_jobs,
                return_as="generator_unordered" if streams else "list",
                batch_size=1,
                max_nbytes=None,
            )
            for results in parallel(delayed(_run_in_worker)(run, block, key) for block in blocks):
                store(results)

    columns = pd.MultiIndex.from_product([outputs, times], names=["output", "time"])
    result = pd.DataFrame(values, index=table.index, columns=columns)
    # Parquet files keep attrs as JSON.
    labels = [
        one if isinstance(one, str | int | float) else str(one) for one in table.index.tolist()
    ]
    result.attrs["failures"] = {labels[i]: failures[i] for i in sorted(failures)}
    result.attrs["redone"] = [labels[i] for i in np.flatnonzero(redone)]
    if failures:
        shown = sorted(failures)[:_FAILURES_SHOWN]
        warn(
            f"{len(failures)} of {len(rows)} runs failed and are NaN; see attrs['failures']."
            + "".join(f"\nRun {labels[i]}, {rows[i]}: {failures[i]}" for i in shown)
        )
    return result


def _run_in_worker(
    run: Callable[[Mapping], Outcome], rows: Mapping[int, Mapping], key: tuple[int, UUID]
) -> dict[int, Outcome | str]:
    """A process keeps its first copy of an ensemble's model, and so the regions that it finds."""
    if key[0] != os.getpid():
        if key not in _latest:
            _latest.clear()
        run = _latest.setdefault(key, run)
    return _run_block(run, rows)


def _run_block(
    run: Callable[[Mapping], Outcome], rows: Mapping[int, Mapping]
) -> dict[int, Outcome | str]:
    results: dict[int, Outcome | str] = {}
    for position, row in rows.items():
        try:
            results[position] = run(row)
        except Exception as error:  # one run's failure must not lose the others
            results[position] = f"{type(error).__name__}: {error}"
    return results
