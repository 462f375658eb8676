"""The operators that show the places to sit on some furniture, and step through them."""

from dataclasses import replace
from typing import Any

import bpy
from bpy.props import IntProperty
from bpy.types import Context

from .. import api
from ..addon import jobs, loader, notes
from ..addon.shot import editing
from ..addon.sidebar import chosen_objects, seating
from ..addon.stored import lookup, settings
from ..shots.skills import SLOT, Sit
from .base import HIDDEN, LongRunning


class OnPlaces(LongRunning):
    """A mix-in for an operator that finds and shows the places on the sidebar's target, or on that of a Sit step."""

    __annotations__ = {
        "number": IntProperty(
            name="Step",
            description="The number of a Sit step, or 0 for the sidebar's target. By default, whichever is shown",
            min=0,
            **HIDDEN,
        )
    }

    def request(self) -> jobs.Request[notes.ShownSeats]:
        armature, shown = lookup.character(self.character), notes.current.seats
        if not self.properties.is_property_set("number") and shown and shown.character == armature.name:
            self.number = seating.sitting_step(armature, shown.step)[0] or 0
        if not self.number:
            target = chosen_objects.target(bpy.context, armature) or bpy.context.scene.cursor.location.to_tuple()
            return (yield from loader.requests.seats_to_show(armature, Sit(target=target)))
        listed = editing.numbered_step(armature, self.number)
        if not listed.step.skill.takes(SLOT):
            raise lookup.bad(f"{listed.label} has no places. Choose a Sit step.")
        listed.step.require_complete()
        assert listed.step.target is not None
        start = loader.requests.step_start(listed)
        options = Sit(target=listed.step.target, frame=start, exclude=listed.step.exclude)
        return replace((yield from loader.requests.seats_to_show(armature, options)), step=listed.uid)


class WAYPOSE_OT_show_places(OnPlaces, bpy.types.Operator):
    """Draw the places to sit on the target, with their numbers and the way that each faces"""

    bl_idname = "waypose.show_places"
    bl_label = "Show Places"
    bl_options: Any = set()

    def conclude(self, context: Context, result: notes.ShownSeats) -> None:
        notes.current.seats = result
        self.report({"INFO"}, result.summary)


class StepsThroughPlaces(OnPlaces):
    """A mix-in for an operator that sets Place to another that is free. Between the last and the first comes 0."""

    bl_options: Any = {"UNDO"}
    is_forward = True

    def request(self) -> jobs.Request[notes.ShownSeats]:
        shown = yield from super().request()
        present = seating.chosen_place(bpy.context, shown)
        free = [0, *(seat.number for seat in shown.seats if seat.taken_by is None)]
        if self.is_forward:
            slot = min((number for number in free if number > present), default=0)
        else:
            slot = max((number for number in free if number < present), default=free[-1])
        if self.number:
            api.change_step(self.character, self.number, slot=slot)
        else:
            settings.of(bpy.context.scene).slot = slot
        return shown

    def conclude(self, context: Context, result: notes.ShownSeats) -> None:
        notes.current.seats, slot = result, seating.chosen_place(context, result)
        self.report({"INFO"}, f"Place {slot} of {len(result.seats)}" if slot else "The best place that is free")


class WAYPOSE_OT_next_place(StepsThroughPlaces, bpy.types.Operator):
    """Show the places to sit on the target, and set Place to the next one that is free"""

    bl_idname = "waypose.next_place"
    bl_label = "Next Place"


class WAYPOSE_OT_previous_place(StepsThroughPlaces, bpy.types.Operator):
    """Show the places to sit on the target, and set Place to the previous one that is free"""

    bl_idname = "waypose.previous_place"
    bl_label = "Previous Place"
    is_forward = False


CLASSES = (WAYPOSE_OT_show_places, WAYPOSE_OT_next_place, WAYPOSE_OT_previous_place)
