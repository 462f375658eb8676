"""Find the value that the sidebar and the selection give to an option of a skill. Imports no numpy."""

from collections.abc import Mapping
from typing import Any

from bpy.types import Context, Object

from ...shots.declaration import Option, Source
from ...shots.skills import CLIPS
from ..shot import storage
from ..stored import holds, lookup, records, settings
from ..stored.bindings import bind
from ..stored.properties import Group
from . import chosen_objects


def settings_for(option: Option, context: Context, performer: Object) -> Group | None:
    """Return the group of settings that keeps an option, or None if it is no plain setting."""
    if option.source is Source.SCENE:
        return settings.of(context.scene)
    return settings.of(performer).move if option.source is Source.OBJECT else None


def value_of(option: Option, context: Context, performer: Object, known: Mapping[str, Any]) -> Any:
    """Return the value that the sidebar means for an option, or None. `known` has the options found before it."""
    stored = settings.of(context.scene)
    if (group := settings_for(option, context, performer)) is not None:
        value = bind(option).as_setting().read(group)
        return value and any(entry.use for entry in stored.clips) if option is CLIPS else value
    match option.source:
        case Source.FIELD:
            return chosen_objects.named(context, option.setting or option.name)
        case Source.TARGET:
            return chosen_objects.target(context, performer)
        case Source.DESTINATION:
            prop = known.get("prop")
            props = [lookup.scene_object(prop, "prop")] if prop else held_props(performer, known.get("frame"))
            return chosen_objects.destination(context, props)
        case Source.GOAL:
            return chosen_objects.goal(context, performer)
        case Source.PROP:
            return chosen_objects.prop(context)
        case Source.PARTNERS:
            return chosen_objects.partners(context, performer)
        case Source.OTHER_PERFORMER:
            others = [
                *chosen_objects.partners(context, performer),
                *(other for other in storage.cast() if other != performer),
            ]
            return next(iter(others), None)
        case Source.VIA:
            return _via(context, known.get("target"))
        case Source.WHEELS:
            return chosen_objects.wheels(performer)
        case Source.CLIP:
            return stored.clips[stored.active_clip].name if stored.active_clip < len(stored.clips) else None
    return None


def held_props(armature: Object, frame: int | None) -> list[Object]:
    """Return the props that a character holds on a frame, or else when its planned motion ends."""
    return [hold.prop for hold in holds.at(armature, records.next_frame(armature) if frame is None else frame)]


def _via(context: Context, target: object) -> list[Object]:
    """Return the waypoints of a walk: the named one, and then a collection's by name. The target is left out."""
    stored = settings.of(context.scene)
    collected = sorted(stored.via_collection.all_objects if stored.via_collection else (), key=lambda obj: obj.name)
    return [obj for obj in (stored.via, *collected) if obj and obj.name != target and obj.name in context.scene.objects]
