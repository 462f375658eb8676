"""Walk into range of a target, and begin to act on it before the last step has ended.

The action is planned from the stance in which the walk ends. Its first keys are then added to the walk's last keys.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ..arrays import Floats
from ..body.crouch import preferred_crouches
from ..body.leg_ik import put_foot
from ..body.load import with_closed_chains
from ..body.skeleton import MIRRORS
from ..body.stance import FEET, whole_leg
from ..errors import FINAL, PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.reach import MEDIUM_BUDGET, SMALL_BUDGET, plan_reach
from ..manipulation.targets import Target
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .modes import step_and_reach
from .out_of_range import out_of_range
from .start import prepare_walk
from .synthesis import Walk, first_collision_if_stiff
from .walk import plan_walk
from .walk_query import WalkQuery
from .walker import measure_body
from .within_reach import WithinReach

MAX_STANCES = 5  # stances that are walked to before the approach is refused (tuned)
# Seconds in an adult by which the action begins before the walk ends, tried in turn (tuned).
OVERLAPS = (0.8, 0.55, 0.3, 0.0)
MAX_OVERLAP_SHARE = 0.62  # share of the time until the hand arrives (tuned)
MAX_FOOT_SLIDE = 0.0005  # metres in an adult by which the overlap may move a foot (tuned)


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
        keys = max(walk_query.keys - found.action.arrival + found.overlap, 1)
        return act_after(
            plan_walk(planning_scene, replace(walk_query, goal=replace(goal, failed=failed), keys=keys), progress)
        )
    assert refusal is not None
    raise refusal


def act_after_walk(
    planning_scene: PlanningScene,
    walk: Walk,
    plan_action: Callable[[PlanningScene, int | None], ActionT],
    keys: int | None,
    progress: Progress,
) -> Approach[ActionT]:
    """Plan an action from the end of a walk, with the longest overlap that neither collides nor slides a foot.

    If `keys` is given, the hand arrives that many keys after the start of the walk.
    """
    overlaps = [round(seconds * walk.start.walker.time_scale / planning_scene.interval) for seconds in OVERLAPS]
    last = len(walk.motion.frames) - 1
    world = walk.start.planning_scene.world
    action = None
    overlaid = None
    for wanted in overlaps:
        overlap = min(wanted, last - walk.start.prelude - 1, 3 * max(keys - last, 0) // 2 if keys else wanted)
        # The action is planned again whenever its timing depends on the overlap.
        if action is None or keys is not None or world.movers:
            arrived = replace(
                planning_scene, frames=walk.motion.frames[-1], previous=None, at_rest=False, may_settle=False
            )
            arrived = replace(arrived, world=world.after(last - walk.start.prelude - overlap))
            action = plan_action(arrived, None if keys is None else max(keys - last + overlap, 1))
        if overlap > (most := int(MAX_OVERLAP_SHARE * action.arrival)) and world.movers:
            continue
        overlap = min(overlap, most)
        if overlaid := _overlaid(walk, action.frames[: overlap + 1], arrived.world, progress):
            break
    assert overlaid and action
    return Approach(overlaid, arrived, action, overlap)


def _overlaid(walk: Walk, frames: Floats, world: World, progress: Progress) -> Walk | None:
    """Return the walk with an action's first `frames` added to its last keys, or None if that collides or slides."""
    if len(frames) == 1:
        return walk
    start = walk.start
    first = len(walk.motion.frames) - len(frames)
    tail = replace(walk.motion, frames=walk.motion.frames[first:])
    walking = tail.local()
    acting = replace(tail, frames=frames).local()
    turns = walking[..., :3] @ rotations.transposed(acting[0, ..., :3]) @ acting[..., :3]
    laid = rotations.frame(turns, walking[..., 3] + (acting - acting[0])[..., 3])
    laid = Motion.from_local(laid, tail.parents, tail.interval).frames
    for foot in FEET:
        laid[:, whole_leg(foot)] = put_foot(laid[:, whole_leg(foot)], tail.frames[:, foot])
    laid = with_closed_chains(start.space.body.skeleton, start.space.body.loads, laid)
    if length((laid - tail.frames)[:, FEET, :, 3]).max() > MAX_FOOT_SLIDE * start.space.size:
        return None
    checks = first_collision, first_collision_if_stiff
    if any(check(start.space, world, replace(tail, frames=laid), progress) for check in checks):
        return None
    return replace(walk, motion=replace(tail, frames=np.concatenate([walk.motion.frames[:first], laid])))
