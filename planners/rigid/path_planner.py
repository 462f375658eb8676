"""Find a smooth path among the static obstacles, by the method that suits each kind of motion."""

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
from .sampling import guide_path
from .space import POSITION, ROTATION, RigidSpace

# The preferred margin of each motion, as a share of the object's middle dimension; tuned.
MARGINS = {FREE: 0.05, SLIDE: 0.04, DRONE: 0.3, CAR: 0.14}
MOST_SEARCHES = {FREE: 3, SLIDE: 3, DRONE: 3, CAR: 4}  # for each motion, of which the shortest path is kept; tuned
GOOD_ENOUGH = 1.1  # times the straight path's cost, under which no further search is made; tuned
SHORTCUTS = 90  # attempts to shorten each path; tuned
WITHOUT_VELOCITY = np.repeat([1.0, 0.0], 3)  # turns a drone's state into a pose

LIFTS = [0, 0.25, 0.6]  # bounding radii by which a free object is lifted, tried before any search; tuned
BEND_SPAN = 0.6  # bounding radii over which a free or sliding object spreads a bend; tuned
PIVOT_CLEARANCE = 0.8  # bounding radii that a free object tries to keep round its pivot; tuned
GRAPH_BUDGET = 2.0  # visibility graphs that may be searched in vain with the full margin; fewer with less; tuned
LONG_SLIDE = 1.4  # times the straight path, from which a slide that turns on the way is sought too; tuned
TURNING_GAIN = 0.85  # times the plain slide's cost, under which the one that turns is taken; tuned

DRONE_CLEARANCE = 3.5  # bounding radii that a drone tries to keep round its pivot; tuned
DRONE_BEND_SPAN = 0.4  # of its turning radius at top speed, over which a drone spreads a bend; tuned

FIRST_CAR_SHORTCUTS = 120  # attempts to shorten the path of each search; tuned
LAST_CAR_SHORTCUTS = 400  # further attempts on the best of those paths; tuned
MOST_REVERSALS = 24  # with enough of them any car goes anywhere, but nobody would want to watch; tuned
TIGHT_SHARE = 0.25  # of the preferred margin, which a car makes do with if that spares it a reversal; tuned
TIGHT_GAIN = 0.6  # turning radii of cost that the tighter path must save; tuned
GOAL_BIAS = 0.1  # the share of a vehicle's samples that are goals; tuned

DRONE_STEP = 4  # bounding radii by which a drone's search extends a tree, at least; tuned
DRONE_STEP_SHARE = 0.12  # of the straight distance, if that is more; tuned
CAR_STEP = 4  # turning radii by which a car's search extends a tree, at least; tuned
CAR_STEP_SHARE = 0.4  # of the straight distance, if that is more; tuned

Found = TypeVar("Found")


@dataclass(frozen=True, eq=False)
class RigidPathPlanner:
    """One attempt to find a path, with one margin and one budget. Its methods raise `PlanError` when that runs out."""

    problem: RigidProblem
    margin_share: float  # of the preferred margin, from 0 to 1
    samples: int  # the budget of each search
    rng: np.random.Generator
    progress: Progress

    def paths(self) -> list[list[Floats]]:
        """Return the paths to try, with the smoothest first and the surest to be free last.

        Each path is a list of segments, between which the object stops. A segment has the rows of a `PathSegment`.
        """
        motion = self.problem.query.motion
        if motion == CAR:
            return self._car_paths()
        prism = drone.with_swept_prism(self.problem) if motion == DRONE and self.margin_share else None
        if prism:
            return replace(self, problem=prism)._drone_paths(self.problem.goals[0, 3:])
        space = self._space_with_margin()
        # This drone has no room to turn as it likes, so its turns are planned too.
        if motion == DRONE:
            level = np.abs(self.problem.goals[0, 3:5]).max() * np.array([[-1], [1]])
            space = replace(space, bounds=np.hstack([space.bounds[:, :3], level, level, space.bounds[:, 5:]]))
        path = self._sliding_path(space) if motion == SLIDE else self._sampled_path(space)
        clearance = (
            0
            if motion == SLIDE or (len(path) == 2 and not self._has_tight_end())
            else PIVOT_CLEARANCE * space.bounding_radius
        )
        return elastic_band.candidate_paths(space, path, BEND_SPAN * space.bounding_radius, clearance, self.progress)

    def _has_tight_end(self) -> bool:
        """Tell whether the object rests on something, or nearly touches it, at the start or a goal."""
        return bool((self.problem.space.tolerances.rest_points[:, 3] < 2 * self.problem.space.tolerances.margin).any())

    def _space_with_margin(self) -> RigidSpace:
        """Return the problem's space with this attempt's margin."""
        query, space = self.problem.query, self.problem.space
        preferred = MARGINS[query.motion] * float(np.median(np.ptp(query.solid.corners, axis=0)))
        return space.with_margin(space.tolerances.margin + self.margin_share * preferred)

    def _best_of_searches(self, search: Callable[[], tuple[float, Found]], least: float) -> Found:
        """Return the cheapest result of several searches, each of which gives a cost and a result.

        Searching stops at the first failure after a success, or once a cost is near the lower bound `least`.
        """
        found = [search()]
        with unless_refused():
            while (
                len(found) < MOST_SEARCHES[self.problem.query.motion]
                and min(cost for cost, _ in found) > GOOD_ENOUGH * least
            ):
                found.append(search())
        return min(found, key=lambda pair: pair[0])[1]

    def _shortened(self, space: RigidSpace, path: Floats) -> tuple[float, Floats]:
        """Shorten a polyline of poses, and even out its turns if it stays free. Return its cost and the polyline."""
        path = shortcut(
            space, path, groups=(POSITION, ROTATION), attempts=SHORTCUTS, seed=self.rng, progress=self.progress
        )
        arc_lengths = np.append(0, length(np.diff(path[:, :3], axis=0)).cumsum() + 1e-12)
        # Shortcuts leave small turns that the eye notices. So all turns, or else the tilts, are spread evenly if they
        # can be.
        for columns in (slice(3, 6), slice(3, 5)):
            even = path.copy()
            even[:, columns] = path[0, columns] + np.outer(arc_lengths / arc_lengths[-1], (path[-1] - path[0])[columns])
            if space.is_clear(even):
                path = even
                break
        tilting = length(np.diff(path[:, 3:5], axis=0)).sum() * space.scales[3]
        return float(edge_lengths(space, path).sum() + tilting), path

    def _sampled_path(self, space: RigidSpace) -> Floats:
        """Return a polyline of poses: a simple lift if that is free, or else the best that a sampling planner finds."""
        problem = self.problem
        arguments = space, problem.start, problem.goals, problem.query.planner, self.samples, self.rng, self.progress
        least = float(edge_lengths(space, np.array([problem.start, problem.goals[0]]))[0])
        if (
            problem.query.motion == FREE
            and (lifted := _lifted_path(space, problem.start, problem.goals[0])) is not None
        ):
            return lifted
        return self._best_of_searches(lambda: self._shortened(space, piano_mover.search(*arguments)), least)

    def _sliding_path(self, space: RigidSpace) -> Floats:
        """Return a polyline for a sliding object: from the visibility graph, or else from a sampling planner."""
        problem = self.problem
        path = visibility_graph.slide(
            space, problem.start, problem.goals, max(GRAPH_BUDGET * self.margin_share, 0.5), self.progress
        )
        if path is None:
            return self._sampled_path(space)
        cost, path = self._shortened(space, path[np.append(True, np.diff(path, axis=0).any(axis=1))])
        with unless_refused():
            if cost > LONG_SLIDE * edge_lengths(space, path[[0, -1]])[0]:
                other = self._sampled_path(space)
                return other if edge_lengths(space, other).sum() < TURNING_GAIN * cost else path
        return path

    def _drone_paths(self, turn: Floats) -> list[list[Floats]]:
        """Return the paths of a drone that has room to face any way. It makes the rotation vector `turn` on the way."""
        query = self.problem.query
        space = self._space_with_margin()
        ends = np.vstack([self.problem.start, self.problem.goals])
        distance = float(length(ends[1] - ends[0]))
        bounding_radius = space.bounding_radius
        vehicle = Drone(
            space, ends, query.speed, query.acceleration, max(DRONE_STEP * bounding_radius, DRONE_STEP_SHARE * distance)
        )

        def search() -> tuple[float, Floats]:
            guided = vehicle
            with unless_refused():
                radius = 0.9 * bounding_radius + space.tolerances.margin
                guided = replace(
                    vehicle, guide_points=guide_path(space, ends, radius, 3 * self.samples, self.rng, self.progress)
                )
            controls = self.trajectory(guided).controls
            states = np.vstack([ends[0], vehicle.simulate(ends[0], vehicle.subdivided(controls))[:-1], ends[1]])
            return self._shortened(space, states * WITHOUT_VELOCITY)

        path = ends if space.is_clear(ends) else self._best_of_searches(search, distance)
        span = max(DRONE_BEND_SPAN * query.speed**2 / query.acceleration, bounding_radius)
        paths = elastic_band.candidate_paths(space, path, span, DRONE_CLEARANCE * bounding_radius, self.progress)
        # The drone turns evenly over the whole flight.
        for segments in paths:
            arc_lengths = [distances_along(segment) + 1e-9 * np.linspace(0, 1, len(segment)) for segment in segments]
            before = np.cumsum([0, *(own[-1] for own in arc_lengths)])
            for segment, own, first in zip(segments, arc_lengths, before, strict=False):
                segment[:, 3:] = np.outer((first + own) / before[-1], turn)
        return paths

    def _search_car(self) -> tuple[float, Car, Floats, Floats]:
        """Search for a car's path. Return the best one's cost, the car, the pieces, and the state in which they end."""
        vehicle = Car.of(self.problem, self._space_with_margin())

        def search() -> tuple[float, tuple[Floats, int]]:
            found = self.trajectory(vehicle)
            pieces = driving.pieces_of(vehicle, found.controls)
            _limit_reversals(pieces, 4 * MOST_REVERSALS)
            pieces = driving.shortened(vehicle, pieces, FIRST_CAR_SHORTCUTS, self.rng, self.progress)
            return driving.cost_of(pieces, vehicle.radius), (pieces, found.goal)

        pieces, goal = self._best_of_searches(search, float(length(np.ptp(vehicle.ends[:2, :2], axis=0))))
        pieces = driving.shortened(vehicle, pieces, LAST_CAR_SHORTCUTS, self.rng, self.progress)
        _limit_reversals(pieces, MOST_REVERSALS)
        return driving.cost_of(pieces, vehicle.radius), vehicle, pieces, vehicle.states[1 + goal]

    def _car_paths(self) -> list[list[Floats]]:
        """Return the paths of a car: the smoothed one if it is free, and then the one that stops to steer."""
        cost, vehicle, pieces, end = self._search_car()
        # A smaller margin may spare the car a reversal.
        if self.margin_share > TIGHT_SHARE and driving.reversals(pieces):
            with unless_refused():
                lower, *tighter = replace(self, margin_share=TIGHT_SHARE)._search_car()
                if lower < cost - TIGHT_GAIN * vehicle.radius:
                    vehicle, pieces, end = tighter  # type: ignore[assignment]
        smooth = driving.smoothed(vehicle, pieces, end, self.progress)
        paths = [] if smooth is None else [driving.segments_of(vehicle, smooth, end, True)]
        return [*paths, driving.segments_of(vehicle, pieces, end, False)]

    def trajectory(self, vehicle: Car | Drone) -> Trajectory:
        """Return a vehicle's controls from its start to a goal, by a kinodynamic RRT with the query's steering."""
        query = self.problem.query
        if isinstance(vehicle, Car):
            exact: Steering = car.ArcSteering(vehicle)
            states = vehicle.states
            step = max(CAR_STEP * vehicle.radius, CAR_STEP_SHARE * float(length(np.ptp(vehicle.ends[:, :2], axis=0))))
        else:
            exact = drone.BangBangSteering(vehicle)
            states, step = vehicle.ends, vehicle.step
        steering = exact
        if query.steering in ("controls", "primitives"):
            seconds = vehicle.manoeuvre_speed / (0.6 * vehicle.control_limits[0])
            steering = (SimulatedSteering if query.steering == "controls" else PrimitiveSteering)(vehicle, seconds)
            step = min(step, 2.5 * vehicle.manoeuvre_speed * seconds)
        settings = SearchSettings(step, self.samples, goal_bias=GOAL_BIAS)
        trees = TREES[query.planner]
        return kinodynamic_rrt(vehicle, steering, states[0], states[1:], trees, settings, self.rng, self.progress)


def _lifted_path(space: RigidSpace, start: Floats, goal: Floats) -> Floats | None:
    """Return a path straight across, or else up a little, across and down, or None if none of those is free."""
    for rise in space.bounding_radius * np.array(LIFTS):
        up = rise * np.eye(6)[2]
        onward = (goal - start) * min(rise / (length(goal - start) + 1e-12), 0.3)
        path = np.array([start, start + up + onward, goal + up - onward, goal] if rise else [start, goal])
        if space.is_clear(path):
            return path
    return None


def _limit_reversals(pieces: Floats, most: int) -> None:
    """Refuse a car's path that has more than `most` reversals."""
    if driving.reversals(pieces) > most:
        raise PlanError("out_of_budget", "It would reverse too often.")
