"""Time a track of stances: when the hand takes hold and lets go, and where the body and the part are on each key."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats
from ..geometry.rotations import distances_along, length
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_of
from ..locomotion.walker import Walker
from .part import Part
from .stance_search import StanceTrack

# Metres a second in an adult at which the hand moves a room's door, a cupboard's, and a drawer (tuned).
HAND_SPEEDS = 0.95, 0.7, 0.5
BODY_SPEEDS = 0.95, 0.65, 0.5  # metres a second in an adult forward, backward and sideways (tuned)
TURNING_SPEED = 1.7  # radians a second in an adult (tuned)
EASING_TIME = 0.16  # seconds in an adult: the deviation of the filter that smooths the motion (tuned)
EASING_SPAN = 2.2  # deviations at which that filter is cut off
CLOSING_TIME = 0.08  # seconds in an adult between the grasp and the part's first move, and likewise at the end (tuned)
COASTING_SHARES = (0.4, 0.7), (1.0, 1.0)  # of the time and of the way, as a part swings on and comes to rest (tuned)
ONWARD_LENGTH = 1.1  # metres in an adult that the character walks on, for a walk to take over in stride (tuned)
PACE_SPREAD = 0.08  # share by which the seed changes the pace (tuned)


@dataclass(frozen=True, eq=False)
class Schedule:
    """The body's stance and the part's opening on each key from the grasp on."""

    points: Floats  # (keys, 3)
    yaws: Floats
    openings: Floats
    release: int
    rest: int  # the key from which the part is still

    @property
    def takes_steps(self) -> bool:
        return bool(np.ptp(self.points, axis=0).any())


def seconds_per_beat(walker: Walker) -> float:
    """Return the seconds that a walker takes for what an adult does in one."""
    manner = walker.manner
    return float(walker.time_scale * manner.slowness / manner.haste * (1 + PACE_SPREAD * manner.habit("door pace")))


def schedule_of(track: StanceTrack, part: Part, size: float, beat: float, pause: float | None) -> Schedule:
    """Return the schedule of a track, with `beat` keys for one second in an adult.

    With a `pause`, the character walks on after that many such seconds.
    """
    step = 1 / beat
    lever = float(length(part.articulation.velocities(track.handhold.point))) / size
    speed = HAND_SPEEDS[2 if part.is_drawer else 0 if part.is_passage else 1]
    body = _body_times(np.diff(track.points, axis=0) / size, track.yaws)
    seconds = np.maximum(np.abs(np.diff(track.openings)) * lever / speed, gaussian_filter1d(body, 1.0, mode="nearest"))
    times = np.append(0, seconds.cumsum())
    coast = track.final - track.openings[-1]
    coasting = 2 * abs(coast / (track.openings[-1] - track.openings[-2])) * min(seconds[-1], seconds.mean())
    shares = np.array(COASTING_SHARES if coasting > 1e-6 else np.empty((0, 2)))
    part_times = np.append(times, times[-1] + coasting * shares[:, 0])
    openings = np.append(track.openings, track.openings[-1] + coast * shares[:, 1])
    points, yaws, body_times = track.points, track.yaws, times
    if pause is not None and len(track.onward) > 1:
        way = np.vstack([points[-1], track.onward])
        way = way[: np.searchsorted(distances_along(way), ONWARD_LENGTH * size) + 1]
        headings = yaw_of(np.gradient(gaussian_filter1d(way, 1.0, axis=0, mode="nearest"), axis=0))[1:]
        headings = np.append(yaws[-1], np.unwrap(headings) - headings[0] + yaws[-1] + wrapped(headings[0] - yaws[-1]))
        later = times[-1] + pause + 1e-6 + np.append(0, _body_times(np.diff(way, axis=0) / size, headings).cumsum())
        points, yaws, body_times = np.vstack([points, way]), np.append(yaws, headings), np.append(times, later)
    lead = EASING_SPAN * EASING_TIME
    clock = np.arange(-lead - CLOSING_TIME, max(body_times[-1], part_times[-1]) + lead + CLOSING_TIME + step, step)

    def sampled(knots: Floats, values: Floats) -> Floats:
        changes = np.interp(clock, knots, values - values[0])
        return np.asarray(
            values[0] + gaussian_filter1d(changes, EASING_TIME / step, mode="nearest", truncate=EASING_SPAN)
        )

    rest = int(np.searchsorted(clock, part_times[-1] + lead))
    release = int(np.searchsorted(clock, times[-1] + (0 if len(shares) else lead + CLOSING_TIME)))
    places = np.column_stack([sampled(body_times, column) for column in points.T])
    opened = sampled(part_times, openings)
    opened[rest:] = track.final
    return Schedule(places, sampled(body_times, yaws), opened, release, rest)


def _body_times(moves: Floats, yaws: Floats) -> Floats:
    """Return the seconds in an adult that some moves take, for a body that turns through some yaws meanwhile."""
    ahead, aside = ((moves * way(yaws[1:])).sum(axis=1) for way in (ahead_of, left_of))
    walking = np.hypot(ahead / np.where(ahead > 0, *BODY_SPEEDS[:2]), aside / BODY_SPEEDS[2])
    return np.maximum(walking, np.abs(np.diff(yaws)) / TURNING_SPEED)
