"""What is added to a path once it is timed: a drone's heading and banking, and the turning of a car's wheels."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..body.dynamics import GRAVITY
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import wrapped, yaw_matrix, yaw_of
from ..motion.timing import minimum_jerk
from ..repeatable import arctan
from .move_query import MoveQuery
from .sweep import MARGIN_SLOPE, SweepTolerances

TURN_TIME = 3.0  # seconds in which a drone turns by two radians to face along its path; tuned
LEAST_FLIGHT_TIME = 4.0  # seconds; on a shorter flight a drone does not turn to face ahead; tuned
LEAST_LEVEL_SHARE = 0.25  # the squared share of its top speed that it must somewhere fly level, to turn at all; tuned
HEADING_SHARE = 0.02  # the same share under which its velocity gives no heading; tuned
HEADING_SMOOTHING = 0.65  # seconds; tuned
HEADING_LEAD = 0.25  # seconds by which the heading is ahead of the velocity; tuned
BANK_SMOOTHING = 0.15  # seconds; tuned
BANK_LIMIT = 0.6  # of the tilt that would use up the margin near a rest point; tuned
STEERING_SMOOTHING = 0.12  # seconds over which the wheels' steering angle is smoothed; tuned


def with_drone_attitude(
    query: MoveQuery, frames: Floats, interval: float, banking: float, tolerances: SweepTolerances
) -> Floats:
    """Return a drone's (keys, 3, 4) frames, turned to face along its path and tilted into its acceleration.

    `banking` is the share, from 0 to 1, of the tilt that physics asks for.
    """
    times = np.arange(len(frames)) * interval
    turns = frames[..., :3]
    velocity = np.gradient(frames[..., 3], axis=0) / interval
    if query.face_ahead and query.ahead.any() and times[-1] > LEAST_FLIGHT_TIME:
        turns = yaw_matrix(_heading_turns(times, velocity, turns @ query.forward, query.rotation is not None)) @ turns
    if banking:
        acceleration = gaussian_filter1d(np.gradient(velocity, axis=0) / interval, BANK_SMOOTHING / interval, axis=0)
        acceleration *= banking * fade_in_and_out(times, 2 * BANK_SMOOTHING)[:, None] * (1, 1, 0)
        rests = tolerances.rest_points
        margins = (rests[:, 3] + MARGIN_SLOPE * length(frames[:, None, :, 3] - rests[:, :3])).min(axis=1)
        # The tilt is limited by the margin, so the drone stays level as it takes off and lands.
        most = BANK_LIMIT * GRAVITY * margins / tolerances.bounding_radius + 1e-9
        acceleration *= (most * np.tanh(length(acceleration) / most) / (length(acceleration) + 1e-12))[:, None]
        turns = rotations.shortest_arc(np.broadcast_to(Z, acceleration.shape), acceleration + GRAVITY * Z) @ turns
    return rotations.frame(turns, frames[..., 3])


def fade_in_and_out(times: Floats, seconds: float) -> Floats:
    """Return weights that rise smoothly from 0 to 1 in the first `seconds`, and fall to 0 in the last."""
    return minimum_jerk(times / seconds) * minimum_jerk((times[-1] - times) / seconds)


def _heading_turns(times: Floats, velocity: Floats, ahead: Floats, must_return: bool) -> Floats:
    """Return the radians about Z to add on each key, so that a drone's forward axis follows its velocity.

    While the drone mostly climbs or hovers, the heading is interpolated. With `must_return` it turns back at the end.
    """
    level = length(velocity[:, :2])
    interval = times[1]
    weights = (level / (length(velocity).max() + 1e-9)) ** 2
    if weights.max() < LEAST_LEVEL_SHARE:
        return np.zeros(len(times))
    known = np.flatnonzero(weights > HEADING_SHARE)
    wanted = np.interp(times + HEADING_LEAD, times[known], np.unwrap(wrapped(yaw_of(velocity) - yaw_of(ahead))[known]))
    wanted = gaussian_filter1d(wanted, HEADING_SMOOTHING / interval, mode="nearest")
    whole = 2 * np.pi * np.rint(wanted[-1] / (2 * np.pi))
    seconds = np.minimum(TURN_TIME * np.sqrt(np.abs([wanted[0], wanted[-1] - whole]) / 2).clip(0.6), times[-1] / 2)
    fade_in = minimum_jerk(times / seconds[0])
    fade_back = minimum_jerk(1 + (times - times[-1]) / seconds[1])
    return wanted * fade_in + must_return * (whole - wanted) * fade_back


def wheel_turns(query: MoveQuery, curvatures: Floats, rolled: Floats, interval: float) -> Floats:
    """Return the (keys, wheels, 2) radians by which each wheel is steered, after Ackermann, and has rolled.

    `curvatures` and `rolled` are the path's curvature and the signed metres that the pivot has driven, on each key.
    """
    radii = query.tyres[:, 0]
    offsets = (query.wheels - query.pivot) @ query.frame[:, :3].T
    along = offsets @ query.ahead
    left = offsets @ rotations.cross(Z, query.ahead)
    onward = 1 - np.outer(curvatures, left)
    aside = np.outer(curvatures, along * query.is_steered)
    distances = np.diff(rolled)[:, None] * np.copysign(np.hypot(onward, aside), onward)[1:]
    steered = gaussian_filter1d(arctan(aside / (onward + 1e-12)), STEERING_SMOOTHING / interval, axis=0, mode="nearest")
    steered *= fade_in_and_out(np.arange(len(rolled)) * interval, 4 * STEERING_SMOOTHING)[:, None]
    return np.stack([steered, np.vstack([0 * radii, distances.cumsum(axis=0) / radii])], axis=-1)
