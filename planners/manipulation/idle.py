"""Stand and stay alive: breathe, shift the weight, glance about, or watch something."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..body import load, sampling
from ..body.comfort import EYES_SHARE
from ..body.coordinates import INDEX, table
from ..body.kinematics import ANGLES, pose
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

# Radians, and metres in an adult. They were tuned by eye.
BREATH = {"spine_lean": -0.022, "head_nod": 0.016, "clavicle_down": -0.03, "shoulder_down": 0.022}
ON_ONE_LEG = {"shift_left": 0.035, "hip_turn": 0.04, "spine_turn": -0.025, "spine_bend": 0.085, "head_tilt": -0.02}
HIP_DROP = -0.055  # of the pelvis, away from the leg that bears the weight
SWAY, GLANCE = {"shift_back": 0.007, "elbow": 0.04}, {"head_turn": 0.2, "spine_turn": 0.03}
BREATHING, FADING = 3.8, 0.6  # seconds for a breath, and in which it all dies away at the end
LIVELINESS = (1.0, 0.35, 0.1, 0.0)  # tried in turn
AT_ITS_SIDE = 0.3  # metres in an adult: a hand that is further from where it would hang is doing something

TURNING = {"head_turn": 0.58, "spine_turn": 0.29, "hip_turn": 0.13}  # shares of a look
NODDING = {"head_nod": 0.85, "spine_lean": 0.15}
TRUNK_LAG = 1.35  # times as long as the head takes
WIDEST_LOOK = np.radians(100)  # that people take without moving their feet
OUT_OF_SIGHT = np.radians(45)  # from the head's direction, which is as far as eyes turn


class TargetBehind(PlanError):
    """What is to be looked at cannot be seen without turning round."""


@dataclass(frozen=True, eq=False)
class GazeTarget:
    points: Floats  # (keys, 3), of which the last holds
    in_words: str


def plan_idle(
    planning_scene: PlanningScene, keys: int, sight: GazeTarget | None, seed: int, progress: Progress
) -> Motion:
    """A verified motion of some keys on the spot. It ends in the start pose, but for where it looks.

    With a sight, the time that it takes to turn the head comes on top.
    """
    progress.enter("Standing", 0.2)
    space, skeleton = starting_space(planning_scene, progress), planning_scene.body.skeleton
    turning = _turning_time(space, sight) if sight else 0.0
    times = np.arange(keys + round(turning / planning_scene.interval) + 1) * planning_scene.interval
    # People who stand side by side must not breathe as one.
    rng = np.random.default_rng([seed, zlib.crc32((space.start_frames[0, :, 3].round(2) + 0.0).tobytes())])
    life, weight = _life(space, times, rng, sight is None)
    for share in LIVELINESS:
        q = space.coordinates.clamp(space.start + share * life)
        q = _looking(space, q, sight, times / turning, share < LIVELINESS[1]) if sight else q
        channels = space.coordinates.channels(_with_busy_hands_kept(space, q, sight is None or share < 1))
        channels[:, ANGLES + 1] += share * HIP_DROP * weight
        channels += planning_scene.momentum(space, times)
        frames = load.closed(skeleton, space.body.loads, pose(space.stance.linkage, channels))
        motion = Motion(frames, skeleton.parents, planning_scene.interval)
        progress.enter("Checking", 0.6)
        if (hit := first_collision(space, planning_scene.world, motion, progress)) is None:
            return replace(motion, frames=planning_scene.eased_in(frames))
        if any(mover.name == hit.obstacle for mover in planning_scene.world.movers) and hit.time > 2 * FADING:
            break
    assert hit is not None
    raise PlanError(
        "no_route",
        f"{hit.time:.1f} s after the start {hit.in_words}. Stand somewhere else, or exclude that object.",
        hit.where,
    )


def _life(space: BodySpace, times: Floats, rng: np.random.Generator, may_glance: bool) -> tuple[Floats, Floats]:
    """What is added to the coordinates at each time, and how far the weight is on the left leg, from -1 to 1."""
    period = BREATHING * space.size**0.5 * rng.uniform(0.85, 1.15)
    fade = timing.minimum_jerk((times[-1] - times) / FADING)
    breath = fade * (1 - np.cos(2 * np.pi * times / period + 0.3 * np.sin(times / 2.3))) / 2
    weight = _wandering(times, rng, 1.5, (1.5, 4.5)) * (not space.allowed_contacts.planted[0])
    sway = _wandering(times, rng, 1.3, (0.0, 0.5)) * (not space.allowed_contacts.planted[0])
    glance = _wandering(times, rng, 0.7, (1.2, 4.0)) * may_glance
    moves = np.array([table(part) for part in (BREATH, ON_ONE_LEG, SWAY, GLANCE)])
    moves[:, [INDEX["shift_left"], INDEX["shift_back"]]] *= space.size
    return np.column_stack([breath, weight, sway, glance]) @ moves, weight


def _wandering(times: Floats, rng: np.random.Generator, moving: float, resting: tuple[float, float]) -> Floats:
    """A value within ±1 that rests, moves to the other side and rests again. It begins and ends at 0."""
    found, level, side, time = np.zeros(len(times)), 0.0, rng.choice([-1, 1]), rng.uniform(0, 0.3) * resting[0]
    while time + 2 * moving <= times[-1]:
        change = side * rng.uniform(0.5, 1) - level
        found += change * timing.minimum_jerk((times - time) / moving)
        level, side, time = level + change, -side, time + moving + rng.uniform(*resting)
    return found - level * timing.minimum_jerk(1 - (times[-1] - times) / moving)


def _with_busy_hands_kept(space: BodySpace, q: Floats, keeps_empty_ones: bool) -> Floats:
    """A hand that touches something stays on it, and one that holds something keeps it level."""
    index, hands = space.body.skeleton.index, {}
    hanging = space.frames(space.coordinates.clamp(sampling.AT_EASE))
    for side in SIDES:
        own = space.start_frames[index[f"hand.{side}"]]
        is_raised = length(own[:, 3] - hanging[index[f"hand.{side}"], :, 3]) > AT_ITS_SIDE * space.size
        if is_raised and keeps_empty_ones and not space.body.load_in(side):
            hands[side] = own
    if not hands and not space.body.loads:
        return q
    kept = sampling.with_hands_at(space, sampling.steadied(space, q), hands)
    return kept - (kept[0] - q[0])


def _misses(space: BodySpace, q: Floats, points: Floats, eyes_share: float) -> tuple[Floats, Floats]:
    """How much further the head must turn and nod to look at some points."""
    frames, skeleton = space.frames(q), space.body.skeleton
    head, chest = frames[:, skeleton.index["head"]], frames[:, (skeleton.named("spine") or [0])[-1]]
    sight = unit(points - head[..., 3] - 0.07 * space.size * head[..., 2])
    ahead, facing, squared = -head[..., 1], yaw_of(-space.stance.heading[:, 1]), yaw_of(-chest[..., 1])
    wanted = wrapped(yaw_of(sight) - facing)
    wanted -= eyes_share * (wanted - wrapped(squared - facing))
    pitches = arcsin(np.clip([ahead[:, 2], sight[:, 2]], -1, 1))
    return wanted - wrapped(yaw_of(ahead) - facing), pitches[0] - (1 - eyes_share) * pitches[1]


def _turning_time(space: BodySpace, sight: GazeTarget) -> float:
    turn, nod = _misses(space, space.start[None], sight.points[:1], 0.0)
    offset = sight.points[0] - space.start_frames[0, :, 3]
    if abs(wrapped(yaw_of(offset) - yaw_of(-space.stance.heading[:, 1]))) > WIDEST_LOOK:
        raise TargetBehind(
            "out_of_reach", f"The character has its back to {sight.in_words}. Turn it first.", sight.points[0]
        )
    return float(space.size**0.5 * (0.4 + 0.3 * np.hypot(turn[0], nod[0])))


def _looking(space: BodySpace, q: Floats, sight: GazeTarget, shares: Floats, is_cramped: bool) -> Floats:
    """The head leads and the trunk follows. `shares` are of the time that the head takes to get there."""
    points = sight.points[np.minimum(np.arange(len(q)), len(sight.points) - 1)]
    is_head = table({"head_turn": 1, "head_nod": 1}) > 0
    turning, nodding = (table(part) * (is_head | (not is_cramped)) for part in (TURNING, NODDING))
    aimed = q + turning.astype(bool) * np.where(is_head, -q, 0)
    for _ in range(5):
        turn, nod = _misses(space, aimed, points, EYES_SHARE)
        aimed = space.coordinates.clamp(aimed + np.outer(turn, turning) + np.outer(nod, nodding))
    turn, nod = _misses(space, aimed[:1], points[:1], 0.0)
    if np.hypot(turn * np.cos(nod), nod)[0] > OUT_OF_SIGHT:
        raise TargetBehind(
            "out_of_reach", f"The head cannot turn as far as {sight.in_words}. Stand further off.", points[0]
        )
    # What passes behind the back would whip the head from one shoulder to the other.
    most = timing.unhurried(space.size).spin / 2 * (shares[1] * _turning_time(space, sight))
    for key in range(1, len(aimed)):
        change = aimed[key] - aimed[key - 1]
        aimed[key] = aimed[key - 1] + change / max(1, abs(change @ turning.astype(bool)) / most)
    lag = min(TRUNK_LAG, shares[-1])
    return q + timing.minimum_jerk(shares[:, None] / np.where(is_head, 1, lag)) * (aimed - q)
