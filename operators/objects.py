"""Operators on an object that is moved: its goal, and clearing its moves."""

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Object

from ..addon import loader, notes
from ..addon.sidebar import choice
from ..addon.stored import lookup, records, settings
from ..planners.rigid import choices
from .base import HIDDEN, OnCharacter


def chosen_object(context: Context) -> Object:
    """Return the object that Move Object is to move, and refuse if none is chosen or selected."""
    if (obj := choice.moved(context)) is None:
        raise lookup.bad("Select the object, or choose it under Move Object in the sidebar's Waypose tab.")
    return obj


class OnObject(OnCharacter):
    """A mix-in for an operator on one object, which need not be a character."""

    __annotations__ = {
        "object": StringProperty(name="Object", description="What to move. If empty, as in the sidebar", **HIDDEN)
    }
    needs_character = False

    def choose_character(self, context: Context) -> None:
        if not self.properties.object:
            self.properties.object = chosen_object(context).name
        self.properties.character = self.properties.object


class WAYPOSE_OT_add_goal(OnObject, bpy.types.Operator):
    """Add an outline of the object at the 3D cursor as its goal. Move and turn that to where the object is to end"""

    bl_idname = "waypose.add_goal"
    bl_label = "Add Goal"

    def act(self, context: Context) -> None:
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
    def poll(cls, context: Context) -> bool:
        if not super().poll(context):
            return False
        cls.poll_message_set("No object has been moved yet. Use Move Object first")
        return any(records.active(obj) for obj in context.scene.objects)

    def act(self, context: Context) -> None:
        obj = lookup.movable(self.object)
        if not any(motion.kind == records.MOVE for motion in records.motions(obj)):
            raise lookup.bad(f"'{obj.name}' has no planned moves.")
        notes.current.messages = tuple(loader.requests.clear(obj))
        for message in notes.current.messages:
            self.report({"WARNING"}, message)


CLASSES = (WAYPOSE_OT_add_goal, WAYPOSE_OT_clear_move)
