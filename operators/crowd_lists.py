"""Operators on the Crowd panel's lists of characters, flows and unresolved findings."""

from typing import Any

import bpy
from bpy.props import BoolProperty, IntProperty
from bpy.types import Context

from ..addon import notes
from ..addon.sidebar import chosen_objects
from ..addon.stored import lookup
from ..planners.crowd.choices import MOST_FLOWS
from .base import HIDDEN, OnScene
from .crowds import crowd_settings

# The two areas of a new flow.
AREA_OFFSET = 5  # metres from the 3D cursor to the middle of each
AREA_WIDTH = 3  # metres
AREA_DEPTH = 2  # metres


class WAYPOSE_OT_add_crowd_characters(OnScene, bpy.types.Operator):
    """Have the crowd's people be copies of the selected characters too"""

    bl_idname = "waypose.add_crowd_characters"
    bl_label = "Add Characters"

    def act(self, context: Context) -> None:
        listed = crowd_settings().characters
        chosen = [lookup.armature_of(obj) for obj in context.selected_objects]
        if not (chosen := list(filter(None, chosen)) or list(filter(None, [chosen_objects.character(context)]))):
            raise lookup.bad("Select one or more characters first.")
        for armature in chosen:
            if armature not in (entry.object for entry in listed):
                listed.add().object = armature


class WAYPOSE_OT_add_flow(OnScene, bpy.types.Operator):
    """Add a flow from the selected area to the active one. With no two selected, add two new areas by the 3D cursor"""

    bl_idname = "waypose.add_flow"
    bl_label = "Add Flow"

    def act(self, context: Context) -> None:
        from ..addon.animation import timeline
        from ..addon.samples.sets import add_area

        stored, active = crowd_settings(), context.view_layer.objects.active
        if len(stored.flows) >= MOST_FLOWS:
            raise lookup.bad(f"A crowd has at most {MOST_FLOWS} flows.")
        areas = sorted(
            (obj for obj in context.selected_objects if not lookup.armature_of(obj)), key=lambda obj: obj == active
        )
        if len(areas) != 2:
            x, y, z = context.scene.cursor.location.to_tuple()
            metre = 1 / timeline.unit()
            ends = {"Start": y - AREA_OFFSET * metre, "Goal": y + AREA_OFFSET * metre}
            collection: Any = context.collection
            areas = [
                add_area(collection, name, (x, at, z), (AREA_WIDTH * metre, AREA_DEPTH * metre))
                for name, at in ends.items()
            ]
        flow = stored.flows.add()
        stored.active_flow = len(stored.flows) - 1
        flow.start, flow.goal = areas


class WAYPOSE_OT_remove_crowd_entry(OnScene, bpy.types.Operator):
    """Take this off the Crowd panel's list. Its objects stay"""

    bl_idname = "waypose.remove_crowd_entry"
    bl_label = "Remove"
    bl_options: Any = {"UNDO", "INTERNAL"}
    __annotations__ = {
        "is_flow": BoolProperty(name="Flow", description="A flow, and not a character", **HIDDEN),
        "index": IntProperty(name="Index", description="Its place in the list", min=0, **HIDDEN),
    }

    def act(self, context: Context) -> None:
        stored = crowd_settings()
        (stored.flows if self.is_flow else stored.characters).remove(self.index)
        stored.active_flow = min(stored.active_flow, max(len(stored.flows) - 1, 0))


class WAYPOSE_OT_show_trouble(OnScene, bpy.types.Operator):
    """Go to the frame of this finding, and select its agent"""

    bl_idname = "waypose.show_trouble"
    bl_label = "Show"
    bl_options: Any = {"INTERNAL"}
    __annotations__ = {"index": IntProperty(name="Index", description="Its place in the list", min=0, **HIDDEN)}

    def act(self, context: Context) -> None:
        for finding in notes.current.troubles[self.index : self.index + 1]:
            context.scene.frame_set(finding.frame)
            if agent := context.view_layer.objects.get(finding.character or ""):
                for obj in context.selected_objects:
                    obj.select_set(False)
                agent.select_set(True)
                context.view_layer.objects.active = agent


CLASSES = (WAYPOSE_OT_add_crowd_characters, WAYPOSE_OT_add_flow, WAYPOSE_OT_remove_crowd_entry, WAYPOSE_OT_show_trouble)
