"""Precompute what the footprint search needs to know of a route: the natural steps along it, and the cost to go."""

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
from .pelvis import PENDULUM_LENGTH
from .step_clearance import CLEARANCE_RANGE, trunk_clearance
from .walker import BodyMeasures, Walker

FACING_COUNT = 16  # directions that the body may face, relative to the route (tuned)
FACING_ANGLES = np.arange(FACING_COUNT) * 2 * np.pi / FACING_COUNT  # radians from the route's direction
SAMPLE_SPACING = 0.0175  # metres in an adult between the places along the route at which the body may be (tuned)

FIRST_STEP_SPEED = 0.7  # m/s in an adult (tuned)
LAST_STEP_SPEED = 0.55  # m/s in an adult (tuned)
DUCKING_SPEED = 0.85  # m/s in an adult under something low (tuned)
SQUEEZING_SPEED = 0.7  # m/s in an adult in a narrow gap (tuned)
ACCELERATION = 1.7  # m/s² (tuned)
DECELERATION = 1.1  # m/s² (tuned)
LATERAL_ACCELERATION = 1.6  # m/s² in a bend (tuned)
HARD_DECELERATION = 3.5  # m/s², for a walker that starts too fast to slow down gently (tuned)
MIN_RISER = 0.06  # metres in an adult; a lower change of level is not a stair (tuned)
MAX_RISE_PER_STEP = 0.27  # metres in an adult that are climbed in one step by choice, over several risers (tuned)
UPSTAIRS_TIME_FACTOR = 1.16  # times as long as a step on the level (tuned)
DOWNSTAIRS_TIME_FACTOR = 1.04  # times as long as a step on the level (tuned)

SIDEWAYS_COST = 4.5  # extra energy per step that faces across the route; an ordinary step takes 2 (tuned)
BACKWARD_COST = 3.0  # extra energy per step that faces backward (tuned)
TURNING_COST = 2.0  # energy per radian (tuned)
LOW_CLEARANCE_COST = 24.0  # extra energy per step with no clearance round the trunk (tuned)
BLOCKED_COST = 40.0  # extra energy per step in a facing that does not fit (tuned)


@dataclass(frozen=True, eq=False)
class RouteHeuristic:
    """Tables over evenly spaced samples of a route, which guide the footprint search."""

    route: Route
    spacing: float  # metres between samples
    step_counts: Floats  # the number of natural steps from the start to each sample
    step_lengths: Floats  # metres of the natural step at each sample
    step_times: Floats  # seconds of the natural step at each sample
    outward: Floats  # metres by which the feet land to the left, since the body leans into a bend
    is_rough: Bools  # whether the ground is uneven within two steps, so that it matters just where a foot lands
    remaining: Floats  # (samples, FACING_COUNT) estimated energy from there to the goal


def make_heuristic(
    tree: TriangleTree, walker: Walker, route: Route, speed: float, runs: bool, first_speed: float, goal_yaws: Floats
) -> RouteHeuristic:
    """Return the tables for walking a route at `speed`, starting at `first_speed`, both in m/s.

    The speed is limited in gaps, under low ceilings, in bends and on stairs, and then by how fast a person speeds up
    and slows down. The natural steps follow from that speed profile.
    """
    measures = walker.measures
    time_scale = walker.time_scale
    arc_lengths = np.linspace(0, route.length, 1 + max(round(route.length / (SAMPLE_SPACING * measures.step_scale)), 1))
    spacing = max(float(arc_lengths[1]), 1e-6)
    points, yaws = route.at(arc_lengths)

    # Sample the ground under the route and to both sides, to find where it is rough.
    lanes = points[:, None] + np.array([-2.5, 0, 2.5])[:, None] * measures.ankle_offsets[0] * left_of(yaws)[:, None]
    hits = queries.first_crossing(
        tree, lanes + 1.3 * measures.volume.max_step_height * Z, lanes - measures.volume.max_step_height * Z
    )
    heights = np.where(hits.found, hits.point[:, 2], np.nan).reshape(-1, 3)
    kinks = np.nan_to_num(np.abs(np.diff(heights, 2, axis=0, prepend=heights[:1], append=heights[-1:])), nan=1e3)
    shins = points + 0.3 * measures.leg * Z
    fences = queries.first_crossing(tree, shins[:-1], shins[1:]).found
    is_rough = (kinks.max(axis=1) > 0.012 * measures.size) | np.append(False, fences)
    stride = speed * float(walker.step_time(np.array(speed), runs))
    is_rough = maximum_filter1d(is_rough, 1 + 2 * min(int(2 * stride / spacing), len(arc_lengths)))

    # Limit the speed at each sample.
    clearance = _clearance_table(tree, measures, route)
    overhead = route.points + (measures.volume.height - 0.05 * measures.size) * Z
    is_low = queries.nearest(tree, overhead, 0.12 * measures.size).found
    is_narrow = clearance[:, 0] < 0.3 * CLEARANCE_RANGE
    limits = np.where(is_narrow, SQUEEZING_SPEED, np.where(is_low, DUCKING_SPEED, np.inf)) * time_scale
    curvatures = gaussian_filter1d(np.gradient(route.yaws, route.arc_lengths), 2.0, mode="nearest")
    cornering = np.sqrt((1.8 if runs else 1) * LATERAL_ACCELERATION / (np.abs(curvatures) + 1e-6))
    limits = np.minimum(limits, cornering.clip(min=SQUEEZING_SPEED * time_scale))
    limits = np.minimum(np.interp(arc_lengths, route.arc_lengths, np.minimum(limits, speed)), speed)
    treads, rising = _stairs(heights[:, 1], spacing, measures.step_scale)
    limits[treads > 0] = np.minimum(limits, (1.8 if runs else 1.1) * time_scale)[treads > 0]
    limits[0] = min(max(FIRST_STEP_SPEED * time_scale * walker.hurry, first_speed), speed)
    limits[-1] = min(LAST_STEP_SPEED * time_scale * walker.hurry, speed)

    # A forward pass limits the acceleration, and a backward pass the braking.
    boost = max(1.6 if runs else 1.0, walker.hurry**2)
    accelerating = 2 * boost * ACCELERATION * arc_lengths
    braking = 2 * boost**1.5 * DECELERATION * arc_lengths
    squares = np.minimum.accumulate(limits**2 - accelerating) + accelerating
    speeds = np.sqrt(np.minimum.accumulate((squares + braking)[::-1])[::-1] - braking)

    speeds = np.maximum(speeds, np.sqrt((first_speed**2 - 2 * HARD_DECELERATION * arc_lengths).clip(min=0)))

    # Someone who slows down for a moment shortens their steps, and keeps their rhythm.
    times = walker.step_time(np.maximum(speeds, min(speed, 1.15 * time_scale * walker.hurry)), runs)
    lengths = np.where(treads > 0, treads, speeds * times)
    level_time = max(float(walker.step_time(np.array(speed), runs)), 0.4 * time_scale)
    on_stairs = np.where(rising, UPSTAIRS_TIME_FACTOR, DOWNSTAIRS_TIME_FACTOR) * level_time
    times = np.where(treads > 0, on_stairs, times)
    steps = np.append(0, (spacing / lengths[1:]).cumsum())
    remaining = _cost_to_go(
        np.interp(route.arc_lengths, arc_lengths, steps), clearance, wrapped(goal_yaws - route.yaws[-1])
    )
    remaining = np.column_stack([np.interp(arc_lengths, route.arc_lengths, column) for column in remaining.T])
    bends = np.interp(arc_lengths, route.arc_lengths, curvatures)
    outward = -bends * (lengths / times) ** 2 * PENDULUM_LENGTH * measures.leg / GRAVITY
    away_from_ends = np.minimum(np.minimum(steps, steps[-1] - steps), 1)
    outward = outward.clip(-0.25 * measures.leg, 0.25 * measures.leg) * away_from_ends
    return RouteHeuristic(route, spacing, steps, lengths, times, outward, is_rough, remaining)


def _clearance_table(tree: TriangleTree, measures: BodyMeasures, route: Route) -> Floats:
    """Return the (route points, FACING_COUNT) clearance round the trunk, in metres in an adult.

    Where no facing gets the legs past an obstacle, that obstacle is taken to be straddled.
    """
    # Without props the body is the same from behind, so half of the facings will do.
    half = FACING_COUNT if len(measures.volume.load_spheres) else FACING_COUNT // 2
    points = np.repeat(route.points, half, axis=0)
    yaws = (route.yaws[:, None] + FACING_ANGLES[:half]).ravel()
    clearance = trunk_clearance(tree, measures.volume, points, yaws).reshape(-1, half)
    if (is_straddling := maximum_filter1d(clearance.max(axis=1) < 0.7 * CLEARANCE_RANGE * measures.size, 5)).any():
        straddling = np.repeat(is_straddling, half)
        clearance = trunk_clearance(tree, measures.volume, points, yaws, straddling).reshape(-1, half)
    return np.tile(clearance, FACING_COUNT // half) / measures.size


def clearance_cost(clearance: Floats) -> Floats:
    """Return the extra energy of a step with the given clearance round the trunk, in metres in an adult."""
    return LOW_CLEARANCE_COST * power(1 - (clearance / CLEARANCE_RANGE).clip(0, 1), 3)


def _stairs(heights: Floats, spacing: float, scale: float) -> tuple[Floats, Bools]:
    """Return for each sample the length of a step that keeps to the treads, or 0 off stairs, and whether they rise."""
    known = np.flatnonzero(np.isfinite(heights))
    rises = np.diff(heights[known])
    risers = known[1:][np.abs(rises) > MIN_RISER * scale]
    rises = rises[np.abs(rises) > MIN_RISER * scale]
    treads = np.zeros(len(heights))
    rising = np.zeros(len(heights), bool)
    for first, last, rise, following in zip(risers, risers[1:], rises, rises[1:], strict=False):
        if rise * following > 0 and 0.12 * scale < (run := (last - first) * spacing) < 0.62 * scale:
            count = max(1, min(int(MAX_RISE_PER_STEP * scale / abs(rise)), int(0.7 * scale / run)))
            treads[first:last] = count * run
            rising[first:last] = rise > 0
    return treads, rising


def _cost_to_go(steps: Floats, clearance: Floats, goal_turns: Floats) -> Floats:
    """Return the (route points, FACING_COUNT) energy to the goal, by dynamic programming backward along the route."""
    rates = 2 + SIDEWAYS_COST * np.sin(FACING_ANGLES) ** 2 + BACKWARD_COST * np.maximum(-np.cos(FACING_ANGLES), 0)
    rates = rates + clearance_cost(clearance) + BLOCKED_COST * (clearance < 0)
    turning = TURNING_COST * np.abs(wrapped(FACING_ANGLES[:, None] - FACING_ANGLES))
    remaining = np.empty_like(clearance)
    remaining[-1] = TURNING_COST * np.abs(wrapped(FACING_ANGLES[:, None] - goal_turns)).min(axis=1)
    for i in range(len(clearance) - 2, -1, -1):
        onward = remaining[i + 1] + (steps[i + 1] - steps[i]) * rates[i + 1]
        remaining[i] = np.minimum(onward, (turning + onward).min(axis=1) + BLOCKED_COST * (clearance[i] < 0))
    return remaining
