"""Exact nearest points and segment crossings in a triangle tree."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel, new_stack
from . import rotations
from .scalar import Vector, add_scaled, cross, dot, row, subtract
from .tree import TriangleTree

LEVEL_TOLERANCE = 1e-6  # metres by which the corners of a level surface may differ in height (tuned)


class Hits(NamedTuple):
    """The results of a batch of queries, as arrays with one entry for each query."""

    triangle: Ints  # the index in the tree, or -1 where nothing was found
    point: Floats  # (n, 3), on that triangle
    distance: Floats  # from the query's point, or from the segment's start

    @property
    def found(self) -> Bools:
        return self.triangle >= 0


def nearest(tree: TriangleTree, points: Floats, within: float) -> Hits:
    """Find the nearest surface point to each of (n, 3) points.

    Where no surface is nearer than `within`, the hit has the query's own point and the distance `within`.
    """
    points = np.array(points, float, order="C").reshape(-1, 3)
    hits = Hits(np.empty(len(points), np.int64), np.empty_like(points), np.empty(len(points)))
    _nearest_each(tree, points, float(within), *hits)
    return hits


def first_crossing(tree: TriangleTree, starts: Floats, ends: Floats, *, any_will_do: bool = False) -> Hits:
    """Find where each of some segments first meets a triangle, from either side.

    `starts` and `ends` are broadcast together and flattened to (n, 3). A segment that meets nothing gives its end.
    With `any_will_do`, the crossing that is given need not be the first, which is quicker.
    """
    starts, ends = (np.array(a, float, order="C").reshape(-1, 3) for a in np.broadcast_arrays(starts, ends))
    spans = ends - starts
    triangle = np.empty(len(starts), np.int64)
    share = np.empty(len(starts))
    _cross_each(tree, starts, spans, any_will_do, triangle, share)
    return Hits(triangle, starts + share[:, None] * spans, share * rotations.length(spans))


def level_in(tree: TriangleTree, lows: Floats, highs: Floats) -> Floats:
    """Return for each box between (n, 3) corners the height of the one level surface that it holds.

    The height is NaN if the box holds anything else, and minus infinity if it is empty. A triangle counts as inside
    if its bounding box overlaps the box.
    """
    boxes = np.hstack([np.reshape(lows, (-1, 3)), np.reshape(highs, (-1, 3))]).astype(float, order="C")
    heights = np.empty(len(boxes))
    _level_each(tree, boxes, heights)
    return heights


def normals(triangles: Floats) -> Floats:
    """Return the (n, 3) unit normals of triangles, each given as nine numbers. Their sign means nothing."""
    a, b, c = triangles.reshape(-1, 3, 3).swapaxes(0, 1)
    return rotations.unit(rotations.cross(b - a, c - a))


@inner
def _corners(triangles: Floats, index: int) -> tuple[Vector, Vector, Vector]:
    """Return a triangle's first corner, and its edges to the other two."""
    t, a = triangles, row(triangles, index)
    b, c = (t[index, 3], t[index, 4], t[index, 5]), (t[index, 6], t[index, 7], t[index, 8])
    return a, subtract(b, a), subtract(c, a)


@inner
def _from_edge(offset: Vector, edge: Vector) -> Vector:
    """Return the shortest vector from an edge to a point that lies at `offset` from the edge's start."""
    return add_scaled(offset, edge, -min(max(dot(offset, edge) / (dot(edge, edge) + 1e-300), 0.0), 1.0))


@inner
def _from_triangle(triangles: Floats, index: int, point: Vector, within_squared: float) -> Vector:
    """Return the shortest vector from a triangle to a point, or from its plane if even that is too far."""
    a, ab, ac = _corners(triangles, index)
    offset, normal = subtract(point, a), cross(ab, ac)
    area = dot(normal, normal)
    if area > 1e-30:
        height = dot(offset, normal)
        turned = cross(offset, normal)
        u, v = -dot(turned, ac), dot(turned, ab)
        if height * height > within_squared * area or (u >= 0.0 and v >= 0.0 and u + v <= area):
            return add_scaled((0.0, 0.0, 0.0), normal, height / area)
    best = _from_edge(offset, ab)
    for other in (_from_edge(offset, ac), _from_edge(subtract(offset, ab), subtract(ac, ab))):
        if dot(other, other) < dot(best, best):
            best = other
    return best


@inner
def _box_gap_squared(boxes: Floats, node: int, point: Vector) -> float:
    x = max(boxes[node, 0] - point[0], point[0] - boxes[node, 3], 0.0)
    y = max(boxes[node, 1] - point[1], point[1] - boxes[node, 4], 0.0)
    z = max(boxes[node, 2] - point[2], point[2] - boxes[node, 5], 0.0)
    return x * x + y * y + z * z


@inner
def nearest_triangle(tree: TriangleTree, point: Vector, within: float, any_will_do: bool) -> tuple[int, Vector]:
    """Return the nearest triangle closer than `within`, or -1, and the vector from it to the point.

    With `any_will_do`, the search stops at the first triangle that is close enough. Only compiled code may call this.
    """
    boxes, links, triangles, _ = tree
    best = within * within
    found = -1
    separation = (0.0, 0.0, 0.0)
    stack, top = new_stack(), 1
    stack[0] = 0
    while top:
        top -= 1
        node = stack[top]
        gap = _box_gap_squared(boxes, node, point)
        while gap < best and links[node, 1] == 0:
            node = links[node, 0]
            gap = _box_gap_squared(boxes, node, point)
            other_gap = _box_gap_squared(boxes, node + 1, point)
            other = node + 1
            if other_gap < gap:
                node, other, gap, other_gap = other, node, other_gap, gap
            if other_gap < best:
                stack[top] = other
                top += 1
        if gap < best:
            for index in range(links[node, 0], links[node, 0] + links[node, 1]):
                candidate = _from_triangle(triangles, index, point, best)
                if dot(candidate, candidate) < best:
                    best = dot(candidate, candidate)
                    found = index
                    separation = candidate
                    if any_will_do:
                        return found, separation
    return found, separation


@kernel
def _nearest_each(
    tree: TriangleTree, points: Floats, within: float, triangle: Ints, closest: Floats, distance: Floats
) -> None:
    """Fill the last three arrays with the `Hits` of `nearest`."""
    for i in range(len(points)):
        # The last argument means False. For a literal, numba would compile the callee a second time.
        found, separation = nearest_triangle(tree, row(points, i), within, within < 0.0)
        triangle[i], distance[i] = found, math.sqrt(dot(separation, separation)) if found >= 0 else within
        closest[i, 0], closest[i, 1], closest[i, 2] = subtract(row(points, i), separation)


@kernel
def _cross_each(
    tree: TriangleTree, starts: Floats, spans: Floats, any_will_do: bool, triangle: Ints, share: Floats
) -> None:
    """Fill in the first triangle that each segment crosses, and the share of its length at which it does.

    Slab tests descend the tree, and Möller and Trumbore's test finds the crossing. Both have a tiny tolerance, so
    that a segment cannot slip between two triangles that share an edge.
    """
    boxes, links, triangles, _ = tree
    stack = new_stack()
    for i in range(len(starts)):
        start, span = row(starts, i), row(spans, i)
        triangle[i], share[i] = -1, 1.0
        stack[0], top = 0, min(len(triangles), 1)
        while top:
            top -= 1
            node, enter, leave = stack[top], 0.0, share[i]
            for k in range(3):
                scale = 1.0 / (spans[i, k] + 1e-30)
                low = (boxes[node, k] - 1e-9 - starts[i, k]) * scale
                high = (boxes[node, k + 3] + 1e-9 - starts[i, k]) * scale
                enter = max(enter, min(low, high))
                leave = min(leave, max(low, high))
            if enter > leave:
                continue
            if links[node, 1] == 0:
                stack[top], stack[top + 1] = links[node, 0], links[node, 0] + 1
                top += 2
            for index in range(links[node, 0], links[node, 0] + links[node, 1]):
                a, ab, ac = _corners(triangles, index)
                offset, side = subtract(start, a), cross(span, ac)
                if dot(ab, side) == 0.0:  # it lies along the segment, or has no area
                    continue
                scale, turned = 1.0 / dot(ab, side), cross(offset, ab)
                u, v, t = dot(offset, side) * scale, dot(span, turned) * scale, dot(ac, turned) * scale
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1.0 + 1e-9 and 0.0 <= t < share[i]:
                    triangle[i], share[i] = index, t
                    if any_will_do:
                        top = 0


@kernel
def _level_each(tree: TriangleTree, regions: Floats, heights: Floats) -> None:
    """Fill `heights` with the results of `level_in` for (n, 6) boxes."""
    boxes, links, triangles, _ = tree
    stack = new_stack()
    for i in range(len(regions)):
        stack[0] = 0
        top = min(len(triangles), 1)
        low = math.inf
        high = -math.inf
        while top and high - low < LEVEL_TOLERANCE:
            top -= 1
            node, meets = stack[top], True
            for k in range(3):
                meets &= boxes[node, k] <= regions[i, k + 3] and boxes[node, k + 3] >= regions[i, k]
            if meets and links[node, 1] == 0:
                stack[top], stack[top + 1] = links[node, 0], links[node, 0] + 1
                top += 2
            for index in range(links[node, 0], links[node, 0] + links[node, 1] * meets):
                is_in, least, most = True, 0.0, 0.0
                for k in range(3):
                    a, b, c = triangles[index, k], triangles[index, k + 3], triangles[index, k + 6]
                    least, most = min(a, b, c), max(a, b, c)
                    is_in &= least <= regions[i, k + 3] and most >= regions[i, k]
                if is_in:
                    low, high = min(low, least), max(high, most)
        heights[i] = high if high - low < LEVEL_TOLERANCE else math.nan
