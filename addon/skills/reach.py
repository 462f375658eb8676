"""The requests to reach, and to come back to rest."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import bpy

from ...planners.errors import FINAL, PlanError
from ...planners.manipulation import reach as reaching
from ...planners.manipulation.movement import LONGEST
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.manipulation.targets import Target
from ...planners.motion.motion import Motion
from ...shots.steps import LONGEST_WAIT
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..results import Take
from ..scene import learned, skins
from ..scene.capture import capture
from ..scene.obstacles import refuse_again
from ..scene.rig import Rig
from ..stored import lookup, properties
from ..stored.motion_records import MotionRecord
from . import approaching, in_passing
from .context import RequestContext, in_world_terms
from .reach_target import ReachTarget
from .walk import WalkOptions
from .walk_keys import Sequel, write_on_the_spot

HANDS = tuple(name for name, *_ in properties.HANDS)
LOOK_AHEAD = 2.0  # seconds for which moving obstacles are first captured; a longer motion is planned again
PATIENCE = 8.0  # and for which they are captured if they bar the way, since they may pass

Plan = tuple[Motion, tuple[str, ...]]
"""A verified motion, and the sides of the hands whose path is to be drawn."""


@dataclass
class _Relax:
    order: RequestContext
    steps: int | None = None

    def plan(self, planning_scene: PlanningScene, rig: Rig) -> jobs.Request[Plan]:
        return (yield partial(reaching.plan_relax, planning_scene, self.order.seed)), ()


class _Reach(ReachTarget):
    def plan(self, planning_scene: PlanningScene, rig: Rig) -> jobs.Request[Plan]:
        def work(target: Target, steps: int | None) -> jobs.Work:
            return partial(reaching.plan_reach, planning_scene, target, self.hand, steps, self.order.seed)

        return self.meet(rig, work, lambda plan: len(plan[0].frames) - 1)


def reach(
    character: Any,
    target: Any,
    *,
    hand: Any,
    align: Any,
    arrive: Any,
    seed: Any,
    frame: Any,
    approach: Any = False,
    layer: Any = False,
    style: Any = "neutral",
    travel: Any = "auto",
    planner: Any = "auto",
    obstacles: Any = None,
    exclude: Any = (),
    passing: Any = None,
) -> jobs.Request[Take]:
    order = RequestContext.of(
        "reach", character, in_passing.start_of(frame) if layer else frame, seed, planner, obstacles, exclude
    )
    lookup.choice(hand, "hand", HANDS)
    is_object = isinstance(target, str | bpy.types.ID)
    place = lookup.scene_object(target, "target") if is_object else lookup.point(target)
    worn = skins.attachments(order.armature)
    if is_object and (place == order.armature or (place in worn and (worn[place] or place.type != "EMPTY"))):
        raise lookup.bad(
            f"The target '{place.name}' is part of the character. Choose something else, such as an empty."
        )
    if align and not is_object:
        raise lookup.bad("Align needs an object as the target, since a point has no orientation.")
    steps = order.keys_until(arrive, LONGEST_WAIT)
    if layer:
        return (yield from in_passing.reach(order, place, hand, bool(align), steps))
    aim, manner = _Reach(order, place, hand, bool(align), steps), WalkOptions.of(None, style, travel, passing)
    if not approach or (passing is None and (yield from approaching.is_at_hand(aim))):
        try:
            return (yield from _carry_out(order, aim))
        except PlanError as refusal:
            if not approach or refusal.status in FINAL:
                raise
    return (yield from approaching.approach(replace(aim, steps=steps), manner))


def relax(
    character: Any, *, seed: Any, frame: Any, planner: Any = "auto", obstacles: Any = None, exclude: Any = ()
) -> jobs.Request[Take]:
    order = RequestContext.of("relax", character, frame, seed, planner, obstacles, exclude)

    return (yield from _carry_out(order, _Relax(order)))


def _carry_out(order: RequestContext, skill: _Reach | _Relax) -> jobs.Request[Take]:
    armature, known = order.armature, skill.steps or round(LOOK_AHEAD / timeline.interval())
    failed = None
    while True:
        with timeline.visiting(order.start, armature):
            captured = capture(armature, order.selection, known)
        refuse_again(failed, captured.world, captured.rig.to_plan)
        yield jobs.load_kernels
        try:
            with in_world_terms(captured.rig):
                planning_scene = yield partial(captured.planning_scene, router=order.router)
                motion, sides = yield from skill.plan(planning_scene, captured.rig)
        except PlanError as refusal:
            may_pass = refusal.status in ("no_route", "goal_blocked") and not captured.world.is_timeless
            if not may_pass or skill.steps or known >= round(PATIENCE / timeline.interval()):
                raise
            known, failed = round(PATIENCE / timeline.interval()), (refusal, captured.world)
            continue
        if len(motion.frames) <= known + 1 or captured.world.is_timeless:
            break
        known = max(len(motion.frames), round(LONGEST / timeline.interval()))

    paths = [
        captured.rig.to_world(planning_scene.body.fingertip(motion.frames, side)).round(4).tolist() for side in sides
    ]
    note = MotionRecord(order.kind, order.start, order.start + len(motion.frames) - 1, paths=paths)
    verify = partial(verify_as_played, planning_scene, motion.frames, advice=playback_check.ADVICE)
    lessons = yield partial(learned.pack, order.router, captured.rig)
    take = write_on_the_spot(order, captured, Sequel(motion.frames, note, verify))
    learned.store(armature, lessons)
    return take
