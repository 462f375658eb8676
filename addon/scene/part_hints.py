"""Read the scene for the recognition of moving parts, with what the file already says about how its objects move."""

import math
from collections.abc import Iterator
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.geometry.rotations import length, unit
from ...planners.geometry.world import Mesh
from ...planners.moving_parts.articulation import Articulation
from ...planners.moving_parts.choices import HINGE, SLIDE
from ...planners.moving_parts.pieces import SceneObject
from ..animation import curves, timeline
from ..animation.movers import AnimationDetector
from ..stored import holds, lookup, settings
from . import obstacles, playback
from .meshes import MeshReader, triangle_count
from .solids import SolidReader
from .visibility import Visibility

KEYED_SAMPLES = 25  # frames on which keys are read for the way that they move an object (tuned)
LARGEST_KEYED = 4.0  # metres across; the keys of a larger object are not read (tuned)


def read_scene(region: Floats | None = None) -> dict[Object, SceneObject]:
    """Return the rendered objects but for the characters, in metres. A (2, 3) `region` leaves out those beyond it."""
    visibility, to_metres = Visibility(), timeline.to_metres()
    shaped = (obj for obj in bpy.context.scene.objects if obstacles.has_shape(obj) and not lookup.character_of(obj))
    seen = sorted((obj for obj in shaped if visibility.is_seen(obj)), key=lambda obj: obj.name)
    with visibility.revealed(seen):
        read = SolidReader(visibility, MeshReader()).read(seen, to_metres, region)
    joints, found = list(_rigid_body_joints()), {}
    for obj, pieces in read.items():
        mesh = Mesh.joined([Mesh(piece.vertices().astype(float), piece.mesh.faces) for piece in pieces])
        if np.isfinite(mesh.vertices).all():
            may_move = _is_keyable(obj) and not (settings.is_soft(obj) or settings.of(obj).ignore)
            pivots = rotations.transform(to_metres, np.array(list(_pivots(obj))))
            stated = _stated(obj, mesh, joints) if may_move else None
            found[obj] = SceneObject(obj.name, mesh, may_move, may_move and _may_split(obj, mesh), list(pivots), stated)
    return found


def _is_keyable(obj: Object) -> bool:
    try:
        lookup.require_keyable(obj)
    except PlanError:
        return False
    return True


def _may_split(obj: Object, mesh: Mesh) -> bool:
    """Tell whether the triangles that an object shows are those of its own mesh, so that some can be taken out."""
    is_plain = obj.type == "MESH" and not (obj.override_library or obj.data.shape_keys or holds.keyed(obj))
    return bool(
        is_plain
        and triangle_count(cast(bpy.types.Mesh, obj.data)) == len(mesh.faces)
        and len(obj.data.vertices) == len(mesh.vertices)
    )


def _holders(obj: Object) -> list[Object]:
    """Return an object, and the empty that it hangs from if it has one."""
    return [obj, *([obj.parent] if obj.parent and obj.parent.type == "EMPTY" else [])]


def _pivots(obj: Object) -> Iterator[Floats]:
    """Yield the points in the world that may have been put on an object's hinge."""
    if armature := lookup.armature_of(obj):
        names = [obj.parent_bone] if obj.parent_type == "BONE" else obj.vertex_groups.keys()
        bones = filter(None, map(armature.pose.bones.get, names))
        yield from (np.array(armature.matrix_world @ bone.head) for bone in bones)
    yield from (np.array(own.matrix_world.translation) for own in _holders(obj))


def _stated(obj: Object, mesh: Mesh, joints: list[Object]) -> Articulation | None:
    """Return how an object moves by a rigid body constraint, a Limit constraint or its keys, if any of those says."""
    holders = _holders(obj)
    for joint in joints:
        constraint = joint.rigid_body_constraint
        bodies = [one for one in (constraint.object1, constraint.object2) if one and one.rigid_body]
        if obj in bodies and (obj.rigid_body.type == "ACTIVE" or len(bodies) == 1):
            return _of_rigid_body_joint(joint, -1 if obj == constraint.object1 else 1)
    limits = (_of_limit(own, one) for own in holders for one in own.constraints if one.enabled)
    return next(filter(None, limits), None) or _of_keys(obj, mesh)


def _rigid_body_joints() -> Iterator[Object]:
    for obj in bpy.context.scene.objects:
        if obj.rigid_body_constraint and obj.rigid_body_constraint.type in ("HINGE", "SLIDER"):
            yield obj


def _along(kind: str, obj: Object, direction: Floats, low: float, high: float) -> Articulation:
    """Return the articulation through an object's origin with a range that is given from where it stands."""
    pivot = np.array(obj.matrix_world.translation) * timeline.unit()
    found = Articulation(kind, pivot, unit(direction), math.inf)
    return found.between(low, high) if math.isfinite(high - low) else found


def _of_rigid_body_joint(joint: Object, sign: int) -> Articulation:
    constraint, axes = joint.rigid_body_constraint, sign * np.array(joint.matrix_world.to_3x3()).T
    if constraint.type == "HINGE":
        span = (constraint.limit_ang_z_lower, constraint.limit_ang_z_upper)
        return _along(HINGE, joint, -axes[2], *(span if constraint.use_limit_ang_z else (0, math.inf)))
    span = (constraint.limit_lin_x_lower * timeline.unit(), constraint.limit_lin_x_upper * timeline.unit())
    return _along(SLIDE, joint, axes[0], *(span if constraint.use_limit_lin_x else (0, math.inf)))


def _of_limit(obj: Object, limit: Any) -> Articulation | None:
    """Return the one axis that a Limit Rotation or a Limit Location leaves a range on, or None."""
    if limit.type not in ("LIMIT_ROTATION", "LIMIT_LOCATION"):
        return None
    is_turn, is_local = limit.type == "LIMIT_ROTATION", limit.owner_space != "WORLD"
    uses = ("use_limit_{}",) if is_turn else ("use_min_{}", "use_max_{}")
    ranged = [
        (axis, getattr(limit, f"min_{name}"), getattr(limit, f"max_{name}"))
        for axis, name in enumerate("xyz")
        if all(getattr(limit, use.format(name)) for use in uses)
    ]
    if len(ranged := [row for row in ranged if row[2] > row[1]]) != 1:
        return None
    ((axis, low, high),), own = ranged, obj.matrix_basis if is_local else obj.matrix_world
    outer = np.array((obj.matrix_world @ own.inverted_safe()).to_3x3())
    if not is_turn:
        scale, now = float(length(outer[:, axis])) * timeline.unit(), own.translation[axis]
        return _along(SLIDE, obj, outer[:, axis], scale * (low - now), scale * (high - now))
    angles = own.to_euler()
    later = angles.copy()
    later[axis] += 1.0
    direction = outer @ np.array((later.to_quaternion() @ angles.to_quaternion().inverted()).axis)
    return _along(HINGE, obj, direction * np.sign(np.linalg.det(outer)), low - angles[axis], high - angles[axis])


def _of_keys(obj: Object, mesh: Mesh) -> Articulation | None:
    """Return the hinge or the rail on which the user's keys move an object, or None."""
    if (
        holds.keyed(obj)
        or np.ptp(mesh.bounds, axis=0).max() > LARGEST_KEYED
        or not AnimationDetector().may_be_moved(obj)
    ):
        return None
    keyed = [curve for own in filter(None, (obj, obj.parent)) for curve in curves.active_curves(own)]
    times = np.unique([key.co.x for curve in keyed for key in curve.keyframe_points])
    if len(times) < 2:
        return None
    now, to_metres = np.array(obj.matrix_world, float), timeline.to_metres()
    with timeline.visiting(bpy.context.scene.frame_current):
        path = playback.path_of(obj, times[:: 1 + len(times) // KEYED_SAMPLES])
    moves = to_metres @ np.concatenate([path, now[None]]) @ np.linalg.pinv(to_metres @ now)
    return Articulation.through(moves[:, :3], mesh.bounds.mean(axis=0))
