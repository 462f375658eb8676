"""The kernel that sweeps a rigid shape along a polyline of poses, by conservative advancement.

A pose is six numbers: the position of the shape's pivot, and a rotation vector in world space that turns the shape from
its base rotation.
"""

import math
from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.proximity import distance_bound
from ..geometry.queries import nearest_triangle
from ..geometry.scalar import Axes, Vector, add_scaled, axes_of, cross, dot, rotate, row, subtract
from ..geometry.tree import TriangleTree
from .drape import Drape, draped_pose, is_over_drop_off

QUERY_GROWTH = 1.7  # times the last step: the most clearance that is asked for, as more takes longer; tuned
FIRST_QUERY = 0.2  # of the longest step: the most clearance that is asked for at first; tuned
MARGIN_SLOPE = 0.2  # metres by which the margin grows for each metre from a rest point; tuned
MARGIN_GIVE = 0.5  # the share of the margin that a step may cut into; tuned


class SweepTolerances(NamedTuple):
    """The measures of a shape, and the margins and step lengths with which it is swept. Lengths are metres.

    A rest point is a position of the pivot, at the start or a goal, where the shape may touch something. The margin is
    smaller there, and grows with the distance from that point.
    """

    base: Floats  # (1, 3, 3): the shape's rotation when the rotation vector is zero
    rest_points: Floats  # (n, 4): each rest point, and the margin that holds there
    support_points: Floats  # (n, 4): points of the shape, each with the distance within which it needs ground
    hit_triangle: Ints  # (1,): a failed sweep writes the triangle that it hit, or -1 for a lack of ground
    bounding_radius: float  # from the pivot to the furthest vertex
    margin: float  # the clearance that the shape keeps from the scenery
    min_step: float  # the shortest step; an overlap of half of this may go unseen
    max_step: float  # the most clearance that one query asks for


@inner
def _turn(line: Floats, index: int) -> Vector:
    """Return the rotation vector of one pose of a line."""
    return line[index, 3], line[index, 4], line[index, 5]


@inner
def _travel(line: Floats, index: int, bounding_radius: float) -> float:
    """Return an upper bound on the metres that any point of the shape moves from one pose to the next.

    The bound holds because no rotation changes faster than its rotation vector.
    """
    shift = subtract(row(line, index + 1), row(line, index))
    turn = subtract(_turn(line, index + 1), _turn(line, index))
    return math.sqrt(dot(shift, shift)) + bounding_radius * math.sqrt(dot(turn, turn))


@inner
def _turned(axes: Axes, turn: Vector) -> Axes:
    """Return some axes turned by a rotation vector, by Rodrigues' formula."""
    angle = math.sqrt(dot(turn, turn)) + 1e-30
    sine = math.sin(angle) / angle
    versine = 2.0 * (math.sin(0.5 * angle) / angle) ** 2
    x, y, z = cross(turn, axes[0]), cross(turn, axes[1]), cross(turn, axes[2])
    return (
        add_scaled(add_scaled(axes[0], x, sine), cross(turn, x), versine),
        add_scaled(add_scaled(axes[1], y, sine), cross(turn, y), versine),
        add_scaled(add_scaled(axes[2], z, sine), cross(turn, z), versine),
    )


@kernel
def free_length(
    body: TriangleTree,
    scenery: TriangleTree,
    ground: TriangleTree,
    drape: Drape,
    tolerances: SweepTolerances,
    line: Floats,
    count: int,
) -> float:
    """Return how far the first `count` of (n, 6) poses are free, as an index with a fraction.

    The result is -1 if the first pose is not free. Each step is as long as the clearance that was found, so open space
    costs little and nothing thin is missed. A draped shape is laid on the ground at each step; the travel that this
    adds is left to the final check of the keys.
    """
    remaining = 0.0
    for i in range(count - 1):
        remaining += _travel(line, i, tolerances.bounding_radius)
    index, share = 0, 0.0
    free_until = -1.0
    sought = FIRST_QUERY * tolerances.max_step
    is_draped = len(drape.heights) > 0
    unspent = 0.0
    while True:
        after = min(index + 1, count - 1)
        origin = add_scaled(row(line, index), subtract(row(line, after), row(line, index)), share)
        turn = add_scaled(_turn(line, index), subtract(_turn(line, after), _turn(line, index)), share)
        axes = _turned(axes_of(tolerances.base, 0), turn)
        margin = tolerances.margin
        for i in range(len(tolerances.rest_points)):
            away = subtract(origin, row(tolerances.rest_points, i))
            away = away[0], away[1], 0.0 if is_draped else away[2]
            margin = min(margin, tolerances.rest_points[i, 3] + MARGIN_SLOPE * math.sqrt(dot(away, away)))
        if is_draped:
            axes, origin = draped_pose(drape, axes, origin)
            if is_over_drop_off(drape, axes, origin, min(margin, 2.0 * drape.cell)):
                tolerances.hit_triangle[0] = -1
                return free_until
        if not unspent > 0.0:
            enough = margin + max(min(remaining, sought), 1e-9)
            spare = distance_bound(body, scenery, axes, origin, margin, enough, tolerances.hit_triangle) - margin
            if not spare > 0.0:
                return free_until
            unspent = spare + tolerances.min_step + MARGIN_GIVE * margin
            sought = min(QUERY_GROWTH * unspent, tolerances.max_step)
        for i in range(len(tolerances.support_points)):
            foot = add_scaled(origin, rotate(axes, row(tolerances.support_points, i)), 1.0)
            if nearest_triangle(ground, foot, tolerances.support_points[i, 3], True)[0] < 0:
                tolerances.hit_triangle[0] = -1
                return free_until
        free_until = index + share
        if index == count - 1:
            return free_until
        step = min(unspent, drape.cell) if is_draped else unspent
        remaining, unspent = remaining - step, unspent - step
        while index < count - 1:
            travel = _travel(line, index, tolerances.bounding_radius)
            if step < (1.0 - share) * travel:
                share += step / travel
                break
            index = index + 1
            share, step = 0.0, step - (1.0 - share) * travel
