"""Relax: come back to a relaxed stance."""

from ...planners.manipulation.idle import with_stance_closed
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.manipulation.reach import plan_relax
from ...planners.motion.motion import Motion
from ...planners.progress import Progress
from ...shots.option_types import Thing
from ...shots.skills import Relax
from .. import jobs
from . import on_the_spot
from .context import RequestContext
from .plans import Plan


def plan(character: Thing, options: Relax) -> jobs.Request[Plan]:
    """Plan the way back to rest, with a step if the feet are far apart."""

    def planned(scene: PlanningScene, progress: Progress) -> Motion:
        return with_stance_closed(scene, plan_relax(scene, options.seed, progress), progress)

    return on_the_spot.plan(RequestContext.of(character, options), planned)
