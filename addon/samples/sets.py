"""The pieces from which the sample scenes are built: boxes, markers, lights and a camera."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import bpy
import numpy as np
from bpy.types import Collection, Material, Object, Scene
from mathutils import Vector

from ..animation import timeline
from ..stored import settings
from .shells import node_tree

BoxCorners: TypeAlias = tuple[Sequence[float], Sequence[float]]
"""The lowest and the highest corner of a box that is aligned with the axes."""

FRAME_RATE = 30  # frames a second

# The palette, in linear RGB.
RUST = (0.55, 0.13, 0.08)
TEAL = (0.05, 0.2, 0.28)
OCHRE = (0.8, 0.5, 0.12)
CREAM = (0.75, 0.7, 0.6)
GREEN = (0.14, 0.3, 0.2)
OAK = (0.42, 0.23, 0.1)
PLASTER = (0.8, 0.78, 0.72)
IRON = (0.03, 0.04, 0.05)


def new_scene(name: str, frames: int) -> Scene:
    """Add an empty scene that lasts some frames, and make it the current one."""
    scene: Any = bpy.data.scenes.new(name)
    (bpy.context.window or bpy.context.window_manager.windows[0]).scene = scene
    scene.render.fps, scene.frame_end = FRAME_RATE, frames
    return scene


def add_target(collection: Collection, location: Sequence[float] | Vector) -> Object:
    """Add a small round empty named Target, which is drawn in front of everything."""
    target = bpy.data.objects.new("Target", None)
    target.location, target.show_in_front = location, True
    target.empty_display_type, target.empty_display_size = "SPHERE", 0.025 / timeline.unit()
    collection.objects.link(target)
    return target


def add_area(collection: Collection, name: str, location: Sequence[float], half_size: tuple[float, float]) -> Object:
    """Add a rectangle that marks the ground for a crowd. It is no obstacle, and is not rendered."""
    corners = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (*half_size, 0)
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(corners.tolist(), [], [range(4)])
    area = bpy.data.objects.new(name, mesh)
    collection.objects.link(area)
    area.location = location
    area.display_type = "WIRE"
    area.hide_render = area.show_name = True
    settings.of(area).ignore = True
    return area


def add_boxes(collection: Collection, name: str, extents: Sequence[BoxCorners], materials: list[Material]) -> Object:
    """Add one object that consists of some boxes. Each box takes the third material after that of the box before."""
    is_high = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    mesh = bpy.data.meshes.new(name)
    corners = np.vstack([np.where(is_high, high, low) for low, high in extents])
    mesh.from_pydata(corners.tolist(), [], np.vstack([quads + 8 * i for i in range(len(extents))]).tolist())
    mesh.polygons.foreach_set("material_index", np.repeat(np.arange(len(extents)) * 3 % len(materials), 6).tolist())
    for item in materials:
        mesh.materials.append(item)
    obj = bpy.data.objects.new(name, mesh)
    collection.objects.link(obj)
    return obj


def add_camera_and_light(
    scene: Scene, camera: Sequence[float], looks_at: Sequence[float], sun: Sequence[float], focal_length: float = 50
) -> None:
    """Give a scene a sky, and a camera and a sun that are aimed at one point. The focal length is in millimetres."""
    scene.world = world = bpy.data.worlds.new(scene.name)
    background: Any = next(node for node in node_tree(world).nodes if node.type == "BACKGROUND")
    background.inputs[0].default_value = (0.62, 0.66, 0.72, 1)
    sun_data: Any = bpy.data.lights.new("Sun", "SUN")
    sun_data.energy, sun_data.angle, sun_data.color = 2.2, 0.35, (1, 0.94, 0.85)
    camera_data = bpy.data.cameras.new("Camera")
    camera_data.lens, camera_data.sensor_fit, camera_data.sensor_height = focal_length, "VERTICAL", 24
    _add_aimed(scene, bpy.data.objects.new("Sun", sun_data), sun, looks_at)
    scene.camera = _add_aimed(scene, bpy.data.objects.new("Camera", camera_data), camera, looks_at)
    scene.view_settings.view_transform = "Standard"


def _add_aimed(scene: Scene, obj: Object, location: Sequence[float], looks_at: Sequence[float]) -> Object:
    """Link a camera or a light into a scene with its -Z toward a point, and return it."""
    obj.location = location
    obj.rotation_euler = (Vector(location) - Vector(looks_at)).to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(obj)
    obj.hide_set(True, view_layer=scene.view_layers[0])  # its outline would lie across the view
    return obj
