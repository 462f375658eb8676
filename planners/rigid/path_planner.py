"""A smooth way among what stands still, for each kind of motion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ..arrays import Floats
from ..errors import PlanError, unless_refused
from ..geometry.rotations import distances_along, length
from ..progress import Progress
from ..search.kinodynamic import Steering, Trajectory, kinodynamic_rrt
from ..search.query import SearchSettings
from ..search.shorten import shortcut
from ..search.space import edge_lengths
from ..search.steering import PrimitiveSteering, SimulatedSteering
from . import car, driving, drone, elastic_band, piano_mover, visibility_graph
from .car import Car
from .choices import CAR, DRONE, FREE, SLIDE, TREES
from .drone import Drone
from .problem import RigidProblem
from .sampling import scouted
from .space import PLACE, TURN, RigidSpace

MARGINS = {FREE: 0.05, SLIDE: 0.04, DRONE: 0.3, CAR: 0.14}  # that it likes, as shares of its middle dimension
RIVALS = {FREE: 3, SLIDE: 3, DRONE: 3, CAR: 4}  # searches, of which the shortest way is kept
SHORTCUTS = 90
PATIENCE = 2.0  # whole visibility graphs that may be searched in vain with the full margin, and fewer with less
MOST_REVERSALS = 24  # with enough of them any car goes anywhere, but nobody would want to watch
TIGHT = 0.25  # of the margin, which a car makes do with to manoeuvre
STILL = np.repeat([1.0, 0.0], 3)
ROUNDABOUT = 1.4  # times the straight way, from which a slide that turns on the way may be shorter

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class RigidPathPlanner:
    """One attempt. Each method raises `PlanError` when its samples run out."""

    problem: RigidProblem
    margin_share: float  # the share of the margin that it likes
    samples: int
    rng: np.random.Generator
    progress: Progress

    def paths(self) -> list[list[Floats]]:
        """Each is legs with stops between. The smoothest comes first, and the surest to be free last."""
        motion = self.problem.move.motion
        if motion == CAR:
            return self._driven()
        drum = drone.as_drum(self.problem) if motion == DRONE and self.margin_share else None
        if drum:
            return replace(self, problem=drum)._flown(self.problem.goals[0, 3:])
        space = self._space()
        if motion == DRONE:  # it has no room to turn as it likes, so its turns are planned too
            level = np.abs(self.problem.goals[0, 3:5]).max() * np.array([[-1], [1]])
            space = replace(space, bounds=np.hstack([space.bounds[:, :3], level, level, space.bounds[:, 5:]]))
        path = self._slid(space) if motion == SLIDE else self._searched(space)
        room = 0 if motion == SLIDE or (len(path) == 2 and not self._rests()) else 0.8 * space.fit.reach
        return elastic_band.ways(space, path, 0.6 * space.fit.reach, room, self.progress)

    def _rests(self) -> bool:
        return bool((self.problem.space.fit.rest_points[:, 3] < 2 * self.problem.space.fit.margin).any())

    def _space(self) -> RigidSpace:
        query, space = self.problem.move, self.problem.space
        liked = MARGINS[query.motion] * float(np.median(np.ptp(query.solid.corners, axis=0)))
        return space.keeping(space.fit.margin + self.margin_share * liked)

    def _best(self, search: Callable[[], tuple[float, Found]], least: float) -> Found:
        """Of several searches, for as long as they succeed and a much shorter way could be had."""
        found = [search()]
        with unless_refused():
            while len(found) < RIVALS[self.problem.move.motion] and min(cost for cost, _ in found) > 1.1 * least:
                found.append(search())
        return min(found, key=lambda pair: pair[0])[1]

    def _shortened(self, space: RigidSpace, path: Floats) -> tuple[float, Floats]:
        path = shortcut(space, path, groups=(PLACE, TURN), attempts=SHORTCUTS, seed=self.rng, progress=self.progress)
        arc_lengths = np.append(0, length(np.diff(path[:, :3], axis=0)).cumsum() + 1e-12)
        for columns in (slice(3, 6), slice(3, 5)):  # a shortcut leaves small turns, which the eye does not forgive
            even = path.copy()
            even[:, columns] = path[0, columns] + np.outer(arc_lengths / arc_lengths[-1], (path[-1] - path[0])[columns])
            if space.is_clear(even):
                path = even
                break
        return float(
            edge_lengths(space, path).sum() + length(np.diff(path[:, 3:5], axis=0)).sum() * space.scales[3]
        ), path

    def _searched(self, space: RigidSpace) -> Floats:
        problem = self.problem
        query = space, problem.start, problem.goals, problem.move.planner, self.samples, self.rng, self.progress
        least = float(edge_lengths(space, np.array([problem.start, problem.goals[0]]))[0])
        if problem.move.motion == FREE and (lifted := _lifted(space, problem.start, problem.goals[0])) is not None:
            return lifted
        return self._best(lambda: self._shortened(space, piano_mover.search(*query)), least)

    def _slid(self, space: RigidSpace) -> Floats:
        problem = self.problem
        path = visibility_graph.slide(
            space, problem.start, problem.goals, max(PATIENCE * self.margin_share, 0.5), self.progress
        )
        if path is None:
            return self._searched(space)
        cost, path = self._shortened(space, path[np.append(True, np.diff(path, axis=0).any(axis=1))])
        with unless_refused():
            if cost > ROUNDABOUT * edge_lengths(space, path[[0, -1]])[0]:
                other = self._searched(space)
                return other if edge_lengths(space, other).sum() < 0.85 * cost else path
        return path

    def _flown(self, turn: Floats) -> list[list[Floats]]:
        query, space, ends = self.problem.move, self._space(), np.vstack([self.problem.start, self.problem.goals])
        distance, bounding_radius = float(length(ends[1] - ends[0])), space.fit.reach
        craft = Drone(space, ends, query.speed, query.acceleration, max(4 * bounding_radius, 0.12 * distance))

        def search() -> tuple[float, Floats]:
            guided = craft
            with unless_refused():
                radius = 0.9 * bounding_radius + space.fit.margin
                guided = replace(craft, spots=scouted(space, ends, radius, 3 * self.samples, self.rng, self.progress))
            controls = self.trajectory(guided).controls
            return self._shortened(
                space, np.vstack([ends[0], craft.roll(ends[0], craft.finely(controls))[:-1], ends[1]]) * STILL
            )

        path = ends if space.is_clear(ends) else self._best(search, distance)
        span = max(0.4 * query.speed**2 / query.acceleration, bounding_radius)
        paths = elastic_band.ways(space, path, span, 3.5 * bounding_radius, self.progress)
        for segments in paths:  # it turns evenly over the whole flight
            arc_lengths = [distances_along(segment) + 1e-9 * np.linspace(0, 1, len(segment)) for segment in segments]
            before = np.cumsum([0, *(own[-1] for own in arc_lengths)])
            for segment, own, first in zip(segments, arc_lengths, before, strict=False):
                segment[:, 3:] = np.outer((first + own) / before[-1], turn)
        return paths

    def _drive(self) -> tuple[float, Car, Floats, Floats]:
        """The cost of the best way that is found, the car, the pieces, and the state that they end in."""
        vehicle = Car.of(self.problem, self._space())

        def search() -> tuple[float, tuple[Floats, int]]:
            found = self.trajectory(vehicle)
            pieces = driving.pieces_of(vehicle, found.controls)
            _refuse_dithering(pieces, 4 * MOST_REVERSALS)
            pieces = driving.shortened(vehicle, pieces, 120, self.rng, self.progress)
            return driving.cost_of(pieces, vehicle.radius), (pieces, found.goal)

        pieces, goal = self._best(search, float(length(np.ptp(vehicle.ends[:2, :2], axis=0))))
        pieces = driving.shortened(vehicle, pieces, 400, self.rng, self.progress)
        _refuse_dithering(pieces, MOST_REVERSALS)
        return driving.cost_of(pieces, vehicle.radius), vehicle, pieces, vehicle.states[1 + goal]

    def _driven(self) -> list[list[Floats]]:
        cost, vehicle, pieces, end = self._drive()
        if self.margin_share > TIGHT and driving.reversals(pieces):  # less room may spare it a reversal
            with unless_refused():
                lower, *tighter = replace(self, margin_share=TIGHT)._drive()
                if lower < cost - 0.6 * vehicle.radius:
                    vehicle, pieces, end = tighter  # type: ignore[assignment]
        smooth = driving.rounded(vehicle, pieces, end, self.progress)
        paths = [] if smooth is None else [driving.legs_of(vehicle, smooth, end, True)]
        return [*paths, driving.legs_of(vehicle, pieces, end, False)]

    def trajectory(self, vehicle: Car | Drone) -> Trajectory:
        query = self.problem.move
        if isinstance(vehicle, Car):
            exact: Steering = car.ArcSteering(vehicle)
            states, step = (
                vehicle.states,
                max(4 * vehicle.radius, 0.4 * float(length(np.ptp(vehicle.ends[:, :2], axis=0)))),
            )
        else:
            exact, states, step = drone.BangBangSteering(vehicle), vehicle.ends, vehicle.step
        steering = exact
        if query.steering in ("controls", "primitives"):
            seconds = vehicle.amble / (0.6 * vehicle.most[0])
            steering = (SimulatedSteering if query.steering == "controls" else PrimitiveSteering)(vehicle, seconds)
            step = min(step, 2.5 * vehicle.amble * seconds)
        settings = SearchSettings(step, self.samples, goal_bias=0.1)
        trees = TREES[query.planner]
        return kinodynamic_rrt(vehicle, steering, states[0], states[1:], trees, settings, self.rng, self.progress)


def _lifted(space: RigidSpace, start: Floats, goal: Floats) -> Floats | None:
    """Straight across, or else up a little, across and down, which is all that most things need."""
    for rise in space.fit.reach * np.array([0, 0.25, 0.6]):
        up, onward = rise * np.eye(6)[2], (goal - start) * min(rise / (length(goal - start) + 1e-12), 0.3)
        path = np.array([start, start + up + onward, goal + up - onward, goal] if rise else [start, goal])
        if space.is_clear(path):
            return path
    return None


def _refuse_dithering(pieces: Floats, most: int) -> None:
    if driving.reversals(pieces) > most:
        raise PlanError("out_of_budget", "It would reverse too often.")
