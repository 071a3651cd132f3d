"""Time, peak memory and Markdown tables, for every benchmark."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import psutil
from joblib import Memory

memory = Memory("output/benchmark-cache", verbose=0)  # for slow peers


@dataclass(frozen=True)
class Measurement:
    result: Any
    seconds: float
    peak_mb: float  # resident size of the whole process


def measure(call: Callable[[], Any], repeats: int = 1) -> Measurement:
    """The best wall time of `repeats` calls, and the highest memory seen during them."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    times = []
    try:
        for _ in range(repeats):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    finally:
        done.set()
        watcher.join()
    return Measurement(result, min(times), max(*sizes, process.memory_info().rss) / 1e6)


def print_table(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Print rows that share their keys as a Markdown table."""
    rows = list(rows)
    print(f"\n### {title}\n\n| " + " | ".join(rows[0]) + " |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("| " + " | ".join(map(_cell, row.values())) + " |", flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
