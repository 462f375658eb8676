"""Convert between matrices and the location, rotation and scale channels of a bone or an object.

`mode` is always one of Blender's rotation modes. Channel values have a row for each key, in Blender's order: w, x, y
and z for a quaternion, the angle and then the axis for an axis-angle, and x, y and z for any Euler order.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from bpy.types import FCurve, Object, PoseBone
from scipy.spatial.transform import Rotation

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.repeatable import arctan2
from . import curves

_PROPERTIES = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
TURN = 2 * np.pi
MOST_DEVIATION = 0.002  # radians from the quaternions' path, which is a millimetre at the end of an arm
MOST_HALVINGS = 5  # times that the span between two keys may be halved to stay within that (tuned)
LEAST_SINE = 1e-7  # of half a rotation's angle: below this, the rotation has no axis of its own

LiveCurves: TypeAlias = Mapping[tuple[str, int], FCurve]
"""The curves that play, by their data paths and indices."""


def rotation_property(mode: str) -> str:
    """Return the name of the property that holds the rotation in a rotation mode."""
    return _PROPERTIES.get(mode, "rotation_euler")


def to_matrices(mode: str, values: Floats) -> Floats:
    """Return the (keys, 3, 3) rotation matrices for some channel values. A zero quaternion is no rotation."""
    if mode == "QUATERNION":
        return rotations.from_quaternion(np.where(values.any(axis=-1, keepdims=True), values, [1.0, 0, 0, 0]))
    if mode == "AXIS_ANGLE":
        return rotations.from_vector(rotations.unit(values[:, 1:]) * values[:, :1])
    return np.asarray(Rotation.from_euler(mode.lower(), values[:, _axes(mode)]).as_matrix())


def from_quaternions(mode: str, quaternions: Floats, first: Floats) -> Floats:
    """Return channel values for (keys, 4) continuous quaternions, going on from `first` without flips or jumps."""
    if mode == "QUATERNION":
        return quaternions * np.copysign(np.sqrt(first @ first) or 1.0, first @ quaternions[0])
    if mode == "AXIS_ANGLE":
        return _axis_angles(quaternions, first)
    return _eulers(mode, quaternions, first)


def _eulers(mode: str, quaternions: Floats, first: Floats) -> Floats:
    """Return for each rotation the Euler angles that are nearest to those of the key before."""
    turns = rotations.from_quaternion(quaternions)
    i, j, k = _axes(mode)
    sign = 1 if (j - i) % 3 == 1 else -1
    main = np.empty((len(turns), 3))
    main[:, i] = arctan2(sign * turns[:, k, j], turns[:, k, k])
    main[:, j] = arctan2(-sign * turns[:, k, i], np.hypot(turns[:, k, j], turns[:, k, k]))
    # From the other two columns, so that it makes up for the first angle where gimbal lock leaves that arbitrary.
    c, s = np.cos(main[:, i]), sign * np.sin(main[:, i])
    main[:, k] = arctan2(sign * (s * turns[:, i, k] - c * turns[:, i, j]), c * turns[:, j, j] - s * turns[:, j, k])
    other = main + np.pi  # every rotation has this second set of angles
    other[:, j] = np.pi - main[:, j]
    # Two sets are as far apart as their two counterparts, so whether to change over does not depend on which is in use.
    steps = np.stack([main, other]) - np.vstack([first, main[:-1]])
    is_other = np.abs(steps - TURN * np.round(steps / TURN)).sum(axis=-1).argmin(axis=0).cumsum() % 2 == 1
    values = np.where(is_other[:, None], other, main)
    return values + TURN * np.round(-np.diff(values, axis=0, prepend=first[None]) / TURN).cumsum(axis=0)


def rotation_keys(mode: str, frames: Floats, quaternions: Floats, first: Floats) -> tuple[Floats, Floats]:
    """Return the frames and the channel values of linear keys that play some rotations as quaternion keys would.

    The motion was verified with quaternion interpolation. Near gimbal lock, matching it takes keys between the frames.
    """
    values = from_quaternions(mode, quaternions, first)
    for _ in range(0 if mode == "QUATERNION" else MOST_HALVINGS):
        halfway = rotations.unit(quaternions[1:] + quaternions[:-1])
        played = to_matrices(mode, (values[1:] + values[:-1]) / 2)
        astray = np.flatnonzero(np.abs(played - rotations.from_quaternion(halfway)).max(axis=(1, 2)) > MOST_DEVIATION)
        if not len(astray):
            break
        frames = np.insert(frames, astray + 1, (frames[astray] + frames[astray + 1]) / 2)
        quaternions = np.insert(quaternions, astray + 1, halfway[astray], axis=0)
        values = from_quaternions(mode, quaternions, first)
    return frames, values


def nearest_equivalent(mode: str, ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """Return a scale and a shift that rewrite the channel values `theirs` as the same rotation, nearest to `ours`.

    One rotation has many sets of values, such as a quaternion and its negative, or angles that differ by whole turns.
    Applying `scale * values + shift` to all later keys too keeps their motion, and avoids a spin at the join.
    """
    if mode == "QUATERNION":
        ratio = rotations.length(ours) / (rotations.length(theirs) or 1)
        return np.full(4, np.copysign(ratio, ours @ theirs)), np.zeros(4)
    if mode == "AXIS_ANGLE":
        options = [(np.ones(4), np.zeros(4)), (-np.ones(4), np.zeros(4))]
        periodic = np.eye(4)[0]  # only the angle may gain whole turns
    else:
        flipped = 1 - 2 * np.eye(3)[_axes(mode)[1]]
        options = [(np.ones(3), np.zeros(3)), (flipped, np.full(3, np.pi))]
        periodic = np.ones(3)
    options = [(s, c + periodic * TURN * np.round((ours - s * theirs - c) / TURN)) for s, c in options]
    return min(options, key=lambda option: np.abs(ours - option[0] * theirs - option[1]).sum())


def _axis_angles(quaternions: Floats, first: Floats) -> Floats:
    """Return for each rotation the angle and the axis that are nearest to those of the key before."""
    values = [np.asarray(first, float)]
    for q in quaternions:
        sine, last = rotations.length(q[1:]), values[-1]
        axis = q[1:] / sine if sine > LEAST_SINE else last[1:]
        angle = 2 * arctan2(sine, q[0])
        if axis @ last[1:] < 0:
            axis, angle = -axis, -angle
        values.append(np.array([angle + TURN * round((last[0] - angle) / TURN), *axis]))
    return np.array(values[1:])


def _axes(mode: str) -> list[int]:
    return ["XYZ".index(letter) for letter in mode]


def live_curves(owner: Object) -> dict[tuple[str, int], FCurve]:
    """Return the live curves of an object's active action, by their data paths and indices."""
    return {(c.data_path, c.array_index): c for c in curves.active_curves(owner) if curves.is_live(c)}


def channel_values(item: Object | PoseBone, name: str, playing: LiveCurves, frames: Floats) -> Floats:
    """Return the (frames, width) values of a property, from its curves where it has them, and else as it is now."""
    path = item.path_from_id(name)
    values = np.tile(np.array(getattr(item, name), float), (len(frames), 1))
    for index in range(values.shape[1]):
        if curve := playing.get((path, index)):
            values[:, index] = curves.values_at(curve, frames)
    return values


def bases(item: Object | PoseBone, playing: LiveCurves, frames: Floats) -> Floats:
    """Return the (frames, 4, 4) `matrix_basis` of a bone or an object, without taking Blender to those frames."""
    mode = item.rotation_mode
    location = channel_values(item, "location", playing, frames)
    rotation = channel_values(item, rotation_property(mode), playing, frames)
    return bases_of(mode, location, rotation, channel_values(item, "scale", playing, frames))


def bases_of(mode: str, location: Floats, rotation: Floats, scale: Floats) -> Floats:
    """Return the (keys, 4, 4) basis matrices for some channel values."""
    return rotations.to_4x4(rotations.frame(to_matrices(mode, rotation) * scale[:, None], location))


def plain_pose_of(armature: Object, name: str, frames: Floats) -> Floats:
    """Return the (frames, 4, 4) pose matrices of one bone of a plain rig, in the armature's space."""
    playing, bone = live_curves(armature), armature.pose.bones[name]
    found = np.eye(4)[None]
    for own in (*bone.parent_recursive[::-1], bone):
        rest = np.array(own.bone.matrix_local, float)
        found = found @ rest @ bone_bases(own, playing, frames) @ rotations.affine_inverse(rest)
    return found @ rest


def bone_bases(bone: PoseBone, playing: LiveCurves, frames: Floats) -> Floats:
    """Return a bone's (frames, 4, 4) basis matrices as they take effect, which is without a move if it is connected."""
    found = bases(bone, playing, frames)
    if bone.bone.use_connect:
        found[:, :3, 3] = 0
    return found
