"""The one way in which this package calls numba."""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic

# Reordering sums lets loops vectorise; NaN and inf keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where a folder is writable."""
    return _cached_if_possible(function, njit, nogil=True)


def inlined(function: Callable[..., Any]) -> Any:
    """`compiled`, and copied into each caller, so that constant arguments simplify its loops."""
    return _cached_if_possible(function, njit, forceinline=True)


@cache
def c_function(function: Callable[..., Any]) -> Any:
    """Compile now, to ``void function(double* data, double* source, double* target)``."""
    return _cached_if_possible(function, cfunc, f"void({', '.join(['CPointer(float64)'] * 3)})")


def _call_address(context: Any, function: Any, data: Any, source: Any, target: Any) -> Any:
    """In compiled code, call a `c_function`. All four arguments are addresses.

    numba's cache does not see edits to a helper in another file, but a call by address has no copy.
    """

    def generate(context: Any, builder: Any, signature: Any, addresses: Any) -> None:
        pointer = ir.DoubleType().as_pointer()
        callee = builder.inttoptr(
            addresses[0], ir.FunctionType(ir.VoidType(), [pointer] * 3).as_pointer()
        )
        builder.call(callee, [builder.inttoptr(address, pointer) for address in addresses[1:]])

    return types.void(*[types.int64] * 4), generate


call_address: Any = intrinsic(_call_address)


def _cached_if_possible(function: Any, compiler: Any, *arguments: str, **options: bool) -> Any:
    try:
        return compiler(*arguments, cache=True, **options, **_OPTIONS)(function)
    except RuntimeError:  # numba found nowhere to write
        return compiler(*arguments, **options, **_OPTIONS)(function)
