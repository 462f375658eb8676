"""Describe a foot on each key by seven channels, in which it is easy to plant: a position and four angles."""

import numpy as np

from ..arrays import Floats
from ..body.foot import Foot, pitched
from ..body.kinematics import TOES
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import Y
from ..geometry.yaws import yaw_matrix
from ..locomotion.walker import BodyMeasures
from ..repeatable import arcsin, arctan2

# A foot has seven channels: the ankle's x, y and z, and then these angles in radians.
YAW = 3
ROLL = 4
PITCH = 5
BEND = 6  # of the toes


def channels_of(build: BodyMeasures, frames: Floats, side: int) -> Floats:
    """Return the (keys, 7) channels of one foot. `side` indexes `FEET`."""
    foot, splay = frames[:, FEET[side]], build.feet[side].splay
    toes = splay @ rotations.transposed(foot[..., :3]) @ frames[:, TOES[side], :, :3] @ splay.T
    return np.column_stack(
        [foot[..., 3], angles_of_axes(foot[..., :3] @ splay.T), -arctan2(toes[:, 2, 1], toes[:, 2, 2])]
    )


def footprint_of(foot: Foot, channels: Floats) -> Floats:
    """Return for each key the point of the ground over which a foot would have rolled to where it is."""
    return channels[:, :3] - rotations.rotate(yaw_matrix(channels[:, YAW]), foot.ankle_at(channels[:, PITCH]))


def angles_of_axes(axes: Floats) -> Floats:
    """Return the (keys, 3) yaw, roll and pitch of a foot's (keys, 3, 3) axes."""
    yaws = arctan2(axes[:, 1, 0], axes[:, 0, 0])
    pitches = arctan2(axes[:, 2, 1], axes[:, 2, 2])
    return np.column_stack([np.unwrap(yaws), -arcsin(axes[:, 2, 0].clip(-1, 1)), np.unwrap(pitches)])


def axes_of(channels: Floats) -> Floats:
    """Return the (keys, 3, 3) axes of a foot with some channels."""
    return (
        yaw_matrix(channels[:, YAW])
        @ rotations.from_vector(np.outer(channels[:, ROLL], Y))
        @ pitched(channels[:, PITCH])
    )
