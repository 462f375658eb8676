"""The operator that tries another grip on a prop."""

import bpy
from bpy.types import Context

from .. import api
from ..addon import jobs, loader, notes
from ..addon.stored import holds
from ..shots.edits import NextGrip
from .declared import FromDeclaration


def has_held() -> bool:
    """Tell whether any prop of the scene has been picked up."""
    return any(holds.tokens(own) for prop in holds.handled() for own in holds.keyed(prop))


class WAYPOSE_OT_next_grip(FromDeclaration[NextGrip], bpy.types.Operator, declared=NextGrip):
    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Use Pick Up first")
        return has_held()

    def request(self) -> jobs.Request[api.Take]:
        return (yield from loader.requests.next_grip(self.character, self.checked_options()))

    def conclude(self, context: Context, result: api.Take) -> None:
        notes.current.messages = result.messages
        self.report({"WARNING" if result.messages else "INFO"}, " ".join([f"Grip {result.grip}.", *result.messages]))
        if self.show_result:
            context.scene.frame_set(result.events["grasp"])


CLASSES = (WAYPOSE_OT_next_grip,)
