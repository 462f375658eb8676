"""Plan an object's move: find a path among the static obstacles, time it among the moving ones, and verify the keys."""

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
from .dynamic_obstacles import DynamicObstacles, MoverHit
from .move_query import MoveQuery
from .path_planner import RigidPathPlanner
from .problem import EXCLUDE_ADVICE, RigidProblem, candidate_problems, height_field_of
from .settling import settled
from .space import RigidSpace
from .suspension import wheel_drops
from .time_scaling import PathSegment

# For each attempt: the share of the preferred margin, and the samples of a search; tuned.
ATTEMPTS = ((1.0, 1500), (0.4, 3000), (0.1, 5000), (0.0, 9000))
SHORT_WAIT = 4.0  # seconds for which an object waits for a mover before it tries a detour; tuned
LONG_WAIT = 60.0  # seconds for which it waits if no detour has helped; tuned
# Seconds round a hit for which the mover's path counts as blocked, tried in turn; tuned.
DETOUR_WINDOWS = (0.4, 1.5, 4.0, 12.0)
DETOUR_ATTEMPTS = 2  # of `ATTEMPTS` that are made for each detour; tuned
FROZEN_SPACING = 0.2  # the share of its least side that a mover goes between two frozen copies; tuned
# Tried in turn on uneven ground: the poses over which bumps are smoothed, and the bounding radii by which the object is
# lifted off them; tuned.
SETTLINGS = ((12, 0.0), (12, 0.002), (4, 0.002))
GROUND_STEP = 0.005  # bounding radii between the poses that are checked against such ground; tuned
CHECK_SHARE = 0.2  # of the margins at the rest points that the final keys must keep; tuned
STANDING_STEER = 0.4  # the share of a change of steering for which a car stands; the rest is done on the move; tuned
BANK_SHARES = (1.0, 0.5, 0.0)  # of a drone's full banking, tried in turn; tuned
LESS_BANK = "'{}' banks less than it would, since there is no room for that."


@dataclass(frozen=True, eq=False)
class RigidMotion:
    """The planned and verified keys of a moved object."""

    frames: Floats  # (keys, 3, 4) of the pivot. Between keys they are interpolated as by `rotations.subdivided`
    rows: Floats  # one for each key, with the columns of `PathSegment.rows`
    tilt: Floats  # (3, 3): the rotation by which uneven ground has tilted the object at the start
    wheel_drops: Floats  # (keys, wheels) metres by which each wheel hangs lower than at the start
    messages: tuple[str, ...]  # for the user


def plan_move(query: MoveQuery, world: World, progress: Progress) -> RigidMotion:
    """Return the verified motion of an object, with one key for each of the world's intervals.

    To avoid a mover, the object first waits briefly, then tries detours, and at last waits long. A `PlanError` names
    the cause if there is no path or no timing.
    """
    progress.enter("Finding a way", 0.2)
    rng = np.random.default_rng(query.seed)
    planners = (
        _MovePlanner.of(problem, world, progress) for problem in candidate_problems(query, world.static, progress)
    )
    planner, result = _first_result(planners, rng)
    problem, first_hit = planner.problem, result
    for seconds in DETOUR_WINDOWS:
        if isinstance(result, RigidMotion):
            return result
        with unless_refused():
            world = _with_frozen_mover(problem, world, result, seconds)
            height_field = height_field_of(query, world.static, progress) if problem.space.is_draped else None
            result = planner.best(RigidProblem.of(query, world.static, height_field), rng, SHORT_WAIT, DETOUR_ATTEMPTS)
    if isinstance(result, RigidMotion) or isinstance(result := planner.best(problem, rng, LONG_WAIT), RigidMotion):
        return result
    assert isinstance(first_hit, MoverHit)
    raise PlanError(
        "no_route",
        f"'{first_hit.name}' meets '{query.name}' {first_hit.key * world.interval:.1f} s after the start, "
        f"and neither waiting nor going round avoids it. Start at another frame, {EXCLUDE_ADVICE}.",
        first_hit.where,
    )


def _first_result(
    planners: Iterator["_MovePlanner"], rng: np.random.Generator
) -> tuple["_MovePlanner", RigidMotion | MoverHit]:
    """Return the first planner that finds a path, with the widest margin for which any does, and its result."""
    # Each problem is set up only once, when the first attempt comes to it.
    for number, own in enumerate(tee(planners, len(ATTEMPTS))):
        for planner in own:
            if (result := planner.attempt(number, planner.problem, rng, SHORT_WAIT)) is not None:
                return planner, result
    raise no_route(planner.problem, rng, planner.dynamic_obstacles.progress)


def _with_frozen_mover(problem: RigidProblem, world: World, hit: MoverHit, seconds: float) -> World:
    """Return a world in which a mover also stands wherever it is within `seconds` of a hit.

    Places at which the mover would block the start or every goal are left out.
    """
    mover = next(mover for mover in world.movers if mover.name == hit.name)
    keys = np.unique(np.clip(hit.key + np.linspace(-1, 1, 25) * seconds / world.interval, 0, mover.last_change).round())
    frozen: list[Obstacle] = []
    for state in filter(None, (mover.states[int(key)] for key in keys)):
        if (
            not frozen
            or np.abs(state.bounds - frozen[-1].bounds).max() > FROZEN_SPACING * np.ptp(state.bounds, axis=0).min()
        ):
            space = replace(problem.space, scenery=Scenery([state]).tree)
            if space.is_valid(problem.start) and any(map(space.is_valid, problem.goals)):
                frozen.append(state)
    return world.with_static(frozen)


@dataclass(frozen=True, eq=False)
class _MovePlanner:
    """The planner of a move for one way of setting it up. It finds paths, times them and verifies the keys."""

    problem: RigidProblem  # without the frozen copies of movers that a detour is searched among
    dynamic_obstacles: DynamicObstacles

    @classmethod
    def of(cls, problem: RigidProblem, world: World, progress: Progress) -> "_MovePlanner":
        """Return the planner of a problem. Refuse an object that is at its goal already, or is shut off from it."""
        distances = np.abs(problem.space.embed(problem.goals - problem.start)).max(axis=1)
        if (distances < 0.1 * problem.space.tolerances.min_step).any():
            raise PlanError(
                "bad_input", f"'{problem.query.name}' is at its goal already. Move the goal.", problem.query.goal
            )
        problem.refuse_if_enclosed()
        return cls(problem, DynamicObstacles(world, problem.space, progress))

    def best(
        self, problem: RigidProblem, rng: np.random.Generator, longest_wait: float, tries: int = 4
    ) -> RigidMotion | MoverHit:
        """Return the result of the first of some attempts that finds a path, or else raise the reason for none."""
        for number in range(tries):
            if (result := self.attempt(number, problem, rng, longest_wait)) is not None:
                return result
        raise no_route(self.problem, rng, self.dynamic_obstacles.progress)

    def attempt(
        self, number: int, problem: RigidProblem, rng: np.random.Generator, longest_wait: float
    ) -> RigidMotion | MoverHit | None:
        """Make one of `ATTEMPTS`. Return the motion, or the hit that no wait avoids, or None if no path is free.

        The `problem` that is searched may have more obstacles than this planner's own, against which the keys are
        checked.
        """
        progress = self.dynamic_obstacles.progress
        paths = []
        progress.enter("Finding a way" if number == 0 else "Finding a tighter way", 0.2 + 0.15 * number)
        with unless_refused():
            paths = RigidPathPlanner(problem, *ATTEMPTS[number], rng, progress).paths()
        progress.enter("Timing and checking", 0.3)
        return next(filter(None, (self._timed_motion(path, longest_wait) for path in self._on_the_ground(paths))), None)

    def _on_the_ground(self, paths: list[list[Floats]]) -> Iterator[list[Floats]]:
        """Yield the paths as they are, or on uneven ground each of them set down in each of the `SETTLINGS`."""
        if not self.problem.space.is_draped:
            yield from paths
            return
        for path, (half_window, lift) in product(paths, SETTLINGS):
            if found := settled(self.problem, path, half_window, lift, self.dynamic_obstacles.progress):
                yield found

    def _timed_motion(self, path: list[Floats], longest_wait: float) -> RigidMotion | MoverHit | None:
        """Time a path and verify its keys. Return the motion, or a mover's hit, or None if the scenery is hit."""
        query, interval = self.problem.query, self.dynamic_obstacles.world.interval
        messages = list[str]()
        segments = [PathSegment(query, self.problem.space, rows, interval) for rows in path]
        rows = self._rows_in_given_time(segments) if query.steps else self._fastest_rows(segments, longest_wait)
        if isinstance(rows, MoverHit):
            return rows
        plain = self.problem.space.frames(rows)
        hit = None
        is_drone = query.motion == DRONE
        trials = [(query, bank) for bank in (BANK_SHARES if query.bank else BANK_SHARES[-1:])]
        trials.append((replace(query, face_ahead=False), 0.0))
        for variant, bank in trials if is_drone else trials[-1:]:
            frames = (
                attitude.with_drone_attitude(variant, plain, interval, bank, self.problem.space.tolerances)
                if is_drone
                else plain
            )
            if self._is_clear(frames) and (hit := self.dynamic_obstacles.first_hit(frames)) is None:
                if is_drone and query.bank and bank < 1:
                    messages.append(LESS_BANK.format(query.name))
                tilt = query.frame[:, :3] @ self.problem.space.tolerances.base[0].T
                return RigidMotion(frames, rows, tilt, wheel_drops(self.problem, frames, interval), tuple(messages))
        return hit

    def _steering_keys(self, before: Floats, segment: PathSegment) -> int:
        """Return the keys for which a car stands to turn its wheels, between the row `before` and a segment."""
        if self.problem.query.motion != CAR:
            return 0
        swing = abs(segment.rows[0, 6] - before[6]) * self.problem.query.radius / 2
        return round(STANDING_STEER * swing * LOCK_TO_LOCK / segment.interval)

    def _fastest_rows(self, segments: list[PathSegment], longest_wait: float) -> Floats | MoverHit:
        """Return the row on each key when each segment is taken as fast as the movers allow, or else the first hit."""
        rows = segments[0].rows[:1]
        for segment in segments:
            rows = np.pad(rows, ((0, self._steering_keys(rows[-1], segment)), (0, 0)), "edge")
            arc_lengths = self.dynamic_obstacles.schedule(segment, len(rows) - 1, longest_wait)
            if isinstance(arc_lengths, MoverHit):
                return arc_lengths
            rows = np.vstack([rows, segment.at(arc_lengths[1:])])
        return rows

    def _rows_in_given_time(self, segments: list[PathSegment]) -> Floats:
        """Return the row on each key when the segments are slowed evenly to take the query's `steps`."""
        query = self.problem.query
        assert query.steps
        pauses = [0, *(self._steering_keys(before.rows[-1], segment) for before, segment in pairwise(segments))]
        least = np.array([len(segment.timed(0, segment.arc_lengths[-1])) - 1 for segment in segments])
        if query.steps < least.sum() + sum(pauses):
            text = f"Within its limits '{query.name}' takes at least {least.sum() + sum(pauses)} frames, and there are "
            raise PlanError("out_of_reach", f"{text}{query.steps}. Arrive later, or raise its speed and acceleration.")
        keys = np.diff(np.rint(least.cumsum(dtype=float) * (query.steps - sum(pauses)) / least.sum()), prepend=0)
        rows = segments[0].rows[:1]
        for segment, pause, slowing in zip(segments, pauses, keys / least, strict=True):
            rows = np.pad(rows, ((0, pause), (0, 0)), "edge")
            rows = np.vstack([rows, segment.at(segment.timed(0, segment.arc_lengths[-1], slowing)[1:])])
        return rows

    def _is_clear(self, frames: Floats) -> bool:
        """Tell whether (keys, 3, 4) frames are free of the static scenery, from each key to the next.

        A shape that was shrunk because it is sunk in at one end must make up for that by a margin elsewhere.
        """
        space = self.problem.space.loosened(CHECK_SHARE)
        region = self.problem.scenery.region
        if region is not None:
            extents = np.abs(frames[..., 3] - region.mean(axis=0)) + space.bounding_radius
            if (extents > np.ptp(region, axis=0) / 2).any():
                return False  # nothing is known of the scenery outside the captured region
        # A flat shape would lie in the very plane of the ground, so it is checked a little higher.
        raised = rotations.frame(frames[..., :3], frames[..., 3] + space.tolerances.min_step * rotations.Z)
        if space.is_draped:
            ground = space.against_ground(GROUND_STEP * space.bounding_radius)
            if not _is_free_between_keys(ground, raised):
                return False
        margin = self.problem.space.tolerances.margin - space.tolerances.min_step
        return _is_free_between_keys(space.with_margin(margin).undraped(), frames)


def _is_free_between_keys(space: RigidSpace, frames: Floats) -> bool:
    """Tell whether a shape is free along (keys, 3, 4) frames. This overwrites the space's base rotation."""
    turns = rotations.to_vector(frames[1:, :, :3] @ rotations.transposed(frames[:-1, :, :3]))
    line = np.zeros((2, 6))
    for key, turn in enumerate(turns):
        space.tolerances.base[0] = frames[key, :, :3]
        line[:, :3] = frames[key : key + 2, :, 3]
        line[1, 3:] = turn
        if not space.is_clear(line):
            return False
    return True
