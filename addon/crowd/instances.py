"""Instanced walkers: a few baked poses for each character, which ordinary geometry nodes put along the tracks.

A crowd's *pose collection* has a child collection for each baked pose, named so that they sort by their index.
"""

from collections.abc import Mapping
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Node, NodeSocket, NodeTree, Object

from ...planners.crowd.cycles import BAKED_PHASES, POSES, WalkCycles
from ..animation import timeline
from ..stored import records
from ..stored.motion_records import MotionRecord
from . import copies
from .stored_tracks import AGENT_ATTRIBUTE, GAIT_ATTRIBUTE, StoredTracks
from .templates import CharacterTemplate

MODIFIER_NAME = "Walkers"  # of the geometry nodes on the tracks object, and of their node group
POSE_PREFIX = "Pose"  # with which the name of each baked collection and object begins
COLUMN_WIDTH = 220  # between nodes, in the node editor's units; tuned
ROW_HEIGHT = 230  # between nodes, in the node editor's units; tuned
TICK_TOLERANCE = 1e-3  # ticks that are added, so that rounding does not put a frame into the tick before its own
LAST_TICK_MARGIN = 1.01  # ticks short of their count at which time stops, so that there always is a next tick


def bake_poses(template: CharacterTemplate, cycles: WalkCycles, pose_offset: int, pose_collection: Collection) -> None:
    """Add a collection of plain meshes for each of a character's baked poses, numbered from `pose_offset` on.

    May leave the scene on another frame.
    """
    scene = bpy.context.scene
    first = scene.frame_current
    at_origin = np.tile(np.eye(4)[:3], (POSES, 1, 1))
    record = MotionRecord(records.CLIP, first, first + POSES - 1)
    armature = template.keyed_copy(1.0, cycles.shown(), at_origin, first, record)
    parts = copies.copy_parts(armature, template.armature, template.parts)
    try:
        for obj in (armature, *parts):
            scene.collection.objects.link(obj)
        for pose in range(POSES):
            timeline.refresh(first + pose)
            depsgraph = bpy.context.evaluated_depsgraph_get()
            collection = bpy.data.collections.new(f"{POSE_PREFIX} {pose_offset + pose:05}")
            pose_collection.children.link(collection)
            for evaluated in (part.evaluated_get(depsgraph) for part in parts if part.type == "MESH"):
                baked = bpy.data.objects.new(collection.name, bpy.data.meshes.new_from_object(evaluated))
                collection.objects.link(baked)
                baked.matrix_basis = evaluated.matrix_world.copy()
                baked.vertex_groups.clear()
    finally:
        copies.remove([armature, *parts])


def remove_poses(pose_collection: Collection) -> None:
    """Delete a pose collection, but for the collections, objects and meshes in it that the user has a use for."""
    collections = [child for child in pose_collection.children if child.users == 1]
    objects = [
        obj for child in collections for obj in child.objects if obj.users == 1 and obj.name.startswith(POSE_PREFIX)
    ]
    meshes = [obj.data for obj in objects if obj.data.users == 1]
    bpy.data.batch_remove([*objects, *meshes, *collections, pose_collection])


def pose_collection_of(tracks_object: Object) -> Collection | None:
    """Return the collection of baked poses that a tracks object's geometry nodes instance, or None."""
    tree = getattr(tracks_object.modifiers.get(MODIFIER_NAME), "node_group", None)
    nodes = [node for node in tree.nodes if node.type == "COLLECTION_INFO"] if tree else []
    return nodes[0].inputs["Collection"].default_value if nodes else None


def node_tree(stored: StoredTracks, pose_collection: Collection) -> NodeTree:
    """Return new geometry nodes that show each instanced walker in the baked pose for its speed level and its phase.

    Their input is the mesh of `stored_tracks.to_mesh`. Position, yaw and phase are interpolated between ticks.
    """
    tree: Any = bpy.data.node_groups.new(MODIFIER_NAME, "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    columns: dict[Node | None, int] = {}

    def node(kind: str, inputs: Mapping[Any, object] | None = None, **settings: object) -> Any:
        """Add a node to the right of those that feed it, and return its outputs. An input is a socket or a value."""
        added = tree.nodes.new(kind)
        column = 0
        for name, value in settings.items():
            setattr(added, name, value)
        for name, value in (inputs or {}).items():
            if isinstance(value, NodeSocket):
                tree.links.new(value, added.inputs[name])
                column = max(column, columns[value.node] + 1)
            else:
                added.inputs[name].default_value = value
        added.location = COLUMN_WIDTH * column, -ROW_HEIGHT * list(columns.values()).count(column)
        columns[added] = column
        return added.outputs

    def math(operation: str, *operands: NodeSocket | float) -> NodeSocket:
        return node("ShaderNodeMath", dict(enumerate(operands)), operation=operation)[0]

    def sample(name: str, index: NodeSocket) -> NodeSocket:
        """Return a vector attribute's value on one vertex."""
        field = node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type="FLOAT_VECTOR")["Attribute"]
        return node("GeometryNodeSampleIndex", {0: mesh, "Value": field, "Index": index}, data_type="FLOAT_VECTOR")[0]

    def interpolated(name: str) -> NodeSocket:
        """Return a vector attribute's value for an agent on the current frame, between two ticks."""
        before, after = sample(name, vertex), sample(name, math("ADD", vertex, count))
        change = node("ShaderNodeVectorMath", {0: after, 1: before}, operation="SUBTRACT")[0]
        return node("ShaderNodeVectorMath", {0: change, 1: math("FRACT", tick), 2: before}, operation="MULTIPLY_ADD")[0]

    ticks, count = stored.phases.shape
    mesh = node("NodeGroupInput")[0]
    agent = node("GeometryNodeInputIndex")[0]
    elapsed = math("SUBTRACT", node("GeometryNodeInputSceneTime")["Frame"], stored.first_frame)
    tick = math("DIVIDE", elapsed, stored.frames_per_tick)
    tick = math("MINIMUM", math("MAXIMUM", math("ADD", tick, TICK_TOLERANCE), 0), ticks - LAST_TICK_MARGIN)
    vertex = math("MULTIPLY_ADD", math("FLOOR", tick), count, agent)
    yaw, phase, _ = node("ShaderNodeSeparateXYZ", {0: interpolated(GAIT_ATTRIBUTE)})
    speed_level = math("ROUND", node("ShaderNodeSeparateXYZ", {0: sample(GAIT_ATTRIBUTE, vertex)})[2])
    pose_offset, scale, _ = node("ShaderNodeSeparateXYZ", {0: sample(AGENT_ATTRIBUTE, agent)})
    # Speed level 0 has only the standing pose, and each of the others has `BAKED_PHASES` poses.
    baked_phase = math("FLOOR", math("MULTIPLY", math("FRACT", phase), BAKED_PHASES))
    pose = math("MULTIPLY_ADD", speed_level, BAKED_PHASES, baked_phase)
    pose = math("ADD", pose_offset, math("MAXIMUM", math("SUBTRACT", pose, BAKED_PHASES - 1), 0))
    walkers = {
        "Points": node("GeometryNodePoints", {"Count": count, "Position": interpolated("position")})[0],
        # A -1 in either means that the agent is not instanced, or is absent.
        "Selection": math("GREATER_THAN", math("MINIMUM", pose_offset, speed_level), -0.5),
        "Instance": node("GeometryNodeCollectionInfo", {"Collection": pose_collection, "Separate Children": True})[0],
        "Pick Instance": True,
        "Instance Index": pose,
        "Rotation": node("ShaderNodeCombineXYZ", {2: yaw})[0],
        "Scale": scale,
    }
    node("NodeGroupOutput", {0: node("GeometryNodeInstanceOnPoints", walkers)[0]})
    return tree
