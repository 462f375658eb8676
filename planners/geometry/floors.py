"""The surfaces that something could stand on, in upright columns through the scenery."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from . import queries
from .rotations import Z
from .tree import TriangleTree

MOST_LAYERS = 256
SEAM = 0.02  # metres in an adult across the widest gap between boards or tiles that a sole lies over unawares
# Two pairs of opposite steps, of which at least one pair lands on both sides of a straight seam.
ASTRIDE = 1.5 * SEAM * np.array([(0.8, 0.6, 0), (-0.8, -0.6, 0), (-0.6, 0.8, 0), (0.6, -0.8, 0)])


class FloorSamples(NamedTuple):
    """Parallel arrays over the places where a column meets such a surface."""

    columns: Ints
    layers: Ints  # how many surfaces of any kind lie above it
    points: Floats
    headroom: Floats
    triangles: Ints


def ground_hits(tree: TriangleTree, tops: Floats, bottoms: Floats, size: float) -> queries.Hits:
    """Find where upright segments first meet the ground, as if its seams were filled. `size` is 1 for an adult."""
    tops, bottoms = (np.reshape(ends, (-1, 3)) for ends in np.broadcast_arrays(tops, bottoms))
    hits = queries.first_crossing(tree, tops, bottoms)
    fill_seams(tree, hits, tops, np.arange(len(tops)), size)
    return hits


def fill_seams(tree: TriangleTree, hits: queries.Hits, tops: Floats, rays: Ints, size: float) -> None:
    """Raise, in place, those of some hits from above that lie between two higher surfaces of about one height."""
    starts, ends = (points[rays, None] + size * ASTRIDE for points in (tops, hits.point))
    beside = queries.first_crossing(tree, starts, ends + SEAM * size * Z)
    heights = np.where(beside.found, beside.point[:, 2], np.nan).reshape(-1, 2, 2)
    is_spanned = np.abs(heights[..., 0] - heights[..., 1]) < 1.5 * SEAM * size
    rows = np.flatnonzero(is_spanned.any(axis=1))
    pairs, rays = is_spanned[rows].argmax(axis=1), rays[rows]
    hits.triangle[rays] = beside.triangle.reshape(-1, 2, 2)[rows, pairs, 0]
    hits.point[rays, 2] = heights[rows, pairs].mean(axis=1)
    hits.distance[rays] = tops[rays, 2] - hits.point[rays, 2]


def floors(
    tree: TriangleTree, places: Floats, heights: tuple[float, float], headroom: float, steepest: float, thinnest: float
) -> FloorSamples:
    """Over (n, 2) places and between two heights. `steepest` is an angle, and surfaces within `thinnest` are one."""
    columns, tops, found = np.arange(len(places)), np.full(len(places), heights[1]), []
    for layer in range(MOST_LAYERS):
        starts = np.column_stack([places[columns], tops])
        hits = queries.first_crossing(tree, starts, starts * (1, 1, 0) + heights[0] * Z)
        room = hits.distance if layer else np.full(len(columns), np.inf)
        kept = np.flatnonzero(hits.found & (room > headroom))
        triangles, own = np.unique(hits.triangle[kept], return_inverse=True)
        kept = kept[(np.abs(queries.normals(tree.triangles[triangles])[:, 2]) > np.cos(steepest))[own]]
        found.append((columns[kept], np.full(len(kept), layer), hits.point[kept], room[kept], hits.triangle[kept]))
        columns, tops = columns[hits.found], hits.point[hits.found, 2] - thinnest
        if not len(columns):
            break
    return FloorSamples(*map(np.concatenate, zip(*found, strict=True)))
