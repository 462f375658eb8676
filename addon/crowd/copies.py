"""Copy a character with its *parts*, which are all the objects that it wears. Copies share meshes and armature data."""

from collections.abc import Iterable, Iterator
from typing import Any

import bpy
from bpy.types import Bone, Object, bpy_struct
from mathutils import Matrix

from ..keying import takes
from ..scene import skins
from ..stored import followers, settings
from ..stored.roster import MADE_BY_CROWD, NUMBER
from . import hiding


def duplicate(obj: Object) -> Object:
    """Return a copy of an object that shares its data, and is in no collection."""
    copy = obj.copy()
    assert copy is not None
    return copy


def copy_at_rest(armature: Object) -> tuple[Object, list[Object]]:
    """Return a copy of an armature in its rest pose, and copies of its parts that are shown.

    They have no animation but their drivers, and are in no scene.
    """
    attached = skins.attachments(armature)
    worn = [part for part in attached if part.type not in ("ARMATURE", "CAMERA")]
    # If all the meshes are hidden, the user has only put the character away, and has not taken any part off.
    is_shown = any(part.type == "MESH" and part.visible_get() for part in worn)
    is_rendered = any(part.type == "MESH" and not part.hide_render for part in worn)
    worn = [
        part
        for part in worn
        if part.type == "EMPTY" or not ((is_rendered and part.hide_render) or (is_shown and part.hide_get()))
    ]
    worn += [part for part in attached if part.type == "ARMATURE" and followers.leader_of(part) == armature]
    copy = duplicate(armature)
    parts = copy_parts(copy, armature, worn)
    copy.parent, copy.matrix_parent_inverse = None, Matrix()
    copy.constraints.clear()
    copy.matrix_basis = armature.matrix_world
    for bone in copy.pose.bones:
        bone.matrix_basis = Matrix()
    for obj in (copy, *parts):
        if animation := obj.animation_data:
            animation.action = None
            for track in list(animation.nla_tracks):
                animation.nla_tracks.remove(track)
            takes.assign(animation, None, "", takes.PLAYBACK)
            if not animation.drivers:
                obj.animation_data_clear()
        obj.hide_viewport = obj.hide_render = obj.hide_select = obj.use_fake_user = False
        obj.pop(NUMBER, None)
        obj.pop(hiding.HIDING_FRAMES, None)
        obj.asset_clear()
        obj[MADE_BY_CROWD] = True
    settings.forget(copy)
    return copy, parts


def copy_parts(copy: Object, original: Object, parts: Iterable[Object]) -> list[Object]:
    """Return copies of an object's parts, which follow a `copy` of that object as the parts follow the `original`."""
    copy_of = {original: copy} | {part: duplicate(part) for part in parts}
    for old, new in copy_of.items():
        if old != original:
            if old.parent in copy_of:
                new.parent = copy_of[old.parent]
                new.parent_type, new.parent_bone = old.parent_type, old.parent_bone
                new.matrix_parent_inverse = old.matrix_parent_inverse
            elif not old.constraints:
                new.parent, new.parent_type, new.matrix_parent_inverse = copy, "OBJECT", Matrix()
                new.matrix_basis = original.matrix_world.inverted_safe() @ old.matrix_world
        for owner, name, target in _pointers(new, with_drivers=True):
            if target in copy_of:
                setattr(owner, name, copy_of[target])
    return list(copy_of.values())[1:]


def _pointers(obj: Object, *, with_drivers: bool) -> Iterator[tuple[bpy_struct, str, Object]]:
    """Yield each modifier, constraint or driver's target that points at an object, the property, and that object."""
    constraints = [*obj.constraints, *(c for bone in (obj.pose.bones if obj.pose else ()) for c in bone.constraints)]
    owners: list[Any] = [*obj.modifiers, *constraints]
    owners += [target for constraint in constraints for target in getattr(constraint, "targets", ())]
    for driver in obj.animation_data.drivers if obj.animation_data and with_drivers else ():
        owners += [target for variable in driver.driver.variables for target in variable.targets]
    for owner in owners:
        for item in owner.bl_rna.properties:
            if item.type == "POINTER" and not item.is_readonly:
                value = getattr(owner, item.identifier)
                if isinstance(value, Object):
                    yield owner, item.identifier, value


def parent_loose_parts(armature: Object, parts: list[Object], bone_name: str) -> None:
    """Parent to a bone the parts that follow only the armature's object, which stays where an agent starts.

    The armature must be in its rest pose. The parts keep their places and their own transforms.
    """
    character = {armature, *parts}

    def is_rigged(part: Object) -> bool:
        """Tell whether the character deforms or constrains a part, or anything under it."""
        return (
            any(other.parent == part and is_rigged(other) for other in parts)
            or part.parent_type == "ARMATURE"
            or any(target in character for _, _, target in _pointers(part, with_drivers=False))
        )

    def stays_behind(obj: Object | None) -> bool:
        """Tell whether an object's origin will stay where the agent starts, as a skinned mesh's does."""
        if obj is None or obj not in character:
            return False
        return obj == armature or (not obj.constraints and is_rigged(obj) and is_loose(obj))

    def is_loose(part: Object) -> bool:
        """Tell whether a part is parented to an origin that stays behind."""
        return part.parent_type in ("OBJECT", "ARMATURE") and stays_behind(part.parent)

    bone = armature.data.bones[bone_name]
    world_to_bone = (armature.matrix_world @ bone_space(bone, bone.matrix_local)).inverted_safe()
    for part in [part for part in parts if is_loose(part) and not is_rigged(part)]:
        inverse = world_to_bone @ part.parent.matrix_world @ part.matrix_parent_inverse
        part.parent, part.parent_type, part.parent_bone = armature, "BONE", bone_name
        part.matrix_parent_inverse = inverse


def bone_space(bone: Bone, pose: Matrix) -> Matrix:
    """Return the parent matrix that a bone with some pose matrix gives its child objects, in the armature's space."""
    if bone.use_relative_parent:
        return pose @ bone.matrix_local.inverted_safe()
    return pose @ Matrix.Translation((0, bone.length, 0))


def remove(objects: Iterable[Object]) -> list[str]:
    """Delete objects on which nothing depends, with their takes.

    A take that the user has keyed in is kept as an action. Return a message for each of those.
    """
    objects = list(objects)
    messages = []
    for obj in objects:
        hiding.remove_keys(obj)
        if takes.active(obj):
            messages += takes.drop(obj)
    bpy.data.batch_remove(objects)
    return messages
