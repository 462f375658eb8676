"""Plan a walk: find a route, place footprints, synthesise the body and verify it.

This module chooses the ground and the gait, and `walk_attempts` tries each choice.
"""

import numpy as np

from ..errors import FINAL, PlanError
from ..manipulation.planning_scene import PlanningScene
from ..navigation.graph_search import SEARCH_BAND, BeyondRegion
from ..progress import Progress
from .adaptations import adapted
from .destinations import Destination
from .ending import WalkEnding
from .footprints import INITIAL_FOOTPRINTS
from .given_footprints import GivenFootprints, ImpossibleSteps, set_down
from .platforms import PlatformStop, blamed_on_a_mover, is_on, platform_stops
from .rail_hand import with_hand_on_rails
from .start import WalkStart, prepare_walk
from .synthesis import Walk, synthesise_walk
from .waiting import with_idle_waits
from .walk_attempts import WalkAttempts
from .walk_query import WalkQuery
from .walk_refusals import PlatformMissed, refusal_for_fault

MAX_PLATFORM_STOPS = 6  # stops of movers that are tried as ground (tuned)


def plan_walk(planning_scene: PlanningScene, walk_query: WalkQuery, progress: Progress) -> Walk:
    """Return a verified walk, or raise a `PlanError` that names the cause.

    The walk sets out from the start pose at once. If that collides on the way to a destination, the character relaxes
    first.
    """
    progress.enter("Finding the start", 0.1)
    start = prepare_walk(planning_scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)
    if not isinstance(walk_query.goal, GivenFootprints):
        return _embellished(_to_goal(start, walk_query, walk_query.goal, progress), walk_query.seed, progress)
    start = start.with_platforms(_stops_stepped_on(start, walk_query.goal))
    scenery = start.planning_scene.world.static
    speed = walk_query.speed or start.walker.speed
    footprints, speed = set_down(
        scenery, start.walker, start.initial_stance, walk_query.goal, speed, planning_scene.interval
    )
    result = synthesise_walk(start, footprints, WalkEnding(), speed, None, True, progress)
    if isinstance(result, Walk):
        return _embellished(result, walk_query.seed, progress)
    if len(footprints) == INITIAL_FOOTPRINTS:
        raise refusal_for_fault(result)
    index = min(int(np.searchsorted(footprints.lands, result.time / planning_scene.interval)), len(footprints) - 1)
    raise ImpossibleSteps(footprints, {max(index, INITIAL_FOOTPRINTS): f"on the way to it {result.in_words}"})


def _embellished(walk: Walk, seed: int, progress: Progress) -> Walk:
    """Return a verified walk with what it can do without: idling in its waits, and a hand on the rails."""
    return with_hand_on_rails(with_idle_waits(walk, seed, progress), progress)


def _to_goal(start: WalkStart, walk_query: WalkQuery, goal: Destination, progress: Progress) -> Walk:
    """Plan a walk on static ground, or failing that, over a mover during one of its stops."""
    try:
        return _in_any_gait(start, walk_query, goal, progress)
    except PlanError as error:
        if error.status not in ("no_route", "goal_blocked", "out_of_reach") or isinstance(error, BeyondRegion):
            raise
        refusal = error
    missed = [refusal] if isinstance(refusal, PlatformMissed) else []
    line = np.linspace(start.initial_stance.position, goal.point, 50)
    near = [
        stop for stop in _unused_stops(start) if stop.distance_from(line) < SEARCH_BAND * start.walker.measures.size
    ]
    for stop in near[:MAX_PLATFORM_STOPS]:
        try:
            return _in_any_gait(start.with_platforms([stop]), walk_query, goal, progress)
        except PlanError as error:
            if error.status in FINAL:
                raise
            if isinstance(error, PlatformMissed):
                missed.append(error)
    raise missed[0] if missed else blamed_on_a_mover(start.world, refusal, start.walker.measures.size)


def _in_any_gait(start: WalkStart, walk_query: WalkQuery, goal: Destination, progress: Progress) -> Walk:
    """Plan a walk in the body's usual gait, and then in ones that are adapted to whatever has gone wrong."""
    may_slow = walk_query.speed is None and walk_query.keys is None
    refusal = None
    seeks_rails = True
    while True:
        attempts = WalkAttempts(start, walk_query, goal, progress, seeks_rails)
        try:
            return attempts.run()
        except PlanError as error:
            if error.status in FINAL or isinstance(error, BeyondRegion):
                raise
            if attempts.has_swerved:  # a rail is never a reason to refuse
                seeks_rails = False
                continue
            refusal = refusal or error
            following = adapted(start, attempts.hits, may_slow, progress) if error.status == "no_route" else None
        if following is None:
            raise refusal
        start = following


def _unused_stops(start: WalkStart) -> list[PlatformStop]:
    """Return the stops of the movers that are not yet used as ground, the earliest first."""
    return platform_stops(start.planning_scene.world, start.walker.measures.size)


def _stops_stepped_on(start: WalkStart, given: GivenFootprints) -> list[PlatformStop]:
    """Return the stops during which some given footprints land on a mover."""
    times = given.lands * start.planning_scene.interval
    size = start.walker.measures.size
    during = ((stop, (stop.begins <= times) & (times <= stop.ends)) for stop in _unused_stops(start))
    return [stop for stop, is_then in during if is_on(stop, given.points[is_then], size).any()]
