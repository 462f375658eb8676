"""Key a planned walk, and note its footprints in the take."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, astuple, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...planners.arrays import Floats
from ...planners.body.kinematics import TOES
from ...planners.body.roles import SIDES
from ...planners.clips.walk import ClipWalk
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.locomotion.footprints import STARTING, Footprints
from ...planners.locomotion.synthesis import Walk, bent_into, verify_as_walked
from ...planners.locomotion.walker import Walker
from ..animation import timeline
from ..keying import playback_check, travel, writer
from ..keying.keys import BonePoses, KeyedBones
from ..keying.transaction import Transaction, transaction
from ..results import Footprint, Played, Take
from ..scene import places, playback, rigify
from ..scene.capture import Capture
from ..scene.rig import Rig, read_leeway, read_pose
from ..stored import footprints, records
from ..stored.motion_records import MotionRecord
from .context import RequestContext, in_world_terms

NO_FLOOR = "There is nothing under the character, so it walks on the level of its feet."
GAIT = "The built-in gait plays where no clip suits, on frames {}."
UNCLIPPED = "A walk on given footprints has the built-in gait, so this one no longer plays its clips."
DROPPED = "The walk now ends elsewhere or at another time, so the motions after it have been dropped. Plan them again."


class Sequel(NamedTuple):
    """A motion that follows a walk on the spot."""

    frames: Floats
    note: MotionRecord
    verify: Callable[[Floats], None]  # as it is played


def write_walk(
    order: RequestContext,
    on: str,
    captured: Capture,
    planned: Walk,
    sequel: Sequel | None = None,
    before: MotionRecord | None = None,
    within: Transaction | None = None,
    told: Iterable[str] = (),
) -> Take:
    """`on` is where the travel goes. `before` is the note of a walk that this one updates."""
    armature, rig, messages = order.armature, captured.rig, [*told, *[NO_FLOOR] * (not planned.start.has_floor)]
    handles, setting_out = KeyedBones.of(armature, rig), order.start + planned.start.prelude
    on, steps, resumed = (
        travel.checked(armature, handles, on, order.start),
        steps_of(rig, planned.prints, setting_out),
        None,
    )
    if before and any(motion.start >= before.end for motion in records.motions(armature)):
        resumed = _resumed(order, captured, planned, before.end) if _ends_alike(steps, before) else None
        planned, messages = (resumed, messages) if resumed else (planned, [*messages, DROPPED])

    frames, path, last = planned.motion.frames, planned.travel, len(planned.motion.frames) - 1
    notes = [MotionRecord("relax", order.start, setting_out, paths=[])][: planned.start.prelude]
    is_cut = bool(sequel or (resumed and before and before.is_cut))
    note = walk_record(planned.start.walker, planned.speed, steps, setting_out, order.start + last, order.seed)
    notes.append(replace(note, travel=on, is_cut=is_cut))
    clips = _played(planned, setting_out)
    if clips:
        notes[-1].clips, messages = [list(astuple(part)) for part in clips], messages + _gait_parts(clips)
    messages += [UNCLIPPED] * bool(before and before.clips is not None)
    if sequel:
        frames, notes = np.concatenate([frames, sequel.frames[1:]]), [*notes, sequel.note]
        path = path[np.minimum(np.arange(len(frames)), last)]
    poses = travel.travelling(
        armature, BonePoses(handles, frames, captured.pose, None, np.zeros(len(frames))), on, path
    )

    def verify(played: Floats) -> None:
        played = played if poses.carried is None else rotations.chain(poses.carried[:, None], played)
        verify_as_walked(planned.start.planning_scene, played[planned.start.prelude : last + 1], playback_check.ADVICE)
        if sequel:
            sequel.verify(played[last:])

    if resumed:
        with timeline.visiting(order.start + last, armature):
            poses = replace(poses, end=read_pose(armature), end_leeway=read_leeway(armature, poses.handles.bones))
        poses = replace(poses, keeps_later=True)
    return replace(_written(order, poses, notes, verify, messages, not before, within), steps=steps, clips=clips)


def _played(planned: Walk, start: int) -> tuple[Played, ...]:
    parts = planned.parts if isinstance(planned, ClipWalk) else ()
    return tuple(Played(p.clip, start + p.first, start + p.last, p.is_mirrored, p.reason) for p in parts)


def _gait_parts(clips: tuple[Played, ...]) -> list[str]:
    parts = [f"{part.frame_start} to {part.frame_end} ({part.reason})" for part in clips if part.clip is None]
    return [GAIT.format(", ".join(parts))] * bool(parts)


def write_roaming(
    order: RequestContext,
    on: str,
    captured: Capture,
    frames: Floats,
    path: Floats,
    note: MotionRecord,
    messages: list[str],
) -> Take:
    """Key a motion that travels along (keys, 3, 4) frames on the ground, and that need not be clear of anything."""
    armature, handles = order.armature, KeyedBones.of(order.armature, captured.rig)
    poses = BonePoses(handles, frames, captured.pose, None, np.zeros(len(frames)))
    poses = travel.travelling(armature, poses, travel.checked(armature, handles, on, order.start), path)
    return _written(order, poses, [note], lambda _: None, messages, True, None)


def bends_toes(armature: Any, rig: Rig) -> bool:
    """Toes that constraints move would not follow their keys, so they are left stiff."""
    toes = [armature.pose.bones[int(bone)] for bone in rig.source_bones[TOES]]
    return rigify.is_generated(armature) or not any(toe.constraints for toe in toes)


def write_on_the_spot(order: RequestContext, captured: Capture, motion: Sequel) -> Take:
    """Key a motion in which the character takes no step."""
    handles = KeyedBones.of(order.armature, captured.rig)
    poses = BonePoses(handles, motion.frames, captured.pose, None, np.zeros(len(motion.frames)))
    return _written(order, poses, [motion.note], motion.verify, [], True, None)


def _written(
    order: RequestContext,
    poses: BonePoses,
    notes: list[MotionRecord],
    verify: Callable[[Floats], None],
    messages: list[str],
    replaces_footprints: bool,
    within: Transaction | None,
) -> Take:
    armature, rig = order.armature, poses.handles.rig
    with in_world_terms(rig), timeline.visiting(order.start, armature) as snapshot:
        with transaction(within) as changes:
            messages = messages + writer.write(armature, poses, order.start, notes, verify, changes)
            changes.afterwards.extend(
                [partial(footprints.hide_if_replaced, armature, order.start)] * replaces_footprints
            )
        snapshot.release(armature)
    return order.take(order.start + len(poses.frames) - 1, rig, *messages)


def walk_record(
    walker: Walker, speed: float, steps: tuple[Footprint, ...], start: int, end: int, seed: int
) -> MotionRecord:
    """Return the record of a walk, with all that is needed to key it again on edited footprints."""
    foot = walker.build.feet[0]
    return MotionRecord(
        records.WALK,
        start,
        end,
        paths=[],
        speed=speed,
        style=asdict(walker.style),
        seed=seed,
        steps=[list(asdict(step).values()) for step in steps],
        sole=[round(value / timeline.unit(), 4) for value in (foot.heel, foot.tip, foot.width)],
    )


def _ends_alike(steps: tuple[Footprint, ...], before: MotionRecord) -> bool:
    """Whether each foot ends where it did, and has landed by the time that the next motion begins."""
    ours, theirs = ({step.side: step for step in some} for some in (steps, footprints.steps_of(before)))
    return ours.keys() == theirs.keys() and all(
        np.allclose((*step.location, step.angle), (*theirs[side].location, theirs[side].angle), atol=1e-4)
        and step.frame == theirs[side].frame
        for side, step in ours.items()
    )


def _resumed(order: RequestContext, captured: Capture, planned: Walk, end: int) -> Walk | None:
    """The walk, bent to end in the pose that is keyed on a frame, if it is still sound then."""
    with timeline.visiting(end, order.armature):
        theirs = playback.joint_frames(order.armature, captured.rig, np.array([end]))[0]
    try:
        return bent_into(planned, end - order.start, theirs)
    except PlanError:
        return None


def steps_of(rig: Rig, prints: Footprints, start: int) -> tuple[Footprint, ...]:
    points, angles = rig.to_world(prints.points).round(6), places.world_angles(rig, prints.yaws).round(6)

    def each() -> Iterable[Footprint]:
        for i in range(STARTING, len(prints)):
            following = prints.after(i)
            stay = None if following is None else int(prints.lifts[following] - prints.lands[i])
            yield Footprint(
                SIDES[prints.sides[i]], tuple(points[i].tolist()), float(angles[i]), start + int(prints.lands[i]), stay
            )

    return tuple(each())
