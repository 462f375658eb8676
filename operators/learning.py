"""Operators for what a character learns: its roadmap and its attractors."""

import bpy
from bpy.types import Context

from .. import api
from ..addon import jobs, loader
from ..addon.stored import settings
from ..shots.edits import BuildRoadmap
from .base import OnCharacter
from .declared import FromDeclaration


class WAYPOSE_OT_build_roadmap(FromDeclaration[BuildRoadmap], bpy.types.Operator, declared=BuildRoadmap):
    def request(self) -> jobs.Request[api.RoadmapSummary]:
        return (yield from loader.requests.build_roadmap(self.character, self.checked_options()))

    def conclude(self, context: Context, result: api.RoadmapSummary) -> None:
        if self.show_result:
            settings.of(context.scene).show_roadmap = True
        self.report({"INFO"}, f"Built a roadmap of {result.postures:,} postures and {result.free_edges:,} free edges")


class WAYPOSE_OT_forget(OnCharacter, bpy.types.Operator):
    """Drop the character's roadmap and attractors. Its keys stay as they are"""

    bl_idname = "waypose.forget"
    bl_label = "Forget"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No character has a roadmap or attractors")
        rigs = (settings.of(obj) for obj in context.scene.objects if obj.type == "ARMATURE")
        return any(stored.is_property_set(name) for stored in rigs for name in settings.LEARNED)

    def act(self, context: Context) -> None:
        api.forget(self.character)


CLASSES = (WAYPOSE_OT_build_roadmap, WAYPOSE_OT_forget)
