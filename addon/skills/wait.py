"""Wait: stand for some time and stay alive. An object waits by standing still."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.manipulation.idle_gaze import GazeTarget
from ...planners.manipulation.planning_scene import PlanningScene
from ...planners.motion.motion import Motion
from ...planners.seating.waiting import plan_wait
from ...shots.option_types import Thing
from ...shots.skills import Wait
from .. import jobs
from ..animation import timeline
from ..results import Take
from ..scene.rig import Rig
from ..stored import lookup
from . import move, on_the_spot
from .capturing import Horizon
from .context import RequestContext, keys_in
from .plans import Plan

STAGE = 30.0  # seconds that are planned at once, which bounds the memory that moving obstacles take (tuned)
LONGEST_TURN = 2.0  # seconds that a head may take to turn (tuned)

Watched = Callable[[Rig, int, int], GazeTarget]
"""Gives what a character looks at, from a frame on and for some keys."""


def plan(character: Thing, options: Wait) -> jobs.Request[Plan]:
    """Plan a character's wait."""
    return (yield from stand(RequestContext.of(character, options), keys_of(options.seconds)))


def plan_for_object(obj: Thing, options: Wait) -> jobs.Request[Plan]:
    """Plan an object's wait."""
    return (yield from move.stay(lookup.movable(obj), options, keys_of(options.seconds), options.kind))


def keys_of(seconds: float) -> int:
    """Return the keys that a wait of some seconds takes, which is at least one."""
    return max(keys_in(seconds), 1)


def stand(context: RequestContext, keys: int, watched: Watched | None = None) -> jobs.Request[Plan]:
    """Plan to stand for some keys, looking at something if it is given. A long wait is planned in stages."""
    ends = np.linspace(0, keys, 1 + math.ceil(keys * timeline.interval() / STAGE)).round().astype(int)
    return _stages(context, np.diff(ends).tolist(), watched)


def _stages(context: RequestContext, lengths: list[int], watched: Watched | None) -> jobs.Request[Plan]:
    keys, *later = lengths
    ahead = keys + (keys_in(LONGEST_TURN) if watched else 0)

    def planned(scene: PlanningScene, rig: Rig) -> jobs.Request[tuple[Motion, tuple[str, ...]]]:
        gaze = None
        if watched:
            with timeline.visiting(context.start, context.armature):
                gaze = watched(rig, context.start, ahead)
        return (yield partial(plan_wait, scene, keys, gaze, context.seed + context.start % 2**16)), ()

    def then(take: Take) -> jobs.Request[Plan]:
        return _stages(replace(context, start=take.frame_end), later, watched)

    first = yield from on_the_spot.plan_in_steps(context, planned, Horizon(ahead))
    return replace(first, then=then) if later else first
