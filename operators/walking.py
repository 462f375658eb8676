"""Operators that plan a walk, and that edit its footprints."""

from typing import Any

import bpy
from bpy.props import CollectionProperty

from .. import api
from ..addon import jobs, notes
from ..addon.stored import footprints, properties, records, settings
from ..planners.locomotion.style import SLIDERS
from .base import Lengthy, OnCharacter
from .clips import check_clips, draw_clip_options
from .motions import Aimed, draw_switched


class WAYPOSE_OT_walk(Aimed, bpy.types.Operator):
    """Find the way to the target, plan the footprints, and key a walk on them"""

    bl_idname = "waypose.walk"
    bl_label = "Walk To"
    __annotations__ = {
        **properties.walk_properties(options={"SKIP_SAVE"}),
        **properties.clip_properties(options={"SKIP_SAVE"}),
        "via": CollectionProperty(
            name="Via",
            description="The names of objects to pass on the way, or of curves to follow",
            type=bpy.types.OperatorFileListElement,  # a plain group loses its name in Blender 5
            options={"SKIP_SAVE", "HIDDEN"},
        ),
    }
    options_shown = ("travel", "frame", "seed")

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        stored = settings.of(context.scene)
        self.default("use_clips", stored.use_clips and bool(api.listed_clips()))
        for name in ("planner", "search", "tag", "tag_start", "tag_end"):
            self.default(name, getattr(stored, name))
        self.switched(context, "speed")
        self.switched(context, "facing")
        if not self.via:
            passed = sorted(
                stored.via_collection.all_objects if stored.via_collection else (), key=lambda obj: obj.name
            )
            for obj in filter(None, [stored.via, *passed]):
                if obj.name != self.target and obj.name in context.scene.objects:
                    self.via.add().name = obj.name

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        arguments = self.manner() | {name: self.wanted(name) for name in ("speed", "facing")}
        if arguments["speed"] is not None:
            arguments["speed"] = round(arguments["speed"], 4)
        via = [item.name for item in self.via]
        if self.use_clips:
            arguments |= {"clips": True, "search": self.search, "tagged": properties.tagged_of(self)}
            yield from check_clips(skills, self.character)
        return (yield from self.as_step(skills, "walk", self.place(), via=via, **arguments))

    def draw(self, context: Any) -> None:
        self.draw_target(context)
        for name in ("speed", "facing"):
            draw_switched(self.layout, self, name)
        for name in ("style", *(SLIDERS if self.style == "custom" else ())):
            self.layout.prop(self, name)
        if api.listed_clips():
            draw_clip_options(self.layout, self)
        super().draw(context)


class WAYPOSE_OT_edit_footprints(OnCharacter, bpy.types.Operator):
    """Make an object for each footprint of the walk at the playhead, to move, turn or retime"""

    bl_idname = "waypose.edit_footprints"
    bl_label = "Edit Footprints"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Nothing has been planned yet. Use Walk To first")
        return any(obj.type == "ARMATURE" and records.active(obj) for obj in context.scene.objects)

    def act(self, context: Any) -> None:
        count = len(api.edit_footprints(self.character))
        self.report({"INFO"}, f"{count} footprints. Change any, and then use Update Walk")


def _is_editing(operator: Any, context: Any) -> bool:
    operator.poll_message_set("No footprints are being edited. Use Edit Footprints first")
    return any(map(footprints.walker_of, context.scene.objects))


class WAYPOSE_OT_update_walk(Lengthy, bpy.types.Operator):
    """Key the walk again on the footprints as they now are. Steps far from a change stay as they were"""

    bl_idname = "waypose.update_walk"
    bl_label = "Update Walk"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and _is_editing(cls, context)

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return skills.update_walk(self.character)

    def conclude(self, context: Any, result: api.Take) -> None:
        notes.current.messages = result.messages
        keyed = f"Keyed frames {result.frame_start} to {result.frame_end} again"
        self.report({"WARNING" if result.messages else "INFO"}, " ".join(result.messages) or keyed)


class WAYPOSE_OT_finish_footprints(OnCharacter, bpy.types.Operator):
    """Remove the footprint objects. The keys stay as the last update left them"""

    bl_idname = "waypose.finish_footprints"
    bl_label = "Finish Footprints"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and _is_editing(cls, context)

    def act(self, context: Any) -> None:
        api.finish_footprints(self.character)


CLASSES = (WAYPOSE_OT_walk, WAYPOSE_OT_edit_footprints, WAYPOSE_OT_update_walk, WAYPOSE_OT_finish_footprints)
