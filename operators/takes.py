"""Operators that rework the keys of a take, or take it away."""

from collections.abc import Callable

import bpy
from bpy.types import Context, Object

from .. import api
from ..addon import jobs, loader, notes
from ..addon.stored import lookup, records
from ..addon.stored.properties import FIXED
from ..shots.edits import TOLERANCE, InBetween, Simplify
from .base import OnCharacter
from .bindings import bind
from .declared import FromDeclaration


class WAYPOSE_OT_in_between(FromDeclaration[InBetween], bpy.types.Operator, declared=InBetween):
    """The operator of In-Between, whose frames default to the keyed poses round the playhead."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Key two poses of the character first")
        return any(obj.type == "ARMATURE" and obj.animation_data for obj in context.scene.objects)

    def request(self) -> jobs.Request[api.Take]:
        if self.given("frame_start") is None or self.given("frame_end") is None:
            first, last = loader.requests.poses_around(self.character)
            self.default("frame_start", first)
            self.default("frame_end", last)
        return (yield from loader.requests.perform(self.character, self.checked_options()))

    def conclude(self, context: Context, result: api.Take) -> None:
        notes.current.explored = result.explored
        self.report_take(result, f"In-Between: keyed frames {result.frame_start} to {result.frame_end}")


def _has_take(operator: type[OnCharacter], context: Context, takes_of: Callable[[Object], object]) -> bool:
    operator.poll_message_set("Nothing has been planned yet, or it has been pushed to the NLA")
    return any(obj.type == "ARMATURE" and takes_of(obj) for obj in context.scene.objects)


class WAYPOSE_OT_simplify(FromDeclaration[Simplify], bpy.types.Operator, declared=Simplify):
    """The operator of Simplify. Blender remembers its tolerance between clicks, as the sidebar has none."""

    __annotations__ = bind(TOLERANCE).properties(FIXED)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_take(cls, context, records.active)

    def request(self) -> jobs.Request[api.Take]:
        return (yield from loader.requests.simplify(self.character, self.checked_options()))

    def conclude(self, context: Context, result: api.Take) -> None:
        self.report({"INFO"}, f"Simplified frames {result.frame_start} to {result.frame_end}")


class WAYPOSE_OT_push_to_nla(OnCharacter, bpy.types.Operator):
    """Move the planned motion into a strip on a new NLA track"""

    bl_idname = "waypose.push_to_nla"
    bl_label = "Push to NLA"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_take(cls, context, records.active)

    def act(self, context: Context) -> None:
        api.push_to_nla(self.character)


class WAYPOSE_OT_clear(OnCharacter, bpy.types.Operator):
    """Drop all of the character's planned motion, and give its own animation and pose back"""

    bl_idname = "waypose.clear"
    bl_label = "Clear Motion"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and _has_take(cls, context, lambda obj: records.active(obj) or records.pushed(obj))

    def act(self, context: Context) -> None:
        notes.current.messages = tuple(loader.requests.clear(lookup.character(self.character)))
        notes.current.explored = ()
        for message in notes.current.messages:
            self.report({"WARNING"}, message)


CLASSES = (
    WAYPOSE_OT_in_between,
    WAYPOSE_OT_simplify,
    WAYPOSE_OT_push_to_nla,
    WAYPOSE_OT_clear,
)
