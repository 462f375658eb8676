"""Pass a request to the module that plans it, which is the one in `skills` that is named after its kind."""

from dataclasses import replace
from importlib import import_module

from bpy.types import Object

from ...shots.declaration import Options
from ...shots.option_types import Thing
from ...shots.options import LAYER, SEED
from ...shots.skills import PARTNERS, Wait
from ...shots.steps import MOST_SEED
from ...shots.traits import Performer, Skill
from .. import jobs
from ..keying.converging import PlaybackCollision
from ..results import Take
from ..skills import move, wait
from ..skills.context import RequestContext
from ..skills.plans import Plan, commit
from ..stored import lookup
from . import first_pose

MAX_SEEDS = 3  # how many seeds are tried if a control rig plays its plan into a collision (tuned)


def plan(performer: Thing, options: Options, is_object: bool = False) -> jobs.Request[Plan]:
    """Plan a request without changing anything. `is_object` matters only to a skill that suits either performer."""
    module = import_module(f"..skills.{options.kind}", __package__)
    suits_either = isinstance(options, Skill) and options.performer is Performer.EITHER
    planner = module.plan_for_object if is_object and suits_either else module.plan
    planned: Plan = yield from planner(performer, options)
    return planned


def key(performer: Thing, options: Options, is_object: bool = False) -> jobs.Request[Take]:
    """Plan a request and commit it. A character whose first pose is in the way of a new motion is stood up first."""
    if is_object or not isinstance(options, Skill) or options.performer is Performer.OBJECT or options.get(LAYER):
        return (yield from _key(performer, options, is_object))

    def key_from(frame: int | None) -> jobs.Request[Take]:
        return _key(performer, options if frame is None else options.but(frame=frame), False)

    team = list(dict.fromkeys(map(lookup.character, [performer, *options.get(PARTNERS)])))
    return (yield from first_pose.keyed_from_any_pose(team, options, key_from))


def _key(performer: Thing, options: Options, is_object: bool) -> jobs.Request[Take]:
    """Plan a request and commit it. If the rig collides as it plays the keys, further seeds are tried.

    With the last seed, the limbs whose controls are to blame are released.
    """
    for _ in range(MAX_SEEDS - 1 if options.takes(SEED) else 0):
        try:
            return (yield from commit((yield from plan(performer, options, is_object))))
        except PlaybackCollision:
            options = options.but(seed=(options.get(SEED) + MOST_SEED // MAX_SEEDS) % MOST_SEED)
    return (yield from commit((yield from plan(performer, options, is_object)).insisting()))


def key_wait(performer: Object, is_object: bool, kind: str, frames: range, like: Wait) -> jobs.Request[Take]:
    """Key a wait of a character or an object over a range of frames, recorded as a motion of some kind.

    The style, the seed and the obstacles are taken from `like`.
    """
    options = replace(like, frame=frames.start)
    if is_object:
        waiting = move.stay(performer, options, len(frames), kind)
    else:
        waiting = wait.stand(replace(RequestContext.of(performer, options), kind=kind), len(frames))
    return (yield from commit((yield from waiting)))
