"""Read one mesh of a character's skin with its weights. Bones are given as columns of the table of weights."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import ArmatureModifier, Depsgraph, MeshVertex, Object
from scipy.sparse import csr_matrix, diags, vstack
from scipy.spatial import cKDTree

from ...planners.arrays import Floats, Ints
from ...planners.geometry import rotations
from ...planners.geometry.world import Mesh
from ...planners.repeatable import log2
from ..stored import followers
from ..stored.lookup import cage_of, deformer, skin_armature
from .meshes import MeshReader
from .vertex_marks import read_marks

WEIGHT_CHECKS = 500  # vertices per mesh whose weights are compared; reading all is too slow for every request (tuned)
LEAST_WEIGHT = 1e-4  # Blender does not deform a vertex whose weights add up to no more than this
SIGNIFICANT_BITS = 13.3  # to which a matrix is rounded, which is four decimal digits
ALONG_ENVELOPE = np.linspace(0.05, 0.95, 10)  # the shares of a bone's length at which its envelope is sampled


class Envelopes(NamedTuple):
    """Some points along the bones that deform a mesh by their envelopes."""

    vertices: Floats  # (n, 3), in the armature's space
    columns: Ints  # (n,): the bone of each

    def fingerprint(self) -> Hashable:
        return self.vertices.tobytes(), self.columns.tobytes()

    def weights(self, bones: int) -> tuple[csr_matrix, bool]:
        """Return what `SkinPiece.weights` does."""
        count = len(self.columns)
        return csr_matrix((np.ones(count), (np.arange(count), self.columns)), (count, bones)), False


@dataclass(frozen=True, eq=False)
class SkinPiece:
    """One evaluated mesh of a character's skin."""

    data: bpy.types.Mesh
    mesh: Mesh
    matrix: Floats  # into the armature's space
    columns: tuple[int, ...]  # for each vertex group, its bone or -1
    anchor: int | None  # the bone that its whole object follows, if any
    marks: Ints  # the `SkinMark` of each vertex
    donor: "SkinPiece | Envelopes | None"  # what deforms the vertices that have no weights, such as a cage

    @property
    def vertices(self) -> Floats:
        """The (vertices, 3) places in the armature's space."""
        return rotations.transform(self.matrix, self.mesh.vertices)

    def fingerprint(self) -> Hashable:
        """Return a value that changes with the piece's shape, its place and a sample of its weights."""
        vertices = self.data.vertices
        checked = [vertices[i] for i in range(0, len(vertices), max(1, len(vertices) // WEIGHT_CHECKS))]
        weights, marks = hash(tuple(self._weight_rows(checked))), hash(self.marks.tobytes())
        donor = self.donor and self.donor.fingerprint()
        return self.mesh.checksum, self.matrix.tobytes(), self.anchor, weights, marks, donor

    def weights(self, bones: int) -> tuple[csr_matrix, bool]:
        """Return the (vertices, bones) table of weights, whose rows sum to 1, and whether no bone moves some face.

        A vertex without weights takes those of the donor's nearest vertex, or else the anchor or the first bone.
        """
        count = len(self.mesh.vertices)
        rows, columns, values = np.array(self._weight_rows(self.data.vertices)).reshape(-1, 3).T
        unweighted = np.flatnonzero(np.bincount(rows.astype(int), values, count) <= LEAST_WEIGHT)
        rows = np.append(rows, unweighted).astype(int)
        columns = np.append(columns, np.full(len(unweighted), self.anchor or 0)).astype(int)
        table = csr_matrix((np.append(values, np.ones(len(unweighted))), (rows, columns)), (count, bones))
        table = diags(1 / np.asarray(table.sum(axis=1)).ravel()) @ table
        if not self.donor:
            return table, self.anchor is None and bool(np.isin(self.mesh.faces, unweighted).any())
        sources = np.arange(count)
        nearest = cKDTree(np.nan_to_num(self.donor.vertices)).query(np.nan_to_num(self.vertices[unweighted]))[1]
        sources[unweighted] = count + nearest
        return vstack([table, self.donor.weights(bones)[0]]).tocsr()[sources], False

    def _weight_rows(self, vertices: Iterable[MeshVertex]) -> list[tuple[int, int, float]]:
        """Return the vertex, the bone and the weight for each weight that some vertices have."""
        columns = self.columns
        return [
            (v.index, columns[g.group], g.weight)
            for v in (vertices if columns else ())
            for g in v.groups
            if g.group < len(columns) and columns[g.group] >= 0
        ]


class PieceReader(NamedTuple):
    """What is needed to read the pieces of one character, whose armature is in its rest position."""

    armature: Object
    column_of: Mapping[str, int]  # by the name of a bone
    graph: Depsgraph
    meshes: MeshReader

    def read(self, obj: Object, bone: str, is_cage: bool = False) -> SkinPiece | None:
        """Return a mesh object as a piece, or None if it has no faces. It is attached to `bone` if that is named."""
        shown: Any = obj.evaluated_get(self.graph)
        if not len(shown.data.polygons):
            return None
        inward = np.linalg.inv(np.array(self.armature.evaluated_get(self.graph).matrix_world, float))
        moving, cage = self._deforming(obj), None if is_cage else cage_of(obj)
        return SkinPiece(
            shown.data,
            self.meshes.mesh(shown.data),
            without_noise(inward @ np.array(shown.matrix_world, float)),
            tuple(moving.get(group.name, -1) for group in (shown.vertex_groups if moving else ())),
            self.column_of.get(bone, 0) if bone else None,
            read_marks(self.armature, shown, bone),
            self.read(cage, bone, True) if cage and deformer(cage) == self.armature else self._envelopes(obj, moving),
        )

    def _deforming(self, obj: Object) -> dict[str, int]:
        """Return the column of each bone that may deform an object, by its name. It may be a follower's bone."""
        own = skin_armature(obj)
        if own is None or deformer(obj) != self.armature:
            return {}
        names = {bone.name: bone.name for bone in own.data.bones if bone.use_deform}
        if own != self.armature:
            names = {name: leading for name, leading in followers.leading_bones(own).items() if name in names}
        return {name: self.column_of[leading] for name, leading in names.items() if leading in self.column_of}

    def _envelopes(self, obj: Object, deforming: Mapping[str, int]) -> Envelopes | None:
        """Return the envelopes of some deforming bones, if an object is deformed by those."""
        skinning = (m for m in obj.modifiers if isinstance(m, ArmatureModifier) and m.object == self.armature)
        if not (deforming and any(modifier.use_bone_envelopes for modifier in skinning)):
            return None
        bones = [self.armature.data.bones[name] for name in deforming]
        heads, tails = (
            np.array([getattr(bone, end) for bone in bones])[:, None] for end in ("head_local", "tail_local")
        )
        points = heads + ALONG_ENVELOPE[:, None] * (tails - heads)
        return Envelopes(points.reshape(-1, 3), np.repeat(list(deforming.values()), len(ALONG_ENVELOPE)))


def without_noise(matrix: Floats) -> Floats:
    """Return a (4, 4) matrix rounded so that it stays the same wherever the character or the prop has been moved."""
    step = 2.0 ** np.round(log2(np.abs(matrix[:3, :3]).max() + 1e-30) - SIGNIFICANT_BITS)
    return np.round(matrix / step) * step + 0.0
