"""Update Walk: key a walk again on its footprint objects, as the user has left them."""

from ...planners.body.style import Style
from ...planners.errors import PlanError
from ...planners.locomotion.given_footprints import ImpossibleSteps
from ...shots.edits import UpdateWalk
from ...shots.option_types import Thing
from ...shots.skills import WalkTo
from .. import jobs
from ..stored import footprints, lookup
from . import walk
from .context import RequestContext
from .plans import Plan
from .walk_plan import WalkOptions


def plan(character: Thing, options: UpdateWalk) -> jobs.Request[Plan]:
    """Plan the walk with the options that it had. If it is refused, the footprint objects are marked with why."""
    armature = lookup.character(character)
    motion, steps = footprints.edited(armature)
    again = WalkTo(frame=motion.start, seed=motion.seed or 0, obstacles=options.obstacles, exclude=options.exclude)
    walking = WalkOptions(Style(**motion.style or {}), motion.travel or "auto", speed=motion.speed)
    try:
        return (yield from walk.on_footprints(RequestContext.of(armature, again), walking, steps, motion))
    except ImpossibleSteps as refusal:
        names = footprints.mark(armature, refusal.reasons)
        raise PlanError(refusal.status, f"'{names[min(refusal.reasons)]}' {refusal.cause}", refusal.where) from None
