"""The kept versions of the shot and of the chosen step, in the sidebar."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon.sidebar import chosen_objects
from ..addon.stored import settings
from .parts import InSidebar


class WAYPOSE_PT_versions(InSidebar, bpy.types.Panel):
    bl_label = "Versions"
    bl_parent_id = "WAYPOSE_PT_shot"
    bl_options: Any = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        self.draw_versions(context, "Whole Shot", "SHOT", 0)
        performer = chosen_objects.performer(context)
        for role in settings.of(context.scene).shot.cast:
            if performer and role.character == performer and role.active < len(role.steps):
                self.draw_versions(context, f"Step {role.active + 1}", "STEP", role.steps[role.active].uid)

    def draw_versions(self, context: Context, title: str, subject: str, uid: int) -> None:
        """Draw a row for each version of the step with a uid, or with 0 of the shot. A click switches to it."""
        heading = self.layout.row()
        heading.label(text=title)
        heading.operator("waypose.keep_version", text="Keep", icon="ADD").subject = subject
        column = self.layout.column(align=True)
        for one in (one for one in settings.of(context.scene).versions.kept if one.step == uid):
            row = column.row(align=True)
            for button in (
                row.operator("waypose.switch_version", text=one.name, depress=one.is_showing, translate=False),
                row.operator("waypose.rename_version", text="", icon="GREASEPENCIL"),
                row.operator("waypose.remove_version", text="", icon="X"),
            ):
                button.subject, button.version = subject, one.name
