"""Have Blender's glTF exporter put a character and the props that it handles into one animation.

By default that exporter writes an animation for each action, and a viewer plays only one at a time. It calls the hooks
of the add-ons that are enabled. This module imports no numpy.
"""

from contextlib import suppress
from copy import copy
from typing import Any

import bpy

from ..planners.errors import PlanError
from .stored import holds, records


class PropMerger:
    """The hooks for one export."""

    def gather_gltf_hook(
        self, _active: int, _scenes: list[Any], animations: list[Any], options: dict[str, Any]
    ) -> None:
        """Move the channels of each prop's animation into the animations of the takes that handle it."""
        if (options.get("gltf_animation_mode"), options.get("gltf_merge_animation")) != ("ACTIONS", "ACTION"):
            return
        by_name, merged = {animation.name: animation for animation in animations}, set()
        with suppress(PlanError):  # a damaged record is no reason not to export
            for take, of_prop in _handling():
                if take in by_name and of_prop in by_name:
                    _add_channels(by_name[take], by_name[of_prop])
                    merged.add(of_prop)
        animations[:] = [animation for animation in animations if animation.name not in merged]


def _handling() -> list[tuple[str, str]]:
    """Return the names of the take of each character and of the take of each prop that it handles, in pairs."""
    found = []
    for character in (obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"):
        takes = filter(None, (records.active(character), *(strip.action for _, strip in records.pushed(character))))
        of_props = [records.take_of(own).name for hold in holds.of(character) for own in holds.keyed(hold.prop)]
        found += [(take.name, name) for take in takes for name in of_props]
    return list(dict.fromkeys(found))


def _add_channels(animation: Any, other: Any) -> None:
    """Add the channels of another glTF animation to one. A channel has the index of its sampler."""
    for channel in map(copy, other.channels):
        animation.samplers.append(copy(other.samplers[channel.sampler]))
        channel.sampler, channel.target = len(animation.samplers) - 1, copy(channel.target)
        animation.channels.append(channel)
