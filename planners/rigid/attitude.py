"""What is added to a way once it is timed: a drone's heading and banking, and the turning of a car's wheels."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..body.dynamics import GRAVITY
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import turned, wrapped, yaw_of
from ..motion.timing import minimum_jerk
from ..repeatable import arctan
from .move_query import MoveQuery
from .sweep import MARGIN_SLOPE, SweepTolerances

# Seconds.
TURNING, SHORTEST = 3.0, 4.0  # that a drone takes to turn to its way, and of a flight for which it does
LOOKING, LEAD = 0.65, 0.25  # over which its heading is blurred, and by which that is early
TILTING, STEERING = 0.15, 0.12


def flown(query: MoveQuery, frames: Floats, interval: float, banking: float, tolerances: SweepTolerances) -> Floats:
    """(keys, 3, 4) frames of a drone, turned the way that it flies and tilted by a share of what physics asks."""
    times, turns = np.arange(len(frames)) * interval, frames[..., :3]
    velocity = np.gradient(frames[..., 3], axis=0) / interval
    if query.face_ahead and query.ahead.any() and times[-1] > SHORTEST:
        turns = turned(_heading(times, velocity, turns @ query.forward, query.rotation is not None)) @ turns
    if banking:
        push = gaussian_filter1d(np.gradient(velocity, axis=0) / interval, TILTING / interval, axis=0)
        push *= banking * fading(times, 2 * TILTING)[:, None] * (1, 1, 0)
        rooms = (
            tolerances.rest_points[:, 3] + MARGIN_SLOPE * length(frames[:, None, :, 3] - tolerances.rest_points[:, :3])
        ).min(axis=1)
        most = 0.6 * GRAVITY * rooms / tolerances.reach + 1e-9  # it stays level as it takes off and lands
        push *= (most * np.tanh(length(push) / most) / (length(push) + 1e-12))[:, None]
        turns = rotations.arc(np.broadcast_to(Z, push.shape), push + GRAVITY * Z) @ turns
    return rotations.frame(turns, frames[..., 3])


def fading(times: Floats, seconds: float) -> Floats:
    """From 0 up to 1 in the first seconds, and back in the last."""
    return minimum_jerk(times / seconds) * minimum_jerk((times[-1] - times) / seconds)


def _heading(times: Floats, velocity: Floats, ahead: Floats, must_return: bool) -> Floats:
    """Radians to add. While it mostly climbs or stands, it keeps the heading that it has."""
    level, interval = length(velocity[:, :2]), times[1]
    weights = (level / (length(velocity).max() + 1e-9)) ** 2
    if weights.max() < 0.25:
        return np.zeros(len(times))
    known = np.flatnonzero(weights > 0.02)
    wanted = np.interp(times + LEAD, times[known], np.unwrap(wrapped(yaw_of(velocity) - yaw_of(ahead))[known]))
    wanted = gaussian_filter1d(wanted, LOOKING / interval, mode="nearest")
    whole = 2 * np.pi * np.rint(wanted[-1] / (2 * np.pi))
    seconds = np.minimum(TURNING * np.sqrt(np.abs([wanted[0], wanted[-1] - whole]) / 2).clip(0.6), times[-1] / 2)
    return wanted * minimum_jerk(times / seconds[0]) + must_return * (whole - wanted) * minimum_jerk(
        1 + (times - times[-1]) / seconds[1]
    )


def wheel_turns(query: MoveQuery, curvatures: Floats, rolled: Floats, interval: float) -> Floats:
    """(keys, wheels, 2): the angles by which each wheel has steered, after Ackermann, and has rolled."""
    radii = query.tyres[:, 0]
    offsets = (query.wheels - query.pivot) @ query.frame[:, :3].T
    along, left = offsets @ query.ahead, offsets @ rotations.cross(Z, query.ahead)
    onward, aside = 1 - np.outer(curvatures, left), np.outer(curvatures, along * query.is_steered)
    paths = np.diff(rolled)[:, None] * np.copysign(np.hypot(onward, aside), onward)[1:]
    steered = gaussian_filter1d(arctan(aside / (onward + 1e-12)), STEERING / interval, axis=0, mode="nearest")
    steered *= fading(np.arange(len(rolled)) * interval, 4 * STEERING)[:, None]
    return np.stack([steered, np.vstack([0 * radii, paths.cumsum(axis=0) / radii])], axis=-1)
