"""Tell which places a thing offers to one character, which is the best, and whether someone else has it."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import queries, rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import X, Y, Z, length
from ..geometry.tree import TriangleTree
from ..geometry.world import Scenery, World
from ..geometry.yaws import ahead_of, yaw_of
from ..locomotion.walker import BodyMeasures
from .arm_rests import TABLE_RISES
from .seats import DEEPEST, LOWEST, PATCH, USUAL_HEIGHT, WINDOW, Seat, find_seats, on_ground, seat_at

HIGHEST_HOP = 0.22  # metres in an adult by which a seat may be higher than the hips of someone who stands (tuned)
MARK_RANGE = 0.15, 0.8  # metres in an adult above and below a marked spot, within which its surface is sought (tuned)
FLOOR_WIDTH = 1.5  # metres in an adult of level surface each way, which make a thing a floor (tuned)
FLOOR_DIRECTIONS = np.arange(8) * np.pi / 4  # from the character's own facing, in which it may sit on the ground
TABLE_RANGE = 1.2  # metres in an adult ahead of an edge, within which a table is sought (tuned)
RAIL_DEPTH = 0.38  # metres in an adult below a seat, from which something is a rail for the feet (tuned)
LOWEST_RAIL = 0.12  # metres in an adult above the floor (tuned)
# What makes a place better or worse, in metres of walking (tuned).
WALKING_SHARE = 0.3
BACKLESS_COST = 1.5
HEIGHT_COST = 6.0  # for each metre in an adult above or below the usual height
FACING_A_WALL_COST = 2.0
TABLE_GAIN = 1.5
RAIL_GAIN = 1.2
LATER_GUEST_COST = 6.0  # if someone else will come to it
TASTE = 0.25  # the most that the seed adds
STAY = 3.0  # seconds after the arrival for which a place must be free


@dataclass(frozen=True, eq=False)
class Furniture:
    """What a character is told to sit or lie on: a thing, or else a spot."""

    in_words: str  # how a message names it
    point: Floats
    surface: TriangleTree | None = None
    yaw: float = np.nan  # the facing at a spot, or NaN for any
    names: frozenset[str] = frozenset()  # of its obstacles
    is_movable: bool = False  # whether its objects are free to be keyed
    attached: frozenset[str] = frozenset()  # the names of separate objects that are fixed to it, or lie on it
    whole: TriangleTree | None = None  # the surface with those, if there are any, but without luggage

    @property
    def parts(self) -> frozenset[str]:
        """Return the names of all the obstacles that go with it if it is moved."""
        return self.names | self.attached


def highest_seat(measures: BodyMeasures) -> float:
    """Return the metres above its floor of the highest seat that a body can get onto."""
    return measures.leg + float(measures.feet[0].ankle[2]) + HIGHEST_HOP * measures.size


def seats_on(furniture: Furniture, world: World, measures: BodyMeasures, stance: Floats, yaw: float) -> list[Seat]:
    """Return the places for a character that is at a point of the ground and faces some way, or refuse if none."""
    size, highest, surface = measures.size, highest_seat(measures), furniture.surface
    near = furniture.point if surface is None else queries.nearest(surface, stance, 1e15).point[0]
    scenery = world.around(near, 2 * WINDOW * size).at(0)
    if surface is None:
        seats = _at_spot(furniture, scenery.tree, highest, yaw, size)
    else:
        seats = find_seats(furniture.whole, scenery.tree, stance, highest, size) if furniture.whole else []
        if not any(seat.height <= highest for seat in seats):  # what lies on it may hide its seat
            seats = find_seats(surface, scenery.tree, stance, highest, size) or seats
    if fitting := [seat for seat in seats if seat.height <= highest]:
        return fitting
    if surface is not None and (spot := _floor_spot(surface, near, stance, size)) is not None:
        return [on_ground(spot, float(own), size) for own in yaw + FLOOR_DIRECTIONS]
    what = furniture.in_words
    if lowest := min((seat for seat in seats if np.isfinite(seat.height)), key=lambda seat: seat.height, default=None):
        text = (
            f"{what} is too high to sit on: its top is {lowest.height:.2f} m up, and this body gets onto {highest:.2f}."
        )
        raise PlanError("out_of_reach", f"{text[0].upper()}{text[1:]} Choose something lower.", lowest.edge)
    cause = "there is no floor in front of it" if seats else "it has no level surface that is wide enough for the hips"
    raise PlanError("goal_blocked", f"There is nothing to sit on at {what}: {cause}. Choose a seat.", near)


def _at_spot(furniture: Furniture, scenery: TriangleTree, highest: float, yaw: float, size: float) -> list[Seat]:
    """Return the places at a marked spot: on a seat if an edge is near, and else on the ground."""
    top, bottom = (furniture.point + size * reach * Z for reach in (MARK_RANGE[0], -MARK_RANGE[1]))
    hit = ground_hits(scenery, top, bottom, 2 * size)
    if not hit.found[0]:
        return []
    spot, is_marked = hit.point[0], not np.isnan(furniture.yaw)
    yaws = [furniture.yaw] if is_marked else (yaw + FLOOR_DIRECTIONS).tolist()
    found = [seat_at(scenery, scenery, spot, own, size) for own in yaws]
    seats = [s for s in found if s and s.height > LOWEST * size and length(s.edge - spot) < DEEPEST * size]
    if seats and not is_marked:  # the furniture itself knows its front better
        near = [s for s in find_seats(scenery, scenery, spot, highest, size) if abs(s.edge[2] - spot[2]) < PATCH * size]
        near = [s for s in near if length(s.middle(size) - spot) < 0.45 * size]
        seats = [own for s in near if (own := seat_at(scenery, scenery, spot, s.yaw, size))] or seats
    return seats or [on_ground(spot, own, size) for own in yaws]


def _floor_spot(surface: TriangleTree, near: Floats, stance: Floats, size: float) -> Floats | None:
    """Return where to sit on a thing that is a floor or a rug, or None if it is neither."""
    box = surface.boxes[0].reshape(2, 3)
    inset = np.minimum(np.ptp(box, axis=0) / 2, 0.6 * size) * (1, 1, 0)
    spot = np.append(stance[:2].clip(box[0, :2] + inset[:2], box[1, :2] - inset[:2]), near[2])
    hit = ground_hits(surface, spot + 0.3 * size * Z, spot - 0.3 * size * Z, size)
    width, top = np.ptp(box, axis=0)[:2].min() / size, (box[1, 2] - hit.point[0, 2]) / size
    is_underfoot = abs(hit.point[0, 2] - stance[2]) < 2 * LOWEST * size
    is_rug, is_floor = is_underfoot and width > FLOOR_WIDTH / 4 and top < 2 * LOWEST, width > FLOOR_WIDTH
    return hit.point[0] if hit.found[0] and (is_rug or (is_floor and (top < 0.5 or width > 2 * FLOOR_WIDTH))) else None


def table_distance(seat: Seat, scenery: Scenery, size: float) -> float:
    """Return the metres from a seat's edge to a table ahead, which are negative if it is under that, or infinity."""
    aheads = size * np.arange(-0.3, TABLE_RANGE, 0.015)
    lanes = np.multiply.outer(-aheads, Y)[:, None] + size * (np.outer((-0.08, 0.08), X) + TABLE_RISES[1] * Z)
    tops = rotations.transform(seat.frame, lanes)
    hits = queries.first_crossing(scenery.tree, tops, tops - size * np.ptp(TABLE_RISES) * Z)
    levels = np.where(hits.found, hits.point[:, 2], np.nan).reshape(len(aheads), 2)
    spans = np.lib.stride_tricks.sliding_window_view(levels, 14, axis=0).reshape(-1, 28)
    is_top = np.ptp(spans, axis=1) < 0.12 * size
    return float(aheads[is_top.argmax()]) if is_top.any() and not seat.is_ground else np.inf


def occupant(seat: Seat, furniture: Furniture, world: World, time: float, size: float) -> str | None:
    """Return the name of whatever else is on a place at some time, such as a person or a bag, or None."""
    box = seat.edge + size * np.outer((-1, 1), np.full(3, 0.5))
    near = Scenery([*world.static.obstacles, *world.moving_at(time, box).obstacles], box)
    scenery = Scenery([one for one in near.obstacles if one.name not in furniture.names], box)
    lines = [[(x, y, z) for x in (-0.14, 0.14)] for y in (0.07, 0.17) for z in (0.05, 0.1)]
    ends = rotations.transform(seat.frame, size * np.array(lines))
    hits = queries.first_crossing(scenery.tree, ends[:, 0], ends[:, 1])
    return scenery.name_of(hits.triangle[hits.found][0]) if hits.found.any() else None


def occupant_from(seat: Seat, furniture: Furniture, world: World, arrival: float, size: float) -> str | None:
    """Return the name of whatever is on a place at the time of an arrival or soon after it, or None."""
    times = (arrival, arrival + STAY) if world.movers else (0.0,)
    return next(filter(None, (occupant(seat, furniture, world, time, size) for time in times)), None)


def free_seats(seats: list[Seat], furniture: Furniture, world: World, arrival: float, size: float) -> list[Seat]:
    """Return the places that are free from some time on for a while, or refuse if there are none."""
    others = [occupant_from(seat, furniture, world, arrival, size) for seat in seats]
    if all(others):
        which = "Every place on " * (len(seats) > 1) + furniture.in_words
        text = f"{which[0].upper()}{which[1:]} is taken, by '{others[0]}'. Choose another seat, or clear this one."
        raise PlanError("goal_blocked", text, seats[0].middle(size))
    return [seat for seat, other in zip(seats, others, strict=True) if not other]


def seat_cost(seat: Seat, furniture: Furniture, world: World, scenery: Scenery, stance: Floats, size: float) -> float:
    """Return how little a person who stands at some point would like a place. Without a back rest, the room decides."""
    cost = WALKING_SHARE * float(length(seat.edge + 0.3 * size * ahead_of(seat.yaw) - stance))
    cost += HEIGHT_COST * abs(seat.height - USUAL_HEIGHT * size)
    if world.movers and occupant(seat, furniture, world, world.horizon, size):
        cost += LATER_GUEST_COST * size
    if seat.has_back:
        return cost
    eyes = seat.middle(size) + 0.65 * size * Z
    ahead, behind = queries.first_crossing(
        scenery.tree, eyes, eyes + np.outer((3, -1), size * ahead_of(seat.yaw))
    ).distance
    cost += BACKLESS_COST * size + FACING_A_WALL_COST * ((3 * size - ahead) / 2 + behind / 4) / 2
    cost -= RAIL_GAIN * size * _has_rail(seat, scenery, size)
    return float(cost - TABLE_GAIN * size * (0.3 * size < table_distance(seat, scenery, size) < 0.7 * size))


def _has_rail(seat: Seat, scenery: Scenery, size: float) -> bool:
    """Tell whether a high place has something for the feet under its edge."""
    drop = seat.height - size * (RAIL_DEPTH + LOWEST_RAIL)
    if not 0 < drop < np.inf:
        return False
    lanes = np.multiply.outer(np.arange(-0.2, 0.1, 0.008), Y)[:, None] + np.outer((-0.08, 0.08), X) - RAIL_DEPTH * Z
    tops = rotations.transform(seat.frame, size * lanes)
    return bool(queries.first_crossing(scenery.tree, tops, tops - drop * Z).found.reshape(-1, 2).any(axis=0).all())


def facing_of(frames: Floats) -> float:
    """Return the way that the hips of a pose face."""
    return float(yaw_of(rotations.cross(frames[0, :, 0], Z)))
