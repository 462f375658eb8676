"""Remove foot sliding from a motion (after Kovar, Schreiner and Gleicher, 2002).

Each footfall gets the shift that undoes its slide, and a swing that scuffs is lifted. `FootSolver` does the rest.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..arrays import Bools, Floats, runs
from ..body.contacts import Contact
from ..geometry.rotations import length
from ..motion.contact_ik import with_contacts_met
from ..progress import Progress
from .foot_solver import FootSolver
from .footfalls import CONTACT_HEIGHT, SoleTrack, soles_of
from .motion_in_scene import MotionInScene

IGNORED_SLIDE = 0.005  # metres in an adult that a footfall may slide and be left alone (tuned)
IGNORED_HEIGHT = 0.006  # metres in an adult that a footfall may float or sink and be left alone (tuned)
LARGEST_SHIFT = 0.25  # metres in an adult by which a foot is moved at most (tuned)
SWING_CLEARANCE = 0.016  # metres in an adult to which a scuffing foot is lifted (tuned)
PLANTED_WEIGHT = 3e3  # weight of a planted foot's shift, against its acceleration from key to key (tuned)
LONGEST_SWING = 1.5  # seconds in an adult; a foot that is off the ground for longer is not stepping (tuned)
FADE_TIME = 0.3  # seconds in an adult over which shifts fade toward a fixed end or a pinned hand (tuned)
RISE_TIME = 0.07  # seconds in an adult in which a lifted foot gains its clearance (tuned)
PASSES = 3  # most times that the correction is repeated (tuned)
REQUIRED_ERROR_RATIO = 0.7  # a pass is kept only if it leaves at most this share of the error (tuned)


def lock_feet(motion: MotionInScene, free_ends: tuple[bool, bool], progress: Progress) -> Floats:
    """Return a motion's frames with its feet planted. Where the feet were already right, no bit changes.

    `free_ends` tells whether the first and the last pose may change.
    """
    soles = soles_of(motion)
    for _ in range(PASSES if motion.last > 3 else 0):
        progress.tick()
        if not (error := _total_error(soles)):
            break
        trial = replace(motion, frames=_planted(motion, soles, free_ends))
        tried = soles_of(trial)
        if _total_error(tried) > REQUIRED_ERROR_RATIO * error:
            break
        motion, soles = trial, tried
    return motion.frames


def _footfalls(sole: SoleTrack) -> list[tuple[int, int]]:
    """Return the first and last key of each time that a foot stands."""
    return [(first, last) for first, last in runs(sole.is_down & sole.is_slow, 2) if last > first]


def _swings(sole: SoleTrack) -> list[tuple[int, int]]:
    """Return the keys of lift-off and landing for each swing. Those of a swing under way at an end lie beyond it."""
    falls = _footfalls(sole)
    beyond = sole.motion.keys_in(RISE_TIME) + 1
    falls = [(0, -beyond), *falls, (sole.motion.last + beyond, 0)] if falls else []
    return [(lifts, lands) for (_, lifts), (lands, _) in pairwise(falls)]


def _footfall_error(sole: SoleTrack, first: int, last: int) -> float:
    """Return the metres by which a footfall slides, floats or sinks. It is 0 if pinned, or too far off to correct."""
    size = sole.motion.size
    slide = sole.slide(first, last)
    level = abs(sole.level[(first + last) // 2])
    is_pinned = any(pin.joint == sole.foot and pin.first <= last and pin.last >= first for pin in sole.motion.contacts)
    if is_pinned or length(np.ptp(sole.slips[first:last].cumsum(axis=0), axis=0)) > 2 * LARGEST_SHIFT * size:
        return 0.0
    return float(slide * (slide > IGNORED_SLIDE * size) + level * (level > IGNORED_HEIGHT * size))


def _scuffs(sole: SoleTrack) -> Bools:
    """Tell for each key whether the foot scrapes along the ground in the middle of a swing."""
    found = np.zeros(len(sole.height), bool)
    for lifts, lands in _swings(sole):
        if lands - lifts < sole.motion.keys_in(LONGEST_SWING):
            found[max(lifts + 2, 0) : max(lands - 1, 0)] = True
    return found & sole.is_down


def _total_error(soles: list[SoleTrack]) -> float:
    """Return the metres of error in all the footfalls and scuffs of both feet."""
    total = sum(_footfall_error(sole, *fall) for sole in soles for fall in _footfalls(sole))
    return total + sum(sole.slide(*run) for sole in soles for run in runs(_scuffs(sole)))


def _foot_shifts(solver: FootSolver, sole: SoleTrack) -> Floats:
    """Return the (keys, 3) shifts that plant one foot and lift its swings clear of the ground."""
    motion = sole.motion
    size = sole.motion.size
    changes, weights = np.zeros((2, len(sole.height), 3))
    floor = np.full(len(sole.height), -np.inf)
    is_scuffed = _scuffs(sole)
    for first, last in _footfalls(sole):
        keys = np.arange(first, last + 1)
        wanted = changes[first : last + 1]
        is_firm = sole.height[keys] < sole.level[keys] + 0.5 * CONTACT_HEIGHT * size
        if _footfall_error(sole, first, last):
            wanted[1:, :2] = -sole.slips[first:last].cumsum(axis=0)
            if last == motion.last and solver.fixed[-1]:
                wanted -= wanted[-1]
            elif first:
                wanted -= (wanted.min(axis=0) + wanted.max(axis=0)) / 2
            wanted[:, 2] = floor[keys] = -np.nan_to_num(sole.height[keys], posinf=0)
        weights[keys] = PLANTED_WEIGHT * (is_firm[:, None] | (np.arange(3) < 2))
    for lifts, lands in _swings(sole):
        keys = np.arange(max(lifts + 1, 0), min(lands, len(floor)))
        if is_scuffed[keys].any() or np.isfinite(floor.take([lifts, lands], mode="clip")).any():
            rise = np.minimum(np.minimum(keys - lifts, lands - keys) / motion.keys_in(RISE_TIME), 1) ** 2
            lift = SWING_CLEARANCE * size * rise - sole.height[keys]
            floor[keys] = lift if is_scuffed[keys].any() else np.minimum(lift, -sole.level[keys])
    keys, floors = np.arange(len(floor)), (-np.inf, -np.inf, np.minimum(floor, LARGEST_SHIFT * size))
    shifts = [solver.carried(keys, changes[:, axis], weights[:, axis], least=floors[axis]) for axis in range(3)]
    return solver.without_negligible(np.column_stack(shifts) * solver.freedom(FADE_TIME)[:, None])


def _planted(motion: MotionInScene, soles: list[SoleTrack], free_ends: tuple[bool, bool]) -> Floats:
    """Return the frames after one pass of planting, with each pinned hand where it was."""
    fixed = np.zeros(len(motion.frames), bool)
    fixed[[0, -1]] = np.logical_not(free_ends)
    falls = (Contact(sole.foot, *fall, bears_weight=True) for sole in soles for fall in _footfalls(sole))
    solver = FootSolver(motion.size, motion.interval, fixed, tuple(falls))
    targets = {sole.foot: motion.frames[:, sole.foot].copy() for sole in soles}
    for sole in soles:
        targets[sole.foot][..., 3] += _foot_shifts(solver, sole)
    hands = motion.body.skeleton.named("hand")
    holds = [one.placed_as_in(motion.frames) for one in motion.contacts if one.joint in hands]
    frames = solver.solved(motion.frames, targets)
    return with_contacts_met(motion.body.skeleton, frames, holds, easing=solver.keys_in(FADE_TIME))
