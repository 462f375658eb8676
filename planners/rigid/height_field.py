"""The ground that a car or a sliding object can get to, as one height for each cell of a grid.

Where floors lie over each other, a cell takes the floor that is the least detour between the start and the goal.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Bools, Floats, Ints
from ..geometry import queries, rotations
from ..geometry.floors import floors
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..progress import Progress
from ..repeatable import arctan, tan
from .move_query import MoveQuery

STEEPEST_SLOPE = np.radians(22)  # radians that an object can climb; tuned
LEVEL_RISE = 0.003  # metres by which level ground may rise; tuned
CELLS_ACROSS = 10  # cells across the object's width; tuned
MOST_CELLS = 400_000  # in the grid; over a larger area the cells grow; tuned
MOST_LINK_SPAN = 2  # cells that a link may span, so that a seam in the ground is no drop-off; tuned
HEADROOM = 0.9  # the share of the object's height that must be free over a node; tuned
GRID_STEPS = np.eye(2, dtype=np.int64)  # from a cell to the next along X and along Y


@dataclass(frozen=True, eq=False)
class HeightField:
    """The heights of the ground on a grid, in metres, and the cells at which that ground ends."""

    heights: Floats  # (cells along X, cells along Y). A cell out of reach has the height of the nearest in reach
    drop_offs: Bools  # the cells on both sides of a drop, or of a rise that no obstacle stands for
    corner: Floats  # (2,): the middle of the first cell
    cell: float  # the width of a cell
    is_ground: Bools  # for each triangle of the scenery; the other triangles are obstacles
    steepest: float  # the steepest slope, in radians
    is_level: bool  # whether all the ground is level, between the cells' middles too

    @property
    def box(self) -> Floats:
        """Return the (2, 2) bounds of the grid, as seen from above."""
        return np.array([self.corner, self.corner + self.cell * np.subtract(self.heights.shape, 1)])

    def under(self, points: Floats) -> Floats:
        """Return the ground's height under each of (n, 3) points."""
        cells = (points[:, :2] - self.corner).T / self.cell
        return np.asarray(ndimage.map_coordinates(self.heights, cells, order=1, mode="nearest"))


def map_ground(query: MoveQuery, tree: TriangleTree, box: Floats, progress: Progress) -> HeightField | None:
    """Map the ground within a (2, 2) box seen from above. Return None if no ground leads from start to goal."""
    corners = rotations.transform(query.frame, query.solid.corners)
    sides = np.ptp(query.solid.corners, axis=0)
    upright = np.abs(query.frame[2, :3]).argmax()
    object_height = float(sides[upright])
    width = max(np.delete(sides, upright).min(), 0.2 * sides.max())
    cell = max(width / CELLS_ACROSS, float(np.ptp(box, axis=0).prod() / MOST_CELLS) ** 0.5)
    grid = _GroundNodes(tree, box, cell, max(object_height, 2 * query.climb), query.climb)
    progress.tick()
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    start = grid.below(middle, 1.5 * np.ptp(corners[:, 2]) + query.climb)
    if start is None:
        return None
    links = grid.links(progress)
    lift = max(query.frame[2, 3] - corners[:, 2].min(), 0)
    away = dijkstra(links, directed=False, indices=start)
    # The goal may be sunk a little, lie on the ground, or be as high as the origin or the top would be.
    goal = grid.below(
        query.goal + (0.25 * object_height + query.climb) * Z,
        0.25 * object_height + 1.1 * max(lift, object_height) + 2 * query.climb,
    )
    # Something may stand on the goal. The nearest node in reach will do, and the sweep will then name that obstacle.
    if goal is None or away[goal] == np.inf:
        offsets = query.goal - grid.points
        apart = np.where(np.isfinite(away), length(offsets[:, :2]), np.inf)
        leeway = query.climb + tan(grid.steepest(apart < sides.max())) * apart.clip(max=sides.max())
        apart[np.abs(offsets[:, 2] - lift / 2) > lift / 2 + leeway] = np.inf
        if apart[goal := int(apart.argmin())] > sides.max():
            return None
    detours = away + dijkstra(links, directed=False, indices=goal)
    progress.tick()
    order = np.argsort(detours, kind="stable")[: np.isfinite(detours).sum()]
    return grid.height_field(order[np.unique(grid.columns[order], return_index=True)[1]], progress)


class _GroundNodes:
    """The points of a grid's columns that have a gentle slope and headroom, sorted by column and then by height."""

    def __init__(self, tree: TriangleTree, box: Floats, cell: float, object_height: float, climb: float) -> None:
        self.tree, self.cell, self.object_height, self.climb = tree, cell, object_height, climb
        self.corner = box[0]
        self.shape = tuple(np.ceil(np.ptp(box, axis=0) / cell).astype(int) + 2)
        places = self.corner + cell * np.indices(self.shape).reshape(2, -1).T
        self._heights = tree.boxes[0, 2] - object_height, tree.boxes[0, 5] + object_height
        found = floors(tree, places, self._heights, HEADROOM * object_height, STEEPEST_SLOPE, 1e-4 * object_height)
        order = np.argsort(keys := self._sort_key(found.columns, found.points[:, 2]))
        self._keys = keys[order]
        self.columns = found.columns[order]
        self.points, self.triangles = found.points[order], found.triangles[order]
        normals = queries.normals(tree.triangles[self.triangles])
        self.slopes = -normals[:, :2] / normals[:, 2:]
        self.cells = np.column_stack(np.divmod(self.columns, self.shape[1]))

    def _sort_key(self, columns: Ints, heights: Floats) -> Floats:
        """Return numbers that sort points by column, and then by height."""
        return columns + (heights - self._heights[0]) / np.ptp(self._heights)

    def below(self, point: Floats, depth: float) -> int | None:
        """Return the nearest node that lies under a point by less than `depth` metres, or None."""
        offsets = point - self.points
        is_under = (offsets[:, 2] > 0) & (offsets[:, 2] < depth)
        near = np.flatnonzero(is_under & (length(offsets[:, :2]) < MOST_LINK_SPAN * self.cell))
        return int(near[length(offsets[near] * (1, 1, 0.2)).argmin()]) if len(near) else None

    def steepest(self, nodes: Ints | Bools) -> float:
        """Return the steepest slope among some nodes, in radians."""
        return float(arctan(length(self.slopes[nodes]).max(initial=0)))

    def links(self, progress: Progress) -> coo_matrix:
        """Return the matrix of the distances between neighbouring nodes that the object can go between."""
        pairs = []
        for step in GRID_STEPS:
            waiting = np.arange(len(self.points))
            for span in range(1, MOST_LINK_SPAN + 1):
                progress.tick()
                across = self._continuations(waiting, span * step)
                a, b = waiting[across >= 0], across[across >= 0]
                is_open = ~queries.first_crossing(self.tree, self._points_above(a), self._points_above(b)).found
                pairs.append(np.array([a[is_open], b[is_open]]))
                waiting = waiting[across < 0]
        a, b = np.hstack(pairs)
        return coo_matrix((length(self.points[a] - self.points[b]), (a, b)), (len(self.points),) * 2)

    def _points_above(self, nodes: Ints) -> Floats:
        """Return points over some nodes that clear any step that can be climbed, and any crest between two cells."""
        return self.points[nodes] + (self.climb + 0.5 * self.cell * length(self.slopes[nodes]))[:, None] * Z

    def _continuations(self, nodes: Ints, shift: Ints) -> Ints:
        """Return the node with which each node's ground goes on in the column `shift` cells away, or -1."""
        cells = self.cells[nodes] + shift
        found = np.full(len(nodes), -1)
        columns = cells @ (self.shape[1], 1)
        is_inside = ((cells >= 0) & (cells < self.shape)).all(axis=1)
        above = np.searchsorted(self._keys, self._sort_key(columns, self.points[nodes, 2]))
        for others in np.array([above - 1, above]).clip(0, len(self._keys) - 1):
            fits = is_inside & (self.columns[others] == columns) & self._is_continuous(nodes, others)
            found[fits] = others[fits]
        return found

    def _is_continuous(self, a: Ints, b: Ints) -> Bools:
        """Tell whether the slopes at two nodes explain the rise between them, but for a step that can be climbed."""
        offsets = self.points[b] - self.points[a]
        ours, theirs = ((self.slopes[nodes] * offsets[:, :2]).sum(axis=1) - offsets[:, 2] for nodes in (a, b))
        return (np.minimum(ours, theirs) <= self.climb) & (np.maximum(ours, theirs) >= -self.climb)

    def height_field(self, chosen: Ints, progress: Progress) -> HeightField:
        """Return the height field of some nodes, of which no two share a column."""
        owners = np.full(self.shape, -1)
        owners.flat[self.columns[chosen]] = chosen
        nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        heights = self.points[owners[tuple(nearest)], 2]
        is_ground = self._buried(ndimage.maximum_filter(heights, 3) + self.climb, progress)
        is_ground[self.triangles[chosen]] = True
        is_level = bool(self.tree.triangles[is_ground, 2::3].max() <= heights.min() + LEVEL_RISE)
        drop_offs = self._drop_offs(owners, is_ground)
        return HeightField(heights, drop_offs, self.corner, self.cell, is_ground, self.steepest(chosen), is_level)

    def _buried(self, ceilings: Floats, progress: Progress) -> Bools:
        """Tell for each triangle whether its edges stay under each cell's ceiling, as the sides of a ramp do."""

        def is_under(points: Floats) -> Bools:
            cells = np.rint((points[:, :2] - self.corner) / self.cell).clip(0, np.subtract(self.shape, 1))
            return points[:, 2] <= ceilings[tuple(cells.astype(np.int64).T)]

        corners = self.tree.triangles.reshape(-1, 3, 3)
        buried = np.asarray(is_under(corners.reshape(-1, 3)).reshape(-1, 3).all(axis=1))
        for first in range(3):
            progress.tick()
            own = np.flatnonzero(buried)
            starts = corners[own, first]
            spans = corners[own, first - 1] - corners[own, first]
            parts = np.minimum(length(spans[:, :2]) / (2 * self.cell), 64).astype(np.int64)
            edges = np.repeat(np.arange(len(own)), parts)
            shares = (np.arange(len(edges)) - (parts.cumsum() - parts)[edges] + 0.5) / parts[edges]
            buried[own[edges[~is_under(starts[edges] + shares[:, None] * spans[edges])]]] = False
        return buried

    def _drop_offs(self, owners: Ints, is_ground: Bools) -> Bools:
        """Return the mask of the cells at which the ground ends, given each cell's node or -1.

        Where the ground ends at an obstacle or under one there is no drop-off. The exact sweep decides there, so that
        no narrow door is lost.
        """
        inner = (slice(MOST_LINK_SPAN, -MOST_LINK_SPAN),) * 2
        drop_offs = np.ones(self.shape, bool)
        drop_offs[inner] = False
        for step in (*GRID_STEPS, *-GRID_STEPS):
            nodes = owners[inner][owners[inner] >= 0]
            for span in range(1, MOST_LINK_SPAN + 1):
                others = owners[tuple((self.cells[nodes] + span * step).T)]
                nodes = nodes[(others < 0) | ~self._is_continuous(nodes, others)]
            here = self._points_above(nodes)
            there = here + self.cell * np.column_stack([np.tile(step, (len(nodes), 1)), self.slopes[nodes] @ step])
            ahead, overhead = (
                queries.first_crossing(self.tree, *ray)
                for ray in ((here, there), (there, there + self.object_height * Z))
            )
            hit = np.where(ahead.found, ahead.triangle, overhead.triangle)
            cells = self.cells[nodes[(hit < 0) | is_ground[hit]]]
            drop_offs[tuple(np.vstack([cells, cells + step]).T)] = True
        return drop_offs
