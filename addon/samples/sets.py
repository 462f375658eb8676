"""What the sample scenes are built with."""

from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..animation import timeline
from ..stored import settings
from .shells import node_tree

COLOURS = ((0.55, 0.13, 0.08), (0.05, 0.2, 0.28), (0.8, 0.5, 0.12), (0.75, 0.7, 0.6), (0.14, 0.3, 0.2))


def new_scene(name: str, frames: int) -> Any:
    """It becomes the current one."""
    scene: Any = bpy.data.scenes.new(name)
    (bpy.context.window or bpy.context.window_manager.windows[0]).scene = scene
    scene.render.fps, scene.frame_end = 30, frames
    return scene


def add_target(collection: Any, location: Any) -> Any:
    target = bpy.data.objects.new("Target", None)
    target.location, target.show_in_front = location, True
    target.empty_display_type, target.empty_display_size = "SPHERE", 0.025 / timeline.unit()
    collection.objects.link(target)
    return target


def add_area(collection: Any, name: str, location: Any, halves: tuple[float, float]) -> Any:
    """A rectangle that marks the ground for a crowd. It is no obstacle, and is not rendered."""
    data, corners = bpy.data.meshes.new(name), np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * (*halves, 0)
    data.from_pydata(corners.tolist(), [], [range(4)])
    collection.objects.link(area := bpy.data.objects.new(name, data))
    area.location, area.display_type, area.hide_render, area.show_name = location, "WIRE", True, True
    settings.of(area).ignore = True
    return area


def boxes(collection: Any, name: str, extents: list[tuple[Any, Any]], materials: list[Any]) -> Any:
    """One object of boxes, each from its low corner to its high one, which take the materials in turn."""
    picks = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
    quads = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
    data = bpy.data.meshes.new(name)
    corners = np.vstack([np.where(picks, high, low) for low, high in extents])
    data.from_pydata(corners.tolist(), [], np.vstack([quads + 8 * i for i in range(len(extents))]).tolist())
    data.polygons.foreach_set("material_index", np.repeat(np.arange(len(extents)) * 3 % len(materials), 6).tolist())
    for item in materials:
        data.materials.append(item)
    collection.objects.link(obj := bpy.data.objects.new(name, data))
    return obj


def light(scene: Any, camera: Any, looks_at: Any, sun: Any, focal: float = 50) -> None:
    scene.world = bpy.data.worlds.new(scene.name)
    background = next(node for node in node_tree(scene.world).nodes if node.type == "BACKGROUND")
    background.inputs[0].default_value = (0.62, 0.66, 0.72, 1)
    lamp: Any = bpy.data.lights.new("Sun", "SUN")
    lamp.energy, lamp.angle, lamp.color = 2.2, 0.35, (1, 0.94, 0.85)
    lens = bpy.data.cameras.new("Camera")
    lens.lens, lens.sensor_fit, lens.sensor_height = focal, "VERTICAL", 24
    for name, data, location in (("Sun", lamp, sun), ("Camera", lens, camera)):
        obj = bpy.data.objects.new(name, data)
        obj.location = location
        obj.rotation_euler = (Vector(location) - Vector(looks_at)).to_track_quat("Z", "Y").to_euler()
        scene.collection.objects.link(obj)
        obj.hide_set(True, view_layer=scene.view_layers[0])  # their outlines would lie across the view
    scene.camera, scene.view_settings.view_transform = obj, "Standard"
