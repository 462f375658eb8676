"""Forward kinematics: compute the joints' frames in the world from a vector of channels.

The *channels* are the pelvis' shift to the left and to the back, its lift, the flexion of the straighter knee, and
then three swing-twist angles for each joint. Shifts are in metres and angles in radians.

Usually both feet are planted. The knee then sets the pelvis' height, to which the lift is added, and the legs follow
by IK. Deriving the knee from the height would be singular for a straight leg. Two of each leg's own angles still count:
the foot's pitch lifts the heel while the toes stay flat, and the thigh's twist swivels the knee.

A linkage without `legs` has a floating base: the lift alone raises the pelvis, and the legs turn by their angles as
any limb does.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.scalar import (
    Axes,
    Vector,
    add_scaled,
    axes_of,
    compose,
    cross,
    dot,
    origin_of,
    rotate,
    row,
    store,
    subtract,
    transform,
    unit,
)

# Indices of channels. The three angles of joint j begin at `ANGLES + 3 * j`.
SHIFT_LEFT, SHIFT_BACK, LIFT, KNEE, ANGLES = range(5)
THIGHS = (1, 4)  # the left and the right thigh's joint; each is followed by its shin and its foot
TOES = [7, 8]  # the left and the right toes' joint
LEG_COLUMNS = 10  # the length of a row of `Linkage.legs`
UPPER_BODY = 9  # the first joint after the pelvis, the legs and the toes
# Of a leg's length: the width of the soft minimum between the heights that the two legs allow (tuned).
LEG_BLEND = 0.0025
UNLOCKING = 0.5  # of a backward knee's offset: the bulge of a bending knee at which it has nearly come free (tuned)
MIN_SQUARED_RISE = 0.02  # of the squared distance from hip to ankle: the least that counts as vertical (tuned)


class Linkage(NamedTuple):
    """A skeleton's fixed geometry, in the form that the kernels take."""

    parents: Ints  # (joints,)
    mounts: Floats
    """(joints, 3, 4): each joint's frame in its parent's when its angles are zero. The pelvis' mount is in the world.

    With planted feet, the feet's and toes' mounts are in the world too, with the heels down. The rotation of a thigh or
    a shin then turns the frame that IK gives into the joint's own.
    """
    legs: Floats
    """(2, LEG_COLUMNS) for planted feet, or (0, LEG_COLUMNS) for a floating base.

    A row holds the hinge axis in the world of a knee that is not swivelled, the thigh's and the shin's lengths in the
    plane of bending, how far the straight knee lies to the side and in front of the line from hip to ankle, and the
    axis in the world about which the heel lifts.
    """


def pose(linkage: Linkage, channels: Floats) -> Floats:
    """Return the (..., joints, 3, 4) joint frames in the world for (..., channels) values."""
    flat = np.ascontiguousarray(channels, float).reshape(-1, channels.shape[-1])
    frames = np.empty((len(flat), len(linkage.parents), 3, 4))
    _pose_each(linkage, flat, frames)
    return frames.reshape(*channels.shape[:-1], *frames.shape[1:])


@inner
def _joint_rotation(channels: Floats, joint: int) -> Axes:
    """Return the rotation that a joint's three swing-twist channels describe."""
    x = channels[ANGLES + 3 * joint]
    y = channels[ANGLES + 3 * joint + 1]
    twist = channels[ANGLES + 3 * joint + 2]
    angle = math.sqrt(x * x + y * y) + 1e-12
    c, s = math.cos(angle), math.sin(angle)
    x, y = x / angle, y / angle
    a = (c + x * x * (1 - c), x * y * (1 - c), -y * s)
    b = (x * y * (1 - c), c + y * y * (1 - c), x * s)
    z = (y * s, -x * s, c)
    if twist == 0.0:
        return a, b, z
    first = rotate((a, b, z), (math.cos(twist), math.sin(twist), 0.0))
    return first, cross(z, first), z


@inner
def _bone_axes(direction: Vector, hinge: Vector) -> Axes:
    """Return the rotation whose z axis is `direction`, and whose x axis is as near `hinge` as it can be."""
    z = unit(direction)
    y = unit(cross(z, hinge))
    return cross(y, z), y, z


@inner
def _turned(vector: Vector, axis: Vector, cosine: float, sine: float) -> Vector:
    """Return a vector turned about a unit axis, by the angle that has some cosine and sine."""
    along = add_scaled((0.0, 0.0, 0.0), axis, dot(axis, vector) * (1 - cosine))
    return add_scaled(add_scaled(along, vector, cosine), cross(axis, vector), sine)


@inner
def _plant_foot(linkage: Linkage, channels: Floats, side: int, frames: Floats) -> None:
    """Write the frames of a planted foot and its toes. The heel lifts about the toes' joint."""
    _, mounts, legs = linkage
    foot, toe = 3 + 3 * side, UPPER_BODY - 2 + side
    ball, ankle, (x, y, z) = origin_of(mounts, toe), origin_of(mounts, foot), axes_of(mounts, foot)
    pitch = channels[ANGLES + 3 * foot]
    if pitch != 0.0:
        axis, c, s = (legs[side, 7], legs[side, 8], legs[side, 9]), math.cos(pitch), math.sin(pitch)
        x, y, z = _turned(x, axis, c, s), _turned(y, axis, c, s), _turned(z, axis, c, s)
        ankle = add_scaled(ball, _turned(subtract(ankle, ball), axis, c, s), 1.0)
    store(frames, foot, (x, y, z), ankle)
    store(frames, toe, axes_of(mounts, toe), ball)


@inner
def _stand(linkage: Linkage, channels: Floats, axes: Axes, origin: Vector, frames: Floats) -> None:
    """Write the frames of the pelvis and of both planted legs.

    The pelvis has the rotation `axes`, and lies straight above or below `origin` at the height that the knee allows.
    """
    _, mounts, legs = linkage
    pelvis = len(legs) * 0  # not a literal, as in `pose_one`
    height, softness = 0.0, LEG_BLEND * (legs[0, 3] + legs[0, 4])
    for side in range(2):
        upper, lower = legs[side, 3], legs[side, 4]
        hip = rotate(axes, origin_of(mounts, 1 + 3 * side))
        _plant_foot(linkage, channels, side, frames)
        ankle = origin_of(frames, 3 + 3 * side)
        x, y = origin[0] + hip[0] - ankle[0], origin[1] + hip[1] - ankle[1]
        span = upper * upper + lower * lower + 2 * upper * lower * math.cos(channels[KNEE])
        highest = ankle[2] - hip[2] + math.sqrt(max(span - x * x - y * y, MIN_SQUARED_RISE * span))
        if side:  # a soft minimum over the two legs
            highest = min(height, highest) - softness * math.log(1 + math.exp(-abs(height - highest) / softness))
        height = highest
    store(frames, pelvis, axes, (origin[0], origin[1], height + channels[LIFT]))

    for side in range(2):
        thigh = 1 + 3 * side
        upper = legs[side, 3]
        lower = legs[side, 4]
        aside = legs[side, 5]
        ahead = legs[side, 6]
        hip = transform(frames, pelvis, origin_of(mounts, thigh))
        ankle = origin_of(frames, thigh + 2)
        line = subtract(ankle, hip)
        hinge, forward, down = _bone_axes(line, row(legs, side))
        swivel = channels[ANGLES + 3 * thigh + 2]
        hinge = _turned(hinge, down, math.cos(swivel), math.sin(swivel))
        forward = cross(down, hinge)
        span = dot(line, down)
        to_knee = (upper * upper - lower * lower + span * span) / (2 * span)
        bulge = max(upper * upper - to_knee * to_knee, 0.0)
        # A knee that is locked backwards swings round the leg's line as it comes free. Going straight through that
        # line would shorten the bones, which connected ones cannot play.
        locked = (UNLOCKING * ahead) ** 2 / ((UNLOCKING * ahead) ** 2 + bulge + 1e-18)
        radius, swing = math.sqrt(bulge + ahead * ahead), math.pi * locked**3
        out = radius * math.cos(swing)
        aside = math.copysign(math.hypot(aside, radius * math.sin(swing)), aside)
        knee = add_scaled(add_scaled(add_scaled(hip, down, to_knee), forward, out), hinge, aside)
        store(frames, thigh, compose(_bone_axes(subtract(knee, hip), hinge), axes_of(mounts, thigh)), hip)
        store(frames, thigh + 1, compose(_bone_axes(subtract(ankle, knee), hinge), axes_of(mounts, thigh + 1)), knee)


@inner
def pose_one(linkage: Linkage, channels: Floats, frames: Floats) -> None:
    """Write the (joints, 3, 4) frames for one vector of channels. Only compiled code may call this."""
    parents, mounts, legs = linkage
    pelvis = len(parents) * 0  # not a literal, for which numba would compile each callee a second time
    axes = compose(axes_of(mounts, pelvis), _joint_rotation(channels, pelvis))
    origin = transform(mounts, pelvis, (channels[SHIFT_LEFT], channels[SHIFT_BACK], 0.0))
    if len(legs):
        _stand(linkage, channels, axes, origin, frames)
    else:
        store(frames, pelvis, axes, (origin[0], origin[1], origin[2] + channels[LIFT]))
    for joint in range(UPPER_BODY if len(legs) else 1, len(parents)):
        zero = compose(axes_of(frames, parents[joint]), axes_of(mounts, joint))
        axes = compose(zero, _joint_rotation(channels, joint))
        store(frames, joint, axes, transform(frames, parents[joint], origin_of(mounts, joint)))


@kernel
def _pose_each(linkage: Linkage, channels: Floats, frames: Floats) -> None:
    for i in range(len(channels)):
        pose_one(linkage, channels[i], frames[i])
