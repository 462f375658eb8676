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
from ..animation import timeline
from ..keying import fresh_start, travel
from ..keying.backup import restored_on_failure
from ..results import Take
from ..scene import playback
from ..scene.rig import read_rig
from ..skills import recovery
from ..skills.context import RequestContext
from ..skills.plans import commit
from ..stored import records

NEAR_THE_START = 1.5  # metres in an adult from the pelvis, within which a collision may be due to the pose (tuned)
IN_PLACE = 0.6  # metres in an adult by which an action may have moved the pelvis, and count as in place (tuned)
RECOVERS = "'{}' is in the middle of a movement or a pose on frame {}, so it first comes to stand, by frame {}."
SET_ASIDE = "On frame {} '{}' {}, so it starts from a relaxed stance. {}"
UNPLAYABLE = "has a pose from which its rig cannot be keyed"
STRAY_GEAR = "has its gear posed where it is in the way"
BY_POSE = ("start_blocked", "no_route", "unsupported_rig")  # the statuses of refusals that a pose may cause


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
        if error.status not in BY_POSE:
            raise
        refusal = error
    start = max(map(records.next_frame, team)) if options.frame is None else options.frame
    suspects = [armature for armature in team if _may_be_to_blame(armature, start, refusal)]
    if not suspects:
        raise refusal
    contexts = [RequestContext.of(armature, options, frame=start) for armature in suspects]
    outlasting = _outlasting_a_recovery(suspects, start)
    with restored_on_failure(team) as restore:
        for stand in (_recover, _set_aside):
            stances = []
            for context in contexts:
                stances += yield from stand(context)
            if not stances:
                if refusal.status in outlasting:
                    continue
                break
            end, messages = max(stance.frame for stance in stances), [stance.message for stance in stances]
            try:
                take = yield from key_from(end)
            except PlanError as error:
                if end > start and error.status in outlasting:
                    refusal = error
                    restore()
                elif error.status in ("start_blocked", "unsupported_rig"):
                    break
                else:
                    raise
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


def _outlasting_a_recovery(armatures: list[Object], start: int) -> tuple[str, ...]:
    """Return the statuses of the refusals that may be due to what a recovery leaves of some characters' animation.

    Any animation may leave a rig unplayable. Gear stays where it is posed, even as a board under the feet.
    """
    with timeline.visiting(start, *armatures):
        return BY_POSE if any(map(recovery.has_stray_gear, armatures)) else ("unsupported_rig",)


def _recover(context: RequestContext) -> jobs.Request[list[_Standing]]:
    """Key a character's way to a relaxed stance, or set its animation aside. The list is empty if neither is done."""
    try:
        plan = yield from recovery.plan(context)
    except NoWayUp as cause:
        return (yield from _set_aside(context, str(cause)))
    except PlanError as refusal:
        return (yield from _set_aside(context)) if refusal.status == "unsupported_rig" else []
    try:
        end = (yield from commit(plan)).frame_end
    except PlanError as refusal:  # the plan is sound, so it is the rig that cannot play it from this pose
        return (yield from _set_aside(context)) if refusal.status in BY_POSE else []
    return [_Standing(end, RECOVERS.format(context.armature.name, context.start, end))]


def _set_aside(context: RequestContext, cause: str | None = None) -> jobs.Request[list[_Standing]]:
    """Set a character's animation aside for some cause. The list is empty if that may not be done."""
    armature, start = context.armature, context.start
    if records.motions(armature):  # planned work would be lost
        return []
    with timeline.visiting(start, armature):
        cause = cause or (STRAY_GEAR if recovery.has_stray_gear(armature) else UNPLAYABLE)
        is_shifted = start > bpy.context.scene.frame_start and _has_left_its_place(armature)
        if is_shifted and travel.hindrance(armature, read_rig(armature)):
            return []
    message = SET_ASIDE.format(start, armature.name, cause, fresh_start.in_words(armature))
    fresh_start.write(armature, start, (yield from recovery.move_onto_its_feet(context, is_shifted)), is_shifted)
    return [_Standing(start, message)]


def _has_left_its_place(armature: Object) -> bool:
    """Tell whether a character's bones now have its pelvis far from where its rest pose stands."""
    rig = read_rig(armature)
    shift = (playback.frames_now(armature, rig) - rig.frames(rig.rest))[0, :2, 3]
    return bool(length(shift) > IN_PLACE * rig.humanoid.skeleton.size)
