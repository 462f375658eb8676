"""Search the navigation graph for the cheapest path from a start, through waypoints, to one of the goal poses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry.rotations import length
from ..progress import Progress
from .diagnosis import refusal_between
from .graph import NavigationGraph, TileIndex, WalkableGround, islands, shortest_paths
from .tiles import CELL, LATTICE_CELLS, climbing_cost

SEARCH_BAND = 3.0  # metres in an adult to each side of the straight line, within which the first search looks (tuned)
BAND_GROWTH = 2.2  # factor by which the band widens after each search (tuned)
MAX_TILES = 3000  # tiles in one graph, which is about six hectares for an adult (tuned)
AVOIDED_RADIUS = 0.3  # metres in an adult round a place that has proved impassable (tuned)


class BeyondRegion(PlanError):
    """A refusal that may not hold in a larger region, because a path could lead outside the captured scenery."""


class GoalPoses(NamedTuple):
    """The candidate positions and facings in which a path may end, with one row for each."""

    points: Floats  # (n, 3) on the ground
    yaws: Floats  # radians, or NaN where any facing will do
    costs: Floats  # the extra cost of ending there, in metres of walking


class Waypoint(NamedTuple):
    """A point that a path should pass through."""

    point: Floats
    name: str = ""  # for messages; a waypoint with no name is optional, and is skipped if it cannot be reached


@dataclass(frozen=True, eq=False)
class GraphPath:
    """A polyline on the ground, with about one point for each grid cell."""

    graph: NavigationGraph
    points: Floats  # (n, 3)
    via_indices: Ints  # the indices in `points` of the waypoints before the goal
    gap_crossings: Floats  # (n, 3) middle of each link that crosses a hole
    goal_index: int  # the row of `goal_poses` in which the path ends
    goal_poses: GoalPoses


def find_path(
    walkable: WalkableGround,
    start: Floats,
    waypoints: Sequence[Waypoint],
    goal_poses_in: Callable[[NavigationGraph], GoalPoses],
    avoided: Sequence[Floats],
    progress: Progress,
) -> GraphPath:
    """Return the cheapest path from `start` through the waypoints, or raise a refusal that names the barrier.

    The last waypoint only says roughly where the goal is. The path ends in one of the poses that `goal_poses_in` gives
    for the graph, and keeps away from the `avoided` places. The search covers a band along the waypoints, which widens
    until it holds a path, or all the ground that can be reached from one end.
    """
    size = walkable.volume.size
    line = np.array([start, *(waypoint.point for waypoint in waypoints)])
    width = SEARCH_BAND * size
    tiles = set()
    while True:
        tiles |= {tile for tile in walkable.tiles_along(line, width) if walkable.is_captured(tile)}
        if len(tiles) > MAX_TILES:
            raise PlanError(
                "out_of_budget",
                f"Found no way in the {MAX_TILES * walkable.tile_width**2:,.0f} m² nearest to the straight line. "
                "Walk there in stages.",
                line[-1],
            )
        graph = walkable.graph(tiles, progress)
        progress.enter("Finding the way", 0.3)
        matrix = graph.matrix_avoiding(avoided, AVOIDED_RADIUS * size)
        found = _search(walkable, graph, matrix, start, waypoints, goal_poses_in(graph))
        width *= BAND_GROWTH
        if isinstance(found, GraphPath):
            # A long detour may have a shorter one just outside the band.
            if width > _max_deviation(found.points, line) or not _can_grow(walkable, tiles, tiles):
                return found
            continue
        labels = islands(matrix)
        sides = [np.unique(graph.tiles[np.isin(labels, labels[nodes])], axis=0).tolist() for nodes in found]
        open_ends = [walkable.with_neighbours(map(tuple, side)) - tiles for side in sides]
        if not all(open_ends):
            raise refusal_between(walkable, graph, labels, *found)
        if not any(map(walkable.is_captured, set.union(*open_ends))):
            raise BeyondRegion("no_route", str(error := refusal_between(walkable, graph, labels, *found)), error.where)


def _can_grow(walkable: WalkableGround, some: set[TileIndex], tiles: set[TileIndex]) -> bool:
    """Tell whether any captured neighbour of the tiles `some` is missing from `tiles`."""
    return any(map(walkable.is_captured, walkable.with_neighbours(some) - tiles))


def _max_deviation(points: Floats, line: Floats) -> float:
    """Estimate how far from the waypoints' line, in metres, a path as long as `points` could stray."""
    own, direct = (length(np.diff(some[:, :2], axis=0)).sum() for some in (points, line))
    return float(np.sqrt(max(own**2 - (1.1 * direct) ** 2, 0)) / 2)


def _search(
    walkable: WalkableGround,
    graph: NavigationGraph,
    matrix: csr_matrix,
    start: Floats,
    waypoints: Sequence[Waypoint],
    goal_poses: GoalPoses,
) -> GraphPath | tuple[Ints, Ints]:
    """Return the cheapest path in one graph.

    If there is none, return the node at which the search ended, and the nodes that it failed to reach.
    """
    nodes = walkable.nodes_at(graph, np.array([start, *(waypoint.point for waypoint in waypoints[:-1])]))
    if nodes[0] < 0:
        raise PlanError(
            "start_blocked",
            "There is no room to walk where the character stands. Move it clear of walls and onto level ground.",
            start,
        )
    ends = walkable.nodes_at(graph, goal_poses.points)
    if not (ends >= 0).any():
        raise _blocked_waypoint(waypoints[-1])
    lines = [start[None]]
    node_paths = []
    node = nodes[0]
    for waypoint, wanted in zip(waypoints, [*nodes[1:, None], ends], strict=True):
        is_last = wanted is ends
        if not (wanted >= 0).any():
            if waypoint.name:
                raise _blocked_waypoint(waypoint)
            continue
        cost_limit = (
            np.inf
            if waypoint.name
            else 12 * (float(length(waypoint.point - graph.points[node])) + walkable.volume.size)
        )
        costs, predecessors = shortest_paths(matrix, node, cost_limit)
        totals = np.where(wanted >= 0, costs[wanted], np.inf) + (goal_poses.costs if is_last else 0)
        if np.isinf(totals.min()):
            if waypoint.name:
                return np.array([node]), wanted[wanted >= 0]
            continue
        best = int(totals.argmin())
        path = [node := wanted[best]]
        while predecessors[path[-1]] >= 0:
            path.append(predecessors[path[-1]])
        node_paths.append(graph.points[path])
        end = goal_poses.points[best] if is_last else waypoint.point
        line = np.vstack([lines[-1][-1], node_paths[-1][-2:0:-1], end])
        lines.append(_string_pulled(walkable, graph, line, np.r_[0, costs[path[-2:0:-1]], costs[node]])[1:])
    via_indices = np.cumsum([len(line) for line in lines])[1:-1] - 1
    return GraphPath(
        graph, np.vstack(lines), via_indices, _gap_crossings(walkable, graph, node_paths), best, goal_poses
    )


def _blocked_waypoint(waypoint: Waypoint) -> PlanError:
    """Return the refusal for a waypoint at which the character cannot stand."""
    return PlanError(
        "goal_blocked", f"There is no room to stand at {waypoint.name}. Move it into the open.", waypoint.point
    )


def _gap_crossings(walkable: WalkableGround, graph: NavigationGraph, paths: list[Floats]) -> Floats:
    """Return the (n, 3) middles of those links of some node paths that cross a hole."""
    middles = np.vstack([(path[1:] + path[:-1]) / 2 for path in paths])
    nodes = graph.node_tree.query(middles)[1]
    cell = CELL * walkable.volume.size
    return middles[(length((middles - graph.points[nodes])[:, :2]) > cell) & (graph.edge_distances[nodes] < cell)]


def _string_pulled(walkable: WalkableGround, graph: NavigationGraph, line: Floats, costs: Floats) -> Floats:
    """Replace parts of a polyline by chords that cost no more, which removes the grid's zigzags.

    `costs` is the cost from the start to each point.
    """
    parts = [line[:1]]
    first = 0
    while first < len(line) - 1:
        chord = _subdivided(walkable, line[first], line[first + 1])
        last = first + 1
        stride = len(line)
        while stride:
            tried = min(last + stride, len(line) - 1)
            found = _chord(walkable, graph, line[first], line[tried], costs[tried] - costs[first])
            if found is not None and tried > last:
                chord = found
                last = tried
            else:
                stride //= 2
        parts.append(chord[1:])
        first = last
    return np.vstack(parts)


def _subdivided(walkable: WalkableGround, start: Floats, end: Floats) -> Floats:
    """Return points along a segment, about one grid cell apart."""
    return np.linspace(start, end, 2 + int(length(end - start) / (CELL * walkable.volume.size)))


def _chord(
    walkable: WalkableGround, graph: NavigationGraph, start: Floats, end: Floats, max_cost: float
) -> Floats | None:
    """Return the ground points under a segment, or None if it is not walkable or costs clearly more than `max_cost`."""
    volume = walkable.volume
    points = _subdivided(walkable, start, end)
    distances, nodes = graph.node_tree.query(points, distance_upper_bound=2 * LATTICE_CELLS * CELL * volume.size)
    if np.isinf(distances).any():
        return None
    offsets = graph.points[nodes] - points
    off = length(offsets[1:-1, :2]) > (1.1 * CELL * volume.size + graph.edge_distances[nodes[1:-1]])
    rises = np.abs(np.diff(graph.points[nodes, 2]))
    cost = graph.cost_rates[nodes].mean() * length((end - start)[:2]) + climbing_cost(volume, rises).sum()
    if off.any() or rises.max() > volume.max_step_height or cost > 1.02 * max_cost + LATTICE_CELLS * CELL * volume.size:
        return None
    points[1:-1, 2] += offsets[1:-1, 2]
    return points
