"""The one way in which this package calls numba."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Reordering sums lets loops vectorise; NaN and inf keep their meaning.
_FAST_SUMS = {"reassoc", "contract"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where a folder is writable."""
    options = {"nogil": True, "fastmath": _FAST_SUMS, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # numba found nowhere to write
        return njit(**options)(function)
