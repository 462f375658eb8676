"""The decorators that compile hot loops with numba: `kernel` for entry points, and `inner` for their helpers.

Users wait for compiling on first use, so kernels are scalar code that allocates nothing: callers pass the outputs in,
and numba's reference counting is off. Each kernel must be called with one set of argument types.
"""

import pickle
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, cgutils, compiler, serialize
from numba.extending import intrinsic, is_jitted

from . import cache

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []  # every kernel that has been defined so far
STACK_DEPTH = 128  # entries in the stack with which a kernel walks a tree; `build_tree` limits a tree's depth to fit
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"nsz", "arcp", "contract"},
}


class _KernelFiles(caching.NullCache):
    """A replacement for numba's cache of one kernel, which stores the machine code through `cache`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        data = cache.load(self._key(signature))
        return None if data is None else compiler.CompileResult._rebuild(context, *pickle.loads(data))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # such globals are addresses that only this process can use
            cache.save(self._key(signature), serialize.dumps(result._reduce()))

    def _key(self, signature: Any) -> str:
        function = self._function
        return repr((function.__module__, function.__qualname__, signature, list(_constants(function, set()))))


def _constants(function: Any, seen: set[Any]) -> Iterator[Any]:
    """Yield the global numbers that are compiled into a function and its callees. Any file may define them."""
    seen.add(function)
    names = function.__code__.co_names
    named = [function.__globals__.get(name) for name in names]
    modules = [value for value in named if isinstance(value, ModuleType) and value.__name__.startswith(__package__)]
    for value in named + [vars(module).get(name) for module in modules for name in names]:
        if isinstance(value, int | float | tuple):
            yield value
        elif is_jitted(value) and value.py_func not in seen:
            yield from _constants(value.py_func, seen)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the result on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _KernelFiles(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only kernels may call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def unchecked(function: Function, *example: Any) -> Function:
    """Return a kernel's compiled entry point for the types of some example arguments.

    Calling the entry point skips numba's type dispatch, which costs as much as a small kernel's work. It must only be
    given arguments of exactly the example's types.
    """
    compiled: Any = function
    return cast(Function, compiled.compile(tuple(map(numba.typeof, example))))


def _new_stack(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(numba.int64), size=STACK_DEPTH)

    return numba.types.CPointer(numba.int64)(), generate


new_stack: Callable[[], Any] = intrinsic(_new_stack)
"""Allocate `STACK_DEPTH` integers on the call stack. Only compiled code may call this."""
