"""Plan a walk: find a route, place footprints, synthesise the body and verify it.

Whatever fails is penalised in the next attempt: first the footprints that led to it, and then the whole place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.stance import SOLES
from ..errors import FINAL, PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.settling import was_buried
from ..motion.verify import Collision
from ..navigation.diagnosis import refusal_without_footprints
from ..navigation.graph import WalkableGround
from ..navigation.graph_search import SEARCH_BAND, BeyondRegion, find_path
from ..navigation.route import Route, smooth_route
from ..progress import Progress
from .adaptations import adapted
from .destinations import Destination, stance_faults, waypoint_at
from .footholds import FIRM
from .footprint_planner import FootprintPlanner
from .footprint_search import SearchStuck, WalkPenalties
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .given_footprints import GivenFootprints, ImpossibleSteps, set_down
from .heuristic import FACING_ANGLES
from .platforms import MissingGround, PlatformStop, blamed_on_a_mover, is_on, platform_stops
from .start import WalkStart, prepare_walk
from .style import Style
from .synthesis import JointStrain, Walk, synthesise_walk

MAX_ATTEMPTS = 10  # attempts at one walk (tuned)
MAX_EFFORT = 3000  # `WalkPenalties.effort` after which no new attempt begins; about 2 s of work (tuned)
EFFORT_PER_METRE = 250  # more effort for each metre of route, which pays for all attempts on open ground (tuned)
SAME_PLACE_RADIUS = 0.7  # metres in an adult within which collisions count as being at one place (tuned)
FAILURES_PER_PLACE = 3  # collisions at one place after which the route avoids it (tuned)
# Metres in an adult that are added to the clearance from movers each time that one hits (tuned).
MOVER_CLEARANCE_STEP = 0.08
MAX_PLATFORM_STOPS = 6  # stops of movers that are tried as ground (tuned)
BOARDING_TIME = 1.2  # seconds from a platform's coming to rest until a foot lands on it, about two steps (tuned)
PASSING_DISTANCE = 1.5  # metres in an adult from the pelvis, within which the walker is passing a mover (tuned)
STATIONARY_RANGE = 0.5  # metres in an adult; a mover that goes no further is walked round like furniture (tuned)


class OffBalance(PlanError):
    """A refusal because the stride that is under way cannot be taken over on this key."""

    is_buried = False  # whether that stride has a foot in the ground, which playing it on would show


class PlatformMissed(PlanError):
    """A refusal because a mover that the route leads over does not stand still at the right time."""


@dataclass(frozen=True, eq=False)
class WalkQuery:
    """A request for a walk: where to go or on which footprints, and in what manner."""

    goal: Destination | GivenFootprints
    via: Sequence[tuple[Floats, str]] = ()  # points to pass, each with a name if it must not be skipped
    speed: float | None = None  # m/s, or None for the walker's own
    keys: int | None = None  # the key on which the walk must end, if that is given
    style: Style = field(default_factory=Style)
    seed: int = 0
    bends_toes: bool = True  # whether the toes bend as the foot rolls


def plan_walk(planning_scene: PlanningScene, walk_query: WalkQuery, progress: Progress) -> Walk:
    """Return a verified walk, or raise a `PlanError` that names the cause.

    The walk sets out from the start pose at once. If that collides on the way to a destination, the character relaxes
    first.
    """
    progress.enter("Finding the start", 0.1)
    start = prepare_walk(planning_scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)
    if not isinstance(walk_query.goal, GivenFootprints):
        return _to_goal(start, walk_query, walk_query.goal, progress)
    start = start.with_platforms(_stops_stepped_on(start, walk_query.goal))
    scenery = start.planning_scene.world.static
    speed = walk_query.speed or start.walker.speed
    footprints, speed = set_down(
        scenery, start.walker, start.initial_stance, walk_query.goal, speed, planning_scene.interval
    )
    result = synthesise_walk(start, footprints, speed, None, True, progress)
    if isinstance(result, Walk):
        return result
    if len(footprints) == INITIAL_FOOTPRINTS:
        raise _refusal(result)
    index = min(int(np.searchsorted(footprints.lands, result.time / planning_scene.interval)), len(footprints) - 1)
    raise ImpossibleSteps(footprints, {max(index, INITIAL_FOOTPRINTS): f"on the way to it {result.in_words}"})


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
    while True:
        attempts = _WalkAttempts(start, walk_query, goal, progress)
        try:
            return attempts.run()
        except PlanError as error:
            if error.status in FINAL or isinstance(error, BeyondRegion):
                raise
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


@dataclass(eq=False)
class _WalkAttempts:
    """The attempts at one walk, and what they have found to be impassable."""

    start: WalkStart
    walk_query: WalkQuery
    goal: Destination
    progress: Progress
    avoided_places: list[Floats] = field(default_factory=list)  # places that the route must keep away from
    penalties: WalkPenalties = field(default_factory=WalkPenalties)
    hits: list[Collision] = field(default_factory=list)  # the faults of all attempts so far
    # Movers that the route goes round, each with the time at which it is frozen.
    frozen_movers: dict[str, float] = field(default_factory=dict)

    def run(self) -> Walk:
        """Return the first walk that passes verification, or raise the refusal for the first route that failed."""
        self.frozen_movers = _nearly_still_movers(self.start)
        planned_route = None
        # Keep the refusal of the first route that failed, since that is the route which the user expects.
        refusal: PlanError | None = None
        for _ in range(MAX_ATTEMPTS):
            walkable = self._walkable_ground()
            try:
                route, facing = planned_route = planned_route or self._route(walkable)
            except PlanError as error:
                if refusal is None or isinstance(error, BeyondRegion):
                    raise
                break
            max_effort = MAX_EFFORT + EFFORT_PER_METRE * route.length / walkable.volume.size
            if self.penalties.effort > max_effort and (refusal or self.hits):
                break
            if cause := self._refusal_for_frozen_ground(walkable, route):
                refusal = refusal or cause
                planned_route = None
                continue
            try:
                result, footprints = self._walk(route, facing)
            except SearchStuck as stuck:
                if not (refusal or self.hits):
                    self._refuse_hopeless_stance(stuck)
                cause = self._avoid_dead_end(walkable, route, stuck)
                refusal = refusal or cause
                planned_route = None
                continue
            if isinstance(result, Walk):
                self._refuse_passing_unknown_mover(result)
                return result
            if isinstance(result, MissingGround):
                raise _platform_missed(result)
            if self._is_off_balance(footprints, result):
                raise _off_balance(self.start, result.in_words, result.where)
            if self.start.may_relax(result) and self._relax():
                planned_route = None
            elif self._penalise(footprints, result):
                refusal = refusal or _refusal(result)
                planned_route = None
        raise refusal or _refusal(self.hits[-1])

    def _relax(self) -> bool:
        """Have the character relax before it sets out, and tell whether it could."""
        try:
            self.start = self.start.relaxed(self.walk_query.seed, self.progress)
        except PlanError as error:
            if error.status in FINAL:
                raise
            self.start = replace(self.start, can_relax=False)
        return self.start.can_relax

    def _walkable_ground(self) -> WalkableGround:
        """Return the walkable ground, with the frozen movers as static obstacles."""
        world = self.start.planning_scene.world
        for name, time in self.frozen_movers.items():
            world = world.with_mover_frozen(name, [time])
        return WalkableGround(world.static, self.start.walker.measures.volume, world.soft)

    def _refusal_for_frozen_ground(self, walkable: WalkableGround, route: Route) -> PlanError | None:
        """Return the refusal for a route that leads onto a frozen mover, and unfreeze that mover. Else return None."""
        reach = 0.05 * walkable.volume.size * Z
        hits = queries.first_crossing(walkable.scenery.tree, route.points + reach, route.points - reach)
        for triangle, point in zip(hits.triangle[hits.found], hits.point[hits.found], strict=True):
            if self.frozen_movers.pop(name := walkable.scenery.name_of(triangle), None) is not None:
                return PlanError("no_route", f"The way leads over '{name}', which moves. Have it stand still.", point)
        return None

    def _refuse_passing_unknown_mover(self, walk: Walk) -> None:
        """Refuse a walk that passes a mover, which has hit it before, only after its known motion has ended."""
        world = self.start.planning_scene.world
        size = self.start.walker.measures.size
        for mover in world.movers if not world.is_timeless else ():
            last = mover.states[-1]
            hit = next((hit for hit in self.hits if hit.obstacle == mover.name), None)
            if hit and last and mover.last_change == len(mover.states) - 1:
                later = walk.motion.frames[self.start.prelude + len(mover.states) :, 0, :, 3]
                distances = np.maximum(length(later - later.clip(*last.bounds)), length(later - hit.where))
                if (distances < PASSING_DISTANCE * size).any():
                    raise _in_the_way(mover.name, hit.where)

    def _refuse_hopeless_stance(self, stuck: SearchStuck) -> None:
        """Refuse the start pose if the search got nowhere, though the ground round it is level and clear."""
        stance, measures = self.start.initial_stance, self.start.walker.measures
        if stuck.by_movers or stuck.arc_length > measures.leg:
            return
        around = stance.position + measures.leg * ahead_of(FACING_ANGLES)
        if (
            stance_faults(self.start.planning_scene.world.static, self.start.walker, around, FACING_ANGLES)[0] != FIRM
        ).any():
            return
        if stance.swinging is not None:
            raise _off_balance(self.start, "no step leads on", stance.position)
        text = "No step leads on from where the feet stand. Pose them under the body."
        raise PlanError("start_blocked", text, stance.position)

    def _is_off_balance(self, footprints: Footprints, hit: Collision) -> bool:
        """Tell whether a start in mid-stride has failed in its first steps, and is not the first attempt to fail."""
        if (
            self.start.initial_stance.swinging is None
            or hit.obstacle is not None
            or len(footprints) == INITIAL_FOOTPRINTS
        ):
            return False
        return (
            bool(self.hits)
            and hit.time / self.start.planning_scene.interval <= footprints.lands[: INITIAL_FOOTPRINTS + 2][-1]
        )

    def _route(self, walkable: WalkableGround) -> tuple[Route, float]:
        """Return a smooth route to the goal, and the yaw at its end, which is NaN if any will do."""
        scenery = walkable.scenery
        walker = self.start.walker
        initial_stance = self.start.initial_stance
        waypoints = [waypoint_at(scenery, walker.measures.size, *point) for point in self.walk_query.via]
        waypoints.append(self.goal.waypoint(scenery, walker))
        goal_poses_in = partial(self.goal.goal_poses, scenery, walker)
        path = find_path(
            walkable, initial_stance.position, waypoints, goal_poses_in, self.avoided_places, self.progress
        )
        facing = float(path.goal_poses.yaws[path.goal_index])
        return smooth_route(walkable, path, (initial_stance.yaw, facing), self.progress), facing

    def _walk(self, route: Route, facing: float) -> tuple[Walk | Collision, Footprints]:
        """Place footprints along a route, and return the walk on them or its fault, together with the footprints."""
        self.progress.enter("Placing the footprints", 0.5)
        start = self.start
        walk_query = self.walk_query
        world = self.start.planning_scene.world
        footprint_planner = FootprintPlanner(
            world.static, world, start.walker, start.initial_stance, route, facing, self.penalties, self.progress
        )
        keys = None if walk_query.keys is None else walk_query.keys - start.prelude
        speed = walk_query.speed or start.walker.speed
        footprints, speed = (
            (footprint_planner.at_speed(speed), speed)
            if keys is None
            else footprint_planner.in_time(keys, walk_query.speed)
        )
        if keys is None and start.initial_stance.swinging is None:
            footprints = self._delayed_for_platforms(footprint_planner, footprints, speed)
        replan_legs = bool(self.hits) and self._failures_near(self.hits[-1]) > 1
        return synthesise_walk(start, footprints, speed, keys, replan_legs, self.progress), footprints

    def _delayed_for_platforms(
        self, footprint_planner: FootprintPlanner, footprints: Footprints, speed: float
    ) -> Footprints:
        """Return footprints that set out late enough for each mover that they land on to have come to rest."""
        start = self.start
        delay = 0.0
        for stop in start.platform_stops:
            if (aboard := is_on(stop, footprints.points, start.walker.measures.size)).any() and stop.begins > 0:
                early = stop.begins + BOARDING_TIME - footprints.lands[aboard].min() * start.planning_scene.interval
                if early > 0:
                    footprints = footprint_planner.at_speed(speed, delay := delay + early)
        return footprints

    def _avoid_dead_end(self, walkable: WalkableGround, route: Route, stuck: SearchStuck) -> PlanError:
        """Make the next route avoid whatever stopped the footprint search, and return the refusal that names it."""
        size = walkable.volume.size
        world = self.start.planning_scene.world
        near, middle, far = route.at(np.clip(stuck.arc_length + size * np.array([-0.1, 0.45, 1.0]), 0, route.length))[0]
        for time in (1e9, stuck.time) if world.movers else ():
            moving = world.moving_at(time)
            hits = queries.nearest(moving.tree, np.array([near, middle, far]) + 0.5 * size * Z, 0.8 * size)
            if hits.found.any():
                name = moving.name_of(hits.triangle[hits.distance.argmin()])
                if self.frozen_movers.get(name) == time:
                    raise _in_the_way(name, middle)
                self.frozen_movers[name] = time
                return _in_the_way(name, middle)
        self.avoided_places.append(middle)
        return refusal_without_footprints(walkable, near, far)

    def _failures_near(self, hit: Collision) -> int:
        """Return how many of the faults so far lie at the same place as `hit`."""
        distances = length(np.array([other.where - hit.where for other in self.hits])[:, :2])
        return int((distances < SAME_PLACE_RADIUS * self.start.walker.measures.size).sum())

    def _penalise(self, footprints: Footprints, hit: Collision) -> bool:
        """Penalise what led to a fault. Return whether the whole place is now avoided, which needs a new route."""
        planning_scene = self.start.planning_scene
        size = self.start.walker.measures.size
        self.hits.append(hit)
        if any(mover.name == hit.obstacle for mover in planning_scene.world.movers):
            self.penalties.extra_mover_clearance += MOVER_CLEARANCE_STEP * size
            return False
        index = min(int(np.searchsorted(footprints.lands, hit.time / planning_scene.interval)), len(footprints) - 1)
        near = np.arange(max(index - 2, 0), index + 1)
        near = near[np.argsort(length(footprints.points[near] - hit.where))]
        if isinstance(hit, JointStrain):
            self.penalties.strain_points.append(hit.where)
        if hit.obstacle is not None and hit.joint not in SOLES:
            self.penalties.collision_points.append(hit.where)
        self.penalties.footprints += list(
            footprints.points[near[near >= INITIAL_FOOTPRINTS][: 1 if 0 < hit.joint < UPPER_BODY else 2]]
        )
        if (
            self._failures_near(hit) % FAILURES_PER_PLACE
            or length(hit.where - self.start.initial_stance.position) < size
        ):
            return False
        self.avoided_places.append(footprints.points[index - 1 : index + 1].mean(axis=0))
        return True


def _nearly_still_movers(start: WalkStart) -> dict[str, float]:
    """Return the movers that stay about where they are, such as someone who stands and breathes, frozen at time 0."""
    found = {}
    for mover in start.planning_scene.world.movers:
        boxes = np.array([state.bounds for state in mover.states if state])
        if (
            len(boxes) == len(mover.states)
            and np.ptp(boxes, axis=0).max() < STATIONARY_RANGE * start.walker.measures.size
        ):
            found[mover.name] = 0.0
    return found


def _off_balance(start: WalkStart, cause: str, where: Floats) -> OffBalance:
    """Return the refusal for a stride that cannot be taken over. The `cause` is a clause."""
    text = f"From the stride that is under way, {cause}. Start a few frames earlier or later."
    refusal = OffBalance("start_blocked", text, where)
    refusal.is_buried = was_buried(start.planning_scene.frames, start.initial_stance.frames, start.space.size)
    return refusal


def _in_the_way(name: str, where: Floats) -> PlanError:
    """Return the refusal for a mover that blocks the route."""
    advice = "Have it stay out of the way for longer, start at another frame, or exclude it from the obstacles"
    return PlanError("no_route", f"'{name}' moves into the way. {advice}.", where)


def _platform_missed(fall: MissingGround) -> PlatformMissed:
    """Return the refusal for a platform that is not under the feet when they need it."""
    return PlatformMissed(
        "no_route",
        f"The way leads over {fall.struck}, which moves, and {fall.time:.1f} s after the start it would not be under "
        "the character's feet. Have it stand still for longer, or start at another frame.",
        fall.where,
    )


def _refusal(hit: Collision) -> PlanError:
    """Return the refusal for a collision or a strain that no attempt could avoid."""
    advice = "Clear the way, or exclude that object from the obstacles" if hit.obstacle else "Give it more room there"
    if isinstance(hit, JointStrain):
        advice = "Lower the speed, or choose a goal with evener ground on the way"
    text = f"Found no way there: {hit.time:.1f} s after the start {hit.in_words}. {advice}."
    return PlanError("no_route", text, hit.where)
