"""Find the frames of a motion on which an animator would set keys: contacts, passing poses and extremes."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from scipy.signal import find_peaks

from ..arrays import Bools, Floats, Ints, runs
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET

PLANTED_SPEED = 0.015  # m/s in an adult under which a foot is planted (tuned)
LEVER_ARM = 0.2  # metres in an adult, at which the turn of a foot or of the head counts as a movement (tuned)
SHORTEST_PLANT = 0.1  # seconds (tuned)
PASSING = 0.1  # metres in an adult by which the feet must close in and part again in a passing pose (tuned)
TURNING_BACK = 0.04  # metres in an adult that a part must go out and come back for an extreme (tuned)
POSE_SPACING = 0.16  # seconds within which a lesser pose gives way to another (tuned)


class KeyPose(IntEnum):
    """What a frame means to an animator."""

    NONE = 0
    EVENT = 1  # the start or the end of a motion, a grasp or a release
    CONTACT = 2
    PASSING = 3
    EXTREME = 4


def key_poses(
    skeleton: Skeleton, frames: Floats, interval: float, events: Iterable[int], contacts: Iterable[int]
) -> Ints:
    """Return the `KeyPose` of each key of (keys, joints, 3, 4) frames, given the keys of its events and footfalls."""
    poses, spacing = np.zeros(len(frames), int), max(round(POSE_SPACING / interval), 1)
    poses[list(contacts)] = KeyPose.CONTACT
    poses[list(events)] = KeyPose.EVENT
    apart = np.linalg.norm(frames[:, FEET[0], :2, 3] - frames[:, FEET[1], :2, 3], axis=1)
    passings = find_peaks(-apart, prominence=PASSING * skeleton.size)[0].tolist()
    for pose, keys in ((KeyPose.PASSING, passings), (KeyPose.EXTREME, _extremes(skeleton, frames))):
        for key in keys:
            if not poses[max(key - spacing + 1, 0) : key + spacing].any():
                poses[key] = pose
    return poses


def _extremes(skeleton: Skeleton, frames: Floats) -> list[int]:
    """Return the keys on which the pelvis, the head or a hand turns back, with the most marked first."""
    pelvis, head = frames[:, 0], frames[:, skeleton.index["head"]]
    points = [frames[:, skeleton.index[f"hand.{side}"], :, 3] for side in SIDES]
    points += [head[:, :, 3] + LEVER_ARM * skeleton.size * head[:, :, axis] for axis in range(2)]
    from_pelvis = [np.einsum("kij,ki->jk", pelvis[:, :, :3], point - pelvis[:, :, 3]) for point in points]
    found: list[tuple[float, int]] = []
    for signal in np.vstack([pelvis[:, 2, 3], *from_pelvis]):
        for sign in (1, -1):
            keys, peaks = find_peaks(sign * signal, prominence=TURNING_BACK * skeleton.size)
            found += zip((-peaks["prominences"]).tolist(), keys.tolist(), strict=True)
    return [key for _, key in sorted(found)]


def planted_steps(skeleton: Skeleton, frames: Floats, interval: float) -> Bools:
    """Tell for each step between two keys whether the left and the right foot neither move nor roll."""
    changes = np.linalg.norm(np.diff(frames[:, FEET], axis=0), axis=-2)
    moves = np.maximum(changes[..., 3] / skeleton.size, LEVER_ARM * changes[..., :3].max(axis=-1))
    planted = np.zeros(moves.shape, bool)
    for side, own in enumerate(moves.T):
        for first, last in runs(own < PLANTED_SPEED * interval):
            planted[first : last + 1, side] = (last + 1 - first) * interval >= SHORTEST_PLANT
    return planted
