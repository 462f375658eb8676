"""Where the pelvis goes, given the feet.

Seen from above it is an inverted pendulum over the feet's centre of pressure, which gives the sway, the shift of
weight before a start, and the lean into a turn. Its height is the smooth curve that keeps just within the legs' reach.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats
from ..body.dynamics import GRAVITY
from ..geometry import rotations
from ..geometry.rotations import length
from ..geometry.yaws import ahead_of, left_of
from ..motion.banded import BandedLeastSquares
from ..motion.timing import carried_on, minimum_jerk
from ..repeatable import arccos, power
from .feet import FootTrack
from .initial_stance import InitialStance
from .walker import SIGNS, Walker

PENDULUM = 1.2  # its length, in legs
AHEAD = 0.047  # seconds of travel by which the hips lead the pendulum
# Degrees of the knee: the least, when standing, more as it takes the weight, more when tense, and in a run.
LOCKED, STRAIGHT, LOADED, TENSE, RUNNING_KNEE, RUNNING_LOADED = 7, 8, 15, 16, 13, 40
ON_STAIRS = 13  # degrees more, by which the knees stay bent
SNAP, UNSNAPPING = 36.0, 5  # m/s² with which a knee may be thrown forward, and the rounds of seeing to that
SPRINGINESS = 3.1  # Hz above which the height does not follow the legs
TURN, TILT = np.radians([5.5, 3.5])  # Boulic's rotation and list, for a full step


class PelvisBound(NamedTuple):
    """On each key: a place from which the pelvis must not stray, seen from above, by more than some slack."""

    places: Floats
    slack: Floats

    def holding(self, path: Floats) -> Floats:
        keys = np.minimum(np.arange(len(path)), len(self.slack) - 1)
        away = (path - self.places[keys]) * (1, 1, 0)
        return path - away + away / power(1 + power((length(away) / self.slack[keys])[:, None], 3), 1 / 3)


@dataclass(frozen=True, eq=False)
class PelvisTrajectory:
    """Signals on every key, which the upper body shares."""

    walker: Walker
    feet: tuple[FootTrack, FootTrack]
    initial_stance: InitialStance
    running: Floats
    interval: float
    leash: PelvisBound | None = None

    def smoothed(self, values: Floats, seconds: float) -> Floats:
        return np.asarray(
            gaussian_filter1d(values, seconds * self.walker.tempo / self.interval, axis=0, mode="nearest")
        )

    def later(self, values: Floats, seconds: float) -> Floats:
        keys = np.arange(len(values))
        return np.interp(keys + seconds * self.walker.tempo / self.interval, keys, values)

    @cached_property
    def times(self) -> Floats:
        return np.arange(len(self.running)) * self.interval

    @cached_property
    def settled(self) -> Floats:
        """From 1 to 0 over the last moments, so that whatever still moves comes to rest."""
        return minimum_jerk((self.times[-1] - self.times) / (0.4 * self.walker.tempo))

    @cached_property
    def heading(self) -> Floats:
        return self._at_rest(self.smoothed((self.feet[0].yaws + self.feet[1].yaws) / 2, 0.16))

    @cached_property
    def stride(self) -> Floats:
        """How far the left foot is ahead of the right, where 1 is a full step."""
        apart = ((self.feet[0].ankles - self.feet[1].ankles) * ahead_of(self.heading)).sum(axis=1)
        apart = self.smoothed(apart, 0.05) / (0.6 * self.walker.build.scale)
        apart += self.running * (self.later(apart, 0.045) - apart)
        return 1.6 * np.tanh(apart / 1.6) * self.settled

    @cached_property
    def shares(self) -> Floats:
        """(2, keys): of the weight on each foot. Both are zero in flight."""
        weights = np.array([foot.weights for foot in self.feet])
        return weights / np.maximum(weights.sum(axis=0), 1e-9)

    @cached_property
    def pressure(self) -> Floats:
        """Its centre on the ground."""
        return np.einsum("fk,fkd->kd", self.shares, [foot.centres for foot in self.feet])

    @cached_property
    def path(self) -> Floats:
        """(keys, 3), at a height of zero."""
        count, start = len(self.times), self.initial_stance.frames[0, :, 3]
        pressure = self.pressure
        pull = GRAVITY / (PENDULUM * self.walker.build.leg) * self.interval**2 * self.shares.sum(axis=0)
        pull *= 1 + 0.3 * self.running
        bands, right = np.array([np.full(count, -1.0), 2 + pull, np.full(count, -1.0)]), pull[:, None] * pressure
        bands[1, [0, -1]], bands[0, 1], bands[2, -2], right[0], right[-1] = 1, 0, 0, start, pressure[-1]
        path = solve_banded((1, 1), bands, right) * (1, 1, 0)
        steady, left = self.smoothed(path, 0.25), left_of(self.heading)
        sway = ((path - steady) * left).sum(axis=1) * (self.walker.style.sway - 1) * 0.4
        path = path + sway[:, None] * left + AHEAD * self.walker.tempo * np.gradient(steady, self.interval, axis=0)
        if self.leash:
            path = path + self.smoothed(self.leash.holding(path) - path, 0.05)
        return self._from(self._at_rest(path), start * (1, 1, 0), self.initial_stance.velocities[0] * (1, 1, 0))

    @cached_property
    def velocity(self) -> Floats:
        return np.gradient(self.smoothed(self.path, 0.2), self.interval, axis=0) * self.settled[:, None]

    @cached_property
    def acceleration(self) -> Floats:
        return np.gradient(self.smoothed(self.velocity, 0.15), self.interval, axis=0) * self.settled[:, None]

    @cached_property
    def ground(self) -> Floats:
        """Its height under the body, without the steps."""
        stands = self.shares.sum(axis=0) > 0
        return self._at_rest(self.smoothed(np.interp(self.times, self.times[stands], self.pressure[stands, 2]), 0.2))

    @cached_property
    def climbing(self) -> Floats:
        """From -1 going downstairs to 1 going up."""
        rate = self.smoothed(np.gradient(self.ground, self.interval), 0.25)
        return np.clip(rate / (0.28 * self.walker.tempo), -1, 1) * self.settled

    @cached_property
    def vigour(self) -> Floats:
        """From 0 when standing to 1 at an ordinary pace."""
        return np.minimum(self.smoothed(np.abs(self.stride), 0.25) / 0.55, 1.2) * self.settled

    @cached_property
    def loading(self) -> Floats:
        """(2, keys): a bump from 0 to 1 as each leg takes the weight."""
        shares = np.array([np.where(foot.weights > 0, foot.since, 9) for foot in self.feet]) / (
            0.52 * self.walker.tempo
        )
        return np.where(shares < 1, power(shares, 1.5) * power(1 - shares.clip(max=1), 3) / 0.057, 0)

    @cached_property
    def twist(self) -> Floats:
        """The pelvis' turn about the heading."""
        return -TURN * self.sway * self.stride * (1 - 0.4 * self.running)

    @cached_property
    def tilt(self) -> Floats:
        """It drops on the side of the leg that swings. Positive lowers the left."""
        return -TILT * self.sway * self.smoothed(SIGNS @ self.loading, 0.03) * (0.4 + 0.6 * self.vigour) * self.settled

    @property
    def sway(self) -> float:
        return self.walker.style.sway * (1 + 0.15 * float(self.walker.habits[7]))

    def heights(self, hips: Floats, reach: Floats) -> Floats:
        """Of the pelvis, whose (keys, 2, 3) hips lie so from it. `reach` is (2, 2): each leg's `hinge_terms`.

        A knee that is nearly straight is flung about by the least change of height. Where one would snap, it is
        kept more bent.
        """
        offsets = self.path + hips.swapaxes(0, 1) - np.array([foot.ankles for foot in self.feet])
        apart, (fixed, swing) = length(offsets[..., :2]) ** 2, reach.T[..., None]
        stairs, start = ON_STAIRS * np.minimum(2 * np.abs(self.climbing), 1), self.initial_stance.frames[0, 2, 3]
        fading = 1 - minimum_jerk(self.times / (0.7 * self.walker.tempo))

        def ceiling(knees: Floats) -> Floats:
            squared = fixed + swing * np.cos(np.radians(knees + stairs))
            return (np.sqrt(np.maximum(squared - apart, 0.2 * squared)) - offsets[..., 2]).min(axis=0)

        wanted, least = ceiling(self._knees), np.tile(LOCKED + 2 * self.vigour + 5 * self.running, (2, 1))
        system = self._springs(wanted + min(start - wanted[0], 0) * fading)
        for _ in range(UNSNAPPING):
            highest = ceiling(least)
            heights = -system.solve_above(-highest - max(start - highest[0], 0) * power(fading, 4))
            knees = arccos(np.clip((apart + (heights + offsets[..., 2]) ** 2 - fixed) / swing, -1, 1))
            jolts = np.diff(knees, 2, axis=1, prepend=knees[:, :1], append=knees[:, -1:]) * self.walker.build.leg / 4
            snaps = (jolts > SNAP * (1 + self.running) * self.interval**2) & (knees < np.radians(32))
            if not snaps.any():
                break
            more = np.where(snaps, np.degrees(knees) - stairs + 4, 0)
            least = np.maximum(least, maximum_filter1d(more, 1 + 2 * round(0.04 / self.interval), axis=1))
        return heights

    @property
    def _knees(self) -> Floats:
        """(2, keys): how far each would like to be bent, if it alone set the height."""
        style, knees = self.walker.style, []
        for foot, loading in zip(self.feet, self.loading, strict=True):
            walking = STRAIGHT + (TENSE * style.tension**2 + LOADED * style.bounce * loading) * self.vigour
            share = foot.since / np.maximum(foot.since + foot.until, 1e-6)
            running = RUNNING_KNEE + RUNNING_LOADED * style.bounce**0.5 * np.sin(np.pi * power(share, 0.85))
            knees.append(np.where(foot.weights > 0, walking + self.running * (running - walking), STRAIGHT))
        return np.array(knees)

    def _springs(self, wanted: Floats) -> BandedLeastSquares:
        """For the depth, which is minus the height: near what is wanted, smooth, and in flight a free fall."""
        flies, system, count = self.shares.sum(axis=0) == 0, BandedLeastSquares(len(wanted), 2), len(wanted)
        stiffness = (
            self.walker.tempo / (2 * np.pi * SPRINGINESS * self.walker.style.bounce**0.35 * self.interval)
        ) ** 4
        system.pull(np.arange(count), -wanted, np.where(flies, 0.01, 1.0))
        weights = stiffness * np.where(flies, 3, 1 - 0.8 * self.running)
        system.differences(2, flies[1:-1] * GRAVITY * self.interval**2, weights[1:-1])
        first = self.initial_stance.frames[0, 2, 3] + np.array(
            [0, self.initial_stance.velocities[0, 2] * self.interval]
        )
        system.pull(np.array([0, 1]), -first, (1e9, 1 + stiffness))
        system.differences(1, 0.0, 1e3 * (np.arange(count - 1) == count - 2))
        return system

    def _at_rest(self, values: Floats) -> Floats:
        return values[-1] + ((values - values[-1]).T * self.settled).T

    def _from(self, values: Floats, start: Floats, velocity: Floats) -> Floats:
        """A path that has been bent to begin at a place with a velocity."""
        values = values + np.outer(1 - minimum_jerk(self.times / (0.5 * self.walker.tempo)), start - values[0])
        return values + np.outer(carried_on(self.times), velocity - (values[1] - values[0]) / self.interval)


def pelvis_turns(yaws: Floats, leans: Floats, tilts: Floats) -> Floats:
    turn, lean, tilt = (
        rotations.from_vector(np.outer(a, axis))
        for a, axis in zip((yaws, leans, tilts), np.eye(3)[[2, 0, 1]], strict=True)
    )
    return turn @ lean @ tilt
