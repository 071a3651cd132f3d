"""Compiled functions, and calls between them by address.

Stored regions and metamodels all have the C signature
``void evaluate(double* model, double* x, double* out)``. Calling them by address lets one cached
right-hand side serve every one of them.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import cfunc, njit, types
from numba.extending import intrinsic

_DOUBLES = types.CPointer(types.float64)


def _cached_if_possible(
    decorator: Any, function: Callable[..., Any], *signature: Any, **options: Any
) -> Any:
    # The GIL stays held: it is what keeps threads that share stored regions apart.
    options["error_model"] = "numpy"
    try:
        return decorator(*signature, cache=True, **options)(function)
    except RuntimeError:  # numba found nowhere to write
        return decorator(*signature, **options)(function)


def compiled(function: Callable[..., Any] | None = None, *, borrows: bool = False) -> Any:
    """Compile on first use, and keep the result on disk where a folder is writable.

    A function that only `borrows` its arrays makes none, and so need not count references to them.
    It is inlined, since passing arrays costs as much as such small functions do.
    """
    if function is None:
        return partial(compiled, borrows=borrows)
    return _cached_if_possible(
        njit, function, _nrt=not borrows, forceinline=borrows, no_cfunc_wrapper=True
    )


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


def _as_integers(context: Any, pointer: Any) -> Any:
    """In compiled code, the same memory as 32-bit integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.IntType(32).as_pointer())

    return types.CPointer(types.int32)(pointer), generate


# Casts for compiled code. An unsigned index spares the test for a negative one, and a plain integer
# in place of a literal spares a second compilation of the function that it is passed to.
signed: Any = np.int64
unsigned: Any = np.uint64
call_address: Any = intrinsic(_call_address)
as_integers: Any = intrinsic(_as_integers)
