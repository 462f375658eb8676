"""Turn the objects, names and points that a caller gives into checked values, or refuse them.

In every function, `what` is the word by which a refusal calls the value, such as "prop".
"""

from collections.abc import Collection, Iterable
from typing import Any, TypeAlias
from unicodedata import normalize

import bpy
from bpy.types import ArmatureModifier, Object

from ...planners.errors import PlanError
from ...shots.option_types import FURTHEST
from ...shots.values import LAST_FRAME as LAST_FRAME
from ...shots.values import amount as amount
from ...shots.values import bad as bad
from ...shots.values import hint as hint
from ...shots.values import whole as whole
from . import followers, records

FEWEST_BONES = 12  # that a character has

ScenePlace: TypeAlias = Object | tuple[float, ...]
"""A place that has been looked up: an object of the scene, or a point in the world."""


def scene_object(value: object, what: str) -> Object:
    """Return the object of the current scene that a value is or names. An evaluated copy gives its original."""
    objects = bpy.context.scene.objects
    if isinstance(value, str):
        # A linked object and its override share a name, and the local one is the one that can be animated.
        found = sorted((obj for obj in objects if obj.name == value), key=lambda obj: obj.library is not None)
        if not found:
            raise bad(f"The scene has no object named '{value}' for the {what}.{hint(value, objects.keys())}")
        return found[0]
    if not isinstance(value, Object):
        raise bad(f"The {what} must be an object or its name, not {value!r}.")
    try:
        original: Any = value.original  # the stubs allow None
    except ReferenceError:
        raise bad(f"The {what} has been deleted.") from None
    if bpy.context.scene not in original.users_scene:
        raise bad(f"The {what} '{original.name}' is not in the current scene.")
    return original


def loosely_named(name: str, what: str) -> Object:
    """Return the object with a name, forgiving its letter case and Unicode form if only one object then matches."""
    names, wanted = bpy.context.scene.objects.keys(), normalize("NFC", name).casefold()
    alike = [] if name in names else [other for other in names if normalize("NFC", other).casefold() == wanted]
    return scene_object(alike[0] if len(alike) == 1 else name, what)


def cage_of(obj: Object) -> Object | None:
    """Return the mesh that deforms an object through a Mesh Deform or a Surface Deform modifier, or None."""
    bound: list[Any] = [m for m in obj.modifiers if m.type in ("MESH_DEFORM", "SURFACE_DEFORM")]
    return next((m.object if m.type == "MESH_DEFORM" else m.target for m in bound if m.is_bound), None)


def skin_armature(obj: Object) -> Object | None:
    """Return the armature whose own bones deform an object, or None."""
    if obj.parent and obj.parent_type == "ARMATURE":
        return obj.parent
    return next((m.object for m in obj.modifiers if isinstance(m, ArmatureModifier) and m.object), None)


def nearest_deformer(obj: Object) -> Object | None:
    """Return the armature whose own bones deform an object or its cage, or None. It may be a follower."""
    return skin_armature(obj) or ((cage := cage_of(obj)) and skin_armature(cage))


def deformer(obj: Object) -> Object | None:
    """Return the armature that skins an object, or None. It may do so through a cage or a follower."""
    armature = nearest_deformer(obj)
    return armature and (followers.leader_of(armature) or armature)


def armature_of(obj: Object | None) -> Object | None:
    """Return the armature that an object is, is skinned to or descends from, or None. A follower gives its leader."""
    while obj and obj.type != "ARMATURE":
        obj = deformer(obj) or obj.parent
    return obj and (followers.leader_of(obj) or obj)


def character_of(obj: Object) -> Object | None:
    """Return the same as `armature_of`, but None for an armature that is too small for a person, such as a door's."""
    armature = armature_of(obj)
    return armature if armature and len(armature.data.bones) >= FEWEST_BONES else None


def character(value: object) -> Object:
    """Return the armature that a caller means by an object or its name.

    The object may be the armature, one of its meshes or attachments, or an empty with just one armature under it.
    """
    obj = scene_object(value, "character")
    below = obj.children_recursive if obj.type == "EMPTY" else ()
    inside = {armature_of(child) for child in below if child.type == "ARMATURE"}
    armature = armature_of(obj) or (inside.pop() if len(inside) == 1 else None)
    if armature is None:
        raise bad(f"'{obj.name}' is no armature and is not skinned to one. Choose a rigged character.")
    return armature


def movable(value: object) -> Object:
    """Return the object to key in order to move a given one, which is its armature if it is skinned."""
    obj = scene_object(value, "object")
    return deformer(obj) or obj


def performer(value: object, may_be_new: bool = False) -> Object:
    """Return the character that a value means, or the object itself if it has moves or steps of its own.

    Any other object is refused, unless `may_be_new` allows one that is yet to get its first move.
    """
    obj, stored = scene_object(value, "character"), getattr(bpy.context.scene, "waypose", None)
    has_steps = stored and any(role.character == obj for role in stored.shot.cast)
    if has_steps or any(motion.kind == records.MOVE for motion in records.motions(obj)):
        return obj
    try:
        return character(obj)
    except PlanError:
        if may_be_new:
            return obj
        raise


def _require_local(obj: Object) -> None:
    if obj.library or (obj.override_library and obj.override_library.is_system_override):
        raise bad(f"'{obj.name}' is linked and cannot hold keys. Make an editable library override of it.")


def require_keyable(obj: Object) -> None:
    """Refuse an object that cannot be given keys now, because it is linked or is being edited."""
    _require_local(obj)
    if obj.mode not in ("OBJECT", "POSE") or (obj.animation_data and obj.animation_data.use_tweak_mode):
        raise bad(f"'{obj.name}' is being edited. Switch to Object Mode, and leave the NLA's Tweak Mode.")


def require_posable(armature: Object) -> None:
    """Refuse a character whose pose Blender would not evaluate, or whose keys it would not save."""
    name, animation = armature.name, armature.animation_data
    _require_local(armature)
    if armature.mode == "EDIT":
        raise bad(f"'{name}' is in Edit Mode. Switch to Object or Pose Mode.")
    if armature.data.pose_position == "REST":
        raise bad(f"'{name}' is shown in Rest Position. Switch it to Pose Position in the armature's properties.")
    if hasattr(armature, "waypose") and armature.waypose.set_aside:
        raise bad(f"'{name}' shows its animation from before the repair. Switch Show Before off first.")
    if animation and animation.use_tweak_mode:
        raise bad(f"An NLA strip of '{name}' is being edited. Leave Tweak Mode first.")


def point(value: Any, what: str = "target") -> tuple[float, ...]:
    """Return a value as the three finite coordinates of a point, or refuse it."""
    try:
        numbers = tuple(float(number) for number in value)
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != 3 or not all(abs(number) < FURTHEST for number in numbers):
        raise bad(f"The {what} must be an object, its name, or three finite numbers, not {value!r}.")
    return numbers


def choice(value: object, what: str, choices: Collection[str]) -> str:
    """Return a value if it is exactly one of some words, or refuse it."""
    if not isinstance(value, str) or value not in choices:
        raise bad(f"`{what}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def collection(value: object) -> bpy.types.Collection:
    """Return the obstacle collection that a value is or names."""
    found = bpy.data.collections.get(value) if isinstance(value, str) else value
    if not isinstance(found, bpy.types.Collection):
        raise bad(f"There is no collection {value!r} to take the obstacles from.")
    return found


def one_or_several(values: object) -> list[Any]:
    """Return the items of an iterable as a list. A text, or any other single value, becomes a list of one."""
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def scene_objects(values: object, what: str) -> list[Object]:
    """Return the objects of the current scene that one value, or each of several, is or names."""
    return [scene_object(value, what) for value in one_or_several(values)]
