"""Reach or pick up on top of the animation that plays, which goes on."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats, Ints
from ...planners.body.roles import SIDE_WORDS, SIDES
from ...planners.editing.motion_in_scene import IntendedContact, MotionInScene
from ...planners.editing.penetration import penetrations
from ...planners.geometry import rotations
from ...planners.in_passing.grasp import GraspInPassing, plan_grasp_in_passing
from ...planners.in_passing.touch import plan_touch
from ...planners.progress import Progress
from ...planners.props.pick import PickQuery
from ...shots.skills import PickUp, Reach
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import timeline
from ..keying import patching, playback_check, writer
from ..keying.keyed_bones import KeyedBones
from ..keying.transaction import transaction
from ..results import Take
from ..scene import playback, props
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..stored import holds, lookup, records
from ..stored.lookup import ScenePlace
from ..stored.motion_records import GraspRecord, MotionRecord
from .captured_range import CapturedRange
from .character_plan import hand_paths
from .context import RequestContext, in_world_terms, keys_in
from .plans import Plan

BEYOND = 1.2  # seconds after the animation's last key, in which the arm may finish (tuned)
AT_REST = 1e-5  # metres or radians by which a joint that has come to rest may differ from its last pose (tuned)
WAITING = 8.0  # seconds for which something may yet come by a character that has no animation (tuned)
DRAWN = 2.0  # seconds of a hand's path that the overlay draws (tuned)


@dataclass(frozen=True, eq=False, kw_only=True)
class InPassingPlan(Plan):
    """A change to the arms of the animation that plays, which is keyed only where it differs from that."""

    context: RequestContext
    rig: Rig
    given: MotionInScene  # from the context's start on
    frames: Floats  # what that is changed to
    sides: tuple[str, ...]
    record: MotionRecord
    events: dict[str, int]
    grip: int | None = None

    @property
    def performers(self) -> list[Object]:
        return [self.context.armature]

    def write(self) -> Take:
        armature, rig, first, grasps = self.context.armature, self.rig, self.context.start, bool(self.record.grasp)
        with in_world_terms(rig), timeline.visiting(first, armature) as snapshot:
            bones = KeyedBones.of(armature, rig)
            patches = patching.patches(armature, bones, first, self.given.frames, self.frames, grasps)
            with transaction() as changes:
                messages = writer.patch(armature, patches, self.record, changes)
                frames = self._as_played() if playback.is_constrained(armature) else self.frames
                if grasps:  # as the writer does, a prop in two hands goes by the plan
                    is_astray = len(self.sides) > 1 and frames is not self.frames
                    carrying, played = (self.frames, frames) if is_astray else (frames, None)
                    writer.key_grasped_prop(armature, rig, first, carrying, self.record, changes, played)
            snapshot.release(armature)
        take = replace(self.context, start=self.start).take(self.end, rig, *messages)
        return replace(take, events=self.events, grip=self.grip)

    def _as_played(self) -> Floats:
        """Return the joint frames that a control rig plays, which are a little off the plan, having verified them."""
        changed, played = _changed_keys(self.given.frames, self.frames), self.frames.copy()
        played[changed] = playback.joint_frames(
            self.context.armature, self.rig, self.context.start + changed.astype(float)
        )
        _verify(self.given, self.frames, played, self.sides, int(changed[0]), int(changed[-1]))
        return played


def start_of(options: Reach | PickUp) -> int | None:
    """Return the frame on which a request starts. A layer lies over what was planned, so it starts with the scene."""
    return bpy.context.scene.frame_start if options.layer and options.frame is None else options.frame


def plan_reach(context: RequestContext, place: ScenePlace, options: Reach, arrive: int | None) -> jobs.Request[Plan]:
    """Plan to touch a place in passing, after some keys or else at the best moment."""
    played, hand = _captured(context, arrive, ()), _free_hand(context, options.hand)
    with timeline.visiting(context.start, context.armature):
        target = target_of(place, played.rig, options.align)
        moves = props.moves_of(place, played.rig, context.start, len(played.frames))
    yield jobs.load_kernels
    with in_world_terms(played.rig):
        given = yield played.in_scene
        frames, key, sides = yield partial(plan_touch, given, target, moves, hand, arrive, context.seed)
    return replace(_plan_of(context, played.rig, given, frames, sides, None), events={"touch": context.start + key})


def plan_pick_up(
    context: RequestContext, obj: Object, hand: str, query_for: Callable[[Rig, str], PickQuery], arrive: int | None
) -> jobs.Request[Plan]:
    """Plan to take a prop in passing, and to carry it from then on. `query_for` is called on the start frame."""
    played, hand = _captured(context, arrive, holds.parts(obj)), _free_hand(context, hand)
    yield jobs.load_kernels
    with timeline.visiting(context.start, context.armature):
        query = query_for(played.rig, hand)
        path = rotations.compose(props.moves_of(obj, played.rig, context.start, len(played.frames)), query.prop.frame)
    with in_world_terms(played.rig):
        given: MotionInScene = yield played.in_scene
        given = replace(given, world=given.world.without(props.names_in(query.prop)))
        caught: GraspInPassing = yield partial(plan_grasp_in_passing, given, query, path, arrive)
    grasp = props.grasp_record(given.body, caught.prop, caught.grip, context.start + caught.key)
    # It holds its last pose, so it need not be keyed once all has come to rest.
    is_moving = np.abs(caught.frames - caught.frames[-1]).max(axis=(1, 2, 3)) > AT_REST
    count = max(np.flatnonzero(is_moving)[-1] + 2, math.ceil(_last_key(context.armature) - context.start) + 1)
    given = replace(given, frames=given.frames[:count])
    found = _plan_of(context, played.rig, given, caught.frames[:count], tuple(caught.grip.hand_grips), grasp)
    return replace(found, grip=None if query.marker is not None else query.skipped)


def _plan_of(
    context: RequestContext,
    rig: Rig,
    given: MotionInScene,
    frames: Floats,
    sides: tuple[str, ...],
    grasp: GraspRecord | None,
) -> InPassingPlan:
    changed = _changed_keys(given.frames, frames)
    start, end = context.start + int(changed[0]) - 1, context.start + int(changed[-1]) + (0 if grasp else 1)
    paths = hand_paths(rig, given.body, frames[changed[0] :][: keys_in(DRAWN)], sides)
    return InPassingPlan(
        start=start,
        end=end,
        context=context,
        rig=rig,
        given=given,
        frames=frames,
        sides=sides,
        record=MotionRecord(records.LAYER, start, end, paths=paths, grasp=grasp),
        events={"grasp": grasp.frame} if grasp else {},
    )


def _changed_keys(given: Floats, frames: Floats) -> Ints:
    return np.flatnonzero((frames != given).any(axis=(1, 2, 3)))


def _last_key(armature: Object) -> float:
    """Return the frame on which a character's animation ends, or the scene does if that never ends."""
    last = patching.keyed_range(armature)[1]
    return float(bpy.context.scene.frame_end if last == math.inf else max(last, -lookup.LAST_FRAME))


def _captured(context: RequestContext, arrive: int | None, left_out: Iterable[Object]) -> CapturedRange:
    """Capture the animation that plays from the start on, with some objects left out of the obstacles."""
    interval, last = timeline.interval(), _last_key(context.armature)
    last = max(
        last, context.start + (arrive or 0) if last > context.start or arrive else context.start + WAITING / interval
    )
    last = math.ceil(last + BEYOND / interval)
    if (last - context.start) * interval > LONGEST_SHOT:
        raise lookup.bad(f"The animation goes on for over {LONGEST_SHOT / 60:.0f} minutes. Start on a later frame.")
    patching.require_under_take(context.armature, context.start, last)
    selection = replace(context.selection, excluded={*context.selection.excluded, *left_out})
    return CapturedRange.of(context.armature, selection, context.start, last)


def _free_hand(context: RequestContext, hand: str) -> str:
    """Return the `hand` that is meant, and refuse one that handles a prop at any time from the start on."""
    held = [hold for hold in holds.of(context.armature) if hold.release > context.start and not hold.is_rider]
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


def _verify(
    motion: MotionInScene, planned: Floats, played: Floats, sides: tuple[str, ...], first: int, last: int
) -> None:
    """Refuse played frames in which an arm hits something that it does not hit in the planned ones."""
    arms, progress = np.isin(motion.limbs, [f"arm.{side}" for side in sides]), Progress()
    known = penetrations(replace(motion, frames=planned), first, last, arms, progress)
    intended: tuple[IntendedContact, ...] = (*motion.intended, *(fault.as_contact(motion.limbs, 1) for fault in known))
    for fault in penetrations(replace(motion, frames=played, intended=intended), first, last, arms, progress):
        struck = f"'{fault.obstacle}'" if fault.obstacle else "the body"
        raise playback_check.collision(f"the arm hits {struck}", fault.where)
