"""The navigation graph: tiles that are built as searches need them, and kept for as long as their scenery stays."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, distances_along, length
from ..geometry.world import Scenery, overlap
from ..progress import Progress
from .bounding_volume import BoundingVolume
from .tiles import CELL, CELLS, Tile, build_tile, tile_box

Index = tuple[int, int]
KEPT_NODES = 1_500_000  # in the cache, at about 150 bytes each
TILE_WEIGHT = 100  # nodes, as which even an empty tile counts
SOFT_TOLL = 6.0  # times the cost of open ground, so that going through a curtain is worth about 3 m of walking
NEAREST, SNAP = 12, 0.45  # the nodes among which a point looks for its own, and how far, in an adult's metres

_tiles: dict[object, Tile] = {}
_last: dict[object, "NavigationGraph"] = {}


@dataclass(frozen=True, eq=False)
class NavigationGraph:
    """Some tiles joined. The arrays over the nodes are those of `Tile`."""

    points: Floats
    room: Floats
    tolls: Floats
    is_ledge: Bools
    tiles: Ints  # (nodes, 2)
    matrix: csr_matrix  # the cost of each link, both ways

    @cached_property
    def finder(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def ledges(self) -> cKDTree:
        return cKDTree(self.points[self.is_ledge], balanced_tree=False)

    def without(self, places: Sequence[Floats], radius: float) -> csr_matrix:
        """The matrix, with no link that comes near some places."""
        if not places:
            return self.matrix
        links = self.matrix.tocoo()
        kept, ends = np.ones(links.nnz, bool), self.points[links.row]
        middles = (ends + self.points[links.col]) / 2
        for count, place in enumerate(places):  # it widens for one that has failed before
            wide = radius * (1 + 0.5 * sum(length(place - other) < radius for other in places[:count]))
            kept &= np.minimum(length(ends - place), length(middles - place)) > wide
        matrix = csr_matrix((links.data[kept], (links.row[kept], links.col[kept])), links.shape)
        return matrix.minimum(matrix.T).tocsr()


@dataclass(frozen=True, eq=False)
class WalkableGround:
    """The ground of some scenery, for one bulk."""

    scenery: Scenery
    volume: BoundingVolume
    soft: Scenery | None = None  # what a way may lead through, at a cost

    @property
    def tile_width(self) -> float:
        return CELLS * CELL * self.volume.size

    def tiles_along(self, line: Floats, width: float) -> set[Index]:
        """Those that have any scenery, and come within a distance of a line of (n, 3) points."""
        steps = distances_along(line[:, :2])
        marks = np.linspace(0, steps[-1], 2 + int(2 * steps[-1] / self.tile_width))
        points = np.column_stack([np.interp(marks, steps, column) for column in line.T[:2]])
        boxes, found = self.scenery.tree.boxes[0], set()
        for low, high in zip(
            np.maximum(points - width, boxes[:2]), np.minimum(points + width, boxes[3:5]), strict=True
        ):
            if (low <= high).all():
                (x, y), (last_x, last_y) = np.floor(np.array([low, high]) / self.tile_width).astype(int).tolist()
                found |= set(product(range(x, last_x + 1), range(y, last_y + 1)))
        return found

    def around(self, tiles: Iterable[Index]) -> set[Index]:
        """Some tiles and their neighbours, where there is any scenery."""
        (x, y), (last_x, last_y) = np.floor(self.scenery.tree.boxes[0].reshape(2, 3)[:, :2] / self.tile_width)
        near = {(i + di, j + dj) for i, j in tiles for di, dj in product((-1, 0, 1), repeat=2)}
        return {(i, j) for i, j in near if x <= i <= last_x and y <= j <= last_y}

    def is_known(self, tile: Index) -> bool:
        """Whether all of its scenery was captured."""
        region, box = self.scenery.region, tile_box(self.volume, tile, self._heights)
        return region is None or bool((box[0] >= region[0]).all() and (box[1] <= region[1]).all())

    def graph(self, tiles: Collection[Index], progress: Progress) -> NavigationGraph:
        indices = sorted(tiles)
        names = tuple(map(self._name, indices))
        if names not in _last:
            parts = [self._tile(index, name, progress) for index, name in zip(indices, names, strict=True)]
            _last.clear()
            _last[names] = _joined(parts, indices)
        return self._softened(_last[names])

    def _softened(self, graph: NavigationGraph) -> NavigationGraph:
        """Return a graph whose nodes and links are dearer where the body would brush something soft."""
        if self.soft is None:
            return graph
        width = self.volume.half_width + 0.1 * self.volume.size
        factors = np.where(self.volume.clearance(self.soft.tree, graph.points, width) < width, SOFT_TOLL, 1.0)
        links = graph.matrix.tocoo()
        costs = links.data * (factors[links.row] + factors[links.col]) / 2
        return replace(
            graph, tolls=graph.tolls * factors, matrix=csr_matrix((costs, (links.row, links.col)), links.shape)
        )

    def nodes_at(self, graph: NavigationGraph, points: Floats) -> Ints:
        """For (n, 3) points of the ground, the nearest node that no wall hides, or -1."""
        distances, nodes = graph.finder.query(points, NEAREST, distance_upper_bound=SNAP * self.volume.size)
        if not len(graph.points):
            return np.full(len(points), -1)
        nodes, knees = np.where(np.isfinite(distances), nodes, 0), self.volume.levels[0] * Z
        hidden = queries.first_crossing(self.scenery.tree, points[:, None] + knees, graph.points[nodes] + knees).found
        usable = np.isfinite(distances) & ~hidden.reshape(nodes.shape)
        usable &= np.abs(graph.points[nodes, 2] - points[:, 2:]) <= self.volume.climb
        return np.where(usable.any(axis=1), nodes[np.arange(len(points)), usable.argmax(axis=1)], -1)

    @cached_property
    def _heights(self) -> tuple[float, float]:
        """All of the scenery's, within the region. They are rounded, so that a change of it keeps most tiles."""
        region, (low, high) = self.scenery.region, 8 * np.floor(self.scenery.tree.boxes[0, [2, 5]] / 8 + (-0.1, 1.1))
        if region is not None:
            low, high = max(low, region[0, 2]), min(high, region[1, 2])
        return float(low), float(high)

    def _name(self, index: Index) -> object:
        marks, boxes = self.scenery.inventory
        near = np.sort(marks[overlap(boxes, tile_box(self.volume, index, self._heights))])
        return self.volume, index, self._heights, near.tobytes()

    def _tile(self, index: Index, name: object, progress: Progress) -> Tile:
        if name in _tiles:
            _tiles[name] = _tiles.pop(name)
            return _tiles[name]
        progress.enter("Mapping the ground", 0.15)
        tile = _tiles[name] = build_tile(self.scenery.tree, self.volume, index, self._heights)
        excess = sum(len(kept.keys) + TILE_WEIGHT for kept in _tiles.values()) - KEPT_NODES
        while excess > 0:
            excess -= len(_tiles.pop(next(iter(_tiles))).keys) + TILE_WEIGHT
        return tile


def forget() -> None:
    """Empty the cache. No result depends on it."""
    _tiles.clear()
    _last.clear()


def flood(matrix: csr_matrix, node: int, limit: float = np.inf) -> tuple[Floats, Ints]:
    """The cost from a node to every other, and each one's predecessor."""
    costs, predecessors = dijkstra(matrix, indices=node, return_predecessors=True, limit=limit)
    return costs, predecessors


def islands(matrix: csr_matrix) -> Ints:
    """A label for each node, shared by those that can be reached from it."""
    return connected_components(matrix, directed=False)[1]


def _joined(parts: list[Tile], indices: list[Index]) -> NavigationGraph:
    nothing = Tile(*(np.empty((0, *shape), kind) for shape, kind in _EMPTY))
    keys, points, room, tolls, is_ledge, links, costs = map(np.concatenate, zip(nothing, *parts, strict=True))
    order = np.argsort(keys)
    ends = order[np.searchsorted(keys, links, sorter=order).clip(max=max(len(keys) - 1, 0))]
    kept = (keys[ends] == links).all(axis=1)
    matrix = csr_matrix((costs[kept], tuple(ends[kept].T)), (len(keys), len(keys)))
    tiles = np.repeat(np.reshape(indices, (-1, 2)), [len(part.keys) for part in parts], axis=0)
    return NavigationGraph(points, room, tolls, is_ledge, tiles, matrix.maximum(matrix.T).tocsr())


_EMPTY = (((), np.int64), ((3,), float), ((), float), ((), float), ((), bool), ((2,), np.int64), ((), float))
