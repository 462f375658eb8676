"""Find the objects that are attached to a character, and read its skin from them in the rest pose."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, MeshDeformModifier, MeshVertex, Object
from scipy.sparse import csr_matrix, diags, vstack
from scipy.spatial import cKDTree

from ...planners.arrays import Floats, Ints
from ...planners.body.skin import Skin
from ...planners.geometry import rotations
from ...planners.geometry.world import Mesh
from ...planners.repeatable import log2
from ..stored import followers
from ..stored.lookup import bad, cage_of, deformer, skin_armature
from .meshes import MeshReader
from .vertex_marks import read_marks

WEIGHT_CHECKS = 500  # vertices per mesh whose weights are compared; reading all is too slow for every request (tuned)
FOLLOWING = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE")  # the constraints that attach their owner
LEAST_INFLUENCE = 0.5  # such a constraint needs more influence than this to count (tuned)
REMEMBERED = 32  # skins, and things made from them, that are kept from one request to the next (tuned)
SIGNIFICANT_BITS = 13.3  # to which a matrix is rounded, which is four decimal digits

_reader = MeshReader()
_skins: dict[Hashable, Skin | None] = {}  # by their content, with the most recently used last


def attachments(armature: Object) -> dict[Object, str]:
    """Return every object that moves with an armature, each with the name of the bone that it is attached to.

    The name is empty for an object that is only skinned to the armature, or that follows the armature's object.
    """

    others = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != armature)
    leading = {obj: followers.leading_bones(obj) for obj in others if followers.leader_of(obj) == armature}

    def bone_of(obj: Any, name: str) -> str:
        return name if obj == armature else leading[obj].get(name, "")

    def anchor(obj: Object, seen: tuple[Object, ...] = ()) -> str | None:
        if obj in seen or obj == armature:
            return None
        if deformer(obj) == armature or obj in leading:
            return str(obj.parent_bone) if obj.parent == armature and obj.parent_type == "BONE" else ""
        for constraint in obj.constraints:
            if _follows(constraint):
                links: Any = getattr(constraint, "targets", [constraint])  # an Armature constraint has several
                for link in links:
                    if link.target == armature or link.target in leading:
                        return bone_of(link.target, link.subtarget)
                    if link.target and (bone := anchor(link.target, (*seen, obj))):  # such as a socket in a hand
                        return bone
        if obj.parent == armature or obj.parent in leading:
            return bone_of(obj.parent, obj.parent_bone) if obj.parent_type == "BONE" else ""
        return anchor(obj.parent, (*seen, obj)) if obj.parent else None

    return {obj: bone for obj in bpy.context.scene.objects if (bone := anchor(obj)) is not None}


def _follows(constraint: Any) -> bool:
    """Tell whether a constraint takes its owner wherever its target goes."""
    if constraint.type == "COPY_LOCATION":  # one that copies an armature's own place does not go with the body
        is_on_object = constraint.target and constraint.target.type == "ARMATURE" and not constraint.subtarget
        if is_on_object or not (constraint.use_x and constraint.use_y and constraint.use_z):
            return False
    return bool(constraint.type in FOLLOWING and constraint.enabled and constraint.influence > LEAST_INFLUENCE)


@contextmanager
def _in_rest_position(armature: Any) -> Iterator[Depsgraph]:
    """Show an armature object in its rest position for the length of a block, and provide the evaluated scene."""
    before, armature.data.pose_position = armature.data.pose_position, "REST"
    try:
        yield bpy.context.evaluated_depsgraph_get()
    finally:
        armature.data.pose_position = before
        bpy.context.view_layer.update()


@dataclass(frozen=True, eq=False)
class _SkinPiece:
    """One evaluated mesh of a character's skin. Bones are given as columns of the table of weights."""

    data: bpy.types.Mesh
    mesh: Mesh
    matrix: Floats  # into the armature's space
    columns: tuple[int, ...]  # for each vertex group, its bone or -1
    anchor: int  # the bone for the vertices that have no weights
    marks: Ints  # the `SkinMark` of each vertex
    cage: "_SkinPiece | None"  # the mesh that deforms it, whose weights its unweighted vertices take instead
    is_on_bone: bool  # whether its whole object follows a bone

    @property
    def vertices(self) -> Floats:
        """The (vertices, 3) places in the armature's space."""
        return rotations.transform(self.matrix, self.mesh.vertices)

    def weight_rows(self, vertices: Iterable[MeshVertex]) -> list[tuple[int, int, float]]:
        """Return the vertex, the bone and the weight for each weight that some vertices have."""
        columns = self.columns
        return [
            (v.index, columns[g.group], g.weight)
            for v in (vertices if columns else ())
            for g in v.groups
            if g.group < len(columns) and columns[g.group] >= 0
        ]

    def fingerprint(self) -> Hashable:
        """Return a value that changes with the piece's shape, its place and a sample of its weights."""
        vertices = self.data.vertices
        checked = [vertices[i] for i in range(0, len(vertices), max(1, len(vertices) // WEIGHT_CHECKS))]
        weights, marks = hash(tuple(self.weight_rows(checked))), hash(self.marks.tobytes())
        return (
            self.mesh.checksum,
            self.matrix.tobytes(),
            self.anchor,
            self.is_on_bone,
            weights,
            marks,
            self.cage and self.cage.fingerprint(),
        )

    def weights(self, bones: int) -> tuple[csr_matrix, bool]:
        """Return the (vertices, bones) table of weights, whose rows sum to 1, and whether no bone moves some face."""
        count = len(self.mesh.vertices)
        rows, columns, values = np.array(self.weight_rows(self.data.vertices)).reshape(-1, 3).T
        unweighted = np.flatnonzero(np.bincount(rows.astype(int), values, count) <= 0)
        rows = np.append(rows, unweighted).astype(int)
        columns = np.append(columns, np.full(len(unweighted), self.anchor)).astype(int)
        table = csr_matrix((np.append(values, np.ones(len(unweighted))), (rows, columns)), (count, bones))
        table = diags(1 / np.asarray(table.sum(axis=1)).ravel()) @ table
        if not self.cage:
            return table, not self.is_on_bone and bool(np.isin(self.mesh.faces, unweighted).any())
        sources = np.arange(count)
        nearest = cKDTree(np.nan_to_num(self.cage.vertices)).query(np.nan_to_num(self.vertices[unweighted]))[1]
        sources[unweighted] = count + nearest
        return vstack([table, self.cage.weights(bones)[0]]).tocsr()[sources], False


def read_skin(armature: Object, column_of: Mapping[str, int], bones: int, only: Object | None = None) -> Skin | None:
    """Return a character's visible meshes as one skin in the armature's space, or None if no bone moves any.

    `column_of` gives each bone's column among the `bones` columns of weights. With `only`, just that object is read. An
    unchanged skin gives the same object each time, so it can be the key of a cache.
    """
    worn = {only: ""} if only else attachments(armature)
    tools = helpers(armature, worn)
    worn = {obj: bone for obj, bone in worn.items() if obj.type == "MESH" and obj.visible_get() and obj not in tools}
    if not any(deformer(obj) == armature or bone for obj, bone in worn.items()):
        return None
    if edited := next((obj for obj in worn if obj.mode == "EDIT"), None):
        raise bad(f"'{edited.name}' is part of the character and is in Edit Mode. Switch to Object or Pose Mode.")
    _reader.begin()
    with _in_rest_position(armature) as graph:
        inward = np.linalg.inv(np.array(armature.evaluated_get(graph).matrix_world, float))

        def read_piece(obj: Object, bone: str, cage: Object | None) -> _SkinPiece | None:
            shown: Any = obj.evaluated_get(graph)
            if not len(shown.data.polygons):
                return None
            moving = _moving_bones(obj, armature)
            columns = tuple(column_of.get(moving[g.name], -1) if g.name in moving else -1 for g in shown.vertex_groups)
            return _SkinPiece(
                shown.data,
                _reader.mesh(shown.data),
                without_noise(inward @ np.array(shown.matrix_world, float)),
                columns if moving else (),
                column_of.get(bone, 0),
                read_marks(armature, shown, bone),
                read_piece(cage, bone, None) if cage and deformer(cage) == armature else None,
                bool(bone),
            )

        pieces = [piece for obj, bone in worn.items() if (piece := read_piece(obj, bone, cage_of(obj)))]
        key = bones, *(piece.fingerprint() for piece in pieces)
        _skins[key] = _skins.pop(key) if key in _skins else _joined(pieces, bones)
    while len(_skins) > REMEMBERED:
        del _skins[next(iter(_skins))]
    return _skins[key]


def helpers(armature: Object, parts: Iterable[Object]) -> set[Object]:
    """Return the meshes that serve a rig and are not seen: its bones' shapes, and the cages of some parts."""
    shapes = (bone.custom_shape for bone in armature.pose.bones)
    cages = (m.object for part in parts for m in part.modifiers if isinstance(m, MeshDeformModifier))
    return {obj for obj in (*shapes, *cages) if obj and obj.type == "MESH"}


def _moving_bones(obj: Object, armature: Object) -> dict[str, str]:
    """Return the armature's bone that moves each vertex group by which an object may be deformed, by their names."""
    own = skin_armature(obj)
    if own is None or deformer(obj) != armature:
        return {}
    deforming = [bone.name for bone in own.data.bones if bone.use_deform]
    if own == armature:
        return dict(zip(deforming, deforming, strict=True))
    leading = followers.leading_bones(own)
    return {name: leading[name] for name in deforming if name in leading}


def without_noise(matrix: Floats) -> Floats:
    """Return a (4, 4) matrix rounded so that it stays the same wherever the character or the prop has been moved."""
    step = 2.0 ** np.round(log2(np.abs(matrix[:3, :3]).max() + 1e-30) - SIGNIFICANT_BITS)
    return np.round(matrix / step) * step + 0.0


def _joined(pieces: list[_SkinPiece], bones: int) -> Skin | None:
    """Return several pieces as one skin, without the faces at any vertex that is not a number."""
    if not pieces:
        return None
    firsts = np.cumsum([0, *(len(piece.mesh.vertices) for piece in pieces)])
    vertices = np.vstack([piece.vertices for piece in pieces])
    faces = np.vstack([piece.mesh.faces + first for piece, first in zip(pieces, firsts, strict=False)])
    faces = faces[np.isfinite(vertices).all(axis=1)[faces].all(axis=1)]
    weights, are_loose = zip(*(piece.weights(bones) for piece in pieces), strict=True)
    return Skin(
        np.nan_to_num(vertices, posinf=0, neginf=0),
        faces,
        vstack(weights).tocsr(),
        np.concatenate([piece.marks for piece in pieces]),
        any(are_loose),
    )
