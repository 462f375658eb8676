"""Open: walk up to a door, a drawer or a lid, and open it."""

from ...shots.option_types import Thing
from ...shots.skills import Open
from .. import jobs
from .context import RequestContext
from .part_plan import plan_request
from .plans import Plan


def plan(character: Thing, options: Open) -> jobs.Request[Plan]:
    """Plan to open a part that has been marked."""
    return (yield from plan_request(RequestContext.of(character, options), options, options.amount))
