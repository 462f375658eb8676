"""Copy a character with all that it wears. The copies share its meshes and its armature's data."""

from collections.abc import Iterable, Iterator
from typing import Any

import bpy
from mathutils import Matrix

from ..animation import curves
from ..keying import takes
from ..scene import skins
from ..stored import settings
from ..stored.roster import NUMBER, OURS

HIDES = "waypose_hides"  # the frames of the keys with which we hide a part
HIDING = ("hide_viewport", "hide_render")


def stripped(armature: Any) -> tuple[Any, list[Any]]:
    """A copy in its rest pose with no animation, and those of its parts that are shown. None is in a scene."""
    worn = [part for part in skins.attachments(armature) if part.type not in ("ARMATURE", "CAMERA")]
    is_shown = any(part.type == "MESH" and part.visible_get() for part in worn)  # or the whole of it is put away
    is_rendered = any(part.type == "MESH" and not part.hide_render for part in worn)
    worn = [
        part
        for part in worn
        if part.type == "EMPTY" or not ((is_rendered and part.hide_render) or (is_shown and part.hide_get()))
    ]
    copy = armature.copy()
    parts = dressed(copy, armature, worn)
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
        obj.pop(NUMBER, None), obj.pop(HIDES, None)
        obj.asset_clear()
        obj[OURS] = True
    settings.forget(copy)
    return copy, parts


def dressed(copy: Any, armature: Any, worn: Iterable[Any]) -> list[Any]:
    """Copies of an armature's parts, which follow a copy of it."""
    twins = {armature: copy} | {part: part.copy() for part in worn}
    for part, twin in twins.items():
        if part != armature:
            if part.parent in twins:
                twin.parent = twins[part.parent]
                twin.parent_type, twin.parent_bone = part.parent_type, part.parent_bone
                twin.matrix_parent_inverse = part.matrix_parent_inverse
            elif not part.constraints:
                twin.parent, twin.parent_type, twin.matrix_parent_inverse = copy, "OBJECT", Matrix()
                twin.matrix_basis = armature.matrix_world.inverted_safe() @ part.matrix_world
        _redirect(twin, twins)
    return list(twins.values())[1:]


def _redirect(obj: Any, twins: dict[Any, Any]) -> None:
    for user, name, old in _pointers(obj, True):
        if old in twins:
            setattr(user, name, twins[old])


def _pointers(obj: Any, with_drivers: bool) -> Iterator[tuple[Any, str, Any]]:
    """Yield each modifier, constraint or driver's target that points at an object, the property, and that object."""
    constraints = [*obj.constraints, *(c for bone in (obj.pose.bones if obj.pose else ()) for c in bone.constraints)]
    users = [*obj.modifiers, *constraints, *(target for c in constraints for target in getattr(c, "targets", ()))]
    for driver in obj.animation_data.drivers if obj.animation_data and with_drivers else ():
        users += [target for variable in driver.driver.variables for target in variable.targets]
    for user in users:
        for item in user.bl_rna.properties:
            if item.type == "POINTER" and not item.is_readonly:
                value = getattr(user, item.identifier)
                if isinstance(value, bpy.types.Object):
                    yield user, item.identifier, value


def hang_on_bone(armature: Any, parts: list[Any], name: str) -> None:
    """Parent to a bone the parts that go only with the armature's object, which stays where an agent starts.

    The armature is in its rest pose, and the parts keep their places and their own transforms.
    """
    every = {armature, *parts}

    def is_led(part: Any) -> bool:
        """Say whether the rig takes it along already, by deforming or constraining it or anything under it."""
        led = [part, *(other for other in parts if other.parent == part and is_led(other))]
        return len(led) > 1 or part.parent_type == "ARMATURE" or any(old in every for *_, old in _pointers(part, False))

    def stays(obj: Any) -> bool:
        return obj == armature or (obj in every and not obj.constraints and is_led(obj) and is_loose(obj))

    def is_loose(part: Any) -> bool:
        return part.parent_type in ("OBJECT", "ARMATURE") and stays(part.parent)

    bone = armature.data.bones[name]
    inward = (armature.matrix_world @ bone_space(bone, bone.matrix_local)).inverted_safe()
    for part in [part for part in parts if is_loose(part) and not is_led(part)]:
        inverse = inward @ part.parent.matrix_world @ part.matrix_parent_inverse
        part.parent, part.parent_type, part.parent_bone, part.matrix_parent_inverse = armature, "BONE", name, inverse


def bone_space(bone: Any, pose: Any) -> Any:
    """Return what a bone with a pose matrix gives the objects that are parented to it, in the armature's space."""
    if bone.use_relative_parent:
        return pose @ bone.matrix_local.inverted_safe()
    return pose @ Matrix.Translation((0, bone.length, 0))


def show_between(parts: Iterable[Any], first: int | None, last: int | None) -> None:
    """Key that they are hidden before one frame and after another, where those are given. The user's own keys stay."""
    for part in parts:
        drop_hiding(part)
        if any(curve.data_path in HIDING for curve in curves.active_curves(part)):
            continue
        moments = [(first - 1, True), (first, False)] if first is not None else []
        for frame, hides in (*moments, *([(last, False), (last + 1, True)] if last is not None else [])):
            for name in HIDING:
                setattr(part, name, hides)
                part.keyframe_insert(name, frame=frame)
        if hiding_curve(part):
            part[HIDES] = _hiding_frames(part)


def hiding_curve(part: Any) -> Any:
    return next((curve for curve in curves.active_curves(part) if curve.data_path == HIDING[0]), None)


def _hiding_frames(part: Any) -> list[float]:
    return [
        key.co.x for curve in curves.active_curves(part) if curve.data_path in HIDING for key in curve.keyframe_points
    ]


def drop_hiding(part: Any) -> None:
    """Remove the keys with which we hide a part, if they are still those that we set. A duplicate keeps them."""
    if hiding_curve(part) and _hiding_frames(part) == list(part.get(HIDES, ())):
        if takes.is_shared(part.animation_data.action):
            part.animation_data.action = part.animation_data.action.copy()
        action, own = part.animation_data.action, curves.active_curves(part)
        for curve in [curve for curve in own if curve.data_path in HIDING]:
            own.remove(curve)  # type: ignore[attr-defined]
        if not len(own) and action.users == 1:
            bpy.data.actions.remove(action)
        part.hide_viewport = part.hide_render = False


def remove(objects: Iterable[Any]) -> list[str]:
    """Delete objects on which nothing depends, with their takes.

    A take that the user has keyed in is kept as an action, and there is a message for it.
    """
    objects, messages = list(objects), []
    for obj in objects:
        drop_hiding(obj)
        if takes.active(obj):
            messages += takes.drop(obj)
    bpy.data.batch_remove(objects)
    return messages
