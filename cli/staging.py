"""Show an exporter the scene as the audience sees it, and put everything back afterwards.

Blender's exporters go by the viewport, drop the shape keys of a mesh with modifiers, and cannot hide an object for a
while. What no glTF or FBX file can hold is named in messages.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Collection, Object

from .export_hiding import shrink_while_hidden
from .export_objects import armatures_of, carriers_of, curves_of, instance_patterns, rendered_objects, set_for_now
from .export_shapes import (
    MOST_FACES,
    applied_modifiers,
    apply_to_shape_keys,
    changing_over_time,
    realise_instances,
    unrealisable,
)

NAMES_SHOWN = 5  # objects that one message names
LEFT_OUT = f"leaves out the instances of {{}}, because they move or have more than {MOST_FACES:,} faces"
FROZEN = "holds {} in one shape, because it cannot play what modifiers or simulations do over time"
UNHIDDEN = "shows {} throughout, because it cannot hide that without hiding what belongs with it"
KEYLESS = "lacks some shape keys of {}, because modifiers give those another number of vertices"


@dataclass(frozen=True)
class ExportScene:
    """The scene as it has been prepared for an exporter."""

    collection: Collection  # of all that is to be exported
    patterns: list[Object]  # objects in that collection of which only copies are rendered, on vertices or particles
    losses: list[str]  # each completes a sentence that begins with the file's name


@contextmanager
def staged() -> Iterator[ExportScene]:
    """Gather what is rendered, and leave the playhead just before the first frame, where nothing is shrunk."""
    scene = bpy.context.scene
    with ExitStack() as undo:
        undo.callback(scene.frame_set, scene.frame_current)
        scene.frame_set(scene.frame_start)
        shown = rendered_objects(bpy.context.view_layer.layer_collection)
        cameras = set(filter(None, [scene.camera, *(marker.camera for marker in scene.timeline_markers)]))
        patterns = instance_patterns(shown)
        objects = sorted({*shown, *cameras, *patterns, *carriers_of(shown)}, key=lambda obj: obj.name_full)
        collection = bpy.data.collections.new(scene.name)  # glTF names its scene after it
        undo.callback(bpy.data.collections.remove, collection)
        scene.collection.children.link(collection)
        for obj in objects:
            collection.objects.link(obj)
            _show_as_rendered(obj, undo)
        sources = {obj.instance_collection for obj in shown if obj.instance_type == "COLLECTION"}
        for source in filter(None, sources):
            _unlink_unrendered(source, undo)
        geometry = [obj for obj in objects if obj.type != "ARMATURE" and obj.data]
        scatterers = [obj for obj in geometry if any(one.type == "NODES" for one in applied_modifiers(obj))]
        left_out = unrealisable(scatterers)
        realise_instances([obj for obj in scatterers if obj not in left_out], undo)
        changing = changing_over_time([obj for obj in geometry if applied_modifiers(obj) and obj not in left_out])
        keyless = [obj for obj in geometry if not apply_to_shape_keys(obj, undo)]
        unhidden = shrink_while_hidden([obj for obj in objects if obj in shown], undo)
        scene.frame_set(scene.frame_start - 1)
        lost = {LEFT_OUT: left_out, FROZEN: changing, UNHIDDEN: unhidden, KEYLESS: keyless}
        yield ExportScene(
            collection, list(patterns), [words.format(_names(found)) for words, found in lost.items() if found]
        )


@contextmanager
def skins_apart(export: ExportScene) -> Iterator[None]:
    """Give each skin a mesh of its own, as a crowd's agents share one. FBX binds a mesh to only one armature."""
    with ExitStack() as undo:
        for obj in export.collection.objects[:]:
            if obj.type == "MESH" and obj.data.users > 1 and armatures_of(obj):
                mesh: Any = obj.data.copy()
                undo.callback(bpy.data.meshes.remove, mesh)
                set_for_now(obj, "data", mesh, undo)
        yield


def _names(objects: list[Object]) -> str:
    """Return the first few names of some objects, for a message."""
    others = f" and {len(objects) - NAMES_SHOWN:,} more" if len(objects) > NAMES_SHOWN else ""
    return ", ".join(f"'{obj.name}'" for obj in objects[:NAMES_SHOWN]) + others


def _show_as_rendered(obj: Object, undo: ExitStack) -> None:
    """Make an object and its modifiers show in the viewport as they do in a render."""
    for curve in curves_of(obj, "hide_viewport"):
        set_for_now(curve, "mute", True, undo)
    set_for_now(obj, "hide_viewport", False, undo)
    for modifier in obj.modifiers:
        set_for_now(modifier, "show_viewport", modifier.show_render, undo)


def _unlink_unrendered(source: Collection, undo: ExitStack) -> None:
    """Keep cutters and the like out of an instanced collection, all of which the glTF exporter would take."""
    for collection in (source, *source.children_recursive):
        hidden = [obj for obj in collection.objects if obj.hide_render and obj.type == "MESH" and not obj.children]
        for obj in hidden if collection.is_editable else ():
            collection.objects.unlink(obj)
            undo.callback(collection.objects.link, obj)
