"""Plan a whole-body reach, or the return to a relaxed stance."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from ..body.posture_cost import PostureCost
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..errors import PlanError
from ..geometry.enclosure import is_walled_off
from ..geometry.rotations import length
from ..motion.motion import Motion
from ..motion.timing import RETURNING
from ..progress import Progress
from . import targets
from .movement import SEARCH_BUDGETS, MovementPlanner, refuse_if_far
from .planning_scene import PlanningScene, starting_space
from .targets import Target

# Metres in an adult of the grid that tests for a walled-off target; half a wrist's thickness (tuned).
ENCLOSURE_CELL = 0.025
MAX_ARM_DETOUR = 0.4  # metres in an adult by which an arm can go round something: a forearm and a palm (tuned)
MAX_REACH = 1.8  # metres in an adult from where the shoulders start, in a deep crouch (tuned)


class ReachBudget(NamedTuple):
    """The limits on how hard a reach is tried from one stance."""

    hands: int  # the number of hands that are tried, if the choice is free
    surface_points: int  # the number of points on a surface that are tried for each hand
    search_budgets: tuple[int, ...]  # samples for each path search to such a point


FULL_BUDGET = ReachBudget(
    2, targets.MAX_SURFACE_POINTS, SEARCH_BUDGETS
)  # for a reach that has only this stance (tuned)
MEDIUM_BUDGET = ReachBudget(2, 2, SEARCH_BUDGETS[:3])  # for a reach that can try other stances (tuned)
SMALL_BUDGET = ReachBudget(1, 1, SEARCH_BUDGETS[:2])  # for a reach that has already failed from other stances (tuned)


def plan_reach(
    planning_scene: PlanningScene,
    target: Target,
    hand: str,
    steps: int | None,
    seed: int,
    progress: Progress,
    budget: ReachBudget = FULL_BUDGET,
) -> tuple[Motion, tuple[str, ...]]:
    """Return a verified motion that ends touching a target, and the sides of the hands that touch it.

    `hand` is "L", "R", "both" or "auto". The motion takes `steps` keys, if that is given.
    """
    progress.enter("Finding the start", 0.1)
    space = starting_space(planning_scene, progress)
    rng = np.random.default_rng(seed)
    choices: dict[str, list[tuple[str, ...]]] = {
        "auto": [(side,) for side in targets.sides_by_nearness(space, target)],
        "both": [SIDES],
    }
    refusals = []
    for sides in _available_hands(planning_scene, choices.get(hand, [(hand,)]))[: budget.hands]:
        for point in islice(targets.touch_points(space, target, sides), budget.surface_points):
            try:
                refuse_if_far(space, target.in_words, point)
                goals = targets.hand_goals(space, target, point, sides)
                posture_cost = PostureCost(
                    space.with_touch_targets(np.array([goal.point for goal in goals.values()])), goals
                )
                movement = MovementPlanner(
                    planning_scene, target.in_words, steps, rng, progress, budgets=budget.search_budgets
                )
                return movement.run(posture_cost), sides
            except PlanError as refusal:
                if refusal.status == "bad_input":
                    raise
                refusals.append(refusal)
                if (
                    len(refusals) == 1
                    and budget.surface_points > 1
                    and _is_walled_off(planning_scene, space, target, refusal)
                ):
                    raise
    raise refusals[0]


def _is_walled_off(planning_scene: PlanningScene, space: BodySpace, target: Target, refusal: PlanError) -> bool:
    """Tell whether a first try failed because no hand can get near the target, so that more tries would be wasted."""
    if refusal.status not in ("goal_blocked", "no_route"):
        return False
    shoulders = targets.shoulders(space, SIDES)
    size = space.size
    points = np.array(list(targets.touch_points(space, target, SIDES)))
    points = points[length(points - shoulders) < MAX_REACH * size]
    return len(points) > 0 and is_walled_off(
        planning_scene.world.static.tree, shoulders, points, ENCLOSURE_CELL * size, MAX_ARM_DETOUR * size
    )


def _available_hands(planning_scene: PlanningScene, choices: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Return the choices whose hands are empty. Failing those, a hand may reach with its prop in it."""
    loads = planning_scene.body.loads
    if shared := next((load for load in loads if len(load.sides) > 1), None):
        raise PlanError("bad_input", f"Both hands are full: they hold '{shared.name}'. Put that down first.")
    unladen = [sides for sides in choices if not any(map(planning_scene.body.load_in, sides))]
    return [sides for sides in choices if all(map(planning_scene.body.is_free, sides))] or unladen or choices


def plan_relax(planning_scene: PlanningScene, seed: int, progress: Progress) -> Motion:
    """Return a verified motion that ends standing at ease."""
    progress.enter("Finding the start", 0.1)
    posture_cost = PostureCost(starting_space(planning_scene, progress), {})
    movement = MovementPlanner(
        planning_scene, "a relaxed stance", None, np.random.default_rng(seed), progress, profile=RETURNING
    )
    return movement.run(posture_cost)
