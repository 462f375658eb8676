"""Tell whether surfaces separate two points, so that a goal that is shut in can be refused without a search."""

import numpy as np
from scipy.ndimage import label
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints
from . import queries
from .rotations import cross, length
from .tree import TriangleTree
from .world import Obstacle, Scenery, overlap

WELD_DISTANCE = 1e-5  # metres; importers split vertices at seams, so vertices this near are merged (tuned)
# Three rays vote, because one may graze an edge. Their slopes match no modelled face.
RAYS = np.array([[0.5377, 0.3188, 0.7805], [-0.7133, 0.6291, -0.3089], [0.2197, -0.8963, -0.3852]])


def enclosing(scenery: Scenery, inside: Floats, outside: Floats) -> str | None:
    """Return the name of an obstacle with a closed shell that contains `inside` and not `outside`, or None."""
    for obstacle in scenery.obstacles:
        if overlap(obstacle.bounds, np.array([inside, inside])):
            triangles, shells = _closed_shells(obstacle)
            if len(triangles) and (_contains(triangles, shells, inside) & ~_contains(triangles, shells, outside)).any():
                return obstacle.name
    return None


def is_walled_off(tree: TriangleTree, start: Floats, goals: Floats, cell: float, margin: float) -> bool:
    """Tell whether a flood fill of free grid cells from `start` comes near none of some (n, 3) goals.

    The grid has cells of `cell` metres, and reaches `margin` metres beyond the points. Any surfaces count, whether or
    not they make up one closed mesh. An opening two cells wide is always found.
    """
    ends = np.vstack([start, goals])
    low, high = ends.min(axis=0) - margin, ends.max(axis=0) + margin
    centres = low + cell * np.moveaxis(np.indices(np.ceil((high - low) / cell).astype(int)), 0, -1)
    # A cell is blocked if a surface is within just over half a cell of its centre, so none lies between two free ones.
    regions = label(~queries.nearest(tree, centres, 0.501 * cell).found.reshape(centres.shape[:3]))[0]
    at_start = np.setdiff1d(regions[length(centres - start) < 2 * cell], 0)
    reached = centres[np.isin(regions, at_start)]
    return len(at_start) > 0 and all(length(reached - goal).min() > 2 * cell for goal in goals)


def _closed_shells(obstacle: Obstacle) -> tuple[Floats, Ints]:
    """Return the triangles of an obstacle's connected pieces that have no boundary, and each one's piece."""
    vertices = np.nan_to_num(obstacle.vertices())
    welded = np.unique(np.round(vertices / WELD_DISTANCE).astype(np.int64), axis=0, return_inverse=True)[1].ravel()
    faces, count = welded[obstacle.mesh.faces], len(vertices)
    edges = np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    edges = edges[edges[:, 0] != edges[:, 1]]
    graph = coo_matrix((np.ones(len(edges)), edges.T), shape=(count, count))
    pieces = connected_components(graph, directed=False)[1]
    codes, uses = np.unique(edges[:, 0] * count + edges[:, 1], return_counts=True)
    closed = ~np.isin(pieces[faces[:, 0]], pieces[codes[uses == 1] // count])
    return vertices[obstacle.mesh.faces[closed]], pieces[faces[closed, 0]]


def _contains(triangles: Floats, shells: Ints, point: Floats) -> Floats:
    """Tell for each shell whether it contains a point, by the parity of ray crossings. Winding plays no part."""
    a, b, c = (triangles - point).swapaxes(0, 1)
    sides = np.stack([cross(a, b), cross(b, c), cross(c, a)])
    facing = np.sign((sides[0] * c).sum(axis=1))
    crossed = ((sides @ RAYS.T) * facing[:, None] > 0).all(axis=0)
    return sum(np.bincount(shells, ray) % 2 for ray in crossed.T) >= np.array(2)
