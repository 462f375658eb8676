"""The panel that says which parts of a character are rigid, and which give way."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon.sidebar import chosen_objects
from ..addon.stored import body_marks, lookup, settings
from ..planners.errors import PlanError
from .parts import ClosedSubPanel, paragraph


class WAYPOSE_PT_body_parts(ClosedSubPanel, bpy.types.Panel):
    bl_label = "Body Parts"

    def draw(self, context: Context) -> None:
        layout = self.layout
        armature: Any = chosen_objects.character(context)  # `poll` has found one
        active: Any = context.view_layer.objects.active
        try:
            marks = body_marks.of(armature)
        except PlanError as damage:
            paragraph(layout, context, str(damage))
        else:
            if active and active.type == "MESH" and lookup.armature_of(active) == armature:
                layout.label(text=active.name, icon="MESH_DATA", translate=False)
                layout.row().prop(settings.of(active), "body_part", expand=True)
                chosen = active.vertex_groups.active
            else:
                paragraph(layout, context, "Select a mesh or a bone to say whether it gives way.")
                chosen = armature.data.bones.active
            for name in dict.fromkeys([*([chosen.name] if chosen else []), *marks]):
                self.draw_part(name, name in armature.data.bones, marks.get(name, body_marks.AUTO))
        layout.operator("waypose.reset_body_parts", text="Reset", icon="LOOP_BACK")

    def draw_part(self, name: str, is_bone: bool, its_kind: str) -> None:
        """Draw a bone or a vertex group, with a button for each kind."""
        self.layout.label(text=name, icon="BONE_DATA" if is_bone else "GROUP_VERTEX", translate=False)
        row = self.layout.row(align=True)
        for kind, label, _ in settings.BODY_PART_KINDS:
            button = row.operator("waypose.mark_body_part", text=label, depress=kind == its_kind)
            button.part, button.kind = name, kind
