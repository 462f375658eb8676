"""Searches as reaches pose them: from the posture at one random target to the postures that touch another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scenes

from waypose import api
from waypose.planners import Progress
from waypose.planners.body.comfort import Comfort
from waypose.planners.body.limits import JointLimits
from waypose.planners.body.sampling import HandGoal
from waypose.planners.body.space import BodySpace, build_space
from waypose.planners.manipulation.goals import find_goals
from waypose.planners.manipulation.reach import NEARLY_AS_GOOD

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


@dataclass(frozen=True, eq=False)
class Query:
    comfort: Comfort
    goals: np.ndarray
    busy: tuple[str, ...]

    @property
    def space(self) -> BodySpace:
        return self.comfort.space

    def length(self, waypoints: np.ndarray) -> float:
        """In the coordinates scaled by their levers, which is about metres of skin, and is the metric given to OMPL."""
        return float(np.linalg.norm(np.diff(waypoints, axis=0) * self.space.coordinates.levers, axis=1).sum())


def _postures(space: BodySpace, places: Places, rng: np.random.Generator) -> tuple[Comfort, np.ndarray]:
    goals = {side: HandGoal(rng.uniform(*box)) for side, box in places.items()}
    comfort = Comfort(space.touching(np.reshape([goal.point for goal in goals.values()], (-1, 3))), goals)
    return comfort, find_goals(comfort, rng, 0, Progress())


def draw(standing: BodySpace, first: Places, second: Places, rng: np.random.Generator) -> Query | None:
    """None if a target has no posture, or if a direct motion is free."""
    _, starts = _postures(standing, first, rng)
    if not len(starts):
        return None
    space = build_space(standing.body, JointLimits(), standing.frames(starts[0]), standing.tree)
    comfort, goals = _postures(space, second, rng)
    if not len(goals):
        return None
    costs = comfort.cost(goals)
    goals = goals[costs < costs.min() + NEARLY_AS_GOOD]
    if any(comfort.space.free_share(space.start, goal) == 1 for goal in goals):
        return None
    return Query(comfort, goals, tuple({**first, **second}))


def stage(name: str, rig: Path | None) -> Any:
    """Build a scene in a new file, and give its character."""
    scenes.new_file()
    armature = scenes.character(rig)
    scenes.floor(), SCENES[name][0]()
    return armature


def queries(name: str, rig: Path | None, seed: int) -> Iterator[Query]:
    """An endless supply, for one scene."""
    standing, places, rng = api.capture(stage(name, rig)).space, SCENES[name][1], np.random.default_rng(seed)
    while True:
        first, second = rng.choice(len(places), 2, replace=False)
        if query := draw(standing, places[first], places[second], rng):
            yield query
