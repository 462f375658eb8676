"""The floor round a part as a lattice of stances, with the room that a body has on each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt, map_coordinates
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from ..arrays import Floats, Ints
from ..geometry import queries, rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import yaw_of
from .part import Part
from .trunk import TrunkModel, TrunkPoses, body_axes

CELL = 0.07  # metres in an adult between two stances (tuned)
YAWS = 24  # ways to face on each
MARGIN = 1.0  # metres in an adult by which the lattice passes all that the part sweeps (tuned)
FIELD_HEIGHTS = np.linspace(0.2, 1.88, 13)  # metres in an adult at which the distance to the scenery is sampled
FIELD_RANGE = 0.45  # metres in an adult up to which it is measured (tuned)
UNEVEN = 0.22  # metres in an adult by which the ground may differ from that in front of the part (tuned)
FOOT_ROOM = 0.2  # metres in an adult from a stance to where there is no such ground (tuned)
EASY_GAP = 0.11  # metres in an adult that a body likes to keep from things (tuned)
CRAMPED_COST = 4.5  # of having no gap at all (tuned)
NARROW_COST = 2.5  # the factor that is added to a metre of walking where the shoulders do not fit (tuned)
NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1), (1, 2), (2, 1), (1, -2), (2, -1))


@dataclass(frozen=True, eq=False)
class FloorSpace:
    """A square of level floor, among scenery that leaves the part out. Its axes are those of the shut part."""

    tree: TriangleTree
    part: Part
    model: TrunkModel
    level: float  # the floor's height
    centre: Floats
    radius: float  # metres from the centre to a side, less the margin

    @property
    def size(self) -> float:
        return self.model.measures.size

    @cached_property
    def _axes(self) -> Floats:
        front = self.part.shut_front
        return body_axes(yaw_of(front.axes[2] if front.is_upright else front.axes[0]))

    @cached_property
    def points(self) -> Floats:
        """The (rows, columns, 3) points of the lattice, on the level."""
        half = int(np.ceil((self.radius / self.size + MARGIN) / CELL))
        steps = np.arange(-half, half + 1) * CELL * self.size
        origin = np.append(self.centre[:2], self.level)
        return np.asarray(origin + steps[:, None, None] * self._axes[0] + steps[None, :, None] * self._axes[1])

    @cached_property
    def yaws(self) -> Floats:
        return np.asarray(yaw_of(self._axes[1]) + np.arange(YAWS) * 2 * np.pi / YAWS)

    @cached_property
    def _field(self) -> Floats:
        """The (rows, columns, heights) distances to the scenery. The floor is left out by starting above it."""
        points = self.points[:, :, None] + np.outer(FIELD_HEIGHTS * self.size, Z)
        return queries.nearest(self.tree, points, FIELD_RANGE * self.size).distance.reshape(points.shape[:3])

    @cached_property
    def has_ground(self) -> np.ndarray:
        """The (rows, columns) mask of the points round which both feet find the floor."""
        points, reach = self.points.reshape(-1, 3), UNEVEN * self.size * Z
        found = ground_hits(self.tree, points + reach, points - reach, self.size).found.reshape(self.points.shape[:2])
        return np.asarray(distance_transform_edt(np.pad(found, 1))[1:-1, 1:-1] * CELL > FOOT_ROOM)

    def room(self, points: Floats, opening: float | None) -> Floats:
        """Return the metres from (..., 3) points to the scenery, and to the part at an opening if one is given."""
        local = (points - self.points[0, 0]) @ self._axes.T / self.size
        heights = (local[..., 2] - FIELD_HEIGHTS[0]) / (FIELD_HEIGHTS[1] - FIELD_HEIGHTS[0])
        found = map_coordinates(self._field, [local[..., 0] / CELL, local[..., 1] / CELL, heights], None, 1, "nearest")
        if opening is not None:
            seen = rotations.transform(rotations.inverse(self.part.articulation.moves_to(opening)), points)
            for box in self.part.boxes:
                found = np.minimum(found, box.distances(seen))
        return np.asarray(found)

    def gaps(self, points: Floats, yaws: Floats, trunks: TrunkPoses, opening: float) -> Floats:
        """Return the metres that a body has to spare in n stances, with the part at an opening."""
        centres, radii = self.model.spheres(trunks)
        return np.asarray((self.room(points[:, None] + centres @ body_axes(yaws), opening) - radii).min(axis=1))

    def crowding(self, gaps: Floats, least: float) -> Floats:
        """Return the cost of some gaps, which is infinite below `least` metres in an adult."""
        costs = CRAMPED_COST * np.maximum(1 - gaps / (EASY_GAP * self.size), 0) ** 2
        return np.where(gaps < least * self.size, np.inf, costs)

    def ways_to(self, goal: Floats, opening: float) -> tuple[Floats, Ints]:
        """Return for each point the cost in metres of walking to a goal past the part, and the next point's index."""
        volume, shape = self.model.measures.volume, self.points.shape[:2]
        room = self.room(self.points[:, :, None] + volume.sphere_heights[:, None] * Z, opening).min(axis=2)
        wide = volume.half_width + EASY_GAP * self.size
        rates = 1 + NARROW_COST * np.maximum((wide - room) / (wide - volume.trunk_half_depth), 0) ** 2
        rates = np.where((room > 1.15 * volume.trunk_half_depth) & self.has_ground, rates, np.inf).ravel()
        nodes = np.arange(rates.size).reshape(shape)
        padded, links = np.pad(nodes, 2, constant_values=-1), []
        for down, right in NEIGHBOURS:
            others = padded[2 + down : 2 + down + shape[0], 2 + right : 2 + right + shape[1]]
            costs = np.hypot(down, right) * CELL * self.size * (rates[nodes] + rates[others]) / 2
            links.append(np.stack([nodes, others, costs])[:, (others >= 0) & np.isfinite(costs)])
        starts, ends, costs = np.hstack(links)
        matrix = coo_matrix((costs, (starts.astype(int), ends.astype(int))), (rates.size, rates.size)).tocsr()
        front, points = self.part.shut_front, self.points.reshape(-1, 3)
        is_beyond = front.offsets(points)[:, 2] * front.offsets(goal)[2] > 0
        last = int(np.where(is_beyond, length((points - goal)[:, :2]) + 0.1 * self.size * rates, np.inf).argmin())
        distances, following = dijkstra(matrix, False, last, True)
        return distances.reshape(shape), following
