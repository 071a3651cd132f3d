"""Spread work over cores: whole fits, and not products too small to gain from it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any, Literal

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

_SLOW_BLOCK, _SLOW_JOB = 0.003, 0.1  # seconds
# Finding the loaded libraries takes milliseconds, so it is done once.
_controller = cache(ThreadpoolController)


def blas_threads(many: bool) -> AbstractContextManager[Any]:
    """NumPy and SciPy each bring a thread pool; on small products the two only fight."""
    return _controller().limit(limits=None if many else 1, user_api="blas")


@dataclass(frozen=True)
class Workers:
    """How an estimator spreads its fits."""

    n_jobs: int | None
    prefer: Literal["threads", "processes"]
    large: bool = False  # whether each fit gains from BLAS threads

    def run(self, tasks: Sequence[Any]) -> list[Any]:
        """The results of joblib's delayed calls."""
        if not tasks:
            return []
        with blas_threads(many=self.large):
            return Parallel(self.n_jobs if len(tasks) > 1 else 1, prefer=self.prefer)(tasks)


def blas_thread_count() -> int:
    """The threads that BLAS may use, which the environment and joblib's workers set."""
    return max(
        (info["num_threads"] for info in _controller().select(user_api="blas").info()), default=1
    )


def for_each_block(work: Callable[[slice], None], blocks: Sequence[slice]) -> None:
    """In threads, if the first block shows that the rest will repay starting them."""
    start = perf_counter()
    work(blocks[0])
    seconds = perf_counter() - start
    if seconds > _SLOW_BLOCK and seconds * (len(blocks) - 1) > _SLOW_JOB:
        Workers(blas_thread_count(), "threads").run([delayed(work)(rows) for rows in blocks[1:]])
    else:
        for rows in blocks[1:]:
            work(rows)
