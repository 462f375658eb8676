"""The rigid shape of something that can be held, in a frame of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import Mesh
from .shapes import fit_spheres
from .skin import Skin, sample_outside

MIN_HOLLOW = 0.06  # metres: a shape with no hollow this deep collides as its convex hull (tuned)
TOLERANCE_SHARE = 0.035  # of the shape's middle dimension: how far its spheres may stick out (tuned)
MIN_TOLERANCE = 0.002  # metres (tuned)
MAX_TOLERANCE = 0.012  # metres (tuned)
INSET = 0.001  # metres by which the centres of the spheres lie inside the hull, at least (tuned)
MOST_BALLS = 160  # the most collision spheres of one solid (tuned)
SURFACE_POINTS = 1200  # samples in `Solid.points` (tuned)
HULL_DIRECTIONS = 400  # random directions in which the vertices of a large hull are picked (tuned)
SAMPLE_SPACING = 1.3  # in tolerances, between the samples that the spheres are fitted to (tuned)
MOST_SAMPLES = 2500  # a large surface is sampled more widely, to keep to about this many (tuned)


@dataclass(frozen=True, eq=False)
class Solid:
    """The rigid shape of a prop, in metres and in its own frame. Its mesh need not be closed or consistently wound."""

    mesh: Mesh

    @cached_property
    def tree(self) -> TriangleTree:
        return build_tree(self.mesh.vertices[self.mesh.faces])

    @cached_property
    def corners(self) -> Floats:
        """Return the vertices of the convex hull, which decide the solid's bounds however it is turned."""
        used = self.mesh.vertices[np.unique(self.mesh.faces)]
        used = np.vstack([used, used[:1].repeat(4, axis=0)])
        return used[ConvexHull(used, qhull_options="QJ").vertices]

    @cached_property
    def hull(self) -> Mesh:
        """Return the convex hull as a mesh, simplified to a few hundred vertices at most."""
        directions = np.vstack([np.eye(3), -np.eye(3), np.random.default_rng(0).normal(size=(HULL_DIRECTIONS, 3))])
        scaled = self.corners / np.maximum(np.ptp(self.corners, axis=0), 1e-6)
        picked = self.corners[np.unique((scaled @ directions.T).argmax(axis=0))]
        picked = picked if len(self.corners) > HULL_DIRECTIONS and len(picked) > 3 else self.corners
        return Mesh(picked, ConvexHull(picked, qhull_options="QJ").simplices)

    @property
    def volume(self) -> float:
        """Return the hull's volume in cubic metres."""
        return float(self._tetrahedra[0].sum())

    @cached_property
    def centre(self) -> Floats:
        """Return the centroid of the hull's volume, which stands for the centre of mass."""
        volumes, centres = self._tetrahedra
        return np.average(centres, axis=0, weights=volumes + 1e-18)

    @cached_property
    def shapes(self) -> tuple[Floats, Floats, Ints]:
        """Return the (n, 5) collision spheres, samples of the surface, and the sphere of each sample.

        With their first radii the spheres contain the surface, and with their second they lie inside it.
        """
        middles = self.hull.vertices[self.hull.faces].mean(axis=1)
        mesh = self.mesh if (~queries.nearest(self.tree, middles, MIN_HOLLOW).found).any() else self.hull
        spans = np.sort(np.ptp(self.corners, axis=0))
        tolerance = float(np.clip(TOLERANCE_SHARE * spans[1], MIN_TOLERANCE, MAX_TOLERANCE))
        skin = Skin(mesh.vertices, mesh.faces, csr_matrix(np.ones((len(mesh.vertices), 1))))
        spacing = max(SAMPLE_SPACING * tolerance, float(np.sqrt(skin.face_areas().sum() / MOST_SAMPLES)))
        samples = sample_outside(skin, np.array([spacing]))
        spheres, owners = fit_spheres(samples, np.arange(len(samples.points)), tolerance, spans[1], MOST_BALLS)
        # In a thin wall a ball can slip out between the samples, and its centre would then be in whatever bears it.
        planes = ConvexHull(self.hull.vertices, qhull_options="QJ").equations
        inset = min(INSET, spans[0] / 2)
        heights = spheres[:, :3] @ planes[:, :3].T + planes[:, 3] + inset
        is_outside = heights.max(axis=1) > 0
        spheres[:, :3] -= np.maximum(heights.max(axis=1), 0)[:, None] * planes[heights.argmax(axis=1), :3]
        spheres[is_outside, 3] = 0
        np.maximum.at(spheres[:, 3], owners, length(samples.points - spheres[owners, :3]))
        spheres[:, 4] = queries.nearest(samples.tree, spheres[:, :3], spans[2]).distance
        return spheres, samples.points, owners

    @cached_property
    def spanning_segments(self) -> Floats:
        """Return the (n, 2, 3) ends of the edges of a minimum spanning tree over the spheres' centres."""
        centres = self.shapes[0][:, :3]
        return centres[np.column_stack(minimum_spanning_tree(cdist(centres, centres)).nonzero())]

    @cached_property
    def points(self) -> Floats:
        """Return (n, 3) samples of the real surface, including its hollows, followed by the hull's vertices."""
        return np.vstack([self.sampled(SURFACE_POINTS), self.hull.vertices])

    @cached_property
    def areas(self) -> Floats:
        """Return the area of each face in square metres."""
        triangles = self.mesh.vertices[self.mesh.faces]
        return length(rotations.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))) / 2

    def sampled(self, count: int) -> Floats:
        """Return (count, 3) points that are spread evenly over the surface, always the same ones."""
        cumulative = self.areas.cumsum()
        faces = self.mesh.faces[np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])]
        return np.einsum("nk,nkd->nd", np.random.default_rng(0).dirichlet([1, 1, 1], count), self.mesh.vertices[faces])

    def base(self, frames: Floats) -> Floats:
        """Return the middle of the bottom of the solid's bounding box in the world, at (..., 3, 4) frames."""
        corners = self.corners @ rotations.transposed(frames[..., :3])
        low, high = corners.min(axis=-2), corners.max(axis=-2)
        return frames[..., 3] + low + (high - low) * (0.5, 0.5, 0)

    @cached_property
    def radius(self) -> float:
        """Return the distance from the centre to the furthest corner."""
        return float(length(self.corners - self.centre).max())

    @cached_property
    def _tetrahedra(self) -> tuple[Floats, Floats]:
        """Return the volumes and the centroids of the tetrahedra that join the hull's faces to a point inside it."""
        apex = self.hull.vertices.mean(axis=0)
        triangles = self.hull.vertices[self.hull.faces] - apex
        return np.abs(np.linalg.det(triangles)) / 6, apex + triangles.sum(axis=1) / 4
