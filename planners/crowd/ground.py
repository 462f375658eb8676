"""The navigation graph as a crowd uses it, with the walls near each node and the speed that each node allows."""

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
from ..navigation.graph_search import MAX_TILES
from ..navigation.tiles import CELL, LATTICE_CELLS
from ..progress import Progress
from ..repeatable import arctan2
from . import line_of_sight
from .line_of_sight import MOST_CLEARANCE, NodeGrid

# Lengths are for an adult, and are multiplied by the character's size.
SECTORS = 6  # of directions, in each of which the nearest wall is sought; tuned
WALLS = 3  # of those walls that are kept for each node; tuned
SAME_WALL = 0.97  # the cosine between two normals from which they belong to one wall; tuned
FACING_WALLS = -0.5  # the cosine between two normals under which their walls form a gap; tuned
WALL_MARGIN = 0.025  # metres that the shoulders keep from a wall where there is room; tuned
LEAST_CLEARANCE = 0.025  # metres that an agent's centre has to each side in the narrowest gap; tuned
SLOPES = (0.1, 0.5)  # rise over run, between which agents slow down; tuned
SLOPE_SPEED_FACTORS = (1.0, 0.42)  # on those slopes; people climb stairs at about 0.55 m/s, seen from above
GAP_WIDTHS = (0.8, 1.1)  # shoulder widths of a gap, between which agents slow down; tuned
SQUEEZE_SPEED_FACTOR = 0.35  # in the narrower of those gaps; tuned
NARROWING_RATE = 0.12  # metres by which an agent's radius shrinks for each metre nearer to a gap; tuned
SLOWING_RATE = 0.7  # by which its speed factor falls for each metre nearer to a gap; tuned
RAMP_LINKS = 6  # links from a gap over which those two ramps spread; tuned
WALL_COST = 0.6  # extra cost for each metre with no clearance, so that paths keep to a corridor's middle; tuned


@dataclass(frozen=True, eq=False)
class CrowdGround:
    """The ground on which a crowd walks, mapped for the bounding volume of its widest character."""

    walkable: WalkableGround
    graph: NavigationGraph
    grid: NodeGrid

    @classmethod
    def of(cls, scenery: Scenery, volume: BoundingVolume, progress: Progress) -> "CrowdGround":
        """Map all of a scenery's region, for agents that never duck or leap."""
        walkable = WalkableGround(
            scenery, replace(volume, ducked_height=volume.height, max_gap_width=1.2 * CELL * volume.size)
        )
        box = scenery.tree.boxes[0].reshape(2, 3)[:, :2]
        box = box if scenery.region is None else box.clip(*scenery.region[:, :2])
        low, high = np.floor(box / walkable.tile_width).astype(int)
        if np.prod(high - low + 1, dtype=float) > MAX_TILES:
            raise PlanError(
                "out_of_budget",
                f"The crowd's ground covers {np.prod(box[1] - box[0]):,.0f} m², and the limit is "
                f"{MAX_TILES * walkable.tile_width**2:,.0f} m². Bring its areas closer together, or make several.",
            )
        tiles = [(x, y) for x, y in product(*map(range, low, high + 1)) if walkable.is_captured((x, y))]
        graph = walkable.graph(tiles, progress)
        if not graph.matrix.nnz:
            raise PlanError("start_blocked", "There is no ground to walk on near the crowd's areas.")
        return cls(walkable, graph, _node_grid(walkable, graph))

    @property
    def size(self) -> float:
        """Return the character's size over an adult's, by which the crowd's tuned lengths are multiplied."""
        return self.walkable.volume.size

    @property
    def points(self) -> Floats:
        """Return the (nodes, 3) positions of the graph's nodes."""
        return self.graph.points

    @cached_property
    def clearance(self) -> Floats:
        """Return the metres by which an agent on each node clears the walls, up to `MOST_CLEARANCE`."""
        return self.locate(self.points)[1]

    @cached_property
    def islands(self) -> Ints:
        """Return the label of each node's connected component."""
        return islands(self.graph.matrix)

    @cached_property
    def matrix(self) -> csr_matrix:
        """Return the graph's link costs, raised near walls."""
        return scaled_costs(
            self.graph.matrix, 1 + WALL_COST * (1 - self.clearance / (MOST_CLEARANCE * self.size)).clip(0, 1) ** 2
        )

    def locate(self, places: Floats) -> tuple[Ints, Floats]:
        """Return the node under each of (n, 3) places, or -1 off the ground, and the clearance there."""
        nodes = np.empty(len(places), np.int64)
        clearance = np.empty(len(places))
        line_of_sight.locate_each(self.grid, np.array(places, float, order="C"), nodes, clearance)
        return nodes, clearance

    def is_straight(self, starts: Floats, ends: Floats) -> Bools:
        """Tell whether an agent can walk straight from each start to its end. The two arrays are broadcast."""
        pairs = np.broadcast_arrays(starts, ends)
        found = np.empty(pairs[0].shape[:-1], np.int64)
        starts, ends = (np.array(side, float, order="C").reshape(-1, 3) for side in pairs)
        line_of_sight.straight_each(self.grid, starts, ends, found.reshape(-1))
        return found > 0

    def furthest_visible(
        self, next_nodes: Ints, places: Floats, nodes: Ints, lanes: Floats | float = 0.0, most: float = np.inf
    ) -> Floats:
        """Return the furthest point on each agent's path to which it can walk straight.

        The paths lead from `nodes` along the `next_nodes` of a `CostField`. `lanes` and `most` are as in
        `line_of_sight.furthest_visible_each`.
        """
        found = np.array(nodes, np.int64)
        shares = np.zeros((len(nodes), 2)) + lanes
        line_of_sight.furthest_visible_each(
            self.grid, next_nodes, np.array(places, float, order="C"), found, shares, most
        )
        return self.points[found]

    def free_distance(self, places: Floats, directions: Floats, most: float) -> Floats:
        """Return the metres that an agent can walk from each of (n, 3) places in a direction, stopping past `most`."""
        found = np.empty(len(places))
        line_of_sight.free_distance_each(
            self.grid, np.array(places, order="C"), np.array(directions, order="C"), most, found
        )
        return found

    def without(self, nodes: Bools) -> "CrowdGround":
        """Return the same ground, but with no walkable straight line into the nodes that a mask selects."""
        walls = self.grid.walls.copy()
        walls[nodes, -1] = 0, 0, self.size
        return replace(self, grid=self.grid._replace(walls=walls))

    def under(self, places: Floats) -> Floats:
        """Return the points of the scenery just under or over some places. A place with none is kept as it is."""
        reach = 1.1 * self.walkable.volume.max_step_height * Z
        hits = queries.first_crossing(self.walkable.scenery.tree, places + reach, places - reach)
        return np.where(hits.found[:, None], hits.point, places.reshape(-1, 3)).reshape(places.shape)


def scaled_costs(matrix: csr_matrix, cost_factors: Floats) -> csr_matrix:
    """Return a matrix in which each link's cost is multiplied by the mean of the factors of its two nodes."""
    factors = (np.repeat(cost_factors, np.diff(matrix.indptr)) + cost_factors[matrix.indices]) / 2
    return csr_matrix((matrix.data * factors, matrix.indices, matrix.indptr), matrix.shape)


def _node_grid(walkable: WalkableGround, graph: NavigationGraph) -> NodeGrid:
    """Compute the walls and the speed factor of each node, and sort the nodes into blocks."""
    volume, points = walkable.volume, graph.points
    normals, distances = _nearest_walls(walkable, graph)
    are_opposed = normals @ normals.swapaxes(1, 2) < FACING_WALLS
    half_gaps = np.where(are_opposed, distances[:, :, None] + distances[:, None], np.inf).min(axis=(1, 2)) / 2
    radii = np.minimum(volume.half_width + WALL_MARGIN * volume.size, half_gaps - LEAST_CLEARANCE * volume.size)
    radii = _ramped(graph, radii, NARROWING_RATE)
    offsets = (normals * points[:, None, :2]).sum(axis=2) - distances + radii[:, None]
    walls = np.concatenate([normals, np.maximum(offsets, -1e12)[..., None]], axis=2)

    block = LATTICE_CELLS * CELL * volume.size
    speed_factors = np.interp(_relief(graph) / (4 * block), SLOPES, SLOPE_SPEED_FACTORS)
    in_gaps = np.interp(half_gaps / volume.half_width, GAP_WIDTHS, (SQUEEZE_SPEED_FACTOR, 1))
    speed_factors = np.minimum(speed_factors, _ramped(graph, in_gaps, SLOWING_RATE / volume.size))
    # The blocks are placed so that each node of the coarse lattice is in the middle of one.
    low = (np.floor(points[:, :2].min(axis=0) / block) - 1.5) * block
    places = ((points[:, :2] - low) / block).astype(np.int64)
    shape = places.max(axis=0) + 1
    blocks = places[:, 0] * shape[1] + places[:, 1]
    starts = np.append(0, np.bincount(blocks, minlength=shape.prod()).cumsum())
    layout = np.array([*low, block, *shape, volume.size])
    return NodeGrid(
        np.ascontiguousarray(points), walls, speed_factors, starts, np.argsort(blocks, kind="stable"), layout
    )


def _ramped(graph: NavigationGraph, values: Floats, rate: float) -> Floats:
    """Lower the nodes' values round each dip, in place, so that they rise by at most `rate` for each metre.

    An agent then narrows and slows on its way up to a gap.
    """
    matrix = graph.matrix
    linked = np.flatnonzero(np.diff(graph.matrix.indptr))
    spans = length(np.repeat(graph.points, np.diff(matrix.indptr), axis=0) - graph.points[matrix.indices])
    for _ in range(RAMP_LINKS if np.ptp(values) > 0 else 0):
        nearby = np.minimum.reduceat(values[matrix.indices] + rate * spans, matrix.indptr[linked])
        values[linked] = np.minimum(values[linked], nearby)
    return values


def _relief(graph: NavigationGraph) -> Floats:
    """Return the metres by which the ground's height varies within two links of each node."""
    matrix = graph.matrix
    highs = graph.points[:, 2:] * (1, -1)
    linked = np.flatnonzero(np.diff(matrix.indptr))
    for _ in range(2):
        highs[linked] = np.maximum(highs[linked], np.maximum.reduceat(highs[matrix.indices], matrix.indptr[linked]))
    return highs.sum(axis=1)


def _boundary(walkable: WalkableGround, graph: NavigationGraph) -> tuple[Floats, Floats]:
    """Return (n, 3) points of the walls and ledges that bound the ground, and (n, 2) directions onto the ground."""
    volume = walkable.volume
    cell = CELL * walkable.volume.size
    edges = graph.points[graph.edge_distances == 0]
    centres = edges[:, None] + volume.sphere_heights[:, None] * Z
    hits = queries.nearest(walkable.scenery.tree, centres, volume.half_depth + 2 * cell)
    offsets = (centres - hits.point.reshape(centres.shape)) * (1, 1, 0)
    directions = offsets[np.arange(len(edges)), hits.distance.reshape(centres.shape[:2]).argmin(axis=1)]
    is_wall = hits.found.reshape(centres.shape[:2]).any(axis=1) & (length(directions) > 0.5 * cell)
    inner = graph.points[graph.edge_distances > 1.9 * cell]
    if len(inner):
        inward = (inner[cKDTree(inner).query(edges)[1]] - edges) * (1, 1, 0)
        directions = np.where(is_wall[:, None], directions, 0.5 * cell * unit(inward))
    return edges - directions, unit(directions)[:, :2]


def _nearest_walls(walkable: WalkableGround, graph: NavigationGraph) -> tuple[Floats, Floats]:
    """Return (nodes, WALLS, 2) directions away from the nearest walls, and their distances, which may be infinite."""
    size, points = walkable.volume.size, graph.points
    boundary, directions = _boundary(walkable, graph)
    normals = np.zeros((len(points), SECTORS, 2))
    distances = np.full((len(points), SECTORS), np.inf)
    sectors = np.floor(arctan2(directions[:, 1], directions[:, 0]) * SECTORS / (2 * np.pi) + 0.27).astype(int) % SECTORS
    for sector in np.unique(sectors).tolist():
        own = np.flatnonzero(sectors == sector)
        away, found = cKDTree(boundary[own]).query(points, distance_upper_bound=(MOST_CLEARANCE + 0.4) * size)
        near = np.flatnonzero(np.isfinite(away))
        offsets = points[near] - boundary[own[found[near]]]
        direction = directions[own[found[near]]]
        before = (offsets[:, :2] * direction).sum(axis=1)
        flat = length(offsets[:, :2])
        # The boundary is a row of points. Beside a point it stands for a straight wall, and past the last for a corner.
        is_beside = flat**2 - before**2 < (0.8 * CELL * size) ** 2
        is_counted = (before > 0) & (np.abs(offsets[:, 2]) < 0.3 * size + 0.8 * flat)
        normals[near, sector] = np.where(is_beside[:, None], direction, offsets[:, :2] / flat[:, None].clip(min=1e-9))
        distances[near, sector] = np.where(is_counted, np.where(is_beside, before, flat), np.inf)
    # One corner may show in several sectors, and only the nearest is kept.
    for first, second in zip(*np.triu_indices(SECTORS, 1), strict=True):
        are_alike = (normals[:, first] * normals[:, second]).sum(axis=1) > SAME_WALL
        further = np.where(distances[:, first] > distances[:, second], first, second)
        distances[are_alike, further[are_alike]] = np.inf
    kept = np.arange(len(points))[:, None], np.argsort(distances, axis=1, kind="stable")[:, :WALLS]
    return normals[kept] * np.isfinite(distances[kept])[..., None], distances[kept]
