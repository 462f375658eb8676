"""Time a load's course, and give each carrier the footprints that keep it at its post."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..geometry.yaws import ahead_of, left_of
from ..locomotion.footprints import LEAD
from ..locomotion.given_footprints import GivenFootprints
from ..locomotion.walker import SIGNS, Walker
from .reduced_system import ReducedSystem

# An adult's m/s and seconds.
ONWARD, SIDEWAYS, TURNING = 0.95, 0.48, 0.7  # the last is in radians
STEP_TIME, EASING = 0.48, 0.35
AHEAD = 0.45  # steps by which a foot lands ahead of its carrier


def timed(figure: ReducedSystem, places: Floats, tempos: Floats, pace: float, interval: float) -> Floats:
    """The load's place on each key, as fast as its slowest carrier goes. It waits for the first step at the start."""
    carriers = figure.carriers(places)
    steps, yaws = np.diff(carriers, axis=0), carriers[1:, :, 2]
    onward, aside = ((steps[..., :2] * way(yaws)[..., :2]).sum(axis=-1) for way in (ahead_of, left_of))
    seconds = np.maximum(np.hypot(onward / ONWARD, aside / SIDEWAYS) / tempos, np.abs(steps[..., 2]) / TURNING * tempos)
    seconds = gaussian_filter1d(maximum_filter1d(seconds.max(axis=1) / pace, 9), 5, mode="nearest")
    marks, easing = np.append(0, (seconds + 1e-9).cumsum()), EASING * float(tempos.max())
    times = np.arange(-2.3 * easing, marks[-1] + 2.3 * easing, interval)
    clock = gaussian_filter1d(np.clip(times, 0, marks[-1]), easing / interval, mode="nearest", truncate=2.2)
    clock = (clock - clock[0]) / (clock[-1] - clock[0]) * marks[-1]
    return np.column_stack([np.interp(clock, marks, column) for column in places.T])


def footprints(walker: Walker, stations: Floats, level: float, interval: float) -> GivenFootprints:
    """For a carrier's (keys, 3) places. It ends with its feet side by side.

    A side-step cannot cross the legs, so the feet are set wider by as much as it goes sideways in a step.
    """
    keys, lead = np.arange(len(stations)), LEAD * walker.tempo / interval
    count = max(round((len(keys) - lead) * interval / (STEP_TIME * walker.tempo)), 2)
    step = (len(keys) - lead) / count
    lands = lead + step * np.arange(1, count + 1)

    def at(moments: Floats) -> Floats:
        return np.column_stack([np.interp(moments, keys, column) for column in stations.T])

    moments = np.where(np.arange(count) < count - 2, lands + AHEAD * step, len(keys))
    own, ways = at(moments), np.diff(at(np.append(0, moments)), axis=0)
    aside = (ways[:, :2] * left_of(own[:, 2])[:, :2]).sum(axis=1)
    sides = (np.arange(count) + (aside[:3].sum() < 0)) % 2
    # The foot that closes stays back by that much, and the one that opens goes just where it belongs.
    widths = walker.build.widths[1] + np.where(SIGNS[sides] * aside < 0, np.abs(aside), 0) / 2
    widths += np.where(SIGNS[sides] * aside > 0, np.abs(np.append(aside[1:], 0)), 0) / 2
    widths[-2:] = np.maximum(walker.build.widths[1], widths[-2:] * (1, 0))
    points = np.column_stack([own[:, :2], np.full(count, level)]) + (SIGNS[sides] * widths)[:, None] * left_of(
        own[:, 2]
    )
    return GivenFootprints(
        sides, points, own[:, 2] + SIGNS[sides] * walker.toe_out, np.rint(lands), np.full(count, np.nan)
    )
