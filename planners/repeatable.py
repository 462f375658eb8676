"""NumPy's elementary functions, such that the same numbers always give the same bits.

NumPy 1.26, which Blender 4.5 brings, has a vector and a scalar routine for each of these, and they round differently.
It takes the scalar one whenever the result happens to be allocated just after an argument, which it mistakes for an
overlap (https://github.com/numpy/numpy/pull/26972). Here the result overwrites a copy of the argument, so the
allocator has no say. Results have double precision.

Ruff points NumPy's names here, but cannot see these operators on arrays: `**` (squares and square roots of real
numbers are safe), and `*` and `abs` on complex numbers (a real or an imaginary factor is safe).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def _unary(function: np.ufunc) -> Callable[[ArrayLike], Any]:
    """Wrap a function of one argument so that it computes in place, on a copy."""

    def computed(values: ArrayLike) -> Any:
        result = np.array(values, complex if np.iscomplexobj(values) else float, order="C")
        row = result.reshape(-1)
        function(row, out=row)
        return result[()]

    return computed


def _binary(function: np.ufunc, kind: type) -> Callable[[ArrayLike, ArrayLike], Any]:
    """Wrap a function of two arguments so that it computes in place, on copies of the type `kind`."""

    def computed(first: ArrayLike, second: ArrayLike) -> Any:
        both = np.broadcast(first, second)
        rows: Any = np.empty((2, both.size + 1), kind)
        row, other = rows[0, :-1], rows[1, :-1]  # the gap keeps the two rows from being adjacent in memory
        result = row.reshape(both.shape)
        result[...], other.reshape(both.shape)[...] = first, second
        function(row, other, out=row)
        return result[()]

    return computed


arccos, arcsin, arctan, tan = map(_unary, (np.arccos, np.arcsin, np.arctan, np.tan))
cbrt, exp, log, log2 = map(_unary, (np.cbrt, np.exp, np.log, np.log2))
arctan2, power = _binary(np.arctan2, float), _binary(np.power, float)
multiply = _binary(np.multiply, complex)


def angle(numbers: Any) -> Any:
    """Return the arguments of complex numbers, in radians."""
    return arctan2(numbers.imag, numbers.real)


def modulus(numbers: Any) -> Any:
    """Return the absolute values of complex numbers."""
    return np.sqrt(numbers.real**2 + numbers.imag**2)
