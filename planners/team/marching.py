"""Time the load's path, and give each carrier the footprints that keep it at its post."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..geometry.yaws import ahead_of, left_of
from ..locomotion.footprints import LEAD_TIME
from ..locomotion.given_footprints import GivenFootprints
from ..locomotion.walker import SIDE_SIGNS, Walker
from .reduced_system import ReducedSystem

FORWARD_SPEED = 0.95  # m/s in an adult at which a carrier walks forward or backward (tuned)
SIDEWAYS_SPEED = 0.48  # m/s in an adult at which a carrier side-steps (tuned)
TURNING_SPEED = 0.7  # radians a second in an adult (tuned)
STEP_TIME = 0.48  # seconds in an adult from one footfall to the next (tuned)
EASING_TIME = 0.35  # seconds in an adult over which the start and the stop are smoothed (tuned)
STEP_LAG = 0.12  # steps by which a carrier is ahead of the team or behind it at most (tuned)
FOOT_LEAD = 0.45  # steps by which a foot lands ahead of its carrier (tuned)


def timed_poses(system: ReducedSystem, poses: Floats, tempos: Floats, pace: float, interval: float) -> Floats:
    """Return the reduced system's (keys, 3) poses along a path, timed for its slowest carrier.

    The motion eases in, which leaves time for the first step, and eases out. `tempos` has each carrier's
    `Walker.tempo`.
    """
    carriers = system.poses_of_carriers(poses)
    steps = np.diff(carriers, axis=0)
    yaws = carriers[1:, :, 2]
    onward, aside = ((steps[..., :2] * way(yaws)[..., :2]).sum(axis=-1) for way in (ahead_of, left_of))
    seconds = np.maximum(
        np.hypot(onward / FORWARD_SPEED, aside / SIDEWAYS_SPEED) / tempos,
        np.abs(steps[..., 2]) / TURNING_SPEED * tempos,
    )
    seconds = gaussian_filter1d(maximum_filter1d(seconds.max(axis=1) / pace, 9), 5, mode="nearest")
    arrivals = np.append(0, (seconds + 1e-9).cumsum())
    easing = EASING_TIME * float(tempos.max())
    times = np.arange(-2.3 * easing, arrivals[-1] + 2.3 * easing, interval)
    clock = gaussian_filter1d(np.clip(times, 0, arrivals[-1]), easing / interval, mode="nearest", truncate=2.2)
    clock = (clock - clock[0]) / (clock[-1] - clock[0]) * arrivals[-1]
    return np.column_stack([np.interp(clock, arrivals, column) for column in poses.T])


def marching_footprints(
    walker: Walker, carrier_poses: Floats, level: float, eagerness: float, interval: float
) -> GivenFootprints:
    """Return the footprints for a carrier that follows (keys, 3) poses, and ends with its feet side by side.

    A side-step cannot cross the legs, so the feet are set wider by as much as the carrier goes sideways in a step.
    `eagerness` is that of `Carrier`.
    """
    keys = np.arange(len(carrier_poses))
    lead = LEAD_TIME * walker.time_scale / interval
    count = max(round((len(keys) - lead) * interval / (STEP_TIME * walker.time_scale)), 2)
    step = (len(keys) - lead) / count
    lands = lead + step * (np.arange(1, count + 1) - STEP_LAG * eagerness * np.linspace(1, 0.5, count))

    def at(moments: Floats) -> Floats:
        return np.column_stack([np.interp(moments, keys, column) for column in carrier_poses.T])

    moments = np.where(np.arange(count) < count - 2, lands + FOOT_LEAD * step, len(keys))
    own = at(moments)
    strides = np.diff(at(np.append(0, moments)), axis=0)
    aside = (strides[:, :2] * left_of(own[:, 2])[:, :2]).sum(axis=1)
    sides = (np.arange(count) + (aside[:3].sum() < 0)) % 2
    # The trailing foot stays back by that much, and the leading foot goes just where it belongs.
    widths = walker.measures.ankle_offsets[1] + np.where(SIDE_SIGNS[sides] * aside < 0, np.abs(aside), 0) / 2
    widths += np.where(SIDE_SIGNS[sides] * aside > 0, np.abs(np.append(aside[1:], 0)), 0) / 2
    widths[-2:] = np.maximum(walker.measures.ankle_offsets[1], widths[-2:] * (1, 0))
    centres = np.column_stack([own[:, :2], np.full(count, level)])
    points = centres + (SIDE_SIGNS[sides] * widths)[:, None] * left_of(own[:, 2])
    return GivenFootprints(
        sides, points, own[:, 2] + SIDE_SIGNS[sides] * walker.toe_out, np.rint(lands), np.full(count, np.nan)
    )
