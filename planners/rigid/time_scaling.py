"""Time a segment of a path: as fast as the limits allow, and with no jolt where the acceleration changes.

The fastest speed at each arc length is found by a forward and a backward pass, after Bobrow, Dubowsky and Gibson
(1985). The result is then smoothed over time.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline, CubicSpline
from scipy.ndimage import convolve1d

from ..arrays import Floats
from ..errors import PlanError
from ..geometry import rotations
from ..geometry.rotations import length
from .car import LOCK_TO_LOCK
from .choices import CAR
from .move_query import MoveQuery
from .space import RigidSpace

ACCELERATION_SHARE = 0.7  # of the limit, along the path and across it alike, so that both together keep it
SPEED_SHARE = 0.995  # of the top speed, to leave room for interpolation; tuned
SMOOTHING_TIME = 0.6  # seconds over which the acceleration changes; tuned
MOST_SPIN = 1.6  # rad/s at full speed; tuned
REVERSE_SHARE = 0.35  # of its top speed, at which a car reverses; tuned
LEAST_REVERSE_SPEED = 1.5  # m/s at which it may reverse in any case, if its top speed allows; tuned
MOST_SECONDS = 600.0  # that a move may take; tuned
STATIONS = 400  # arc lengths at which the speed is computed, at least; tuned


def refuse_if_too_long(query: MoveQuery, seconds: float) -> None:
    """Raise `PlanError` if a move would take more than `MOST_SECONDS`."""
    if seconds > MOST_SECONDS:
        text = f"At these limits '{query.name}' would take {math.ceil(seconds / 60):,} minutes, and the most is "
        raise PlanError("out_of_reach", f"{text}{MOST_SECONDS / 60:.0f}. Raise its speed or its acceleration.")


@dataclass(frozen=True, eq=False)
class PathSegment:
    """A smooth part of a path, which the object covers from one stop to the next."""

    query: MoveQuery
    space: RigidSpace
    rows: Floats  # (n, 6) poses. A car's have two more columns: the curvature and the signed metres rolled
    interval: float  # seconds between keys

    @cached_property
    def arc_lengths(self) -> Floats:
        """Return the metres along the segment to each row, by whichever of the limited points moves furthest."""
        return np.append(0, length(np.diff(self._limited_points(self.rows), axis=0)).max(axis=1).clip(1e-12).cumsum())

    @cached_property
    def at(self) -> CubicSpline:
        """Return the spline that gives the row at any arc length."""
        return CubicSpline(self.arc_lengths, self.rows)

    def timed(self, first: float, last: float, slowing: float = 1.0) -> Floats:
        """Return the arc length on each key, from rest at `first` to rest at `last`.

        The motion is the fastest within the limits, and then takes `slowing` times as many keys.
        """
        query = self.query
        arc_lengths = np.linspace(first, last, max(STATIONS, 2 * len(self.rows)))
        squares = self._speed_limits(arc_lengths) ** 2
        gains = 2 * ACCELERATION_SHARE * query.acceleration * arc_lengths
        squares[[0, -1]] = 0
        squares = np.minimum(
            np.minimum.accumulate(squares - gains) + gains, np.minimum.accumulate((squares + gains)[::-1])[::-1] - gains
        )
        speeds = np.sqrt(squares.clip(0))
        times = np.append(0, (2 * np.diff(arc_lengths) / (speeds[1:] + speeds[:-1])).cumsum())
        refuse_if_too_long(query, times[-1])
        ticks = np.arange(-0.5, times[-1] / SMOOTHING_TIME + 0.55, 0.05) * SMOOTHING_TIME
        window = np.hanning(21) / 10
        eased = convolve1d(
            CubicHermiteSpline(times, arc_lengths, speeds)(ticks.clip(0, times[-1])), window, mode="nearest"
        )
        time_law = CubicSpline(ticks - ticks[0], eased)
        keys = math.ceil((ticks[-1] - ticks[0]) / self.interval)
        while (excess := self._excess(time_law(np.linspace(0, time_law.x[-1], max(keys, 3) + 1)))) > 1:
            keys = math.ceil(keys * excess)
        on_keys = time_law(np.linspace(0, time_law.x[-1], round(max(keys, 3) * slowing) + 1))
        on_keys[[0, -1]] = first, last
        return np.asarray(on_keys)

    def _limited_points(self, rows: Floats) -> Floats:
        """Return the (n, 3, 3) points whose speed is limited: the pivot, the origin, and the scaled rotation vector."""
        query = self.query
        origins = rotations.transform(self.space.frames(rows), -query.pivot)
        lever = 0 if query.motion == CAR else max(0.7 * query.solid.radius, min(query.speed / MOST_SPIN, 1.0))
        return np.stack([rows[:, :3], origins, lever * rows[:, 3:6]], axis=1)

    def _speed_limits(self, arc_lengths: Floats) -> Floats:
        """Return the speed limit at some arc lengths. A low limit holds for as far as smoothing would blur it."""
        query = self.query
        rows = self.at(arc_lengths)
        spacing = arc_lengths[1] - arc_lengths[0]
        curvatures = np.pad(length(np.diff(self._limited_points(rows), 2, axis=0)).max(axis=1), 1, "edge") / spacing**2
        limits = np.minimum(
            SPEED_SHARE * query.speed, np.sqrt(ACCELERATION_SHARE * query.acceleration / (curvatures + 1e-12))
        )
        if query.motion == CAR:
            steering = np.abs(np.gradient(rows[:, 6], spacing)) * query.radius * LOCK_TO_LOCK / 2
            limits = np.minimum(limits, 1 / (steering + 1e-12))
            if rows[-1, 7] < rows[0, 7]:
                limits = np.minimum(limits, max(REVERSE_SHARE * query.speed, min(query.speed, LEAST_REVERSE_SPEED)))
        held = limits.copy()
        for index, spread in enumerate(np.ceil(0.3 * SMOOTHING_TIME * limits / spacing).astype(int).tolist()):
            near = held[max(index - spread, 0) : index + spread + 1]
            np.minimum(near, limits[index], out=near)
        return held

    def _excess(self, arc_lengths: Floats) -> float:
        """Return the factor by which keys at some arc lengths are too fast for the limits. Up to 1 they keep them."""
        steps = np.diff(self._limited_points(self.at(np.pad(arc_lengths, 1, "edge")))[:, :2], axis=0) / self.interval
        acceleration = length(np.diff(steps, axis=0)).max() / self.interval
        return float(max(length(steps).max() / self.query.speed, math.sqrt(acceleration / self.query.acceleration)))
