"""Plant a clip's feet on the ground (after Kovar, Schreiner and Gleicher, 2002).

Each footfall gets the shift that undoes its slide. The shifts are joined smoothly through the air, the pelvis follows
their mean, and it sinks as far as keeps both knees from straightening further than they did.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from ..arrays import Bools, Floats
from ..body.arm_ik import put_hand
from ..body.leg_ik import full_length, put_foot
from ..body.roles import SIDES
from ..body.stance import FEET, whole_leg
from ..geometry.rotations import length
from ..motion.banded import BandedLeastSquares
from ..motion.timing import minimum_jerk
from ..progress import Progress
from .footfalls import TOUCHING, SoleTrack
from .motion_in_scene import MotionInScene, runs

# Metres in an adult.
SLIDE, OFF_THE_GROUND = 0.005, 0.006  # that a footfall may have, and be left alone
FURTHEST = 0.25  # that a foot is moved
CLEARANCE, NOTHING = 0.016, 2e-4

FIRM = 3e3  # the weight of a planted foot, against its acceleration from key to key
SWING, SETTLING, FOLLOWING, FADING = 1.5, 0.1, 0.3, 0.3  # seconds in an adult: the longest step, and some time scales
RISING = 0.07  # seconds in an adult in which a foot that leaves the ground gains its clearance
STRAIGHT = 0.985  # of a leg's length. Beyond it the knee's angle races, which is the pop
PASSES, WORTHWHILE = 3, 0.7  # a pass is kept if it leaves no more than that share of the error


def lock_feet(clip: MotionInScene, free_ends: tuple[bool, bool], progress: Progress) -> Floats:
    """The clip's frames, the very same wherever the feet were right. An end that is not free stays as it is."""
    soles = [SoleTrack.of(clip, foot) for foot in FEET]
    for _ in range(PASSES if clip.last > 3 else 0):
        progress.tick()
        if not (error := _error(soles)):
            break
        trial = replace(clip, frames=_planted(clip, [_shifts(sole, free_ends) for sole in soles], free_ends))
        tried = [SoleTrack.of(trial, foot) for foot in FEET]
        if _error(tried) > WORTHWHILE * error:
            break
        clip, soles = trial, tried
    return clip.frames


def _footfalls(sole: SoleTrack) -> list[tuple[int, int]]:
    return [(first, last) for first, last in runs(sole.is_down & sole.is_slow, 2) if last > first]


def _steps(sole: SoleTrack) -> list[tuple[int, int]]:
    """The keys of lifting and of landing, which for a step that is under way at an end lie beyond that."""
    falls, beyond = _footfalls(sole), sole.clip.keys_in(RISING) + 1
    falls = [(0, -beyond), *falls, (sole.clip.last + beyond, 0)] if falls else []
    return [(lifts, lands) for (_, lifts), (lands, _) in pairwise(falls)]


def _fault(sole: SoleTrack, first: int, last: int) -> float:
    """How wrong a footfall is that can be put right, or 0."""
    size, slide, level = sole.clip.size, sole.slide(first, last), abs(sole.level[(first + last) // 2])
    is_meant = any(pin.joint == sole.foot and pin.first <= last and pin.last >= first for pin in sole.clip.pins)
    if is_meant or length(np.ptp(sole.slips[first:last].cumsum(axis=0), axis=0)) > 2 * FURTHEST * size:
        return 0.0
    return float(slide * (slide > SLIDE * size) + level * (level > OFF_THE_GROUND * size))


def _scuffs(sole: SoleTrack) -> Bools:
    """The keys of steps on which it scrapes along the ground."""
    found = np.zeros(len(sole.height), bool)
    for lifts, lands in _steps(sole):
        if lands - lifts < sole.clip.keys_in(SWING):
            found[max(lifts + 2, 0) : max(lands - 1, 0)] = True
    return found & sole.is_down


def _error(soles: list[SoleTrack]) -> float:
    total = sum(_fault(sole, *fall) for sole in soles for fall in _footfalls(sole))
    return total + sum(sole.slide(*run) for sole in soles for run in runs(_scuffs(sole)))


def _smooth(clip: MotionInScene) -> BandedLeastSquares:
    """A shift that dies away by itself."""
    count, keys = len(clip.frames), SETTLING * clip.size**0.5 / clip.interval
    system = BandedLeastSquares(count, 2)
    system.pull(np.arange(count), 0, keys**-4)
    system.differences(1, 0, 2 * keys**-2)
    system.differences(2, 0, 1)
    return system


def _shifts(sole: SoleTrack, free_ends: tuple[bool, bool]) -> Floats:
    """(keys, 3) for one foot."""
    clip, size, falls = sole.clip, sole.clip.size, _footfalls(sole)
    systems, floor = [_smooth(clip) for _ in range(3)], np.full(len(sole.height), -np.inf)
    is_scuffed = _scuffs(sole)
    for first, last in falls:
        keys, wanted = np.arange(first, last + 1), np.zeros((last - first + 1, 3))
        is_firm = sole.height[keys] < sole.level[keys] + 0.5 * TOUCHING * size
        if _fault(sole, first, last):
            wanted[1:, :2] = -sole.slips[first:last].cumsum(axis=0)
            if last == clip.last and not free_ends[1]:
                wanted -= wanted[-1]
            elif first:
                wanted -= (wanted.min(axis=0) + wanted.max(axis=0)) / 2
            wanted[:, 2] = floor[keys] = -np.nan_to_num(sole.height[keys], posinf=0)
        for axis, system in enumerate(systems):
            system.pull(keys, wanted[:, axis], FIRM * (is_firm | (axis < 2)))
    for lifts, lands in _steps(sole):
        keys = np.arange(max(lifts + 1, 0), min(lands, len(floor)))
        if is_scuffed[keys].any() or np.isfinite(floor.take([lifts, lands], mode="clip")).any():
            rise = np.minimum(np.minimum(keys - lifts, lands - keys) / clip.keys_in(RISING), 1) ** 2
            lift = CLEARANCE * size * rise - sole.height[keys]
            floor[keys] = lift if is_scuffed[keys].any() else np.minimum(lift, -sole.level[keys])
    floor = np.minimum(floor, FURTHEST * size)
    return np.column_stack([systems[0].solve(), systems[1].solve(), systems[2].solve_above(floor)])


def _planted(clip: MotionInScene, shifts: list[Floats], free_ends: tuple[bool, bool]) -> Floats:
    given, keys, fading = clip.frames, np.arange(len(clip.frames)), clip.keys_in(FADING)
    fade = np.maximum(minimum_jerk(keys / fading), free_ends[0])
    fade = (fade * np.maximum(minimum_jerk(keys[::-1] / fading), free_ends[1]))[:, None]
    shifts = [_snapped(shift * fade, clip.size) for shift in shifts]
    pelvis = fade * gaussian_filter1d(np.mean(shifts, axis=0), clip.keys_in(FOLLOWING), axis=0, truncate=2.5)
    dip = np.full(len(keys), -np.inf)
    for foot, shift in zip(FEET, shifts, strict=True):
        leg = given[:, whole_leg(foot)]
        line = leg[:, 0, :, 3] - leg[:, 2, :, 3]
        longest, line = np.maximum(length(line), STRAIGHT * full_length(leg)), line + pelvis - shift
        dip = np.maximum(dip, line[:, 2] - np.sqrt(np.maximum(longest**2 - length(line[:, :2]) ** 2, 0)))
    pelvis[:, 2] -= fade[:, 0] * _smooth(clip).solve_above(np.minimum(dip, FURTHEST * clip.size))
    pelvis, frames = _snapped(pelvis, clip.size), given.copy()
    frames[..., 3] += pelvis[:, None]
    for foot, shift in zip(FEET, shifts, strict=True):
        moved, wanted = np.flatnonzero(shift.any(axis=1) | pelvis.any(axis=1)), given[:, foot].copy()
        wanted[..., 3] += shift
        rows = moved[:, None], whole_leg(foot)
        frames[rows] = put_foot(frames[rows], wanted[moved]) if len(moved) else frames[rows]
    return _with_hands_kept(clip, frames, pelvis)


def _snapped(shifts: Floats, size: float) -> Floats:
    return shifts * (length(shifts) > NOTHING * size)[:, None]


def _with_hands_kept(clip: MotionInScene, frames: Floats, pelvis: Floats) -> Floats:
    """Those that are pinned do not go along with the pelvis."""
    skeleton = clip.body.skeleton
    for side in SIDES:
        joint, is_free = skeleton.index[f"hand.{side}"], np.ones(len(frames), bool)
        for pin in (pin for pin in clip.pins if pin.joint == joint):
            is_free[max(pin.first, 0) : max(pin.last + 1, 0)] = False
        if not is_free.all():
            back = pelvis * minimum_jerk(1 - distance_transform_edt(is_free) / clip.keys_in(FADING))[:, None]
            if len(keys := np.flatnonzero(back.any(axis=1))):
                hands = frames[keys, joint]
                hands[..., 3] -= back[keys]
                frames[keys] = put_hand(skeleton, frames[keys], side, hands)
    return frames
