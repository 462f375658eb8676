"""Yaws: headings in radians, anticlockwise about Z from -Y, which is the way that the canonical character faces."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..repeatable import arctan2


def left_of(yaws: ArrayLike) -> Floats:
    """Return the (..., 3) unit vectors that point to the left of a character with some yaws."""
    angles = np.asarray(yaws, float)
    return np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], axis=-1)


def ahead_of(yaws: ArrayLike) -> Floats:
    """Return the (..., 3) unit vectors along which a character with some yaws faces."""
    return left_of(np.asarray(yaws, float) - np.pi / 2)


def yaw_of(directions: Floats) -> Floats:
    """Return the yaws that face along some directions, seen from above."""
    return arctan2(directions[..., 0], -directions[..., 1])


def yaw_of_matrix(turn: Floats) -> Floats:
    """Return the angle of the rotation about Z that best matches a (3, 3) rotation."""
    return arctan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])


def wrapped(angles: ArrayLike) -> Floats:
    """Return the angles wrapped into the range from -pi to pi."""
    turns = np.asarray(angles, float)
    return turns - 2 * np.pi * np.rint(turns / (2 * np.pi))


def yaw_matrix(yaws: ArrayLike) -> Floats:
    """Return the (..., 3, 3) matrices that rotate about Z by some yaws."""
    left = left_of(yaws)
    return np.stack([left, -ahead_of(yaws), np.broadcast_to([0.0, 0.0, 1.0], left.shape)], axis=-1)
