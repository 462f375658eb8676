"""Find when a clip's feet are on the ground, and from that its floor, its travel and its rate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats
from ..body.kinematics import UPPER_BODY
from ..body.stance import FEET
from ..editing.motion_in_scene import runs
from ..geometry import rotations
from ..geometry.rotations import length
from ..locomotion.walker import BodyMeasures
from ..repeatable import arctan2, log
from .retargeted_clip import RetargetedClip

# In an adult's metres and seconds.
SOLE = np.array([(0, back, -0.075) for back in (0.05, 0.0, -0.07, -0.13, -0.18)])  # from the ankle, for any actor
STILL, STILL_SHARE = 0.2, 0.15  # m/s under which a point stands, and the share of the pelvis' speed that is added
BRIEFEST, FLICKER, TWITCH = 0.06, 0.07, 0.035
LOW, RAISED = 0.025, 0.07  # a foot that is this near to the floor may be on it, and one this far above is not
DRIFT = 0.035  # metres for each metre, by which a studio's floor may seem to rise
TREADMILL, RUNNING = 0.25, 1.9  # m/s
SWING, SLOW_MOTION = 0.42, 0.8  # a foot's usual time in the air, and that from which it plays too slowly
RATES = np.array([48, 50, 60, 90, 100, 120, 240])


@dataclass(frozen=True, eq=False)
class GroundedClip:
    reel: RetargetedClip
    is_level: bool
    was_in_place: bool
    rate: int | None  # frames a second, where that had to be guessed


def ground(reel: RetargetedClip, ankles: Floats, build: BodyMeasures, is_rate_known: bool) -> GroundedClip:
    """`ankles` are the actor's own, scaled. Theirs stand still, where the character's will slide until planted."""
    legs = replace(reel, turns=reel.turns[:, :UPPER_BODY]).frames(build.body.skeleton)
    axes = np.stack([legs[:, joint, :, :3] @ foot.splay.T for joint, foot in zip(FEET, build.feet, strict=True)], 1)
    points = ankles[:, :, None] + build.scale * SOLE @ rotations.transposed(axes)
    rate = None if is_rate_known else _true_rate(ankles, axes, build, reel.interval)
    interval = 1 / rate if rate else reel.interval
    belt = _belt(points, reel.places, build, interval)
    travel = np.outer(np.arange(len(reel)) * interval, belt)
    places, points = reel.places - travel, points - travel[:, None, None]
    speeds = gaussian_filter1d(length(np.diff(places[:, :2], axis=0)), 0.1 / interval, mode="nearest") / interval
    slips = length(np.diff(points, axis=0)).min(axis=2) / interval
    is_slow = slips < (STILL * build.scale**0.5 + STILL_SHARE * speeds)[:, None]
    stands = _tidied(np.vstack([is_slow, [0, 0]]) + np.vstack([[0, 0], is_slow]) > 0, interval)
    heights = _heights(build, legs, axes)
    stands = _without_raised(_without_twitches(stands, points, build.size), heights, build.size)
    floor, is_level = _floor(stands, heights, places, build.size, interval)
    if is_level:  # a short foot leaves the ground before the actor's does, or its knee would have to wait for it
        is_high = heights - floor[:, None] > LOW * build.size
        stands &= ~(is_high & (stands & ~is_high)[:, ::-1] & _is_at_an_end(stands, round(FLICKER * 2 / interval)))
    # Nobody who walks has both feet in the air, whatever the markers say.
    is_walking = np.append(speeds, speeds[-1]) < RUNNING * build.scale**0.5
    lacking = np.flatnonzero(~stands.any(axis=1) & is_walking & (heights.min(axis=1) - floor < LOW * build.size))
    is_raised = heights[lacking] - floor[lacking, None] > RAISED * build.size
    stands[lacking, np.where(is_raised, np.inf, slips[np.minimum(lacking, len(slips) - 1)]).argmin(axis=1)] = True
    places[:, 2] -= floor
    return GroundedClip(
        RetargetedClip(reel.turns, places, _tidied(stands, interval) * 1.0, interval), is_level, bool(belt.any()), rate
    )


def _heights(build: BodyMeasures, legs: Floats, axes: Floats) -> Floats:
    """(keys, 2), of the character's soles if their toes bend as they would on the ground."""
    pitches = arctan2(axes[..., 2, 1], axes[..., 2, 2])
    return legs[:, FEET, 2, 3] - np.column_stack([f.ankle_at(pitches[:, i])[:, 2] for i, f in enumerate(build.feet)])


def _true_rate(ankles: Floats, axes: Floats, build: BodyMeasures, interval: float) -> int | None:
    """Of a capture that has a key on each frame of a slower scene, as told by the time that its steps take."""
    ahead = -axes[..., 1].mean(axis=1) * (1, 1, 0)
    lead, keys = ((ankles[:, 0] - ankles[:, 1]) * rotations.unit(ahead)).sum(axis=1), []
    for first, last in (run for sign in (1, -1) for run in runs(np.gradient(sign * lead) > 0)):
        if abs(lead[last] - lead[first]) > 0.7 * build.leg and first > 0 and last < len(lead) - 1:
            keys.append(last - first)
    step = float(np.median(keys)) if keys else 0.0
    if 0.8 * step * interval < SLOW_MOTION:
        return None
    return int(RATES[np.abs(log(0.8 * step / RATES / SWING)).argmin()])


def _belt(points: Floats, places: Floats, build: BodyMeasures, interval: float) -> Floats:
    """The velocity at which the ground goes by under a cycle that runs in place, or none."""
    heights = points[1:, :, :, 2].reshape(len(points) - 1, -1)
    velocities = np.diff(points, axis=0).reshape(*heights.shape, 3)[np.arange(len(heights)), heights.argmin(axis=1)]
    lowest = heights.min(axis=1)
    belt = np.median(velocities[lowest < np.quantile(lowest, 0.15) + LOW * build.size], axis=0) * (1, 1, 0) / interval
    own = length(np.ptp(places[:, :2], axis=0)) / (len(heights) * interval)
    return belt * (length(belt) > max(TREADMILL * build.scale**0.5, 2 * own))


def _tidied(stands: Bools, interval: float) -> Bools:
    """Without flickers."""
    found = np.zeros_like(stands)
    for side in range(2):
        for first, last in runs(stands[:, side], round(FLICKER / interval)):
            is_cut_short = first == 0 or last == len(stands) - 1
            found[first : last + 1, side] = is_cut_short or (last - first + 1) * interval > BRIEFEST
    return found


def _is_at_an_end(stands: Bools, keys: int) -> Bools:
    return ~minimum_filter1d(stands, 1 + 2 * keys, axis=0, mode="nearest")


def _without_twitches(stands: Bools, points: Floats, size: float) -> Bools:
    """A foot of which some part stays where it is has not been lifted."""
    stands = stands.copy()
    for side in range(2):
        for first, last in runs(~stands[:, side]):
            if first > 0 and last < len(stands) - 1:
                moves = length(points[first : last + 2, side] - points[first - 1, side]).max(axis=0)
                stands[first : last + 1, side] = moves.min() < TWITCH * size
    return stands


def _without_raised(stands: Bools, heights: Floats, size: float) -> Bools:
    """A foot that is still while the other bears it from lower down is only held up."""
    stands = stands.copy()
    for side in range(2):
        for first, last in runs(stands[:, side]):
            own = slice(first, last + 1)
            if stands[own, 1 - side].all() and (heights[own, side] - heights[own, 1 - side]).min() > RAISED * size:
                stands[own, side] = False
    return stands


def _floor(stands: Bools, heights: Floats, places: Floats, size: float, interval: float) -> tuple[Floats, bool]:
    """Its height on each key, and whether all footfalls are on it. If they are not, it is that of the first."""
    keys, levels = np.arange(len(stands)), np.where(stands, heights, np.inf).min(axis=1)
    if not (known := np.isfinite(levels)).any():
        return np.full(len(keys), heights.min()), False
    floor = gaussian_filter1d(np.interp(keys, keys[known], levels[known]), 0.4 / interval, mode="reflect")
    if np.ptp(floor) < RAISED * size + DRIFT * length(np.ptp(places[:, :2], axis=0)):
        return floor, True
    return np.full(len(keys), np.median(levels[known][: round(0.3 / interval) + 1])), False
