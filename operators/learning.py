"""Operators for what a character learns: its roadmap and its attractors."""

from typing import Any

import bpy

from .. import api
from ..addon import jobs
from ..addon.stored import properties, settings
from .base import TRANSIENT, OnCharacter
from .motions import Seeded


class WAYPOSE_OT_build_roadmap(Seeded, bpy.types.Operator):
    """Give the character a new roadmap of postures where it stands, for the Roadmap planner to use"""

    bl_idname = "waypose.build_roadmap"
    bl_label = "Build Roadmap"
    __annotations__ = {"frame": properties.start_property(**TRANSIENT), **properties.roadmap_properties(**TRANSIENT)}
    options_shown = ("postures", "sampler", "seed")

    def request(self, skills: Any) -> jobs.Request[api.RoadmapSummary]:
        options = {name: getattr(self, name) for name in self.options_shown}
        return skills.build_roadmap(self.character, frame=self.given("frame"), **options)

    def conclude(self, context: Any, result: api.RoadmapSummary) -> None:
        if self.show_result:
            settings.of(context.scene).show_roadmap = True
        self.report({"INFO"}, f"Built a roadmap of {result.postures:,} postures and {result.free_edges:,} free edges")


class WAYPOSE_OT_forget(OnCharacter, bpy.types.Operator):
    """Drop the character's roadmap and attractors. Its keys stay as they are"""

    bl_idname = "waypose.forget"
    bl_label = "Forget"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No character has a roadmap or attractors")
        rigs = (settings.of(obj) for obj in context.scene.objects if obj.type == "ARMATURE")
        return any(stored.is_property_set(name) for stored in rigs for name in settings.LEARNED)

    def act(self, context: Any) -> None:
        api.forget(self.character)


CLASSES = (WAYPOSE_OT_build_roadmap, WAYPOSE_OT_forget)
