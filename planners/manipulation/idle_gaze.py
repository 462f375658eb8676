"""Where someone who waits looks: here and there, or at a target. The head leads, and the trunk follows."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from ..arrays import Floats
from ..body.coordinates import HEAD, INDEX, indices, table
from ..body.posture_cost import EYES_SHARE
from ..body.space import SLACK, BodySpace
from ..errors import PlanError
from ..geometry.rotations import unit
from ..geometry.yaws import wrapped, yaw_of
from ..motion import timing
from ..repeatable import arcsin
from .idle_signals import IdleClock

GLANCE_TURNS = np.radians([14, 56])  # from ahead; the head ranges over 50 degrees in 139_02, and 90 in 113_21
GLANCE_TIME = 0.42  # seconds in an adult for the smallest glance; 50 degrees take 0.55 to 0.8 s in those takes
GLANCE_TIME_PER_RADIAN = 0.42  # more seconds for each radian
GLANCE_HASTE = 0.35  # how much earlier than at half time the head is fastest, as for `IdleClock.levels` (tuned)
GLANCE_HOLD = 1.15  # mean seconds in an adult for which a glance is held; 0.3 to 2.2 in those takes
AHEAD_CHANCE = 0.45  # that a glance aside is followed by one ahead (tuned)
DOWN_CHANCE = 0.24  # that a glance goes to the ground, as 3 of 12 do in those takes
DOWN_NODS = np.radians([14, 36])  # by how much the head then nods
LEVEL_NODS = np.radians([-9, 7])  # the same for any other glance
LAST_GLANCE = 0.35  # the factor on the last glance, from which the next motion starts (tuned)
FOLLOWING = 0.12, 0.42  # the trunk's share of a glance; it is 0.1 in 113_21, 0.2 in 139_02 and 0.7 in 137_28
TRUNK_DELAY = 0.12  # seconds in an adult after the head at which the trunk sets out
TRUNK_LAG = 1.6  # the trunk takes this many times as long; in all it is 0.2 to 0.5 s behind in 139_02 and 137_28
TRUNK_TURN = table({"spine_turn": 0.35, "hip_turn": 0.65})  # in the takes the hips turn nearly as the chest does
TRUNK_NOD = table({"spine_lean": 0.15})  # the trunk's share of a nod (tuned)
TILT_WITH_TURN = 0.2  # radians by which the head tilts for each radian that it turns, either way (tuned)
WIDEST_GLANCES = np.radians([(nod, 5 * side, turn * side) for nod, turn in ((-9, 50), (36, 30)) for side in (-1, 1)])
ROOM_SHARES = np.array([1.0, 0.6, 0.3, 0.12])  # of those nods, tilts and turns, which are tried for room (tuned)

TURN_SHARES = table({"head_turn": 0.58, "spine_turn": 0.29, "hip_turn": 0.13})  # of a look at a target (tuned)
NOD_SHARES = table({"head_nod": 0.85, "spine_lean": 0.15})  # the same for a look up or down (tuned)
FOLLOWING_TIME = 0.3  # seconds in an adult by which the trunk is behind a head that tracks something
MAX_LOOK_ANGLE = np.radians(100)  # radians that people turn to look without moving their feet (tuned)
MAX_EYE_ANGLE = np.radians(45)  # radians that the eyes turn from the head's direction (tuned)
HEAD_AXES = table({"head_turn": 1, "head_nod": 1}) > 0


class TargetBehind(PlanError):
    """A refusal because the gaze target cannot be seen without turning round."""


@dataclass(frozen=True, eq=False)
class GazeTarget:
    """Something to look at, which may move."""

    points: Floats  # (keys, 3) in the world; the last row holds for any later keys
    in_words: str  # the name for messages


def draw_glances(clock: IdleClock) -> Floats:
    """Return what glancing about adds to the coordinates on each key."""
    rng, mood = clock.rng, clock.mood
    rows = [(0.0, 1.0, 0.0, 0.0)]  # the start, the seconds, the turn and the nod of each glance
    time, side = rng.uniform(0, 0.7), rng.choice([-1, 1])
    while time + GLANCE_TIME * TRUNK_LAG + TRUNK_DELAY < clock.duration:
        is_ahead = abs(rows[-1][2]) > GLANCE_TURNS[0] and rng.random() < AHEAD_CHANCE * (1 - 0.8 * mood.wary)
        is_down = rng.random() < DOWN_CHANCE * (1 + mood.weary - 0.7 * mood.wary - 0.6 * mood.lively)
        side *= -1 if rng.random() < 0.6 + 0.3 * mood.wary else 1
        turn = side * rng.uniform(*GLANCE_TURNS) * (1 + 0.45 * mood.wary - 0.35 * mood.weary)
        turn *= 0.15 if is_ahead else 0.6 if is_down else 1
        nod = rng.uniform(*DOWN_NODS) * (1 - 0.4 * mood.weary) if is_down else rng.uniform(*LEVEL_NODS)
        seconds = GLANCE_TIME + GLANCE_TIME_PER_RADIAN * np.hypot(turn - rows[-1][2], nod - rows[-1][3])
        seconds *= (1 + 0.6 * mood.weary) * rng.uniform(0.9, 1.3)
        rows.append((time, seconds, turn, nod))
        time += seconds + rng.gamma(2, GLANCE_HOLD * mood.patience * (1 - 0.55 * mood.wary) / 2)
    starts, seconds = np.array(rows).T[:2]
    looks = np.array(rows)[:, 2:]
    # A glance that there is no time for is made smaller, and not quicker.
    room = np.minimum((clock.duration - starts) / seconds, 1)
    looks[-1] = looks[max(len(looks) - 2, 0)] * (1 - room[-1] ** 2) + looks[-1] * room[-1] ** 2 * LAST_GLANCE
    turns, nods = clock.levels(starts, seconds * room, looks, GLANCE_HASTE).T
    shares = np.column_stack([rng.uniform(*FOLLOWING, len(rows)) + 0.12 * mood.wary, np.ones(len(rows))])
    slower = np.minimum(seconds * TRUNK_LAG, np.maximum(clock.duration - starts - TRUNK_DELAY, clock.interval))
    trunk_turns, trunk_nods = clock.levels(starts + TRUNK_DELAY, slower, looks * shares).T
    offsets = np.outer(trunk_turns, TRUNK_TURN) + np.outer(trunk_nods, TRUNK_NOD)
    offsets[:, INDEX["head_turn"]] = turns - trunk_turns
    offsets[:, INDEX["head_nod"]] = nods - trunk_nods * TRUNK_NOD.sum()
    offsets[:, INDEX["head_tilt"]] = turns * rng.uniform(-TILT_WITH_TURN, TILT_WITH_TURN)
    return offsets


def head_room(space: BodySpace) -> float:
    """Return the share of a glance that is free of whatever is beside the head, such as a shield or a wall."""
    q = np.tile(space.start, (len(ROOM_SHARES), len(WIDEST_GLANCES), 1))
    q[..., indices(HEAD)] += np.multiply.outer(ROOM_SHARES, WIDEST_GLANCES)
    near = space.proximities(space.frames(space.coordinates.clamp(q)), 0.0, 0.0)
    return float(np.delete(ROOM_SHARES, near.pose[near.gap < near.required_gap - SLACK * space.size]).max(initial=0))


def turning_time(space: BodySpace, gaze_target: GazeTarget) -> float:
    """Return the seconds in an adult that the head takes to turn to a target. Refuse a target behind the character."""
    turn, nod = _gaze_errors(space, space.start[None], gaze_target.points[:1], 0.0)
    offset = gaze_target.points[0] - space.start_frames[0, :, 3]
    if abs(wrapped(yaw_of(offset) - yaw_of(-space.stance.heading[:, 1]))) > MAX_LOOK_ANGLE:
        raise TargetBehind(
            "out_of_reach",
            f"The character has its back to {gaze_target.in_words}. Turn it first.",
            gaze_target.points[0],
        )
    return float(0.4 + 0.3 * np.hypot(turn[0], nod[0]))


def looking(
    space: BodySpace, clock: IdleClock, q: Floats, gaze_target: GazeTarget, turning: float, is_cramped: bool
) -> Floats:
    """Return postures that begin as `q` does, and turn to a target and watch it.

    The head arrives after `turning` seconds in an adult, and turns back on the neck as the trunk catches up. If
    `is_cramped`, only the head turns.
    """
    points = gaze_target.points[np.minimum(np.arange(len(q)), len(gaze_target.points) - 1)]
    turns, nods = (shares * (HEAD_AXES | (not is_cramped)) for shares in (TURN_SHARES, NOD_SHARES))
    aimed = q * ~(table({"head_turn": 1}) > 0)
    for _ in range(5):
        turn, nod = _gaze_errors(space, aimed, points, EYES_SHARE)
        aimed = space.coordinates.clamp(aimed + np.outer(turn, turns) + np.outer(nod, nods))
    turn, nod = _gaze_errors(space, aimed[:1], points[:1], 0.0)
    if np.hypot(turn * np.cos(nod), nod)[0] > MAX_EYE_ANGLE:
        raise TargetBehind(
            "out_of_reach", f"The head cannot turn as far as {gaze_target.in_words}. Stand further off.", points[0]
        )
    # What passes behind the back would whip the head from one shoulder to the other.
    most = timing.UNHURRIED_ANGULAR_SPEED / 2 * clock.interval
    for key in range(1, len(aimed)):
        change = aimed[key] - aimed[key - 1]
        aimed[key] = aimed[key - 1] + change / max(1, abs(change @ (turns > 0)) / most)
    wanted, keeps = (aimed - q) * ~HEAD_AXES, FOLLOWING_TIME / (FOLLOWING_TIME + clock.interval)
    trunk = wanted[0] + lfilter([1 - keeps], [1, -keeps], wanted - wanted[0], axis=0)
    delay = min(TRUNK_DELAY, clock.duration - turning)
    trunk *= clock.rise(delay, min(TRUNK_LAG * turning, clock.duration - delay))[:, None]
    head = (aimed - q) * HEAD_AXES
    head[:, INDEX["head_turn"]] += (wanted - trunk) @ (turns > 0)
    head[:, INDEX["head_nod"]] += (wanted - trunk) @ (nods > 0)
    return space.coordinates.clamp(q + trunk + clock.rise(0, turning)[:, None] * head)


def _gaze_errors(space: BodySpace, q: Floats, points: Floats, eyes_share: float) -> tuple[Floats, Floats]:
    """Return the radians by which the head must still turn and nod to look at some points."""
    frames = space.frames(q)
    skeleton = space.body.skeleton
    head = frames[:, skeleton.index["head"]]
    chest = frames[:, (skeleton.named("spine") or [0])[-1]]
    direction = unit(points - head[..., 3] - 0.07 * space.size * head[..., 2])
    ahead = -head[..., 1]
    facing = yaw_of(-space.stance.heading[:, 1])
    chest_yaw = yaw_of(-chest[..., 1])
    wanted = wrapped(yaw_of(direction) - facing)
    wanted -= eyes_share * (wanted - wrapped(chest_yaw - facing))
    pitches = arcsin(np.clip([ahead[:, 2], direction[:, 2]], -1, 1))
    return wanted - wrapped(yaw_of(ahead) - facing), pitches[0] - (1 - eyes_share) * pitches[1]
