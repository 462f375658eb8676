"""Put a character's travel across the scene on its root bone, its hips or its object."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from bpy.types import FCurve, Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ..animation import curves, transforms
from ..animation.movers import AnimationDetector
from ..animation.timeline import TRANSFORM
from ..scene import rigify
from ..scene.rig import Rig
from ..stored import lookup, records
from .keyed_bones import STILL, TRAVEL, KeyedBones
from .keys import BonePoses, KeyTrack

SCALE_TOLERANCE = 1e-4  # the share by which an object's two horizontal scales may differ if it is to turn (tuned)


def root_of(armature: Object, keyed_bones: KeyedBones) -> int | None:
    """Return the index of the root bone, which lies above the hips and is no part of the body, or None."""
    rig = keyed_bones.rig
    if rigify.is_generated(armature):
        return rig.index.get("root")
    top = rig.lineages[next(bone for bone, joint in keyed_bones.joints.items() if joint == 0)][0]
    return top if rig.joint_of_bone[top] < 0 and keyed_bones.joints.get(top, -1) < 0 else None


def resolved(armature: Object, keyed_bones: KeyedBones, travel: str, start: float = math.inf) -> str:
    """Resolve the option `travel` to "root", "hips" or "object". Refuses a choice that the rig does not allow.

    If the user's keys move the object after the frame `start`, "auto" is the object, so that those keys can go on
    from where it ends. So it is if some skin follows only the object, and would be left behind, or if a bone is
    pinned to it.
    """
    root = root_of(armature, keyed_bones)
    if travel == "auto":
        if not _is_ours(armature) and is_keyed_along(armature, keyed_bones, start, math.inf):
            return "object"
        has_loose_faces = (skin := keyed_bones.rig.humanoid.skin) and skin.has_loose_faces
        if (has_loose_faces or _pinned_bones(armature, keyed_bones)) and not hindrance(armature, keyed_bones.rig):
            return "object"
        return "hips" if root is None or armature.pose.bones[root].constraints else "root"
    if travel == "root" and root is None:
        raise lookup.bad(
            f"'{armature.name}' has no root bone above its hips. Put the travel on the hips or the object."
        )
    if travel == "object" and (cause := hindrance(armature, keyed_bones.rig)):
        raise lookup.bad(f"The object '{armature.name}' {cause}.")
    return travel


def is_keyed_along(armature: Object, keyed_bones: KeyedBones, first: float, last: float) -> bool:
    """Tell whether its action or an NLA strip moves a character's object between two frames, and our keys could too."""

    def moves(some: Iterable[FCurve], first: float, last: float) -> bool:
        return curves.moving_range((curve for curve in some if curve.data_path in TRANSFORM), first, last) is not None

    strips = [
        strip for strip in curves.playing_strips(armature) if strip.frame_start < last and strip.frame_end > first
    ]
    is_moved = moves(curves.active_curves(armature), first, last) or moves(
        curves.strip_curves(strips), -math.inf, math.inf
    )
    return is_moved and not hindrance(armature, keyed_bones.rig)


def _is_ours(armature: Object) -> bool:
    """Tell whether the keys on a character's object are our own."""
    take = records.active(armature)
    return take is not None and records.OBJECT in records.record_of(take).pose


def hindrance(armature: Object, rig: Rig) -> str:
    """Return why keys on the object cannot carry the travel, as words that follow its name, or nothing if they can."""
    linear = rig.to_plan[:3, :3]
    has_delta_scale = armature.delta_scale[:] != (1, 1, 1)
    has_deltas = any((*armature.delta_location[:], *armature.delta_rotation_euler[:])) or has_delta_scale
    is_driven = (
        armature.constraints
        or armature.rigid_body
        or (armature.parent and AnimationDetector().may_be_moved(armature.parent))
    )
    if has_deltas or is_driven:
        return (
            "is placed by a constraint, a delta transform or a parent that moves, so keys cannot take it along. "
            "Put the travel on the root or the hips"
        )
    if np.ptp(np.linalg.svd(linear[:2, :2])[1]) > SCALE_TOLERANCE * np.abs(linear).max():
        return "is scaled unevenly, so it cannot turn. Put the travel on a bone"
    return ""


def travelling(armature: Object, poses: BonePoses, travel: str, path: Floats) -> BonePoses:
    """Return poses in which the root bone or the object follows a path of (keys, 3, 4) frames on the ground.

    With the travel on the hips, the poses are returned as they are.
    """
    keyed_bones = poses.keyed_bones
    moves = rotations.compose(path, rotations.inverse(path[0]))
    if travel == "root":
        root = root_of(armature, keyed_bones)
        assert root is not None, "`resolved` refuses a rig that has no root bone."
        joints = {root: TRAVEL}
        return replace(poses, keyed_bones=replace(keyed_bones, joints=keyed_bones.joints | joints), root_travel=moves)
    if travel == "object":
        frames = rotations.compose(rotations.inverse(moves)[:, None], poses.frames)
        return replace(poses, frames=frames, object_travel=moves)
    return poses


def _pinned_bones(armature: Object, keyed_bones: KeyedBones) -> list[int]:
    """Return the bones that the plan moves, but that are *pinned*: they are connected and have no parent.

    Blender ignores the location of such a bone, so its head stays at one point of the object.
    """
    rig = keyed_bones.rig
    roots = (bone for bone in np.flatnonzero(rig.parents < 0).tolist() if armature.pose.bones[bone].bone.use_connect)
    return [bone for bone in roots if bone in rig.source_bones or keyed_bones.joint_of(bone) != STILL]


def carrying_pinned_bones(armature: Object, poses: BonePoses) -> BonePoses:
    """Return poses in which the object shifts with any pinned bones, since nothing else can move their heads."""
    keyed_bones, rig = poses.keyed_bones, poses.keyed_bones.rig
    if poses.own or not (pinned := _pinned_bones(armature, keyed_bones)) or hindrance(armature, rig):
        return poses
    joints = [int(rig.joint_of_bone[b]) if b in rig.source_bones else keyed_bones.joint_of(b) for b in pinned]
    apart = rig.placement @ (poses.of(np.array(pinned), joints) - poses.start[pinned])
    shifts = rotations.frame(np.tile(np.eye(3), (len(apart), 1, 1)), apart[..., :3, 3].mean(axis=1))
    back = rotations.inverse(shifts)
    return replace(
        poses,
        frames=rotations.compose(back[:, None], poses.frames),
        root_travel=None if poses.root_travel is None else rotations.compose(back, poses.root_travel),
        object_travel=shifts if poses.object_travel is None else rotations.compose(poses.object_travel, shifts),
    )


def object_tracks(armature: Object, rig: Rig, moves: Floats, frames: Floats) -> list[KeyTrack]:
    """Return the keys that move the object from where it is now, by (keys, 3, 4) moves in the planners' space."""
    basis = np.array(armature.matrix_basis, float)
    bases = basis @ rotations.affine_inverse(rig.placement) @ rotations.to_4x4(moves) @ rig.placement
    turns = rotations.nearest_rotation(bases[:, :3, :3] / np.array(armature.scale))
    name = transforms.rotation_property(armature.rotation_mode)
    quaternions = rotations.continuous(rotations.to_quaternion(turns))
    keys = transforms.rotation_keys(
        armature.rotation_mode, frames, quaternions, np.array(getattr(armature, name), float)
    )
    return [KeyTrack(armature, "location", frames, bases[:, :3, 3]), KeyTrack(armature, name, *keys)]
