"""Operators that plan motion, or take it away."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty

from .. import api
from ..addon import jobs, notes
from ..addon.sidebar import choice
from ..addon.stored import lookup, properties, records, settings
from ..planners.locomotion.style import SLIDERS
from .base import TRANSIENT, Lengthy, OnCharacter

BEYOND = "It ends on frame {}, after the scene does. Move the scene's End there to play all of it."


class Shown(Lengthy):
    """When it is clicked it shows its result, and the options that it shares with the sidebar come from there."""

    __annotations__ = {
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


class Seeded(Shown):
    __annotations__ = {"seed": properties.seed_property(**TRANSIENT)}


class Planning(Seeded):
    __annotations__ = {"planner": properties.planner_property(**TRANSIENT)}

    def conclude(self, context: Any, result: api.Take) -> None:
        notes.current.messages, notes.current.explored = result.messages, result.explored
        keyed = f"{self.bl_label}: keyed frames {result.frame_start} to {result.frame_end}"
        self.report({"WARNING" if result.messages else "INFO"}, " ".join(result.messages) or keyed)


class Chained(Planning):
    """It goes on from the last motion."""

    __annotations__ = {"frame": properties.start_property(**TRANSIENT)}
    options_shown: tuple[str, ...] = ("frame", "seed", "planner")

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        self.default("frame", jobs.skills().next_frame(lookup.performer(self.character, True)))

    def as_step(self, skills: Any, kind: str, subject: Any = None, **arguments: Any) -> jobs.Request[api.Take]:
        """The request of the API's function, which then also adds its step to the shot list."""
        return skills.noted(kind, self.character, subject, arguments)

    def conclude(self, context: Any, result: api.Take) -> None:
        if self.show_result:
            context.scene.frame_set(result.frame_end)
        if self.show_result and result.frame_end > context.scene.frame_end:
            result = replace(result, messages=(*result.messages, BEYOND.format(result.frame_end)))
        super().conclude(context, result)


class Walking(Chained):
    """It may take steps, and may have a frame of arrival."""

    __annotations__ = properties.arrival_properties(**TRANSIENT) | properties.gait_properties(**TRANSIENT)

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        stored = settings.of(context.scene)
        for name in ("style", "travel", *(SLIDERS if (self.given("style") or stored.style) == "custom" else ())):
            self.default(name, getattr(stored, name))
        self.switched(context, "arrive")

    def switched(self, context: Any, name: str) -> None:
        """Take an option that has a switch from the sidebar."""
        stored = settings.of(context.scene)
        self.default(f"use_{name}", getattr(stored, f"use_{name}") or self.given(name) is not None)
        self.default(name, getattr(stored, name))

    def wanted(self, name: str) -> Any:
        """An option that has a switch. A script that gives the option need not give the switch."""
        is_on = self.given(f"use_{name}")
        return self.given(name) if is_on is None else getattr(self, name) if is_on else None

    def manner(self) -> dict[str, Any]:
        """The arguments that all such requests share."""
        if self.given("style") is None and any(self.given(name) is not None for name in SLIDERS):
            self.style = "custom"
        shared = {name: getattr(self, name) for name in ("seed", "planner", "travel")}
        return shared | {
            "arrive": self.wanted("arrive"),
            "frame": self.given("frame"),
            "style": properties.style_of(self),
        }


class Layering(Walking):
    """It may be laid over the animation that plays. It is then no step of the shot, as that animation need not be."""

    __annotations__ = {"layer": properties.layer_property(**TRANSIENT)}

    def prepare(self, context: Any) -> None:
        self.default("layer", settings.of(context.scene).layer)
        if self.layer:
            self.default("frame", context.scene.frame_start)
        super().prepare(context)

    def as_step(self, skills: Any, kind: str, subject: Any = None, **arguments: Any) -> jobs.Request[api.Take]:
        if self.layer:
            return getattr(skills, kind)(self.character, subject, layer=True, **arguments)
        return super().as_step(skills, kind, subject, **arguments)

    def conclude(self, context: Any, result: api.Take) -> None:
        if not self.layer:
            super().conclude(context, result)
            return
        Planning.conclude(self, context, result)
        if self.show_result:
            context.scene.frame_set(min(result.events.values()))


class Targeted(Chained):
    """It has a target or a location."""

    __annotations__ = {
        "target": StringProperty(name="Target", description="The object to touch, walk to or put on", **TRANSIENT),
        "location": FloatVectorProperty(
            name="Location", description="The point, if there is no target object", subtype="TRANSLATION", **TRANSIENT
        ),
    }

    def prepare(self, context: Any) -> None:
        super().prepare(context)
        if not self.target and self.given("location") is None:
            chosen = self.chosen_target(context)
            self.default(*(("target", chosen.name) if chosen else ("location", context.scene.cursor.location)))

    def chosen_target(self, context: Any) -> Any:
        return choice.target(context, lookup.character(self.character))

    def place(self) -> Any:
        if not self.target and self.given("location") is None:
            raise lookup.bad("Give a `target` object or a `location`.")
        return self.target or tuple(self.location)

    def draw_place(self, context: Any) -> None:
        self.layout.use_property_split = True
        if self.target:
            self.layout.prop_search(self, "target", context.scene, "objects")
        else:
            self.layout.prop(self, "location")


class Aimed(Targeted, Walking):
    def draw_target(self, context: Any) -> None:
        self.draw_place(context)
        draw_switched(self.layout, self, "arrive")


def draw_switched(layout: Any, owner: Any, name: str) -> None:
    """For the redo panel and the sidebar alike."""
    row = layout.row(heading="Start" if name == "frame" else name.title())
    row.prop(owner, f"use_{name}", text="")
    value = row.row()
    value.active = getattr(owner, f"use_{name}")
    value.prop(owner, name, text="")


class WAYPOSE_OT_reach(Aimed, Layering, bpy.types.Operator):
    """Touch the target with the whole body's help, avoiding the scene, and key the motion"""

    bl_idname = "waypose.reach"
    bl_label = "Reach"
    __annotations__ = properties.request_properties(**TRANSIENT)
    options_shown = ("hand", "align", "approach", "layer", *Chained.options_shown)

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        arguments = self.manner() | {"hand": self.hand, "align": self.align, "approach": self.approach}
        return (yield from self.as_step(skills, "reach", self.place(), **arguments))

    def draw(self, context: Any) -> None:
        self.draw_target(context)
        super().draw(context)


class WAYPOSE_OT_relax(Chained, bpy.types.Operator):
    """Come back to a relaxed stance, avoiding the scene, and key the motion"""

    bl_idname = "waypose.relax"
    bl_label = "Relax"

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return self.as_step(skills, "relax", planner=self.planner, seed=self.seed, frame=self.given("frame"))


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
        from ..addon.shot import noting

        notes.current.messages, notes.current.explored = tuple(noting.clear(lookup.character(self.character))), ()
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
