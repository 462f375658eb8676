"""Menu entries, which are also how F3 finds the operators."""

from typing import Any

import bpy

SECTIONS = (
    ("walk", "reach", "relax", "in_between", "clear"),
    ("pick_up", "next_grip", "put_down", "carry_together"),
    ("edit_footprints", "update_walk", "finish_footprints"),
    ("simplify", "push_to_nla"),
    ("build_roadmap", "forget"),
    ("bone_map", "capture", "reset_limits"),
    ("add_target", "demo_scene"),
)


class VIEW3D_MT_waypose(bpy.types.Menu):
    bl_label = "Waypose"

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.operator_context = "INVOKE_DEFAULT"
        for number, section in enumerate(SECTIONS):
            if number:
                layout.separator()
            for name in section:
                layout.operator(f"waypose.{name}")


def _submenu(menu: Any, context: Any) -> None:
    menu.layout.separator()
    menu.layout.menu(VIEW3D_MT_waypose.__name__)


def _mannequin(menu: Any, context: Any) -> None:
    menu.layout.operator("waypose.add_mannequin", icon="OUTLINER_OB_ARMATURE")


ENTRIES = (("VIEW3D_MT_object", _submenu), ("VIEW3D_MT_pose", _submenu), ("VIEW3D_MT_armature_add", _mannequin))
