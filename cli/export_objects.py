"""Find the objects that an export must hold, and make passing changes to them."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from bpy.types import ID, ArmatureModifier, FCurve, LayerCollection, Object


def set_for_now(owner: object, name: str, value: object, undo: ExitStack) -> None:
    """Set an attribute until `undo` closes."""
    if (old := getattr(owner, name)) != value:
        undo.callback(setattr, owner, name, old)
        setattr(owner, name, value)


def drive(owner: Any, name: str, expression: str, block: ID, path: str) -> None:
    """Drive a property by a data-block's, which the expression calls `source`. A simple one needs no Python."""
    curve = owner.driver_add(name)
    curve.keyframe_points.clear()
    variable = curve.driver.variables.new()
    variable.name, (target,) = "source", variable.targets
    target.id_type, target.id, target.data_path = block.id_type, block, path
    curve.driver.expression = expression


def curves_of(obj: Object, path: str) -> list[FCurve]:
    """Return the keyed curves and the drivers of one of an object's properties."""
    if not (animation := obj.animation_data):
        return []
    players: list[Any] = [animation, *(strip for track in animation.nla_tracks for strip in track.strips)]
    bags = [
        strip.channelbag(player.action_slot)
        for player in players
        if player.action and player.action_slot
        for layer in player.action.layers
        for strip in layer.strips
    ]
    own = (*animation.drivers, *(curve for bag in bags if bag for curve in bag.fcurves))
    return [curve for curve in own if curve.data_path == path and not curve.mute]


def rendered_objects(layer: LayerCollection) -> set[Object]:
    """Return the objects under a collection of the view layer that are rendered, if only on some frames."""
    if layer.exclude or layer.collection.hide_render:
        return set()
    own = {obj for obj in layer.collection.objects if not obj.hide_render or curves_of(obj, "hide_render")}
    return own.union(*map(rendered_objects, layer.children))


def instance_patterns(shown: set[Object]) -> set[Object]:
    """Return the objects that are rendered only as copies on another's vertices, faces or particles."""
    kinds = [system.settings for obj in shown for system in obj.particle_systems]
    sown = {kind.instance_object for kind in kinds if kind.render_type == "OBJECT" and kind.instance_object}
    for kind in (kind for kind in kinds if kind.render_type == "COLLECTION" and kind.instance_collection):
        sown |= set(kind.instance_collection.all_objects)
    return (sown - shown) | {obj for obj in shown if obj.parent and obj.parent.instance_type in ("VERTS", "FACES")}


def armatures_of(obj: Object) -> list[Object]:
    """Return the armatures that deform an object."""
    modifiers = [one for one in obj.modifiers if isinstance(one, ArmatureModifier) and one.show_render]
    parent = [obj.parent] if obj.parent_type == "ARMATURE" and obj.parent else []
    return [one.object for one in modifiers if one.object] + parent


def leaders_of(obj: Object) -> set[Object]:
    """Return an object's ancestors, the armatures that deform it, and theirs in turn."""
    found, waiting = set[Object](), [obj]
    while waiting:
        own = waiting.pop()
        new = {leader for leader in (own.parent, *armatures_of(own)) if leader} - found
        waiting += new
        found |= new
    return found


def carriers_of(objects: Iterable[Object]) -> set[Object]:
    """Return the armatures and plain empties that some objects hang on. They show nothing themselves."""
    leaders = set[Object]().union(*map(leaders_of, objects))
    return {obj for obj in leaders if obj.type == "ARMATURE" or (obj.type == "EMPTY" and not obj.is_instancer)}
