"""Instanced walkers: a few baked poses for each character, which ordinary geometry nodes put along the tracks."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...planners.crowd.cycles import BAKED_PHASES, POSES, WalkCycles
from ..animation import timeline
from ..stored import records
from ..stored.motion_records import MotionRecord
from . import copies
from .stored_tracks import GAIT, PERSON, StoredTracks
from .templates import CharacterTemplate

MODIFIER, POSE = "Walkers", "Pose"


def bake(model: CharacterTemplate, cycles: WalkCycles, look: int, poses: Any) -> None:
    """Add a collection for each pose, numbered from a look. May leave the scene on another frame."""
    scene, still = bpy.context.scene, np.tile(np.eye(4)[:3], (POSES, 1, 1))
    first = scene.frame_current
    agent = model.keyed(1.0, cycles.shown(), still, first, MotionRecord(records.CLIP, first, first + POSES - 1))
    parts = copies.dressed(agent, model.armature, model.parts)
    try:
        for obj in (agent, *parts):
            scene.collection.objects.link(obj)
        for pose in range(POSES):
            timeline.refresh(first + pose)
            graph, own = bpy.context.evaluated_depsgraph_get(), bpy.data.collections.new(f"{POSE} {look + pose:05}")
            poses.children.link(own)
            for shown in (part.evaluated_get(graph) for part in parts if part.type == "MESH"):
                mesh = bpy.data.meshes.new_from_object(shown)
                own.objects.link(obj := bpy.data.objects.new(own.name, mesh))
                obj.matrix_basis = Matrix(shown.matrix_world)
                obj.vertex_groups.clear()
    finally:
        copies.remove([agent, *parts])


def remove_poses(poses: Any) -> None:
    """Delete a collection of poses, but for the collections, objects and meshes that the user has a use for."""
    collections = [own for own in poses.children if own.users == 1]
    objects = [obj for own in collections for obj in own.objects if obj.users == 1 and obj.name.startswith(POSE)]
    meshes = [obj.data for obj in objects if obj.data.users == 1]
    bpy.data.batch_remove([*objects, *meshes, *collections, poses])


def poses_of(holder: Any) -> Any:
    """The collection that its walkers are instances of, or None."""
    tree = getattr(holder.modifiers.get(MODIFIER), "node_group", None)
    nodes = [node for node in tree.nodes if node.type == "COLLECTION_INFO"] if tree else []
    return nodes[0].inputs["Collection"].default_value if nodes else None


def node_tree(stored: StoredTracks, poses: Any) -> Any:
    """It shows each person that has a look, between two ticks, in the pose for its speed and its phase."""
    tree: Any = bpy.data.node_groups.new(MODIFIER, "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    depths: dict[Any, int] = {}

    def node(kind: str, inputs: dict[Any, Any] | None = None, **settings: Any) -> Any:
        made, depth = tree.nodes.new(kind), 0
        for name, value in settings.items():
            setattr(made, name, value)
        for name, value in (inputs or {}).items():
            if isinstance(value, bpy.types.NodeSocket):
                tree.links.new(value, made.inputs[name])
                depth = max(depth, depths[value.node] + 1)
            else:
                made.inputs[name].default_value = value
        made.location, depths[made] = (220 * depth, -230 * list(depths.values()).count(depth)), depth
        return made.outputs

    def math(operation: str, *operands: Any) -> Any:
        return node("ShaderNodeMath", dict(enumerate(operands)), operation=operation)[0]

    def sample(name: str, index: Any) -> Any:
        field = node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type="FLOAT_VECTOR")["Attribute"]
        return node("GeometryNodeSampleIndex", {0: mesh, "Value": field, "Index": index}, data_type="FLOAT_VECTOR")[0]

    def between(name: str) -> Any:
        now, then = sample(name, vertex), sample(name, math("ADD", vertex, count))
        change = node("ShaderNodeVectorMath", {0: then, 1: now}, operation="SUBTRACT")[0]
        return node("ShaderNodeVectorMath", {0: change, 1: math("FRACT", tick), 2: now}, operation="MULTIPLY_ADD")[0]

    (ticks, count), mesh, person = stored.phases.shape, node("NodeGroupInput")[0], node("GeometryNodeInputIndex")[0]
    tick = math(
        "DIVIDE",
        math("SUBTRACT", node("GeometryNodeInputSceneTime")["Frame"], stored.first_frame),
        stored.frames_a_tick,
    )
    tick = math("MINIMUM", math("MAXIMUM", math("ADD", tick, 1e-3), 0), ticks - 1.01)
    vertex = math("MULTIPLY_ADD", math("FLOOR", tick), count, person)
    yaw, phase, _ = node("ShaderNodeSeparateXYZ", {0: between(GAIT)})
    gear = math("ROUND", node("ShaderNodeSeparateXYZ", {0: sample(GAIT, vertex)})[2])
    look, scale, _ = node("ShaderNodeSeparateXYZ", {0: sample(PERSON, person)})
    pose = math("MULTIPLY_ADD", gear, BAKED_PHASES, math("FLOOR", math("MULTIPLY", math("FRACT", phase), BAKED_PHASES)))
    pose = math("ADD", look, math("MAXIMUM", math("SUBTRACT", pose, BAKED_PHASES - 1), 0))
    walkers = {
        "Points": node("GeometryNodePoints", {"Count": count, "Position": between("position")})[0],
        "Selection": math("GREATER_THAN", math("MINIMUM", look, gear), -0.5),
        "Instance": node("GeometryNodeCollectionInfo", {"Collection": poses, "Separate Children": True})[0],
        "Pick Instance": True,
        "Instance Index": pose,
        "Rotation": node("ShaderNodeCombineXYZ", {2: yaw})[0],
        "Scale": scale,
    }
    node("NodeGroupOutput", {0: node("GeometryNodeInstanceOnPoints", walkers)[0]})
    return tree
