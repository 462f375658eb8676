"""OMPL on a rigid shape's problems: our kernel, bounds and ends, with the cost of calling Python taken off."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from ompl import base, control, geometric, util

from waypose.planners.geometry import rotations
from waypose.planners.rigid.car import Car
from waypose.planners.rigid.space import EMPTY_TREE, RADIAN_WEIGHT, RigidSpace

util.setLogLevel(util.LOG_NONE)
RESOLUTION = 0.02  # metres between its checks. Ours misses nothing thicker than a millimetre
TICK = 0.05  # seconds: the control planner's step
TOLERANCE = 0.5  # how near to the goal the control planner must come


@dataclass(frozen=True)
class Outcome:
    seconds: float
    is_solved: bool = False
    error: float = math.nan  # metres from the goal, with the turn on its lever
    length: float = math.nan  # after simplifying


def _bounds(low: Any, high: Any) -> Any:
    bounds = base.RealVectorBounds(len(low))
    for axis, (least, most) in enumerate(zip(low, high, strict=True)):
        bounds.setLow(axis, float(least)), bounds.setHigh(axis, float(most))
    return bounds


class _Timer:
    """The callback that checks a state, and what it costs with the kernel given nothing to do."""

    def __init__(self, space: RigidSpace, read: Callable[[Any], tuple[float, ...]]) -> None:
        self.space, self.read, self.poses = space, read, list[tuple[float, ...]]()

    def is_valid(self, state: Any) -> bool:
        self.poses.append(pose := self.read(state))
        return self.space.is_valid(pose)

    def overhead(self, information: Any, ends: tuple[Any, Any]) -> float:
        """Return the seconds of a check in an empty world, so that OMPL's own interpolation is free too."""
        kept, usual, self.poses = self.poses, self.space, []
        self.space = RigidSpace(
            usual.body,
            EMPTY_TREE,
            usual.tolerances._replace(support_points=usual.tolerances.support_points[:0]),
            usual.bounds,
        )
        self.space.is_valid(np.zeros(6))
        began = time.thread_time()
        information.checkMotion(*ends)
        each = (time.thread_time() - began) / len(self.poses)
        self.poses, self.space = kept, usual
        return each


def _solve(information: Any, timer: _Timer, ends: tuple[Any, Any], step: float, limit: float) -> Any:
    information.setStateValidityChecker(timer.is_valid)
    information.setStateValidityCheckingResolution(RESOLUTION / information.getStateSpace().getMaximumExtent())
    information.setup()
    problem, planner = base.ProblemDefinition(information), geometric.RRTConnect(information)
    problem.setStartAndGoalStates(*ends)
    planner.setRange(step)
    planner.setProblemDefinition(problem)
    planner.setup()
    began = time.thread_time()
    planner.solve(limit)
    seconds = time.thread_time() - began - len(timer.poses) * timer.overhead(information, ends)
    if not problem.hasExactSolution():
        return Outcome(seconds)
    path = problem.getSolutionPath()
    error = information.distance(path.getState(path.getStateCount() - 1), ends[1])
    geometric.PathSimplifier(information).simplifyMax(path)
    return Outcome(seconds, True, error, path.length())


def rigid(space: RigidSpace, start: np.ndarray, goal: np.ndarray, step: float, limit: float) -> Outcome:
    """Plan in OMPL's SE(3). Its distance between rotations is half the angle, which a weight makes our metric."""
    states = base.SE3StateSpace()
    states.setBounds(_bounds(*space.bounds[:, :3]))
    states.setSubspaceWeight(1, 2 * RADIAN_WEIGHT * space.tolerances.bounding_radius)

    def read(state: Any) -> tuple[float, ...]:
        q = state.rotation()
        scale = 2 * math.acos(max(min(q.w, 1), -1)) / (math.hypot(q.x, q.y, q.z) or 1)
        return state.getX(), state.getY(), state.getZ(), scale * q.x, scale * q.y, scale * q.z

    ends = states.allocState(), states.allocState()
    for state, pose in zip(ends, (start, goal), strict=True):
        state.setXYZ(*pose[:3].tolist())
        q = state.rotation()
        q.w, q.x, q.y, q.z = rotations.to_quaternion(rotations.from_vector(pose[3:])).tolist()
    return _solve(base.SpaceInformation(states), _Timer(space, read), ends, step, limit)


def _planar(states: Any, car: Car) -> tuple[_Timer, tuple[Any, Any]]:
    states.setBounds(_bounds(*car.space.bounds[:, :2]))
    height, ends = float(car.ends[0, 2]), (states.allocState(), states.allocState())
    for state, (x, y, heading, *_) in zip(ends, car.states.tolist(), strict=False):
        state.setX(x), state.setY(y), state.setYaw(math.remainder(heading, 2 * math.pi) * (1 - 1e-12))
    return _Timer(car.space, lambda state: (state.getX(), state.getY(), height, 0, 0, state.getYaw())), ends


def reeds_shepp(car: Car, step: float, limit: float) -> Outcome:
    states = base.ReedsSheppStateSpace(car.radius)
    timer, ends = _planar(states, car)
    return _solve(base.SpaceInformation(states), timer, ends, step, limit)


def controlled(car: Car, limit: float) -> Outcome:
    """Plan with OMPL's control-space RRT. It sets speed and curvature at will, which is easier than our problem."""
    states, calls = base.SE2StateSpace(), [0]
    timer, ends = _planar(states, car)
    controls = control.RealVectorControlSpace(states, 2)
    controls.setBounds(_bounds((-car.manoeuvre_speed, -1 / car.radius), (car.manoeuvre_speed, 1 / car.radius)))
    information, (low, high) = control.SpaceInformation(states, controls), car.space.bounds[:, :2].tolist()

    def propagate(state: Any, given: Any, seconds: float, result: Any) -> None:
        calls[0] += 1
        way, heading = given[0] * seconds, state.getYaw()
        x, y = (
            state.getX() + way * math.cos(heading + way * given[1] / 2),
            state.getY() + way * math.sin(heading + way * given[1] / 2),
        )
        result.setX(min(max(x, low[0]), high[0])), result.setY(min(max(y, low[1]), high[1]))
        result.setYaw(math.remainder(heading + way * given[1], 2 * math.pi))

    states.setSubspaceWeight(1, 0.8 * car.radius)
    information.setStateValidityChecker(timer.is_valid), information.setStatePropagator(propagate)
    information.setPropagationStepSize(TICK), information.setMinMaxControlDuration(1, 40)
    information.setup()
    problem, planner = base.ProblemDefinition(information), control.RRT(information)
    problem.setStartAndGoalStates(*ends, TOLERANCE)
    planner.setProblemDefinition(problem)
    planner.setup()
    began = time.thread_time()
    planner.solve(base.timedPlannerTerminationCondition(limit))
    seconds, steps, given = time.thread_time() - began, calls[0], information.allocControl()
    given[0], given[1], spare, began = 0.0, 0.0, states.allocState(), time.thread_time()
    information.propagate(ends[0], given, 200, spare)
    seconds -= steps * (time.thread_time() - began) / 200 + len(timer.poses) * timer.overhead(information, ends)
    path = problem.getSolutionPath()
    error = information.distance(path.getState(path.getStateCount() - 1), ends[1])
    return Outcome(seconds, problem.hasExactSolution(), error)
