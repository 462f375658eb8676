"""Find the surfaces that something could stand on, by casting rays straight down through the scenery."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from . import queries
from .rotations import Z
from .tree import TriangleTree

MOST_LAYERS = 256  # the most surfaces that are followed down one column (tuned)
SEAM = 0.02  # metres in an adult: the widest gap between boards or tiles that a sole simply bridges (tuned)
# Two pairs of opposite offsets, of which at least one pair lands on both sides of a straight seam.
SEAM_OFFSETS = 1.5 * SEAM * np.array([(0.8, 0.6, 0), (-0.8, -0.6, 0), (-0.6, 0.8, 0), (0.6, -0.8, 0)])


class FloorSamples(NamedTuple):
    """The points at which vertical columns meet walkable surfaces, as arrays with one entry for each point."""

    columns: Ints  # the index of the column
    layers: Ints  # how many surfaces of any kind lie above the point
    points: Floats  # (n, 3), in the world
    headroom: Floats  # metres to the next surface above, or infinity
    triangles: Ints  # the index in the tree of the triangle under the point


def ground_hits(tree: TriangleTree, tops: Floats, bottoms: Floats, size: float) -> queries.Hits:
    """Find where upright segments first meet the ground, as if its seams were filled. `size` is 1 for an adult."""
    tops, bottoms = (np.reshape(ends, (-1, 3)) for ends in np.broadcast_arrays(tops, bottoms))
    hits = queries.first_crossing(tree, tops, bottoms)
    fill_seams(tree, hits, tops, np.arange(len(tops)), size)
    return hits


def fill_seams(tree: TriangleTree, hits: queries.Hits, tops: Floats, rays: Ints, size: float) -> None:
    """Raise the hits of downward rays that fell into a seam to the height of the ground on both sides.

    `hits` is changed in place. `tops` are the starts of all the rays, and `rays` are the indices of those to examine.
    """
    starts, ends = (points[rays, None] + size * SEAM_OFFSETS for points in (tops, hits.point))
    beside = queries.first_crossing(tree, starts, ends + SEAM * size * Z)
    heights = np.where(beside.found, beside.point[:, 2], np.nan).reshape(-1, 2, 2)
    is_spanned = np.abs(heights[..., 0] - heights[..., 1]) < 1.5 * SEAM * size
    rows = np.flatnonzero(is_spanned.any(axis=1))
    pairs, rays = is_spanned[rows].argmax(axis=1), rays[rows]
    hits.triangle[rays] = beside.triangle.reshape(-1, 2, 2)[rows, pairs, 0]
    hits.point[rays, 2] = heights[rows, pairs].mean(axis=1)
    hits.distance[rays] = tops[rays, 2] - hits.point[rays, 2]


def floors(
    tree: TriangleTree,
    positions: Floats,
    heights: tuple[float, float],
    headroom: float,
    steepest: float,
    thinnest: float,
) -> FloorSamples:
    """Find the walkable surfaces over (n, 2) positions, between the lower and the upper of two `heights`.

    A surface is walkable if it has `headroom` metres free above it and slopes by less than `steepest` radians.
    Surfaces within `thinnest` metres of each other count as one.
    """
    columns = np.arange(len(positions))
    tops = np.full(len(positions), heights[1])
    found = []
    for layer in range(MOST_LAYERS):
        starts = np.column_stack([positions[columns], tops])
        hits = queries.first_crossing(tree, starts, starts * (1, 1, 0) + heights[0] * Z)
        free_height = hits.distance if layer else np.full(len(columns), np.inf)
        kept = np.flatnonzero(hits.found & (free_height > headroom))
        triangles, triangle_of_hit = np.unique(hits.triangle[kept], return_inverse=True)
        kept = kept[(np.abs(queries.normals(tree.triangles[triangles])[:, 2]) > np.cos(steepest))[triangle_of_hit]]
        found.append(
            (columns[kept], np.full(len(kept), layer), hits.point[kept], free_height[kept], hits.triangle[kept])
        )
        columns = columns[hits.found]
        tops = hits.point[hits.found, 2] - thinnest
        if not len(columns):
            break
    return FloorSamples(*map(np.concatenate, zip(*found, strict=True)))
