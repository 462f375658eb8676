"""The kernels that lay a shape on uneven ground, so that its place and heading decide its height and its tilt."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..compiled import inner, kernel
from ..geometry.scalar import Axes, Vector, along, axes_of, cross, dot, rotate, row

UP = (0.0, 0.0, 1.0)
MOST_RISE = 0.7  # the sine of a tilt. Only ground beyond a brink would ask for more


class Drape(NamedTuple):
    """A grid of the ground's heights, and how a shape stands on that."""

    heights: Floats  # (along X, along Y). Empty if the shape is not draped
    brinks: Bools  # the cells that no part of it may be over
    corner: Floats  # (2,): the middle of the first cell
    cell: float
    axes: Floats  # (2, 3): the shape's side and front, in its own frame
    rectangles: Floats  # (2, 4): its feet and its outline. Each from and to along the side, and along the front
    height: float  # of its pivot over the ground


UNDRAPED = Drape(np.empty((0, 0)), np.empty((0, 0), bool), np.zeros(2), 1.0, np.eye(2, 3), np.zeros((2, 4)), 0.0)


@inner
def _in_cells(drape: Drape, point: Vector, axis: int) -> float:
    return min(max((point[axis] - drape.corner[axis]) / drape.cell, 0.0), drape.heights.shape[axis] - 1.001)


@inner
def _ground(drape: Drape, point: Vector) -> float:
    x, y, heights = _in_cells(drape, point, 0), _in_cells(drape, point, 1), drape.heights
    i, j = int(x), int(y)
    near = heights[i, j] + (y - j) * (heights[i, j + 1] - heights[i, j])
    far = heights[i + 1, j] + (y - j) * (heights[i + 1, j + 1] - heights[i + 1, j])
    return near + (x - i) * (far - near)


@inner
def laid(drape: Drape, axes: Axes, origin: Vector) -> tuple[Axes, Vector]:
    """In a kernel: a level pose, pitched, rolled and raised onto the best plane through the ground at its feet."""
    level_side, level_front, feet = rotate(axes, row(drape.axes, 0)), rotate(axes, row(drape.axes, 1)), drape.rectangles
    side, front, up, height = level_side, level_front, UP, 0.0
    for _ in range(2):  # tilting moves the feet
        sole, mean, across, onward = along(origin, up, -drape.height), 0.0, 0.0, 0.0
        for k in range(4):
            ground = _ground(drape, along(along(sole, side, feet[0, k % 2]), front, feet[0, 2 + k // 2]))
            mean, across, onward = mean + ground / 4, across + (k % 2 - 0.5) * ground, onward + (k // 2 - 0.5) * ground
        rise = min(max(onward / (feet[0, 3] - feet[0, 2]), -MOST_RISE), MOST_RISE)
        run = math.sqrt(1.0 - rise * rise)
        lean = min(max(across / (feet[0, 1] - feet[0, 0]), -MOST_RISE), MOST_RISE) / run
        front, flat = (run * level_front[0], run * level_front[1], rise), math.sqrt(1.0 - lean * lean)
        side = along((flat * level_side[0], flat * level_side[1], lean * run), level_front, -lean * rise)
        up = cross(side, front)
        middle = side[2] * (feet[0, 0] + feet[0, 1]) + rise * (feet[0, 2] + feet[0, 3])
        height = mean - middle / 2 + up[2] * drape.height
    (x, y, z), tilted = axes, (side, front, up)
    return (
        rotate(tilted, (dot(x, level_side), dot(x, level_front), x[2])),
        rotate(tilted, (dot(y, level_side), dot(y, level_front), y[2])),
        rotate(tilted, (dot(z, level_side), dot(z, level_front), z[2])),
    ), (origin[0], origin[1], height)


@inner
def is_over_brink(drape: Drape, axes: Axes, origin: Vector, margin: float) -> bool:
    """In a kernel: whether the outline of a pose that has been laid is, with a margin round it."""
    side, front, outline = rotate(axes, row(drape.axes, 0)), rotate(axes, row(drape.axes, 1)), drape.rectangles
    sole = along(origin, cross(side, front), -drape.height)
    for edge in range(4):
        across, onward, first = (side, front, 2) if edge < 2 else (front, side, 0)
        middle = along(sole, across, outline[1, edge] + margin * (2 * (edge % 2) - 1))
        low, span = outline[1, first] - margin, outline[1, first + 1] - outline[1, first] + 2 * margin
        parts = 1 + int(span / drape.cell)
        for k in range(parts + 1):
            point = along(middle, onward, low + span * k / parts)
            if drape.brinks[int(_in_cells(drape, point, 0) + 0.5), int(_in_cells(drape, point, 1) + 0.5)]:
                return True
    return False


@kernel
def lay_each(drape: Drape, frames: Floats) -> None:
    """Lay (n, 3, 4) level frames of the pivot, in place."""
    for i in range(len(frames)):
        axes, origin = laid(drape, axes_of(frames, i), (frames[i, 0, 3], frames[i, 1, 3], frames[i, 2, 3]))
        for k in range(3):
            frames[i, k, 0], frames[i, k, 1], frames[i, k, 2] = axes[0][k], axes[1][k], axes[2][k]
        frames[i, 2, 3] = origin[2]
