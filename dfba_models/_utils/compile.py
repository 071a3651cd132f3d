"""Compiled functions, and calls between them by address.

Stored regions and metamodels all have the C signature
``void evaluate(double* model, double* x, double* out)``. Calling them by address lets one cached
right-hand side serve every one of them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic

_DOUBLES = types.CPointer(types.float64)


def _cached_if_possible(decorator: Any, function: Callable[..., Any], *signature: Any) -> Any:
    # The GIL stays held: it is what keeps threads that share stored regions apart.
    try:
        return decorator(*signature, cache=True, error_model="numpy")(function)
    except RuntimeError:  # numba found nowhere to write
        return decorator(*signature, error_model="numpy")(function)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk where a folder is writable."""
    return _cached_if_possible(njit, function)


@cache
def c_function(function: Callable[..., None]) -> Any:
    """Compile ``function(model, x, out)`` to the C signature. It has an ``address``."""
    return _cached_if_possible(cfunc, function, types.void(_DOUBLES, _DOUBLES, _DOUBLES))


def _call_address(context: Any, function: Any, model: Any, x: Any, out: Any) -> Any:
    """In compiled code, call a function of the C signature. All arguments are addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        doubles = ir.DoubleType().as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [doubles] * 3).as_pointer()
        pointers = [builder.inttoptr(address, doubles) for address in arguments[1:]]
        builder.call(builder.inttoptr(arguments[0], kind), pointers)

    return types.void(*[types.int64] * 4), generate


call_address: Any = intrinsic(_call_address)
