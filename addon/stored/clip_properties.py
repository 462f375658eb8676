"""Define an entry of the Clips list, as Blender stores it in the scene. This module imports no numpy."""

import bpy
from bpy.props import BoolProperty, FloatProperty, PointerProperty, StringProperty
from bpy.types import Context

from ...planners.clips.choices import FASTEST_RATE, SLOWEST_RATE, unused_name
from .properties import FIXED, Flags, Group, group, is_armature

_RELATIVE: Flags = {"options": {"PATH_SUPPORTS_BLEND_RELATIVE"}}


def _keep_unique(entry: Group, _: Context) -> None:
    """Rename an entry whose name is empty or taken, because steps and operators find a clip by its name."""
    taken = [other.name for other in entry.id_data.waypose.clips if other != entry]
    if (name := unused_name(entry.name or "Clip", taken)) != entry.name:
        entry.name = name


def _keep_in_range(entry: Group, _: Context) -> None:
    """Raise a frame rate that is too low to the slowest one. Zero stays, as it means that the rate is to be found."""
    if 0 < entry.rate < SLOWEST_RATE:
        entry.rate = SLOWEST_RATE


Entry = group(
    "WayposeClip",
    {
        "name": StringProperty(name="Name", description="What to call the clip", update=_keep_unique, **FIXED),
        "use": BoolProperty(name="Use", description="Let walks use this clip", default=True, **FIXED),
        "object": PointerProperty(
            name="Armature", description="The armature that plays the clip", type=bpy.types.Object, poll=is_armature
        ),
        "action": PointerProperty(
            name="Action", description="The clip. If empty, what the armature plays now", type=bpy.types.Action
        ),
        "file": StringProperty(name="File", description="A BVH, FBX or glTF file", subtype="FILE_PATH", **_RELATIVE),
        "take": StringProperty(name="Action", description="The file's action to use. If empty, all of them", **FIXED),
        "tags": StringProperty(
            name="Tags",
            description="Words with commas between. Walk, jog, duck, jump and wait are recognised without them",
            **FIXED,
        ),
        "mirror": BoolProperty(name="Mirror", description="Let walks use its mirror image too", default=True, **FIXED),
        "rate": FloatProperty(
            name="Frame Rate",
            description="The clip's frames a second. At 0 it is found",
            min=0,
            max=FASTEST_RATE,
            update=_keep_in_range,
            precision=0,
            step=100,
            **FIXED,
        ),
    },
)
