"""What Sit, Lie Down and Stand Up have in common: the plan that keys an action at a seat, and any chair with it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.locomotion.walk_query import WalkQuery
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.progress import Progress
from ...planners.seating.furniture import Furniture
from ...planners.seating.sit import SeatTask
from ...shots.skills import LieDown, Sit
from .. import jobs
from ..animation import timeline
from ..keying import playback_check
from ..scene import furniture
from ..scene.capture import Capture
from ..scene.rig import Rig
from ..stored.motion_records import GraspRecord, HandRecord, MotionRecord, ReleaseRecord
from .capturing import standing
from .character_plan import CharacterPlan
from .context import RequestContext, keys_in
from .on_the_spot import StationaryMotion
from .walk_plan import LONGEST, WalkOptions, plan_of_walk

AFTERWARDS = 5.0  # seconds that an action at a seat may go on for after its event (tuned)

SeatPlanner = Callable[[PlanningScene, Furniture, WalkQuery, Progress], SeatTask]


def plan_at_furniture(
    context: RequestContext, options: Sit | LieDown, planner: SeatPlanner
) -> jobs.Request[CharacterPlan]:
    """Return the plan of the task that a planner finds at the options' target."""
    place, walking = context.target(options.target), WalkOptions.of(options)
    keys = context.keys_until(options.arrive, LONGEST)
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        thing = furniture.read(place, rig, context.armature, context.start)
        chair = furniture.whole_chair(place, rig) if isinstance(place, Object) else None

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[SeatTask, int]]:
        task: SeatTask = yield partial(planner, scene, thing, walking.query(context, rig, None, keys=keys))
        return task, task.keys

    goal = thing.point if thing.surface is None else start.clip(*thing.surface.boxes[0].reshape(2, 3))
    captured, task = yield from walking.along(
        context, rig, np.array([start, goal]), planned, keys and keys + keys_in(AFTERWARDS)
    )
    return (yield from plan_of_task(context, captured, task, chair, walking))


def plan_of_task(
    context: RequestContext, captured: Capture, task: SeatTask, chair: Object | None, walking: WalkOptions | None = None
) -> jobs.Request[CharacterPlan]:
    """Return the plan that keys an action at a seat, after its walk if it has one. `chair` is what it may move."""
    action, begins = task.action, context.start + task.offset
    frames, end = action.frames[task.approach.overlap if task.approach else 0 :], context.start + task.keys - 1
    moments = {name: begins + key for name, key in action.events.items()}
    record = MotionRecord(context.kind, end - len(frames) + 1, end, paths=[], moments=moments or None)
    if move := action.chair:
        assert chair is not None
        grasp, release = max(begins + move.grasp, record.start), begins + move.release
        token, hands = f"{chair.name}@{grasp}", {move.side: HandRecord([], [0.0, 0.0, 0.0])}
        rest = np.eye(3).ravel().tolist()
        held = GraspRecord(grasp, token, chair.name, 1, 0, rest, hands, slides=True)
        record = replace(record, grasp=held, release=ReleaseRecord(release, token))
    motion = StationaryMotion(frames, record, partial(action.verify_played, advice=playback_check.ADVICE))
    if task.approach and walking:
        plan = yield from plan_of_walk(context, walking, captured, task.approach.walk, motion)
    else:
        plan = yield from motion.as_plan(context, captured)
    return replace(plan, events=record.events)
