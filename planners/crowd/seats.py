"""Find the places that some furniture offers to a crowd, each with the spot in front of it for its agent's disc."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from ..arrays import Bools, Floats
from ..errors import PlanError, Status
from ..geometry import queries
from ..geometry.rotations import Z, length
from ..geometry.tree import TriangleTree, build_tree
from ..geometry.world import World
from ..geometry.yaws import ahead_of
from ..locomotion.walker import BodyMeasures
from ..progress import Progress
from ..seating.furniture import Furniture, occupant, seat_cost, seats_on
from ..seating.seats import HIGHEST_STEP, PERCH_RISE, PLACE_WIDTH, USUAL_HEIGHT, WINDOW, Seat
from .areas import Area
from .ground import CrowdGround

# Lengths are for an adult, and are multiplied by the character's size.
PIECE_CELL = 0.04  # metres of the grid on which furniture falls into pieces where it does not touch; tuned
MOST_CELLS = 1500  # along one side of that grid, which gets coarser for a larger hall; tuned
LEAST_SPACING = 0.8 * PLACE_WIDTH  # metres between the middles of two places that are both used; tuned
GEAR_SPACING = 1.6  # times the radius that wide gear needs, which that spacing is at least; tuned
SPOT_AHEAD = 0.3  # metres from a place's edge to its spot, where a disc covers the knees and the feet; tuned
SPOT_RANGE = 0.16  # metres by which a spot may be moved to lie on open ground; tuned
SPOT_TRIALS = 9  # points that are tried over that range; tuned
LEAST_CLEARANCE = 0.01  # metres of clearance that a spot needs; tuned
TAKEN_WITHIN = 0.3  # metres from a place's middle or spot, within which another body has that place; tuned
SOLID_WITHIN = 0.1  # metres from a place's middle within which the scenery must have the furniture; tuned


@dataclass(frozen=True, eq=False)
class CrowdSeat:
    """A place on which one agent can sit. While it does, its disc stands on the `spot` and so covers its legs."""

    seat: Seat
    spot: Floats  # (3,), on the ground in front of the place
    name: str  # of the furniture, as a message gives it

    def distances(self, points: Floats, size: float) -> Floats:
        """Return the metres from (n, 3) points of the ground to the spot, or to under the place if that is less."""
        under = np.append(self.seat.middle(size)[:2], self.spot[2])
        return np.minimum(length(points - self.spot), length(points - under))

    def is_taken(self, points: Floats, size: float) -> bool:
        """Tell whether a body on any of (n, 3) points of the ground has this place."""
        return bool((self.distances(points, size) < TAKEN_WITHIN * size).any())


def find_crowd_seats(
    area: Area,
    status: Status,
    toward: Floats,
    known: Sequence[CrowdSeat],
    ground: CrowdGround,
    measures: BodyMeasures,
    progress: Progress,
) -> list[CrowdSeat]:
    """Return places on an area's furniture that can all be used at once, or refuse with `status` if there are none.

    Where a seat can be used from several sides, the side `toward` a point is preferred. A place that is among the
    `known` ones of other areas is returned as that one.
    """
    progress.enter("Finding the seats", 0.11)
    size, scenery = measures.size, ground.walkable.scenery
    world = World(scenery)
    furniture = Furniture(area.name, area.point, area.tree, names=area.furniture or frozenset())
    seats = _seats_on_pieces(furniture, status, world, measures, progress)
    middles = np.array([seat.middle(size) for seat in seats])
    if not queries.nearest(scenery.tree, middles, SOLID_WITHIN * size).found.any():
        text = f"{area.name} moves, or is not one of the crowd's obstacles, so nobody can sit on it."
        raise PlanError(status, f"{text} Choose furniture that stands still and is rendered.", area.point)
    spacing = max(LEAST_SPACING * size, GEAR_SPACING * area.gear_radius)
    found: list[CrowdSeat] = []
    for seat in sorted(seats, key=lambda seat: seat_cost(seat, furniture, world, scenery, toward, size)):
        progress.tick()
        spot = _spot_before(seat, ground)
        if spot is None or occupant(seat, furniture, world, 0.0, size):
            continue
        new = CrowdSeat(seat, spot, area.name)
        if not any(_distance(new, other, size) < spacing for other in found):
            found.append(next((other for other in known if _distance(new, other, size) < spacing), new))
    if not found:
        text = f"Every place on {area.name} has something on it, or no room to stand in front of it."
        raise PlanError(status, f"{text} Clear it, and draw chairs out from their tables.", area.point)
    return list(dict.fromkeys(found))


def too_few_seats(area: Area, status: Status, is_free: Bools, count: int) -> PlanError:
    """Return the refusal for `count` agents, on furniture with some places that are free and some that are taken."""
    free, taken = int(is_free.sum()), int((~is_free).sum())
    places = f"{free:,} free {'place' if free == 1 else 'places'}" + f" and {taken:,} taken" * bool(taken)
    text = f"{area.name} has {places}, and {count:,} {'is' if count == 1 else 'are'} to sit there."
    return PlanError(status, f"{text} Ask for fewer people, or add seats with room in front of them.", area.point)


def _distance(one: CrowdSeat, other: CrowdSeat, size: float) -> float:
    """Return the metres between the hips of two people on two places, or between their legs if that is less."""
    return float(min(length(one.seat.middle(size) - other.seat.middle(size)), length(one.spot - other.spot)))


def _seats_on_pieces(
    furniture: Furniture, status: Status, world: World, measures: BodyMeasures, progress: Progress
) -> list[Seat]:
    """Return the places on each separate piece of some furniture, without those on the ground or on a table's top."""
    size = measures.size
    seats: list[Seat] = []
    refusals = []
    for piece in [None] if furniture.surface is None else _pieces(furniture.surface, size):
        for near in [furniture.point] if piece is None else _windows(piece, size):
            progress.tick()
            try:
                seats += seats_on(Furniture(furniture.in_words, near, piece), world, measures, near, 0.0)
            except PlanError as refusal:
                refusals.append(str(refusal))
    if not (seats := [seat for seat in seats if not seat.is_ground]):
        text = f"There is no seat on {furniture.in_words}, and a crowd does not sit on the ground. Choose furniture."
        raise PlanError(status, next(iter(refusals), text), furniture.point)
    best = min(seats, key=lambda seat: abs(seat.height - USUAL_HEIGHT * size) - size * seat.has_back)
    return [seat for seat in seats if seat.height < max(best.height, HIGHEST_STEP * size) + PERCH_RISE * size]


def _pieces(surface: TriangleTree, size: float) -> list[TriangleTree]:
    """Return the parts of a surface that do not touch when they are seen from above."""
    triangles = surface.triangles.reshape(-1, 3, 3)
    flat = triangles[..., :2] - triangles[..., :2].min(axis=(0, 1))
    cells = (flat / max(PIECE_CELL * size, flat.max() / MOST_CELLS)).astype(np.int64)
    low, high = cells.min(axis=1), cells.max(axis=1) + 1
    # Each triangle covers its bounding box, which the running sums fill in from its corners.
    corners = np.zeros(high.max(axis=0) + 1, np.int64)
    for x, y, sign in ((low, low, 1), (high, low, -1), (low, high, -1), (high, high, 1)):
        np.add.at(corners, (x[:, 0], y[:, 1]), sign)
    labels = ndimage.label(corners.cumsum(axis=0).cumsum(axis=1) > 0)[0][low[:, 0], low[:, 1]]
    return [build_tree(triangles[labels == label]) for label in np.unique(labels)]


def _windows(piece: TriangleTree, size: float) -> Iterator[Floats]:
    """Yield the points round which a piece is searched for places. A long one needs several."""
    low, high = piece.boxes[0].reshape(2, 3)
    counts = np.ceil((high - low)[:2] / (2 * WINDOW * size)).astype(int).clip(min=1)
    for shares in product(*((np.arange(count) + 0.5) / count for count in counts)):
        yield low + (high - low) * (*shares, 0)


def _spot_before(seat: Seat, ground: CrowdGround) -> Floats | None:
    """Return the point of open ground that is nearest to where a place's spot belongs, or None if none is near."""
    size = ground.size
    nearest = SPOT_AHEAD * size
    aheads = np.linspace(nearest, max(nearest, ground.walkable.volume.half_width) + SPOT_RANGE * size, SPOT_TRIALS)
    spots = ground.under(seat.edge + np.outer(aheads, ahead_of(seat.yaw)) - seat.height * Z)
    nodes, clearance = ground.locate(spots)
    return next(iter(spots[(nodes >= 0) & (clearance > LEAST_CLEARANCE * size)]), None)
