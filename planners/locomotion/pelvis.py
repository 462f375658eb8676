"""Compute the pelvis' trajectory from the tracks of the feet.

Seen from above, the pelvis is an inverted pendulum over the feet's centre of pressure. That gives the sway, the shift
of weight before a start, and the lean into a turn. Its height is the smooth curve that keeps just within the legs'
reach.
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
from ..motion.timing import carry_over, minimum_jerk
from ..repeatable import arccos, power
from .fading import inertialised
from .feet import LONG_STANCE, FootTrack
from .initial_stance import InitialStance
from .walker import SIDE_SIGNS, Walker

PENDULUM_LENGTH = 1.2  # leg lengths (tuned)
HIP_LEAD = 0.047  # seconds in an adult of travel by which the hips lead the pendulum (tuned)
MIN_KNEE_BEND = 7  # degrees (tuned)
STANDING_KNEE_BEND = 8  # degrees (tuned)
LOADING_KNEE_BEND = 15  # degrees more as the leg takes the weight (tuned)
TENSE_KNEE_BEND = 16  # degrees more at the style's full tension (tuned)
RUNNING_KNEE_BEND = 13  # degrees as a runner lands (tuned)
RUNNING_LOADING_KNEE_BEND = 40  # degrees more in the middle of a runner's stance (tuned)
STAIRS_KNEE_BEND = 13  # degrees more on stairs (tuned)
MAX_KNEE_ACCELERATION = 36.0  # m/s² with which a nearly straight knee may be thrown forward (tuned)
KNEE_POP_ROUNDS = 5  # rounds of bending the knees further where they accelerate more (tuned)
RISE_TIME = 0.7  # seconds in an adult in which a pelvis that starts low comes up (tuned)
HEIGHT_CUTOFF = 3.1  # Hz above which the height does not follow the legs (tuned)
PELVIC_ROTATION = np.radians(5.5)  # radians in a full step (Boulic, Magnenat-Thalmann and Thalmann, 1990)
PELVIC_LIST = np.radians(3.5)  # radians in a full step (Boulic, Magnenat-Thalmann and Thalmann, 1990)


class PelvisBound(NamedTuple):
    """A soft limit on how far the pelvis may stray from a given track, seen from above."""

    places: Floats  # (keys, 3); the last row holds for any later keys
    slack: Floats  # (keys,) metres

    def constrain(self, path: Floats) -> Floats:
        """Return a (keys, 3) path with its distance from the track smoothly limited to the slack."""
        keys = np.minimum(np.arange(len(path)), len(self.slack) - 1)
        away = (path - self.places[keys]) * (1, 1, 0)
        return path - away + away / power(1 + power((length(away) / self.slack[keys])[:, None], 3), 1 / 3)


@dataclass(frozen=True, eq=False)
class PelvisTrajectory:
    """The pelvis' motion on every key, and the signals of the gait that the upper body shares."""

    walker: Walker
    feet: tuple[FootTrack, FootTrack]
    initial_stance: InitialStance
    running: Floats  # (keys,) from 0 for a walk to 1 for a run
    interval: float  # seconds between keys
    bound: PelvisBound | None = None

    def smoothed(self, values: Floats, seconds: float) -> Floats:
        """Return a signal filtered by a Gaussian whose deviation is given in seconds in an adult."""
        return np.asarray(
            gaussian_filter1d(values, seconds * self.walker.time_scale / self.interval, axis=0, mode="nearest")
        )

    def later(self, values: Floats, seconds: float) -> Floats:
        """Return a signal as it will be some seconds in an adult later."""
        keys = np.arange(len(values))
        return np.interp(keys + seconds * self.walker.time_scale / self.interval, keys, values)

    @cached_property
    def times(self) -> Floats:
        """The time of each key, in seconds."""
        return np.arange(len(self.running)) * self.interval

    @cached_property
    def fade_out(self) -> Floats:
        """A factor that falls from 1 to 0 over the last keys, so that whatever still moves comes to rest."""
        return minimum_jerk((self.times[-1] - self.times) / (0.4 * self.walker.time_scale))

    @cached_property
    def heading(self) -> Floats:
        """The body's yaw in radians, which is the smoothed mean of the feet's yaws."""
        return self._brought_to_rest(self.smoothed((self.feet[0].yaws + self.feet[1].yaws) / 2, 0.16))

    @cached_property
    def stride(self) -> Floats:
        """How far the left foot is ahead of the right, where 1 is a full step."""
        apart = ((self.feet[0].ankles - self.feet[1].ankles) * ahead_of(self.heading)).sum(axis=1)
        apart = self.smoothed(apart, 0.05) / (0.6 * self.walker.measures.step_scale)
        apart += self.running * (self.later(apart, 0.045) - apart)
        return 1.6 * np.tanh(apart / 1.6) * self.fade_out

    @cached_property
    def weight_shares(self) -> Floats:
        """The (2, keys) share of the weight on each foot. Both are zero in flight."""
        weights = np.array([foot.weights for foot in self.feet])
        return weights / np.maximum(weights.sum(axis=0), 1e-9)

    @cached_property
    def pressure_centre(self) -> Floats:
        """The (keys, 3) centre of pressure on the ground."""
        return np.einsum("fk,fkd->kd", self.weight_shares, [foot.pressure_centres for foot in self.feet])

    @cached_property
    def path(self) -> Floats:
        """The (keys, 3) position of the pelvis seen from above, with a height of zero."""
        count = len(self.times)
        start = self.initial_stance.frames[0, :, 3]
        pressure = self.pressure_centre

        # Solve the pendulum's equation on all keys at once, as a tridiagonal system with both ends fixed.
        pull = (
            GRAVITY / (PENDULUM_LENGTH * self.walker.measures.leg) * self.interval**2 * self.weight_shares.sum(axis=0)
        )
        pull *= 1 + 0.3 * self.running
        bands = np.array([np.full(count, -1.0), 2 + pull, np.full(count, -1.0)])
        right = pull[:, None] * pressure
        bands[1, [0, -1]] = 1
        bands[0, 1] = 0
        bands[2, -2] = 0
        right[0] = start
        right[-1] = pressure[-1]
        path = solve_banded((1, 1), bands, right) * (1, 1, 0)

        # Scale the sway by the style, and let the hips lead.
        steady = self.smoothed(path, 0.25)
        left = left_of(self.heading)
        sway = ((path - steady) * left).sum(axis=1) * (self.walker.style.sway - 1) * 0.4
        path = (
            path + sway[:, None] * left + HIP_LEAD * self.walker.time_scale * np.gradient(steady, self.interval, axis=0)
        )
        if self.bound:
            path = path + self.smoothed(self.bound.constrain(path) - path, 0.05)
        return self._starting_from(
            self._brought_to_rest(path), start * (1, 1, 0), self.initial_stance.velocities[0] * (1, 1, 0)
        )

    @cached_property
    def velocity(self) -> Floats:
        """The (keys, 3) level velocity in m/s, smoothed so that it has no sway."""
        return np.gradient(self.smoothed(self.path, 0.2), self.interval, axis=0) * self.fade_out[:, None]

    @cached_property
    def acceleration(self) -> Floats:
        """The (keys, 3) smoothed level acceleration, in m/s²."""
        return np.gradient(self.smoothed(self.velocity, 0.15), self.interval, axis=0) * self.fade_out[:, None]

    @cached_property
    def ground_height(self) -> Floats:
        """The height of the ground under the body, smoothed so that stairs become a ramp."""
        stands = self.weight_shares.sum(axis=0) > 0
        return self._brought_to_rest(
            self.smoothed(np.interp(self.times, self.times[stands], self.pressure_centre[stands, 2]), 0.2)
        )

    @cached_property
    def climbing(self) -> Floats:
        """How much the walker climbs, from -1 going downstairs to 1 going up."""
        rate = self.smoothed(np.gradient(self.ground_height, self.interval), 0.25)
        return np.clip(rate / (0.28 * self.walker.time_scale), -1, 1) * self.fade_out

    @cached_property
    def intensity(self) -> Floats:
        """How strongly the body moves, from 0 when standing to about 1 at an ordinary pace."""
        return np.minimum(self.smoothed(np.abs(self.stride), 0.25) / 0.55, 1.2) * self.fade_out

    @cached_property
    def loading(self) -> Floats:
        """The (2, keys) loading response: a bump from 0 to 1 and back as each leg takes the weight."""
        since_landing = np.array([np.where(foot.weights > 0, foot.since_landing, LONG_STANCE) for foot in self.feet])
        shares = since_landing / (0.52 * self.walker.time_scale)
        return np.where(shares < 1, power(shares, 1.5) * power(1 - shares.clip(max=1), 3) / 0.057, 0)

    @cached_property
    def twist(self) -> Floats:
        """The pelvis' rotation about the vertical, in radians from the heading."""
        return -PELVIC_ROTATION * self.sway * self.stride * (1 - 0.4 * self.running)

    @cached_property
    def tilt(self) -> Floats:
        """The pelvis' list in radians, which drops the side of the swinging leg. A positive value lowers the left."""
        loaded_side = self.smoothed(SIDE_SIGNS @ self.loading, 0.03)
        return -PELVIC_LIST * self.sway * loaded_side * (0.4 + 0.6 * self.intensity) * self.fade_out

    @property
    def sway(self) -> float:
        """The factor on the motion of the hips and shoulders, from the style and the walker's own variation."""
        return self.walker.style.sway * (1 + 0.15 * float(self.walker.variations[7]))

    def heights(self, hips: Floats, leg_terms: Floats) -> Floats:
        """Return the pelvis' height in the world on every key.

        `hips` is the (keys, 2, 3) offset of each hip from the pelvis, and `leg_terms` is each leg's two `hinge_terms`.
        A knee that is nearly straight is flung about by the least change of height, so it is kept more bent wherever it
        would pop.
        """
        offsets = self.path + hips.swapaxes(0, 1) - np.array([foot.ankles for foot in self.feet])
        apart = length(offsets[..., :2]) ** 2
        fixed, swing = leg_terms.T[..., None]
        stairs = STAIRS_KNEE_BEND * np.minimum(2 * np.abs(self.climbing), 1)
        start = self.initial_stance.frames[0, 2, 3]
        rise_time = RISE_TIME * self.walker.time_scale
        fading = 1 - minimum_jerk(self.times / rise_time)

        def ceiling(knees: Floats) -> Floats:
            squared = fixed + swing * np.cos(np.radians(knees + stairs))
            return (np.sqrt(np.maximum(squared - apart, 0.2 * squared)) - offsets[..., 2]).min(axis=0)

        wanted = ceiling(self._preferred_knee_bends)
        least = np.tile(MIN_KNEE_BEND + 2 * self.intensity + 5 * self.running, (2, 1))
        goes_on = self.initial_stance.is_stirring(self.walker.time_scale)
        below, rising = np.minimum([start - wanted[0]], 0), goes_on * self.initial_stance.velocities[0, 2:].clip(min=0)
        system = self._height_system(wanted + inertialised(self.times, below, rising, rise_time, goes_on)[:, 0])
        for _ in range(KNEE_POP_ROUNDS):
            highest = ceiling(least)
            heights = -system.solve_above(-highest - max(start - highest[0], 0) * power(fading, 4))
            knees = arccos(np.clip((apart + (heights + offsets[..., 2]) ** 2 - fixed) / swing, -1, 1))
            accelerations = (
                np.diff(knees, 2, axis=1, prepend=knees[:, :1], append=knees[:, -1:]) * self.walker.measures.leg / 4
            )
            is_straight = knees < np.radians(32)
            pops = (accelerations > MAX_KNEE_ACCELERATION * (1 + self.running) * self.interval**2) & is_straight
            if not pops.any():
                break
            more = np.where(pops, np.degrees(knees) - stairs + 4, 0)
            least = np.maximum(least, maximum_filter1d(more, 1 + 2 * round(0.04 / self.interval), axis=1))
        return heights

    @property
    def _preferred_knee_bends(self) -> Floats:
        """The (2, keys) degrees by which each knee would be bent if its leg alone set the height."""
        style = self.walker.style
        knees = []
        for foot, loading in zip(self.feet, self.loading, strict=True):
            walking = (
                STANDING_KNEE_BEND
                + (TENSE_KNEE_BEND * style.tension**2 + LOADING_KNEE_BEND * style.bounce * loading) * self.intensity
            )
            share = foot.since_landing / np.maximum(foot.since_landing + foot.until_lift, 1e-6)
            arch = np.sin(np.pi * power(share, 0.85))
            running = RUNNING_KNEE_BEND + RUNNING_LOADING_KNEE_BEND * style.bounce**0.5 * arch
            knees.append(np.where(foot.weights > 0, walking + self.running * (running - walking), STANDING_KNEE_BEND))
        return np.array(knees)

    def _height_system(self, wanted: Floats) -> BandedLeastSquares:
        """Return the least-squares system for minus the height.

        Its solution is near what is wanted, smooth, and in flight a free fall.
        """
        flies = self.weight_shares.sum(axis=0) == 0
        system = BandedLeastSquares(len(wanted), 2)
        count = len(wanted)
        cutoff = 2 * np.pi * HEIGHT_CUTOFF * self.walker.style.bounce**0.35 * self.interval
        stiffness = (self.walker.time_scale / cutoff) ** 4
        system.penalise_values(np.arange(count), -wanted, np.where(flies, 0.01, 1.0))
        weights = stiffness * np.where(flies, 3, 1 - 0.8 * self.running)
        system.penalise_differences(2, flies[1:-1] * GRAVITY * self.interval**2, weights[1:-1])
        first_rise = self.initial_stance.velocities[0, 2] * self.interval
        first = self.initial_stance.frames[0, 2, 3] + np.array([0, first_rise])
        system.penalise_values(np.array([0, 1]), -first, (1e9, 1 + stiffness))
        system.penalise_differences(1, 0.0, 1e3 * (np.arange(count - 1) == count - 2))
        return system

    def _brought_to_rest(self, values: Floats) -> Floats:
        """Return a signal that eases into its last value."""
        return values[-1] + ((values - values[-1]).T * self.fade_out).T

    def _starting_from(self, values: Floats, start: Floats, velocity: Floats) -> Floats:
        """Return a path that has been bent to begin at a given place with a given velocity."""
        values = values + np.outer(1 - minimum_jerk(self.times / (0.5 * self.walker.time_scale)), start - values[0])
        return values + np.outer(carry_over(self.times), velocity - (values[1] - values[0]) / self.interval)


def pelvis_rotations(yaws: Floats, leans: Floats, tilts: Floats) -> Floats:
    """Return (n, 3, 3) rotations by yaws about Z, leans about X and tilts about Y, in radians."""
    turn, lean, tilt = (
        rotations.from_vector(np.outer(a, axis))
        for a, axis in zip((yaws, leans, tilts), np.eye(3)[[2, 0, 1]], strict=True)
    )
    return turn @ lean @ tilt
