"""Find the objects that are attached to a character, and read its skin from them in the rest pose."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, MeshDeformModifier, Object
from scipy.sparse import vstack

from ...planners.body.skin import Skin
from ..stored import followers, grips
from ..stored.lookup import bad, deformer, nearest_deformer
from .meshes import MeshReader
from .skin_pieces import PieceReader, SkinPiece

FOLLOWING = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE")  # the constraints that attach their owner
LEAST_INFLUENCE = 0.5  # such a constraint needs more influence than this to count (tuned)
REMEMBERED = 32  # skins, and things made from them, that are kept from one request to the next (tuned)

_reader = MeshReader()
_skins: dict[Hashable, Skin | None] = {}  # by their content, with the most recently used last


def attachments(armature: Object) -> dict[Object, str]:
    """Return every object that moves with an armature, each with the name of the bone that it is attached to.

    The name is empty for an object that is only skinned to the armature, or that follows the armature's object.
    """

    others = (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE" and obj != armature)
    leading = {obj: followers.leading_bones(obj) for obj in others if followers.leader_of(obj) == armature}
    deforming = {armature, *leading}

    def bone_of(obj: Any, name: str) -> str:
        return name if obj == armature else leading[obj].get(name, "")

    def anchor(obj: Object, seen: tuple[Object, ...] = ()) -> str | None:
        if obj in seen or obj == armature:
            return None
        if obj in leading or nearest_deformer(obj) in deforming:
            return str(obj.parent_bone) if obj.parent == armature and obj.parent_type == "BONE" else ""
        for constraint in grips.other_constraints(obj):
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
        reader = PieceReader(armature, column_of, graph, _reader)
        pieces = [piece for obj, bone in worn.items() if (piece := reader.read(obj, bone))]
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


def _joined(pieces: list[SkinPiece], bones: int) -> Skin | None:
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
