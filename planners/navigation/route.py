"""Smooth a graph path into the route that a person would take.

People keep the change of their path's curvature small (Arechavaleta and others, 2008). Gauss-Newton steps move each
point sideways to minimise that change, together with the curvature, the length and the nearness to walls and ledges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import left_of, wrapped, yaw_of
from ..motion.banded import BandedLeastSquares
from ..progress import Progress
from .graph import WalkableGround
from .graph_search import GraphPath

SPACING = 0.14  # metres in an adult between the points of a route (tuned)
MAX_MOVE = 0.07  # metres in an adult that a point may move in one iteration (tuned)
MAX_ITERATIONS = 26  # Gauss-Newton iterations (tuned)
LENGTH_WEIGHT = 0.4  # cost weight per metre of route (tuned)
CURVATURE_WEIGHT = 0.09  # cost weight of the squared curvature, per metre of route (tuned)
CURVATURE_CHANGE_WEIGHT = 0.04  # cost weight of the squared change of curvature, per metre of route (tuned)
REVERSAL_ANGLE = np.radians(135)  # radians of turn at a waypoint, beyond which the walker turns about (tuned)
REVERSAL_POINTS = 7  # points to each side of a waypoint over which that turn is measured and made (tuned)
REVERSAL_STIFFNESS = 0.02  # the factor on both costs of curvature there (fitted to the half turns of take 36_02)
WALL_CLEARANCE = 0.58  # metres in an adult that a person likes to keep from a wall (tuned)
WALL_WEIGHT = 7.0  # cost weight of falling short of `WALL_CLEARANCE`, per metre of route (tuned)
SHOULDER_CLEARANCE = 0.07  # metres in an adult that are kept free beside the shoulders (tuned)
SHOULDER_WEIGHT = 300.0  # cost weight of falling short of `SHOULDER_CLEARANCE`, per metre of route (tuned)
LEDGE_CLEARANCE = 0.42  # metres in an adult that a person likes to keep from a ledge (tuned)
LEDGE_WEIGHT = 22.0  # cost weight of falling short of `LEDGE_CLEARANCE`, per metre of route (tuned)
VIA_WEIGHT = 400.0  # cost weight that holds the route to a waypoint (tuned)
GAP_WEIGHT = 25.0  # cost weight that holds the route to where the path crosses a hole (tuned)
FACING_WEIGHT = 0.5  # cost weight that aligns each end of the route with the character's facing (tuned)
DAMPING = 0.01  # cost weight of any move, per metre of route (tuned)
PROBE_OFFSET = 0.08  # metres in an adult to each side of the route, from where walls are looked for (tuned)
PROBE_HALF_HEIGHT = 0.12  # metres in an adult above or below a probe, within which a wall counts (tuned)
SLIM_RADIUS = 0.2  # metres in an adult; a stouter body's probes count walls over as much more height (tuned)


@dataclass(frozen=True, eq=False)
class Route:
    """A smooth curve on the ground, as evenly spaced points."""

    points: Floats  # (n, 3)
    first_yaw: float  # radians; the direction of a route that has no length
    via_indices: Ints  # the indices in `points` of the waypoints before the goal

    @cached_property
    def arc_lengths(self) -> Floats:
        """The distance along the route to each point, in metres, seen from above."""
        return _arc_lengths(self.points)

    @property
    def length(self) -> float:
        """The length in metres, seen from above."""
        return float(self.arc_lengths[-1])

    @cached_property
    def yaws(self) -> Floats:
        """The direction at each point in radians, unwrapped so that it never jumps by a whole turn."""
        if self.length < 1e-3:
            return np.full(len(self.points), self.first_yaw)
        return np.unwrap(yaw_of(np.gradient(self.points, axis=0)))

    def at(self, arc_lengths: Floats) -> tuple[Floats, Floats]:
        """Return the points and the yaws at some arc lengths. Beyond either end, the route continues straight."""
        yaws = np.interp(arc_lengths, self.arc_lengths, self.yaws)
        points = np.stack([np.interp(arc_lengths, self.arc_lengths, column) for column in self.points.T], axis=-1)
        overshoot = arc_lengths - np.clip(arc_lengths, 0, self.length)
        return points + overshoot[..., None] * left_of(yaws - np.pi / 2), yaws


def smooth_route(walkable: WalkableGround, path: GraphPath, facings: tuple[float, float], progress: Progress) -> Route:
    """Return the smooth route along a path.

    `facings` are the yaws at the start and at the goal, which the route follows as far as that looks natural. The
    second is NaN if any facing will do.
    """
    size = walkable.volume.size
    pinned = np.vstack([path.points[path.via_indices], path.gap_crossings])
    weights = np.repeat([VIA_WEIGHT, GAP_WEIGHT], [len(path.via_indices), len(path.gap_crossings)])
    at_gaps = [int(length(path.points - crossing).argmin()) for crossing in path.gap_crossings]
    points, pinned_indices = _resampled(path.points, np.array([*path.via_indices, *at_gaps], float), SPACING * size)
    reverses = _reverses(points, pinned_indices[: len(path.via_indices)])
    for _ in range(MAX_ITERATIONS if len(points) > 4 else 0):
        progress.tick()
        across = left_of(yaw_of(np.gradient(gaussian_filter1d(points, 1.0, axis=0, mode="nearest"), axis=0)))
        system, step = _shape_cost(points / size, facings, pinned_indices[: len(reverses)][reverses])
        walls = _obstacle_cost(walkable, path, points, across)
        system.penalise_values(np.arange(len(points)), walls[1] / np.maximum(walls[0], 1e-9), step * walls[0])
        held = pinned_indices.round().astype(int)
        system.penalise_values(held, ((pinned - points[held]) * across[held]).sum(axis=1) / size, weights)
        moves = system.solve()
        moves /= np.maximum(gaussian_filter1d(np.abs(moves), 2.0, mode="nearest") / MAX_MOVE, 1)
        points, pinned_indices = _resampled(
            _grounded(walkable, points + size * moves[:, None] * across), pinned_indices, SPACING * size
        )
        if np.abs(moves).max() < 0.002:
            break
    return Route(points, facings[0], pinned_indices[: len(path.via_indices)].round().astype(int))


def _arc_lengths(points: Floats) -> Floats:
    """Return the strictly increasing distance along a polyline to each point, seen from above."""
    return np.append(0, (length(np.diff(points[:, :2], axis=0)) + 1e-9).cumsum())


def _resampled(points: Floats, indices: Floats, spacing: float) -> tuple[Floats, Floats]:
    """Return evenly spaced points along a polyline, and the new values of some fractional indices into it."""
    arc_lengths = _arc_lengths(points)
    even = np.linspace(0, arc_lengths[-1], 2 + int(arc_lengths[-1] / spacing))
    moved = np.interp(indices, np.arange(len(points)), arc_lengths) / even[1]
    return np.column_stack([np.interp(even, arc_lengths, column) for column in points.T]), moved


def _grounded(walkable: WalkableGround, points: Floats) -> Floats:
    """Return a polyline with its inner points moved vertically onto the ground, where that is within a step."""
    reach = walkable.volume.max_step_height * Z
    hits = queries.first_crossing(walkable.scenery.tree, points[1:-1] + 0.8 * reach, points[1:-1] - 0.8 * reach)
    return np.vstack([points[0], np.where(hits.found[:, None], hits.point, points[1:-1]), points[-1]])


def _reverses(points: Floats, indices: Floats) -> Bools:
    """Tell for some fractional indices into an evenly spaced polyline whether it turns back there."""
    around = (indices.round().astype(int)[:, None] + REVERSAL_POINTS * np.arange(-1, 2)).clip(0, len(points) - 1)
    legs = unit(np.diff(points[around], axis=1) * (1, 1, 0))
    return np.asarray((legs[:, 0] * legs[:, 1]).sum(axis=1) < np.cos(REVERSAL_ANGLE))


def _shape_cost(points: Floats, facings: tuple[float, float], reversals: Floats) -> tuple[BandedLeastSquares, float]:
    """Return the least-squares system for the polyline's own shape, and the spacing of its points.

    The unknowns are the points' moves to the left, in metres in an adult. The route may bend tightly round the
    fractional indices in `reversals`, since a person who is sent back turns about and does not walk a loop.
    """
    step = float(_arc_lengths(points)[-1] / (len(points) - 1))
    yaws = np.unwrap(yaw_of(np.diff(points, axis=0)))
    turns = np.diff(yaws)
    from_reversal = np.abs(np.arange(len(points))[:, None] - reversals).min(
        axis=1, initial=len(points) + REVERSAL_POINTS
    )
    stiffness = np.interp(from_reversal / REVERSAL_POINTS, (0.6, 1), (REVERSAL_STIFFNESS, 1))
    system = BandedLeastSquares(len(points), 3)
    system.penalise_differences(3, -np.diff(turns) * step, stiffness[1:-2] * CURVATURE_CHANGE_WEIGHT / step**5)
    system.penalise_differences(2, -turns * step, stiffness[1:-1] * CURVATURE_WEIGHT / step**3)
    system.penalise_differences(1, -np.append(0, turns.cumsum()) * step, LENGTH_WEIGHT / (2 * step))
    system.penalise_values(np.arange(len(points)), 0.0, DAMPING * step)
    system.penalise_values(np.array([0, len(points) - 1]), 0.0, 1e9)
    for index, sign, facing, own in ((1, 1, facings[0], yaws[0]), (len(points) - 2, -1, facings[1], yaws[-1])):
        if abs(turn := wrapped(facing - own)) < 0.6 * np.pi:
            weight = FACING_WEIGHT * min(step * len(points) / 4, 1) ** 2 * np.cos(turn / 1.2) ** 2
            system.penalise_values(np.array([index]), sign * turn * step, weight / step**2)
    return system, step


def _obstacle_cost(walkable: WalkableGround, path: GraphPath, points: Floats, across: Floats) -> Floats:
    """Return (2, points) terms that push the route away from walls and ledges.

    The first row is the total weight at each point. The second is that weight times the wanted move to the left.
    """
    volume = walkable.volume
    size = walkable.volume.size
    total = np.zeros((2, len(points)))

    def push(offsets: Floats, counts: Floats, side: int, clearance: float, weight: float) -> None:
        distances = length(offsets[..., :2]) / size
        slopes = np.maximum(side * (unit(offsets * (1, 1, 0)) * across[:, None]).sum(axis=-1), 0)
        shortfall = np.where(counts, np.maximum(clearance - distances, 0), 0)
        worst = np.arange(len(points)), (shortfall * slopes).argmax(axis=1)
        total[0] += weight * slopes[worst] ** 2 * (shortfall[worst] > 0)
        total[1] -= weight * side * slopes[worst] * shortfall[worst]

    centres = points[:, None] + np.append(volume.sphere_heights, volume.height - 0.2 * size)[:, None] * Z
    beside_shoulders = volume.half_width / size + SHOULDER_CLEARANCE
    sight = (max(WALL_CLEARANCE, beside_shoulders) - PROBE_OFFSET) * size
    half_height = max(PROBE_HALF_HEIGHT * size, volume.half_depth - SLIM_RADIUS * size)
    is_by_a_gap = np.zeros(len(points), bool)
    for crossing in path.gap_crossings:
        is_by_a_gap |= length(points - crossing) < 0.7 * size
    walls = [(walkable.scenery.tree, np.ones(len(points), bool))]
    # The route keeps clear of soft obstacles too, except where the path leads through them.
    if walkable.soft:
        through = path.points[volume.clearance(walkable.soft.tree, path.points, volume.half_depth) < volume.half_depth]
        walls.append(
            (
                walkable.soft.tree,
                length(points[:, None] - through).min(axis=1, initial=np.inf) > 2 * WALL_CLEARANCE * size,
            )
        )
    for side in (1, -1):
        aside = side * PROBE_OFFSET * size * across
        for tree, is_active in walls:
            hits = queries.nearest(tree, centres + aside[:, None], sight)
            offsets = hits.point.reshape(centres.shape) - centres
            counts = hits.found.reshape(centres.shape[:2]) & (np.abs(offsets[..., 2]) < half_height)
            counts &= is_active[:, None]
            # The lowest probe must not take a tread further up a stair for a wall.
            counts[:, 0] &= offsets[:, 0, 2] > -0.6 * PROBE_HALF_HEIGHT * size
            push(offsets, counts, side, WALL_CLEARANCE, WALL_WEIGHT)
            push(offsets, counts, side, beside_shoulders, SHOULDER_WEIGHT)
        distances, nodes = path.graph.ledge_tree.query(points + aside, distance_upper_bound=LEDGE_CLEARANCE * size)
        if (counts := np.isfinite(distances) & ~is_by_a_gap).any():
            offsets = path.graph.ledge_tree.data[np.where(counts, nodes, 0)] - points
            push(offsets[:, None], counts[:, None], side, LEDGE_CLEARANCE, LEDGE_WEIGHT)
    return total
