"""Tell when no place on a character's floor would bring a point within reach of its hand."""

import numpy as np

from ..arrays import Floats
from ..errors import Infeasible
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..geometry.yaws import left_of

MAX_REACH_HEIGHT = 2.1  # metres in an adult that a hand gets above the floor (tuned)
MAX_REACH_DISTANCE = 0.85  # metres in an adult that a hand gets from where the feet are (tuned)
FLOOR_SEARCH_RADIUS = 3.0  # metres in an adult within which a place to stand is sought (tuned)
FLOOR_TOLERANCE = 0.25  # metres in an adult by which the level of one floor varies (tuned)


def out_of_range(scenery: Scenery, point: Floats, feet: Floats, size: float, what: str) -> Infeasible | None:
    """Return the refusal for a point that is too high above the floor, or too far in from its edge.

    Return None if neither is so. `feet` is a point on that floor, and `what` names the target in the message.
    """
    radii = size * np.arange(0.25, FLOOR_SEARCH_RADIUS, 0.1)
    height = float(point[2] - feet[2])
    starts = point + radii[:, None, None] * left_of(np.arange(24) * np.pi / 12) + FLOOR_TOLERANCE * size * Z
    hits = queries.first_crossing(scenery.tree, starts, starts * (1, 1, 0) + (feet[2] - FLOOR_TOLERANCE * size) * Z)
    levels = np.where(hits.found, hits.point[:, 2], np.inf).reshape(starts.shape[:2])
    is_floor = np.abs(levels - feet[2]) < FLOOR_TOLERANCE * size
    if height < FLOOR_TOLERANCE * size or not is_floor.any():
        return None
    nearest = float(radii[is_floor.any(axis=1).argmax()])
    if height > MAX_REACH_HEIGHT * size and nearest < MAX_REACH_DISTANCE * size:
        reach = MAX_REACH_HEIGHT * size
        text = f"is {height:.2f} m above the floor, and the hand reaches about {reach:.1f} m. Move it lower"
    elif (
        nearest > MAX_REACH_DISTANCE * size
        and (np.abs(levels - point[2])[radii < nearest - 0.1] < 2 * FLOOR_TOLERANCE * size).mean() > 0.9
    ):
        text = f"is {nearest:.1f} m from the nearest floor to stand on. Move it nearer to the edge"
    else:
        return None
    return Infeasible("out_of_reach", f"{what} {text}.", point)
