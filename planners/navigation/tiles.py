"""One square of the navigation graph, from the triangles over and under it.

A grid of columns is cut by every surface, so floors may be stacked and treads need no risers. A level surface with
room for the bounding volume is a node, and nodes within a step of each other are linked. Away from all edges only
a coarse lattice is kept, so open ground costs little.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.floors import MOST_LAYERS, floors
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from .bounding_volume import STEEPEST, BoundingVolume

CELL = 0.07  # metres in an adult
CELLS, HALO = 64, 8  # along a tile, and beyond it on each side, so that no tile needs another
SIDE = CELLS + 2 * HALO
COARSE = 4  # cells between the nodes of the lattice
ROOMY = 6  # cells from an edge at which ground counts as open
CRACK = 2  # cells that a foot spans without noticing
WAYS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])

# What a way costs, in metres of open floor: for each metre of it, for each metre of height, and for each leap.
BY_AN_EDGE, SIDEWAYS, DUCKING = 2.0, 5.0, 2.0
CLIMBING, CLAMBERING, LEAP, HURDLE, STRADDLE = 3.0, 25.0, 0.8, 3.0, 25.0
EASY_STEP = 0.7  # of the highest; above it, it clambers


class Tile(NamedTuple):
    """Parallel arrays over the nodes, and over the links, which may end in another tile."""

    keys: Ints  # the same for a node whichever tile finds it
    points: Floats
    room: Floats  # to the nearest edge of the walkable ground, up to `ROOMY` cells
    tolls: Floats  # the cost of a metre here
    is_ledge: Bools  # the ground ends here, though nothing is in the body's way
    links: Ints  # (n, 2) keys
    costs: Floats


def tile_box(volume: BoundingVolume, index: tuple[int, int], heights: tuple[float, float]) -> Floats:
    """All that a tile depends on."""
    cell = CELL * volume.size
    low = (np.array(index) * CELLS - HALO) * cell
    return np.array([(*(low - volume.half_width), heights[0]), (*(low + SIDE * cell + volume.half_width), heights[1])])


def build_tile(
    tree: TriangleTree, volume: BoundingVolume, index: tuple[int, int], heights: tuple[float, float]
) -> Tile:
    cell = CELL * volume.size
    cells = np.indices((SIDE, SIDE)).reshape(2, -1).T + np.array(index) * CELLS - HALO
    standing = floors(tree, (cells + 0.5) * cell, heights, volume.stooped, STEEPEST, 1e-4 * volume.size)
    columns, layers, points, headroom = standing[:4]
    clearance = volume.clearance(tree, points, volume.half_width + 0.5 * cell)
    # A column may lie half a cell off the middle of a gap, so this errs toward "fits". The footprints have the say.
    fits = clearance > max(volume.half_depth - 0.5 * cell, cell)
    columns, layers, points, headroom, clearance = (a[fits] for a in (columns, layers, points, headroom, clearance))
    grid = _ColumnIndex(columns, points[:, 2], volume.climb)

    beside = np.column_stack([grid.toward(grid.all, way) for way in WAYS])
    is_edge = np.zeros(len(points), bool)
    for way, found in zip(WAYS[::2], beside.T[::2], strict=True):
        lacking = np.flatnonzero(found < 0)
        is_edge[lacking] |= (grid.toward(lacking, CRACK * way) < 0) & grid.holds(lacking, CRACK * way)
    room = _distances(is_edge, beside)
    tolls = 1 + BY_AN_EDGE * (1 - room / ROOMY) ** 2
    tolls += SIDEWAYS * (clearance < volume.half_width) + DUCKING * (headroom < volume.height)

    def cost(a: Ints, b: Ints) -> Floats:
        span, rise = length(points[a, :2] - points[b, :2]), np.abs(points[a, 2] - points[b, 2])
        return span * (tolls[a] + tolls[b]) / 2 + climbing_cost(volume, rise)

    on_lattice = (cells[columns] % COARSE == 0).all(axis=1)
    own = np.flatnonzero((np.abs(grid.places - (SIDE - 1) / 2) < CELLS / 2).all(axis=1) & (on_lattice | (room < ROOMY)))
    links = []
    for found in beside.T[: len(WAYS) // 2]:
        linked = own[found[own] >= 0]
        links.append((linked, found[linked], cost(linked, found[linked])))
        first = last = own[on_lattice[own]]
        total = np.zeros(len(first))
        for _ in range(COARSE):
            goes_on = found[last] >= 0
            first, last, total = first[goes_on], last[goes_on], total[goes_on]
            last, total = found[last], total + cost(last, found[last])
        links.append((first, last, total))
    a, b, extra = _leaps(tree, volume, grid, points, own, beside)
    links.append((a, b, cost(a, b) + extra))

    east, north = cells[columns].astype(np.int64).T + (1 << 26)  # the default integer has 32 bits on Windows
    keys = ((east << 27) + north) * MOST_LAYERS + layers
    firsts, lasts, costs = map(np.concatenate, zip(*links, strict=True))
    is_ledge = is_edge & (clearance > volume.half_depth + cell)
    ends = np.column_stack([keys[firsts], keys[lasts]])
    return Tile(keys[own], points[own], room[own] * cell, tolls[own], is_ledge[own], ends, costs)


def climbing_cost(volume: BoundingVolume, rise: Floats) -> Floats:
    return CLIMBING * rise + CLAMBERING * np.maximum(rise - EASY_STEP * volume.climb, 0)


class _ColumnIndex:
    """Finds the node of another column that is on the same storey."""

    def __init__(self, columns: Ints, heights: Floats, climb: float) -> None:
        self.all, self.heights, self.climb = np.arange(len(columns)), heights, climb
        self.places = np.column_stack(np.divmod(columns, SIDE))
        order = np.argsort(columns, kind="stable")
        ranks = self.all - np.searchsorted(columns[order], columns[order])
        self._stacks = np.full((SIDE * SIDE, ranks.max(initial=0) + 1), -1)
        self._stacks[columns[order], ranks] = order

    def holds(self, nodes: Ints, shift: Ints) -> Bools:
        places = self.places[nodes] + shift
        return (np.minimum(places[:, 0], places[:, 1]) >= 0) & (np.maximum(places[:, 0], places[:, 1]) < SIDE)

    def toward(self, nodes: Ints, shift: Ints) -> Ints:
        """-1 where there is none."""
        inside, found = self.holds(nodes, shift), np.full(len(nodes), -1)
        for others in self._stacks[((self.places[nodes] + shift) @ (SIDE, 1)) * inside].T:
            is_near = inside & (others >= 0) & (np.abs(self.heights[others] - self.heights[nodes]) <= self.climb)
            found[is_near] = others[is_near]
        return found


def _distances(sources: Bools, beside: Ints) -> Floats:
    """In cells along the ground, up to `ROOMY`."""
    distances = np.append(np.where(sources, 0.0, ROOMY), ROOMY)
    for _ in range(ROOMY if sources.any() else 0):
        distances[:-1] = np.minimum(distances[:-1], (distances[beside] + length(WAYS)).min(axis=1))
    return distances[:-1]


def _leaps(
    tree: TriangleTree, volume: BoundingVolume, grid: _ColumnIndex, points: Floats, own: Ints, beside: Ints
) -> tuple[Ints, Ints, Floats]:
    """Links across a crack, a hole or something low, and what each costs on top of its length."""
    cell, pairs = CELL * volume.size, [np.empty((2, 0), int)]
    for way, found in zip(WAYS[: len(WAYS) // 2], beside.T, strict=False):
        waiting = own[found[own] < 0]
        for cells in range(2, 1 + min(HALO, int(volume.leap / (cell * length(way))) + 1)):
            across = grid.toward(waiting, cells * way)
            pairs.append(np.array([waiting, across])[:, across >= 0])
            waiting = waiting[across < 0]
    a, b = np.hstack(pairs)
    starts, ends = points[a], points[b]
    starts[:, 2] = ends[:, 2] = np.maximum(starts[:, 2], ends[:, 2])
    along = starts[:, None] + np.linspace(0, 1, 6)[1:-1, None] * (ends - starts)[:, None]
    least = max(volume.half_depth - 0.5 * cell, cell)
    is_free = (
        (volume.clearance(tree, along.reshape(-1, 3) + (volume.hurdle + least - volume.levels[0]) * Z, least) >= least)
        .reshape(-1, 4)
        .all(axis=1)
    )
    is_hurdle = queries.first_crossing(tree, starts + 0.5 * volume.climb * Z, ends + 0.5 * volume.climb * Z).found
    is_high = (volume.clearance(tree, along.reshape(-1, 3), least) < least).reshape(-1, 4).any(axis=1)
    extra = volume.size * (
        STRADDLE * is_high + LEAP * (length(ends - starts) > 1.5 * CRACK * cell) + HURDLE * is_hurdle
    )
    return a[is_free], b[is_free], extra[is_free]
