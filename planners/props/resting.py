"""Tell whether one thing lies on or in others, so that it would go along if they were lifted."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..body.solid import Solid
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.world import Obstacle, Scenery

# Metres. The first two allow for things that were placed by eye.
AFLOAT = 0.01  # by which a thing may float above what bears it
SUNK = 0.02  # by which it may be sunk into that
TOUCHING = 0.002  # within which a contact is as close as the closest, and so bears weight too
OVERHANG = 0.01  # by which its centre may lie outside its contacts


def rests_on(thing: Solid, bearers: Sequence[Obstacle], others: Sequence[Obstacle]) -> bool:
    """Return whether a solid, whose frame is the world's, is borne by some obstacles and by none of some others.

    What touches nothing counts as borne if it is inside the bearers' convex hull, as fruit that floats in a bowl is.
    """
    low, high = thing.mesh.bounds
    points = thing.points
    underside = points[~queries.first_crossing(thing.tree, points - 1e-4 * Z, points - (high - low)[2] * Z).found]
    region = np.array([low - SUNK, high + SUNK])
    starts, ends = underside + min(SUNK, (high - low)[2] / 2 + TOUCHING) * Z, underside - AFLOAT * Z
    own, foreign = (
        np.where(hits.found, underside[:, 2] - hits.point[:, 2], np.inf)
        for hits in (queries.first_crossing(Scenery(some, region).tree, starts, ends) for some in (bearers, others))
    )
    closest = max(own.min(initial=np.inf), 0.0) + TOUCHING
    if ((foreign < closest) & (foreign < own - 1e-5)).any():
        return False
    contacts, centre = underside[own < closest, :2], thing.centre
    if (
        len(contacts)
        and (abs(centre[:2].clip(contacts.min(axis=0), contacts.max(axis=0)) - centre[:2]) < OVERHANG).all()
    ):
        return True
    return _is_inside(centre, np.vstack([bearer.vertices() for bearer in bearers]))


def _is_inside(point: Floats, vertices: Floats) -> bool:
    planes = ConvexHull(np.vstack([vertices, vertices[:1].repeat(4, axis=0)]), qhull_options="QJ").equations
    return bool((planes @ np.append(point, 1) < 0).all())
