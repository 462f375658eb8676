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


def _of_one(function: np.ufunc) -> Callable[[ArrayLike], Any]:
    def computed(values: ArrayLike) -> Any:
        own = np.array(values, complex if np.iscomplexobj(values) else float, order="C")
        row = own.reshape(-1)
        function(row, out=row)
        return own[()]

    return computed


def _of_two(function: np.ufunc, kind: type) -> Callable[[ArrayLike, ArrayLike], Any]:
    def computed(first: ArrayLike, second: ArrayLike) -> Any:
        both = np.broadcast(first, second)
        rows: Any = np.empty((2, both.size + 1), kind)
        row, other = rows[0, :-1], rows[1, :-1]  # with a gap between them
        own = row.reshape(both.shape)
        own[...], other.reshape(both.shape)[...] = first, second
        function(row, other, out=row)
        return own[()]

    return computed


arccos, arcsin, arctan, tan = map(_of_one, (np.arccos, np.arcsin, np.arctan, np.tan))
cbrt, exp, log, log2 = map(_of_one, (np.cbrt, np.exp, np.log, np.log2))
arctan2, power = _of_two(np.arctan2, float), _of_two(np.power, float)
multiply = _of_two(np.multiply, complex)


def angle(numbers: Any) -> Any:
    """Of complex numbers, in radians."""
    return arctan2(numbers.imag, numbers.real)


def modulus(numbers: Any) -> Any:
    """Of complex numbers."""
    return np.sqrt(numbers.real**2 + numbers.imag**2)
