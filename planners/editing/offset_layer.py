"""Lay offsets on some limbs over a stretch of a motion. Zero offsets give the motion itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.bones import with_descendants
from ..body.coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, LEVER_ARMS, couplings
from ..body.kinematics import ANGLES, LIFT, SHIFT_BACK, SHIFT_LEFT, THIGHS, TOES, UPPER_BODY, Linkage, pose
from ..body.leg_ik import hinge_terms, put_foot
from ..body.limits import Range
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.stance import FEET, floating_stance, whole_leg
from ..motion.motion import Motion
from .ducking import DEEPEST_DUCK, DUCK_LEVER, Duck, with_heel_lifted
from .joint_checks import SPINE, angles_of
from .motion_in_scene import MotionInScene

# The coordinates that each group frees. A leg's and the pelvis' offsets are no coordinates, and follow below.
GROUP_COORDINATES = {"spine": SPINE, "head": HEAD, "arm": ARM_IK, "clavicle": CLAVICLE}
# A leg's offsets (tuned). Each has its joint, counted from the thigh; its axis; its least and greatest angle in
# radians; and its lever in metres in an adult.
LEG_OFFSETS = {
    "hip_flexion": (0, 0, -1.2, 0.6, 0.85),
    "hip_spread": (0, 1, -0.5, 0.5, 0.85),
    "hip_twist": (0, 2, -0.5, 0.5, 0.35),
    "knee": (1, 0, 0, 2.5, 0.5),
    "ankle": (2, 0, -0.5, 0.5, 0.3),
}
PELVIS_SWAY = (0.0, 0.16, 1.5)  # the least and greatest metres in an adult to any one side, and the lever (tuned)
SWAY_SINK = 0.45  # metres that the pelvis sinks for each metre that it sways, so that the legs still reach (tuned)
PELVIS_LEAN = (0.0, 0.7, 1.3)  # the least and greatest radians, and the lever (tuned)
PELVIS_SINK = (0.0, 0.3, 1.6)  # the least and greatest metres in an adult, and the lever (tuned)
CURTSY_LEVER = 4.5  # of sinking with a straight back, which people only do where there is no room to lean (tuned)
COUNTERBALANCE = 0.16  # metres in an adult by which the pelvis goes back as it leans by a radian (tuned)
FOOT_TOLERANCE = 0.002  # metres in an adult by which a foot may be moved when the pelvis is (tuned)
# Radians from standing at ease within which an arm is tucked in: across the belly or chest, or behind the back (tuned).
TUCKS = {"shoulder_forward": (-0.7, 0.9), "shoulder_down": (-0.3, 0.4), "shoulder_twist": (-0.1, 1.3), "elbow": (0, 2)}
LEAST_LEVER = 0.3  # metres in an adult; with less, a wrist or a head, which move little skin, would flap (tuned)
LEVER_FACTORS = {"spine": 1.5, "clavicle": 2.0}  # these groups cost more, as people move them less readily (tuned)


class _Offset(NamedTuple):
    """One offset of a layer. Its fields mean what the layer's do."""

    name: str
    row: Floats
    lever_arm: float
    angles: Floats
    range: Range
    tuck: Range = (0, 0)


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
    names: tuple[str, ...]  # of each offset, without a side
    groups: tuple[str, ...]  # the group of each offset
    duck: Duck | None  # what the offset "duck" does, which is not linear and so not in the `matrix`

    @classmethod
    def of(cls, motion: MotionInScene, keys: Floats, groups: Sequence[str]) -> "OffsetLayer":
        """Return the layer at some evenly spaced `keys` that frees some groups of coordinates.

        `groups` are among `roles.LIMBS`, "clavicle.L", "clavicle.R", "pelvis", "sway" and "duck". With "steady.head",
        "steady.arm.L" or "steady.arm.R", that limb turns against the chest in a duck.
        """
        skeleton = motion.body.skeleton
        subdivisions = round(1 / (keys[1] - keys[0]))
        stretch = Motion(motion.frames[int(keys[0]) : round(keys[-1]) + 1], skeleton.parents, motion.interval)
        given = stretch.subdivided(subdivisions).frames if subdivisions > 1 else stretch.frames
        stance, channels = floating_stance(skeleton, given)
        rows = [(group, one) for group in groups for one in _offsets_of(motion, group, given, channels)]
        owners, offsets = zip(*rows, strict=True)
        names, *columns = zip(*offsets, strict=True)
        matrix, lever_arms, angles, ranges, tucks = map(np.array, columns)
        steady = [group.removeprefix("steady.") for group in groups if group.startswith("steady.")]
        duck = Duck.of(motion.body, stance.linkage, given, stretch.duration, steady) if "duck" in groups else None
        bounds = np.array([np.minimum(ranges[:, 0] - angles.T, 0), np.maximum(ranges[:, 1] - angles.T, 0)])
        position_residuals = (given - pose(stance.linkage, channels))[..., 3]
        moved = _moved_joints(motion, matrix, duck is not None)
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
            names,
            owners,
            duck,
        )

    @property
    def first(self) -> int:
        """Return the stretch's first key."""
        return int(self.keys[0])

    @property
    def last(self) -> int:
        """Return the stretch's last key."""
        return round(self.keys[-1])

    def changes(self, moments: Ints, offsets: Floats) -> Floats:
        """Return how much (..., offsets) change the (..., channels) at (...) moments."""
        changes = offsets @ self.matrix
        if self.duck:
            changes += self.duck.changes(moments, offsets[..., self.names.index("duck")])
        return changes

    def posed(self, moments: Ints, offsets: Floats) -> Floats:
        """Return (..., joints, 3, 4) poses for (...) moments with (..., offsets).

        This is the quick version, for searching. Under a pelvis that moves, the legs are only about right.
        """
        frames = pose(self.linkage, self.channels[moments] + self.changes(moments, offsets))
        frames[..., 3] += self.position_residuals[moments]
        return frames

    def applied(self, offsets: Floats) -> Floats:
        """Return the exact poses on the layer's whole keys, given (moments, offsets).

        The feet stay planted under a pelvis that moves. What the offsets do not move keeps every bit.
        """
        skeleton = self.motion.body.skeleton
        on_keys = np.flatnonzero(np.abs(self.keys - self.keys.round()) < 1e-6)
        given = Motion(self.motion.frames[self.first : self.last + 1], skeleton.parents, self.motion.interval)
        lowers = np.isin(self.groups, ("pelvis", "sway", "duck"))
        offsets = np.where(lowers, np.maximum(offsets, 0), offsets)  # legs cannot grow
        local = given.local()
        posed = self.posed(on_keys, offsets[on_keys])
        local[..., :3] = Motion(posed, skeleton.parents, 1).local()[..., :3]
        local[:, 0] = posed[:, 0]
        is_changed = np.outer(offsets[on_keys].any(axis=1), self.moved)[..., None, None]
        frames = np.where(is_changed, Motion.from_local(local, skeleton.parents, 1).frames, given.frames)
        keys = np.flatnonzero(is_changed[:, 0])
        for side, foot in zip(SIDES, FEET, strict=True) if len(keys) else ():
            rows = keys[:, None], whole_leg(foot)
            legs = given.frames[rows]
            legs[..., 3] += (frames[keys, 0, :, 3] - given.frames[keys, 0, :, 3])[:, None]
            frames[rows] = put_foot(legs, given.frames[keys, foot])
            if self.duck and all(contact.joint != foot for contact in self.motion.contacts):
                frames[rows] = with_heel_lifted(self.motion.body, side, given.frames[rows], frames[rows])
        return frames


def keeps_feet(given: Floats, frames: Floats, size: float) -> bool:
    """Tell whether the balls of the feet are where they were in `given`, although the pelvis may have moved."""
    is_same = np.array_equal(given[:, 0], frames[:, 0])
    return is_same or bool(np.abs((frames - given)[..., 3][:, TOES]).max() < FOOT_TOLERANCE * size)


def _moved_joints(motion: MotionInScene, matrix: Floats, ducks: bool) -> Bools:
    """Return the mask of the joints that the offsets of a matrix move. Legs do not count if the pelvis moves."""
    turned = np.count_nonzero(matrix[:, ANGLES:].any(axis=0).reshape(-1, 3), axis=1) > 0
    turned[0] |= ducks or matrix[:, :ANGLES].any()
    moved = with_descendants(turned, motion.body.skeleton.parents)
    moved[1:UPPER_BODY] &= not moved[0]
    return moved


def _offsets_of(motion: MotionInScene, group: str, given: Floats, channels: Floats) -> list[_Offset]:
    """Return the offsets of a group, given the motion's poses and their channels."""
    kind, _, side = group.partition(".")
    unit = np.eye(channels.shape[1])
    none = np.zeros(len(given))
    if kind == "pelvis":
        lean = unit[ANGLES] - unit[[ANGLES + 3 * thigh for thigh in THIGHS]].sum(axis=0)
        lean += COUNTERBALANCE * motion.size * (unit[SHIFT_BACK] - 0.6 * unit[LIFT])
        sink = -motion.size * unit[LIFT]
        return [
            _Offset("lean", lean, PELVIS_LEAN[2], none, PELVIS_LEAN[:2]),
            _Offset("sink", sink, PELVIS_SINK[2], none, PELVIS_SINK[:2]),
        ]
    if kind == "sway":
        ways = [sign * unit[axis] - SWAY_SINK * unit[LIFT] for axis in (SHIFT_LEFT, SHIFT_BACK) for sign in (1, -1)]
        return [_Offset("sway", motion.size * way, PELVIS_SWAY[2], none, PELVIS_SWAY[:2]) for way in ways]
    if kind == "duck":
        return [
            _Offset("duck", 0 * unit[0], DUCK_LEVER, none, (0, DEEPEST_DUCK)),
            _Offset("sink", -motion.size * unit[LIFT], CURTSY_LEVER, none, PELVIS_SINK[:2]),
        ]
    if kind == "leg":
        foot = FEET[SIDES.index(side)]
        knee = hinge_terms(given[:, whole_leg(foot)])[2]
        return [
            _Offset(
                name, unit[ANGLES + 3 * (foot - 2 + joint) + axis], lever, knee if joint == 1 else none, (low, high)
            )
            for name, (joint, axis, low, high, lever) in LEG_OFFSETS.items()
        ]
    if kind == "steady":
        return []
    matrix = couplings(motion.body.skeleton)[0]
    angles = angles_of(motion.body.skeleton, channels)
    rows = []
    for name in GROUP_COORDINATES[kind]:
        i = INDEX[f"{name}.{side}" if side else name]
        lever = max(LEVER_ARMS[name], LEAST_LEVER) * LEVER_FACTORS.get(kind, 1)
        low, high = RELAXED_POSTURE[i] - angles[:, i].mean() + TUCKS[name] if name in TUCKS else (0, 0)
        rows.append(_Offset(name, matrix[i], lever, angles[:, i], getattr(motion.limits, name), (low, high)))
    return [one for one in rows if one.row.any()]  # a rig may lack a spine or a clavicle
