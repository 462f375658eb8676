"""The trunk, the head and the arms of someone who walks. Angles are in degrees here, and were tuned on captures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body import swing_twist
from ..body.comfort import leaning_away
from ..body.coordinates import ARM, ARM_IK, HEAD, INDEX, TRUNK, indices
from ..body.roles import SIDES
from ..body.sampling import AT_EASE
from ..body.skeleton import SHOULDER_ZERO
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from .pelvis import GRAVITY, PelvisTrajectory
from .walker import DUCK_LEAN, SIGNS

# An arm is (forward, outward, rolled inward, elbow). Each has where it swings about, and how far for a full step.
HANGING = np.array([0, 9, 14, 16])
WALKING, WALKING_SWING = np.array([-3, 10, 12, 28]), np.array([11, -1, 3, 10])
RUNNING, RUNNING_SWING = np.array([-19, 13, 18, 108]), np.array([19, -2, 6, 15])
TENSE = np.array([-7, 1, 4, 34])
CARRIED_SWING, STIFF_CHEST = 0.25, 0.45  # the shares of their swing that a full hand keeps, and the chest over two
MOST_BENT = np.radians(125)  # an elbow that carries
ELBOW_LAG = 0.04  # seconds in an adult
COUNTER_TURN, RUNNING_TURN = 4.5, 9.0
LEAN, RUNNING_LEAN, CLIMBING_LEAN = 2.5, 6.0, 12.0
LOOKING_AHEAD, MOST_LOOK = 0.4, 48  # seconds by which the head leads a turn, and degrees


@dataclass(frozen=True, eq=False)
class AvoidanceOffsets:
    """What the second stage changes, on every key."""

    duck: Floats  # from 0 to 1
    knees: Floats  # degrees by which both are turned outward
    arms: Floats  # (keys, 2, 5): added to each arm's four angles, and the share of its swing that it gives up

    @classmethod
    def none(cls, keys: int) -> "AvoidanceOffsets":
        return cls(np.zeros(keys), np.zeros(keys), np.zeros((keys, 2, 5)))


@dataclass(frozen=True, eq=False)
class UpperBody:
    carriage: PelvisTrajectory

    @cached_property
    def lean(self) -> Floats:
        """Of the trunk, forward: with speed, into a start, and up a stair."""
        c = self.carriage
        speeding = np.degrees((c.acceleration * ahead_of(c.heading)).sum(axis=1) / GRAVITY)
        pace = (c.velocity * ahead_of(c.heading)).sum(axis=1).clip(min=0) / (1.33 * c.walker.tempo)
        lean = LEAN * np.minimum(pace, 1.6) + RUNNING_LEAN * c.running + np.where(speeding > 0, 0.5, 0.3) * speeding
        return lean + np.where(c.climbing > 0, CLIMBING_LEAN, -2) * c.climbing

    @cached_property
    def bank(self) -> Floats:
        """Into a turn. Positive is to the left."""
        c = self.carriage
        return (
            0.6 * np.degrees((c.smoothed(c.acceleration, 0.2) * left_of(c.heading)).sum(axis=1) / GRAVITY) * c.settled
        )

    @cached_property
    def look(self) -> Floats:
        """Where the head turns, from the heading: into the coming turn, and along the way while side-stepping."""
        c = self.carriage
        coming = c.later(c.smoothed(c.heading, 0.15), LOOKING_AHEAD) - c.heading
        onward = np.column_stack([c.later(column, 1.1) for column in c.path.T]) - c.path
        bearing = wrapped(yaw_of(onward) - c.heading)
        going = np.minimum(length(onward) / (0.4 * c.walker.build.scale), 1) ** 2
        aside = np.sin(bearing) * np.clip(2 + 2 * np.cos(bearing), 0, 1) * going
        return MOST_LOOK * np.tanh(np.degrees(c.smoothed(0.6 * coming + 0.6 * aside, 0.15)) / MOST_LOOK) * c.settled

    def pelvis(self, keys: Ints, duck: Floats) -> tuple[Floats, Floats, Floats]:
        """Its yaw, lean and tilt in radians."""
        c = self.carriage
        lean = np.radians(0.6 * self.lean[keys]) + 0.55 * DUCK_LEAN * duck
        return (c.heading + c.twist)[keys], lean, (c.tilt + np.radians(0.6 * self.bank))[keys]

    def postures(self, keys: Ints, reactions: AvoidanceOffsets) -> Floats:
        """The coordinates of everything above the pelvis."""
        c, style, habits = self.carriage, self.carriage.walker.style, self.carriage.walker.habits
        build = c.walker.build
        duck, run, stride, vigour = reactions.duck[keys], c.running[keys], c.stride[keys], c.vigour[keys]
        slump, stoop = style.slump + 0.12 * habits[6], np.degrees(DUCK_LEAN) * duck
        chest = (COUNTER_TURN + run * (RUNNING_TURN - COUNTER_TURN)) * np.sqrt(c.sway * max(style.arms, 0.3)) * stride
        chest *= STIFF_CHEST if any(len(load.sides) > 1 for load in build.body.loads) else 1
        chest += 0.22 * self.look[keys]
        rock = 1.2 * (c.sway - 0.4) * c.smoothed(SIGNS @ c.shares, 0.12)[keys] * vigour * (1 - run)
        lean, bank = (
            self.lean[keys]
            + stoop
            + np.where(slump > 0, 17, 9) * slump
            + 1.0 * c.loading.sum(axis=0)[keys] * vigour * style.bounce,
            self.bank[keys] + rock,
        )
        _, own_lean, own_tilt = np.degrees(self.pelvis(keys, duck))
        gaze = (
            2
            + 3 * vigour
            + np.where(slump > 0, 27, 12) * slump
            + 0.6 * stoop
            + np.where(c.climbing < 0, -17, 4)[keys] * c.climbing[keys]
        )

        q = np.tile(AT_EASE, (len(keys), 1))
        q[:, indices(TRUNK[:5])] = 0
        spine = lean - own_lean, bank - own_tilt, chest - np.degrees(c.twist[keys])
        q[:, indices(TRUNK[5:])] = np.radians(np.column_stack(spine))
        q[:, indices(HEAD)] = np.radians(np.column_stack([gaze - lean, -0.8 * bank, self.look[keys] - chest]))
        for index, side in enumerate(SIDES):
            arm = self._arm(keys, index, reactions.arms[keys, index])
            arm[:, 0] += 0.75 * (lean - self.lean[keys])  # arms hang by gravity
            arm[:, 3] += 22 * duck
            hanging = swing_twist.to_matrix(np.radians(np.column_stack([0 * run, 90 - arm[:, 1], arm[:, 2]])))
            turn = rotations.from_vector(np.outer(-np.radians(arm[:, 0]), Z)) @ hanging
            q[:, indices(ARM_IK[:3], side)] = swing_twist.from_matrix(swing_twist.to_matrix(SHOULDER_ZERO).T @ turn)
            q[:, INDEX[f"elbow.{side}"]] = np.radians(np.maximum(arm[:, 3], 5))
            q[:, INDEX[f"clavicle_forward.{side}"]] += np.radians(0.12 * (arm[:, 0] + 5 * vigour) + 11 * slump)
            q[:, INDEX[f"clavicle_down.{side}"]] += np.radians(3 * slump - 4 * style.tension * vigour)
            trailing = np.gradient(c.stride, c.interval)[keys] * SIGNS[index] * c.walker.tempo * (1 - run)
            q[:, INDEX[f"wrist_side.{side}"]] += np.radians(0.9 * style.arms * trailing) * (
                1 - reactions.arms[keys, index, 4]
            )
            if build.carry is not None and build.body.load_in(side):  # the same changes, from another posture
                own, elbow = indices(ARM, side), INDEX[f"elbow.{side}"]
                q[:, own] += build.carry[own] - AT_EASE[own]
                q[:, elbow] = np.minimum(q[:, elbow], max(MOST_BENT, build.carry[elbow]))
        return q + leaning_away(build.body)

    def _arm(self, keys: Ints, index: int, reaction: Floats) -> Floats:
        c, style, habits = self.carriage, self.carriage.walker.style, self.carriage.walker.habits
        run, vigour = c.running[keys, None], np.minimum(c.vigour[keys, None], 1)
        middle = HANGING + vigour * (WALKING - HANGING + style.tension * TENSE + (0, 0, 0, 3 * habits[5]))
        amounts = WALKING_SWING * style.arms + run * (RUNNING_SWING * style.arms**0.5 - WALKING_SWING * style.arms)
        amounts = amounts * (1 + 0.12 * habits[3] + 0.1 * habits[4] * SIGNS[index]) * (1 - reaction[:, 4:])
        phases = -SIGNS[index] * np.column_stack([c.stride[keys]] * 3 + [c.later(c.stride, -ELBOW_LAG)[keys]])
        if load := c.walker.build.body.load_in(SIDES[index]):
            return HANGING + CARRIED_SWING * (len(load.sides) == 1) * amounts * phases + reaction[:, :4]
        return middle + run * (RUNNING - middle) + amounts * phases + reaction[:, :4]
