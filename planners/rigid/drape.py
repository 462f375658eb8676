"""Kernels that drape a shape on uneven ground, so that its position and heading decide its height and tilt."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..compiled import inner, kernel
from ..geometry.scalar import Axes, Vector, add_scaled, axes_of, cross, dot, rotate, row

UP = (0.0, 0.0, 1.0)
MOST_TILT_SINE = 0.7  # only ground beyond a drop-off would ask for more tilt; tuned


class Drape(NamedTuple):
    """A grid of the ground's heights, and the measures with which one shape stands on it. Lengths are metres."""

    heights: Floats  # (cells along X, cells along Y); empty if the shape is not draped
    drop_offs: Bools  # the cells that no part of the shape may be over
    corner: Floats  # (2,): the middle of the first cell
    cell: float  # the width of a cell
    axes: Floats  # (2, 3): the shape's side and front directions, in its own frame
    # (2, 4): the rectangle on which the shape stands, and its outline. Each is the least and the greatest offset from
    # the pivot along the side, and then along the front.
    rectangles: Floats
    height: float  # of the shape's pivot over the ground


UNDRAPED = Drape(np.empty((0, 0)), np.empty((0, 0), bool), np.zeros(2), 1.0, np.eye(2, 3), np.zeros((2, 4)), 0.0)


@inner
def _in_cells(drape: Drape, point: Vector, axis: int) -> float:
    """Return a point's coordinate along X or Y in cells, clamped to the grid."""
    return min(max((point[axis] - drape.corner[axis]) / drape.cell, 0.0), drape.heights.shape[axis] - 1.001)


@inner
def _height_at(drape: Drape, point: Vector) -> float:
    """Return the ground's height under a point, by bilinear interpolation."""
    x, y = _in_cells(drape, point, 0), _in_cells(drape, point, 1)
    heights = drape.heights
    i, j = int(x), int(y)
    near = heights[i, j] + (y - j) * (heights[i, j + 1] - heights[i, j])
    far = heights[i + 1, j] + (y - j) * (heights[i + 1, j + 1] - heights[i + 1, j])
    return near + (x - i) * (far - near)


@inner
def draped_pose(drape: Drape, axes: Axes, origin: Vector) -> tuple[Axes, Vector]:
    """Return a level pose after it is pitched, rolled and raised onto the ground.

    The shape lies on the plane that best fits the ground under the four corners on which it stands.
    """
    level_side, level_front = rotate(axes, row(drape.axes, 0)), rotate(axes, row(drape.axes, 1))
    feet = drape.rectangles
    side, front, up = level_side, level_front, UP
    height = 0.0
    # Tilting moves the corners, so the plane is fitted twice.
    for _ in range(2):
        sole = add_scaled(origin, up, -drape.height)
        mean, across, onward = 0.0, 0.0, 0.0
        for k in range(4):
            ground = _height_at(drape, add_scaled(add_scaled(sole, side, feet[0, k % 2]), front, feet[0, 2 + k // 2]))
            mean = mean + ground / 4
            across, onward = across + (k % 2 - 0.5) * ground, onward + (k // 2 - 0.5) * ground
        rise = min(max(onward / (feet[0, 3] - feet[0, 2]), -MOST_TILT_SINE), MOST_TILT_SINE)
        run = math.sqrt(1.0 - rise * rise)
        lean = min(max(across / (feet[0, 1] - feet[0, 0]), -MOST_TILT_SINE), MOST_TILT_SINE) / run
        front = (run * level_front[0], run * level_front[1], rise)
        flat = math.sqrt(1.0 - lean * lean)
        side = add_scaled((flat * level_side[0], flat * level_side[1], lean * run), level_front, -lean * rise)
        up = cross(side, front)
        middle = side[2] * (feet[0, 0] + feet[0, 1]) + rise * (feet[0, 2] + feet[0, 3])
        height = mean - middle / 2 + up[2] * drape.height
    x, y, z = axes
    tilted = (side, front, up)
    return (
        rotate(tilted, (dot(x, level_side), dot(x, level_front), x[2])),
        rotate(tilted, (dot(y, level_side), dot(y, level_front), y[2])),
        rotate(tilted, (dot(z, level_side), dot(z, level_front), z[2])),
    ), (origin[0], origin[1], height)


@inner
def is_over_drop_off(drape: Drape, axes: Axes, origin: Vector, margin: float) -> bool:
    """Tell whether the outline of a draped pose, grown by a margin in metres, crosses a drop-off."""
    side, front = rotate(axes, row(drape.axes, 0)), rotate(axes, row(drape.axes, 1))
    outline = drape.rectangles
    sole = add_scaled(origin, cross(side, front), -drape.height)
    for edge in range(4):
        across, onward, first = (side, front, 2) if edge < 2 else (front, side, 0)
        middle = add_scaled(sole, across, outline[1, edge] + margin * (2 * (edge % 2) - 1))
        low = outline[1, first] - margin
        span = outline[1, first + 1] - outline[1, first] + 2 * margin
        parts = 1 + int(span / drape.cell)
        for k in range(parts + 1):
            point = add_scaled(middle, onward, low + span * k / parts)
            if drape.drop_offs[int(_in_cells(drape, point, 0) + 0.5), int(_in_cells(drape, point, 1) + 0.5)]:
                return True
    return False


@kernel
def drape_each(drape: Drape, frames: Floats) -> None:
    """Drape (n, 3, 4) level frames of the pivot on the ground, in place."""
    for i in range(len(frames)):
        axes, origin = draped_pose(drape, axes_of(frames, i), (frames[i, 0, 3], frames[i, 1, 3], frames[i, 2, 3]))
        for k in range(3):
            frames[i, k, 0], frames[i, k, 1], frames[i, k, 2] = axes[0][k], axes[1][k], axes[2][k]
        frames[i, 2, 3] = origin[2]
