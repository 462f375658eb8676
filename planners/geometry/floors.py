"""The surfaces that something could stand on, in upright columns through the scenery."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from . import queries
from .rotations import Z
from .tree import Tree

MOST_LAYERS = 256


class Floors(NamedTuple):
    """Parallel arrays over the places where a column meets such a surface."""

    columns: Ints
    layers: Ints  # how many surfaces of any kind lie above it
    points: Floats
    headroom: Floats
    triangles: Ints


def floors(
    tree: Tree, places: Floats, heights: tuple[float, float], headroom: float, steepest: float, thinnest: float
) -> Floors:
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
    return Floors(*map(np.concatenate, zip(*found, strict=True)))
