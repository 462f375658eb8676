"""Walk into range of a target, and reach for it while coming to rest."""

from dataclasses import dataclass, replace

from ..arrays import Floats
from ..body.skeleton import MIRRORS
from ..errors import PlanError
from ..manipulation.reach import plan_reach
from ..manipulation.situation import Situation
from ..manipulation.targets import Target
from ..motion.motion import Motion
from ..progress import Progress
from .destinations import WithinReach
from .modes import step_and_reach
from .performance import Walk
from .start import begin
from .walk import Wish, plan_walk

STANCES = 5  # that are walked to before it gives up
OVERLAP = 0.3  # seconds in an adult by which the reach begins before the walk would have ended


@dataclass(frozen=True, eq=False)
class Approach:
    walk: Walk  # up to the key on which the reach begins
    arrived: Situation
    reach: Motion
    sides: tuple[str, ...]

    @property
    def keys(self) -> int:
        return len(self.walk.motion.frames) + len(self.reach.frames) - 1


def plan_approach(situation: Situation, target: Target, hand: str, wish: Wish, progress: Progress) -> Approach:
    """`wish` says how to walk, and after how many keys the hand arrives. Its goal is not used."""
    start = begin(situation, wish.style, wish.seed, wish.bends_toes, progress)
    place, overlap = start.outset.place, round(OVERLAP * start.walker.tempo / situation.interval)

    def reach(walk: Walk, keys: int | None = wish.keys) -> Approach:
        last = len(walk.motion.frames) - 1 - overlap
        frames, world = walk.motion.frames[: last + 1], walk.start.situation.world.after(last - walk.start.prelude)
        arrived = replace(situation, frames=frames[-1], previous=frames[-2], at_rest=False, world=world)
        steps = None if keys is None else max(keys - last, 1)
        motion, sides = plan_reach(arrived, target, hand, steps, wish.seed, progress)
        walk = replace(walk, motion=replace(walk.motion, frames=frames), travel=walk.travel[: last + 1])
        return Approach(walk, arrived, motion, sides)

    goal = WithinReach(target, MIRRORS.get(hand, 0.0 if hand == "both" else -1.0), place)
    if start.outset.swinging is None and (found := step_and_reach(start, goal.aim(start.walker), reach, progress)):
        return found
    failed: list[Floats] = []
    refusal = None
    for _ in range(STANCES):
        try:
            walk = plan_walk(situation, replace(wish, goal=replace(goal, failed=failed), keys=None), progress)
        except PlanError as error:
            raise refusal if refusal and error.status != "cancelled" else error from None
        try:
            found = reach(walk, None)
            if wish.keys is None:
                return found
        except PlanError as error:
            if error.status in ("cancelled", "bad_input"):
                raise
            refusal = refusal or error
            failed.append(walk.prints.points[-2:].mean(axis=0))
            continue
        keys = max(wish.keys - (len(found.reach.frames) - 1) + overlap, 1)
        return reach(plan_walk(situation, replace(wish, goal=replace(goal, failed=failed), keys=keys), progress))
    assert refusal is not None
    raise refusal
