"""Searches as reaches pose them: from the posture at one random target to the postures that touch another."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path as File
from typing import Any

import numpy as np
import scenes

from waypose import api
from waypose.planners import Path, PlanError, Progress, shortcut
from waypose.planners.body.limits import JointLimits
from waypose.planners.body.posture_cost import PostureCost
from waypose.planners.body.sampling import HandGoal
from waypose.planners.body.space import BodySpace, build_space
from waypose.planners.manipulation.goals import find_goals
from waypose.planners.manipulation.movement import GOAL_COST_MARGIN, SEARCH_BUDGETS
from waypose.planners.manipulation.path_planner import SHORTCUTS, PathPlanner
from waypose.planners.manipulation.path_query import PathQuery
from waypose.planners.motion.smoothing import smooth

BUDGET = SEARCH_BUDGETS[-1]
Box = tuple[tuple[float, float, float], tuple[float, float, float]]
Places = Mapping[str, Box]
"""For each busy hand, the box in which its target lies."""


def shelf(top: float, left: float = -0.38, right: float = 0.05) -> Box:
    return (left, -0.66, top + 0.06), (right, -0.52, top + 0.26)


ON_TABLE: Box = (-0.4, -0.75, 0.82), (0.0, -0.58, 0.9)
UNDER_TABLE: Box = (-0.4, -0.72, 0.45), (0.0, -0.58, 0.66)
THROUGH_HATCH: Box = (-0.3, -0.68, 1.15), (-0.1, -0.55, 1.35)
SHELVES = (0.9, 1.26, 1.62)
# The furniture, and the places between which the hands move. No places at all mean standing at ease.
SCENES: dict[str, tuple[Callable[[], Any], list[Places]]] = {
    "shelves": (scenes.bookcase, [{"R": shelf(top)} for top in SHELVES]),
    "hatch": (scenes.hatch, [{}, {"R": THROUGH_HATCH}]),
    "under a table": (scenes.table, [{"R": ON_TABLE}, {"R": UNDER_TABLE}]),
    "two hands": (scenes.bookcase, [{"L": shelf(top, 0.08, 0.3), "R": shelf(top, -0.3, -0.08)} for top in SHELVES[:2]]),
}


def length(query: PathQuery, waypoints: np.ndarray) -> float:
    """Return a path's length in the metric by which edges are checked, which is about metres of skin."""
    return float(np.linalg.norm(np.diff(query.space.embed_travel(waypoints), axis=0), axis=1).sum())


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that a call takes and its result, which is None if the budget ran out."""
    began = time.perf_counter()
    try:
        result = call()
    except PlanError as refusal:
        assert refusal.status == "out_of_budget", refusal
        result = None
    return time.perf_counter() - began, result


@contextmanager
def counting(query: PathQuery) -> Iterator[list[int]]:
    """Note the poses that each call of the kernel decides, those that a sweep passes over included."""
    kernel, counts = query.space._free_steps, []

    def counted(start: np.ndarray, end: np.ndarray, steps: int, longest: int) -> int:
        free = kernel(start, end, steps, longest)
        counts.append(min(free + 1, steps))
        return free

    query.space.__dict__["_free_steps"] = counted
    try:
        yield counts
    finally:
        query.space.__dict__["_free_steps"] = kernel


def teach(path_planner: PathPlanner, query: PathQuery, path: Path) -> float:
    """Smooth the path planner's last path as a reach would, and let it learn that. Return the seconds of learning."""
    short = shortcut(query.space, path.waypoints, groups=query.groups, attempts=SHORTCUTS)
    curve = smooth(query.space, short, query.busy, 0, Progress())
    return timed(lambda: path_planner.accept_last_path(curve, Progress()))[0]


def _postures(space: BodySpace, places: Places, rng: np.random.Generator) -> tuple[PostureCost, np.ndarray]:
    goals = {side: HandGoal(rng.uniform(*box)) for side, box in places.items()}
    posture_cost = PostureCost(
        space.with_touch_targets(np.reshape([goal.point for goal in goals.values()], (-1, 3))), goals
    )
    return posture_cost, find_goals(posture_cost, rng, 0, Progress())


def draw(model: api.Model, places: Sequence[Places], rng: np.random.Generator) -> PathQuery | None:
    """Return a search between two of the places, or None if a target has no posture or a direct motion is free."""
    standing, (first, second) = model.space, (places[i] for i in rng.choice(len(places), 2, replace=False))
    _, starts = _postures(standing, first, rng)
    if not len(starts):
        return None
    space = build_space(standing.body, JointLimits(), standing.frames(starts[0]), standing.tree)
    posture_cost, goals = _postures(space, second, rng)
    if not len(goals):
        return None
    costs = posture_cost.cost(goals)
    goals = goals[costs < costs.min() + GOAL_COST_MARGIN]
    if any(posture_cost.space.free_share(space.start, goal) == 1 for goal in goals):
        return None
    return PathQuery(posture_cost.space, model._scenery, goals, tuple({**first, **second}))


def stage(furnish: Callable[[], Any], rig: File | None) -> tuple[Any, Any]:
    """Build a scene in a new file. Gives its character and its furniture."""
    scenes.new_file()
    armature, _ = scenes.character(rig), scenes.floor()
    return armature, furnish()


def in_scene(name: str, rig: File | None, seed: int, count: int) -> list[PathQuery]:
    """Build one of `SCENES`, and return some random searches in it."""
    furnish, places = SCENES[name]
    model, rng = api.capture(stage(furnish, rig)[0]), np.random.default_rng(seed)
    return list(islice(filter(None, (draw(model, places, rng) for _ in range(100 * count))), count))
