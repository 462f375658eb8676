"""Timed footprints, which are all that the planner tells the gait (Singh, Kapadia, Reinman and Faloutsos, 2011)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.roles import SIDE_WORDS, SIDES
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of
from .walker import BodyMeasures, Walker

INITIAL_FOOTPRINTS = 2  # the first two footprints are where the feet already are
LEAD_TIME = 0.3  # seconds in an adult before the first foot lifts (tuned)
MAX_STEP_TIME = 0.95  # seconds in an adult; a standing walker with much more time waits before it steps (tuned)
MAX_SWING_TIME = 1.3  # seconds in an adult that a foot may be in the air (tuned)
SHUFFLE_LENGTHS = 0.1, 0.35, 0.6  # metres in an adult that a foot travels in a short step
SHUFFLE_TIMES = 0.3, 0.38, MAX_SWING_TIME  # the most seconds in an adult that it is in the air for each (take 69_16)
MIN_FLIGHT_TIME = 0.06  # seconds in an adult with both of a runner's feet in the air (tuned)
MIN_CONTACT_TIME = 0.16  # seconds in an adult that a runner's foot is on the ground (tuned)
CONTACT_LENGTH = 0.7  # metres in an adult that a runner's body travels over a foot (tuned)


@dataclass(frozen=True, eq=False)
class Footprints:
    """The footprints of a walk as parallel arrays, in the order of landing."""

    sides: Ints  # 0 is the left
    points: Floats  # (n, 3) on the ground, under the ankle
    yaws: Floats  # the direction in which each foot points, in radians
    normals: Floats  # (n, 3) of the ground
    lands: Ints  # the key on which the foot lands
    lifts: Ints  # the key on which the foot leaves its previous footprint; negative until `with_lifts` sets it

    def __len__(self) -> int:
        return len(self.sides)

    @cached_property
    def sole_axes(self) -> Floats:
        """The (n, 3, 3) rotation of each sole in the world."""
        return rotations.from_axes(self.normals, -ahead_of(self.yaws))

    def before(self, index: int, side: int) -> int:
        """Return the index of the last footprint of `side` that comes before footprint `index`."""
        return int(np.flatnonzero(self.sides[:index] == side)[-1])

    def after(self, index: int) -> int | None:
        """Return the index of the same foot's next footprint, or None if it has none."""
        return next((int(i) for i in np.flatnonzero(self.sides == self.sides[index]) if i > index), None)

    def sole_centres(self, measures: BodyMeasures, indices: list[int]) -> Floats:
        """Return the (n, 3) points half way from heel to tip for some footprints."""
        return self.points[indices] + (measures.feet[0].tip - measures.feet[0].heel) / 2 * ahead_of(self.yaws[indices])

    def in_words(self, index: int) -> str:
        """Return a footprint's name for messages, such as "footprint 3 (left)"."""
        return f"footprint {index - INITIAL_FOOTPRINTS + 1} ({SIDE_WORDS[SIDES[self.sides[index]]]})"

    def speeds(self, interval: float) -> Floats:
        """Return the level speed of the step onto each footprint, in m/s. `interval` is the seconds between keys."""
        spans = length(np.diff(self.points[:, :2], axis=0)) / (np.maximum(np.diff(self.lands), 1) * interval)
        return np.r_[0, 0, spans[1:]]

    def running(self, walker: Walker, runs: bool, interval: float) -> Floats:
        """Return for each footprint how much its step is a run, from 0 to 1."""
        return runs * np.clip((self.speeds(interval) / walker.time_scale - 1.3) / 0.55, 0, 1)


def with_lifts(footprints: Footprints, walker: Walker, runs: bool, interval: float, is_under_way: bool) -> Footprints:
    """Return the footprints with every lift key set that is not set yet.

    In a walk a foot lifts a little after the other has landed, by Boulic's law of double support. In a run it lifts
    before. `is_under_way` says that the first foot is already in the air.
    """
    if len(footprints) == INITIAL_FOOTPRINTS:
        return footprints
    time_scale = walker.time_scale
    lifts = footprints.lifts.copy()
    times = np.diff(footprints.lands, prepend=0) * interval / time_scale
    usual = min(float(np.median(times[INITIAL_FOOTPRINTS:])), 1.2)
    speeds = np.maximum(footprints.speeds(interval) / time_scale, 0.1)
    # A step that is slow among quick ones, as over a fence, needs its time in the air.
    brief = np.minimum(times, 1.12 * np.quantile(times[INITIAL_FOOTPRINTS:], 0.25))
    is_on_stairs = np.abs(np.diff(footprints.points[:, 2], prepend=0)) > 0.1 * walker.measures.leg
    # `support` is the time of double support before each step, which is negative for a runner's flight.
    support = np.clip(0.46 * brief - 0.145, 0.05, 0.4) * np.where(is_on_stairs, 0.9, 1)
    flight = np.maximum(times - np.maximum(CONTACT_LENGTH / speeds, MIN_CONTACT_TIME), MIN_FLIGHT_TIME)
    support += footprints.running(walker, runs, interval) * (-flight - support)
    support[INITIAL_FOOTPRINTS] = (
        0 if is_under_way else max(support[INITIAL_FOOTPRINTS], min(LEAD_TIME + 0.08, 0.45 * times[INITIAL_FOOTPRINTS]))
    )
    # With time to spare the walker waits if its feet are together. Otherwise it steps slowly, up to a limit.
    is_standing = np.roll(footprints.speeds(interval) * times * time_scale, 1) < 0.45 * walker.measures.leg
    waits = times - support > np.where(is_standing, max(MAX_STEP_TIME - 0.2, 1.4 * usual), MAX_SWING_TIME)
    support[waits] = (times - np.where(is_standing, max(0.8 * min(usual, 0.7), 0.42), MAX_SWING_TIME))[waits]
    for index in np.flatnonzero(lifts < 0).tolist():
        if index >= INITIAL_FOOTPRINTS:
            before = footprints.before(index, footprints.sides[index])
            own, travel = footprints.lands[before], footprints.points[index] - footprints.points[before]
            if not (is_under_way and index == INITIAL_FOOTPRINTS) and abs(travel[2]) < 0.05 * walker.measures.leg:
                swing = np.interp(length(travel) / walker.measures.step_scale, SHUFFLE_LENGTHS, SHUFFLE_TIMES)
                support[index] = max(support[index], times[index] - swing)
            keys = round(support[index] * time_scale / interval)
            keys = max(keys, 1) if support[index] > 0.04 else min(keys, -1) if support[index] < -0.04 else keys
            lift = max(footprints.lands[index - 1] + keys, own + 2 * (index > INITIAL_FOOTPRINTS))
            lifts[index] = max(min(lift, footprints.lands[index] - 2), own)
    return replace(footprints, lifts=lifts)
