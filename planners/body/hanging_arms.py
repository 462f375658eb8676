"""Keep the hands that hang beside the thighs from being brushed when the legs move."""

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length, reject, unit
from .kinematics import THIGHS
from .roles import SIDES
from .skeleton import Skeleton

FINGER_REACH = 0.13  # metres in an adult from a wrist to the tips of relaxed fingers
YIELDING_DISTANCES = 0.14, 0.24  # metres in an adult from a thigh's bone, between which a hand ceases to yield (tuned)


def with_hands_off_thighs(skeleton: Skeleton, frames: Floats, given: Floats) -> Floats:
    """Return (keys, joints, 3, 4) poses whose arms swing out until no hand is nearer its thigh than in `given`."""
    for side, thigh in zip(SIDES, THIGHS, strict=True):
        shoulder, hand = (skeleton.index[f"{part}.{side}"] for part in ("upper_arm", "hand"))
        tips = [
            rotations.transform(poses[:, hand], FINGER_REACH * skeleton.size * rotations.Z) for poses in (given, frames)
        ]
        before, after = (
            reject(tip - poses[:, thigh, :, 3], poses[:, thigh, :, 2])
            for tip, poses in zip(tips, (given, frames), strict=True)
        )
        yielding = np.interp(length(after) / skeleton.size, YIELDING_DISTANCES, (1, 0))
        arm = tips[1] - frames[:, shoulder, :, 3]
        angles = yielding * np.maximum(length(before) - length(after), 0) / length(arm) ** 2
        frames = skeleton.turned(frames, shoulder, rotations.cross(arm, unit(after)) * angles[:, None])
    return frames
