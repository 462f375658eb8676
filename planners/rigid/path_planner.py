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

    stage: RigidProblem
    roominess: float  # the share of the margin that it likes
    samples: int
    rng: np.random.Generator
    progress: Progress

    def ways(self) -> list[list[Floats]]:
        """Each is legs with stops between. The smoothest comes first, and the surest to be free last."""
        motion = self.stage.move.motion
        if motion == CAR:
            return self._driven()
        drum = drone.as_drum(self.stage) if motion == DRONE and self.roominess else None
        if drum:
            return replace(self, stage=drum)._flown(self.stage.goals[0, 3:])
        space = self._space()
        if motion == DRONE:  # it has no room to turn as it likes, so its turns are planned too
            level = np.abs(self.stage.goals[0, 3:5]).max() * np.array([[-1], [1]])
            space = replace(space, bounds=np.hstack([space.bounds[:, :3], level, level, space.bounds[:, 5:]]))
        way = self._slid(space) if motion == SLIDE else self._searched(space)
        room = 0 if motion == SLIDE or (len(way) == 2 and not self._rests()) else 0.8 * space.fit.reach
        return elastic_band.ways(space, way, 0.6 * space.fit.reach, room, self.progress)

    def _rests(self) -> bool:
        return bool((self.stage.space.fit.rests[:, 3] < 2 * self.stage.space.fit.margin).any())

    def _space(self) -> RigidSpace:
        move, space = self.stage.move, self.stage.space
        liked = MARGINS[move.motion] * float(np.median(np.ptp(move.solid.corners, axis=0)))
        return space.keeping(space.fit.margin + self.roominess * liked)

    def _best(self, search: Callable[[], tuple[float, Found]], least: float) -> Found:
        """Of several searches, for as long as they succeed and a much shorter way could be had."""
        found = [search()]
        with unless_refused():
            while len(found) < RIVALS[self.stage.move.motion] and min(cost for cost, _ in found) > 1.1 * least:
                found.append(search())
        return min(found, key=lambda pair: pair[0])[1]

    def _shortened(self, space: RigidSpace, way: Floats) -> tuple[float, Floats]:
        way = shortcut(space, way, groups=(PLACE, TURN), attempts=SHORTCUTS, seed=self.rng, progress=self.progress)
        marks = np.append(0, length(np.diff(way[:, :3], axis=0)).cumsum() + 1e-12)
        for columns in (slice(3, 6), slice(3, 5)):  # a shortcut leaves small turns, which the eye does not forgive
            even = way.copy()
            even[:, columns] = way[0, columns] + np.outer(marks / marks[-1], (way[-1] - way[0])[columns])
            if space.is_clear(even):
                way = even
                break
        return float(edge_lengths(space, way).sum() + length(np.diff(way[:, 3:5], axis=0)).sum() * space.scales[3]), way

    def _searched(self, space: RigidSpace) -> Floats:
        stage = self.stage
        query = space, stage.start, stage.goals, stage.move.planner, self.samples, self.rng, self.progress
        least = float(edge_lengths(space, np.array([stage.start, stage.goals[0]]))[0])
        if stage.move.motion == FREE and (lifted := _lifted(space, stage.start, stage.goals[0])) is not None:
            return lifted
        return self._best(lambda: self._shortened(space, piano_mover.search(*query)), least)

    def _slid(self, space: RigidSpace) -> Floats:
        stage = self.stage
        way = visibility_graph.slide(
            space, stage.start, stage.goals, max(PATIENCE * self.roominess, 0.5), self.progress
        )
        if way is None:
            return self._searched(space)
        cost, way = self._shortened(space, way[np.append(True, np.diff(way, axis=0).any(axis=1))])
        with unless_refused():
            if cost > ROUNDABOUT * edge_lengths(space, way[[0, -1]])[0]:
                other = self._searched(space)
                return other if edge_lengths(space, other).sum() < 0.85 * cost else way
        return way

    def _flown(self, turn: Floats) -> list[list[Floats]]:
        move, space, ends = self.stage.move, self._space(), np.vstack([self.stage.start, self.stage.goals])
        distance, reach = float(length(ends[1] - ends[0])), space.fit.reach
        craft = Drone(space, ends, move.speed, move.acceleration, max(4 * reach, 0.12 * distance))

        def search() -> tuple[float, Floats]:
            guided = craft
            with unless_refused():
                radius = 0.9 * reach + space.fit.margin
                guided = replace(craft, spots=scouted(space, ends, radius, 3 * self.samples, self.rng, self.progress))
            controls = self.trajectory(guided).controls
            return self._shortened(
                space, np.vstack([ends[0], craft.roll(ends[0], craft.finely(controls))[:-1], ends[1]]) * STILL
            )

        way = ends if space.is_clear(ends) else self._best(search, distance)
        span = max(0.4 * move.speed**2 / move.acceleration, reach)
        ways = elastic_band.ways(space, way, span, 3.5 * reach, self.progress)
        for legs in ways:  # it turns evenly over the whole flight
            marks = [distances_along(leg) + 1e-9 * np.linspace(0, 1, len(leg)) for leg in legs]
            before = np.cumsum([0, *(own[-1] for own in marks)])
            for leg, own, first in zip(legs, marks, before, strict=False):
                leg[:, 3:] = np.outer((first + own) / before[-1], turn)
        return ways

    def _drive(self) -> tuple[float, Car, Floats, Floats]:
        """The cost of the best way that is found, the car, the pieces, and the state that they end in."""
        vehicle = Car.of(self.stage, self._space())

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
        if self.roominess > TIGHT and driving.reversals(pieces):  # less room may spare it a reversal
            with unless_refused():
                lower, *tighter = replace(self, roominess=TIGHT)._drive()
                if lower < cost - 0.6 * vehicle.radius:
                    vehicle, pieces, end = tighter  # type: ignore[assignment]
        smooth = driving.rounded(vehicle, pieces, end, self.progress)
        ways = [] if smooth is None else [driving.legs_of(vehicle, smooth, end, True)]
        return [*ways, driving.legs_of(vehicle, pieces, end, False)]

    def trajectory(self, vehicle: Car | Drone) -> Trajectory:
        move = self.stage.move
        if isinstance(vehicle, Car):
            exact: Steering = car.ArcSteering(vehicle)
            states, step = (
                vehicle.states,
                max(4 * vehicle.radius, 0.4 * float(length(np.ptp(vehicle.ends[:, :2], axis=0)))),
            )
        else:
            exact, states, step = drone.BangBangSteering(vehicle), vehicle.ends, vehicle.step
        steering = exact
        if move.steering in ("controls", "primitives"):
            seconds = vehicle.amble / (0.6 * vehicle.most[0])
            steering = (SimulatedSteering if move.steering == "controls" else PrimitiveSteering)(vehicle, seconds)
            step = min(step, 2.5 * vehicle.amble * seconds)
        settings = SearchSettings(step, self.samples, goal_bias=0.1)
        trees = TREES[move.planner]
        return kinodynamic_rrt(vehicle, steering, states[0], states[1:], trees, settings, self.rng, self.progress)


def _lifted(space: RigidSpace, start: Floats, goal: Floats) -> Floats | None:
    """Straight across, or else up a little, across and down, which is all that most things need."""
    for rise in space.fit.reach * np.array([0, 0.25, 0.6]):
        up, onward = rise * np.eye(6)[2], (goal - start) * min(rise / (length(goal - start) + 1e-12), 0.3)
        way = np.array([start, start + up + onward, goal + up - onward, goal] if rise else [start, goal])
        if space.is_clear(way):
            return way
    return None


def _refuse_dithering(pieces: Floats, most: int) -> None:
    if driving.reversals(pieces) > most:
        raise PlanError("out_of_budget", "It would reverse too often.")
