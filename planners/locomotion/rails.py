"""Find the handrails beside the stairs of a route, and lead the route along them.

Nothing needs to be marked. A rail is any unbroken top edge at about the height of the hips, so a parapet is one too.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats, runs
from ..body.manner import Manner
from ..body.roles import SIDES
from ..body.skeleton import MIRRORS
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.world import Scenery
from ..geometry.yaws import left_of, yaw_of
from ..motion.timing import minimum_jerk
from ..navigation.route import Route
from .walker import Walker

MIN_FRAILTY = 0.5  # the `Manner.frailty` from which a walker takes a rail (tuned)
SPACING = 0.07  # metres in an adult between the places along the route at which a rail is looked for (tuned)
SLOPE_SMOOTHING = 0.2  # metres in an adult over which treads and sway are smoothed into a ramp (tuned)
MIN_SLOPE = 0.25  # rise over run of a flight of stairs (tuned)
MIN_FLIGHT_RISE = 0.45  # metres in an adult, which is three risers (tuned)
OVERRUN = 0.35  # metres in an adult before and after a flight over which its rail is followed (tuned)
HEIGHTS = 0.62, 1.3  # metres in an adult over the ramp between which a rail's top may be (tuned)
OFFSETS = np.arange(0.2, 1.5, 0.01)  # metres in an adult beside the route at which it is looked for (tuned)
TOP_SAMPLES = 7  # of `OFFSETS`, from a rail's near edge on, among which its top is found (tuned)
MAX_ROUNDING = 0.045  # metres in an adult by which that top may be above the near edge (tuned)
TOP_FLATNESS = 0.004  # metres in an adult below the highest of those, within which others are the top too (tuned)
MAX_KINK = 0.035  # metres in an adult by which a rail may leave its line from one place to the next (tuned)
MIN_LENGTH = 0.7  # metres in an adult of a rail that is worth taking (tuned)
HAND_ROOM = 0.06  # metres in an adult over a rail at which the way to it must be free (tuned)
RAIL_DISTANCE = 0.17  # metres in an adult between a rail and the side of the body that holds it (tuned)
SWERVE_LENGTH = 1.4  # metres in an adult in which the route comes over to a rail, or leaves it (tuned)


@dataclass(frozen=True, eq=False)
class Rail:
    """The top edge of one handrail, in the direction of the walk."""

    side: str  # the hand that it is beside
    name: str  # the obstacle's
    points: Floats  # (n, 3)
    abreast: Floats  # (n,) the arc length of the route beside each point
    offsets: Floats  # (n,) metres from the route to each point, seen from above

    @cached_property
    def line(self) -> Route:
        """The rail as a curve that can be sampled by its own arc length."""
        return Route(self.points, 0.0, np.zeros(0, int))


def find_rails(scenery: Scenery, walker: Walker, route: Route) -> list[Rail]:
    """Return the rail that a walker would take on each flight of a route, which is none unless it spares itself."""
    body, size = walker.measures.body, walker.measures.size
    stiff = body.skeleton.stiff_joints
    sides = [side for side in SIDES if body.is_free(side) and body.skeleton.index[f"hand.{side}"] not in stiff]
    if Manner(walker.style).frailty < MIN_FRAILTY or np.ptp(route.points[:, 2]) < MIN_FLIGHT_RISE * size:
        return []
    arc_lengths = np.arange(0, route.length + SPACING * size, SPACING * size)
    points = gaussian_filter1d(route.at(arc_lengths)[0], SLOPE_SMOOTHING / SPACING, axis=0, mode="nearest")
    yaws = yaw_of(np.gradient(gaussian_filter1d(points, SLOPE_SMOOTHING / SPACING, axis=0, mode="nearest"), axis=0))
    is_steep = np.abs(np.gradient(points[:, 2], SPACING * size)) > MIN_SLOPE
    found = []
    for first, last in runs(maximum_filter1d(is_steep, 1 + 2 * round(OVERRUN / SPACING))):
        flight = slice(first, last + 1)
        if np.ptp(points[flight, 2]) > MIN_FLIGHT_RISE * size:
            both = (
                _rail_beside(scenery, side, size, points[flight], yaws[flight], arc_lengths[flight]) for side in sides
            )
            if rails := [rail for rail in both if rail]:
                found.append(max(rails, key=lambda rail: rail.line.length - float(rail.offsets.mean())))
    return found


def _rail_beside(scenery: Scenery, side: str, size: float, ramp: Floats, yaws: Floats, abreast: Floats) -> Rail | None:
    """Return the longest unbroken rail on one side of the (n, 3) points of a flight, if there is one."""
    outward = MIRRORS[side] * left_of(yaws)
    grid = ramp[:, None] + size * OFFSETS[:, None] * outward[:, None]
    hits = queries.first_crossing(scenery.tree, grid + HEIGHTS[1] * size * Z, grid + HEIGHTS[0] * size * Z)
    heights = np.where(hits.found, hits.point[:, 2], -np.inf).reshape(grid.shape[:2])
    rows = np.arange(len(ramp))[:, None]
    near = (np.isfinite(heights).argmax(axis=1)[:, None] + np.arange(TOP_SAMPLES)).clip(max=len(OFFSETS) - 1)
    section = heights[rows, near]
    section[section > section[:, :1] + MAX_ROUNDING * size] = -np.inf  # a post or a slab behind the rail
    tops = section.max(axis=1)
    is_top = section >= tops[:, None] - TOP_FLATNESS * size
    offsets = size * (OFFSETS[near] * is_top).sum(axis=1) / is_top.sum(axis=1)
    is_rail = np.isfinite(tops)
    points = ramp + offsets[:, None] * outward
    points[is_rail, 2] = tops[is_rail]
    over = points + HAND_ROOM * size * Z
    is_rail &= ~queries.first_crossing(scenery.tree, over - offsets[:, None] * outward, over).found
    is_rail[1:-1] &= length(np.diff(points, 2, axis=0)) < 2 * MAX_KINK * size
    first, last = max(runs(is_rail), key=lambda run: run[1] - run[0], default=(0, 0))
    if (last - first) * SPACING < MIN_LENGTH:
        return None
    own, middle = slice(first, last + 1), (first + last) // 2
    padded = np.pad(points[own], ((4, 4), (0, 0)), mode="reflect", reflect_type="odd")
    name = scenery.name_of(hits.triangle.reshape(heights.shape)[middle, near[middle, 0]])
    return Rail(side, name, gaussian_filter1d(padded, 1.2, axis=0)[4:-4], abreast[own], offsets[own])


def along_rails(route: Route, rails: list[Rail], walker: Walker) -> Route:
    """Return a route that has moved sideways to within easy reach of some rails. Its ends and its waypoints stay."""
    size, arc_lengths = walker.measures.size, route.arc_lengths
    wanted = walker.measures.volume.half_width + RAIL_DISTANCE * size
    shifts = np.zeros(len(arc_lengths))
    for rail in rails:
        beyond = np.abs(arc_lengths - arc_lengths.clip(*rail.abreast[[0, -1]]))
        excess = np.interp(arc_lengths, rail.abreast, np.maximum(rail.offsets - wanted, 0))
        shifts += MIRRORS[rail.side] * excess * (1 - minimum_jerk(beyond / (SWERVE_LENGTH * size)))
    from_fixed = np.abs(arc_lengths[:, None] - arc_lengths[[0, *route.via_indices, -1]]).min(axis=1)
    shifts = gaussian_filter1d(shifts, 1.0, mode="nearest") * np.sin(np.minimum(from_fixed / size, 1) * np.pi / 2)
    return replace(route, points=route.points + shifts[:, None] * left_of(route.yaws))
