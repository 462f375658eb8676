"""Measure what keeps a character from passing between two points of the ground, and put it in words."""

import numpy as np

from ..arrays import Floats
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from ..repeatable import arccos, power
from .bounding_volume import MAX_SLOPE
from .graph import WalkableGround

# Heights of the sight lines, as shares of three quarters of the ducked height (tuned).
SIGHT_HEIGHTS = np.array([0.2, 0.6, 1.0])
REMOVE_ADVICE = "Move that object, exclude it from the obstacles"
BRIDGE_ADVICE = "Bridge the gap"
STAIRS_ADVICE = "Add steps or a gentle ramp"


def sight_lines(walkable: WalkableGround, near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """Return the (..., lines, 3) starts and ends of level lines between ground points, above the higher point."""
    heights = np.maximum(near[..., 2], far[..., 2])[..., None] + SIGHT_HEIGHTS * 0.75 * walkable.volume.ducked_height
    starts, ends = (point[..., None, :] * (1, 1, 0) + heights[..., None] * Z for point in (near, far))
    return starts, ends


def cramped_cause(walkable: WalkableGround, ground: Floats) -> tuple[str, str, Floats]:
    """Return the cause, the advice and the location for a place that is passable in the graph but not on foot."""
    volume = walkable.volume
    tree = walkable.scenery.tree
    reach = (
        max(volume.half_width, (length(volume.load_spheres[:, :2]) + volume.load_spheres[:, 3]).max(initial=0))
        + 0.15 * volume.size
    )
    points = ground + volume.sphere_heights[:, None] * Z
    around = volume.max_gap_width * np.array([1, 1, 0]) + 0.1 * volume.size * Z
    is_level = np.isfinite(queries.level_in(tree, ground - around, ground + around)[0])
    hits = queries.nearest(tree, points, reach + is_level * volume.height / 2)
    is_beside = hits.found & (hits.point[:, 2] > ground[2] + 0.1 * volume.size)
    if is_level and not is_beside.any():
        return "no steps lead past the marked place", "Add a via point beside it", ground
    if not is_beside.any():
        return "the ground at the marked place is too rough for its feet", "Make it smoother", ground
    nearest = int(np.where(is_beside, hits.distance, np.inf).argmin())
    who = "the character and what it carries" if len(volume.load_spheres) else "the character"
    cause = f"there is too little room for {who} beside '{walkable.scenery.name_of(hits.triangle[nearest])}'"
    return cause, REMOVE_ADVICE, hits.point[nearest]


def barrier_cause(walkable: WalkableGround, near: Floats, far: Floats) -> tuple[str, str, Floats] | None:
    """Return the cause, the advice and the location of the barrier between two ground points, or None.

    The tests run in this order: a wall, low headroom, a narrow gap, a hole, a high step, a steep slope, an obstacle at
    part of the body's height, and a difference in level.
    """
    volume = walkable.volume
    tree = walkable.scenery.tree
    name = walkable.scenery.name_of
    starts, ends = sight_lines(walkable, near, far)
    sight_hits = queries.first_crossing(tree, starts, ends)
    if sight_hits.found.all():
        return f"'{name(sight_hits.triangle[1])}' closes the way", REMOVE_ADVICE, sight_hits.point[1]
    free = int(sight_hits.found.argmin())
    line = np.linspace(starts[free], ends[free], 3 + int(length(far - near) / (0.01 * volume.size)))
    spacing = float(length(line[1] - line[0]))
    rise = float(far[2] - near[2])
    below = queries.first_crossing(tree, line, line * (1, 1, 0) + (min(near[2], far[2]) - volume.max_step_height) * Z)
    above = queries.first_crossing(tree, line, line + volume.height * Z)
    floor = np.where(below.found, below.point[:, 2], min(near[2], far[2]))

    headroom = np.where(above.found, above.point[:, 2] - floor, np.inf)
    if headroom[lowest := int(headroom.argmin())] < volume.ducked_height + 0.02 * volume.size:
        needs = f"this character needs {volume.ducked_height + 0.02 * volume.size:.2f} m"
        return (
            f"there is {headroom[lowest]:.2f} m under '{name(above.triangle[lowest])}'; {needs}",
            REMOVE_ADVICE,
            above.point[lowest],
        )
    floor_points = np.column_stack([line[:, :2], floor])
    across = rotations.cross(Z, unit((far - near) * (1, 1, 0)))
    if gap := _narrow_gap(walkable, floor_points, across):
        return gap[0], "Widen the gap, exclude what is beside it from the obstacles", gap[1]
    if (hole := (~below.found).sum() * spacing) > 0.8 * volume.max_gap_width:
        edge = max(int(below.found.argmin()) - 1, 0)
        beside = f" after '{name(below.triangle[edge])}'" if below.found[edge] else ""
        higher = f" and {abs(rise):.2f} m {'up' if rise > 0 else 'down'}" if abs(rise) > volume.max_step_height else ""
        return (
            (
                f"the ground ends{beside}, and goes on {hole:.2f} m further{higher}; "
                f"this character steps across {volume.max_gap_width:.2f} m"
            ),
            BRIDGE_ADVICE,
            np.append(line[edge, :2], near[2]),
        )
    steps = np.abs(np.diff(floor))
    top = int(steps.argmax()) + int(floor[steps.argmax() + 1] > floor[steps.argmax()])
    if steps.max() > 0.9 * volume.max_step_height and below.found[top]:
        if abs(rise) < volume.max_step_height:
            hurdle = volume.max_hurdle_height
            limit = f"this character steps over {hurdle:.2f} m, if it is thin and has free floor on both sides"
            return (
                f"'{name(below.triangle[top])}' is {steps.max():.2f} m high; {limit}",
                REMOVE_ADVICE,
                below.point[top],
            )
        manages = f"this character manages {volume.max_step_height:.2f} m"
        return (
            f"the step at '{name(below.triangle[top])}' is {steps.max():.2f} m high; {manages}",
            STAIRS_ADVICE,
            below.point[top],
        )
    slopes = arccos(np.abs(queries.normals(tree.triangles[below.triangle])[:, 2]).clip(max=1)) * below.found
    if slopes[steepest := int(slopes.argmax())] > MAX_SLOPE and abs(rise) > volume.max_step_height:
        limit = f"{np.degrees(slopes[steepest]):.0f}°; this character manages {np.degrees(MAX_SLOPE):.0f}°"
        return f"'{name(below.triangle[steepest])}' slopes by {limit}", STAIRS_ADVICE, below.point[steepest]
    if sight_hits.found.any():
        hit = int(sight_hits.found.argmax())
        return (
            f"'{name(sight_hits.triangle[hit])}' is too high to step over, or too low to duck under",
            REMOVE_ADVICE,
            sight_hits.point[hit],
        )
    if abs(rise) > volume.max_step_height and below.found[-1]:
        level = f"{abs(rise):.2f} m {'up' if rise > 0 else 'down'}"
        where = f"{level}; this character manages steps of {volume.max_step_height:.2f} m"
        return f"'{name(below.triangle[-1])}' is {where}", STAIRS_ADVICE, far
    return None


def _narrow_gap(walkable: WalkableGround, ground: Floats, across: Floats) -> tuple[str, Floats] | None:
    """Return the description and the middle of the narrowest gap along (n, 3) ground points, if it is too narrow.

    `across` is the level unit vector at right angles to the line.
    """
    volume = walkable.volume
    tree = walkable.scenery.tree
    centres = (ground[:, None] + volume.sphere_heights[:, None] * Z).reshape(-1, 3)
    needed = 2 * volume.half_depth + 0.02 * volume.size
    # Nearest-point queries are used because rays across the line would miss a thin wall that they meet edge on.
    left = queries.nearest(tree, centres, needed)
    away = unit(centres - left.point)
    shares = 0.06 * power(0.7 / 0.06, np.linspace(0, 1, 6))
    beyond = [queries.nearest(tree, left.point + share * needed * away, needed) for share in shares]
    firsts = np.argmax([((hits.point - left.point) * away).sum(axis=1) > 0.02 * needed for hits in beyond], axis=0)
    right = queries.Hits(*(np.array(parts)[firsts, np.arange(len(centres))] for parts in zip(*beyond, strict=True)))
    spans = left.point - right.point
    is_gap = left.found & right.found & (np.minimum(np.abs(unit(spans) @ across), np.abs(away @ across)) > 0.7)
    is_gap &= ((right.point - centres) * away).sum(axis=1) > 0
    widths = np.where(is_gap, length(spans), np.inf)
    if widths[least := int(widths.argmin())] >= needed:
        return None
    names = sorted({f"'{walkable.scenery.name_of(hits.triangle[least])}'" for hits in (left, right)})
    place = f"{'between' if len(names) > 1 else 'at'} {' and '.join(names)}"
    middle = (left.point[least] + right.point[least]) / 2
    return f"the gap {place} is {widths[least]:.2f} m; this character needs {needed:.2f} m", middle
