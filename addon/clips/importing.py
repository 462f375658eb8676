"""Bring a clip's FBX or glTF file in with Blender's own importers, for just as long as it takes to read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Action, Object, ViewLayer

from ...planners.clips.source_clip import UnusableClip
from ...shots import formats
from ..animation import timeline

GLTF_RATE = 30  # frames a second, at which glTF's seconds are read whatever rate the scene has; tuned


@contextmanager
def imported(path: Path) -> Iterator[tuple[list[Object], list[Action]]]:
    """Import a file, yield its armatures and its actions, and then remove all that it brought.

    Meanwhile the scene has the frame rate at which those actions play. Raises `UnusableClip`.
    """
    with _names_freed(), _file_restored() as before:
        try:
            _import(path)
        except Exception as error:  # a damaged file can make an importer raise anything
            raise UnusableClip(f"cannot be read by Blender: {formats.cause_of(error)}".rstrip(".")) from None
        armatures = [obj for obj in bpy.data.objects if obj not in before and obj.type == "ARMATURE"]
        yield armatures, [action for action in bpy.data.actions if action not in before]


def _import(path: Path) -> None:
    """Run the importer for a file's ending, with its add-on enabled for that time."""
    operators: Any = bpy.ops
    with formats.enabled(kind := formats.KINDS[path.suffix.lower()], bpy.context.preferences):
        if kind == "fbx":
            operators.import_scene.fbx(filepath=str(path), use_image_search=False)
        else:
            bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = GLTF_RATE, 1
            operators.import_scene.gltf(filepath=str(path), import_scene_extras=False)


@contextmanager
def _names_freed() -> Iterator[None]:
    """Rename the user's actions for a time, or the file's "Walk" would be called "Walk.001" beside one of theirs."""
    names = {action: action.name for action in bpy.data.actions if not (action.library or action.override_library)}
    try:
        for action in names:
            action.name = f"~{action.session_uid}"
        yield
    finally:
        for action, name in names.items():
            action.name = name


def _all_data_blocks() -> set[ID]:
    kinds = (name for name in dir(bpy.data) if isinstance(getattr(bpy.data, name), bpy.types.bpy_prop_collection))
    return {block for name in kinds for block in getattr(bpy.data, name) if isinstance(block, ID)}


@contextmanager
def _file_restored() -> Iterator[set[ID]]:
    """Switch to Object Mode, yield the data-blocks that exist, and afterwards undo what an importer does.

    Importers add data, and change the selection, the mode, the frame range and the frame rate.
    """
    scene: Any = bpy.context.scene
    layer: Any = bpy.context.view_layer
    active = layer.objects.active
    selected = list(layer.objects.selected)
    collection = layer.active_layer_collection
    mode: Any = active.mode if active else "OBJECT"
    before = _all_data_blocks()
    in_mode = [obj for obj in layer.objects if obj.mode != "OBJECT"]
    timing = scene.frame_start, scene.frame_end, scene.render.fps, scene.render.fps_base
    with timeline.visiting(scene.frame_current):
        try:
            if mode != "OBJECT":
                bpy.ops.object.mode_set(mode="OBJECT")
            layer.active_layer_collection = layer.layer_collection  # another may be hidden
            yield before
        finally:
            if layer.objects.active and layer.objects.active.mode != "OBJECT":
                bpy.ops.object.mode_set(mode="OBJECT")
            bpy.data.batch_remove(list(_all_data_blocks() - before))
            scene.frame_start, scene.frame_end, scene.render.fps, scene.render.fps_base = timing
            layer.update()
            layer.objects.active, layer.active_layer_collection = active, collection
            if mode != "OBJECT":
                _select_only(layer, in_mode)  # whatever is selected enters the mode too
                bpy.ops.object.mode_set(mode=mode)
            _select_only(layer, selected)


def _select_only(layer: ViewLayer, objects: list[Object]) -> None:
    for obj in layer.objects:
        obj.select_set(obj in objects)
