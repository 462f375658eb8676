"""Plan one movement with the feet planted: choose a goal posture, find a path, smooth it, time it and verify it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.contacts import Contact
from ..body.posture_cost import PostureCost
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..motion import timing
from ..motion.motion import Motion
from ..motion.slips import Slip
from ..motion.smoothing import Curve, smooth
from ..motion.verify import Collision, collision_at, first_collision
from ..progress import Progress
from ..search.space import is_free
from . import dodging
from .dwell import Dwell
from .goals import GOAL_ATTEMPTS, find_goals, out_of_reach, refusal_without_goals, refuse_if_enclosed, resting_goals
from .pacing import Pacing
from .path_query import PathQuery
from .planning_scene import PlanningScene
from .resting_hand import RestingHands

SEARCH_BUDGETS = (400, 1000, 2500, 6000)  # samples that the path search may draw in each attempt (tuned)
GOAL_COST_MARGIN = 0.25  # posture cost above the best, within which goals are offered to the search (tuned)
LATE_SHARE = 0.9  # of a movement's time: a later collision is blamed on the goal posture (tuned)
MAX_EASING = 0.004  # metres in an adult by which a fingertip may then be drawn back from its target (tuned)


def refuse_if_far(space: BodySpace, what: str, point: Floats, radius: float = 0.0) -> None:
    """Refuse, before any search, a sphere round `point` that is clearly beyond the reach of the arm and the trunk."""
    frames = space.start_frames
    skeleton = space.body.skeleton
    chain = [skeleton.fingertip("R")]
    while chain[-1]:
        chain.append(skeleton.parents[chain[-1]])
    from_pelvis = length(np.diff(frames[chain, :, 3], axis=0)).sum() + length(space.body.shapes.fingertips["R"])
    offset = point - frames[0, :, 3]
    # The pelvis may rise or crouch.
    offset[2] = max(offset[2] - 0.6 * space.size, 0) + min(offset[2] + 0.6 * space.size, 0)
    if length(offset) > from_pelvis + 0.3 * space.size + radius:
        raise out_of_reach(what, float(length(offset) - 0.75 * from_pelvis), point)


@dataclass(frozen=True, eq=False)
class MovementPlanner:
    """The planner of one movement to a set of hand goals, with all its attempts."""

    planning_scene: PlanningScene
    what: str  # the target's name for messages
    steps: int | None  # the number of keys that the movement must take, or None for its natural time
    rng: np.random.Generator
    progress: Progress
    # By side, the shift in metres with which a hand first moves, if that is free.
    leaving: Mapping[str, Floats] = field(default_factory=dict)
    # By side, the shift from its goal from which a hand comes in, if that is free.
    arriving: Mapping[str, Floats] = field(default_factory=dict)
    finish: Callable[[Floats], Floats] | None = None  # a change to the keys' frames before they are verified
    # Samples for each path search; with fewer searches, fewer goal postures are sought too.
    budgets: tuple[int, ...] = SEARCH_BUDGETS
    profile: timing.SpeedProfile = timing.TOUCHING
    dwell: Dwell | None = None
    resting: Sequence[Contact] = ()  # the contacts of free hands that rest as the movement begins

    def run(self, posture_cost: PostureCost) -> Motion:
        """Return a verified motion to a posture that meets the cost's goals, or raise a `PlanError` with the cause."""
        world = self.planning_scene.world
        posture_cost = replace(posture_cost, manner=self.planning_scene.manner)
        space = posture_cost.space
        if any(arm.surface is not None for arm in posture_cost.free_arms):
            touched = [space.allowed_contacts.targets[:, :3], *(arm.touched(space) for arm in posture_cost.free_arms)]
            posture_cost = replace(posture_cost, space=space.with_touch_targets(np.vstack(touched)))
        failure = None
        for moved in range(3):
            try:
                result = self._among_static_obstacles(posture_cost, world)
            except PlanError:
                if failure is None:
                    raise
                break
            if isinstance(result, Motion):
                last, index = len(result.frames) - 1, self.planning_scene.body.skeleton.index
                hands = [index[f"hand.{side}"] for side in posture_cost.goals]
                contacts = result.contacts + tuple(
                    Contact.as_posed(result.frames[last], hand, last, last) for hand in hands
                )
                return replace(result, frames=self.planning_scene.eased_in(result.frames), contacts=contacts)
            # A mover is in the way. Plan again with static copies of it, where it is at the collision and a little
            # later.
            failure = failure or result
            world = world.with_mover_frozen(str(result.obstacle), (result.time, result.time + 0.2 * (moved + 1)))
            posture_cost = replace(posture_cost, space=posture_cost.space.with_scenery(world.static.tree))
        assert failure is not None
        raise PlanError(
            "no_route",
            f"{failure.struck} moves into the way, and hits the {failure.part} {failure.time:.2f} s after the start. "
            "Start at another frame, or exclude that object from the obstacles.",
            failure.where,
        )

    @property
    def _pacing(self) -> Pacing:
        return Pacing(self.planning_scene, self.what, self.steps, self.profile, self.dwell, self.finish, self.progress)

    def _among_static_obstacles(self, posture_cost: PostureCost, world: World) -> Motion | Collision:
        """Return a verified motion, or the collision with a mover of a motion that is otherwise sound."""
        space = posture_cost.space
        progress = self.progress
        path_planner = self.planning_scene.path_planner
        movers = {mover.name for mover in world.movers}
        busy = list(posture_cost.goals)
        # An idle arm rests only if that comes easily. Every further attempt leaves it free.
        resting = [arm for arm in posture_cost.free_arms if arm.rests]
        goals = resting_goals(posture_cost, self.rng, progress) if resting else space.start[None][:0]
        unrested = replace(posture_cost, may_rest=False) if resting else posture_cost
        supply = self._goals(unrested, world)
        if not len(goals):
            goals, posture_cost = next(supply), unrested
        hit = None
        busy += [side for side in self.leaving if side not in busy]
        busy += [side for side in SIDES if side not in busy and _travel(space, goals[0], side) > 0.3 * space.size]
        for attempt, budget in enumerate(self.budgets):
            progress.enter("Finding a way", 0.4)
            if attempt:
                goals, posture_cost = np.vstack([goals, *islice(supply, 1)]), unrested
            costs = posture_cost.cost(goals)
            offered = goals[costs < costs.min() + GOAL_COST_MARGIN * 4**attempt]
            try:
                path = self._find_path(PathQuery(space, world.static, offered, busy), budget, attempt)
            except PlanError as refusal:
                if refusal.status != "out_of_budget":
                    raise
                continue
            progress.enter("Smoothing", 0.6)
            curve = smooth(space, path, busy, attempt, progress)
            progress.enter("Checking", 0.85)
            arrived = [arm.contact_in(space, space.frames(path[-1])) for arm in resting if arm.resting_part == "hand"]
            rests = RestingHands(self.resting, list(filter(None, arrived)))
            if (checked := self._checked(space, curve, rests)) is None:
                continue
            ends, motion, hit = checked
            if hit is None:
                path_planner.accept_last_path(curve, progress)
                return motion
            if hit.obstacle in movers:
                is_first = world is self.planning_scene.world
                return (is_first and self._past_mover(ends, curve, motion, hit, list(posture_cost.goals))) or hit
            if hit.time > LATE_SHARE * motion.duration:
                goals = np.array([_eased_off(posture_cost, goal, hit) for goal in goals])
        raise self._no_route(space, world, goals[0], hit)

    def _checked(
        self, space: BodySpace, curve: Curve, rests: RestingHands
    ) -> tuple[BodySpace, Motion, Collision | None] | None:
        """Return the space in which a curve's keys were verified, the keys and any collision, or None after a slip.

        Where an arm has no room to take up a dwell or to rest its hand, the keys simply follow the curve.
        """
        for tried in (rests, None) if rests or self.dwell else (None,):
            motion = self._pacing.keys(space, curve, tried)
            ends = space.ending_in(motion.frames[0]).ending_in(motion.frames[-1]) if self.finish else space
            ends = rests.allowed_in(ends)
            if (hit := first_collision(ends, self.planning_scene.world, motion, self.progress)) is None:
                break
        return None if isinstance(hit, Slip) else (ends, motion, hit)

    def _past_mover(
        self, space: BodySpace, curve: Curve, motion: Motion, hit: Collision, sides: list[str]
    ) -> Motion | None:
        """Return a motion that gets past the mover of `hit` by waiting or dodging. Return None if neither works."""
        planning_scene = self.planning_scene
        progress = self.progress
        world = self.planning_scene.world
        mover = next(mover for mover in world.movers if mover.name == hit.obstacle)
        if mover.last_change * world.interval < hit.time:
            return None
        progress.enter(f"Getting past {hit.struck}", 0.85)
        from_rest = replace(self._pacing, planning_scene=replace(planning_scene, previous=None)).keys(space, curve)
        state = mover.between(*world.index_of(hit.time))
        is_slim = state is not None and np.median(np.ptp(state.bounds, axis=0)) < dodging.MAX_DODGED_WIDTH * space.size
        brief, long = (dodging.SHORT_WAITS, dodging.LONG_WAITS) if self.steps is None else ((), ())
        return (
            dodging.after_waiting(planning_scene, space, from_rest, brief, progress)
            or (dodging.with_dodge(planning_scene, space, motion, sides, self.rng, progress) if is_slim else None)
            or dodging.after_waiting(planning_scene, space, from_rest, long, progress)
        )

    def _find_path(self, query: PathQuery, budget: int, attempt: int) -> Floats:
        """Return waypoints from the start to a goal.

        The search runs between postures that have the hands just clear of each end, since the ends are the narrow part.
        """
        space = query.space
        goals = query.goals
        origin = _with_hands_shifted(space, space.start, self.leaving)
        near = [_with_hands_shifted(space, q, self.arriving) for q in goals]
        query = replace(query, goals=np.array(near), origin=origin)
        path = self.planning_scene.path_planner.find_path(query, budget, attempt > 0, self.rng, self.progress)
        goal = goals[length(query.goals - path[-1]).argmin()]
        first = [] if origin is space.start else [space.start]
        last = [] if np.array_equal(goal, path[-1]) else [goal]
        return np.vstack([*first, path, *last])

    def _goals(self, posture_cost: PostureCost, world: World) -> Iterator[Floats]:
        """Yield batches of goal postures. If there is not even one posture, raise the refusal that says why."""
        self.progress.enter("Choosing a posture", 0.2)
        refusal = None
        any_found = False
        for attempt in range(GOAL_ATTEMPTS * len(self.budgets) // len(SEARCH_BUDGETS)):
            found = find_goals(posture_cost, self.rng, attempt, self.progress)
            if len(found):
                any_found = True
                yield found
            elif not any_found and refusal is None:
                refuse_if_enclosed(posture_cost, world.static, self.what)
                refusal = refusal_without_goals(posture_cost, world.static, self.what, self.rng, self.progress)
                if refusal.status == "out_of_reach":
                    break
        if refusal and not any_found:
            raise refusal

    def _no_route(self, space: BodySpace, world: World, goal: Floats, hit: Collision | None) -> PlanError:
        """Return the refusal for a failed search. Without a `hit`, it blames what blocks the direct motion."""
        if hit is None:
            frames = space.frames(np.linspace(space.start, goal, 24))
            contacts = space.proximities(frames[:, None], 0.01, 0.0)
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


def _with_hands_shifted(space: BodySpace, q: Floats, moves: Mapping[str, Floats]) -> Floats:
    """Return a posture with some hands shifted, fully or by about half, if the line there is free. Else return `q`."""
    frames = space.frames(q)
    index = space.body.skeleton.index
    for share in (1.0, 0.45) if moves else ():
        hands = {side: frames[index[f"hand.{side}"]] for side in moves}
        hands = {side: rotations.frame(own[:, :3], own[:, 3] + share * moves[side]) for side, own in hands.items()}
        moved = sampling.with_hands_at(space, q[None], hands)[0]
        if is_free(space, q, moved):
            return moved
    return q


def _eased_off(posture_cost: PostureCost, goal: Floats, hit: Collision) -> Floats:
    """Return a goal posture with a touching hand drawn back, if its skin is a little inside what it touches.

    The search sees only spheres, and the pad of a finger that lies along a surface is deeper than its tip.
    """
    space, skeleton = posture_cost.space, posture_cost.space.body.skeleton
    joint = space.frames(goal)[hit.joint, :, 3]
    away = hit.depth * rotations.unit(joint - queries.nearest(space.tree, joint, space.size).point[0])
    sides = [
        side
        for side, target in posture_cost.goals.items()
        if target.rotation is None and hit.joint in skeleton.hand_joints(side) and hit.depth < MAX_EASING * space.size
    ]
    return _with_hands_shifted(space, goal, dict.fromkeys(sides, away))


def _travel(space: BodySpace, goal: Floats, side: str) -> float:
    """Return the metres by which a hand moves relative to its shoulder, from the start to a goal."""
    index = space.body.skeleton.index
    ends = np.array([space.start_frames, space.frames(goal)])[..., 3]
    return float(length(np.diff(ends[:, index[f"hand.{side}"]] - ends[:, index[f"upper_arm.{side}"]], axis=0))[0])
