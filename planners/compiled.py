"""The two decorators for hot loops.

Users wait for compiling on first use, so kernels are scalar code that allocates nothing: callers pass the
outputs in, and numba's reference counting is off. Each kernel must be called with one set of argument types.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from . import cache

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []
STACK_DEPTH = 128
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"nsz", "arcp", "contract"},
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache.folder())
    try:
        KERNELS.append(numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = usual
    return cast(Function, KERNELS[-1])


def inner(function: Function) -> Function:
    """Compile a function that only kernels may call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def unchecked(function: Function, *example: Any) -> Function:
    """A kernel without numba's look at the types on each call, which costs as much as a small kernel's work.

    It must only be given arguments of the example's types.
    """
    compiled: Any = function
    return cast(Function, compiled.compile(tuple(map(numba.typeof, example))))


def _new_stack(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(numba.int64), size=STACK_DEPTH)

    return numba.types.CPointer(numba.int64)(), generate


new_stack: Callable[[], Any] = intrinsic(_new_stack)
"""In a kernel: room for `STACK_DEPTH` integers on the call stack."""
