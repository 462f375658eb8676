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
from ..repeatable import arccos, power
from .bounding_volume import MAX_SLOPE
from .graph import NavigationGraph, WalkableGround
from .tiles import CELL

NEIGHBOUR_DISTANCE = 3.0  # metres in an adult across which two islands count as neighbours (tuned)
OBJECT_COST = 1.0  # cost of each object that stands in the way (tuned)
AREA_COST = 1.0  # cost per square metre of an object's side, which makes a door cheaper than a wall (tuned)
MAX_AREA = 8.0  # square metres above which all walls cost the same (tuned)
WALKING_COST = 0.15  # cost of each metre that is walked (tuned)
MAX_ISLANDS = 40  # islands that are explored before the nearest gap is reported instead (tuned)
MAX_SURFACES = 8  # surfaces that one sight line is followed through (tuned)
# Heights of the sight lines, as shares of three quarters of the ducked height (tuned).
SIGHT_HEIGHTS = np.array([0.2, 0.6, 1.0])
REMOVE_ADVICE = "Move that object, exclude it from the obstacles"
BRIDGE_ADVICE = "Bridge the gap"
STAIRS_ADVICE = "Add steps or a gentle ramp"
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
    border_nodes = np.flatnonzero(graph.room < CELL * walkable.volume.size)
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
    starts, ends = _sight_lines(walkable, points[own], points[others])
    is_solid = np.asarray(queries.first_crossing(tree, starts, ends).found.reshape(-1, len(SIGHT_HEIGHTS)).all(axis=1))
    is_walled = queries.first_crossing(tree, points[own] + 0.1 * volume.size * Z, starts[:, 0]).found
    is_walled |= queries.first_crossing(tree, points[others] + 0.1 * volume.size * Z, ends[:, 0]).found
    clearance = volume.clearance(
        tree, (starts[:, 0] + ends[:, 0]) / 2 - SIGHT_HEIGHTS[0] * 0.75 * volume.stooped * Z, volume.half_depth
    )
    costs = distances + 2 * np.abs(points[own, 2] - points[others, 2]) - 3 * clearance
    costs += WALKING_COST * (length(points[own] - points[entry]) + distances + length(goal - points[others]))
    costs = 0.5 + costs / volume.size + AREA_COST * MAX_AREA * is_walled

    aside = 0.8 * volume.half_depth * rotations.cross(Z, unit(ends - starts))[is_solid, :, None] * [[-1], [0], [1]]
    blockers = _blockers(walkable, starts[is_solid, :, None] + aside, ends[is_solid, :, None] + aside)
    extents = np.ptp(walkable.scenery.inventory[1], axis=1) / volume.size
    costs[is_solid] += blockers @ (
        OBJECT_COST + AREA_COST * np.minimum(length(extents[:, :2]) * extents[:, 2], MAX_AREA)
    )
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


def _sight_lines(walkable: WalkableGround, near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """Return the (..., lines, 3) starts and ends of level lines between ground points, above the higher point."""
    heights = np.maximum(near[..., 2], far[..., 2])[..., None] + SIGHT_HEIGHTS * 0.75 * walkable.volume.stooped
    starts, ends = (point[..., None, :] * (1, 1, 0) + heights[..., None] * Z for point in (near, far))
    return starts, ends


def _refusal_across(walkable: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for whatever lies between two points of the ground."""
    cause, advice, where = _barrier_cause(walkable, near, far) or _cramped_cause(walkable, (near + far) / 2)
    kind = NoGround if advice == BRIDGE_ADVICE else PlanError
    return kind("no_route", f"Found no way there: {cause}. {advice}, {OTHER_GOAL_ADVICE}.", where)


def refusal_without_footprints(walkable: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for a part of a route that the graph allows, but for which no footprints were found."""
    volume = walkable.volume
    low, high = sorted((near, far), key=lambda point: point[2])
    under = queries.nearest(walkable.scenery.tree, high, volume.climb)
    rise = high[2] - low[2]
    run = float(length((high - low)[:2]))
    if rise < max(volume.climb, 0.5 * run) or not under.found[0]:
        return _refusal_across(walkable, near, far)
    name = walkable.scenery.name_of(under.triangle[0])
    cause = f"the way at '{name}' rises {rise:.2f} m in {run:.2f} m, and its feet find no room on that"
    advice = "Make the treads deeper or the steps lower"
    return PlanError("no_route", f"Found no way there: {cause}. {advice}, {OTHER_GOAL_ADVICE}.", (near + far) / 2)


def _cramped_cause(walkable: WalkableGround, ground: Floats) -> tuple[str, str, Floats]:
    """Return the cause, the advice and the location for a place that is passable in the graph but not on foot."""
    volume = walkable.volume
    tree = walkable.scenery.tree
    reach = (
        max(volume.half_width, (length(volume.load_spheres[:, :2]) + volume.load_spheres[:, 3]).max(initial=0))
        + 0.15 * volume.size
    )
    points = ground + volume.levels[:, None] * Z
    hits = queries.nearest(tree, points, reach)
    is_beside = hits.found & (hits.point[:, 2] > ground[2] + 0.1 * volume.size)
    if not is_beside.any():
        return "the ground at the marked place is too rough for its feet", "Make it smoother", ground
    nearest = int(np.where(is_beside, hits.distance, np.inf).argmin())
    who = "the character and what it carries" if len(volume.load_spheres) else "the character"
    cause = f"there is too little room for {who} beside '{walkable.scenery.name_of(hits.triangle[nearest])}'"
    return cause, REMOVE_ADVICE, hits.point[nearest]


def _barrier_cause(walkable: WalkableGround, near: Floats, far: Floats) -> tuple[str, str, Floats] | None:
    """Return the cause, the advice and the location of the barrier between two ground points, or None.

    The tests run in this order: a wall, low headroom, a narrow gap, a hole, a high step, a steep slope, an obstacle at
    part of the body's height, and a difference in level.
    """
    volume = walkable.volume
    tree = walkable.scenery.tree
    name = walkable.scenery.name_of
    starts, ends = _sight_lines(walkable, near, far)
    sight_hits = queries.first_crossing(tree, starts, ends)
    if sight_hits.found.all():
        return f"'{name(sight_hits.triangle[1])}' closes the way", REMOVE_ADVICE, sight_hits.point[1]
    free = int(sight_hits.found.argmin())
    line = np.linspace(starts[free], ends[free], 3 + int(length(far - near) / (0.01 * volume.size)))
    spacing = float(length(line[1] - line[0]))
    rise = float(far[2] - near[2])
    below = queries.first_crossing(tree, line, line * (1, 1, 0) + (min(near[2], far[2]) - volume.climb) * Z)
    above = queries.first_crossing(tree, line, line + volume.height * Z)
    floor = np.where(below.found, below.point[:, 2], min(near[2], far[2]))

    headroom = np.where(above.found, above.point[:, 2] - floor, np.inf)
    if headroom[lowest := int(headroom.argmin())] < volume.stooped + 0.02 * volume.size:
        needs = f"this character needs {volume.stooped + 0.02 * volume.size:.2f} m"
        return (
            f"there is {headroom[lowest]:.2f} m under '{name(above.triangle[lowest])}'; {needs}",
            REMOVE_ADVICE,
            above.point[lowest],
        )
    if gap := _narrow_gap(
        walkable, np.column_stack([line[:, :2], floor]), rotations.cross(Z, unit((far - near) * (1, 1, 0)))
    ):
        return gap[0], "Widen the gap, exclude what is beside it from the obstacles", gap[1]
    if (hole := (~below.found).sum() * spacing) > 0.8 * volume.leap:
        edge = max(int(below.found.argmin()) - 1, 0)
        beside = f" after '{name(below.triangle[edge])}'" if below.found[edge] else ""
        higher = f" and {abs(rise):.2f} m {'up' if rise > 0 else 'down'}" if abs(rise) > volume.climb else ""
        return (
            (
                f"the ground ends{beside}, and goes on {hole:.2f} m further{higher}; "
                f"this character steps across {volume.leap:.2f} m"
            ),
            BRIDGE_ADVICE,
            np.append(line[edge, :2], near[2]),
        )
    steps = np.abs(np.diff(floor))
    top = int(steps.argmax()) + int(floor[steps.argmax() + 1] > floor[steps.argmax()])
    if steps.max() > 0.9 * volume.climb and below.found[top]:
        if abs(rise) < volume.climb:
            limit = f"this character steps over {volume.hurdle:.2f} m, if it is thin and has free floor on both sides"
            return (
                f"'{name(below.triangle[top])}' is {steps.max():.2f} m high; {limit}",
                REMOVE_ADVICE,
                below.point[top],
            )
        manages = f"this character manages {volume.climb:.2f} m"
        return (
            f"the step at '{name(below.triangle[top])}' is {steps.max():.2f} m high; {manages}",
            STAIRS_ADVICE,
            below.point[top],
        )
    slopes = arccos(np.abs(queries.normals(tree.triangles[below.triangle])[:, 2]).clip(max=1)) * below.found
    if slopes[steepest := int(slopes.argmax())] > MAX_SLOPE and abs(rise) > volume.climb:
        limit = f"{np.degrees(slopes[steepest]):.0f}°; this character manages {np.degrees(MAX_SLOPE):.0f}°"
        return f"'{name(below.triangle[steepest])}' slopes by {limit}", STAIRS_ADVICE, below.point[steepest]
    if sight_hits.found.any():
        hit = int(sight_hits.found.argmax())
        return (
            f"'{name(sight_hits.triangle[hit])}' is too high to step over, or too low to duck under",
            REMOVE_ADVICE,
            sight_hits.point[hit],
        )
    if abs(rise) > volume.climb and below.found[-1]:
        where = (
            f"{abs(rise):.2f} m {'up' if rise > 0 else 'down'}; this character manages steps of {volume.climb:.2f} m"
        )
        return f"'{name(below.triangle[-1])}' is {where}", STAIRS_ADVICE, far
    return None


def _narrow_gap(walkable: WalkableGround, ground: Floats, across: Floats) -> tuple[str, Floats] | None:
    """Return the description and the middle of the narrowest gap along (n, 3) ground points, if it is too narrow.

    `across` is the level unit vector at right angles to the line.
    """
    volume = walkable.volume
    tree = walkable.scenery.tree
    centres = (ground[:, None] + volume.levels[:, None] * Z).reshape(-1, 3)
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
