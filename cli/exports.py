"""Write the scene as a .blend, glTF, FBX or BVH file, with Blender's own exporters."""

import math
from pathlib import Path
from typing import Any, cast

import bpy
from bpy.types import Object
from mathutils import Matrix

from ..shots import formats
from ..shots.paths import replacing
from . import glb
from .staging import ExportScene, skins_apart, staged


def write(path: Path, character: str | None) -> list[str]:
    """Write the file that a path's ending asks for, and return a message for each thing that it could not hold."""
    ending, losses = path.suffix.lower(), list[str]()
    if ending == ".blend":  # Blender itself writes it beside its place first, and there its relative paths are right
        path.parent.mkdir(parents=True, exist_ok=True)
        bpy.context.preferences.filepaths.save_version = 0
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True)
        return []
    with replacing(path) as draft, formats.enabled(formats.KINDS[ending], bpy.context.preferences):
        if ending == ".bvh":
            _write_bvh(draft, bpy.context.scene.objects[character or ""])
        else:
            with staged() as export:
                (_write_glb if ending == ".glb" else _write_fbx)(draft, export)
                losses = export.losses
    return [f"'{path.name}' {loss}." for loss in losses]


def metres_per_unit() -> float:
    """Return the length of the scene's unit, which is a metre if it has no unit system."""
    units = bpy.context.scene.unit_settings
    return 1.0 if units.system == "NONE" else round(units.scale_length, 7)


def _write_glb(path: Path, export: ExportScene) -> None:
    """Write a .glb file by sampling the scene as it plays, so that it does not matter what moves an object."""
    scene, operators = bpy.context.scene, cast(Any, bpy.ops)
    operators.export_scene.gltf(
        filepath=str(path),
        use_active_scene=True,
        collection=export.collection.name,
        export_current_frame=True,
        export_apply=True,
        export_cameras=True,
        export_lights=True,
        export_animation_mode="SCENE",
        export_anim_scene_split_object=False,
    )
    seconds = (scene.frame_end - scene.frame_start) * scene.render.fps_base / scene.render.fps
    glb.correct(path, metres_per_unit(), seconds, {obj.name for obj in export.patterns})


def _write_fbx(path: Path, export: ExportScene) -> None:
    for obj in export.patterns:  # this exporter finds their copies without them
        export.collection.objects.unlink(obj)
    with skins_apart(export):
        cast(Any, bpy.ops).export_scene.fbx(
            filepath=str(path),
            collection=export.collection.name,
            add_leaf_bones=False,
            path_mode="COPY",
            embed_textures=True,  # a packed image has no file to point to
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=False,
            bake_anim_simplify_factor=0,
        )


def _write_bvh(path: Path, armature: Object) -> None:
    """Write an armature's motion in the world's space, with Y up.

    Blender exports in the armature's own space, so a copy that follows the armature is exported in its place.
    """
    scene, objects = bpy.context.scene, bpy.context.view_layer.objects
    data: Any = armature.data.copy()
    double = bpy.data.objects.new("Double", data)
    active, upright = objects.active, Matrix.Rotation(math.pi / 2, 4, "X")
    try:
        data.animation_data_clear()
        data.transform(upright.inverted() @ armature.matrix_world)
        double.matrix_world = upright
        scene.collection.objects.link(double)
        bpy.context.view_layer.update()
        bones: Any = double.pose
        for bone in bones.bones:
            for kind in ("COPY_LOCATION", "COPY_ROTATION"):
                constraint = bone.constraints.new(kind)
                constraint.target, constraint.subtarget = armature, bone.name
        objects.active = double
        with bpy.context.temp_override(object=double, active_object=double):
            bpy.ops.export_anim.bvh(filepath=str(path), frame_start=scene.frame_start, frame_end=scene.frame_end)
    finally:
        objects.active = active
        bpy.data.objects.remove(double)
        bpy.data.armatures.remove(data)
