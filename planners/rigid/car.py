"""A car as a `Vehicle` for the kinodynamic search, and its closed-form steering along arcs.

A state is x, y and the heading of the pivot, which never skids, and then the speed and the steered curvature. A row of
controls is a duration, an acceleration and the rate of change of the curvature.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, cycle, islice, product
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compiled import unchecked
from ..geometry.yaws import yaw_matrix
from ..repeatable import exp, multiply
from ..search.kinodynamic import Edge
from ..search.vehicle import subdivided_controls
from . import reeds_shepp
from .problem import RigidProblem
from .sampling import places_near
from .space import RigidSpace

LOCK_TO_LOCK = 1.4  # seconds in which the wheels turn from full left to full right; tuned
SPEED_LEVELS = (-1, -0.4, 0, 0.4, 1)  # of the manoeuvring speed, for the motion primitives; tuned
CURVATURE_LEVELS = (-0.9, -0.45, 0, 0.45, 0.9)  # of full lock, for the motion primitives; tuned
MANOEUVRE_SPEED_SHARE = 0.8  # of the top speed, at most; tuned
MANOEUVRE_GRIP = 0.3  # the share of the acceleration that full lock takes at the manoeuvring speed; tuned
RADIUS_FACTOR = 1.04  # the closed form turns this much wider than the car may, so that corners can be rounded; tuned
WORDS_TRIED = 2  # of the cheapest words, when two states are to be joined; tuned
LEAST_EDGE = 0.01  # bounding radii; a shorter edge is not kept; tuned
BACKING_OFF = 0.1  # of the bounding radius, or of the edge if that is less, left before an obstacle; tuned
TURNING_ROOM = 0.8  # turning radii that a blocked edge leaves before the obstacle at first; tuned
TURNING_ROOM_DECAY = 0.965  # the share of that room which is kept after each blocked edge; tuned
MOST_SHUNTS = 12  # moves to and fro in one escape; tuned
ESCAPE_TURN = 0.6  # radians of one free move at full lock, after which the car has escaped; tuned
SHUFFLE_COUNTS = (2, 4, 7)  # numbers of sideways moves after which an escape is tried again; tuned
SHUFFLE_SHARES = (0.47, 0.4, 0.3)  # of the free length, for each arc of a sideways move; tried in turn; tuned
HEADING_WEIGHT = 0.8  # turning radii that a radian of heading counts for in the metric; tuned
SPEED_WEIGHT = 0.15  # turning radii that the manoeuvring speed counts for; tuned
CURVATURE_WEIGHT = 0.1  # turning radii that full lock counts for; tuned
NEAR_GOAL_SHARE = 0.7  # of the samples near an end, that lie near a goal and not the start; tuned
NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)  # of Gauss-Legendre quadrature


@dataclass(frozen=True, eq=False)
class Car:
    """A car with limits on its speed, acceleration and steering. `Vehicle` documents the methods that it shares."""

    space: RigidSpace  # in which the rotation about Z is the car's heading
    ends: Floats  # (n, 6): the poses of the start and the goals in that space
    speed: float  # the top speed, in m/s
    acceleration: float  # the most m/s², along and across the path together
    radius: float  # the least turning radius, in metres
    time_reversal = np.array([1.0, 1.0, 1.0, -1.0, 1.0])

    @classmethod
    def of(cls, problem: RigidProblem, space: RigidSpace) -> "Car":
        """Return the car of a problem, which moves in a given space with its own margin."""
        query = problem.query
        ends = np.vstack([problem.start, problem.goals])
        heading = math.atan2(query.ahead[1], query.ahead[0])
        ends[:, 5] += heading
        tolerances = space.tolerances._replace(base=np.ascontiguousarray(yaw_matrix(-heading) @ space.tolerances.base))
        return cls(replace(space, tolerances=tolerances), ends, query.speed, query.acceleration, problem.radius)

    @cached_property
    def states(self) -> Floats:
        """Return the (n, 5) states of the start and the goals: at rest, with the wheels straight."""
        return np.column_stack([self.ends[:, [0, 1, 5]], np.zeros((len(self.ends), 2))])

    @cached_property
    def control_limits(self) -> Floats:
        return np.array([self.acceleration, 2 / (self.radius * LOCK_TO_LOCK)])

    @cached_property
    def rate_lattice(self) -> Floats:
        shares = np.array(list(product(SPEED_LEVELS, CURVATURE_LEVELS)))
        return shares * (self.manoeuvre_speed, 1 / self.radius)

    @cached_property
    def manoeuvre_speed(self) -> float:
        """Return the speed in m/s at which the car manoeuvres, which is low enough for full lock."""
        return min(MANOEUVRE_SPEED_SHARE * self.speed, math.sqrt(MANOEUVRE_GRIP * self.acceleration * self.radius))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Return (count, 5) random states.

        A third of them lie near the start or a goal and along its heading, since that is where a car is hemmed in.
        """
        states = rng.uniform(-1, 1, (count, 5)) * (0, 0, np.pi, self.manoeuvre_speed, 1 / self.radius)
        states[:, :2] = places_near(self.space, self.ends, rng, count)[:, :2]
        near = self.states[
            rng.integers(1, len(self.ends), size=count // 3) * (rng.random(count // 3) < NEAR_GOAL_SHARE), :3
        ]
        noise = rng.normal(size=near.shape) * (1.2 * self.radius, 0.5 * self.radius, 0.4)
        offsets = multiply(noise[:, 0] + 1j * noise[:, 1], exp(1j * near[:, 2]))
        states[: 3 * len(near) : 3, :3] = near + np.column_stack([offsets.real, offsets.imag, noise[:, 2]])
        return states

    def embed(self, configurations: Floats) -> Floats:
        arm, per_speed, per_curvature = self._metric_weights
        if configurations.ndim == 1:
            x, y, heading, speed, curvature = configurations.tolist()
            ahead_x, ahead_y = arm * math.cos(heading), arm * math.sin(heading)
            return np.array([x, y, ahead_x, ahead_y, per_speed * speed, per_curvature * curvature])
        x, y, heading, speed, curvature = configurations.T
        ahead_x, ahead_y = arm * np.cos(heading), arm * np.sin(heading)
        return np.array([x, y, ahead_x, ahead_y, per_speed * speed, per_curvature * curvature]).T

    def relative_to(self, state: Floats, target: Floats) -> Floats:
        return np.array([*(target - state)[:2] @ yaw_matrix(state[2])[:2, :2], target[2] - state[2], *target[3:]])

    def simulate(self, state: Floats, controls: Floats) -> Floats:
        """Return the state after each row of controls.

        Within a row the heading is a cubic in time, and the position is its Gauss-Legendre integral.
        """
        times, changes = controls[..., :1], controls[..., 1:]
        after = state[3:] + (times * changes).cumsum(axis=-2)
        (speed, curvature), (acceleration, rate) = (
            np.split(part, 2, axis=-1) for part in (after - times * changes, changes)
        )
        t = times * np.append((NODES + 1) / 2, 1)
        turns = t * (
            speed * curvature + t * ((speed * rate + acceleration * curvature) / 2 + t * acceleration * rate / 3)
        )
        headings = state[2] + turns[..., -1:].cumsum(axis=-2)
        velocities = ((speed + acceleration * t) * exp(1j * (headings - turns[..., -1:] + turns)))[..., :-1] @ WEIGHTS
        places = (state[0] + 1j * state[1] + (velocities * times[..., 0] / 2).cumsum(axis=-1))[..., None]
        return np.concatenate([places.real, places.imag, headings, after], axis=-1)

    def allows(self, states: Floats, controls: Floats) -> Floats:
        speed, curvature = np.abs(states[:, 3:]).T
        grip = np.hypot(controls[:, 1], speed * speed * curvature) / self.acceleration
        shares = speed / self.speed, curvature * self.radius, grip, np.abs(controls[:, 2]) / self.control_limits[1]
        return np.max(shares, axis=0) < 1 + 1e-6

    def free_time(self, state: Floats, controls: Floats) -> float:
        rows = self.subdivided(state, controls)
        states = np.vstack([state, self.simulate(state, rows)])
        count = 1 + int(np.append(self.allows(states[1:], rows), False).argmin())
        reached = self.space.follow(self.poses(states), count)
        return np.inf if reached == len(rows) else float(rows[: max(int(reached), 0), 0].sum())

    def subdivided(self, state: Floats, controls: Floats) -> Floats:
        """Return the same controls in rows so short that straight lines between their ends stand for the path."""
        fastest = max(abs(state[3]), np.abs(state[3] + (controls[:, 0] * controls[:, 1]).cumsum()).max(initial=0))
        return subdivided_controls(controls, reeds_shepp.ARC_STEP * self.radius / max(fastest, 1e-9))

    def poses(self, states: Floats) -> Floats:
        """Return the (n, 6) poses in the car's space of some states."""
        line = np.zeros((len(states), 6))
        line[:, :2] = states[:, :2]
        line[:, 2] = self.ends[0, 2]
        line[:, 5] = states[:, 2]
        return line

    @cached_property
    def _metric_weights(self) -> tuple[float, float, float]:
        """Return the metres that a unit of heading, of speed and of curvature counts for in the metric."""
        return (
            HEADING_WEIGHT * self.radius,
            SPEED_WEIGHT * self.radius / self.manoeuvre_speed,
            CURVATURE_WEIGHT * self.radius**2,
        )


class ArcSteering:
    """The `Steering` of a standing car along arcs at full lock and straight lines. The car stops to steer.

    A node with its nose against a wall leads nowhere, yet is the nearest to all that lies behind the wall. So an edge
    that is cut short leaves room to turn, until the search drags on or an end proves to be hemmed in.
    """

    is_exact = True

    def __init__(self, car: Car) -> None:
        self.car = car
        self.height = float(car.ends[0, 2])
        self.limits = np.array([car.speed, car.acceleration, car.control_limits[1]])
        self.words = np.empty((reeds_shepp.WORDS, 3, 2))
        self.costs = np.empty(reeds_shepp.WORDS)
        self.line = np.zeros((reeds_shepp.MOST_POINTS, 6))
        self.travelled = np.empty(reeds_shepp.MOST_POINTS)
        self._join, self._trace, self._drive = _kernels()
        self._turning_room = TURNING_ROOM * car.radius

    def cheapest_words(self, state: Floats, target: Floats, widening: float = 1.0, time_sign: float = 1.0) -> list[int]:
        """Fill `words` with the paths from a state to a target, and return the indices of the cheapest few.

        `widening` multiplies the turning radius, and `time_sign` is as in `reeds_shepp.join`.
        """
        self._join(state, target, RADIUS_FACTOR * widening * self.car.radius, time_sign, self.words, self.costs)
        return [int(word) for word in self.costs.argsort()[:WORDS_TRIED]]

    def free_length(self, state: Floats, pieces: Floats, most: float = np.inf) -> tuple[float, bool]:
        """Return the metres of three pieces that can be driven, up to `most`, and whether nothing was hit."""
        count = self._trace(state, pieces, self.height, most, self.line, self.travelled)
        reached = self.car.space.follow(self.line, count)
        if reached == count - 1 or reached <= 0:
            return float(self.travelled[max(int(reached), 0)]), reached == count - 1
        before, after = self.travelled[int(reached) : int(reached) + 2].tolist()
        return before + reached % 1 * (after - before), False

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        """Return an edge of up to `step` metres toward a target, or None if the car can hardly move."""
        bounding_radius = self.car.space.bounding_radius
        best, furthest = 0, 0.0
        words = self.cheapest_words(state, target, 1.0, -1.0 if is_backward else 1.0)
        for word in words[: WORDS_TRIED if step == np.inf else 1]:
            distance, is_free = self.free_length(state, self.words[word], step)
            if is_free:
                return self._edge(state, word, step, target if step == np.inf else None)
            if distance > furthest:
                best, furthest = word, distance
        furthest -= max(BACKING_OFF * min(furthest, bounding_radius), self._turning_room)
        self._turning_room *= TURNING_ROOM_DECAY
        return self._edge(state, best, furthest, None) if furthest > LEAST_EDGE * bounding_radius else None

    def escapes(self, state: Floats) -> Iterator[Iterator[Edge]]:
        """Yield the sequences of edges by which a driver would leave a tight place, such as a parking space.

        Each goes to and fro at full lock, always turning the same way.
        """
        for sense, side in product((-1, 1), (1, -1)):
            yield self._shunts(state, side, sense)
        # The tail may need room from the kerb first, so the car also tries moving sideways before it turns.
        for count, aside in product(SHUFFLE_COUNTS, (1, -1)):
            shuffles = list(islice(self._shuffles(state, aside), count))
            if len(shuffles) < count:
                continue
            for side in (aside, -aside):
                yield chain(shuffles, self._shunts(shuffles[-1].end, side, 1 if count % 2 else -1))

    def _shuffles(self, state: Floats, aside: int) -> Iterator[Edge]:
        """Yield edges to and fro along an S, which take the car to one side, for as long as there is room."""
        radius = RADIUS_FACTOR * self.car.radius
        for sense in cycle((-1, 1)):
            self.words[0] = (sense * ESCAPE_TURN * radius, 0), (0, 0), (0, 0)
            free_distance, is_free = self.free_length(state, self.words[0])
            if is_free or free_distance < LEAST_EDGE * radius:
                return
            for share in SHUFFLE_SHARES:
                self.words[0, :2] = np.array(
                    [[share * sense * free_distance, turn / radius] for turn in (aside, -aside)]
                )
                if self.free_length(state, self.words[0])[1]:
                    yield (edge := self._edge(state, 0, np.inf, None))
                    state = edge.end
                    break
            else:
                return

    def _shunts(self, state: Floats, side: int, sense: int) -> Iterator[Edge]:
        """Yield edges to and fro at full lock that turn the car to one side, until a whole one is free.

        `sense` is 1 if the first goes forward, and -1 if it reverses.
        """
        radius = RADIUS_FACTOR * self.car.radius
        bounding_radius = self.car.space.bounding_radius
        for number in range(MOST_SHUNTS):
            self.words[0] = 0
            self.words[0, 0] = sense * ESCAPE_TURN * radius, side * sense / radius
            distance, is_free = self.free_length(state, self.words[0])
            if not is_free:
                distance = distance - LEAST_EDGE * bounding_radius
            if distance < LEAST_EDGE * bounding_radius or (is_free and not number):
                return
            self._turning_room = 0.0
            yield (edge := self._edge(state, 0, distance, None))
            if is_free:
                return
            state = edge.end
            sense = -sense

    def _edge(self, state: Floats, word: int, most: float, target: Floats | None) -> Edge:
        """Return the edge that drives up to `most` metres of a word, and then steers as a target does, if given one."""
        controls = np.zeros((13, 3))
        end = np.empty(5)
        self._drive(state, self.words[word], most, self.limits, controls, end)
        if target is not None:
            change = target[4] - end[4]
            end[4] = target[4]
            controls[12] = abs(change) / self.limits[2], 0, math.copysign(self.limits[2], change)
        return Edge(controls, end, target is not None)


@cache
def _kernels() -> tuple[Any, Any, Any]:
    """Return the kernels of `reeds_shepp`, without numba's check of the types on each call."""
    one = np.empty(1)
    two = np.empty((1, 1))
    three = np.empty((1, 1, 1))
    return (
        unchecked(reeds_shepp.join, one, one, 1.0, 1.0, three, one),
        unchecked(reeds_shepp.trace, one, two, 1.0, 1.0, two, one),
        unchecked(reeds_shepp.drive, one, two, 1.0, one, two, one),
    )
