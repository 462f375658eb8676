"""Say where a way ends, and why."""

import heapq

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length, unit
from ..repeatable import arccos, power
from .bulk import STEEPEST
from .graph import Graph, Terrain
from .tiles import CELL

NEAR = 3.0  # metres in an adult across which two islands of ground count as neighbours
SOLID = 6.0  # metres: a wall is this much less likely than an opening to be what the user took for a way
MOST_ISLANDS = 40
SIGHTS = np.array([0.2, 0.6, 1.0])  # of the ducked height's lower three quarters


def refusal_between(terrain: Terrain, graph: Graph, labels: Ints, start: Ints, goals: Ints) -> PlanError:
    """Of the chain of islands with the slightest barriers between start and goal, describe the first barrier."""
    shore = np.flatnonzero(graph.room < CELL * terrain.bulk.size)
    wanted, seen = set(labels[goals].tolist()), set[int]()
    queue: list[tuple[float, int, tuple[int, ...]]] = [(0.0, int(labels[start[0]]), ())]
    while queue and len(seen) < MOST_ISLANDS:
        cost, island, first = heapq.heappop(queue)
        if island in wanted:
            return describe(terrain, *graph.points[list(first)])
        if island not in seen:
            seen.add(island)
            for weight, own, other in _crossings(terrain, graph, labels, shore, island):
                heapq.heappush(queue, (cost + weight, int(labels[other]), first or (own, other)))
    ours, theirs = (graph.points[np.isin(labels, labels[nodes])] for nodes in (start, goals))
    distances, nearest = cKDTree(ours).query(theirs)
    return describe(terrain, ours[nearest[distances.argmin()]], theirs[distances.argmin()])


def _crossings(terrain: Terrain, graph: Graph, labels: Ints, shore: Ints, island: int) -> list[tuple[float, int, int]]:
    """To each neighbouring island, the slightest barrier: its weight, and the nodes on both sides of it."""
    bulk, tree = terrain.bulk, terrain.scenery.tree
    own, others = shore[labels[shore] == island], shore[labels[shore] != island]
    distances, nearest = cKDTree(graph.points[own]).query(graph.points[others], distance_upper_bound=NEAR * bulk.size)
    near = np.isfinite(distances)
    own, others, distances = own[nearest[near]], others[near], distances[near]
    starts, ends = _sights(terrain, graph.points[own], graph.points[others])
    is_solid = queries.first_crossing(tree, starts, ends).found.reshape(-1, len(SIGHTS)).all(axis=1)
    is_solid |= queries.first_crossing(tree, graph.points[own] + 0.1 * bulk.size * Z, starts[:, 0]).found
    is_solid |= queries.first_crossing(tree, graph.points[others] + 0.1 * bulk.size * Z, ends[:, 0]).found
    room = bulk.clearance(tree, (starts[:, 0] + ends[:, 0]) / 2 - SIGHTS[0] * 0.75 * bulk.stooped * Z, bulk.half_depth)
    weights = 0.5 + (distances + np.abs(graph.points[own, 2] - graph.points[others, 2]) - 3 * room) / bulk.size
    weights += SOLID * is_solid
    order = np.argsort(weights, kind="stable")
    best = order[np.unique(labels[others[order]], return_index=True)[1]]
    return list(zip(weights[best].tolist(), own[best].tolist(), others[best].tolist(), strict=True))


def _sights(terrain: Terrain, near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """(..., sights, 3) ends of level lines between points of the ground, above the higher one."""
    heights = np.maximum(near[..., 2], far[..., 2])[..., None] + SIGHTS * 0.75 * terrain.bulk.stooped
    starts, ends = (point[..., None, :] * (1, 1, 0) + heights[..., None] * Z for point in (near, far))
    return starts, ends


def describe(terrain: Terrain, near: Floats, far: Floats) -> PlanError:
    """The refusal for whatever lies between two points of the ground."""
    cause, where = _cause(terrain, near, far) or (
        "no footprints were found that fit the marked place, though another seed may find some",
        (near + far) / 2,
    )
    advice = "Clear the way, exclude that object from the obstacles, or choose another goal."
    return PlanError("no_route", f"Found no way there: {cause}. {advice}", where)


def _cause(terrain: Terrain, near: Floats, far: Floats) -> tuple[str, Floats] | None:
    bulk, tree, name = terrain.bulk, terrain.scenery.tree, terrain.scenery.name_of
    starts, ends = _sights(terrain, near, far)
    sights = queries.first_crossing(tree, starts, ends)
    if sights.found.all():
        return f"'{name(sights.triangle[1])}' closes the way", sights.point[1]
    free = int(sights.found.argmin())
    line = np.linspace(starts[free], ends[free], 3 + int(length(far - near) / (0.01 * bulk.size)))
    spacing, rise = float(length(line[1] - line[0])), float(far[2] - near[2])
    below = queries.first_crossing(tree, line, line * (1, 1, 0) + (min(near[2], far[2]) - bulk.climb) * Z)
    above = queries.first_crossing(tree, line, line + bulk.height * Z)
    floor = np.where(below.found, below.point[:, 2], min(near[2], far[2]))

    headroom = np.where(above.found, above.point[:, 2] - floor, np.inf)
    if headroom[lowest := int(headroom.argmin())] < bulk.stooped + 0.02 * bulk.size:
        needs = f"this character needs {bulk.stooped + 0.02 * bulk.size:.2f} m"
        return f"there is {headroom[lowest]:.2f} m under '{name(above.triangle[lowest])}'; {needs}", above.point[lowest]
    if gap := _gap(terrain, np.column_stack([line[:, :2], floor]), rotations.cross(Z, unit((far - near) * (1, 1, 0)))):
        return gap
    if (hole := (~below.found).sum() * spacing) > 0.8 * bulk.leap:
        edge = max(int(below.found.argmin()) - 1, 0)
        beside = f" after '{name(below.triangle[edge])}'" if below.found[edge] else ""
        higher = f" and {abs(rise):.2f} m {'up' if rise > 0 else 'down'}" if abs(rise) > bulk.climb else ""
        return (
            f"the ground ends{beside}, and goes on {hole:.2f} m further{higher}; "
            f"this character steps across {bulk.leap:.2f} m"
        ), np.append(line[edge, :2], near[2])
    steps = np.abs(np.diff(floor))
    top = int(steps.argmax()) + int(floor[steps.argmax() + 1] > floor[steps.argmax()])
    if steps.max() > 0.9 * bulk.climb and below.found[top]:
        if abs(rise) < bulk.climb:
            limit = f"this character steps over {bulk.hurdle:.2f} m, if it is thin"
            return f"'{name(below.triangle[top])}' is {steps.max():.2f} m high; {limit}", below.point[top]
        manages = f"this character manages {bulk.climb:.2f} m"
        return f"the step at '{name(below.triangle[top])}' is {steps.max():.2f} m high; {manages}", below.point[top]
    slopes = arccos(np.abs(queries.normals(tree.triangles[below.triangle])[:, 2]).clip(max=1)) * below.found
    if slopes[steepest := int(slopes.argmax())] > STEEPEST and abs(rise) > bulk.climb:
        limit = f"{np.degrees(slopes[steepest]):.0f}°; this character manages {np.degrees(STEEPEST):.0f}°"
        return f"'{name(below.triangle[steepest])}' slopes by {limit}", below.point[steepest]
    if sights.found.any():
        hit = int(sights.found.argmax())
        return f"'{name(sights.triangle[hit])}' is too high to step over, or too low to duck under", sights.point[hit]
    if abs(rise) > bulk.climb and below.found[-1]:
        where = f"{abs(rise):.2f} m {'up' if rise > 0 else 'down'}; this character manages steps of {bulk.climb:.2f} m"
        return f"'{name(below.triangle[-1])}' is {where}", far
    return None


def _gap(terrain: Terrain, ground: Floats, across: Floats) -> tuple[str, Floats] | None:
    """The narrowest place along a line, if it is too narrow."""
    bulk, tree = terrain.bulk, terrain.scenery.tree
    centres, needed = (
        (ground[:, None] + bulk.levels[:, None] * Z).reshape(-1, 3),
        2 * bulk.half_depth + 0.02 * bulk.size,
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
