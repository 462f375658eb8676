"""Stand Up: get up from sitting or lying."""

from functools import partial

import bpy
import numpy as np

from ...planners.body.space import build_space
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.seating.furniture import Furniture
from ...planners.seating.sit import SeatTask
from ...planners.seating.stand_up import name_of_seat, plan_stand_up
from ...shots.option_types import Thing
from ...shots.options import LONGEST_WAIT
from ...shots.skills import StandUp
from .. import jobs
from ..animation import timeline
from ..scene import furniture
from ..scene.capture import region_round
from ..scene.rig import Rig, read_pose, read_rig
from ..stored import lookup
from . import capturing
from .capturing import Horizon
from .context import RequestContext, keys_in
from .plans import Plan
from .seat_plan import plan_of_task

LOOK_AHEAD = 4.0  # seconds for which moving obstacles are first captured (tuned)
FURTHER = 1.2  # metres in an adult by which the captured region is wider than a reach's, for a bed or a chair (tuned)


def plan(character: Thing, options: StandUp) -> jobs.Request[Plan]:
    """Plan to get up, and to push a chair back first if it is at a table."""
    context = RequestContext.of(character, options)
    armature, keys = context.armature, context.keys_until(options.arrive, LONGEST_WAIT)
    with timeline.visiting(context.start, armature):
        rig = read_rig(armature)
        region = region_round(rig, rig.frames(read_pose(armature))[None], [])
    region += FURTHER * rig.humanoid.skeleton.size * np.array([[-1], [1]])

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[tuple[SeatTask, Furniture | None], int]]:
        chair, part = None, bpy.context.scene.objects.get(name_of_seat(scene))
        if part and not lookup.armature_of(part):
            with timeline.visiting(context.start, armature):
                chair = furniture.read(part, rig, armature, context.start)
            chair = furniture.with_attached(chair, scene, armature, context.start)
        names = chair.parts if chair and chair.is_movable else frozenset()
        task = SeatTask((yield partial(plan_stand_up, scene, names, keys)))
        return (task, chair), task.keys

    horizon = Horizon(max(keys_in(LOOK_AHEAD), keys or 0), when_outlasted=lambda count: count)
    captured, (task, chair) = yield from capturing.round_character(context, planned, horizon, [region], rig)
    return (yield from plan_of_task(context, captured, task, chair))


def is_seated(context: RequestContext) -> jobs.Request[bool]:
    """Tell whether a character sits or lies as a request begins."""

    def planned(scene: PlanningScene, _: Rig) -> jobs.Request[tuple[bool, int]]:
        space = yield lambda _: build_space(scene.body, scene.limits, scene.frames, scene.world.at(0).tree)
        return space.is_seated, 0

    return (yield from capturing.round_character(context, planned, Horizon(0)))[1]
