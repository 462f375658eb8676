"""Pose the trunk, the head and the arms of a walker. Angles are in degrees here, and were tuned on captures.

An arm has four angles: forward, outward, rolled inward, and the elbow's bend.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body import swing_twist
from ..body.carry_cost import leaning_away
from ..body.coordinates import ARM, ARM_IK, CLAVICLE, HEAD, INDEX, TRUNK, indices
from ..body.dynamics import GRAVITY
from ..body.gear_posture import gear_angles
from ..body.roles import SIDES
from ..body.sampling import RELAXED_POSTURE
from ..body.skeleton import SHOULDER_ZERO
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..motion.timing import minimum_jerk
from ..repeatable import arctan2
from .ending import WalkEnding
from .pelvis import PelvisTrajectory
from .walker import DUCK_LEAN, SIDE_SIGNS

HANGING_ARM = np.array([0, 9, 14, 16])  # degrees when standing (tuned)
WALKING_ARM = np.array([-3, 10, 12, 28])  # degrees in the middle of a walker's swing (tuned)
WALKING_SWING = np.array([11, -1, 3, 10])  # degrees to each side of `WALKING_ARM` in a full step (tuned)
RUNNING_ARM = np.array([-19, 13, 18, 108])  # degrees in the middle of a runner's swing (tuned)
RUNNING_SWING = np.array([19, -2, 6, 15])  # degrees to each side of `RUNNING_ARM` in a full step (tuned)
TENSE_ARM = np.array([-7, 1, 4, 34])  # degrees that are added at the style's full tension (tuned)
CARRIED_SWING = 0.25  # share of its swing that an arm keeps while it holds a prop or bulky gear (tuned)
TWO_HANDED_CHEST_TURN = 0.45  # share of its turn that the chest keeps while both hands hold one prop (tuned)
MAX_CARRYING_ELBOW = np.radians(125)  # radians (tuned)
ELBOW_LAG = 0.04  # seconds in an adult by which the elbow follows the shoulder (tuned)
COUNTER_TURN = 4.5  # degrees by which the chest turns against the pelvis in a full step (tuned)
RUNNING_COUNTER_TURN = 9.0  # degrees of the same turn in a run (tuned)
WALKING_LEAN = 2.5  # degrees forward at an ordinary speed (tuned)
RUNNING_LEAN = 6.0  # degrees more in a run (tuned)
CLIMBING_LEAN = 12.0  # degrees more going upstairs (tuned)
LOOK_AHEAD_TIME = 0.4  # seconds in an adult by which the head leads a turn (tuned)
WALKING_LEAD = 0.5  # share of that coming turn which the head takes: a lead of 0.2 s, as in take 36_02
SPOT_LEAD = 0.15  # the same share in a turn on the spot, where the head hardly leads (take 69_16)
MAX_HEAD_TURN = 48  # degrees from the heading (tuned)
GLANCE_TIME = 0.5  # seconds in an adult in which the head goes to what the walker has come for (tuned)
HEAD_SHARES = 0.48, 0.76  # of the angle up or down to it that the head takes, by the seed; the eyes take the rest
WALKING_CARRIAGE = 0.4  # share of a person's own carriage that shows at full pace (tuned)
PIVOTING_GAZES = 4, 16  # degrees by which the head looks down in a turn on the spot, by the seed (tuned)
PIVOTING_RATE = 1.2  # radians a second in an adult at which it does so in full (tuned)
FOCUS_PITCHES = -22, 36  # degrees below the level between which the head then stays; 36 is as in take 69_68
READYING_TIME = 1.7  # seconds in an adult before the last landing, from which the body gets ready to stoop (tuned)
READY_LEAN = 14.0  # degrees that the trunk then leans (tuned)
READY_ARMS = np.array([(6, 2, 6, 48), (-4, 3, 0, 24)])  # degrees that are added to a busy arm and to a free one (tuned)
READY_ARM_SHARES = 0.0, 1.4  # of those, by the seed (tuned)
FOCUS_LEAN = 0.14  # degrees by which the trunk leans for each degree that the head looks down (take 69_68)


@dataclass(frozen=True, eq=False)
class AvoidanceOffsets:
    """The changes to a gait on every key by which the body avoids obstacles and itself."""

    duck: Floats  # (keys,) from 0 upright to 1 fully ducked
    knees: Floats  # (keys,) degrees by which both knees are turned outward
    arms: Floats  # (keys, 2, 5): degrees added to each arm's four angles, and the share of its swing that it gives up

    @classmethod
    def none(cls, keys: int) -> "AvoidanceOffsets":
        """Return offsets that change nothing."""
        return cls(np.zeros(keys), np.zeros(keys), np.zeros((keys, 2, 5)))


@dataclass(frozen=True, eq=False)
class UpperBody:
    """The motion of everything above the legs, derived from the pelvis' trajectory."""

    pelvis: PelvisTrajectory
    ending: WalkEnding

    @cached_property
    def lean(self) -> Floats:
        """The trunk's forward lean on every key, which grows with speed, with acceleration and up a stair."""
        pelvis = self.pelvis
        speeding = np.degrees((pelvis.acceleration * ahead_of(pelvis.heading)).sum(axis=1) / GRAVITY)
        pace = (pelvis.velocity * ahead_of(pelvis.heading)).sum(axis=1).clip(min=0) / (1.33 * pelvis.walker.time_scale)
        lean = (
            WALKING_LEAN * np.minimum(pace, 1.6)
            + RUNNING_LEAN * pelvis.running
            + np.where(speeding > 0, 0.5, 0.3) * speeding
        )
        return lean + np.where(pelvis.climbing > 0, CLIMBING_LEAN, -2) * pelvis.climbing

    @cached_property
    def bank(self) -> Floats:
        """The trunk's sideways lean into a turn on every key. A positive value is to the left."""
        pelvis = self.pelvis
        sideways = (pelvis.smoothed(pelvis.acceleration, 0.2) * left_of(pelvis.heading)).sum(axis=1)
        return 0.6 * np.degrees(sideways / GRAVITY) * pelvis.fade_out

    @cached_property
    def look(self) -> Floats:
        """The head's turn from the heading on every key: into the coming turn, and along the route in side-steps."""
        pelvis = self.pelvis
        coming = pelvis.later(pelvis.smoothed(pelvis.heading, 0.15), LOOK_AHEAD_TIME) - pelvis.heading
        onward = np.column_stack([pelvis.later(column, 1.1) for column in pelvis.path.T]) - pelvis.path
        bearing = wrapped(yaw_of(onward) - pelvis.heading)
        going = np.minimum(length(onward) / (0.4 * pelvis.walker.measures.step_scale), 1) ** 2
        aside = np.sin(bearing) * np.clip(2 + 2 * np.cos(bearing), 0, 1) * going
        wanted = np.degrees(
            pelvis.smoothed((SPOT_LEAD + going * (WALKING_LEAD - SPOT_LEAD)) * coming + 0.6 * aside, 0.15)
        )
        attention, turn, _ = self.focus
        wanted = wanted * pelvis.fade_out
        return MAX_HEAD_TURN * np.tanh((wanted + attention * (turn - wanted)) / MAX_HEAD_TURN)

    @cached_property
    def focus(self) -> tuple[Floats, Floats, Floats]:
        """How much the head is on the ending's focus on every key, from 0 to 1, and its turn and its pitch there.

        What lies behind the walker gets no attention until the route has turned toward it.
        """
        pelvis, ending = self.pelvis, self.ending
        if ending.focus is None:
            return 0 * pelvis.times, 0 * pelvis.times, 0 * pelvis.times
        measures, time_scale = pelvis.walker.measures, pelvis.walker.time_scale
        offsets = ending.focus - pelvis.path - np.outer(pelvis.ground_height + 0.93 * measures.volume.height, Z)
        distances = length(offsets[:, :2])
        bearings = wrapped(yaw_of(offsets) - pelvis.heading)
        left = (pelvis.times[-1] - pelvis.times) / time_scale - ending.settling_time
        is_in_view = pelvis.smoothed(np.clip(2 + 2 * np.cos(bearings), 0, 1) ** 2, 0.1)
        attention = minimum_jerk(1 + (ending.focus_time - left) / GLANCE_TIME) * is_in_view
        # The bearing of something at the feet says little about where the head must point.
        turns = np.degrees(bearings) * np.clip(2 + 2 * np.cos(bearings), 0, 1) * distances / length(offsets)
        pitches = np.clip(
            pelvis.walker.manner.drawn("head share", HEAD_SHARES) * np.degrees(arctan2(-offsets[:, 2], distances)),
            *FOCUS_PITCHES,
        )
        return attention, pelvis.smoothed(turns, 0.08), pelvis.smoothed(pitches, 0.12)

    @cached_property
    def readiness(self) -> Floats:
        """How far the body has got ready to stoop on every key, from 0 to 1."""
        pelvis, ending = self.pelvis, self.ending
        left = (pelvis.times[-1] - pelvis.times) / pelvis.walker.time_scale - ending.settling_time
        return ending.stooping * self.focus[0] * minimum_jerk(1 - left / READYING_TIME)

    def pelvis_angles(self, keys: Ints, duck: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the pelvis' yaw, lean and tilt on some keys, in radians."""
        pelvis = self.pelvis
        lean = np.radians(0.6 * (self.lean + READY_LEAN * self.readiness)[keys]) + 0.55 * DUCK_LEAN * duck
        return (pelvis.heading + pelvis.twist)[keys], lean, (pelvis.tilt + np.radians(0.6 * self.bank))[keys]

    def postures(self, keys: Ints, avoidance: AvoidanceOffsets) -> Floats:
        """Return the (keys, coordinates) posture of everything above the pelvis, in the body's usual coordinates."""
        pelvis = self.pelvis
        style = self.pelvis.walker.style
        variations = self.pelvis.walker.variations
        measures = pelvis.walker.measures
        duck = avoidance.duck[keys]
        running = pelvis.running[keys]
        stride = pelvis.stride[keys]
        intensity = pelvis.intensity[keys]
        slump = style.slump + 0.12 * variations[6]
        stoop = np.degrees(DUCK_LEAN) * duck
        counter_turn = COUNTER_TURN + running * (RUNNING_COUNTER_TURN - COUNTER_TURN)
        chest = counter_turn * np.sqrt(pelvis.sway * max(style.arms, 0.3)) * stride
        chest *= TWO_HANDED_CHEST_TURN if any(len(load.sides) > 1 for load in measures.body.loads) else 1
        chest += 0.22 * self.look[keys]
        weight_side = pelvis.smoothed(SIDE_SIGNS @ pelvis.weight_shares, 0.12)[keys]
        rock = 1.2 * (pelvis.sway - 0.4) * weight_side * intensity * (1 - running)
        attention, _, pitch = (signal[keys] for signal in self.focus)
        lean = (
            self.lean[keys]
            + FOCUS_LEAN * attention * np.maximum(pitch, 0)
            + READY_LEAN * self.readiness[keys]
            + stoop
            + np.where(slump > 0, 17, 9) * slump
            + 1.0 * pelvis.loading.sum(axis=0)[keys] * intensity * style.bounce
        )
        bank = self.bank[keys] + rock
        _, own_lean, own_tilt = np.degrees(self.pelvis_angles(keys, duck))
        gaze = (
            2
            + 3 * intensity
            + np.where(slump > 0, 27, 12) * slump
            + 0.6 * stoop
            + np.where(pelvis.climbing < 0, -17, 4)[keys] * pelvis.climbing[keys]
        )
        turning = np.abs(np.gradient(pelvis.heading, pelvis.interval)) * pelvis.walker.time_scale / PIVOTING_RATE
        pivoting = pelvis.smoothed(np.minimum(turning, 1) * np.maximum(1 - pelvis.intensity, 0), 0.25) * pelvis.fade_out
        gaze += pelvis.walker.manner.drawn("pivoting gaze", PIVOTING_GAZES) * pivoting[keys]
        gaze += attention * (pitch + 0.6 * stoop - gaze)

        # The spine makes up what the pelvis lacks of the trunk's angles, and the head what the trunk lacks of the gaze.
        q = np.tile(RELAXED_POSTURE, (len(keys), 1))
        q[:, indices(TRUNK[:5])] = 0
        spine = lean - own_lean, bank - own_tilt, chest - np.degrees(pelvis.twist[keys])
        q[:, indices(TRUNK[5:])] = np.radians(np.column_stack(spine))
        q[:, indices(HEAD)] = np.radians(np.column_stack([gaze - lean, -0.8 * bank, self.look[keys] - chest]))
        for index, side in enumerate(SIDES):
            arm = self._arm_angles(keys, index, avoidance.arms[keys, index])
            arm[:, 0] += 0.75 * (lean - self.lean[keys])  # arms hang by gravity
            arm[:, 3] += 22 * duck
            is_idle = self.ending.busy_sign * SIDE_SIGNS[index] < 0
            ready = READY_ARMS[int(is_idle)] * pelvis.walker.manner.drawn(f"ready arm {side}", READY_ARM_SHARES)
            arm += np.outer(self.readiness[keys] * measures.body.is_free(side), ready)
            hanging = swing_twist.to_matrix(np.radians(np.column_stack([0 * running, 90 - arm[:, 1], arm[:, 2]])))
            turn = rotations.from_vector(np.outer(-np.radians(arm[:, 0]), Z)) @ hanging
            q[:, indices(ARM_IK[:3], side)] = swing_twist.from_matrix(swing_twist.to_matrix(SHOULDER_ZERO).T @ turn)
            q[:, INDEX[f"elbow.{side}"]] = np.radians(np.maximum(arm[:, 3], 5))
            q[:, INDEX[f"clavicle_forward.{side}"]] += np.radians(0.12 * (arm[:, 0] + 5 * intensity) + 11 * slump)
            q[:, INDEX[f"clavicle_down.{side}"]] += np.radians(3 * slump - 4 * style.tension * intensity)
            stride_rate = np.gradient(pelvis.stride, pelvis.interval)[keys]
            trailing = stride_rate * SIDE_SIGNS[index] * pelvis.walker.time_scale * (1 - running)
            swing_share = 1 - avoidance.arms[keys, index, 4]
            q[:, INDEX[f"wrist_side.{side}"]] += np.radians(0.9 * style.arms * trailing) * swing_share
            # An arm that holds a prop makes the same changes, but from its carrying posture.
            if measures.carry_posture is not None and measures.body.load_in(side):
                own = indices(ARM, side)
                elbow = INDEX[f"elbow.{side}"]
                q[:, own] += measures.carry_posture[own] - RELAXED_POSTURE[own]
                q[:, elbow] = np.minimum(q[:, elbow], max(MAX_CARRYING_ELBOW, measures.carry_posture[elbow]))
            elif (angles := gear_angles(measures.body, side)) is not None:
                q[:, indices(ARM_IK, side)] += angles - RELAXED_POSTURE[indices(ARM_IK, side)]
        q += leaning_away(measures.body) + np.outer(
            1 - (1 - WALKING_CARRIAGE) * np.minimum(intensity, 1), self._carriage
        )
        if measures.is_braced and measures.carry_posture is not None:
            arms = [indices((*CLAVICLE, *ARM_IK), side) for side in SIDES if measures.body.load_in(side)]
            kept = np.concatenate([indices(TRUNK[5:]), indices(HEAD), *arms])
            q[:, kept] = measures.carry_posture[kept]
        return q

    @cached_property
    def _carriage(self) -> Floats:
        """The walker's own carriage above the pelvis, but for an arm that holds something, and then the back."""
        walker = self.pelvis.walker
        carriage = walker.manner.carriage.copy()
        carriage[indices(TRUNK[:5])] = 0
        for side in (side for side in SIDES if not walker.measures.body.is_free(side)):
            carriage[indices(ARM, side)] = carriage[INDEX["spine_lean"]] = 0  # a lean would dip a long blade
        return carriage

    def _arm_angles(self, keys: Ints, index: int, offsets: Floats) -> Floats:
        """Return the (keys, 4) angles of the arm on side `index`, with that arm's (keys, 5) avoidance offsets."""
        pelvis = self.pelvis
        style = self.pelvis.walker.style
        variations = self.pelvis.walker.variations
        running = pelvis.running[keys, None]
        intensity = np.minimum(pelvis.intensity[keys, None], 1)
        from_hanging = WALKING_ARM - HANGING_ARM + style.tension * TENSE_ARM + (0, 0, 0, 3 * variations[5])
        middle = HANGING_ARM + intensity * from_hanging
        amounts = WALKING_SWING * style.arms + running * (RUNNING_SWING * style.arms**0.5 - WALKING_SWING * style.arms)
        amounts = amounts * (1 + 0.12 * variations[3] + 0.1 * variations[4] * SIDE_SIGNS[index]) * (1 - offsets[:, 4:])
        elbow_stride = pelvis.later(pelvis.stride, -ELBOW_LAG)[keys]
        phases = -SIDE_SIGNS[index] * np.column_stack([pelvis.stride[keys]] * 3 + [elbow_stride])
        body = pelvis.walker.measures.body
        if load := body.load_in(SIDES[index]):
            return HANGING_ARM + CARRIED_SWING * (len(load.sides) == 1) * amounts * phases + offsets[:, :4]
        if gear_angles(body, SIDES[index]) is not None:
            return HANGING_ARM + CARRIED_SWING * amounts * phases + offsets[:, :4]
        return middle + running * (RUNNING_ARM - middle) + amounts * phases + offsets[:, :4]
