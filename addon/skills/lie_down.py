"""Lie Down: walk up to a bed, a sofa or a spot on the floor, sit there and lie back."""

from ...planners.locomotion.walk_query import WalkQuery
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.progress import Progress
from ...planners.seating.furniture import Furniture
from ...planners.seating.lie_down import plan_lie_down
from ...planners.seating.sit import SeatTask
from ...shots.option_types import Thing
from ...shots.skills import LieDown
from .. import jobs
from .context import RequestContext
from .plans import Plan
from .seat_plan import plan_at_furniture


def plan(character: Thing, options: LieDown) -> jobs.Request[Plan]:
    """Plan to lie down."""

    def planner(scene: PlanningScene, furniture: Furniture, walk_query: WalkQuery, progress: Progress) -> SeatTask:
        return plan_lie_down(scene, furniture, options.posture, walk_query, progress)

    return plan_at_furniture(RequestContext.of(character, options), options, planner)
