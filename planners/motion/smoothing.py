"""Turn a jagged valid path into the movement that a person would make along it.

The optimiser lowers the jerk of the joints and of the busy wrists, which straightens the hand's path and gives it a
bell-shaped speed, and the head's lag behind a look that leads the hand.
"""

from collections.abc import Callable, Collection

import numpy as np

from ..arrays import Floats
from ..body import linearise
from ..body.coordinates import CLAVICLE, table
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..geometry.rotations import unit
from ..progress import Progress
from ..search.space import edge_lengths
from .optimiser import Objective, optimise, through
from .timing import minimum_jerk

Curve = Callable[[Floats], Floats]
"""Configurations at shares of the time."""

# How firmly each coordinate keeps to an even change from start to goal.
STEADY = {
    "shift_left": 1.5,
    "shift_back": 1.5,
    "knee": 0.35,
    "hip_lean": 0.7,
    "hip_turn": 1.0,
    "spine_lean": 0.7,
}
STEADY |= {
    "spine_bend": 1.0,
    "spine_turn": 0.6,
    "head_nod": 0.15,
    "head_tilt": 0.5,
    "head_turn": 0.15,
    "fade": 1.0,
}
STEADY |= {"clavicle_forward": 1.0, "clavicle_down": 1.0, "shoulder_twist": 0.15, "forearm_twist": 0.3}
STEADY |= {"wrist_side": 0.7, "wrist_bend": 0.45, "fingers": 1.0}
STEADY_WHEN_IDLE = {"shoulder_forward": 0.4, "shoulder_down": 0.4, "shoulder_twist": 0.2, "elbow": 0.3}
MINOR = ("fade", "fingers", "head_tilt")
MINOR_WHEN_IDLE = (*CLAVICLE, "shoulder_twist", "forearm_twist", "wrist_side", "wrist_bend")
LOOK_TIME = 0.62  # the share of the time in which the head completes its look


def smooth(space: BodySpace, path: Floats, busy: Collection[str], effort: int, progress: Progress) -> Curve:
    """A curve between the path's ends, at rest at both. `busy` are the sides whose hands lead.

    With no `effort`, coordinates that move little skin just change evenly, which is twice as fast and nearly always
    enough. Verify the result.
    """
    marks = np.concatenate([[0], np.cumsum(edge_lengths(space, path) + 1e-12)])
    times = np.linspace(0, 1, 19 if len(path) == 2 else int(np.clip(12 + 9 * marks[-1], 22, 40)))
    samples = np.column_stack([np.interp(minimum_jerk(times) * marks[-1], marks, column) for column in path.T])
    free, index = linearise.free_coordinates(space), space.body.skeleton.index
    even = path[0] + np.outer(minimum_jerk(times), path[-1] - path[0])
    if not effort:
        minor = table(dict.fromkeys(MINOR, 1)) + sum(
            table(dict.fromkeys(MINOR_WHEN_IDLE, 1), side) for side in SIDES if side not in busy
        )
        samples, free = space.coordinates.clamp(np.where(minor, even, samples)), free[minor[free] == 0]
    steadiness = table(STEADY) + sum(table(STEADY_WHEN_IDLE, side) for side in SIDES if side not in busy)
    first, last = -space.frames(path[[0, -1]])[:, index["head"], :, 1]
    looks = unit(first + np.outer(minimum_jerk(times / LOOK_TIME), last - first))
    here, there = space.balance.centre(space.frames(path[[0, -1]]))
    centres = here + np.outer(minimum_jerk(times), there - here) if len(space.balance.support) else None
    style = Objective(free, even, steadiness, [index[f"hand.{side}"] for side in busy], looks, False, centres)
    spline = through(optimise(space, samples, style, effort, progress))
    return lambda shares: space.coordinates.clamp(spline(shares))
