"""Have a character that sits or lies stand up first, if its request needs it on its feet."""

from collections.abc import Callable
from dataclasses import replace

from bpy.types import Object

from ...planners.errors import MustStandUp, PlanError, unless_refused
from ...shots.option_types import Thing
from ...shots.options import APPROACH, LAYER, PLANNER, STYLE
from ...shots.skills import PARTNERS, StandUp
from ...shots.traits import Skill, TakeOver
from .. import jobs
from ..results import Take
from ..skills import stand_up
from ..skills.context import RequestContext
from ..skills.plans import Plan
from ..stored import lookup

Planner = Callable[[Thing, Skill], jobs.Request[Plan]]


def planned(character: Thing, options: Skill, planner: Planner) -> jobs.Request[Plan]:
    """Return a request's plan, which begins with a Stand Up if it cannot be carried out from the seat."""
    try:
        return (yield from planner(character, options))
    except PlanError as error:
        is_out_of_range = error.status == "out_of_reach" and options.takes(APPROACH) and not options.get(LAYER)
        if not (isinstance(error, MustStandUp) or is_out_of_range):
            raise
        refusal = error
    team = list(dict.fromkeys(map(lookup.character, [character, *options.get(PARTNERS)])))
    seated = []
    for armature in team:
        if (yield from stand_up.is_seated(RequestContext.of(armature, options))):
            seated.append(armature)
    if not seated:
        raise refusal
    if isinstance(refusal, MustStandUp) and options.takes(APPROACH) and options.get(APPROACH):
        with unless_refused():  # it may be in range of the seat, though not at hand for someone on those feet
            return (yield from planner(character, options.but(approach=False)))
    return (yield from _after_standing(seated, character, options, planner, 0))


def _after_standing(
    seated: list[Object], character: Thing, options: Skill, planner: Planner, latest: int
) -> jobs.Request[Plan]:
    """Plan some characters' rises as stages, and the request after them. `latest` is the end of the rises so far."""
    rising = StandUp(
        style=options.get(STYLE),
        planner=options.get(PLANNER),
        seed=options.seed,
        frame=options.frame,
        obstacles=options.obstacles,
        exclude=options.exclude,
        tempo=options.tempo,
    )

    def then(take: Take) -> jobs.Request[Plan]:
        end = max(take.frame_end, latest) if latest else take.frame_end
        if seated[1:]:
            return (yield from _after_standing(seated[1:], character, options, planner, end))
        if options.takes_over is TakeOver.IN_STRIDE:
            with unless_refused():
                return (yield from planner(character, options.but(frame=take.events["upright"], passing=None)))
        return (yield from planner(character, options.but(frame=end, passing=None)))

    return replace((yield from stand_up.plan(seated[0], rising)), then=then)
