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
    def of(cls, move: MoveQuery, scenery: Scenery, terrain: HeightField | None = None) -> "RigidProblem":
        """A car or a slide is draped over the terrain if there is one, and else keeps its height."""
        if terrain:
            footing = grounding.on_terrain(move, scenery.tree, terrain)
        else:
            footing = grounding.on_level(move, scenery.tree) if move.is_grounded else GroundSupport(move, scenery.tree)
        start, goals = np.append(rotations.place(move.frame, move.pivot), np.zeros(3)), _goals(footing.move)
        corners = move.solid.corners - move.pivot
        reach, sides = float(length(corners).max()), np.ptp(corners, axis=0)
        skin, longest = min(SKIN, 0.005 * sides.max()), 0.5 * np.median(sides) if len(footing.feet) else 2 * reach
        if move.is_grounded:
            goals[:, 2] = start[2]
        fit = fit_of(footing.move.frame[:, :3], reach, skin, longest)._replace(feet=footing.feet)
        bounds = _bounds(move, [footing.obstacles, footing.ground], np.vstack([start, goals]), reach)
        if terrain:
            bounds[:, :2] = bounds[:, :2].clip(*terrain.box)
        radius = move.radius / np.cos(footing.steepest)  # a circle on a slope is tighter than it looks from above
        for depth in skin * power(2.0, np.arange(1 + max(int(log2(min(SUNK, 0.04 * sides.max()) / skin)), 0))):
            space = RigidSpace(_shrunk(move, depth), footing.obstacles, fit, bounds, footing.ground, footing.drape)
            for _ in range(AIMS if terrain else 0):
                goals[:, :2] += (move.goal - rotations.place(space.frames(space.lying(goals)), -move.pivot))[:, :2]
            stage = cls(move, scenery, space, start, goals[[space.is_valid(goal) for goal in goals]], radius, depth)
            if len(stage.goals) and not stage._start_fault():
                return stage.resting(depth)
        raise stage._blocked(goals[0])

    def resting(self, margin: float) -> "RigidProblem":
        """With a margin, of which it may have less near its ends."""
        ends, bare = np.vstack([self.start, self.goals]), self.space
        rests = np.column_stack([ends[:, :3], np.zeros(len(ends))])
        rests[1:, :3] = bare.lying(self.goals)[:, :3]
        bare = replace(bare, fit=bare.fit._replace(rests=rests[:0]))
        for trial in bare.fit.finest * power(2.0, np.arange(-1, 10)):
            rests[[bare.keeping(1.5 * trial).is_valid(end) for end in ends], 3] = trial
        return replace(self, space=replace(bare, fit=bare.fit._replace(rests=rests, margin=float(margin))))

    def struck(self, space: RigidSpace | None = None) -> str | None:
        """What the last check that failed has hit, in quotes. None for a lack of ground."""
        space = space or self.space
        triangle = space.fit.struck[0]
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
            struck = self.struck()
            return (
                f"inside {struck}. Move it clear, {EXCLUDE}"
                if struck
                else "where the ground ends or is too steep. Move it further from there"
            )
        if self.space.is_draped:
            ground = self.space.against_ground(self.space.fit.finest)
            ground.fit.base[0] = self.move.frame[:, :3]
            if not ground.is_valid(self.start + np.eye(6)[2] * self.space.fit.finest):
                return f"inside {self.struck(ground)}. Raise it until it rests on that"
        return None

    def _blocked(self, goal: Floats) -> PlanError:
        name = self.move.name
        if fault := self._start_fault():
            return PlanError("start_blocked", f"'{name}' starts {fault}.", self.start[:3])
        self.space.is_valid(goal)
        if struck := self.struck():
            text = f"At the goal, '{name}' would be inside {struck}. Its origin goes to the goal. "
            return PlanError("goal_blocked", f"{text}Move or turn the goal, {EXCLUDE}.", goal[:3])
        text = f"At the goal there is no ground that it can get to under all of '{name}'. Move the goal."
        return PlanError("goal_blocked", text, goal[:3])


def stages(move: MoveQuery, scenery: Scenery, progress: Progress) -> Iterator[RigidProblem]:
    """One or two ways to set it up, the likelier first. Mapping uneven ground takes time, so that waits till needed."""
    if not move.is_grounded:
        yield RigidProblem.of(move, scenery)
        return
    roughness, rise = grounding.unevenness(move, scenery.tree)
    terrain, refusals = cache(partial(terrain_of, move, scenery, progress)), list[PlanError]()
    is_higher_or_lower = abs(move.goal[2] - move.frame[2, 3]) > SAG
    if is_higher_or_lower and roughness > move.climb and terrain() is None:
        raise grounding.no_ground(move)
    has_one = False
    for is_draped in (True, False) if max(roughness, rise) > SILL else (False, True):
        own = terrain() if is_draped else None
        if is_draped and (own is None or own.is_level):
            continue
        try:
            stage = RigidProblem.of(move, scenery, own)
        except PlanError as refusal:
            refusals.append(refusal)
        else:
            has_one = True
            yield stage
    if not has_one:
        is_cut_off = max(roughness, rise * is_higher_or_lower) > move.climb and terrain() is None
        raise grounding.no_ground(move) if is_cut_off else refusals[0]


def terrain_of(move: MoveQuery, scenery: Scenery, progress: Progress) -> HeightField | None:
    """None if it does not lead to the goal. It covers less than `roaming`, so that its cells can be small."""
    if not len(scenery.tree.triangles):
        return None
    ends, reach = np.array([move.frame[:2, 3], move.goal[:2]]), float(length(move.solid.corners).max())
    room = min(roaming(move), 0.4 * float(length(ends[1] - ends[0])) + max(6 * reach, min(40 * reach, 6.0))) + 2 * reach
    low, high = scenery.tree.boxes[0].reshape(2, 3)[:, :2]
    box = np.clip([ends.min(axis=0) - room, ends.max(axis=0) + room], low - reach, high + reach)
    return survey(move, scenery.tree, box, progress)


def roaming(move: MoveQuery) -> float:
    """Metres round the start and the goal within which a way is sought."""
    reach = float(length(move.solid.corners).max())
    distance = float(length(move.goal - move.frame[:, 3]))
    return max(distance, min(40 * reach, 8.0), 6 * reach, 4 * move.radius * (move.motion == CAR))


def _goals(move: MoveQuery) -> Floats:
    """A turn may be made either way round."""
    turn = np.zeros(3) if move.rotation is None else rotations.to_vector(move.rotation @ move.frame[:, :3].T)
    if move.is_grounded:
        turn = _level_turn(move, turn)
    turns = [turn]
    if move.motion == CAR and move.rotation is None:
        turns = [angle * Z for angle in sorted(np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False), key=abs)]
    elif move.motion != CAR and length(turn) > np.pi / 2:
        turns.append(turn - 2 * np.pi * rotations.unit(turn))
    return np.hstack([move.goal + rotations.from_vector(turns) @ move.frame[:, :3] @ move.pivot, turns])


def _level_turn(move: MoveQuery, turn: Floats) -> Floats:
    """An object that is tipped to stand, as imported ones are, turns as an upright goal is turned."""
    if rotations.angle_between(rotations.from_vector(turn) @ Z, Z) < LEVEL:
        matrix = rotations.from_vector(turn)
    else:
        assert move.rotation is not None
        if rotations.angle_between(move.rotation[:, 2], Z) > LEVEL:
            text = f"The goal is tipped, and '{move.name}' can only turn about Z. Level the goal, or move it freely."
            raise PlanError("out_of_reach", text, move.goal)
        level = move.ahead if move.ahead.any() else rotations.cross(move.frame[:, 0], Z)
        matrix = move.rotation @ rotations.aimed(Z, -level).T
    return yaw_in(matrix) * Z


def _shrunk(move: MoveQuery, depth: float) -> TriangleTree:
    """With each side of its bounds drawn in by a depth."""
    mesh, low, high = move.solid.mesh, move.solid.corners.min(axis=0), move.solid.corners.max(axis=0)
    shares = np.minimum(2 * depth / np.maximum(high - low, 1e-12), 1)
    return build_tree((mesh.vertices - shares * (mesh.vertices - (low + high) / 2) - move.pivot)[mesh.faces])


def _bounds(move: MoveQuery, trees: list[TriangleTree], ends: Floats, reach: float) -> Floats:
    """Nothing is gained by going far beyond the scenery, and nobody expects a way under it."""
    low, high, roam = ends[:, :3].min(axis=0), ends[:, :3].max(axis=0), roaming(move)
    clear = 2 * reach + 2.5 * move.radius * (move.motion == CAR)
    least = np.maximum(np.min([low, *(tree.boxes[0, :3] for tree in trees)], axis=0) - (clear, clear, 0), low - roam)
    most = np.minimum(np.max([high, *(tree.boxes[0, 3:] for tree in trees)], axis=0) + clear, high + roam)
    bounds = np.array([[*least, *[-2 * np.pi] * 3], [*most, *[2 * np.pi] * 3]])
    if move.is_grounded:
        bounds[:, 2:5] = ends[0, 2:5]
    return bounds
