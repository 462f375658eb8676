"""The Clips list as Blender stores it in the scene. Imports no numpy."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, PointerProperty, StringProperty

from ..options import group, is_armature

_FIXED: Any = {"options": set()}
_RELATIVE: Any = {"options": {"PATH_SUPPORTS_BLEND_RELATIVE"}}

Entry = group(
    "WayposeClip",
    {
        "name": StringProperty(name="Name", description="What to call the clip", **_FIXED),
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
            max=1000,
            precision=0,
            step=100,
            **_FIXED,
        ),
    },
)
