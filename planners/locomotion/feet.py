"""The two feet through a walk: heel strike, foot flat, heel off, toe off and swing, exactly on their footprints."""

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
from .footprints import STARTING, Footprints
from .step_clearance import hurdles
from .swing import Swing
from .walker import OVER_THE_FEET, SIGNS, Walker

# Degrees of pitch at the end of a full step, and at its beginning.
HEEL_STRIKE, RUNNING_STRIKE, TOES_FIRST, UPSTAIRS_STRIKE = -21, -14, 22, 3
TOE_OFF, RUNNING_TOE_OFF, UPSTAIRS_TOE_OFF, DOWNSTAIRS_TOE_OFF, LEAST_TOE_OFF, STIFF_TOE_OFF = 58, 58, 32, 52, 12, 46
FLATTENING, HEEL_RISE = 0.12, 0.33  # seconds in an adult
HEEL_CURVE = 3.0  # the heel rises as this power of time
FULL_STEP, STAIR = 0.68, 0.14  # metres in an adult
LEAST_LIFT, KICK = 0.03, 0.125  # of a short step, and of a run for each m/s
TRAILING, TOES_UP = 0.27, 0.3  # how much later a runner's foot comes through, and how much sooner a walker's toes rise
FINEST = 0.02  # seconds between the samples of a swing


class SwingingFoot(NamedTuple):
    """A foot that is in the air as a walk begins."""

    ankle: Floats
    velocity: Floats


class FootTrack(NamedTuple):
    """One foot on every key."""

    ankles: Floats
    turns: Floats  # of the sole, before its pitch
    pitches: Floats
    bends: Floats
    yaws: Floats  # without jumps
    weights: Floats  # how much it may bear: 0 in the air, and 1 once it has stood a while
    soles: Floats  # the footprint that it stands on
    centres: Floats  # of its pressure on the ground
    since: Floats  # seconds since it landed, as the next is until it leaves
    until: Floats


@dataclass(frozen=True, eq=False)
class FootTrackBuilder:
    tree: TriangleTree
    walker: Walker
    prints: Footprints
    running: Floats  # for each footprint
    first_pitches: Floats  # of the two starting footprints
    aloft: SwingingFoot | None  # the foot that moves first
    interval: float
    keys: int
    progress: Progress

    def track(self, side: int) -> FootTrack:
        prints, foot, count = self.prints, self.walker.build.feet[side], self.keys
        track = FootTrack(*(np.zeros((count, *shape)) for shape in ((3,), (3, 3), (), (), (), (), (3,), (3,), (), ())))
        own = np.flatnonzero(prints.sides == side).tolist()
        yaws = prints.yaws[0] + np.append(0, wrapped(np.diff(prints.yaws)).cumsum())
        for index, following in zip(own, [*own[1:], None], strict=True):
            land, lift = prints.lands[index], count - 1 if following is None else prints.lifts[following]
            keys = np.arange(land, lift + 1)
            since, until = (keys - land) * self.interval, (lift - keys) * self.interval
            pitches, rate = self._rolling(index, following, since)
            turn, point = prints.turns[index], prints.points[index]
            track.ankles[keys], track.turns[keys] = point + foot.ankle_at(pitches) @ turn.T, turn
            track.pitches[keys], track.bends[keys], track.yaws[keys] = pitches, foot.bends(pitches), yaws[index]
            track.soles[keys] = point
            is_new = index >= STARTING
            track.since[keys], track.until[keys] = since + 9 * (not is_new), until + 9 * (following is None)
            track.weights[keys] = np.minimum(track.since[keys], track.until[keys]) / (0.25 * self.walker.tempo)
            track.weights[keys] = track.weights[keys].clip(1e-4, 1) * (lift > land or not self.aloft)
            track.centres[keys] = (
                point
                - turn[:, 1]
                * (OVER_THE_FEET * foot.size + 0.55 * foot.tip * np.sin(pitches).clip(-0.2, 0.6) / 0.6)[:, None]
            )
            if following is not None:
                self.progress.tick()
                self._swing(track, side, index, following, rate, yaws[following] - yaws[index])
        return track

    def _step(self, index: int, side: int) -> tuple[float, float]:
        """How far a footprint is ahead of the other foot, in full steps, and above it, in stairs."""
        prints, scale = self.prints, self.walker.build.scale
        other = prints.before(index, 1 - side)
        way = prints.points[index] - prints.points[other]
        ahead = way @ ahead_of(prints.yaws[index] + wrapped(prints.yaws[other] - prints.yaws[index]) / 2)
        rise = way @ (prints.normals[index] + prints.normals[other]) / 2
        return float(ahead / (FULL_STEP * scale)), float(np.clip(rise / (STAIR * scale), -1, 1))

    def _hurdle(self, index: int, following: int) -> float:
        """How high a foot must go between two of its footprints, above the higher."""
        ends = self.prints.middles(self.walker.build, [index, following])
        return float(np.nan_to_num(hurdles(self.tree, self.walker.build, *ends[:, None])[0], posinf=0))

    def _strike(self, index: int) -> float:
        if index < STARTING:
            return float(self.first_pitches[index])
        ahead, rise = self._step(index, self.prints.sides[index])
        level = np.interp(ahead, (-0.6, 0, 0.25, 0.55, 1, 1.3), (TOES_FIRST, 5, -2, -11, HEEL_STRIKE, -25))
        level += self.running[index] * (RUNNING_STRIKE - level)
        return math.radians(np.interp(rise, (-1, 0, 1), (TOES_FIRST, level, UPSTAIRS_STRIKE)))

    def _rolling(self, index: int, following: int | None, since: Floats) -> tuple[Floats, float]:
        """The pitch while it stands on a footprint, and its rate as it leaves."""
        tempo, side, stay = self.walker.tempo, self.prints.sides[index], max(float(since[-1]), 1e-6)
        strike = self._strike(index)
        flattening = min(tempo * (FLATTENING if strike < 0 else 1.7 * FLATTENING), 0.4 * stay if following else np.inf)
        shares = np.minimum(since / flattening, 1)
        pitches = strike * (1 - shares) ** 2 * (1 + 2 * shares)
        if following is None or len(since) == 1:
            return pitches, 0.0
        ahead = rise = 0.0
        if following > index + 1 and following > STARTING:
            ahead, rise = self._step(following - 1, 1 - side)
        most = TOE_OFF if self.walker.build.feet[side].ball is not None else STIFF_TOE_OFF
        level = np.interp(ahead, (-0.5, 0, 0.9), (0.3 * LEAST_TOE_OFF, LEAST_TOE_OFF, most))
        level += self.running[following] * (min(RUNNING_TOE_OFF, most) - level)
        toe_off = math.radians(np.interp(rise, (-1, 0, 1), (min(DOWNSTAIRS_TOE_OFF, most), level, UPSTAIRS_TOE_OFF)))
        # Behind something high, a rising heel would push the knee into it.
        toe_off *= float(np.interp(self._hurdle(index, following) / self.walker.build.leg, (0.25, 0.4), (1, 0.4)))
        rising, curve = (
            min(tempo * HEEL_RISE * (1 - 0.4 * min(rise, 0)), (0.6 + 0.15 * self.running[following]) * stay),
            HEEL_CURVE + min(rise, 0),
        )
        curve -= 0.9 * self.running[following]
        return pitches + toe_off * power(np.maximum(1 - (stay - since) / rising, 0), curve), toe_off * curve / rising

    def _swing(self, track: FootTrack, side: int, index: int, following: int, rate: float, turn: float) -> None:
        prints, build, foot = self.prints, self.walker.build, self.walker.build.feet[side]
        lift, land = prints.lifts[following], prints.lands[following]
        parts, duration = math.ceil(self.interval / FINEST), (land - lift) * self.interval
        u = np.linspace(0, 1, max((land - lift) * parts, 1) + 1)
        first, last, run = track.pitches[lift], self._strike(following), self.running[following]
        eased, thrown = _smoothstep(power(u, 1 + TRAILING * run)), duration * u * (1 - u) ** 2
        before, after = prints.turns[[index, following]]
        start, end = track.ankles[lift], prints.points[following] + after @ foot.ankle_at(np.array(last))
        velocity = before @ np.diff(foot.ankle_at(np.array([first - 0.03, first])), axis=0)[0] / 0.03 * rate
        if self.aloft and following == STARTING:
            start, velocity = self.aloft
        ankles = start + eased[:, None] * (end - start) + thrown[:, None] * velocity
        speed = rotations.length(end - start) / duration / self.walker.tempo
        kick, arch = power(u, 1.5) * power(1 - u, 2.8), (4 * u * (1 - u)) ** 2
        ankles[:, 2] += build.scale * (run * KICK * (0.55 * speed - 0.4) * kick / kick.max().clip(min=1e-9))
        ankles[:, 2] += build.scale * LEAST_LIFT * np.clip(1 - first / math.radians(TOE_OFF), 0, 1) * arch
        pitches = (
            first
            + _smoothstep(power(1 - power(1 - u, 1 + TOES_UP * (1 - run)), 1 + 0.45 * run)) * (last - first)
            + thrown * rate * (1 - u) ** 2
        )
        bends = track.bends[lift] * (1 - minimum_jerk(u / 0.45)) + foot.bends(np.array(last)) * minimum_jerk(
            u / 0.3 - 7 / 3
        )
        turns = (
            rotations.from_vector(minimum_jerk(u)[:, None] * rotations.to_vector(after @ transposed(before))) @ before
        )

        other = prints.before(following, 1 - side)
        line = prints.points[other] + np.linspace(0, 0.75 * foot.tip, 4)[:, None] * ahead_of(prints.yaws[other])
        outward = SIGNS[side] * left_of(prints.yaws[other])
        if len(u) > 3:
            over = self._hurdle(index, following)
            swing = Swing(
                foot,
                ankles,
                turns,
                pitches,
                bends,
                duration / (len(u) - 1),
                max(0.43 * build.size, over + 0.15 * build.size),
            )
            ankles = swing.cleared(self.tree, line, outward, build.passing)
        keys, samples = slice(lift, land), slice(0, -1, parts)
        track.ankles[keys], track.turns[keys] = ankles[samples], turns[samples]
        track.pitches[keys], track.bends[keys] = pitches[samples], bends[samples]
        track.yaws[keys] = track.yaws[lift] + turn * minimum_jerk(u)[samples]


def _smoothstep(shares: Floats) -> Floats:
    return shares * shares * (3 - 2 * shares)


def foot_frames(track: FootTrack, splay: Floats) -> tuple[Floats, Floats]:
    """The foot joint's frames in the world, and the toes' rotations in those."""
    frames = rotations.frame(track.turns @ pitched(track.pitches) @ splay, track.ankles)
    return frames, splay.T @ pitched(-track.bends) @ splay
