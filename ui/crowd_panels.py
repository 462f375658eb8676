"""Crowds and flocks in the sidebar."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon import notes
from ..addon.stored import crowd_properties, roster, settings
from ..addon.stored.properties import has_custom
from ..planners.crowd import choices
from ..planners.errors import PlanError
from .parts import ClosedSubPanel, paragraph

SHOWN = 6  # unresolved findings that are listed


class SceneSubPanel(ClosedSubPanel):
    """A mix-in for a closed sub-panel that shows whether or not a character is chosen."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return True


class WAYPOSE_UL_flows(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, flow: Any, icon: Any, active: Any, name: Any) -> None:  # type: ignore[override]
        start, goal = (area.name if area else "?" for area in (flow.start, flow.goal))
        row = layout.split(factor=0.8)
        row.alert = not (flow.start and flow.goal)
        row.label(text=f"{start} > {goal}", translate=False)
        row.label(text=f"{flow.count:,}")


class WAYPOSE_PT_crowd(SceneSubPanel, bpy.types.Panel):
    bl_label = "Crowd"

    def draw(self, context: Context) -> None:
        layout, stored = self.layout, settings.of(context.scene).crowd
        row = layout.row()
        row.scale_y = 1.5
        row.operator("waypose.crowd", icon="COMMUNITY")
        self.draw_crowd(context)
        self.draw_troubles(context)
        column = layout.column(align=True)
        for index, entry in enumerate(stored.characters):
            row = column.row(align=True)
            row.prop(entry, "object", text="")
            row.operator("waypose.remove_crowd_entry", text="", icon="REMOVE").index = index
        column.operator("waypose.add_crowd_characters", icon="ADD")
        if stored.flows:
            layout.template_list("WAYPOSE_UL_flows", "", stored, "flows", stored, "active_flow", rows=2)
        row = layout.row(align=True)
        row.operator("waypose.add_flow", icon="ADD")
        if stored.active_flow < len(stored.flows):
            removal = row.operator("waypose.remove_crowd_entry", text="", icon="REMOVE")
            removal.is_flow, removal.index = True, stored.active_flow
            column, flow = self.column(), stored.flows[stored.active_flow]
            for name in ("start", "goal", "count", "entry"):
                column.prop(flow, name)
            if flow.entry in choices.GRADUAL_ENTRIES:
                column.prop(flow, "over")
            column.prop(flow, "sit")
        self.column().prop(stored, "seconds")

    def draw_crowd(self, context: Context) -> None:
        """Draw the buttons for the current crowd and for its active agent, if the scene has a crowd."""
        if not roster.in_scene():
            return
        active, box = context.view_layer.objects.active, self.layout.box().column(align=True)
        crowd = roster.current(active)
        row = box.row(align=True)
        row.label(text=crowd.name, icon="OUTLINER_COLLECTION", translate=False)
        for name, icon in (("update_crowd", "FILE_REFRESH"), ("export_tracks", "EXPORT"), ("clear_crowd", "TRASH")):
            row.operator(f"waypose.{name}", text="", icon=icon).crowd = crowd.name
        if agent := roster.agent_of(active):
            try:
                is_locked = agent[roster.NUMBER] in roster.roster_of(crowd).locked
            except PlanError as refusal:
                paragraph(box, context, str(refusal))
                return
            box.separator()
            row = box.row(align=True)
            row.label(text=agent.name, icon="USER", translate=False)
            row.operator("waypose.lock_agent", text="", icon="LOCKED" if is_locked else "UNLOCKED", depress=is_locked)
            row.operator("waypose.remove_agent", text="", icon="X")
            box.operator("waypose.reroute_agent", icon="CON_FOLLOWPATH")
            box.operator_menu_enum("waypose.change_detail", "detail")

    def draw_troubles(self, context: Context) -> None:
        """Draw what the last crowd or flock has left unresolved."""
        if not (notes.current.troubles and roster.in_scene(with_flocks=True)):
            return
        box = self.layout.box().column(align=True)
        for index, finding in enumerate(notes.current.troubles[:SHOWN]):
            row = box.row()
            paragraph(row, context, f"{finding}.")
            row.operator("waypose.show_trouble", text="", icon="VIEWZOOM", emboss=False).index = index
        if (more := len(notes.current.troubles) - SHOWN) > 0:
            box.label(text=f"And {more:,} more")


class WAYPOSE_PT_crowd_options(SceneSubPanel, bpy.types.Panel):
    bl_label = "Options"
    bl_parent_id = "WAYPOSE_PT_crowd"

    def draw(self, context: Context) -> None:
        stored, column = settings.of(context.scene).crowd, self.column()
        column.prop(stored, "use_frame")
        if stored.use_frame:
            column.prop(stored, "frame")
        for name in ("seed", "use_clips", "detail"):
            column.prop(stored, name)
        if stored.detail == choices.AUTO:
            column.prop(stored, "near")
            column.prop(stored, "far")
        if stored.active_flow < len(stored.flows):
            column.label(text="This Flow")
            flow = stored.flows[stored.active_flow]
            for name in ("group", "speed", "leave", "detail"):
                row = column.row()
                row.active = not (name == "leave" and flow.sit)
                row.prop(flow, name)


class WAYPOSE_PT_flock(SceneSubPanel, bpy.types.Panel):
    bl_label = "Flock"
    bl_parent_id = "WAYPOSE_PT_crowd"

    def draw(self, context: Context) -> None:
        stored, row = settings.of(context.scene).crowd, self.layout.row(align=True)
        row.operator("waypose.flock", icon="FORCE_BOID")
        if flocks := [one for one in roster.in_scene(with_flocks=True) if has_custom(one, roster.FLOCK)]:
            row.operator("waypose.clear_crowd", text="", icon="TRASH").crowd = flocks[-1].name
        column = self.column()
        for name in (
            *(f"flock_{part}" for part in ("object", "leader", "count", "seconds", "speed")),
            *crowd_properties.WEIGHTS,
        ):
            column.prop(stored, name)


CLASSES = (WAYPOSE_UL_flows, WAYPOSE_PT_crowd, WAYPOSE_PT_crowd_options, WAYPOSE_PT_flock)
