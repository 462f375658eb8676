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


def plan_move(query: MoveQuery, world: World, progress: Progress) -> RigidMotion:
    """Verified keys, one for each of the world's intervals."""
    progress.enter("Finding a way", 0.2)
    rng = np.random.default_rng(query.seed)
    timing, hit = _first_way(
        (_Timing.of(problem, world, progress) for problem in stages(query, world.static, progress)), rng
    )
    problem, first = timing.problem, hit
    for seconds in DETOURS:
        if isinstance(hit, RigidMotion):
            return hit
        with unless_refused():
            world = _barred(problem, world, hit, seconds)
            height_field = terrain_of(query, world.static, progress) if problem.space.is_draped else None
            hit = timing.best(RigidProblem.of(query, world.static, height_field), rng, BRIEF, 2)
    if isinstance(hit, RigidMotion) or isinstance(hit := timing.best(problem, rng, LONG), RigidMotion):
        return hit
    assert isinstance(first, MoverHit)
    raise PlanError(
        "no_route",
        f"'{first.name}' meets '{query.name}' {first.key * world.interval:.1f} s after the start, and neither waiting "
        f"nor going round avoids it. Start at another frame, {EXCLUDE}.",
        first.where,
    )


def _first_way(timings: Iterator["_Timing"], rng: np.random.Generator) -> tuple["_Timing", RigidMotion | MoverHit]:
    """On any of the stages, with the widest margin for which there is one."""
    # Each stage is made once, when the first attempt comes to it.
    for number, own in enumerate(tee(timings, len(ATTEMPTS))):
        for timing in own:
            if (result := timing.attempt(number, timing.problem, rng, BRIEF)) is not None:
                return timing, result
    raise no_route(timing.problem, rng, timing.dynamic_obstacles.progress)


def _barred(problem: RigidProblem, world: World, hit: MoverHit, seconds: float) -> World:
    """With a mover standing wherever it is about the time of a meeting, unless that is on the start or the goal."""
    mover = next(mover for mover in world.movers if mover.name == hit.name)
    keys = np.unique(np.clip(hit.key + np.linspace(-1, 1, 25) * seconds / world.interval, 0, mover.last_change).round())
    barred: list[Obstacle] = []
    for state in filter(None, (mover.states[int(key)] for key in keys)):
        if not barred or np.abs(state.bounds - barred[-1].bounds).max() > 0.2 * np.ptp(state.bounds, axis=0).min():
            space = replace(problem.space, scenery=Scenery([state]).tree)
            if space.is_valid(problem.start) and any(map(space.is_valid, problem.goals)):
                barred.append(state)
    return world.frozen(barred)


@dataclass(frozen=True, eq=False)
class _Timing:
    problem: RigidProblem  # without the movers that are taken as standing
    dynamic_obstacles: DynamicObstacles

    @classmethod
    def of(cls, problem: RigidProblem, world: World, progress: Progress) -> "_Timing":
        if (
            np.abs(problem.space.embed(problem.goals - problem.start)).max(axis=1) < 0.1 * problem.space.fit.min_step
        ).any():
            raise PlanError(
                "bad_input", f"'{problem.move.name}' is at its goal already. Move the goal.", problem.move.goal
            )
        problem.refuse_if_enclosed()
        return cls(problem, DynamicObstacles(world, problem.space, progress))

    def best(
        self, problem: RigidProblem, rng: np.random.Generator, patience: float, tries: int = 4
    ) -> RigidMotion | MoverHit:
        """With the widest margin for which there is a way."""
        for number in range(tries):
            if (result := self.attempt(number, problem, rng, patience)) is not None:
                return result
        raise no_route(self.problem, rng, self.dynamic_obstacles.progress)

    def attempt(
        self, number: int, problem: RigidProblem, rng: np.random.Generator, patience: float
    ) -> RigidMotion | MoverHit | None:
        """One of `ATTEMPTS`. The `stage` that is searched may have more obstacles than the one that is checked."""
        progress, paths = self.dynamic_obstacles.progress, []
        progress.enter("Finding a way" if number == 0 else "Finding a tighter way", 0.2 + 0.15 * number)
        with unless_refused():
            paths = RigidPathPlanner(problem, *ATTEMPTS[number], rng, progress).paths()
        progress.enter("Timing and checking", 0.3)
        return next(filter(None, (self._keyed(path, patience) for path in self._set_down(paths))), None)

    def _set_down(self, paths: list[list[Floats]]) -> Iterator[list[Floats]]:
        if not self.problem.space.is_draped:
            yield from paths
            return
        for path, (blur, lift) in product(paths, RIDES):
            if found := settled(self.problem, path, blur, lift, self.dynamic_obstacles.progress):
                yield found

    def _keyed(self, path: list[Floats], patience: float) -> RigidMotion | MoverHit | None:
        """None if it hits something that stands still."""
        query, interval, messages = self.problem.move, self.dynamic_obstacles.world.interval, list[str]()
        segments = [PathSegment(query, self.problem.space, rows, interval) for rows in path]
        rows = self._on_time(segments) if query.steps else self._in_turn(segments, patience)
        if isinstance(rows, MoverHit):
            return rows
        plain, hit = self.problem.space.frames(rows), None
        trials = [(query, bank) for bank in (BANKS if query.bank else BANKS[-1:])] + [
            (replace(query, face_ahead=False), 0.0)
        ]
        for style, bank in trials if query.motion == DRONE else trials[-1:]:
            frames = (
                attitude.flown(style, plain, interval, bank, self.problem.space.fit) if query.motion == DRONE else plain
            )
            if self._is_clear(frames) and (hit := self.dynamic_obstacles.first_hit(frames)) is None:
                messages += [LESS_BANK.format(query.name)] * (query.motion == DRONE and query.bank and bank < 1)
                tilt = query.frame[:, :3] @ self.problem.space.fit.base[0].T
                return RigidMotion(frames, rows, tilt, droops(self.problem, frames, interval), tuple(messages))
        return hit

    def _pause(self, before: Floats, segment: PathSegment) -> int:
        """Keys for which a car stands to turn its wheels. Some of that is done as it stops and starts."""
        if self.problem.move.motion != CAR:
            return 0
        swing = abs(segment.rows[0, 6] - before[6]) * self.problem.move.radius / 2
        return round(0.4 * swing * LOCK_TO_LOCK / segment.interval)

    def _in_turn(self, segments: list[PathSegment], patience: float) -> Floats | MoverHit:
        rows = segments[0].rows[:1]
        for segment in segments:
            rows = np.pad(rows, ((0, self._pause(rows[-1], segment)), (0, 0)), "edge")
            arc_lengths = self.dynamic_obstacles.schedule(segment, len(rows) - 1, patience)
            if isinstance(arc_lengths, MoverHit):
                return arc_lengths
            rows = np.vstack([rows, segment.at(arc_lengths[1:])])
        return rows

    def _on_time(self, segments: list[PathSegment]) -> Floats:
        query = self.problem.move
        assert query.steps
        pauses = [0, *(self._pause(before.rows[-1], segment) for before, segment in pairwise(segments))]
        least = np.array([len(segment.timed(0, segment.arc_lengths[-1])) - 1 for segment in segments])
        if query.steps < least.sum() + sum(pauses):
            text = f"Within its limits '{query.name}' takes at least {least.sum() + sum(pauses)} frames, and there are "
            raise PlanError("out_of_reach", f"{text}{query.steps}. Arrive later, or raise its speed and acceleration.")
        keys = np.diff(np.rint(least.cumsum(dtype=float) * (query.steps - sum(pauses)) / least.sum()), prepend=0)
        rows = segments[0].rows[:1]
        for segment, pause, slowing in zip(segments, pauses, keys / least, strict=True):
            rows = np.vstack(
                [
                    np.pad(rows, ((0, pause), (0, 0)), "edge"),
                    segment.at(segment.timed(0, segment.arc_lengths[-1], slowing)[1:]),
                ]
            )
        return rows

    def _is_clear(self, frames: Floats) -> bool:
        """From each key to the next. A shape that was shrunk for being sunk in at an end must make up for that."""
        space, region = self.problem.space.loosened(0.2), self.problem.scenery.region
        if (
            region is not None
            and (np.abs(frames[..., 3] - region.mean(axis=0)) + space.fit.reach > np.ptp(region, axis=0) / 2).any()
        ):
            return False  # nothing is known of the scenery out there
        eased = rotations.frame(frames[..., :3], frames[..., 3] + space.fit.min_step * rotations.Z)  # for a flat shape
        if space.is_draped and not _follows(space.against_ground(STRIDE * space.fit.reach), eased):
            return False
        return _follows(space.keeping(self.problem.space.fit.margin - space.fit.min_step).undraped(), frames)


def _follows(space: RigidSpace, frames: Floats) -> bool:
    turns, line = rotations.to_vector(frames[1:, :, :3] @ rotations.transposed(frames[:-1, :, :3])), np.zeros((2, 6))
    for key, turn in enumerate(turns):
        space.fit.base[0], line[:, :3], line[1, 3:] = frames[key, :, :3], frames[key : key + 2, :, 3], turn
        if not space.is_clear(line):
            return False
    return True
