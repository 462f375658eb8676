"""Tell when no place on a character's floor would bring a spot within reach of its hand."""

import numpy as np

from ..arrays import Floats
from ..errors import Infeasible
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.world import Scenery
from ..geometry.yaws import left_of

HIGHEST = 2.1  # metres in an adult, that a hand gets over the floor (tuned)
FURTHEST = 0.85  # metres in an adult, that a hand gets from where the feet are (tuned)
SOUGHT = 3.0  # metres in an adult, within which a place to stand is sought (tuned)
ONE_FLOOR = 0.25  # metres in an adult, by which the level of one floor varies (tuned)


def out_of_range(scenery: Scenery, spot: Floats, feet: Floats, size: float, what: str) -> Infeasible | None:
    """Return the refusal for a spot that is too high over the character's floor, or too far in from its edge."""
    radii, height = size * np.arange(0.25, SOUGHT, 0.1), float(spot[2] - feet[2])
    starts = spot + radii[:, None, None] * left_of(np.arange(24) * np.pi / 12) + ONE_FLOOR * size * Z
    hits = queries.first_crossing(scenery.tree, starts, starts * (1, 1, 0) + (feet[2] - ONE_FLOOR * size) * Z)
    levels = np.where(hits.found, hits.point[:, 2], np.inf).reshape(starts.shape[:2])
    is_floor = np.abs(levels - feet[2]) < ONE_FLOOR * size
    if height < ONE_FLOOR * size or not is_floor.any():
        return None
    nearest = float(radii[is_floor.any(axis=1).argmax()])
    if height > HIGHEST * size and nearest < FURTHEST * size:
        text = f"is {height:.2f} m above the floor, and the hand reaches about {HIGHEST * size:.1f} m. Move it lower"
    elif (
        nearest > FURTHEST * size
        and (np.abs(levels - spot[2])[radii < nearest - 0.1] < 2 * ONE_FLOOR * size).mean() > 0.9
    ):
        text = f"is {nearest:.1f} m from the nearest floor to stand on. Move it nearer to the edge"
    else:
        return None
    return Infeasible("out_of_reach", f"{what} {text}.", spot)
