"""The scenery that every planner collides against, indexed by time."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from ..arrays import Floats, Ints
from .rotations import length, transform
from .tree import TriangleTree, build_tree


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle mesh in its own space, which any number of obstacles may share."""

    vertices: Floats  # (n, 3)
    faces: Ints  # (m, 3)

    @classmethod
    def joined(cls, parts: Sequence["Mesh"]) -> "Mesh":
        """Return one mesh made of several that lie in the same space."""
        firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = np.vstack([part.faces + first for part, first in zip(parts, firsts, strict=False)])
        return cls(np.vstack([part.vertices for part in parts]), faces)

    @cached_property
    def bounds(self) -> Floats:
        """Return the (2, 3) bounding box: the low corner, and then the high one."""
        return np.array([[column.min(), column.max()] for column in self.vertices.T], float).T

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(self.faces.tobytes(), zlib.crc32(self.vertices.tobytes()))


@dataclass(frozen=True, eq=False)
class Obstacle:
    """A named mesh, placed in the world by a matrix."""

    name: str
    mesh: Mesh
    matrix: Floats  # (4, 4), affine

    def vertices(self) -> Floats:
        """Return the (n, 3) vertices in the world."""
        return transform(self.matrix, self.mesh.vertices)

    @cached_property
    def bounds(self) -> Floats:
        """Return a (2, 3) box in the world that contains the obstacle."""
        return transformed_bounds(self.mesh.bounds, self.matrix)

    def triangles(self, region: Floats | None = None) -> Floats:
        """Return the (n, 3, 3) triangles in the world: all of them, or those that may touch a (2, 3) box."""
        vertices, faces = self.vertices(), self.mesh.faces
        if region is not None:
            beyond = np.packbits(np.hstack([vertices < region[0], vertices > region[1]]), axis=1)[:, 0]
            faces = faces[(beyond[faces[:, 0]] & beyond[faces[:, 1]] & beyond[faces[:, 2]]) == 0]
        return vertices[faces]


@dataclass(frozen=True, eq=False)
class Mover:
    """An obstacle that moves or deforms, sampled every `World.interval` seconds."""

    name: str
    states: Sequence[Obstacle | None]  # None while it is hidden or absent

    def between(self, index: int, share: float) -> Obstacle | None:
        """Return the obstacle at a share of the way from state `index` to the next.

        Vertices travel in straight lines. If the two states cannot be blended, the nearer one is returned.
        """
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a is b or share == 0 or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return a if share <= 0.5 else b
        if a.mesh is b.mesh:
            return Obstacle(self.name, a.mesh, a.matrix + share * (b.matrix - a.matrix))
        return Obstacle(self.name, Mesh((1 - share) * a.vertices() + share * b.vertices(), a.mesh.faces), np.eye(4))

    @cached_property
    def last_change(self) -> int:
        """Return the index of the state after which the mover no longer changes."""
        states = self.states
        return next((index for index in range(len(states) - 1, 0, -1) if states[index] is not states[index - 1]), 0)

    def swept_bounds(self, index: int) -> Floats:
        """Return the (2, 3) box that contains the mover from state `index` to the next.

        While the mover is absent, the box is inside out and overlaps nothing.
        """
        boxes = [state.bounds for state in self.states[index : index + 2] if state is not None]
        corners = np.reshape(boxes, (-1, 3))
        return np.array([corners.min(axis=0, initial=np.inf), corners.max(axis=0, initial=-np.inf)])

    def shift(self, index: int, point: Floats) -> Floats:
        """Return the displacement, from state `index` to the next, of the vertex that is nearest to a point."""
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return np.zeros(3)
        before = a.vertices()
        return (b.vertices() - before)[length(before - point).argmin()]

    def travel(self, index: int) -> float:
        """Return the greatest distance that any vertex moves from state `index` to the next."""
        a, b = self.states[index], self.states[min(index + 1, len(self.states) - 1)]
        if a is None or b is None or a is b or a.mesh.vertices.shape != b.mesh.vertices.shape:
            return 0.0
        return float(length(b.vertices() - a.vertices()).max())


class Scenery:
    """A set of obstacles at one moment. With a (2, 3) `region`, only what may touch that box is kept."""

    def __init__(self, obstacles: Sequence[Obstacle], region: Floats | None = None) -> None:
        self.region = region
        self.obstacles = tuple(obstacles)
        if region is not None and obstacles:
            boxes = transformed_bounds(
                np.array([o.mesh.bounds for o in obstacles]), np.array([o.matrix for o in obstacles])
            )
            self.obstacles = tuple(compress(obstacles, overlap(boxes, region)))

    @cached_property
    def tree(self) -> TriangleTree:
        """Return the tree of the finite triangles in the region. Its `owners` are indices into `obstacles`."""
        parts = [obstacle.triangles(self.region) for obstacle in self.obstacles]
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        triangles = np.concatenate([np.empty((0, 3, 3)), *parts])
        finite = np.isfinite(triangles).all(axis=(1, 2))
        return build_tree(triangles, owners) if finite.all() else build_tree(triangles[finite], owners[finite])

    @cached_property
    def hashes_and_bounds(self) -> tuple[Ints, Floats]:
        """Return a hash of each obstacle's mesh and matrix, and the obstacles' (n, 2, 3) bounding boxes."""
        hashes = [o.mesh.checksum << 30 ^ zlib.crc32(o.matrix.tobytes()) for o in self.obstacles]
        return np.array(hashes, np.int64), np.reshape([obstacle.bounds for obstacle in self.obstacles], (-1, 2, 3))

    def name_of(self, triangle: int) -> str:
        """Return the name of the obstacle that owns a triangle of `tree`."""
        return self.obstacles[self.tree.owners[triangle]].name


@dataclass(frozen=True, eq=False)
class World:
    """All the static and moving obstacles round a motion. Time is in seconds from the start of that motion."""

    static: Scenery
    movers: tuple[Mover, ...] = ()
    interval: float = 1.0  # seconds between the movers' states; after its last state a mover stays as it is
    is_timeless: bool = True  # nothing can move after the last state, so the world is known for all time
    soft: Scenery | None = None  # obstacles that give way: nothing collides with them, but a walk would rather go round

    def moving_at(self, time: float, region: Floats | None = None) -> Scenery:
        """Return the movers where they are at a time, within `region` or else the world's own region."""
        index, share = self.index_of(time)
        region = self.static.region if region is None else region
        near = (mover for mover in self.movers if region is None or overlap(mover.swept_bounds(index), region))
        return Scenery([state for mover in near if (state := mover.between(index, share))], region)

    @cached_property
    def horizon(self) -> float:
        """Return the time in seconds after which no mover is known to change."""
        return max((mover.last_change for mover in self.movers), default=0) * self.interval

    def index_of(self, time: float) -> tuple[int, float]:
        """Return the index of the movers' last state at or before a time, and the share of the way to the next."""
        last = len(self.movers[0].states) - 1 if self.movers else 0
        position = min(max(time / self.interval, 0.0), last)
        return int(position), position - int(position)

    def after(self, states: int) -> "World":
        """Return this world with its time starting some states later."""
        movers = (Mover(mover.name, mover.states[min(states, len(mover.states) - 1) :]) for mover in self.movers)
        return replace(self, movers=tuple(movers))

    def with_static(self, extra: Sequence[Obstacle]) -> "World":
        """Return this world with more static obstacles, such as a mover where it is at some time."""
        return replace(self, static=Scenery([*self.static.obstacles, *extra], self.static.region))

    def without(self, names: Collection[str]) -> "World":
        """Return this world without the static obstacles and the movers that have some names."""
        static = Scenery([o for o in self.static.obstacles if o.name not in names], self.static.region)
        static = self.static if len(static.obstacles) == len(self.static.obstacles) else static
        return replace(self, static=static, movers=tuple(mover for mover in self.movers if mover.name not in names))

    def around(self, point: Floats, radius: float) -> "World":
        """Return this world with its static scenery cut to a cube round a point, so that its tree is quickly built."""
        return replace(self, static=Scenery(self.static.obstacles, np.array([point - radius, point + radius])))

    def at(self, time: float) -> Scenery:
        """Return all obstacles, static and moving, where they are at a time."""
        return self.with_static(self.moving_at(time).obstacles).static if self.movers else self.static

    def with_mover_frozen(self, name: str, times: Sequence[float]) -> "World":
        """Return this world with a static copy of a mover for each of some times, for a search to go round."""
        mover = next(mover for mover in self.movers if mover.name == name)
        return self.with_static([state for time in times if (state := mover.between(*self.index_of(time)))])


def transformed_bounds(bounds: Floats, matrix: Floats) -> Floats:
    """Return the axis-aligned boxes round (..., 2, 3) boxes that affine matrices have transformed."""
    centre = transform(matrix, bounds.mean(axis=-2))
    half = np.einsum("...ij,...j->...i", np.abs(matrix[..., :3, :3]), (bounds[..., 1, :] - bounds[..., 0, :]) / 2)
    return np.stack([centre - half, centre + half], axis=-2)


def overlap(boxes: Floats, region: Floats) -> Floats:
    """Tell for each of (..., 2, 3) boxes whether it may touch a (2, 3) region. A box that holds NaN may."""
    return ~((boxes[..., 0, :] > region[1]) | (boxes[..., 1, :] < region[0])).any(axis=-1)
