"""Pick Up: walk up to a prop if need be, grasp it and lift it."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.props.pick import PickQuery
from ...planners.props.pick_and_place import PickPlaceTask
from ...shots.option_types import Thing
from ...shots.skills import PickUp
from .. import jobs
from ..animation import timeline
from ..scene import places, props, riders
from ..scene.capture import target_of
from ..scene.rig import Rig
from ..stored import holds, lookup
from ..stored.motion_records import PickUpRecord
from . import in_passing
from .capturing import standing
from .context import RequestContext
from .pick_up_timing import PickUpTiming
from .plans import Plan
from .prop_plan import checked_place, plan_of_task, require_apart, whole_length
from .walk_plan import LONGEST, WalkOptions


def plan(character: Thing, options: PickUp) -> jobs.Request[Plan]:
    """Plan a pick-up, with a grip that also suits its destination if it has one."""
    context = RequestContext.of(character, options, frame=in_passing.start_of(options))
    obj = props.checked(options.prop, [context.armature], context.start)
    keys = context.keys_until(options.arrive, LONGEST)
    rank = options.grip if isinstance(options.grip, int) else None
    marker = lookup.scene_object(options.grip, "grip") if rank is None else None
    if marker and options.hand == "both":
        raise lookup.bad("An empty sets the grip of one hand. Choose the left or the right, or leave the grip to us.")
    destination = None
    if options.destination is not None:
        destination = checked_place(options.destination, holds.parts(obj), "destination")

    def query_for(rig: Rig, hand: str) -> PickQuery:
        prop = riders.read_with_riders(obj, rig, [context.armature], context.start)
        require_apart(destination, prop, "destination")
        return PickQuery(prop, hand, _frame_of(marker, rig) if marker else rank or 0, None, context.seed)

    if options.layer:
        return (yield from in_passing.plan_pick_up(context, obj, options.hand, query_for, keys))
    with timeline.visiting(context.start, context.armature):
        rig, start = standing(context.armature)
        there = None if destination is None else target_of(destination, rig, False)
        line = np.array([start, props.read_prop(obj, rig).centre, *([there.point] if there else [])])
    walking = WalkOptions.of(options)
    pick, walk_up = partial(query_for, rig, options.hand), partial(walking.query, context, rig, None)
    timing = PickUpTiming(context, obj, rig, pick, there, keys, walk_up, options.approach)

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[PickPlaceTask, int]]:
        task = yield from timing.plan(scene)
        return task, task.keys

    captured, task = yield from walking.along(context, rig, line, planned, whole_length(keys))
    transfer = task.transfer
    grasp = props.grasp_record(transfer.movements[0][0].body, transfer.prop, transfer.grip, context.start + task.event)
    request = PickUpRecord(
        hand=options.hand,
        grip=-1 if rank is None else rank,
        destination=destination.name if isinstance(destination, Object) else destination,
        approach=options.approach,
        arrive=None if options.is_arrival_fitted else options.arrive,
        style=asdict(walking.style),
        travel=options.travel,
        planner=options.planner,
        seed=options.seed,
        frame=context.start,
        seconds=options.seconds,
    )
    found = yield from plan_of_task(context, walking, captured, task, replace(grasp, request=request))
    return replace(found, grip=rank)


def _frame_of(marker: Object, rig: Rig) -> Floats:
    """Return the (3, 4) frame in which an empty wants the hand."""
    rotation = target_of(marker, rig, True).rotation
    assert rotation is not None
    return np.column_stack([rotation, places.point_of(marker, rig)])
