"""A stretch of a clip, and the offsets that can be laid on some of its limbs. No offset is the clip itself."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.arm_ik import put_hand
from ..body.bones import with_descendants
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, LEVERS, couplings
from ..body.kinematics import ANGLES, LIFT, SHIFT_BACK, THIGHS, UPPER_BODY, Linkage, pose
from ..body.leg_ik import hinge_terms, put_foot
from ..body.limits import Range
from ..body.roles import SIDES
from ..body.sampling import AT_EASE
from ..body.stance import FEET, loosen, whole_leg
from ..motion.motion import Motion
from .joint_checks import SPINE, angles_of
from .motion_in_scene import MotionInScene

# The coordinates that each group frees, but for a leg's and the pelvis'.
NAMED = {"spine": SPINE, "head": HEAD, "arm": ARM_IK, "clavicle": CLAVICLE}
# A leg's: the joint from the thigh on, the axis, the range in radians and the lever in an adult's metres.
LEG = (
    (0, 0, -1.2, 0.6, 0.85),
    (0, 1, -0.5, 0.5, 0.85),
    (0, 2, -0.5, 0.5, 0.35),
    (1, 0, 0, 2.5, 0.5),
    (2, 0, -0.5, 0.5, 0.3),
)
LEANING, SINKING = (0.0, 0.7, 1.3), (0.0, 0.3, 1.6)  # the pelvis' ranges and levers
BALANCING = 0.16  # metres in an adult by which the pelvis goes back as it leans by a radian
SLIDE = 0.002  # metres in an adult
# Radians from standing at ease, within which an arm lies across the belly or the chest, or behind the back.
TUCKS = {"shoulder_forward": (-0.7, 0.9), "shoulder_down": (-0.3, 0.4), "shoulder_twist": (-0.1, 1.3), "elbow": (0, 2)}
LEAST_LEVER = 0.3  # or a wrist or a head, which move little skin, would flap
DEARER = {"spine": 1.5, "clavicle": 2.0}  # times their levers, as they are less readily moved


@dataclass(frozen=True, eq=False)
class OffsetLayer:
    clip: MotionInScene
    keys: Floats  # its moments, which are evenly spread and begin and end on a key
    linkage: Linkage
    channels: Floats  # (moments, channels)
    lacking: Floats  # (moments, joints, 3): what the linkage misses of each joint's place, as bones may stretch
    matrix: Floats  # (offsets, channels)
    levers: Floats  # about how far a unit of each offset moves the skin, in an adult's metres
    angles: Floats  # (moments, offsets): the clip's own
    bounds: Floats  # (2, moments, offsets), which always hold the clip
    tucks: Floats  # (2, offsets): from the clip's mean, the ranges in which an arm is held close to the body
    moved: Bools  # the joints whose skin it moves

    @classmethod
    def of(cls, clip: MotionInScene, keys: Floats, groups: Iterable[str]) -> "OffsetLayer":
        """`groups` are among `roles.LIMBS`, "clavicle.L", "clavicle.R" and "pelvis"."""
        skeleton, parts = clip.body.skeleton, round(1 / (keys[1] - keys[0]))
        motion = Motion(clip.frames[int(keys[0]) : round(keys[-1]) + 1], skeleton.parents, clip.interval)
        given = motion.subdivided(parts).frames if parts > 1 else motion.frames
        stance, channels = loosen(skeleton, given)
        rows = [row for group in groups for row in _rows(clip, group, given, channels) if row[0].any()]
        matrix, levers, angles, ranges, tucks = (np.array(column) for column in zip(*rows, strict=True))
        bounds = np.array([np.minimum(ranges[:, 0] - angles.T, 0), np.maximum(ranges[:, 1] - angles.T, 0)])
        lacking = (given - pose(stance.linkage, channels))[..., 3]
        moved = _moved(clip, matrix)
        return cls(clip, keys, stance.linkage, channels, lacking, matrix, levers, angles.T, bounds, tucks.T, moved)

    @property
    def first(self) -> int:
        return int(self.keys[0])

    @property
    def last(self) -> int:
        return round(self.keys[-1])

    def posed(self, moments: Ints, offsets: Floats) -> Floats:
        """(..., joints, 3, 4) for (...) moments. Under a pelvis that moves, the legs are only about right."""
        frames = pose(self.linkage, self.channels[moments] + offsets @ self.matrix)
        frames[..., 3] += self.lacking[moments]
        return frames

    def laid(self, offsets: Floats) -> Floats:
        """The poses on its keys, from offsets at its moments. What they do not move stays to the last digit."""
        skeleton, on_keys = self.clip.body.skeleton, np.flatnonzero(np.abs(self.keys - self.keys.round()) < 1e-6)
        given = Motion(self.clip.frames[self.first : self.last + 1], skeleton.parents, self.clip.interval)
        offsets = np.where(self.matrix[:, LIFT] != 0, np.maximum(offsets, 0), offsets)  # legs cannot grow
        local, posed = given.local(), self.posed(on_keys, offsets[on_keys])
        local[..., :3], local[:, 0] = Motion(posed, skeleton.parents, 1).local()[..., :3], posed[:, 0]
        is_changed = np.outer(offsets[on_keys].any(axis=1), self.moved)[..., None, None]
        frames = np.where(is_changed, Motion.from_local(local, skeleton.parents, 1).frames, given.frames)
        keys = np.flatnonzero(is_changed[:, 0])
        for foot in FEET if len(keys) else ():
            rows = keys[:, None], whole_leg(foot)
            legs = given.frames[rows]
            legs[..., 3] += (frames[keys, 0, :, 3] - given.frames[keys, 0, :, 3])[:, None]
            frames[rows] = put_foot(legs, given.frames[keys, foot])
        return frames


def keeps_feet(given: Floats, frames: Floats, size: float) -> bool:
    """Whether the legs have reached the feet from wherever the pelvis has gone."""
    is_same = np.array_equal(given[:, 0], frames[:, 0])
    return is_same or bool(np.abs((frames - given)[..., 3][:, FEET]).max() < SLIDE * size)


def held_to(clip: MotionInScene, frames: Floats, joint: int, wanted: Floats) -> Floats:
    """Poses with a hand or a foot exactly at some frames. Any other joint is left as near as it has come."""
    skeleton, frames = clip.body.skeleton, frames.copy()
    if joint in FEET:
        frames[:, whole_leg(joint)] = put_foot(frames[:, whole_leg(joint)], wanted)
    for side in SIDES:
        if joint == skeleton.index[f"hand.{side}"]:
            return put_hand(skeleton, frames, side, wanted)
    return frames


def _moved(clip: MotionInScene, matrix: Floats) -> Bools:
    turned = matrix[:, ANGLES:].any(axis=0).reshape(-1, 3).any(axis=1)
    moved = with_descendants(np.asarray(turned), clip.body.skeleton.parents)
    moved[1:UPPER_BODY] &= not moved[0]
    return moved


def _rows(
    clip: MotionInScene, group: str, given: Floats, channels: Floats
) -> list[tuple[Floats, float, Floats, Range, Range]]:
    """For each offset of a group: its channels, its lever, the clip's values, their range, and its tucks."""
    (kind, _, side), unit, none = group.partition("."), np.eye(channels.shape[1]), np.zeros(len(given))
    if kind == "pelvis":
        lean = unit[ANGLES] - unit[[ANGLES + 3 * thigh for thigh in THIGHS]].sum(axis=0)
        lean += BALANCING * clip.size * (unit[SHIFT_BACK] - 0.6 * unit[LIFT])
        sink = -clip.size * unit[LIFT]
        return [(lean, LEANING[2], none, LEANING[:2], (0, 0)), (sink, SINKING[2], none, SINKING[:2], (0, 0))]
    if kind == "leg":
        foot = FEET[SIDES.index(side)]
        knee = hinge_terms(given[:, whole_leg(foot)])[2]
        return [
            (unit[ANGLES + 3 * (foot - 2 + joint) + axis], lever, knee if joint == 1 else none, (low, high), (0, 0))
            for joint, axis, low, high, lever in LEG
        ]
    matrix, angles = couplings(clip.body.skeleton)[0], angles_of(clip.body.skeleton, channels)
    rows = []
    for name in NAMED[kind]:
        i, lever = INDEX[f"{name}.{side}" if side else name], max(LEVERS[name], LEAST_LEVER) * DEARER.get(kind, 1)
        low, high = AT_EASE[i] - angles[:, i].mean() + TUCKS[name] if name in TUCKS else (0, 0)
        rows.append((matrix[i], lever, angles[:, i], getattr(clip.limits, name), (low, high)))
    return rows
