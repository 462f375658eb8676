"""OMPL on our space: the same validity kernel, goals and resolution, with the cost of calling Python taken off.

Its coordinates are ours times their lever arms, so its Euclidean metric is the one that spaces our checks of an edge.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ompl import base, geometric, util
from queries import length

from waypose.planners.body.linearise import free_coordinates
from waypose.planners.body.space import RESOLUTION
from waypose.planners.manipulation.path_query import PathQuery

util.setLogLevel(util.LOG_NONE)
SEGMENTS = 300  # in the edge by which the cost of a callback is measured


@dataclass(frozen=True)
class Outcome:
    seconds: float
    checks: int
    waypoints: np.ndarray | None  # after simplifying


def seed_with(seed: int) -> None:
    util.RNG.setSeed(seed + 1)


class Peer:
    def __init__(self, query: PathQuery) -> None:
        space, coordinates = query.space, query.space.coordinates
        self.query, self.checks = query, 0
        self.free = free_coordinates(space)
        self.lever_arms = coordinates.lever_arms[self.free] / space.size
        self.vectors, bounds = base.RealVectorStateSpace(len(self.free)), base.RealVectorBounds(len(self.free))
        for axis, (low, high) in enumerate((coordinates.bounds[:, self.free] * self.lever_arms).T):
            bounds.setLow(axis, low - 1e-9), bounds.setHigh(axis, high + 1e-9)
        self.vectors.setBounds(bounds)

    def solve(self, name: str, step: float, limit: float) -> Outcome:
        """Find a first path. `step` is the planner's range or BIT*'s batch, and `limit` the seconds with callbacks."""
        information = self._information(steps=1)
        problem, goals = base.ProblemDefinition(information), base.GoalStates(information)
        problem.addStartState(self._state(self.query.space.start))
        for goal in self.query.goals:
            goals.addState(self._state(goal))
        problem.setGoal(goals)
        planner = getattr(geometric, name)(information)
        if name == "BITstar":
            planner.setSamplesPerBatch(int(step)), planner.setStopOnSolnImprovement(True)
        else:
            planner.setRange(step)
        planner.setProblemDefinition(problem)
        planner.setup()

        self.checks, began = 0, time.perf_counter()
        planner.solve(limit)
        seconds, checks = time.perf_counter() - began, self.checks
        seconds -= checks * self.overhead()
        if not problem.hasExactSolution():
            return Outcome(seconds, checks, None)
        path = problem.getSolutionPath()
        geometric.PathSimplifier(information, goals).simplifyMax(path)
        waypoints = np.tile(self.query.space.start, (path.getStateCount(), 1))
        waypoints[:, self.free] = [
            path.getState(i)[0 : len(self.free)] / self.lever_arms for i in range(len(waypoints))
        ]
        return Outcome(seconds, checks, waypoints)

    def overhead(self) -> float:
        """Return the seconds of a check whose kernel is given no poses, so that OMPL's interpolation is free too."""
        information = self._information(steps=0)
        start = self.query.space.start
        direction = self.query.goals[0] - start
        ends = (
            start,
            start + direction * SEGMENTS * RESOLUTION / length(self.query, np.array([0 * start, direction])),
        )
        states = [self._state(q) for q in ends]
        self.checks, began = 0, time.perf_counter()
        information.checkMotion(*states)
        return (time.perf_counter() - began) / self.checks

    def _information(self, steps: int) -> Any:
        information = base.SpaceInformation(self.vectors)
        information.setStateValidityChecker(self._checker(steps))
        information.setStateValidityCheckingResolution(RESOLUTION / self.vectors.getMaximumExtent())
        information.setup()
        return information

    def _checker(self, steps: int) -> Callable[[Any], bool]:
        kernel, q, count = self.query.space._free_steps, self.query.space.start.copy(), len(self.free)

        def is_valid(state: Any) -> bool:
            self.checks += 1
            q[self.free] = state[0:count] / self.lever_arms
            return kernel(q, q, steps, 1) == steps

        return is_valid

    def _state(self, q: np.ndarray) -> Any:
        state = self.vectors.allocState()
        for axis, value in enumerate((q[self.free] * self.lever_arms).tolist()):
            state[axis] = value
        return state
