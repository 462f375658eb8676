"""The request to reach for something after walking up to it."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.locomotion.approach import Approach, PlannedReach, plan_approach
from ...planners.locomotion.destinations import WithinReach
from ...planners.locomotion.walker import build_of
from ...planners.manipulation.planning_scene import PlanningScene, verify_as_played
from ...planners.manipulation.targets import Target
from ...planners.repeatable import arctan2
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..results import Take
from ..scene import learned
from ..scene.rig import read_pose
from ..stored.motion_records import MotionRecord
from .reach_target import ReachTarget
from .walk import WalkOptions, roam, standing
from .walk_keys import Sequel, write_walk


def is_at_hand(aim: ReachTarget) -> jobs.Request[bool]:
    """Whether a person would reach for it from where they stand."""
    with timeline.visiting(aim.order.start, aim.order.armature):
        rig, ankles = standing(aim.order.armature)
        pelvis = rig.frames(read_pose(aim.order.armature))[0]
    target = aim.target(rig, aim.steps or 0)
    yield jobs.load_kernels
    build = yield lambda progress: build_of(rig.figure.body(progress), True)
    yaw = float(arctan2(pelvis[1, 0], pelvis[0, 0]))
    return WithinReach(target, 0.0, ankles - build.feet[0].ankle).is_at_hand(build, yaw)


def approach(aim: ReachTarget, manner: WalkOptions) -> jobs.Request[Take]:
    order = aim.order
    with timeline.visiting(order.start, order.armature):
        rig, start = standing(order.armature)

    def plan(planning_scene: PlanningScene) -> jobs.Request[tuple[Approach[PlannedReach], int]]:
        def work(target: Target, keys: int | None) -> jobs.Work:
            return partial(
                plan_approach, planning_scene, target, aim.hand, manner.walk_query(order, rig, None, keys=keys)
            )

        found: Approach[PlannedReach] = yield from aim.meet(rig, work, lambda approach: approach.arrival)
        return found, found.arrival + 1

    line = np.array([start, aim.target(rig, aim.steps or 0).point])
    captured, found = yield from roam(order, manner, rig, line, aim.steps, plan)
    frames, end = found.deed.frames[found.overlap :], order.start + found.arrival
    paths = [rig.to_world(found.arrived.body.fingertip(frames, side)).round(4).tolist() for side in found.deed.sides]
    note = MotionRecord(order.kind, end - len(frames) + 1, end, paths=paths)
    arrived = replace(found.arrived, world=found.arrived.world.after(found.overlap))
    verify = partial(verify_as_played, arrived, frames, advice=playback_check.ADVICE)
    lessons = yield partial(learned.pack, order.router, rig)
    take = write_walk(order, manner.travel, captured, found.walk, Sequel(frames, note, verify))
    learned.store(order.armature, lessons)
    return take
