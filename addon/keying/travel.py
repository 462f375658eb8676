"""What carries a character across the scene: its root bone, its hips, or its object."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, transforms
from ..animation.movers import AnimationDetector
from ..animation.timeline import TRANSFORM
from ..scene import rigify
from ..scene.rig import Rig
from ..stored import lookup, records
from .keys import TRAVEL, BonePoses, KeyedBones, KeyTrack


def root_of(armature: Any, handles: KeyedBones) -> int | None:
    """The bone above the hips that is no part of the body."""
    rig = handles.rig
    if rigify.is_generated(armature):
        return rig.index.get("root")
    top = rig.lineages[next(bone for bone, joint in handles.joints.items() if joint == 0)][0]
    return top if rig.riders[top] < 0 and handles.joints.get(top, -1) < 0 else None


def checked(armature: Any, handles: KeyedBones, travel: str, start: float = math.inf) -> str:
    """Return one of "root", "hips" and "object", if it can be done.

    Where the user's keys move the object after the frame `start`, "auto" is the object, so that they can go on from it.
    """
    root = root_of(armature, handles)
    if travel == "auto":
        own = [curve for curve in curves.active_curves(armature) if curve.data_path in TRANSFORM]
        if _users_move(armature, own, start) and not _hindrance(armature, handles):
            return "object"
        return "hips" if root is None or armature.pose.bones[root].constraints else "root"
    if travel == "root" and root is None:
        raise lookup.bad(
            f"'{armature.name}' has no root bone above its hips. Put the travel on the hips or the object."
        )
    if travel == "object" and (hindrance := _hindrance(armature, handles)):
        raise lookup.bad(f"The object '{armature.name}' {hindrance}.")
    return travel


def _users_move(armature: Any, own: list[Any], start: float) -> bool:
    take = records.active(armature)
    is_ours = take and records.OBJECT in records.record_of(take).pose
    return not is_ours and curves.movement(own, start, math.inf) is not None


def _hindrance(armature: Any, handles: KeyedBones) -> str:
    """Return why keys on the object cannot carry the travel, as words that follow its name, or nothing if they can."""
    linear = handles.rig.to_plan[:3, :3]
    has_deltas = any((*armature.delta_location, *armature.delta_rotation_euler)) or tuple(armature.delta_scale) != (
        1,
        1,
        1,
    )
    is_led = (
        armature.constraints
        or armature.rigid_body
        or (armature.parent and AnimationDetector().may_be_moved(armature.parent))
    )
    if has_deltas or is_led:
        return (
            "is placed by a constraint, a delta transform or a parent that moves, so keys cannot take it along. "
            "Put the travel on the root or the hips"
        )
    if np.ptp(np.linalg.svd(linear[:2, :2])[1]) > 1e-4 * np.abs(linear).max():
        return "is scaled unevenly, so it cannot turn. Put the travel on a bone"
    return ""


def travelling(armature: Any, poses: BonePoses, travel: str, path: Floats) -> BonePoses:
    """Poses in which the root or the object follows (keys, 3, 4) frames on the ground."""
    handles = poses.handles
    moves = rotations.compose(path, rotations.inverse(path[0]))
    if travel == "root":
        joints: dict[Any, int] = {root_of(armature, handles): TRAVEL}
        return replace(poses, handles=replace(handles, joints=handles.joints | joints), travel=moves)
    if travel == "object":
        frames = rotations.compose(rotations.inverse(moves)[:, None], poses.frames)
        return replace(poses, frames=frames, carried=moves)
    return poses


def object_tracks(armature: Any, rig: Rig, moves: Floats, frames: Floats) -> list[KeyTrack]:
    """Keys that move the object from where it is now, by (keys, 3, 4) moves in the planners' space."""
    basis = np.array(armature.matrix_basis, float)
    bases = basis @ rotations.affine_inverse(rig.placement) @ rotations.to_4x4(moves) @ rig.placement
    turns = rotations.nearest_rotation(bases[:, :3, :3] / np.array(armature.scale))
    name, quaternions = (
        transforms.rotation_property(armature.rotation_mode),
        rotations.continuous(rotations.to_quaternion(turns)),
    )
    keys = transforms.rotation_keys(
        armature.rotation_mode, frames, quaternions, np.array(getattr(armature, name), float)
    )
    return [KeyTrack(armature, "location", frames, bases[:, :3, 3]), KeyTrack(armature, name, *keys)]
