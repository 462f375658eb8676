"""Footprints, which are all that steering tells the gait (Singh, Kapadia, Reinman and Faloutsos, 2011)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.roles import SIDE_WORDS, SIDES
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of
from .walker import BodyMeasures, Walker

STARTING = 2  # the first footprints are where the feet already are
# Seconds in an adult.
LEAD, SETTLING = 0.3, 0.55  # before the first foot lifts, and after the last has landed
LONGEST_STEP = 0.95  # with more time than this, and than the other steps take, it waits before it steps
SLOWEST_SWING = 1.3
SHORTEST_FLIGHT, SHORTEST_CONTACT = 0.06, 0.16
CONTACT = 0.7  # metres that a runner's body travels over a foot


@dataclass(frozen=True, eq=False)
class Footprints:
    """Parallel arrays, in the order of landing. Times are in keys."""

    sides: Ints  # 0 is the left
    points: Floats  # on the ground, under the ankle
    yaws: Floats  # where the foot points
    normals: Floats
    lands: Ints
    lifts: Ints  # when the foot leaves the ground on its way here; below zero if that is yet to be set

    def __len__(self) -> int:
        return len(self.sides)

    @cached_property
    def turns(self) -> Floats:
        """The axes of each sole."""
        return rotations.aimed(self.normals, -ahead_of(self.yaws))

    def before(self, index: int, side: int) -> int:
        """The last footprint of one foot before another footprint."""
        return int(np.flatnonzero(self.sides[:index] == side)[-1])

    def after(self, index: int) -> int | None:
        """The next footprint of the same foot."""
        return next((int(i) for i in np.flatnonzero(self.sides == self.sides[index]) if i > index), None)

    def middles(self, build: BodyMeasures, indices: list[int]) -> Floats:
        """Of some soles."""
        return self.points[indices] + (build.feet[0].tip - build.feet[0].heel) / 2 * ahead_of(self.yaws[indices])

    def in_words(self, index: int) -> str:
        return f"footprint {index - STARTING + 1} ({SIDE_WORDS[SIDES[self.sides[index]]]})"

    def speeds(self, interval: float) -> Floats:
        """In the step onto each."""
        spans = length(np.diff(self.points[:, :2], axis=0)) / (np.maximum(np.diff(self.lands), 1) * interval)
        return np.r_[0, 0, spans[1:]]

    def running(self, walker: Walker, runs: bool, interval: float) -> Floats:
        """For each step, from 0 for a walk to 1 for a run."""
        return runs * np.clip((self.speeds(interval) / walker.tempo - 1.3) / 0.55, 0, 1)


def with_lifts(prints: Footprints, walker: Walker, runs: bool, interval: float, is_under_way: bool) -> Footprints:
    """Set when each foot leaves the ground, where that is not given.

    In a walk that is a little after the other has landed, by Boulic's law of double support. In a run it is before.
    """
    if len(prints) == STARTING:
        return prints
    tempo, lifts = walker.tempo, prints.lifts.copy()
    times = np.diff(prints.lands, prepend=0) * interval / tempo
    usual, speeds = min(float(np.median(times[STARTING:])), 1.2), np.maximum(prints.speeds(interval) / tempo, 0.1)
    # A step that is slow among quick ones, as over a fence, needs its time in the air.
    brief = np.minimum(times, 1.12 * np.quantile(times[STARTING:], 0.25))
    support = np.clip(0.46 * brief - 0.145, 0.05, 0.4) * np.where(
        np.abs(np.diff(prints.points[:, 2], prepend=0)) > 0.1 * walker.build.leg, 0.9, 1
    )
    flight = np.maximum(times - np.maximum(CONTACT / speeds, SHORTEST_CONTACT), SHORTEST_FLIGHT)
    support += prints.running(walker, runs, interval) * (-flight - support)
    support[STARTING] = 0 if is_under_way else max(support[STARTING], min(LEAD + 0.08, 0.45 * times[STARTING]))
    # With time to spare it waits if its feet are together, and else steps slowly, up to a point.
    is_standing = np.roll(prints.speeds(interval) * times * tempo, 1) < 0.45 * walker.build.leg
    waits = times - support > np.where(is_standing, max(LONGEST_STEP - 0.2, 1.4 * usual), SLOWEST_SWING)
    support[waits] = (times - np.where(is_standing, max(0.8 * min(usual, 0.7), 0.42), SLOWEST_SWING))[waits]
    for index in np.flatnonzero(lifts < 0).tolist():
        if index >= STARTING:
            own = prints.lands[prints.before(index, prints.sides[index])]
            keys = round(support[index] * tempo / interval)
            keys = max(keys, 1) if support[index] > 0.04 else min(keys, -1) if support[index] < -0.04 else keys
            lift = max(prints.lands[index - 1] + keys, own + 2 * (index > STARTING))
            lifts[index] = max(min(lift, prints.lands[index] - 2), own)
    return replace(prints, lifts=lifts)
