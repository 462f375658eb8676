"""What Sit, Lie Down and Stand Up have in common: the plan that keys an action at a seat, and any chair with it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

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
from ..stored.lookup import ScenePlace
from ..stored.motion_records import GraspRecord, HandRecord, MotionRecord, ReleaseRecord
from .capturing import Result, standing
from .character_plan import CharacterPlan
from .context import RequestContext, keys_in
from .on_the_spot import StationaryMotion
from .walk_plan import LONGEST, WalkOptions, plan_of_walk

AFTERWARDS = 5.0  # seconds that an action at a seat may go on for after its event (tuned)

SeatPlanner = Callable[[PlanningScene, Furniture, WalkQuery, Progress], SeatTask]


def at_furniture(
    context: RequestContext,
    place: ScenePlace,
    walking: WalkOptions,
    plan: Callable[[PlanningScene, Rig, Furniture], jobs.Request[tuple[Result, int]]],
    keys: int | None = None,
) -> jobs.Request[tuple[Capture, Result]]:
    """Capture the way from a character to some furniture, and plan on that with the furniture's parts gathered."""
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        thing = furniture.read(place, rig, context.armature, context.start)

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Result, int]]:
        return plan(scene, rig, furniture.with_attached(thing, scene, context.armature, context.start))

    goal = thing.point if thing.surface is None else start.clip(*thing.surface.boxes[0].reshape(2, 3))
    return (yield from walking.along(context, rig, np.array([start, goal]), planned, keys))


def plan_at_furniture(
    context: RequestContext, options: Sit | LieDown, planner: SeatPlanner
) -> jobs.Request[CharacterPlan]:
    """Return the plan of the task that a planner finds at the options' target."""
    walking, keys = WalkOptions.of(options), context.keys_until(options.arrive, LONGEST)

    def planned(
        scene: PlanningScene, rig: Rig, thing: Furniture
    ) -> jobs.Request[tuple[tuple[SeatTask, Furniture], int]]:
        task: SeatTask = yield partial(planner, scene, thing, walking.query(context, rig, None, keys=keys))
        return (task, thing), task.keys

    place, longest = context.target(options.target), keys and keys + keys_in(AFTERWARDS)
    captured, (task, thing) = yield from at_furniture(context, place, walking, planned, longest)
    return (yield from plan_of_task(context, captured, task, thing, walking))


def plan_of_task(
    context: RequestContext,
    captured: Capture,
    task: SeatTask,
    chair: Furniture | None,
    walking: WalkOptions | None = None,
) -> jobs.Request[CharacterPlan]:
    """Return the plan that keys an action at a seat, after its walk if it has one. `chair` is what it may move."""
    action, begins = task.action, context.start + task.offset
    frames, end = action.frames[task.approach.overlap if task.approach else 0 :], context.start + task.keys - 1
    moments = {name: begins + key for name, key in action.events.items()}
    record = MotionRecord(context.kind, end - len(frames) + 1, end, paths=[], moments=moments or None)
    if move := action.chair:
        assert chair is not None
        grasp, release = max(begins + move.grasp, record.start), begins + move.release
        name, *riders = furniture.keyed_parts(chair)
        token, hands = f"{name}@{grasp}", {move.side: HandRecord([], [0.0, 0.0, 0.0])}
        held = GraspRecord(grasp, token, name, 1, 0, np.eye(3).ravel().tolist(), hands, riders or None, slides=True)
        record = replace(record, grasp=held, release=ReleaseRecord(release, token))
    motion = StationaryMotion(frames, record, partial(action.verify_played, advice=playback_check.ADVICE))
    if task.approach and walking:
        if move and not moments:  # the character has walked backward with the chair, and its root goes along
            motion = motion._replace(travel=move.shifts[-len(frames) :])
        plan = yield from plan_of_walk(context, walking, captured, task.approach.walk, motion)
    else:
        plan = yield from motion.as_plan(context, captured)
    return replace(plan, events=record.events)
