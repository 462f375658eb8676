"""How a car or a sliding object stands: on one level, or draped over uneven ground."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree, build_tree
from .drape import UNDRAPED, Drape
from .height_field import SILL, STEEPEST, HeightField
from .move_query import MoveQuery
from .space import NOTHING

SUNK = 0.02  # metres: the most by which it may have been placed inside its support
SAG = 0.04  # metres by which level ground may dip or gape
LEVEL, ASKEW = np.radians(2), np.radians(6)  # by which an axis may miss the upright, or the ground's normal
SOLES, STANCE = 0.05, 0.3  # the share of its height in which it has feet, and of its outline that those span at least


@dataclass(frozen=True, eq=False)
class GroundSupport:
    move: MoveQuery  # with the ground's tilt taken out of its start and its goal
    obstacles: TriangleTree
    ground: TriangleTree = NOTHING
    feet: Floats = field(default_factory=lambda: np.empty((0, 4)))  # as in `Fit`
    drape: Drape = UNDRAPED
    steepest: float = 0.0


def unevenness(query: MoveQuery, tree: TriangleTree) -> tuple[float, float]:
    """By how many metres the ground varies under the start, and by how many that under the goal differs from it."""
    spots, heights = _spots(query), rotations.place(query.frame, query.solid.corners)[:, 2]
    tall = np.ptp(heights)
    under = queries.first_crossing(tree, spots + (heights.min() + tall / 2) * Z, spots + (heights.min() - tall) * Z)
    there = queries.first_crossing(tree, query.goal + 0.25 * tall * Z, query.goal - 1.5 * tall * Z)
    if not len(levels := under.point[under.found, 2]):
        return 0.0, 0.0
    return float(np.ptp(levels)), float(abs(there.point[0, 2] - levels.max()) * there.found[0])


def no_ground(query: MoveQuery) -> PlanError:
    rise = query.goal[2] - query.frame[2, 3]
    where = f"{abs(rise):.2f} m {'above' if rise > 0 else 'below'}" if abs(rise) > SAG else "as high as"
    text = f"The goal is {where} '{query.name}', and no ground leads there. {climbing(query)}"
    return PlanError("out_of_reach", f"{text} Put the goal on such ground, or move it freely.", query.goal)


def climbing(query: MoveQuery) -> str:
    return f"It takes slopes of up to {np.degrees(STEEPEST):.0f}°, and steps of up to {100 * query.climb:.2g} cm."


def on_level(query: MoveQuery, tree: TriangleTree) -> GroundSupport:
    """It keeps its height, and needs ground near the points by which it stands at the start."""
    corners, spots = rotations.place(query.frame, query.solid.corners), _spots(query)
    bottom, top = corners[:, 2].min(), corners[:, 2].max()
    hits = queries.first_crossing(tree, spots + (bottom + SUNK) * Z, spots + (bottom - 0.5 * (top - bottom)) * Z)
    level = hits.point[hits.found, 2].max() if hits.found.any() else bottom
    if abs(query.goal[2] - query.frame[2, 3]) > SAG and not level - SAG <= query.goal[2] <= top:
        raise no_ground(query)
    heights = tree.triangles[:, 2::3]
    is_low = heights.max(axis=1) <= max(level, bottom) + SILL
    may_hit, is_ground = ~is_low & (heights.min(axis=1) < top + SILL), is_low & (heights.max(axis=1) > level - SAG)
    standing = rotations.place(
        rotations.inverse(query.frame), hits.point[hits.found & (hits.point[:, 2] > level - SILL)]
    )
    feet = np.column_stack([standing - query.pivot, np.full(len(standing), SAG)])
    obstacles = build_tree(tree.triangles[may_hit], tree.owners[may_hit])
    return GroundSupport(query, obstacles, build_tree(tree.triangles[is_ground]), feet)


def on_terrain(query: MoveQuery, tree: TriangleTree, height_field: HeightField) -> GroundSupport:
    """It lies on the ground."""
    up = _up(query, height_field)
    front = query.forward if query.ahead.any() else query.frame[0, :3]
    axes = rotations.aimed(up, front)
    points, corners = (query.solid.corners - query.pivot) @ axes, rotations.place(query.frame, query.solid.corners)
    soles = points[points[:, 2] <= points[:, 2].min() + SOLES * np.ptp(points[:, 2])]
    outline, feet = (
        np.array([own.min(axis=0), own.max(axis=0)])[:, :2]
        for own in (points, (query.wheels - query.pivot) @ axes if len(query.wheels) else soles)
    )
    spans = np.maximum(np.ptp(feet, axis=0), STANCE * np.ptp(outline, axis=0)).clip(height_field.cell)
    feet = feet.mean(axis=0) + np.outer((-0.5, 0.5), spans)
    gap = float((corners[:, 2] - height_field.under(corners)).min())
    rectangles, height = np.array([feet.T.ravel(), outline.T.ravel()]), gap * hovers(query, gap) - points[:, 2].min()
    grid = height_field.heights, height_field.drop_offs, height_field.corner.copy(), float(height_field.cell)
    drape = Drape(*grid, np.ascontiguousarray(axes.T[:2]), rectangles, float(height))

    start = _levelled(query.frame[:, :3], axes)
    level = replace(
        query, frame=rotations.frame(start, rotations.place(query.frame, query.pivot) - start @ query.pivot)
    )
    for own in axes, np.eye(3):  # the goal may lie on its slope as the object would, or as an empty would
        if query.rotation is not None and rotations.angle_between(query.rotation @ own[:, 2], Z) < STEEPEST + ASKEW:
            _require_lying(query, height_field, axes[:, 2])
            level = replace(level, rotation=_levelled(query.rotation, own))
            break
    obstacles, ground = (
        build_tree(tree.triangles[own], tree.owners[own]) for own in (~height_field.is_ground, height_field.is_ground)
    )
    return GroundSupport(level, obstacles, ground, drape=drape, steepest=height_field.steepest)


def _require_lying(query: MoveQuery, height_field: HeightField, up: Floats) -> None:
    """Refuse a goal that is tipped, unless it lies on its slope or as the object does now. `up` is the object's own."""
    assert query.rotation is not None
    spots = _spots(query)
    normal = _normal(height_field, spots + (query.goal - query.frame[:, 3]) * (1, 1, 0))
    given = np.array([query.rotation @ up, query.rotation[:, 2]])
    tips = rotations.angle_between(given, normal)
    is_copied = abs(given[0, 2] - (query.frame[:, :3] @ up)[2]) < 1e-3
    if tips.min() > ASKEW and rotations.angle_between(given, Z).min() > LEVEL and not is_copied:
        raise PlanError(
            "out_of_reach",
            f"The goal is tipped by {np.degrees(tips.min()):.0f}° from its ground, on which '{query.name}' must lie. "
            "Level the goal, or move it freely.",
            query.goal,
        )


def _normal(height_field: HeightField, spots: Floats) -> Floats:
    """Return the normal of the plane that best fits the ground at some spots."""
    offsets, heights = (spots - spots.mean(axis=0))[:, :2], height_field.under(spots)
    slope = np.linalg.lstsq(offsets, heights - heights.mean(), rcond=1e-3)[0]
    return rotations.unit(np.append(-slope, 1))


def hovers(query: MoveQuery, gap: float) -> bool:
    """Whether it keeps the gap under it at the start, as a car's body does whose wheels are not modelled."""
    return gap > SAG and not len(query.wheels)


def _spots(query: MoveQuery) -> Floats:
    """(n, 3) places at height 0 that lie well under it."""
    low, high = query.solid.corners.min(axis=0), query.solid.corners.max(axis=0)
    spread = np.array(np.meshgrid(*[[-0.35, 0.35]] * 3)).reshape(3, -1).T
    spots = rotations.place(query.frame, (low + high) / 2 + spread * (high - low)) * (1, 1, 0)
    return np.unique(spots.round(6), axis=0)


def _up(query: MoveQuery, height_field: HeightField) -> Floats:
    """In its own frame: the axis that it stands along, or else whatever is square to the ground at its start."""
    rotation = query.frame[:, :3]
    normal = _normal(height_field, _spots(query)) @ rotation
    axis = np.eye(3)[np.abs(normal).argmax()] * np.sign(normal)
    is_square = rotations.angle_between(axis, normal) < ASKEW or rotations.angle_between(rotation @ axis, Z) < LEVEL
    return axis if is_square else normal


def _levelled(rotation: Floats, axes: Floats) -> Floats:
    """With the third of some axes upright, and the second pointing as it did when seen from above."""
    return rotations.aimed(Z, rotation @ axes[:, 1]) @ axes.T
