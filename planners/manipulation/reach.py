"""Plan a whole-body reach, or the way back to rest."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from ..body.comfort import PostureCost
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry.enclosure import is_walled_off
from ..geometry.rotations import length
from ..motion.motion import Motion
from ..progress import Progress
from . import targets
from .movement import ROUTE_BUDGETS, MovementPlanner, refuse_if_far
from .planning_scene import PlanningScene, starting_space
from .targets import Target

CELL = 0.025  # metres in an adult: a wrist is as thick as two of these
BEND = 0.4  # metres in an adult by which an arm can go round something, which is the length of a forearm and a palm
LONGEST_REACH = 1.8  # metres in an adult from where the shoulders start, in a deep crouch


class ReachBudget(NamedTuple):
    """How hard a reach is tried from one stance."""

    hands: int  # that are tried, if the choice is free
    spots: int  # on a surface, for each hand
    budgets: tuple[int, ...]  # of the searches for a route to each


FULL = ReachBudget(2, targets.SURFACE_SPOTS, ROUTE_BUDGETS)
FAIR = ReachBudget(2, 2, ROUTE_BUDGETS[:3])  # where other stances can be tried
BRIEF = ReachBudget(1, 1, ROUTE_BUDGETS[:2])  # where other stances have failed


def plan_reach(
    planning_scene: PlanningScene,
    target: Target,
    hand: str,
    steps: int | None,
    seed: int,
    progress: Progress,
    thoroughness: ReachBudget = FULL,
) -> tuple[Motion, tuple[str, ...]]:
    """A verified motion that ends touching a target, and the sides that do. It takes `steps` keys, if given."""
    progress.enter("Finding the start", 0.1)
    space, rng = starting_space(planning_scene, progress), np.random.default_rng(seed)
    choices: dict[str, list[tuple[str, ...]]] = {
        "auto": [(side,) for side in targets.sides_by_nearness(space, target)],
        "both": [SIDES],
    }
    refusals = []
    for sides in _free(planning_scene, choices.get(hand, [(hand,)]))[: thoroughness.hands]:
        for spot in islice(targets.spots(space, target, sides), thoroughness.spots):
            try:
                refuse_if_far(space, target.in_words, spot)
                goals = targets.hand_goals(space, target, spot, sides)
                comfort = PostureCost(space.touching(np.array([goal.point for goal in goals.values()])), goals)
                movement = MovementPlanner(
                    planning_scene, target.in_words, steps, rng, progress, budgets=thoroughness.budgets
                )
                return movement.run(comfort), sides
            except PlanError as refusal:
                if refusal.status == "bad_input":
                    raise
                refusals.append(refusal)
                if (
                    len(refusals) == 1
                    and thoroughness.spots > 1
                    and is_shut_off(planning_scene, space, target, refusal)
                ):
                    raise
    raise refusals[0]


def is_shut_off(planning_scene: PlanningScene, space: BodySpace, target: Target, refusal: PlanError) -> bool:
    """Tell whether a first try failed because no hand can get near the target, so that more tries would be wasted."""
    if refusal.status not in ("goal_blocked", "no_route"):
        return False
    shoulders, size = targets.shoulders(space, SIDES), space.size
    spots = np.array(list(targets.spots(space, target, SIDES)))
    spots = spots[length(spots - shoulders) < LONGEST_REACH * size]
    return len(spots) > 0 and is_walled_off(
        planning_scene.world.static.tree, shoulders, spots, CELL * size, BEND * size
    )


def _free(planning_scene: PlanningScene, choices: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """The choices whose hands are empty. Failing those, a hand may reach with a prop of its own in it."""
    loads = planning_scene.body.loads
    if shared := next((load for load in loads if len(load.sides) > 1), None):
        raise PlanError("bad_input", f"Both hands are full: they hold '{shared.name}'. Put that down first.")
    unladen = [sides for sides in choices if not any(map(planning_scene.body.load_in, sides))]
    return [sides for sides in choices if all(map(planning_scene.body.is_free, sides))] or unladen or choices


def plan_relax(planning_scene: PlanningScene, seed: int, progress: Progress) -> Motion:
    """A verified motion that ends standing at ease."""
    progress.enter("Finding the start", 0.1)
    comfort = PostureCost(starting_space(planning_scene, progress), {})
    return MovementPlanner(planning_scene, "a relaxed stance", None, np.random.default_rng(seed), progress).run(comfort)
