"""From a sequence of clips to a motion that leaves the gait's walk and joins it again exactly."""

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
from .graph_query import TICK, GraphQuery, GraphWalk
from .ground_path import CREEPING, GroundPath, between, steadied
from .library import EDGE, INTERVAL
from .retargeted_clip import RetargetedClip, blended

EASING = 0.8  # seconds in which the upper body goes from the gait's carriage to the clips'
HOMING = 3.0  # metres in an adult over which the miss of a free sequence is made up
PACING, SLOWED = 0.6, 1.7  # seconds in which clips gather their own pace, from at most so many times slower
STEERING = 0.15  # seconds over which the warp's turn is smoothed


@dataclass(frozen=True, eq=False)
class FittedMotion:
    """Parallel arrays over its keys, whose first and last are the gait's own."""

    reel: RetargetedClip
    keys: Floats  # those of the gait that are as far along
    frames: Ints  # those of the library that play
    turning: Floats  # radians a second by which it has been bent


def runs_of(graph: MotionGraph, sequence: GraphWalk) -> tuple[Ints, Ints]:
    """The frame on which each clip's run begins, and after how many frames; those end with the whole's length."""
    cuts = list(sequence.cuts)
    starts = np.array([sequence.first, *graph.targets[cuts]])
    return starts, np.array([0, *(graph.sources[cuts] - starts[:-1]).cumsum(), sequence.ticks * TICK])


def spliced(graph: MotionGraph, sequence: GraphWalk) -> RetargetedClip:
    """As the clips give it, with `EDGE` more frames at both ends."""
    (starts, times), (turns, shifts) = runs_of(graph, sequence), (part[list(sequence.cuts)] for part in graph.moves)
    turns = np.append(1, turns).cumprod()
    shifts, parts = np.append(0, multiply(turns[:-1], shifts)).cumsum(), []
    for start, (begins, ends), turn, shift in zip(starts, pairwise(times), turns, shifts, strict=True):
        reel = graph.library.reel_from(start - EDGE, ends - begins + 2 * EDGE + 1).moved(turn, shift)
        parts.append((reel, begins, ends + 2 * EDGE + 1))
    return blended(parts, list(times[1:-1] + EDGE), times[-1] + 2 * EDGE + 1, 0 if graph.is_snapped else EDGE)


def fitted(errand: GraphQuery, sequence: GraphWalk, gait: RetargetedClip, grounds: Floats) -> FittedMotion:
    """`gait` is the whole walk, and `grounds` the height under each of its keys."""
    margin, skeleton, duration = errand.margin, errand.graph.library.skeleton, sequence.ticks * TICK
    times = _times(errand, sequence)
    count = len(times) - 1 - 2 * margin
    reel = spliced(errand.graph, sequence).at(times + EDGE, errand.interval)
    own = GroundPath.of(replace(reel, turns=reel.turns[:, :1]).frames(skeleton)[:, 0], skeleton.size, errand.interval)
    ends, trail = [margin, margin + count], errand.trail
    marks = trail.marks[[sequence.entry, sequence.exit]]
    keys = trail.keys_at(marks[0] + (own.marks - own.marks[margin]) * np.ptp(marks) / np.ptp(own.marks[ends]))
    if sequence.steers is None:
        points, turns = between(trail.points, keys), between(trail.bearings, keys) - own.bearings
    else:
        points, turns = _own_way(errand, sequence, own, times)
    turns = steadied(turns, STEERING / errand.interval, "even")
    reel = reel.moved(exp(1j * turns), points - multiply(exp(1j * turns), own.points))
    reel.places[:, 2] += between(grounds, keys)
    first, last = (gait[key - margin : key + margin + 1] for key in (sequence.entry, sequence.exit))
    for key, other in zip(ends, (first, last), strict=True):
        reel = _eased(reel, key, other.turns[margin], min(EASING / errand.interval, count / 2))
    parts = [(first, 0, len(first)), (reel, 0, len(reel)), (last, count, len(reel))]
    starts, begins = runs_of(errand.graph, sequence)
    times = times.clip(0, duration).astype(int)
    runs = np.searchsorted(begins[:-1], times, "right") - 1
    frames, turning = starts[runs] + times - begins[runs], np.gradient(turns) / errand.interval
    return FittedMotion(blended(parts, ends, len(reel), margin), keys, frames, turning)


def _times(errand: GraphQuery, sequence: GraphWalk) -> Floats:
    """The frames of the sequence that play on each key. Near its ends it goes at the gait's pace, or it would lurch."""
    duration, (starts, begins) = sequence.ticks * TICK, runs_of(errand.graph, sequence)
    ours = errand.graph.library.trail.speeds[[starts[0], starts[-1] + duration - begins[-2]]]
    theirs, least = errand.trail.speeds[[sequence.entry, sequence.exit]], CREEPING * errand.size**0.5
    slowings = np.clip((ours + least) / (theirs + least), 1, SLOWED) - 1
    frames = np.arange(-EDGE, duration + EDGE + 1)
    nearness = minimum_jerk(1 - np.array([frames, duration - frames]) * INTERVAL / PACING)
    clock = cumulative_trapezoid(1 + (slowings @ nearness) * (sequence.steers is None), initial=0)
    clock -= clock[EDGE]
    whole = clock[-1 - EDGE]
    count = sequence.exit - sequence.entry if errand.keeps_time else round(whole * INTERVAL / errand.interval)
    return np.interp(np.arange(-errand.margin, count + errand.margin + 1) * whole / count, clock, frames)


def _own_way(errand: GraphQuery, sequence: GraphWalk, own: GroundPath, times: Floats) -> tuple[np.ndarray, Floats]:
    """The points and the turns of a sequence that was steered freely, and is drawn to the gait's trail at its end."""
    assert sequence.steers is not None
    trail, first, last = errand.trail, errand.margin, -1 - errand.margin
    turns = np.interp(times, TICK * np.arange(sequence.ticks + 1), np.append(0, sequence.steers.imag.cumsum()))
    turns += trail.bearings[sequence.entry] - own.bearings[first]
    stretches = np.interp(times[1:], TICK * (np.arange(sequence.ticks) + 0.5), sequence.steers.real)
    points = np.append(0, multiply(np.diff(own.points), exp(stretches + 0.5j * (turns[1:] + turns[:-1]))).cumsum())
    points += trail.points[sequence.entry] - points[first]
    homing = minimum_jerk(
        1 - (own.marks[last] - own.marks) / min(HOMING * errand.size, own.marks[last] - own.marks[first])
    )
    turns += homing * angle(exp(1j * (trail.bearings[sequence.exit] - own.bearings[last] - turns[last])))
    return points + homing * (trail.points[sequence.exit] - points[last]), turns


def _eased(reel: RetargetedClip, key: int, pose: Floats, keys: float) -> RetargetedClip:
    """With its upper body in another pose on a key, and less so the further from that."""
    turns, own = reel.turns.copy(), reel.turns[key, UPPER_BODY:]
    offsets = pose[UPPER_BODY:] * np.sign((pose[UPPER_BODY:] * own).sum(axis=1, keepdims=True)) - own
    turns[:, UPPER_BODY:] += minimum_jerk(1 - np.abs(np.arange(len(reel)) - key) / keys)[:, None, None] * offsets
    return replace(reel, turns=rotations.unit(turns))
