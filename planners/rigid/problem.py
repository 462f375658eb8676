"""Set a move up as a search: its space, its start and its goals. What can be seen to be impossible is refused here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.enclosure import enclosing
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import Scenery
from ..geometry.yaws import yaw_in
from ..progress import Progress
from ..repeatable import log2, power
from . import grounding
from .choices import CAR
from .grounding import LEVEL, SAG, SUNK, GroundSupport
from .height_field import SILL, HeightField, survey
from .move_query import MoveQuery
from .space import RigidSpace, fit_of

SKIN = 0.001  # metres by which a shape is shrunk, so that resting on something is no collision. It may be `SUNK`
AIMS = 5  # rounds in which a goal on a slope is shifted till the origin is over its place
HEADINGS = 24  # in which a car may arrive at a point
EXCLUDE = "or exclude that object from the obstacles"


@dataclass(frozen=True, eq=False)
class RigidProblem:
    move: MoveQuery
    scenery: Scenery
    space: RigidSpace  # with the least margin
    start: Floats
    goals: Floats  # (n, 6), all valid
    radius: float = 0.0  # of a car's tightest circle, as seen from above
    depth: float = 0.0  # by which its shape is shrunk

    @classmethod
    def of(cls, query: MoveQuery, scenery: Scenery, height_field: HeightField | None = None) -> "RigidProblem":
        """A car or a slide is draped over the terrain if there is one, and else keeps its height."""
        if height_field:
            support = grounding.on_terrain(query, scenery.tree, height_field)
        else:
            support = (
                grounding.on_level(query, scenery.tree) if query.is_grounded else GroundSupport(query, scenery.tree)
            )
        start, goals = np.append(rotations.place(query.frame, query.pivot), np.zeros(3)), _goals(support.move)
        corners = query.solid.corners - query.pivot
        bounding_radius, sides = float(length(corners).max()), np.ptp(corners, axis=0)
        skin, longest = (
            min(SKIN, 0.005 * sides.max()),
            0.5 * np.median(sides) if len(support.feet) else 2 * bounding_radius,
        )
        if query.is_grounded:
            goals[:, 2] = start[2]
        tolerances = fit_of(support.move.frame[:, :3], bounding_radius, skin, longest)._replace(feet=support.feet)
        bounds = _bounds(query, [support.obstacles, support.ground], np.vstack([start, goals]), bounding_radius)
        if height_field:
            bounds[:, :2] = bounds[:, :2].clip(*height_field.box)
        radius = query.radius / np.cos(support.steepest)  # a circle on a slope is tighter than it looks from above
        for depth in skin * power(2.0, np.arange(1 + max(int(log2(min(SUNK, 0.04 * sides.max()) / skin)), 0))):
            space = RigidSpace(
                _shrunk(query, depth), support.obstacles, tolerances, bounds, support.ground, support.drape
            )
            for _ in range(AIMS if height_field else 0):
                goals[:, :2] += (query.goal - rotations.place(space.frames(space.lying(goals)), -query.pivot))[:, :2]
            problem = cls(query, scenery, space, start, goals[[space.is_valid(goal) for goal in goals]], radius, depth)
            if len(problem.goals) and not problem._start_fault():
                return problem.resting(depth)
        raise problem._blocked(goals[0])

    def resting(self, margin: float) -> "RigidProblem":
        """With a margin, of which it may have less near its ends."""
        ends, bare = np.vstack([self.start, self.goals]), self.space
        rest_points = np.column_stack([ends[:, :3], np.zeros(len(ends))])
        rest_points[1:, :3] = bare.lying(self.goals)[:, :3]
        bare = replace(bare, fit=bare.fit._replace(rest_points=rest_points[:0]))
        for trial in bare.fit.min_step * power(2.0, np.arange(-1, 10)):
            rest_points[[bare.keeping(1.5 * trial).is_valid(end) for end in ends], 3] = trial
        return replace(self, space=replace(bare, fit=bare.fit._replace(rest_points=rest_points, margin=float(margin))))

    def hit_triangle(self, space: RigidSpace | None = None) -> str | None:
        """What the last check that failed has hit, in quotes. None for a lack of ground."""
        space = space or self.space
        triangle = space.fit.hit_triangle[0]
        return None if triangle < 0 else f"'{self.scenery.obstacles[space.scenery.owners[triangle]].name}'"

    def refuse_if_enclosed(self) -> None:
        if self.space.is_draped:  # its terrain is known to lead to the goal
            return
        corner = self.space.body.triangles[0, :3]
        here, there = rotations.place(self.space.frames(np.array([self.start, self.goals[0]])), corner)
        if name := enclosing(self.scenery, here, there):
            raise PlanError("no_route", f"'{name}' shuts '{self.move.name}' in. Give it an opening, {EXCLUDE}.", here)
        if name := enclosing(self.scenery, there, here):
            raise PlanError("goal_blocked", f"'{name}' encloses the goal. Move the goal out, {EXCLUDE}.", there)

    def _start_fault(self) -> str | None:
        if not self.space.is_valid(self.start):
            struck = self.hit_triangle()
            return (
                f"inside {struck}. Move it clear, {EXCLUDE}"
                if struck
                else "where the ground ends or is too steep. Move it further from there"
            )
        if self.space.is_draped:
            ground = self.space.against_ground(self.space.fit.min_step)
            ground.fit.base[0] = self.move.frame[:, :3]
            if not ground.is_valid(self.start + np.eye(6)[2] * self.space.fit.min_step):
                return f"inside {self.hit_triangle(ground)}. Raise it until it rests on that"
        return None

    def _blocked(self, goal: Floats) -> PlanError:
        name = self.move.name
        if fault := self._start_fault():
            return PlanError("start_blocked", f"'{name}' starts {fault}.", self.start[:3])
        self.space.is_valid(goal)
        if struck := self.hit_triangle():
            text = f"At the goal, '{name}' would be inside {struck}. Its origin goes to the goal. "
            return PlanError("goal_blocked", f"{text}Move or turn the goal, {EXCLUDE}.", goal[:3])
        text = f"At the goal there is no ground that it can get to under all of '{name}'. Move the goal."
        return PlanError("goal_blocked", text, goal[:3])


def stages(query: MoveQuery, scenery: Scenery, progress: Progress) -> Iterator[RigidProblem]:
    """One or two ways to set it up, the likelier first. Mapping uneven ground takes time, so that waits till needed."""
    if not query.is_grounded:
        yield RigidProblem.of(query, scenery)
        return
    roughness, rise = grounding.unevenness(query, scenery.tree)
    height_field, refusals = cache(partial(terrain_of, query, scenery, progress)), list[PlanError]()
    is_higher_or_lower = abs(query.goal[2] - query.frame[2, 3]) > SAG
    if is_higher_or_lower and roughness > query.climb and height_field() is None:
        raise grounding.no_ground(query)
    has_one = False
    for is_draped in (True, False) if max(roughness, rise) > SILL else (False, True):
        own = height_field() if is_draped else None
        if is_draped and (own is None or own.is_level):
            continue
        try:
            problem = RigidProblem.of(query, scenery, own)
        except PlanError as refusal:
            refusals.append(refusal)
        else:
            has_one = True
            yield problem
    if not has_one:
        is_cut_off = max(roughness, rise * is_higher_or_lower) > query.climb and height_field() is None
        raise grounding.no_ground(query) if is_cut_off else refusals[0]


def terrain_of(query: MoveQuery, scenery: Scenery, progress: Progress) -> HeightField | None:
    """None if it does not lead to the goal. It covers less than `roaming`, so that its cells can be small."""
    if not len(scenery.tree.triangles):
        return None
    ends, bounding_radius = np.array([query.frame[:2, 3], query.goal[:2]]), float(length(query.solid.corners).max())
    room = (
        min(
            roaming(query),
            0.4 * float(length(ends[1] - ends[0])) + max(6 * bounding_radius, min(40 * bounding_radius, 6.0)),
        )
        + 2 * bounding_radius
    )
    low, high = scenery.tree.boxes[0].reshape(2, 3)[:, :2]
    box = np.clip([ends.min(axis=0) - room, ends.max(axis=0) + room], low - bounding_radius, high + bounding_radius)
    return survey(query, scenery.tree, box, progress)


def roaming(query: MoveQuery) -> float:
    """Metres round the start and the goal within which a way is sought."""
    bounding_radius = float(length(query.solid.corners).max())
    distance = float(length(query.goal - query.frame[:, 3]))
    return max(distance, min(40 * bounding_radius, 8.0), 6 * bounding_radius, 4 * query.radius * (query.motion == CAR))


def _goals(query: MoveQuery) -> Floats:
    """A turn may be made either way round."""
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
    """An object that is tipped to stand, as imported ones are, turns as an upright goal is turned."""
    if rotations.angle_between(rotations.from_vector(turn) @ Z, Z) < LEVEL:
        matrix = rotations.from_vector(turn)
    else:
        assert query.rotation is not None
        if rotations.angle_between(query.rotation[:, 2], Z) > LEVEL:
            text = f"The goal is tipped, and '{query.name}' can only turn about Z. Level the goal, or move it freely."
            raise PlanError("out_of_reach", text, query.goal)
        level = query.ahead if query.ahead.any() else rotations.cross(query.frame[:, 0], Z)
        matrix = query.rotation @ rotations.aimed(Z, -level).T
    return yaw_in(matrix) * Z


def _shrunk(query: MoveQuery, depth: float) -> TriangleTree:
    """With each side of its bounds drawn in by a depth."""
    mesh, low, high = query.solid.mesh, query.solid.corners.min(axis=0), query.solid.corners.max(axis=0)
    shares = np.minimum(2 * depth / np.maximum(high - low, 1e-12), 1)
    return build_tree((mesh.vertices - shares * (mesh.vertices - (low + high) / 2) - query.pivot)[mesh.faces])


def _bounds(query: MoveQuery, trees: list[TriangleTree], ends: Floats, bounding_radius: float) -> Floats:
    """Nothing is gained by going far beyond the scenery, and nobody expects a way under it."""
    low, high, roam = ends[:, :3].min(axis=0), ends[:, :3].max(axis=0), roaming(query)
    clear = 2 * bounding_radius + 2.5 * query.radius * (query.motion == CAR)
    least = np.maximum(np.min([low, *(tree.boxes[0, :3] for tree in trees)], axis=0) - (clear, clear, 0), low - roam)
    most = np.minimum(np.max([high, *(tree.boxes[0, 3:] for tree in trees)], axis=0) + clear, high + roam)
    bounds = np.array([[*least, *[-2 * np.pi] * 3], [*most, *[2 * np.pi] * 3]])
    if query.is_grounded:
        bounds[:, 2:5] = ends[0, 2:5]
    return bounds
