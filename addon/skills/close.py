"""Close: walk up to a door, a drawer or a lid, and shut it."""

from ...shots.option_types import Thing
from ...shots.skills import Close
from .. import jobs
from .context import RequestContext
from .part_plan import plan_request
from .plans import Plan


def plan(character: Thing, options: Close) -> jobs.Request[Plan]:
    """Plan to shut a part that has been marked."""
    return (yield from plan_request(RequestContext.of(character, options), options, 0.0))
