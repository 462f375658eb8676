"""Plan a walk: find the way, place the footprints, make the body and verify. What fails is shunned the next time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.stance import SOLES
from ..errors import FINAL, PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..manipulation.planning_scene import PlanningScene
from ..motion.verify import Collision
from ..navigation.diagnosis import describe_stumble
from ..navigation.graph import WalkableGround
from ..navigation.graph_search import BAND, BeyondRegion, find_way
from ..navigation.route import Route, smooth_route
from ..progress import Progress
from .destinations import Destination, stop_at
from .footprint_planner import FootprintPlanner
from .footprint_search import SearchStuck, WalkPenalties
from .footprints import STARTING, Footprints
from .given_footprints import GivenFootprints, ImpossibleSteps, set_down
from .platforms import MissingGround, PlatformStop, blamed_on_a_mover, halts, is_on
from .start import WalkStart, begin
from .style import Style
from .synthesis import JointStrain, Walk, perform

ATTEMPTS = 10
EFFORT = 3000  # of the searches for footprints, after which no new attempt is begun; it is about 2 s of work
EFFORT_PER_METRE = 250  # more for each of an adult's metres of the route, which pays for all attempts on open ground
SAME_PLACE, FAILURES = 0.7, 3  # so many collisions within so many of an adult's metres make it go another way
WARIER = 0.08  # metres in an adult that are added to the berth of movers each time that one hits
MOST_HALTS = 6  # of movers, that are tried as ground
BOARDING = 1.2  # seconds from a mover's coming to rest until a foot lands on it, which is two steps
BESIDE = 1.5  # metres in an adult from the pelvis, within which it is passing a mover
LINGERS = 0.5  # metres in an adult: a mover that goes no further than this is walked round like furniture


class OffBalance(PlanError):
    """The stride that is under way cannot be taken over on this key."""


class PlatformMissed(PlanError):
    """A mover that the way leads over does not stand still at the right time."""


@dataclass(frozen=True, eq=False)
class WalkQuery:
    """Where to walk, or on which footprints, and how."""

    goal: Destination | GivenFootprints
    via: Sequence[tuple[Floats, str]] = ()  # points, with their names if they must not be missed
    speed: float | None = None
    keys: int | None = None  # after which it has arrived
    style: Style = field(default_factory=Style)
    seed: int = 0
    bends_toes: bool = True


def plan_walk(planning_scene: PlanningScene, walk_query: WalkQuery, progress: Progress) -> Walk:
    """A verified walk. It sets out from the start pose at once, or if that collides, relaxes first."""
    progress.enter("Finding the start", 0.1)
    start = begin(planning_scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)
    if not isinstance(walk_query.goal, GivenFootprints):
        return _to_goal(start, walk_query, walk_query.goal, progress)
    start = start.aboard(_trodden(start, walk_query.goal))
    scenery, speed = start.planning_scene.world.static, walk_query.speed or start.walker.speed
    prints, speed = set_down(
        scenery, start.walker, start.initial_stance, walk_query.goal, speed, planning_scene.interval
    )
    result = perform(start, prints, speed, None, True, progress)
    if isinstance(result, Walk):
        return result
    if len(prints) == STARTING:
        raise _refusal(result)
    index = min(int(np.searchsorted(prints.lands, result.time / planning_scene.interval)), len(prints) - 1)
    raise ImpossibleSteps(prints, {max(index, STARTING): f"on the way to it {result.in_words}"})


def _to_goal(start: WalkStart, walk_query: WalkQuery, goal: Destination, progress: Progress) -> Walk:
    """Walk on what stands still, or failing that, over a mover during one of its halts."""
    try:
        return _WalkAttempts(start, walk_query, goal, progress).run()
    except PlanError as error:
        if error.status not in ("no_route", "goal_blocked", "out_of_reach") or isinstance(error, BeyondRegion):
            raise
        refusal = error
    missed = [refusal] * isinstance(refusal, PlatformMissed)
    line = np.linspace(start.initial_stance.place, goal.about, 50)
    near = [halt for halt in _other_halts(start) if halt.distance_from(line) < BAND * start.walker.build.size]
    for halt in near[:MOST_HALTS]:
        try:
            return _WalkAttempts(start.aboard([halt]), walk_query, goal, progress).run()
        except PlanError as error:
            if error.status in FINAL:
                raise
            missed += [error] * isinstance(error, PlatformMissed)
    raise missed[0] if missed else blamed_on_a_mover(start.world, refusal, start.walker.build.size)


def _other_halts(start: WalkStart) -> list[PlatformStop]:
    """Return the halts of the movers that are not yet taken for ground, in the order of time."""
    return halts(start.planning_scene.world, start.walker.build.size)


def _trodden(start: WalkStart, given: GivenFootprints) -> list[PlatformStop]:
    """Return the halts during which some given footprints land on a mover."""
    times, size = given.lands * start.planning_scene.interval, start.walker.build.size
    during = ((halt, (halt.begins <= times) & (times <= halt.ends)) for halt in _other_halts(start))
    return [halt for halt, is_then in during if is_on(halt, given.points[is_then], size).any()]


@dataclass(eq=False)
class _WalkAttempts:
    """The attempts at one walk, and what they have found to be impassable."""

    start: WalkStart
    walk_query: WalkQuery
    goal: Destination
    progress: Progress
    places: list[Floats] = field(default_factory=list)
    lessons: WalkPenalties = field(default_factory=WalkPenalties)
    hits: list[Collision] = field(default_factory=list)
    parked: dict[str, float] = field(default_factory=dict)  # movers that the way goes round, as they are at some time

    def run(self) -> Walk:
        self.parked, course = _lingerers(self.start), None
        refusal: PlanError | None = None  # for the first way that failed, which is the one that the user expects
        for _ in range(ATTEMPTS):
            terrain = self._terrain()
            try:
                route, facing = course = course or self._route(terrain)
            except PlanError as error:
                if refusal is None or isinstance(error, BeyondRegion):
                    raise
                break
            if self.lessons.effort > EFFORT + EFFORT_PER_METRE * route.length / terrain.volume.size and (
                refusal or self.hits
            ):
                break
            if cause := self._aboard(terrain, route):
                refusal, course = refusal or cause, None
                continue
            try:
                result, prints = self._walk(route, facing)
            except SearchStuck as stuck:
                cause = self._stuck(terrain, route, stuck)
                refusal, course = refusal or cause, None
                continue
            if isinstance(result, Walk):
                self._refuse_outwaiting(result)
                return result
            if isinstance(result, MissingGround):
                raise _missed(result)
            if self._is_off_balance(prints, result):
                text = f"From the stride that is under way, {result.in_words}. Start a few frames earlier or later."
                raise OffBalance("start_blocked", text, result.where)
            if self.start.may_relax(result):
                self.start, course = self.start.relaxed(self.walk_query.seed, self.progress), None
            elif self._learn(prints, result):
                refusal, course = refusal or _refusal(result), None
        raise refusal or _refusal(self.hits[-1])

    def _terrain(self) -> WalkableGround:
        world = self.start.planning_scene.world
        for name, time in self.parked.items():
            world = world.with_still(name, [time])
        return WalkableGround(world.static, self.start.walker.build.volume, world.soft)

    def _aboard(self, terrain: WalkableGround, route: Route) -> PlanError | None:
        """The refusal for a route that leads onto a mover, which is then no longer taken for ground."""
        reach = 0.05 * terrain.volume.size * Z
        hits = queries.first_crossing(terrain.scenery.tree, route.points + reach, route.points - reach)
        for triangle, point in zip(hits.triangle[hits.found], hits.point[hits.found], strict=True):
            if self.parked.pop(name := terrain.scenery.name_of(triangle), None) is not None:
                return PlanError("no_route", f"The way leads over '{name}', which moves. Have it stand still.", point)
        return None

    def _refuse_outwaiting(self, walk: Walk) -> None:
        """Refuse a walk that gets past a mover, which has hit it before, only once nothing more is known of that."""
        world, size = self.start.planning_scene.world, self.start.walker.build.size
        for mover in world.movers if not world.is_timeless else ():
            last, hit = mover.states[-1], next((hit for hit in self.hits if hit.obstacle == mover.name), None)
            if hit and last and mover.last_change == len(mover.states) - 1:
                later = walk.motion.frames[self.start.prelude + len(mover.states) :, 0, :, 3]
                distances = np.maximum(length(later - later.clip(*last.bounds)), length(later - hit.where))
                if (distances < BESIDE * size).any():
                    raise _in_the_way(mover.name, hit.where)

    def _is_off_balance(self, prints: Footprints, hit: Collision) -> bool:
        """Whether a start in mid-stride has failed in its first steps, for a second time."""
        if self.start.initial_stance.swinging is None or hit.obstacle is not None or len(prints) == STARTING:
            return False
        return bool(self.hits) and hit.time / self.start.planning_scene.interval <= prints.lands[: STARTING + 2][-1]

    def _route(self, terrain: WalkableGround) -> tuple[Route, float]:
        """And the facing at its end."""
        scenery, walker, initial_stance = terrain.scenery, self.start.walker, self.start.initial_stance
        stops = [stop_at(scenery, walker.build.size, *point) for point in self.walk_query.via]
        stops.append(self.goal.stop(scenery, walker))
        spots_in = partial(self.goal.spots, scenery, walker)
        way = find_way(terrain, initial_stance.place, stops, spots_in, self.places, self.progress)
        facing = float(way.spots.yaws[way.spot])
        return smooth_route(terrain, way, (initial_stance.yaw, facing), self.progress), facing

    def _walk(self, route: Route, facing: float) -> tuple[Walk | Collision, Footprints]:
        self.progress.enter("Placing the footprints", 0.5)
        start, walk_query, world = self.start, self.walk_query, self.start.planning_scene.world
        steering = FootprintPlanner(
            world.static, world, start.walker, start.initial_stance, route, facing, self.lessons, self.progress
        )
        keys, speed = (
            None if walk_query.keys is None else walk_query.keys - start.prelude,
            walk_query.speed or start.walker.speed,
        )
        prints, speed = (steering.at_speed(speed), speed) if keys is None else steering.in_time(keys, walk_query.speed)
        if keys is None and start.initial_stance.swinging is None:
            prints = self._awaiting(steering, prints, speed)
        insists = bool(self.hits) and self._failures(self.hits[-1]) > 1
        return perform(start, prints, speed, keys, insists, self.progress), prints

    def _awaiting(self, steering: FootprintPlanner, prints: Footprints, speed: float) -> Footprints:
        """Return footprints that set out late enough for each mover that they land on to have come to rest."""
        start, delay = self.start, 0.0
        for halt in start.halts:
            if (aboard := is_on(halt, prints.points, start.walker.build.size)).any() and halt.begins > 0:
                early = halt.begins + BOARDING - prints.lands[aboard].min() * start.planning_scene.interval
                if early > 0:
                    prints = steering.at_speed(speed, delay := delay + early)
        return prints

    def _stuck(self, terrain: WalkableGround, route: Route, stuck: SearchStuck) -> PlanError:
        """Shun what stopped the footprints, and say what it was."""
        size, world = terrain.volume.size, self.start.planning_scene.world
        near, middle, far = route.at(np.clip(stuck.along + size * np.array([-0.1, 0.45, 1.0]), 0, route.length))[0]
        for time in (1e9, stuck.time) if world.movers else ():
            moving = world.moving_at(time)
            hits = queries.nearest(moving.tree, np.array([near, middle, far]) + 0.5 * size * Z, 0.8 * size)
            if hits.found.any():
                name = moving.name_of(hits.triangle[hits.distance.argmin()])
                if self.parked.get(name) == time:
                    raise _in_the_way(name, middle)
                self.parked[name] = time
                return _in_the_way(name, middle)
        self.places.append(middle)
        return describe_stumble(terrain, near, far)

    def _failures(self, hit: Collision) -> int:
        """How many collisions there have been near one."""
        distances = length(np.array([other.where - hit.where for other in self.hits])[:, :2])
        return int((distances < SAME_PLACE * self.start.walker.build.size).sum())

    def _learn(self, prints: Footprints, hit: Collision) -> bool:
        """Shun the footprints that led to a collision. Gives whether it has come to shunning the whole place."""
        planning_scene, size = self.start.planning_scene, self.start.walker.build.size
        self.hits.append(hit)
        if any(mover.name == hit.obstacle for mover in planning_scene.world.movers):
            self.lessons.wariness += WARIER * size
            return False
        index = min(int(np.searchsorted(prints.lands, hit.time / planning_scene.interval)), len(prints) - 1)
        near = np.arange(max(index - 2, 0), index + 1)
        near = near[np.argsort(length(prints.points[near] - hit.where))]
        self.lessons.hurried += [hit.where] * isinstance(hit, JointStrain)
        self.lessons.struck += [hit.where] * (hit.obstacle is not None and hit.joint not in SOLES)
        self.lessons.footprints += list(prints.points[near[near >= STARTING][: 1 if 0 < hit.joint < UPPER_BODY else 2]])
        if self._failures(hit) % FAILURES or length(hit.where - self.start.initial_stance.place) < size:
            return False
        self.places.append(prints.points[index - 1 : index + 1].mean(axis=0))
        return True


def _lingerers(start: WalkStart) -> dict[str, float]:
    """Movers that stay about where they are, such as someone who stands and breathes."""
    found = {}
    for mover in start.planning_scene.world.movers:
        boxes = np.array([state.bounds for state in mover.states if state])
        if len(boxes) == len(mover.states) and np.ptp(boxes, axis=0).max() < LINGERS * start.walker.build.size:
            found[mover.name] = 0.0
    return found


def _in_the_way(name: str, where: Floats) -> PlanError:
    advice = "Have it stay out of the way for longer, start at another frame, or exclude it from the obstacles"
    return PlanError("no_route", f"'{name}' moves into the way. {advice}.", where)


def _missed(fall: MissingGround) -> PlatformMissed:
    return PlatformMissed(
        "no_route",
        f"The way leads over {fall.struck}, which moves, and {fall.time:.1f} s after the start it would not be under "
        "the character's feet. Have it stand still for longer, or start at another frame.",
        fall.where,
    )


def _refusal(hit: Collision) -> PlanError:
    advice = "Clear the way, or exclude that object from the obstacles" if hit.obstacle else "Give it more room there"
    if isinstance(hit, JointStrain):
        advice = "Lower the speed, or choose a goal with evener ground on the way"
    text = f"Found no way there: {hit.time:.1f} s after the start {hit.in_words}. {advice}."
    return PlanError("no_route", text, hit.where)
