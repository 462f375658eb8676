"""Find where a prop may be put down: on something that supports it, with room round it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats
from ..body.prop import Prop
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.enclosure import enclosing
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery
from ..geometry.yaws import left_of, wrapped, yaw_matrix, yaw_of_matrix
from ..manipulation.targets import Target

TURNS = np.arange(24) * np.pi / 12  # the yaws in radians at which a prop is tried
SNAP_DOWN = 0.05  # metres by which a target point may be above the surface that it is meant to be on (tuned)
SNAP_UP = 0.015  # metres by which it may be below that surface (tuned)
SUPPORT_TOLERANCE = 0.004  # metres from the prop's base within which a surface supports it (tuned)
ALLOWED_OVERLAP = 0.002  # metres by which the prop may overlap what is round it (tuned)
SEARCH_RADIUS = 1.5  # metres in an adult round a surface's nearest point, within which spots are sought (tuned)
SPOT_SPACING = 0.035  # metres in an adult between the spots of the grid on a surface (tuned)
PREFERRED_MARGIN = 0.09  # metres in an adult of free surface round the prop (tuned)
HANDIEST_HEIGHT = 0.95  # metres in an adult over the feet (tuned)
LEAST_FROM_FEET = 0.42  # metres in an adult between the feet and a low spot (tuned)
MOST_SPOTS = 4  # spots of one surface that are offered to the planner (tuned)
MOST_LAYERS = 12  # faces above each other, as of shelves, that are searched (tuned)
LEVEL_NORMAL = np.cos(np.radians(4))  # the least Z of the unit normal of a surface that counts as level (tuned)


@dataclass(frozen=True, eq=False)
class Placements:
    """The frames in which a prop can stand on one spot, which differ in yaw."""

    spot: Floats  # the point of the support under the prop
    frames: Floats  # (n, 3, 4)
    turns: Floats  # for each frame, the radians of yaw from how the prop stood before


def find_placements(scenery: Scenery, prop: Prop, target: Target, feet: Floats, size: float) -> Iterator[Placements]:
    """Yield the placements on a target point, or on each of a few free spots of a surface, the handiest first.

    `feet` is where the character stands. Raises `PlanError` if there is no placement.
    """
    turns = TURNS
    if target.rotation is not None:
        turns = np.array([yaw_of_matrix(target.rotation @ prop.rest.T)])
    if target.surface is None:
        yield _placements_on(scenery, prop, _snapped_to_support(scenery, prop, target), turns, target, feet + size * Z)
        return
    tried: list[Floats] = []
    found = 0
    for spot in _ranked_spots(scenery, prop, target.surface, feet, size):
        if found < MOST_SPOTS and len(tried) < 60 and all(length(spot - other) > 0.11 * size for other in tried):
            tried.append(spot)
            try:
                placements = _placements_on(scenery, prop, spot, turns, target, feet + size * Z)
            except PlanError:
                continue
            found += 1
            yield placements
    if not found:
        raise PlanError(
            "goal_blocked",
            f"There is no free level spot on {target.in_words} that is large enough for '{prop.name}'. "
            "Clear some room on it, or choose another target.",
            target.point,
        )


def _snapped_to_support(scenery: Scenery, prop: Prop, target: Target) -> Floats:
    """Return the target's point, moved onto the surface that it nearly touches. Raises if there is none.

    A long prop may be supported only at its ends, so the surface is also sought round the point.
    """
    corners = prop.solid.corners @ prop.rest.T
    radii = np.linspace(0, float(np.ptp(corners, axis=0)[:2].max()) / 2, 12)
    for around in (np.zeros((1, 3)), (radii[:, None, None] * left_of(TURNS)).reshape(-1, 3)):
        hits = queries.first_crossing(
            scenery.tree, target.point + around + SNAP_UP * Z, target.point + around - SNAP_DOWN * Z
        )
        if hits.found.any():
            return np.append(target.point[:2], hits.point[hits.found, 2].max())
    below = queries.first_crossing(scenery.tree, target.point, target.point - 1e3 * Z)
    cause = "there is nothing under it"
    advice = "Move it onto a surface"
    if name := enclosing(scenery, target.point, target.point + 1e3 * Z):
        cause = f"it is inside '{name}'"
    elif below.found[0]:
        cause = f"it is {below.distance[0]:.2f} m above '{scenery.name_of(below.triangle[0])}'"
        advice = "Move it down"
    text = f"There is no support for '{prop.name}' at {target.in_words}: {cause}. {advice}."
    raise PlanError("goal_blocked", text, target.point)


def _placements_on(
    scenery: Scenery, prop: Prop, spot: Floats, turns: Floats, target: Target, outside: Floats
) -> Placements:
    """Return the placements on one spot among some yaws. Raises `PlanError` if none is free and supported.

    `outside` is a point that is known not to be inside any obstacle.
    """
    frames = rotations.frame(yaw_matrix(turns) @ prop.rest, np.zeros((len(turns), 3)))
    frames[..., 3] = spot + 1e-4 * Z - prop.alone.solid.base(frames)
    culprits = _struck_triangles(scenery.tree, prop, frames)
    is_supported = _is_supported(scenery.tree, prop, frames, spot[2])
    name = enclosing(scenery, spot + 0.5 * prop.height * Z, outside)
    if name is None and (fits := (culprits < 0) & is_supported).any():
        return Placements(spot, frames[fits], wrapped(turns[fits]))
    if name or (culprits >= 0).all() or is_supported.any():
        name = name or scenery.name_of(culprits[(culprits >= 0) & (is_supported | ~is_supported.any())][0])
        text = f"There is no room for '{prop.name}' at {target.in_words}: '{name}' is in the way. Move one of them."
    else:
        text = f"There is too little support for '{prop.name}' at {target.in_words}: it would tip. Move it further in."
    raise PlanError("goal_blocked", text, spot)


def _struck_triangles(tree: TriangleTree, prop: Prop, frames: Floats) -> Floats:
    """Return for each frame a triangle that the prop overlaps there, or -1."""
    spheres, points, owners = prop.solid.shapes
    centres = rotations.transform(frames[:, None], spheres[:, :3])
    hits = queries.nearest(tree, centres, float(spheres[:, 3].max()))
    # What lies flat under the prop supports it. Anything else in a sphere is judged by that sphere's samples.
    is_near = hits.distance.reshape(centres.shape[:2]) < spheres[:, 3]
    poses, near = np.nonzero(is_near[:, owners])
    ends = rotations.transform(frames[poses], points[near])
    inner = centres[poses, owners[near]]
    ends += np.minimum(length(inner - ends), 1.5 * ALLOWED_OVERLAP)[:, None] * rotations.unit(inner - ends)
    crossings = queries.first_crossing(tree, inner, ends + ALLOWED_OVERLAP * Z)
    culprits = np.full(len(frames), -1)
    culprits[poses[crossings.found]] = crossings.triangle[crossings.found]
    is_pierced = (hits.distance.reshape(centres.shape[:2]) < spheres[:, 4] - 2 * SUPPORT_TOLERANCE).ravel()
    culprits[np.flatnonzero(is_pierced) // len(spheres)] = hits.triangle[is_pierced]
    return culprits


def _is_supported(tree: TriangleTree, prop: Prop, frames: Floats, level: float) -> Bools:
    """Tell for each frame whether the prop has support at the height `level` on every side of its centre of mass."""
    centres = rotations.transform(frames, prop.solid.centre)
    directions = left_of(TURNS[::2])
    corners = rotations.transform(frames[:, None], prop.solid.corners) - centres[:, None]
    spans = np.abs(corners @ directions.T).max(axis=1)
    radii = np.concatenate(
        [np.full((1, *spans.shape), 0.3 * spans.min()), np.multiply.outer(np.linspace(0.25, 0.9, 22), spans)]
    )
    points = (centres[:, None] + radii[..., None] * directions) * (1, 1, 0) + level * Z
    bears = (
        queries.first_crossing(tree, points + SUPPORT_TOLERANCE * Z, points - SUPPORT_TOLERANCE * Z)
        .found.reshape(radii.shape)
        .max(axis=0)
    )
    half_turns = (np.arange(len(directions))[:, None] + np.arange(len(directions) // 2)) % len(directions)
    return np.asarray(bears[:, half_turns].any(axis=2).all(axis=1))


def _ranked_spots(scenery: Scenery, prop: Prop, surface: TriangleTree, feet: Floats, size: float) -> Floats:
    """Return the (n, 3) level points of a surface that have headroom, the best first.

    A good spot is near, at a handy height, and away from edges and from other things.
    """
    box = surface.boxes[0].reshape(2, 3)
    nearest = queries.nearest(surface, feet + HANDIEST_HEIGHT * size * Z, 1e15).point[0]
    low = np.maximum(box[0], nearest - SEARCH_RADIUS * size)
    high = np.minimum(box[1], nearest + SEARCH_RADIUS * size)
    counts = (1 + (high - low)[:2] / (SPOT_SPACING * size)).astype(int) | 1
    xs, ys = (low[k] + (np.arange(counts[k]) + 0.5) / counts[k] * (high - low)[k] for k in (0, 1))
    starts = np.stack(np.broadcast_arrays(xs[:, None], ys, box[1, 2] + 0.01), axis=-1).reshape(-1, 3)
    layers = []
    for _ in range(MOST_LAYERS):
        hits = queries.first_crossing(surface, starts, starts * (1, 1, 0) + (box[0, 2] - 0.01) * Z)
        is_level = np.abs(queries.normals(surface.triangles[hits.triangle])[:, 2]) > LEVEL_NORMAL
        layers.append(hits.point[hits.found & is_level])
        starts = hits.point[hits.found] - 1e-4 * Z
    points = np.vstack(layers)
    points = points[
        ~queries.first_crossing(scenery.tree, points + SUPPORT_TOLERANCE * Z, points + prop.height * Z).found
    ]
    widths = np.ptp(prop.solid.corners @ prop.rest.T @ left_of(TURNS).T, axis=0) / 2
    points = points[
        (length((points - feet)[:, :2]) > LEAST_FROM_FEET * size + widths.min()) | (points[:, 2] > feet[2] + 0.5 * size)
    ]
    costs = length((points - feet)[:, :2]) + 0.8 * np.abs(points[:, 2] - feet[2] - HANDIEST_HEIGHT * size)
    directions = left_of(TURNS[::3])
    lifted = points[:, None] + min(0.5 * prop.height, 0.04) * Z
    margin = PREFERRED_MARGIN * size
    # Something long can lie along the edge, so the room for turning it any way counts for less.
    for radius, weight in ((0.8 * widths.min(), 1.0), (widths.min() + margin, 0.7), (widths.max() + margin, 0.3)):
        ring = points[:, None] + radius * directions
        is_off = ~queries.first_crossing(surface, ring + SUPPORT_TOLERANCE * Z, ring - SUPPORT_TOLERANCE * Z).found
        costs += weight * size * is_off.reshape(len(points), len(directions)).mean(axis=1)
    for radius, weight in ((widths.min(), 4.0), (widths.max() + 2 * PREFERRED_MARGIN * size, 1.0)):
        is_hit = queries.first_crossing(scenery.tree, lifted, lifted + radius * directions).found
        costs += weight * size * is_hit.reshape(len(points), len(directions)).mean(axis=1)
    # Inside something that stands on the surface, the way up is barred and so is every way out.
    is_barred = queries.first_crossing(scenery.tree, lifted, lifted + size * np.vstack([directions, Z])).found
    costs += 3 * size * is_barred.reshape(len(points), len(directions) + 1).all(axis=1)
    return points[np.argsort(costs, kind="stable")]
