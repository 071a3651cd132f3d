"""The one way in which this package calls numba."""

from collections.abc import Callable
from typing import Any

from numba import cfunc, njit

# Reordering sums lets loops vectorise; NaN and inf keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where a folder is writable."""
    return _cached_if_possible(function, njit, nogil=True)


def compiled_callback(function: Callable[..., Any], signature: str) -> Any:
    """Compile now, to a function that can be called through its address."""
    return _cached_if_possible(function, cfunc, signature)


def _cached_if_possible(function: Any, compiler: Any, *arguments: str, **options: bool) -> Any:
    try:
        return compiler(*arguments, cache=True, **options, **_OPTIONS)(function)
    except RuntimeError:  # numba found nowhere to write
        return compiler(*arguments, **options, **_OPTIONS)(function)
