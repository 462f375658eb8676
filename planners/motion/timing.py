"""How long a movement takes, and how it starts and stops."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from ..repeatable import arccos, power

UNHURRIED_ACCELERATION = 11.0  # m/s² (tuned)
UNHURRIED_ANGULAR_SPEED = math.radians(330)  # per second, in an adult (tuned)
REACH_SECONDS = 0.5  # that an adult's shortest reach takes (tuned)
HAND_SECONDS = 0.62  # more for each square root of a metre that the hand travels (tuned)
TRUNK_SECONDS = 0.33  # more for each metre that the trunk travels (tuned)


@dataclass(frozen=True)
class RateLimits:
    """The greatest linear acceleration and angular speed that any joint may have."""

    acceleration: float  # m/s²
    angular_speed: float  # rad/s


HURRIED = RateLimits(24.0, math.radians(520))  # for a quick movement (tuned)
STRIDING = RateLimits(55.0, math.radians(780))  # for legs, which are quicker than anything else (tuned)
CARRY_OVER_SECONDS = 0.45  # in which the velocity of the previous movement dies away (tuned)


@dataclass(frozen=True)
class SpeedProfile:
    """The shape of a movement's speed over its time, which is that of a beta distribution.

    An exponent of 3 is the minimum-jerk law's, in which the acceleration dies away at that end. Near 2 it does not, as
    when a body that has come down goes straight up again.
    """

    starting: float
    stopping: float
    duration: float = 1.0  # the factor on the `natural_duration`

    def covered(self, t: Floats) -> Floats:
        """Return the share of the distance that is covered at some shares of the time."""
        return np.asarray(betainc(self.starting, self.stopping, np.clip(t, 0, 1)))

    def warp(self, t: Floats) -> Floats:
        """Return the shares of the time at which a minimum-jerk movement has come as far as this one has at `t`."""
        return np.asarray(betaincinv(3, 3, self.covered(t)))


REST_TO_REST = SpeedProfile(2.9, 3.0)  # people are fastest a little before half time (tuned)
TOUCHING = SpeedProfile(2.9, 2.6, 0.96)  # a reach that may be held, or may be drawn back at once (tuned)
# The two halves of taking or leaving something, fitted to the height of the shoulders in captured stoops. The fit's
# 2.48 at the end of going includes the dwell of the hand, which is added here by itself.
GOING = SpeedProfile(3.0, 2.3, 0.9)
RETURNING = SpeedProfile(2.35, 3.0, 0.85)


def unhurried(size: float) -> RateLimits:
    """Return the limits of a calm movement for a body of some size. Smaller bodies turn faster."""
    return RateLimits(UNHURRIED_ACCELERATION, min(UNHURRIED_ANGULAR_SPEED / math.sqrt(size), HURRIED.angular_speed))


def minimum_jerk(t: Floats) -> Floats:
    """Return the share of the distance that is covered at a share `t` of the time (Flash and Hogan, 1985)."""
    t = np.clip(t, 0, 1)
    return power(t, 3) * (10 - 15 * t + 6 * t * t)


def natural_duration(hand_travel: float, trunk_travel: float, size: float) -> float:
    """Return the seconds that a reach takes, from the metres that the hand and the trunk travel.

    An ordinary reach takes about a second, and like a pendulum a larger body is slower.
    """
    seconds = REACH_SECONDS + HAND_SECONDS * math.sqrt(hand_travel / size) + TRUNK_SECONDS * trunk_travel / size
    return math.sqrt(size) * seconds


def least_duration(frames: Floats, limits: RateLimits) -> float:
    """Return the least seconds in which evenly timed (n, joints, 3, 4) poses can be played within some limits."""
    steps = len(frames) - 1
    acceleration = length(np.diff(frames[..., 3], 2, axis=0)).max(initial=0) * steps**2
    turns = rotations.transposed(frames[:-1, ..., :3]) @ frames[1:, ..., :3]
    angular_speed = arccos(np.clip((np.trace(turns, axis1=-2, axis2=-1).min() - 1) / 2, -1, 1)) * steps
    return float(max(math.sqrt(acceleration / limits.acceleration), angular_speed / limits.angular_speed))


def carry_over(times: Floats) -> Floats:
    """Return the displacement that a unit of velocity at time zero adds at each of some ascending times.

    The displacement starts with that velocity, and returns smoothly to zero by `CARRY_OVER_SECONDS` or the last time.
    """
    share = np.minimum(times / min(CARRY_OVER_SECONDS, times[-1]), 1)
    return times * power(1 - share, 3) * (1 + 3 * share)
