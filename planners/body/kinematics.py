"""Pose a skeleton, usually with its feet planted.

A pose is a vector of *channels*: the pelvis' shift to the left and to the back, a lift, the straighter knee's
flexion, and then three swing-twist angles per joint. The knee sets the pelvis' height, not the other way round,
which keeps the legs smooth as they straighten. The legs' own angles are ignored: they follow by IK.

A linkage without `legs` is loose: the lift is the pelvis' own, and the legs turn by their angles as any limb does.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.scalar import (
    Axes,
    Vector,
    along,
    axes_of,
    compose,
    cross,
    dot,
    origin_of,
    place,
    rotate,
    row,
    store,
    subtract,
    unit,
)

SHIFT_LEFT, SHIFT_BACK, LIFT, KNEE, ANGLES = range(5)
THIGHS = (1, 4)  # each is followed by its shin and its foot
TOES = [7, 8]
UPPER_BODY = 9
EASING = 0.0025  # of a leg's length: how softly the pelvis changes from resting on one leg to the other


class Linkage(NamedTuple):
    parents: Ints
    mounts: Floats
    """(joints, 3, 4): each joint's zero in its parent. The pelvis', feet's and toes' are in the world. The
    rotation of a thigh or shin turns its frame from the one that IK gives to its own."""
    legs: Floats
    """(2, 7): the knee's hinge in the world; the thigh's and the shin's lengths in the plane of bending; and how
    far the straight knee lies to the side and in front of the line from hip to ankle."""


def pose(linkage: Linkage, channels: Floats) -> Floats:
    """(..., joints, 3, 4) frames in the world from (..., channels)."""
    flat = np.ascontiguousarray(channels, float).reshape(-1, channels.shape[-1])
    frames = np.empty((len(flat), len(linkage.parents), 3, 4))
    _pose_each(linkage, flat, frames)
    return frames.reshape(*channels.shape[:-1], *frames.shape[1:])


@inner
def _turn(channels: Floats, joint: int) -> Axes:
    x, y, twist = (
        channels[ANGLES + 3 * joint],
        channels[ANGLES + 3 * joint + 1],
        channels[ANGLES + 3 * joint + 2],
    )
    angle = math.sqrt(x * x + y * y) + 1e-12
    c, s = math.cos(angle), math.sin(angle)
    x, y = x / angle, y / angle
    a, b = (c + x * x * (1 - c), x * y * (1 - c), -y * s), (x * y * (1 - c), c + y * y * (1 - c), x * s)
    z = (y * s, -x * s, c)
    if twist == 0.0:
        return a, b, z
    first = rotate((a, b, z), (math.cos(twist), math.sin(twist), 0.0))
    return first, cross(z, first), z


@inner
def _hinged(direction: Vector, hinge: Vector) -> Axes:
    z = unit(direction)
    y = unit(cross(z, hinge))
    return cross(y, z), y, z


@inner
def _stand(linkage: Linkage, channels: Floats, axes: Axes, origin: Vector, frames: Floats) -> None:
    """Set the pelvis, which has these axes and lies above this origin, and the legs."""
    _, mounts, legs = linkage
    pelvis = len(legs) * 0
    height, softness = 0.0, EASING * (legs[0, 3] + legs[0, 4])
    for side in range(2):
        a, b = legs[side, 3], legs[side, 4]
        hip, ankle = rotate(axes, origin_of(mounts, 1 + 3 * side)), origin_of(mounts, 3 + 3 * side)
        x, y = origin[0] + hip[0] - ankle[0], origin[1] + hip[1] - ankle[1]
        span = a * a + b * b + 2 * a * b * math.cos(channels[KNEE])
        highest = ankle[2] - hip[2] + math.sqrt(max(span - x * x - y * y, 0.02 * span))
        if side:
            highest = min(height, highest) - softness * math.log(1 + math.exp(-abs(height - highest) / softness))
        height = highest
    store(frames, pelvis, axes, (origin[0], origin[1], height + channels[LIFT]))

    for side in range(2):
        thigh, a, b, aside, ahead = 1 + 3 * side, legs[side, 3], legs[side, 4], legs[side, 5], legs[side, 6]
        hip, ankle = place(frames, pelvis, origin_of(mounts, thigh)), origin_of(mounts, thigh + 2)
        line = subtract(ankle, hip)
        hinge, forward, down = _hinged(line, row(legs, side))
        span = dot(line, down)
        to_knee = (a * a - b * b + span * span) / (2 * span)
        bulge, crooked = max(a * a - to_knee * to_knee, 0.0), aside * aside + ahead * ahead + 1e-18
        out = math.sqrt(bulge) + ahead * crooked / (crooked + bulge)  # a knee locked backwards comes free smoothly
        knee = along(along(along(hip, down, to_knee), forward, out), hinge, aside)
        store(frames, thigh, compose(_hinged(subtract(knee, hip), hinge), axes_of(mounts, thigh)), hip)
        store(frames, thigh + 1, compose(_hinged(subtract(ankle, knee), hinge), axes_of(mounts, thigh + 1)), knee)
        store(frames, thigh + 2, axes_of(mounts, thigh + 2), ankle)
        toe = UPPER_BODY - 2 + side
        store(frames, toe, axes_of(mounts, toe), origin_of(mounts, toe))


@inner
def pose_one(linkage: Linkage, channels: Floats, frames: Floats) -> None:
    parents, mounts, legs = linkage
    pelvis = len(parents) * 0  # not a literal, for which numba would compile each callee a second time
    axes = compose(axes_of(mounts, pelvis), _turn(channels, pelvis))
    origin = place(mounts, pelvis, (channels[SHIFT_LEFT], channels[SHIFT_BACK], 0.0))
    if len(legs):
        _stand(linkage, channels, axes, origin, frames)
    else:
        store(frames, pelvis, axes, (origin[0], origin[1], origin[2] + channels[LIFT]))
    for joint in range(UPPER_BODY if len(legs) else 1, len(parents)):
        axes = compose(compose(axes_of(frames, parents[joint]), axes_of(mounts, joint)), _turn(channels, joint))
        store(frames, joint, axes, place(frames, parents[joint], origin_of(mounts, joint)))


@kernel
def _pose_each(linkage: Linkage, channels: Floats, frames: Floats) -> None:
    for i in range(len(channels)):
        pose_one(linkage, channels[i], frames[i])
