"""Turn modifiers, shape keys and instances into what an exporter can write, and find what it cannot."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.types import Modifier, Object, ShapeKey
from mathutils import Matrix

from .export_objects import drive, set_for_now

PROBED_FRAMES = 7  # frames on which shapes are compared (tuned)
SAME_PLACE = 1e-3  # scene units within which a vertex or an instance has not moved (tuned)
MOST_FACES = 5_000_000  # of one object's instances, so that a forest does not use up the memory
SIMULATIONS = ("CLOTH", "SOFT_BODY", "FLUID")


def applied_modifiers(obj: Object) -> list[Modifier]:
    """Return the modifiers of an object that an exporter has to apply."""
    return [one for one in obj.modifiers if one.show_viewport and one.type not in ("ARMATURE", "COLLISION")]


def _shape_keys(obj: Object) -> list[ShapeKey]:
    """Return an object's shape keys, with the basis first."""
    return list(obj.data.shape_keys.key_blocks) if obj.type == "MESH" and obj.data.shape_keys else []


@contextmanager
def _unposed(objects: Iterable[Object]) -> Iterator[None]:
    """Show some meshes without their armatures, and in their first shape key, for the length of the block."""
    with ExitStack() as undo:
        for obj in objects:
            for modifier in obj.modifiers:
                if modifier.type == "ARMATURE":
                    set_for_now(modifier, "show_viewport", False, undo)
            if _shape_keys(obj):
                set_for_now(obj, "show_only_shape_key", True, undo)
                undo.callback(setattr, obj, "active_shape_key_index", obj.active_shape_key_index)
                obj.active_shape_key_index = 0
        yield


def _vertices(obj: Object) -> np.ndarray:
    """Return the coordinates that an object has after its modifiers, as one row."""
    evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    mesh = evaluated.to_mesh() if obj.type in ("MESH", "CURVE", "SURFACE", "FONT") else None
    found = np.empty(3 * len(mesh.vertices) if mesh else 0, np.float32)
    if mesh:
        mesh.vertices.foreach_get("co", found)
        evaluated.to_mesh_clear()
    return found


def _probed_frames() -> Iterator[None]:
    """Take the scene to a few frames across its range, and then back to its first."""
    scene = bpy.context.scene
    for frame in np.linspace(scene.frame_start, scene.frame_end, PROBED_FRAMES).round():
        scene.frame_set(int(frame))
        yield
    scene.frame_set(scene.frame_start)


def unrealisable(objects: list[Object]) -> list[Object]:
    """Return the objects whose instances are too many to make a mesh of, or move about."""
    firsts, found = dict[Object, np.ndarray](), set[Object]()
    for _ in _probed_frames() if objects else ():
        places: dict[Object, list[Matrix]] = {obj: [] for obj in objects}
        faces = dict.fromkeys(objects, 0)
        for item in bpy.context.evaluated_depsgraph_get().object_instances:
            owner: Any = item.parent.original if item.is_instance else None
            if owner in places:
                places[owner].append(item.parent.matrix_world.inverted_safe() @ item.matrix_world)
                faces[owner] += len(getattr(item.object.data, "polygons", ()))
        for obj, own in places.items():
            if faces[obj] > MOST_FACES or _differ(firsts.setdefault(obj, now := np.array(own)), now):
                found.add(obj)
    return [obj for obj in objects if obj in found]


def changing_over_time(objects: list[Object]) -> list[Object]:
    """Return the objects whose modifiers change their shape over time. A simulation would not show that in leaps."""
    firsts = dict[Object, np.ndarray]()
    found = {obj for obj in objects if any(one.type in SIMULATIONS for one in applied_modifiers(obj))}
    with _unposed(objects):
        for _ in _probed_frames() if objects else ():
            found |= {obj for obj in objects if _differ(firsts.setdefault(obj, now := _vertices(obj)), now)}
    return [obj for obj in objects if obj in found]


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape != second.shape or not np.allclose(first, second, atol=SAME_PLACE)


def realise_instances(objects: list[Object], undo: ExitStack) -> None:
    """Make the instances of geometry nodes part of their object's mesh, since the exporters take no more than that."""
    tree: Any = bpy.data.node_groups.new("Realize Instances", "GeometryNodeTree")
    undo.callback(bpy.data.node_groups.remove, tree)
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    for first, second in pairwise(
        map(tree.nodes.new, ("NodeGroupInput", "GeometryNodeRealizeInstances", "NodeGroupOutput"))
    ):
        tree.links.new(first.outputs[0], second.inputs[0])
    for obj in objects:
        modifier: Any = obj.modifiers.new(tree.name, "NODES")
        undo.callback(obj.modifiers.remove, modifier)
        modifier.node_group = tree


def apply_to_shape_keys(obj: Object, undo: ExitStack) -> bool:
    """Give a mesh its modifiers' result in each of its shape keys, and tell whether all of those could be kept."""
    keys, modifiers = _shape_keys(obj), applied_modifiers(obj)
    if not (keys[1:] and modifiers):
        return True
    with _unposed([obj]):
        graph, shapes = bpy.context.evaluated_depsgraph_get(), {}
        mesh = bpy.data.meshes.new_from_object(obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
        for number, key in enumerate(keys):
            obj.active_shape_key_index = number
            shapes[key] = _vertices(obj)
    undo.callback(bpy.data.meshes.remove, mesh)
    set_for_now(obj, "data", mesh, undo)
    for modifier in modifiers:
        set_for_now(modifier, "show_viewport", False, undo)
        set_for_now(modifier, "show_render", False, undo)
    obj.shape_key_clear()
    obj.shape_key_add(name=keys[0].name, from_mix=False)
    basis = shapes[keys[0]]
    kept = [key for key in keys[1:] if len(shapes[key]) == len(shapes[key.relative_key]) == len(basis)]
    for key in kept:
        twin = obj.shape_key_add(name=key.name, from_mix=False)
        twin.data.foreach_set("co", basis + shapes[key] - shapes[key.relative_key])
        twin.slider_min, twin.slider_max, twin.mute = key.slider_min, key.slider_max, key.mute
        block: Any = key.id_data
        drive(twin, "value", "source", block, key.path_from_id("value"))
    return len(kept) == len(keys) - 1
