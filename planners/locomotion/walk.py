"""Plan a walk: find the way, search for footprints, make the body, and verify. What fails is shunned and tried again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.stance import SOLES
from ..errors import PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.world import World
from ..manipulation.situation import Situation
from ..motion.verify import Collision
from ..navigation.barriers import describe
from ..navigation.graph import Terrain
from ..navigation.route import Route, smooth_route
from ..navigation.way import BeyondRegion, find_way
from ..progress import Progress
from .destinations import Destination, stop_at
from .footprints import STARTING, Footprints
from .given import Given, ImpossibleSteps, set_down
from .performance import Start, Walk, begin, perform
from .steering import Steering
from .stepping import Lessons, Stuck
from .style import Style

ATTEMPTS = 10
SAME_PLACE, FAILURES = 0.7, 3  # so many collisions within so many of an adult's metres make it go another way
WARIER = 0.08  # metres in an adult that are added to the berth of movers each time that one hits
LINGERS = 0.5  # metres in an adult: a mover that goes no further than this is walked round like furniture


@dataclass(frozen=True, eq=False)
class Wish:
    """Where to walk, or on which footprints, and how."""

    goal: Destination | Given
    via: Sequence[tuple[Floats, str]] = ()  # points, with their names if they must not be missed
    speed: float | None = None
    keys: int | None = None  # after which it has arrived
    style: Style = field(default_factory=Style)
    seed: int = 0
    bends_toes: bool = True


def plan_walk(situation: Situation, wish: Wish, progress: Progress) -> Walk:
    """A verified walk. It sets out from the start pose at once, or if that collides, relaxes first."""
    progress.enter("Finding the start", 0.1)
    start = begin(situation, wish.style, wish.seed, wish.bends_toes, progress)
    if not isinstance(wish.goal, Given):
        return _Journey(start, wish, wish.goal, progress).run()
    scenery, speed = start.situation.world.static, wish.speed or start.walker.speed
    prints, speed = set_down(scenery, start.walker, start.outset, wish.goal, speed, situation.interval)
    result = perform(start, prints, speed, None, True, progress)
    if isinstance(result, Walk):
        return result
    if len(prints) == STARTING:
        raise _refusal(result)
    index = min(int(np.searchsorted(prints.lands, result.time / situation.interval)), len(prints) - 1)
    raise ImpossibleSteps(prints, {max(index, STARTING): f"on the way to it the {result.part} hits {result.struck}"})


@dataclass(eq=False)
class _Journey:
    """The attempts at one walk, and what they have found to be impassable."""

    start: Start
    wish: Wish
    goal: Destination
    progress: Progress
    places: list[Floats] = field(default_factory=list)
    lessons: Lessons = field(default_factory=Lessons)
    hits: list[Collision] = field(default_factory=list)

    def run(self) -> Walk:
        ground, refusal, route = _with_lingerers(self.start), None, None
        for _ in range(ATTEMPTS):
            terrain = Terrain(ground.static, self.start.walker.build.bulk)
            try:
                route, facing = (route, facing) if route else self._route(terrain)
            except PlanError as error:
                raise (
                    refusal
                    if refusal and error.status != "cancelled" and not isinstance(error, BeyondRegion)
                    else error
                ) from None
            prints, speed = self._footprints(terrain, route, facing)
            if isinstance(prints, Stuck):
                ground, error = self._stuck(ground, terrain, route, prints)
                refusal, route = refusal or error, None
                continue
            keys = None if self.wish.keys is None else self.wish.keys - self.start.prelude
            result = perform(self.start, prints, speed, keys, self._failures(self.hits[-1:]) > 1, self.progress)
            if isinstance(result, Walk):
                return result
            if self.start.may_relax(result):
                self.start, route = self.start.relaxed(self.wish.seed, self.progress), None
            elif self._learn(prints, result):
                refusal, route = refusal or _refusal(result), None
        raise refusal or _refusal(self.hits[-1])

    def _route(self, terrain: Terrain) -> tuple[Route, float]:
        scenery, walker, outset = terrain.scenery, self.start.walker, self.start.outset
        stops = [
            *(stop_at(scenery, walker.build.size, *point) for point in self.wish.via),
            self.goal.stop(scenery, walker),
        ]
        way = find_way(
            terrain,
            outset.place,
            stops,
            lambda graph: self.goal.spots(scenery, walker, graph),
            self.places,
            self.progress,
        )
        facing = float(way.spots.yaws[way.spot])
        return smooth_route(terrain, way, (outset.yaw, facing), self.progress), facing

    def _footprints(self, terrain: Terrain, route: Route, facing: float) -> tuple[Footprints | Stuck, float]:
        self.progress.enter("Placing the footprints", 0.5)
        start, wish = self.start, self.wish
        world, walker, speed = start.situation.world, start.walker, wish.speed or start.walker.speed
        steering = Steering(world.static, world, walker, start.outset, route, facing, self.lessons, self.progress)
        return (
            (steering.at_speed(speed), speed)
            if wish.keys is None
            else steering.in_time(wish.keys - start.prelude, wish.speed)
        )

    def _stuck(self, ground: World, terrain: Terrain, route: Route, stuck: Stuck) -> tuple[World, PlanError]:
        """Shun what stopped the footprints, and say what it was."""
        size, world = terrain.bulk.size, self.start.situation.world
        near, middle, far = route.at(np.clip(stuck.along + size * np.array([-0.1, 0.45, 1.0]), 0, route.length))[0]
        for time in (1e9, stuck.time) if world.movers else ():
            moving = world.moving_at(time)
            hits = queries.nearest(moving.tree, np.array([near, middle, far]) + 0.5 * size * Z, 0.8 * size)
            if hits.found.any():
                name = moving.name_of(hits.triangle[hits.distance.argmin()])
                advice = "Start at another frame, or exclude that object from the obstacles."
                return ground.with_still(name, [time]), PlanError(
                    "no_route", f"'{name}' moves into the way. {advice}", middle
                )
        self.places.append(middle)
        return ground, describe(terrain, near, far)

    def _failures(self, hits: list[Collision]) -> int:
        size = self.start.walker.build.size
        return sum(length((hit.where - other.where)[:2]) < SAME_PLACE * size for hit in hits for other in self.hits)

    def _learn(self, prints: Footprints, hit: Collision) -> bool:
        """Shun the footprints that led to a collision. Gives whether it has come to shunning the whole place."""
        situation, size = self.start.situation, self.start.walker.build.size
        self.hits.append(hit)
        if any(mover.name == hit.obstacle for mover in situation.world.movers):
            self.lessons.wariness += WARIER * size
            return False
        index = min(int(np.searchsorted(prints.lands, hit.time / situation.interval)), len(prints) - 1)
        near = np.arange(max(index - 2, 0), index + 1)
        near = near[np.argsort(length(prints.points[near] - hit.where))]
        self.lessons.struck += [hit.where] * (hit.obstacle is not None and hit.joint not in SOLES)
        self.lessons.footprints += list(prints.points[near[near >= STARTING][: 1 if 0 < hit.joint < UPPER_BODY else 2]])
        if is_hopeless := self._failures([hit]) % FAILURES == 0 and hit.obstacle is not None:
            self.places.append(prints.points[index - 1 : index + 1].mean(axis=0))
        return is_hopeless


def _with_lingerers(start: Start) -> World:
    """The world in which the way is sought. Someone who stands and breathes is in it."""
    world = start.situation.world
    for mover in world.movers:
        boxes = np.array([state.bounds for state in mover.states if state])
        if len(boxes) == len(mover.states) and np.ptp(boxes, axis=0).max() < LINGERS * start.walker.build.size:
            world = world.with_still(mover.name, [0.0])
    return world


def _refusal(hit: Collision) -> PlanError:
    return PlanError(
        "no_route",
        f"Found no way there: the {hit.part} would hit {hit.struck}. "
        + (
            "Clear the way, or exclude that object from the obstacles."
            if hit.obstacle
            else "Try another seed or style."
        ),
        hit.where,
    )
