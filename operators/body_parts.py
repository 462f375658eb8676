"""Operators that correct which parts of a character are rigid, and which give way."""

import bpy
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context

from .. import api
from ..addon.stored import body_marks, lookup, settings
from .base import OnCharacter


class WAYPOSE_OT_mark_body_part(OnCharacter, bpy.types.Operator):
    """Say whether a mesh, a bone or a vertex group of the character is rigid or gives way"""

    bl_idname = "waypose.mark_body_part"
    bl_label = "Mark Body Part"
    __annotations__ = {
        "part": StringProperty(
            name="Part",
            description="A mesh, a bone or a vertex group. If empty, the active bone or mesh",
            options={"SKIP_SAVE"},
        ),
        "kind": EnumProperty(
            name="Kind", description="How the part behaves", items=settings.BODY_PART_KINDS, default=body_marks.SOFT
        ),
    }

    def act(self, context: Context) -> None:
        active = context.view_layer.objects.active
        bone = context.active_pose_bone
        part = self.part or (bone.name if bone else active if active and active.type == "MESH" else None)
        if part is None:
            raise lookup.bad("Select one of the character's meshes, or a bone in Pose Mode.")
        api.mark_body_part(self.character, part, self.kind)
        self.report({"INFO"}, f"{api.soft_share(self.character):.0%} of the skin gives way")


class WAYPOSE_OT_reset_body_parts(OnCharacter, bpy.types.Operator):
    """Remove the character's marks, so that Waypose tells by itself which parts give way"""

    bl_idname = "waypose.reset_body_parts"
    bl_label = "Reset Body Parts"

    def act(self, context: Context) -> None:
        api.reset_body_parts(self.character)


CLASSES = (WAYPOSE_OT_mark_body_part, WAYPOSE_OT_reset_body_parts)
