"""The ground that a car or a sliding object can get to, as one height for each cell of a grid.

Where floors lie over each other, a cell takes the one that is the least detour between the start and the goal.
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

STEEPEST = np.radians(22)
SILL = 0.003  # metres by which level ground may rise
CELLS_ACROSS, MOST_CELLS = 10, 400_000  # the shape's width, and in all
CRACK = 2  # cells that a link may span, so that a seam in the ground is no brink
WAYS = np.eye(2, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class HeightField:
    heights: Floats  # (along X, along Y). A cell that it cannot get to has that of the nearest that it can
    drop_offs: Bools  # the cells on both sides of a drop, or of a rise that no obstacle stands for
    corner: Floats  # (2,): the middle of the first cell
    cell: float
    is_ground: Bools  # for each triangle of the scenery. The rest are obstacles
    steepest: float  # radians
    is_level: bool  # even between its cells

    @property
    def box(self) -> Floats:
        """(2, 2), seen from above."""
        return np.array([self.corner, self.corner + self.cell * np.subtract(self.heights.shape, 1)])

    def under(self, points: Floats) -> Floats:
        """The height at each of (n, 3)."""
        cells = (points[:, :2] - self.corner).T / self.cell
        return np.asarray(ndimage.map_coordinates(self.heights, cells, order=1, mode="nearest"))


def survey(query: MoveQuery, tree: TriangleTree, box: Floats, progress: Progress) -> HeightField | None:
    """Within a (2, 2) box seen from above. None if no ground leads from the start to the goal."""
    corners = rotations.place(query.frame, query.solid.corners)
    sides = np.ptp(query.solid.corners, axis=0)
    upright = np.abs(query.frame[2, :3]).argmax()
    tall, width = float(sides[upright]), max(np.delete(sides, upright).min(), 0.2 * sides.max())
    cell = max(width / CELLS_ACROSS, float(np.ptp(box, axis=0).prod() / MOST_CELLS) ** 0.5)
    grid = _GroundNodes(tree, box, cell, max(tall, 2 * query.climb), query.climb)
    progress.tick()
    middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
    start = grid.below(middle, 1.5 * np.ptp(corners[:, 2]) + query.climb)
    if start is None:
        return None
    links, lift = grid.links(progress), max(query.frame[2, 3] - corners[:, 2].min(), 0)
    away = dijkstra(links, directed=False, indices=start)
    # The goal may be sunk a little, lie on the ground, or be as high as the origin or the top would be.
    goal = grid.below(
        query.goal + (0.25 * tall + query.climb) * Z, 0.25 * tall + 1.1 * max(lift, tall) + 2 * query.climb
    )
    if goal is None or away[goal] == np.inf:  # something may stand on the goal, which the sweep will name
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
    """Its nodes are the places with a gentle slope and headroom, sorted by column and then by height."""

    def __init__(self, tree: TriangleTree, box: Floats, cell: float, tall: float, climb: float) -> None:
        self.tree, self.cell, self.tall, self.climb = tree, cell, tall, climb
        self.corner, self.shape = box[0], tuple(np.ceil(np.ptp(box, axis=0) / cell).astype(int) + 2)
        places = self.corner + cell * np.indices(self.shape).reshape(2, -1).T
        self._heights = tree.boxes[0, 2] - tall, tree.boxes[0, 5] + tall
        found = floors(tree, places, self._heights, 0.9 * tall, STEEPEST, 1e-4 * tall)
        order = np.argsort(keys := self._key(found.columns, found.points[:, 2]))
        self._keys, self.columns = keys[order], found.columns[order]
        self.points, self.triangles = found.points[order], found.triangles[order]
        normals = queries.normals(tree.triangles[self.triangles])
        self.slopes = -normals[:, :2] / normals[:, 2:]
        self.cells = np.column_stack(np.divmod(self.columns, self.shape[1]))

    def _key(self, columns: Ints, heights: Floats) -> Floats:
        return columns + (heights - self._heights[0]) / np.ptp(self._heights)

    def below(self, point: Floats, depth: float) -> int | None:
        """The highest node that is within some depth under a point."""
        offsets = point - self.points
        is_under = (offsets[:, 2] > 0) & (offsets[:, 2] < depth)
        near = np.flatnonzero(is_under & (length(offsets[:, :2]) < CRACK * self.cell))
        return int(near[length(offsets[near] * (1, 1, 0.2)).argmin()]) if len(near) else None

    def steepest(self, nodes: Ints | Bools) -> float:
        return float(arctan(length(self.slopes[nodes]).max(initial=0)))

    def links(self, progress: Progress) -> coo_matrix:
        pairs = []
        for path in WAYS:
            waiting = np.arange(len(self.points))
            for span in range(1, CRACK + 1):
                progress.tick()
                across = self._toward(waiting, span * path)
                a, b = waiting[across >= 0], across[across >= 0]
                is_open = ~queries.first_crossing(self.tree, self._over(a), self._over(b)).found
                pairs.append(np.array([a[is_open], b[is_open]]))
                waiting = waiting[across < 0]
        a, b = np.hstack(pairs)
        return coo_matrix((length(self.points[a] - self.points[b]), (a, b)), (len(self.points),) * 2)

    def _over(self, nodes: Ints) -> Floats:
        """Points that are above any step that can be climbed, and any crest between two cells."""
        return self.points[nodes] + (self.climb + 0.5 * self.cell * length(self.slopes[nodes]))[:, None] * Z

    def _toward(self, nodes: Ints, shift: Ints) -> Ints:
        """The node of another column with which the ground goes on from each, or -1."""
        cells, found = self.cells[nodes] + shift, np.full(len(nodes), -1)
        columns, is_inside = cells @ (self.shape[1], 1), ((cells >= 0) & (cells < self.shape)).all(axis=1)
        above = np.searchsorted(self._keys, self._key(columns, self.points[nodes, 2]))
        for others in np.array([above - 1, above]).clip(0, len(self._keys) - 1):
            fits = is_inside & (self.columns[others] == columns) & self._goes_on(nodes, others)
            found[fits] = others[fits]
        return found

    def _goes_on(self, a: Ints, b: Ints) -> Bools:
        """Whether the slope at one end or the other explains the rise between two nodes, but for a step."""
        offsets = self.points[b] - self.points[a]
        ours, theirs = ((self.slopes[nodes] * offsets[:, :2]).sum(axis=1) - offsets[:, 2] for nodes in (a, b))
        return (np.minimum(ours, theirs) <= self.climb) & (np.maximum(ours, theirs) >= -self.climb)

    def height_field(self, chosen: Ints, progress: Progress) -> HeightField:
        """From some nodes, of which no two share a column."""
        owners = np.full(self.shape, -1)
        owners.flat[self.columns[chosen]] = chosen
        nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
        heights = self.points[owners[tuple(nearest)], 2]
        is_ground = self._buried(ndimage.maximum_filter(heights, 3) + self.climb, progress)
        is_ground[self.triangles[chosen]] = True
        is_level = bool(self.tree.triangles[is_ground, 2::3].max() <= heights.min() + SILL)
        drop_offs = self._brinks(owners, is_ground)
        return HeightField(heights, drop_offs, self.corner, self.cell, is_ground, self.steepest(chosen), is_level)

    def _buried(self, ceilings: Floats, progress: Progress) -> Bools:
        """The triangles whose edges are nowhere above the height that a cell has, such as the sides of a ramp."""

        def is_under(points: Floats) -> Bools:
            cells = np.rint((points[:, :2] - self.corner) / self.cell).clip(0, np.subtract(self.shape, 1))
            return points[:, 2] <= ceilings[tuple(cells.astype(np.int64).T)]

        corners = self.tree.triangles.reshape(-1, 3, 3)
        buried = np.asarray(is_under(corners.reshape(-1, 3)).reshape(-1, 3).all(axis=1))
        for first in range(3):
            progress.tick()
            own = np.flatnonzero(buried)
            starts, spans = corners[own, first], corners[own, first - 1] - corners[own, first]
            parts = np.minimum(length(spans[:, :2]) / (2 * self.cell), 64).astype(np.int64)
            edges = np.repeat(np.arange(len(own)), parts)
            shares = (np.arange(len(edges)) - (parts.cumsum() - parts)[edges] + 0.5) / parts[edges]
            buried[own[edges[~is_under(starts[edges] + shares[:, None] * spans[edges])]]] = False
        return buried

    def _brinks(self, owners: Ints, is_ground: Bools) -> Bools:
        """Where the ground ends at an obstacle or under one, the exact sweep has the say, so that no door is lost."""
        inner, drop_offs = (slice(CRACK, -CRACK),) * 2, np.ones(self.shape, bool)
        drop_offs[inner] = False
        for path in (*WAYS, *-WAYS):
            nodes = owners[inner][owners[inner] >= 0]
            for span in range(1, CRACK + 1):
                others = owners[tuple((self.cells[nodes] + span * path).T)]
                nodes = nodes[(others < 0) | ~self._goes_on(nodes, others)]
            here = self._over(nodes)
            there = here + self.cell * np.column_stack([np.tile(path, (len(nodes), 1)), self.slopes[nodes] @ path])
            ahead, overhead = (
                queries.first_crossing(self.tree, *ray) for ray in ((here, there), (there, there + self.tall * Z))
            )
            struck = np.where(ahead.found, ahead.triangle, overhead.triangle)
            cells = self.cells[nodes[(struck < 0) | is_ground[struck]]]
            drop_offs[tuple(np.vstack([cells, cells + path]).T)] = True
        return drop_offs
