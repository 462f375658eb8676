"""Plant the feet of a blended or warped motion, given the keys on which each foot should be on the ground.

Each footfall rolls over one footprint, as the gait's own footfalls do. `FootSolver` carries the change
through the air, and moves the pelvis and the legs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats, Ints, runs
from ..body.contacts import Contact
from ..body.foot import Foot, pitched
from ..body.kinematics import TOES
from ..body.stance import FEET
from ..editing.foot_solver import FIRM_WEIGHT, FootSolver, FootTargets
from ..geometry import rotations
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of, wrapped
from ..locomotion import sagging
from ..locomotion.walker import BodyMeasures
from ..motion.timing import minimum_jerk
from ..repeatable import exp
from .foot_channels import BEND, PITCH, ROLL, YAW, angles_of_axes, axes_of, channels_of, footprint_of

GroundFinder = Callable[[Ints, Floats, Floats], tuple[Floats, Floats]]
"""A function from some footprints' sides, rough points and yaws to their points on the ground, and its normals."""

FLAT_PITCH = np.radians(7)  # radians within which a standing sole is eased toward flat (tuned)
WOBBLE = np.radians(16)  # radians of yaw within which a standing foot's turn is undone (tuned)
LOOSE_WEIGHT = 0.3  # weight of the first and the last key of a footfall (tuned)
NEAR_FIXED_WEIGHT = 50.0  # weight of a key beside a fixed one, in placing a footprint (tuned)
SWING_CLEARANCE = 0.015  # metres in an adult between a swinging foot and the ground (tuned)
STAIR_HEIGHT = 0.1  # metres in an adult between two footprints' levels, from which they are on a stair (tuned)
LANDING_SPEED = 0.06  # m/s in an adult at which a foot may still move as it lands or leaves (tuned)
RISE_TIME = 0.06  # seconds in an adult in which a lifted foot gains its clearance (tuned)
DECAY_TIME = 0.16  # seconds in an adult over which a change to a foot dies away in the air (tuned)
TOE_DECAY_TIME = 0.03  # the same for a change to the toes (tuned)
FADE_TIME = 0.2  # seconds in an adult over which changes fade toward a fixed key (tuned)


@dataclass(frozen=True, eq=False)
class FootPlanter:
    """The foot contacts of one motion and the ground under it, by which its frames can be planted."""

    build: BodyMeasures
    stands: Bools  # (keys, 2): whether each foot is on the ground
    fixed: Bools  # the keys that must stay as they are
    find_ground: GroundFinder
    interval: float

    @cached_property
    def solver(self) -> FootSolver:
        """Return the solver for these contacts."""
        falls = ((foot, run) for foot, own in zip(FEET, self.stands.T, strict=True) for run in runs(own))
        contacts = tuple(Contact(foot, *run, bears_weight=True) for foot, run in falls)
        return FootSolver(self.build.size, self.interval, self.fixed, contacts)

    def planted(self, given: Floats, spread: Floats | float = 0.0) -> Floats:
        """Return (keys, joints, 3, 4) frames with the feet planted.

        The ankles are first moved by a (keys, 2, 3) spread.
        """
        spread = np.broadcast_to(spread, (len(given), 2, 3))
        feet = [_PlantedFoot(self, side, channels_of(self.build, given, side), spread[:, side]) for side in range(2)]
        targets = {**feet[0].targets(0.0), **feet[1].targets(0.0)}
        shifts = self.solver.pelvis_shifts(given, targets)
        lifts = self._sag_lifts(self.solver.solved(given, targets, shifts), feet)
        return self.solver.solved(given, {**feet[0].targets(lifts[0]), **feet[1].targets(lifts[1])}, shifts)

    def _sag_lifts(self, frames: Floats, feet: list["_PlantedFoot"]) -> Floats:
        """Return the (2, keys) metres to raise each foot so that its skin stays out of the ground, between keys too."""
        played = sagging.on_moments(self.build, frames, self.interval)
        lifts = np.zeros((2, len(frames)))
        moments = np.arange(len(played))
        for side, track in enumerate(feet):
            heights = sagging.sole_heights(self.build, side, played, *(part[moments // 2] for part in track.ground))
            lifts[side] = sagging.lifts_for(self.build, len(frames), moments, -heights)
        return lifts


def _with_dead_band(yaws: Floats, keys: float) -> Floats:
    """Return a standing foot's yaws, held still until they have turned further than a wobble, and smoothed."""
    if np.ptp(yaws) <= WOBBLE:
        return 0 * yaws
    held = accumulate(yaws.tolist(), lambda held, yaw: min(max(held, yaw - 0.6 * WOBBLE), yaw + 0.6 * WOBBLE))
    return gaussian_filter1d(np.array(list(held)), keys, mode="nearest")


@dataclass(frozen=True, eq=False)
class _PlantedFoot:
    """The solution for one foot: its footfalls on the ground, and its swings between them."""

    planter: FootPlanter
    side: int
    given: Floats  # (keys, 7) channels before planting
    spread: Floats  # (keys, 3) metres by which the ankle is moved first

    @property
    def foot(self) -> Foot:
        return self.planter.build.feet[self.side]

    def targets(self, lifts: Floats | float) -> FootTargets:
        """Return the frames of the planted foot and its toes, raised by some metres on each key."""
        channels, splay = self.solved, self.foot.splay
        axes, ankles = axes_of(channels), channels[:, :3] + np.outer(lifts, Z)
        toes = rotations.frame(axes @ pitched(-channels[:, BEND]) @ splay, ankles)
        return {FEET[self.side]: rotations.frame(axes @ splay, ankles), TOES[self.side]: toes}

    @cached_property
    def _footfalls(self) -> tuple[Ints, Floats, Floats, Floats]:
        """Return the keys on which the foot stands, with its channels, footprint and ground normal on each."""
        planter = self.planter
        spans = list(runs(planter.stands[:, self.side]))
        if not spans:
            return np.zeros(0, int), self.given[:0], self.spread[:0], self.spread[:0]
        falls = [self._footfall(np.arange(first, last + 1)) for first, last in spans]
        keys, channels, points, pivots = (np.concatenate(part) for part in zip(*falls, strict=True))
        counts = [len(fall[0]) for fall in falls]
        middles = np.cumsum(counts) - 1 - np.array(counts) // 2
        found = planter.find_ground(np.full(len(falls), self.side), (points + pivots)[middles], channels[middles, YAW])
        grounds, normals = (np.repeat(part, counts, axis=0) for part in found)
        points += pivots
        points[:, 2] -= ((points - grounds) * normals).sum(axis=1) / normals[:, 2]
        turns = rotations.from_axes(normals, -ahead_of(channels[:, YAW]))
        channels[:, :3] = points + rotations.rotate(turns, self.foot.ankle_at(channels[:, PITCH]))
        channels[:, BEND] = self.foot.bends(channels[:, PITCH])
        angles = angles_of_axes(turns @ pitched(channels[:, PITCH]))
        channels[:, YAW:BEND] += wrapped(angles - channels[:, YAW:BEND])
        for own in np.split(np.arange(len(keys)), np.cumsum(counts)[:-1]):
            # Fade out the difference on a fixed key, so that the foot does not slide.
            if len(held := own[planter.fixed[keys[own]]]):
                nearest = held[np.abs(own[:, None] - held).argmin(axis=1)]
                left = 1 - planter.solver.freedom(FADE_TIME)[keys[own], None]
                channels[own] += left * (self.given[keys[nearest]] - channels[nearest])
        return keys, channels, points, normals

    def _footfall(self, keys: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """Return one footfall's keys, its channels with a level sole, its footprint, and that footprint's shifts.

        The footprint shifts as the foot pivots on its heel or its ball.
        """
        channels = self.given[keys]
        foot = self.foot
        fixed = self.planter.fixed[keys]
        weights = fixed if fixed.any() else 0.1 + exp(-((channels[:, PITCH] / (2 * FLAT_PITCH)) ** 2))
        weights = weights * (1 + NEAR_FIXED_WEIGHT * (1 - self.planter.solver.freedom(FADE_TIME)[keys]) ** 2)
        pivoting = _with_dead_band(channels[:, YAW], self.planter.solver.keys_in(RISE_TIME))
        channels[:, YAW] = pivoting + np.average(channels[:, YAW] - pivoting, weights=weights)
        channels[:, ROLL] = 0
        channels[:, PITCH] *= minimum_jerk(np.abs(channels[:, PITCH]) / FLAT_PITCH)
        lever_arms = np.where(channels[1:, PITCH] < 0, -0.8 * foot.heel, 0.7 * foot.tip)[:, None]
        pivots = np.vstack([np.zeros(3), -(lever_arms * np.diff(ahead_of(channels[:, YAW]), axis=0)).cumsum(axis=0)])
        points = footprint_of(foot, self.given[keys]) + self.spread[keys] - pivots
        return keys, channels, np.tile(np.average(points, axis=0, weights=weights), (len(keys), 1)), pivots

    @cached_property
    def ground(self) -> tuple[Floats, Floats]:
        """Return a point of the ground under the foot on each key, and its normal.

        On a stair, the lower level counts.
        """
        keys, _, points, normals = self._footfalls
        every = np.arange(len(self.given))
        if not len(keys):
            return self.given[:, :3] - 10 * Z, np.tile(Z, (len(every), 1))
        before, after = (np.searchsorted(keys, every, side) - (side == "right") for side in ("right", "left"))
        before = before.clip(0)
        after = after.clip(0, len(keys) - 1)
        a, b = points[before], points[after]
        shares = (length((self.given[:, :3] - a)[:, :2]) / np.maximum(length(b - a), 1e-9)).clip(0, 1)[:, None]
        is_step = np.abs(b[:, 2:] - a[:, 2:]) > STAIR_HEIGHT * self.planter.build.size + 0.05 * length(b - a)[:, None]
        shares = np.where(is_step, b[:, 2:] < a[:, 2:], shares)
        return a + shares * (b - a), rotations.unit(normals[before] + shares * (normals[after] - normals[before]))

    @cached_property
    def solved(self) -> Floats:
        """Return the foot's (keys, 7) channels after planting."""
        planter, (keys, wanted, _, _) = self.planter, self._footfalls
        channels = self.given.copy()
        is_free = ~planter.stands[:, self.side] & ~planter.fixed
        channels[:, :3] += self.spread
        # On the first and last key of a footfall the foot often still moves, and holding it would snap the knee.
        weights = np.where(maximum_filter1d(is_free, 3) & ~planter.fixed, LOOSE_WEIGHT, FIRM_WEIGHT)[keys]
        play = LANDING_SPEED * planter.build.size * planter.interval
        for channel in (0, 1, YAW, ROLL, PITCH, 2, BEND):
            seconds = {2: DECAY_TIME / 2, BEND: TOE_DECAY_TIME}.get(channel, DECAY_TIME)
            due = wanted[:, channel] - channels[keys, channel]
            if channel < 2:
                due = planter.solver.carried(keys, due, weights, seconds)[keys].clip(due - play, due + play)
            bound = {2: self._least_rise, BEND: self._least_bend}.get(channel)
            least = np.where(is_free, bound(channels), -np.inf) if bound else -np.inf
            channels[:, channel] += planter.solver.carried(
                keys, due, weights if channel == 2 else FIRM_WEIGHT, seconds, least
            )
        return channels

    def _least_rise(self, channels: Floats) -> Floats:
        """Return the least rise on each key that clears the ground, with the toes bent as they would be on it.

        Lifting the foot for the toes' sake would bend the knee.
        """
        eased = self.planter.solver.freedom(FADE_TIME)
        bends = channels[:, BEND] + eased * (self.foot.bends(channels[:, PITCH]) - channels[:, BEND])
        return self._height_shortfall(channels, bends)

    def _least_bend(self, channels: Floats) -> Floats:
        """Return the least change of the toes' bend on each key for the toes to clear the ground too."""
        most = self.foot.bends(channels[:, PITCH])
        shares = np.linspace(0, 1, 5)
        shortfalls = np.array([self._height_shortfall(channels, share * most) for share in shares])
        shortfalls = np.maximum.accumulate(shortfalls[::-1])[::-1]
        needed = np.clip(shortfalls[:-1] / np.maximum(-np.diff(shortfalls, axis=0), 1e-9), 0, 1).mean(axis=0)
        return most * needed - channels[:, BEND]

    def _height_shortfall(self, channels: Floats, bends: Floats) -> Floats:
        """Return the metres by which the foot is too low on each key, with its toes at some bends."""
        points, normals = self.ground
        lowest = self.foot.lowest(rotations.rotate(rotations.transposed(axes_of(channels)), normals), bends)
        return self._clearance - lowest - ((channels[:, :3] - points) * normals).sum(axis=1)

    @cached_property
    def _clearance(self) -> Floats:
        """Return the metres that the foot must clear the ground by on each key.

        A slow foot takes longer to gain them.
        """
        planter = self.planter
        is_up = ~planter.stands[:, self.side]
        keys = distance_transform_edt(is_up)
        speeds = length(np.gradient(self.given[:, :3], axis=0)) / planter.interval
        for first, last in runs(is_up):
            keys[first : last + 1] *= np.clip(speeds[first : last + 1].max() / planter.build.step_scale**0.5, 0.35, 1)
        rise = minimum_jerk(keys / planter.solver.keys_in(RISE_TIME)) * planter.solver.freedom(FADE_TIME)
        return SWING_CLEARANCE * planter.build.size * rise
