"""Solved tasks, each kept as a few attractor points, and the metric by which a new task recalls them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import PlanError
from .shorten import corners
from .space import Space, edge_lengths

MOST_TASKS = 200  # beyond this many, the oldest are forgotten (tuned)
SAME_TASK = 0.04  # of a path's length: a new task this near to an old one replaces it (tuned)
NO_SURROUNDINGS = np.empty((0, 0))  # the default, with which tasks are compared by their ends alone


@dataclass(frozen=True, eq=False)
class SolvedTask:
    """One remembered path, with a description of the obstacles round it."""

    waypoints: Floats  # the start, the attractors, and the goal
    surroundings: Floats  # (places, measures)


class Experience:
    """A store of solved tasks, which guides the `attractors` planner.

    The distance between two tasks is the sum of the distances between their starts, their goals and their
    *surroundings*. The surroundings are any numbers that describe the nearby obstacles, in the units of the space's
    metric, with one row for each of some places from the start to the goal. A task can also be used backwards.
    """

    def __init__(self, tasks: Iterable[SolvedTask] = ()) -> None:
        self._keep(list(tasks))

    def __len__(self) -> int:
        return len(self.tasks)

    def learn(self, space: Space, waypoints: ArrayLike, surroundings: ArrayLike = NO_SURROUNDINGS) -> None:
        """Remember a path. A smooth one that keeps clear of the obstacles will guide best."""
        waypoints = np.asarray(waypoints, float)
        surroundings = np.atleast_2d(np.asarray(surroundings, float))
        task = SolvedTask(corners(space, waypoints), surroundings)
        if len(task.waypoints) > 2:
            distances = self._distances(space, waypoints[0], waypoints[-1:], surroundings).min(axis=(0, 2))
            others = np.flatnonzero(distances > SAME_TASK * edge_lengths(space, waypoints).sum())
            self._keep([*(self.tasks[i] for i in others), task][-MOST_TASKS:])

    def recall(self, space: Space, start: Floats, goals: Floats, surroundings: ArrayLike, count: int) -> list[Floats]:
        """Return the waypoints of the `count` most similar tasks, best first, each ordered to run from `start`."""
        distances = self._distances(space, start, goals, np.atleast_2d(np.asarray(surroundings, float))).min(axis=2)
        best = distances.min(axis=0).argsort()[:count].tolist()
        return [self.tasks[i].waypoints[:: 1 if distances[0, i] <= distances[1, i] else -1] for i in best]

    def _keep(self, tasks: list[SolvedTask]) -> None:
        """Replace the tasks, and index their ends and their surroundings in both directions."""
        self.tasks = tuple(tasks)
        self._ends = np.array([[task.waypoints[end] for task in tasks] for end in (0, -1)])
        self._surroundings = np.array([[task.surroundings[::direction] for task in tasks] for direction in (1, -1)])

    def _distances(self, space: Space, start: Floats, goals: Floats, surroundings: Floats) -> Floats:
        """Return the (2, tasks, goals) distances from a query to each task, run forwards and backwards."""
        if not self.tasks:
            return np.empty((2, 0, len(goals)))
        if (self._ends.shape[2:], self._surroundings.shape[2:]) != (start.shape, surroundings.shape):
            raise PlanError("bad_input", "The experience is of a space, or of surroundings, with another shape.")
        points = space.embed(np.vstack([start, goals, *self._ends]))
        asked = points[: 1 + len(goals)]
        known = points[1 + len(goals) :].reshape(2, len(self), 1, -1)
        apart = np.linalg.norm(known - asked, axis=-1)
        changes = np.sqrt(((self._surroundings - surroundings) ** 2).sum(axis=(2, 3)))
        return apart[:, :, :1] + apart[::-1, :, 1:] + changes[..., None]
