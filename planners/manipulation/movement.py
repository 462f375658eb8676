"""One movement with the feet planted: choose the posture, find a route, smooth, time and verify."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body import load, sampling
from ..body.comfort import PostureCost
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..motion import timing
from ..motion.motion import Motion
from ..motion.smoothing import Curve, smooth
from ..motion.verify import Collision, collision_at, first_collision
from ..progress import Progress
from ..search.space import is_free
from . import dodging
from .goals import GOAL_ATTEMPTS, find_goals, out_of_reach, refuse_if_enclosed, why_none
from .path_query import PathQuery
from .planning_scene import PlanningScene
from .zmp_correction import poised

ROUTE_BUDGETS = (400, 1000, 2500, 6000)  # samples, for one attempt each
LONGEST = 5.0  # seconds of movement; the world is known no further ahead
SLOWEST = 1.5  # times the natural duration; with more time than that, the character waits first
NEARLY_AS_GOOD = 0.25  # in comfort cost: such goals are offered to the search too
STEADYING = 1.8  # times the natural duration, up to which it slows down to keep its balance
LABOURED = 0.8  # the share by which a full burden slows it


def refuse_if_far(space: BodySpace, what: str, spot: Floats, radius: float = 0.0) -> None:
    frames, skeleton = space.start_frames, space.body.skeleton
    chain = [skeleton.fingertip("R")]
    while chain[-1]:
        chain.append(skeleton.parents[chain[-1]])
    from_pelvis = length(np.diff(frames[chain, :, 3], axis=0)).sum() + length(space.body.shapes.fingertips["R"])
    offset = spot - frames[0, :, 3]
    offset[2] = max(offset[2] - 0.6 * space.size, 0) + min(offset[2] + 0.6 * space.size, 0)  # it may rise or crouch
    if length(offset) > from_pelvis + 0.3 * space.size + radius:
        raise out_of_reach(what, float(length(offset) - 0.75 * from_pelvis), spot)


@dataclass(frozen=True, eq=False)
class MovementPlanner:
    """Everything that is tried for one set of goals."""

    planning_scene: PlanningScene
    what: str
    steps: int | None
    rng: np.random.Generator
    progress: Progress
    leaving: Mapping[str, Floats] = field(default_factory=dict)  # by side: how a hand first moves, if it can
    arriving: Mapping[str, Floats] = field(default_factory=dict)  # and from where it comes at last
    finish: Callable[[Floats], Floats] | None = None  # changes the keys before they are verified
    extra: int = 0  # keys that it adds
    budgets: tuple[int, ...] = ROUTE_BUDGETS  # of the searches for a route. With fewer, fewer postures are sought too

    def run(self, comfort: PostureCost) -> Motion:
        world, failure = self.planning_scene.world, None
        for moved in range(3):
            try:
                result = self._among_still_things(comfort, world)
            except PlanError:
                if failure is None:
                    raise
                break
            if isinstance(result, Motion):
                return replace(result, frames=self.planning_scene.eased_in(result.frames))
            # A mover is in the way. It may be avoidable where it is then, and where it ends up.
            failure = failure or result
            world = world.with_still(str(result.obstacle), (result.time, result.time + 0.2 * (moved + 1)))
            comfort = replace(comfort, space=comfort.space.among(world.static.tree))
        assert failure is not None
        raise PlanError(
            "no_route",
            f"{failure.struck} moves into the way, and hits the {failure.part} {failure.time:.2f} s after the start. "
            "Start at another frame, or exclude that object from the obstacles.",
            failure.where,
        )

    def _among_still_things(self, comfort: PostureCost, world: World) -> Motion | Collision:
        """A verified motion, or the collision of a mover with one that is otherwise sound."""
        space, progress, router = comfort.space, self.progress, self.planning_scene.router
        movers = {mover.name for mover in world.movers}
        busy = list(comfort.goals)
        supply = self._goals(comfort, world)
        goals, hit = next(supply), None
        busy += [side for side in self.leaving if side not in busy]
        busy += [side for side in SIDES if side not in busy and _travel(space, goals[0], side) > 0.3 * space.size]
        for attempt, budget in enumerate(self.budgets):
            progress.enter("Finding a way", 0.4)
            if attempt:
                goals = np.vstack([goals, *islice(supply, 1)])
            costs = comfort.cost(goals)
            offered = goals[costs < costs.min() + NEARLY_AS_GOOD * 4**attempt]
            try:
                path = self._route(PathQuery(space, world.static, offered, busy), budget, attempt)
            except PlanError as refusal:
                if refusal.status != "out_of_budget":
                    raise
                continue
            progress.enter("Smoothing", 0.6)
            curve = smooth(space, path, busy, attempt, progress)
            motion = self._timed(space, curve)
            progress.enter("Checking", 0.85)
            if not load.are_held(space.body.skeleton, space.body.loads, motion.frames):
                continue
            ends = space.ending_in(motion.frames[0]).ending_in(motion.frames[-1]) if self.finish else space
            hit = first_collision(ends, self.planning_scene.world, motion, progress)
            if hit is None:
                router.keep(curve, progress)
                return motion
            if hit.obstacle in movers:
                is_first = world is self.planning_scene.world
                return (is_first and self._past(ends, curve, motion, hit, list(comfort.goals))) or hit
        raise self._no_route(space, world, goals[0], hit)

    def _past(self, space: BodySpace, curve: Curve, motion: Motion, hit: Collision, sides: list[str]) -> Motion | None:
        """By waiting or by dodging, if what hits has not come to stay."""
        planning_scene, progress, world = self.planning_scene, self.progress, self.planning_scene.world
        mover = next(mover for mover in world.movers if mover.name == hit.obstacle)
        if mover.last_change * world.interval < hit.time:
            return None
        progress.enter(f"Getting past {hit.struck}", 0.85)
        from_rest = replace(self, planning_scene=replace(planning_scene, previous=None))._timed(space, curve)
        state = mover.between(*world.index_of(hit.time))
        is_slim = state is not None and np.median(np.ptp(state.bounds, axis=0)) < dodging.WIDEST * space.size
        brief, long = (dodging.BRIEF, dodging.LONG) if self.steps is None else ((), ())
        return (
            dodging.waited(planning_scene, space, from_rest, brief, progress)
            or (dodging.dodged(planning_scene, space, motion, sides, self.rng, progress) if is_slim else None)
            or dodging.waited(planning_scene, space, from_rest, long, progress)
        )

    def _route(self, trip: PathQuery, budget: int, attempt: int) -> Floats:
        """The search runs between the postures that have the hands just clear of each end, which is the narrow part."""
        space, goals = trip.space, trip.goals
        origin, near = _stepped(space, space.start, self.leaving), [_stepped(space, q, self.arriving) for q in goals]
        trip = replace(trip, goals=np.array(near), origin=origin)
        path = self.planning_scene.router.route(trip, budget, attempt > 0, self.rng, self.progress)
        goal = goals[length(trip.goals - path[-1]).argmin()]
        first, last = [space.start] * (origin is not space.start), [goal] * (not np.array_equal(goal, path[-1]))
        return np.vstack([*first, path, *last])

    def _goals(self, comfort: PostureCost, world: World) -> Iterator[Floats]:
        """Stacks of goal postures. If there is not even one, raises the reason."""
        self.progress.enter("Choosing a posture", 0.2)
        refusal, any_found = None, False
        for attempt in range(GOAL_ATTEMPTS * len(self.budgets) // len(ROUTE_BUDGETS)):
            found = find_goals(comfort, self.rng, attempt, self.progress)
            if len(found):
                any_found = True
                yield found
            elif not any_found and refusal is None:
                refuse_if_enclosed(comfort, world.static, self.what)
                refusal = why_none(comfort, world.static, self.what, self.rng, self.progress)
                if refusal.status == "out_of_reach":
                    break
        if refusal and not any_found:
            raise refusal

    def _no_route(self, space: BodySpace, world: World, goal: Floats, hit: Collision | None) -> PlanError:
        if hit is None:
            frames = space.frames(np.linspace(space.start, goal, 24))
            contacts = space.contacts(frames[:, None], 0.01, 0.0)
            if len(contacts.gap):
                worst = int(contacts.gap.argmin())
                hit = collision_at(space, world.static, contacts, worst, frames[contacts.pose[worst]])
        obstacle = f": {hit.struck} is in the way of the {hit.part}" if hit else ""
        advice = "Move that object, or exclude it from the obstacles" if hit and hit.obstacle else "Move the target"
        return PlanError(
            "no_route",
            f"Found no way to {self.what}{obstacle}. {advice}.",
            hit.where if hit else None,
        )

    def _timed(self, space: BodySpace, curve: Curve) -> Motion:
        planning_scene, skeleton = self.planning_scene, space.body.skeleton
        preview = space.frames(curve(timing.skewed(np.linspace(0, 1, 41))))
        travel = length(np.diff(preview[..., 3], axis=0)).sum(axis=0)
        hands = max(travel[skeleton.index[f"hand.{side}"]] for side in SIDES)
        natural = timing.natural_duration(hands, travel[skeleton.index["head"]], space.size)
        natural *= 1 + LABOURED * space.body.burden
        natural = min(max(natural, timing.least_duration(preview, timing.unhurried(space.size))), LONGEST)
        moving = steps = max(3, round(natural / planning_scene.interval))
        if self.steps is not None:
            least = math.ceil(
                max(timing.least_duration(preview, timing.HURRIED), 0.4 * natural) / planning_scene.interval
            )
            if self.steps < (least := least + self.extra):
                raise PlanError(
                    "out_of_reach",
                    f"Reaching {self.what} takes at least {least} frames, and there are {self.steps}. "
                    "Arrive later, or start earlier.",
                )
            steps = self.steps - self.extra
            moving = steps if steps <= SLOWEST * moving else round(1.2 * moving)
        most = (
            steps
            if self.steps is not None
            else max(round(min(STEADYING * natural, LONGEST) / planning_scene.interval), steps)
        )
        frames, overhang = self._poised(space, curve, moving, steps)
        while overhang and moving < most:
            moving = min(math.ceil(1.15 * moving), most)
            slower, less = self._poised(space, curve, moving, max(steps, moving))
            if less > 0.9 * overhang:  # it is not haste that tips it
                break
            frames, overhang = slower, less
        return Motion(self.finish(frames) if self.finish else frames, skeleton.parents, planning_scene.interval)

    def _poised(self, space: BodySpace, curve: Curve, moving: int, steps: int) -> tuple[Floats, float]:
        """It moves on the last of some keys. Also gives how far the zero-moment point leaves the feet."""
        planning_scene, shares = self.planning_scene, np.clip((np.arange(steps + 1) - (steps - moving)) / moving, 0, 1)
        channels = space.coordinates.channels(curve(timing.skewed(shares)))
        channels += planning_scene.momentum(space, np.arange(steps + 1) * planning_scene.interval)
        return poised(space, channels, planning_scene.world.static, planning_scene.interval, self.progress)


def _stepped(space: BodySpace, q: Floats, moves: Mapping[str, Floats]) -> Floats:
    """A posture with some hands moved, or moved by half, if the way there is free. Else the same one."""
    frames, index = space.frames(q), space.body.skeleton.index
    for share in (1.0, 0.45) if moves else ():
        hands = {side: frames[index[f"hand.{side}"]] for side in moves}
        hands = {side: rotations.frame(own[:, :3], own[:, 3] + share * moves[side]) for side, own in hands.items()}
        moved = sampling.with_hands_at(space, q[None], hands)[0]
        if is_free(space, q, moved):
            return moved
    return q


def _travel(space: BodySpace, goal: Floats, side: str) -> float:
    """How far a hand goes, apart from being carried by the shoulder."""
    index = space.body.skeleton.index
    ends = np.array([space.start_frames, space.frames(goal)])[..., 3]
    return float(length(np.diff(ends[:, index[f"hand.{side}"]] - ends[:, index[f"upper_arm.{side}"]], axis=0))[0])
