"""The character, the target and the other objects that the sidebar's buttons act on.

An object that is *named* in a field of the sidebar always wins. Where the field is empty, the selection decides.
"""

from collections.abc import Iterable

from bpy.types import Context, Object

from ..stored import followers, footprints, holds, lookup, settings
from ..stored.properties import has_custom
from ..stored.roster import MADE_BY_CROWD

SURFACE_TYPES = ("MESH", "CURVE", "SURFACE", "META", "FONT")  # the types of object that can have a surface


def named(context: Context, field: str) -> Object | None:
    """Return the object in one of the sidebar's fields, if it is still in the scene."""
    return _if_in_scene(context, getattr(settings.of(context.scene), field))


def _if_in_scene(context: Context, obj: Object | None) -> Object | None:
    return obj if obj and obj.name in context.scene.objects else None


def _selected(context: Context) -> list[Object]:
    """Return the selected objects with the active one first, which is then listed twice."""
    layer = context.view_layer.objects
    return [obj for obj in (layer.active, *layer.selected) if obj and obj.select_get()]


def _clip_armatures(context: Context) -> set[Object]:
    """Return the armatures in the Clips list, which only show clips."""
    return {entry.object for entry in settings.of(context.scene).clips if entry.object}


def _visible_characters(context: Context) -> list[Object]:
    """Return the visible armatures, without those of clips and crowds unless there are no others."""
    shown = [obj for obj in context.view_layer.objects if obj and obj.type == "ARMATURE" and obj.visible_get()]
    shown = list(dict.fromkeys(followers.leader_of(obj) or obj for obj in shown))
    clips = _clip_armatures(context)
    return [obj for obj in shown if obj not in clips and not has_custom(obj, MADE_BY_CROWD)] or shown


def character(context: Context) -> Object | None:
    """Return the named character, or else the selected one, or else the only visible one.

    Selecting a footprint counts as selecting its character.
    """
    selected = (footprints.walker_of(obj) or lookup.armature_of(obj) for obj in _selected(context))
    visible = _visible_characters(context)
    clips = _clip_armatures(context)
    chosen = (obj for obj in selected if obj and (obj in visible or obj not in clips))
    if armature := named(context, "character") or next(chosen, None):
        return armature
    return visible[0] if len(visible) == 1 else None


def new_clips(context: Context) -> list[Object]:
    """Return the selected armatures in the order of their names, but for the named character."""
    selected = dict.fromkeys(map(lookup.armature_of, _selected(context)))
    return sorted((obj for obj in selected if obj and obj != named(context, "character")), key=lambda obj: obj.name)


def partners(context: Context, armature: Object | None) -> list[Object]:
    """Return a character's named partner and the other selected characters, or else the only other visible one."""
    candidates = [named(context, "partner"), *map(lookup.armature_of, _selected(context))]
    if chosen := [obj for obj in dict.fromkeys(candidates) if obj and obj != armature]:
        return chosen
    others = [obj for obj in _visible_characters(context) if obj != armature]
    return others if len(others) == 1 else []


def target(context: Context, armature: Object | None) -> Object | None:
    """Return the named target, or else a selected object that is no footprint, and no part of `armature` or a clip.

    Another character may be the target. None means the 3D cursor.
    """
    selected = (
        obj
        for obj in _selected(context)
        if not footprints.walker_of(obj)
        and lookup.armature_of(obj) != armature
        and lookup.armature_of(obj) not in _clip_armatures(context)
        and armature not in obj.children_recursive
    )
    return named(context, "target") or next(selected, None)


def prop(context: Context) -> Object | None:
    """Return the named prop, or else a selected object that has a shape, or else the target if that has one."""
    candidates = _scenery([*_selected(context), named(context, "target")], [named(context, "destination")])
    shaped = (
        obj for obj in candidates if any(part.type in SURFACE_TYPES or part.is_instancer for part in holds.parts(obj))
    )
    return named(context, "prop") or next(shaped, None)


def scenery(context: Context) -> Object | None:
    """Return the first selected object that is no footprint and no part of a character."""
    return next(
        (obj for obj in _selected(context) if not (lookup.character_of(obj) or footprints.walker_of(obj))), None
    )


def destination(context: Context, props: Iterable[Object | None]) -> Object | None:
    """Return where to put some props: the named destination, or else a selected object, or else the target.

    It is never one of those props or a character. None means the 3D cursor.
    """
    candidates = [named(context, "destination"), *_selected(context), named(context, "target")]
    return next(iter(_scenery(candidates, props)), None)


def moved_object(context: Context) -> Object | None:
    """Return what Move Object moves: the named object, or else the selected one, or the one whose goal that is."""
    if obj := _if_in_scene(context, settings.of(context.scene).move.object):
        return obj
    if not (selected := _selected(context)):
        return None
    first = selected[0]
    if first.hide_render or first.type == "EMPTY":  # it may be only the marker of a goal
        for other in context.scene.objects:
            if settings.of(other).move.goal == first:
                return other
    return lookup.deformer(first) or first


def goal(context: Context, obj: Object) -> Object | None:
    """Return an object's named goal, or else a selected object that is no part of it. None means the 3D cursor."""
    others = (other for other in _selected(context) if other not in holds.parts(obj) and lookup.deformer(other) != obj)
    return _if_in_scene(context, settings.of(obj).move.goal) or next(others, None)


def wheels(obj: Object) -> list[Object]:
    """Return an object's descendants that are marked as wheels."""
    return [part for part in obj.children_recursive if settings.of(part).move.is_wheel]


def performer(context: Context) -> Object | None:
    """Return the character or the moved object whose list of steps the sidebar shows.

    The moved object wins if it is in the shot, and something is selected that is not a character.
    """
    in_shot = [role.character for role in settings.of(context.scene).shot.cast if role.character]
    objects = [obj for obj in in_shot if obj.type != "ARMATURE" and obj.name in context.scene.objects]
    selected = _selected(context) if objects else []
    if selected and (obj := moved_object(context)) in objects and not lookup.armature_of(selected[0]):
        return obj
    return character(context) or moved_object(context) or next(iter(objects), None)


def _scenery(objects: Iterable[Object | None], props: Iterable[Object | None]) -> list[Object]:
    """Return those of some objects that are no footprint, and no part of a character or of some props."""
    parts = [part for obj in props if obj for part in holds.parts(obj)]
    return [
        obj
        for obj in objects
        if obj and obj not in parts and not (lookup.armature_of(obj) or footprints.walker_of(obj))
    ]
