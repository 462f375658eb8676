"""A drone as a `Vehicle` for the kinodynamic search, and its closed-form steering.

A state is a position and a velocity. A row of controls is a duration and an acceleration. The lengths of the velocity
and of the acceleration are limited.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import ConvexHull

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.tree import build_tree
from ..repeatable import exp, power
from ..search.kinodynamic import Edge
from ..search.vehicle import subdivided_controls, truncated_controls
from .problem import RigidProblem
from .sampling import places_near
from .space import RigidSpace

PRISM_SIDES = 8  # of the upright prism that stands for a drone in any heading; tuned
MOST_BULGE = 0.03  # bounding radii by which a path may bulge between two points that stand for it; tuned
MANOEUVRE_SPEED_SHARE = 0.55  # of the top speed, at most; tuned
GUIDED_SHARE = 0.85  # of the samples, that lie near the guide path if there is one; tuned
GUIDE_SPREAD = 0.3  # bounding radii: the standard deviation of those samples; tuned
LEAST_EDGE_TIME = 0.05  # seconds; tuned
# On the least time that an edge might take, which are tried in turn; tuned.
DURATION_FACTORS = power(1.12, np.arange(48))
BRAKING_POINT = 0.5  # the share of the time to a collision after which a blocked edge brakes; tuned
MANOEUVRE_REACH = 0.3  # twice the share of a step in which it stops from the manoeuvring speed; tuned
VELOCITY_WEIGHT = 0.7  # of the time to stop from that speed: the seconds that turn a velocity into a distance; tuned
SPEED_LEVELS = (-1, -0.5, 0, 0.5, 1)  # of that speed along each axis, for the motion primitives; tuned


@dataclass(frozen=True, eq=False)
class Drone:
    """A point mass that carries a shape without turning. `Vehicle` documents the methods that it shares."""

    space: RigidSpace  # in which the shape does not turn
    ends: Floats  # (2, 6): the states of the start and the goal
    speed: float  # the top speed, in m/s
    acceleration: float  # the most m/s²
    step: float  # metres that a search extends a tree by at a time
    guide_points: Floats | None = None  # (n, 3) points of a guide path that is likely to lead to the goal
    time_reversal = np.repeat([1.0, -1.0], 3)

    @cached_property
    def control_limits(self) -> Floats:
        return np.full(3, self.acceleration / math.sqrt(1.5))

    @cached_property
    def manoeuvre_speed(self) -> float:
        """Return the speed in m/s at which the drone manoeuvres, from which it stops in a small part of a step."""
        return min(MANOEUVRE_SPEED_SHARE * self.speed, math.sqrt(MANOEUVRE_REACH * self.acceleration * self.step))

    @cached_property
    def rate_lattice(self) -> Floats:
        return self.manoeuvre_speed * np.array(list(product(SPEED_LEVELS, repeat=3)))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        places = places_near(self.space, self.ends, rng, count)
        noise = rng.normal(size=(count, 6))
        if self.guide_points is not None:
            near = (
                self.guide_points[rng.integers(len(self.guide_points), size=count)]
                + GUIDE_SPREAD * self.space.bounding_radius * noise[:, :3]
            )
            places = np.where(rng.random((count, 1)) < GUIDED_SHARE, near, places)
        return np.hstack([places, self.manoeuvre_speed * rng.random((count, 1)) ** 2 * rotations.unit(noise[:, 3:])])

    def embed(self, configurations: Floats) -> Floats:
        return configurations * self._scales

    def relative_to(self, state: Floats, target: Floats) -> Floats:
        return np.append(target[:3] - state[:3], target[3:])

    def simulate(self, state: Floats, controls: Floats) -> Floats:
        gains = controls[..., :1] * controls[..., 1:]
        after = state[3:] + gains.cumsum(axis=-2)
        return np.concatenate([state[:3] + ((after - gains / 2) * controls[..., :1]).cumsum(axis=-2), after], axis=-1)

    def allows(self, states: Floats, controls: Floats) -> Floats:
        return np.maximum(length(states[:, 3:]) / self.speed, length(controls[:, 1:]) / self.acceleration) < 1 + 1e-6

    def free_time(self, state: Floats, controls: Floats) -> float:
        rows = self.subdivided(controls)
        line = np.vstack([state, self.simulate(state, rows)])
        count = 1 + int(np.append(self.allows(line[1:], rows), False).argmin())
        line[:, 3:] = 0
        reached = self.space.follow(line, count)
        return np.inf if reached == len(rows) else float(rows[: max(int(reached), 0), 0].sum())

    def subdivided(self, controls: Floats) -> Floats:
        """Return the same controls in rows so short that straight lines between their ends stand for the path."""
        return subdivided_controls(controls, math.sqrt(8 * MOST_BULGE * self.space.bounding_radius / self.acceleration))

    @cached_property
    def _scales(self) -> Floats:
        """Return the weight of each of a state's six numbers in the metric."""
        return np.repeat([1.0, VELOCITY_WEIGHT * self.manoeuvre_speed / self.acceleration], 3)


@dataclass(frozen=True, eq=False)
class BangBangSteering:
    """The `Steering` of a drone by two constant accelerations of equal duration, as short as the limits allow."""

    drone: Drone
    is_exact = True

    def escapes(self, state: Floats) -> tuple[()]:
        """Return no escapes, since a drone can leave any place directly."""
        return ()

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        """Return an edge of up to `step` metres toward a target, or None if there is none within the limits."""
        drone = self.drone
        offset = target[:3] - state[:3]
        distance = math.sqrt(offset.dot(offset))
        offset = offset * min(step / (distance + 1e-12), 1)
        least = max(min(distance, step) / drone.speed, LEAST_EDGE_TIME)
        halves = least / 2 * DURATION_FACTORS[:, None]
        # This is the velocity between the two accelerations.
        middle = offset / halves - (state[3:] + target[3:]) / 2
        first = (middle - state[3:]) / halves
        second = (target[3:] - middle) / halves
        suits = (np.maximum(length(first), length(second)) <= drone.acceleration) & (length(middle) <= drone.speed)
        if not suits[best := suits.argmax()]:
            return None
        controls = np.array([[halves[best, 0], *first[best]], [halves[best, 0], *second[best]]])
        free = drone.free_time(state, controls)
        if free == np.inf:
            return Edge(controls, np.append(state[:3] + offset, target[3:]), distance <= step)
        if free == 0:
            return None
        # The drone brakes short of what it would hit, since a state that cannot avoid a collision only clogs the tree.
        end = drone.simulate(state, controls := truncated_controls(controls, BRAKING_POINT * free))[-1]
        seconds = float(length(end[3:])) / drone.acceleration + 1e-9
        braking = np.array([[seconds, *-end[3:] / seconds]])
        if drone.free_time(end, braking) < np.inf:
            return None
        return Edge(np.vstack([controls, braking]), drone.simulate(end, braking)[-1], False)


def with_swept_prism(problem: RigidProblem) -> RigidProblem | None:
    """Return the problem with the shape replaced by the prism that it fills as it turns about Z.

    A drone can then face any way on its path, and the problem has no turn to make. Return None if the prism has no room
    at the start or the goal.
    """
    space = problem.space
    ends = np.array([problem.start, problem.goals[0]])
    points = np.vstack([space.body.triangles.reshape(-1, 3) @ frame[:, :3].T for frame in space.frames(ends)])
    radius = length(points[:, :2]).max() / math.cos(math.pi / PRISM_SIDES)
    ring = radius * exp(2j * np.pi * np.arange(PRISM_SIDES) / PRISM_SIDES)
    heights = points[:, 2].min(), points[:, 2].max() + 1e-3 * radius
    corners = np.array([(spot.real, spot.imag, height) for height in heights for spot in ring])
    tolerances = space.tolerances._replace(base=np.eye(3)[None], bounding_radius=float(length(corners).max()))
    prism = replace(space, body=build_tree(corners[ConvexHull(corners).simplices]), tolerances=tolerances)
    ends[:, 3:] = 0
    if not all(map(prism.loosened(0).is_valid, ends)):
        return None
    return replace(problem, space=prism, goals=ends[1:]).with_rest_points(space.tolerances.margin)
