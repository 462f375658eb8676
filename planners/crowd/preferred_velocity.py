"""What people do before they would collide: pick a side, keep their distance in a queue, and make way in a jam.

The speed that a gap allows is that of Tordeux, Chraibi and Seyfried (2016). Swerving early, and to the right when in
doubt, is what makes lanes. Jams are undone by priority inheritance, after Okumura and others (2019).
"""

import math
from typing import NamedTuple

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel
from .neighbours import RADIUS, VX, VY, WEIGHT, X, Y

# The columns of a table of intents. Whoever is held up presses on, and one with a lower rank makes way.
# Wariness is what the time gap is multiplied by.
WAY_X, WAY_Y, SPEED, RANK, PRESSES, GROUP, WARINESS = range(7)
COLUMNS = 7
SIDLING = 0.35  # seconds from a wall at which one who makes way turns to go along it


class PreferredVelocitySettings(NamedTuple):
    """Seconds, and metres in an adult. They are tuned on measured flows: see docs/benchmarks.md."""

    time_gap: float = 0.3  # to the one in front
    file: float = 0.7  # of two radii: one that is further to the side is not in front
    swerve: float = 1.0
    overtaking: float = 0.65  # of a swerve, for one that goes the same way
    foresight: float = 3.5
    berth: float = 0.16  # that is liked in passing
    rightward: float = 0.25  # how far to the right one that comes the other way is still passed on the right
    most_swerve: float = 0.7  # as a tangent
    elbow_room: float = 0.04
    merging: float = 0.27  # ahead, where two whose ways meet take turns
    pressing: float = 0.27  # m/s at which one that is held up would go on
    size: float = 1.0


@inner
def _swerve(discs: Floats, intents: Floats, i: int, j: int, manners: PreferredVelocitySettings) -> float:
    """The speed to its left with which one would pass another at a berth."""
    ex, ey, px, py = intents[i, WAY_X], intents[i, WAY_Y], discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
    facing, vx, vy = ex * intents[j, WAY_X] + ey * intents[j, WAY_Y], discs[j, VX], discs[j, VY]
    if facing < -0.3:  # if it is held up, it is about to come on
        vx, vy = (vx + intents[j, WAY_X] * intents[j, SPEED]) / 2, (vy + intents[j, WAY_Y] * intents[j, SPEED]) / 2
    wx, wy = intents[i, SPEED] * ex - vx, intents[i, SPEED] * ey - vy
    closing = math.sqrt(wx * wx + wy * wy) + 1e-9
    time, miss = (px * wx + py * wy) / closing**2, (wx * py - wy * px) / closing
    wanted = discs[i, RADIUS] + discs[j, RADIUS] + manners.berth * manners.size
    if not (0 < time < manners.foresight and abs(miss) < wanted and px * ex + py * ey > 0):
        return 0.0
    doubt = manners.rightward * manners.size if facing < -0.3 else 0.0
    lack, share = (miss - wanted if miss > -doubt else miss + wanted), 1.0
    if discs[j, WEIGHT] > 0.5:  # nobody overtakes in a queue
        share = 0.6 if facing < 0.3 else manners.overtaking * min(math.hypot(vx, vy) / intents[i, SPEED], 1.0) ** 2
    return manners.swerve * share * lack / max(time, 0.8) * (wx * ex + wy * ey) / closing


@inner
def _following(
    discs: Floats, intents: Floats, i: int, j: int, ex: float, ey: float, manners: PreferredVelocitySettings
) -> float:
    """The speed that another allows, if it is in front or is about to be."""
    px, py, radius = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y], discs[i, RADIUS] + discs[j, RADIUS]
    jx, jy, ahead = intents[j, WAY_X], intents[j, WAY_Y], px * ex + py * ey
    if intents[j, SPEED] == 0 or ex * jx + ey * jy < -0.2:
        return math.inf
    is_first, span = intents[j, RANK] > intents[i, RANK], math.sqrt(px * px + py * py)
    if ahead > 0 and abs(ex * py - ey * px) < manners.file * radius and (is_first or ahead > 0.8 * span):
        return max(span - radius, 0.0) / (manners.time_gap * intents[i, WARINESS])
    x, y = px + manners.merging * manners.size * (jx - ex), py + manners.merging * manners.size * (jy - ey)
    if is_first and x * x + y * y < min(radius, span) ** 2:
        return max(span - radius, 0.0) / (manners.time_gap * intents[i, WARINESS])
    return math.inf


@kernel
def behave(
    discs: Floats, intents: Floats, near: Ints, seen: Bools, manners: PreferredVelocitySettings, found: Floats
) -> None:
    """Fill `found` with the intents of the first discs, as their neighbours change them."""
    for i in range(len(found)):
        for column in range(COLUMNS):
            found[i, column] = intents[i, column]
        ex, ey, speed, left, right, elbows = intents[i, WAY_X], intents[i, WAY_Y], intents[i, SPEED], 0.0, 0.0, 0.0
        if speed == 0:
            continue
        for k in range(near.shape[1]):
            j = near[i, k]
            if j >= 0 and seen[i, k]:
                px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
                span = math.sqrt(px * px + py * py) + 1e-9
                lack = 1 - (span - discs[i, RADIUS] - discs[j, RADIUS]) / (manners.elbow_room * manners.size)
                elbows -= 0.3 * min(max(lack, 0.0), 1.0) * (ex * py - ey * px) / span
                aside = _swerve(discs, intents, i, j, manners) if intents[i, GROUP] != intents[j, GROUP] else 0.0
                left, right = max(left, aside), min(right, aside)
        turn = min(max((left + right) / speed + elbows, -manners.most_swerve), manners.most_swerve)
        ex, ey = (ex - turn * ey) / math.sqrt(1 + turn * turn), (ey + turn * ex) / math.sqrt(1 + turn * turn)
        for k in range(near.shape[1]):
            if near[i, k] >= 0 and seen[i, k]:
                speed = min(speed, _following(discs, intents, i, near[i, k], ex, ey, manners))
        found[i, WAY_X], found[i, WAY_Y], found[i, SPEED] = ex, ey, speed


@inner
def _along_walls(walls: Floats, i: int, x: float, y: float, wx: float, wy: float) -> tuple[float, float]:
    for k in range(walls.shape[1]):
        into = walls[i, k, 0] * wx + walls[i, k, 1] * wy
        into += max(walls[i, k, 0] * x + walls[i, k, 1] * y - walls[i, k, 2], 0.0) / SIDLING
        wx, wy = wx - min(into, 0.0) * walls[i, k, 0], wy - min(into, 0.0) * walls[i, k, 1]
    return wx, wy


@kernel
def make_way(
    discs: Floats, intents: Floats, near: Ints, walls: Floats, manners: PreferredVelocitySettings, rounds: int
) -> None:
    """In place: one that stands in the way of a higher rank steps back and aside, and presses on with that rank."""
    top = manners.pressing * math.sqrt(manners.size)
    for _ in range(rounds):
        has_changed = False
        for i in range(len(walls)):
            for k in range(near.shape[1]):
                j = near[i, k]
                if j < 0 or not intents[j, PRESSES] or intents[j, RANK] <= intents[i, RANK] + 2e-4:
                    continue
                px, py = discs[i, X] - discs[j, X], discs[i, Y] - discs[j, Y]
                jx, jy, span = top * intents[j, WAY_X], top * intents[j, WAY_Y], math.sqrt(px * px + py * py) + 1e-9
                if j < len(walls):
                    jx, jy = _along_walls(walls, j, discs[j, X], discs[j, Y], jx, jy)
                nx, ny, speed = px / span, py / span, math.hypot(jx, jy) + 1e-9
                # One that is wedged against a wall has little speed left, and needs the room all the more.
                needed = top * (jx * nx + jy * ny) / speed - (span - discs[i, RADIUS] - discs[j, RADIUS]) / 0.5
                if needed > max(intents[i, SPEED] * (intents[i, WAY_X] * nx + intents[i, WAY_Y] * ny), 0.0):
                    side = (0.7 if jx * py > jy * px else -0.7) / speed
                    x, y = _along_walls(
                        walls, i, discs[i, X], discs[i, Y], top * (nx - side * jy), top * (ny + side * jx)
                    )
                    span = math.hypot(x, y) + 1e-9
                    intents[i, WAY_X], intents[i, WAY_Y] = x / span, y / span
                    intents[i, SPEED], intents[i, RANK] = min(needed + 0.3 * top, top), intents[j, RANK] - 1e-4
                    intents[i, PRESSES], has_changed = 1.0, True
        if not has_changed:
            break
