"""Operators on an object that is moved: its goal, and clearing its moves."""

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Object

from ..addon import loader, notes
from ..addon.sidebar import chosen_objects
from ..addon.stored import lookup, records, settings
from ..planners.rigid import choices
from .base import HIDDEN, OnCharacter

CURSOR_ERROR = 0.02  # metres by which a cursor that was clicked onto a surface may lie under it (tuned)


def chosen_object(context: Context) -> Object:
    """Return the object that Move Object is to move, and refuse if none is chosen or selected."""
    if (obj := chosen_objects.moved_object(context)) is None:
        raise lookup.bad("Select the object, or choose it under Move Object in the sidebar's Waypose tab.")
    return obj


def height_at_cursor(context: Context, obj: Object) -> float:
    """Return the height for an object's origin at the 3D cursor, in scene units.

    That is the cursor's own height, unless the object would then sink into an obstacle under the cursor. In that case
    it stands on that obstacle. Its shape is the one that is planned with, so a camera or an empty counts as a ball.
    """
    import numpy as np
    from mathutils.bvhtree import BVHTree

    from ..addon.animation import timeline
    from ..addon.scene import capture, move_shapes, obstacles

    frame, solid = move_shapes.shape_of(obj, [])
    depth = -float((solid.mesh.vertices @ frame[2, :3]).min())  # metres from its origin down to its underside
    cursor = context.scene.cursor.location
    point = np.array(cursor) * timeline.unit()
    column = np.array([point - (0, 0, max(depth, 0)) - CURSOR_ERROR, point + CURSOR_ERROR])
    selection = capture.selection_for(obj, None, [obj])
    near = obstacles.capture_world(selection, timeline.to_metres(), column, 0).static.obstacles
    corners = np.concatenate([np.empty((0, 3, 3)), *(obstacle.triangles(column) for obstacle in near)]).reshape(-1, 3)
    # Blender's tree needs no kernel, so the click never waits for one to compile.
    tree = BVHTree.FromPolygons(corners.tolist(), np.arange(len(corners)).reshape(-1, 3).tolist())
    ground = tree.ray_cast(point + (0, 0, CURSOR_ERROR), (0, 0, -1))[0]
    return cursor.z if ground is None else max(cursor.z, (ground.z + depth) / timeline.unit())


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
        cursor = context.scene.cursor.location
        is_grounded = settings.of(obj).move.motion in (choices.SLIDE, choices.CAR)
        height = obj.matrix_world.translation.z if is_grounded else height_at_cursor(context, obj)
        goal = bpy.data.objects.new(
            f"{obj.name} Goal", obj.data if obj.type in (*chosen_objects.SURFACE_TYPES, "CAMERA") else None
        )
        goal.matrix_world, goal.display_type, goal.hide_render = obj.matrix_world, "WIRE", True
        goal.empty_display_type, settings.of(goal).ignore = "ARROWS", True
        goal.location = (cursor.x, cursor.y, height)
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
