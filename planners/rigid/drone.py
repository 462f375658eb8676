"""A drone as a `Vehicle`: a place and a velocity, with limits on the size of that and of its acceleration."""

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
from ..search.vehicle import divided, until
from .problem import RigidProblem
from .sampling import places_near
from .space import RigidSpace

SIDES = 8  # of the drum that stands for it
CHORD = 0.03  # of its reach: how far its way may bulge between two points that stand for it
STRETCHES = power(1.12, np.arange(48))  # of the least time that a flight might take, which are tried in turn


@dataclass(frozen=True, eq=False)
class Drone:
    space: RigidSpace  # in which it does not turn
    ends: Floats  # (2, 6): the states of the start and the goal
    speed: float
    acceleration: float
    step: float  # metres that a search goes at a time
    spots: Floats | None = None  # on a way that is likely to lead there
    mirror = np.repeat([1.0, -1.0], 3)

    @cached_property
    def most(self) -> Floats:
        return np.full(3, self.acceleration / math.sqrt(1.5))

    @cached_property
    def amble(self) -> float:
        """A speed from which it stops in a small part of a step."""
        return min(0.55 * self.speed, math.sqrt(0.3 * self.acceleration * self.step))

    @cached_property
    def levels(self) -> Floats:
        return self.amble * np.array(list(product((-1, -0.5, 0, 0.5, 1), repeat=3)))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        places, noise = places_near(self.space, self.ends, rng, count), rng.normal(size=(count, 6))
        if self.spots is not None:
            near = self.spots[rng.integers(len(self.spots), size=count)] + 0.3 * self.space.fit.reach * noise[:, :3]
            places = np.where(rng.random((count, 1)) < 0.85, near, places)
        return np.hstack([places, self.amble * rng.random((count, 1)) ** 2 * rotations.unit(noise[:, 3:])])

    def embed(self, configurations: Floats) -> Floats:
        return configurations * self._scales

    def seen_from(self, state: Floats, target: Floats) -> Floats:
        return np.append(target[:3] - state[:3], target[3:])

    def roll(self, state: Floats, controls: Floats) -> Floats:
        gains = controls[..., :1] * controls[..., 1:]
        after = state[3:] + gains.cumsum(axis=-2)
        return np.concatenate([state[:3] + ((after - gains / 2) * controls[..., :1]).cumsum(axis=-2), after], axis=-1)

    def allows(self, states: Floats, controls: Floats) -> Floats:
        return np.maximum(length(states[:, 3:]) / self.speed, length(controls[:, 1:]) / self.acceleration) < 1 + 1e-6

    def free_time(self, state: Floats, controls: Floats) -> float:
        rows = self.finely(controls)
        line = np.vstack([state, self.roll(state, rows)])
        count = 1 + int(np.append(self.allows(line[1:], rows), False).argmin())
        line[:, 3:] = 0
        reached = self.space.follow(line, count)
        return np.inf if reached == len(rows) else float(rows[: max(int(reached), 0), 0].sum())

    def finely(self, controls: Floats) -> Floats:
        """In rows so short that their ends stand for them."""
        return divided(controls, math.sqrt(8 * CHORD * self.space.fit.reach / self.acceleration))

    @cached_property
    def _scales(self) -> Floats:
        return np.repeat([1.0, 0.7 * self.amble / self.acceleration], 3)


@dataclass(frozen=True, eq=False)
class BangBangSteering:
    """Steers a drone by two constant accelerations of the same duration, the shortest that keeps the limits."""

    drone: Drone
    is_exact = True

    def escapes(self, state: Floats) -> tuple[()]:
        return ()

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        drone, offset = self.drone, target[:3] - state[:3]
        distance = math.sqrt(offset.dot(offset))
        offset = offset * min(step / (distance + 1e-12), 1)
        least = max(min(distance, step) / drone.speed, 0.05)
        halves = least / 2 * STRETCHES[:, None]
        middle = offset / halves - (state[3:] + target[3:]) / 2  # the velocity between the two
        first, second = (middle - state[3:]) / halves, (target[3:] - middle) / halves
        suits = (np.maximum(length(first), length(second)) <= drone.acceleration) & (length(middle) <= drone.speed)
        if not suits[best := suits.argmax()]:
            return None
        controls = np.array([[halves[best, 0], *first[best]], [halves[best, 0], *second[best]]])
        free = drone.free_time(state, controls)
        if free == np.inf:
            return Edge(controls, np.append(state[:3] + offset, target[3:]), distance <= step)
        if free == 0:
            return None
        # It brakes short of what it would hit, since a state that cannot avoid a collision only clogs the tree.
        end = drone.roll(state, controls := until(controls, 0.5 * free))[-1]
        seconds = float(length(end[3:])) / drone.acceleration + 1e-9
        braking = np.array([[seconds, *-end[3:] / seconds]])
        if drone.free_time(end, braking) < np.inf:
            return None
        return Edge(np.vstack([controls, braking]), drone.roll(end, braking)[-1], False)


def as_drum(problem: RigidProblem) -> RigidProblem | None:
    """With the shape that it fills as it turns about Z, and no turn to make. None if that has no room at an end."""
    space, ends = problem.space, np.array([problem.start, problem.goals[0]])
    points = np.vstack([space.body.triangles.reshape(-1, 3) @ frame[:, :3].T for frame in space.frames(ends)])
    radius = length(points[:, :2]).max() / math.cos(math.pi / SIDES)
    ring = radius * exp(2j * np.pi * np.arange(SIDES) / SIDES)
    heights = points[:, 2].min(), points[:, 2].max() + 1e-3 * radius
    corners = np.array([(spot.real, spot.imag, height) for height in heights for spot in ring])
    tolerances = space.fit._replace(base=np.eye(3)[None], reach=float(length(corners).max()))
    drum = replace(space, body=build_tree(corners[ConvexHull(corners).simplices]), fit=tolerances)
    ends[:, 3:] = 0
    if not all(map(drum.loosened(0).is_valid, ends)):
        return None
    return replace(problem, space=drum, goals=ends[1:]).resting(space.fit.margin)
