"""Whether there is room for the trunk and for a swinging foot, roughly and quickly, while footprints are sought."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Mesh, Obstacle, Scenery, World
from ..geometry.yaws import left_of, turned
from ..navigation.bounding_volume import BoundingVolume
from .walker import BodyMeasures

# Metres in an adult.
AROUND = 0.1  # room that is measured round the trunk
ARMS = 0.02  # by which they are wider than the shoulders, when they are held in
BALL, RUNG, RUNGS = 0.06, 0.085, 7  # a swinging foot as balls, which are tried ever higher
FINE, CELL = 3000, 0.05  # triangles in a mover, beyond which it is coarsened to this many metres
GLANCE = 0.1  # seconds between looks at what moves


def trunk_room(
    tree: TriangleTree, volume: BoundingVolume, points: Floats, yaws: Floats, straddles: Bools | bool = False
) -> Floats:
    """How far the trunk is from things, up to `AROUND`, when it is over points of the ground and faces some way.

    Where it `straddles` something, the legs are left out.
    """
    radius = min(volume.half_depth, volume.trunk)
    room, most = np.full(len(points), AROUND * volume.size), volume.half_width + (ARMS + AROUND) * volume.size
    if (near := volume.clearance(tree, points, most) < most).any():
        # The legs are narrower than the shoulders.
        levels = np.append(volume.levels, min(volume.stooped - radius, 0.78 * volume.height))
        spans = (
            np.append(0.55, np.ones(len(levels) - 1))[:, None]
            * (volume.half_width + ARMS * volume.size - radius)
            * np.array([-1, 1])
        )
        centres = (
            points[near, None, None] + levels[:, None, None] * Z + spans[..., None] * left_of(yaws[near])[:, None, None]
        )
        centres[np.broadcast_to(straddles, len(points))[near], 0, :, 2] += levels[2] - levels[0]
        centres[np.broadcast_to(straddles, len(points))[near], 1, :, 2] += levels[2] - levels[1]
        distances = queries.nearest(tree, centres, radius + AROUND * volume.size).distance
        room[near] = distances.reshape(near.sum(), -1).min(axis=1) - radius
    if len(volume.load):
        centres = points[:, None] + volume.load[:, :3] @ turned(yaws).swapaxes(1, 2)
        distances = queries.nearest(tree, centres, volume.load[:, 3].max() + AROUND * volume.size).distance
        room = np.minimum(room, (distances.reshape(centres.shape[:2]) - volume.load[:, 3]).min(axis=1))
    return room


def hurdles(tree: TriangleTree, build: BodyMeasures, starts: Floats, ends: Floats) -> Floats:
    """How high over the higher end of its way a foot must go. It is infinite for what cannot be stepped over."""
    size, heights, waiting = build.size, np.full(len(starts), np.inf), np.arange(len(starts))
    shares = np.linspace(0, 1, 2 + int(length(ends - starts).max(initial=0) / (1.6 * BALL * size)))[:, None]
    lines = starts[:, None] + shares * (ends - starts)[:, None]
    lines[..., 2] = np.maximum(starts[:, 2:], ends[:, 2:]) + 1.3 * BALL * size
    for height in np.arange(RUNGS) * RUNG * min(size, build.scale):
        is_hit = (
            queries.nearest(tree, lines[waiting] + height * Z, BALL * size)
            .found.reshape(len(waiting), len(shares))
            .any(axis=1)
        )
        heights[waiting[~is_hit]], waiting = height, waiting[is_hit]
        if not len(waiting):
            break
    return heights


def shin_room(tree: TriangleTree, build: BodyMeasures, starts: Floats, ends: Floats) -> Floats:
    """How near a knee that swings from one footprint to another comes to anything, up to `AROUND`."""
    lines, radius = starts[:, None] + np.linspace(0, 1, 7)[:, None] * (ends - starts)[:, None], 0.5 * build.passing
    lines[..., 2] = np.maximum(starts[:, 2:], ends[:, 2:]) + 0.66 * build.leg
    return (
        queries.nearest(tree, lines, radius + AROUND * build.size).distance.reshape(len(starts), -1).min(axis=1)
        - radius
    )


@dataclass(frozen=True, eq=False)
class MovingObstacles:
    """What moves, at the moments at which it is looked at. Fine meshes are coarsened, as this only guides a search."""

    world: World
    _seen: dict[int, Scenery] = field(default_factory=dict)
    _clusters: dict[int, tuple[Ints, Ints]] = field(default_factory=dict)  # by the identity of a mesh's faces

    @property
    def horizon(self) -> float:
        """Seconds after which every glance shows the same."""
        return self.world.horizon + GLANCE

    def distances(self, points: Floats, times: Floats, within: float) -> Floats:
        """From (n, 3) points, each at its own time, to the nearest mover, or `within`."""
        found, glances = np.full(len(points), within), np.rint(np.minimum(times, self.horizon) / GLANCE).astype(int)
        for glance in np.unique(glances).tolist():
            scenery, own = self.at(glance * GLANCE), np.flatnonzero(glances == glance)
            boxes = np.reshape([obstacle.bounds for obstacle in scenery.obstacles], (-1, 1, 2, 3))
            is_near = ((points[own] > boxes[:, :, 0] - within) & (points[own] < boxes[:, :, 1] + within)).all(axis=2)
            if len(own := own[is_near.any(axis=0)]):
                found[own] = queries.nearest(scenery.tree, points[own], within).distance
        return found

    def at(self, time: float) -> Scenery:
        glance = round(min(time, self.horizon) / GLANCE)
        if glance not in self._seen:
            exact = self.world.moving_at(glance * GLANCE)
            self._seen[glance] = Scenery(list(map(self._coarse, exact.obstacles)), exact.region)
        return self._seen[glance]

    def _coarse(self, obstacle: Obstacle) -> Obstacle:
        """By Rossignac and Borrel's clustering: one vertex stands for all that share a cell, when first seen."""
        mesh = obstacle.mesh
        if len(mesh.faces) <= FINE:
            return obstacle
        if id(mesh.faces) not in self._clusters:
            cells = np.floor(np.nan_to_num(obstacle.vertices()) / CELL)
            _, kept, clusters = np.unique(cells, axis=0, return_index=True, return_inverse=True)
            faces = np.unique(np.sort(clusters.ravel()[mesh.faces], axis=1), axis=0)
            self._clusters[id(mesh.faces)] = kept, faces[(faces[:, 0] < faces[:, 1]) & (faces[:, 1] < faces[:, 2])]
        kept, faces = self._clusters[id(mesh.faces)]
        return Obstacle(obstacle.name, Mesh(mesh.vertices[kept], faces), obstacle.matrix) if len(faces) else obstacle
