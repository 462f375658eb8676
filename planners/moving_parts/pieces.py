"""Cut a scene's objects into their connected pieces, and probe what lies round some of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ..arrays import Floats, Ints
from ..geometry import queries
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import Mesh, overlap
from .articulation import Articulation
from .shapes import OrientedBox

WELD = 1e-4  # metres within which two vertices are the same (tuned)
MOST_WELDED = 200_000  # triangles; a denser mesh is cut only where its faces share no vertices (tuned)
AROUND = 1.3  # metres round a candidate, within which its surroundings are probed (tuned)


@dataclass(frozen=True, eq=False)
class SceneObject:
    """One object as recognition sees it, with what the file says about how it moves."""

    name: str
    mesh: Mesh  # in the world
    may_move: bool = True
    may_split: bool = True  # whether some of its pieces may move without the others
    pivots: Sequence[Floats] = ()  # points that may be on its hinge: its origin, and the heads of its bones
    stated: Articulation | None = None  # by a constraint or by keys


def islands_of(mesh: Mesh) -> Ints:
    """Return for each face the number of its connected piece.

    Exporters split vertices along sharp edges, so two faces are also joined by an edge that only they have. A leaf that
    merely touches its frame has an edge of four faces there, and stays apart.
    """
    faces, count = mesh.faces.astype(np.int64), len(mesh.vertices)
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    if len(faces) < MOST_WELDED:
        welded = np.unique(np.rint(mesh.vertices / WELD) + 0.0, axis=0, return_inverse=True)[1].ravel().astype(np.int64)
        edges = np.minimum(welded[starts], welded[ends]) * count + np.maximum(welded[starts], welded[ends])
        order = np.argsort(edges, kind="stable")
        _, firsts, uses = np.unique(edges[order], return_index=True, return_counts=True)
        first, second = (starts[order[firsts[uses == 2] + step]] for step in (0, 1))
        starts, ends = np.concatenate([starts, first]), np.concatenate([ends, second])
    labels = connected_components(coo_matrix((np.ones(len(starts)), (starts, ends)), (count, count)), False)[1]
    return np.asarray(np.unique(labels[faces[:, 0]], return_inverse=True)[1], np.int64)


class ScenePieces:
    """The connected pieces of some objects, as parallel arrays."""

    def __init__(self, objects: Sequence[SceneObject]) -> None:
        self.objects = objects
        labels = [islands_of(one.mesh) if one.may_split else np.zeros(len(one.mesh.faces), np.int64) for one in objects]
        orders = [np.argsort(own, kind="stable") for own in labels]
        counts = [np.bincount(own) for own in labels]
        self.owners: Ints = np.repeat(np.arange(len(objects)), [len(own) for own in counts])
        self._counts: Ints = np.concatenate(counts)
        self._firsts: Ints = self._counts.cumsum() - self._counts
        self._faces: Ints = np.concatenate(orders)  # each triangle's index in its own object
        parts = [one.mesh.vertices[one.mesh.faces[order]] for one, order in zip(objects, orders, strict=True)]
        self._triangles: Floats = np.concatenate(parts)
        corners = self._triangles.reshape(-1, 3)
        self.bounds: Floats = np.stack([f.reduceat(corners, 3 * self._firsts) for f in (np.minimum, np.maximum)], 1)

    def of_object(self, owner: int) -> Ints:
        """Return the pieces of one object."""
        return np.arange(*np.searchsorted(self.owners, [owner, owner + 1]))

    def triangles(self, pieces: Sequence[int] | Ints) -> Floats:
        """Return the (n, 3, 3) triangles of some pieces."""
        return self._triangles[self._rows(pieces)]

    def faces(self, pieces: Sequence[int] | Ints) -> Ints:
        """Return the indices that the triangles of some pieces have in their objects."""
        return self._faces[self._rows(pieces)]

    def box(self, pieces: Sequence[int] | Ints, margin: float = 0.0) -> Floats:
        """Return the (2, 3) box round some pieces, widened by some metres."""
        own = self.bounds[np.asarray(pieces)]
        return np.array([own[:, 0].min(axis=0) - margin, own[:, 1].max(axis=0) + margin])

    def within(self, box: Floats) -> Ints:
        """Return the pieces that lie wholly in a (2, 3) box."""
        return np.flatnonzero(((self.bounds[:, 0] >= box[0]) & (self.bounds[:, 1] <= box[1])).all(axis=1))

    def around(self, pieces: Sequence[int] | Ints) -> "Surroundings":
        """Return all that lies near some pieces."""
        region = self.box(pieces, AROUND)
        near = np.setdiff1d(np.flatnonzero(overlap(self.bounds, region)), pieces)
        triangles = self.triangles(near)
        is_near = overlap(np.stack([triangles.min(axis=1), triangles.max(axis=1)], axis=1), region)
        return Surroundings(triangles[is_near], np.repeat(near, self._counts[near])[is_near])

    def _rows(self, pieces: Sequence[int] | Ints) -> Ints:
        counts, firsts = (column[np.asarray(pieces, np.int64)] for column in (self._counts, self._firsts))
        return np.asarray(np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum()))


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The triangles near a candidate, each with the number of its piece."""

    triangles: Floats
    pieces: Ints

    @cached_property
    def tree(self) -> TriangleTree:
        return build_tree(self.triangles, self.pieces)

    def without(self, pieces: Sequence[int] | Ints) -> "Surroundings":
        """Return these surroundings less some pieces."""
        is_kept = ~np.isin(self.pieces, pieces)
        return self if is_kept.all() else Surroundings(self.triangles[is_kept], self.pieces[is_kept])

    def free(self, starts: Floats, directions: Floats, reach: float) -> Floats:
        """Return the metres that rays go before they meet anything. That is infinite beyond `reach`."""
        hits = queries.first_crossing(self.tree, starts, starts + reach * directions)
        return np.where(hits.found, hits.distance, np.inf).reshape(np.broadcast(starts, directions).shape[:-1])


@dataclass(frozen=True, eq=False)
class FoundPart:
    """A moving part that has been recognised."""

    pieces: tuple[int, ...]  # the first is its largest
    articulation: Articulation
    front: OrientedBox  # the leaf, or a drawer's front, as it stands. Its last axis points to where it opens
    is_passage: bool = False  # whether people walk through it
