"""Get a character from the middle of its own action to a relaxed stance, so that another motion can begin."""

from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.between.recovery import plan_recovery, simply_stands, standing_move
from ...planners.between.recovery_guess import blend_shares
from ...planners.errors import PlanError
from ...planners.manipulation import settling
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.motion.verify import first_collision
from ...planners.progress import Progress
from ...shots.skills import Relax
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..keying.bone_tracks import MIN_STRETCH
from ..keying.keyed_bones import STILL
from ..scene.rig import Rig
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


def plan(context: RequestContext) -> jobs.Request[Plan]:
    """Plan the way to a relaxed stance, which is recorded as a Relax. Raises `NoWayUp` if the pose allows none.

    Every bone ends in its rest place on its joint, so that no twist or stretch of the action is left in later motions.
    """
    with timeline.visiting(context.start, context.armature):
        was_squashed = is_squashed(context.armature)

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[StationaryMotion, int]]:
        rest = rig.frames(rig.rest)
        if simply_stands(scene, rest) and not was_squashed:
            raise AlreadyStanding("start_blocked", "The character stands already.")
        motion, space = yield partial(plan_recovery, scene, rest, context.seed)

        def verify(played: Floats) -> None:
            played = settling.with_feet_settled(played, space.start_frames, scene.interval)
            if hit := first_collision(space, scene.world, replace(motion, frames=played), Progress()):
                raise playback_check.collision(hit.in_words, hit.where)

        record = MotionRecord(Relax.kind, context.start, context.start + len(motion.frames) - 1, paths=[])
        return StationaryMotion(motion.frames, record, verify), len(motion.frames)

    captured, motion = yield from capturing.round_character(context, planned, on_the_spot.horizon_for(lambda: None))
    poses, end = motion.poses(context, captured), captured.rig.rest.copy()
    above_the_body = [bone for bone in range(len(end)) if poses.keyed_bones.joint_of(bone) == STILL]
    end[above_the_body] = captured.pose[above_the_body]
    poses = replace(poses, end=end, blend=blend_shares(len(motion.frames)))
    return CharacterPlan.of((yield from PlannedMotion.of(context, poses, [motion.record], motion.verify)))


def move_onto_its_feet(context: RequestContext) -> jobs.Request[Floats]:
    """Return the (3, 4) move in the planners' space that stands a character's rest pose on the ground."""

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Floats, int]]:
        return (yield lambda _: standing_move(scene, rig.frames(rig.rest))), 1

    return (yield from capturing.round_character(context, planned, capturing.Horizon(1)))[1]
