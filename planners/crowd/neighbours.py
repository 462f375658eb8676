"""Find each disc's nearest neighbours, in a uniform grid that is filled anew on every step.

The crowd's kernels take the discs as a table with one row for each disc, whose columns are named here.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import kernel
from ..processes import cores

# The columns of the table of discs.
X = 0  # metres
Y = 1  # metres
HEIGHT = 2  # of the ground under the disc, in metres
VX = 3  # m/s
VY = 4  # m/s
RADIUS = 5  # metres
WEIGHT = 6  # how readily the disc yields; zero for an unyielding disc, such as a keyed character or a mover
TOP_SPEED = 7  # m/s
HORIZON = 8  # seconds for which it looks ahead to avoid others
LEAST_SPEED = 9  # m/s; a disc that would be slower stands still, unless an unyielding disc makes it move
COLUMNS = 10

DISCS_PER_THREAD = 400  # fewer discs are not worth waking a thread for; tuned
CELL_GROWTH = 1.25  # the factor by which cells grow until the grid fits its array; tuned


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="waypose")


def in_threads(work: Callable[[int, int], None], count: int, threads: int | None = None) -> None:
    """Call `work(first, last)` on parts of `range(count)`, with one thread for each part.

    The parts must not depend on each other, so that the result is the same for any number of threads.
    """
    parts = max(min(threads or cores(), count // DISCS_PER_THREAD), 1)
    others = [_pool().submit(work, count * task // parts, count * (task + 1) // parts) for task in range(1, parts)]
    work(0, count // parts)
    for other in others:
        other.result()


def nearest(discs: Floats, most: int, reach: float, storey: float, threads: int | None = None) -> Ints:
    """Return the (discs, most) indices of each disc's neighbours, nearest first and padded with -1.

    A neighbour is less than `reach` metres away as seen from above, and less than `storey` metres higher or lower.
    """
    grid = np.array([0, 0, reach / 3, 0, 0, reach, storey])
    starts = np.zeros(16 * len(discs) + 64, np.int64)
    order = np.empty(len(discs), np.int64)
    packed = np.empty((len(discs), 3))
    _fill(discs, grid, starts, order, packed)
    found = np.empty((len(discs), most), np.int64)
    in_threads(lambda a, b: _search(grid, starts, order, packed, a, b, np.empty(most), found), len(discs), threads)
    return found


@kernel
def _fill(discs: Floats, grid: Floats, starts: Ints, order: Ints, packed: Floats) -> None:
    """Sort the discs by cell with a counting sort.

    `grid` holds the least x and y, the cell's width, the numbers of columns and rows, the reach and the storey's
    height; the first five are set here. `starts` gets each cell's first entry, and `order` and `packed` get each
    entry's disc and position.
    """
    low_x, low_y = math.inf, math.inf
    high_x, high_y = -math.inf, -math.inf
    for i in range(len(discs)):
        low_x, high_x = min(low_x, discs[i, X]), max(high_x, discs[i, X])
        low_y, high_y = min(low_y, discs[i, Y]), max(high_y, discs[i, Y])
    if not len(discs):
        return
    cell = grid[2]
    while (int((high_x - low_x) / cell) + 2) * (int((high_y - low_y) / cell) + 2) > len(starts) - 2:
        cell *= CELL_GROWTH
    columns, rows = int((high_x - low_x) / cell) + 2, int((high_y - low_y) / cell) + 2
    grid[0], grid[1], grid[2], grid[3], grid[4] = low_x, low_y, cell, columns, rows
    for i in range(len(discs)):
        starts[int((discs[i, X] - low_x) / cell) * rows + int((discs[i, Y] - low_y) / cell) + 2] += 1
    for index in range(2, columns * rows + 2):
        starts[index] += starts[index - 1]
    for i in range(len(discs)):
        index = int((discs[i, X] - low_x) / cell) * rows + int((discs[i, Y] - low_y) / cell) + 1
        entry = starts[index]
        starts[index] = entry + 1
        order[entry] = i
        packed[entry, 0], packed[entry, 1], packed[entry, 2] = discs[i, X], discs[i, Y], discs[i, HEIGHT]


@kernel
def _search(
    grid: Floats, starts: Ints, order: Ints, packed: Floats, first: int, last: int, squares: Floats, found: Ints
) -> None:
    """Write the neighbours of the entries from `first` up to `last` into `found`.

    The search goes outward from the disc's own column, and visits only the rows that could still hold a nearer disc.
    `squares` is scratch space for the squared distances.
    """
    cell = grid[2]
    columns, rows = int(grid[3]), int(grid[4])
    most = len(squares)
    for own in range(first, last):
        x, y, z = packed[own, 0], packed[own, 1], packed[own, 2]
        i = order[own]
        across, along = (x - grid[0]) / cell, (y - grid[1]) / cell
        count = 0
        limit = grid[5] ** 2
        for visit in range(2 * int(grid[5] / cell) + 3):
            column = int(across) + (visit + 1) // 2 * (1 if visit % 2 else -1)
            gap = max(column - across, across - column - 1, 0.0) * cell
            if not 0 <= column < columns or gap * gap >= limit:
                continue
            half = math.sqrt(limit - gap * gap) / cell
            low = max(int(along - half), 0)
            high = min(int(along + half), rows - 1)
            for entry in range(starts[column * rows + low], starts[column * rows + high + 1]):
                square = (packed[entry, 0] - x) ** 2 + (packed[entry, 1] - y) ** 2
                if square < limit and entry != own and abs(packed[entry, 2] - z) < grid[6]:
                    slot = min(count, most - 1)
                    while slot and squares[slot - 1] > square:
                        squares[slot] = squares[slot - 1]
                        found[i, slot] = found[i, slot - 1]
                        slot -= 1
                    squares[slot] = square
                    found[i, slot] = order[entry]
                    count = min(count + 1, most)
                    if count == most:
                        limit = squares[most - 1]
        for slot in range(count, most):
            found[i, slot] = -1
