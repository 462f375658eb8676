"""Work out how a car or a sliding object is supported: on one level, or draped over uneven ground."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree, build_tree
from .drape import UNDRAPED, Drape
from .height_field import LEVEL_RISE, STEEPEST_SLOPE, HeightField
from .move_query import MoveQuery
from .space import EMPTY_TREE

MOST_SINKING = 0.02  # metres by which an object may have been placed inside its support; tuned
LEVEL_DIP = 0.04  # metres by which level ground may dip or gape; tuned
UPRIGHT_TOLERANCE = np.radians(2)  # radians by which an upright axis may miss the vertical; tuned
NORMAL_TOLERANCE = np.radians(6)  # radians by which it may miss the ground's normal; tuned
BASE_HEIGHT = 0.05  # the share of an object's height, from the bottom, on which it stands; tuned
LEAST_BASE_SPAN = 0.3  # the share of its outline that its base is taken to span at least; tuned
PROBE_SPREAD = [-0.35, 0.35]  # shares of its bounds from their middle, under which the ground is probed; tuned


@dataclass(frozen=True, eq=False)
class GroundSupport:
    """The scenery of a move, split into ground and obstacles, and how the object stands on that ground."""

    query: MoveQuery  # with the ground's tilt taken out of its start and its goal
    obstacles: TriangleTree
    ground: TriangleTree = EMPTY_TREE
    # As in `SweepTolerances`; used on level ground.
    support_points: Floats = field(default_factory=lambda: np.empty((0, 4)))
    drape: Drape = UNDRAPED  # used on uneven ground
    steepest: float = 0.0  # the steepest slope of the ground, in radians


def unevenness(query: MoveQuery, tree: TriangleTree) -> tuple[float, float]:
    """Return the metres by which the ground varies under the start, and by which it differs under the goal."""
    probes = _probe_points(query)
    heights = rotations.transform(query.frame, query.solid.corners)[:, 2]
    tall = np.ptp(heights)
    under = queries.first_crossing(tree, probes + (heights.min() + tall / 2) * Z, probes + (heights.min() - tall) * Z)
    there = queries.first_crossing(tree, query.goal + 0.25 * tall * Z, query.goal - 1.5 * tall * Z)
    if not len(levels := under.point[under.found, 2]):
        return 0.0, 0.0
    return float(np.ptp(levels)), float(abs(there.point[0, 2] - levels.max()) * there.found[0])


def no_ground(query: MoveQuery) -> PlanError:
    """Return the refusal for a goal to which no ground leads."""
    rise = query.goal[2] - query.frame[2, 3]
    where = f"{abs(rise):.2f} m {'above' if rise > 0 else 'below'}" if abs(rise) > LEVEL_DIP else "as high as"
    text = f"The goal is {where} '{query.name}', and no ground leads there. {climbing_limits(query)}"
    return PlanError("out_of_reach", f"{text} Put the goal on such ground, or move it freely.", query.goal)


def climbing_limits(query: MoveQuery) -> str:
    """Return a sentence for a refusal that says which slopes and steps the object can take."""
    return f"It takes slopes of up to {np.degrees(STEEPEST_SLOPE):.0f}°, and steps of up to {100 * query.climb:.2g} cm."


def on_level(query: MoveQuery, tree: TriangleTree) -> GroundSupport:
    """Return the support of an object that keeps its height.

    The object needs ground near each of the points on which it stands at the start.
    """
    corners = rotations.transform(query.frame, query.solid.corners)
    probes = _probe_points(query)
    bottom, top = corners[:, 2].min(), corners[:, 2].max()
    hits = queries.first_crossing(
        tree, probes + (bottom + MOST_SINKING) * Z, probes + (bottom - 0.5 * (top - bottom)) * Z
    )
    level = hits.point[hits.found, 2].max() if hits.found.any() else bottom
    if abs(query.goal[2] - query.frame[2, 3]) > LEVEL_DIP and not level - LEVEL_DIP <= query.goal[2] <= top:
        raise no_ground(query)
    heights = tree.triangles[:, 2::3]
    is_low = heights.max(axis=1) <= max(level, bottom) + LEVEL_RISE
    may_hit = ~is_low & (heights.min(axis=1) < top + LEVEL_RISE)
    is_ground = is_low & (heights.max(axis=1) > level - LEVEL_DIP)
    standing = rotations.transform(
        rotations.inverse(query.frame), hits.point[hits.found & (hits.point[:, 2] > level - LEVEL_RISE)]
    )
    support_points = np.column_stack([standing - query.pivot, np.full(len(standing), LEVEL_DIP)])
    obstacles = build_tree(tree.triangles[may_hit], tree.owners[may_hit])
    return GroundSupport(query, obstacles, build_tree(tree.triangles[is_ground]), support_points)


def on_height_field(query: MoveQuery, tree: TriangleTree, height_field: HeightField) -> GroundSupport:
    """Return the support of an object that is draped over a height field."""
    up = _up_axis(query, height_field)
    front = query.forward if query.ahead.any() else query.frame[0, :3]
    axes = rotations.from_axes(up, front)
    points = (query.solid.corners - query.pivot) @ axes
    corners = rotations.transform(query.frame, query.solid.corners)
    base = points[points[:, 2] <= points[:, 2].min() + BASE_HEIGHT * np.ptp(points[:, 2])]
    outline, base_rectangle = (
        np.array([own.min(axis=0), own.max(axis=0)])[:, :2]
        for own in (points, (query.wheels - query.pivot) @ axes if len(query.wheels) else base)
    )
    spans = np.maximum(np.ptp(base_rectangle, axis=0), LEAST_BASE_SPAN * np.ptp(outline, axis=0))
    spans = spans.clip(height_field.cell)
    base_rectangle = base_rectangle.mean(axis=0) + np.outer((-0.5, 0.5), spans)
    gap = float((corners[:, 2] - height_field.under(corners)).min())
    rectangles = np.array([base_rectangle.T.ravel(), outline.T.ravel()])
    height = gap * hovers(query, gap) - points[:, 2].min()
    grid = height_field.heights, height_field.drop_offs, height_field.corner.copy(), float(height_field.cell)
    drape = Drape(*grid, np.ascontiguousarray(axes.T[:2]), rectangles, float(height))

    start = _levelled(query.frame[:, :3], axes)
    level = replace(
        query, frame=rotations.frame(start, rotations.transform(query.frame, query.pivot) - start @ query.pivot)
    )
    # The goal may be turned as the object would lie on its slope, or as an empty would.
    for own in axes, np.eye(3):
        if (
            query.rotation is not None
            and rotations.angle_between(query.rotation @ own[:, 2], Z) < STEEPEST_SLOPE + NORMAL_TOLERANCE
        ):
            _require_lying(query, height_field, axes[:, 2])
            level = replace(level, rotation=_levelled(query.rotation, own))
            break
    obstacles, ground = (
        build_tree(tree.triangles[own], tree.owners[own]) for own in (~height_field.is_ground, height_field.is_ground)
    )
    return GroundSupport(level, obstacles, ground, drape=drape, steepest=height_field.steepest)


def _require_lying(query: MoveQuery, height_field: HeightField, up: Floats) -> None:
    """Refuse a tipped goal, unless it lies on its slope or as the object does now. `up` is in the object's frame."""
    assert query.rotation is not None
    probes = _probe_points(query)
    normal = _ground_normal(height_field, probes + (query.goal - query.frame[:, 3]) * (1, 1, 0))
    given = np.array([query.rotation @ up, query.rotation[:, 2]])
    tips = rotations.angle_between(given, normal)
    is_copied = abs(given[0, 2] - (query.frame[:, :3] @ up)[2]) < 1e-3
    if tips.min() > NORMAL_TOLERANCE and rotations.angle_between(given, Z).min() > UPRIGHT_TOLERANCE and not is_copied:
        raise PlanError(
            "out_of_reach",
            f"The goal is tipped by {np.degrees(tips.min()):.0f}° from its ground, on which '{query.name}' must lie. "
            "Level the goal, or move it freely.",
            query.goal,
        )


def _ground_normal(height_field: HeightField, probes: Floats) -> Floats:
    """Return the normal of the plane that best fits the ground under some points."""
    offsets = (probes - probes.mean(axis=0))[:, :2]
    heights = height_field.under(probes)
    slope = np.linalg.lstsq(offsets, heights - heights.mean(), rcond=1e-3)[0]
    return rotations.unit(np.append(-slope, 1))


def hovers(query: MoveQuery, gap: float) -> bool:
    """Tell whether the object keeps the gap that it has under it at the start, as a car without wheels does."""
    return gap > LEVEL_DIP and not len(query.wheels)


def _probe_points(query: MoveQuery) -> Floats:
    """Return (n, 3) points at height 0 that lie well under the object at its start."""
    low, high = query.solid.corners.min(axis=0), query.solid.corners.max(axis=0)
    spread = np.array(np.meshgrid(*[PROBE_SPREAD] * 3)).reshape(3, -1).T
    probes = rotations.transform(query.frame, (low + high) / 2 + spread * (high - low)) * (1, 1, 0)
    return np.unique(probes.round(6), axis=0)


def _up_axis(query: MoveQuery, height_field: HeightField) -> Floats:
    """Return the object's up direction in its own frame: the axis that it stands along, or the ground's normal."""
    rotation = query.frame[:, :3]
    normal = _ground_normal(height_field, _probe_points(query)) @ rotation
    axis = np.eye(3)[np.abs(normal).argmax()] * np.sign(normal)
    is_square = (
        rotations.angle_between(axis, normal) < NORMAL_TOLERANCE
        or rotations.angle_between(rotation @ axis, Z) < UPRIGHT_TOLERANCE
    )
    return axis if is_square else normal


def _levelled(rotation: Floats, axes: Floats) -> Floats:
    """Return a rotation with the third of some axes upright, and the second pointing as before when seen from above."""
    return rotations.from_axes(Z, rotation @ axes[:, 1]) @ axes.T
