"""Operators that plan motion, or take it away."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from .. import api
from ..addon import choice, jobs, lookup, records, settings
from .base import TRANSIENT, Lengthy, OnCharacter


class Planning(Lengthy):
    __annotations__ = {
        "seed": settings.seed_property(**TRANSIENT),
        "frame": IntProperty(
            name="Start",
            description="The frame to start on. By default, the end of the last planned motion, or the current frame",
            **TRANSIENT,
        ),
        "show_result": BoolProperty(
            name="Show Result", description="Go to the motion's last frame", options={"SKIP_SAVE", "HIDDEN"}
        ),
    }

    def given(self, name: str) -> Any:
        return getattr(self.properties, name) if self.properties.is_property_set(name) else None

    def default(self, name: str, value: Any) -> None:
        if not self.properties.is_property_set(name):
            setattr(self.properties, name, value)

    def prepare(self, context: Any) -> None:
        self.default("frame", records.next_frame(lookup.character(self.character)))
        self.default("seed", settings.of(context.scene).seed)
        self.default("show_result", True)

    def conclude(self, context: Any, result: api.Take) -> None:
        if self.show_result:
            context.scene.frame_set(result.frame_end)
        self.report({"INFO"}, f"{self.bl_label}: keyed frames {result.frame_start} to {result.frame_end}")

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "frame")
        self.layout.prop(self, "seed")


class WAYPOSE_OT_reach(Planning, bpy.types.Operator):
    """Touch the target with the whole body's help, avoiding the scene, and key the motion"""

    bl_idname = "waypose.reach"
    bl_label = "Reach"
    __annotations__ = {
        "target": StringProperty(name="Target", description="The object to touch", **TRANSIENT),
        "location": FloatVectorProperty(
            name="Location",
            description="The point to touch, if there is no target object",
            subtype="TRANSLATION",
            **TRANSIENT,
        ),
        **settings.request_properties(**TRANSIENT),
    }

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        stored = settings.of(context.scene)
        self.default("use_arrive", stored.use_arrive or self.given("arrive") is not None)
        for name in ("hand", "align", "arrive"):
            self.default(name, getattr(stored, name))
        if not self.target and self.given("location") is None:
            chosen = choice.target(context, lookup.character(self.character))
            self.default(*(("target", chosen.name) if chosen else ("location", context.scene.cursor.location)))

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        if not self.target and self.given("location") is None:
            raise lookup.bad("Give a `target` object or a `location` to reach for.")
        arrive = self.arrive if self.use_arrive else self.given("arrive") if self.given("use_arrive") is None else None
        options = {
            "hand": self.hand,
            "align": self.align,
            "arrive": arrive,
            "seed": self.seed,
            "frame": self.given("frame"),
        }
        return skills.reach(self.character, self.target or tuple(self.location), **options)

    def draw(self, context: Any) -> None:
        layout = self.layout
        layout.use_property_split = True
        if self.target:
            layout.prop_search(self, "target", context.scene, "objects")
        else:
            layout.prop(self, "location")
        draw_reach_options(layout, self)
        super().draw(context)


def draw_reach_options(layout: Any, options: Any) -> None:
    """For the redo panel and the sidebar alike."""
    layout.prop(options, "hand")
    row = layout.row(heading="Arrive")
    row.prop(options, "use_arrive", text="")
    frame = row.row()
    frame.active = options.use_arrive
    frame.prop(options, "arrive", text="")
    layout.prop(options, "align")


class WAYPOSE_OT_relax(Planning, bpy.types.Operator):
    """Come back to a relaxed stance, avoiding the scene, and key the motion"""

    bl_idname = "waypose.relax"
    bl_label = "Relax"

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return skills.relax(self.character, seed=self.seed, frame=self.given("frame"))


def _has_take(operator: Any, context: Any, takes_of: Any) -> bool:
    operator.poll_message_set("Nothing has been planned yet, or it has been pushed to the NLA")
    return any(obj.type == "ARMATURE" and takes_of(obj) for obj in context.scene.objects)


class WAYPOSE_OT_simplify(Lengthy, bpy.types.Operator):
    """Replace the planned keys by a few Bézier keys that are easy to edit, and check the motion again"""

    bl_idname = "waypose.simplify"
    bl_label = "Simplify Keys"
    __annotations__ = {
        "tolerance": FloatProperty(
            name="Tolerance",
            description="How far a joint may stray, in meters",
            default=0.01,
            min=0.0002,
            max=0.099,
            precision=3,
            step=0.1,
        )
    }

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and _has_take(cls, context, records.active)

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return skills.simplify_keys(self.character, self.tolerance)

    def conclude(self, context: Any, result: api.Take) -> None:
        self.report({"INFO"}, f"Simplified frames {result.frame_start} to {result.frame_end}")

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        self.layout.prop(self, "tolerance")


class WAYPOSE_OT_push_to_nla(OnCharacter, bpy.types.Operator):
    """Move the planned motion into a strip on a new NLA track"""

    bl_idname = "waypose.push_to_nla"
    bl_label = "Push to NLA"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and _has_take(cls, context, records.active)

    def act(self, context: Any) -> None:
        api.push_to_nla(self.character)


class WAYPOSE_OT_clear(OnCharacter, bpy.types.Operator):
    """Drop all of the character's planned motion, and give its own animation and pose back"""

    bl_idname = "waypose.clear"
    bl_label = "Clear Motion"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and _has_take(cls, context, lambda obj: records.active(obj) or records.pushed(obj))

    def act(self, context: Any) -> None:
        api.clear(self.character)


CLASSES = (WAYPOSE_OT_reach, WAYPOSE_OT_relax, WAYPOSE_OT_simplify, WAYPOSE_OT_push_to_nla, WAYPOSE_OT_clear)
