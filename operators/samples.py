"""Operators that add something to try Waypose on."""

from typing import Any

import bpy
from bpy.types import Context, Object

from .. import api
from ..addon.stored import settings


class AddsSample:
    """A mix-in for an operator that adds objects or a scene, which needs Object Mode."""

    bl_options: Any = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls: Any, context: Context) -> bool:
        cls.poll_message_set("Switch to Object Mode")
        return bool(context.mode == "OBJECT")


def _select_only(context: Context, obj: Object) -> None:
    for other in context.view_layer.objects:
        other.select_set(other == obj)
    context.view_layer.objects.active = obj


class WAYPOSE_OT_add_mannequin(AddsSample, bpy.types.Operator):
    """Add a skinned, rigged figure at the 3D cursor"""

    bl_idname = "waypose.add_mannequin"
    bl_label = "Waypose Mannequin"

    def execute(self, context: Context) -> Any:
        _select_only(context, api.add_mannequin(context.scene.cursor.location.to_tuple()))
        return {"FINISHED"}


class WAYPOSE_OT_add_target(AddsSample, bpy.types.Operator):
    """Add an empty at the 3D cursor, and make it the target"""

    bl_idname = "waypose.add_target"
    bl_label = "Add Target"

    def execute(self, context: Context) -> Any:
        from ..addon.samples.sets import add_target

        collection: Any = context.collection
        target = settings.of(context.scene).target = add_target(collection, context.scene.cursor.location)
        _select_only(context, target)
        return {"FINISHED"}


class WAYPOSE_OT_demo_scene(AddsSample, bpy.types.Operator):
    """Open a new scene in this file, with a mannequin and a target in a bookcase. Your own scene stays as it is"""

    bl_idname = "waypose.demo_scene"
    bl_label = "Demo Bookcase"

    def execute(self, context: Context) -> Any:
        _, target = api.demo_scene()
        target.select_set(True)
        _look_as_camera(context, (0, -0.25, 1), 3.3)
        return {"FINISHED"}


class WAYPOSE_OT_house_scene(AddsSample, bpy.types.Operator):
    """Open a new scene in this file, with two mannequins in a house and a shot to plan. Your own stays as it is"""

    bl_idname = "waypose.house_scene"
    bl_label = "Demo Shot"

    def execute(self, context: Context) -> Any:
        api.house_scene()
        _look_as_camera(context, (0.6, 0, 1.6), 14)
        return {"FINISHED"}


class WAYPOSE_OT_station_scene(AddsSample, bpy.types.Operator):
    """Open a new scene in this file, with a station hall that is ready for Add Crowd. Your own stays as it is"""

    bl_idname = "waypose.station_scene"
    bl_label = "Demo Crowd"

    def execute(self, context: Context) -> Any:
        api.station_scene()
        _look_as_camera(context, (0, 0.5, 1), 24)
        return {"FINISHED"}


def _look_as_camera(context: Context, centre: tuple[float, ...], distance: float) -> None:
    """Turn the viewport as the new scene's camera is turned, to look at a point from some distance."""
    if view := getattr(context.space_data, "region_3d", None):
        view.view_rotation = context.window.scene.camera.rotation_euler.to_quaternion()
        view.view_location, view.view_distance, view.view_perspective = centre, distance, "PERSP"


CLASSES = (
    WAYPOSE_OT_add_mannequin,
    WAYPOSE_OT_add_target,
    WAYPOSE_OT_demo_scene,
    WAYPOSE_OT_house_scene,
    WAYPOSE_OT_station_scene,
)
