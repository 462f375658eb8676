"""Splice a graph walk's clips, and warp them so that they leave the reference walk and rejoin it exactly."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.integrate import cumulative_trapezoid

from ..arrays import Floats, Ints
from ..body.kinematics import UPPER_BODY
from ..geometry import rotations
from ..motion.timing import minimum_jerk
from ..repeatable import angle, exp, multiply
from .graph import MotionGraph
from .graph_query import TICK_FRAMES, GraphQuery, GraphWalk
from .ground_path import CREEPING_SPEED, GroundPath, gaussian_smoothed, interpolated
from .library import BLEND_FRAMES, INTERVAL
from .retargeted_clip import RetargetedClip, blended

UPPER_BODY_BLEND_TIME = 0.8  # seconds in which the upper body goes from the gait's posture to the clips' (tuned)
HOMING_DISTANCE = 3.0  # metres in an adult over which a steered walk's miss at its end is made up (tuned)
PACE_BLEND_TIME = 0.6  # seconds in which the clips go from the gait's pace to their own (tuned)
MOST_SLOWING = 1.7  # times slower than their own pace that clips may play meanwhile (tuned)
TURN_SMOOTHING = 0.15  # seconds over which the warp's turn is smoothed (tuned)


@dataclass(frozen=True, eq=False)
class FittedMotion:
    """A graph walk that has been warped onto the reference walk, whose own poses are its first and its last.

    Each array has one row for each key.
    """

    clip: RetargetedClip
    keys: Floats  # the fractional keys of the reference walk that are as far along
    frames: Ints  # the library's frames that play
    turning: Floats  # radians a second by which the clips have been bent


def runs_of(graph: MotionGraph, graph_walk: GraphWalk) -> tuple[Ints, Ints]:
    """Return the library frame on which each run between cuts begins, and the frames played before each run.

    The second array ends with the length of the whole walk.
    """
    cuts = list(graph_walk.cuts)
    starts = np.array([graph_walk.first, *graph.targets[cuts]])
    return starts, np.array([0, *(graph.sources[cuts] - starts[:-1]).cumsum(), graph_walk.ticks * TICK_FRAMES])


def spliced(graph: MotionGraph, graph_walk: GraphWalk) -> RetargetedClip:
    """Return a graph walk's clips, aligned and blended at the cuts, with `BLEND_FRAMES` more frames at both ends."""
    starts, times = runs_of(graph, graph_walk)
    turns, shifts = (part[list(graph_walk.cuts)] for part in graph.moves)
    turns = np.append(1, turns).cumprod()
    shifts = np.append(0, multiply(turns[:-1], shifts)).cumsum()
    parts = []
    for start, (begins, ends), turn, shift in zip(starts, pairwise(times), turns, shifts, strict=True):
        clip = graph.library.clip_from(start - BLEND_FRAMES, ends - begins + 2 * BLEND_FRAMES + 1).moved(turn, shift)
        parts.append((clip, begins, ends + 2 * BLEND_FRAMES + 1))
    return blended(
        parts,
        list(times[1:-1] + BLEND_FRAMES),
        times[-1] + 2 * BLEND_FRAMES + 1,
        0 if graph.is_snapped else BLEND_FRAMES,
    )


def fit_to_reference(query: GraphQuery, graph_walk: GraphWalk, gait: RetargetedClip, grounds: Floats) -> FittedMotion:
    """Return a graph walk, retimed and warped, and blended with the reference walk at both ends.

    `gait` is the whole reference walk, and `grounds` has the height of the ground under each of its keys.
    """
    margin = query.margin
    skeleton = query.graph.library.skeleton
    duration = graph_walk.ticks * TICK_FRAMES
    times = _time_warp(query, graph_walk)
    count = len(times) - 1 - 2 * margin
    clip = spliced(query.graph, graph_walk).at(times + BLEND_FRAMES, query.interval)
    own = GroundPath.of(replace(clip, turns=clip.turns[:, :1]).frames(skeleton)[:, 0], skeleton.size, query.interval)
    ends = [margin, margin + count]
    ground_path = query.ground_path
    arc_lengths = ground_path.arc_lengths[[graph_walk.entry, graph_walk.exit]]
    keys = ground_path.keys_at(
        arc_lengths[0]
        + (own.arc_lengths - own.arc_lengths[margin]) * np.ptp(arc_lengths) / np.ptp(own.arc_lengths[ends])
    )
    if graph_walk.steers is None:
        points = interpolated(ground_path.points, keys)
        turns = interpolated(ground_path.bearings, keys) - own.bearings
    else:
        points, turns = _steered_path(query, graph_walk, own, times)
    turns = gaussian_smoothed(turns, TURN_SMOOTHING / query.interval, "even")
    clip = clip.moved(exp(1j * turns), points - multiply(exp(1j * turns), own.points))
    clip.places[:, 2] += interpolated(grounds, keys)
    first, last = (gait[key - margin : key + margin + 1] for key in (graph_walk.entry, graph_walk.exit))
    for key, other in zip(ends, (first, last), strict=True):
        clip = _with_upper_body_eased(
            clip, key, other.turns[margin], min(UPPER_BODY_BLEND_TIME / query.interval, count / 2)
        )
    parts = [(first, 0, len(first)), (clip, 0, len(clip)), (last, count, len(clip))]
    starts, begins = runs_of(query.graph, graph_walk)
    times = times.clip(0, duration).astype(int)
    run_numbers = np.searchsorted(begins[:-1], times, "right") - 1
    frames = starts[run_numbers] + times - begins[run_numbers]
    turning = np.gradient(turns) / query.interval
    return FittedMotion(blended(parts, ends, len(clip), margin), keys, frames, turning)


def _time_warp(query: GraphQuery, graph_walk: GraphWalk) -> Floats:
    """Return the fractional frame of the graph walk that plays on each key.

    Near its ends the walk goes at the gait's pace, or it would lurch.
    """
    duration = graph_walk.ticks * TICK_FRAMES
    starts, begins = runs_of(query.graph, graph_walk)
    clip_speeds = query.graph.library.ground_path.speeds[[starts[0], starts[-1] + duration - begins[-2]]]
    gait_speeds = query.ground_path.speeds[[graph_walk.entry, graph_walk.exit]]
    least = CREEPING_SPEED * query.size**0.5
    slowings = np.clip((clip_speeds + least) / (gait_speeds + least), 1, MOST_SLOWING) - 1
    frames = np.arange(-BLEND_FRAMES, duration + BLEND_FRAMES + 1)
    nearness = minimum_jerk(1 - np.array([frames, duration - frames]) * INTERVAL / PACE_BLEND_TIME)
    clock = cumulative_trapezoid(1 + (slowings @ nearness) * (graph_walk.steers is None), initial=0)
    clock -= clock[BLEND_FRAMES]
    whole = clock[-1 - BLEND_FRAMES]
    count = graph_walk.exit - graph_walk.entry if query.keeps_time else round(whole * INTERVAL / query.interval)
    return np.interp(np.arange(-query.margin, count + query.margin + 1) * whole / count, clock, frames)


def _steered_path(
    query: GraphQuery, graph_walk: GraphWalk, own: GroundPath, times: Floats
) -> tuple[np.ndarray, Floats]:
    """Return the points and the yaw changes of a steered walk, which is drawn to the reference's path at its end."""
    assert graph_walk.steers is not None
    ground_path = query.ground_path
    first = query.margin
    last = -1 - query.margin
    turns = np.interp(
        times, TICK_FRAMES * np.arange(graph_walk.ticks + 1), np.append(0, graph_walk.steers.imag.cumsum())
    )
    turns += ground_path.bearings[graph_walk.entry] - own.bearings[first]
    stretches = np.interp(times[1:], TICK_FRAMES * (np.arange(graph_walk.ticks) + 0.5), graph_walk.steers.real)
    points = np.append(0, multiply(np.diff(own.points), exp(stretches + 0.5j * (turns[1:] + turns[:-1]))).cumsum())
    points += ground_path.points[graph_walk.entry] - points[first]
    homing = minimum_jerk(
        1
        - (own.arc_lengths[last] - own.arc_lengths)
        / min(HOMING_DISTANCE * query.size, own.arc_lengths[last] - own.arc_lengths[first])
    )
    turns += homing * angle(exp(1j * (ground_path.bearings[graph_walk.exit] - own.bearings[last] - turns[last])))
    return points + homing * (ground_path.points[graph_walk.exit] - points[last]), turns


def _with_upper_body_eased(clip: RetargetedClip, key: int, pose: Floats, keys: float) -> RetargetedClip:
    """Return a clip whose upper body has the quaternions of `pose` on one key, fading out over `keys` keys."""
    turns = clip.turns.copy()
    own = clip.turns[key, UPPER_BODY:]
    offsets = pose[UPPER_BODY:] * np.sign((pose[UPPER_BODY:] * own).sum(axis=1, keepdims=True)) - own
    turns[:, UPPER_BODY:] += minimum_jerk(1 - np.abs(np.arange(len(clip)) - key) / keys)[:, None, None] * offsets
    return replace(clip, turns=rotations.unit(turns))
