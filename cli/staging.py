"""Show an exporter the scene as the audience sees it, and put everything back afterwards.

Blender's exporters go by the viewport, drop the shape keys of a mesh with modifiers, and cannot hide an object for a
while. What no glTF or FBX file can hold is named in messages.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import bpy
import numpy as np

GONE = 1e-4  # the scale of a hidden object. At zero, the exporters could not tell where its children are
TOLD = 5  # objects that one message names
PROBES = 7  # frames on which shapes are compared
MOST_FACES = 5_000_000  # of one object's instances, so that a forest does not use up the memory
SIMULATIONS = ("CLOTH", "SOFT_BODY", "FLUID")
LEFT_OUT = f"leaves out the instances of {{}}, because they move or have more than {MOST_FACES:,} faces"
FROZEN = "holds {} in one shape, because it cannot play what modifiers or simulations do over time"
UNHIDDEN = "shows {} throughout, because it cannot hide that without hiding what belongs with it"
KEYLESS = "lacks some shape keys of {}, because modifiers give those another number of vertices"


@dataclass(frozen=True)
class ExportScene:
    collection: Any  # of all that is to be exported
    patterns: list[Any]  # objects in that collection of which only copies are rendered, on vertices or particles
    losses: list[str]  # each completes a sentence that begins with the file's name


@contextmanager
def staged() -> Iterator[ExportScene]:
    """Gather what is rendered, and leave the playhead just before the first frame, where nothing is shrunk."""
    scene: Any = bpy.context.scene
    with ExitStack() as undo:
        undo.callback(scene.frame_set, scene.frame_current)
        scene.frame_set(scene.frame_start)
        shown = _rendered(bpy.context.view_layer.layer_collection)
        cameras = {scene.camera, *(marker.camera for marker in scene.timeline_markers)} - {None}
        patterns = _patterns(shown)
        objects = sorted({*shown, *cameras, *patterns, *_carriers(shown)}, key=lambda obj: obj.name_full)
        collection = bpy.data.collections.new(scene.name)  # glTF names its scene after it
        undo.callback(bpy.data.collections.remove, collection)
        scene.collection.children.link(collection)
        for obj in objects:
            collection.objects.link(obj)
            _show_as_rendered(obj, undo)
        for source in {obj.instance_collection for obj in shown if obj.instance_type == "COLLECTION"} - {None}:
            _unlink_unrendered(source, undo)
        geometry = [obj for obj in objects if obj.type != "ARMATURE" and obj.data]
        scatterers = [obj for obj in geometry if any(one.type == "NODES" for one in _modifiers(obj))]
        left_out = _unrealisable(scatterers)
        _realise_instances([obj for obj in scatterers if obj not in left_out], undo)
        changing = _changing([obj for obj in geometry if _modifiers(obj) and obj not in left_out])
        keyless = [obj for obj in geometry if not _apply_to_shape_keys(obj, undo)]
        unhidden = _shrink_while_hidden([obj for obj in objects if obj in shown], undo)
        scene.frame_set(scene.frame_start - 1)
        lost = {LEFT_OUT: left_out, FROZEN: changing, UNHIDDEN: unhidden, KEYLESS: keyless}
        yield ExportScene(
            collection, list(patterns), [words.format(_names(found)) for words, found in lost.items() if found]
        )


@contextmanager
def skins_apart(stage: ExportScene) -> Iterator[None]:
    """Give each skin a mesh of its own, as people in a crowd share one. FBX binds a mesh to only one armature."""
    with ExitStack() as undo:
        for obj in stage.collection.objects[:]:
            if obj.type == "MESH" and obj.data.users > 1 and _armatures(obj):
                undo.callback(bpy.data.meshes.remove, mesh := obj.data.copy())
                _set(obj, "data", mesh, undo)
        yield


def _names(objects: list[Any]) -> str:
    others = f" and {len(objects) - TOLD:,} more" * (len(objects) > TOLD)
    return ", ".join(f"'{obj.name}'" for obj in objects[:TOLD]) + others


def _set(owner: Any, name: str, value: Any, undo: ExitStack) -> None:
    if (old := getattr(owner, name)) != value:
        undo.callback(setattr, owner, name, old)
        setattr(owner, name, value)


def _curves(obj: Any, path: str) -> list[Any]:
    """Return the keyed curves and the drivers of one of an object's properties."""
    if not (animation := obj.animation_data):
        return []
    players = [animation, *(strip for track in animation.nla_tracks for strip in track.strips)]
    bags = [
        strip.channelbag(player.action_slot)
        for player in players
        if player.action and player.action_slot
        for layer in player.action.layers
        for strip in layer.strips
    ]
    own = (*animation.drivers, *(curve for bag in bags if bag for curve in bag.fcurves))
    return [curve for curve in own if curve.data_path == path and not curve.mute]


def _rendered(layer: Any) -> set[Any]:
    """Return the objects under a collection of the view layer that are rendered, if only on some frames."""
    if layer.exclude or layer.collection.hide_render:
        return set()
    own = {obj for obj in layer.collection.objects if not obj.hide_render or _curves(obj, "hide_render")}
    return own.union(*map(_rendered, layer.children))


def _patterns(shown: set[Any]) -> set[Any]:
    """Return the objects that are rendered only as copies on another's vertices, faces or particles."""
    kinds = [system.settings for obj in shown for system in obj.particle_systems]
    sown = {kind.instance_object for kind in kinds if kind.render_type == "OBJECT"} - {None}
    for kind in (kind for kind in kinds if kind.render_type == "COLLECTION" and kind.instance_collection):
        sown |= set(kind.instance_collection.all_objects)
    return (sown - shown) | {obj for obj in shown if obj.parent and obj.parent.instance_type in ("VERTS", "FACES")}


def _armatures(obj: Any) -> list[Any]:
    skins = [one for one in obj.modifiers if one.type == "ARMATURE" and one.show_render and one.object]
    return [one.object for one in skins] + [obj.parent] * (obj.parent_type == "ARMATURE" and bool(obj.parent))


def _leaders(obj: Any) -> set[Any]:
    """Return an object's ancestors, the armatures that deform it, and theirs in turn."""
    found, waiting = set[Any](), [obj]
    while waiting:
        own = waiting.pop()
        waiting += (new := {own.parent, *_armatures(own)} - found - {None})
        found |= new
    return found


def _carriers(objects: Iterable[Any]) -> set[Any]:
    """Return the armatures and plain empties that some objects hang on. They show nothing themselves."""
    leaders = set[Any]().union(*map(_leaders, objects))
    return {obj for obj in leaders if obj.type == "ARMATURE" or (obj.type == "EMPTY" and not obj.is_instancer)}


def _show_as_rendered(obj: Any, undo: ExitStack) -> None:
    for curve in _curves(obj, "hide_viewport"):
        _set(curve, "mute", True, undo)
    _set(obj, "hide_viewport", False, undo)
    for modifier in obj.modifiers:
        _set(modifier, "show_viewport", modifier.show_render, undo)


def _unlink_unrendered(source: Any, undo: ExitStack) -> None:
    """Keep cutters and the like out of an instanced collection, all of which the glTF exporter would take."""
    for collection in (source, *source.children_recursive):
        hidden = [obj for obj in collection.objects if obj.hide_render and obj.type == "MESH" and not obj.children]
        for obj in hidden if collection.is_editable else ():
            collection.objects.unlink(obj)
            undo.callback(collection.objects.link, obj)


def _modifiers(obj: Any) -> list[Any]:
    """Return those that an exporter has to apply."""
    return [one for one in obj.modifiers if one.show_viewport and one.type not in ("ARMATURE", "COLLISION")]


def _shape_keys(obj: Any) -> list[Any]:
    return list(obj.data.shape_keys.key_blocks) if obj.type == "MESH" and obj.data.shape_keys else []


@contextmanager
def _unposed(objects: Iterable[Any]) -> Iterator[None]:
    """Have some meshes without their bones' work, and in the shape of their first shape key."""
    with ExitStack() as undo:
        for obj in objects:
            for modifier in obj.modifiers:
                if modifier.type == "ARMATURE":
                    _set(modifier, "show_viewport", False, undo)
            if _shape_keys(obj):
                _set(obj, "show_only_shape_key", True, undo)
                undo.callback(setattr, obj, "active_shape_key_index", obj.active_shape_key_index)
                obj.active_shape_key_index = 0
        yield


def _vertices(obj: Any) -> Any:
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
    for frame in np.linspace(scene.frame_start, scene.frame_end, PROBES).round():
        scene.frame_set(int(frame))
        yield
    scene.frame_set(scene.frame_start)


def _unrealisable(objects: list[Any]) -> list[Any]:
    """Return the objects whose instances are too many to make a mesh of, or move about."""
    firsts, found = dict[Any, Any](), set[Any]()
    for _ in _probed_frames() if objects else ():
        places: dict[Any, list[Any]] = {obj: [] for obj in objects}
        faces = dict.fromkeys(objects, 0)
        for item in bpy.context.evaluated_depsgraph_get().object_instances:
            if item.is_instance and (owner := item.parent.original) in places:
                places[owner].append(item.parent.matrix_world.inverted_safe() @ item.matrix_world)
                faces[owner] += len(getattr(item.object.data, "polygons", ()))
        for obj, own in places.items():
            if faces[obj] > MOST_FACES or _differ(firsts.setdefault(obj, now := np.array(own)), now):
                found.add(obj)
    return [obj for obj in objects if obj in found]


def _changing(objects: list[Any]) -> list[Any]:
    """Return the objects whose modifiers change their shape over time. A simulation would not show that in leaps."""
    firsts, found = (
        dict[Any, Any](),
        {obj for obj in objects if any(one.type in SIMULATIONS for one in _modifiers(obj))},
    )
    with _unposed(objects):
        for _ in _probed_frames() if objects else ():
            found |= {obj for obj in objects if _differ(firsts.setdefault(obj, now := _vertices(obj)), now)}
    return [obj for obj in objects if obj in found]


def _differ(first: Any, second: Any) -> bool:
    return first.shape != second.shape or not np.allclose(first, second, atol=1e-3)


def _realise_instances(objects: list[Any], undo: ExitStack) -> None:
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
        modifier = obj.modifiers.new(tree.name, "NODES")
        undo.callback(obj.modifiers.remove, modifier)
        modifier.node_group = tree


def _apply_to_shape_keys(obj: Any, undo: ExitStack) -> bool:
    """Give a mesh its modifiers' result in each of its shape keys, and tell whether all of those could be kept."""
    keys, modifiers = _shape_keys(obj), _modifiers(obj)
    if not (keys[1:] and modifiers):
        return True
    with _unposed([obj]):
        graph, shapes = bpy.context.evaluated_depsgraph_get(), {}
        mesh = bpy.data.meshes.new_from_object(obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph)
        for number, key in enumerate(keys):
            obj.active_shape_key_index = number
            shapes[key] = _vertices(obj)
    undo.callback(bpy.data.meshes.remove, mesh)
    _set(obj, "data", mesh, undo)
    for modifier in modifiers:
        _set(modifier, "show_viewport", False, undo)
        _set(modifier, "show_render", False, undo)
    obj.shape_key_clear()
    obj.shape_key_add(name=keys[0].name, from_mix=False)
    basis = shapes[keys[0]]
    kept = [key for key in keys[1:] if len(shapes[key]) == len(shapes[key.relative_key]) == len(basis)]
    for key in kept:
        twin = obj.shape_key_add(name=key.name, from_mix=False)
        twin.data.foreach_set("co", basis + shapes[key] - shapes[key.relative_key])
        twin.slider_min, twin.slider_max, twin.mute = key.slider_min, key.slider_max, key.mute
        _drive(twin, "value", "source", key.id_data, key.path_from_id("value"))
    return len(kept) == len(keys) - 1


def _drive(owner: Any, name: str, expression: str, block: Any, path: str) -> None:
    """Drive a property by a data-block's, which the expression calls `source`. A simple one needs no Python."""
    curve = owner.driver_add(name)
    curve.keyframe_points.clear()
    variable = curve.driver.variables.new()
    variable.name, (target,) = "source", variable.targets
    target.id_type, target.id, target.data_path = block.id_type, block, path
    curve.driver.expression = expression


def _shrink_while_hidden(shown: list[Any], undo: ExitStack) -> list[Any]:
    """Scale objects to nothing on the frames on which they are not rendered, and return those that cannot be.

    A skin goes with its armature, and a child with its parent. So that is shrunk only if all on it are hidden alike.
    """
    scene: Any = bpy.context.scene
    solid = [obj for obj in shown if obj.type not in ("ARMATURE", "CAMERA") and (obj.data or obj.is_instancer)]
    hidden = {obj: list[bool]() for obj in solid if _curves(obj, "hide_render")}
    for frame in range(scene.frame_start, scene.frame_end + 1) if hidden else ():
        scene.frame_set(frame)
        for obj, frames in hidden.items():
            frames.append(obj.hide_render)
    riders = dict[Any, list[Any]]()
    for obj in solid:
        for leader in (obj, *_leaders(obj)):
            riders.setdefault(leader, []).append(obj)
    shrunk, left = dict[Any, Any](), []
    for obj in (obj for obj, frames in hidden.items() if any(frames)):
        carrier = next(iter(_armatures(obj)), obj)
        if all(hidden.get(rider) == hidden[obj] for rider in riders[carrier]):
            shrunk[carrier] = obj
        else:
            left.append(obj)
    for carrier, obj in shrunk.items():
        if _leaders(carrier).isdisjoint(shrunk):
            if not carrier.animation_data:
                undo.callback(carrier.animation_data_clear)
            limit = carrier.constraints.new("LIMIT_SCALE")
            undo.callback(carrier.constraints.remove, limit)
            for axis in "xyz":
                setattr(limit, f"use_max_{axis}", True)
                setattr(limit, f"max_{axis}", GONE * max(carrier.matrix_world.to_scale()))
            _drive(limit, "influence", f"source * (frame >= {scene.frame_start})", obj, "hide_render")
            undo.callback(limit.driver_remove, "influence")
    return left
