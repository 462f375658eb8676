"""Write the scene as a .blend, glTF, FBX or BVH file, with Blender's own exporters."""

import math
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from ..shots.formats import enable
from ..shots.paths import replacing


def write(path: Path, character: str | None) -> None:
    operators, ending = bpy.ops, path.suffix.lower()
    if ending == ".blend":  # Blender itself writes it beside its place first, and there its relative paths are right
        path.parent.mkdir(parents=True, exist_ok=True)
        bpy.context.preferences.filepaths.save_version = 0
        operators.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True)
        return
    with replacing(path) as draft:
        if ending == ".glb":
            enable("gltf")
            operators.export_scene.gltf(
                filepath=str(draft),
                use_active_scene=True,
                use_visible=True,
                export_animation_mode="ACTIVE_ACTIONS",
                export_frame_range=True,
            )
        elif ending == ".fbx":
            enable("fbx")
            operators.export_scene.fbx(
                filepath=str(draft),
                use_visible=True,
                add_leaf_bones=False,
                path_mode="ABSOLUTE",
                bake_anim_use_all_actions=False,
                bake_anim_use_nla_strips=False,
                bake_anim_simplify_factor=0,
            )
        else:
            _write_bvh(draft, bpy.context.scene.objects[character or ""])


def _write_bvh(path: Path, armature: Any) -> None:
    """Blender exports in the armature's own space. A double that follows it gives the world's, with Y up."""
    enable("bvh")
    scene, objects, data = bpy.context.scene, bpy.context.view_layer.objects, armature.data.copy()
    double, active, upright = bpy.data.objects.new("Double", data), objects.active, Matrix.Rotation(math.pi / 2, 4, "X")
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
