"""The Clips list in the sidebar, what it covers, and which clip plays when."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon import notes
from ..addon.clips import clip_list as clips
from ..addon.results import Coverage, Played
from ..addon.sidebar import chosen_objects
from ..addon.stored import records, settings
from ..addon.stored.properties import Group
from ..planners.errors import PlanError
from .parts import ClosedSubPanel, InSidebar, draw_setting, paragraph

PARTS_SHOWN = 7  # parts of a motion that are listed, round the playhead
APART = "No transition leads into or out of it, so a walk can only use it alone."


def _coverage(context: Context) -> Coverage | None:
    """Return what the clips were found to cover, unless that was for another character or another list."""
    known, armature = notes.current.coverage, chosen_objects.character(context)
    return known[2] if known and armature and known[:2] == (armature.name, clips.fingerprint()) else None


def _fault(coverage: Coverage | None, entry: Group) -> str:
    """Return why an entry of the list cannot be used, or nothing. A file gives a clip for each of its actions."""
    names = (name for name in coverage.unusable if entry.name in (name, name.partition(": ")[0])) if coverage else ()
    return next((f"The clip '{name}' {coverage.unusable[name]}." for name in names if coverage), "")


def _played(context: Context) -> list[Played]:
    """Return which clip plays when in the motion at the playhead, or else in the nearest that plays clips."""
    armature, now = chosen_objects.character(context), context.scene.frame_current
    try:
        motions = [motion for motion in records.motions(armature) if motion.clips is not None] if armature else []
    except PlanError:  # the main panel says that a record is damaged
        return []
    motion = min(motions, key=lambda motion: max(motion.start - now, now - motion.end + 0.5), default=None)
    return [Played(*row) for row in motion.clips or () if row[1] < motion.end] if motion else []


class WAYPOSE_UL_clips(bpy.types.UIList):
    _shown: Coverage | None = None  # found once for all the rows

    def draw_item(self, context: Any, layout: Any, _: Any, entry: Any, __: Any, ___: Any, ____: Any) -> None:  # type: ignore[override]
        row, is_faulty = layout.row(align=True), bool(_fault(WAYPOSE_UL_clips._shown, entry))
        icon = "ERROR" if is_faulty else "FILE" if entry.file else "ARMATURE_DATA" if entry.object else "ACTION"
        name = row.row()
        name.active, name.alert = entry.use, is_faulty
        name.prop(entry, "name", text="", icon=icon, emboss=False)
        row.prop(entry, "use", text="")


class WAYPOSE_MT_add_clip(bpy.types.Menu):
    bl_label = "Add Clips"
    bl_description = "Add files, armatures or an action to the list"

    def draw(self, context: Context | None) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        layout.operator("waypose.add_clip_files", text="Files...", icon="FILE")
        layout.operator("waypose.add_clip", text="Selected Armatures", icon="ARMATURE_DATA")
        layout.operator("waypose.add_clip_action", text="Action...", icon="ACTION")


class WAYPOSE_PT_clips(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Clips"

    @classmethod
    def poll(cls, context: Context) -> bool:
        """Show the panel with any armature, as imported clips can keep the character from being known."""
        return any(obj.type == "ARMATURE" for obj in context.scene.objects)

    def draw(self, context: Context) -> None:
        layout, stored = self.layout, settings.of(context.scene)
        if not stored.clips:
            paragraph(layout, context, "Add motion capture, and Walk To moves as its actor did.")
            layout.menu("WAYPOSE_MT_add_clip", icon="ADD")
            return
        coverage = WAYPOSE_UL_clips._shown = _coverage(context)
        row = layout.row()
        row.template_list("WAYPOSE_UL_clips", "", stored, "clips", stored, "active_clip", rows=4)
        column = row.column(align=True)
        column.menu("WAYPOSE_MT_add_clip", text="", icon="ADD")
        column.operator("waypose.remove_clip", text="", icon="REMOVE")
        row = layout.row(align=True)
        row.operator("waypose.play_clip", icon="PLAY")
        row.operator("waypose.build_clips", text="Check", icon="VIEWZOOM")
        if stored.active_clip < len(stored.clips):
            self.draw_entry(context, stored.clips[stored.active_clip], coverage)
        if coverage:
            self.draw_coverage(context, coverage)
        column = self.column()
        for name in ("clips", "tagged") if stored.use_clips else ("clips",):
            draw_setting(column, context, name)

    def draw_entry(self, context: Context, entry: Group, coverage: Coverage | None) -> None:
        if text := _fault(coverage, entry) or (APART if coverage and entry.name in coverage.apart else ""):
            paragraph(self.layout.box(), context, text)
        column = self.column()
        for name in (*(("file", "take") if entry.file else ("object", "action")), "tags", "rate", "mirror"):
            column.prop(entry, name)

    def draw_coverage(self, context: Context, coverage: Coverage) -> None:
        box, speed = self.layout.box(), f" at {coverage.speed:.1f} m/s" if coverage.speed else ""
        box.label(text=f"{coverage.seconds:.0f} s{speed}", icon="TIME")
        if coverage.has:
            paragraph(box, context, f"Has {', '.join(coverage.has)}.")
        if coverage.lacks:
            paragraph(box, context, f"No {', no '.join(coverage.lacks)}.")


class WAYPOSE_PT_playing(InSidebar, bpy.types.Panel):
    bl_label = "What Plays When"
    bl_parent_id = "WAYPOSE_PT_clips"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(_played(context))

    def draw(self, context: Context) -> None:
        parts, now = _played(context), context.scene.frame_current
        column = self.layout.column(align=True)
        current = max(sum(part.frame_start <= now for part in parts) - 1, 0)
        first = max(min(current - PARTS_SHOWN // 2, len(parts) - PARTS_SHOWN), 0)
        for number, part in enumerate(parts[first : first + PARTS_SHOWN], first):
            halves = column.split(factor=0.3)
            halves.active = number == current
            halves.label(text=str(part.frame_start), icon="TRIA_RIGHT" if number == current else "BLANK1")
            text = part.clip or f"Gait: {part.reason}"
            halves.label(text=text, icon="MOD_MIRROR" if part.is_mirrored else "NONE", translate=False)


CLASSES = (WAYPOSE_UL_clips, WAYPOSE_MT_add_clip, WAYPOSE_PT_clips, WAYPOSE_PT_playing)
