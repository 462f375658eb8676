"""Stand a blended or warped motion's feet on the ground, where it is known on which keys they should be there.

Each footfall rolls over one footprint, as the gait's own does. What that changes is carried smoothly through the air,
and the pelvis goes along as far as keeps the knees as they were (after Kovar, Schreiner and Gleicher, 2002).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d, maximum_filter1d

from ..arrays import Bools, Floats, Ints
from ..body.foot import Foot, pitched
from ..body.kinematics import TOES
from ..body.leg_ik import full_length, put_foot
from ..body.stance import FEET, whole_leg
from ..editing.motion_in_scene import runs
from ..geometry import rotations
from ..geometry.rotations import Y, Z, length
from ..geometry.yaws import ahead_of, turned, wrapped
from ..locomotion import sagging
from ..locomotion.walker import BodyMeasures
from ..motion.banded import BandedLeastSquares
from ..motion.timing import minimum_jerk
from ..repeatable import arcsin, arctan2, exp

Footing = Callable[[Ints, Floats, Floats], tuple[Floats, Floats]]
"""From the sides, the rough points and the yaws of some footprints, to their points on the ground and its normals."""

YAW, ROLL, PITCH, BEND = range(3, 7)  # a foot's channels, after its ankle's place
FLAT, WOBBLE = np.radians([7, 16])  # a sole within the one is laid flat, and a turn within the other is undone
FIRM, LOOSE = 1e4, 0.3  # weights: of a key that must be met, and of those at the ends of a footfall
HELD = 50.0  # the weight of a key beside a fixed one, in placing a footprint
# In an adult's metres and seconds.
CLEARANCE, STEP, PLAY = 0.015, 0.1, 0.06  # the last is the speed at which a foot may land or leave
RISING, SETTLING, UNBENDING, FOLLOWING, FADING, BOBBING = 0.06, 0.16, 0.03, 0.25, 0.2, 0.05
STRAIGHT, STRAIGHTEST = 0.99, 0.998  # shares of a leg's length: to which it may be drawn out, and which it may keep


@dataclass(frozen=True, eq=False)
class FootPlanter:
    build: BodyMeasures
    stands: Bools  # (keys, 2)
    fixed: Bools  # keys that must stay as they are
    footing: Footing
    interval: float

    def keys_in(self, seconds: float) -> float:
        return float(seconds * self.build.scale**0.5 / self.interval)

    @cached_property
    def _from_fixed(self) -> Floats:
        return np.asarray(distance_transform_edt(~self.fixed)) if self.fixed.any() else np.full(len(self.fixed), np.inf)

    def freedom(self, seconds: float) -> Floats:
        """On each key: 0 where it is fixed, and 1 from some time away."""
        return minimum_jerk(self._from_fixed / self.keys_in(seconds))

    def planted(self, given: Floats, spread: Floats | float = 0.0) -> Floats:
        """(keys, joints, 3, 4) frames. The ankles are first moved by a (keys, 2, 3) spread."""
        spread = np.broadcast_to(spread, (len(given), 2, 3))
        feet = [_PlantedFoot(self, side, channels_of(self.build, given, side), spread[:, side]) for side in range(2)]
        frames = given.copy()
        frames[..., 3] += self._pelvis(given, feet)[:, None]
        lifts = self._sags(self._with_feet(frames, feet, np.zeros((2, len(given)))), feet)
        frames = self._with_feet(frames, feet, lifts)
        frames[self.fixed] = given[self.fixed]
        return frames

    def smooth(self, seconds: float) -> BandedLeastSquares:
        """A change that dies away by itself, and is none on the fixed keys."""
        system, keys = BandedLeastSquares(len(self.fixed), 2), self.keys_in(seconds)
        system.pull(np.arange(len(self.fixed)), 0, keys**-4 + FIRM * self.fixed)
        system.differences(1, 0, 2 * keys**-2)
        system.differences(2, 0, 1)
        return system

    def _pelvis(self, given: Floats, feet: list["_PlantedFoot"]) -> Floats:
        """(keys, 3): its shift."""
        shifts = np.array([foot.solved[:, :3] - foot.given[:, :3] for foot in feet])
        shift = gaussian_filter1d(shifts.mean(axis=0), self.keys_in(FOLLOWING), axis=0, mode="nearest")
        shift *= self.freedom(2 * FADING)[:, None] * (1, 1, 0)
        system, keys = self.smooth(BOBBING * 2), np.arange(len(given))
        least = np.full(len(given), -np.inf)
        for side, foot in enumerate(feet):
            leg = given[:, whole_leg(FEET[side])]
            own, full = length(leg[:, 0, :, 3] - leg[:, 2, :, 3]), full_length(leg)
            line = leg[:, 0, :, 3] + shift - foot.solved[:, :3]
            same, most = (
                line[:, 2] - np.sqrt(np.maximum(span**2 - length(line[:, :2]) ** 2, 0))
                for span in (own, np.clip(own, STRAIGHT * full, STRAIGHTEST * full))
            )
            system.pull(keys, same, self.stands[:, side] * self.keys_in(BOBBING * 2) ** -4 * 3)
            least = np.maximum(least, most)
        shift[:, 2] = -system.solve_above(np.where(self.fixed, -np.inf, np.minimum(least, 0.3 * self.build.leg)))
        return shift

    def _with_feet(self, frames: Floats, feet: list["_PlantedFoot"], lifts: Floats) -> Floats:
        frames = frames.copy()
        for side, (track, lift) in enumerate(zip(feet, lifts, strict=True)):
            channels, splay, leg = track.solved, track.foot.splay, whole_leg(FEET[side])
            wanted = rotations.frame(_axes(channels) @ splay, channels[:, :3] + np.outer(lift, Z))
            frames[:, leg] = put_foot(frames[:, leg], wanted)
            frames[:, TOES[side], :, :3] = wanted[..., :3] @ splay.T @ pitched(-channels[:, BEND]) @ splay
        return frames

    def _sags(self, frames: Floats, feet: list["_PlantedFoot"]) -> Floats:
        """(2, keys): how far each foot must be raised for its skin to stay out of the ground, between the keys too."""
        played, lifts = sagging.on_moments(self.build, frames, self.interval), np.zeros((2, len(frames)))
        moments = np.arange(len(played))
        for side, track in enumerate(feet):
            heights = sagging.sole_heights(self.build, side, played, *(part[moments // 2] for part in track.ground))
            lifts[side] = sagging.lifts_for(self.build, len(frames), moments, -heights)
        return lifts


def channels_of(build: BodyMeasures, frames: Floats, side: int) -> Floats:
    """(keys, 7) of a foot."""
    foot, splay = frames[:, FEET[side]], build.feet[side].splay
    toes = splay @ rotations.transposed(foot[..., :3]) @ frames[:, TOES[side], :, :3] @ splay.T
    return np.column_stack([foot[..., 3], _angles(foot[..., :3] @ splay.T), -arctan2(toes[:, 2, 1], toes[:, 2, 2])])


def footprint_of(foot: Foot, channels: Floats) -> Floats:
    """For each key, the point of the ground over which a foot would have rolled to where it is."""
    return channels[:, :3] - rotations.rotate(turned(channels[:, YAW]), foot.ankle_at(channels[:, PITCH]))


def _angles(axes: Floats) -> Floats:
    yaws, pitches = arctan2(axes[:, 1, 0], axes[:, 0, 0]), arctan2(axes[:, 2, 1], axes[:, 2, 2])
    return np.column_stack([np.unwrap(yaws), -arcsin(axes[:, 2, 0].clip(-1, 1)), np.unwrap(pitches)])


def _with_play(yaws: Floats, keys: float) -> Floats:
    """Still until they have turned further than a standing foot wobbles."""
    if np.ptp(yaws) <= WOBBLE:
        return 0 * yaws
    held = accumulate(yaws.tolist(), lambda held, yaw: min(max(held, yaw - 0.6 * WOBBLE), yaw + 0.6 * WOBBLE))
    return gaussian_filter1d(np.array(list(held)), keys, mode="nearest")


def _axes(channels: Floats) -> Floats:
    return (
        turned(channels[:, YAW]) @ rotations.from_vector(np.outer(channels[:, ROLL], Y)) @ pitched(channels[:, PITCH])
    )


@dataclass(frozen=True, eq=False)
class _PlantedFoot:
    """One foot."""

    planting: FootPlanter
    side: int
    given: Floats  # its channels
    spread: Floats

    @property
    def foot(self) -> Foot:
        return self.planting.build.feet[self.side]

    @cached_property
    def _falls(self) -> tuple[Ints, Floats, Floats, Floats]:
        """The keys on which it stands, and for each its channels, its footprint and the ground's normal."""
        planting, spans = self.planting, list(runs(self.planting.stands[:, self.side]))
        if not spans:
            return np.zeros(0, int), self.given[:0], self.spread[:0], self.spread[:0]
        falls = [self._fall(np.arange(first, last + 1)) for first, last in spans]
        keys, channels, points, pivots = (np.concatenate(part) for part in zip(*falls, strict=True))
        counts = [len(fall[0]) for fall in falls]
        middles = np.cumsum(counts) - 1 - np.array(counts) // 2
        found = planting.footing(np.full(len(falls), self.side), (points + pivots)[middles], channels[middles, YAW])
        grounds, normals = (np.repeat(part, counts, axis=0) for part in found)
        points += pivots
        points[:, 2] -= ((points - grounds) * normals).sum(axis=1) / normals[:, 2]
        turns = rotations.aimed(normals, -ahead_of(channels[:, YAW]))
        channels[:, :3] = points + rotations.rotate(turns, self.foot.ankle_at(channels[:, PITCH]))
        channels[:, BEND], angles = self.foot.bends(channels[:, PITCH]), _angles(turns @ pitched(channels[:, PITCH]))
        channels[:, YAW:BEND] += wrapped(angles - channels[:, YAW:BEND])
        for own in np.split(np.arange(len(keys)), np.cumsum(counts)[:-1]):
            if len(held := own[planting.fixed[keys[own]]]):  # what it differs by there fades, so that it does not slide
                nearest = held[np.abs(own[:, None] - held).argmin(axis=1)]
                left = 1 - planting.freedom(FADING)[keys[own], None]
                channels[own] += left * (self.given[keys[nearest]] - channels[nearest])
        return keys, channels, points, normals

    def _fall(self, keys: Ints) -> tuple[Ints, Floats, Floats, Floats]:
        """Its channels with a level sole, its footprint, and how that shifts as the foot pivots on its heel or ball."""
        channels, foot, fixed = self.given[keys], self.foot, self.planting.fixed[keys]
        weights = fixed if fixed.any() else 0.1 + exp(-((channels[:, PITCH] / (2 * FLAT)) ** 2))
        weights = weights * (1 + HELD * (1 - self.planting.freedom(FADING)[keys]) ** 2)
        pivoting = _with_play(channels[:, YAW], self.planting.keys_in(RISING))
        channels[:, YAW], channels[:, ROLL] = pivoting + np.average(channels[:, YAW] - pivoting, weights=weights), 0
        channels[:, PITCH] *= minimum_jerk(np.abs(channels[:, PITCH]) / FLAT)
        levers = np.where(channels[1:, PITCH] < 0, -0.8 * foot.heel, 0.7 * foot.tip)[:, None]
        pivots = np.vstack([np.zeros(3), -(levers * np.diff(ahead_of(channels[:, YAW]), axis=0)).cumsum(axis=0)])
        points = footprint_of(foot, self.given[keys]) + self.spread[keys] - pivots
        return keys, channels, np.tile(np.average(points, axis=0, weights=weights), (len(keys), 1)), pivots

    @cached_property
    def ground(self) -> tuple[Floats, Floats]:
        """Under it on each key: a point, and the normal. Between two levels, it is the lower."""
        (keys, _, points, normals), every = self._falls, np.arange(len(self.given))
        if not len(keys):
            return self.given[:, :3] - 10 * Z, np.tile(Z, (len(every), 1))
        before, after = (np.searchsorted(keys, every, side) - (side == "right") for side in ("right", "left"))
        before, after = before.clip(0), after.clip(0, len(keys) - 1)
        a, b = points[before], points[after]
        shares = (length((self.given[:, :3] - a)[:, :2]) / np.maximum(length(b - a), 1e-9)).clip(0, 1)[:, None]
        is_step = np.abs(b[:, 2:] - a[:, 2:]) > STEP * self.planting.build.size + 0.05 * length(b - a)[:, None]
        shares = np.where(is_step, b[:, 2:] < a[:, 2:], shares)
        return a + shares * (b - a), rotations.unit(normals[before] + shares * (normals[after] - normals[before]))

    @cached_property
    def solved(self) -> Floats:
        """Its channels."""
        planting, (keys, wanted, _, _) = self.planting, self._falls
        channels, is_free = self.given.copy(), ~planting.stands[:, self.side] & ~planting.fixed
        channels[:, :3] += self.spread
        # On the first and last key of a footfall the foot often still moves, and holding it would snap the knee.
        weights = np.where(maximum_filter1d(is_free, 3) & ~planting.fixed, LOOSE, FIRM)[keys]
        play = PLAY * planting.build.size * planting.interval
        for channel in (0, 1, YAW, ROLL, PITCH, 2, BEND):
            system = planting.smooth({2: SETTLING / 2, BEND: UNBENDING}.get(channel, SETTLING))
            system.pull(keys, due := wanted[:, channel] - channels[keys, channel], weights if channel < 3 else FIRM)
            if channel < 2:
                system.pull(keys, system.solve()[keys].clip(due - play, due + play), FIRM)
            least = {2: self._least_rise, BEND: self._least_bend}.get(channel)
            change = system.solve_above(np.where(is_free, least(channels), -np.inf)) if least else system.solve()
            channels[:, channel] += change
        return channels

    def _least_rise(self, channels: Floats) -> Floats:
        """On each key, to clear the ground with the toes as flat as they go. Lifting for them would bend the knee."""
        eased = self.planting.freedom(FADING)
        bends = channels[:, BEND] + eased * (self.foot.bends(channels[:, PITCH]) - channels[:, BEND])
        return self._lack(channels, bends)

    def _least_bend(self, channels: Floats) -> Floats:
        """On each key, for the toes to clear the ground too."""
        most = self.foot.bends(channels[:, PITCH])
        shares = np.linspace(0, 1, 5)
        lacks = np.array([self._lack(channels, share * most) for share in shares])
        lacks = np.maximum.accumulate(lacks[::-1])[::-1]
        needed = np.clip(lacks[:-1] / np.maximum(-np.diff(lacks, axis=0), 1e-9), 0, 1).mean(axis=0)
        return most * needed - channels[:, BEND]

    def _lack(self, channels: Floats, bends: Floats) -> Floats:
        """By how much it is too low on each key in the air."""
        points, normals = self.ground
        lowest = self.foot.lowest(rotations.rotate(rotations.transposed(_axes(channels)), normals), bends)
        return self._clearance - lowest - ((channels[:, :3] - points) * normals).sum(axis=1)

    @cached_property
    def _clearance(self) -> Floats:
        """On each key. A slow foot takes longer to gain it."""
        planting, is_up = self.planting, ~self.planting.stands[:, self.side]
        keys, speeds = distance_transform_edt(is_up), length(np.gradient(self.given[:, :3], axis=0)) / planting.interval
        for first, last in runs(is_up):
            keys[first : last + 1] *= np.clip(speeds[first : last + 1].max() / planting.build.scale**0.5, 0.35, 1)
        rise = minimum_jerk(keys / planting.keys_in(RISING)) * planting.freedom(FADING)
        return CLEARANCE * planting.build.size * rise
