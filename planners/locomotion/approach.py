"""Walk into range of a target, and begin to act on it before the last step has ended.

The action is planned from the stance in which the walk ends. Its first keys are then added to the walk's last keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

from ..arrays import Floats
from ..body.crouch import preferred_crouches
from ..body.skeleton import MIRRORS
from ..body.stance import FEET
from ..errors import FINAL, PlanError, unless_refused
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.reach import MEDIUM_BUDGET, SMALL_BUDGET, plan_reach
from ..manipulation.targets import Target
from ..progress import Progress
from .modes import step_and_reach
from .out_of_range import out_of_range
from .overlap import keys_on_the_spot, overlaid
from .start import prepare_walk
from .synthesis import Walk
from .walk import plan_walk
from .walk_query import WalkQuery
from .walker import measure_body
from .within_reach import WithinReach

MAX_STANCES = 5  # stances that are walked to before the approach is refused (tuned)
CLOSING_IN_TIME = 0.17  # seconds in an adult before the hand arrives, by which the walk has come to rest (tuned)
# Seconds in an adult by which the action may begin before the last landing (tuned).
MAX_HEAD_START = 0.9
OVERLAP_SHARES = (1.0, 0.88, 0.76, 0.62, 0.45, 0.25, 0.0)  # of the longest overlap, tried in turn (tuned)
# Seconds in an adult of overlap that are tried in turn, if the action must be planned again for each (tuned).
TIMED_OVERLAPS = (0.7, 0.5, 0.3, 0.0)


class StationaryAction(Protocol):
    """A planned motion that starts from rest and keeps the feet in place, such as a reach or a pick-up."""

    @property
    def frames(self) -> Floats:
        """The (keys, joints, 3, 4) joint frames."""

    @property
    def arrival(self) -> int:
        """The key on which the hand arrives."""


ActionT = TypeVar("ActionT", bound=StationaryAction)


class PlannedReach(NamedTuple):
    """A reach as a `StationaryAction`, with the sides of the hands that touch the target."""

    frames: Floats
    arrival: int
    sides: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Approach(Generic[ActionT]):
    """A walk, and the stationary action that follows it."""

    walk: Walk  # its last keys already include the action's first keys
    arrived: PlanningScene  # the scene from which the action was planned
    action: ActionT
    overlap: int  # the number of keys that the walk and the action share

    @property
    def arrival(self) -> int:
        """The key on which the hand arrives, counted from the start of the walk."""
        return len(self.walk.motion.frames) - 1 + self.action.arrival - self.overlap


def plan_approach(
    planning_scene: PlanningScene, target: Target, hand: str, walk_query: WalkQuery, progress: Progress
) -> Approach[PlannedReach]:
    """Plan a walk to within reach of a target, and the reach itself. `hand` is "L", "R", "both" or "auto"."""
    failures = 0

    def reach(arrived: PlanningScene, steps: int | None) -> PlannedReach:
        nonlocal failures
        try:
            budget = SMALL_BUDGET if failures else MEDIUM_BUDGET
            motion, sides = plan_reach(arrived, target, hand, steps, walk_query.seed, progress, budget)
        except PlanError as refusal:
            failures += refusal.status != "out_of_reach"
            raise
        return PlannedReach(motion.frames, len(motion.frames) - 1, sides)

    usual = "L" if planning_scene.body.is_free("L") and not planning_scene.body.is_free("R") else "R"
    sign, start = MIRRORS.get(usual if hand == "auto" else hand, 0.0), planning_scene.frames[FEET, :, 3].mean(0)
    crouch = preferred_crouches(planning_scene.manner, planning_scene.body.burden, 1 if sign else 2)[0]
    goal = WithinReach(target, sign, start, crouch=crouch)
    try:
        return walk_and_act(planning_scene, goal, reach, walk_query, progress)
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
        # When the target is too high or too far in, the search for a stance blames whatever it could not climb. So look
        # for that truer cause first.
        measures = measure_body(planning_scene.body.bare, True)
        what = target.in_words[0].upper() + target.in_words[1:]
        feet = goal.start - measures.feet[0].ankle
        raise (
            out_of_range(planning_scene.world.static, goal.target_point(measures), feet, measures.size, what) or refusal
        ) from None


def walk_and_act(
    planning_scene: PlanningScene,
    goal: WithinReach,
    plan_action: Callable[[PlanningScene, int | None], ActionT],
    walk_query: WalkQuery,
    progress: Progress,
) -> Approach[ActionT]:
    """Plan a walk to a stance that suits `goal`, and an action from there.

    One or two adjusting steps are tried first, and then whole walks to several stances. `plan_action` gets the scene on
    arrival and the number of keys until the hand must arrive, or None. `walk_query.keys`, if set, is the key on which
    the hand arrives, and `walk_query.goal` is ignored.
    """
    start = prepare_walk(planning_scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)

    def act_after(walk: Walk, keys: int | None = walk_query.keys) -> Approach[ActionT]:
        return act_after_walk(planning_scene, walk, plan_action, keys, progress)

    goal, failed = replace(goal, start=start.initial_stance.position), list(goal.failed)
    if start.initial_stance.swinging is None and (found := step_and_reach(start, goal, act_after, progress)):
        return found
    refusal = None
    for _ in range(MAX_STANCES):
        try:
            walk = plan_walk(
                planning_scene, replace(walk_query, goal=replace(goal, failed=failed), keys=None), progress
            )
        except PlanError as error:
            raise refusal or error from None
        try:
            found = act_after(walk, None)
            if walk_query.keys is None:
                return found
        except PlanError as error:
            if error.status == "bad_input":
                raise
            refusal = refusal or error
            failed.append(walk.footprints.points[-2:].mean(axis=0))
            continue
        return on_time(
            planning_scene, replace(walk_query, goal=replace(goal, failed=failed)), found, act_after, progress
        )
    assert refusal is not None
    raise refusal


def on_time(
    planning_scene: PlanningScene,
    walk_query: WalkQuery,
    found: Approach[ActionT],
    act_after: Callable[[Walk], Approach[ActionT]],
    progress: Progress,
) -> Approach[ActionT]:
    """Plan an approach like one that has been `found`, but with the hand arriving on the query's key.

    The timed walk has other footprints. If the action cannot overlap those as much, the walk ends earlier.
    """
    assert walk_query.keys is not None
    longest = min(
        found.overlap, round(TIMED_OVERLAPS[0] * found.walk.start.walker.time_scale / planning_scene.interval)
    )
    latest, earliest = (max(walk_query.keys - found.action.arrival + overlap, 1) for overlap in (longest, 0))
    walk = plan_walk(planning_scene, replace(walk_query, keys=latest), progress)
    try:
        return act_after(walk)
    except PlanError as refusal:
        if refusal.status not in FINAL and earliest < latest:
            with unless_refused():
                return act_after(plan_walk(planning_scene, replace(walk_query, keys=earliest), progress))
        raise


def act_after_walk(
    planning_scene: PlanningScene,
    walk: Walk,
    plan_action: Callable[[PlanningScene, int | None], ActionT],
    keys: int | None,
    progress: Progress,
    head_start: float = MAX_HEAD_START,
) -> Approach[ActionT]:
    """Plan an action from the end of a walk, with the longest overlap that neither collides nor slides a foot.

    If `keys` is given, the hand arrives that many keys after the start of the walk. The action begins at most
    `head_start` seconds in an adult before the last landing.
    """
    per_second = walk.start.walker.time_scale / planning_scene.interval
    last = len(walk.motion.frames) - 1
    world = walk.start.planning_scene.world
    walked = last - walk.start.prelude
    room = max(min(walked - 1, walked - int(walk.footprints.lands[-1]) + round(head_start * per_second)), 0)
    closing_in = max(round(CLOSING_IN_TIME * per_second), 1)
    at_end = replace(planning_scene, frames=walk.motion.frames[-1], previous=None, at_rest=False, may_settle=False)

    def planned(overlap: int) -> tuple[PlanningScene, ActionT]:
        arrived = replace(at_end, world=world.after(walked - overlap))
        return arrived, plan_action(arrived, None if keys is None else max(keys - last + overlap, 1))

    if is_timed := keys is not None or bool(world.movers):
        room *= keys is None or keys > last
        overlaps = [min(round(seconds * per_second), room) for seconds in TIMED_OVERLAPS]
    else:
        arrived, action = planned(0)
        room = min(room, keys_on_the_spot(action.frames, walk.start.space.size))
        overlaps = [round(share * min(max(action.arrival - closing_in, 0), room)) for share in OVERLAP_SHARES]
    for overlap in dict.fromkeys(overlaps):
        if is_timed:
            arrived, action = planned(overlap)
        is_short_enough = not overlap or overlap < action.arrival
        if is_short_enough and (joined := overlaid(walk, action.frames[: overlap + 1], arrived.world, progress)):
            return Approach(joined, arrived, action, overlap)
    raise AssertionError("Without an overlap, nothing can collide.")
