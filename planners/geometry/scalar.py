"""Vectors and rotations for use inside kernels. They are tuples, so they live in registers."""

import math
from typing import TypeAlias

from ..arrays import Floats
from ..compiled import inner

Vector: TypeAlias = tuple[float, float, float]
Axes: TypeAlias = tuple[Vector, Vector, Vector]  # the columns of a rotation matrix


@inner
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def add_scaled(start: Vector, direction: Vector, amount: float) -> Vector:
    """Return `start + amount * direction`."""
    return start[0] + amount * direction[0], start[1] + amount * direction[1], start[2] + amount * direction[2]


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def unit(a: Vector) -> Vector:
    """Return the vector scaled to length one. A zero vector stays zero."""
    scale = 1.0 / math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2] + 1e-300)
    return a[0] * scale, a[1] * scale, a[2] * scale


@inner
def rotate(axes: Axes, v: Vector) -> Vector:
    x, y, z = axes
    a, b, c = v
    return x[0] * a + y[0] * b + z[0] * c, x[1] * a + y[1] * b + z[1] * c, x[2] * a + y[2] * b + z[2] * c


@inner
def compose(a: Axes, b: Axes) -> Axes:
    """Return the matrix product of two rotations, which applies `b` first."""
    return rotate(a, b[0]), rotate(a, b[1]), rotate(a, b[2])


@inner
def row(table: Floats, index: int) -> Vector:
    """Return the first three numbers of a row as a vector."""
    return table[index, 0], table[index, 1], table[index, 2]


@inner
def axes_of(frames: Floats, index: int) -> Axes:
    """Return the rotation of one of (n, 3, 4) frames."""
    f, i = frames, index
    return (
        (f[i, 0, 0], f[i, 1, 0], f[i, 2, 0]),
        (f[i, 0, 1], f[i, 1, 1], f[i, 2, 1]),
        (f[i, 0, 2], f[i, 1, 2], f[i, 2, 2]),
    )


@inner
def origin_of(frames: Floats, index: int) -> Vector:
    """Return the origin of one of (n, 3, 4) frames."""
    return frames[index, 0, 3], frames[index, 1, 3], frames[index, 2, 3]


@inner
def transform(frames: Floats, index: int, point: Vector) -> Vector:
    """Transform a point from one of (n, 3, 4) frames into that frame's parent space."""
    x, y, z = rotate(axes_of(frames, index), point)
    return x + frames[index, 0, 3], y + frames[index, 1, 3], z + frames[index, 2, 3]


@inner
def store(frames: Floats, index: int, axes: Axes, origin: Vector) -> None:
    """Write a rotation and an origin into one of (n, 3, 4) frames."""
    f, i = frames, index
    f[i, 0, 0], f[i, 1, 0], f[i, 2, 0] = axes[0]
    f[i, 0, 1], f[i, 1, 1], f[i, 2, 1] = axes[1]
    f[i, 0, 2], f[i, 1, 2], f[i, 2, 2] = axes[2]
    f[i, 0, 3], f[i, 1, 3], f[i, 2, 3] = origin
