"""Menu entries, which are also how F3 finds the operators."""

from typing import Any

import bpy
from bpy.types import Context, Menu

from ..addon.stored import settings
from ..shots.skills import SKILLS

# The operators of the Waypose menu, with a separator between two sections.
SECTIONS = (
    tuple(kind for kind, skill in SKILLS.items() if not skill.is_only_a_step),
    ("in_between", "next_grip", "clear"),
    ("show_places", "next_place", "previous_place"),
    ("find_moving_parts", "mark_moving_part", "unmark_moving_part", "forget_moving_parts"),
    ("add_goal", "clear_move"),
    ("add_clip", "add_clip_files", "add_clip_action", "remove_clip", "build_clips"),
    ("plan_shot", "add_step", "remove_step", "move_step", "prioritize", "mark_steps", "import_shot", "export_shot"),
    ("mute_polish", "drop_polish"),
    ("keep_version", "switch_version", "rename_version", "remove_version"),
    ("drag_step",),
    ("crowd", "add_crowd_characters", "add_flow", "update_crowd", "export_tracks", "clear_crowd", "flock"),
    ("reroute_agent", "change_detail", "lock_agent", "remove_agent"),
    ("edit_footprints", "update_walk", "finish_footprints"),
    ("check", "dynamics", "repair", "compare", "next_finding", "mark_intended", "forget_intended"),
    ("simplify", "push_to_nla"),
    ("build_roadmap", "forget"),
    ("bone_map", "capture", "mark_body_part", "reset_body_parts", "reset_limits"),
    ("add_target", "house_scene", "station_scene", "demo_scene"),
)
CHOICES = {
    "add_step": "kind",
    "move_step": "direction",
    "change_detail": "detail",
    "drag_step": "edge",
}  # submenus, by property


class VIEW3D_MT_waypose(bpy.types.Menu):
    bl_label = "Waypose"

    def draw(self, context: Context | None) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        for number, section in enumerate(SECTIONS):
            if number:
                layout.separator()
            for name in section:
                if name in CHOICES:
                    layout.operator_menu_enum(f"waypose.{name}", CHOICES[name])
                else:
                    layout.operator(f"waypose.{name}")


def _submenu(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.menu(VIEW3D_MT_waypose.__name__)


def _mannequin(menu: Menu, context: Context) -> None:
    menu.layout.operator("waypose.add_mannequin", icon="OUTLINER_OB_ARMATURE")


def _step_bars(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.prop(settings.of(context.scene), "show_bars", text="Waypose Step Bars")
    menu.layout.operator_menu_enum("waypose.drag_step", CHOICES["drag_step"])


# Blender's own menus, each with the function that adds our entry to it.
ENTRIES = (
    ("VIEW3D_MT_object", _submenu),
    ("VIEW3D_MT_pose", _submenu),
    ("VIEW3D_MT_armature_add", _mannequin),
    ("TIME_MT_view", _step_bars),
    ("DOPESHEET_MT_view", _step_bars),
)
