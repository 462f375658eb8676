"""The requests to reach and to pick up on top of the animation that plays, which goes on."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.body.roles import SIDE_WORDS, SIDES
from ...planners.editing.motion_in_scene import IntendedContact, MotionInScene
from ...planners.editing.penetration import penetrations
from ...planners.errors import PlanError
from ...planners.geometry import rotations
from ...planners.in_passing.grasp import plan_catch
from ...planners.in_passing.touch import plan_touch
from ...planners.progress import Progress
from ...planners.props.pick import PickQuery
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import timeline
from ..keying import patching, playback_check, writer
from ..keying.keys import KeyedBones
from ..keying.transaction import transaction
from ..results import Take
from ..scene import playback, props
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.motion_records import GraspRecord, MotionRecord
from .check import CapturedRange
from .context import RequestContext, in_world_terms

BEYOND = 1.2  # seconds after the animation's last key, in which the arm may finish
AT_REST = 1e-5
WAITING = 8.0  # seconds for which something may yet come by a character that has no animation


def start_of(frame: Any) -> Any:
    """A layer lies over what has been planned, so by default it does not start after that."""
    return bpy.context.scene.frame_start if frame is None else frame


def reach(order: RequestContext, place: Any, hand: str, align: bool, arrive: int | None) -> jobs.Request[Take]:
    review, hand = _review(order, arrive, ()), _free_hand(order, hand)
    with timeline.visiting(order.start, order.armature):
        target, moves = (
            target_of(place, review.rig, align),
            props.moves_of(place, review.rig, order.start, len(review.frames)),
        )
    yield jobs.load_kernels
    with in_world_terms(review.rig):
        clip = yield review.clip
        frames, key, sides = yield partial(plan_touch, clip, target, moves, hand, arrive, order.seed)
        take = _write(order, review, clip, frames, sides, None)
    return replace(take, events={"touch": order.start + key})


def pick_up(
    order: RequestContext, obj: Any, hand: str, pick_of: Callable[[Rig, str], PickQuery], arrive: int | None
) -> jobs.Request[Take]:
    """`pick_of` is called on the start frame."""
    review, hand = _review(order, arrive, holds.parts(obj)), _free_hand(order, hand)
    yield jobs.load_kernels
    with timeline.visiting(order.start, order.armature):
        pick = pick_of(review.rig, hand)
        path = rotations.chain(props.moves_of(obj, review.rig, order.start, len(review.frames)), pick.prop.frame)
    with in_world_terms(review.rig):
        clip = yield review.clip
        clip = replace(clip, world=clip.world.without(props.names_in(pick.prop)))
        caught = yield partial(plan_catch, clip, pick, path, arrive)
        note = props.grasp_record(clip.body, caught.prop, caught.grip, order.start + caught.key)
        take = _write(order, review, clip, caught.frames, tuple(caught.grip.clasps), note)
    return replace(
        take, events={"grasp": order.start + caught.key}, grip=None if pick.marker is not None else pick.skipped
    )


def _last_key(armature: Any) -> float:
    """Where the animation ends, or the scene if that never does."""
    last = patching.keyed_range(armature)[1]
    return float(bpy.context.scene.frame_end if last == math.inf else max(last, -lookup.LAST_FRAME))


def _review(order: RequestContext, arrive: int | None, left_out: Any) -> CapturedRange:
    interval, last = timeline.interval(), _last_key(order.armature)
    last = max(last, order.start + (arrive or 0) if last > order.start or arrive else order.start + WAITING / interval)
    last = math.ceil(last + BEYOND / interval)
    if (last - order.start) * interval > LONGEST_SHOT:
        raise lookup.bad(f"The animation goes on for over {LONGEST_SHOT / 60:.0f} minutes. Start on a later frame.")
    patching.require_under_take(order.armature, order.start, last)
    selection = replace(order.selection, excluded={*order.selection.excluded, *left_out})
    return CapturedRange.of(order.armature, selection, order.start, last)


def _free_hand(order: RequestContext, hand: str) -> str:
    """One that handles no prop from the start on."""
    held = [hold for hold in holds.of(order.armature) if hold.release > order.start and not hold.is_rider]
    busy = {side: hold for hold in held for side in hold.sides}
    free = [side for side in SIDES if side not in busy]
    if hand == "auto" and free:
        return free[0] if busy else hand
    if side := next((side for side in SIDES if side in busy and hand in (side, "both", "auto")), None):
        raise lookup.bad(
            f"The {SIDE_WORDS[side]} hand holds '{busy[side].prop.name}' from frame {busy[side].grasp} on. "
            "Use the other hand, or start after that has been put down."
        )
    return hand


def _write(
    order: RequestContext,
    review: CapturedRange,
    clip: MotionInScene,
    frames: Floats,
    sides: tuple[str, ...],
    grasp: GraspRecord | None,
) -> Take:
    armature, rig = order.armature, review.rig
    if grasp is not None:  # it holds its last pose, so it need not be keyed once all has come to rest
        is_moving = np.abs(frames - frames[-1]).max(axis=(1, 2, 3)) > AT_REST
        count = max(np.flatnonzero(is_moving)[-1] + 2, math.ceil(_last_key(armature) - order.start) + 1)
        frames, clip = frames[:count], replace(clip, frames=clip.frames[:count])
    changed = np.flatnonzero((frames != clip.frames).any(axis=(1, 2, 3)))
    first, last = order.start + int(changed[0]) - 1, order.start + int(changed[-1]) + (grasp is None)
    drawn = frames[changed[0] :][: round(2 / clip.interval)]
    paths = [rig.to_world(clip.body.fingertip(drawn, side)).round(4).tolist() for side in sides]
    note = MotionRecord(records.LAYER, first, last, paths=paths, grasp=grasp)
    with timeline.visiting(order.start, armature) as snapshot:
        pieces = patching.patches(
            armature, KeyedBones.of(armature, rig), order.start, clip.frames, frames, grasp is not None
        )
        with transaction() as changes:
            writer.patch(armature, pieces, note, changes)
            if playback.is_constrained(armature):
                planned, frames = frames, frames.copy()
                frames[changed] = playback.joint_frames(armature, rig, order.start + changed.astype(float))
                _verify(clip, planned, frames, sides, int(changed[0]), int(changed[-1]))
                frames = frames if len(sides) == 1 else planned
            if grasp is not None:
                writer.carry(armature, rig, order.start, frames, note, changes)
        snapshot.release(armature)
    return replace(order, start=first).take(last, rig)


def _verify(
    clip: MotionInScene, planned: Floats, played: Floats, sides: tuple[str, ...], first: int, last: int
) -> None:
    """A control rig plays the arms a little off their plan."""
    arms, progress = np.isin(clip.limbs, [f"arm.{side}" for side in sides]), Progress()
    known = penetrations(replace(clip, frames=planned), first, last, arms, progress)
    meant: tuple[IntendedContact, ...] = (*clip.meant, *(fault.touch(clip.limbs, 1) for fault in known))
    for fault in penetrations(replace(clip, frames=played, meant=meant), first, last, arms, progress):
        struck = f"'{fault.obstacle}'" if fault.obstacle else "the body"
        raise PlanError(
            "no_route", f"As the rig plays the keys, the arm hits {struck}. {playback_check.ADVICE}", fault.where
        )
