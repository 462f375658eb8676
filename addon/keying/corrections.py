"""Correct the places of a rig's controls by what the rig made of their keys when it played them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.geometry import rotations
from ...planners.repeatable import arctan2
from ..animation import constraints
from .keys import BonePoses

LEAST_BEND = 0.01  # metres in an adult from a limb's line, within which a knee shows no direction (tuned)


def for_constraints(armature: Object, poses: BonePoses, parents: Floats, seen: Floats) -> BonePoses:
    """Return poses that make up for what their own constraints did to some controls, such as Child Of.

    `seen` has the (keys, bones, 4, 4) poses that were played, and `parents` the (keys, keyed bones, 4, 4) matrices that
    the keyed bones' parents were expected to have.
    """
    keyed_bones, found = poses.keyed_bones, {}
    left_alone = keyed_bones.released | keyed_bones.in_chains
    columns = {
        bone: column
        for column, bone in enumerate(keyed_bones.bones)
        if bone not in left_alone and constraints.acting(armature.pose.bones[bone])
    }
    if not columns:
        return poses
    asked = poses.of(np.array(list(columns))) @ poses.constraint_offsets()[:, list(columns.values())]
    for (bone, column), own in zip(columns.items(), asked.swapaxes(0, 1), strict=True):
        if (parent := keyed_bones.rig.parents[bone]) >= 0:
            own = seen[:, parent] @ rotations.affine_inverse(parents[:, column]) @ own
        found[bone] = own @ rotations.affine_inverse(seen[:, bone])
    return replace(poses, undoing=poses.undoing | found)


def for_joints(poses: BonePoses, seen: Floats, played: Floats, joints: Collection[int]) -> BonePoses:
    """Return poses in which the controls of some joints make up for how far those joints played from their plan.

    `played` has the (keys, joints, 3, 4) frames in the poses `seen`. A limb's pole is turned about the limb's line, and
    any other control is moved by as much as its joint was off.
    """
    keyed_bones, rig = poses.keyed_bones, poses.keyed_bones.rig
    swivels = {
        top: _swivel(poses.frames, played, (top, middle, end), rig.humanoid.skeleton.size)
        for top, middle, end in rig.limbs
        if not {top, middle, end}.isdisjoint(joints) and _has_solver(poses, top)
    }
    middles = [middle for top, middle, _ in rig.limbs if top in swivels]
    to_armature, shifts = rotations.affine_inverse(rig.placement), dict(poses.shifts)
    for bone, joint in keyed_bones.joints.items():
        if joint < 0 or joint in middles or {bone, rig.source_bones[joint]} & keyed_bones.released:
            continue
        is_direct = bone == rig.source_bones[joint] or bone in keyed_bones.in_chains
        if joint not in swivels and (joint not in joints or is_direct):
            continue
        planned = poses.of(np.array([bone]))[:, 0]
        if joint in swivels:
            move, place = swivels[joint], planned
        else:
            move, place = rotations.compose(poses.frames[:, joint], rotations.inverse(played[:, joint])), seen[:, bone]
        wanted = to_armature @ rotations.to_4x4(move) @ rig.placement @ place
        shifts[bone] = shifts.get(bone, np.eye(4)) @ rotations.affine_inverse(planned) @ wanted
    return replace(poses, shifts=shifts)


def _has_solver(poses: BonePoses, top: int) -> bool:
    """Tell whether a limb is bent by IK, so that the controls of its top joint can only turn it about its line."""
    keyed_bones = poses.keyed_bones
    return any(keyed_bones.joints[bone] == top for bone in keyed_bones.poles | keyed_bones.in_chains)


def _swivel(planned: Floats, played: Floats, limb: tuple[int, int, int], size: float) -> Floats:
    """Return the (keys, 3, 4) turns about a limb's line that take its played knee or elbow to the planned one.

    A rig's IK bends a limb about its own hinge, which need not be the one that was planned with. Where the limb is
    straight, the twist of its top joint counts instead.
    """
    top, middle, end = limb
    origin = planned[:, top, :, 3]
    line = rotations.unit(planned[:, end, :, 3] - origin)
    have, want = (
        rotations.reject(np.stack([at[:, middle, :, 3] - origin, LEAST_BEND * size * at[:, top, :, 0]]), line)
        for at in (played, planned)
    )
    sine, cosine = (rotations.cross(have, want) * line).sum(axis=(0, -1)), (have * want).sum(axis=(0, -1))
    turn = rotations.from_vector(arctan2(sine, cosine)[:, None] * line)
    return rotations.frame(turn, origin - rotations.rotate(turn, origin))
