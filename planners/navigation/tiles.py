"""Build one square tile of the navigation graph from the triangles over and under it.

Every surface cuts a grid of vertical columns, so floors may be stacked and treads need no risers. A level surface with
clearance for the bounding volume is a node, and nodes within a step of each other are linked. Away from all edges only
a coarse lattice is kept, so open ground costs little. All costs are in metres of walking on open floor.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.floors import MOST_LAYERS, floors
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from .bounding_volume import MAX_SLOPE, BoundingVolume

CELL = 0.07  # metres in an adult along the side of a grid cell (tuned)
TILE_CELLS = 64  # cells along the side of a tile (tuned)
HALO_CELLS = 8  # cells beyond each side of a tile that are sampled too, so that no tile needs another (tuned)
PADDED_CELLS = TILE_CELLS + 2 * HALO_CELLS  # cells along the side of a tile with its halo
LATTICE_CELLS = 4  # cells between the nodes of the coarse lattice (tuned)
OPEN_CELLS = 6  # cells from an edge at which ground counts as open (tuned)
CRACK_CELLS = 2  # cells that a foot spans without noticing (tuned)
# The steps to a cell's eight neighbours, anticlockwise from +X.
DIRECTIONS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])

EDGE_COST = 2.0  # extra cost per metre right at an edge (tuned)
SIDEWAYS_COST = 5.0  # extra cost per metre where the shoulders do not fit (tuned)
DUCKING_COST = 2.0  # extra cost per metre where the character must duck (tuned)
CLIMBING_COST = 3.0  # cost per metre of height gained or lost (tuned)
HIGH_STEP_COST = 25.0  # extra cost per metre by which a step is higher than `EASY_STEP` (tuned)
GAP_COST = 0.8  # cost of stepping across a hole (tuned)
HURDLE_COST = 3.0  # cost of stepping over a low obstacle (tuned)
STRADDLE_COST = 25.0  # cost of stepping over an obstacle of about knee height (tuned)
EASY_STEP = 0.7  # share of the highest step that is climbed with ease (tuned)


class Tile(NamedTuple):
    """The nodes of one tile and their links, as parallel arrays. A link may end in another tile."""

    keys: Ints  # (nodes,) identifiers, which are the same whichever tile finds the node
    points: Floats  # (nodes, 3) positions on the ground
    edge_distances: Floats  # metres to the border of the walkable ground, capped at `OPEN_CELLS` cells
    cost_rates: Floats  # the cost of walking one metre at each node
    is_ledge: Bools  # whether the ground ends at the node, though no obstacle is near
    links: Ints  # (links, 2) node keys
    costs: Floats  # (links,)


def tile_box(volume: BoundingVolume, index: tuple[int, int], heights: tuple[float, float]) -> Floats:
    """Return the (2, 3) corners of the box that holds all the scenery on which a tile depends."""
    cell = CELL * volume.size
    low = (np.array(index) * TILE_CELLS - HALO_CELLS) * cell
    return np.array(
        [(*(low - volume.half_width), heights[0]), (*(low + PADDED_CELLS * cell + volume.half_width), heights[1])]
    )


def build_tile(
    tree: TriangleTree, volume: BoundingVolume, index: tuple[int, int], heights: tuple[float, float]
) -> Tile:
    """Return the tile at a grid index, from the surfaces between the two world `heights`."""
    cell = CELL * volume.size
    cells = np.indices((PADDED_CELLS, PADDED_CELLS)).reshape(2, -1).T + np.array(index) * TILE_CELLS - HALO_CELLS
    standing = floors(tree, (cells + 0.5) * cell, heights, volume.ducked_height, MAX_SLOPE, 1e-4 * volume.size)
    columns, layers, points, headroom = standing[:4]
    clearance = volume.clearance(tree, points, volume.half_width + 0.5 * cell)
    # A column may lie half a cell off the middle of a gap, so this test errs toward "fits". The footprint search makes
    # the exact test.
    fits = clearance > max(volume.half_depth - 0.5 * cell, cell)
    columns, layers, points, headroom, clearance = (a[fits] for a in (columns, layers, points, headroom, clearance))
    grid = _ColumnIndex(columns, points[:, 2], volume.max_step_height)

    # A node is at an edge if the ground does not go on beside it, nor beyond a crack.
    neighbours = np.column_stack([grid.neighbours(grid.all, direction) for direction in DIRECTIONS])
    is_edge = np.zeros(len(points), bool)
    for direction, found in zip(DIRECTIONS[::2], neighbours.T[::2], strict=True):
        lacking = np.flatnonzero(found < 0)
        is_missing = grid.neighbours(lacking, CRACK_CELLS * direction) < 0
        is_edge[lacking] |= is_missing & grid.is_inside(lacking, CRACK_CELLS * direction)
    edge_distances = _distances(is_edge, neighbours)
    cost_rates = 1 + EDGE_COST * (1 - edge_distances / OPEN_CELLS) ** 2
    cost_rates += SIDEWAYS_COST * (clearance < volume.half_width) + DUCKING_COST * (headroom < volume.height)

    def cost(a: Ints, b: Ints) -> Floats:
        span = length(points[a, :2] - points[b, :2])
        rise = np.abs(points[a, 2] - points[b, 2])
        return span * (cost_rates[a] + cost_rates[b]) / 2 + climbing_cost(volume, rise)

    # The tile keeps its nodes near edges and on the lattice. It links neighbours, and lattice nodes in a row.
    on_lattice = (cells[columns] % LATTICE_CELLS == 0).all(axis=1)
    is_in_tile = (np.abs(grid.places - (PADDED_CELLS - 1) / 2) < TILE_CELLS / 2).all(axis=1)
    own = np.flatnonzero(is_in_tile & (on_lattice | (edge_distances < OPEN_CELLS)))
    links = []
    for found in neighbours.T[: len(DIRECTIONS) // 2]:
        linked = own[found[own] >= 0]
        links.append((linked, found[linked], cost(linked, found[linked])))
        first = last = own[on_lattice[own]]
        total = np.zeros(len(first))
        for _ in range(LATTICE_CELLS):
            goes_on = found[last] >= 0
            first = first[goes_on]
            last = last[goes_on]
            total = total[goes_on]
            last, total = found[last], total + cost(last, found[last])
        links.append((first, last, total))
    a, b, extra = _gap_links(tree, volume, grid, points, own, neighbours)
    links.append((a, b, cost(a, b) + extra))

    # A node's key packs its column in the world's grid and its layer.
    east, north = cells[columns].astype(np.int64).T + (1 << 26)  # the default integer has 32 bits on Windows
    keys = ((east << 27) + north) * MOST_LAYERS + layers
    firsts, lasts, costs = map(np.concatenate, zip(*links, strict=True))
    is_ledge = is_edge & (clearance > volume.half_depth + cell)
    ends = np.column_stack([keys[firsts], keys[lasts]])
    return Tile(keys[own], points[own], edge_distances[own] * cell, cost_rates[own], is_ledge[own], ends, costs)


def climbing_cost(volume: BoundingVolume, rise: Floats) -> Floats:
    """Return the extra cost of steps that rise or fall by `rise` metres."""
    return CLIMBING_COST * rise + HIGH_STEP_COST * np.maximum(rise - EASY_STEP * volume.max_step_height, 0)


class _ColumnIndex:
    """An index of a tile's nodes by grid column, which finds a node's neighbours on the same storey."""

    def __init__(self, columns: Ints, heights: Floats, climb: float) -> None:
        self.all = np.arange(len(columns))
        self.heights = heights
        self.climb = climb
        self.places = np.column_stack(np.divmod(columns, PADDED_CELLS))
        order = np.argsort(columns, kind="stable")
        ranks = self.all - np.searchsorted(columns[order], columns[order])
        self._stacks = np.full((PADDED_CELLS * PADDED_CELLS, ranks.max(initial=0) + 1), -1)
        self._stacks[columns[order], ranks] = order

    def is_inside(self, nodes: Ints, shift: Ints) -> Bools:
        """Tell for each node whether the column `shift` cells away lies in the padded tile."""
        places = self.places[nodes] + shift
        return (np.minimum(places[:, 0], places[:, 1]) >= 0) & (np.maximum(places[:, 0], places[:, 1]) < PADDED_CELLS)

    def neighbours(self, nodes: Ints, shift: Ints) -> Ints:
        """Return for each node the node `shift` cells away whose height is within a step, or -1."""
        inside = self.is_inside(nodes, shift)
        found = np.full(len(nodes), -1)
        for others in self._stacks[((self.places[nodes] + shift) @ (PADDED_CELLS, 1)) * inside].T:
            is_near = inside & (others >= 0) & (np.abs(self.heights[others] - self.heights[nodes]) <= self.climb)
            found[is_near] = others[is_near]
        return found


def _distances(sources: Bools, neighbours: Ints) -> Floats:
    """Return each node's distance along the ground to the nearest source, in cells, capped at `OPEN_CELLS`."""
    distances = np.append(np.where(sources, 0.0, OPEN_CELLS), OPEN_CELLS)
    for _ in range(OPEN_CELLS if sources.any() else 0):
        distances[:-1] = np.minimum(distances[:-1], (distances[neighbours] + length(DIRECTIONS)).min(axis=1))
    return distances[:-1]


def _gap_links(
    tree: TriangleTree, volume: BoundingVolume, grid: _ColumnIndex, points: Floats, own: Ints, neighbours: Ints
) -> tuple[Ints, Ints, Floats]:
    """Return the links across cracks, holes and low obstacles: both end nodes, and the cost on top of the length."""
    cell = CELL * volume.size
    pairs = [np.empty((2, 0), int)]
    for direction, found in zip(DIRECTIONS[: len(DIRECTIONS) // 2], neighbours.T, strict=False):
        waiting = own[found[own] < 0]
        for cells in range(2, 1 + min(HALO_CELLS, int(volume.max_gap_width / (cell * length(direction))) + 1)):
            across = grid.neighbours(waiting, cells * direction)
            pairs.append(np.array([waiting, across])[:, across >= 0])
            waiting = waiting[across < 0]
    a, b = np.hstack(pairs)
    starts, ends = points[a], points[b]
    starts[:, 2] = ends[:, 2] = np.maximum(starts[:, 2], ends[:, 2])
    along = starts[:, None] + np.linspace(0, 1, 6)[1:-1, None] * (ends - starts)[:, None]
    least = max(volume.half_depth - 0.5 * cell, cell)
    lift = (volume.max_hurdle_height + least - volume.sphere_heights[0]) * Z
    clearances = volume.clearance(tree, along.reshape(-1, 3) + lift, least)
    is_free = (clearances >= least).reshape(-1, 4).all(axis=1)
    half_step = 0.5 * volume.max_step_height * Z
    is_hurdle = queries.first_crossing(tree, starts + half_step, ends + half_step).found
    is_high = (volume.clearance(tree, along.reshape(-1, 3), least) < least).reshape(-1, 4).any(axis=1)
    is_wide = length(ends - starts) > 1.5 * CRACK_CELLS * cell
    extra = volume.size * (STRADDLE_COST * is_high + GAP_COST * is_wide + HURDLE_COST * is_hurdle)
    return a[is_free], b[is_free], extra[is_free]
