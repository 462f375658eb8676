"""Lay offsets on some limbs over a stretch of a motion. Zero offsets give the motion itself."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.arm_ik import put_hand
from ..body.bones import with_descendants
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, LEVER_ARMS, couplings
from ..body.kinematics import ANGLES, LIFT, SHIFT_BACK, THIGHS, UPPER_BODY, Linkage, pose
from ..body.leg_ik import hinge_terms, put_foot
from ..body.limits import Range
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.stance import FEET, floating_stance, whole_leg
from ..motion.motion import Motion
from .joint_checks import SPINE, angles_of
from .motion_in_scene import MotionInScene

# The coordinates that each group frees. A leg's and the pelvis' have no names, and follow below.
GROUP_COORDINATES = {"spine": SPINE, "head": HEAD, "arm": ARM_IK, "clavicle": CLAVICLE}
# A leg's offsets (tuned). Each has its joint, counted from the thigh; its axis; its least and greatest angle in
# radians;
# and its lever in metres in an adult.
LEG_OFFSETS = (
    (0, 0, -1.2, 0.6, 0.85),
    (0, 1, -0.5, 0.5, 0.85),
    (0, 2, -0.5, 0.5, 0.35),
    (1, 0, 0, 2.5, 0.5),
    (2, 0, -0.5, 0.5, 0.3),
)
PELVIS_LEAN = (0.0, 0.7, 1.3)  # the least and greatest radians, and the lever (tuned)
PELVIS_SINK = (0.0, 0.3, 1.6)  # the least and greatest metres in an adult, and the lever (tuned)
COUNTERBALANCE = 0.16  # metres in an adult by which the pelvis goes back as it leans by a radian (tuned)
FOOT_TOLERANCE = 0.002  # metres in an adult by which a foot may be moved when the pelvis is (tuned)
# Radians from standing at ease within which an arm is tucked in: across the belly or chest, or behind the back (tuned).
TUCKS = {"shoulder_forward": (-0.7, 0.9), "shoulder_down": (-0.3, 0.4), "shoulder_twist": (-0.1, 1.3), "elbow": (0, 2)}
LEAST_LEVER = 0.3  # metres in an adult; with less, a wrist or a head, which move little skin, would flap (tuned)
LEVER_FACTORS = {"spine": 1.5, "clavicle": 2.0}  # these groups cost more, as people move them less readily (tuned)


@dataclass(frozen=True, eq=False)
class OffsetLayer:
    """The space of additive joint offsets on some limbs, over one stretch of a motion.

    The stretch is sampled at *moments*, which are keys and even fractions of keys. Methods take moments by their index
    in `keys`.
    """

    motion: MotionInScene
    keys: Floats  # the time of each moment in keys; the first and the last are whole keys
    linkage: Linkage
    channels: Floats  # (moments, channels): the motion, as values of the linkage
    # (moments, joints, 3): what the linkage misses of each joint's position, as bones may stretch.
    position_residuals: Floats
    matrix: Floats  # (offsets, channels): how a unit of each offset changes the channels
    lever_arms: Floats  # about how far a unit of each offset moves the skin, in metres in an adult
    angles: Floats  # (moments, offsets): the motion's own values, to which the offsets are added
    bounds: Floats  # (2, moments, offsets): the least and greatest offsets, which always allow zero
    tucks: Floats  # (2, offsets): the ranges, from the motion's mean, in which an arm is held close to the body
    moved: Bools  # the joints whose skin the offsets move

    @classmethod
    def of(cls, motion: MotionInScene, keys: Floats, groups: Iterable[str]) -> "OffsetLayer":
        """Return the layer at some evenly spaced `keys` that frees some groups of coordinates.

        `groups` are among `roles.LIMBS`, "clavicle.L", "clavicle.R" and "pelvis".
        """
        skeleton = motion.body.skeleton
        subdivisions = round(1 / (keys[1] - keys[0]))
        stretch = Motion(motion.frames[int(keys[0]) : round(keys[-1]) + 1], skeleton.parents, motion.interval)
        given = stretch.subdivided(subdivisions).frames if subdivisions > 1 else stretch.frames
        stance, channels = floating_stance(skeleton, given)
        rows = [row for group in groups for row in _offset_rows(motion, group, given, channels) if row[0].any()]
        matrix, lever_arms, angles, ranges, tucks = (np.array(column) for column in zip(*rows, strict=True))
        bounds = np.array([np.minimum(ranges[:, 0] - angles.T, 0), np.maximum(ranges[:, 1] - angles.T, 0)])
        position_residuals = (given - pose(stance.linkage, channels))[..., 3]
        moved = _moved_joints(motion, matrix)
        return cls(
            motion,
            keys,
            stance.linkage,
            channels,
            position_residuals,
            matrix,
            lever_arms,
            angles.T,
            bounds,
            tucks.T,
            moved,
        )

    @property
    def first(self) -> int:
        """Return the stretch's first key."""
        return int(self.keys[0])

    @property
    def last(self) -> int:
        """Return the stretch's last key."""
        return round(self.keys[-1])

    def posed(self, moments: Ints, offsets: Floats) -> Floats:
        """Return (..., joints, 3, 4) poses for (...) moments with (..., offsets).

        This is the quick version, for searching. Under a pelvis that moves, the legs are only about right.
        """
        frames = pose(self.linkage, self.channels[moments] + offsets @ self.matrix)
        frames[..., 3] += self.position_residuals[moments]
        return frames

    def applied(self, offsets: Floats) -> Floats:
        """Return the exact poses on the layer's whole keys, given (moments, offsets).

        The feet stay planted under a pelvis that moves. What the offsets do not move keeps every bit.
        """
        skeleton = self.motion.body.skeleton
        on_keys = np.flatnonzero(np.abs(self.keys - self.keys.round()) < 1e-6)
        given = Motion(self.motion.frames[self.first : self.last + 1], skeleton.parents, self.motion.interval)
        offsets = np.where(self.matrix[:, LIFT] != 0, np.maximum(offsets, 0), offsets)  # legs cannot grow
        local = given.local()
        posed = self.posed(on_keys, offsets[on_keys])
        local[..., :3] = Motion(posed, skeleton.parents, 1).local()[..., :3]
        local[:, 0] = posed[:, 0]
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
    """Tell whether the feet are where they were in `given`, although the pelvis may have moved."""
    is_same = np.array_equal(given[:, 0], frames[:, 0])
    return is_same or bool(np.abs((frames - given)[..., 3][:, FEET]).max() < FOOT_TOLERANCE * size)


def with_joint_at(motion: MotionInScene, frames: Floats, joint: int, wanted: Floats) -> Floats:
    """Return poses in which IK puts a hand or a foot exactly at the `wanted` frames. Other joints stay as they are."""
    skeleton = motion.body.skeleton
    frames = frames.copy()
    if joint in FEET:
        frames[:, whole_leg(joint)] = put_foot(frames[:, whole_leg(joint)], wanted)
    for side in SIDES:
        if joint == skeleton.index[f"hand.{side}"]:
            return put_hand(skeleton, frames, side, wanted)
    return frames


def _moved_joints(motion: MotionInScene, matrix: Floats) -> Bools:
    """Return the mask of the joints that the offsets of a matrix move. Legs do not count if the pelvis moves."""
    turned = matrix[:, ANGLES:].any(axis=0).reshape(-1, 3).any(axis=1)
    moved = with_descendants(np.asarray(turned), motion.body.skeleton.parents)
    moved[1:UPPER_BODY] &= not moved[0]
    return moved


def _offset_rows(
    motion: MotionInScene, group: str, given: Floats, channels: Floats
) -> list[tuple[Floats, float, Floats, Range, Range]]:
    """Return for each offset of a group: its channels, its lever, the motion's values, their range and its tuck."""
    kind, _, side = group.partition(".")
    unit = np.eye(channels.shape[1])
    none = np.zeros(len(given))
    if kind == "pelvis":
        lean = unit[ANGLES] - unit[[ANGLES + 3 * thigh for thigh in THIGHS]].sum(axis=0)
        lean += COUNTERBALANCE * motion.size * (unit[SHIFT_BACK] - 0.6 * unit[LIFT])
        sink = -motion.size * unit[LIFT]
        return [
            (lean, PELVIS_LEAN[2], none, PELVIS_LEAN[:2], (0, 0)),
            (sink, PELVIS_SINK[2], none, PELVIS_SINK[:2], (0, 0)),
        ]
    if kind == "leg":
        foot = FEET[SIDES.index(side)]
        knee = hinge_terms(given[:, whole_leg(foot)])[2]
        return [
            (unit[ANGLES + 3 * (foot - 2 + joint) + axis], lever, knee if joint == 1 else none, (low, high), (0, 0))
            for joint, axis, low, high, lever in LEG_OFFSETS
        ]
    matrix = couplings(motion.body.skeleton)[0]
    angles = angles_of(motion.body.skeleton, channels)
    rows = []
    for name in GROUP_COORDINATES[kind]:
        i = INDEX[f"{name}.{side}" if side else name]
        lever = max(LEVER_ARMS[name], LEAST_LEVER) * LEVER_FACTORS.get(kind, 1)
        low, high = RELAXED_POSTURE[i] - angles[:, i].mean() + TUCKS[name] if name in TUCKS else (0, 0)
        rows.append((matrix[i], lever, angles[:, i], getattr(motion.limits, name), (low, high)))
    return rows
