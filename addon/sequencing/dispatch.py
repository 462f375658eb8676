"""Pass a request to the module that plans it, which is the one in `skills` that is named after its kind."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module

from bpy.types import Object

from ...planners.errors import PlanError
from ...shots.declaration import Options
from ...shots.edits import NextGrip
from ...shots.option_types import Thing
from ...shots.options import LAYER, SEED, STYLE, TARGET
from ...shots.skills import PARTNERS, Wait
from ...shots.steps import MOST_SEED
from ...shots.traits import Performer, Skill
from .. import jobs
from ..keying.converging import PlaybackCollision
from ..results import Take
from ..skills import marking_parts, move, next_grip, wait
from ..skills.context import RequestContext
from ..skills.plans import Plan, commit
from ..stored import lookup, records
from . import first_pose, opening_first, standing_first
from .lengths import TimedRequest

MAX_SEEDS = 3  # how many seeds are tried if a control rig plays its plan into a collision (tuned)


def plan(performer: Thing, options: Options, is_object: bool = False) -> jobs.Request[Plan]:
    """Plan a request without changing anything. `is_object` matters only to a skill that suits either performer."""
    module = import_module(f"..skills.{options.kind}", __package__)
    suits_either = isinstance(options, Skill) and options.performer is Performer.EITHER
    planner = module.plan_for_object if is_object and suits_either else module.plan
    if is_object or not isinstance(options, Skill) or options.performer is Performer.OBJECT:
        planned: Plan = yield from planner(performer, options)
        return planned
    return (yield from standing_first.planned(performer, options, partial(opening_first.planned, planner)))


def key(performer: Thing, options: Options, is_object: bool = False) -> jobs.Request[Take]:
    """Plan a request and commit it. A character whose first pose is in the way of a new motion is stood up first."""
    if isinstance(options, NextGrip):
        return (yield from _key_next_grip(performer, options))
    if is_object or not isinstance(options, Skill) or options.performer is Performer.OBJECT or options.get(LAYER):
        return (yield from _key(performer, options, is_object))

    def key_from(frame: int | None) -> jobs.Request[Take]:
        if frame is None:
            return _key(performer, options, False)
        return _key(performer, options.but(frame=frame), False, frame - start)

    team = list(dict.fromkeys(map(lookup.character, [performer, *options.get(PARTNERS)])))
    start = max(map(records.next_frame, team)) if options.frame is None else options.frame
    keying = first_pose.keyed_from_any_pose(team, options, key_from)
    if options.moves_its_target:
        keying = marking_parts.with_target_marked(options.get(TARGET), start, keying)
    return (yield from keying)


def _key(performer: Thing, options: Options, is_object: bool, spent: int = 0) -> jobs.Request[Take]:
    """Plan a request and commit it. If the rig collides as it plays the keys, further seeds are tried.

    With the last seed, the limbs whose controls are to blame are released. `spent` is as in `TimedRequest`.
    """

    def usual(options: Options) -> jobs.Request[Plan]:
        return plan(performer, options, is_object)

    def insisting(options: Options) -> jobs.Request[Plan]:
        return (yield from usual(options)).insisting()

    for _ in range(MAX_SEEDS - 1 if options.takes(SEED) else 0):
        try:
            return (yield from _key_once(usual, options, spent))
        except PlaybackCollision:
            options = options.but(seed=(options.get(SEED) + MOST_SEED // MAX_SEEDS) % MOST_SEED)
    return (yield from _key_once(insisting, options, spent))


def _key_once(planner: Callable[[Options], jobs.Request[Plan]], options: Options, spent: int) -> jobs.Request[Take]:
    """Commit what a planner finds for some options, fitted to their length if they have one."""
    if not isinstance(options, Skill) or options.length is None:
        return (yield from commit((yield from planner(options))))
    like = Wait(style=options.get(STYLE), seed=options.seed, obstacles=options.obstacles, exclude=options.exclude)

    def idle(performer: Object, frames: range) -> jobs.Request[Take]:
        return key_wait(performer, options.performer is Performer.OBJECT, Wait.kind, frames, like)

    return (yield from TimedRequest(options, planner, idle, spent).key())


def _key_next_grip(character: Thing, options: NextGrip) -> jobs.Request[Take]:
    """Key the last Pick Up again with the next grip that works. After the last comes the first."""
    *following, last = next_grip.pick_ups(character, options)
    for pick_up in following:
        with suppress(PlanError):
            return (yield from _key(character, pick_up, False))
    return (yield from _key(character, last, False))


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
