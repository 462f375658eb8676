"""What the search for footprints knows of its route beforehand: the pace along it, and the energy still to spend."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats
from ..body.dynamics import GRAVITY
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.tree import TriangleTree
from ..geometry.yaws import left_of, wrapped
from ..navigation.route import Route
from ..repeatable import power
from .pelvis import PENDULUM
from .step_clearance import AROUND, trunk_room
from .walker import BodyMeasures, Walker

FACINGS = 16  # that the body may have, from the route's direction
TURNS = np.arange(FACINGS) * 2 * np.pi / FACINGS
GRAIN = 0.0175  # metres in an adult between the places along the route at which the body may be

# An adult's m/s and m/s².
FIRST_STEP, LAST_STEP, STOOPING, SQUEEZING = 0.7, 0.55, 0.85, 0.7
SPEEDING, BRAKING, CORNERING = 1.7, 1.1, 1.6
HARD_BRAKING = 3.5  # from a run that is under way
RISER, TWO_AT_ONCE = 0.06, 0.27  # the least that counts as one, and the most that is climbed in one step by choice
UPSTAIRS, DOWNSTAIRS = 1.16, 1.04  # times as long as a step on the level

# The energy of an ordinary step is 2.
ASKEW, BACKWARD, TURNING, BRUSHING, STUCK = 4.5, 3.0, 2.0, 24.0, 40.0


@dataclass(frozen=True, eq=False)
class RouteHeuristic:
    """Tables over the grains of a route."""

    route: Route
    grain: float
    steps: Floats  # how many it takes to get there
    lengths: Floats  # of the step that is natural there, as is the next
    times: Floats
    outward: Floats  # to the left: the feet go wide in a bend, since the body leans into it
    is_rough: Bools  # within the next two steps, so that it matters just where a foot lands
    remaining: Floats  # (grains, FACINGS): about the energy from there to the goal


def make_guide(
    tree: TriangleTree, walker: Walker, route: Route, speed: float, runs: bool, first_speed: float, goal_yaws: Floats
) -> RouteHeuristic:
    build, tempo = walker.build, walker.tempo
    marks = np.linspace(0, route.length, 1 + max(round(route.length / (GRAIN * build.scale)), 1))
    grain = max(float(marks[1]), 1e-6)
    points, yaws = route.at(marks)
    lanes = points[:, None] + np.array([-2.5, 0, 2.5])[:, None] * build.widths[0] * left_of(yaws)[:, None]
    hits = queries.first_crossing(tree, lanes + 1.3 * build.volume.climb * Z, lanes - build.volume.climb * Z)
    heights = np.where(hits.found, hits.point[:, 2], np.nan).reshape(-1, 3)
    kinks = np.nan_to_num(np.abs(np.diff(heights, 2, axis=0, prepend=heights[:1], append=heights[-1:])), nan=1e3)
    fences = queries.first_crossing(tree, points[:-1] + 0.3 * build.leg * Z, points[1:] + 0.3 * build.leg * Z).found
    is_rough = (kinks.max(axis=1) > 0.012 * build.size) | np.append(False, fences)
    stride = speed * float(walker.step_time(np.array(speed), runs))
    is_rough = maximum_filter1d(is_rough, 1 + 2 * min(int(2 * stride / grain), len(marks)))

    room = _room(tree, build, route)
    overhead = route.points + (build.volume.height - 0.05 * build.size) * Z
    is_low = queries.nearest(tree, overhead, 0.12 * build.size).found
    limits = np.where(room[:, 0] < 0.3 * AROUND, SQUEEZING, np.where(is_low, STOOPING, np.inf)) * tempo
    bends = gaussian_filter1d(np.gradient(route.yaws, route.marks), 2.0, mode="nearest")
    limits = np.minimum(
        limits, np.sqrt((1.8 if runs else 1) * CORNERING / (np.abs(bends) + 1e-6)).clip(min=SQUEEZING * tempo)
    )
    limits = np.minimum(np.interp(marks, route.marks, np.minimum(limits, speed)), speed)
    treads, rising = _stairs(heights[:, 1], grain, build.scale)
    limits[treads > 0] = np.minimum(limits, (1.8 if runs else 1.1) * tempo)[treads > 0]
    limits[0], limits[-1] = min(max(FIRST_STEP * tempo, first_speed), speed), min(LAST_STEP * tempo, speed)
    vigour = 1.6 if runs else 1.0
    speeding, braking = 2 * vigour * SPEEDING * marks, 2 * vigour**1.5 * BRAKING * marks
    squares = np.minimum.accumulate(limits**2 - speeding) + speeding
    speeds = np.sqrt(np.minimum.accumulate((squares + braking)[::-1])[::-1] - braking)

    speeds = np.maximum(speeds, np.sqrt((first_speed**2 - 2 * HARD_BRAKING * marks).clip(min=0)))

    # Someone who slows down for a moment shortens their steps, and keeps their rhythm.
    times = walker.step_time(np.maximum(speeds, min(speed, 1.15 * tempo)), runs)
    lengths = np.where(treads > 0, treads, speeds * times)
    on_stairs = np.where(rising, UPSTAIRS, DOWNSTAIRS) * max(
        float(walker.step_time(np.array(speed), runs)), 0.4 * tempo
    )
    times = np.where(treads > 0, on_stairs, times)
    steps = np.append(0, (grain / lengths[1:]).cumsum())
    remaining = _remaining(np.interp(route.marks, marks, steps), room, wrapped(goal_yaws - route.yaws[-1]))
    remaining = np.column_stack([np.interp(marks, route.marks, column) for column in remaining.T])
    outward = -np.interp(marks, route.marks, bends) * (lengths / times) ** 2 * PENDULUM * build.leg / GRAVITY
    outward = outward.clip(-0.25 * build.leg, 0.25 * build.leg) * np.minimum(np.minimum(steps, steps[-1] - steps), 1)
    return RouteHeuristic(route, grain, steps, lengths, times, outward, is_rough, remaining)


def _room(tree: TriangleTree, build: BodyMeasures, route: Route) -> Floats:
    """(points, FACINGS) round the trunk, in an adult's metres. What no facing gets the legs past will be straddled."""
    half = FACINGS if len(build.volume.load) else FACINGS // 2  # a bare trunk is the same from behind
    points, yaws = np.repeat(route.points, half, axis=0), (route.yaws[:, None] + TURNS[:half]).ravel()
    room = trunk_room(tree, build.volume, points, yaws).reshape(-1, half)
    if (straddles := maximum_filter1d(room.max(axis=1) < 0.7 * AROUND * build.size, 5)).any():
        room = trunk_room(tree, build.volume, points, yaws, np.repeat(straddles, half)).reshape(-1, half)
    return np.tile(room, FACINGS // half) / build.size


def brushing(room: Floats) -> Floats:
    """The energy of a step with some room round the trunk, in an adult's metres."""
    return BRUSHING * power(1 - (room / AROUND).clip(0, 1), 3)


def _stairs(heights: Floats, grain: float, scale: float) -> tuple[Floats, Bools]:
    """For each grain of a flight of stairs, the length of a step that keeps to its treads, and whether it rises."""
    known = np.flatnonzero(np.isfinite(heights))
    rises = np.diff(heights[known])
    risers, rises = known[1:][np.abs(rises) > RISER * scale], rises[np.abs(rises) > RISER * scale]
    treads, rising = np.zeros(len(heights)), np.zeros(len(heights), bool)
    for first, last, rise, following in zip(risers, risers[1:], rises, rises[1:], strict=False):
        if rise * following > 0 and 0.12 * scale < (run := (last - first) * grain) < 0.62 * scale:
            count = max(1, min(int(TWO_AT_ONCE * scale / abs(rise)), int(0.7 * scale / run)))
            treads[first:last], rising[first:last] = count * run, rise > 0
    return treads, rising


def _remaining(steps: Floats, room: Floats, goal_turns: Floats) -> Floats:
    """By dynamic programming over the route's points and the facings. A facing that does not fit is all but barred."""
    rates = 2 + ASKEW * np.sin(TURNS) ** 2 + BACKWARD * np.maximum(-np.cos(TURNS), 0)
    rates = rates + brushing(room) + STUCK * (room < 0)
    turning = TURNING * np.abs(wrapped(TURNS[:, None] - TURNS))
    remaining = np.empty_like(room)
    remaining[-1] = TURNING * np.abs(wrapped(TURNS[:, None] - goal_turns)).min(axis=1)
    for i in range(len(room) - 2, -1, -1):
        onward = remaining[i + 1] + (steps[i + 1] - steps[i]) * rates[i + 1]
        remaining[i] = np.minimum(onward, (turning + onward).min(axis=1) + STUCK * (room[i] < 0))
    return remaining
