"""Move an object: find a way, time it among what moves, and verify the keys."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product, tee

import numpy as np

from ..arrays import Floats
from ..errors import PlanError, unless_refused
from ..geometry import rotations
from ..geometry.world import Obstacle, Scenery, World
from ..progress import Progress
from . import attitude
from .car import LOCK_TO_LOCK
from .choices import CAR, DRONE
from .diagnosis import no_route
from .move_query import MoveQuery
from .path_planner import RigidPathPlanner
from .problem import EXCLUDE, RigidProblem, stages, terrain_of
from .settling import settled
from .space import RigidSpace
from .suspension import droops
from .time_scaling import PathSegment
from .traffic import DynamicObstacles, MoverHit

ATTEMPTS = ((1.0, 1500), (0.4, 3000), (0.1, 5000), (0.0, 9000))  # the share of the margin that it likes, and samples
BRIEF, LONG = 4.0, 60.0  # seconds for which it waits before it tries a way round, and after that
DETOURS = (0.4, 1.5, 4.0, 12.0)  # seconds round a meeting, for which the mover's way is taken as blocked
# The poses over which the ground's bumps are smoothed, and the share of its reach by which it is lifted off them.
RIDES = ((12, 0.0), (12, 0.002), (4, 0.002))
STRIDE = 0.005  # of its reach, between the poses that are checked against such ground
BANKS = (1.0, 0.5, 0.0)
LESS_BANK = "'{}' banks less than it would, since there is no room for that."


@dataclass(frozen=True, eq=False)
class RigidMotion:
    frames: Floats  # (keys, 3, 4) of the pivot. Between keys they go as `rotations.between` has it
    rows: Floats  # as a `PathSegment` has them
    tilt: Floats  # the rotation by which uneven ground has turned it at the start
    droops: Floats  # (keys, wheels) metres by which each hangs lower than at the start
    messages: tuple[str, ...]


def plan_move(move: MoveQuery, world: World, progress: Progress) -> RigidMotion:
    """Verified keys, one for each of the world's intervals."""
    progress.enter("Finding a way", 0.2)
    rng = np.random.default_rng(move.seed)
    timing, met = _first_way(
        (_Timing.of(stage, world, progress) for stage in stages(move, world.static, progress)), rng
    )
    stage, first = timing.stage, met
    for seconds in DETOURS:
        if isinstance(met, RigidMotion):
            return met
        with unless_refused():
            world = _barred(stage, world, met, seconds)
            terrain = terrain_of(move, world.static, progress) if stage.space.is_draped else None
            met = timing.best(RigidProblem.of(move, world.static, terrain), rng, BRIEF, 2)
    if isinstance(met, RigidMotion) or isinstance(met := timing.best(stage, rng, LONG), RigidMotion):
        return met
    assert isinstance(first, MoverHit)
    raise PlanError(
        "no_route",
        f"'{first.name}' meets '{move.name}' {first.key * world.interval:.1f} s after the start, and neither waiting "
        f"nor going round avoids it. Start at another frame, {EXCLUDE}.",
        first.where,
    )


def _first_way(timings: Iterator["_Timing"], rng: np.random.Generator) -> tuple["_Timing", RigidMotion | MoverHit]:
    """On any of the stages, with the widest margin for which there is one."""
    # Each stage is made once, when the first attempt comes to it.
    for number, own in enumerate(tee(timings, len(ATTEMPTS))):
        for timing in own:
            if (result := timing.attempt(number, timing.stage, rng, BRIEF)) is not None:
                return timing, result
    raise no_route(timing.stage, rng, timing.traffic.progress)


def _barred(stage: RigidProblem, world: World, met: MoverHit, seconds: float) -> World:
    """With a mover standing wherever it is about the time of a meeting, unless that is on the start or the goal."""
    mover = next(mover for mover in world.movers if mover.name == met.name)
    keys = np.unique(np.clip(met.key + np.linspace(-1, 1, 25) * seconds / world.interval, 0, mover.last_change).round())
    barred: list[Obstacle] = []
    for state in filter(None, (mover.states[int(key)] for key in keys)):
        if not barred or np.abs(state.bounds - barred[-1].bounds).max() > 0.2 * np.ptp(state.bounds, axis=0).min():
            space = replace(stage.space, scenery=Scenery([state]).tree)
            if space.is_valid(stage.start) and any(map(space.is_valid, stage.goals)):
                barred.append(state)
    return world.frozen(barred)


@dataclass(frozen=True, eq=False)
class _Timing:
    stage: RigidProblem  # without the movers that are taken as standing
    traffic: DynamicObstacles

    @classmethod
    def of(cls, stage: RigidProblem, world: World, progress: Progress) -> "_Timing":
        if (np.abs(stage.space.embed(stage.goals - stage.start)).max(axis=1) < 0.1 * stage.space.fit.finest).any():
            raise PlanError("bad_input", f"'{stage.move.name}' is at its goal already. Move the goal.", stage.move.goal)
        stage.refuse_if_enclosed()
        return cls(stage, DynamicObstacles(world, stage.space, progress))

    def best(
        self, stage: RigidProblem, rng: np.random.Generator, patience: float, tries: int = 4
    ) -> RigidMotion | MoverHit:
        """With the widest margin for which there is a way."""
        for number in range(tries):
            if (result := self.attempt(number, stage, rng, patience)) is not None:
                return result
        raise no_route(self.stage, rng, self.traffic.progress)

    def attempt(
        self, number: int, stage: RigidProblem, rng: np.random.Generator, patience: float
    ) -> RigidMotion | MoverHit | None:
        """One of `ATTEMPTS`. The `stage` that is searched may have more obstacles than the one that is checked."""
        progress, ways = self.traffic.progress, []
        progress.enter("Finding a way" if number == 0 else "Finding a tighter way", 0.2 + 0.15 * number)
        with unless_refused():
            ways = RigidPathPlanner(stage, *ATTEMPTS[number], rng, progress).ways()
        progress.enter("Timing and checking", 0.3)
        return next(filter(None, (self._keyed(way, patience) for way in self._set_down(ways))), None)

    def _set_down(self, ways: list[list[Floats]]) -> Iterator[list[Floats]]:
        if not self.stage.space.is_draped:
            yield from ways
            return
        for way, (blur, lift) in product(ways, RIDES):
            if found := settled(self.stage, way, blur, lift, self.traffic.progress):
                yield found

    def _keyed(self, way: list[Floats], patience: float) -> RigidMotion | MoverHit | None:
        """None if it hits something that stands still."""
        move, interval, messages = self.stage.move, self.traffic.world.interval, list[str]()
        legs = [PathSegment(move, self.stage.space, rows, interval) for rows in way]
        rows = self._on_time(legs) if move.steps else self._in_turn(legs, patience)
        if isinstance(rows, MoverHit):
            return rows
        plain, met = self.stage.space.frames(rows), None
        trials = [(move, bank) for bank in (BANKS if move.bank else BANKS[-1:])] + [
            (replace(move, face_ahead=False), 0.0)
        ]
        for style, bank in trials if move.motion == DRONE else trials[-1:]:
            frames = (
                attitude.flown(style, plain, interval, bank, self.stage.space.fit) if move.motion == DRONE else plain
            )
            if self._is_clear(frames) and (met := self.traffic.meeting(frames)) is None:
                messages += [LESS_BANK.format(move.name)] * (move.motion == DRONE and move.bank and bank < 1)
                tilt = move.frame[:, :3] @ self.stage.space.fit.base[0].T
                return RigidMotion(frames, rows, tilt, droops(self.stage, frames, interval), tuple(messages))
        return met

    def _pause(self, before: Floats, leg: PathSegment) -> int:
        """Keys for which a car stands to turn its wheels. Some of that is done as it stops and starts."""
        if self.stage.move.motion != CAR:
            return 0
        swing = abs(leg.rows[0, 6] - before[6]) * self.stage.move.radius / 2
        return round(0.4 * swing * LOCK_TO_LOCK / leg.interval)

    def _in_turn(self, legs: list[PathSegment], patience: float) -> Floats | MoverHit:
        rows = legs[0].rows[:1]
        for leg in legs:
            rows = np.pad(rows, ((0, self._pause(rows[-1], leg)), (0, 0)), "edge")
            marks = self.traffic.passage(leg, len(rows) - 1, patience)
            if isinstance(marks, MoverHit):
                return marks
            rows = np.vstack([rows, leg.at(marks[1:])])
        return rows

    def _on_time(self, legs: list[PathSegment]) -> Floats:
        move = self.stage.move
        assert move.steps
        pauses = [0, *(self._pause(before.rows[-1], leg) for before, leg in pairwise(legs))]
        least = np.array([len(leg.paced(0, leg.marks[-1])) - 1 for leg in legs])
        if move.steps < least.sum() + sum(pauses):
            text = f"Within its limits '{move.name}' takes at least {least.sum() + sum(pauses)} frames, and there are "
            raise PlanError("out_of_reach", f"{text}{move.steps}. Arrive later, or raise its speed and acceleration.")
        keys = np.diff(np.rint(least.cumsum(dtype=float) * (move.steps - sum(pauses)) / least.sum()), prepend=0)
        rows = legs[0].rows[:1]
        for leg, pause, slowing in zip(legs, pauses, keys / least, strict=True):
            rows = np.vstack(
                [np.pad(rows, ((0, pause), (0, 0)), "edge"), leg.at(leg.paced(0, leg.marks[-1], slowing)[1:])]
            )
        return rows

    def _is_clear(self, frames: Floats) -> bool:
        """From each key to the next. A shape that was shrunk for being sunk in at an end must make up for that."""
        space, region = self.stage.space.loosened(0.2), self.stage.scenery.region
        if (
            region is not None
            and (np.abs(frames[..., 3] - region.mean(axis=0)) + space.fit.reach > np.ptp(region, axis=0) / 2).any()
        ):
            return False  # nothing is known of the scenery out there
        eased = rotations.frame(frames[..., :3], frames[..., 3] + space.fit.finest * rotations.Z)  # for a flat shape
        if space.is_draped and not _follows(space.against_ground(STRIDE * space.fit.reach), eased):
            return False
        return _follows(space.keeping(self.stage.space.fit.margin - space.fit.finest).undraped(), frames)


def _follows(space: RigidSpace, frames: Floats) -> bool:
    turns, line = rotations.to_vector(frames[1:, :, :3] @ rotations.transposed(frames[:-1, :, :3])), np.zeros((2, 6))
    for key, turn in enumerate(turns):
        space.fit.base[0], line[:, :3], line[1, 3:] = frames[key, :, :3], frames[key : key + 2, :, 3], turn
        if not space.is_clear(line):
            return False
    return True
