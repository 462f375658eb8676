"""Sit: walk up to a seat and sit down. A chair under a table is drawn out in a stage of its own."""

from dataclasses import replace

from bpy.types import Object

from ...planners.errors import FINAL, PlanError
from ...planners.locomotion.walk_query import WalkQuery
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.progress import Progress
from ...planners.seating.chairs import TABLE_GAPS
from ...planners.seating.furniture import Furniture
from ...planners.seating.sit import SeatTask
from ...planners.seating.taking_a_seat import SitQuery, plan_sit
from ...shots.option_types import Thing
from ...shots.skills import Sit
from .. import jobs
from ..results import Take
from ..scene.furniture import ancestors
from ..stored import holds
from .character_plan import CharacterPlan
from .context import RequestContext
from .plans import Plan
from .seat_plan import plan_at_furniture


def plan(character: Thing, options: Sit) -> jobs.Request[Plan]:
    """Plan to sit down."""
    return _drawing_out_to(character, options, 0)


def _drawing_out_to(character: Thing, options: Sit, gap: int, first: PlanError | None = None) -> jobs.Request[Plan]:
    """Plan with a chair drawn out to one of the `TABLE_GAPS`. If there is no way in then, the next one is tried."""
    try:
        found = yield from _stage(character, options, gap)
    except PlanError as refusal:
        raise first or refusal from None
    if found.events:
        return found

    def sitting(take: Take) -> jobs.Request[Plan]:
        return _stage(character, options.but(frame=take.frame_end, passing=None), None)

    def further_out(refusal: PlanError) -> jobs.Request[Plan]:
        if refusal.status in FINAL or gap + 1 == len(TABLE_GAPS):
            raise first or refusal
        return _drawing_out_to(character, options, gap + 1, first or refusal)

    return replace(found, then=sitting, fallback=further_out)


def _stage(character: Thing, options: Sit, gap: int | None) -> jobs.Request[CharacterPlan]:
    context = RequestContext.of(character, options)
    place = context.target(options.target)
    parts = [place, *ancestors(place)] if isinstance(place, Object) else []
    was_drawn = any(
        hold.record.slides and hold.grasp < context.start for p in parts for hold in holds.by_others(None, p)
    )

    def planner(scene: PlanningScene, furniture: Furniture, walk_query: WalkQuery, progress: Progress) -> SeatTask:
        return plan_sit(scene, SitQuery(furniture, options.posture, options.slot, gap, was_drawn), walk_query, progress)

    return plan_at_furniture(context, options, planner)
