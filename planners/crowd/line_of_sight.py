"""Kernels that find the node under a point, and how far one can walk straight on from there."""

import math
from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.scalar import Vector, row

# Metres in an adult.
OPEN = 1.5  # more room than this is not measured
STOREY = 0.45  # a node that is further above or below a point is on another floor
SHORTEST_STRIDE, LONGEST_STRIDE, STAIR_STRIDE = 0.07, 0.55, 0.25  # between the samples of a line
BUMP = 0.12  # of climbing that a straight line may have beyond its net rise
LEEWAY = 0.03  # by which a line may cut into the room that is kept from walls


class NodeGrid(NamedTuple):
    """The nodes of a navigation graph, in square blocks."""

    points: Floats
    walls: Floats  # (nodes, 3, 3): lines (x, y, c). A walker's middle p keeps x p.x + y p.y - c above zero
    paces: Floats  # the share of its speed that it has there
    starts: Ints  # for each block, its first entry in the next
    members: Ints
    grid: Floats  # the low x and y, the width of a block, the blocks along x and along y, and the adult's size


@inner
def node_at(floor: NodeGrid, x: float, y: float, z: float) -> int:
    """-1 where there is no ground."""
    points, grid = floor.points, floor.grid
    column, row = (x - grid[0]) / grid[2], (y - grid[1]) / grid[2]
    best, found = math.inf, -1
    if 0 <= column < grid[3] and 0 <= row < grid[4]:
        block = int(column) * int(grid[4]) + int(row)
        for entry in range(floor.starts[block], floor.starts[block + 1]):
            node = floor.members[entry]
            away = (points[node, 0] - x) ** 2 + (points[node, 1] - y) ** 2
            if away < best and abs(points[node, 2] - z) < STOREY * grid[5]:
                best, found = away, node
    return found


@inner
def room_at(floor: NodeGrid, node: int, x: float, y: float) -> float:
    room = OPEN * floor.grid[5]
    for wall in range(floor.walls.shape[1]):
        room = min(room, floor.walls[node, wall, 0] * x + floor.walls[node, wall, 1] * y - floor.walls[node, wall, 2])
    return room


@inner
def _sides(floor: NodeGrid, node: int, x: float, y: float, way_x: float, way_y: float) -> tuple[float, float]:
    """The room to the left of one who goes some way, and to the right."""
    walls, left, right = floor.walls, OPEN * floor.grid[5], OPEN * floor.grid[5]
    for wall in range(walls.shape[1]):
        room = walls[node, wall, 0] * x + walls[node, wall, 1] * y - walls[node, wall, 2]
        if way_y * walls[node, wall, 0] > way_x * walls[node, wall, 1]:
            left = min(left, room)
        else:
            right = min(right, room)
    return left, right


@inner
def _is_straight(floor: NodeGrid, start: Vector, end: Vector, keeps_left: float, keeps_right: float) -> bool:
    """Whether a line stays on the ground and keeps some room to each side. It may begin with less, if it gains."""
    (x, y, z), (to_x, to_y, to_z) = start, end
    size, span = floor.grid[5], math.hypot(to_x - x, to_y - y)
    along, height, climbed, first = 0.0, z, 0.0, (0.0, 0.0)
    while True:
        share = min(along / (span + 1e-9), 1.0)
        at_x, at_y = x + share * (to_x - x), y + share * (to_y - y)
        node = node_at(floor, at_x, at_y, height)
        if node < 0:
            return False
        left, right = _sides(floor, node, at_x, at_y, to_x - x, to_y - y)
        if along == 0:
            first = left, right
        spare = min(left - min(keeps_left, first[0] + 0.1 * along), right - min(keeps_right, first[1] + 0.1 * along))
        if spare < -LEEWAY * size:
            return False
        climbed, height = climbed + abs(floor.points[node, 2] - height), floor.points[node, 2]
        if along >= span:
            return abs(height - to_z) < STOREY * size and climbed < abs(height - z) + BUMP * size + 0.03 * span
        longest = LONGEST_STRIDE if floor.paces[node] == 1 else STAIR_STRIDE
        along += min(max(spare, SHORTEST_STRIDE * size), longest * size)


@kernel
def locate_each(floor: NodeGrid, places: Floats, nodes: Ints, room: Floats) -> None:
    for i in range(len(places)):
        nodes[i] = node_at(floor, places[i, 0], places[i, 1], places[i, 2])
        room[i] = room_at(floor, nodes[i], places[i, 0], places[i, 1]) if nodes[i] >= 0 else -math.inf


@kernel
def straight_each(floor: NodeGrid, starts: Floats, ends: Floats, found: Ints) -> None:
    for i in range(len(starts)):
        found[i] = _is_straight(floor, row(starts, i), row(ends, i), 0.0, 0.0)


@kernel
def reach_each(floor: NodeGrid, places: Floats, ways: Floats, most: float, found: Floats) -> None:
    for i in range(len(places)):
        (x, y, z), along, before = row(places, i), 0.0, -math.inf
        found[i] = 0.0
        while found[i] < most:
            node = node_at(floor, x + along * ways[i, 0], y + along * ways[i, 1], z)
            room = room_at(floor, node, x + along * ways[i, 0], y + along * ways[i, 1]) if node >= 0 else -math.inf
            if room <= min(before, 0.0):
                break
            found[i], z, before = along, floor.points[node, 2], room
            along += max(room, SHORTEST_STRIDE * floor.grid[5])


@kernel
def aim_each(floor: NodeGrid, onward: Ints, places: Floats, nodes: Ints, lanes: Floats, most: float) -> None:
    """Move each node along a tree of ways, as far as can be walked straight from its place, and `most` at most.

    To the left and to the right, the line keeps (n, 2) shares of the room that the way itself has at its narrowest.
    """
    points, size = floor.points, floor.grid[5]
    for i in range(len(places)):
        node, gone, due, misses, least_left, least_right = nodes[i], 0.0, 0.2 * size, 0, OPEN * size, OPEN * size
        first = node
        while onward[node] >= 0 and misses < 3 and gone < most:
            (last_x, last_y, _), node = row(points, node), onward[node]
            x, y, _ = row(points, node)
            gone += math.hypot(x - last_x, y - last_y)
            left, right = _sides(floor, node, x, y, x - last_x, y - last_y)
            least_left, least_right = min(least_left, left), min(least_right, right)
            if gone < 0.2 * size or node == onward[first]:
                nodes[i] = node
            elif gone >= due or gone >= most or onward[node] < 0:
                due, misses = 1.2 * gone + 0.1 * size, misses + 1
                left, right = lanes[i, 0] * max(least_left, 0.0), lanes[i, 1] * max(least_right, 0.0)
                if _is_straight(floor, row(places, i), row(points, node), left, right):
                    nodes[i], misses = node, 0
