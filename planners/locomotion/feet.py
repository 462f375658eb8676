"""Move both feet through a walk, exactly on their footprints: heel strike, foot flat, heel off, toe off and swing.

A positive pitch raises the heel.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..body.foot import pitched
from ..geometry import rotations
from ..geometry.rotations import transposed
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, left_of, wrapped
from ..motion.timing import minimum_jerk
from ..progress import Progress
from ..repeatable import power
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .step_clearance import hurdle_heights
from .swing import Swing
from .walker import PELVIS_AHEAD, SIDE_SIGNS, Walker

HEEL_STRIKE = -21  # degrees of pitch at the landing of a full step (tuned)
RUNNING_STRIKE = -14  # degrees of pitch at a runner's landing (tuned)
TOES_FIRST_STRIKE = 22  # degrees of pitch at the landing of a step back or downstairs (tuned)
UPSTAIRS_STRIKE = 3  # degrees of pitch at the landing of a step upstairs (tuned)
TOE_OFF = 58  # degrees of pitch as the foot leaves the ground in a full step (tuned)
RUNNING_TOE_OFF = 58  # degrees of pitch at toe off in a run (tuned)
UPSTAIRS_TOE_OFF = 32  # degrees of pitch at toe off going upstairs (tuned)
DOWNSTAIRS_TOE_OFF = 52  # degrees of pitch at toe off going downstairs (tuned)
MIN_TOE_OFF = 12  # degrees of pitch at toe off in a step on the spot (tuned)
STIFF_TOE_OFF = 46  # degrees of pitch at toe off for a foot whose toes do not bend (tuned)
FOOT_FLAT_TIME = 0.12  # seconds in an adult from heel strike to foot flat (tuned)
HEEL_RISE_TIME = 0.33  # seconds in an adult from heel off to toe off (tuned)
HEEL_RISE_EXPONENT = 3.0  # the heel rises as this power of time (tuned)
FULL_STEP = 0.68  # metres in an adult of a step that counts as full (tuned)
STAIR_RISE = 0.14  # metres in an adult of rise at which a step counts fully as a stair (tuned)
SHORT_STEP_LIFT = 0.022  # metres in an adult by which the foot is lifted in a short step (tuned)
RUNNING_KICK = 0.125  # metres in an adult by which a runner's heel kicks up, scaled by the foot's speed (tuned)
RUNNING_SWING_DELAY = 0.27  # added to the exponent of time, so that a runner's foot comes through later (tuned)
WALKING_PITCH_LEAD = 0.3  # added to the exponent of time, so that a walker's toes rise sooner (tuned)
ROUND_HEEL = 0.1  # metres in an adult behind the ankle that the spacing of the feet covers by itself (tuned)
SWING_SAMPLE_INTERVAL = 0.02  # the most seconds between the samples of a swing (tuned)
LONG_STANCE = 9  # seconds that stand for "indefinitely", before the first lift and after the last landing


class SwingingFoot(NamedTuple):
    """The position and the velocity of an ankle that is in the air as a walk begins."""

    ankle: Floats
    velocity: Floats


class FootTrack(NamedTuple):
    """The state of one foot on every key, as parallel arrays in world space."""

    ankles: Floats  # (keys, 3)
    sole_axes: Floats  # (keys, 3, 3) rotation of the sole, before its pitch
    pitches: Floats  # radians
    toe_bends: Floats  # radians
    yaws: Floats  # radians, unwrapped
    weights: Floats  # how much weight the foot may bear: 0 in the air, and 1 once it has stood a while
    soles: Floats  # (keys, 3) footprint that the foot stands on; zero in the air
    pressure_centres: Floats  # (keys, 3) centre of pressure on the ground
    since_landing: Floats  # seconds
    until_lift: Floats  # seconds


@dataclass(frozen=True, eq=False)
class FootTrackBuilder:
    """The inputs from which the `FootTrack` of either foot is computed."""

    tree: TriangleTree
    walker: Walker
    footprints: Footprints
    running: Floats  # for each footprint, from 0 for a walk to 1 for a run
    first_pitches: Floats  # radians, on the two starting footprints
    swinging_foot: SwingingFoot | None  # the foot that moves first, if it is already in the air
    interval: float
    keys: int
    progress: Progress

    def track(self, side: int) -> FootTrack:
        """Return one foot's track: a roll on each of its footprints, and a swing from each to the next."""
        footprints = self.footprints
        foot = self.walker.measures.feet[side]
        count = self.keys
        track = FootTrack(*(np.zeros((count, *shape)) for shape in ((3,), (3, 3), (), (), (), (), (3,), (3,), (), ())))
        own = np.flatnonzero(footprints.sides == side).tolist()
        yaws = footprints.yaws[0] + np.append(0, wrapped(np.diff(footprints.yaws)).cumsum())
        for index, following in zip(own, [*own[1:], None], strict=True):
            land = footprints.lands[index]
            lift = count - 1 if following is None else footprints.lifts[following]
            keys = np.arange(land, lift + 1)
            since = (keys - land) * self.interval
            until = (lift - keys) * self.interval
            pitches, rate = self._stance_pitches(index, following, since)
            axes, point = footprints.sole_axes[index], footprints.points[index]
            track.ankles[keys] = point + foot.ankle_at(pitches) @ axes.T
            track.sole_axes[keys] = axes
            track.pitches[keys] = pitches
            track.toe_bends[keys] = foot.bends(pitches)
            track.yaws[keys] = yaws[index]
            track.soles[keys] = point
            is_new = index >= INITIAL_FOOTPRINTS
            track.since_landing[keys] = since + LONG_STANCE * (not is_new)
            track.until_lift[keys] = until + LONG_STANCE * (following is None)
            margin = np.minimum(track.since_landing[keys], track.until_lift[keys])
            track.weights[keys] = margin / (0.25 * self.walker.time_scale)
            track.weights[keys] = track.weights[keys].clip(1e-4, 1) * (lift > land or not self.swinging_foot)
            forward = PELVIS_AHEAD * foot.size + 0.55 * foot.tip * np.sin(pitches).clip(-0.2, 0.6) / 0.6
            forward *= self.walker.measures.roll_share
            track.pressure_centres[keys] = point - axes[:, 1] * forward[:, None]
            if following is not None:
                self.progress.tick()
                self._swing(track, side, index, following, rate, yaws[following] - yaws[index])
        return track

    def _step_shape(self, index: int, side: int) -> tuple[float, float]:
        """Return how far a footprint is ahead of the other foot, in full steps, and above it, in stair rises."""
        footprints = self.footprints
        scale = self.walker.measures.step_scale
        other = footprints.before(index, 1 - side)
        offset = footprints.points[index] - footprints.points[other]
        ahead = offset @ ahead_of(footprints.yaws[index] + wrapped(footprints.yaws[other] - footprints.yaws[index]) / 2)
        rise = offset @ (footprints.normals[index] + footprints.normals[other]) / 2
        return float(ahead / (FULL_STEP * scale)), float(np.clip(rise / (STAIR_RISE * scale), -1, 1))

    def _hurdle_height(self, index: int, following: int) -> float:
        """Return how many metres above the higher of two footprints the foot must pass between them."""
        ends = self.footprints.sole_centres(self.walker.measures, [index, following])
        return float(np.nan_to_num(hurdle_heights(self.tree, self.walker.measures, *ends[:, None])[0], posinf=0))

    def _strike_pitch(self, index: int) -> float:
        """Return the pitch in radians with which the foot lands on a footprint."""
        if index < INITIAL_FOOTPRINTS:
            return float(self.first_pitches[index])
        ahead, rise = self._step_shape(index, self.footprints.sides[index])
        level = np.interp(ahead, (-0.6, 0, 0.25, 0.55, 1, 1.3), (TOES_FIRST_STRIKE, 5, -2, -11, HEEL_STRIKE, -25))
        level += self.running[index] * (RUNNING_STRIKE - level)
        pitch = math.radians(np.interp(rise, (-1, 0, 1), (TOES_FIRST_STRIKE, level, UPSTAIRS_STRIKE)))
        return self.walker.measures.roll_share * pitch

    def _stance_pitches(self, index: int, following: int | None, since: Floats) -> tuple[Floats, float]:
        """Return the pitches at some times since landing on a footprint, and the pitch rate at toe off in rad/s."""
        time_scale = self.walker.time_scale
        side = self.footprints.sides[index]
        stay = max(float(since[-1]), 1e-6)
        strike = self._strike_pitch(index)
        flattening = min(
            time_scale * (FOOT_FLAT_TIME if strike < 0 else 1.7 * FOOT_FLAT_TIME), 0.4 * stay if following else np.inf
        )
        shares = np.minimum(since / flattening, 1)
        pitches = strike * (1 - shares) ** 2 * (1 + 2 * shares)
        if following is None or len(since) == 1:
            return pitches, 0.0
        ahead = rise = 0.0
        if following > index + 1 and following > INITIAL_FOOTPRINTS:
            ahead, rise = self._step_shape(following - 1, 1 - side)
        most = TOE_OFF if self.walker.measures.feet[side].ball is not None else STIFF_TOE_OFF
        level = np.interp(ahead, (-0.5, 0, 0.9), (0.3 * MIN_TOE_OFF, MIN_TOE_OFF, most))
        level += self.running[following] * (min(RUNNING_TOE_OFF, most) - level)
        toe_off = math.radians(np.interp(rise, (-1, 0, 1), (min(DOWNSTAIRS_TOE_OFF, most), level, UPSTAIRS_TOE_OFF)))
        toe_off *= self.walker.measures.roll_share
        # Behind something high, a rising heel would push the knee into it.
        toe_off *= float(
            np.interp(self._hurdle_height(index, following) / self.walker.measures.leg, (0.25, 0.4), (1, 0.4))
        )
        rising = min(
            time_scale * HEEL_RISE_TIME * (1 - 0.4 * min(rise, 0)), (0.6 + 0.15 * self.running[following]) * stay
        )
        curve = HEEL_RISE_EXPONENT + min(rise, 0)
        curve -= 0.9 * self.running[following]
        return pitches + toe_off * power(np.maximum(1 - (stay - since) / rising, 0), curve), toe_off * curve / rising

    def _swing(self, track: FootTrack, side: int, index: int, following: int, rate: float, turn: float) -> None:
        """Fill in the keys of `track` between the footprints `index` and `following`.

        `rate` is the pitch rate at toe off, and `turn` the change of yaw in radians.
        """
        footprints = self.footprints
        measures = self.walker.measures
        foot = self.walker.measures.feet[side]
        lift = footprints.lifts[following]
        land = footprints.lands[following]
        parts = math.ceil(self.interval / SWING_SAMPLE_INTERVAL)
        duration = (land - lift) * self.interval
        u = np.linspace(0, 1, max((land - lift) * parts, 1) + 1)
        first = track.pitches[lift]
        last = self._strike_pitch(following)
        running_share = self.running[following]

        # `u` runs from 0 to 1 over the swing. The ankle eases from start to end, and carries on its speed at toe off.
        eased = _smoothstep(power(u, 1 + RUNNING_SWING_DELAY * running_share))
        thrown = duration * u * (1 - u) ** 2
        before, after = footprints.sole_axes[[index, following]]
        start = track.ankles[lift]
        end = footprints.points[following] + after @ foot.ankle_at(np.array(last))
        velocity = before @ np.diff(foot.ankle_at(np.array([first - 0.03, first])), axis=0)[0] / 0.03 * rate
        if self.swinging_foot and following == INITIAL_FOOTPRINTS:
            start, velocity = self.swinging_foot
        ankles = start + eased[:, None] * (end - start) + thrown[:, None] * velocity

        # A runner's heel kicks up early in the swing, and a short step gets a small arch.
        speed = rotations.length(end - start) / duration / self.walker.time_scale
        kick = power(u, 1.5) * power(1 - u, 2.8)
        arch = (4 * u * (1 - u)) ** 2
        kick_height = running_share * RUNNING_KICK * (0.55 * speed - 0.4) * kick / kick.max().clip(min=1e-9)
        ankles[:, 2] += measures.step_scale * kick_height
        ankles[:, 2] += measures.step_scale * SHORT_STEP_LIFT * np.clip(1 - first / math.radians(TOE_OFF), 0, 1) * arch
        pitch_time = power(1 - power(1 - u, 1 + WALKING_PITCH_LEAD * (1 - running_share)), 1 + 0.45 * running_share)
        pitches = first + _smoothstep(pitch_time) * (last - first) + thrown * rate * (1 - u) ** 2
        landing_bend = foot.bends(np.array(last))
        bends = track.toe_bends[lift] * (1 - minimum_jerk(u / 0.45)) + landing_bend * minimum_jerk(u / 0.3 - 7 / 3)
        axes = (
            rotations.from_vector(minimum_jerk(u)[:, None] * rotations.to_vector(after @ transposed(before))) @ before
        )

        # Bend that path round the standing foot and over the ground.
        other = footprints.before(following, 1 - side)
        heel = max(foot.heel - ROUND_HEEL * foot.size, 0)
        line = footprints.points[other] + np.linspace(-heel, 0.75 * foot.tip, 4)[:, None] * ahead_of(
            footprints.yaws[other]
        )
        outward = SIDE_SIGNS[side] * left_of(footprints.yaws[other])
        if len(u) > 3:
            over = self._hurdle_height(index, following)
            max_height = max(0.43 * measures.size, over + 0.15 * measures.size)
            swing = Swing(foot, ankles, axes, pitches, bends, duration / (len(u) - 1), max_height)
            ankles = swing.cleared(self.tree, line, outward, measures.foot_spacing)
        keys = slice(lift, land)
        samples = slice(0, -1, parts)
        track.ankles[keys] = ankles[samples]
        track.sole_axes[keys] = axes[samples]
        track.pitches[keys] = pitches[samples]
        track.toe_bends[keys] = bends[samples]
        track.yaws[keys] = track.yaws[lift] + turn * minimum_jerk(u)[samples]


def _smoothstep(shares: Floats) -> Floats:
    return shares * shares * (3 - 2 * shares)


def foot_frames(track: FootTrack, splay: Floats) -> tuple[Floats, Floats]:
    """Return the foot joint's (keys, 3, 4) frames in the world, and the toes' rotations relative to those frames."""
    frames = rotations.frame(track.sole_axes @ pitched(track.pitches) @ splay, track.ankles)
    return frames, splay.T @ pitched(-track.toe_bends) @ splay
