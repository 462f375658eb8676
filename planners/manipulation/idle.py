"""Plan an idle motion on the spot: breathe, shift the weight, glance about, or watch something."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body import load, sampling
from ..body.coordinates import INDEX, table
from ..body.kinematics import pose
from ..body.posture_cost import EYES_SHARE
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry.rotations import length, unit
from ..geometry.yaws import wrapped, yaw_of
from ..motion import timing
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from ..repeatable import arcsin
from .planning_scene import PlanningScene, starting_space

# Radians that a full breath adds (tuned).
BREATH = {"spine_lean": -0.022, "head_nod": 0.016, "clavicle_down": -0.03, "shoulder_down": 0.022}
# Radians, and metres in an adult for the shift, with the weight on the left leg (tuned).
ON_ONE_LEG = {
    "shift_left": 0.035,
    "hip_turn": 0.04,
    "spine_turn": -0.025,
    "spine_bend": 0.085,
    "head_tilt": -0.02,
    "hip_tilt": -0.055,
}
SWAY = {"shift_back": 0.007, "elbow": 0.04}  # metres in an adult and radians at the extreme of a sway (tuned)
GLANCE = {"head_turn": 0.2, "spine_turn": 0.03}  # radians at the extreme of a glance (tuned)
BREATH_PERIOD = 3.8  # seconds in an adult (tuned)
FADE_OUT_TIME = 0.6  # seconds in which breathing dies away at the end (tuned)
AMPLITUDES = (1.0, 0.35, 0.1, 0.0)  # factors on the idle motion, tried in turn until one hits nothing (tuned)
# Metres in an adult; a hand that is further from where it would hang is doing something (tuned).
HANGING_TOLERANCE = 0.3

# Each coordinate's share of a look to the side (tuned).
TURN_SHARES = {"head_turn": 0.58, "spine_turn": 0.29, "hip_turn": 0.13}
NOD_SHARES = {"head_nod": 0.85, "spine_lean": 0.15}  # each coordinate's share of a look up or down (tuned)
TRUNK_LAG = 1.35  # the trunk takes this many times as long to turn as the head (tuned)
MAX_LOOK_ANGLE = np.radians(100)  # radians that people turn to look without moving their feet (tuned)
MAX_EYE_ANGLE = np.radians(45)  # radians that the eyes turn from the head's direction (tuned)


class TargetBehind(PlanError):
    """A refusal because the gaze target cannot be seen without turning round."""


@dataclass(frozen=True, eq=False)
class GazeTarget:
    """Something to look at, which may move."""

    points: Floats  # (keys, 3) in the world; the last row holds for any later keys
    in_words: str  # the name for messages


def plan_idle(
    planning_scene: PlanningScene, keys: int, gaze_target: GazeTarget | None, seed: int, progress: Progress
) -> Motion:
    """Return a verified idle motion of `keys` keys, which ends in the start pose apart from where it looks.

    With a gaze target, the time that the head takes to turn is added.
    """
    progress.enter("Standing", 0.2)
    space = starting_space(planning_scene, progress)
    skeleton = planning_scene.body.skeleton
    turning = _turning_time(space, gaze_target) if gaze_target else 0.0
    times = np.arange(keys + round(turning / planning_scene.interval) + 1) * planning_scene.interval
    # People who stand side by side must not breathe as one.
    rng = np.random.default_rng([seed, zlib.crc32((space.start_frames[0, :, 3].round(2) + 0.0).tobytes())])
    offsets = _idle_offsets(space, times, rng, gaze_target is None)
    for share in AMPLITUDES:
        q = space.coordinates.clamp(space.start + share * offsets)
        q = _looking(space, q, gaze_target, times / turning, share < AMPLITUDES[1]) if gaze_target else q
        channels = space.coordinates.channels(_with_busy_hands_kept(space, q, gaze_target is None or share < 1))
        channels += planning_scene.momentum(space, times)
        frames = load.with_closed_chains(skeleton, space.body.loads, pose(space.stance.linkage, channels))
        motion = Motion(frames, skeleton.parents, planning_scene.interval)
        progress.enter("Checking", 0.6)
        if (hit := first_collision(space, planning_scene.world, motion, progress)) is None:
            return replace(motion, frames=planning_scene.eased_in(frames))
        if any(mover.name == hit.obstacle for mover in planning_scene.world.movers) and hit.time > 2 * FADE_OUT_TIME:
            break
    assert hit is not None
    raise PlanError(
        "no_route",
        f"{hit.time:.1f} s after the start {hit.in_words}. Stand somewhere else, or exclude that object.",
        hit.where,
    )


def _idle_offsets(space: BodySpace, times: Floats, rng: np.random.Generator, may_glance: bool) -> Floats:
    """Return what is added to the coordinates at each time."""
    period = BREATH_PERIOD * space.size**0.5 * rng.uniform(0.85, 1.15)
    fade = timing.minimum_jerk((times[-1] - times) / FADE_OUT_TIME)
    breath = fade * (1 - np.cos(2 * np.pi * times / period + 0.3 * np.sin(times / 2.3))) / 2
    weight = _wandering(times, rng, 1.5, (1.5, 4.5)) * (not space.is_seated)
    sway = _wandering(times, rng, 1.3, (0.0, 0.5)) * (not space.is_seated)
    glance = _wandering(times, rng, 0.7, (1.2, 4.0)) * may_glance
    moves = np.array([table(part) for part in (BREATH, ON_ONE_LEG, SWAY, GLANCE)])
    moves[:, [INDEX["shift_left"], INDEX["shift_back"]]] *= space.size
    return np.column_stack([breath, weight, sway, glance]) @ moves


def _wandering(times: Floats, rng: np.random.Generator, moving: float, resting: tuple[float, float]) -> Floats:
    """Return a random signal within ±1 that rests, moves to the other side and rests again. It begins and ends at 0.

    Each move takes `moving` seconds, and `resting` is the range of seconds for a rest.
    """
    found = np.zeros(len(times))
    level = 0.0
    side = rng.choice([-1, 1])
    time = rng.uniform(0, 0.3) * resting[0]
    while time + 2 * moving <= times[-1]:
        change = side * rng.uniform(0.5, 1) - level
        found += change * timing.minimum_jerk((times - time) / moving)
        level = level + change
        side = -side
        time = time + moving + rng.uniform(*resting)
    return found - level * timing.minimum_jerk(1 - (times[-1] - times) / moving)


def _with_busy_hands_kept(space: BodySpace, q: Floats, keeps_empty_ones: bool) -> Floats:
    """Return postures in which held props stay level, and raised empty hands stay put if `keeps_empty_ones`."""
    index = space.body.skeleton.index
    hands = {}
    hanging = space.frames(space.coordinates.clamp(sampling.RELAXED_POSTURE))
    for side in SIDES:
        own = space.start_frames[index[f"hand.{side}"]]
        is_raised = length(own[:, 3] - hanging[index[f"hand.{side}"], :, 3]) > HANGING_TOLERANCE * space.size
        if is_raised and keeps_empty_ones and not space.body.load_in(side):
            hands[side] = own
    if not hands and not space.body.loads:
        return q
    kept = sampling.with_hands_at(space, sampling.with_loads_held(space, q), hands)
    return kept - (kept[0] - q[0])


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


def _turning_time(space: BodySpace, gaze_target: GazeTarget) -> float:
    """Return the seconds that the head takes to turn to a target. Refuse a target behind the character."""
    turn, nod = _gaze_errors(space, space.start[None], gaze_target.points[:1], 0.0)
    offset = gaze_target.points[0] - space.start_frames[0, :, 3]
    if abs(wrapped(yaw_of(offset) - yaw_of(-space.stance.heading[:, 1]))) > MAX_LOOK_ANGLE:
        raise TargetBehind(
            "out_of_reach",
            f"The character has its back to {gaze_target.in_words}. Turn it first.",
            gaze_target.points[0],
        )
    return float(space.size**0.5 * (0.4 + 0.3 * np.hypot(turn[0], nod[0])))


def _looking(space: BodySpace, q: Floats, gaze_target: GazeTarget, shares: Floats, is_cramped: bool) -> Floats:
    """Return postures that turn to look at a target, with the head leading and the trunk following.

    `shares` is each key's time divided by the head's turning time. If `is_cramped`, only the head turns.
    """
    points = gaze_target.points[np.minimum(np.arange(len(q)), len(gaze_target.points) - 1)]
    is_head = table({"head_turn": 1, "head_nod": 1}) > 0
    turning, nodding = (table(part) * (is_head | (not is_cramped)) for part in (TURN_SHARES, NOD_SHARES))
    aimed = q + turning.astype(bool) * np.where(is_head, -q, 0)
    for _ in range(5):
        turn, nod = _gaze_errors(space, aimed, points, EYES_SHARE)
        aimed = space.coordinates.clamp(aimed + np.outer(turn, turning) + np.outer(nod, nodding))
    turn, nod = _gaze_errors(space, aimed[:1], points[:1], 0.0)
    if np.hypot(turn * np.cos(nod), nod)[0] > MAX_EYE_ANGLE:
        raise TargetBehind(
            "out_of_reach", f"The head cannot turn as far as {gaze_target.in_words}. Stand further off.", points[0]
        )
    # What passes behind the back would whip the head from one shoulder to the other.
    most = timing.unhurried(space.size).angular_speed / 2 * (shares[1] * _turning_time(space, gaze_target))
    for key in range(1, len(aimed)):
        change = aimed[key] - aimed[key - 1]
        aimed[key] = aimed[key - 1] + change / max(1, abs(change @ turning.astype(bool)) / most)
    lag = min(TRUNK_LAG, shares[-1])
    return q + timing.minimum_jerk(shares[:, None] / np.where(is_head, 1, lag)) * (aimed - q)
