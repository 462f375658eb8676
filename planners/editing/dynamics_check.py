"""Compute the forces in a motion, and find where it loses its balance or needs more strength than a person has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, runs
from ..body.contacts import PELVIS
from ..body.dynamics import Wrenches, wrenches_of
from ..body.stance import FEET, whole_foot
from ..geometry import queries
from ..geometry.rotations import length
from ..repeatable import exp
from .footfalls import HOVERING_HEIGHT, SoleTrack
from .motion_in_scene import BALANCE, EFFORT, TELEPORT_DISTANCE, Fault, MotionInScene

SMOOTHING_TIME = 0.08  # seconds in an adult over which velocities and accelerations are smoothed (tuned)
SUPPORT_TIME = 0.3  # seconds in an adult; a foot that lands this soon, or left this lately, counts as support (tuned)
SHORTEST_IMBALANCE = 0.3  # seconds in an adult for which a loss of balance must last (tuned)
SHORTEST_OVERLOAD = 0.2  # seconds in an adult for which too high a torque must last (tuned)
SUPPORT_MARGIN = 0.03  # metres in an adult past the soles, since the masses are only estimates (tuned)
SKINLESS_FOOT_RADIUS = 0.06  # metres in an adult of support round the joints of a foot with no skin (tuned)
# Metres in an adult. A joint may be sitting or leaning on scenery that is this near (tuned).
LEANING_DISTANCES = {"hips": 0.2, "spine": 0.2, "head": 0.14, "shin": 0.1, "forearm": 0.07, "hand": 0.08}
# Newton metres that an ordinary adult can keep up (tuned). Like weight's torque, they grow as the size to the fourth.
STRENGTHS = {"upper_arm": 60.0, "forearm": 65.0, "spine.0": 320.0}
# The (24, 2) level unit vectors along which the support polygon is measured.
DIRECTIONS = exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class DynamicsCheck:
    """The inverse dynamics of one motion, and the faults of balance and effort that follow from them."""

    motion: MotionInScene
    soles: list[SoleTrack]  # one for each of `FEET`

    @cached_property
    def wrenches(self) -> Wrenches:
        """Return the forces and torques that the motion needs, with the mass of what is carried."""
        motion = self.motion
        inertia = motion.body.inertia + motion.burden if motion.burden else motion.body.inertia
        return wrenches_of(
            motion.body.skeleton, inertia, motion.frames, motion.interval, SMOOTHING_TIME * motion.size**0.5
        )

    @cached_property
    def is_down(self) -> Bools:
        """Tell for (keys, feet) whether the foot is down.

        In a scene without ground, feet stand where they are lowest.
        """
        heights = np.column_stack([sole.height for sole in self.soles])
        if not np.isfinite(heights).any():
            heights = self._sole_levels - np.median(self._sole_levels.min(axis=1))
        return heights < HOVERING_HEIGHT * self.motion.size

    @cached_property
    def points(self) -> Floats:
        """Return the (keys, 3) zero-moment points. They are NaN while no foot is down."""
        points = self.wrenches.zero_moment_points(
            np.where(self.is_down, self._sole_levels, self._sole_levels.max()).min(axis=1)
        )
        return np.where(self.is_down.max(axis=1, keepdims=True), points, np.nan)

    @cached_property
    def torques(self) -> Floats:
        """Return the (keys, joints, 3) joint torques in newton metres, with the ground's reaction on the feet."""
        places = np.stack([sole.points.mean(axis=1) for sole in self.soles], axis=1)
        places[..., 2] = self._sole_levels
        return self.wrenches.supported(self.motion.body.skeleton.parents, FEET, places, self.is_down)

    @cached_property
    def outlines(self) -> Floats:
        """Return the (keys, corners, 3) support polygons, anticlockwise. They are NaN while no foot is down."""
        points = np.concatenate([sole.points for sole in self.soles], axis=1)
        is_down = np.repeat(self.is_down, [sole.points.shape[1] for sole in self.soles], axis=1)
        picked = np.where(is_down[..., None], points[..., :2] @ DIRECTIONS.T, -np.inf).argmax(axis=1)
        corners = np.take_along_axis(points, picked[..., None], axis=1)
        corners[..., 2] = np.where(self.is_down, self._sole_levels, np.inf).min(axis=1)[:, None]
        return np.where(self.is_down.max(axis=1)[:, None, None], corners, np.nan)

    def faults(self) -> Iterator[Fault]:
        """Yield the faults of balance, and then those of effort."""
        yield from self._balance_faults()
        yield from self._effort_faults()

    def _balance_faults(self) -> Iterator[Fault]:
        """Yield a fault for each time that the zero-moment point stays outside the support polygon."""
        motion = self.motion
        extents = np.max([self._support_extents(side) for side in range(len(FEET))], axis=0)
        extents = maximum_filter1d(extents, 2 * motion.keys_in(SUPPORT_TIME) + 1, axis=0)
        overhang = np.nan_to_num((self.points[:, :2] @ DIRECTIONS.T - extents).max(axis=1), nan=0)
        is_over = (overhang > SUPPORT_MARGIN * motion.size) & self._is_continuous
        is_over[is_over] = ~self._may_be_leaning(motion.frames[is_over])
        for key in np.flatnonzero(is_over).tolist() if motion.world.movers else ():
            is_over[key] = not self._sits_on_a_mover(key)
        for first, last in self._lasting_runs(is_over, SHORTEST_IMBALANCE):
            key = first + int(overhang[first : last + 1].argmax())
            yield Fault(BALANCE, first, last, key, 0, float(overhang[key]), self.points[key])

    def _support_extents(self, side: int) -> Floats:
        """Return how far one foot's support extends along each direction, as (keys, directions) metres.

        A foot that floats a little above the ground has the benefit of the doubt.
        """
        motion, sole = self.motion, self.soles[side]
        extents = (sole.points[..., :2] @ DIRECTIONS.T).max(axis=1)
        if motion.is_skinless:  # only its joints can be trusted
            ankle, ball = (motion.frames[:, joint, :2, 3] for joint in whole_foot(sole.foot))
            for point in (ankle, ball, 1.4 * ball - 0.4 * ankle):
                extents = np.maximum(extents, point @ DIRECTIONS.T + SKINLESS_FOOT_RADIUS * motion.size)
        return np.where((self.is_down[:, side] | np.isfinite(sole.height))[:, None], extents, -np.inf)

    def _effort_faults(self) -> Iterator[Fault]:
        """Yield a fault for each time that a joint's torque stays above its strength."""
        motion = self.motion
        for name, strength in STRENGTHS.items():
            for joint in motion.body.skeleton.named(name):
                excess = (length(self.wrenches.torques[:, joint]) - strength * motion.size**4) * self._is_continuous
                for first, last in self._lasting_runs(excess > 0, SHORTEST_OVERLOAD):
                    key = first + int(excess[first : last + 1].argmax())
                    yield Fault(EFFORT, first, last, key, joint, float(excess[key]), motion.frames[key, joint, :, 3])

    def _lasting_runs(self, flags: Bools, seconds: float) -> list[tuple[int, int]]:
        """Return the runs of flags that last some seconds in an adult, or the whole motion if that is shorter."""
        least = min(self.motion.keys_in(seconds), self.motion.last)
        return [(first, last) for first, last in runs(flags, 1) if last - first >= least]

    def _may_be_leaning(self, frames: Floats) -> Bools:
        """Tell for each of some poses whether the body may be sitting, kneeling or leaning on the scenery."""
        is_near = np.zeros(len(frames), bool)
        for name, distance in LEANING_DISTANCES.items():
            places = frames[..., 3][:, self.motion.body.skeleton.named(name)]
            hits = queries.nearest(self.motion.world.static.tree, places, distance * self.motion.size)
            is_near |= hits.found.reshape(places.shape[:2]).any(axis=1)
        return is_near

    def _sits_on_a_mover(self, key: int) -> bool:
        """Tell whether the pelvis may be on something that moves at some time, such as a chair that is pulled in."""
        pelvis, distance = self.motion.frames[key, PELVIS, :, 3], LEANING_DISTANCES["hips"] * self.motion.size
        near = self.motion.world.moving_at(key * self.motion.interval, np.array([pelvis - distance, pelvis + distance]))
        return bool(near.obstacles and queries.nearest(near.tree, pelvis, distance).found[0])

    @cached_property
    def _is_continuous(self) -> Bools:
        """Tell for each key whether it is far from any teleport of the pelvis, near which forces mean nothing."""
        motion = self.motion
        is_smooth = np.append(
            length(np.diff(motion.frames[:, 0, :, 3], axis=0)) < TELEPORT_DISTANCE * motion.size, True
        )
        return minimum_filter1d(is_smooth, 2 * motion.keys_in(4 * SMOOTHING_TIME) + 3)

    @cached_property
    def _sole_levels(self) -> Floats:
        """Return the world Z of each sole's lowest point, as (keys, feet)."""
        return np.column_stack([sole.points[..., 2].min(axis=1) for sole in self.soles])
