"""The scenery that every planner collides against, indexed by time."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from ..arrays import Floats, Ints
from .rotations import length, place
from .tree import TriangleTree, build_tree


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in a space of their own, which any number of obstacles may share."""

    vertices: Floats  # (n, 3)
    faces: Ints  # (m, 3)

    @classmethod
    def joined(cls, parts: Sequence["Mesh"]) -> "Mesh":
        """Return several meshes that lie in the same space as one."""
        firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = np.vstack([part.faces + first for part, first in zip(parts, firsts, strict=False)])
        return cls(np.vstack([part.vertices for part in parts]), faces)

    @cached_property
    def bounds(self) -> Floats:
        """The low corner and the high one."""
        return np.array([[column.min(), column.max()] for column in self.vertices.T], float).T

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(self.faces.tobytes(), zlib.crc32(self.vertices.tobytes()))


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A mesh at a place."""

    name: str
    mesh: Mesh
    matrix: Floats  # (4, 4), affine

    def vertices(self) -> Floats:
        return place(self.matrix, self.mesh.vertices)

    @cached_property
    def bounds(self) -> Floats:
        return placed_bounds(self.mesh.bounds, self.matrix)

    def triangles(self, region: Floats | None = None) -> Floats:
        """(n, 3, 3) corners: all of them, or those of the triangles that may touch a box."""
        vertices, faces = self.vertices(), self.mesh.faces
        if region is not None:
            beyond = np.packbits(np.hstack([vertices < region[0], vertices > region[1]]), axis=1)[:, 0]
            faces = faces[(beyond[faces[:, 0]] & beyond[faces[:, 1]] & beyond[faces[:, 2]]) == 0]
        return vertices[faces]


@dataclass(frozen=True, eq=False)
class Mover:
    """Something that moves or deforms, as it is at each of the world's times."""

    name: str
    states: Sequence[Obstacle | None]  # None while it is hidden or absent

    def between(self, index: int, share: float) -> Obstacle | None:
        """Its state part of the way to the next time. Vertices travel in straight lines."""
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a is b or share == 0 or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return a if share <= 0.5 else b
        if a.mesh is b.mesh:
            return Obstacle(self.name, a.mesh, a.matrix + share * (b.matrix - a.matrix))
        return Obstacle(self.name, Mesh((1 - share) * a.vertices() + share * b.vertices(), a.mesh.faces), np.eye(4))

    @cached_property
    def last_change(self) -> int:
        """The first of the states in which it stays."""
        states = self.states
        return next((index for index in range(len(states) - 1, 0, -1) if states[index] is not states[index - 1]), 0)

    def swept_bounds(self, index: int) -> Floats:
        """The box that holds it until the next time. It is inside out if it is absent."""
        boxes = [state.bounds for state in self.states[index : index + 2] if state is not None]
        corners = np.reshape(boxes, (-1, 3))
        return np.array([corners.min(axis=0, initial=np.inf), corners.max(axis=0, initial=-np.inf)])

    def shift(self, index: int, point: Floats) -> Floats:
        """How its vertex that is nearest to a point moves until the next time."""
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return np.zeros(3)
        before = a.vertices()
        return (b.vertices() - before)[length(before - point).argmin()]

    def travel(self, index: int) -> float:
        """The furthest that any of its points moves before the next time."""
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a is b or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return 0.0
        return float(length(b.vertices() - a.vertices()).max())


class Scenery:
    """Obstacles at one moment, with a tree of their triangles inside a region."""

    def __init__(self, obstacles: Sequence[Obstacle], region: Floats | None = None) -> None:
        self.region = region
        self.obstacles = tuple(obstacles)
        if region is not None and obstacles:
            boxes = placed_bounds(np.array([o.mesh.bounds for o in obstacles]), np.array([o.matrix for o in obstacles]))
            self.obstacles = tuple(compress(obstacles, overlap(boxes, region)))

    @cached_property
    def tree(self) -> TriangleTree:
        parts = [obstacle.triangles(self.region) for obstacle in self.obstacles]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        triangles = np.concatenate([np.empty((0, 3, 3)), *parts])
        finite = np.isfinite(triangles).all(axis=(1, 2))
        return build_tree(triangles, owners) if finite.all() else build_tree(triangles[finite], owners[finite])

    @cached_property
    def inventory(self) -> tuple[Ints, Floats]:
        """A number for each obstacle that changes with its shape or its place, and the box round each."""
        marks = [o.mesh.checksum << 30 ^ zlib.crc32(o.matrix.tobytes()) for o in self.obstacles]
        return np.array(marks, np.int64), np.reshape([obstacle.bounds for obstacle in self.obstacles], (-1, 2, 3))

    def name_of(self, triangle: int) -> str:
        return self.obstacles[self.tree.owners[triangle]].name


@dataclass(frozen=True, eq=False)
class World:
    """What stands still, and what moves. Time is in seconds from the start of the motion."""

    static: Scenery
    movers: tuple[Mover, ...] = ()
    interval: float = 1.0  # between the movers' states; they hold their last one
    is_timeless: bool = True  # nothing could move even after those states
    soft: Scenery | None = None  # what gives way: nothing collides with it, but a walk would rather go round

    def moving_at(self, time: float, region: Floats | None = None) -> Scenery:
        """The movers where they are at a time, within the world's region or a smaller one."""
        (index, share), region = self.index_of(time), self.static.region if region is None else region
        near = (mover for mover in self.movers if region is None or overlap(mover.swept_bounds(index), region))
        return Scenery([state for mover in near if (state := mover.between(index, share))], region)

    @cached_property
    def horizon(self) -> float:
        """Seconds after which nothing is known to change."""
        return max((mover.last_change for mover in self.movers), default=0) * self.interval

    def index_of(self, time: float) -> tuple[int, float]:
        """The movers' state before a time, and the share of the way to the next."""
        last = len(self.movers[0].states) - 1 if self.movers else 0
        position = min(max(time / self.interval, 0.0), last)
        return int(position), position - int(position)

    def after(self, states: int) -> "World":
        """This world with its time starting some states later."""
        movers = (Mover(mover.name, mover.states[min(states, len(mover.states) - 1) :]) for mover in self.movers)
        return replace(self, movers=tuple(movers))

    def frozen(self, extra: Sequence[Obstacle]) -> "World":
        """This world with more static obstacles, such as a mover where it is at some time."""
        return replace(self, static=Scenery([*self.static.obstacles, *extra], self.static.region))

    def without(self, names: Collection[str]) -> "World":
        static = Scenery([o for o in self.static.obstacles if o.name not in names], self.static.region)
        static = self.static if len(static.obstacles) == len(self.static.obstacles) else static
        return replace(self, static=static, movers=tuple(mover for mover in self.movers if mover.name not in names))

    def around(self, point: Floats, radius: float) -> "World":
        """Only the part in a cube, whose tree is quickly built."""
        return replace(self, static=Scenery(self.static.obstacles, np.array([point - radius, point + radius])))

    def at(self, time: float) -> Scenery:
        """Everything, still or moving, where it is at a time."""
        return self.frozen(self.moving_at(time).obstacles).static if self.movers else self.static

    def with_still(self, name: str, times: Sequence[float]) -> "World":
        """This world with a mover standing wherever it is at some times, so that a search can go round it."""
        mover = next(mover for mover in self.movers if mover.name == name)
        return self.frozen([state for time in times if (state := mover.between(*self.index_of(time)))])


def placed_bounds(bounds: Floats, matrix: Floats) -> Floats:
    """The box round a (..., 2, 3) box that an affine matrix has moved."""
    centre = place(matrix, bounds.mean(axis=-2))
    half = np.einsum("...ij,...j->...i", np.abs(matrix[..., :3, :3]), (bounds[..., 1, :] - bounds[..., 0, :]) / 2)
    return np.stack([centre - half, centre + half], axis=-2)


def overlap(boxes: Floats, region: Floats) -> Floats:
    """Whether (..., 2, 3) boxes may touch a region. A box that is not a number may."""
    return ~((boxes[..., 0, :] > region[1]) | (boxes[..., 1, :] < region[0])).any(axis=-1)
