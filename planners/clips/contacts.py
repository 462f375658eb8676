"""Find when a clip's feet are on the ground, and from that its floor, its travel and its frame rate."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, runs
from ..body.kinematics import UPPER_BODY
from ..body.stance import FEET
from ..geometry import rotations
from ..geometry.rotations import length
from ..locomotion.walker import BodyMeasures
from ..repeatable import arctan2, log
from .retargeted_clip import RetargetedClip

# Points along a sole, in metres in an adult from the ankle, which serve for any actor (tuned).
SOLE_POINTS = np.array([(0, back, -0.075) for back in (0.05, 0.0, -0.07, -0.13, -0.18)])
STANDING_SPEED = 0.2  # m/s in an adult under which a point of a sole stands (tuned)
STANDING_SPEED_SHARE = 0.15  # share of the pelvis' speed that is added to that (tuned)
SHORTEST_CONTACT = 0.06  # seconds; a briefer contact is dropped (tuned)
LONGEST_FLICKER = 0.07  # seconds; a briefer gap in a contact is filled (tuned)
TWITCH_DISTANCE = 0.035  # metres in an adult; a foot of which some point moves less has not been lifted (tuned)
CONTACT_HEIGHT = 0.025  # metres in an adult; a foot this near to the floor may be on it (tuned)
RAISED_HEIGHT = 0.07  # metres in an adult; a foot this far above the floor is not on it (tuned)
FLOOR_DRIFT = 0.035  # metres for each metre by which a studio's floor may seem to rise (tuned)
SLOWEST_TREADMILL = 0.25  # m/s in an adult at which the ground must pass for a clip to run in place (tuned)
RUNNING_SPEED = 1.9  # m/s in an adult from which both feet may be in the air (tuned)
USUAL_SWING_TIME = 0.42  # seconds that a foot is in the air in a step (tuned)
SLOW_MOTION_SWING_TIME = 0.8  # seconds of a swing from which a clip is taken to play too slowly (tuned)
CAPTURE_RATES = np.array([48, 50, 60, 90, 100, 120, 240])  # frames a second, among which the true rate is guessed


@dataclass(frozen=True, eq=False)
class GroundedClip:
    """A retargeted clip that has its foot contacts and stands on Z = 0, with what was found out on the way."""

    clip: RetargetedClip
    is_level: bool  # all its footfalls are on one floor
    was_in_place: bool  # it ran on the spot, and has been given its travel
    rate: int | None  # frames a second, if that had to be guessed


def ground_clip(clip: RetargetedClip, ankles: Floats, build: BodyMeasures, is_rate_known: bool) -> GroundedClip:
    """Return a clip with its foot contacts found, its floor at Z = 0, and travel added if it ran in place.

    `ankles` are the actor's own (keys, 2, 3) positions, scaled to the character. Those stand still, whereas the
    character's slide until they are planted.
    """
    legs = replace(clip, turns=clip.turns[:, :UPPER_BODY]).frames(build.body.skeleton)
    axes = np.stack([legs[:, joint, :, :3] @ foot.splay.T for joint, foot in zip(FEET, build.feet, strict=True)], 1)
    points = ankles[:, :, None] + build.step_scale * SOLE_POINTS @ rotations.transposed(axes)
    rate = None if is_rate_known else _guessed_rate(ankles, axes, build, clip.interval)
    interval = 1 / rate if rate else clip.interval
    belt = _treadmill_velocity(points, clip.places, build, interval)
    travel = np.outer(np.arange(len(clip)) * interval, belt)
    places = clip.places - travel
    points = points - travel[:, None, None]
    speeds = gaussian_filter1d(length(np.diff(places[:, :2], axis=0)), 0.1 / interval, mode="nearest") / interval
    slips = length(np.diff(points, axis=0)).min(axis=2) / interval
    is_slow = slips < (STANDING_SPEED * build.step_scale**0.5 + STANDING_SPEED_SHARE * speeds)[:, None]
    stands = _without_flickers(np.vstack([is_slow, [0, 0]]) + np.vstack([[0, 0], is_slow]) > 0, interval)
    heights = _sole_heights(build, legs, axes)
    stands = _without_raised(_without_twitches(stands, points, build.size), heights, build.size)
    floor, is_level = _floor_heights(stands, heights, places, build.size, interval)
    if is_level:  # a short foot leaves the ground before the actor's does, or its knee would have to wait for it
        is_high = heights - floor[:, None] > CONTACT_HEIGHT * build.size
        stands &= ~(
            is_high & (stands & ~is_high)[:, ::-1] & _is_at_an_end(stands, round(LONGEST_FLICKER * 2 / interval))
        )
    # Nobody who walks has both feet in the air, whatever the markers say.
    is_walking = np.append(speeds, speeds[-1]) < RUNNING_SPEED * build.step_scale**0.5
    lacking = np.flatnonzero(
        ~stands.any(axis=1) & is_walking & (heights.min(axis=1) - floor < CONTACT_HEIGHT * build.size)
    )
    is_raised = heights[lacking] - floor[lacking, None] > RAISED_HEIGHT * build.size
    stands[lacking, np.where(is_raised, np.inf, slips[np.minimum(lacking, len(slips) - 1)]).argmin(axis=1)] = True
    places[:, 2] -= floor
    return GroundedClip(
        RetargetedClip(clip.turns, places, _without_flickers(stands, interval) * 1.0, interval),
        is_level,
        bool(belt.any()),
        rate,
    )


def _sole_heights(build: BodyMeasures, legs: Floats, axes: Floats) -> Floats:
    """Return the (keys, 2) heights of the character's soles, if the toes bend as they would on the ground."""
    pitches = arctan2(axes[..., 2, 1], axes[..., 2, 2])
    return legs[:, FEET, 2, 3] - np.column_stack([f.ankle_at(pitches[:, i])[:, 2] for i, f in enumerate(build.feet)])


def _guessed_rate(ankles: Floats, axes: Floats, build: BodyMeasures, interval: float) -> int | None:
    """Return the true frame rate of a capture whose steps are too slow, or None if they are not.

    That happens when a fast capture was imported with one key on each frame of a slower scene.
    """
    ahead = -axes[..., 1].mean(axis=1) * (1, 1, 0)
    lead = ((ankles[:, 0] - ankles[:, 1]) * rotations.unit(ahead)).sum(axis=1)
    keys = []
    for first, last in (run for sign in (1, -1) for run in runs(np.gradient(sign * lead) > 0)):
        if abs(lead[last] - lead[first]) > 0.7 * build.leg and first > 0 and last < len(lead) - 1:
            keys.append(last - first)
    step = float(np.median(keys)) if keys else 0.0
    if 0.8 * step * interval < SLOW_MOTION_SWING_TIME:
        return None
    return int(CAPTURE_RATES[np.abs(log(0.8 * step / CAPTURE_RATES / USUAL_SWING_TIME)).argmin()])


def _treadmill_velocity(points: Floats, places: Floats, build: BodyMeasures, interval: float) -> Floats:
    """Return the velocity at which the ground passes under a cycle that runs in place, or zero."""
    heights = points[1:, :, :, 2].reshape(len(points) - 1, -1)
    velocities = np.diff(points, axis=0).reshape(*heights.shape, 3)[np.arange(len(heights)), heights.argmin(axis=1)]
    lowest = heights.min(axis=1)
    belt = (
        np.median(velocities[lowest < np.quantile(lowest, 0.15) + CONTACT_HEIGHT * build.size], axis=0)
        * (1, 1, 0)
        / interval
    )
    own = length(np.ptp(places[:, :2], axis=0)) / (len(heights) * interval)
    return belt * (length(belt) > max(SLOWEST_TREADMILL * build.step_scale**0.5, 2 * own))


def _without_flickers(stands: Bools, interval: float) -> Bools:
    """Return (keys, 2) contacts with brief gaps filled, and brief contacts dropped."""
    found = np.zeros_like(stands)
    for side in range(2):
        for first, last in runs(stands[:, side], round(LONGEST_FLICKER / interval)):
            is_cut_short = first == 0 or last == len(stands) - 1
            found[first : last + 1, side] = is_cut_short or (last - first + 1) * interval > SHORTEST_CONTACT
    return found


def _is_at_an_end(stands: Bools, keys: int) -> Bools:
    """Tell for each key and foot whether the foot is off the ground at any time within `keys` keys."""
    return ~minimum_filter1d(stands, 1 + 2 * keys, axis=0, mode="nearest")


def _without_twitches(stands: Bools, points: Floats, size: float) -> Bools:
    """Return the contacts with every gap filled in which some part of the foot stays where it is."""
    stands = stands.copy()
    for side in range(2):
        for first, last in runs(~stands[:, side]):
            if first > 0 and last < len(stands) - 1:
                moves = length(points[first : last + 2, side] - points[first - 1, side]).max(axis=0)
                stands[first : last + 1, side] = moves.min() < TWITCH_DISTANCE * size
    return stands


def _without_raised(stands: Bools, heights: Floats, size: float) -> Bools:
    """Return the contacts without those of a still foot that is only held up, while the other stands lower down."""
    stands = stands.copy()
    for side in range(2):
        for first, last in runs(stands[:, side]):
            own = slice(first, last + 1)
            if (
                stands[own, 1 - side].all()
                and (heights[own, side] - heights[own, 1 - side]).min() > RAISED_HEIGHT * size
            ):
                stands[own, side] = False
    return stands


def _floor_heights(stands: Bools, heights: Floats, places: Floats, size: float, interval: float) -> tuple[Floats, bool]:
    """Return the floor's height on each key, and whether the clip is level.

    If not, the floor is the first footfall's.
    """
    keys = np.arange(len(stands))
    levels = np.where(stands, heights, np.inf).min(axis=1)
    if not (known := np.isfinite(levels)).any():
        return np.full(len(keys), heights.min()), False
    floor = gaussian_filter1d(np.interp(keys, keys[known], levels[known]), 0.4 / interval, mode="reflect")
    if np.ptp(floor) < RAISED_HEIGHT * size + FLOOR_DRIFT * length(np.ptp(places[:, :2], axis=0)):
        return floor, True
    return np.full(len(keys), np.median(levels[known][: round(0.3 / interval) + 1])), False
