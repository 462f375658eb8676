"""Operators that move objects and vehicles."""

from typing import Any

import bpy
from bpy.props import CollectionProperty, StringProperty

from .. import api
from ..addon import jobs, notes
from ..addon.sidebar import choice
from ..addon.stored import holds, lookup, move_properties, records, settings
from ..addon.stored.move_properties import SHOWN
from ..planners.rigid import choices
from .base import HIDDEN, TRANSIENT, OnCharacter
from .motions import Planning, Targeted


def chosen_object(context: Any) -> Any:
    if (obj := choice.moved(context)) is None:
        raise lookup.bad("Select the object, or choose it under Move Object in the sidebar's Waypose tab.")
    return obj


class OnObject(OnCharacter):
    """An operator on one object, which need be no character."""

    __annotations__ = {
        "object": StringProperty(name="Object", description="What to move. If empty, as in the sidebar", **HIDDEN)
    }
    needs_character = False

    def choose_character(self, context: Any) -> None:
        if not self.properties.object:
            self.properties.object = chosen_object(context).name
        self.properties.character = self.properties.object


class WAYPOSE_OT_move(OnObject, Targeted, bpy.types.Operator):
    """Take the object to the place and the rotation of its goal without hitting anything, and key the motion"""

    bl_idname = "waypose.move"
    bl_label = "Move Object"
    __annotations__ = {
        **move_properties.properties(**TRANSIENT),
        "wheels": CollectionProperty(
            name="Wheels", description="The names of a car's wheels", type=bpy.types.OperatorFileListElement, **HIDDEN
        ),
    }

    def prepare(self, context: Any) -> None:
        obj, stored = lookup.movable(self.object), settings.of(context.scene)
        for name in move_properties.NAMES:
            self.default(name, getattr(settings.of(obj).move, name))
        suits = self.motion not in (choices.DRONE, choices.CAR) or stored.planner in choices.TREES
        self.default("planner", stored.planner if suits else "auto")
        self.default("frame", max(holds.next_free_frame(obj), jobs.skills().next_frame(obj)))
        for wheel in choice.wheels(obj) if not self.wheels else ():
            self.wheels.add().name = wheel.name
        super().prepare(context)

    def chosen_target(self, context: Any) -> Any:
        return choice.goal(context, lookup.movable(self.object))

    def request(self, skills: Any) -> jobs.Request[api.Take]:
        arguments = move_properties.arguments(self) | {"seed": self.seed, "planner": self.planner}
        arguments["wheels"] = [item.name for item in self.wheels if self.motion == choices.CAR]
        return (yield from self.as_step(skills, "move", self.place(), frame=self.given("frame"), **arguments))

    def draw(self, context: Any) -> None:
        self.layout.use_property_split = True
        if self.target:
            self.layout.prop_search(self, "target", context.scene, "objects", text="Goal")
        else:
            self.layout.prop(self, "location")
        for name in SHOWN[self.motion]:
            self.layout.prop(self, name)
        Planning.draw(self, context)


class WAYPOSE_OT_add_goal(OnObject, bpy.types.Operator):
    """Add an outline of the object at the 3D cursor as its goal. Move and turn that to where the object is to end"""

    bl_idname = "waypose.add_goal"
    bl_label = "Add Goal"

    def act(self, context: Any) -> None:
        obj = lookup.movable(self.object)
        goal = bpy.data.objects.new(f"{obj.name} Goal", obj.data if obj.type in (*choice.SOLID, "CAMERA") else None)
        goal.matrix_world, goal.display_type, goal.hide_render = obj.matrix_world, "WIRE", True
        goal.empty_display_type, settings.of(goal).ignore = "ARROWS", True
        is_grounded = settings.of(obj).move.motion in (choices.SLIDE, choices.CAR)
        goal.location = (*context.scene.cursor.location[:2], (goal if is_grounded else context.scene.cursor).location.z)
        is_editable = not (context.collection.library or context.collection.override_library)
        (context.collection if is_editable else context.scene.collection).objects.link(goal)
        settings.of(obj).move.goal = goal
        for other in context.selected_objects:
            other.select_set(False)
        goal.select_set(True)
        context.view_layer.objects.active = goal


class WAYPOSE_OT_clear_move(OnObject, bpy.types.Operator):
    """Drop the object's planned moves, and give its own animation and place back"""

    bl_idname = "waypose.clear_move"
    bl_label = "Clear Moves"

    @classmethod
    def poll(cls, context: Any) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No object has been moved yet. Use Move Object first")
        return any(records.active(obj) for obj in context.scene.objects)

    def act(self, context: Any) -> None:
        from ..addon.shot import noting

        obj = lookup.movable(self.object)
        if not any(motion.kind == records.MOVE for motion in records.motions(obj)):
            raise lookup.bad(f"'{obj.name}' has no planned moves.")
        notes.current.messages = tuple(noting.clear(obj))
        for message in notes.current.messages:
            self.report({"WARNING"}, message)


CLASSES = (WAYPOSE_OT_move, WAYPOSE_OT_add_goal, WAYPOSE_OT_clear_move)
