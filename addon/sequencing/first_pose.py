"""Let a character's first motion begin from whatever pose its own animation has.

A request is first tried as it is. If the pose may be why it was refused, the character gets to its feet first. If it
cannot, its animation is set aside and it starts from a relaxed stance.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...planners.between.recovery import NoWayUp
from ...planners.errors import PlanError
from ...planners.geometry.rotations import length
from ...shots.traits import Skill
from .. import jobs
from ..animation import curves, timeline
from ..keying import fresh_start
from ..keying.backup import restored_on_failure
from ..results import Take
from ..scene import playback
from ..scene.rig import read_rig
from ..skills import recovery
from ..skills.context import RequestContext
from ..skills.plans import commit
from ..stored import records

NEAR_THE_START = 1.5  # metres in an adult from the pelvis, within which a collision may be due to the pose (tuned)
IN_PLACE = 0.6  # metres in an adult by which an action may have moved the pelvis, and still be set aside (tuned)
RECOVERS = "'{}' is in the middle of a movement or a pose on frame {}, so it first comes to stand, by frame {}."
SET_ASIDE = "On frame {} '{}' {}, so it starts from a relaxed stance. {}"
UNPLAYABLE = "has a pose from which its rig cannot be keyed"


class _Standing(NamedTuple):
    """The frame from which a character stands relaxed, and what the user is told of how it came to."""

    frame: int
    message: str


def keyed_from_any_pose(
    team: list[Object], options: Skill, key_from: Callable[[int | None], jobs.Request[Take]]
) -> jobs.Request[Take]:
    """Key a request for some characters, after standing them up if their poses are in its way.

    `key_from` keys it from a frame, or from its own start for None. A refusal leaves everything as it was.
    """
    try:
        return (yield from key_from(None))
    except PlanError as error:
        if error.status not in ("start_blocked", "no_route", "unsupported_rig"):
            raise
        refusal = error
    start = max(map(records.next_frame, team)) if options.frame is None else options.frame
    suspects = [armature for armature in team if _may_be_to_blame(armature, start, refusal)]
    if not suspects:
        raise refusal
    contexts = [RequestContext.of(armature, options, frame=start) for armature in suspects]
    with restored_on_failure(team) as restore:
        for stand in (_recover, _set_aside):
            stances = []
            for context in contexts:
                stances += yield from stand(context)
            if not stances:
                break
            end, messages = max(stance.frame for stance in stances), [stance.message for stance in stances]
            try:
                take = yield from key_from(end)
            except PlanError as error:
                if error.status not in ("start_blocked", "unsupported_rig"):
                    raise
                if error.status == "start_blocked" or end == start:
                    break
                refusal = error  # something of the action that the recovery has left may be in the rig's way
                restore()
            else:
                jobs.tell(messages)
                return replace(take, frame_start=start, messages=(*messages, *take.messages))
        raise refusal


def _may_be_to_blame(armature: Object, start: int, refusal: PlanError) -> bool:
    """Tell whether a character starts in a pose of the user's, with no planned motion, near what was refused."""
    if any(motion.start < start for motion in records.motions(armature) if motion.kind not in records.PATCHES):
        return False
    if refusal.status == "unsupported_rig":
        with timeline.visiting(start, armature):
            return recovery.is_squashed(armature)
    if refusal.status == "start_blocked" or refusal.where is None:
        return True
    with timeline.visiting(start, armature):
        rig = read_rig(armature)
        pelvis = playback.frames_now(armature, rig)[0, :, 3]
    where = rig.to_plan @ np.append(refusal.where, 1)
    return bool(length(where[:3] - pelvis) < NEAR_THE_START * rig.humanoid.skeleton.size)


def _recover(context: RequestContext) -> jobs.Request[list[_Standing]]:
    """Key a character's way to a relaxed stance, or set its animation aside. The list is empty if neither is done."""
    try:
        end = (yield from commit((yield from recovery.plan(context)))).frame_end
    except NoWayUp as cause:
        return (yield from _set_aside(context, str(cause)))
    except PlanError as refusal:
        return (yield from _set_aside(context)) if refusal.status == "unsupported_rig" else []
    return [_Standing(end, RECOVERS.format(context.armature.name, context.start, end))]


def _set_aside(context: RequestContext, cause: str = UNPLAYABLE) -> jobs.Request[list[_Standing]]:
    """Set a character's animation aside for some cause. The list is empty if that may not be done."""
    armature, start = context.armature, context.start
    if not _may_be_set_aside(armature, start):
        return []
    message = SET_ASIDE.format(start, armature.name, cause, fresh_start.in_words(armature))
    fresh_start.write(armature, start, (yield from recovery.move_onto_its_feet(context)))
    return [_Standing(start, message)]


def _may_be_set_aside(armature: Object, start: int) -> bool:
    """Tell whether setting a character's animation aside loses no planned work, and makes it jump to no other place."""
    if records.motions(armature):
        return False
    first = bpy.context.scene.frame_start
    if start <= first:
        return True
    with timeline.visiting(start, armature):
        rig = read_rig(armature)
        pelvises = playback.joint_frames(armature, rig, np.array([first, start], float))[:, 0, :2, 3]
    is_in_place = length(pelvises - rig.frames(rig.rest)[0, :2, 3]).max() < IN_PLACE * rig.humanoid.skeleton.size
    return bool(is_in_place) and not curves.playing_strips(armature)
