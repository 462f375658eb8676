"""Timeline markers for the steps. The user's own are never touched. Imports no numpy."""

from typing import Any

import bpy

from . import keyed, storage

OURS = "waypose"  # a custom property


def refresh() -> None:
    """Put one at the start of each step that has keys, if they are wanted."""
    markers: Any = bpy.context.scene.timeline_markers
    for marker in [marker for marker in markers if marker.get(OURS)]:
        markers.remove(marker)
    cast = storage.cast() if storage.shot().markers else {}
    for armature, entries in cast.items():
        planned, who = keyed.of(armature), f"{armature.name} " * (sum(map(bool, cast.values())) > 1)
        for entry in (entry for entry in entries if entry.uid in planned):
            marker = markers.new(f"{who}{entry.number} {entry.step.title}", frame=planned[entry.uid].start)
            marker[OURS], marker.select = True, False
