"""Lay idle motion over given poses, wherever they stand still. This is how the people of a crowd wait.

It has the glances, the breath and the shifts of the weight of `idle`. It knows nothing of the scenery, so it is
smaller, and has no steps and no gestures. The caller checks the result.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, runs
from ..body.coordinates import INDEX, indices
from ..body.hanging_arms import with_hands_off_thighs
from ..body.kinematics import THIGHS
from ..body.leg_ik import put_foot
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..body.stance import FEET, whole_leg
from ..geometry import rotations
from ..geometry.rotations import length
from .idle_gaze import draw_glances
from .idle_legs import HOLD_TIME, OFF_CENTRE, SHIFT_TIMES, SHOULDER_TILTS
from .idle_signals import BREATH, DRIFT, SWAY, IdleClock, Mood

GLANCING_SPEEDS = (0.1, 0.5)  # m/s in an adult between which glances fade (tuned)
GLANCING_SHARES = (0.8, 0.15)  # of a full glance, at those speeds (tuned)
GLANCING_FADE = 0.5  # seconds in an adult over which that share is smoothed (tuned)
STANDING_SPEED = 0.06  # m/s in an adult below which the ankles and the pelvis are at rest (tuned)
FADE_TIME = 0.8  # seconds in an adult in which the shifts begin after a halt, and end before the next step (tuned)
SHIFT_SHARE = 0.75  # of a full shift of the weight (tuned)
HIP_TILTS = np.radians(3), np.radians(6)  # by which the free hip drops in a full shift (tuned)
ARM_SWING = np.radians([1.6, 1.1, 0.6, 0.15])  # the spectrum of a hanging arm's swing, as in `DRIFT` (tuned)


def with_idle_motion(frames: Floats, skeleton: Skeleton, interval: float, rng: np.random.Generator) -> Floats:
    """Return (keys, joints, 3, 4) poses with idle motion added. The first pose and the feet are unchanged."""
    if len(frames) < 2:
        return frames
    clock = IdleClock(np.arange(len(frames)) * interval / np.sqrt(skeleton.size), Mood(), rng)
    speeds = length(np.gradient(frames[..., 3][:, [0, *FEET]], clock.interval, axis=0)) / skeleton.size
    shares = np.interp(speeds[:, 0], GLANCING_SPEEDS, GLANCING_SHARES)
    shares = gaussian_filter1d(shares, GLANCING_FADE / clock.interval, mode="nearest") * clock.rise(0, FADE_TIME)
    offsets = shares[:, None] * (draw_glances(clock) + np.outer(clock.breath(), BREATH))
    standing = np.zeros(len(frames))
    for first, last in runs(speeds.max(axis=1) < STANDING_SPEED):
        start, end = clock.times[first], clock.times[last] + FADE_TIME * (last == len(frames) - 1)
        standing += clock.spell(start, end, FADE_TIME, FADE_TIME) * (end - start > 2 * FADE_TIME)
    given = frames
    frames = _with_weight_shifted(frames, skeleton, clock, standing) if standing.any() else frames.copy()
    for joint in skeleton.named("spine")[-1:]:
        _turn(frames, skeleton, joint, offsets[:, indices(("spine_lean", "spine_bend", "spine_turn"))])
    neck = [*skeleton.named("neck")[:1], skeleton.index["head"]]
    head = offsets[:, indices(("head_nod", "head_tilt", "head_turn"))]
    head[:, 2] += offsets[:, INDEX["hip_turn"]]
    for joint in neck:
        _turn(frames, skeleton, joint, head / len(neck))
    return with_hands_off_thighs(skeleton, frames, given)


def _with_weight_shifted(frames: Floats, skeleton: Skeleton, clock: IdleClock, standing: Floats) -> Floats:
    """Return poses that sway from leg to leg, on each key by its share of `standing`."""
    rng, count, keys = clock.rng, 2 + int(clock.duration / SHIFT_TIMES[0]), np.flatnonzero(standing)
    seconds = rng.uniform(*SHIFT_TIMES, count)
    starts = (seconds + rng.gamma(2, HOLD_TIME / 2, count)).cumsum()
    starts += rng.uniform(-1, 1) * HOLD_TIME - starts[1]
    signs = rng.choice([-1, 1]) * (1 - 2 * (np.arange(count) % 2))
    levels = np.column_stack(
        [signs * rng.uniform(low, high, count) for low, high in (OFF_CENTRE, HIP_TILTS, SHOULDER_TILTS)]
    )
    weights, hips, shoulders = (SHIFT_SHARE * standing[:, None] * clock.levels(starts, seconds, levels))[keys].T
    spectra = [
        np.multiply(SWAY["shift_back"], skeleton.size / 1000),
        np.radians(DRIFT["hip_turn"]),
        ARM_SWING,
        ARM_SWING,
    ]
    back, twist, *swings = (standing[:, None] * clock.noise(np.array(spectra)))[keys].T
    given, moved, zeros = frames[keys], frames[keys], np.zeros(len(keys))
    ankles = given[..., 3][:, FEET]
    moved[..., :2, 3] += (weights[:, None] * (ankles[:, 0] - ankles[:, 1]) + back[:, None] * given[:, 0, :, 1])[
        :, None, :2
    ]
    _turn(moved, skeleton, 0, np.column_stack([zeros, -hips, twist]))
    for joint in skeleton.named("spine")[:1]:
        _turn(moved, skeleton, joint, np.column_stack([zeros, hips + shoulders / 2, zeros]))
    for side, swing in zip(SIDES, swings, strict=True):
        angles = np.column_stack([swing, -shoulders / 2, zeros])
        _turn(moved, skeleton, skeleton.index[f"upper_arm.{side}"], angles, given[:, 0, :, :3])
    # The pelvis sinks until neither leg is longer than it was, which eases the free knee.
    before, after = (poses[..., 3][:, list(THIGHS)] - ankles for poses in (given, moved))
    heights = np.sqrt(np.maximum(length(before) ** 2 - length(after[..., :2]) ** 2, 0))
    moved[..., 2, 3] += (heights - after[..., 2]).min(axis=1)[:, None]
    for foot in FEET:
        moved[:, whole_leg(foot)] = put_foot(moved[:, whole_leg(foot)], given[:, foot])
    frames = frames.copy()
    frames[keys] = moved
    return frames


def _turn(frames: Floats, skeleton: Skeleton, joint: int, angles: Floats, axes: Floats | None = None) -> None:
    """Turn a joint and all that it carries, in place, by (keys, 3) rotation vectors in its own or in other axes."""
    frames[:] = skeleton.turned(
        frames, joint, rotations.rotate(frames[:, joint, :, :3] if axes is None else axes, angles)
    )
