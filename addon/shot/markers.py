"""Timeline markers for the steps. The user's own are never touched. Imports no numpy."""

import json
from typing import Any

import bpy

from ..stored import keyed_steps, shot_properties
from . import storage


def refresh() -> None:
    """Put one at the start of each step that has keys, if they are wanted."""
    markers: Any = bpy.context.scene.timeline_markers
    old, new = json.loads(storage.shot().marked or "[]"), []  # Blender 5 lets nothing be noted on a marker itself
    for marker in [marker for marker in markers if marker.name in old]:
        markers.remove(marker)
    cast = storage.cast() if storage.shot().markers else {}
    for performer, entries in cast.items():
        planned, who = keyed_steps.of(performer), f"{performer.name} " * (sum(map(bool, cast.values())) > 1)
        for entry in (entry for entry in entries if entry.uid in planned):
            marker = markers.new(f"{who}{entry.number} {entry.step.title}", frame=planned[entry.uid].start)
            marker.select = False
            new.append(marker.name)
    if new != old:
        storage.shot().marked = json.dumps(new)


def register() -> None:
    """Have the markers follow their switch in the sidebar."""
    shot_properties.on_markers_switched.append(refresh)


def unregister() -> None:
    shot_properties.on_markers_switched.remove(refresh)
