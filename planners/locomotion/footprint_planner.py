"""From a route to timed footprints: at a given speed, or so as to arrive on a given key."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry.world import Mover, Scenery, World, overlap
from ..geometry.yaws import ahead_of, left_of, wrapped
from ..navigation.route import Route
from ..progress import Progress
from .beam import Beam
from .destinations import stance_faults
from .footholds import FIRM
from .footprint_search import FootprintSearch, SearchStuck, WalkPenalties
from .footprints import LEAD, STARTING, Footprints
from .gait import settling_keys
from .heuristic import FACINGS, TURNS, RouteHeuristic, make_guide
from .initial_stance import InitialStance
from .step_clearance import MovingObstacles
from .style import FASTEST
from .walker import SIGNS, Walker

NARROW, WIDE = 16, 64  # beams, tried in turn
NEARBY = 1.3  # metres in an adult within which it may get there without turning
BERTH = 0.36  # metres in an adult between a mover and the body's middle
STROLL = 0.6  # m/s in an adult; with time for less than that, it waits before it sets out
RETIMING = 0.1  # the share by which the steps' times may be stretched to arrive on a key
THERE, TURNED = 0.03, np.radians(6)  # a character that is this near to its goal takes no step


@dataclass(frozen=True, eq=False)
class FootprintPlanner:
    scenery: Scenery
    world: World
    walker: Walker
    initial_stance: InitialStance
    route: Route
    facing: float  # at the end, or not a number
    lessons: WalkPenalties
    progress: Progress

    def at_speed(self, speed: float, delay: float = 0.0) -> Footprints:
        """It sets out after some seconds. Raises `SearchStuck`, as the next does."""
        walker, initial_stance, tree = self.walker, self.initial_stance, self.scenery.tree
        if self._is_there:
            return initial_stance.before(*(np.empty((0, *shape)) for shape in ((), (3,), (), (3,), (), ())))
        guide = make_guide(
            tree,
            walker,
            self.route,
            speed,
            walker.runs_at(max(speed, initial_stance.speed)),
            initial_stance.speed,
            self._goal_yaws,
        )
        stepper = FootprintSearch(
            tree, self._traffic, walker, guide, self._goal_yaws, self.lessons, NARROW, self._berth
        )
        try:
            way = stepper.search(self._first(guide, delay), self.progress)
        except SearchStuck as stuck:
            if stuck.by_traffic:
                raise
            way = replace(stepper, width=WIDE).search(self._first(guide, delay), self.progress)
        way, least = way.only(np.arange(1, len(way.side))), 2 * np.arange(1, len(way.side))  # two keys to a step
        lands = least + np.maximum.accumulate(np.maximum(np.rint(way.time / self.world.interval) - least, 0))
        return initial_stance.before(way.side, way.feet[:, 0], way.foot_yaws[:, 0], way.normal, lands, 0 * lands - 1)

    def in_time(self, keys: int, speed: float | None) -> tuple[Footprints, float]:
        """Footprints that end on a key, and their speed. If that is given, it waits first."""
        walker, interval = self.walker, self.world.interval
        landing = keys - settling_keys(walker, interval)
        slowest, fastest = (speed, speed) if speed else (STROLL * walker.tempo, FASTEST * walker.tempo)
        tried = float(np.clip(walker.speed, slowest, fastest))
        for remaining in range(5, -1, -1):
            prints = self.at_speed(tried)
            if len(prints) == STARTING:
                return prints, tried
            ratio = max(landing, 1) / prints.lands[-1]
            is_close = abs(ratio - 1) < (RETIMING if remaining < 4 or speed else 0.4 * RETIMING)
            if is_close or not remaining or (tried <= slowest if ratio > 1 else tried >= fastest):
                break
            tried = float(np.clip(tried / ratio**1.35, slowest, fastest))
        if ratio < 1 - RETIMING:
            least = int(np.ceil(prints.lands[-1] * (1 - RETIMING))) + keys - landing
            pace = f"at {speed:.2f} m/s" if speed else "even at a run"
            raise PlanError(
                "out_of_reach",
                f"The way is {self.route.length:.1f} m long and takes about {least} frames {pace}, "
                f"and there are {keys}. Arrive later, or start earlier.",
                self.route.points[-1],
            )
        if ratio > 1 + RETIMING and self.initial_stance.swinging is None:
            prints = self.at_speed(tried, (landing - prints.lands[-1]) * interval)
        if landing > (1 + 2 * RETIMING) * prints.lands[-1]:  # under way, it cannot wait first, so it stands at the end
            return prints, tried
        return replace(prints, lands=np.rint(prints.lands * float(landing) / prints.lands[-1]).astype(int)), tried

    @cached_property
    def _is_there(self) -> bool:
        is_turned = abs(wrapped(self.facing - self.initial_stance.yaw)) > TURNED
        return (
            self.route.length < THERE * self.walker.build.size
            and not is_turned
            and self.initial_stance.swinging is None
        )

    @cached_property
    def _goal_yaws(self) -> Floats:
        """The natural facings in which it can stand there, or else any in which it can."""
        if not np.isnan(self.facing):
            return np.array([self.facing])
        natural = [
            self.route.yaws[-1],
            *[self.initial_stance.yaw] * (self.route.length < NEARBY * self.walker.build.size),
        ]
        for yaws in (np.array(natural), TURNS):
            faults = stance_faults(self.scenery, self.walker, np.tile(self.route.points[-1], (len(yaws), 1)), yaws)[0]
            if (faults == FIRM).any():
                break
        return yaws[faults == FIRM]

    @cached_property
    def _traffic(self) -> MovingObstacles:
        """Of the movers that ever come near the route."""
        margin = np.array([-1, 1])[:, None] * (2.0, 2.0, 2.2) * self.walker.build.size
        boxes = self.route.points[::4, None] + margin

        def is_near(mover: Mover) -> bool:
            return any(overlap(boxes, state.bounds).any() for state in mover.states[::3] if state)

        return MovingObstacles(replace(self.world, movers=tuple(filter(is_near, self.world.movers))))

    @cached_property
    def _berth(self) -> float:
        """It may start closer to a mover than it would choose to pass."""
        volume = self.walker.build.volume
        wanted = max(BERTH * volume.size, volume.half_width + 0.1 * volume.size) + self.lessons.wariness
        places = self.initial_stance.place + np.outer(np.linspace(0.15, 0.9, 4) * volume.height, (0, 0, 1))
        return float(min(wanted, self._traffic.distances(places, np.zeros(4), 2 * wanted).min() - 0.1 * volume.size))

    def _first(self, guide: RouteHeuristic, delay: float) -> Beam:
        """Either foot may be the one that stays, unless one is in the air."""
        initial_stance, build, tempo = self.initial_stance, self.walker.build, self.walker.tempo
        sides = np.arange(2) if initial_stance.swinging is None else np.array([1 - initial_stance.swinging])
        pairs, zeros, time = np.column_stack([sides, 1 - sides]), np.zeros(len(sides), int), delay + LEAD * tempo
        yaws = np.full(len(sides), initial_stance.yaw)
        aside = min(
            0.5 * abs((initial_stance.points[0] - initial_stance.points[1]) @ left_of(initial_stance.yaw)),
            build.widths[1],
        )
        stations = initial_stance.points[sides] - np.outer(SIGNS[sides], aside * left_of(initial_stance.yaw))
        ahead = (stations - self.route.points[0]) @ ahead_of(self.route.yaws[0])
        if initial_stance.swinging is not None:  # the further the foot has come, the sooner it lands
            passed = (
                (initial_stance.points[initial_stance.swinging] - initial_stance.points[sides[0]])
                @ ahead_of(initial_stance.yaw)
                / guide.lengths[0]
            )
            time = -guide.times[0] * float(np.clip(0.45 + 0.25 * passed, 0.15, 0.6))
        facing = round(float(wrapped(initial_stance.yaw - self.route.yaws[0])) / TURNS[1]) % FACINGS
        return Beam(
            zeros - 1,
            sides,
            np.rint(ahead / guide.grain).clip(0, len(guide.steps) - 1).astype(int),
            zeros,
            zeros + facing,
            -np.ones((len(sides), 2), int),
            stations,
            yaws,
            initial_stance.points[pairs],
            initial_stance.yaws[pairs],
            initial_stance.normals[sides],
            zeros + min(0.5 + initial_stance.speed / self.walker.speed, 1.0),
            zeros + (initial_stance.swinging is None),
            zeros + time,
            zeros + 0.0,
            zeros + 2 + guide.remaining[0, facing],
        )
