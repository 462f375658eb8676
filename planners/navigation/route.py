"""Smooth a way into the route that a person would take.

People keep the change of their path's curvature small (Arechavaleta and others, 2008). That is minimised here by
Gauss-Newton steps across the line, together with its length and its nearness to walls and ledges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length, unit
from ..geometry.yaws import left_of, wrapped, yaw_of
from ..motion.banded import BandedLeastSquares
from ..progress import Progress
from .graph import WalkableGround
from .graph_search import GraphPath

# Lengths are metres in an adult, and weights are for a metre of the route.
SPACING, LONGEST_MOVE, ROUNDS = 0.14, 0.07, 26
LENGTH, CURVATURE, CURVATURE_CHANGE = 0.4, 0.09, 0.04
WALL_ROOM, WALL, BRUSHING, BRUSH = 0.58, 7.0, 0.07, 300.0  # the room that is liked, and that beside the shoulders
LEDGE_ROOM, LEDGE = 0.42, 22.0
PIN, LEAP_PIN, FACING, DAMPING = 400.0, 25.0, 0.5, 0.01
ASIDE, SLAB = 0.08, 0.12  # how far to each side walls are looked for from, and how far above or below they count


@dataclass(frozen=True, eq=False)
class Route:
    """Evenly spaced points on the ground."""

    points: Floats
    first_yaw: float  # which it has if it goes nowhere
    pins: Ints

    @cached_property
    def marks(self) -> Floats:
        """The distance to each point, seen from above."""
        return _marks(self.points)

    @property
    def length(self) -> float:
        return float(self.marks[-1])

    @cached_property
    def yaws(self) -> Floats:
        """Without jumps of a whole turn."""
        if self.length < 1e-3:
            return np.full(len(self.points), self.first_yaw)
        return np.unwrap(yaw_of(np.gradient(self.points, axis=0)))

    def at(self, marks: Floats) -> tuple[Floats, Floats]:
        """Points and yaws at some distances. It goes straight on past both ends."""
        yaws = np.interp(marks, self.marks, self.yaws)
        points = np.stack([np.interp(marks, self.marks, column) for column in self.points.T], axis=-1)
        return points + (marks - np.clip(marks, 0, self.length))[..., None] * left_of(yaws - np.pi / 2), yaws


def smooth_route(terrain: WalkableGround, way: GraphPath, facings: tuple[float, float], progress: Progress) -> Route:
    """It leaves and arrives along two facings, as far as that is natural. The second may be not a number."""
    size = terrain.volume.size
    pinned = np.vstack([way.points[way.pins], way.leaps])
    weights = np.repeat([PIN, LEAP_PIN], [len(way.pins), len(way.leaps)])
    on_leaps = [int(length(way.points - leap).argmin()) for leap in way.leaps]
    points, pins = _resampled(way.points, np.array([*way.pins, *on_leaps], float), SPACING * size)
    for _ in range(ROUNDS if len(points) > 4 else 0):
        progress.tick()
        across = left_of(yaw_of(np.gradient(gaussian_filter1d(points, 1.0, axis=0, mode="nearest"), axis=0)))
        system, step = _shape(points / size, facings)
        walls = _walls(terrain, way, points, across)
        system.pull(np.arange(len(points)), walls[1] / np.maximum(walls[0], 1e-9), step * walls[0])
        held = pins.round().astype(int)
        system.pull(held, ((pinned - points[held]) * across[held]).sum(axis=1) / size, weights)
        moves = system.solve()
        moves /= np.maximum(gaussian_filter1d(np.abs(moves), 2.0, mode="nearest") / LONGEST_MOVE, 1)
        points, pins = _resampled(_grounded(terrain, points + size * moves[:, None] * across), pins, SPACING * size)
        if np.abs(moves).max() < 0.002:
            break
    return Route(points, facings[0], pins[: len(way.pins)].round().astype(int))


def _marks(points: Floats) -> Floats:
    return np.append(0, (length(np.diff(points[:, :2], axis=0)) + 1e-9).cumsum())


def _resampled(points: Floats, places: Floats, spacing: float) -> tuple[Floats, Floats]:
    """Evenly spaced points, and where some places, given as fractional indices, lie among them."""
    marks = _marks(points)
    even = np.linspace(0, marks[-1], 2 + int(marks[-1] / spacing))
    moved = np.interp(places, np.arange(len(points)), marks) / even[1]
    return np.column_stack([np.interp(even, marks, column) for column in points.T]), moved


def _grounded(terrain: WalkableGround, points: Floats) -> Floats:
    reach = terrain.volume.climb * Z
    hits = queries.first_crossing(terrain.scenery.tree, points[1:-1] + 0.8 * reach, points[1:-1] - 0.8 * reach)
    return np.vstack([points[0], np.where(hits.found[:, None], hits.point, points[1:-1]), points[-1]])


def _shape(points: Floats, facings: tuple[float, float]) -> tuple[BandedLeastSquares, float]:
    """The cost of moves to the left that comes from the line itself, and the spacing of its points."""
    step, yaws = float(_marks(points)[-1] / (len(points) - 1)), np.unwrap(yaw_of(np.diff(points, axis=0)))
    turns, system = np.diff(yaws), BandedLeastSquares(len(points), 3)
    system.differences(3, -np.diff(turns) * step, CURVATURE_CHANGE / step**5)
    system.differences(2, -turns * step, CURVATURE / step**3)
    system.differences(1, -np.append(0, turns.cumsum()) * step, LENGTH / (2 * step))
    system.pull(np.arange(len(points)), 0.0, DAMPING * step)
    system.pull(np.array([0, len(points) - 1]), 0.0, 1e9)
    for index, sign, facing, own in ((1, 1, facings[0], yaws[0]), (len(points) - 2, -1, facings[1], yaws[-1])):
        if abs(turn := wrapped(facing - own)) < 0.6 * np.pi:
            eagerness = FACING * min(step * len(points) / 4, 1) ** 2 * np.cos(turn / 1.2) ** 2
            system.pull(np.array([index]), sign * turn * step, eagerness / step**2)
    return system, step


def _walls(terrain: WalkableGround, way: GraphPath, points: Floats, across: Floats) -> Floats:
    """For each point, the weight with which things push it, and that times the move to the left that they ask for."""
    volume, size, total = terrain.volume, terrain.volume.size, np.zeros((2, len(points)))

    def push(offsets: Floats, counts: Floats, side: int, room: float, weight: float) -> None:
        distances = length(offsets[..., :2]) / size
        slopes = np.maximum(side * (unit(offsets * (1, 1, 0)) * across[:, None]).sum(axis=-1), 0)
        lack = np.where(counts, np.maximum(room - distances, 0), 0)
        worst = np.arange(len(points)), (lack * slopes).argmax(axis=1)
        total[0] += weight * slopes[worst] ** 2 * (lack[worst] > 0)
        total[1] -= weight * side * slopes[worst] * lack[worst]

    centres = points[:, None] + np.append(volume.levels, volume.height - 0.2 * size)[:, None] * Z
    by_a_leap = np.zeros(len(points), bool)
    for leap in way.leaps:
        by_a_leap |= length(points - leap) < 0.7 * size
    walls = [(terrain.scenery.tree, np.ones(len(points), bool))]
    if terrain.soft:  # it keeps clear of what is soft, but for where the way leads through that
        through = way.points[volume.clearance(terrain.soft.tree, way.points, volume.half_depth) < volume.half_depth]
        walls.append(
            (terrain.soft.tree, length(points[:, None] - through).min(axis=1, initial=np.inf) > 2 * WALL_ROOM * size)
        )
    for side in (1, -1):
        aside = side * ASIDE * size * across
        for tree, heeds in walls:
            hits = queries.nearest(tree, centres + aside[:, None], (WALL_ROOM - ASIDE) * size)
            offsets = hits.point.reshape(centres.shape) - centres
            counts = hits.found.reshape(centres.shape[:2]) & (np.abs(offsets[..., 2]) < SLAB * size) & heeds[:, None]
            counts[:, 0] &= offsets[:, 0, 2] > -0.6 * SLAB * size  # not the next tread but one
            push(offsets, counts, side, WALL_ROOM, WALL)
            push(offsets, counts, side, volume.half_width / size + BRUSHING, BRUSH)
        distances, nodes = way.graph.ledges.query(points + aside, distance_upper_bound=LEDGE_ROOM * size)
        if (counts := np.isfinite(distances) & ~by_a_leap).any():
            offsets = way.graph.ledges.data[np.where(counts, nodes, 0)] - points
            push(offsets[:, None], counts[:, None], side, LEDGE_ROOM, LEDGE)
    return total
