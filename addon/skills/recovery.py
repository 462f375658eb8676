"""Get a character from the middle of its own action to a relaxed stance, so that another motion can begin."""

from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.between.recovery import plan_recovery, simply_stands, standing_move
from ...planners.between.recovery_guess import blend_shares
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.manipulation.planning_scene import PlanningScene, verify_in
from ...shots.skills import Relax
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..keying.bone_tracks import MIN_STRETCH
from ..keying.keyed_bones import STILL
from ..scene import posed_gear
from ..scene.rig import Rig, read_pose, read_rig
from ..stored.motion_records import MotionRecord
from . import capturing, on_the_spot
from .character_plan import CharacterPlan, PlannedMotion
from .context import RequestContext
from .on_the_spot import StationaryMotion
from .plans import Plan


class AlreadyStanding(PlanError):
    """The signal that a character needs no recovery, so that its pose is not why a request was refused."""


def is_squashed(armature: Object) -> bool:
    """Tell whether any bone is scaled unevenly now. Its children would need shear to turn, which keys cannot give."""
    return bool(np.ptp(np.abs(timeline.read(armature.pose.bones, "scale", 3)), axis=1).max() > MIN_STRETCH)


def has_stray_gear(armature: Object) -> bool:
    """Tell whether any gear is now posed away from its rest place, and is not in a hand."""
    return not all(gear.is_held for gear in posed_gear.find(read_rig(armature), read_pose(armature)))


def plan(context: RequestContext) -> jobs.Request[Plan]:
    """Plan the way to a relaxed stance, which is recorded as a Relax. Raises `NoWayUp` if the pose allows none.

    Every bone ends in its rest place on its joint, so that no twist or stretch of the action is left in later motions.
    Only gear stays where it is posed.
    """
    with timeline.visiting(context.start, context.armature):
        was_squashed, rig = is_squashed(context.armature), read_rig(context.armature)
        gear_bones = posed_gear.bones_of(rig, posed_gear.find(rig, read_pose(context.armature)))

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[StationaryMotion, int]]:
        rest = rig.frames(rig.rest)
        if simply_stands(scene, rest) and not was_squashed:
            raise AlreadyStanding("start_blocked", "The character stands already.")
        motion, space = yield partial(plan_recovery, scene, rest, context.seed)
        verify = partial(verify_in, space, scene, advice=playback_check.ADVICE)
        record = MotionRecord(Relax.kind, context.start, context.start + len(motion.frames) - 1, paths=[])
        return StationaryMotion(motion.frames, record, verify), len(motion.frames)

    captured, motion = yield from capturing.round_character(context, planned, on_the_spot.horizon_for(lambda: None))
    poses, end = motion.poses(context, captured), captured.rig.rest.copy()
    # Rigify's deforming spine hangs on the root, but goes with the body.
    others = [bone for bone in range(len(end)) if bone not in poses.keyed_bones.skin]
    above_the_body = [bone for bone in others if poses.keyed_bones.joint_of(bone) == STILL]
    end[above_the_body] = captured.pose[above_the_body]
    rig = captured.rig
    joints = rig.joint_of_bone[gear_bones]
    posed, at_rest = (
        rotations.affine_inverse(rig.placement) @ rotations.to_4x4(rig.frames(pose)[joints])
        for pose in (captured.pose, end)
    )
    end[gear_bones] = at_rest @ rotations.affine_inverse(posed) @ captured.pose[gear_bones]
    poses = replace(poses, end=end, blend=blend_shares(len(motion.frames)))
    return CharacterPlan.of((yield from PlannedMotion.of(context, poses, [motion.record], motion.verify)))


def move_onto_its_feet(context: RequestContext, is_shifted: bool) -> jobs.Request[Floats]:
    """Return the (3, 4) move in the planners' space that stands a character's rest pose on the ground.

    If it `is_shifted`, it stands where the character's pelvis is now.
    """

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Floats, int]]:
        return (yield lambda _: standing_move(scene, rig.frames(rig.rest), is_shifted)), 1

    return (yield from capturing.round_character(context, planned, capturing.Horizon(1)))[1]
