"""Remove foot sliding from a motion (after Kovar, Schreiner and Gleicher, 2002).

Each footfall gets the shift that undoes its slide. The shifts are joined smoothly through the air, and the pelvis
follows their mean. The pelvis also sinks as far as is needed to keep the knees from straightening more than they did.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from ..arrays import Bools, Floats, runs
from ..body.arm_ik import put_hand
from ..body.leg_ik import full_length, put_foot
from ..body.roles import SIDES
from ..body.stance import FEET, whole_leg
from ..geometry.rotations import length
from ..motion.banded import BandedLeastSquares
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .footfalls import CONTACT_HEIGHT, SoleTrack
from .motion_in_scene import MotionInScene

IGNORED_SLIDE = 0.005  # metres in an adult that a footfall may slide and be left alone (tuned)
IGNORED_HEIGHT = 0.006  # metres in an adult that a footfall may float or sink and be left alone (tuned)
LARGEST_SHIFT = 0.25  # metres in an adult by which a foot or the pelvis is moved at most (tuned)
SWING_CLEARANCE = 0.016  # metres in an adult to which a scuffing foot is lifted (tuned)
NEGLIGIBLE_SHIFT = 2e-4  # metres in an adult; a smaller shift is dropped, so its key stays the same (tuned)
PLANTED_WEIGHT = 3e3  # weight of a planted foot's shift, against its acceleration from key to key (tuned)
LONGEST_SWING = 1.5  # seconds in an adult; a foot that is off the ground for longer is not stepping (tuned)
DECAY_TIME = 0.1  # seconds in an adult over which a shift dies away in the air (tuned)
PELVIS_SMOOTHING = 0.3  # seconds in an adult over which the pelvis' shift is smoothed (tuned)
FADE_TIME = 0.3  # seconds in an adult over which shifts fade toward a fixed end or a pinned hand (tuned)
RISE_TIME = 0.07  # seconds in an adult in which a lifted foot gains its clearance (tuned)
STRAIGHTEST_LEG = 0.985  # share of a leg's length; beyond it the knee's angle races, which is a pop (tuned)
PASSES = 3  # most times that the correction is repeated (tuned)
REQUIRED_ERROR_RATIO = 0.7  # a pass is kept only if it leaves at most this share of the error (tuned)


def lock_feet(motion: MotionInScene, free_ends: tuple[bool, bool], progress: Progress) -> Floats:
    """Return a motion's frames with its feet planted. Where the feet were already right, no bit changes.

    `free_ends` tells whether the first and the last pose may change.
    """
    soles = [SoleTrack.of(motion, foot) for foot in FEET]
    for _ in range(PASSES if motion.last > 3 else 0):
        progress.tick()
        if not (error := _total_error(soles)):
            break
        trial = replace(
            motion, frames=_with_shifted_feet(motion, [_foot_shifts(sole, free_ends) for sole in soles], free_ends)
        )
        tried = [SoleTrack.of(trial, foot) for foot in FEET]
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


def _decaying_system(motion: MotionInScene) -> BandedLeastSquares:
    """Return a least-squares system for one value a key, which dies away smoothly where nothing pulls on it."""
    count = len(motion.frames)
    keys = DECAY_TIME * motion.size**0.5 / motion.interval
    system = BandedLeastSquares(count, 2)
    system.penalise_values(np.arange(count), 0, keys**-4)
    system.penalise_differences(1, 0, 2 * keys**-2)
    system.penalise_differences(2, 0, 1)
    return system


def _foot_shifts(sole: SoleTrack, free_ends: tuple[bool, bool]) -> Floats:
    """Return the (keys, 3) shifts that plant one foot and lift its swings clear of the ground."""
    motion = sole.motion
    size = sole.motion.size
    falls = _footfalls(sole)
    systems = [_decaying_system(motion) for _ in range(3)]
    floor = np.full(len(sole.height), -np.inf)
    is_scuffed = _scuffs(sole)
    for first, last in falls:
        keys = np.arange(first, last + 1)
        wanted = np.zeros((last - first + 1, 3))
        is_firm = sole.height[keys] < sole.level[keys] + 0.5 * CONTACT_HEIGHT * size
        if _footfall_error(sole, first, last):
            wanted[1:, :2] = -sole.slips[first:last].cumsum(axis=0)
            if last == motion.last and not free_ends[1]:
                wanted -= wanted[-1]
            elif first:
                wanted -= (wanted.min(axis=0) + wanted.max(axis=0)) / 2
            wanted[:, 2] = floor[keys] = -np.nan_to_num(sole.height[keys], posinf=0)
        for axis, system in enumerate(systems):
            system.penalise_values(keys, wanted[:, axis], PLANTED_WEIGHT * (is_firm | (axis < 2)))
    for lifts, lands in _swings(sole):
        keys = np.arange(max(lifts + 1, 0), min(lands, len(floor)))
        if is_scuffed[keys].any() or np.isfinite(floor.take([lifts, lands], mode="clip")).any():
            rise = np.minimum(np.minimum(keys - lifts, lands - keys) / motion.keys_in(RISE_TIME), 1) ** 2
            lift = SWING_CLEARANCE * size * rise - sole.height[keys]
            floor[keys] = lift if is_scuffed[keys].any() else np.minimum(lift, -sole.level[keys])
    floor = np.minimum(floor, LARGEST_SHIFT * size)
    return np.column_stack([systems[0].solve(), systems[1].solve(), systems[2].solve_above(floor)])


def _with_shifted_feet(motion: MotionInScene, shifts: list[Floats], free_ends: tuple[bool, bool]) -> Floats:
    """Return the frames with each foot moved by its (keys, 3) shifts, and the pelvis following."""
    given = motion.frames
    keys = np.arange(len(motion.frames))
    fading = motion.keys_in(FADE_TIME)
    fade = np.maximum(minimum_jerk(keys / fading), free_ends[0])
    fade = (fade * np.maximum(minimum_jerk(keys[::-1] / fading), free_ends[1]))[:, None]
    shifts = [_without_negligible(shift * fade, motion.size) for shift in shifts]
    pelvis = fade * gaussian_filter1d(np.mean(shifts, axis=0), motion.keys_in(PELVIS_SMOOTHING), axis=0, truncate=2.5)
    dip = np.full(len(keys), -np.inf)
    for foot, shift in zip(FEET, shifts, strict=True):
        leg = given[:, whole_leg(foot)]
        line = leg[:, 0, :, 3] - leg[:, 2, :, 3]
        longest = np.maximum(length(line), STRAIGHTEST_LEG * full_length(leg))
        line = line + pelvis - shift
        dip = np.maximum(dip, line[:, 2] - np.sqrt(np.maximum(longest**2 - length(line[:, :2]) ** 2, 0)))
    pelvis[:, 2] -= fade[:, 0] * _decaying_system(motion).solve_above(np.minimum(dip, LARGEST_SHIFT * motion.size))
    pelvis = _without_negligible(pelvis, motion.size)
    frames = given.copy()
    frames[..., 3] += pelvis[:, None]
    for foot, shift in zip(FEET, shifts, strict=True):
        moved = np.flatnonzero(shift.any(axis=1) | pelvis.any(axis=1))
        wanted = given[:, foot].copy()
        wanted[..., 3] += shift
        rows = moved[:, None], whole_leg(foot)
        frames[rows] = put_foot(frames[rows], wanted[moved]) if len(moved) else frames[rows]
    return _with_hands_kept(motion, frames, pelvis)


def _without_negligible(shifts: Floats, size: float) -> Floats:
    """Return (keys, 3) shifts with the tiny ones set to zero."""
    return shifts * (length(shifts) > NEGLIGIBLE_SHIFT * size)[:, None]


def _with_hands_kept(motion: MotionInScene, frames: Floats, pelvis: Floats) -> Floats:
    """Return the frames with each pinned hand put back where it was before the pelvis' (keys, 3) shift."""
    skeleton = motion.body.skeleton
    for side in SIDES:
        joint = skeleton.index[f"hand.{side}"]
        is_free = np.ones(len(frames), bool)
        for pin in (pin for pin in motion.contacts if pin.joint == joint):
            is_free[max(pin.first, 0) : max(pin.last + 1, 0)] = False
        if not is_free.all():
            back = pelvis * minimum_jerk(1 - distance_transform_edt(is_free) / motion.keys_in(FADE_TIME))[:, None]
            if len(keys := np.flatnonzero(back.any(axis=1))):
                hands = frames[keys, joint]
                hands[..., 3] -= back[keys]
                frames[keys] = put_hand(skeleton, frames[keys], side, hands)
    return frames
