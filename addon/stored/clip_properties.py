"""The Clips list as Blender stores it in the scene. Imports no numpy."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, PointerProperty, StringProperty

from ...planners.clips.choices import FASTEST_RATE, SLOWEST_RATE, unused_name
from .properties import group, is_armature

_FIXED: Any = {"options": set()}
_RELATIVE: Any = {"options": {"PATH_SUPPORTS_BLEND_RELATIVE"}}


def _keep_unique(entry: Any, _: Any) -> None:
    """Steps and operators find a clip by its name."""
    taken = [other.name for other in entry.id_data.waypose.clips if other != entry]
    if (name := unused_name(entry.name or "Clip", taken)) != entry.name:
        entry.name = name


def _keep_in_range(entry: Any, _: Any) -> None:
    if 0 < entry.rate < SLOWEST_RATE:
        entry.rate = SLOWEST_RATE


Entry = group(
    "WayposeClip",
    {
        "name": StringProperty(name="Name", description="What to call the clip", update=_keep_unique, **_FIXED),
        "use": BoolProperty(name="Use", description="Let walks use this clip", default=True, **_FIXED),
        "object": PointerProperty(
            name="Armature", description="The armature that plays the clip", type=bpy.types.Object, poll=is_armature
        ),
        "action": PointerProperty(
            name="Action", description="The clip. If empty, what the armature plays now", type=bpy.types.Action
        ),
        "file": StringProperty(name="File", description="A BVH, FBX or glTF file", subtype="FILE_PATH", **_RELATIVE),
        "take": StringProperty(name="Action", description="The file's action to use. If empty, all of them", **_FIXED),
        "tags": StringProperty(
            name="Tags",
            description="Words with commas between. Walk, jog, duck, jump and wait are recognised without them",
            **_FIXED,
        ),
        "mirror": BoolProperty(name="Mirror", description="Let walks use its mirror image too", default=True, **_FIXED),
        "rate": FloatProperty(
            name="Frame Rate",
            description="The clip's frames a second. At 0 it is found",
            min=0,
            max=FASTEST_RATE,
            update=_keep_in_range,
            precision=0,
            step=100,
            **_FIXED,
        ),
    },
)
