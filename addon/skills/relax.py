"""Relax: come back to a relaxed stance."""

from ...planners.manipulation.reach import plan_relax
from ...shots.option_types import Thing
from ...shots.skills import Relax
from .. import jobs
from . import on_the_spot
from .context import RequestContext
from .plans import Plan


def plan(character: Thing, options: Relax) -> jobs.Request[Plan]:
    """Plan the way back to rest."""
    context = RequestContext.of(character, options)
    return on_the_spot.plan(context, lambda scene, progress: plan_relax(scene, options.seed, progress))
