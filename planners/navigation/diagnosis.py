"""Explain why no path exists: find the barrier between start and goal, and word the refusal.

An *island* is a connected component of the navigation graph, and a *barrier* is whatever separates two islands. Each
barrier has a cost in metres of an adult's walking. The cheapest barrier is the one that the user most likely expected
the character to pass, so that one is reported.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from .barrier_causes import BRIDGE_ADVICE, SIGHT_HEIGHTS, barrier_cause, cramped_cause, sight_lines
from .graph import NavigationGraph, WalkableGround
from .tiles import CELL

NEIGHBOUR_DISTANCE = 3.0  # metres in an adult across which two islands count as neighbours (tuned)
OBJECT_COST = 1.0  # cost of each object that stands in the way (tuned)
AREA_COST = 1.0  # cost per square metre of an object's side, which makes a door cheaper than a wall (tuned)
MAX_AREA = 8.0  # square metres above which all walls cost the same (tuned)
WALKING_COST = 0.15  # cost of each metre that is walked (tuned)
MAX_ISLANDS = 40  # islands that are explored before the nearest gap is reported instead (tuned)
MAX_SURFACES = 8  # surfaces that one sight line is followed through (tuned)
OTHER_GOAL_ADVICE = "or choose another goal"


class NoGround(PlanError):
    """A refusal whose cause is that there is no ground to stand on at some place."""


class _Barrier(NamedTuple):
    """A barrier between two islands."""

    cost: float
    near: int  # the node on the side of the start
    far: int  # the node on the other side
    names: tuple[str, ...]  # the objects that block the barrier from the knees to the chest, if any do


def refusal_between(
    walkable: WalkableGround, graph: NavigationGraph, labels: Ints, start: Ints, goals: Ints
) -> PlanError:
    """Return the refusal that describes the cheapest chain of barriers between the start and the goal.

    `labels` gives each node's island, and `start` and `goals` are node indices. The search is best-first over islands.
    """
    border_nodes = np.flatnonzero(graph.edge_distances < CELL * walkable.volume.size)
    size = walkable.volume.size
    goal_islands = set(labels[goals].tolist())
    seen = set[int]()
    goal = graph.points[goals].mean(axis=0)
    queue: list[tuple[float, int, tuple[_Barrier, ...]]] = [(0.0, int(start[0]), ())]
    while queue and len(seen) < MAX_ISLANDS:
        cost, node, chain = heapq.heappop(queue)
        if labels[node] in goal_islands:
            return _chain_refusal(walkable, graph, chain)
        if labels[node] not in seen:
            seen.add(labels[node])
            estimate = WALKING_COST * float(length(goal - graph.points[node])) / size
            for barrier in _barriers_from(walkable, graph, labels, border_nodes, node, goal):
                heapq.heappush(queue, (cost - estimate + barrier.cost, barrier.far, (*chain, barrier)))
    start_points, goal_points = (graph.points[np.isin(labels, labels[nodes])] for nodes in (start, goals))
    distances, nearest = cKDTree(start_points).query(goal_points)
    return _refusal_across(walkable, start_points[nearest[distances.argmin()]], goal_points[distances.argmin()])


def _chain_refusal(walkable: WalkableGround, graph: NavigationGraph, chain: tuple[_Barrier, ...]) -> PlanError:
    """Describe the first barrier of a chain.

    If objects block it, all that block the chain are named, since clearing only one would not open a path.
    """
    first = _refusal_across(walkable, *graph.points[[chain[0].near, chain[0].far]])
    if not chain[0].names:
        return first
    names = [f"'{name}'" for name in dict.fromkeys(name for barrier in chain for name in barrier.names)]
    cause = f"{names[0]} closes the way"
    if len(names) > 1:
        cause += f", and so does {' and '.join(names[1:])}"
    return PlanError("no_route", f"Found no way there: {cause}. {_opening_advice(len(names) > 1)}", first.where)


def _opening_advice(are_several: bool) -> str:
    """Return the advice for one or several objects that block the path."""
    it = "them" if are_several else "it"
    return f"Open or move {it}, exclude {it} from the obstacles, {OTHER_GOAL_ADVICE}."


def _barriers_from(
    walkable: WalkableGround, graph: NavigationGraph, labels: Ints, border_nodes: Ints, entry: int, goal: Floats
) -> list[_Barrier]:
    """Return the cheapest barrier from the island of the node `entry` to each neighbouring island.

    The cost includes the walk from `entry` to the barrier, and the straight distance from there to `goal`.
    """
    volume = walkable.volume
    tree = walkable.scenery.tree
    points = graph.points
    own = border_nodes[labels[border_nodes] == labels[entry]]
    others = border_nodes[labels[border_nodes] != labels[entry]]
    distances, nearest = cKDTree(points[own]).query(
        points[others], distance_upper_bound=NEIGHBOUR_DISTANCE * volume.size
    )
    near = np.isfinite(distances)
    own = own[nearest[near]]
    others = others[near]
    distances = distances[near]

    # A barrier is solid if it stops every sight line, and walled if one of its nodes is shut in from above.
    starts, ends = sight_lines(walkable, points[own], points[others])
    is_solid = np.asarray(queries.first_crossing(tree, starts, ends).found.reshape(-1, len(SIGHT_HEIGHTS)).all(axis=1))
    is_walled = queries.first_crossing(tree, points[own] + 0.1 * volume.size * Z, starts[:, 0]).found
    is_walled |= queries.first_crossing(tree, points[others] + 0.1 * volume.size * Z, ends[:, 0]).found
    clearance = volume.clearance(
        tree, (starts[:, 0] + ends[:, 0]) / 2 - SIGHT_HEIGHTS[0] * 0.75 * volume.ducked_height * Z, volume.half_depth
    )
    costs = distances + 2 * np.abs(points[own, 2] - points[others, 2]) - 3 * clearance
    costs += WALKING_COST * (length(points[own] - points[entry]) + distances + length(goal - points[others]))
    costs = 0.5 + costs / volume.size + AREA_COST * MAX_AREA * is_walled

    # Each object that closes a solid barrier adds to its cost, by the area of its side.
    aside = 0.8 * volume.half_depth * rotations.cross(Z, unit(ends - starts))[is_solid, :, None] * [[-1], [0], [1]]
    blockers = _blockers(walkable, starts[is_solid, :, None] + aside, ends[is_solid, :, None] + aside)
    extents = np.ptp(walkable.scenery.hashes_and_bounds[1], axis=1) / volume.size
    side_areas = np.minimum(length(extents[:, :2]) * extents[:, 2], MAX_AREA)
    costs[is_solid] += blockers @ (OBJECT_COST + AREA_COST * side_areas)
    order = np.argsort(costs, kind="stable")
    best = order[np.unique(labels[others[order]], return_index=True)[1]]
    rows = is_solid.cumsum() - 1

    def names(index: int) -> tuple[str, ...]:
        owners = blockers[rows[index]].indices if is_solid[index] and not is_walled[index] else ()
        return tuple(walkable.scenery.obstacles[owner].name for owner in owners)

    return [_Barrier(float(costs[i]), int(own[i]), int(others[i]), names(i)) for i in best]


def _blockers(walkable: WalkableGround, starts: Floats, ends: Floats) -> csr_matrix:
    """Return a (bundles, obstacles) matrix that flags the obstacles which any line of a bundle passes through.

    `starts` and `ends` are (bundles, ..., 3).
    """
    tree = walkable.scenery.tree
    shape = (len(starts), len(walkable.scenery.obstacles))
    bundles = np.repeat(np.arange(len(starts)), np.prod(starts.shape[1:-1]))
    starts = starts.reshape(-1, 3)
    ends = ends.reshape(-1, 3)
    rows = []
    columns = []
    for _ in range(MAX_SURFACES):
        hits = queries.first_crossing(tree, starts, ends)
        bundles, ends = bundles[hits.found], ends[hits.found]
        starts = hits.point[hits.found] + 1e-4 * walkable.volume.size * unit(ends - starts[hits.found])
        rows.append(bundles)
        columns.append(tree.owners[hits.triangle[hits.found]])
    places = np.concatenate(rows), np.concatenate(columns)
    return csr_matrix((np.ones(len(places[0]), bool), places), shape)


def _refusal_across(walkable: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for whatever lies between two points of the ground."""
    cause, advice, where = barrier_cause(walkable, near, far) or cramped_cause(walkable, (near + far) / 2)
    kind = NoGround if advice == BRIDGE_ADVICE else PlanError
    return kind("no_route", f"Found no way there: {cause}. {advice}, {OTHER_GOAL_ADVICE}.", where)


def refusal_without_footprints(walkable: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for a part of a route that the graph allows, but for which no footprints were found."""
    volume = walkable.volume
    low, high = sorted((near, far), key=lambda point: point[2])
    under = queries.nearest(walkable.scenery.tree, high, volume.max_step_height)
    rise = high[2] - low[2]
    run = float(length((high - low)[:2]))
    if rise < max(volume.max_step_height, 0.5 * run) or not under.found[0]:
        return _refusal_across(walkable, near, far)
    name = walkable.scenery.name_of(under.triangle[0])
    cause = f"the way at '{name}' rises {rise:.2f} m in {run:.2f} m, and its feet find no room on that"
    advice = "Make the treads deeper or the steps lower"
    return PlanError("no_route", f"Found no way there: {cause}. {advice}, {OTHER_GOAL_ADVICE}.", (near + far) / 2)
