"""The character and the target that the sidebar means, when the user has not named them."""

from typing import Any

from . import footprints, lookup, settings


def character(context: Any) -> Any:
    """The named one, else the selected one, else the only one. May be None."""
    scene, layer = context.scene, context.view_layer.objects
    named = settings.of(scene).character
    if named and named.name in scene.objects:
        return named
    selected = (
        footprints.walker_of(obj) or lookup.armature_of(obj)
        for obj in (layer.active, *layer.selected)
        if obj and obj.select_get()
    )
    if armature := next(filter(None, selected), None):
        return armature
    visible = [obj for obj in layer if obj and obj.type == "ARMATURE" and obj.visible_get()]
    return visible[0] if len(visible) == 1 else None


def target(context: Any, armature: Any) -> Any:
    """The named one, else a selected object that is not part of the character. None means the 3D cursor."""
    scene, layer = context.scene, context.view_layer.objects
    named = settings.of(scene).target
    if named and named.name in scene.objects:
        return named
    for obj in (layer.active, *layer.selected):
        if (
            obj
            and obj.select_get()
            and not footprints.walker_of(obj)
            and lookup.armature_of(obj) != armature
            and armature not in obj.children_recursive
        ):
            return obj
    return None
