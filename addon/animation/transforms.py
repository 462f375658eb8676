"""Between matrices and the location, rotation and scale channels of a bone or an object."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.repeatable import arctan2
from . import curves

_PROPERTIES = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
TURN = 2 * np.pi
STRAY = 0.002  # radians; a millimetre at the end of an arm
MOST_HALVINGS = 5


def rotation_property(mode: str) -> str:
    return _PROPERTIES.get(mode, "rotation_euler")


def to_matrices(mode: str, values: Floats) -> Floats:
    if mode == "QUATERNION":
        return rotations.from_quaternion(np.where(values.any(axis=-1, keepdims=True), values, [1.0, 0, 0, 0]))
    if mode == "AXIS_ANGLE":
        return rotations.from_vector(rotations.unit(values[:, 1:]) * values[:, :1])
    return np.asarray(Rotation.from_euler(mode.lower(), values[:, _axes(mode)]).as_matrix())


def from_quaternions(mode: str, quaternions: Floats, first: Floats) -> Floats:
    """Channel values without flips or jumps, from continuous quaternions, going on from the values `first`."""
    if mode == "QUATERNION":
        return quaternions * np.copysign(np.sqrt(first @ first) or 1.0, first @ quaternions[0])
    if mode == "AXIS_ANGLE":
        return _axis_angles(quaternions, first)
    turns = rotations.from_quaternion(quaternions)
    i, j, k = _axes(mode)
    sign = 1 if (j - i) % 3 == 1 else -1
    main = np.empty((len(turns), 3))
    main[:, i] = arctan2(sign * turns[:, k, j], turns[:, k, k])
    main[:, j] = arctan2(-sign * turns[:, k, i], np.hypot(turns[:, k, j], turns[:, k, k]))
    # From the other two columns, so that it makes up for the first angle where gimbal lock leaves that arbitrary.
    c, s = np.cos(main[:, i]), sign * np.sin(main[:, i])
    main[:, k] = arctan2(sign * (s * turns[:, i, k] - c * turns[:, i, j]), c * turns[:, j, j] - s * turns[:, j, k])
    other = main + np.pi
    other[:, j] = np.pi - main[:, j]
    values = [first]
    for pair in np.stack([main, other], axis=1):
        pair += TURN * np.round((values[-1] - pair) / TURN)
        values.append(pair[np.abs(pair - values[-1]).sum(axis=1).argmin()])
    return np.array(values[1:])


def rotation_keys(mode: str, frames: Floats, quaternions: Floats, first: Floats) -> tuple[Floats, Floats]:
    """Frames and values of linear keys that play rotations as a quaternion would, and as they were verified.

    Near gimbal lock that takes keys between the frames.
    """
    values = from_quaternions(mode, quaternions, first)
    for _ in range(0 if mode == "QUATERNION" else MOST_HALVINGS):
        halfway = rotations.unit(quaternions[1:] + quaternions[:-1])
        played = to_matrices(mode, (values[1:] + values[:-1]) / 2)
        astray = np.flatnonzero(np.abs(played - rotations.from_quaternion(halfway)).max(axis=(1, 2)) > STRAY)
        if not len(astray):
            break
        frames = np.insert(frames, astray + 1, (frames[astray] + frames[astray + 1]) / 2)
        quaternions = np.insert(quaternions, astray + 1, halfway[astray], axis=0)
        values = from_quaternions(mode, quaternions, first)
    return frames, values


def respelling(mode: str, ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """A scale and a shift that write a rotation `theirs`, and all that follow it, in numbers near `ours`."""
    if mode == "QUATERNION":
        return np.full(
            4, np.copysign(rotations.length(ours) / (rotations.length(theirs) or 1), ours @ theirs)
        ), np.zeros(4)
    if mode == "AXIS_ANGLE":
        options, periodic = [(np.ones(4), np.zeros(4)), (-np.ones(4), np.zeros(4))], np.eye(4)[0]
    else:
        flipped = 1 - 2 * np.eye(3)[_axes(mode)[1]]
        options, periodic = [(np.ones(3), np.zeros(3)), (flipped, np.full(3, np.pi))], np.ones(3)
    options = [(s, c + periodic * TURN * np.round((ours - s * theirs - c) / TURN)) for s, c in options]
    return min(options, key=lambda option: np.abs(ours - option[0] * theirs - option[1]).sum())


def _axis_angles(quaternions: Floats, first: Floats) -> Floats:
    values = [np.asarray(first, float)]
    for q in quaternions:
        sine, last = rotations.length(q[1:]), values[-1]
        axis, angle = q[1:] / sine if sine > 1e-7 else last[1:], 2 * arctan2(sine, q[0])
        if axis @ last[1:] < 0:
            axis, angle = -axis, -angle
        values.append(np.array([angle + TURN * round((last[0] - angle) / TURN), *axis]))
    return np.array(values[1:])


def _axes(mode: str) -> list[int]:
    return ["XYZ".index(letter) for letter in mode]


def live_curves(owner: Any) -> dict[tuple[str, int], Any]:
    return {(c.data_path, c.array_index): c for c in curves.active_curves(owner) if curves.is_live(c)}


def channel_values(item: Any, name: str, playing: Mapping[tuple[str, int], Any], frames: Floats) -> Floats:
    """(frames, width) values of a property, from its curves where it has them."""
    path, values = item.path_from_id(name), np.tile(np.array(getattr(item, name), float), (len(frames), 1))
    for index in range(values.shape[1]):
        if curve := playing.get((path, index)):
            values[:, index] = curves.values_at(curve, frames)
    return values


def bases(item: Any, playing: Mapping[tuple[str, int], Any], frames: Floats) -> Floats:
    """(frames, 4, 4): what `matrix_basis` will be, without asking Blender to go to those frames."""
    mode = item.rotation_mode
    location, rotation, scale = (
        channel_values(item, n, playing, frames) for n in ("location", rotation_property(mode), "scale")
    )
    return rotations.to_4x4(rotations.frame(to_matrices(mode, rotation) * scale[:, None], location))
