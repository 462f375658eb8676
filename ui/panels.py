"""The sidebar tab."""

import bpy
from bpy.types import Context, Object, UILayout

from ..addon import notes
from ..addon.sidebar import chosen_objects
from ..addon.stored import footprints, holds, records, settings
from ..planners.body.limits import RANGES, title
from ..planners.body.roles import ROLES, SIDE_WORDS
from ..planners.body.style import SLIDERS
from ..planners.errors import PlanError
from ..planners.rigid.choices import CAR, DRONE
from ..shots.skills import SKILLS, SLOT
from ..shots.traits import Button, Skill
from . import (
    body_panel,
    clip_panel,
    crowd_panels,
    move_panel,
    moving_parts,
    repair_panel,
    seats,
    shot_panels,
    version_panel,
)
from .parts import ClosedSubPanel, InSidebar, draw_setting, paragraph, refusal_text

MOTION_TITLES = {records.IN_BETWEEN: "In-Between", records.LAYER: "In Passing"}
BUTTON_ROWS = {Button.LARGE: (2, 1.5), Button.SMALL: (3, 1.0)}  # how many buttons a row has, and its height
LISTED = 6  # motions that are listed, of those that are not steps of the shot


class WAYPOSE_PT_main(InSidebar, bpy.types.Panel):
    bl_label = "Waypose"

    def draw(self, context: Context) -> None:
        layout, stored = self.layout, settings.of(context.scene)
        if not any(obj.type == "ARMATURE" for obj in context.scene.objects):
            if not stored.shot.cast:
                paragraph(layout, context, "Import a rigged character, or start with ours.")
                layout.operator("waypose.house_scene", icon="HOME")
                layout.operator("waypose.demo_scene", icon="SCENE_DATA")
            layout.operator("waypose.add_mannequin", text="Add Mannequin", icon="OUTLINER_OB_ARMATURE")
            self.draw_status(context, None)
            return
        armature = chosen_objects.character(context)
        target = chosen_objects.target(context, armature)
        column = layout.column()
        column.prop(
            stored,
            "character",
            text="",
            icon="ARMATURE_DATA",
            placeholder=armature.name if armature else "Character",
        )
        row = column.row(align=True)
        row.prop(stored, "target", text="", icon="EMPTY_AXIS", placeholder=target.name if target else "3D Cursor")
        row.operator("waypose.add_target", text="", icon="ADD")
        column = layout.column()
        column.use_property_split, column.use_property_decorate = True, False
        column.prop(stored, "style")
        column.prop(stored, "hand")
        draw_setting(column, context, "arrive")
        column.prop(stored, "layer")

        column = layout.column(align=True)
        for size, (across, height) in BUTTON_ROWS.items():
            skills = [one for one in SKILLS.values() if one.button is size and not one.is_only_a_step]
            for number, skill in enumerate(skills):
                if number % across == 0:
                    row = column.row(align=True)
                    row.scale_y = height
                row.operator(f"waypose.{skill.kind}", icon=skill.icon)
        row = column.row(align=True)
        row.operator("waypose.in_between")
        row.operator("waypose.edit_footprints", text="Footprints")
        row.operator("waypose.clear", text="Clear")
        if armature and (shown := footprints.shown(armature)):
            self.draw_footprints(context, shown)
        self.draw_status(context, armature)

    def draw_footprints(self, context: Context, shown: list[Object]) -> None:
        """Draw the controls for the footprints that are being edited."""
        box, active = self.layout.box(), context.view_layer.objects.active
        if active in shown:
            stored, column = settings.of(active).footprint, box.column(align=True)
            column.label(text=active.name, translate=False)
            column.prop(stored, "frame")
            column.prop(stored, "duration")
            if stored.fault:
                paragraph(box, context, f"It cannot be taken: {stored.fault}.")
        else:
            paragraph(box, context, "Select a footprint to move, turn or retime it.")
        row = box.row(align=True)
        row.operator("waypose.update_walk", text="Update", icon="FILE_REFRESH")
        row.operator("waypose.finish_footprints", text="Finish", icon="CHECKMARK")

    def draw_status(self, context: Context, armature: Object | None) -> None:
        """Draw the progress, the last refusal or the last messages, and list the motions that are not steps."""
        layout, progress, refusal = self.layout, notes.current.progress, notes.current.refusal
        if progress:
            layout.progress(factor=progress.share, text="Esc to Cancel")
            paragraph(layout, context, progress.stage)
        elif refusal:
            box = layout.box()
            row = box.row()
            row.label(text=title(refusal.status).replace(" Of ", " of "), icon="ERROR")
            row.operator("waypose.dismiss", text="", icon="X", emboss=False)
            refusal_text(box, context, str(refusal))
        elif notes.current.messages:
            box = layout.box()
            row = box.row()
            row.label(text="Note", icon="INFO")
            row.operator("waypose.dismiss", text="", icon="X", emboss=False)
            paragraph(box, context, " ".join(notes.current.messages))
        try:
            motions = records.motions(armature) if armature else []
        except PlanError as damage:
            paragraph(layout, context, str(damage))
            return
        column = layout.column(align=True)
        for motion in [motion for motion in motions if motion.step is None][-LISTED:]:
            row = column.row()
            row.label(text=MOTION_TITLES.get(motion.kind, title(motion.kind)), icon="KEYFRAME")
            row.label(text=f"{motion.start} to {motion.end}")


class WAYPOSE_PT_walk(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Walk"

    def draw(self, context: Context) -> None:
        stored, column = settings.of(context.scene), self.column()
        for name in ("speed", "facing", "doors"):
            draw_setting(column, context, name)
        for name in ("via", "via_collection", "travel"):
            column.prop(stored, name)
        column = self.layout.column(align=True)
        for name in SLIDERS:
            column.prop(stored, name)


def _panel_of(skill: type[Skill]) -> type:
    """Return the closed panel that shows the settings which a skill's declaration lists for it."""

    def draw(panel: ClosedSubPanel, context: Context) -> None:
        column = panel.column()
        for name in skill.panel:
            draw_setting(column, context, name)
        if skill.takes(SLOT):
            seats.draw_buttons(panel.layout, context)

    return type(f"WAYPOSE_PT_{skill.kind}", (ClosedSubPanel, bpy.types.Panel), {"bl_label": skill.title, "draw": draw})


class WAYPOSE_PT_props(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Props"

    def draw(self, context: Context) -> None:
        stored, armature, column = settings.of(context.scene), chosen_objects.character(context), self.column()
        held = _held(armature, context.scene.frame_current)
        for hold in held:
            hands = "Both Hands" if len(hold.sides) > 1 else f"{SIDE_WORDS[hold.sides[0]].title()} Hand"
            column.label(text=f"{hands}: {hold.prop.name}", icon="VIEW_PAN", translate=False)
        prop = chosen_objects.prop(context)
        destination = chosen_objects.destination(context, [hold.prop for hold in held] or [prop])
        column.prop(stored, "prop", placeholder=prop.name if prop else "Select One")
        for name in ("mass", "upright") if prop else ():
            column.prop(settings.of(prop), name)
        column.prop(stored, "destination", placeholder=destination.name if destination else "3D Cursor")
        for name in ("turn", "walk_up", "grip_empty"):
            column.prop(stored, name)
        self.layout.operator("waypose.next_grip", icon="FILE_REFRESH")
        partners = ", ".join(obj.name for obj in chosen_objects.partners(context, armature))
        self.column().prop(stored, "partner", placeholder=partners or "Select One")
        self.layout.operator("waypose.carry_together", icon="COMMUNITY")


def _held(armature: Object | None, frame: int) -> list[holds.Hold]:
    """Return a character's holds on props on a frame."""
    try:
        return holds.at(armature, frame) if armature else []
    except PlanError:  # the main panel says that a record is damaged
        return []


class WAYPOSE_PT_keys(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Keys"

    def draw(self, context: Context) -> None:
        column = self.layout.column(align=True)
        column.operator("waypose.simplify", icon="IPO_BEZIER")
        column.operator("waypose.push_to_nla", icon="NLA_PUSHDOWN")


class WAYPOSE_PT_obstacles(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Obstacles"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.scene.objects)

    def draw(self, context: Context) -> None:
        column, active = self.column(), context.view_layer.objects.active
        column.prop(settings.of(context.scene), "obstacles", placeholder="All Rendered")
        if active and active.type != "ARMATURE":
            column.column(heading="Ignore").prop(settings.of(active), "ignore", text=active.name, translate=False)
            soft = column.column(heading="Soft")
            soft.active = not settings.of(active).ignore
            soft.prop(settings.of(active), "soft", text=active.name, translate=False)


class WAYPOSE_PT_bones(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Bone Map"

    def draw(self, context: Context) -> None:
        self.layout.operator("waypose.bone_map", icon="VIEWZOOM")
        _draw_bone_table(self.column(), context, "bones")


class WAYPOSE_PT_controls(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Controls"
    bl_parent_id = "WAYPOSE_PT_bones"

    def draw(self, context: Context) -> None:
        paragraph(self.layout, context, "Where constraints move a bone, name the control to key. Rigify needs none.")
        _draw_bone_table(self.column(), context, "controls")


def _draw_bone_table(column: UILayout, context: Context, table: str) -> None:
    """Draw a bone field for each body part, from the character's table "bones" or "controls"."""
    armature = chosen_objects.character(context)
    for role in ROLES:
        label = title(role.replace(".", " "))
        column.prop_search(
            getattr(settings.of(armature), table), settings.field(role), armature.data, "bones", text=label
        )


class WAYPOSE_PT_limits(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Joint Limits"

    def draw(self, context: Context) -> None:
        limits, column = settings.of(chosen_objects.character(context)).limits, self.layout.column(align=True)
        for name in RANGES:
            halves = column.split(factor=0.5, align=True)
            halves.label(text=title(name))
            halves.row(align=True).prop(limits, name, text="")
        self.layout.operator("waypose.reset_limits", text="Reset", icon="LOOP_BACK")


class WAYPOSE_PT_overlays(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Overlays"

    def draw(self, context: Context) -> None:
        layout, stored, captured = self.layout, settings.of(context.scene), notes.current.view is not None
        column = layout.column()
        for name in ("steps", "bars", "path", "footprints", "parts", "balance", "search", "roadmap", "attractors"):
            column.prop(stored, f"show_{name}")
        row = layout.row(align=True)
        row.operator("waypose.capture", text="Capture Again" if captured else "Show Capture", icon="HIDE_OFF")
        if captured:
            row.operator("waypose.dismiss", text="", icon="X")
        column = layout.column()
        column.active = captured
        for name in ("show_shapes", "show_limits", "show_obstacles"):
            column.prop(stored, name)


class WAYPOSE_PT_advanced(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Advanced"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.scene.objects)

    def draw(self, context: Context) -> None:
        stored, armature, column = settings.of(context.scene), chosen_objects.character(context), self.column()
        column.prop(stored, "grow_end")
        for name in ("seed", "planner"):
            column.prop(stored, name)
        if (obj := chosen_objects.moved_object(context)) and settings.of(obj).move.motion in (DRONE, CAR):
            column.prop(settings.of(obj).move, "steering")
        if armature is None:
            return
        learned = settings.of(armature)
        column.prop(stored, "search")
        column.separator()
        for name in ("postures", "sampler"):
            column.prop(stored, name)
        row = self.layout.row(align=True).split(factor=0.62, align=True)
        row.operator("waypose.build_roadmap")
        row.operator("waypose.forget")
        column = self.layout.column(align=True)
        for size, text in ((learned.roadmap_size, "Roadmap Postures"), (learned.attractors_size, "Reaches Learned")):
            if size:
                column.label(text=f"{text}: {size:,}")
        column = self.column()
        for name in ("routes", "vision"):
            column.prop(settings.of(context.scene).crowd, name)
        self.layout.separator()
        self.layout.operator("waypose.house_scene", icon="HOME")
        self.layout.operator("waypose.station_scene", icon="COMMUNITY")
        self.layout.operator("waypose.demo_scene", icon="SCENE_DATA")


CLASSES = (
    WAYPOSE_PT_main,
    *shot_panels.CLASSES,
    version_panel.WAYPOSE_PT_versions,
    *repair_panel.CLASSES,
    WAYPOSE_PT_walk,
    *clip_panel.CLASSES,
    *(_panel_of(skill) for skill in SKILLS.values() if skill.panel),
    WAYPOSE_PT_props,
    moving_parts.WAYPOSE_PT_moving_parts,
    *move_panel.CLASSES,
    *crowd_panels.CLASSES,
    WAYPOSE_PT_keys,
    WAYPOSE_PT_obstacles,
    WAYPOSE_PT_bones,
    WAYPOSE_PT_controls,
    body_panel.WAYPOSE_PT_body_parts,
    WAYPOSE_PT_limits,
    WAYPOSE_PT_overlays,
    WAYPOSE_PT_advanced,
)
