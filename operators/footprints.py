"""Operators that edit the footprints of a walk."""

import bpy
from bpy.types import Context

from .. import api
from ..addon import jobs, loader
from ..addon.stored import footprints, records
from ..shots.edits import UpdateWalk
from .base import OnCharacter
from .declared import FromDeclaration


class WAYPOSE_OT_edit_footprints(OnCharacter, bpy.types.Operator):
    """Make an object for each footprint of the walk at the playhead, to move, turn or retime"""

    bl_idname = "waypose.edit_footprints"
    bl_label = "Edit Footprints"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Nothing has been planned yet. Use Walk To first")
        return any(obj.type == "ARMATURE" and records.active(obj) for obj in context.scene.objects)

    def act(self, context: Context) -> None:
        count = len(api.edit_footprints(self.character))
        self.report({"INFO"}, f"{count} footprints. Change any, and then use Update Walk")


def _is_editing(operator: type[OnCharacter], context: Context) -> bool:
    operator.poll_message_set("No footprints are being edited. Use Edit Footprints first")
    return any(map(footprints.walker_of, context.scene.objects))


class WAYPOSE_OT_update_walk(FromDeclaration[UpdateWalk], bpy.types.Operator, declared=UpdateWalk):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _is_editing(cls, context)

    def request(self) -> jobs.Request[api.Take]:
        return (yield from loader.requests.update_walk(self.character, self.checked_options()))

    def conclude(self, context: Context, result: api.Take) -> None:
        self.report_take(result, f"Keyed frames {result.frame_start} to {result.frame_end} again")


class WAYPOSE_OT_finish_footprints(OnCharacter, bpy.types.Operator):
    """Remove the footprint objects. The keys stay as the last update left them"""

    bl_idname = "waypose.finish_footprints"
    bl_label = "Finish Footprints"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _is_editing(cls, context)

    def act(self, context: Context) -> None:
        api.finish_footprints(self.character)


CLASSES = (WAYPOSE_OT_edit_footprints, WAYPOSE_OT_update_walk, WAYPOSE_OT_finish_footprints)
