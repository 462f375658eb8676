"""Measure the clearance of the trunk and of a swinging leg, roughly and quickly, for the footprint search."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Mesh, Obstacle, Scenery, World
from ..geometry.yaws import left_of, yaw_matrix
from ..navigation.bounding_volume import BoundingVolume
from .walker import BodyMeasures

CLEARANCE_RANGE = 0.1  # metres in an adult up to which clearance is measured (tuned)
ARM_MARGIN = 0.02  # metres in an adult by which arms that are held in are wider than the shoulders (tuned)
FOOT_RADIUS = 0.06  # metres in an adult of the spheres that stand for a swinging foot (tuned)
HURDLE_INCREMENT = 0.085  # metres in an adult between the heights at which a swing is tried (tuned)
HURDLE_TRIES = 7  # heights at which a swing is tried (tuned)
MAX_MOVER_TRIANGLES = 3000  # triangles above which a mover's mesh is simplified (tuned)
CLUSTER_CELL = 0.05  # metres along a cell of the grid on which it is simplified (tuned)
SNAPSHOT_INTERVAL = 0.1  # seconds between snapshots of the movers (tuned)


def trunk_clearance(
    tree: TriangleTree, volume: BoundingVolume, points: Floats, yaws: Floats, is_straddling: Bools | bool = False
) -> Floats:
    """Return the clearance in metres round the body and its props, standing on (n, 3) points with the given yaws.

    It is negative for an overlap, and capped at `CLEARANCE_RANGE`. Where `is_straddling` is set, the legs are left out.
    """
    radius = min(volume.half_depth, volume.trunk_half_depth)
    clearance = np.full(len(points), CLEARANCE_RANGE * volume.size)
    most = volume.half_width + (ARM_MARGIN + CLEARANCE_RANGE) * volume.size
    if (near := volume.clearance(tree, points, most) < most).any():
        # The legs are narrower than the shoulders.
        levels = np.append(volume.sphere_heights, min(volume.ducked_height - radius, 0.78 * volume.height))
        levels = levels.clip(min=levels[0])  # a squat body's ducked chest would meet the floor
        half_span = volume.half_width + ARM_MARGIN * volume.size - radius
        spans = np.append(0.55, np.ones(len(levels) - 1))[:, None] * half_span * np.array([-1, 1])
        centres = (
            points[near, None, None] + levels[:, None, None] * Z + spans[..., None] * left_of(yaws[near])[:, None, None]
        )
        centres[np.broadcast_to(is_straddling, len(points))[near], 0, :, 2] += levels[2] - levels[0]
        centres[np.broadcast_to(is_straddling, len(points))[near], 1, :, 2] += levels[2] - levels[1]
        distances = queries.nearest(tree, centres, radius + CLEARANCE_RANGE * volume.size).distance
        clearance[near] = distances.reshape(near.sum(), -1).min(axis=1) - radius
    if len(volume.load_spheres):
        centres = points[:, None] + volume.load_spheres[:, :3] @ yaw_matrix(yaws).swapaxes(1, 2)
        within = volume.load_spheres[:, 3].max() + CLEARANCE_RANGE * volume.size
        distances = queries.nearest(tree, centres, within).distance
        clearance = np.minimum(
            clearance, (distances.reshape(centres.shape[:2]) - volume.load_spheres[:, 3]).min(axis=1)
        )
    return clearance


def hurdle_heights(tree: TriangleTree, measures: BodyMeasures, starts: Floats, ends: Floats) -> Floats:
    """Return the metres above its higher end at which a foot clears each swing from `starts` to `ends`.

    The height is infinite where an obstacle cannot be stepped over.
    """
    size = measures.size
    heights = np.full(len(starts), np.inf)
    waiting = np.arange(len(starts))
    shares = np.linspace(0, 1, 2 + int(length(ends - starts).max(initial=0) / (1.6 * FOOT_RADIUS * size)))[:, None]
    lines = starts[:, None] + shares * (ends - starts)[:, None]
    lines[..., 2] = np.maximum(starts[:, 2:], ends[:, 2:]) + 1.3 * FOOT_RADIUS * size
    for height in np.arange(HURDLE_TRIES) * HURDLE_INCREMENT * min(size, measures.step_scale):
        hits = queries.nearest(tree, lines[waiting] + height * Z, FOOT_RADIUS * size)
        is_hit = hits.found.reshape(len(waiting), len(shares)).any(axis=1)
        heights[waiting[~is_hit]] = height
        waiting = waiting[is_hit]
        if not len(waiting):
            break
    return heights


def knee_clearance(tree: TriangleTree, measures: BodyMeasures, starts: Floats, ends: Floats) -> Floats:
    """Return the clearance in metres round a knee that swings from `starts` to `ends`, capped at `CLEARANCE_RANGE`."""
    lines = starts[:, None] + np.linspace(0, 1, 7)[:, None] * (ends - starts)[:, None]
    radius = 0.5 * measures.foot_spacing
    lines[..., 2] = np.maximum(starts[:, 2:], ends[:, 2:]) + max(
        0.66 * measures.leg, radius + CLEARANCE_RANGE * measures.size
    )
    distances = queries.nearest(tree, lines, radius + CLEARANCE_RANGE * measures.size).distance
    return distances.reshape(len(starts), -1).min(axis=1) - radius


@dataclass(frozen=True, eq=False)
class MovingObstacles:
    """Cached snapshots of a world's movers. Fine meshes are simplified, since the snapshots only guide a search."""

    world: World
    _snapshots: dict[int, Scenery] = field(default_factory=dict)
    _clusters: dict[int, tuple[Ints, Ints]] = field(default_factory=dict)  # by the identity of a mesh's faces

    @property
    def horizon(self) -> float:
        """The time in seconds after which every snapshot is the same."""
        return self.world.horizon + SNAPSHOT_INTERVAL

    def distances(self, points: Floats, times: Floats, within: float) -> Floats:
        """Return the distance from each of (n, 3) points, at its own time, to the nearest mover, capped at `within`."""
        found = np.full(len(points), within)
        snapshots = np.rint(np.minimum(times, self.horizon) / SNAPSHOT_INTERVAL).astype(int)
        for snapshot in np.unique(snapshots).tolist():
            scenery = self.at(snapshot * SNAPSHOT_INTERVAL)
            own = np.flatnonzero(snapshots == snapshot)
            boxes = np.reshape([obstacle.bounds for obstacle in scenery.obstacles], (-1, 1, 2, 3))
            is_near = ((points[own] > boxes[:, :, 0] - within) & (points[own] < boxes[:, :, 1] + within)).all(axis=2)
            if len(own := own[is_near.any(axis=0)]):
                found[own] = queries.nearest(scenery.tree, points[own], within).distance
        return found

    def at(self, time: float) -> Scenery:
        """Return the snapshot that is nearest to a time in seconds."""
        snapshot = round(min(time, self.horizon) / SNAPSHOT_INTERVAL)
        if snapshot not in self._snapshots:
            exact = self.world.moving_at(snapshot * SNAPSHOT_INTERVAL)
            self._snapshots[snapshot] = Scenery(list(map(self._simplified, exact.obstacles)), exact.region)
        return self._snapshots[snapshot]

    def _simplified(self, obstacle: Obstacle) -> Obstacle:
        """Return a fine obstacle simplified by vertex clustering (Rossignac and Borrel, 1993).

        One vertex stands for all that shared a grid cell when the mesh was first seen.
        """
        mesh = obstacle.mesh
        if len(mesh.faces) <= MAX_MOVER_TRIANGLES:
            return obstacle
        if id(mesh.faces) not in self._clusters:
            cells = np.floor(np.nan_to_num(obstacle.vertices()) / CLUSTER_CELL)
            _, kept, clusters = np.unique(cells, axis=0, return_index=True, return_inverse=True)
            faces = np.unique(np.sort(clusters.ravel()[mesh.faces], axis=1), axis=0)
            self._clusters[id(mesh.faces)] = kept, faces[(faces[:, 0] < faces[:, 1]) & (faces[:, 1] < faces[:, 2])]
        kept, faces = self._clusters[id(mesh.faces)]
        return Obstacle(obstacle.name, Mesh(mesh.vertices[kept], faces), obstacle.matrix) if len(faces) else obstacle
