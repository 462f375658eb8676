"""Tell whether one thing lies on or in others, so that it would go along if they were lifted."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..body.solid import Solid
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.world import Obstacle, Scenery

# The first two allow for things that were placed by eye.
ALLOWED_GAP = 0.01  # metres by which a thing may float above its support (tuned)
ALLOWED_SINKING = 0.02  # metres by which a thing may be sunk into its support (tuned)
CONTACT_TOLERANCE = 0.002  # metres within which a contact is as close as the closest, and so bears weight too (tuned)
ALLOWED_OVERHANG = 0.01  # metres by which a thing's centre may lie outside its contacts (tuned)


def rests_on(thing: Solid, bearers: Sequence[Obstacle], others: Sequence[Obstacle]) -> bool:
    """Tell whether a solid, whose frame is the world's, is supported by `bearers` and by none of `others`.

    A solid that touches nothing counts as supported if it is inside the bearers' convex hull, as fruit that floats in a
    bowl is.
    """
    low, high = thing.mesh.bounds
    points = thing.points
    underside = points[~queries.first_crossing(thing.tree, points - 1e-4 * Z, points - (high - low)[2] * Z).found]
    region = np.array([low - ALLOWED_SINKING, high + ALLOWED_SINKING])
    starts = underside + min(ALLOWED_SINKING, (high - low)[2] / 2 + CONTACT_TOLERANCE) * Z
    ends = underside - ALLOWED_GAP * Z
    own, foreign = (
        np.where(hits.found, underside[:, 2] - hits.point[:, 2], np.inf)
        for hits in (queries.first_crossing(Scenery(some, region).tree, starts, ends) for some in (bearers, others))
    )
    closest = max(own.min(initial=np.inf), 0.0) + CONTACT_TOLERANCE
    if ((foreign < closest) & (foreign < own - 1e-5)).any():
        return False
    contacts, centre = underside[own < closest, :2], thing.centre
    if (
        len(contacts)
        and (abs(centre[:2].clip(contacts.min(axis=0), contacts.max(axis=0)) - centre[:2]) < ALLOWED_OVERHANG).all()
    ):
        return True
    return _is_inside(centre, np.vstack([bearer.vertices() for bearer in bearers]))


def _is_inside(point: Floats, vertices: Floats) -> bool:
    """Tell whether a point is inside the convex hull of some vertices."""
    planes = ConvexHull(np.vstack([vertices, vertices[:1].repeat(4, axis=0)]), qhull_options="QJ").equations
    return bool((planes @ np.append(point, 1) < 0).all())
