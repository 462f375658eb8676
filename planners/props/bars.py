"""Find the bars of a solid: the slender parts that fingers could go round, such as a hilt, a neck or a loop.

A ball is laid on the surface and moved to the middle of what it encloses. If all of that then lies near one line, the
ball is on a bar. Only points of the surface are used, so the mesh may be open, or made of parts that overlap.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..arrays import Floats
from ..body.solid import Solid
from ..geometry import queries
from ..geometry.rotations import length

BALL_RADII = (0.016, 0.023, 0.032, 0.045)  # metres in an adult; a small ball fits into a mug's handle (tuned)
SLENDER = 0.55  # of a ball's radius: the most by which a bar's surface is off its line. A sheet's edge has 0.7
ROUGHLY_SLENDER = 0.72  # the same before the ball has been moved to the middle (tuned)
LEAST_SPAN = 1.2  # of a ball's radius: how long the part of a bar in it must be (tuned)
POINT_SPACING = 0.25  # of a ball's radius, between the points of the surface (tuned)
BALL_SPACING = 0.55  # of their radius, between the balls (tuned)
SAMPLE_SPACING = 0.003  # metres in an adult between the samples from which those points are taken (tuned)
MOST_SAMPLES = 60_000  # a larger surface is sampled more thinly (tuned)
CONVEX_TOLERANCE = 0.002  # metres in an adult; a solid that is this near to its hull is not searched (tuned)
LEAST_ALIGNED = 0.8  # cosine between the lines of two neighbouring balls on one bar (tuned)


@dataclass(frozen=True, eq=False)
class Bar:
    """A slender part of a solid, as sections along it. Each array has one row for each, in the solid's frame."""

    centres: Floats
    axes: Floats  # unit vectors along the bar, which point either way
    widths: Floats  # (n, 2) metres across: the greater and the lesser
    margin: float  # metres by which the bar goes on beyond its outermost sections

    @property
    def span(self) -> float:
        """Return the metres from end to end."""
        return float(length(np.ptp(self.centres, axis=0))) + 2 * self.margin

    def only(self, chosen: Floats) -> "Bar":
        """Return the bar with some of its sections."""
        return Bar(self.centres[chosen], self.axes[chosen], self.widths[chosen], self.margin)


@lru_cache(64)
def bars_of(solid: Solid, size: float) -> list[Bar]:
    """Return the bars of a solid for a hand of some size. One part may be found with more than one size of ball."""
    hull = solid.hull
    if queries.nearest(solid.tree, hull.vertices[hull.faces].mean(axis=1), CONVEX_TOLERANCE * size).found.all():
        return []
    area = solid.areas.sum()
    samples = solid.sampled(int(np.clip(area / (SAMPLE_SPACING * size) ** 2, 100, MOST_SAMPLES)))
    found = []
    for radius in np.multiply(BALL_RADII, size).tolist():
        points = cKDTree(_thinned(samples, POINT_SPACING * radius))
        centres = _thinned(points.data, BALL_SPACING * radius)
        for most in (ROUGHLY_SLENDER, SLENDER):
            sections = _sections(points, centres, radius, most)
            centres = sections.centres
        found += _joined(sections, radius)
    return found


def _thinned(points: Floats, spacing: float) -> Floats:
    """Return one of the points in each cell of a grid."""
    cells = ((points - points.min(axis=0)) / spacing).astype(np.int64)
    return points[np.unique(cells @ np.array([1 << 40, 1 << 20, 1], np.int64), return_index=True)[1]]


def _sections(points: cKDTree, balls: Floats, radius: float, most: float) -> Bar:
    """Return a section for each ball in which no point is more than `most` radii off the line through them all."""
    pairs = cKDTree(balls).sparse_distance_matrix(points, radius, output_type="ndarray")
    pairs = pairs[np.argsort(pairs["i"], kind="stable")]
    _, starts, owners, counts = np.unique(pairs["i"], return_index=True, return_inverse=True, return_counts=True)
    if not len(starts):
        return Bar(np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 2)), radius)
    inside = points.data[pairs["j"]]
    centres = np.add.reduceat(inside, starts) / counts[:, None]
    offsets = inside - centres[owners]
    directions = np.linalg.eigh(np.add.reduceat(offsets[:, :, None] * offsets[:, None], starts))[1]
    local = np.einsum("ni,nij->nj", offsets, directions[owners])
    extents = np.maximum.reduceat(local, starts) - np.minimum.reduceat(local, starts)
    is_slender = np.maximum.reduceat(length(local[:, :2]), starts) < most * radius
    sections = Bar(centres, directions[..., 2], np.maximum(extents[:, 1::-1], 0.05 * radius), 0.75 * radius)
    return sections.only(is_slender & (extents[:, 2] > LEAST_SPAN * radius))


def _joined(sections: Bar, radius: float) -> list[Bar]:
    """Return the bars that some sections form: those are joined that are near each other and in line."""
    first, second = cKDTree(sections.centres).query_pairs(radius, output_type="ndarray").T
    in_line = np.abs((sections.axes[first] * sections.axes[second]).sum(axis=1)) > LEAST_ALIGNED
    links = coo_matrix((np.ones(in_line.sum()), (first[in_line], second[in_line])), (len(sections.centres),) * 2)
    count, labels = connected_components(links, directed=False) if len(first) else (0, np.empty(0))
    return [sections.only(labels == label) for label in range(count) if (labels == label).sum() > 1]
