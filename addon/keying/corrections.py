"""Correct the places of a rig's controls by what the rig made of their keys when it played them."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.body.roles import SIDES
from ...planners.geometry import rotations
from ...planners.repeatable import arctan2
from ..animation.constraints import REPARENTING
from .keys import BonePoses

LIMBS = (("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand"))
LEAST_BEND = 0.01  # metres in an adult from a limb's line, within which a knee shows no direction (tuned)


def for_reparenting(armature: Object, poses: BonePoses, seen: Floats) -> BonePoses:
    """Return poses that make up for how far constraints carried some controls, in (keys, bones, 4, 4) played poses."""
    keyed_bones, misses = poses.keyed_bones, {}
    for bone in keyed_bones.joints.keys() - keyed_bones.released:
        if any(constraint.type in REPARENTING for constraint in armature.pose.bones[bone].constraints):
            wanted = poses.of(np.array([bone]))[:, 0]
            misses[bone] = poses.corrections.get(bone, np.eye(4)) @ rotations.affine_inverse(seen[:, bone]) @ wanted
    return replace(poses, corrections=poses.corrections | misses)


def for_swivel(poses: BonePoses, played_frames: Floats) -> BonePoses:
    """Return poses whose poles are turned about each limb's line, by as much as its knee or elbow played aside.

    A rig's IK bends a limb about its own hinge, which need not be the one that was planned with.
    """
    rig, swivels = poses.keyed_bones.rig, dict(poses.swivels)
    skeleton, played = rig.humanoid.skeleton, played_frames[..., 3]
    for top, middle, end in ([skeleton.index[f"{part}.{side}"] for part in limb] for limb in LIMBS for side in SIDES):
        if rig.source_bones[top] in poses.keyed_bones.released:
            continue
        origin = poses.frames[:, top, :, 3]
        line = rotations.unit(poses.frames[:, end, :, 3] - origin)
        have, want = (rotations.reject(at[:, middle] - origin, line) for at in (played, poses.frames[..., 3]))
        sine, cosine = (rotations.cross(have, want) * line).sum(axis=-1), (have * want).sum(axis=-1)
        bend = rotations.length(want) ** 2
        angle = arctan2(sine, cosine) * bend / (bend + (LEAST_BEND * skeleton.size) ** 2)
        turn = rotations.from_vector(angle[:, None] * line)
        about = rotations.to_4x4(rotations.frame(turn, origin - rotations.rotate(turn, origin)))
        swivels[top] = about @ swivels.get(top, np.eye(4))
    return replace(poses, swivels=swivels)
