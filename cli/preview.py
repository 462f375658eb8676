"""Render a picture or a video of a shot. It changes the scene, so it comes after the other outputs."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Camera, Light, Object, Scene
from mathutils import Vector

from .. import api
from ..shots.files import Preview
from ..shots.paths import replacing

ENDINGS = {".png": "PNG", ".jpg": "JPEG", ".mp4": "FFMPEG"}
VIEW = Vector((0.35, -1, 0.5)).normalized()  # from the action to a camera of our own
TRACK_STRIDE = 97  # one in this many points of a crowd's tracks is framed
AGENT_HEIGHT = 2  # metres above its track that are framed


def render(path: Path, preview: Preview, shot: api.Shot) -> None:
    """Render the picture or the video that a path's ending asks for."""
    scene: Any = bpy.context.scene
    settings, kind = scene.render, ENDINGS[path.suffix.lower()]
    prepare(scene, preview, shot)
    if hasattr(settings.image_settings, "media_type"):  # since Blender 5
        settings.image_settings.media_type = "VIDEO" if kind == "FFMPEG" else "IMAGE"
    settings.image_settings.file_format, settings.use_file_extension = kind, False
    with replacing(path) as draft:
        settings.filepath = str(draft.with_name("draft"))  # Blender would number a # in the name
        if kind == "FFMPEG":
            _render_video(scene, preview)
        else:
            scene.frame_set((scene.frame_start + scene.frame_end) // 2 if preview.frame is None else preview.frame)
            bpy.ops.render.render(write_still=True)
        next(draft.parent.iterdir()).rename(draft)


def prepare(scene: Any, preview: Preview, shot: api.Shot) -> None:
    """Give a scene quick render settings, and a camera, a light and a world if it has none."""
    settings = scene.render
    eevee = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
    settings.engine = {"cycles": "CYCLES", "workbench": "BLENDER_WORKBENCH", "eevee": eevee}[preview.engine]
    settings.resolution_x, settings.resolution_y, settings.resolution_percentage = preview.width, preview.height, 100
    settings.use_persistent_data, settings.use_border = True, False
    settings.use_compositing = settings.use_sequencer = False  # a File Output node could write anywhere
    scene.cycles.samples = scene.eevee.taa_render_samples = preview.samples
    scene.cycles.max_bounces, scene.cycles.denoising_prefilter, scene.cycles.denoising_quality = 3, "FAST", "FAST"
    cameras = [obj for obj in scene.objects if obj.type == "CAMERA"]
    if preview.camera:
        scene.camera = next(obj for obj in cameras if obj.name.casefold() == preview.camera.casefold())
        for marker in scene.timeline_markers:
            marker.camera = None
    scene.camera = scene.camera or next(iter(cameras), None) or _add_camera(scene, shot)
    if not any(obj.type == "LIGHT" for obj in scene.objects):
        lamp: Any = bpy.data.lights.new("Sun", "SUN")
        lamp.energy, lamp.angle = 2.5, 0.3
        _add_aimed(scene, lamp, Vector((-0.3, -0.5, 1)))
    if scene.world is None:
        scene.world = bpy.data.worlds.new("Preview")
        scene.world.color = (0.5, 0.53, 0.58)
        for node in scene.world.node_tree.nodes if scene.world.node_tree else ():
            if node.type == "BACKGROUND":
                node.inputs[0].default_value = (*scene.world.color, 1)


def _render_video(scene: Scene, preview: Preview) -> None:
    settings, base = scene.render, scene.render.fps_base
    settings.resolution_x, settings.resolution_y = preview.width // 2 * 2, preview.height // 2 * 2  # for H.264
    settings.ffmpeg.format, settings.ffmpeg.codec, settings.ffmpeg.audio_codec = "MPEG4", "H264", "NONE"
    scene.frame_step, settings.fps_base = preview.every, base * preview.every
    try:
        bpy.ops.render.render(animation=True)
    finally:
        settings.fps_base = base


def _add_aimed(scene: Scene, data: Camera | Light, back: Vector) -> Object:
    """Add a camera or a light to a scene, turned to look against the direction `back`."""
    obj = bpy.data.objects.new(data.name, data)
    obj.rotation_euler = back.to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(obj)
    return obj


def _add_camera(scene: Scene, shot: api.Shot) -> Object:
    """Add a camera that sees all that the characters and the crowds do, if nothing is in the way."""
    heights = {name: max(scene.objects[name].dimensions.to_tuple()) for name in {step.character for step in shot.steps}}
    corners = [
        value
        for step in shot.steps
        for point in step.path
        for offset in ((0.5, 0, 0.65), (-0.5, 0, -0.7))
        for value in (Vector(point) + heights[step.character] * Vector(offset)).to_tuple()
    ]
    for crowd in api.crowds():  # its tracks are the vertices of a mesh
        points = [
            vertex.co
            for obj in crowd.objects
            if obj.type == "MESH" and not obj.parent
            for vertex in obj.data.vertices[::TRACK_STRIDE]
        ]
        heights[crowd.name] = AGENT_HEIGHT / scene.unit_settings.scale_length
        corners += [
            value for point in points for z in (0, 1) for value in point + Vector((0, 0, z * heights[crowd.name]))
        ]
    camera = _add_aimed(scene, bpy.data.cameras.new("Camera"), VIEW)
    bpy.context.view_layer.update()
    camera.location = camera.camera_fit_coords(bpy.context.evaluated_depsgraph_get(), corners)[0]
    camera.data.clip_end = 1000 * max(heights.values())
    return camera
