"""Each disc's nearest others, from a grid that is filled anew on every step."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import kernel
from ..processes import cores

# The columns of a table of discs. A weight is how readily one yields, and zero for what never does.
# One that would be slower than its least speed stands, if nothing makes it move.
X, Y, HEIGHT, VX, VY, RADIUS, WEIGHT, TOP_SPEED, HORIZON, LEAST_SPEED = range(10)
COLUMNS = 10
DISCS_A_THREAD = 400  # fewer are not worth waking one for


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="waypose")


def in_threads(work: Callable[[int, int], None], count: int, threads: int | None = None) -> None:
    """Share a range among the cores. The parts must not depend on each other, so that the result is always the same."""
    parts = max(min(threads or cores(), count // DISCS_A_THREAD), 1)
    others = [_pool().submit(work, count * part // parts, count * (part + 1) // parts) for part in range(1, parts)]
    work(0, count // parts)
    for other in others:
        other.result()


def nearest(discs: Floats, most: int, reach: float, storey: float, threads: int | None = None) -> Ints:
    """(discs, most): those within reach, nearest first, and then -1. One that is a storey away is not among them."""
    grid, starts = np.array([0, 0, reach / 3, 0, 0, reach, storey]), np.zeros(16 * len(discs) + 64, np.int64)
    order, packed = np.empty(len(discs), np.int64), np.empty((len(discs), 3))
    _fill(discs, grid, starts, order, packed)
    found = np.empty((len(discs), most), np.int64)
    in_threads(lambda a, b: _search(grid, starts, order, packed, a, b, np.empty(most), found), len(discs), threads)
    return found


@kernel
def _fill(discs: Floats, grid: Floats, starts: Ints, order: Ints, packed: Floats) -> None:
    """A counting sort by cell. Cells grow until there are few enough."""
    low_x, low_y, high_x, high_y = math.inf, math.inf, -math.inf, -math.inf
    for i in range(len(discs)):
        low_x, high_x = min(low_x, discs[i, X]), max(high_x, discs[i, X])
        low_y, high_y = min(low_y, discs[i, Y]), max(high_y, discs[i, Y])
    if not len(discs):
        return
    cell = grid[2]
    while (int((high_x - low_x) / cell) + 2) * (int((high_y - low_y) / cell) + 2) > len(starts) - 2:
        cell *= 1.25
    columns, rows = int((high_x - low_x) / cell) + 2, int((high_y - low_y) / cell) + 2
    grid[0], grid[1], grid[2], grid[3], grid[4] = low_x, low_y, cell, columns, rows
    for i in range(len(discs)):
        starts[int((discs[i, X] - low_x) / cell) * rows + int((discs[i, Y] - low_y) / cell) + 2] += 1
    for index in range(2, columns * rows + 2):
        starts[index] += starts[index - 1]
    for i in range(len(discs)):
        index = int((discs[i, X] - low_x) / cell) * rows + int((discs[i, Y] - low_y) / cell) + 1
        entry = starts[index]
        starts[index], order[entry] = entry + 1, i
        packed[entry, 0], packed[entry, 1], packed[entry, 2] = discs[i, X], discs[i, Y], discs[i, HEIGHT]


@kernel
def _search(
    grid: Floats, starts: Ints, order: Ints, packed: Floats, first: int, last: int, squares: Floats, found: Ints
) -> None:
    """Column by column from its own outward, over the rows that could still hold anything nearer."""
    cell, columns, rows, most = grid[2], int(grid[3]), int(grid[4]), len(squares)
    for own in range(first, last):
        x, y, z, i = packed[own, 0], packed[own, 1], packed[own, 2], order[own]
        across, along, count, limit = (x - grid[0]) / cell, (y - grid[1]) / cell, 0, grid[5] ** 2
        for turn in range(2 * int(grid[5] / cell) + 3):
            column = int(across) + (turn + 1) // 2 * (1 if turn % 2 else -1)
            gap = max(column - across, across - column - 1, 0.0) * cell
            if not 0 <= column < columns or gap * gap >= limit:
                continue
            half = math.sqrt(limit - gap * gap) / cell
            low, high = max(int(along - half), 0), min(int(along + half), rows - 1)
            for entry in range(starts[column * rows + low], starts[column * rows + high + 1]):
                square = (packed[entry, 0] - x) ** 2 + (packed[entry, 1] - y) ** 2
                if square < limit and entry != own and abs(packed[entry, 2] - z) < grid[6]:
                    place = min(count, most - 1)
                    while place and squares[place - 1] > square:
                        squares[place], found[i, place] = squares[place - 1], found[i, place - 1]
                        place -= 1
                    squares[place], found[i, place], count = square, order[entry], min(count + 1, most)
                    if count == most:
                        limit = squares[most - 1]
        for place in range(count, most):
            found[i, place] = -1
