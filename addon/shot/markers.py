"""Show a timeline marker for each step. The user's own markers are never touched. Imports no numpy."""

import json
from typing import Any

import bpy

from ..stored import keyed_steps, shot_properties
from . import storage


def refresh() -> None:
    """Remove our markers, and put one at the start of each step that has keys if markers are switched on."""
    markers: Any = bpy.context.scene.timeline_markers
    old, new = json.loads(storage.shot().marked or "[]"), []  # a marker has no custom properties in Blender 5
    for marker in [marker for marker in markers if marker.name in old]:
        markers.remove(marker)
    cast = storage.cast() if storage.shot().markers else {}
    for performer, listed_steps in cast.items():
        planned = keyed_steps.of(performer)
        who = f"{performer.name} " if sum(map(bool, cast.values())) > 1 else ""
        for listed in (listed for listed in listed_steps if listed.uid in planned):
            marker = markers.new(f"{who}{listed.number} {listed.step.title}", frame=planned[listed.uid].start)
            marker.select = False
            new.append(marker.name)
    if new != old:
        storage.shot().marked = json.dumps(new)


def register() -> None:
    """Have the markers follow their switch in the sidebar."""
    shot_properties.on_markers_switched.append(refresh)


def unregister() -> None:
    shot_properties.on_markers_switched.remove(refresh)
