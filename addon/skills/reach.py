"""Reach: touch a target, from where the character stands or after walking up to it."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.errors import FINAL, PlanError
from ...planners.locomotion.approach import Approach, PlannedReach, plan_approach
from ...planners.locomotion.walker import measure_body
from ...planners.locomotion.within_reach import WithinReach
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.manipulation.reach import plan_reach
from ...planners.manipulation.targets import Target
from ...planners.motion.motion import Motion
from ...planners.repeatable import arctan2
from ...shots.option_types import Place, Thing
from ...shots.options import LONGEST_WAIT
from ...shots.skills import Reach
from .. import jobs
from ..animation import timeline
from ..scene import places, skins
from ..scene.rig import Rig, read_pose
from ..stored import lookup
from ..stored.lookup import ScenePlace
from . import in_passing, on_the_spot
from .capturing import standing
from .context import RequestContext, require_orientation
from .on_the_spot import StationaryMotion
from .plans import Plan, with_fallback
from .reach_target import ReachTarget
from .walk_plan import WalkOptions, plan_of_walk


def plan(character: Thing, options: Reach) -> jobs.Request[Plan]:
    """Plan a reach. With `approach` it is tried on the spot first if the target is at hand, and else after a walk."""
    context = RequestContext.of(character, options, frame=in_passing.start_of(options))
    place = _checked_target(context, options.target)
    require_orientation(place, options.align)
    keys = context.keys_until(options.arrive, LONGEST_WAIT)
    if options.layer:
        return (yield from in_passing.plan_reach(context, place, options, keys))
    target = ReachTarget(context, place, options.hand, options.align, keys)
    if not options.approach:
        return (yield from _from_the_spot(target))
    walking = _after_walking(replace(target), WalkOptions.of(options))
    if options.passing is not None or not (yield from _is_at_hand(target)):
        return (yield from walking)

    def walk_instead(refusal: PlanError) -> jobs.Request[Plan]:
        if refusal.status in FINAL:
            raise refusal
        return walking

    return (yield from with_fallback(_from_the_spot(target), walk_instead))


def _checked_target(context: RequestContext, target: Place) -> ScenePlace:
    """Refuse a part of the character. An empty that hangs on the armature's object, and not on a bone, is none."""
    place, worn = places.place(target, "target"), skins.attachments(context.armature)
    if not isinstance(place, tuple) and (
        place == context.armature or (place in worn and (worn[place] or place.type != "EMPTY"))
    ):
        raise lookup.bad(
            f"The target '{place.name}' is part of the character. Choose something else, such as an empty."
        )
    return place


def _is_at_hand(target: ReachTarget) -> jobs.Request[bool]:
    """Tell whether a person would reach for a target from where they stand."""
    context = target.context
    with timeline.visiting(context.start, context.armature):
        rig, ankles = standing(context.armature)
        pelvis = rig.frames(read_pose(context.armature))[0]
    there = target.at(rig, target.keys or 0)
    yield jobs.load_kernels
    build = yield lambda progress: measure_body(rig.humanoid.body(progress), True)
    yaw = float(arctan2(pelvis[1, 0], pelvis[0, 0]))
    return WithinReach(there, 0.0, ankles - build.feet[0].ankle).is_at_hand(build, yaw)


def _from_the_spot(target: ReachTarget) -> jobs.Request[Plan]:
    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Motion, tuple[str, ...]]]:
        def work(there: Target, keys: int | None) -> jobs.Work:
            return partial(plan_reach, scene, there, target.hand, keys, target.context.seed)

        return target.meet(rig, work, lambda found: len(found[0].frames) - 1)

    return on_the_spot.plan_in_steps(target.context, planned, on_the_spot.horizon_for(lambda: target.keys))


def _after_walking(target: ReachTarget, walking: WalkOptions) -> jobs.Request[Plan]:
    context = target.context
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[Approach[PlannedReach], int]]:
        def work(there: Target, keys: int | None) -> jobs.Work:
            return partial(plan_approach, scene, there, target.hand, walking.query(context, rig, None, keys=keys))

        found: Approach[PlannedReach] = yield from target.meet(rig, work, lambda approach: approach.arrival)
        return found, found.arrival + 1

    line = np.array([start, target.at(rig, target.keys or 0).point])
    captured, found = yield from walking.along(context, rig, line, planned, target.keys)
    frames = found.action.frames[found.overlap :]
    arrived = replace(found.arrived, world=found.arrived.world.after(found.overlap))
    first = context.start + found.arrival - len(frames) + 1
    reach = StationaryMotion.of(context.kind, first, arrived, rig, frames, found.action.sides)
    return (yield from plan_of_walk(context, walking, captured, found.walk, reach))
