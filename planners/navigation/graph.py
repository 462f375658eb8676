"""The navigation graph, whose tiles are built on demand and cached until the scenery in them changes."""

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
from .tiles import CELL, TILE_CELLS, Tile, build_tile, tile_box

TileIndex = tuple[int, int]  # a tile's column and row in the world's grid
MAX_CACHED_NODES = 1_500_000  # nodes in the tile cache, at about 150 bytes each (tuned)
TILE_OVERHEAD = 100  # nodes that each tile counts for in the cache, on top of its own (tuned)
SOFT_COST_FACTOR = 6.0  # times the cost of open ground, so that passing a curtain costs about 3 m of walking (tuned)
SNAP_CANDIDATES = 12  # nearest nodes that are tried when a point is snapped to the graph (tuned)
SNAP_DISTANCE = 0.45  # metres in an adult within which a point is snapped to a node (tuned)

_tile_cache: dict[object, Tile] = {}  # by cache key, the least recently used first
_last_graph: dict[object, "NavigationGraph"] = {}  # the graph that was joined last, by the cache keys of its tiles


@dataclass(frozen=True, eq=False)
class NavigationGraph:
    """A weighted graph of the walkable ground, joined from tiles.

    The node arrays mean the same as those of `Tile`.
    """

    points: Floats  # (nodes, 3) positions on the ground
    edge_distances: Floats  # metres from each node to the border of the walkable ground
    cost_rates: Floats  # the cost of walking one metre at each node
    is_ledge: Bools
    tiles: Ints  # (nodes, 2) index of each node's tile
    matrix: csr_matrix  # (nodes, nodes) symmetric link costs, in metres of open floor

    @cached_property
    def node_tree(self) -> cKDTree:
        """A k-d tree of all nodes."""
        return cKDTree(self.points, balanced_tree=False)

    @cached_property
    def ledge_tree(self) -> cKDTree:
        """A k-d tree of the nodes that lie at a ledge."""
        return cKDTree(self.points[self.is_ledge], balanced_tree=False)

    def matrix_avoiding(self, places: Sequence[Floats], radius: float) -> csr_matrix:
        """Return the cost matrix without the links that come within `radius` metres of any of `places`."""
        if not places:
            return self.matrix
        links = self.matrix.tocoo()
        kept = np.ones(links.nnz, bool)
        ends = self.points[links.row]
        middles = (ends + self.points[links.col]) / 2
        # The radius grows where an earlier place has already failed.
        for count, place in enumerate(places):
            wide = radius * (1 + 0.5 * sum(length(place - other) < radius for other in places[:count]))
            kept &= np.minimum(length(ends - place), length(middles - place)) > wide
        matrix = csr_matrix((links.data[kept], (links.row[kept], links.col[kept])), links.shape)
        return matrix.minimum(matrix.T).tocsr()


@dataclass(frozen=True, eq=False)
class WalkableGround:
    """The ground of some scenery as one bounding volume can walk it, from which navigation graphs are built."""

    scenery: Scenery
    volume: BoundingVolume
    soft: Scenery | None = None  # obstacles that a path may lead through, at a higher cost

    @property
    def tile_width(self) -> float:
        """The length of a tile's side, in metres."""
        return TILE_CELLS * CELL * self.volume.size

    def tiles_along(self, line: Floats, width: float) -> set[TileIndex]:
        """Return the tiles within the scenery's bounds that come within `width` metres of an (n, 3) polyline."""
        steps = distances_along(line[:, :2])
        arc_lengths = np.linspace(0, steps[-1], 2 + int(2 * steps[-1] / self.tile_width))
        points = np.column_stack([np.interp(arc_lengths, steps, column) for column in line.T[:2]])
        boxes = self.scenery.tree.boxes[0]
        found = set()
        for low, high in zip(
            np.maximum(points - width, boxes[:2]), np.minimum(points + width, boxes[3:5]), strict=True
        ):
            if (low <= high).all():
                (x, y), (last_x, last_y) = np.floor(np.array([low, high]) / self.tile_width).astype(int).tolist()
                found |= set(product(range(x, last_x + 1), range(y, last_y + 1)))
        return found

    def with_neighbours(self, tiles: Iterable[TileIndex]) -> set[TileIndex]:
        """Return the given tiles and their eight neighbours, as far as they lie within the scenery's bounds."""
        (x, y), (last_x, last_y) = np.floor(self.scenery.tree.boxes[0].reshape(2, 3)[:, :2] / self.tile_width)
        near = {(i + di, j + dj) for i, j in tiles for di, dj in product((-1, 0, 1), repeat=2)}
        return {(i, j) for i, j in near if x <= i <= last_x and y <= j <= last_y}

    def is_captured(self, tile: TileIndex) -> bool:
        """Tell whether all the scenery that a tile depends on lies in the captured region."""
        region = self.scenery.region
        box = tile_box(self.volume, tile, self._height_range)
        return region is None or bool((box[0] >= region[0]).all() and (box[1] <= region[1]).all())

    def graph(self, tiles: Collection[TileIndex], progress: Progress) -> NavigationGraph:
        """Return the graph over the given tiles, and build those that are not in the cache."""
        indices = sorted(tiles)
        cache_keys = tuple(map(self._cache_key, indices))
        if cache_keys not in _last_graph:
            parts = [
                self._tile(index, cache_key, progress) for index, cache_key in zip(indices, cache_keys, strict=True)
            ]
            _last_graph.clear()
            _last_graph[cache_keys] = _joined(parts, indices)
        return self._with_soft_costs(_last_graph[cache_keys])

    def _with_soft_costs(self, graph: NavigationGraph) -> NavigationGraph:
        """Return a graph whose nodes and links cost more where the body would brush a soft obstacle."""
        if self.soft is None:
            return graph
        width = self.volume.half_width + 0.1 * self.volume.size
        factors = np.where(self.volume.clearance(self.soft.tree, graph.points, width) < width, SOFT_COST_FACTOR, 1.0)
        links = graph.matrix.tocoo()
        costs = links.data * (factors[links.row] + factors[links.col]) / 2
        return replace(
            graph,
            cost_rates=graph.cost_rates * factors,
            matrix=csr_matrix((costs, (links.row, links.col)), links.shape),
        )

    def nodes_at(self, graph: NavigationGraph, points: Floats) -> Ints:
        """Return for each of (n, 3) ground points the nearest node on its level that no wall hides, or -1."""
        distances, nodes = graph.node_tree.query(
            points, SNAP_CANDIDATES, distance_upper_bound=SNAP_DISTANCE * self.volume.size
        )
        if not len(graph.points):
            return np.full(len(points), -1)
        nodes = np.where(np.isfinite(distances), nodes, 0)
        knees = self.volume.sphere_heights[0] * Z
        hidden = queries.first_crossing(self.scenery.tree, points[:, None] + knees, graph.points[nodes] + knees).found
        usable = np.isfinite(distances) & ~hidden.reshape(nodes.shape)
        usable &= np.abs(graph.points[nodes, 2] - points[:, 2:]) <= self.volume.max_step_height
        return np.where(usable.any(axis=1), nodes[np.arange(len(points)), usable.argmax(axis=1)], -1)

    @cached_property
    def _height_range(self) -> tuple[float, float]:
        """The lowest and highest Z of the scenery within the captured region.

        They are rounded outward to multiples of 8 m, so that most changes of the scenery leave the cache keys valid.
        """
        region = self.scenery.region
        low, high = 8 * np.floor(self.scenery.tree.boxes[0, [2, 5]] / 8 + (-0.1, 1.1))
        if region is not None:
            low = max(low, region[0, 2])
            high = min(high, region[1, 2])
        return float(low), float(high)

    def _cache_key(self, index: TileIndex) -> object:
        """Return a key that changes whenever anything that a tile depends on changes."""
        checksums, boxes = self.scenery.hashes_and_bounds
        near = np.sort(checksums[overlap(boxes, tile_box(self.volume, index, self._height_range))])
        return self.volume, index, self._height_range, near.tobytes()

    def _tile(self, index: TileIndex, cache_key: object, progress: Progress) -> Tile:
        """Return a tile from the cache, or build it and evict the least recently used ones."""
        if cache_key in _tile_cache:
            _tile_cache[cache_key] = _tile_cache.pop(cache_key)
            return _tile_cache[cache_key]
        progress.enter("Mapping the ground", 0.15)
        tile = _tile_cache[cache_key] = build_tile(self.scenery.tree, self.volume, index, self._height_range)
        excess = sum(len(kept.keys) + TILE_OVERHEAD for kept in _tile_cache.values()) - MAX_CACHED_NODES
        while excess > 0:
            excess -= len(_tile_cache.pop(next(iter(_tile_cache))).keys) + TILE_OVERHEAD
        return tile


def clear_cache() -> None:
    """Empty the tile cache. No result depends on what the cache holds."""
    _tile_cache.clear()
    _last_graph.clear()


def shortest_paths(matrix: csr_matrix, node: int, limit: float = np.inf) -> tuple[Floats, Ints]:
    """Return the cost from a node to every node, and each node's predecessor. Costs above `limit` are infinite."""
    costs, predecessors = dijkstra(matrix, indices=node, return_predecessors=True, limit=limit)
    return costs, predecessors


def islands(matrix: csr_matrix) -> Ints:
    """Return the label of each node's connected component."""
    return connected_components(matrix, directed=False)[1]


def _joined(parts: list[Tile], indices: list[TileIndex]) -> NavigationGraph:
    """Join tiles into one graph, and drop the links that end in a tile which is not among them."""
    nothing = Tile(*(np.empty((0, *shape), kind) for shape, kind in _TILE_LAYOUT))
    keys, points, edge_distances, cost_rates, is_ledge, links, costs = map(
        np.concatenate, zip(nothing, *parts, strict=True)
    )
    order = np.argsort(keys)
    ends = order[np.searchsorted(keys, links, sorter=order).clip(max=max(len(keys) - 1, 0))]
    kept = (keys[ends] == links).all(axis=1)
    matrix = csr_matrix((costs[kept], tuple(ends[kept].T)), (len(keys), len(keys)))
    tiles = np.repeat(np.reshape(indices, (-1, 2)), [len(part.keys) for part in parts], axis=0)
    return NavigationGraph(points, edge_distances, cost_rates, is_ledge, tiles, matrix.maximum(matrix.T).tocsr())


# The shape of one row, and the type, of each array of a `Tile`.
_TILE_LAYOUT = (((), np.int64), ((3,), float), ((), float), ((), float), ((), bool), ((2,), np.int64), ((), float))
