"""The character, the target and the prop that the sidebar means, when the user has not named them."""

from collections.abc import Iterable
from typing import Any

from ..stored import footprints, holds, lookup, settings
from ..stored.roster import OURS

SOLID = ("MESH", "CURVE", "SURFACE", "META", "FONT")


def named(context: Any, field: str) -> Any:
    """The object in one of the sidebar's fields, if it is still in the scene."""
    return _present(context, getattr(settings.of(context.scene), field))


def _present(context: Any, obj: Any) -> Any:
    return obj if obj and obj.name in context.scene.objects else None


def _selected(context: Any) -> list[Any]:
    """The active one first."""
    layer = context.view_layer.objects
    return [obj for obj in (layer.active, *layer.selected) if obj and obj.select_get()]


def _clips(context: Any) -> set[Any]:
    """The armatures that only show clips."""
    return {entry.object for entry in settings.of(context.scene).clips if entry.object}


def _visible_characters(context: Any) -> list[Any]:
    shown = [obj for obj in context.view_layer.objects if obj and obj.type == "ARMATURE" and obj.visible_get()]
    clips = _clips(context)
    return [obj for obj in shown if obj not in clips and OURS not in obj] or shown


def character(context: Any) -> Any:
    """The named one, else the selected one, else the only one. May be None."""
    selected = (footprints.walker_of(obj) or lookup.armature_of(obj) for obj in _selected(context))
    visible, clips = _visible_characters(context), _clips(context)
    chosen = (obj for obj in selected if obj and (obj in visible or obj not in clips))
    if armature := named(context, "character") or next(chosen, None):
        return armature
    return visible[0] if len(visible) == 1 else None


def new_clips(context: Any) -> list[Any]:
    """The selected armatures, but for the one that the sidebar names."""
    selected = dict.fromkeys(map(lookup.armature_of, _selected(context)))
    return sorted((obj for obj in selected if obj and obj != named(context, "character")), key=lambda obj: obj.name)


def partners(context: Any, armature: Any) -> list[Any]:
    """The named one and the selected ones, else the only other character."""
    chosen = [named(context, "partner"), *map(lookup.armature_of, _selected(context))]
    visible = [obj for obj in _visible_characters(context) if obj != armature]
    return [obj for obj in dict.fromkeys(chosen) if obj and obj != armature] or visible * (len(visible) == 1)


def target(context: Any, armature: Any) -> Any:
    """The named one, else a selected object that is not part of the character. None means the 3D cursor."""
    selected = (
        obj
        for obj in _selected(context)
        if not footprints.walker_of(obj)
        and lookup.armature_of(obj) != armature
        and lookup.armature_of(obj) not in _clips(context)
        and armature not in obj.children_recursive
    )
    return named(context, "target") or next(selected, None)


def prop(context: Any) -> Any:
    """The named one, else a selected object that has a shape, else the target if that has one. May be None."""
    candidates = _scenery([*_selected(context), named(context, "target")], [named(context, "destination")])
    shaped = (obj for obj in candidates if any(part.type in SOLID or part.is_instancer for part in holds.parts(obj)))
    return named(context, "prop") or next(shaped, None)


def destination(context: Any, props: list[Any]) -> Any:
    """The named one, else a selected object, else the target; never the prop itself. None means the 3D cursor."""
    candidates = [named(context, "destination"), *_selected(context), named(context, "target")]
    return next(iter(_scenery(candidates, props)), None)


def moved(context: Any) -> Any:
    """What Move Object moves: the named one, else the selected one, or the one whose goal that is. May be None."""
    if obj := _present(context, settings.of(context.scene).move.object):
        return obj
    for obj in _selected(context)[:1]:
        owners = (other for other in context.scene.objects if other.waypose.move.goal == obj)
        return next(owners if obj.hide_render or obj.type == "EMPTY" else iter(()), lookup.deformer(obj) or obj)
    return None


def goal(context: Any, obj: Any) -> Any:
    """The named one, else another selected object. None means the 3D cursor."""
    others = (other for other in _selected(context) if other not in holds.parts(obj) and lookup.deformer(other) != obj)
    return _present(context, settings.of(obj).move.goal) or next(others, None)


def wheels(obj: Any) -> list[Any]:
    return [part for part in obj.children_recursive if settings.of(part).move.is_wheel]


def performer(context: Any) -> Any:
    """Whose list of steps is shown: that of the object to move if it has one, and else the character's."""
    listed = [role.character for role in settings.of(context.scene).shot.cast if role.character]
    objects = [obj for obj in listed if obj.type != "ARMATURE" and obj.name in context.scene.objects]
    if (
        objects
        and _selected(context)
        and (obj := moved(context)) in objects
        and not lookup.armature_of(_selected(context)[0])
    ):
        return obj
    return character(context) or moved(context) or next(iter(objects), None)


def _scenery(objects: Iterable[Any], props: list[Any]) -> list[Any]:
    """Those that are no part of a character, or of some props."""
    parts = [part for obj in props if obj for part in holds.parts(obj)]
    return [
        obj
        for obj in objects
        if obj and obj not in parts and not (lookup.armature_of(obj) or footprints.walker_of(obj))
    ]
