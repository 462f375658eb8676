"""Operators that plan motion, or take it away."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from .. import api
from ..addon import choice, jobs, lookup, notes, records, settings
from .base import TRANSIENT, Lengthy, OnCharacter


class Seeded(Lengthy):
    """When it is clicked, the options that it shares with the sidebar come from there."""

    __annotations__ = {
        "seed": settings.seed_property(**TRANSIENT),
        "show_result": BoolProperty(
            name="Show Result",
            description="Go to the result, or switch its overlay on",
            options={"SKIP_SAVE", "HIDDEN"},
        ),
    }
    options_shown: tuple[str, ...] = ()  # in the redo panel

    def given(self, name: str) -> Any:
        return getattr(self.properties, name) if self.properties.is_property_set(name) else None

    def default(self, name: str, value: Any) -> None:
        if not self.properties.is_property_set(name):
            setattr(self.properties, name, value)

    def prepare(self, context: Any) -> None:
        self.default("show_result", True)
        stored = settings.of(context.scene)
        for name in self.options_shown:
            if hasattr(stored, name):
                self.default(name, getattr(stored, name))

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        for name in self.options_shown:
            self.layout.prop(self, name)


class Planning(Seeded):
    __annotations__ = {"planner": settings.planner_property(**TRANSIENT)}

    def conclude(self, context: Any, result: api.Take) -> None:
        notes.current.messages, notes.current.explored = result.messages, result.explored
        keyed = f"{self.bl_label}: keyed frames {result.frame_start} to {result.frame_end}"
        self.report({"WARNING" if result.messages else "INFO"}, " ".join(result.messages) or keyed)


class Chained(Planning):
    """It goes on from the last motion."""

    __annotations__ = {"frame": settings.start_property(**TRANSIENT)}
    options_shown = ("frame", "seed", "planner")

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        self.default("frame", records.next_frame(lookup.character(self.character)))

    def conclude(self, context: Any, result: api.Take) -> None:
        if self.show_result:
            context.scene.frame_set(result.frame_end)
        super().conclude(context, result)


class WAYPOSE_OT_reach(Chained, bpy.types.Operator):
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
            "planner": self.planner,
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


class WAYPOSE_OT_relax(Chained, bpy.types.Operator):
    """Come back to a relaxed stance, avoiding the scene, and key the motion"""

    bl_idname = "waypose.relax"
    bl_label = "Relax"

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return skills.relax(self.character, planner=self.planner, seed=self.seed, frame=self.given("frame"))


class WAYPOSE_OT_in_between(Planning, bpy.types.Operator):
    """Replace the interpolation between the two keyed poses round the playhead by one that hits nothing"""

    bl_idname = "waypose.in_between"
    bl_label = "In-Between"
    __annotations__ = {
        "frame_start": IntProperty(name="From", description="The frame of the first pose", **TRANSIENT),
        "frame_end": IntProperty(name="To", description="The frame of the second pose", **TRANSIENT),
    }
    options_shown = ("frame_start", "frame_end", "seed", "planner")

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Key two poses of the character first")
        return any(obj.type == "ARMATURE" and obj.animation_data for obj in context.scene.objects)

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        if self.given("frame_start") is None or self.given("frame_end") is None:
            first, last = skills.poses_around(self.character)
            self.default("frame_start", first)
            self.default("frame_end", last)
        return (
            yield from skills.in_between(
                self.character, self.frame_start, self.frame_end, planner=self.planner, seed=self.seed
            )
        )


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
        from ..addon import takes

        notes.current.messages, notes.current.explored = tuple(takes.clear(lookup.character(self.character))), ()
        for message in notes.current.messages:
            self.report({"WARNING"}, message)


CLASSES = (
    WAYPOSE_OT_reach,
    WAYPOSE_OT_relax,
    WAYPOSE_OT_in_between,
    WAYPOSE_OT_simplify,
    WAYPOSE_OT_push_to_nla,
    WAYPOSE_OT_clear,
)
