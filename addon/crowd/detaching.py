"""Keep the user's objects where they are, and in their pose, when the objects that they follow are deleted."""

from typing import Any

import bpy
from bpy.types import Collection, Object
from mathutils import Matrix

from ..animation import curves, timeline
from . import copies

POSED_MESSAGE = "'{}' was skinned to '{}', and has been left in the pose that it had on this frame."
ANCHORED_MESSAGE = "'{}' followed '{}', and now follows the empty '{}', which stands where that was."


def detach_from(deleted: set[Object], crowd: Collection) -> list[str]:
    """Free every other local object from some that are about to be deleted, and return messages.

    Any *anchor*, which is an empty that stands in for a deleted object, is put into the crowd's collection.
    """
    bpy.context.view_layer.update()
    others = [obj for obj in bpy.data.objects if obj not in deleted and not obj.library]
    messages = []
    for obj in others:  # before anything has moved
        messages += _keep_pose(obj, deleted)
    anchors: dict[tuple[Object, str], Object] = {}
    for obj in others:
        messages += _keep_place(obj, deleted, anchors, crowd)
    return messages


def _keep_pose(obj: Object, deleted: set[Object]) -> list[str]:
    """Give a mesh that a deleted armature skins a copy of its data, with the modifiers up to that one applied."""
    modifiers: list[Any] = list(obj.modifiers)
    skinning = [index for index, m in enumerate(modifiers) if m.type == "ARMATURE" and m.object in deleted]
    if obj.type != "MESH" or not skinning or bpy.context.view_layer.objects.get(obj.name) != obj:
        return []
    applied = modifiers[: skinning[-1] + 1]
    later = [modifier for modifier in modifiers[skinning[-1] + 1 :] if modifier.show_viewport]
    message = POSED_MESSAGE.format(obj.name, applied[-1].object.name)
    was_hidden = obj.hide_viewport
    obj.hide_viewport = False
    for modifier in later:
        modifier.show_viewport = False
    graph = bpy.context.evaluated_depsgraph_get()
    obj.data = bpy.data.meshes.new_from_object(obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
    obj.hide_viewport = was_hidden
    for modifier in later:
        modifier.show_viewport = True
    for modifier in applied:
        if modifier.show_viewport:
            obj.modifiers.remove(modifier)
    return [message]


def _keep_place(
    obj: Object, deleted: set[Object], anchors: dict[tuple[Object, str], Object], crowd: Collection
) -> list[str]:
    """Free an object from deleted parents and targets. Where keys or constraints count on one, an anchor stands in.

    `anchors` has those made so far, by the object that each replaces and by which place on that object is meant.
    """
    messages = []

    def anchor_for(old: Object, place: str, matrix: Matrix) -> Object:
        if (old, place) not in anchors:
            anchors[old, place] = bpy.data.objects.new(f"{obj.name} Anchor", None)
            anchors[old, place].matrix_world = matrix
            crowd.objects.link(anchors[old, place])
        messages.append(ANCHORED_MESSAGE.format(obj.name, old.name, anchors[old, place].name))
        return anchors[old, place]

    if obj.parent in deleted:
        space = _parent_space(obj)
        playing = [*curves.all_curves(obj), *(obj.animation_data.drivers if obj.animation_data else ())]
        is_keyed = any(curve.data_path.removeprefix("delta_") in timeline.TRANSFORM for curve in playing)
        inverse = obj.matrix_parent_inverse.copy()
        matrix = space @ inverse @ obj.matrix_basis
        is_sheared = not matrix.to_3x3().normalized().is_orthogonal_axis_vectors
        if is_keyed or is_sheared:  # an object's own transform cannot hold a shear, but a parent inverse can
            location, rotation, scale = space.decompose()
            unsheared = Matrix.LocRotScale(location[:], rotation, scale[:])
            obj.parent = anchor_for(obj.parent, f"parent of {obj.name}", unsheared)
            obj.parent_type = "OBJECT"
            obj.matrix_parent_inverse = unsheared.inverted_safe() @ space @ inverse
        else:
            obj.parent, obj.matrix_basis = None, matrix

    owners: list[Any] = [obj, *(obj.pose.bones if obj.pose else ())]
    for constraint in (constraint for owner in owners for constraint in owner.constraints):
        if (target := getattr(constraint, "target", None)) in deleted and hasattr(constraint, "subtarget"):
            bone = target.pose and target.pose.bones.get(constraint.subtarget)
            along = getattr(constraint, "head_tail", 0.0)
            matrix = target.matrix_world.copy()
            if bone:
                matrix = matrix @ Matrix.Translation(along * (bone.tail - bone.head)) @ bone.matrix
            constraint.target = anchor_for(target, f"{constraint.subtarget} {along}", matrix)
            constraint.subtarget = ""

    # An Armature constraint cannot follow an empty, so it is switched off.
    armature_constraints: list[Any] = [constraint for constraint in obj.constraints if constraint.type == "ARMATURE"]
    if any(link.target in deleted for constraint in armature_constraints for link in constraint.targets):
        for constraint in armature_constraints:
            constraint.enabled = False
        obj.matrix_world = obj.matrix_world.copy()  # which makes the constrained place the object's own
    return list(dict.fromkeys(messages))


def _parent_space(obj: Object) -> Matrix:
    """Return the world matrix that an object's parent gives it, before its parent inverse."""
    if obj.parent_type == "BONE" and (bone := obj.parent.pose.bones.get(obj.parent_bone)):
        return obj.parent.matrix_world @ copies.bone_space(bone.bone, bone.matrix)
    if obj.parent_type in ("OBJECT", "ARMATURE"):
        return obj.parent.matrix_world.copy()
    return obj.matrix_world @ (obj.matrix_parent_inverse @ obj.matrix_basis).inverted_safe()
