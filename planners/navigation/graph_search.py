"""Search the graph for the cheapest way from a point, past others, to one of some spots."""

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
from .graph import Index, NavigationGraph, WalkableGround, flood, islands
from .tiles import CELL, COARSE, climbing_cost

BAND = 3.0  # metres in an adult, to each side of the straight line, within which a way is sought first
WIDENING = 2.2
MOST_TILES = 3000  # about six hectares for an adult
SHUNNED = 0.3  # metres in an adult round a place that has proved impassable


class BeyondRegion(PlanError):
    """The way may lead out of the scenery that was captured."""


class GoalPoses(NamedTuple):
    """Places at which a way may end."""

    points: Floats
    yaws: Floats  # the facing at each, or not a number for any
    costs: Floats  # in metres of walking


class Waypoint(NamedTuple):
    """A point on the way. One that has no `name` is passed by if the bulk cannot stand there."""

    point: Floats
    name: str = ""


@dataclass(frozen=True, eq=False)
class GraphPath:
    """A line on the ground with corners, at about a point to each cell."""

    graph: NavigationGraph
    points: Floats
    pins: Ints  # the points that were asked for
    leaps: Floats  # (n, 3): the middle of each link that crosses a hole
    spot: int  # at which it ends
    spots: GoalPoses


def find_way(
    terrain: WalkableGround,
    start: Floats,
    stops: Sequence[Waypoint],
    spots_in: Callable[[NavigationGraph], GoalPoses],
    shunned: Sequence[Floats],
    progress: Progress,
) -> GraphPath:
    """The last stop is only near the goal: the way ends at the cheapest of the spots that the graph offers.

    The search covers a band along the stops, which widens until it has a way or has filled a closed area.
    """
    size, line = terrain.volume.size, np.array([start, *(stop.point for stop in stops)])
    width, tiles = BAND * size, set()
    while True:
        tiles |= {tile for tile in terrain.tiles_along(line, width) if terrain.is_known(tile)}
        if len(tiles) > MOST_TILES:
            raise PlanError(
                "out_of_budget",
                f"Found no way in the {MOST_TILES * terrain.tile_width**2:,.0f} m² nearest to the straight line. "
                "Walk there in stages.",
                line[-1],
            )
        graph = terrain.graph(tiles, progress)
        progress.enter("Finding the way", 0.3)
        matrix = graph.without(shunned, SHUNNED * size)
        found = _search(terrain, graph, matrix, start, stops, spots_in(graph))
        width *= WIDENING
        if isinstance(found, GraphPath):
            # A long detour may have a shorter one just outside the band.
            if width > _straying(found.points, line) or not _beyond(terrain, tiles, tiles):
                return found
            continue
        labels = islands(matrix)
        sides = [np.unique(graph.tiles[np.isin(labels, labels[nodes])], axis=0).tolist() for nodes in found]
        open_ends = [terrain.around(map(tuple, side)) - tiles for side in sides]
        if not all(open_ends):
            raise refusal_between(terrain, graph, labels, *found)
        if not any(map(terrain.is_known, set.union(*open_ends))):
            raise BeyondRegion("no_route", str(error := refusal_between(terrain, graph, labels, *found)), error.where)


def _beyond(terrain: WalkableGround, some: set[Index], tiles: set[Index]) -> bool:
    return any(map(terrain.is_known, terrain.around(some) - tiles))


def _straying(points: Floats, line: Floats) -> float:
    """The furthest from the stops' line that a way of this length could go."""
    own, direct = (length(np.diff(some[:, :2], axis=0)).sum() for some in (points, line))
    return float(np.sqrt(max(own**2 - (1.1 * direct) ** 2, 0)) / 2)


def _search(
    terrain: WalkableGround,
    graph: NavigationGraph,
    matrix: csr_matrix,
    start: Floats,
    stops: Sequence[Waypoint],
    spots: GoalPoses,
) -> GraphPath | tuple[Ints, Ints]:
    """A way, or else the node from which it cannot go on and those that it should have got to."""
    nodes = terrain.nodes_at(graph, np.array([start, *(stop.point for stop in stops[:-1])]))
    if nodes[0] < 0:
        raise PlanError(
            "start_blocked",
            "There is no room to walk where the character stands. Move it clear of walls and onto level ground.",
            start,
        )
    ends = terrain.nodes_at(graph, spots.points)
    if not (ends >= 0).any():
        raise _no_room(stops[-1])
    lines, paths, node = [start[None]], [], nodes[0]
    for stop, wanted in zip(stops, [*nodes[1:, None], ends], strict=True):
        is_last = wanted is ends
        if not (wanted >= 0).any():
            if stop.name:
                raise _no_room(stop)
            continue
        near = np.inf if stop.name else 12 * (float(length(stop.point - graph.points[node])) + terrain.volume.size)
        costs, predecessors = flood(matrix, node, near)
        totals = np.where(wanted >= 0, costs[wanted], np.inf) + (spots.costs if is_last else 0)
        if np.isinf(totals.min()):
            if stop.name:
                return np.array([node]), wanted[wanted >= 0]
            continue
        best = int(totals.argmin())
        path = [node := wanted[best]]
        while predecessors[path[-1]] >= 0:
            path.append(predecessors[path[-1]])
        paths.append(graph.points[path])
        end = spots.points[best] if is_last else stop.point
        line = np.vstack([lines[-1][-1], paths[-1][-2:0:-1], end])
        lines.append(_pulled_straight(terrain, graph, line, np.r_[0, costs[path[-2:0:-1]], costs[node]])[1:])
    pins = np.cumsum([len(line) for line in lines])[1:-1] - 1
    return GraphPath(graph, np.vstack(lines), pins, _leaps(terrain, graph, paths), best, spots)


def _no_room(stop: Waypoint) -> PlanError:
    return PlanError("goal_blocked", f"There is no room to stand at {stop.name}. Move it into the open.", stop.point)


def _leaps(terrain: WalkableGround, graph: NavigationGraph, paths: list[Floats]) -> Floats:
    middles = np.vstack([(path[1:] + path[:-1]) / 2 for path in paths])
    nodes = graph.finder.query(middles)[1]
    cell = CELL * terrain.volume.size
    return middles[(length((middles - graph.points[nodes])[:, :2]) > cell) & (graph.room[nodes] < cell)]


def _pulled_straight(terrain: WalkableGround, graph: NavigationGraph, line: Floats, costs: Floats) -> Floats:
    """Replace stretches of a line by chords that cost no more. The grid's eight directions make dog-legs."""
    parts, first = [line[:1]], 0
    while first < len(line) - 1:
        chord, last, stride = _dense(terrain, line[first], line[first + 1]), first + 1, len(line)
        while stride:
            tried = min(last + stride, len(line) - 1)
            found = _chord(terrain, graph, line[first], line[tried], costs[tried] - costs[first])
            if found is not None and tried > last:
                chord, last = found, tried
            else:
                stride //= 2
        parts.append(chord[1:])
        first = last
    return np.vstack(parts)


def _dense(terrain: WalkableGround, start: Floats, end: Floats) -> Floats:
    return np.linspace(start, end, 2 + int(length(end - start) / (CELL * terrain.volume.size)))


def _chord(terrain: WalkableGround, graph: NavigationGraph, start: Floats, end: Floats, most: float) -> Floats | None:
    """The ground under a straight line, if it is all walkable and costs no more than a way with corners."""
    volume, points = terrain.volume, _dense(terrain, start, end)
    distances, nodes = graph.finder.query(points, distance_upper_bound=2 * COARSE * CELL * volume.size)
    if np.isinf(distances).any():
        return None
    offsets = graph.points[nodes] - points
    off = length(offsets[1:-1, :2]) > (1.1 * CELL * volume.size + graph.room[nodes[1:-1]])
    rises = np.abs(np.diff(graph.points[nodes, 2]))
    cost = graph.tolls[nodes].mean() * length((end - start)[:2]) + climbing_cost(volume, rises).sum()
    if off.any() or rises.max() > volume.climb or cost > 1.02 * most + COARSE * CELL * volume.size:
        return None
    points[1:-1, 2] += offsets[1:-1, 2]
    return points
