"""Set a move up as a search problem: a space, a start and goals. What is plainly impossible is refused here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..arrays import Floats
from ..errors import PlanError, Status
from ..geometry import rotations
from ..geometry.enclosure import enclosing
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import Scenery
from ..geometry.yaws import yaw_of_matrix
from ..progress import Progress
from ..repeatable import log2, power
from . import grounding
from .choices import CAR
from .grounding import LEVEL_DIP, MOST_SINKING, UPRIGHT_TOLERANCE, GroundSupport
from .height_field import LEVEL_RISE, HeightField, map_ground
from .move_query import MoveQuery
from .space import RigidSpace, plain_tolerances

SHRINKING = 0.001  # metres by which a shape is shrunk, so that resting on something is no collision; tuned
SHRINKING_SHARE = 0.005  # of its longest side, if that is less; tuned
MOST_SHRINKING_SHARE = 0.04  # of its longest side, for a shape that is sunk in at an end; tuned
GOAL_ROUNDS = 5  # in which a goal on a slope is shifted, until the object's origin is over the given point; tuned
HEADINGS = 24  # in which a car may arrive at a goal that has no rotation; tuned
RANGE_RADII = 6  # bounding radii round the start and the goal within which a path is sought, at least; tuned
CAR_RANGE_RADII = 4  # turning radii round them for a car, at least; tuned
CAR_TURNING_ROOM = 2.5  # turning radii beyond the scenery's bounds within which a car's samples lie; tuned
EXCLUDE_ADVICE = "or exclude that object from the obstacles"

SMALL_RANGE_RADII = 40  # bounding radii that a small object gets as its range, up to the next two lengths; tuned
SMALL_RANGE = 8.0  # metres, for the search; tuned
SMALL_MAP_RANGE = 6.0  # metres, for the height field; tuned
MAP_RANGE_SHARE = 0.4  # of the straight distance, that the height field covers on top of that; tuned


class InsideObstacle(PlanError):
    """The refusal for an object that is inside an obstacle at its start or its goal. `obstacle` is that one's name."""

    def __init__(self, status: Status, message: str, where: Iterable[float], obstacle: str) -> None:
        super().__init__(status, message, where)
        self.obstacle = obstacle


@dataclass(frozen=True, eq=False)
class RigidProblem:
    """A move as a search problem. Poses are six numbers, as in `sweep`."""

    query: MoveQuery
    scenery: Scenery
    space: RigidSpace  # with the least margin
    start: Floats  # (6,)
    goals: Floats  # (n, 6), all free
    radius: float = 0.0  # of a car's tightest circle as seen from above, in metres
    depth: float = 0.0  # metres by which the shape in the space is shrunk

    @classmethod
    def of(cls, query: MoveQuery, scenery: Scenery, height_field: HeightField | None = None) -> "RigidProblem":
        """Set a move up in a scenery. Raise `PlanError` if the start or every goal is blocked.

        A car or a sliding object is draped over the height field if one is given, and otherwise keeps its height.
        """
        if height_field:
            support = grounding.on_height_field(query, scenery.tree, height_field)
        else:
            support = (
                grounding.on_level(query, scenery.tree) if query.is_grounded else GroundSupport(query, scenery.tree)
            )
        start = np.append(rotations.transform(query.frame, query.pivot), np.zeros(3))
        goals = _goals(support.query)
        corners = query.solid.corners - query.pivot
        bounding_radius = float(length(corners).max())
        sides = np.ptp(corners, axis=0)
        shrinking = min(SHRINKING, SHRINKING_SHARE * sides.max())
        max_step = 0.5 * np.median(sides) if len(support.support_points) else 2 * bounding_radius
        if query.is_grounded:
            goals[:, 2] = start[2]
        tolerances = plain_tolerances(support.query.frame[:, :3], bounding_radius, shrinking, max_step)
        tolerances = tolerances._replace(support_points=support.support_points)
        bounds = _bounds(query, [support.obstacles, support.ground], np.vstack([start, goals]), bounding_radius)
        if height_field:
            bounds[:, :2] = bounds[:, :2].clip(*height_field.box)
        # A circle on a slope is tighter than it looks from above.
        radius = query.radius / np.cos(support.steepest)
        # An object that was placed a little inside its support is shrunk further, until both ends are free.
        doublings = max(int(log2(min(MOST_SINKING, MOST_SHRINKING_SHARE * sides.max()) / shrinking)), 0)
        for depth in shrinking * power(2.0, np.arange(1 + doublings)):
            space = RigidSpace(
                _shrunk(query, depth), support.obstacles, tolerances, bounds, support.ground, support.drape
            )
            for _ in range(GOAL_ROUNDS if height_field else 0):
                goals[:, :2] += (query.goal - rotations.transform(space.frames(space.lying(goals)), -query.pivot))[
                    :, :2
                ]
            problem = cls(query, scenery, space, start, goals[[space.is_valid(goal) for goal in goals]], radius, depth)
            if len(problem.goals) and not problem._start_refusal():
                return problem.with_rest_points(depth)
        raise problem._refusal_at_ends(goals[0])

    def with_rest_points(self, margin: float) -> "RigidProblem":
        """Return the problem with a margin, and with a rest point at each end that has the margin which fits there."""
        ends = np.vstack([self.start, self.goals])
        bare = self.space
        rest_points = np.column_stack([ends[:, :3], np.zeros(len(ends))])
        rest_points[1:, :3] = bare.lying(self.goals)[:, :3]
        bare = replace(bare, tolerances=bare.tolerances._replace(rest_points=rest_points[:0]))
        for trial in bare.tolerances.min_step * power(2.0, np.arange(-1, 10)):
            rest_points[[bare.with_margin(1.5 * trial).is_valid(end) for end in ends], 3] = trial
        tolerances = bare.tolerances._replace(rest_points=rest_points, margin=float(margin))
        return replace(self, space=replace(bare, tolerances=tolerances))

    def hit_name(self, space: RigidSpace | None = None) -> str | None:
        """Return the name of the obstacle that the last failed sweep hit, or None if it lacked ground."""
        space = space or self.space
        triangle = space.tolerances.hit_triangle[0]
        return None if triangle < 0 else self.scenery.obstacles[space.scenery.owners[triangle]].name

    def refuse_if_enclosed(self) -> None:
        """Raise `PlanError` if a closed obstacle holds the start and not the goal, or the goal and not the start."""
        # A height field is known to lead to the goal.
        if self.space.is_draped:
            return
        corner = self.space.body.triangles[0, :3]
        here, there = rotations.transform(self.space.frames(np.array([self.start, self.goals[0]])), corner)
        if name := enclosing(self.scenery, here, there):
            raise PlanError(
                "no_route", f"'{name}' shuts '{self.query.name}' in. Give it an opening, {EXCLUDE_ADVICE}.", here
            )
        if name := enclosing(self.scenery, there, here):
            raise PlanError("goal_blocked", f"'{name}' encloses the goal. Move the goal out, {EXCLUDE_ADVICE}.", there)

    def _start_refusal(self) -> PlanError | None:
        """Return the refusal for a start that is not free, or None if it is free."""
        name = self.query.name
        where = self.start[:3]
        if not self.space.is_valid(self.start):
            if (obstacle := self.hit_name()) is not None:
                text = f"'{name}' starts inside '{obstacle}'. Move it clear, {EXCLUDE_ADVICE}."
                return InsideObstacle("start_blocked", text, where, obstacle)
            text = f"'{name}' starts where the ground ends or is too steep. Move it further from there."
            return PlanError("start_blocked", text, where)
        if self.space.is_draped:
            ground = self.space.against_ground(self.space.tolerances.min_step)
            ground.tolerances.base[0] = self.query.frame[:, :3]
            if not ground.is_valid(self.start + np.eye(6)[2] * self.space.tolerances.min_step):
                obstacle = self.hit_name(ground)
                assert obstacle is not None  # against the ground itself, a sweep fails only by hitting a triangle
                text = f"'{name}' starts inside '{obstacle}'. Raise it until it rests on that."
                return InsideObstacle("start_blocked", text, where, obstacle)
        return None

    def _refusal_at_ends(self, goal: Floats) -> PlanError:
        """Return the refusal for a problem whose start or given goal is not free."""
        name = self.query.name
        if refusal := self._start_refusal():
            return refusal
        self.space.is_valid(goal)
        if (obstacle := self.hit_name()) is not None:
            text = f"At the goal, '{name}' would be inside '{obstacle}'. Its origin goes to the goal. "
            return InsideObstacle("goal_blocked", f"{text}Move or turn the goal, {EXCLUDE_ADVICE}.", goal[:3], obstacle)
        text = f"At the goal there is no ground that it can get to under all of '{name}'. Move the goal."
        return PlanError("goal_blocked", text, goal[:3])


def candidate_problems(query: MoveQuery, scenery: Scenery, progress: Progress) -> Iterator[RigidProblem]:
    """Yield one or two ways to set a move up, the likelier first: on one level, and draped over uneven ground.

    Mapping uneven ground takes time, so that is done only when it is needed. If neither works, raise `PlanError`.
    """
    if not query.is_grounded:
        yield RigidProblem.of(query, scenery)
        return
    roughness, rise = grounding.unevenness(query, scenery.tree)
    mapped_ground = cache(partial(height_field_of, query, scenery, progress))
    refusals = list[PlanError]()
    is_higher_or_lower = abs(query.goal[2] - query.frame[2, 3]) > LEVEL_DIP
    if is_higher_or_lower and roughness > query.climb and mapped_ground() is None:
        raise grounding.no_ground(query)
    has_one = False
    for is_draped in (True, False) if max(roughness, rise) > LEVEL_RISE else (False, True):
        height_field = mapped_ground() if is_draped else None
        if is_draped and (height_field is None or height_field.is_level):
            continue
        try:
            problem = RigidProblem.of(query, scenery, height_field)
        except PlanError as refusal:
            refusals.append(refusal)
        else:
            has_one = True
            yield problem
    if not has_one:
        is_cut_off = max(roughness, rise if is_higher_or_lower else 0.0) > query.climb and mapped_ground() is None
        raise grounding.no_ground(query) if is_cut_off else refusals[0]


def height_field_of(query: MoveQuery, scenery: Scenery, progress: Progress) -> HeightField | None:
    """Return the height field round a move, or None if no ground leads to the goal.

    It may cover less than the `search_range`, so that its cells can be small.
    """
    if not len(scenery.tree.triangles):
        return None
    ends = np.array([query.frame[:2, 3], query.goal[:2]])
    bounding_radius = float(length(query.solid.corners).max())
    least = max(RANGE_RADII * bounding_radius, min(SMALL_RANGE_RADII * bounding_radius, SMALL_MAP_RANGE))
    wanted = MAP_RANGE_SHARE * float(length(ends[1] - ends[0])) + least
    border = min(search_range(query), wanted) + 2 * bounding_radius
    low, high = scenery.tree.boxes[0].reshape(2, 3)[:, :2]
    box = np.clip([ends.min(axis=0) - border, ends.max(axis=0) + border], low - bounding_radius, high + bounding_radius)
    return map_ground(query, scenery.tree, box, progress)


def search_range(query: MoveQuery) -> float:
    """Return the metres round the start and the goal within which a path is sought."""
    bounding_radius = float(length(query.solid.corners).max())
    distance = float(length(query.goal - query.frame[:, 3]))
    return max(
        distance,
        min(SMALL_RANGE_RADII * bounding_radius, SMALL_RANGE),
        RANGE_RADII * bounding_radius,
        CAR_RANGE_RADII * query.radius if query.motion == CAR else 0.0,
    )


def _goals(query: MoveQuery) -> Floats:
    """Return the (n, 6) goal poses. A wide turn may be made either way round, and a car may have many headings."""
    turn = np.zeros(3) if query.rotation is None else rotations.to_vector(query.rotation @ query.frame[:, :3].T)
    if query.is_grounded:
        turn = _level_turn(query, turn)
    turns = [turn]
    if query.motion == CAR and query.rotation is None:
        turns = [angle * Z for angle in sorted(np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False), key=abs)]
    elif query.motion != CAR and length(turn) > np.pi / 2:
        turns.append(turn - 2 * np.pi * rotations.unit(turn))
    return np.hstack([query.goal + rotations.from_vector(turns) @ query.frame[:, :3] @ query.pivot, turns])


def _level_turn(query: MoveQuery, turn: Floats) -> Floats:
    """Return the rotation vector about Z by which a grounded object turns to its goal. Refuse a tipped goal.

    An object that is tipped so as to stand, as imported ones are, turns as far as an upright goal is turned.
    """
    if rotations.angle_between(rotations.from_vector(turn) @ Z, Z) < UPRIGHT_TOLERANCE:
        matrix = rotations.from_vector(turn)
    else:
        assert query.rotation is not None
        if rotations.angle_between(query.rotation[:, 2], Z) > UPRIGHT_TOLERANCE:
            text = f"The goal is tipped, and '{query.name}' can only turn about Z. Level the goal, or move it freely."
            raise PlanError("out_of_reach", text, query.goal)
        level = query.ahead if query.ahead.any() else rotations.cross(query.frame[:, 0], Z)
        matrix = query.rotation @ rotations.from_axes(Z, -level).T
    return yaw_of_matrix(matrix) * Z


def _shrunk(query: MoveQuery, depth: float) -> TriangleTree:
    """Return the object's triangles round its pivot, with each side of its bounds drawn in by `depth` metres."""
    mesh = query.solid.mesh
    low, high = query.solid.corners.min(axis=0), query.solid.corners.max(axis=0)
    shares = np.minimum(2 * depth / np.maximum(high - low, 1e-12), 1)
    return build_tree((mesh.vertices - shares * (mesh.vertices - (low + high) / 2) - query.pivot)[mesh.faces])


def _bounds(query: MoveQuery, trees: list[TriangleTree], ends: Floats, bounding_radius: float) -> Floats:
    """Return the (2, 6) bounds within which poses are sampled.

    Nothing is gained by going far beyond the scenery, and nobody expects a path under it.
    """
    low, high = ends[:, :3].min(axis=0), ends[:, :3].max(axis=0)
    search_distance = search_range(query)
    clear = 2 * bounding_radius + (CAR_TURNING_ROOM * query.radius if query.motion == CAR else 0.0)
    least = np.maximum(
        np.min([low, *(tree.boxes[0, :3] for tree in trees)], axis=0) - (clear, clear, 0), low - search_distance
    )
    most = np.minimum(np.max([high, *(tree.boxes[0, 3:] for tree in trees)], axis=0) + clear, high + search_distance)
    bounds = np.array([[*least, *[-2 * np.pi] * 3], [*most, *[2 * np.pi] * 3]])
    if query.is_grounded:
        bounds[:, 2:5] = ends[0, 2:5]
    return bounds
