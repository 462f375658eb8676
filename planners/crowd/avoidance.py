"""Local collision avoidance by optimal reciprocal collision avoidance (ORCA).

The method is that of van den Berg, Guy, Lin and Manocha (2011). Each neighbour restricts a disc's velocity to a
half-plane, and a small linear program finds the permitted velocity that is nearest to the preferred one. In a dense
crowd the half-planes may have no point in common, and plain ORCA then lets discs overlap. So a second pass removes
whatever would close a gap within the time step. The half-planes of walls are hard, and are never relaxed.

A half-plane is a row (x, y, least) that permits the velocities v with x v.x + y v.y >= least, where (x, y) is a unit
vector. Discs are rows of the table that `neighbours` describes.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel
from .neighbours import HORIZON, LEAST_SPEED, RADIUS, TOP_SPEED, VX, VY, WEIGHT, X, Y, in_threads

ATTEMPTS = 2  # solves for one disc, each with a shorter time horizon than the last; tuned
HORIZON_DIVISOR = 3  # by which each further attempt divides the time horizon; tuned
STALLED_SHARE = 0.4  # of the preferred velocity: a disc that keeps less makes a further attempt; tuned
SEPARATION_ROUNDS = 30  # of the second pass, after which discs that still collide are stopped; tuned
OVER_RELAXATION = 1.15  # the factor on each correction of the second pass; tuned
TOUCHING_GAP = 0.03  # of the sum of two radii: nearer discs look only one step ahead, and so slip past; tuned
MOST_MARGIN_SHARE = 0.6  # of the present gap: the most margin that is kept from an unyielding disc; tuned
CLOSING_TOLERANCE = 0.002  # m/s at which two touching discs may still close; tuned


class AvoidanceSettings(NamedTuple):
    """The time horizons and margins with which discs avoid each other."""

    step: float  # seconds in one step of the simulation
    wall_horizon: float = 0.35  # the time horizon for walls, in seconds; tuned
    unyielding_horizon: float = 3.0  # seconds, for discs that never yield, such as keyed characters; tuned
    unyielding_margin: float = 0.0  # metres that are kept from such discs, where there is room
    has_blind_spots: bool = False  # if so, a disc that sees another and is not seen does all the avoiding


def new_velocities(
    discs: Floats,
    preferred: Floats,
    near: Ints,
    seen: Bools,
    walls: Floats,
    settings: AvoidanceSettings,
    threads: int | None = None,
) -> Floats:
    """Return (n, 2) collision-free velocities in m/s for the first n discs, given their preferred ones.

    The other discs keep their velocities. `near` has each disc's neighbours as `neighbours.nearest` gives them, and
    `seen` tells which of those it sees. `walls` has (n, walls, 3) lines as in `NodeGrid`.
    """
    found = np.empty_like(preferred)
    most = near.shape[1] + walls.shape[1]

    def work(first: int, last: int) -> None:
        half_planes = np.empty((most, 3)), np.empty((most, 3))
        _avoid(discs, preferred, near, seen, walls, settings, first, last, *half_planes, found)

    in_threads(work, len(preferred), threads)
    _keep_apart(discs, near, walls, settings, np.zeros(len(found), np.int64), found)
    return found


@inner
def _add_half_plane(half_planes: Floats, count: int, x: float, y: float, least: float) -> int:
    """Write a half-plane after the first `count` rows, and return the new count."""
    half_planes[count, 0], half_planes[count, 1], half_planes[count, 2] = x, y, least
    return count + 1


@inner
def _solve(
    half_planes: Floats, count: int, top_speed: float, x: float, y: float, is_direction: bool
) -> tuple[int, float, float]:
    """Solve the two-dimensional linear program over the first `count` half-planes, within the top speed.

    The solution is the velocity that is nearest to (x, y), or with `is_direction` the one that is furthest in that
    direction. Return the index of the first half-plane that could not be kept, or `count`, and then the velocity.
    """
    scale = top_speed if is_direction else min(top_speed / (math.sqrt(x * x + y * y) + 1e-12), 1.0)
    vx, vy = scale * x, scale * y
    for i in range(count):
        nx, ny = half_planes[i, 0], half_planes[i, 1]
        least = half_planes[i, 2]
        if nx * vx + ny * vy >= least:
            continue
        if least > top_speed:
            return i, vx, vy
        high = math.sqrt(max(top_speed * top_speed - least * least, 0.0))
        low = -high
        for j in range(i):
            slope = half_planes[j, 1] * nx - half_planes[j, 0] * ny
            lack = half_planes[j, 2] - least * (half_planes[j, 0] * nx + half_planes[j, 1] * ny)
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
def _solve_relaxed(
    half_planes: Floats,
    scratch: Floats,
    hard_count: int,
    failed: int,
    count: int,
    top_speed: float,
    vx: float,
    vy: float,
) -> tuple[float, float]:
    """Return the velocity that keeps the hard half-planes, and has the least greatest violation of the others.

    The hard half-planes come first. `failed` and (vx, vy) are what `_solve` has returned.
    """
    worst = 0.0
    for i in range(hard_count):
        _add_half_plane(scratch, i, half_planes[i, 0], half_planes[i, 1], half_planes[i, 2])
    for i in range(failed, count):
        if half_planes[i, 2] - half_planes[i, 0] * vx - half_planes[i, 1] * vy > worst:
            used = hard_count
            for j in range(hard_count, i):
                x, y = half_planes[j, 0] - half_planes[i, 0], half_planes[j, 1] - half_planes[i, 1]
                span = math.sqrt(x * x + y * y)
                if span > 1e-6:
                    used = _add_half_plane(
                        scratch, used, x / span, y / span, (half_planes[j, 2] - half_planes[i, 2]) / span
                    )
            kept, x, y = _solve(scratch, used, top_speed, half_planes[i, 0], half_planes[i, 1], True)
            if kept == used:
                vx, vy = x, y
            worst = half_planes[i, 2] - half_planes[i, 0] * vx - half_planes[i, 1] * vy
    return vx, vy


@inner
def _velocity_obstacle(
    px: float, py: float, vx: float, vy: float, radius: float, rate: float
) -> tuple[float, float, float]:
    """Return the outward normal of a velocity obstacle's boundary, and the depth in m/s of a velocity inside it.

    (px, py) and (vx, vy) are the relative position and velocity, `radius` is the sum of both radii, and `rate` is one
    over the time horizon. The normal is taken at the point of the boundary that is nearest to the velocity.
    """
    square = px * px + py * py
    wx, wy = vx - rate * px, vy - rate * py
    toward, speed = wx * px + wy * py, wx * wx + wy * wy
    if square <= radius * radius or (toward < 0 and toward * toward > radius * radius * speed):
        speed = math.sqrt(speed) + 1e-12
        return wx / speed, wy / speed, rate * radius - speed
    leg = math.sqrt(square - radius * radius) * (1.0 if px * wy > py * wx else -1.0)
    nx, ny = (-px * radius - py * leg) / square, (px * leg - py * radius) / square
    return nx, ny, -nx * vx - ny * vy


@inner
def _is_noticed(near: Ints, seen: Bools, by: int, other: int) -> bool:
    """Tell whether the disc `by` has the disc `other` among the neighbours that it sees."""
    for k in range(near.shape[1]):
        if near[by, k] == other:
            return bool(seen[by, k])
    return False


@inner
def _add_neighbours(
    discs: Floats,
    near: Ints,
    seen: Bools,
    settings: AvoidanceSettings,
    i: int,
    horizon: float,
    half_planes: Floats,
    count: int,
) -> tuple[int, bool]:
    """Add a half-plane for each neighbour that disc `i` sees.

    Return the new count of half-planes, and whether an unyielding disc forbids disc `i` to stand still.
    """
    vx, vy = discs[i, VX], discs[i, VY]
    must_move = False
    for k in range(near.shape[1]):
        j = near[i, k]
        if j < 0:
            break
        if not seen[i, k]:
            continue
        px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
        radius = discs[i, RADIUS] + discs[j, RADIUS]
        gap = math.sqrt(px * px + py * py) - radius
        yields = discs[j, WEIGHT] > 0
        look_ahead = horizon if yields else settings.unyielding_horizon
        rate = 1 / (settings.step if gap <= TOUCHING_GAP * radius * yields else look_ahead)
        radius += 0.0 if yields else min(settings.unyielding_margin, MOST_MARGIN_SHARE * max(gap, 0.0))
        nx, ny, depth = _velocity_obstacle(px, py, vx - discs[j, VX], vy - discs[j, VY], radius, rate)
        share = discs[i, WEIGHT] / (discs[i, WEIGHT] + discs[j, WEIGHT])
        if settings.has_blind_spots and yields and depth > 0 and not _is_noticed(near, seen, j, i):
            share = 1.0
        least = nx * vx + ny * vy + share * depth
        if least > -discs[i, TOP_SPEED]:
            count = _add_half_plane(half_planes, count, nx, ny, least)
            must_move = must_move or (least > 0 and not yields)
    return count, must_move


@kernel
def _avoid(
    discs: Floats,
    preferred: Floats,
    near: Ints,
    seen: Bools,
    walls: Floats,
    settings: AvoidanceSettings,
    first: int,
    last: int,
    half_planes: Floats,
    scratch: Floats,
    found: Floats,
) -> None:
    """Write the ORCA velocity of each disc from `first` up to `last` into `found`."""
    for i in range(first, last):
        x, y, top_speed = discs[i, X], discs[i, Y], discs[i, TOP_SPEED]
        count = 0
        for k in range(walls.shape[1]):
            clearance = max(walls[i, k, 0] * x + walls[i, k, 1] * y - walls[i, k, 2], 0.0)
            if clearance < top_speed * settings.wall_horizon:
                count = _add_half_plane(
                    half_planes, count, walls[i, k, 0], walls[i, k, 1], -clearance / settings.wall_horizon
                )
        hard_count = count
        # In a dense crowd a disc gets on only if it looks less far ahead.
        for attempt in range(ATTEMPTS):
            count, must_move = _add_neighbours(
                discs, near, seen, settings, i, discs[i, HORIZON] / HORIZON_DIVISOR**attempt, half_planes, hard_count
            )
            failed, vx, vy = _solve(half_planes, count, top_speed, preferred[i, 0], preferred[i, 1], False)
            kept = vx * preferred[i, 0] + vy * preferred[i, 1]
            if failed == count and kept >= STALLED_SHARE * (preferred[i, 0] ** 2 + preferred[i, 1] ** 2):
                break
        # Standing still keeps every wall, so only rounding leads here.
        if failed < hard_count:
            vx = vy = 0.0
        elif failed < count:
            vx, vy = _solve_relaxed(half_planes, scratch, hard_count, failed, count, top_speed, vx, vy)
        stands = vx * vx + vy * vy < discs[i, LEAST_SPEED] ** 2 and not must_move
        found[i, 0], found[i, 1] = (0.0, 0.0) if stands else (vx, vy)


@inner
def _nudge(
    discs: Floats, walls: Floats, settings: AvoidanceSettings, i: int, x: float, y: float, found: Floats
) -> None:
    """Add (x, y) to the velocity of disc `i` in `found`, as far as the walls and its top speed allow."""
    x, y = found[i, 0] + x, found[i, 1] + y
    scale = min(discs[i, TOP_SPEED] / (math.sqrt(x * x + y * y) + 1e-12), 1.0)
    x, y = scale * x, scale * y
    for _ in range(2):
        for k in range(walls.shape[1]):
            nx, ny = walls[i, k, 0], walls[i, k, 1]
            clearance = max(nx * discs[i, X] + ny * discs[i, Y] - walls[i, k, 2], 0.0)
            lack = max(-clearance / settings.wall_horizon - nx * x - ny * y, 0.0)
            x, y = x + lack * nx, y + lack * ny
    found[i, 0], found[i, 1] = x, y


@kernel
def _keep_apart(
    discs: Floats, near: Ints, walls: Floats, settings: AvoidanceSettings, last_changed: Ints, found: Floats
) -> None:
    """Change the velocities in `found` until no gap between two discs closes within the time step.

    Discs that still collide after `SEPARATION_ROUNDS` are stopped. `last_changed` holds the round in which each disc
    was last changed, so that a round need only look at the discs that changed lately.
    """
    count = len(found)
    round_number, has_changed = 0, True
    while has_changed:
        round_number = round_number + 1
        has_changed = False
        for i in range(count):
            for k in range(near.shape[1] if last_changed[i] >= round_number - 1 else 0):
                j = near[i, k]
                if j < 0:
                    break
                px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
                distance = math.sqrt(px * px + py * py) + 1e-12
                allowed = max(distance - discs[i, RADIUS] - discs[j, RADIUS], 0.0) / settings.step
                if allowed > 3 * discs[i, TOP_SPEED]:
                    break
                vx, vy = (found[j, 0], found[j, 1]) if j < count else (discs[j, VX], discs[j, VY])
                excess = ((found[i, 0] - vx) * px + (found[i, 1] - vy) * py) / distance - allowed
                if excess < CLOSING_TOLERANCE or (round_number > SEPARATION_ROUNDS and j >= count):
                    continue
                share = discs[i, WEIGHT] / (discs[i, WEIGHT] + discs[j, WEIGHT])
                has_changed = True
                for one, amount in ((i, -share * excess / distance), (j, (1 - share) * excess / distance)):
                    if one < count:
                        last_changed[one] = round_number
                        if round_number <= SEPARATION_ROUNDS:
                            gain = OVER_RELAXATION * amount
                            _nudge(discs, walls, settings, one, gain * px, gain * py, found)
                        else:
                            found[one, 0] = found[one, 1] = 0.0
