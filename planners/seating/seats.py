"""Find the places to sit on a piece of furniture, from its height field.

A place is a level patch that is wide enough for the hips, with an edge in front over which the legs can hang. Whatever
rises behind the patch is a back rest. Lengths are in metres in an adult, and were tuned on real furniture.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ..arrays import Bools, Floats
from ..geometry import queries, rotations
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_matrix
from ..repeatable import arctan2

CELL = 0.015  # the spacing of the height field
SLAT_GAP = 5  # cells over which a gap is bridged
WINDOW = 2.2  # how far from its nearest point a large thing is searched
EDGE_DROP = 0.07  # by which the surface falls at an edge
BUMP = 0.06  # by which it may rise under the thighs
BACK_RISE = 0.2  # by which a back rest stands above its seat, at least
DEEPEST = 0.9  # from the edge, beyond which nothing is a back rest
HALF_HIPS = 0.09  # to each side, over which the surface must bear
PATCH = 0.11  # from the edge to the middle of the patch that is tested
MAX_SKEW = 0.032  # by which the edge may be further ahead of one hip than of the other
MAX_BULGE = 0.06  # by which it may be further ahead in the middle, which excludes the corners of a square seat
PLACE_WIDTH = 0.56  # that one person takes up along an edge
USUAL_HEIGHT = 0.45  # of a seat above its floor
LOWEST = 0.09  # below which a surface is no seat, but the ground
HIGHEST_STEP = 0.27  # of a stair, whose every tread is a place
PERCH_RISE = 0.15  # by which an arm rest or a table top is higher than the proper seat of the same furniture
CANOPY = 1.3  # above a thing's foot, from where a seat is sought under a roof or an upper bunk
FLOOR_PROBES = np.array([0.14, 0.22, 0.32, 0.45])  # ahead of an edge, where its floor is sought
LONGEST_DROP = 4.0  # below an edge, within which there must be a floor
SQUARENESS = 0.35  # the share of a thing's sides that must agree on two axes, for it to count as rectangular
DIRECTIONS = 16  # in which an edge is sought on a round or curved thing


@dataclass(frozen=True, eq=False)
class Seat:
    """One place to sit. On the ground, its edge is where the knees will be."""

    edge: Floats  # the middle of its front edge, at the height of its surface
    yaw: float  # the way that the sitter faces
    depth: float  # metres from the edge to the back rest, or to the end of the surface
    height: float  # metres above the floor in front; infinite if there is none, and 0 on the ground
    has_back: bool

    @property
    def is_ground(self) -> bool:
        return self.height == 0

    @property
    def frame(self) -> Floats:
        """Return the (3, 4) frame at the edge whose axes are the sitter's left, back and up."""
        return rotations.frame(yaw_matrix(self.yaw), self.edge)

    def middle(self, size: float) -> Floats:
        """Return the point of the surface on which a body of some size roughly sits."""
        return np.asarray(self.edge - min(self.depth / 2, 2 * PATCH * size) * ahead_of(self.yaw))


def on_ground(point: Floats, yaw: float, size: float) -> Seat:
    """Return the place whose `middle` is a point of the ground."""
    return Seat(point + 2 * PATCH * size * ahead_of(yaw), yaw, DEEPEST * size, 0.0, False)


def seat_at(surface: TriangleTree, scenery: TriangleTree, point: Floats, yaw: float, size: float) -> Seat | None:
    """Return the place that has a point of a surface and faces some way, or None if no edge lies ahead of it."""
    steps = size * np.arange(-DEEPEST, 1.5 * DEEPEST, CELL / 2)
    lanes = size * np.linspace(-HALF_HIPS, HALF_HIPS, 7)
    tops = point + steps[:, None, None] * ahead_of(yaw) + lanes[:, None] * left_of(yaw) + 0.55 * size * Z
    # What hangs over the seat, such as a table, is no part of its profile.
    tops[steps > -PATCH * size / 2, :, 2] = point[2] + 2 * BUMP * size
    rises = queries.first_crossing(surface, tops, tops - size * Z).point[:, 2].reshape(tops.shape[:2]) - point[2]
    rises = ndimage.grey_closing(np.median(rises, axis=1), 2 * SLAT_GAP, mode="nearest") / size
    here = int(np.searchsorted(steps, 0))
    if not (is_past := (rises < -EDGE_DROP) & (steps >= 0)).any():
        return None
    front = int(is_past.argmax())
    ends = np.flatnonzero(np.abs(rises[:here]) > 1.5 * EDGE_DROP)
    rear = int(ends[-1]) if len(ends) else 0
    edge = point + steps[front] * ahead_of(yaw)
    has_back = bool((rises[steps > steps[front] - DEEPEST * size] > BACK_RISE).any())
    return Seat(edge, yaw, float(steps[front] - steps[rear]), _height(scenery, edge, yaw, size), has_back)


def _height(scenery: TriangleTree, edge: Floats, yaw: float, size: float) -> float:
    """Return the metres from an edge down to the lowest floor that is just ahead of it."""
    tops = edge + size * (np.outer(FLOOR_PROBES, ahead_of(yaw)) - EDGE_DROP / 2 * Z)
    hits = queries.first_crossing(scenery, tops, tops - LONGEST_DROP * size * Z)
    return float(edge[2] - hits.point[hits.found, 2].min()) if hits.found.any() else np.inf


def find_seats(surface: TriangleTree, scenery: TriangleTree, near: Floats, highest: float, size: float) -> list[Seat]:
    """Return the places on a thing's surface, in an order that goes round it. The scenery gives their floor.

    A large thing is searched only round its nearest point to `near`. Places that are more than `highest` metres above
    their floor are returned only if there are no others.
    """
    box = surface.boxes[0].reshape(2, 3).copy()
    centre = queries.nearest(surface, near, 1e15).point[0]
    is_large = np.ptp(box, axis=0) > 2 * WINDOW * size
    box = np.where(is_large * (1, 1, 0), box.clip(centre - WINDOW * size, centre + WINDOW * size), box)
    found = _seats_in(_HeightField.of(surface, box, size), scenery)
    if not any(seat.height <= highest for seat in found) and np.ptp(box[:, 2]) > CANOPY * size:
        box[1, 2] = (centre[2] if is_large[2] else box[0, 2]) + CANOPY * size
        found += _seats_in(_HeightField.of(surface, box, size), scenery)
    found = [seat for seat in found if seat.height <= highest] or found
    if finite := [seat for seat in found if np.isfinite(seat.height)]:
        lowest = min(finite, key=lambda seat: seat.edge[2])
        if lowest.height > HIGHEST_STEP * size:  # nobody climbs on a sofa to sit on its cushions
            finite = [seat for seat in finite if seat.edge[2] - seat.height < lowest.edge[2] - EDGE_DROP * size]
        best = min(finite, key=lambda seat: abs(seat.height - USUAL_HEIGHT * size) - size * seat.has_back)
        found = [seat for seat in finite if seat.height < best.height + PERCH_RISE * size]
    return sorted(found, key=lambda seat: (round(seat.yaw % (2 * np.pi), 3), float(seat.edge @ left_of(seat.yaw))))


def _seats_in(field: "_HeightField", scenery: TriangleTree) -> list[Seat]:
    """Return the places of a height field. Those with a back rest displace their neighbours without one."""
    size, (base, is_square) = field.size, field.main_axis

    def facing(turns: Floats) -> list[Seat]:
        yaws = wrapped(base + 2 * np.pi * turns).tolist()
        found = (seat_at(field.surface, scenery, point, yaw, size) for yaw in yaws for point in field.patches(yaw))
        return [seat for seat in found if seat and seat.height > LOWEST * size]

    seats = facing(np.arange(4) / 4)
    if not (is_square or (field.is_for_one and any(seat.has_back for seat in seats))):
        seats += facing(np.delete(np.arange(DIRECTIONS), np.s_[:: DIRECTIONS // 4]) / DIRECTIONS)
    backed: list[Seat] = []

    def is_apart(seat: Seat, share: float) -> bool:
        return all(length(seat.middle(size) - other.middle(size)) > share * PLACE_WIDTH * size for other in backed)

    # A seat's arm can pass for a back rest, so the highest backs go first.
    with_backs = [seat for seat in seats if seat.has_back]
    for seat in sorted(with_backs, key=lambda seat: -field.back_height(seat)):
        if is_apart(seat, 0.7):
            backed.append(seat)
    return backed + [seat for seat in seats if not seat.has_back and is_apart(seat, 1.2)]


@dataclass(frozen=True, eq=False)
class _HeightField:
    """The top of a thing on a grid, with the gaps between its slats bridged. Empty cells lie far below it."""

    surface: TriangleTree
    corner: Floats  # (2,): the middle of the first cell
    heights: Floats
    size: float

    @classmethod
    def of(cls, surface: TriangleTree, box: Floats, size: float) -> "_HeightField":
        """Return the height field of what lies in a (2, 3) box, with a border in which its edges can be seen."""
        border = 3 * PATCH * size
        x, y = (np.arange(low - border, high + border, CELL * size) for low, high in box.T[:2])
        tops = np.stack(np.broadcast_arrays(x[:, None], y, box[1, 2] + CELL * size), axis=-1)
        hits = queries.first_crossing(surface, tops, tops * (1, 1, 0) + (box[0, 2] - size) * Z)
        heights = ndimage.grey_closing(hits.point[:, 2].reshape(len(x), len(y)), SLAT_GAP, mode="nearest")
        return cls(surface, tops[0, 0, :2], heights, size)

    def at(self, points: Floats) -> Floats:
        """Return the heights of the cells that are nearest to (..., 2 or 3) points."""
        cells = np.rint((points[..., :2] - self.corner) / (CELL * self.size)).astype(np.int64)
        x, y = (cells[..., axis].clip(0, count - 1) for axis, count in enumerate(self.heights.shape))
        return np.asarray(self.heights[x, y])

    @cached_property
    def _solid(self) -> Bools:
        return self.heights > self.surface.boxes[0][2] - self.size / 2

    @cached_property
    def _points(self) -> Floats:
        """Return the (n, 3) top points of the cells that are not empty."""
        return np.column_stack([self.corner + CELL * self.size * np.argwhere(self._solid), self.heights[self._solid]])

    @cached_property
    def main_axis(self) -> tuple[float, bool]:
        """Return the yaw of an axis of the thing, and whether it is rectangular.

        The sides of a symmetric thing average to its axis or to a diagonal, and its mirror image tells which. A large
        thing, such as a corner sofa, may be symmetric about a diagonal, so its sides decide if they agree.
        """
        a, b, c = self.surface.triangles.reshape(-1, 3, 3).swapaxes(0, 1)
        sides = rotations.cross(b - a, c - a)[:, :2]
        angles, areas = 4 * arctan2(sides[:, 1], sides[:, 0]), length(sides)
        cosine, sine = areas @ np.cos(angles), areas @ np.sin(angles)
        yaw = float(arctan2(sine, cosine)) / 4
        is_square = bool(np.hypot(cosine, sine) >= SQUARENESS * areas.sum())
        if (is_square and not self.is_for_one) or not len(self._points):
            return yaw, True
        yaws, offsets = yaw + np.arange(4) * np.pi / 4, self._points - self._points.mean(axis=0)
        mirrored = [self._points - 2 * np.outer(offsets @ left, left) for left in left_of(yaws)]
        errors = np.minimum(np.abs(self.at(np.array(mirrored)) - self._points[:, 2]), BACK_RISE * self.size)
        best = int((errors.mean(axis=1) + CELL * self.size * is_square * (np.arange(4) % 2) / 4).argmin())
        return float(yaws[best]), is_square and not best % 2

    @property
    def is_for_one(self) -> bool:
        """Tell whether the thing is too small for two to sit on."""
        return bool(np.ptp(self.surface.boxes[0].reshape(2, 3), axis=0)[:2].max() < 2 * PLACE_WIDTH * self.size)

    def back_height(self, seat: Seat) -> float:
        """Return the metres by which what is behind a place rises above it."""
        behind = seat.edge - np.outer(np.arange(0, DEEPEST, CELL) * self.size, ahead_of(seat.yaw))
        return round(float(self.at(behind).max() - seat.edge[2]), 2)

    def patches(self, yaw: float) -> list[Floats]:
        """Return the middles of the patches that have an edge ahead of them, one for each person along that edge."""
        size, points, ahead, left = self.size, self._points, ahead_of(yaw), left_of(yaw)

        def rises(points: Floats, aheads: Floats) -> Floats:
            offsets = aheads[:, None, None] * ahead + np.outer((-HALF_HIPS, 0, HALF_HIPS), left)
            return (self.at(points[:, None, None] + size * offsets) - points[:, 2, None, None]) / size

        kept = np.flatnonzero(self.at(points + size * (PATCH + 2 * CELL) * ahead) < points[:, 2] - EDGE_DROP * size)
        aheads = np.arange(-PATCH / 2, 2.2 * PATCH, CELL / 2)
        profiles = rises(points[kept], aheads)
        is_past = profiles < -EDGE_DROP
        right, middle, to_left = aheads[is_past.argmax(axis=1)].T
        is_patch = (np.abs(middle - PATCH) < 2 * CELL) & (np.abs(to_left - right) < MAX_SKEW)
        is_patch &= (middle - (to_left + right) / 2 < MAX_BULGE) & (profiles < BUMP).all(axis=(1, 2))
        is_patch &= is_past[:, aheads > PATCH + 3 * CELL].all(axis=(1, 2))
        cells = tuple(np.argwhere(self._solid)[kept[is_patch]].T)
        mask = np.zeros(self.heights.shape, bool)
        mask[cells] = True
        edges = ndimage.label(ndimage.binary_dilation(mask, iterations=2), np.ones((3, 3)))[0][cells]
        found = []
        for own in (points[kept[is_patch]][edges == edge] for edge in np.unique(edges)):
            across = own @ left
            width = np.ptp(across) + 2 * HALF_HIPS * size
            count = max(int(width / (PLACE_WIDTH * size) + 0.25), 1)
            for wanted in across.min() - HALF_HIPS * size + width * (np.arange(count) + 0.5) / count:
                misses = np.abs(across - wanted)
                point = np.median(own[misses < misses.min() + 2 * CELL * size], axis=0)
                found.append(point + (wanted - point @ left) * left)
        return found
