"""Operators that pick props up, carry them and put them down."""

from typing import Any

import bpy
from bpy.props import CollectionProperty, StringProperty

from .. import api
from ..addon import jobs, notes
from ..addon.sidebar import choice
from ..addon.stored import holds, lookup, properties, records, settings
from .base import TRANSIENT
from .motions import Aimed, Chained, Layering, Shown, draw_switched


def _has_held() -> bool:
    return any(holds.tokens(own) for prop in holds.handled() for own in holds.keyed(prop))


class Taking(Chained):
    """It takes hold of a prop."""

    __annotations__ = {"prop": StringProperty(name="Prop", description="The object to take", **TRANSIENT)}

    def prepare(self, context: Any) -> None:
        if not self.properties.prop and (chosen := choice.prop(context)):
            self.properties.prop = chosen.name
        super().prepare(context)

    def chosen_prop(self) -> str:
        if not self.prop:
            raise lookup.bad("Select the prop, or choose it under Props in the sidebar's Waypose tab.")
        return str(self.prop)


class WAYPOSE_OT_pick_up(Taking, Layering, bpy.types.Operator):
    """Walk up to the prop if need be, find a grip on it and lift it, and key the motion"""

    bl_idname = "waypose.pick_up"
    bl_label = "Pick Up"
    __annotations__ = {
        "hand": properties.hand_property(**TRANSIENT),
        "approach": properties.walk_up_property(**TRANSIENT),
        "grip": properties.grip_property(**TRANSIENT),
        "grip_empty": StringProperty(name="Grip Empty", description=properties.GRIP_EMPTY, **TRANSIENT),
        "destination": StringProperty(name="Destination", description=properties.DESTINATION, **TRANSIENT),
    }
    options_shown = ("hand", "grip", "approach", "layer", *Chained.options_shown)

    def prepare(self, context: Any) -> None:
        stored = settings.of(context.scene)
        self.default("approach", stored.walk_up)
        super().prepare(context)
        for name in ("grip_empty", "destination"):
            if obj := choice.named(context, name):
                self.default(name, obj.name)

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        how = {"hand": self.hand, "grip": self.grip_empty or self.grip, "approach": self.approach, **self.manner()}
        return (
            yield from self.as_step(skills, "pick_up", self.chosen_prop(), destination=self.destination or None, **how)
        )

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        for name in ("prop", "destination", "grip_empty"):
            self.layout.prop_search(self, name, context.scene, "objects")
        draw_switched(self.layout, self, "arrive")
        super().draw(context)


class WAYPOSE_OT_next_grip(Shown, bpy.types.Operator):
    """Plan the last Pick Up again with the next best grip. After the last grip comes the first"""

    bl_idname = "waypose.next_grip"
    bl_label = "Next Grip"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Use Pick Up first")
        return _has_held()

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        return skills.next_grip(self.character)

    def conclude(self, context: Any, result: api.Take) -> None:
        notes.current.messages = result.messages
        self.report({"WARNING" if result.messages else "INFO"}, " ".join([f"Grip {result.grip}.", *result.messages]))
        if self.show_result:
            context.scene.frame_set(result.events["grasp"])


class Placing(Aimed):
    """Its target is where a prop is set down."""

    __annotations__ = {"align": properties.turn_property(**TRANSIENT)}

    def prepare(self, context: Any) -> None:
        self.default("align", settings.of(context.scene).turn)
        super().prepare(context)

    def draw(self, context: Any) -> None:
        self.draw_target(context)
        super().draw(context)


class WAYPOSE_OT_put_down(Placing, bpy.types.Operator):
    """Carry what is held to the destination, set it down and let go, and key the motion"""

    bl_idname = "waypose.put_down"
    bl_label = "Put Down"
    __annotations__ = {
        "hand": properties.hand_property(**TRANSIENT),
        "approach": properties.walk_up_property(**TRANSIENT),
    }
    options_shown = ("hand", "align", "approach", *Chained.options_shown)

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("Nothing has been picked up yet. Use Pick Up first")
        return _has_held()

    def prepare(self, context: Any) -> None:
        self.default("approach", settings.of(context.scene).walk_up)
        self.default("hand", "auto" if len(self.held()) < 2 else settings.of(context.scene).hand)
        super().prepare(context)

    def held(self) -> list[Any]:
        armature = lookup.character(self.character)
        frame = self.frame if self.given("frame") is not None else records.next_frame(armature)
        return [hold.prop for hold in holds.at(armature, frame)]

    def chosen_target(self, context: Any) -> Any:
        return choice.destination(context, self.held())

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        arguments = self.manner() | {"hand": self.hand, "align": self.align, "approach": self.approach}
        return (yield from self.as_step(skills, "put_down", self.place(), **arguments))


class WAYPOSE_OT_carry_together(Taking, Placing, bpy.types.Operator):
    """Have the character and its partners lift the prop, carry it to the destination and set it down"""

    bl_idname = "waypose.carry_together"
    bl_label = "Carry Together"
    __annotations__ = {
        "partners": CollectionProperty(
            name="Partners",
            description="The names of the other characters",
            type=bpy.types.OperatorFileListElement,  # a plain group loses its name in Blender 5
            options={"SKIP_SAVE", "HIDDEN"},
        )
    }
    options_shown = ("align", "travel", *Chained.options_shown)

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("It takes two characters, and the scene has one")
        return sum(obj.type == "ARMATURE" for obj in context.scene.objects) > 1

    def prepare(self, context: Any) -> None:
        for partner in choice.partners(context, lookup.character(self.character)) if not self.partners else ():
            self.partners.add().name = partner.name
        self.default("frame", max(jobs.skills().next_frame(lookup.character(name)) for name in self.carriers()))
        super().prepare(context)

    def carriers(self) -> list[str]:
        return [self.character, *(item.name for item in self.partners)]

    def chosen_target(self, context: Any) -> Any:
        return choice.destination(context, [lookup.scene_object(self.prop, "prop")] if self.prop else [])

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        if not self.partners:
            raise lookup.bad("Select the other carriers too, or choose a Partner under Props in the sidebar.")
        shared = {name: value for name, value in self.manner().items() if name not in ("arrive", "style")}
        shared |= {"target": self.place(), "partners": self.carriers()[1:], "align": self.align}
        return (yield from self.as_step(skills, "carry_together", self.chosen_prop(), **shared))

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        self.layout.prop_search(self, "prop", context.scene, "objects")
        self.draw_place(context)
        Chained.draw(self, context)


CLASSES = (WAYPOSE_OT_pick_up, WAYPOSE_OT_next_grip, WAYPOSE_OT_put_down, WAYPOSE_OT_carry_together)
