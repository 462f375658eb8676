"""Turn a jagged valid path into the movement that a person would make along it.

The optimiser lowers the jerk of the joints and of the busy wrists, which straightens the hand's path and gives it a
bell-shaped speed, and the head's lag behind a look that leads the hand.
"""

from collections.abc import Callable, Collection

import numpy as np

from ..arrays import Floats
from ..body import linearise
from ..body.coordinates import CLAVICLE, INDEX, LEGWORK, indices, table
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry.rotations import angle_between, unit
from ..progress import Progress
from ..repeatable import power
from ..search.space import edge_lengths
from .optimiser import Objective, optimise, spline_through
from .timing import minimum_jerk

Curve = Callable[[Floats], Floats]
"""A function from (n,) shares of a movement's time, between 0 and 1, to (n, dimensions) postures."""

# The weight that holds each coordinate near a straight change from start to goal (tuned).
TRACKING_WEIGHTS = {
    "shift_left": 1.5,
    "shift_back": 1.5,
    "knee": 0.8,
    "hip_lean": 1.1,
    "hip_turn": 1.0,
    "spine_lean": 1.0,
    "spine_bend": 1.0,
    "spine_turn": 0.6,
    "head_nod": 0.15,
    "head_tilt": 0.5,
    "head_turn": 0.15,
    "fade": 1.0,
    "clavicle_forward": 1.0,
    "clavicle_down": 1.0,
    "shoulder_twist": 0.15,
    "elbow": 0.5,
    "forearm_twist": 0.3,
    "wrist_side": 0.7,
    "wrist_bend": 0.45,
    "fingers": 1.0,
    "hip_tilt": 1.5,
    "heel": 0.7,
    "knee_out": 0.7,
}
# What is added to those weights for an arm that has no goal (tuned).
IDLE_TRACKING_WEIGHTS = {"shoulder_forward": 0.4, "shoulder_down": 0.4, "shoulder_twist": 0.2}
# The coordinates that move little skin, and those that do so in an arm that has no goal.
MINOR = ("fade", "fingers", "head_tilt")
MINOR_WHEN_IDLE = (*CLAVICLE, "shoulder_twist", "forearm_twist", "wrist_side", "wrist_bend")
MIN_LEGWORK = 0.25  # radians that a heel or a knee's swivel must change along a path to be optimised too (tuned)
# The share of the time by which a coordinate is ahead on the way down, and behind on the way up, in captured stoops.
LEADS_IN_A_CROUCH = {"hip_lean": 0.08, "spine_lean": 0.08, "knee": -0.04, "heel": -0.15}
FULL_CROUCH = np.radians(70)  # the change of the knees from which those leads apply in full (tuned)
# By which an elbow is asked to be more bent half way, as a hand falls and as it rises. The wish for a straight path
# takes some of it away, and leaves about what CMU's take 15_06 has.
ELBOW_FOLDS = np.radians([38, 55])
FULL_SWING = np.radians(60)  # the swing of the line from shoulder to wrist from which that applies in full (tuned)
LOOK_TIME = 0.5  # the share of the time in which the head completes its look (tuned)
FULL_STRAIGHTENING = np.radians(25)  # of the pelvis; in such a rise the head comes up no sooner than the back (tuned)
STRAIGHT_SAMPLES = 19  # samples of a path that is one straight line (tuned)
BASE_SAMPLES = 12  # samples of any other path, before those for its length (tuned)
SAMPLES_PER_LENGTH = 9  # further samples for each unit of length in the space's metric (tuned)
MIN_SAMPLES = 22  # of such a path (tuned)
MAX_SAMPLES = 40  # of such a path (tuned)


def smooth(space: BodySpace, path: Floats, busy: Collection[str], effort: int, progress: Progress) -> Curve:
    """Return a smooth curve between a path's ends, at rest at both. `busy` are the sides whose hands have goals.

    With an `effort` of 0, the coordinates that move little skin are not optimised and go straight to their goals,
    which is twice as fast and nearly always enough. Verify the result.
    """
    arc_lengths = np.concatenate([[0], np.cumsum(edge_lengths(space, path) + 1e-12)])
    by_length = BASE_SAMPLES + SAMPLES_PER_LENGTH * arc_lengths[-1]
    times = np.linspace(0, 1, STRAIGHT_SAMPLES if len(path) == 2 else int(np.clip(by_length, MIN_SAMPLES, MAX_SAMPLES)))
    samples = np.column_stack(
        [np.interp(minimum_jerk(times) * arc_lengths[-1], arc_lengths, column) for column in path.T]
    )
    free = linearise.free_coordinates(space, with_legwork=np.ptp(path[:, indices(LEGWORK)], axis=0).max() > MIN_LEGWORK)
    index = space.body.skeleton.index
    straight = _unhindered(space, path[0], path[-1], busy, times)
    if not effort:
        minor = table(dict.fromkeys(MINOR, 1)) + sum(
            table(dict.fromkeys(MINOR_WHEN_IDLE, 1), side) for side in SIDES if side not in busy
        )
        samples = space.coordinates.clamp(np.where(minor, straight, samples))
        free = free[minor[free] == 0]
    weights = table(TRACKING_WEIGHTS) + sum(table(IDLE_TRACKING_WEIGHTS, side) for side in SIDES if side not in busy)
    straightening = path[0, INDEX["hip_lean"]] - path[-1, INDEX["hip_lean"]]
    look_time = np.interp(straightening, (0, FULL_STRAIGHTENING), (LOOK_TIME, 1))
    first, last = -space.frames(path[[0, -1]])[:, index["head"], :, 1]
    looks = unit(first + np.outer(minimum_jerk(times / look_time), last - first))
    here, there = space.balance.centre(space.frames(path[[0, -1]]))
    centres = here + np.outer(minimum_jerk(times), there - here) if len(space.balance.support) else None
    objective = Objective(free, straight, weights, [index[f"hand.{side}"] for side in busy], looks, False, centres)
    spline = spline_through(optimise(space, samples, objective, effort, progress))
    return lambda shares: space.coordinates.clamp(spline(shares))


def _unhindered(space: BodySpace, start: Floats, end: Floats, busy: Collection[str], times: Floats) -> Floats:
    """Return the postures through which a person would go if nothing were in the way, at some shares of the time.

    The back bends before the knees do, and straightens after them. A busy elbow folds on the way, so that the hand
    passes near the body and does not swing out on a straight arm.
    """
    change, midway = end - start, 4 * times * (1 - times)
    leads = np.clip(change[INDEX["knee"]] / FULL_CROUCH, -1, 1) * table(LEADS_IN_A_CROUCH)
    postures = start + minimum_jerk(times[:, None] + np.outer(midway, leads)) * change
    ends, index = space.frames(np.array([start, end]))[..., 3], space.body.skeleton.index
    for side in busy:
        arms = ends[:, index[f"hand.{side}"]] - ends[:, index[f"upper_arm.{side}"]]
        swing = min(float(angle_between(*arms)) / FULL_SWING, 1) * (space.body.load_in(side) is None)
        postures[:, INDEX[f"elbow.{side}"]] += ELBOW_FOLDS[int(arms[1, 2] > arms[0, 2])] * swing * power(midway, 3)
    return space.coordinates.clamp(postures)
