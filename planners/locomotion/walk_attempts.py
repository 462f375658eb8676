"""Try a walk in one gait again and again, until it passes verification.

Whatever fails is penalised in the next attempt: first the footprints that led to it, and then the whole place.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body.kinematics import UPPER_BODY
from ..body.stance import SOLES
from ..errors import FINAL, PlanError
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of
from ..motion.verify import Collision
from ..navigation.diagnosis import refusal_without_footprints
from ..navigation.graph import WalkableGround
from ..navigation.graph_search import BeyondRegion, find_path
from ..navigation.route import Route, smooth_route
from ..progress import Progress
from .destinations import Destination, stance_faults, waypoint_at
from .ending import WalkEnding
from .footholds import FIRM
from .footprint_planner import FootprintPlanner
from .footprint_search import SearchStuck, WalkPenalties
from .footprints import INITIAL_FOOTPRINTS, Footprints
from .heuristic import FACING_ANGLES
from .platforms import MissingGround, is_on
from .rails import along_rails, find_rails
from .start import WalkStart
from .synthesis import JointStrain, Walk, synthesise_walk
from .walk_query import WalkQuery
from .walk_refusals import in_the_way, off_balance, platform_missed, refusal_for_fault

MAX_ATTEMPTS = 10  # attempts at one walk (tuned)
MAX_EFFORT = 3000  # `WalkPenalties.effort` after which no new attempt begins; about 2 s of work (tuned)
EFFORT_PER_METRE = 250  # more effort for each metre of route, which pays for all attempts on open ground (tuned)
SAME_PLACE_RADIUS = 0.7  # metres in an adult within which collisions count as being at one place (tuned)
FAILURES_PER_PLACE = 3  # collisions at one place after which the route avoids it (tuned)
# Metres in an adult that are added to the clearance from movers each time that one hits (tuned).
MOVER_CLEARANCE_STEP = 0.08
BOARDING_TIME = 1.2  # seconds from a platform's coming to rest until a foot lands on it, about two steps (tuned)
PASSING_DISTANCE = 1.5  # metres in an adult from the pelvis, within which the walker is passing a mover (tuned)
STATIONARY_RANGE = 0.5  # metres in an adult; a mover that goes no further is walked round like furniture (tuned)


@dataclass(eq=False)
class WalkAttempts:
    """The attempts at one walk, and what they have found to be impassable."""

    start: WalkStart
    walk_query: WalkQuery
    goal: Destination
    progress: Progress
    seeks_rails: bool  # whether the route may swerve toward a handrail
    has_swerved: bool = False  # whether any route has
    avoided_places: list[Floats] = field(default_factory=list)  # places that the route must keep away from
    penalties: WalkPenalties = field(default_factory=WalkPenalties)
    hits: list[Collision] = field(default_factory=list)  # the faults of all attempts so far
    # Movers that the route goes round, each with the time at which it is frozen.
    frozen_movers: dict[str, float] = field(default_factory=dict)

    def run(self) -> Walk:
        """Return the first walk that passes verification, or raise the refusal for the first route that failed."""
        self.frozen_movers = _nearly_still_movers(self.start)
        planned_route = None
        # Keep the refusal of the first route that failed, since that is the route which the user expects.
        refusal: PlanError | None = None
        for _ in range(MAX_ATTEMPTS):
            if self.has_swerved and (refusal or len(self.hits) > FAILURES_PER_PLACE):
                break
            walkable = self._walkable_ground()
            try:
                route, facing = planned_route = planned_route or self._route(walkable)
            except PlanError as error:
                if refusal is None or isinstance(error, BeyondRegion):
                    raise
                break
            max_effort = MAX_EFFORT + EFFORT_PER_METRE * route.length / walkable.volume.size
            if self.penalties.effort > max_effort and (refusal or self.hits):
                break
            if cause := self._refusal_for_frozen_ground(walkable, route):
                refusal = refusal or cause
                planned_route = None
                continue
            try:
                result, footprints = self._walk(route, facing)
            except SearchStuck as stuck:
                if not (refusal or self.hits):
                    self._refuse_hopeless_stance(stuck)
                cause = self._avoid_dead_end(walkable, route, stuck)
                refusal = refusal or cause
                planned_route = None
                continue
            if isinstance(result, Walk):
                self._refuse_passing_unknown_mover(result)
                return result
            if isinstance(result, MissingGround):
                raise platform_missed(result)
            if self._is_off_balance(footprints, result):
                raise off_balance(self.start, result.in_words, result.where)
            if self.start.may_relax(result) and self._relax():
                planned_route = None
            elif self._penalise(footprints, result):
                refusal = refusal or refusal_for_fault(result)
                planned_route = None
        raise refusal or refusal_for_fault(self.hits[-1])

    def _relax(self) -> bool:
        """Have the character relax before it sets out, and tell whether it could."""
        try:
            self.start = self.start.relaxed(self.walk_query.seed, self.progress)
        except PlanError as error:
            if error.status in FINAL:
                raise
            self.start = replace(self.start, can_relax=False)
        return self.start.can_relax

    def _walkable_ground(self) -> WalkableGround:
        """Return the walkable ground, with the frozen movers as static obstacles."""
        world = self.start.planning_scene.world
        for name, time in self.frozen_movers.items():
            world = world.with_mover_frozen(name, [time])
        return WalkableGround(world.static, self.start.walker.measures.volume, world.soft)

    def _refusal_for_frozen_ground(self, walkable: WalkableGround, route: Route) -> PlanError | None:
        """Return the refusal for a route that leads onto a frozen mover, and unfreeze that mover. Else return None."""
        reach = 0.05 * walkable.volume.size * Z
        hits = queries.first_crossing(walkable.scenery.tree, route.points + reach, route.points - reach)
        for triangle, point in zip(hits.triangle[hits.found], hits.point[hits.found], strict=True):
            if self.frozen_movers.pop(name := walkable.scenery.name_of(triangle), None) is not None:
                return PlanError("no_route", f"The way leads over '{name}', which moves. Have it stand still.", point)
        return None

    def _refuse_passing_unknown_mover(self, walk: Walk) -> None:
        """Refuse a walk that passes a mover, which has hit it before, only after its known motion has ended."""
        world = self.start.planning_scene.world
        size = self.start.walker.measures.size
        for mover in world.movers if not world.is_timeless else ():
            last = mover.states[-1]
            hit = next((hit for hit in self.hits if hit.obstacle == mover.name), None)
            if hit and last and mover.last_change == len(mover.states) - 1:
                later = walk.motion.frames[self.start.prelude + len(mover.states) :, 0, :, 3]
                distances = np.maximum(length(later - later.clip(*last.bounds)), length(later - hit.where))
                if (distances < PASSING_DISTANCE * size).any():
                    raise in_the_way(mover.name, hit.where)

    def _refuse_hopeless_stance(self, stuck: SearchStuck) -> None:
        """Refuse the start pose if the search got nowhere, though the ground round it is level and clear."""
        stance, measures = self.start.initial_stance, self.start.walker.measures
        if stuck.by_movers or stuck.arc_length > measures.leg:
            return
        around = stance.position + measures.leg * ahead_of(FACING_ANGLES)
        if (
            stance_faults(self.start.planning_scene.world.static, self.start.walker, around, FACING_ANGLES)[0] != FIRM
        ).any():
            return
        if stance.swinging is not None:
            raise off_balance(self.start, "no step leads on", stance.position)
        text = "No step leads on from where the feet stand. Pose them under the body."
        raise PlanError("start_blocked", text, stance.position)

    def _is_off_balance(self, footprints: Footprints, hit: Collision) -> bool:
        """Tell whether a start in mid-stride has failed in its first steps, and is not the first attempt to fail."""
        if (
            self.start.initial_stance.swinging is None
            or hit.obstacle is not None
            or len(footprints) == INITIAL_FOOTPRINTS
        ):
            return False
        return (
            bool(self.hits)
            and hit.time / self.start.planning_scene.interval <= footprints.lands[: INITIAL_FOOTPRINTS + 2][-1]
        )

    def _route(self, walkable: WalkableGround) -> tuple[Route, float]:
        """Return a smooth route to the goal, and the yaw at its end, which is NaN if any will do."""
        scenery = walkable.scenery
        walker = self.start.walker
        initial_stance = self.start.initial_stance
        waypoints = [waypoint_at(scenery, walker.measures.size, *point) for point in self.walk_query.via]
        waypoints.append(self.goal.waypoint(scenery, walker))
        goal_poses_in = partial(self.goal.goal_poses, scenery, walker)
        path = find_path(
            walkable, initial_stance.position, waypoints, goal_poses_in, self.avoided_places, self.progress
        )
        facing = float(path.goal_poses.yaws[path.goal_index])
        route = smooth_route(walkable, path, (initial_stance.yaw, facing), self.progress)
        if self.seeks_rails and (rails := find_rails(scenery, walker, route)):
            route, self.has_swerved = along_rails(route, rails, walker), True
        return route, facing

    def _walk(self, route: Route, facing: float) -> tuple[Walk | Collision, Footprints]:
        """Place footprints along a route, and return the walk on them or its fault, together with the footprints."""
        self.progress.enter("Placing the footprints", 0.5)
        start = self.start
        walk_query = self.walk_query
        world = self.start.planning_scene.world
        ending = self._ending(route.points[-1])
        footprint_planner = FootprintPlanner(
            world.static,
            world,
            start.walker,
            start.initial_stance,
            route,
            facing,
            ending,
            self.penalties,
            self.progress,
        )
        keys = None if walk_query.keys is None else walk_query.keys - start.prelude
        speed = walk_query.speed or start.walker.speed
        footprints, speed = (
            (footprint_planner.at_speed(speed), speed)
            if keys is None
            else footprint_planner.in_time(keys, walk_query.speed)
        )
        if keys is None and start.initial_stance.swinging is None:
            footprints = self._delayed_for_platforms(footprint_planner, footprints, speed)
        replan_legs = bool(self.hits) and self._failures_near(self.hits[-1]) > 1
        return synthesise_walk(start, footprints, ending, speed, keys, replan_legs, self.progress), footprints

    def _ending(self, ground: Floats) -> WalkEnding:
        """Return the goal's ending at a point of the ground, without the parts that may be to blame for a fault."""
        walker = self.start.walker
        ending = self.goal.ending(walker, self.start.planning_scene.manner, ground)
        near = [hit for hit in self.hits if length((hit.where - ground)[:2]) < SAME_PLACE_RADIUS * walker.measures.size]
        if len(near) > 1 or any(hit.joint < UPPER_BODY for hit in near):
            ending = ending.scaled(0)
        if len(near) > 1 or any(hit.obstacle is None and hit.joint >= UPPER_BODY for hit in self.hits):
            ending = replace(ending, focus=None)
        return ending

    def _delayed_for_platforms(
        self, footprint_planner: FootprintPlanner, footprints: Footprints, speed: float
    ) -> Footprints:
        """Return footprints that set out late enough for each mover that they land on to have come to rest."""
        start = self.start
        delay = 0.0
        for stop in start.platform_stops:
            if (aboard := is_on(stop, footprints.points, start.walker.measures.size)).any() and stop.begins > 0:
                early = stop.begins + BOARDING_TIME - footprints.lands[aboard].min() * start.planning_scene.interval
                if early > 0:
                    footprints = footprint_planner.at_speed(speed, delay := delay + early)
        return footprints

    def _avoid_dead_end(self, walkable: WalkableGround, route: Route, stuck: SearchStuck) -> PlanError:
        """Make the next route avoid whatever stopped the footprint search, and return the refusal that names it."""
        size = walkable.volume.size
        world = self.start.planning_scene.world
        near, middle, far = route.at(np.clip(stuck.arc_length + size * np.array([-0.1, 0.45, 1.0]), 0, route.length))[0]
        for time in (1e9, stuck.time) if world.movers else ():
            moving = world.moving_at(time)
            hits = queries.nearest(moving.tree, np.array([near, middle, far]) + 0.5 * size * Z, 0.8 * size)
            if hits.found.any():
                name = moving.name_of(hits.triangle[hits.distance.argmin()])
                if self.frozen_movers.get(name) == time:
                    raise in_the_way(name, middle)
                self.frozen_movers[name] = time
                return in_the_way(name, middle)
        self.avoided_places.append(middle)
        return refusal_without_footprints(walkable, near, far)

    def _failures_near(self, hit: Collision) -> int:
        """Return how many of the faults so far lie at the same place as `hit`."""
        distances = length(np.array([other.where - hit.where for other in self.hits])[:, :2])
        return int((distances < SAME_PLACE_RADIUS * self.start.walker.measures.size).sum())

    def _penalise(self, footprints: Footprints, hit: Collision) -> bool:
        """Penalise what led to a fault. Return whether the whole place is now avoided, which needs a new route."""
        planning_scene = self.start.planning_scene
        size = self.start.walker.measures.size
        self.hits.append(hit)
        if any(mover.name == hit.obstacle for mover in planning_scene.world.movers):
            self.penalties.extra_mover_clearance += MOVER_CLEARANCE_STEP * size
            return False
        index = min(int(np.searchsorted(footprints.lands, hit.time / planning_scene.interval)), len(footprints) - 1)
        near = np.arange(max(index - 2, 0), index + 1)
        near = near[np.argsort(length(footprints.points[near] - hit.where))]
        if isinstance(hit, JointStrain):
            self.penalties.strain_points.append(hit.where)
        if hit.obstacle is not None and hit.joint not in SOLES:
            self.penalties.collision_points.append(hit.where)
        self.penalties.footprints += list(
            footprints.points[near[near >= INITIAL_FOOTPRINTS][: 1 if 0 < hit.joint < UPPER_BODY else 2]]
        )
        if (
            self._failures_near(hit) % FAILURES_PER_PLACE
            or length(hit.where - self.start.initial_stance.position) < size
        ):
            return False
        self.avoided_places.append(footprints.points[index - 1 : index + 1].mean(axis=0))
        return True


def _nearly_still_movers(start: WalkStart) -> dict[str, float]:
    """Return the movers that stay about where they are, such as someone who stands and breathes, frozen at time 0."""
    found = {}
    for mover in start.planning_scene.world.movers:
        boxes = np.array([state.bounds for state in mover.states if state])
        if (
            len(boxes) == len(mover.states)
            and np.ptp(boxes, axis=0).max() < STATIONARY_RANGE * start.walker.measures.size
        ):
            found[mover.name] = 0.0
    return found
