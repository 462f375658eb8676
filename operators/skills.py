"""The operator of each skill. It plans the skill at once, and adds it to the shot list as a step.

Most skills need nothing here. One whose operator has behaviour of its own has a subclass in `_SPECIAL`.
"""

from dataclasses import replace
from types import new_class
from typing import Any

import bpy
from bpy.props import IntProperty
from bpy.types import Context, Object

from .. import api
from ..addon import jobs, loader, notes
from ..addon.sidebar import defaults, seating
from ..addon.stored import holds, lookup, settings
from ..planners.rigid import choices
from ..shots.declaration import Source
from ..shots.option_types import APlace
from ..shots.options import LAYER
from ..shots.skills import CLIP, SKILLS, CarryTogether, MoveObject, PlayClip, PutDown, Sit, StandUp, WalkTo
from ..shots.traits import Skill
from .base import HIDDEN
from .clips import check_clips
from .declared import FromDeclaration
from .objects import OnObject, height_at_cursor
from .props import has_held

BEYOND = "It ends on frame {}, after the scene does. Move the scene's End there to play all of it."
MISSING = {  # what to do about an option that is needed and was not found, by where it is sought
    Source.PROP: "Select the prop, or choose it under Props in the sidebar's Waypose tab.",
    Source.PARTNERS: "Select the other carriers too, or choose a Partner under Props in the sidebar.",
    Source.CLIP: "Choose a clip in the Clips list, or add one to it.",
}


class PlansSkill(FromDeclaration[Skill]):
    """What the operators of all skills do."""

    def performer(self) -> Object:
        return lookup.performer(self.character, may_be_new=True)

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        if self.is_layered():
            self.default("frame", context.scene.frame_start)
        self.default("frame", self.next_frame())

    def next_frame(self) -> int:
        """Return the frame on which it starts by default."""
        return loader.requests.next_frame(self.performer())

    def is_layered(self) -> bool:
        """Tell whether it is laid over the animation that plays. That need be no step, so then neither is this."""
        return self._declared.takes(LAYER) and self.layer

    def request(self) -> jobs.Request[api.Take]:
        given = self.option_values()
        for option in self._declared.needs():
            if option.is_missing(given[option.name]):
                wanted = "object or a `location`" if isinstance(option.type, APlace) else f"for {self.bl_label}"
                raise lookup.bad(MISSING.get(option.source, f"Give a `{option.name}` {wanted}."))
        if self.is_layered():
            return (yield from loader.requests.perform(self.character, self._declared(**given)))
        kept = {option.name: given[option.name] for option in self._declared.step_options() if option.name in given}
        return (yield from loader.requests.perform_as_step(self.character, api.Step(self._declared.kind, **kept)))

    def conclude(self, context: Context, result: api.Take) -> None:
        if self.show_result and self.is_layered():
            context.scene.frame_set(min(result.events.values(), default=result.frame_end))
        elif self.show_result:
            context.scene.frame_set(result.frame_end)
            if result.frame_end > context.scene.frame_end:
                result = replace(result, messages=(*result.messages, BEYOND.format(result.frame_end)))
        notes.current.explored, notes.current.seats = result.explored, None
        self.report_take(result, f"{self.bl_label}: keyed frames {result.frame_start} to {result.frame_end}")


class _Walks(PlansSkill):
    """It uses the sidebar's clips only if there are any, and shows what they cover."""

    def prepare(self, context: Context) -> None:
        if not api.listed_clips():
            self.default("use_clips", False)
        super().prepare(context)

    def option_values(self) -> dict[str, Any]:
        return super().option_values() | ({} if self.use_clips else {"search": "auto", "tagged": ()})

    def request(self) -> jobs.Request[api.Take]:
        if self.use_clips:
            yield from check_clips(self.character)
        return (yield from super().request())


class _PutsDown(PlansSkill):
    """It heeds the sidebar's Hand only with a prop in each."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Nothing has been picked up yet. Use Pick Up first")
        return has_held()

    def prepare(self, context: Context) -> None:
        if len(defaults.held_props(self.performer(), self.given("frame"))) < 2:
            self.default("hand", "auto")
        super().prepare(context)


class _Sits(PlansSkill):
    """It uses the sidebar's Place once, since that number means nothing on the next piece of furniture."""

    def conclude(self, context: Context, result: api.Take) -> None:
        super().conclude(context, result)
        if self.show_result:
            settings.of(context.scene).slot = 0


class _StandsUp(PlansSkill):
    """It is greyed while everyone is known to stand."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Nobody sits or lies. Use Sit or Lie Down first")
        return any(obj.type == "ARMATURE" and seating.may_be_seated(obj) for obj in context.scene.objects)


class _CarriesTogether(PlansSkill):
    """It starts when the last of the team is free, and sets its own pace."""

    __annotations__ = {"arrive": IntProperty(name="Arrive", description="A carry has no frame of arrival", **HIDDEN)}

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("It takes two characters, and the scene has one")
        return sum(obj.type == "ARMATURE" for obj in context.scene.objects) > 1

    def next_frame(self) -> int:
        team = [self.character, *(partner.name for partner in self.partners)]
        return max(loader.requests.next_frame(lookup.character(name)) for name in team)

    def option_values(self) -> dict[str, Any]:
        if self.given("arrive") is not None:
            raise lookup.bad(
                "Carry Together sets its own pace, so it cannot arrive on a frame. Give it a start instead."
            )
        return super().option_values()


class _PlaysClip(PlansSkill):
    """It takes the clip that is chosen in the list even when a script calls it."""

    def option_values(self) -> dict[str, Any]:
        self.properties.clip = self.clip or defaults.value_of(CLIP, bpy.context, self.performer(), {}) or ""
        return super().option_values()


class _Moves(OnObject, PlansSkill):
    """It passes over those of the sidebar's settings that do not suit its motion."""

    def performer(self) -> Object:
        return lookup.movable(self.object)

    def prepare(self, context: Context) -> None:
        motion = self.given("motion") or settings.of(self.performer()).move.motion
        if motion in (choices.DRONE, choices.CAR) and settings.of(context.scene).planner not in choices.TREES:
            self.default("planner", "auto")
        was_placed = self.given("location") is not None
        super().prepare(context)
        if not (self.target or was_placed or motion in (choices.SLIDE, choices.CAR)):  # it goes to the 3D cursor
            self.properties.location.z = height_at_cursor(context, self.performer())

    def next_frame(self) -> int:
        return max(holds.next_free_frame(self.performer()), super().next_frame())

    def option_values(self) -> dict[str, Any]:
        return super().option_values() | ({} if self.motion == choices.CAR else {"wheels": ()})


_SPECIAL: dict[type[Skill], type[PlansSkill]] = {
    WalkTo: _Walks,
    PutDown: _PutsDown,
    Sit: _Sits,
    StandUp: _StandsUp,
    CarryTogether: _CarriesTogether,
    PlayClip: _PlaysClip,
    MoveObject: _Moves,
}
CLASSES = tuple(
    new_class(f"WAYPOSE_OT_{kind}", (_SPECIAL.get(skill, PlansSkill), bpy.types.Operator), {"declared": skill})
    for kind, skill in SKILLS.items()
    if not skill.is_only_a_step
)
