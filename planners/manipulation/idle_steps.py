"""The small steps with which someone who waits changes their stance.

Steps come in pairs that lead to a new stance round the *home*, which is the middle of the feet and their mean heading.
The last pair is centred on it exactly, so no number of waits carries a character away or turns it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..body.foot import Foot
from ..body.kinematics import THIGHS, TOES, pose
from ..body.roles import SIDES
from ..body.space import BodySpace
from ..body.stance import FEET
from ..geometry import queries, rotations
from ..geometry.floors import ground_hits
from ..geometry.rotations import Z, length
from ..geometry.yaws import ahead_of, left_of, wrapped, yaw_matrix, yaw_of
from .idle_signals import IdleClock

ADULT_LEG = 0.85  # metres from an adult's hip to the ankle
WIDTHS = 0.23, 0.32  # metres in an adult between the ankles; the takes have 0.21 to 0.36
SHOE_GAP = 0.07  # the least metres in an adult between the shoes (tuned)
STAGGERS = 0.03, 0.12  # metres in an adult by which one foot is ahead; 0 to 0.05, and more after a step in 137_28
TOE_OUTS = np.radians([4, 17])  # of each foot; the takes have 0 to 19 degrees
WANDER = 0.04  # metres in an adult by which a stance may be off the home, either way (tuned)
WANDER_TURN = np.radians(16)  # the same for its heading (tuned)
NARROW = 0.21  # metres in an adult between the ankles, below which a stance is soon widened
WIDE = np.array([0.46, 0.27])  # the width and the stagger in an adult, beyond which a stance is soon closed (tuned)
MAX_SPLAY = np.radians(50)  # from the body's heading; a foot that is turned further was posed so on purpose (tuned)
STEP_HEIGHT = 0.023  # metres in an adult by which the toes lift; the ankles rise by 2 to 5 cm in 137_28
GROUND_RANGE = 0.1  # metres in an adult above and below a sole within which its ground is sought (tuned)
UNEVENNESS = 0.003  # metres in an adult by which new ground may differ in shape from that under the foot (tuned)
MAX_RISE = 0.025  # metres in an adult by which it may be higher or lower, as on a slope (tuned)
CLEARANCES = np.array([0.015, 0.06])  # metres in an adult above the sole at which a foot's way is tested (tuned)
ROOM = 1.15  # the factor on the foot's outline in that test (tuned)


@dataclass(frozen=True, eq=False)
class IdleStep:
    """One step, in an adult's time."""

    side: int  # 0 for the left foot
    start: float
    seconds: float
    place: Floats  # (4,): where the ankle of the flat foot goes in the world, and the sole's yaw


@dataclass(frozen=True, eq=False)
class StandingFeet:
    """The feet of a space's start pose, and the places to which they can step. A *place* is as in `IdleStep`."""

    space: BodySpace

    @cached_property
    def scale(self) -> float:
        """Return the length of the legs over an adult's."""
        return float(self.space.stance.linkage.legs[:, 3:5].sum() / (2 * ADULT_LEG))

    @cached_property
    def hip_width(self) -> float:
        """Return the metres between the hip joints, which count as a little apart even if they are modelled as one."""
        apart = length(np.diff(self.space.start_frames[list(THIGHS), :, 3], axis=0))[0]
        return float(max(apart, SHOE_GAP * self.scale))

    @cached_property
    def places(self) -> Floats:
        """Return the (2, 4) places of the feet at the start."""
        return np.column_stack([self.space.stance.linkage.mounts[FEET, :, 3], yaw_of(-self._soles[:, :, 1])])

    @cached_property
    def yaw(self) -> float:
        """Return the home's heading."""
        return float(yaw_of(ahead_of(self.places[:, 3]).sum(axis=0)))

    @property
    def spread(self) -> Floats:
        """Return by how many metres in an adult the left ankle is to the left of the right one, and ahead of it."""
        offset = self.places[0, :3] - self.places[1, :3]
        return np.array([offset @ left_of(self.yaw), offset @ ahead_of(self.yaw)]) / self.scale

    @property
    def is_wide(self) -> bool:
        return bool((np.abs(self.spread) > np.maximum(WIDE, (1.5 * self._least_width, 0))).any())

    @property
    def are_stiff(self) -> bool:
        """Tell whether the feet have no bones of their own, and so tilt with the shins."""
        return FEET[0] in self.space.body.skeleton.stiff_joints

    @property
    def can_step(self) -> bool:
        """Tell whether the feet stand side by side on about one level, and have ankles that bend."""
        splays = wrapped(self.places[:, 3] - yaw_of(-self.space.stance.heading[:, 1]))
        is_level = np.ptp(self.places[:, 2]) < GROUND_RANGE * self.scale
        return bool(is_level and self.spread[0] > 0 and np.abs(splays).max() < MAX_SPLAY and not self.are_stiff)

    def drawn_stance(self, rng: np.random.Generator, now: Floats, is_last: bool) -> Floats:
        """Draw the (2, 4) places of a stance in which the other foot is ahead than in the places `now`."""
        yaw = self.yaw + (not is_last) * rng.uniform(-WANDER_TURN, WANDER_TURN)
        middle = self.places[:, :3].mean(axis=0) + (not is_last) * self.scale * WANDER * rng.uniform(-1, 1, 3)
        stagger = np.copysign(rng.uniform(*STAGGERS), (now[1, :3] - now[0, :3]) @ ahead_of(yaw) + rng.normal(0, 0.01))
        width = max(rng.uniform(*WIDTHS), self._least_width)
        half = self.scale * (width * left_of(yaw) + stagger * ahead_of(yaw)) / 2
        return np.column_stack([[middle + half, middle - half], yaw + rng.uniform(*TOE_OUTS) * np.array([1, -1])])

    def beside_the_other(self, rng: np.random.Generator, side: int) -> Floats:
        """Draw a place for one foot that closes the stance."""
        stance = self.drawn_stance(rng, self.places[::-1], True)
        return np.append(self.places[1 - side, :3] + (stance[side] - stance[1 - side])[:3], stance[side, 3])

    def on_ground(self, side: int, now: Floats, place: Floats) -> Floats | None:
        """Return a place at the height of its ground, or None if a foot cannot go there from `now` and lie flat."""
        tree, size = self.space.tree, self.space.size
        place = np.array([*place[:2], now[2], place[3]])
        soles = np.array([self._outline(side, one) for one in (now, place)])
        hits = ground_hits(tree, soles + GROUND_RANGE * size * Z, soles - GROUND_RANGE * size * Z, size)
        rises = np.diff(hits.point[:, 2].reshape(2, -1), axis=0)[0]
        if not hits.found.all() or np.ptp(rises) > UNEVENNESS * size or abs(rises.max()) > MAX_RISE * size:
            return None
        place[2] += rises.max()
        ends = [self._outline(side, one, ROOM)[:, None] + size * np.outer(CLEARANCES, Z) for one in (now, place)]
        return None if queries.first_crossing(tree, *ends, any_will_do=True).found.any() else place

    def paths(self, clock: IdleClock, steps: Sequence[IdleStep]) -> Floats:
        """Return the (keys, 2, 4) places of the feet. A foot travels only while it is well off the ground."""
        paths = np.tile(self.places, (len(clock.times), 1, 1))
        for step in steps:
            change = step.place - paths[-1, step.side]
            change[3] = wrapped(change[3])
            paths[:, step.side] += np.outer(clock.rise(step.start + 0.14 * step.seconds, 0.74 * step.seconds), change)
            lift = clock.spell(step.start, step.start + step.seconds, 0.4 * step.seconds, 0.45 * step.seconds)
            paths[:, step.side, 2] += (STEP_HEIGHT * self.scale + abs(change[2])) * lift
        return paths

    def poses(self, channels: Floats, paths: Floats) -> Floats:
        """Return the (keys, joints, 3, 4) poses of some channels, with the feet planted at (keys, 2, 4) places."""
        linkage, frames = self.space.stance.linkage, np.empty((len(channels), *self.space.start_frames.shape))
        firsts = np.flatnonzero(np.append(True, (paths[1:] != paths[:-1]).any(axis=(1, 2))))
        moves = self._moves(paths[firsts])
        mounts, legs = (np.tile(part, (len(firsts), *[1] * part.ndim)) for part in (linkage.mounts, linkage.legs))
        for joints in (FEET, TOES):
            mounts[:, joints] = rotations.compose(moves, mounts[:, joints])
        for axis in (slice(0, 3), slice(7, 10)):
            legs[..., axis] = rotations.rotate(moves[..., :3], legs[..., axis])
        for number, keys in enumerate(map(slice, firsts, [*firsts[1:], None])):
            frames[keys] = pose(linkage._replace(mounts=mounts[number], legs=legs[number]), channels[keys])
        return frames

    @cached_property
    def _feet(self) -> list[Foot]:
        return [Foot.of(self.space.body, side, False) for side in SIDES]

    @cached_property
    def _soles(self) -> Floats:
        """Return the (2, 3, 3) axes of the soles at the start."""
        splays = np.array([foot.splay for foot in self._feet])
        return np.asarray(self.space.stance.linkage.mounts[FEET, :, :3] @ rotations.transposed(splays))

    @cached_property
    def _least_width(self) -> float:
        """Return the metres in an adult between the ankles that this body's shoes and hips need."""
        return float(max(self._feet[0].width / self.scale + SHOE_GAP, self.hip_width / self.scale))

    def _moves(self, places: Floats) -> Floats:
        """Return the (..., 2, 3, 4) rigid moves that take the feet from the start to (..., 2, 4) places."""
        turns = yaw_matrix(places[..., 3] - self.places[:, 3])
        return rotations.frame(turns, places[..., :3] - rotations.rotate(turns, self.places[:, :3]))

    def _outline(self, side: int, place: Floats, factor: float = 1.0) -> Floats:
        """Return (n, 3) points over the sole of a foot at some place, which is enlarged by a factor."""
        foot = self._feet[side]
        (left, front), (right, back) = foot.bounds.mean(axis=0) + factor * (foot.bounds - foot.bounds.mean(axis=0))
        grid = np.array([(x, y, 0) for x in np.linspace(left, right, 3) for y in np.linspace(front, back, 6)])
        return place[:3] + (grid - foot.ankle) @ (yaw_matrix(place[3] - self.places[side, 3]) @ self._soles[side]).T
