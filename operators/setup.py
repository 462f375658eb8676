"""Operators that show and correct what Waypose makes of a character."""

from typing import Any

import bpy
from bpy.types import Context

from .. import api
from ..addon import jobs, loader, notes
from ..addon.scene.model import View
from ..addon.stored import lookup, settings
from ..planners.body.limits import RANGES
from .base import LongRunning, OnCharacter, redraw


class WAYPOSE_OT_bone_map(OnCharacter, bpy.types.Operator):
    """Find the character's body parts, and fill in the empty entries of its bone map"""

    bl_idname = "waypose.bone_map"
    bl_label = "Find Bones"

    def act(self, context: Context) -> None:
        stored = settings.of(lookup.character(self.character)).bones
        for role, name in api.bone_map(self.character).items():
            setattr(stored, settings.field(role), name)


class WAYPOSE_OT_reset_limits(OnCharacter, bpy.types.Operator):
    """Give the character the joint limits of an ordinary adult again"""

    bl_idname = "waypose.reset_limits"
    bl_label = "Reset Joint Limits"

    def act(self, context: Context) -> None:
        for name in RANGES:
            settings.of(lookup.character(self.character)).limits.property_unset(name)


class WAYPOSE_OT_capture(LongRunning, bpy.types.Operator):
    """Show what the planner sees on this frame: the body's shapes, its joint limits and the obstacles"""

    bl_idname = "waypose.capture"
    bl_label = "Show Capture"
    bl_options: Any = {"REGISTER"}

    def request(self) -> jobs.Request[View]:
        return loader.requests.view(self.character)

    def conclude(self, context: Context, result: View) -> None:
        notes.current.view = result
        shapes, triangles = len(result.body.shapes.spheres), len(result.obstacles.triangles)
        self.report({"INFO"}, f"Captured {shapes} body shapes and {triangles:,} triangles")


class WAYPOSE_OT_dismiss(bpy.types.Operator):
    """Hide the last refusal or note, the captured shapes and the places to sit"""

    bl_idname = "waypose.dismiss"
    bl_label = "Hide"
    bl_options = {"INTERNAL"}

    def execute(self, context: Context) -> Any:
        notes.forget()
        redraw(context)
        return {"FINISHED"}


CLASSES = (WAYPOSE_OT_bone_map, WAYPOSE_OT_reset_limits, WAYPOSE_OT_capture, WAYPOSE_OT_dismiss)
