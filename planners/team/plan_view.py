"""Build a 2D distance field of one floor: how far each point is from what stands within a band of heights."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation, map_coordinates

from ..arrays import Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree, build_tree

FIELD_RANGE = 0.7  # metres up to which distances are computed (tuned)


@dataclass(frozen=True, eq=False)
class PlanView:
    """The distances, seen from above, from the points of a grid to the scenery within one band of heights."""

    low: Floats  # (2,): the grid's first point
    cell: float  # metres between two points of the grid
    distances: Floats
    tree: TriangleTree  # the flattened scenery; each owner is a triangle of the real scenery, or -1 for a ledge

    @classmethod
    def of(
        cls, tree: TriangleTree, low: Floats, shape: Ints, cell: float, band: tuple[float, float], ledges: Floats
    ) -> "PlanView":
        """Return the field for the scenery between the two heights of `band`, with (n, 3) ledges as point obstacles."""
        triangles, owners = _flattened(tree.triangles.reshape(-1, 3, 3), *band)
        points = np.repeat(ledges[:, None] * (1, 1, 0), 3, axis=1)
        flat = build_tree(np.vstack([triangles, points]), np.append(owners, np.full(len(points), -1)))
        return cls(low, cell, queries.nearest(flat, grid(low, shape, cell), FIELD_RANGE).distance.reshape(shape), flat)

    def at(self, points: Floats) -> Floats:
        """Return the interpolated distances at (..., 2) points."""
        poses = np.moveaxis((points - self.low) / self.cell, -1, 0)
        return np.asarray(map_coordinates(self.distances, poses, order=1, mode="nearest"))


def grid(low: Floats, shape: Ints, cell: float) -> Floats:
    """Return the (*shape, 3) points of a grid, at a height of zero."""
    xs, ys = (low[k] + cell * np.arange(shape[k]) for k in (0, 1))
    return np.stack(np.broadcast_arrays(xs[:, None], ys, 0.0), axis=-1)


def ledges(tree: TriangleTree, low: Floats, shape: Ints, cell: float, level: float, leeway: float) -> Floats:
    """Return the grid points just beyond the edges of a floor that lies within `leeway` of the height `level`."""
    points = grid(low, shape, cell) + level * Z
    is_floor = queries.first_crossing(tree, points + leeway * Z, points - leeway * Z).found.reshape(shape)
    return points[binary_dilation(is_floor) & ~is_floor]


def _flattened(triangles: Floats, bottom: float, top: float) -> tuple[Floats, Ints]:
    """Return the parts of some triangles that lie between two heights, pressed flat, and the source of each part."""
    kept = np.flatnonzero((triangles[..., 2].max(axis=1) > bottom) & (triangles[..., 2].min(axis=1) < top))
    starts = triangles[kept]
    edges = np.roll(triangles[kept], -1, axis=1) - triangles[kept]
    shares = np.sort((np.array([bottom, top]) - starts[..., 2:]) / (edges[..., 2:] + 1e-30), axis=-1)
    is_inside = (shares[..., 0] <= 1) & (shares[..., 1] >= 0)
    ends = starts[:, :, None] + shares.clip(0, 1)[..., None] * edges[:, :, None]
    # An edge that lies outside the band collapses onto the end of the edge before it.
    for edge in (0, 1, 2, 0):
        ends[~is_inside[:, edge], edge] = ends[~is_inside[:, edge], edge - 1, 1:]
    corners = ends.reshape(-1, 6, 3) * (1, 1, 0)
    return corners[:, [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)]].reshape(-1, 3, 3), np.repeat(kept, 4)
