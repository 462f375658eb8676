"""Draw postures that a person might take (Kallmann and others, 2003).

Coordinates are coupled: the knees bend only for a low target, the trunk leans and turns toward a far one, and the
pelvis moves to keep the weight over the feet. Most of the space is thus never visited, which is the point.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..repeatable import arctan2
from . import swing_twist
from .arm_ik import SWIVELS, Arm
from .coordinates import ARM_IK, CLAVICLE, HEAD, INDEX, LEGWORK, NAMES, START_BLEND, TRUNK, indices, table
from .roles import SIDES
from .skeleton import MIRRORS, SHOULDER_ZERO

if TYPE_CHECKING:
    from .body import Body
    from .space import BodySpace

DISTANT_SHARE = 0.4  # the share of samples that reach for a distant point (tuned)
DISTANT_RANGE = 0.7, 1.2  # metres in an adult from the shoulder to such a point (tuned)
DISTANT_BIAS = np.array([0.4, -1, -0.3])  # added to its random direction: outward, forward and down (tuned)
# The forearm twist, wrist side and wrist bend of a hand about to touch something (tuned).
REACHING_WRIST = np.radians([50, -4, -10])
WRIST_SPREAD = np.radians([35, 11, 24])  # how widely those three angles are sampled (tuned)
PALM_DISTANCE = 0.09  # metres in an adult from the wrist to the middle of the palm (tuned)
TRUNK_SPREAD = 0.07  # of each coordinate's range: the standard deviation round the relaxed posture (tuned)
FREE_ARM_SHARE = 0.7  # the chance that an arm is drawn uniformly from its whole range (tuned)
TRUNK_NOISE = 0.06  # radians: the standard deviation of a trunk that leans toward a goal (tuned)
# How far the centre of mass moves for a unit shift of the pelvis, as the legs follow half way (tuned).
PELVIS_GAIN = 0.85

# The relaxed standing posture, in degrees (tuned).
HANGING_ARM = [0, 81, 14]  # the upper arm's swing and twist from pointing sideways
RELAXED_ANGLES = {"knee": 6, "elbow": 16, "forearm_twist": 8, "clavicle_down": 3, "wrist_bend": 3, "wrist_side": -4}

# How a sample's trunk is coupled to its target. All are tuned. *Lowness* and *farness* are 0 for an easy target.
LOW_DEPTH = 1.2  # metres in an adult below the shoulders at which lowness reaches 1
NEAR_DISTANCE = 0.35  # metres in an adult from the shoulders, seen from above, up to which farness is 0
FAR_RANGE = 0.55  # metres in an adult beyond that at which farness reaches 1
MAX_FARNESS = 1.6  # the greatest farness
BEARING_OFFSET = 0.1  # metres in an adult behind the shoulders from which the target's bearing is taken
TURN_SHARE = 0.7  # the most of that bearing by which the trunk turns
FAR_TURN = 0.7  # radians for each unit of farness, at most, that bring the reaching shoulder forward
FAR_LEAN = 1.1  # radians of lean for each unit of farness, at most
LOW_LEAN = 2.2  # radians of lean at a lowness of 1, at most
SIDE_LEAN_SHARE = 0.6  # the share of a sideways lean that is made
LOW_CROUCH = 2.6  # radians of knee flexion at a lowness of 1, at most
SHALLOW_CROUCH = 0.3  # the share of that rate at which the knees begin to bend
PELVIS_TURN_SHARE = 0.35  # the pelvis' share of the trunk's turn
SPINE_TURN_SHARE = 0.65  # the spine's share
EYES_ABOVE_SHOULDERS = 0.2  # metres in an adult
FAR_CLAVICLE = 0.2  # radians that the clavicle swings forward for each unit of farness
HIGH_CLAVICLE = 0.6  # radians that it rises for each metre of the target above the shoulders
MAX_HIGH = 0.6  # metres in an adult above the shoulders beyond which it rises no further


@dataclass(frozen=True, eq=False)
class HandGoal:
    """A target for one hand: a position, and optionally a rotation."""

    point: Floats  # where the effector must go, in the world
    rotation: Floats | None = None  # the rotation of the hand's frame, if it matters
    palm: Floats | None = None  # the effector, as a point of the hand's frame; None stands for the fingertip

    @classmethod
    def at(cls, hand: Floats, size: float) -> "HandGoal":
        """Return the goal that puts a hand at a (3, 4) frame, or at each of a stack of frames."""
        palm = np.array([0, 0, PALM_DISTANCE * size])
        return cls(rotations.transform(hand, palm), hand[..., :3], palm)

    def effector(self, body: "Body", frames: Floats, side: str) -> Floats:
        """Return the effector's (..., 3) positions in some poses: those of the palm point, or of the fingertip."""
        if self.palm is None:
            return body.fingertip(frames, side)
        return rotations.transform(frames[..., body.skeleton.index[f"hand.{side}"], :, :], self.palm)


def _relaxed_posture() -> Floats:
    """Return the relaxed standing posture: the arms hang a little out from the body, rolled a little inward."""
    upper_arm = swing_twist.to_matrix(np.radians(HANGING_ARM))
    shoulder = swing_twist.from_matrix(swing_twist.to_matrix(SHOULDER_ZERO).T @ upper_arm)
    return np.radians(table(dict(RELAXED_ANGLES))) + table(dict(zip(ARM_IK, shoulder, strict=False)))


RELAXED_POSTURE = _relaxed_posture()


def postures(space: "BodySpace", rng: np.random.Generator, count: int) -> Floats:
    """Draw (count, dimensions) postures, which need not be valid.

    Most have random arms on a nearly upright trunk. The others reach for a distant point with one hand.
    """
    coordinates = space.coordinates
    q = RELAXED_POSTURE + rng.normal(size=(count, len(NAMES))) * np.ptp(coordinates.bounds, axis=0) * TRUNK_SPREAD
    q[:, START_BLEND], q[:, indices(LEGWORK)] = rng.random(count), 0
    for side in SIDES:
        arm = indices(ARM_IK, side)
        free = rng.random(count) < FREE_ARM_SHARE
        q[np.ix_(free, arm)] = rng.uniform(
            coordinates.bounds[0, arm], coordinates.bounds[1, arm], (free.sum(), len(arm))
        )
    q = balanced(space, coordinates.clamp(q))
    families = rng.choice(3, count, p=[DISTANT_SHARE / 2, DISTANT_SHARE / 2, 1 - DISTANT_SHARE])
    for family, side in enumerate(SIDES):
        if chosen := int((families == family).sum()):
            directions = rotations.unit(rng.normal(size=(chosen, 3)) + DISTANT_BIAS * (MIRRORS[side], 1, 1))
            offsets = directions * rng.uniform(*DISTANT_RANGE, (chosen, 1)) * space.size
            goals = {side: HandGoal(_shoulders(space, [side]) + offsets @ space.stance.heading.T)}
            trunks = trunks_toward(space, rng, chosen, goals)
            q[families == family] = with_arms_solved(space, trunks, goals, rng.choice(SWIVELS, chosen), REACHING_WRIST)
    return q


def trunks_toward(space: "BodySpace", rng: np.random.Generator, count: int, goals: Mapping[str, HandGoal]) -> Floats:
    """Draw balanced postures whose trunk, knees and head help the hands toward their goals. The arms hang."""
    target = np.mean([goal.point for goal in goals.values()], axis=0)
    left, back, up = ((target - _shoulders(space, list(goals))) @ space.stance.heading / space.size).T
    lowness = np.clip(-up / LOW_DEPTH, 0, 1)
    farness = np.clip((np.hypot(left, back) - NEAR_DISTANCE) / FAR_RANGE, 0, MAX_FARNESS)
    effort, crouch, twist = rng.random((3, count))
    bearing = arctan2(left, BEARING_OFFSET - back)
    turn = twist * (TURN_SHARE * bearing - FAR_TURN * farness * np.mean([MIRRORS[side] for side in goals]))
    lean = effort * (FAR_LEAN * farness + LOW_LEAN * lowness**2)
    ahead, aside = lean * np.cos(bearing - turn), SIDE_LEAN_SHARE * lean * np.sin(bearing - turn)

    q = np.tile(RELAXED_POSTURE, (count, 1))
    q[:, INDEX["knee"]] += LOW_CROUCH * lowness * crouch * np.minimum(1, SHALLOW_CROUCH + lowness)
    hip_turn, spine_turn = PELVIS_TURN_SHARE * turn, SPINE_TURN_SHARE * turn
    q[:, indices(TRUNK[3:])] = np.column_stack([0.5 * ahead, hip_turn, 0.5 * ahead, aside, spine_turn])
    q[:, indices(TRUNK[3:])] += rng.normal(0, TRUNK_NOISE, (count, 5))
    looking = np.broadcast_arrays(arctan2(EYES_ABOVE_SHOULDERS - up, np.hypot(left, back)) - ahead, 0.0, bearing - turn)
    q[:, indices(HEAD)] = 0.5 * np.column_stack(looking)
    for side in goals:
        clavicle = np.broadcast_arrays(FAR_CLAVICLE * farness, -HIGH_CLAVICLE * np.clip(up, 0, MAX_HIGH))
        q[:, indices(CLAVICLE, side)] = np.column_stack(clavicle)
        q[:, INDEX[f"fingers.{side}"]] = 1
    return balanced(space, space.coordinates.clamp(q))


def balanced(space: "BodySpace", q: Floats) -> Floats:
    """Return the postures with the pelvis shifted so that the centre of mass is near the middle of the feet.

    The shift is also added to `q` itself.
    """
    error = space.balance.middle - space.balance.centre(space.frames(q))
    q[:, indices(TRUNK[:2])] += error @ space.stance.heading[:2, :2] / PELVIS_GAIN
    return space.coordinates.clamp(q)


def with_arms_solved(
    space: "BodySpace", q: Floats, goals: Mapping[str, HandGoal], swivels: Floats, wrists: Floats
) -> Floats:
    """Return the postures with each goal's arm solved by analytic IK, and then clamped to its limits.

    `swivels` has one angle for each posture. `wrists` are the wrist angles to aim for where a goal has no rotation.
    """
    body, frames, q = space.body, space.frames(q), q.copy()
    for side, goal in goals.items():
        arm = Arm.on(body.skeleton, space.stance.linkage, frames, side)
        hand = frames[0, body.skeleton.index[f"hand.{side}"]]
        tip = rotations.transform(rotations.inverse(hand), goal.effector(body, frames[0], side))
        if goal.rotation is None:
            rotation = arm.pointing(goal.point, float(length(tip)), swivels, wrists)
        else:
            rotation = np.broadcast_to(goal.rotation, (len(q), 3, 3))
        q[:, indices(ARM_IK, side)] = arm.solve(rotations.frame(rotation, goal.point - rotation @ tip), swivels)
    return space.coordinates.clamp(q)


def with_hands_at(space: "BodySpace", q: Floats, hands: Mapping[str, Floats]) -> Floats:
    """Return the postures with some hands moved to frames, as far as the limits allow.

    Each elbow keeps its swivel, within the range of `SWIVELS`.
    """
    skeleton = space.body.skeleton
    frames = space.frames(q)
    q = q.copy()
    for side, hand in hands.items():
        arm = Arm.on(skeleton, space.stance.linkage, frames, side)
        elbow, wrist = (frames[:, skeleton.index[f"{part}.{side}"], :, 3] for part in ("forearm", "hand"))
        swivels = np.clip(arm.swivel_of(elbow, wrist), SWIVELS.min(), SWIVELS.max())
        q[:, indices(ARM_IK, side)] = arm.solve(np.broadcast_to(hand, (len(q), 3, 4)), swivels)
    return space.coordinates.clamp(q)


def with_loads_held(space: "BodySpace", q: Floats, shifts: Floats | None = None) -> Floats:
    """Return the postures with each load upright and all its hands on it, after moving it by (n, 3) `shifts`."""
    for load in space.body.loads:
        frame = load.between_hands(space.body.skeleton, space.frames(q))
        frame[..., 3] += 0 if shifts is None else shifts
        q = with_hands_at(space, q, load.hands(frame))
    return q


def _shoulders(space: "BodySpace", sides: list[str]) -> Floats:
    """Return the mean position of the shoulders of some sides, in the relaxed posture."""
    joints = [space.body.skeleton.index[f"upper_arm.{side}"] for side in sides]
    return space.frames(space.coordinates.clamp(RELAXED_POSTURE))[joints, :, 3].mean(axis=0)
