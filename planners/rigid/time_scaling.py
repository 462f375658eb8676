"""Time a leg of a way: as fast as the limits allow, and with no jolt where the acceleration changes."""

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

GRIP = 0.7  # of the acceleration, along the way and across it alike, so that both together keep the limit
EASING = 0.6  # seconds in which the acceleration changes
SPIN = 1.6  # rad/s at full speed, at most
REVERSE = 0.35  # of a car's speed
LONGEST = 600.0  # seconds
STATIONS = 400


def refuse_if_endless(query: MoveQuery, seconds: float) -> None:
    if seconds > LONGEST:
        text = f"At these limits '{query.name}' would take {math.ceil(seconds / 60):,} minutes, and the most is "
        raise PlanError("out_of_reach", f"{text}{LONGEST / 60:.0f}. Raise its speed or its acceleration.")


@dataclass(frozen=True, eq=False)
class PathSegment:
    """A smooth way. Its rows begin with a pose, and a car's have its curvature and the metres rolled too."""

    move: MoveQuery
    space: RigidSpace
    rows: Floats
    interval: float

    @cached_property
    def arc_lengths(self) -> Floats:
        """Metres along it, of whichever point goes furthest."""
        return np.append(0, length(np.diff(self._watched(self.rows), axis=0)).max(axis=1).clip(1e-12).cumsum())

    @cached_property
    def at(self) -> CubicSpline:
        return CubicSpline(self.arc_lengths, self.rows)

    def timed(self, first: float, last: float, slowing: float = 1.0) -> Floats:
        """The mark on each key, from rest at one to rest at another."""
        query, arc_lengths = self.move, np.linspace(first, last, max(STATIONS, 2 * len(self.rows)))
        squares, push = self._caps(arc_lengths) ** 2, 2 * GRIP * query.acceleration * arc_lengths
        squares[[0, -1]] = 0
        squares = np.minimum(
            np.minimum.accumulate(squares - push) + push, np.minimum.accumulate((squares + push)[::-1])[::-1] - push
        )
        speeds = np.sqrt(squares.clip(0))
        times = np.append(0, (2 * np.diff(arc_lengths) / (speeds[1:] + speeds[:-1])).cumsum())
        refuse_if_endless(query, times[-1])
        ticks = np.arange(-0.5, times[-1] / EASING + 0.55, 0.05) * EASING
        window = np.hanning(21) / 10
        eased = convolve1d(
            CubicHermiteSpline(times, arc_lengths, speeds)(ticks.clip(0, times[-1])), window, mode="nearest"
        )
        law, keys = CubicSpline(ticks - ticks[0], eased), math.ceil((ticks[-1] - ticks[0]) / self.interval)
        while (excess := self._excess(law(np.linspace(0, law.x[-1], max(keys, 3) + 1)))) > 1:
            keys = math.ceil(keys * excess)
        paced = law(np.linspace(0, law.x[-1], round(max(keys, 3) * slowing) + 1))
        paced[[0, -1]] = first, last
        return np.asarray(paced)

    def _watched(self, rows: Floats) -> Floats:
        """(n, 3, 3): the pivot, the origin, and the rotation on a lever."""
        query = self.move
        origins = rotations.place(self.space.frames(rows), -query.pivot)
        lever = 0 if query.motion == CAR else max(0.7 * query.solid.radius, min(query.speed / SPIN, 1.0))
        return np.stack([rows[:, :3], origins, lever * rows[:, 3:6]], axis=1)

    def _caps(self, arc_lengths: Floats) -> Floats:
        """The speed at each. A low one holds for as long as the easing would blur it."""
        query, rows, spacing = self.move, self.at(arc_lengths), arc_lengths[1] - arc_lengths[0]
        bends = np.pad(length(np.diff(self._watched(rows), 2, axis=0)).max(axis=1), 1, "edge") / spacing**2
        caps = np.minimum(0.995 * query.speed, np.sqrt(GRIP * query.acceleration / (bends + 1e-12)))
        if query.motion == CAR:
            steering = np.abs(np.gradient(rows[:, 6], spacing)) * query.radius * LOCK_TO_LOCK / 2
            caps = np.minimum(caps, 1 / (steering + 1e-12))
            if rows[-1, 7] < rows[0, 7]:
                caps = np.minimum(caps, max(REVERSE * query.speed, min(query.speed, 1.5)))
        held = caps.copy()
        for index, spread in enumerate(np.ceil(0.3 * EASING * caps / spacing).astype(int).tolist()):
            near = held[max(index - spread, 0) : index + spread + 1]
            np.minimum(near, caps[index], out=near)
        return held

    def _excess(self, arc_lengths: Floats) -> float:
        """By how many times some keys are too fast."""
        steps = np.diff(self._watched(self.at(np.pad(arc_lengths, 1, "edge")))[:, :2], axis=0) / self.interval
        pushes = length(np.diff(steps, axis=0)).max() / self.interval
        return float(max(length(steps).max() / self.move.speed, math.sqrt(pushes / self.move.acceleration)))
