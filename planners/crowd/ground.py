"""The navigation graph as a crowd uses it: with the walls round each node, and the pace that it allows."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length, unit
from ..geometry.world import Scenery
from ..navigation.bounding_volume import BoundingVolume
from ..navigation.graph import NavigationGraph, WalkableGround, islands
from ..navigation.graph_search import MOST_TILES
from ..navigation.tiles import CELL, COARSE
from ..progress import Progress
from ..repeatable import arctan2
from . import line_of_sight
from .line_of_sight import MOST_CLEARANCE, NodeGrid

SECTORS, WALLS = 6, 3  # of directions in which the nearest wall is sought, and those that are kept
# Metres in an adult.
ELBOWS = 0.025  # that the shoulders keep from a wall where there is room
SLACK = 0.025  # that is left to each side in the narrowest gap
SLOPES, ON_SLOPES = (0.1, 0.5), (1.0, 0.42)  # people climb stairs at about 0.55 m/s, seen from above
NARROWING, SLOWING = 0.12, 0.7  # by which it narrows and slows for each metre that it comes nearer to such a gap
SQUEEZING = 0.35  # of the speed, in a gap that is narrower than the shoulders
BY_A_WALL = 0.6  # what a metre costs more with no room at all, so that ways keep to the middle of a corridor


@dataclass(frozen=True, eq=False)
class CrowdGround:
    terrain: WalkableGround
    graph: NavigationGraph
    grid: NodeGrid

    @classmethod
    def of(cls, scenery: Scenery, volume: BoundingVolume, progress: Progress) -> "CrowdGround":
        """All of a scenery's region. Nobody in a crowd ducks or leaps."""
        walkable = WalkableGround(scenery, replace(volume, stooped=volume.height, leap=1.2 * CELL * volume.size))
        box = scenery.tree.boxes[0].reshape(2, 3)[:, :2]
        box = box if scenery.region is None else box.clip(*scenery.region[:, :2])
        low, high = np.floor(box / walkable.tile_width).astype(int)
        if np.prod(high - low + 1, dtype=float) > MOST_TILES:
            raise PlanError(
                "out_of_budget",
                f"The crowd's ground covers {np.prod(box[1] - box[0]):,.0f} m², and the limit is "
                f"{MOST_TILES * walkable.tile_width**2:,.0f} m². Bring its areas closer together, or make several.",
            )
        tiles = [(x, y) for x, y in product(*map(range, low, high + 1)) if walkable.is_known((x, y))]
        graph = walkable.graph(tiles, progress)
        if not graph.matrix.nnz:
            raise PlanError("start_blocked", "There is no ground to walk on near the crowd's areas.")
        return cls(walkable, graph, _floor(walkable, graph))

    @property
    def size(self) -> float:
        return self.terrain.volume.size

    @property
    def points(self) -> Floats:
        return self.graph.points

    @cached_property
    def clearance(self) -> Floats:
        """That a walker on each node has to spare, up to `MOST_CLEARANCE`."""
        return self.locate(self.points)[1]

    @cached_property
    def islands(self) -> Ints:
        return islands(self.graph.matrix)

    @cached_property
    def matrix(self) -> csr_matrix:
        return scaled_costs(
            self.graph.matrix, 1 + BY_A_WALL * (1 - self.clearance / (MOST_CLEARANCE * self.size)).clip(0, 1) ** 2
        )

    def locate(self, places: Floats) -> tuple[Ints, Floats]:
        """The node under each of (n, 3) places, or -1, and the room there."""
        nodes = np.empty(len(places), np.int64)
        clearance = np.empty(len(places))
        line_of_sight.locate_each(self.grid, np.array(places, float, order="C"), nodes, clearance)
        return nodes, clearance

    def is_straight(self, starts: Floats, ends: Floats) -> Bools:
        """Whether one can walk straight from each place to another."""
        pairs = np.broadcast_arrays(starts, ends)
        found = np.empty(pairs[0].shape[:-1], np.int64)
        starts, ends = (np.array(side, float, order="C").reshape(-1, 3) for side in pairs)
        line_of_sight.straight_each(self.grid, starts, ends, found.reshape(-1))
        return found > 0

    def local_goals(
        self, next_nodes: Ints, places: Floats, nodes: Ints, lanes: Floats | float = 0.0, most: float = np.inf
    ) -> Floats:
        """The furthest points on a tree of ways to which some walkers can go straight. See `aim_each` for the lanes."""
        found = np.array(nodes, np.int64)
        shares = np.zeros((len(nodes), 2)) + lanes
        line_of_sight.aim_each(self.grid, next_nodes, np.array(places, float, order="C"), found, shares, most)
        return self.points[found]

    def reach(self, places: Floats, directions: Floats, most: float) -> Floats:
        """How far one can go from each place in a direction."""
        found = np.empty(len(places))
        line_of_sight.reach_each(self.grid, np.array(places, order="C"), np.array(directions, order="C"), most, found)
        return found

    def without(self, nodes: Bools) -> "CrowdGround":
        """In which no straight line leads into some nodes."""
        walls = self.grid.walls.copy()
        walls[nodes, -1] = 0, 0, self.size
        return replace(self, grid=self.grid._replace(walls=walls))

    def under(self, places: Floats) -> Floats:
        """Places that are near the ground, set down on it."""
        reach = 1.1 * self.terrain.volume.climb * Z
        hits = queries.first_crossing(self.terrain.scenery.tree, places + reach, places - reach)
        return np.where(hits.found[:, None], hits.point, places.reshape(-1, 3)).reshape(places.shape)


def scaled_costs(matrix: csr_matrix, cost_factors: Floats) -> csr_matrix:
    """Each link's cost times the mean of its two nodes' tolls."""
    factors = (np.repeat(cost_factors, np.diff(matrix.indptr)) + cost_factors[matrix.indices]) / 2
    return csr_matrix((matrix.data * factors, matrix.indices, matrix.indptr), matrix.shape)


def _floor(walkable: WalkableGround, graph: NavigationGraph) -> NodeGrid:
    volume, points = walkable.volume, graph.points
    normals, distances = _nearest_walls(walkable, graph)
    are_opposed = normals @ normals.swapaxes(1, 2) < -0.5
    halves = np.where(are_opposed, distances[:, :, None] + distances[:, None], np.inf).min(axis=(1, 2)) / 2
    radii = np.minimum(volume.half_width + ELBOWS * volume.size, halves - SLACK * volume.size)
    radii = _eased(graph, radii, NARROWING)
    offsets = (normals * points[:, None, :2]).sum(axis=2) - distances + radii[:, None]
    walls = np.concatenate([normals, np.maximum(offsets, -1e12)[..., None]], axis=2)

    block = COARSE * CELL * volume.size
    speed_factors = np.interp(_relief(graph) / (4 * block), SLOPES, ON_SLOPES)
    speed_factors = np.minimum(
        speed_factors,
        _eased(graph, np.interp(halves / volume.half_width, (0.8, 1.1), (SQUEEZING, 1)), SLOWING / volume.size),
    )
    low = (np.floor(points[:, :2].min(axis=0) / block) - 1.5) * block  # a node of the lattice is mid-block
    places = ((points[:, :2] - low) / block).astype(np.int64)
    shape = places.max(axis=0) + 1
    blocks = places[:, 0] * shape[1] + places[:, 1]
    starts = np.append(0, np.bincount(blocks, minlength=shape.prod()).cumsum())
    grid = np.array([*low, block, *shape, volume.size])
    return NodeGrid(np.ascontiguousarray(points), walls, speed_factors, starts, np.argsort(blocks, kind="stable"), grid)


def _eased(graph: NavigationGraph, values: Floats, rate: float) -> Floats:
    """Lowered round each dip, so that one makes itself narrow and slow on its way up to a gap."""
    matrix = graph.matrix
    linked = np.flatnonzero(np.diff(graph.matrix.indptr))
    spans = length(np.repeat(graph.points, np.diff(matrix.indptr), axis=0) - graph.points[matrix.indices])
    for _ in range(6 * (np.ptp(values) > 0)):
        nearby = np.minimum.reduceat(values[matrix.indices] + rate * spans, matrix.indptr[linked])
        values[linked] = np.minimum(values[linked], nearby)
    return values


def _relief(graph: NavigationGraph) -> Floats:
    """By how much the ground's height varies within two links of each node."""
    matrix = graph.matrix
    highs = graph.points[:, 2:] * (1, -1)
    linked = np.flatnonzero(np.diff(matrix.indptr))
    for _ in range(2):
        highs[linked] = np.maximum(highs[linked], np.maximum.reduceat(highs[matrix.indices], matrix.indptr[linked]))
    return highs.sum(axis=1)


def _rim(walkable: WalkableGround, graph: NavigationGraph) -> tuple[Floats, Floats]:
    """Points of the walls and ledges that bound the ground, at its height, and the way from each onto it."""
    volume = walkable.volume
    cell = CELL * walkable.volume.size
    edges = graph.points[graph.room == 0]
    centres = edges[:, None] + volume.levels[:, None] * Z
    hits = queries.nearest(walkable.scenery.tree, centres, volume.half_depth + 2 * cell)
    directions = ((centres - hits.point.reshape(centres.shape)) * (1, 1, 0))[
        np.arange(len(edges)), hits.distance.reshape(centres.shape[:2]).argmin(axis=1)
    ]
    is_wall = hits.found.reshape(centres.shape[:2]).any(axis=1) & (length(directions) > 0.5 * cell)
    inner = graph.points[graph.room > 1.9 * cell]
    if len(inner):
        inward = (inner[cKDTree(inner).query(edges)[1]] - edges) * (1, 1, 0)
        directions = np.where(is_wall[:, None], directions, 0.5 * cell * unit(inward))
    return edges - directions, unit(directions)[:, :2]


def _nearest_walls(walkable: WalkableGround, graph: NavigationGraph) -> tuple[Floats, Floats]:
    """(nodes, WALLS, 2) directions away from the nearest walls, and the distance of each, which may be infinite."""
    size, points = walkable.volume.size, graph.points
    rim, directions = _rim(walkable, graph)
    normals = np.zeros((len(points), SECTORS, 2))
    distances = np.full((len(points), SECTORS), np.inf)
    sectors = np.floor(arctan2(directions[:, 1], directions[:, 0]) * SECTORS / (2 * np.pi) + 0.27).astype(int) % SECTORS
    for sector in np.unique(sectors).tolist():
        own = np.flatnonzero(sectors == sector)
        away, found = cKDTree(rim[own]).query(points, distance_upper_bound=(MOST_CLEARANCE + 0.4) * size)
        near = np.flatnonzero(np.isfinite(away))
        offsets = points[near] - rim[own[found[near]]]
        direction = directions[own[found[near]]]
        before = (offsets[:, :2] * direction).sum(axis=1)
        flat = length(offsets[:, :2])
        # The rim is a row of points. Beside one it stands for a straight wall, and past the last for a corner.
        is_beside = flat**2 - before**2 < (0.8 * CELL * size) ** 2
        counts = (before > 0) & (np.abs(offsets[:, 2]) < 0.3 * size + 0.8 * flat)
        normals[near, sector] = np.where(is_beside[:, None], direction, offsets[:, :2] / flat[:, None].clip(min=1e-9))
        distances[near, sector] = np.where(counts, np.where(is_beside, before, flat), np.inf)
    for first, second in zip(*np.triu_indices(SECTORS, 1), strict=True):  # one corner may show in several
        are_alike = (normals[:, first] * normals[:, second]).sum(axis=1) > 0.97
        further = np.where(distances[:, first] > distances[:, second], first, second)
        distances[are_alike, further[are_alike]] = np.inf
    kept = np.arange(len(points))[:, None], np.argsort(distances, axis=1, kind="stable")[:, :WALLS]
    return normals[kept] * np.isfinite(distances[kept])[..., None], distances[kept]
