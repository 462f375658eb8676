"""Bound the distance between two triangle trees, one of which is rigidly moved. Neither need be convex or closed."""

import math

from ..arrays import Floats, Ints
from ..compiled import STACK_DEPTH, inner, new_stack
from .scalar import Axes, Vector, add_scaled, cross, dot, rotate, row, subtract
from .tree import TriangleTree

# Only this share of the spare distance is reported, so that near ties between triangles need not be settled (tuned).
GUARANTEED_SHARE = 0.8
ZERO = (0.0, 0.0, 0.0)


@inner
def _box(boxes: Floats, node: int) -> tuple[Vector, Vector]:
    """Return the centre and the half extents of a node's box."""
    low = row(boxes, node)
    half = add_scaled(ZERO, subtract((boxes[node, 3], boxes[node, 4], boxes[node, 5]), low), 0.5)
    return add_scaled(low, half, 1.0), half


@inner
def _absolute(v: Vector) -> Vector:
    """Return the absolute value of each component."""
    return abs(v[0]), abs(v[1]), abs(v[2])


@inner
def _box_gap_squared(offset: Vector, first: Vector, second: Vector) -> float:
    """Return the squared distance between two parallel boxes, from their centres' offset and half extents."""
    x, y, z = subtract(subtract(_absolute(offset), first), second)
    return max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2


@inner
def _corner(triangles: Floats, index: int, column: int) -> Vector:
    return triangles[index, column], triangles[index, column + 1], triangles[index, column + 2]


@inner
def _edges(corners: Axes) -> Axes:
    a, b, c = corners
    return subtract(b, a), subtract(c, b), subtract(a, c)


@inner
def _triangle_gap(ours: Axes, theirs: Axes, known: float, enough: float) -> float:
    """Return a lower bound on the distance between two triangles, by the separating axis test.

    The result is the widest gap along any axis, or the bound that is already `known` if that is more. With none
    known, it is 0 only if the triangles meet. The test stops once the gap is `enough`.
    """
    e, f = _edges(ours), _edges(theirs)
    m, n = cross(e[0], e[1]), cross(f[0], f[1])
    for k in range(18):
        if k < 3:
            axis = (n, m, subtract(ours[0], theirs[0]))[k]
        elif k < 9:
            axis = cross(n, f[k - 3]) if k < 6 else cross(m, e[k - 6])
        else:
            axis = cross(e[k % 3], f[k // 3 - 3])
        a, b, c = dot(axis, ours[0]), dot(axis, ours[1]), dot(axis, ours[2])
        u, v, w = dot(axis, theirs[0]), dot(axis, theirs[1]), dot(axis, theirs[2])
        gap = max(min(a, b, c) - max(u, v, w), min(u, v, w) - max(a, b, c))
        if gap > 0.0 and dot(axis, axis) > 1e-30:
            known = max(known, gap / math.sqrt(dot(axis, axis)))
            if known >= enough:
                break
    return known


@inner
def distance_bound(
    body: TriangleTree,
    scenery: TriangleTree,
    axes: Axes,
    origin: Vector,
    required: float,
    enough: float,
    hit_triangle: Ints,
) -> float:
    """Return a lower bound on the distance between a body, placed by `axes` and `origin`, and the scenery.

    The bound is at most `enough`. If a pair of triangles cannot be shown to be more than `required` apart, the result
    is at most `required`, and `hit_triangle[0]` is set to the scenery's triangle. Only compiled code may call this.
    """
    x, y, z = axes
    absolute_axes = _absolute(x), _absolute(y), _absolute(z)
    nodes = len(scenery.boxes)
    stack = new_stack()
    top = min(len(scenery.triangles), 1)
    stack[0] = 0  # an entry packs a pair of nodes as `ours * nodes + theirs`
    while top:
        top -= 1
        ours, theirs = stack[top] // nodes, stack[top] % nodes
        (centre, half), (middle, extent) = _box(body.boxes, ours), _box(scenery.boxes, theirs)
        offset = subtract(add_scaled(origin, rotate(axes, centre), 1.0), middle)
        apart = _box_gap_squared(offset, extent, rotate(absolute_axes, half))
        if apart >= enough * enough:
            continue
        projected = dot(absolute_axes[0], extent), dot(absolute_axes[1], extent), dot(absolute_axes[2], extent)
        apart = math.sqrt(
            max(apart, _box_gap_squared((dot(x, offset), dot(y, offset), dot(z, offset)), half, projected))
        )
        if apart >= enough:
            continue
        first, count = body.links[ours, 0], body.links[ours, 1]
        start, number = scenery.links[theirs, 0], scenery.links[theirs, 1]
        if count and number:  # both nodes are leaves
            for i in range(first, first + count):
                own = (
                    rotate(axes, _corner(body.triangles, i, 0)),
                    rotate(axes, _corner(body.triangles, i, 3)),
                    rotate(axes, _corner(body.triangles, i, 6)),
                )
                for j in range(start, start + number if apart < enough else start):
                    other = (
                        subtract(_corner(scenery.triangles, j, 0), origin),
                        subtract(_corner(scenery.triangles, j, 3), origin),
                        subtract(_corner(scenery.triangles, j, 6), origin),
                    )
                    gap = _triangle_gap(own, other, apart, enough)
                    if gap <= required:
                        hit_triangle[0] = j
                        return gap
                    if gap < enough:
                        enough = max(required + GUARANTEED_SHARE * (gap - required), required + 1e-12)
        elif top > STACK_DEPTH - 2:  # both trees are absurdly deep
            hit_triangle[0] = 0
            return 0.0
        else:
            splits_ours = number > 0 or (count == 0 and dot(half, half) > dot(extent, extent))
            stack[top] = first * nodes + theirs if splits_ours else ours * nodes + start
            stack[top + 1] = stack[top] + (nodes if splits_ours else 1)
            top += 2
    return enough
