"""Walk into range of something, and begin to reach for it before the last step has ended.

The deed is planned from the stance in which the walk ends. Its beginning is then laid over the walk's end.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ..arrays import Floats
from ..body.leg_ik import put_foot
from ..body.load import closed
from ..body.skeleton import MIRRORS
from ..body.stance import FEET, whole_leg
from ..errors import FINAL, PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.world import World
from ..manipulation.planning_scene import PlanningScene
from ..manipulation.reach import BRIEF, FAIR, plan_reach
from ..manipulation.targets import Target
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .destinations import WithinReach
from .modes import step_and_reach
from .out_of_range import out_of_range
from .start import begin
from .synthesis import Walk
from .walk import WalkQuery, plan_walk
from .walker import build_of

STANCES = 5  # that are walked to before it gives up
OVERLAPS = (0.8, 0.55, 0.3, 0.0)  # seconds in an adult by which the deed begins before the walk ends, tried in turn
MOST_OVERLAP = 0.62  # of the time until the hand arrives
SLIDE = 0.0005  # metres in an adult


class StationaryAction(Protocol):
    """Something that is done on the spot, from rest."""

    @property
    def frames(self) -> Floats: ...

    @property
    def arrival(self) -> int:
        """The key on which the hand gets there."""


Done = TypeVar("Done", bound=StationaryAction)


class PlannedReach(NamedTuple):
    frames: Floats
    arrival: int
    sides: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Approach(Generic[Done]):
    walk: Walk  # whose last keys have the deed's first ones laid over them
    arrived: PlanningScene
    deed: Done
    overlap: int  # how many those are

    @property
    def arrival(self) -> int:
        return len(self.walk.motion.frames) - 1 + self.deed.arrival - self.overlap


def plan_approach(
    planning_scene: PlanningScene, target: Target, hand: str, walk_query: WalkQuery, progress: Progress
) -> Approach[PlannedReach]:
    failures = 0

    def reach(arrived: PlanningScene, steps: int | None) -> PlannedReach:
        nonlocal failures
        try:
            thoroughness = BRIEF if failures else FAIR
            motion, sides = plan_reach(arrived, target, hand, steps, walk_query.seed, progress, thoroughness)
        except PlanError as refusal:
            failures += refusal.status != "out_of_reach"
            raise
        return PlannedReach(motion.frames, len(motion.frames) - 1, sides)

    usual = "L" if planning_scene.body.is_free("L") and not planning_scene.body.is_free("R") else "R"
    goal = WithinReach(
        target, MIRRORS.get(usual if hand == "auto" else hand, 0.0), planning_scene.frames[FEET, :, 3].mean(0)
    )
    try:
        return go_and(planning_scene, goal, reach, walk_query, progress)
    except PlanError as refusal:
        if refusal.status in FINAL:
            raise
        # The search for a stance blames whatever it could not climb, when the target is too high or too far in.
        build = build_of(planning_scene.body.bare, True)
        what, feet = target.in_words[0].upper() + target.in_words[1:], goal.start - build.feet[0].ankle
        raise out_of_range(planning_scene.world.static, goal.aim(build), feet, build.size, what) or refusal from None


def go_and(
    planning_scene: PlanningScene,
    goal: WithinReach,
    act: Callable[[PlanningScene, int | None], Done],
    walk_query: WalkQuery,
    progress: Progress,
) -> Approach[Done]:
    """`act` takes the keys until arrival, if they are set. So does `walk_query`, whose goal is not used."""
    start = begin(planning_scene, walk_query.style, walk_query.seed, walk_query.bends_toes, progress)

    def then(walk: Walk, keys: int | None = walk_query.keys) -> Approach[Done]:
        return follow_walk(planning_scene, walk, act, keys, progress)

    goal, failed = replace(goal, start=start.initial_stance.place), list(goal.failed)
    if start.initial_stance.swinging is None and (found := step_and_reach(start, goal, then, progress)):
        return found
    refusal = None
    for _ in range(STANCES):
        try:
            walk = plan_walk(
                planning_scene, replace(walk_query, goal=replace(goal, failed=failed), keys=None), progress
            )
        except PlanError as error:
            raise refusal or error from None
        try:
            found = then(walk, None)
            if walk_query.keys is None:
                return found
        except PlanError as error:
            if error.status == "bad_input":
                raise
            refusal = refusal or error
            failed.append(walk.prints.points[-2:].mean(axis=0))
            continue
        keys = max(walk_query.keys - found.deed.arrival + found.overlap, 1)
        return then(
            plan_walk(planning_scene, replace(walk_query, goal=replace(goal, failed=failed), keys=keys), progress)
        )
    assert refusal is not None
    raise refusal


def follow_walk(
    planning_scene: PlanningScene,
    walk: Walk,
    act: Callable[[PlanningScene, int | None], Done],
    keys: int | None,
    progress: Progress,
) -> Approach[Done]:
    """With the most overlap that is sound. The hand arrives some `keys` after the walk's start, if that is given."""
    overlaps = [round(seconds * walk.start.walker.tempo / planning_scene.interval) for seconds in OVERLAPS]
    last, world, deed, overlaid = len(walk.motion.frames) - 1, walk.start.planning_scene.world, None, None
    for wanted in overlaps:
        overlap = min(wanted, last - walk.start.prelude - 1, 3 * max(keys - last, 0) // 2 if keys else wanted)
        if deed is None or keys is not None or world.movers:  # its timing depends on the overlap
            arrived = replace(
                planning_scene, frames=walk.motion.frames[-1], previous=None, at_rest=False, may_settle=False
            )
            arrived = replace(arrived, world=world.after(last - walk.start.prelude - overlap))
            deed = act(arrived, None if keys is None else max(keys - last + overlap, 1))
        if overlap > (most := int(MOST_OVERLAP * deed.arrival)) and world.movers:
            continue
        overlap = min(overlap, most)
        if overlaid := _overlaid(walk, deed.frames[: overlap + 1], arrived.world, progress):
            break
    assert overlaid and deed
    return Approach(overlaid, arrived, deed, overlap)


def _overlaid(walk: Walk, frames: Floats, world: World, progress: Progress) -> Walk | None:
    """A walk with what some poses add to its last one added to its own last keys, if it is sound then."""
    if len(frames) == 1:
        return walk
    start, first = walk.start, len(walk.motion.frames) - len(frames)
    tail = replace(walk.motion, frames=walk.motion.frames[first:])
    ours, theirs = tail.local(), replace(tail, frames=frames).local()
    turns = ours[..., :3] @ rotations.transposed(theirs[0, ..., :3]) @ theirs[..., :3]
    laid = rotations.frame(turns, ours[..., 3] + (theirs - theirs[0])[..., 3])
    laid = Motion.from_local(laid, tail.parents, tail.interval).frames
    for foot in FEET:
        laid[:, whole_leg(foot)] = put_foot(laid[:, whole_leg(foot)], tail.frames[:, foot])
    laid = closed(start.space.body.skeleton, start.space.body.loads, laid)
    if length((laid - tail.frames)[:, FEET, :, 3]).max() > SLIDE * start.space.size:
        return None
    if first_collision(start.space, world, replace(tail, frames=laid), progress):
        return None
    return replace(walk, motion=replace(tail, frames=np.concatenate([walk.motion.frames[:first], laid])))
