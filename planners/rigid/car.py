"""A car as a `Vehicle`: x, y and heading of the point that never skids, its speed, and the curvature that it steers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, cycle, islice, product
from typing import Any

import numpy as np

from ..arrays import Floats
from ..compiled import unchecked
from ..geometry.yaws import turned
from ..repeatable import exp, multiply
from ..search.kinodynamic import Edge
from ..search.vehicle import divided
from . import reeds_shepp
from .problem import RigidProblem
from .sampling import places_near
from .space import RigidSpace

LOCK_TO_LOCK = 1.4  # seconds
SPARE = 1.04  # the closed form turns this much wider than it may, so that its corners can be rounded off
LEAST = 0.01  # of the reach: a shorter edge is not kept
BACKING_OFF = 0.1  # of the reach, or of the way if that is less, from what stopped it
TURNING_ROOM, FADING = 0.8, 0.965  # radii that it backs off at first, and the share of them kept after each time
SHUNTS, SWING = 12, 0.6  # the most moves in an escape, and the radians of one after which it is out
SHUFFLES = (2, 4, 7)  # moves sideways, after which it tries again
JOINS = 2  # words that are tried for a join
NODES, WEIGHTS = np.polynomial.legendre.leggauss(5)


@dataclass(frozen=True, eq=False)
class Car:
    space: RigidSpace  # whose rotation about Z is the heading
    ends: Floats  # (n, 6): the start and the goals in it
    speed: float
    acceleration: float  # along and across together
    radius: float
    mirror = np.array([1.0, 1.0, 1.0, -1.0, 1.0])

    @classmethod
    def of(cls, problem: RigidProblem, space: RigidSpace) -> "Car":
        query, ends = problem.move, np.vstack([problem.start, problem.goals])
        heading = math.atan2(query.ahead[1], query.ahead[0])
        ends[:, 5] += heading
        tolerances = space.fit._replace(base=np.ascontiguousarray(turned(-heading) @ space.fit.base))
        return cls(replace(space, fit=tolerances), ends, query.speed, query.acceleration, problem.radius)

    @cached_property
    def states(self) -> Floats:
        """Of the ends: at rest, with the wheels straight."""
        return np.column_stack([self.ends[:, [0, 1, 5]], np.zeros((len(self.ends), 2))])

    @cached_property
    def most(self) -> Floats:
        return np.array([self.acceleration, 2 / (self.radius * LOCK_TO_LOCK)])

    @cached_property
    def levels(self) -> Floats:
        return np.array(list(product((-1, -0.4, 0, 0.4, 1), (-0.9, -0.45, 0, 0.45, 0.9)))) * (
            self.amble,
            1 / self.radius,
        )

    @cached_property
    def amble(self) -> float:
        """A speed at which it can be steered to full lock."""
        return min(0.8 * self.speed, math.sqrt(0.3 * self.acceleration * self.radius))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """A third lie along the heading of an end, and near it, since that is where a car is hemmed in."""
        states = rng.uniform(-1, 1, (count, 5)) * (0, 0, np.pi, self.amble, 1 / self.radius)
        states[:, :2] = places_near(self.space, self.ends, rng, count)[:, :2]
        near = self.states[rng.integers(1, len(self.ends), size=count // 3) * (rng.random(count // 3) < 0.7), :3]
        noise = rng.normal(size=near.shape) * (1.2 * self.radius, 0.5 * self.radius, 0.4)
        offsets = multiply(noise[:, 0] + 1j * noise[:, 1], exp(1j * near[:, 2]))
        states[: 3 * len(near) : 3, :3] = near + np.column_stack([offsets.real, offsets.imag, noise[:, 2]])
        return states

    def embed(self, configurations: Floats) -> Floats:
        lever, slow, wheel = self._levers
        if configurations.ndim == 1:
            x, y, heading, speed, curvature = configurations.tolist()
            return np.array(
                [x, y, lever * math.cos(heading), lever * math.sin(heading), slow * speed, wheel * curvature]
            )
        x, y, heading, speed, curvature = configurations.T
        return np.array([x, y, lever * np.cos(heading), lever * np.sin(heading), slow * speed, wheel * curvature]).T

    def seen_from(self, state: Floats, target: Floats) -> Floats:
        return np.array([*(target - state)[:2] @ turned(state[2])[:2, :2], target[2] - state[2], *target[3:]])

    def roll(self, state: Floats, controls: Floats) -> Floats:
        """The heading is a cubic in time, and the place its integral by Gauss' rule."""
        times, changes = controls[..., :1], controls[..., 1:]
        after = state[3:] + (times * changes).cumsum(axis=-2)
        (speed, curvature), (push, rate) = (np.split(part, 2, axis=-1) for part in (after - times * changes, changes))
        t = times * np.append((NODES + 1) / 2, 1)
        turns = t * (speed * curvature + t * ((speed * rate + push * curvature) / 2 + t * push * rate / 3))
        headings = state[2] + turns[..., -1:].cumsum(axis=-2)
        paths = ((speed + push * t) * exp(1j * (headings - turns[..., -1:] + turns)))[..., :-1] @ WEIGHTS
        places = (state[0] + 1j * state[1] + (paths * times[..., 0] / 2).cumsum(axis=-1))[..., None]
        return np.concatenate([places.real, places.imag, headings, after], axis=-1)

    def allows(self, states: Floats, controls: Floats) -> Floats:
        speed, curvature = np.abs(states[:, 3:]).T
        grip = np.hypot(controls[:, 1], speed * speed * curvature) / self.acceleration
        shares = speed / self.speed, curvature * self.radius, grip, np.abs(controls[:, 2]) / self.most[1]
        return np.max(shares, axis=0) < 1 + 1e-6

    def free_time(self, state: Floats, controls: Floats) -> float:
        rows = self.finely(state, controls)
        states = np.vstack([state, self.roll(state, rows)])
        count = 1 + int(np.append(self.allows(states[1:], rows), False).argmin())
        reached = self.space.follow(self.poses(states), count)
        return np.inf if reached == len(rows) else float(rows[: max(int(reached), 0), 0].sum())

    def finely(self, state: Floats, controls: Floats) -> Floats:
        """In rows so short that their ends stand for them."""
        fastest = max(abs(state[3]), np.abs(state[3] + (controls[:, 0] * controls[:, 1]).cumsum()).max(initial=0))
        return divided(controls, reeds_shepp.ARC_STEP * self.radius / max(fastest, 1e-9))

    def poses(self, states: Floats) -> Floats:
        line = np.zeros((len(states), 6))
        line[:, :2], line[:, 2], line[:, 5] = states[:, :2], self.ends[0, 2], states[:, 2]
        return line

    @cached_property
    def _levers(self) -> tuple[float, float, float]:
        return 0.8 * self.radius, 0.15 * self.radius / self.amble, 0.1 * self.radius**2


class ArcSteering:
    """Steers a car that stands, along arcs at full lock and straight lines. It stops to turn the wheel.

    A node with its nose against a wall leads nowhere, yet is the nearest to all that lies behind the wall. So an edge
    that is cut short leaves room to turn, until the search drags on or an end proves to be hemmed in.
    """

    is_exact = True

    def __init__(self, car: Car) -> None:
        self.car, self.height = car, float(car.ends[0, 2])
        self.limits = np.array([car.speed, car.acceleration, car.most[1]])
        self.words, self.costs = np.empty((reeds_shepp.WORDS, 3, 2)), np.empty(reeds_shepp.WORDS)
        self.line, self.travelled = np.zeros((reeds_shepp.MOST_POINTS, 6)), np.empty(reeds_shepp.MOST_POINTS)
        self._join, self._trace, self._drive = _kernels()
        self._turning_room = TURNING_ROOM * car.radius

    def paths(self, state: Floats, target: Floats, widening: float = 1.0, sense: float = 1.0) -> list[int]:
        """The numbers of the `words` that lead to a target, the cheapest first."""
        self._join(state, target, SPARE * widening * self.car.radius, sense, self.words, self.costs)
        return [int(word) for word in self.costs.argsort()[:JOINS]]

    def free_way(self, state: Floats, pieces: Floats, most: float = np.inf) -> tuple[float, bool]:
        """The metres of three pieces that can be driven, up to some, and whether nothing was hit."""
        count = self._trace(state, pieces, self.height, most, self.line, self.travelled)
        reached = self.car.space.follow(self.line, count)
        if reached == count - 1 or reached <= 0:
            return float(self.travelled[max(int(reached), 0)]), reached == count - 1
        before, after = self.travelled[int(reached) : int(reached) + 2].tolist()
        return before + reached % 1 * (after - before), False

    def toward(self, state: Floats, target: Floats, step: float, is_backward: bool) -> Edge | None:
        bounding_radius, best, longest = self.car.space.fit.reach, 0, 0.0
        for word in self.paths(state, target, 1.0, -1.0 if is_backward else 1.0)[: JOINS if step == np.inf else 1]:
            path, is_free = self.free_way(state, self.words[word], step)
            if is_free:
                return self._edge(state, word, step, target if step == np.inf else None)
            best, longest = (word, path) if path > longest else (best, longest)
        longest -= max(BACKING_OFF * min(longest, bounding_radius), self._turning_room)
        self._turning_room *= FADING
        return self._edge(state, best, longest, None) if longest > LEAST * bounding_radius else None

    def escapes(self, state: Floats) -> Iterator[Iterator[Edge]]:
        """To and fro at full lock, always turning the same way, as out of a parking space or in a narrow street."""
        for sense, side in product((-1, 1), (1, -1)):
            yield self._shunts(state, side, sense)
        for count, aside in product(SHUFFLES, (1, -1)):  # its tail may need room from the kerb first
            shuffles = list(islice(self._shuffles(state, aside), count))
            for side in (aside, -aside) if len(shuffles) == count else ():
                yield chain(shuffles, self._shunts(shuffles[-1].end, side, 1 if count % 2 else -1))

    def _shuffles(self, state: Floats, aside: int) -> Iterator[Edge]:
        """To and fro along an S, which takes it sideways."""
        radius = SPARE * self.car.radius
        for sense in cycle((-1, 1)):
            self.words[0] = (sense * SWING * radius, 0), (0, 0), (0, 0)
            room, is_free = self.free_way(state, self.words[0])
            for share in () if is_free or room < LEAST * radius else (0.47, 0.4, 0.3):
                self.words[0, :2] = np.array([[share * sense * room, turn / radius] for turn in (aside, -aside)])
                if self.free_way(state, self.words[0])[1]:
                    yield (edge := self._edge(state, 0, np.inf, None))
                    state = edge.end
                    break
            else:
                return

    def _shunts(self, state: Floats, side: int, sense: int) -> Iterator[Edge]:
        radius, bounding_radius = SPARE * self.car.radius, self.car.space.fit.reach
        for number in range(SHUNTS):
            self.words[0] = 0
            self.words[0, 0] = sense * SWING * radius, side * sense / radius
            path, is_free = self.free_way(state, self.words[0])
            if (path := path if is_free else path - LEAST * bounding_radius) < LEAST * bounding_radius or (
                is_free and not number
            ):
                return
            self._turning_room = 0.0
            yield (edge := self._edge(state, 0, path, None))
            if is_free:
                return
            state, sense = edge.end, -sense

    def _edge(self, state: Floats, word: int, most: float, target: Floats | None) -> Edge:
        controls, end = np.zeros((13, 3)), np.empty(5)
        self._drive(state, self.words[word], most, self.limits, controls, end)
        if target is not None:
            change, end[4] = target[4] - end[4], target[4]
            controls[12] = abs(change) / self.limits[2], 0, math.copysign(self.limits[2], change)
        return Edge(controls, end, target is not None)


@cache
def _kernels() -> tuple[Any, Any, Any]:
    one, two, three = np.empty(1), np.empty((1, 1)), np.empty((1, 1, 1))
    return (
        unchecked(reeds_shepp.join, one, one, 1.0, 1.0, three, one),
        unchecked(reeds_shepp.trace, one, two, 1.0, 1.0, two, one),
        unchecked(reeds_shepp.drive, one, two, 1.0, one, two, one),
    )
