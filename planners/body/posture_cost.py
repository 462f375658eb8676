"""The cost that makes a posture look like a person's, as residuals whose squares sum to it.

This is the place to tune how a pose looks. The trunk and the legs are drawn toward a posture of `crouch`, whose angles
are those of captures. The weights here were tuned by eye. They are per radian, or per unit
of a direction vector, unless they say otherwise. A *busy* arm has a goal, and an *idle* arm has none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..geometry.rotations import Z, length, unit
from ..repeatable import power
from .carry_cost import carry_residuals, leaning_away
from .coordinates import ARM_IK, CLAVICLE, INDEX, indices, table
from .crouch import STOOP, TrunkPrior, trunk_prior
from .free_arm import COUNTERWEIGHT_ELBOW, FreeArm
from .gear_posture import gear_angles
from .kinematics import THIGHS
from .manner import Manner
from .roles import SIDES
from .sampling import REACHING_WRIST, RELAXED_POSTURE, HandGoal
from .skeleton import MIRRORS
from .space import BodySpace
from .stance import FEET

# The weights that hold each coordinate near its preferred value. "fade" is the stored name of the start blend.
TRUNK_WEIGHTS = {
    "knee": 2.0,
    "hip_lean": 1.4,
    "hip_turn": 1.5,
    "spine_lean": 1.4,
    "spine_bend": 1.6,
    "spine_turn": 1.0,
    "head_nod": 0.4,
    "head_tilt": 0.6,
    "head_turn": 0.4,
    "fade": 30,
    "hip_tilt": 3.0,
    "heel": 0.8,
    "knee_out": 1.0,
}
BUSY_ARM = {"elbow": 0.5, "forearm_twist": 0.4, "wrist_side": 1.5, "wrist_bend": 1.0, "fingers": 10}
IDLE_ARM = {
    "clavicle_forward": 3,
    "clavicle_down": 3,
    "elbow": 0.7,
    "forearm_twist": 0.6,
    "wrist_side": 1.5,
    "wrist_bend": 1.2,
    "fingers": 10,
}
RESTING_ARM_EASE = {"elbow": 0.45, "forearm_twist": 0.4, "wrist_bend": 0.9}  # taken off those, for a hand that rests
CARRYING_ARM = IDLE_ARM | {"elbow": 0.35, "forearm_twist": 0.3, "wrist_side": 2.0}
GEAR_WEIGHT = 2.0  # on each angle of an idle arm that carries bulky gear
# What a full burden adds to the trunk's weights, so that it is lifted with the legs and not the back.
BRACED = {"spine_lean": 1.5, "hip_lean": 0.4, "knee": -0.8}
# What it adds besides while it is carried, so that the trunk stays square and leant back, and the arms give way.
CARRYING_TRUNK = {"hip_lean": 6.0, "spine_lean": 2.0, "hip_turn": 2.0, "spine_turn": 3.0}

LEANING_BACK_WEIGHT = 2.5  # a further weight on leaning back, which people do only when they must
KNEELING_WEIGHT = 18.0  # per metre in an adult by which a knee that should be on the floor is above it
KNEE_BELOW_ANKLES = 0.04  # metres in an adult by which such a knee is drawn below the standing ankles
SHOULDER_LEAD = np.radians(7)  # the turn of the spine that brings the busy shoulder forward, from none to twice this
REACHING_ELBOW = np.radians(34)  # the preferred flexion of a busy elbow, as in CMU's take 15_06
ELBOW_SPREAD = np.radians(12)  # by which the seed changes that
GOAL_POSITION_WEIGHT = 250  # per metre in an adult between a hand and its goal
GOAL_ROTATION_WEIGHT = 12  # on the difference between a hand's rotation matrix and its goal's
BALANCE_SHIFT = 0.13  # the share of the way to a target by which the centre of mass moves toward it
EYES_SHARE = 0.25  # the share of a look that the eyes make, so that the head need not
EYES_DOWN = 0.4  # how much the face stays turned ahead in a look straight down, since the eyes drop easily
BRACED_EYES_DOWN = 1.2  # more of that under a full burden, where the head stays up in line with the back

COUNTERWEIGHT = 0.1  # of the body's mass: half of what one hand can lift
CARRYING_ELBOW = np.radians(35)  # the least flexion round a load, or the sway of a walk would pull a hand off it
BENT_ELBOW_WEIGHT = 8  # on an elbow that is straighter than it should stay
MAX_BALANCE_SHIFT = np.array([0.06, 0.07])  # metres in an adult by which the centre of mass moves, sideways and forward
BALANCE_WEIGHT = 12  # per metre in an adult between the centre of mass and where it should be
EYE_HEIGHT = 0.07  # metres in an adult above the head's joint
GAZE_WEIGHT = 0.9  # on the direction of the face
LEVEL_EYES_WEIGHT = 0.8  # on the head's sideways tilt
HEAD_OVER_KNEES = 0.22  # metres in an adult that people keep the head's joint above the knees if they can
HANGING_HEAD_WEIGHT = 11.0  # per metre in an adult by which it is lower
SHOULDER_RHYTHM_WEIGHT = 2.5  # on a clavicle that does not follow its arm
RAISED_ARM_WEIGHT = 0.42  # on the direction of a busy upper arm, since holding it up is work
ELBOW_DIRECTION_WEIGHT = 0.38  # on the way that a busy elbow points
PELVIS_LEAD = 0.4  # the share of `SHOULDER_LEAD` by which the pelvis turns too
RHYTHM_FORWARD = 0.17  # radians that the clavicle swings forward when the arm points forward
RHYTHM_DROP = 0.05  # radians that the clavicle drops when the arm hangs
RHYTHM_RISE = 0.42  # radians that it rises from there when the arm points up
RHYTHM_EXPONENT = 2.5  # the power of the arm's elevation by which it rises


_LEANS = indices(("hip_lean", "spine_lean"))


@dataclass(frozen=True, eq=False)
class PostureCost:
    """The least-squares cost of a posture that reaches for some goals, or with no goals stands relaxed."""

    space: BodySpace
    goals: Mapping[str, HandGoal]  # by side
    firmness: float = 1.0  # scales the goals' weights. Firmer goals are met more exactly, but converge more slowly
    bracing: float = 0.0  # the burden, from 0 to 1, that the body is about to lift
    care: float = 1.0  # scales how much the posture adapts to that burden, or to one that it holds
    slack: float = 0.0  # radians that busy elbows keep bent, so that the hands can still be moved a little further
    manner: Manner = field(default_factory=Manner)
    may_rest: bool = True  # whether an idle arm may rest on a knee or a table

    def residuals(self, q: Floats, frames: Floats) -> Floats:
        """Return the (..., n) residuals of some postures, given together with their poses."""
        preferred, weights = self._prior
        parts = [(q - preferred) * weights, self._balance(frames), self._head(frames)]
        parts.append(LEANING_BACK_WEIGHT * np.minimum(q[..., _LEANS] - np.minimum(preferred[_LEANS], 0), 0))
        if self.trunk.kneeling is not None:  # the ground's clearance stops the knee
            height = frames[..., self.trunk.kneeling, 2:, 3] - self.space.stance.linkage.mounts[FEET, 2, 3].min()
            parts.append(KNEELING_WEIGHT * (height / self.space.size + KNEE_BELOW_ANKLES))
        parts += carry_residuals(self.space, frames, self.goals, self._carrying_height)
        if not self.goals and any(len(load.sides) > 1 for load in self.space.body.loads):
            elbows = q[..., [INDEX[f"elbow.{side}"] for side in SIDES]]
            parts.append(BENT_ELBOW_WEIGHT * np.minimum(elbows - CARRYING_ELBOW, 0))
        for side in self.goals:
            parts += self._busy_arm(q, frames, side)
        for arm in self.free_arms:
            parts += arm.residuals(self.space, frames, self._chest(frames))
        return np.concatenate(parts, axis=-1)

    def cost(self, q: Floats) -> Floats:
        """Return the sum of the squared residuals of each posture."""
        return (self.residuals(q, self.space.frames(q)) ** 2).sum(axis=-1)

    def misses(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return for each pose the worst hand's distance from its goal, and roughly the worst angle."""
        distance = angle = np.zeros(frames.shape[:-3])
        for side, goal in self.goals.items():
            distance = np.maximum(distance, length(goal.effector(self.space.body, frames, side) - goal.point))
            if goal.rotation is not None:
                angle = np.maximum(angle, length(self._rotation_error(frames, side)) / 2**0.5)
        return distance, angle

    @cached_property
    def focus(self) -> Floats | None:
        """Return the point that the body attends to, which is the mean of the goals, or None without goals."""
        return np.mean([goal.point for goal in self.goals.values()], axis=0) if self.goals else None

    @cached_property
    def trunk(self) -> TrunkPrior:
        """Return the posture that the goals, the burden and the manner suggest for the trunk and the legs."""
        if not self.goals or not len(self.space.balance.support):
            return TrunkPrior(RELAXED_POSTURE + self.manner.bearing, 0.0, STOOP)
        return trunk_prior(self.space, self.goals, self.manner, self.care * max(self.space.body.burden, self.bracing))

    @cached_property
    def free_arms(self) -> list[FreeArm]:
        """Return what each arm does that has neither a goal nor bulky gear."""
        sides = [side for side in SIDES if side not in self.goals and gear_angles(self.space.body, side) is None]
        return [FreeArm.chosen(self.space, side, self.trunk, self.manner, self.may_rest) for side in sides]

    @cached_property
    def _prior(self) -> tuple[Floats, Floats]:
        """Return the preferred posture, and the weight that holds each coordinate near it."""
        body = self.space.body
        preferred, weights = self.trunk.posture.copy(), table(TRUNK_WEIGHTS)
        weights = weights + self.care * max(body.burden, self.bracing) * table(BRACED)
        if not self.goals:
            preferred += leaning_away(body)
            weights += body.burden * table(CARRYING_TRUNK)
        for arm in self.free_arms:
            elbow = INDEX[f"elbow.{arm.side}"]
            preferred[elbow] += arm.counterweight * (COUNTERWEIGHT_ELBOW - preferred[elbow])
            preferred[INDEX[f"fingers.{arm.side}"]] = arm.resting_part == "hand"
            weights -= (arm.resting_part == "hand") * table(RESTING_ARM_EASE, arm.side)
        for side in SIDES:
            weights += table(BUSY_ARM if side in self.goals else CARRYING_ARM if body.load_in(side) else IDLE_ARM, side)
            if side in self.goals:
                flexion = REACHING_ELBOW + ELBOW_SPREAD * self.manner.habit("elbow")
                preferred[indices((*ARM_IK[3:], "fingers"), side)] = flexion, *REACHING_WRIST, not body.load_in(side)
                preferred -= (
                    MIRRORS[side]
                    * SHOULDER_LEAD
                    * (1 + self.manner.habit("shoulder"))
                    * table({"spine_turn": 1, "hip_turn": PELVIS_LEAD})
                )
            elif (angles := gear_angles(body, side)) is not None:
                preferred[indices(ARM_IK, side)], weights[indices(ARM_IK, side)] = angles, GEAR_WEIGHT
        return preferred, weights

    @cached_property
    def _carrying_height(self) -> float:
        return self.manner.drawn("carrying height", (0, 1))

    def _joint(self, frames: Floats, name: str) -> Floats:
        return frames[..., self.space.body.skeleton.index[name], :, :]

    def _chest(self, frames: Floats) -> Floats:
        """Return the frames of the topmost spine joint, or of the pelvis in a rig that has no spine joint."""
        return frames[..., (self.space.body.skeleton.named("spine") or [0])[-1], :, :]

    def _balance(self, frames: Floats) -> Floats:
        """Return the residuals that move the centre of mass a little toward the target.

        It may go further sideways than forward, as a stance is wider than it is long.
        """
        space = self.space
        axes = space.stance.heading[:2, :2]
        preferred = space.balance.middle
        if self.focus is not None:
            limits = space.size * MAX_BALANCE_SHIFT
            shift = BALANCE_SHIFT * ((self.focus[:2] - preferred) @ axes)
            preferred = preferred + axes @ (limits * np.tanh(shift / limits))
            preferred -= space.size * self.trunk.crouch.forward * self.trunk.lowness * axes[:, 1]
        centre = space.balance.centre(frames)
        if self.bracing and self.focus is not None:  # the body sits back, to balance with the load and without
            centre = centre + COUNTERWEIGHT * self.care * self.bracing * len(self.goals) * (self.focus[:2] - centre)
        return (centre - preferred) * (BALANCE_WEIGHT / space.size)

    def _head(self, frames: Floats) -> Floats:
        """Return the residuals that turn the face toward the target, or ahead, and keep the head level and up."""
        head = self._joint(frames, "head")
        preferred = -self.space.stance.heading[:, 1]
        if self.focus is not None:
            eyes = head[..., 3] + EYE_HEIGHT * self.space.size * head[..., 2]
            sight = unit(self.focus - eyes)
            eyes_down = EYES_DOWN + BRACED_EYES_DOWN * self.care * max(self.space.body.burden, self.bracing)
            raised = eyes_down * np.maximum(-sight[..., 2:], 0) * preferred
            preferred = unit((1 - EYES_SHARE) * sight - EYES_SHARE * self._chest(frames)[..., 1] + raised)
        gaze = GAZE_WEIGHT * (-head[..., 1] - preferred)
        knees = frames[..., 2:, 3][..., np.add(THIGHS, 1), :].mean(axis=-2)
        hanging = np.minimum((head[..., 2:, 3] - knees) / self.space.size - HEAD_OVER_KNEES, 0)
        return np.concatenate([gaze, LEVEL_EYES_WEIGHT * head[..., 2:, 0], HANGING_HEAD_WEIGHT * hanging], axis=-1)

    def _busy_arm(self, q: Floats, frames: Floats, side: str) -> list[Floats]:
        """Return the residuals that bring a hand to its goal, with a natural shoulder and elbow."""
        upper = self._joint(frames, f"upper_arm.{side}")
        chest = self._chest(frames)
        goal = self.goals[side]
        out, along = MIRRORS[side] * chest[..., 0], upper[..., 2]
        # The scapulohumeral rhythm: the clavicle follows the arm a little forward, and more and more as it rises.
        forward = -(along * chest[..., 1]).sum(axis=-1)
        raised = ((along * chest[..., 2]).sum(axis=-1) + 1) / 2
        rhythm = np.stack(
            [RHYTHM_FORWARD * forward, RHYTHM_DROP - RHYTHM_RISE * power(raised, RHYTHM_EXPONENT)], axis=-1
        )
        # These two directions were tuned. The upper arm stays low, and the elbow points down, out and a little back.
        arm_direction = unit(0.3 * out - 0.25 * chest[..., 1] - Z)
        elbow_direction = unit(0.55 * out + 0.3 * chest[..., 1] - Z)
        position_error = goal.effector(self.space.body, frames, side) - goal.point
        parts = [
            position_error * (self.firmness * GOAL_POSITION_WEIGHT / self.space.size),
            SHOULDER_RHYTHM_WEIGHT * (q[..., indices(CLAVICLE, side)] - rhythm),
            RAISED_ARM_WEIGHT * (along - arm_direction),
            ELBOW_DIRECTION_WEIGHT * (upper[..., 1] - elbow_direction),
        ]
        if self.slack:
            parts.append(BENT_ELBOW_WEIGHT * np.minimum(q[..., indices(("elbow",), side)] - self.slack, 0))
        if goal.rotation is not None:
            parts.append(self.firmness * GOAL_ROTATION_WEIGHT * self._rotation_error(frames, side))
        return parts

    def _rotation_error(self, frames: Floats, side: str) -> Floats:
        """Return the nine differences between a hand's rotation matrix and its goal's."""
        error = self._joint(frames, f"hand.{side}")[..., :3] - self.goals[side].rotation
        return error.reshape(*error.shape[:-2], 9)
