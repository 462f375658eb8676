"""How long a movement takes, and how it starts and stops."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..repeatable import arccos, power


@dataclass(frozen=True)
class RateLimits:
    acceleration: float  # of any joint, in m/s²
    spin: float  # of any joint, in rad/s


HURRIED = RateLimits(24.0, math.radians(520))
STRIDING = RateLimits(55.0, math.radians(780))  # legs are quicker than anything else
EARLY_PEAK = 0.16  # people are fastest a little before half time, and close in more slowly
CARRY_ON = 0.45  # seconds in which the movement before ours dies away


def unhurried(size: float) -> RateLimits:
    """Small bodies turn faster, as they do everything."""
    return RateLimits(11.0, min(math.radians(330) / math.sqrt(size), HURRIED.spin))


def minimum_jerk(t: Floats) -> Floats:
    """The share of the way at a share of the time (Flash and Hogan, 1985)."""
    t = np.clip(t, 0, 1)
    return power(t, 3) * (10 - 15 * t + 6 * t * t)


def skewed(t: Floats) -> Floats:
    return t + EARLY_PEAK * t * (1 - t)


def natural_duration(hand_travel: float, trunk_travel: float, size: float) -> float:
    """Seconds for a reach. An ordinary one takes about one, and like a pendulum a larger body is slower."""
    return math.sqrt(size) * (0.5 + 0.62 * math.sqrt(hand_travel / size) + 0.45 * trunk_travel / size)


def least_duration(frames: Floats, pace: RateLimits) -> float:
    """The time in which evenly timed (n, joints, 3, 4) frames can be played without passing a pace."""
    steps = len(frames) - 1
    acceleration = length(np.diff(frames[..., 3], 2, axis=0)).max(initial=0) * steps**2
    turns = rotations.transposed(frames[:-1, ..., :3]) @ frames[1:, ..., :3]
    spin = arccos(np.clip((np.trace(turns, axis1=-2, axis2=-1).min() - 1) / 2, -1, 1)) * steps
    return float(max(math.sqrt(acceleration / pace.acceleration), spin / pace.spin))


def carried_on(times: Floats) -> Floats:
    """What a unit of velocity at time zero adds to a position. It starts at that speed, and ends with nothing."""
    share = np.minimum(times / min(CARRY_ON, times[-1]), 1)
    return times * power(1 - share, 3) * (1 + 3 * share)
