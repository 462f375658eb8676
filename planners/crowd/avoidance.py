"""Reciprocal velocity obstacles, in the linear form of van den Berg, Guy, Lin and Manocha (2011).

Each neighbour bounds a disc's velocity by a line, and a small linear program finds the nearest to its wish. In a press
those lines cannot all be kept, and plain ORCA then lets discs overlap. So a second pass takes out what would close a
gap within the step. The lines of walls are *firm*, and never relaxed.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel
from .neighbours import HORIZON, LEAST_SPEED, RADIUS, TOP_SPEED, VX, VY, WEIGHT, X, Y, in_threads

ATTEMPTS, STALLED = 2, 0.4  # the second is made if the first leaves less than this share of the wish
ROUNDS, OVERSHOOT = 30, 1.15  # of the second pass
BRUSHING = 0.03  # of two radii: those who are nearer slip past each other, and leave the rest to that pass
LEEWAY = 0.002  # m/s at which two that touch may still close


class AvoidanceSettings(NamedTuple):
    """Seconds and metres."""

    step: float
    wall_horizon: float = 0.35
    hero_horizon: float = 3.0  # for what does not yield
    hero_berth: float = 0.0  # that is kept from it, where there is room
    has_blind_spots: bool = False  # so that whoever sees another, and is not seen, does all the avoiding


def new_velocities(
    discs: Floats,
    wishes: Floats,
    near: Ints,
    seen: Bools,
    walls: Floats,
    caution: AvoidanceSettings,
    threads: int | None = None,
) -> Floats:
    """For as many of the first discs as there are (n, 2) wishes.

    `near` has their neighbours, `seen` which of those they see, and `walls` (n, any, 3) lines as in `Floor`.
    """
    found, most = np.empty_like(wishes), near.shape[1] + walls.shape[1]

    def work(first: int, last: int) -> None:
        lines = np.empty((most, 3)), np.empty((most, 3))
        _avoid(discs, wishes, near, seen, walls, caution, first, last, *lines, found)

    in_threads(work, len(wishes), threads)
    _keep_apart(discs, near, walls, caution, np.zeros(len(found), np.int64), found)
    return found


@inner
def _put(lines: Floats, count: int, x: float, y: float, least: float) -> int:
    """A line stands for x v.x + y v.y >= least, where (x, y) is a unit vector."""
    lines[count, 0], lines[count, 1], lines[count, 2] = x, y, least
    return count + 1


@inner
def _best(lines: Floats, count: int, top: float, x: float, y: float, is_direction: bool) -> tuple[int, float, float]:
    """The velocity nearest to a wish, or furthest in a direction, and the first line that could not be kept."""
    scale = top if is_direction else min(top / (math.sqrt(x * x + y * y) + 1e-12), 1.0)
    vx, vy = scale * x, scale * y
    for i in range(count):
        nx, ny, least = lines[i, 0], lines[i, 1], lines[i, 2]
        if nx * vx + ny * vy >= least:
            continue
        if least > top:
            return i, vx, vy
        high = math.sqrt(max(top * top - least * least, 0.0))
        low = -high
        for j in range(i):
            slope = lines[j, 1] * nx - lines[j, 0] * ny
            lack = lines[j, 2] - least * (lines[j, 0] * nx + lines[j, 1] * ny)
            if slope > 1e-9:
                low = max(low, lack / slope)
            elif slope < -1e-9:
                high = min(high, lack / slope)
            elif lack > 1e-9:
                return i, vx, vy
        if low > high + 1e-9:
            return i, vx, vy
        along = y * nx - x * ny
        along = (high if along > 0 else low) if is_direction else min(max(along, low), high)
        vx, vy = least * nx - along * ny, least * ny + along * nx
    return count, vx, vy


@inner
def _least_bad(
    lines: Floats, spare: Floats, firm: int, failed: int, count: int, top: float, vx: float, vy: float
) -> tuple[float, float]:
    """The velocity that keeps the firm lines, and breaks the worst of the others least."""
    worst = 0.0
    for i in range(firm):
        _put(spare, i, lines[i, 0], lines[i, 1], lines[i, 2])
    for i in range(failed, count):
        if lines[i, 2] - lines[i, 0] * vx - lines[i, 1] * vy > worst:
            used = firm
            for j in range(firm, i):
                x, y = lines[j, 0] - lines[i, 0], lines[j, 1] - lines[i, 1]
                span = math.sqrt(x * x + y * y)
                if span > 1e-6:
                    used = _put(spare, used, x / span, y / span, (lines[j, 2] - lines[i, 2]) / span)
            kept, x, y = _best(spare, used, top, lines[i, 0], lines[i, 1], True)
            if kept == used:
                vx, vy = x, y
            worst = lines[i, 2] - lines[i, 0] * vx - lines[i, 1] * vy
    return vx, vy


@inner
def _obstacle(px: float, py: float, vx: float, vy: float, radius: float, rate: float) -> tuple[float, float, float]:
    """The outward normal where a relative velocity is nearest to the obstacle's edge, and how far inside that it is."""
    square, wx, wy = px * px + py * py, vx - rate * px, vy - rate * py
    toward, speed = wx * px + wy * py, wx * wx + wy * wy
    if square <= radius * radius or (toward < 0 and toward * toward > radius * radius * speed):
        speed = math.sqrt(speed) + 1e-12
        return wx / speed, wy / speed, rate * radius - speed
    leg = math.sqrt(square - radius * radius) * (1.0 if px * wy > py * wx else -1.0)
    nx, ny = (-px * radius - py * leg) / square, (px * leg - py * radius) / square
    return nx, ny, -nx * vx - ny * vy


@inner
def _is_noticed(near: Ints, seen: Bools, by: int, other: int) -> bool:
    for k in range(near.shape[1]):
        if near[by, k] == other:
            return bool(seen[by, k])
    return False


@inner
def _bounds(
    discs: Floats,
    near: Ints,
    seen: Bools,
    caution: AvoidanceSettings,
    i: int,
    horizon: float,
    lines: Floats,
    count: int,
) -> tuple[int, bool]:
    """Add a line for each neighbour. Gives the count, and whether something that does not yield makes it move."""
    vx, vy, is_urged = discs[i, VX], discs[i, VY], False
    for k in range(near.shape[1]):
        j = near[i, k]
        if j < 0:
            break
        if not seen[i, k]:
            continue
        px, py, radius = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y], discs[i, RADIUS] + discs[j, RADIUS]
        gap, yields = math.sqrt(px * px + py * py) - radius, discs[j, WEIGHT] > 0
        rate = 1 / (caution.step if gap <= BRUSHING * radius * yields else horizon if yields else caution.hero_horizon)
        radius += 0.0 if yields else min(caution.hero_berth, 0.6 * max(gap, 0.0))
        nx, ny, depth = _obstacle(px, py, vx - discs[j, VX], vy - discs[j, VY], radius, rate)
        share = discs[i, WEIGHT] / (discs[i, WEIGHT] + discs[j, WEIGHT])
        if caution.has_blind_spots and yields and depth > 0 and not _is_noticed(near, seen, j, i):
            share = 1.0
        least = nx * vx + ny * vy + share * depth
        if least > -discs[i, TOP_SPEED]:
            count, is_urged = _put(lines, count, nx, ny, least), is_urged or (least > 0 and not yields)
    return count, is_urged


@kernel
def _avoid(
    discs: Floats,
    wishes: Floats,
    near: Ints,
    seen: Bools,
    walls: Floats,
    caution: AvoidanceSettings,
    first: int,
    last: int,
    lines: Floats,
    spare: Floats,
    found: Floats,
) -> None:
    for i in range(first, last):
        x, y, top, count = discs[i, X], discs[i, Y], discs[i, TOP_SPEED], 0
        for k in range(walls.shape[1]):
            room = max(walls[i, k, 0] * x + walls[i, k, 1] * y - walls[i, k, 2], 0.0)
            if room < top * caution.wall_horizon:
                count = _put(lines, count, walls[i, k, 0], walls[i, k, 1], -room / caution.wall_horizon)
        firm = count
        for attempt in range(ATTEMPTS):  # in a press it looks less far ahead
            count, is_urged = _bounds(discs, near, seen, caution, i, discs[i, HORIZON] / 3**attempt, lines, firm)
            failed, vx, vy = _best(lines, count, top, wishes[i, 0], wishes[i, 1], False)
            if failed == count and vx * wishes[i, 0] + vy * wishes[i, 1] >= STALLED * (
                wishes[i, 0] ** 2 + wishes[i, 1] ** 2
            ):
                break
        if failed < firm:  # by rounding alone
            vx = vy = 0.0
        elif failed < count:
            vx, vy = _least_bad(lines, spare, firm, failed, count, top, vx, vy)
        stands = vx * vx + vy * vy < discs[i, LEAST_SPEED] ** 2 and not is_urged
        found[i, 0], found[i, 1] = (0.0, 0.0) if stands else (vx, vy)


@inner
def _nudge(discs: Floats, walls: Floats, caution: AvoidanceSettings, i: int, x: float, y: float, found: Floats) -> None:
    """Add to a velocity, as far as the walls and its top speed allow."""
    x, y = found[i, 0] + x, found[i, 1] + y
    scale = min(discs[i, TOP_SPEED] / (math.sqrt(x * x + y * y) + 1e-12), 1.0)
    x, y = scale * x, scale * y
    for _ in range(2):
        for k in range(walls.shape[1]):
            nx, ny = walls[i, k, 0], walls[i, k, 1]
            room = max(nx * discs[i, X] + ny * discs[i, Y] - walls[i, k, 2], 0.0)
            lack = max(-room / caution.wall_horizon - nx * x - ny * y, 0.0)
            x, y = x + lack * nx, y + lack * ny
    found[i, 0], found[i, 1] = x, y


@kernel
def _keep_apart(
    discs: Floats, near: Ints, walls: Floats, caution: AvoidanceSettings, stamps: Ints, found: Floats
) -> None:
    """Change velocities in place, until no gap closes within the step. Whoever is left after some rounds stands.

    `stamps` has the round in which each was last changed, so that a round looks at those alone.
    """
    count, turn, has_changed = len(found), 0, True
    while has_changed:
        turn, has_changed = turn + 1, False
        for i in range(count):
            for k in range(near.shape[1] if stamps[i] >= turn - 1 else 0):
                j = near[i, k]
                if j < 0:
                    break
                px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
                span = math.sqrt(px * px + py * py) + 1e-12
                allowed = max(span - discs[i, RADIUS] - discs[j, RADIUS], 0.0) / caution.step
                if allowed > 3 * discs[i, TOP_SPEED]:
                    break
                vx, vy = (found[j, 0], found[j, 1]) if j < count else (discs[j, VX], discs[j, VY])
                excess = ((found[i, 0] - vx) * px + (found[i, 1] - vy) * py) / span - allowed
                if excess < LEEWAY or (turn > ROUNDS and j >= count):
                    continue
                share, has_changed = discs[i, WEIGHT] / (discs[i, WEIGHT] + discs[j, WEIGHT]), True
                for one, amount in ((i, -share * excess / span), (j, (1 - share) * excess / span)):
                    if one < count:
                        stamps[one] = turn
                        if turn <= ROUNDS:
                            _nudge(discs, walls, caution, one, OVERSHOOT * amount * px, OVERSHOOT * amount * py, found)
                        else:
                            found[one, 0] = found[one, 1] = 0.0
