"""Turn a route into timed footprints, either at a given speed or so as to arrive on a given key."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.style import FASTEST
from ..errors import PlanError
from ..geometry.world import Mover, Scenery, World, overlap
from ..geometry.yaws import ahead_of, left_of, wrapped
from ..navigation.route import Route
from ..progress import Progress
from .beam import STANDING, STEPPING, Beam
from .destinations import stance_faults
from .ending import FinalStances, WalkEnding
from .footholds import FIRM
from .footprint_search import FootprintSearch, SearchStuck, WalkPenalties
from .footprints import INITIAL_FOOTPRINTS, LEAD_TIME, Footprints
from .heuristic import FACING_ANGLES, FACING_COUNT, RouteHeuristic, make_heuristic
from .initial_stance import InitialStance
from .step_clearance import MovingObstacles
from .walker import SIDE_SIGNS, STROLLING_SPEED, Walker

NARROW_BEAM = 16  # states in the beam of the first search (tuned)
WIDE_BEAM = 64  # states in the beam of the second search, if the first gets stuck (tuned)
NO_TURN_DISTANCE = 1.3  # metres in an adult within which the walker may keep its facing (tuned)
NEEDLESS_TURN_COST = 1.5  # energy per radian of ending turned after so short a way; a step takes 2 (tuned)
MOVER_CLEARANCE = 0.36  # metres in an adult between a mover and the body's middle (tuned)
MAX_RETIMING = 0.1  # share by which the steps' times may be stretched to arrive on a key (tuned)
STIRRING_LEAD_TIME = 0.05  # seconds in an adult in place of `LEAD_TIME`, for a body that is moving already (tuned)
STANCE_SHARES = 1.0, 0.45  # shares of the ending's stagger and width that are tried in turn (tuned)
SQUARE_COST = 4.0  # energy of ending with the feet side by side where a stagger has room; a step takes 2 (tuned)
ARRIVED_DISTANCE = 0.03  # metres in an adult from the goal within which no step is taken (tuned)
ARRIVED_ANGLE = np.radians(6)  # radians from the goal's facing within which no step is taken (tuned)


@dataclass(frozen=True, eq=False)
class FootprintPlanner:
    """The planner of timed footprints along one route, which sets up and runs the beam search."""

    scenery: Scenery
    world: World
    walker: Walker
    initial_stance: InitialStance
    route: Route
    facing: float  # the yaw at the end in radians, or NaN for whichever is natural
    ending: WalkEnding
    penalties: WalkPenalties
    progress: Progress

    def at_speed(self, speed: float, delay: float = 0.0) -> Footprints:
        """Return the footprints for a speed in m/s, setting out after `delay` seconds. May raise `SearchStuck`."""
        walker = self.walker
        initial_stance = self.initial_stance
        tree = self.scenery.tree
        if self._has_arrived:
            return initial_stance.followed_by(*(np.empty((0, *shape)) for shape in ((), (3,), (), (3,), (), ())))
        runs = walker.runs_at(max(speed, initial_stance.speed))
        heuristic = make_heuristic(tree, walker, self.route, speed, runs, initial_stance.speed, self._goal_yaws)
        search = FootprintSearch(
            tree,
            self._moving_obstacles,
            walker,
            heuristic,
            self._final_stances,
            self.penalties,
            NARROW_BEAM,
            self._mover_clearance,
        )
        try:
            states = search.search(self._initial_beam(heuristic, delay), self.progress)
        except SearchStuck as stuck:
            if stuck.by_movers:
                raise
            search = replace(search, width=WIDE_BEAM, goals=self._with_square(search.goals))
            states = search.search(self._initial_beam(heuristic, delay), self.progress)
        states = states.select(np.arange(1, len(states.side)))  # the first state is the initial stance
        least = 2 * np.arange(1, len(states.side) + 1)  # a step takes two keys or more
        lands = least + np.maximum.accumulate(np.maximum(np.rint(states.time / self.world.interval) - least, 0))
        footprints = initial_stance.followed_by(
            states.side, states.feet[:, 0], states.foot_yaws[:, 0], states.normal, lands, 0 * lands - 1
        )
        return self.ending.without_needless_step(walker, footprints)

    def in_time(self, keys: int, speed: float | None) -> tuple[Footprints, float]:
        """Return footprints for a walk that ends on key `keys`, and their speed. May raise `SearchStuck`.

        If `speed` is given, spare time is spent waiting at the start. Otherwise the speed is searched for. A walk that
        cannot arrive in time is refused.
        """
        walker = self.walker
        interval = self.world.interval
        landing = keys - self.ending.settling_keys(walker, interval)
        slowest, fastest = (
            (speed, speed) if speed else (STROLLING_SPEED * walker.time_scale, FASTEST * walker.time_scale)
        )
        tried = float(np.clip(walker.speed, slowest, fastest))
        is_chosen = bool(speed) or walker.manner.tempo != 1  # so it is kept if retiming can make up the rest
        for remaining in range(5, -1, -1):
            footprints = self.at_speed(tried)
            if len(footprints) == INITIAL_FOOTPRINTS:
                return footprints, tried
            ratio = max(landing, 1) / footprints.lands[-1]
            is_close = abs(ratio - 1) < (MAX_RETIMING if remaining < 4 or is_chosen else 0.4 * MAX_RETIMING)
            if is_close or not remaining or (tried <= slowest if ratio > 1 else tried >= fastest):
                break
            tried = float(np.clip(tried / ratio**1.35, slowest, fastest))
        if ratio < 1 - MAX_RETIMING:
            least = int(np.ceil(footprints.lands[-1] * (1 - MAX_RETIMING))) + keys - landing
            pace = f"at {speed:.2f} m/s" if speed else "even at a run"
            raise PlanError(
                "out_of_reach",
                f"The way is {self.route.length:.1f} m long and takes about {least} frames {pace}, "
                f"and there are {keys}. Arrive later, or start earlier.",
                self.route.points[-1],
            )
        if ratio > 1 + MAX_RETIMING and self.initial_stance.swinging is None:
            footprints = self.at_speed(tried, (landing - footprints.lands[-1]) * interval)
        # A walker that is already moving cannot wait first, so it stands at the end.
        if landing > (1 + 2 * MAX_RETIMING) * footprints.lands[-1]:
            return footprints, tried
        return replace(
            footprints, lands=np.rint(footprints.lands * float(landing) / footprints.lands[-1]).astype(int)
        ), tried

    @cached_property
    def _has_arrived(self) -> bool:
        """Whether the character already stands at the goal, and faces the right way."""
        is_turned = abs(wrapped(self.facing - self.initial_stance.yaw)) > ARRIVED_ANGLE
        return (
            self.route.length < ARRIVED_DISTANCE * self.walker.measures.size
            and not is_turned
            and self.initial_stance.swinging is None
        )

    @cached_property
    def _goal_yaws(self) -> Floats:
        """The yaws in which the walk may end: the natural ones that fit at the goal, or else any that fit."""
        if not np.isnan(self.facing):
            return np.array([self.facing])
        natural = [self.route.yaws[-1]]
        if self.route.length < NO_TURN_DISTANCE * self.walker.measures.size:
            natural.append(self.initial_stance.yaw)
        for yaws in (np.array(natural), FACING_ANGLES):
            faults = stance_faults(self.scenery, self.walker, np.tile(self.route.points[-1], (len(yaws), 1)), yaws)[0]
            if (faults == FIRM).any():
                break
        return yaws[faults == FIRM]

    @cached_property
    def _final_stances(self) -> FinalStances:
        """The ending's stances that have room at the goal. Failing those, they are less open, and at last square."""
        for share in STANCE_SHARES:
            stances = self.ending.scaled(share).stances(self.walker, self._goal_yaws)
            points = np.tile(self.route.points[-1], (len(stances.yaws), 1))
            if (fits := stance_faults(self.scenery, self.walker, points, stances.yaws, stances)[0] == FIRM).any():
                stances = FinalStances(*(column[fits] for column in stances))
                break
        else:
            stances = WalkEnding().stances(self.walker, self._goal_yaws)
        if self.route.length > NO_TURN_DISTANCE * self.walker.measures.size:
            return stances
        turns = np.abs(wrapped(stances.yaws - self.initial_stance.yaw))
        return stances._replace(costs=stances.costs + NEEDLESS_TURN_COST * (turns - turns.min(initial=np.pi)))

    def _with_square(self, stances: FinalStances) -> FinalStances:
        """Return some stances together with the square ones, which cost more."""
        if not stances.leads.any():
            return stances
        square = WalkEnding().stances(self.walker, self._goal_yaws)
        square = square._replace(costs=square.costs + SQUARE_COST)
        return FinalStances(*map(np.concatenate, zip(stances, square, strict=True)))

    @cached_property
    def _moving_obstacles(self) -> MovingObstacles:
        """The movers that ever come near the route."""
        margin = np.array([-1, 1])[:, None] * (2.0, 2.0, 2.2) * self.walker.measures.size
        boxes = self.route.points[::4, None] + margin

        def is_near(mover: Mover) -> bool:
            return any(overlap(boxes, state.bounds).any() for state in mover.states[::3] if state)

        return MovingObstacles(replace(self.world, movers=tuple(filter(is_near, self.world.movers))))

    @cached_property
    def _mover_clearance(self) -> float:
        """The metres to keep from movers, which are fewer if the walker starts closer than it would choose to pass."""
        volume = self.walker.measures.volume
        wanted = (
            max(MOVER_CLEARANCE * volume.size, volume.half_width + 0.1 * volume.size)
            + self.penalties.extra_mover_clearance
        )
        places = self.initial_stance.position + np.outer(np.linspace(0.15, 0.9, 4) * volume.height, (0, 0, 1))
        return float(
            min(wanted, self._moving_obstacles.distances(places, np.zeros(4), 2 * wanted).min() - 0.1 * volume.size)
        )

    def _initial_beam(self, heuristic: RouteHeuristic, delay: float) -> Beam:
        """Return the start states. Either foot may be the one that stays, unless one is in the air."""
        initial_stance = self.initial_stance
        measures = self.walker.measures
        time_scale = self.walker.time_scale
        sides = np.arange(2) if initial_stance.swinging is None else np.array([1 - initial_stance.swinging])
        pairs = np.column_stack([sides, 1 - sides])
        zeros = np.zeros(len(sides), int)
        time = (
            delay
            + (STIRRING_LEAD_TIME if initial_stance.is_stirring(time_scale) else LEAD_TIME / self.walker.hurry)
            * time_scale
        )
        yaws = np.full(len(sides), initial_stance.yaw)
        aside = min(
            0.5 * abs((initial_stance.points[0] - initial_stance.points[1]) @ left_of(initial_stance.yaw)),
            measures.ankle_offsets[1],
        )
        positions = initial_stance.points[sides] - np.outer(SIDE_SIGNS[sides], aside * left_of(initial_stance.yaw))
        ahead = (positions - self.route.points[0]) @ ahead_of(self.route.yaws[0])
        if initial_stance.swinging is not None:  # the further the foot has come, the sooner it lands
            stride = initial_stance.points[initial_stance.swinging] - initial_stance.points[sides[0]]
            passed = stride @ ahead_of(initial_stance.yaw) / heuristic.step_lengths[0]
            time = -heuristic.step_times[0] * float(np.clip(0.45 + 0.25 * passed, 0.15, 0.6))
        facing = round(float(wrapped(initial_stance.yaw - self.route.yaws[0])) / FACING_ANGLES[1]) % FACING_COUNT
        return Beam(
            parent=zeros - 1,
            side=sides,
            route_index=np.rint(ahead / heuristic.spacing).clip(0, len(heuristic.step_counts) - 1).astype(int),
            lane=zeros,
            facing=zeros + facing,
            goal=-np.ones((len(sides), 2), int),
            position=positions,
            yaw=yaws,
            feet=initial_stance.points[pairs],
            foot_yaws=initial_stance.yaws[pairs],
            normal=initial_stance.normals[sides],
            step_ratio=zeros + min(0.5 + initial_stance.speed / self.walker.speed, 1.0),
            status=zeros + (STANDING if initial_stance.swinging is None else STEPPING),
            time=zeros + time,
            energy=zeros + 0.0,
            remaining=zeros + 2 + heuristic.remaining[0, facing],
        )
