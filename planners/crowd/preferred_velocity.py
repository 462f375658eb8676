"""Adjust each agent's preferred velocity to its neighbours: pick a side, queue, and make way in a jam.

The speed that the gap ahead allows is that of Tordeux, Chraibi and Seyfried (2016). Swerving early, and to the right
when in doubt, is what forms lanes. Jams are resolved by priority inheritance, after Okumura and others (2019).

The kernels work on a table of intents, which has one row for each disc and whose columns are named here.
"""

import math
from typing import NamedTuple

from ..arrays import Bools, Floats, Ints
from ..compiled import inner, kernel
from .neighbours import RADIUS, VX, VY, WEIGHT, X, Y

# The columns of the table of intents.
DIRECTION_X = 0  # of the unit vector along which the agent wants to walk
DIRECTION_Y = 1
SPEED = 2  # its preferred speed, in m/s
PRIORITY = 3  # of two agents in each other's way, the one with the lower priority makes way
IS_PUSHING = 4  # 1 if the agent is held up and asks others to make way, and otherwise 0
GROUP = 5  # as in `Agents.groups`; members of one group do not swerve round each other
TIME_GAP_FACTOR = 6  # what its time gap to the agent in front is multiplied by
COLUMNS = 7

WALL_LOOK_AHEAD = 0.35  # seconds from a wall at which an agent that makes way turns to go along it; tuned
ONCOMING = -0.3  # the cosine between two directions under which the other agent is oncoming; tuned
SAME_WAY = 0.3  # the cosine from which the other agent goes the same way; tuned
MUTUAL_SHARE = 0.6  # of a swerve that an agent makes for a crossing or oncoming one, which swerves too; tuned
LEAST_SWERVE_TIME = 0.8  # seconds over which a swerve is spread at least; tuned
OPPOSING = -0.2  # the cosine under which an agent does not queue behind another; tuned
STRAIGHT_AHEAD = 0.8  # the cosine from which an agent queues even behind one of lower priority; tuned
ELBOW_SWERVE = 0.3  # the tangent by which an agent turns away from one that touches its side; tuned
CLEARING_TIME = 0.5  # seconds in which a pushing agent is taken to use up the gap to another; tuned
SIDE_STEP = 0.7  # how far an agent that makes way steps aside, over how far it steps back; tuned
SPARE_SPEED = 0.3  # of the pushing speed, by which an agent makes way faster than it must; tuned


class PreferredVelocitySettings(NamedTuple):
    """The parameters by which agents adjust their preferred velocities. Lengths are metres in an adult.

    They are tuned on measured flows: see docs/benchmarks.md.
    """

    time_gap: float = 0.3  # seconds that an agent keeps to the one in front
    queue_width: float = 0.7  # of the sum of two radii: an agent further to the side is not in front
    swerve: float = 1.0  # the factor on every swerve
    overtaking: float = 0.65  # the share of a swerve that is made for an agent that goes the same way
    swerve_horizon: float = 3.5  # seconds to a collision within which an agent swerves
    passing_gap: float = 0.16  # metres that an agent likes to leave between the discs as it passes
    right_bias: float = 0.25  # metres to the right within which an agent still keeps right of an oncoming one
    most_swerve: float = 0.7  # the tangent of the greatest change of direction
    elbow_room: float = 0.04  # metres between two discs under which they turn away from each other
    merge_distance: float = 0.27  # metres ahead at which two agents whose paths meet take turns
    pushing_speed: float = 0.27  # m/s at which an agent that is held up pushes on
    size: float = 1.0  # the character's size over an adult's


@inner
def _swerve(discs: Floats, intents: Floats, i: int, j: int, settings: PreferredVelocitySettings) -> float:
    """Return the speed to its left, in m/s, with which agent `i` would pass disc `j` with the passing gap."""
    ex, ey = intents[i, DIRECTION_X], intents[i, DIRECTION_Y]
    px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
    facing = ex * intents[j, DIRECTION_X] + ey * intents[j, DIRECTION_Y]
    vx, vy = discs[j, VX], discs[j, VY]
    # An oncoming agent that is held up now is about to come on.
    if facing < ONCOMING:
        vx = (vx + intents[j, DIRECTION_X] * intents[j, SPEED]) / 2
        vy = (vy + intents[j, DIRECTION_Y] * intents[j, SPEED]) / 2
    wx, wy = intents[i, SPEED] * ex - vx, intents[i, SPEED] * ey - vy
    closing = math.sqrt(wx * wx + wy * wy) + 1e-9
    time = (px * wx + py * wy) / closing**2
    miss = (wx * py - wy * px) / closing
    wanted = discs[i, RADIUS] + discs[j, RADIUS] + settings.passing_gap * settings.size
    if not (0 < time < settings.swerve_horizon and abs(miss) < wanted and px * ex + py * ey > 0):
        return 0.0
    bias = settings.right_bias * settings.size if facing < ONCOMING else 0.0
    lack = miss - wanted if miss > -bias else miss + wanted
    share = 1.0
    # Toward an agent that goes the same way, the swerve fades with its speed, so that nobody overtakes in a queue.
    if discs[j, WEIGHT] > 0.5:
        share = (
            MUTUAL_SHARE
            if facing < SAME_WAY
            else settings.overtaking * min(math.hypot(vx, vy) / intents[i, SPEED], 1.0) ** 2
        )
    return settings.swerve * share * lack / max(time, LEAST_SWERVE_TIME) * (wx * ex + wy * ey) / closing


@inner
def _following_speed(
    discs: Floats, intents: Floats, i: int, j: int, ex: float, ey: float, settings: PreferredVelocitySettings
) -> float:
    """Return the speed that disc `j` allows agent `i`, which walks along (ex, ey).

    The speed is infinite unless disc `j` is in front, or is about to merge in front.
    """
    px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
    radius = discs[i, RADIUS] + discs[j, RADIUS]
    jx, jy = intents[j, DIRECTION_X], intents[j, DIRECTION_Y]
    ahead = px * ex + py * ey
    if intents[j, SPEED] == 0 or ex * jx + ey * jy < OPPOSING:
        return math.inf
    is_first = intents[j, PRIORITY] > intents[i, PRIORITY]
    distance = math.sqrt(px * px + py * py)
    if (
        ahead > 0
        and abs(ex * py - ey * px) < settings.queue_width * radius
        and (is_first or ahead > STRAIGHT_AHEAD * distance)
    ):
        return max(distance - radius, 0.0) / (settings.time_gap * intents[i, TIME_GAP_FACTOR])
    x = px + settings.merge_distance * settings.size * (jx - ex)
    y = py + settings.merge_distance * settings.size * (jy - ey)
    if is_first and x * x + y * y < min(radius, distance) ** 2:
        return max(distance - radius, 0.0) / (settings.time_gap * intents[i, TIME_GAP_FACTOR])
    return math.inf


@kernel
def adjust_intents(
    discs: Floats, intents: Floats, near: Ints, seen: Bools, settings: PreferredVelocitySettings, found: Floats
) -> None:
    """Write the intents of the first discs into `found`, after each has swerved and slowed for its neighbours."""
    for i in range(len(found)):
        for column in range(COLUMNS):
            found[i, column] = intents[i, column]
        ex, ey = intents[i, DIRECTION_X], intents[i, DIRECTION_Y]
        speed = intents[i, SPEED]
        left, right, elbows = 0.0, 0.0, 0.0
        if speed == 0:
            continue
        for k in range(near.shape[1]):
            j = near[i, k]
            if j >= 0 and seen[i, k]:
                px, py = discs[j, X] - discs[i, X], discs[j, Y] - discs[i, Y]
                distance = math.sqrt(px * px + py * py) + 1e-9
                lack = 1 - (distance - discs[i, RADIUS] - discs[j, RADIUS]) / (settings.elbow_room * settings.size)
                elbows -= ELBOW_SWERVE * min(max(lack, 0.0), 1.0) * (ex * py - ey * px) / distance
                aside = _swerve(discs, intents, i, j, settings) if intents[i, GROUP] != intents[j, GROUP] else 0.0
                left, right = max(left, aside), min(right, aside)
        turn = min(max((left + right) / speed + elbows, -settings.most_swerve), settings.most_swerve)
        ex, ey = (ex - turn * ey) / math.sqrt(1 + turn * turn), (ey + turn * ex) / math.sqrt(1 + turn * turn)
        for k in range(near.shape[1]):
            if near[i, k] >= 0 and seen[i, k]:
                speed = min(speed, _following_speed(discs, intents, i, near[i, k], ex, ey, settings))
        found[i, DIRECTION_X], found[i, DIRECTION_Y], found[i, SPEED] = ex, ey, speed


@inner
def _along_walls(walls: Floats, i: int, x: float, y: float, wx: float, wy: float) -> tuple[float, float]:
    """Return the velocity (wx, wy) of agent `i` at (x, y), less the part that would soon take it into a wall."""
    for k in range(walls.shape[1]):
        into = walls[i, k, 0] * wx + walls[i, k, 1] * wy
        into += max(walls[i, k, 0] * x + walls[i, k, 1] * y - walls[i, k, 2], 0.0) / WALL_LOOK_AHEAD
        wx, wy = wx - min(into, 0.0) * walls[i, k, 0], wy - min(into, 0.0) * walls[i, k, 1]
    return wx, wy


@kernel
def make_way(
    discs: Floats, intents: Floats, near: Ints, walls: Floats, settings: PreferredVelocitySettings, rounds: int
) -> None:
    """Change the intents in place, so that agents make way for pushing agents of higher priority.

    Such an agent steps back and aside. It inherits nearly that priority and pushes in turn, for up to `rounds` rounds.
    """
    pushing_speed = settings.pushing_speed * math.sqrt(settings.size)
    for _ in range(rounds):
        has_changed = False
        for i in range(len(walls)):
            for k in range(near.shape[1]):
                j = near[i, k]
                if j < 0 or not intents[j, IS_PUSHING] or intents[j, PRIORITY] <= intents[i, PRIORITY] + 2e-4:
                    continue
                px, py = discs[i, X] - discs[j, X], discs[i, Y] - discs[j, Y]
                jx, jy = pushing_speed * intents[j, DIRECTION_X], pushing_speed * intents[j, DIRECTION_Y]
                distance = math.sqrt(px * px + py * py) + 1e-9
                if j < len(walls):
                    jx, jy = _along_walls(walls, j, discs[j, X], discs[j, Y], jx, jy)
                nx, ny = px / distance, py / distance
                speed = math.hypot(jx, jy) + 1e-9
                # An agent that is wedged against a wall has little speed left, and needs the room all the more.
                needed = (
                    pushing_speed * (jx * nx + jy * ny) / speed
                    - (distance - discs[i, RADIUS] - discs[j, RADIUS]) / CLEARING_TIME
                )
                if needed > max(intents[i, SPEED] * (intents[i, DIRECTION_X] * nx + intents[i, DIRECTION_Y] * ny), 0.0):
                    side = (SIDE_STEP if jx * py > jy * px else -SIDE_STEP) / speed
                    x, y = _along_walls(
                        walls,
                        i,
                        discs[i, X],
                        discs[i, Y],
                        pushing_speed * (nx - side * jy),
                        pushing_speed * (ny + side * jx),
                    )
                    distance = math.hypot(x, y) + 1e-9
                    intents[i, DIRECTION_X], intents[i, DIRECTION_Y] = x / distance, y / distance
                    intents[i, SPEED], intents[i, PRIORITY] = (
                        min(needed + SPARE_SPEED * pushing_speed, pushing_speed),
                        intents[j, PRIORITY] - 1e-4,
                    )
                    intents[i, IS_PUSHING], has_changed = 1.0, True
        if not has_changed:
            break
