"""Check and Repair in the sidebar."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon import notes
from ..addon.sidebar import chosen_objects, findings
from ..addon.stored import settings
from ..planners.body.roles import LIMBS
from .parts import ClosedSubPanel, paragraph

# The icon for each kind of finding.
ICONS = {
    "penetration": "MOD_PHYSICS",
    "self_penetration": "USER",
    "foot_slide": "MOD_DYNAMICPAINT",
    "joint_limit": "CON_ROTLIMIT",
    "pop": "IPO_CONSTANT",
    "balance": "ORIENTATION_GIMBAL",
    "effort": "FORCE_FORCE",
    "lost_grip": "UNLINKED",
}


class WAYPOSE_UL_findings(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, _: Any, row: Any, __: Any, ___: Any, ____: Any, index: int) -> None:  # type: ignore[override]
        finding, line = notes.current.findings[index], layout.row(align=True)
        text = line.split(factor=0.42)
        text.active = not row.is_intended
        text.label(text=str(finding.frames[0] if finding.frame is None else finding.frame), icon=ICONS[finding.kind])
        text.label(text=finding.prop or finding.bone, translate=False)
        icon = "PINNED" if row.is_intended else "UNPINNED"
        line.operator("waypose.mark_intended", text="", icon=icon, emboss=False).index = index


class WAYPOSE_PT_repair(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Check and Repair"

    def draw(self, context: Context) -> None:
        layout, stored, armature = self.layout, settings.of(context.scene), chosen_objects.character(context)
        row = layout.row(align=True)
        row.scale_y = 1.5
        row.operator("waypose.check", icon="VIEWZOOM")
        row.operator("waypose.repair", icon="MODIFIER")
        layout.operator("waypose.compare", icon="ARROW_LEFTRIGHT", depress=bool(settings.of(armature).set_aside))
        row = layout.row(align=True)
        row.operator("waypose.dynamics", icon=ICONS["balance"])
        if notes.current.dynamics:
            row.prop(stored, "show_balance", text="", icon="HIDE_OFF" if stored.show_balance else "HIDE_ON")
        if notes.current.checked == armature.name:
            self.draw_findings(context)
        layout.prop(stored, "lock_feet")
        layout.prop(stored, "use_range")
        if stored.use_range:
            row = layout.row(align=True)
            row.prop(stored, "frame_start")
            row.prop(stored, "frame_end")
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for limb in LIMBS:
            grid.prop_enum(stored, "limbs", limb)
        if settings.of(armature).intended:
            layout.operator("waypose.forget_intended", icon="UNPINNED")

    def draw_findings(self, context: Context) -> None:
        layout, listed = self.layout, findings.listed()
        if not notes.current.findings:
            layout.label(text="Nothing is wrong", icon="CHECKMARK")
            return
        layout.template_list("WAYPOSE_UL_findings", "", listed, "rows", listed, "chosen", rows=3)
        if finding := findings.chosen():
            is_mark = finding.frame is None
            frames = f"frames {finding.frames[0]} to {finding.frames[-1]}"
            paragraph(layout, context, f"Intended, on {frames}." if is_mark else f"{finding}.")


CLASSES = (WAYPOSE_UL_findings, WAYPOSE_PT_repair)
