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

HOLLOW = 0.06  # metres: a shape with no deeper hollow than this collides as its convex hull
GIVE = 0.035  # by which its spheres may stick out, as a share of its middle dimension
LEAST_GIVE, MOST_GIVE = 0.002, 0.012  # metres
INSET = 0.001  # metres by which the centres of its spheres lie inside its hull, at least
MOST_BALLS, POINTS = 160, 1200
COARSE = 400  # directions in which the vertices of a large hull are picked


@dataclass(frozen=True, eq=False)
class Solid:
    """In metres. Its triangles need not be closed or consistently wound."""

    mesh: Mesh

    @cached_property
    def tree(self) -> TriangleTree:
        return build_tree(self.mesh.vertices[self.mesh.faces])

    @cached_property
    def corners(self) -> Floats:
        """The vertices of its convex hull, which decide its bounds however it is turned."""
        used = self.mesh.vertices[np.unique(self.mesh.faces)]
        used = np.vstack([used, used[:1].repeat(4, axis=0)])
        return used[ConvexHull(used, qhull_options="QJ").vertices]

    @cached_property
    def hull(self) -> Mesh:
        """With a few hundred vertices at most."""
        ways = np.vstack([np.eye(3), -np.eye(3), np.random.default_rng(0).normal(size=(COARSE, 3))])
        scaled = self.corners / np.maximum(np.ptp(self.corners, axis=0), 1e-6)
        picked = self.corners[np.unique((scaled @ ways.T).argmax(axis=0))]
        picked = picked if len(self.corners) > COARSE and len(picked) > 3 else self.corners
        return Mesh(picked, ConvexHull(picked, qhull_options="QJ").simplices)

    @property
    def volume(self) -> float:
        """Of its hull."""
        return float(self._cones[0].sum())

    @cached_property
    def centre(self) -> Floats:
        """Of its hull's volume, which stands for its centre of mass."""
        volumes, centres = self._cones
        return np.average(centres, axis=0, weights=volumes + 1e-18)

    @cached_property
    def shapes(self) -> tuple[Floats, Floats, Ints]:
        """(n, 5) spheres, samples of its surface, and the sphere of each sample.

        With their first radii the spheres contain the surface, and with their second they lie inside it.
        """
        middles = self.hull.vertices[self.hull.faces].mean(axis=1)
        mesh = self.mesh if (~queries.nearest(self.tree, middles, HOLLOW).found).any() else self.hull
        spans = np.sort(np.ptp(self.corners, axis=0))
        give = float(np.clip(GIVE * spans[1], LEAST_GIVE, MOST_GIVE))
        skin = Skin(mesh.vertices, mesh.faces, csr_matrix(np.ones((len(mesh.vertices), 1))))
        spacing = max(1.3 * give, float(np.sqrt(skin.face_areas().sum() / 2500)))
        samples = sample_outside(skin, np.array([spacing]))
        spheres, owners = fit_spheres(samples, np.arange(len(samples.points)), give, spans[1], MOST_BALLS)
        # In a thin wall a ball can slip out between the samples, and its centre would then be in whatever bears it.
        planes, inset = ConvexHull(self.hull.vertices, qhull_options="QJ").equations, min(INSET, spans[0] / 2)
        heights = spheres[:, :3] @ planes[:, :3].T + planes[:, 3] + inset
        is_astray = heights.max(axis=1) > 0
        spheres[:, :3] -= np.maximum(heights.max(axis=1), 0)[:, None] * planes[heights.argmax(axis=1), :3]
        spheres[is_astray, 3] = 0
        np.maximum.at(spheres[:, 3], owners, length(samples.points - spheres[owners, :3]))
        spheres[:, 4] = queries.nearest(samples.tree, spheres[:, :3], spans[2]).distance
        return spheres, samples.points, owners

    @cached_property
    def struts(self) -> Floats:
        """Return the (n, 2, 3) ends of the shortest lines that join the centres of all its spheres."""
        centres = self.shapes[0][:, :3]
        return centres[np.column_stack(minimum_spanning_tree(cdist(centres, centres)).nonzero())]

    @cached_property
    def points(self) -> Floats:
        """Samples of its own surface, hollows and all."""
        rng, triangles = np.random.default_rng(0), self.mesh.vertices[self.mesh.faces]
        marks = length(rotations.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))).cumsum()
        picked = triangles[np.searchsorted(marks, (np.arange(POINTS) + 0.5) / POINTS * marks[-1])]
        return np.vstack([np.einsum("nk,nkd->nd", rng.dirichlet([1, 1, 1], POINTS), picked), self.hull.vertices])

    def base(self, frames: Floats) -> Floats:
        """The bottom centre of its bounds in the world, at (..., 3, 4) frames."""
        corners = self.corners @ rotations.transposed(frames[..., :3])
        low, high = corners.min(axis=-2), corners.max(axis=-2)
        return frames[..., 3] + low + (high - low) * (0.5, 0.5, 0)

    @cached_property
    def radius(self) -> float:
        return float(length(self.corners - self.centre).max())

    @cached_property
    def _cones(self) -> tuple[Floats, Floats]:
        apex = self.hull.vertices.mean(axis=0)
        triangles = self.hull.vertices[self.hull.faces] - apex
        return np.abs(np.linalg.det(triangles)) / 6, apex + triangles.sum(axis=1) / 4
