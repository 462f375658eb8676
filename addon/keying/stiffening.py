"""Adapt a plan's poses to a rig that has no hand or foot bones, before they are keyed."""

from collections.abc import Sequence
from dataclasses import replace

from bpy.types import Object

from ...planners.body.stiff_limbs import stiffened
from ...planners.progress import Progress
from ...shots.skills import PickUp, PutDown, Relax, WalkTo
from ..stored import holds
from ..stored.motion_records import MotionRecord
from .keys import BonePoses

TOUCHLESS = (WalkTo.kind, PickUp.kind, PutDown.kind, Relax.kind)  # the motions in which an empty hand has no target


def playable(armature: Object, poses: BonePoses, start: int, motions: Sequence[MotionRecord]) -> BonePoses:
    """Return the poses of some motions from the frame `start` on, without any bend that the rig has no bone for.

    A held prop is still keyed from the plan, so it turns a little in such a hand and is put down as planned.
    """
    humanoid = poses.keyed_bones.rig.humanoid
    if not humanoid.skeleton.stiff_joints:
        return poses
    holding = {side for hold in holds.at(armature, start) for side in hold.sides}
    grasps = [motion.grasp for motion in reversed(motions) if motion.grasp]  # a hand's first grasp counts
    grasp_keys = {side: grasp.frame - start for grasp in grasps for side in grasp.hands if side not in holding}
    holding |= set(grasp_keys)
    may_touch = not motions or any(motion.kind not in TOUCHLESS for motion in motions)
    return replace(poses, frames=stiffened(humanoid.body(Progress()), poses.frames, holding, may_touch, grasp_keys))
