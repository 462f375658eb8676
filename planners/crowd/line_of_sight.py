"""Kernels that find the node under a point, and test straight lines for being walkable.

Clearance is the distance in metres that an agent's centre can still move toward the nearest wall.
"""

import math
from typing import NamedTuple

from ..arrays import Floats, Ints
from ..compiled import inner, kernel
from ..geometry.scalar import Vector, row

# Lengths are for an adult, and are multiplied by the character's size.
MOST_CLEARANCE = 1.5  # metres; more clearance than this is not measured; tuned
HEIGHT_TOLERANCE = 0.45  # metres; a node that is further above or below a point is on another floor; tuned
LEAST_SAMPLE_STEP = 0.07  # metres between the samples of a line; tuned
MOST_SAMPLE_STEP = 0.55  # metres between the samples of a line on open, level ground; tuned
SLOW_SAMPLE_STEP = 0.25  # metres between them at most where agents slow down, as on stairs; tuned
BUMP_HEIGHT = 0.12  # metres that a straight line may climb beyond its net rise; tuned
BUMP_SLOPE = 0.03  # metres that are added to that for each metre of its length; tuned
CLEARANCE_TOLERANCE = 0.03  # metres by which a line may fall short of the clearance that it is to keep; tuned
CLEARANCE_GAIN = 0.1  # metres of clearance that a line which starts with too little must gain for each metre; tuned
NEAR_NODE = 0.2  # metres along a path within which a node is taken as visible without a test; tuned
TEST_GROWTH = 1.2  # the factor by which the distance to the tested node grows; tuned
MOST_MISSES = 3  # hidden nodes in a row after which no further one is tested; tuned


class NodeGrid(NamedTuple):
    """The nodes of a navigation graph, sorted into square blocks, with the walls near each node."""

    points: Floats  # (nodes, 3), in metres
    walls: Floats  # (nodes, 3, 3) lines (x, y, c). An agent's centre p must keep x p.x + y p.y - c above zero
    speed_factors: Floats  # the share of its free speed that an agent has on each node
    starts: Ints  # for each block, the index of its first entry in `members`
    members: Ints  # the nodes, sorted by block
    layout: Floats  # the least x and y, a block's width, the numbers of blocks along x and y, and the character's size


@inner
def node_at(grid: NodeGrid, x: float, y: float, z: float) -> int:
    """Return the nearest node in a point's block and on its floor, or -1 if there is no ground."""
    points, layout = grid.points, grid.layout
    column, row = (x - layout[0]) / layout[2], (y - layout[1]) / layout[2]
    best = math.inf
    found = -1
    if 0 <= column < layout[3] and 0 <= row < layout[4]:
        block = int(column) * int(layout[4]) + int(row)
        for entry in range(grid.starts[block], grid.starts[block + 1]):
            node = grid.members[entry]
            away = (points[node, 0] - x) ** 2 + (points[node, 1] - y) ** 2
            if away < best and abs(points[node, 2] - z) < HEIGHT_TOLERANCE * layout[5]:
                best, found = away, node
    return found


@inner
def clearance_at(grid: NodeGrid, node: int, x: float, y: float) -> float:
    """Return the clearance of a point from the walls of the node under it."""
    clearance = MOST_CLEARANCE * grid.layout[5]
    for wall in range(grid.walls.shape[1]):
        clearance = min(
            clearance, grid.walls[node, wall, 0] * x + grid.walls[node, wall, 1] * y - grid.walls[node, wall, 2]
        )
    return clearance


@inner
def _side_clearances(
    grid: NodeGrid, node: int, x: float, y: float, direction_x: float, direction_y: float
) -> tuple[float, float]:
    """Return the clearances to the left and to the right of an agent that walks in some direction."""
    walls = grid.walls
    left, right = MOST_CLEARANCE * grid.layout[5], MOST_CLEARANCE * grid.layout[5]
    for wall in range(walls.shape[1]):
        clearance = walls[node, wall, 0] * x + walls[node, wall, 1] * y - walls[node, wall, 2]
        if direction_y * walls[node, wall, 0] > direction_x * walls[node, wall, 1]:
            left = min(left, clearance)
        else:
            right = min(right, clearance)
    return left, right


@inner
def _is_straight(grid: NodeGrid, start: Vector, end: Vector, keeps_left: float, keeps_right: float) -> bool:
    """Tell whether a straight line stays on the ground, and keeps some metres of clearance to each side.

    The line may begin with less clearance, provided that it gains some as it goes.
    """
    (x, y, z), (to_x, to_y, to_z) = start, end
    size = grid.layout[5]
    distance = math.hypot(to_x - x, to_y - y)
    along = 0.0
    height = z
    climbed = 0.0
    first = (0.0, 0.0)
    while True:
        share = min(along / (distance + 1e-9), 1.0)
        at_x, at_y = x + share * (to_x - x), y + share * (to_y - y)
        node = node_at(grid, at_x, at_y, height)
        if node < 0:
            return False
        left, right = _side_clearances(grid, node, at_x, at_y, to_x - x, to_y - y)
        if along == 0:
            first = left, right
        spare = min(
            left - min(keeps_left, first[0] + CLEARANCE_GAIN * along),
            right - min(keeps_right, first[1] + CLEARANCE_GAIN * along),
        )
        if spare < -CLEARANCE_TOLERANCE * size:
            return False
        climbed = climbed + abs(grid.points[node, 2] - height)
        height = grid.points[node, 2]
        if along >= distance:
            return (
                abs(height - to_z) < HEIGHT_TOLERANCE * size
                and climbed < abs(height - z) + BUMP_HEIGHT * size + BUMP_SLOPE * distance
            )
        longest = MOST_SAMPLE_STEP if grid.speed_factors[node] == 1 else SLOW_SAMPLE_STEP
        along += min(max(spare, LEAST_SAMPLE_STEP * size), longest * size)


@kernel
def locate_each(grid: NodeGrid, places: Floats, nodes: Ints, clearance: Floats) -> None:
    """Write the node under each of (n, 3) places and its clearance, or -1 and minus infinity off the ground."""
    for i in range(len(places)):
        nodes[i] = node_at(grid, places[i, 0], places[i, 1], places[i, 2])
        clearance[i] = clearance_at(grid, nodes[i], places[i, 0], places[i, 1]) if nodes[i] >= 0 else -math.inf


@kernel
def straight_each(grid: NodeGrid, starts: Floats, ends: Floats, found: Ints) -> None:
    """Write 1 into `found` for each start from which an agent can walk straight to the end, and otherwise 0."""
    for i in range(len(starts)):
        found[i] = _is_straight(grid, row(starts, i), row(ends, i), 0.0, 0.0)


@kernel
def free_distance_each(grid: NodeGrid, places: Floats, directions: Floats, most: float, found: Floats) -> None:
    """Write into `found` how many metres are walkable from each place in a direction, stopping past `most`."""
    for i in range(len(places)):
        x, y, z = row(places, i)
        along = 0.0
        before = -math.inf
        found[i] = 0.0
        while found[i] < most:
            node = node_at(grid, x + along * directions[i, 0], y + along * directions[i, 1], z)
            clearance = (
                clearance_at(grid, node, x + along * directions[i, 0], y + along * directions[i, 1])
                if node >= 0
                else -math.inf
            )
            if clearance <= min(before, 0.0):
                break
            found[i] = along
            z = grid.points[node, 2]
            before = clearance
            along += max(clearance, LEAST_SAMPLE_STEP * grid.layout[5])


@kernel
def furthest_visible_each(
    grid: NodeGrid, next_nodes: Ints, places: Floats, nodes: Ints, lanes: Floats, most: float
) -> None:
    """Advance each of `nodes` along its path to the furthest node to which its agent can walk straight.

    The search stops after `most` metres of the path. `lanes` has (n, 2) shares: to its left and to its right, the line
    keeps that share of the least clearance which the path itself has on that side.
    """
    points = grid.points
    size = grid.layout[5]
    for i in range(len(places)):
        node = nodes[i]
        travelled = 0.0
        next_test = NEAR_NODE * size
        misses = 0
        least_left, least_right = MOST_CLEARANCE * size, MOST_CLEARANCE * size
        first = node
        while next_nodes[node] >= 0 and misses < MOST_MISSES and travelled < most:
            last_x, last_y, _ = row(points, node)
            node = next_nodes[node]
            x, y, _ = row(points, node)
            travelled += math.hypot(x - last_x, y - last_y)
            left, right = _side_clearances(grid, node, x, y, x - last_x, y - last_y)
            least_left, least_right = min(least_left, left), min(least_right, right)
            if travelled < NEAR_NODE * size or node == next_nodes[first]:
                nodes[i] = node
            elif travelled >= next_test or travelled >= most or next_nodes[node] < 0:
                next_test = TEST_GROWTH * travelled + 0.1 * size
                misses = misses + 1
                left, right = lanes[i, 0] * max(least_left, 0.0), lanes[i, 1] * max(least_right, 0.0)
                if _is_straight(grid, row(places, i), row(points, node), left, right):
                    nodes[i] = node
                    misses = 0
