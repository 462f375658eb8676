"""The kernel that follows a rigid shape along straight lines of poses, by conservative advancement.

A pose is six numbers: where the shape's pivot is, and a rotation vector in the world that turns it from its base.
"""

import math
from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.proximity import room
from ..geometry.queries import nearest_triangle
from ..geometry.scalar import Axes, Vector, along, axes_of, cross, dot, rotate, row, subtract
from ..geometry.tree import TriangleTree
from .drape import Drape, is_over_brink, laid

GROWTH = 1.7  # times the last step: the most room that is sought, as seeking more takes longer
FLARE = 0.2  # metres of margin that are asked for with each metre from a place of rest


class SweepTolerances(NamedTuple):
    base: Floats  # (1, 3, 3): the shape's rotation when the rotation vector is zero
    rests: Floats  # (n, 4): places of the pivot, each with the lesser margin that holds there
    feet: Floats  # (n, 4): points of the shape, each with the distance within which it needs ground
    struck: Ints  # (1,): is given the triangle that was hit, or -1 for a lack of ground
    reach: float  # from the pivot to the furthest vertex
    margin: float
    finest: float  # the shortest step, of which half may go unseen
    longest: float


@inner
def _turn(line: Floats, index: int) -> Vector:
    return line[index, 3], line[index, 4], line[index, 5]


@inner
def _travel(line: Floats, index: int, reach: float) -> float:
    """No point goes further from one pose to the next, as no rotation changes faster than its vector."""
    move, turn = subtract(row(line, index + 1), row(line, index)), subtract(_turn(line, index + 1), _turn(line, index))
    return math.sqrt(dot(move, move)) + reach * math.sqrt(dot(turn, turn))


@inner
def _turned(axes: Axes, turn: Vector) -> Axes:
    """Rodrigues' formula."""
    angle = math.sqrt(dot(turn, turn)) + 1e-30
    sine, versine = math.sin(angle) / angle, 2.0 * (math.sin(0.5 * angle) / angle) ** 2
    x, y, z = cross(turn, axes[0]), cross(turn, axes[1]), cross(turn, axes[2])
    return (
        along(along(axes[0], x, sine), cross(turn, x), versine),
        along(along(axes[1], y, sine), cross(turn, y), versine),
        along(along(axes[2], z, sine), cross(turn, z), versine),
    )


@kernel
def free_length(
    body: TriangleTree,
    scenery: TriangleTree,
    ground: TriangleTree,
    drape: Drape,
    fit: SweepTolerances,
    line: Floats,
    count: int,
) -> float:
    """How far the first `count` of (n, 6) poses can be followed, as an index with a fraction. -1 if not at all.

    Each step is as long as the room that was found, so open space costs little and nothing thin is missed. A
    draped shape is laid on the ground at each step. What that adds to its travel is left to the check of the keys.
    """
    left = 0.0
    for i in range(count - 1):
        left += _travel(line, i, fit.reach)
    index, share, good, sought = 0, 0.0, -1.0, 0.2 * fit.longest
    is_draped, unspent = len(drape.heights) > 0, 0.0
    while True:
        after = min(index + 1, count - 1)
        origin = along(row(line, index), subtract(row(line, after), row(line, index)), share)
        turn = along(_turn(line, index), subtract(_turn(line, after), _turn(line, index)), share)
        axes, wanted = _turned(axes_of(fit.base, 0), turn), fit.margin
        for i in range(len(fit.rests)):
            away = subtract(origin, row(fit.rests, i))
            away = away[0], away[1], 0.0 if is_draped else away[2]
            wanted = min(wanted, fit.rests[i, 3] + FLARE * math.sqrt(dot(away, away)))
        if is_draped:
            axes, origin = laid(drape, axes, origin)
            if is_over_brink(drape, axes, origin, min(wanted, 2.0 * drape.cell)):
                fit.struck[0] = -1
                return good
        if not unspent > 0.0:
            enough = wanted + max(min(left, sought), 1e-9)
            spare = room(body, scenery, axes, origin, wanted, enough, fit.struck) - wanted
            if not spare > 0.0:
                return good
            unspent = spare + fit.finest + 0.5 * wanted  # a margin may be cut into a little
            sought = min(GROWTH * unspent, fit.longest)
        for i in range(len(fit.feet)):
            foot = along(origin, rotate(axes, row(fit.feet, i)), 1.0)
            if nearest_triangle(ground, foot, fit.feet[i, 3], True)[0] < 0:
                fit.struck[0] = -1
                return good
        good = index + share
        if index == count - 1:
            return good
        step = min(unspent, drape.cell) if is_draped else unspent
        left, unspent = left - step, unspent - step
        while index < count - 1:
            travel = _travel(line, index, fit.reach)
            if step < (1.0 - share) * travel:
                share += step / travel
                break
            index, share, step = index + 1, 0.0, step - (1.0 - share) * travel
