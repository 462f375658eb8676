"""Where a prop may be put down: on something that bears it, with room round it."""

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
from ..geometry.yaws import left_of, turned, wrapped, yaw_in
from ..manipulation.targets import Target

TURNS = np.arange(24) * np.pi / 12
# Metres.
SNAP_DOWN, SNAP_UP = 0.05, 0.015  # by which a point may miss the surface that it is meant to be on
LEVEL = 0.004  # within which a surface bears the base
GRAZE = 0.002  # by which the prop may overlap what is round it
# Metres in an adult.
SOUGHT, SPACING = 1.5, 0.035  # of the grid of spots on a surface
MARGIN, HANDY, ASIDE = 0.09, 0.95, 0.42  # liked round the prop, the handiest height, and the least from the feet
MOST_SPOTS, MOST_LAYERS = 4, 12
SLOPE = np.cos(np.radians(4))


@dataclass(frozen=True, eq=False)
class Placements:
    """The ways in which a prop can stand on one spot."""

    spot: Floats
    frames: Floats  # (n, 3, 4)
    turns: Floats  # radians from how it stood before


def placings(scenery: Scenery, prop: Prop, target: Target, feet: Floats, size: float) -> Iterator[Placements]:
    """On a point, or on each of some free spots of a surface, the handiest first. Raises if there is none."""
    turns = TURNS
    if target.rotation is not None:
        turns = np.array([yaw_in(target.rotation @ prop.rest.T)])
    if target.surface is None:
        yield _on(scenery, prop, _support(scenery, prop, target), turns, target, feet + size * Z)
        return
    tried: list[Floats] = []
    found = 0
    for spot in _spots(scenery, prop, target.surface, feet, size):
        if found < MOST_SPOTS and len(tried) < 60 and all(length(spot - other) > 0.11 * size for other in tried):
            tried.append(spot)
            try:
                placing = _on(scenery, prop, spot, turns, target, feet + size * Z)
            except PlanError:
                continue
            found += 1
            yield placing
    if not found:
        raise PlanError(
            "goal_blocked",
            f"There is no free level spot on {target.in_words} that is large enough for '{prop.name}'. "
            "Clear some room on it, or choose another target.",
            target.point,
        )


def _support(scenery: Scenery, prop: Prop, target: Target) -> Floats:
    """A point, brought onto the surface that it is all but on. Under a long prop that may be two, at its ends."""
    corners = prop.solid.corners @ prop.rest.T
    radii = np.linspace(0, float(np.ptp(corners, axis=0)[:2].max()) / 2, 12)
    for around in (np.zeros((1, 3)), (radii[:, None, None] * left_of(TURNS)).reshape(-1, 3)):
        hits = queries.first_crossing(
            scenery.tree, target.point + around + SNAP_UP * Z, target.point + around - SNAP_DOWN * Z
        )
        if hits.found.any():
            return np.append(target.point[:2], hits.point[hits.found, 2].max())
    below = queries.first_crossing(scenery.tree, target.point, target.point - 1e3 * Z)
    cause, advice = "there is nothing under it", "Move it onto a surface"
    if name := enclosing(scenery, target.point, target.point + 1e3 * Z):
        cause = f"it is inside '{name}'"
    elif below.found[0]:
        cause, advice = f"it is {below.distance[0]:.2f} m above '{scenery.name_of(below.triangle[0])}'", "Move it down"
    text = f"There is no support for '{prop.name}' at {target.in_words}: {cause}. {advice}."
    raise PlanError("goal_blocked", text, target.point)


def _on(scenery: Scenery, prop: Prop, spot: Floats, turns: Floats, target: Target, outside: Floats) -> Placements:
    frames = rotations.frame(turned(turns) @ prop.rest, np.zeros((len(turns), 3)))
    frames[..., 3] = spot + 1e-4 * Z - prop.alone.solid.base(frames)
    culprits, is_borne = _struck(scenery.tree, prop, frames), _is_borne(scenery.tree, prop, frames, spot[2])
    name = enclosing(scenery, spot + 0.5 * prop.height * Z, outside)
    if name is None and (fits := (culprits < 0) & is_borne).any():
        return Placements(spot, frames[fits], wrapped(turns[fits]))
    if name or (culprits >= 0).all() or is_borne.any():
        name = name or scenery.name_of(culprits[(culprits >= 0) & (is_borne | ~is_borne.any())][0])
        text = f"There is no room for '{prop.name}' at {target.in_words}: '{name}' is in the way. Move one of them."
    else:
        text = f"There is too little support for '{prop.name}' at {target.in_words}: it would tip. Move it further in."
    raise PlanError("goal_blocked", text, spot)


def _struck(tree: TriangleTree, prop: Prop, frames: Floats) -> Floats:
    """For each frame, a triangle that the prop overlaps there, or -1."""
    spheres, points, owners = prop.solid.shapes
    centres = rotations.place(frames[:, None], spheres[:, :3])
    hits = queries.nearest(tree, centres, float(spheres[:, 3].max()))
    # What lies flat under it bears it. Whatever else is in a sphere is judged by the samples of that sphere.
    is_near = hits.distance.reshape(centres.shape[:2]) < spheres[:, 3]
    poses, near = np.nonzero(is_near[:, owners])
    ends = rotations.place(frames[poses], points[near])
    inner = centres[poses, owners[near]]
    ends += np.minimum(length(inner - ends), 1.5 * GRAZE)[:, None] * rotations.unit(inner - ends)
    crossings = queries.first_crossing(tree, inner, ends + GRAZE * Z)
    culprits = np.full(len(frames), -1)
    culprits[poses[crossings.found]] = crossings.triangle[crossings.found]
    is_pierced = (hits.distance.reshape(centres.shape[:2]) < spheres[:, 4] - 2 * LEVEL).ravel()
    culprits[np.flatnonzero(is_pierced) // len(spheres)] = hits.triangle[is_pierced]
    return culprits


def _is_borne(tree: TriangleTree, prop: Prop, frames: Floats, level: float) -> Bools:
    """Whether each has support on every side of its centre of mass."""
    centres, ways = rotations.place(frames, prop.solid.centre), left_of(TURNS[::2])
    corners = rotations.place(frames[:, None], prop.solid.corners) - centres[:, None]
    spans = np.abs(corners @ ways.T).max(axis=1)
    radii = np.concatenate(
        [np.full((1, *spans.shape), 0.3 * spans.min()), np.multiply.outer(np.linspace(0.25, 0.9, 22), spans)]
    )
    points = (centres[:, None] + radii[..., None] * ways) * (1, 1, 0) + level * Z
    bears = queries.first_crossing(tree, points + LEVEL * Z, points - LEVEL * Z).found.reshape(radii.shape).max(axis=0)
    half_turns = (np.arange(len(ways))[:, None] + np.arange(len(ways) // 2)) % len(ways)
    return np.asarray(bears[:, half_turns].any(axis=2).all(axis=1))


def _spots(scenery: Scenery, prop: Prop, surface: TriangleTree, feet: Floats, size: float) -> Floats:
    """Level points of a surface with headroom, best first: near, at a handy height, and away from edges and things."""
    box, nearest = surface.boxes[0].reshape(2, 3), queries.nearest(surface, feet + HANDY * size * Z, 1e15).point[0]
    low, high = np.maximum(box[0], nearest - SOUGHT * size), np.minimum(box[1], nearest + SOUGHT * size)
    counts = (1 + (high - low)[:2] / (SPACING * size)).astype(int) | 1
    xs, ys = (low[k] + (np.arange(counts[k]) + 0.5) / counts[k] * (high - low)[k] for k in (0, 1))
    starts, layers = np.stack(np.broadcast_arrays(xs[:, None], ys, box[1, 2] + 0.01), axis=-1).reshape(-1, 3), []
    for _ in range(MOST_LAYERS):
        hits = queries.first_crossing(surface, starts, starts * (1, 1, 0) + (box[0, 2] - 0.01) * Z)
        is_level = np.abs(queries.normals(surface.triangles[hits.triangle])[:, 2]) > SLOPE
        layers.append(hits.point[hits.found & is_level])
        starts = hits.point[hits.found] - 1e-4 * Z
    points = np.vstack(layers)
    points = points[~queries.first_crossing(scenery.tree, points + LEVEL * Z, points + prop.height * Z).found]
    widths = np.ptp(prop.solid.corners @ prop.rest.T @ left_of(TURNS).T, axis=0) / 2
    points = points[
        (length((points - feet)[:, :2]) > ASIDE * size + widths.min()) | (points[:, 2] > feet[2] + 0.5 * size)
    ]
    costs = length((points - feet)[:, :2]) + 0.8 * np.abs(points[:, 2] - feet[2] - HANDY * size)
    ways, lifted = left_of(TURNS[::3]), points[:, None] + min(0.5 * prop.height, 0.04) * Z
    for radius in (0.8 * widths.min(), widths.max() + MARGIN * size):
        ring = points[:, None] + radius * ways
        is_off = ~queries.first_crossing(surface, ring + LEVEL * Z, ring - LEVEL * Z).found
        costs += size * is_off.reshape(len(points), len(ways)).mean(axis=1)
    for radius, weight in ((widths.min(), 4.0), (widths.max() + 2 * MARGIN * size, 1.0)):
        is_hit = queries.first_crossing(scenery.tree, lifted, lifted + radius * ways).found
        costs += weight * size * is_hit.reshape(len(points), len(ways)).mean(axis=1)
    # Inside something that stands on the surface, the way up is barred and so is every way out.
    is_barred = queries.first_crossing(scenery.tree, lifted, lifted + size * np.vstack([ways, Z])).found
    costs += 3 * size * is_barred.reshape(len(points), len(ways) + 1).all(axis=1)
    return points[np.argsort(costs, kind="stable")]
