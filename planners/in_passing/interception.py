"""Bring the hands to something that is in motion relative to the body, while the rest of a motion plays on.

The arms are eased from the motion into a posture for the interception. Offsets on the arms and the trunk then make the
hands track the target for a moment, and the collision fixer removes whatever that runs into.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.arm_ik import SWIVELS, Arm, put_hand
from ..body.coordinates import ARM_IK
from ..body.kinematics import Linkage
from ..body.roles import in_words
from ..body.stance import floating_stance
from ..editing.collision_fixer import CollisionFixer
from ..editing.motion_in_scene import Fault, MotionInScene
from ..editing.offset_layer import OffsetLayer, keeps_feet
from ..editing.offset_optimiser import JointGoal, OffsetOptimiser
from ..editing.penetration import penetrations
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..props.strain import ANGLE_WEIGHTS, EASIEST_ANGLES, PAST_LIMIT_WEIGHT, SWIVEL_COST
from ..repeatable import arctan2, power

REACH_TIME = 1.25  # seconds in an adult before the interception at which the arm sets out (tuned)
RETURN_TIME = 1.15  # seconds in an adult after the interception in which the arm comes back (tuned)
TRACKING_TIMES = (0.27, 0.5)  # least and most seconds in an adult for which the hand tracks the target (tuned)
TRACKING_DISTANCE = 0.33  # metres in an adult that the target may pass meanwhile, which sets that time (tuned)
LEAVE_TIME = 0.3  # seconds in an adult in which the hand gets clear again (tuned)
APPROACH_BACK = 0.12  # metres in an adult along its retreat from which the hand closes in (tuned)
APPROACH_INWARD = 0.1  # metres in an adult that the hand is then nearer to the shoulder (tuned)
APPROACH_UP = 0.07  # metres in an adult that the hand is then higher (tuned)
LEAST_ELBOW_BEND = np.radians(16)  # radians that the elbow stays bent (tuned)
ELBOW_LIFT = 0.35  # radians by which the elbow bends on the way, so the hand rises before it goes out (tuned)
GLANCE_SHARES = (0.55, 0.6)  # the head's shares of a look down and of a look aside (tuned)
GOAL_WEIGHT = 100.0  # weight of a metre by which a goal is missed, against a metre of offset (tuned)
POSITION_TOLERANCE = 0.012  # metres in an adult by which the optimiser may miss a goal, for IK to make up (tuned)
ROTATION_TOLERANCE = 0.12  # radians by which it may miss the goal's rotation (tuned)


@dataclass(frozen=True, eq=False)
class Interception:
    """The meeting of one or both hands with a target on one key of a motion.

    Its methods are the steps that lay the reach on the motion.
    """

    motion: MotionInScene
    key: int
    sides: tuple[str, ...]
    moves: Floats  # (keys, 3, 4): the rigid moves of the target from where it is on that key
    point: Floats  # where the target is on that key

    @property
    def first(self) -> int:
        """Return the key on which the arms leave the motion."""
        return max(self.key - self.motion.keys_in(REACH_TIME), 0)

    @property
    def last(self) -> int:
        """Return the key by which the arms have come back."""
        return min(self.key + self.motion.keys_in(RETURN_TIME), self.motion.last)

    @cached_property
    def seconds(self) -> Floats:
        """Return for each key the seconds in an adult since the interception. They are negative before it."""
        return (np.arange(len(self.motion.frames)) - self.key) * self.motion.interval / self.motion.size**0.5

    @cached_property
    def relative_travel(self) -> Floats:
        """Return the (keys, 3) level distances that the body has gone past the target since the interception."""
        relative = self.motion.frames[:, 0, :, 3] - rotations.transform(self.moves, self.point)
        return (relative - relative[self.key]) * (1, 1, 0)

    @cached_property
    def tracking_time(self) -> float:
        """Return the seconds in an adult for which the hands track the target before the interception."""
        speed = length(self.relative_travel[self.key - 2]) / self.motion.size / -self.seconds[self.key - 2]
        return float(np.clip(TRACKING_DISTANCE / max(speed, 1e-9), *TRACKING_TIMES))

    @property
    def tracking_keys(self) -> int:
        """Return the tracking time in keys."""
        return self.motion.keys_in(self.tracking_time)

    @cached_property
    def reach_weights(self) -> Floats:
        """Return for each key how far the arms have gone over from the motion to the reach, from 0 to 1."""
        return minimum_jerk(
            (np.arange(len(self.seconds)) - self.first) / (self.key - self.first - self.tracking_keys / 3)
        )

    def arm(self, side: str, later: int = 0) -> Arm:
        """Return one arm's IK chain, with its shoulder where it is `later` keys after the interception."""
        return Arm.on(self.motion.body.skeleton, self._linkage, self.motion.frames[self.key + later], side)

    def easiest_arm(self, side: str, hand: Floats, later: int = 0) -> tuple[float, Floats]:
        """Return the strain and the `ARM_IK` angles of the easiest arm posture for a hand's frame.

        The shoulder is where it is `later` keys after the interception. Any distance that the arm cannot cover is left
        to the trunk.
        """
        arm = self.arm(side, later)
        hands = np.tile(hand, (len(SWIVELS), 1, 1))
        line = hand[:, 3] - arm.shoulder[:, 3]
        far = max(float(length(line)) - 0.95 * (arm.upper + arm.lower), 0)
        hands[..., 3] -= far * rotations.unit(line)
        angles = arm.solve(hands, SWIVELS)
        limits = np.array([getattr(self.motion.limits, name) for name in ARM_IK]).T
        allowed = np.clip(angles, *limits)
        strains = (
            length((angles[:, 3:] - EASIEST_ANGLES) * ANGLE_WEIGHTS) ** 2
            + length(PAST_LIMIT_WEIGHT * (angles - allowed)) ** 2
        )
        strains += SWIVEL_COST * (SWIVELS - SWIVELS[0]) ** 2 + (4 * far / self.motion.size) ** 2
        return float(strains.min()), allowed[strains.argmin()]

    def roughly_posed(self, hands: Mapping[str, Floats], afterwards: Mapping[str, Floats]) -> Floats:
        """Return the motion's frames with a glance at the target, and with the arms roughly following the hands' paths.

        `hands` has (keys, 3, 4) frames by side. Then the arms go on to the `ARM_IK` angles in `afterwards`, or back
        into the motion if that is empty.
        """
        motion = self.motion
        keys = np.arange(self.first, (motion.last if afterwards else self.last) + 1)
        layer = OffsetLayer.of(motion, keys.astype(float), [*(f"arm.{side}" for side in self.sides), "head"])
        reaching = self.reach_weights[keys, None]
        offsets = np.zeros_like(layer.angles)
        since = (keys - self.key)[:, None]
        early = -self.tracking_keys
        late = min(motion.keys_in(LEAVE_TIME), self.last - self.key - 1)
        leaving = minimum_jerk((since - late / 2) / (self.last - self.key - late / 2))
        for number, side in enumerate(self.sides):
            columns = slice(number * len(ARM_IK), (number + 1) * len(ARM_IK))
            ready, at_target, clear = (
                self.easiest_arm(side, hands[side][self.key + k], k)[1] for k in (early, 0, late)
            )
            own = layer.angles[:, columns]
            wanted = ready + minimum_jerk(1 - since / (1.3 * early)) * (at_target - ready)
            wanted = own + reaching * (wanted + minimum_jerk(since / (1.3 * late)) * (clear - at_target) - own)
            wanted[:, ARM_IK.index("elbow")] += ELBOW_LIFT * 4 * (reaching * (1 - reaching))[:, 0]
            later = afterwards[side] + 0.1 * (own - own.mean(axis=0)) if afterwards else own
            offsets[:, columns] = (wanted - own) * (1 - leaving) + leaving * (later - own)
        head = motion.frames[self.key, motion.body.skeleton.index["head"]]
        left, back, up = rotations.transform(rotations.inverse(head), self.point)
        look = np.multiply(GLANCE_SHARES, (arctan2(-up, np.hypot(left, back)), arctan2(left, -back)))
        looking = minimum_jerk((keys - self.first) / (0.65 * (self.key - self.first)))[:, None] * (1 - leaving)
        offsets[:, [-3, -1]] = looking * np.clip(look, *layer.bounds[:, self.key - self.first][:, [-3, -1]])
        frames = motion.frames.copy()
        frames[keys] = layer.applied(offsets)
        return frames

    def with_goals_met(self, frames: Floats, goals: Sequence[JointGoal], what: str, progress: Progress) -> Floats:
        """Return the frames with offsets that follow one goal for each hand, and meet it exactly at the interception.

        The goals cover all the motion's keys. Raises `PlanError` if a hand cannot keep up.
        """
        motion = self.motion
        keys = np.arange(self.first, self.last + 1)
        motion = replace(
            motion,
            frames=frames,
            limits=replace(motion.limits, elbow=(LEAST_ELBOW_BEND, max(motion.limits.elbow[1], LEAST_ELBOW_BEND))),
        )
        groups = [f"{part}.{side}" for side in self.sides for part in ("arm", "clavicle")]
        pins = [pin for pin in motion.contacts if pin.first <= self.last and pin.last >= self.first]
        layer = OffsetLayer.of(motion, keys.astype(float), groups + ([] if pins else ["spine", "pelvis"]))
        own = [replace(goal, frames=goal.frames[keys], weights=GOAL_WEIGHT * goal.weights[keys]) for goal in goals]
        frames = frames.copy()
        frames[keys] = layer.applied(OffsetOptimiser(layer, (False, False), own).solve(None, progress))
        for side, goal in zip(self.sides, goals, strict=True):
            near = keys[goal.weights[keys] > 0]
            reached = frames[near, goal.joint]
            wanted = goal.frames[near]
            now = near == self.key
            shifts = wanted[..., 3] - (reached[..., 3] if goal.tip is None else rotations.transform(reached, goal.tip))
            turns = rotations.to_vector(wanted[..., :3] @ rotations.transposed(reached[..., :3])) * (goal.tip is None)
            is_near = length(shifts[now]) < POSITION_TOLERANCE * motion.size and length(turns[now]) < ROTATION_TOLERANCE
            if not (is_near and keeps_feet(motion.frames, frames, motion.size)):
                text = f"The {in_words('hand.' + side)} cannot keep up with {what} as it passes. Move it nearer."
                raise PlanError("out_of_reach", text, self.point)
            weights = minimum_jerk(2 * goal.weights[near])[:, None]
            turns = rotations.from_vector(weights * turns) @ reached[..., :3]
            origins = reached[..., 3] + weights * shifts
            frames[near] = put_hand(motion.body.skeleton, frames[near], side, rotations.frame(turns, origins))
        return frames

    def approach_offsets(self, side: str, hand: Floats, retreat: Floats) -> Floats:
        """Return the (keys, 3) offsets of a hand from its final frame as it closes in.

        The hand comes in against the direction `retreat`, from nearer the body and from higher up.
        """
        size = self.motion.size
        shares = np.clip(-self.seconds / self.tracking_time, 0, 1)
        inward = rotations.unit((self.arm(side).shoulder[:, 3] - hand[:, 3]) * (1, 1, 0))
        retreat = rotations.unit(retreat)
        aside = APPROACH_INWARD * inward + APPROACH_UP * Z
        aside -= retreat * min(aside @ retreat, 0)
        return size * (np.outer(shares**2, APPROACH_BACK * retreat) + np.outer(power(shares, 3), aside))

    def with_digits(self, frames: Floats, side: str, angles: Floats, weights: Floats) -> Floats:
        """Return the frames with one hand's digits blended toward some angles, by a weight on each key."""
        skeleton = self.motion.body.skeleton
        keys = np.flatnonzero(weights)
        frames = frames.copy()
        own = skeleton.digit_angles(frames[keys], side)
        angles = np.broadcast_to(angles, (len(frames), *angles.shape[-2:]))
        frames[keys] = skeleton.with_digits(frames[keys], side, own + weights[keys, None, None] * (angles[keys] - own))
        return frames

    def without_collisions(
        self, motion: MotionInScene, keys: tuple[int, int], what: str, seed: int, progress: Progress
    ) -> Floats:
        """Return the frames of a changed motion with its collisions between two keys fixed. Raises if one remains.

        Collisions that the other limbs had before the change are left alone.
        """
        busy = [f"arm.{side}" for side in self.sides]
        limbs = motion.limbs
        since, until = keys
        existing = [fault.as_contact(limbs, motion.keys_in(0.15)) for fault in self._existing_faults(progress)]

        def is_new(fault: Fault) -> bool:
            """Tell whether a fault is of a reaching arm, or is one that the unchanged motion did not have."""
            if fault.first + since > until:
                return False
            if limbs[fault.joint] in busy or (fault.other >= 0 and limbs[fault.other] in busy):
                return True
            columns = [np.array([value]) for value in (fault.key + since, fault.joint, fault.obstacle, fault.other)]
            return fault.key + since <= self.last and not any(contact.covers(*columns)[0] for contact in existing)

        allowed: Collection[str] = ("arm.L", "arm.R", "spine", "head")
        free_ends = False, until == self.motion.last > self.last
        fixer = CollisionFixer(motion.after(since), seed, progress, allowed, free_ends, is_new, must_fix_all=True)
        frames, left = fixer.run()
        if left:
            part = in_words(motion.body.skeleton.names[left[0].joint])
            name = left[0].obstacle
            text = f"On the way to or from {what}, the {part} would hit {repr(name) if name else 'the body'}. "
            raise PlanError("no_route", text + "Move it into the open, or try the other hand.", left[0].where)
        return np.concatenate([motion.frames[:since], frames])

    def _existing_faults(self, progress: Progress) -> list[Fault]:
        """Return the collisions that the unchanged motion has during the reach and the return."""
        return penetrations(self.motion, self.first, self.last, np.ones(len(self.motion.limbs), bool), progress)

    @cached_property
    def _linkage(self) -> Linkage:
        return floating_stance(self.motion.body.skeleton, self.motion.frames[self.key : self.key + 1])[0].linkage
