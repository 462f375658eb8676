"""Say where a way ends, and why."""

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
from .bounding_volume import STEEPEST
from .graph import NavigationGraph, WalkableGround
from .tiles import CELL

# Weights are in an adult's metres of walking: of two barriers, the user more likely took the lighter one for a way.
NEAR = 3.0  # metres in an adult across which two islands of ground count as neighbours
SOLID = 1.0  # the weight of each object that stands in the way
FACE = 1.0  # its weight for each square metre of its side, by which a door is lighter than a wall
LARGEST = 8.0  # square metres, from which all walls weigh the same
DETOUR = 0.15  # the weight of each metre that is walked
MOST_ISLANDS = 40
MOST_SURFACES = 8  # that a line of sight is followed through
SIGHTS = np.array([0.2, 0.6, 1.0])  # of the ducked height's lower three quarters
REMOVE = "Move that object, exclude it from the obstacles"
BRIDGE = "Bridge the gap"
STAIRS = "Add steps or a gentle ramp"
ELSEWHERE = "or choose another goal"


class NoGround(PlanError):
    """There is nothing to stand on at some place."""


class _Crossing(NamedTuple):
    """A barrier between two islands."""

    weight: float
    near: int  # the nodes on both sides of it
    far: int
    names: tuple[str, ...]  # of the objects that close it, if it is closed from the knees to the chest


def refusal_between(
    terrain: WalkableGround, graph: NavigationGraph, labels: Ints, start: Ints, goals: Ints
) -> PlanError:
    """Find the chain of islands with the slightest barriers between start and goal, and describe its barriers."""
    shore, size = np.flatnonzero(graph.room < CELL * terrain.volume.size), terrain.volume.size
    wanted, seen, goal = set(labels[goals].tolist()), set[int](), graph.points[goals].mean(axis=0)
    queue: list[tuple[float, int, tuple[_Crossing, ...]]] = [(0.0, int(start[0]), ())]
    while queue and len(seen) < MOST_ISLANDS:
        cost, node, chain = heapq.heappop(queue)
        if labels[node] in wanted:
            return _of_chain(terrain, graph, chain)
        if labels[node] not in seen:
            seen.add(labels[node])
            left = DETOUR * float(length(goal - graph.points[node])) / size
            for crossing in _crossings(terrain, graph, labels, shore, node, goal):
                heapq.heappush(queue, (cost - left + crossing.weight, crossing.far, (*chain, crossing)))
    ours, theirs = (graph.points[np.isin(labels, labels[nodes])] for nodes in (start, goals))
    distances, nearest = cKDTree(ours).query(theirs)
    return describe(terrain, ours[nearest[distances.argmin()]], theirs[distances.argmin()])


def _of_chain(terrain: WalkableGround, graph: NavigationGraph, chain: tuple[_Crossing, ...]) -> PlanError:
    """Describe the first barrier, and name all that shut the way, since clearing only one would not open it."""
    first = describe(terrain, *graph.points[[chain[0].near, chain[0].far]])
    if not chain[0].names:
        return first
    names = [f"'{name}'" for name in dict.fromkeys(name for crossing in chain for name in crossing.names)]
    cause = f"{names[0]} closes the way" + f", and so does {' and '.join(names[1:])}" * (len(names) > 1)
    return PlanError("no_route", f"Found no way there: {cause}. {_opening(len(names) > 1)}", first.where)


def _opening(are_several: bool) -> str:
    it = "them" if are_several else "it"
    return f"Open or move {it}, exclude {it} from the obstacles, {ELSEWHERE}."


def _crossings(
    terrain: WalkableGround, graph: NavigationGraph, labels: Ints, shore: Ints, entry: int, goal: Floats
) -> list[_Crossing]:
    """Find the slightest barrier from a node's island to each neighbour, on the way from that node to a goal."""
    volume, tree, points = terrain.volume, terrain.scenery.tree, graph.points
    own, others = shore[labels[shore] == labels[entry]], shore[labels[shore] != labels[entry]]
    distances, nearest = cKDTree(points[own]).query(points[others], distance_upper_bound=NEAR * volume.size)
    near = np.isfinite(distances)
    own, others, distances = own[nearest[near]], others[near], distances[near]
    starts, ends = _sights(terrain, points[own], points[others])
    is_solid = np.asarray(queries.first_crossing(tree, starts, ends).found.reshape(-1, len(SIGHTS)).all(axis=1))
    is_walled = queries.first_crossing(tree, points[own] + 0.1 * volume.size * Z, starts[:, 0]).found
    is_walled |= queries.first_crossing(tree, points[others] + 0.1 * volume.size * Z, ends[:, 0]).found
    room = volume.clearance(
        tree, (starts[:, 0] + ends[:, 0]) / 2 - SIGHTS[0] * 0.75 * volume.stooped * Z, volume.half_depth
    )
    weights = distances + 2 * np.abs(points[own, 2] - points[others, 2]) - 3 * room
    weights += DETOUR * (length(points[own] - points[entry]) + distances + length(goal - points[others]))
    weights = 0.5 + weights / volume.size + FACE * LARGEST * is_walled

    aside = 0.8 * volume.half_depth * rotations.cross(Z, unit(ends - starts))[is_solid, :, None] * [[-1], [0], [1]]
    blockers = _blockers(terrain, starts[is_solid, :, None] + aside, ends[is_solid, :, None] + aside)
    sides = np.ptp(terrain.scenery.inventory[1], axis=1) / volume.size
    weights[is_solid] += blockers @ (SOLID + FACE * np.minimum(length(sides[:, :2]) * sides[:, 2], LARGEST))
    order = np.argsort(weights, kind="stable")
    best, rows = order[np.unique(labels[others[order]], return_index=True)[1]], is_solid.cumsum() - 1

    def names(index: int) -> tuple[str, ...]:
        owners = blockers[rows[index]].indices if is_solid[index] and not is_walled[index] else ()
        return tuple(terrain.scenery.obstacles[owner].name for owner in owners)

    return [_Crossing(float(weights[i]), int(own[i]), int(others[i]), names(i)) for i in best]


def _blockers(terrain: WalkableGround, starts: Floats, ends: Floats) -> csr_matrix:
    """For (bundles, ..., 3) ends of lines, return (bundles, obstacles) flags for what any line passes through."""
    tree, shape = terrain.scenery.tree, (len(starts), len(terrain.scenery.obstacles))
    bundles = np.repeat(np.arange(len(starts)), np.prod(starts.shape[1:-1]))
    starts, ends, rows, columns = starts.reshape(-1, 3), ends.reshape(-1, 3), [], []
    for _ in range(MOST_SURFACES):
        hits = queries.first_crossing(tree, starts, ends)
        bundles, ends = bundles[hits.found], ends[hits.found]
        starts = hits.point[hits.found] + 1e-4 * terrain.volume.size * unit(ends - starts[hits.found])
        rows.append(bundles)
        columns.append(tree.owners[hits.triangle[hits.found]])
    places = np.concatenate(rows), np.concatenate(columns)
    return csr_matrix((np.ones(len(places[0]), bool), places), shape)


def _sights(terrain: WalkableGround, near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """(..., sights, 3) ends of level lines between points of the ground, above the higher one."""
    heights = np.maximum(near[..., 2], far[..., 2])[..., None] + SIGHTS * 0.75 * terrain.volume.stooped
    starts, ends = (point[..., None, :] * (1, 1, 0) + heights[..., None] * Z for point in (near, far))
    return starts, ends


def describe(terrain: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for whatever lies between two points of the ground."""
    cause, advice, where = _cause(terrain, near, far) or _cramped(terrain, (near + far) / 2)
    kind = NoGround if advice == BRIDGE else PlanError
    return kind("no_route", f"Found no way there: {cause}. {advice}, {ELSEWHERE}.", where)


def describe_stumble(terrain: WalkableGround, near: Floats, far: Floats) -> PlanError:
    """Return the refusal for a stretch of a route that the graph allows, and that no footprints were found for."""
    volume, (low, high) = terrain.volume, sorted((near, far), key=lambda point: point[2])
    under = queries.nearest(terrain.scenery.tree, high, volume.climb)
    rise, run = high[2] - low[2], float(length((high - low)[:2]))
    if rise < max(volume.climb, 0.5 * run) or not under.found[0]:
        return describe(terrain, near, far)
    name = terrain.scenery.name_of(under.triangle[0])
    cause = f"the way at '{name}' rises {rise:.2f} m in {run:.2f} m, and its feet find no room on that"
    advice = "Make the treads deeper or the steps lower"
    return PlanError("no_route", f"Found no way there: {cause}. {advice}, {ELSEWHERE}.", (near + far) / 2)


def _cramped(terrain: WalkableGround, ground: Floats) -> tuple[str, str, Floats]:
    """Describe a place that the graph takes for passable, and that no footprints were found for."""
    volume, tree = terrain.volume, terrain.scenery.tree
    reach = max(volume.half_width, (length(volume.load[:, :2]) + volume.load[:, 3]).max(initial=0)) + 0.15 * volume.size
    points = ground + volume.levels[:, None] * Z
    hits = queries.nearest(tree, points, reach)
    is_beside = hits.found & (hits.point[:, 2] > ground[2] + 0.1 * volume.size)
    if not is_beside.any():
        return "the ground at the marked place is too rough for its feet", "Make it smoother", ground
    nearest = int(np.where(is_beside, hits.distance, np.inf).argmin())
    who = "the character and what it carries" if len(volume.load) else "the character"
    cause = f"there is too little room for {who} beside '{terrain.scenery.name_of(hits.triangle[nearest])}'"
    return cause, REMOVE, hits.point[nearest]


def _cause(terrain: WalkableGround, near: Floats, far: Floats) -> tuple[str, str, Floats] | None:
    """Return what is wrong between two points, what would mend it, and where it is."""
    volume, tree, name = terrain.volume, terrain.scenery.tree, terrain.scenery.name_of
    starts, ends = _sights(terrain, near, far)
    sights = queries.first_crossing(tree, starts, ends)
    if sights.found.all():
        return f"'{name(sights.triangle[1])}' closes the way", REMOVE, sights.point[1]
    free = int(sights.found.argmin())
    line = np.linspace(starts[free], ends[free], 3 + int(length(far - near) / (0.01 * volume.size)))
    spacing, rise = float(length(line[1] - line[0])), float(far[2] - near[2])
    below = queries.first_crossing(tree, line, line * (1, 1, 0) + (min(near[2], far[2]) - volume.climb) * Z)
    above = queries.first_crossing(tree, line, line + volume.height * Z)
    floor = np.where(below.found, below.point[:, 2], min(near[2], far[2]))

    headroom = np.where(above.found, above.point[:, 2] - floor, np.inf)
    if headroom[lowest := int(headroom.argmin())] < volume.stooped + 0.02 * volume.size:
        needs = f"this character needs {volume.stooped + 0.02 * volume.size:.2f} m"
        return (
            f"there is {headroom[lowest]:.2f} m under '{name(above.triangle[lowest])}'; {needs}",
            REMOVE,
            above.point[lowest],
        )
    if gap := _gap(terrain, np.column_stack([line[:, :2], floor]), rotations.cross(Z, unit((far - near) * (1, 1, 0)))):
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
            BRIDGE,
            np.append(line[edge, :2], near[2]),
        )
    steps = np.abs(np.diff(floor))
    top = int(steps.argmax()) + int(floor[steps.argmax() + 1] > floor[steps.argmax()])
    if steps.max() > 0.9 * volume.climb and below.found[top]:
        if abs(rise) < volume.climb:
            limit = f"this character steps over {volume.hurdle:.2f} m, if it is thin and has free floor on both sides"
            return f"'{name(below.triangle[top])}' is {steps.max():.2f} m high; {limit}", REMOVE, below.point[top]
        manages = f"this character manages {volume.climb:.2f} m"
        return (
            f"the step at '{name(below.triangle[top])}' is {steps.max():.2f} m high; {manages}",
            STAIRS,
            below.point[top],
        )
    slopes = arccos(np.abs(queries.normals(tree.triangles[below.triangle])[:, 2]).clip(max=1)) * below.found
    if slopes[steepest := int(slopes.argmax())] > STEEPEST and abs(rise) > volume.climb:
        limit = f"{np.degrees(slopes[steepest]):.0f}°; this character manages {np.degrees(STEEPEST):.0f}°"
        return f"'{name(below.triangle[steepest])}' slopes by {limit}", STAIRS, below.point[steepest]
    if sights.found.any():
        hit = int(sights.found.argmax())
        return (
            f"'{name(sights.triangle[hit])}' is too high to step over, or too low to duck under",
            REMOVE,
            sights.point[hit],
        )
    if abs(rise) > volume.climb and below.found[-1]:
        where = (
            f"{abs(rise):.2f} m {'up' if rise > 0 else 'down'}; this character manages steps of {volume.climb:.2f} m"
        )
        return f"'{name(below.triangle[-1])}' is {where}", STAIRS, far
    return None


def _gap(terrain: WalkableGround, ground: Floats, across: Floats) -> tuple[str, Floats] | None:
    """The narrowest place along a line, if it is too narrow."""
    volume, tree = terrain.volume, terrain.scenery.tree
    centres, needed = (
        (ground[:, None] + volume.levels[:, None] * Z).reshape(-1, 3),
        2 * volume.half_depth + 0.02 * volume.size,
    )
    # Nearest points, and not rays across, which would pass a wall that has no thickness edge on.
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
    names = sorted({f"'{terrain.scenery.name_of(hits.triangle[least])}'" for hits in (left, right)})
    place = f"{'between' if len(names) > 1 else 'at'} {' and '.join(names)}"
    middle = (left.point[least] + right.point[least]) / 2
    return f"the gap {place} is {widths[least]:.2f} m; this character needs {needed:.2f} m", middle
