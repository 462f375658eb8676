"""The forces in a clip, and where it loses its balance or asks for more strength than a person has."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ..arrays import Bools, Floats
from ..body.dynamics import Wrenches, wrenches_of
from ..body.stance import FEET, whole_foot
from ..geometry import queries
from ..geometry.rotations import length
from ..repeatable import exp
from .footfalls import HOVERING, SoleTrack
from .motion_in_scene import BALANCE, CUT, EFFORT, Fault, MotionInScene, runs

# An adult's seconds.
BLUR = 0.08  # over which rates are blurred
CATCHING = 0.3  # within which a foot that is about to land, or has just left, counts as support
TOPPLING, STRAINING = 0.3, 0.2  # for which a fault must last
# An adult's metres.
LEEWAY = 0.03  # past the soles, for where the masses truly lie
UNSEEN = 0.06  # round the joints of a foot that has no skin
# A joint may be leaning on what is this near.
PROPS = {"hips": 0.2, "spine": 0.2, "head": 0.14, "shin": 0.1, "forearm": 0.07, "hand": 0.08}
# Newton metres that an ordinary adult can keep up. Like weight's torque, they go by the size to the fourth.
STRENGTHS = {"upper_arm": 60.0, "forearm": 65.0, "spine.0": 320.0}
AROUND = exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class DynamicsCheck:
    clip: MotionInScene
    soles: list[SoleTrack]

    @cached_property
    def wrenches(self) -> Wrenches:
        clip = self.clip
        inertia = clip.body.inertia + clip.burden if clip.burden else clip.body.inertia
        return wrenches_of(clip.body.skeleton, inertia, clip.frames, clip.interval, BLUR * clip.size**0.5)

    @cached_property
    def is_down(self) -> Bools:
        """(keys, feet). In a scene without ground, the feet stand where they are lowest."""
        heights = np.column_stack([sole.height for sole in self.soles])
        if not np.isfinite(heights).any():
            heights = self._lows - np.median(self._lows.min(axis=1))
        return heights < HOVERING * self.clip.size

    @cached_property
    def points(self) -> Floats:
        """(keys, 3) zero-moment points. They are not a number while no foot is down."""
        points = self.wrenches.zero_moment_points(np.where(self.is_down, self._lows, self._lows.max()).min(axis=1))
        return np.where(self.is_down.max(axis=1, keepdims=True), points, np.nan)

    @cached_property
    def torques(self) -> Floats:
        """(keys, joints, 3), with the ground's help to the legs."""
        places = np.stack([sole.points.mean(axis=1) for sole in self.soles], axis=1)
        places[..., 2] = self._lows
        return self.wrenches.supported(self.clip.body.skeleton.parents, FEET, places, self.is_down)

    @cached_property
    def outlines(self) -> Floats:
        """(keys, corners, 3) of the support, anticlockwise. They are not a number while no foot is down."""
        points = np.concatenate([sole.points for sole in self.soles], axis=1)
        is_down = np.repeat(self.is_down, [sole.points.shape[1] for sole in self.soles], axis=1)
        picked = np.where(is_down[..., None], points[..., :2] @ AROUND.T, -np.inf).argmax(axis=1)
        corners = np.take_along_axis(points, picked[..., None], axis=1)
        corners[..., 2] = np.where(self.is_down, self._lows, np.inf).min(axis=1)[:, None]
        return np.where(self.is_down.max(axis=1)[:, None, None], corners, np.nan)

    def faults(self) -> Iterator[Fault]:
        yield from self._topples()
        yield from self._strains()

    def _topples(self) -> Iterator[Fault]:
        clip, reaches = self.clip, np.max([self._reaches(side) for side in range(len(FEET))], axis=0)
        reaches = maximum_filter1d(reaches, 2 * clip.keys_in(CATCHING) + 1, axis=0)
        overhang = np.nan_to_num((self.points[:, :2] @ AROUND.T - reaches).max(axis=1), nan=0)
        is_over = (overhang > LEEWAY * clip.size) & self._is_known
        is_over[is_over] = ~self._is_propped(clip.frames[is_over])
        for first, last in self._lasting(is_over, TOPPLING):
            key = first + int(overhang[first : last + 1].argmax())
            yield Fault(BALANCE, first, last, key, 0, float(overhang[key]), self.points[key])

    def _reaches(self, side: int) -> Floats:
        """(keys, directions): how far a foot gives support. One that floats a little has the benefit of the doubt."""
        clip, sole = self.clip, self.soles[side]
        reaches = (sole.points[..., :2] @ AROUND.T).max(axis=1)
        if clip.is_guessed:  # only its joints can be trusted
            ankle, ball = (clip.frames[:, joint, :2, 3] for joint in whole_foot(sole.foot))
            for point in (ankle, ball, 1.4 * ball - 0.4 * ankle):
                reaches = np.maximum(reaches, point @ AROUND.T + UNSEEN * clip.size)
        return np.where((self.is_down[:, side] | np.isfinite(sole.height))[:, None], reaches, -np.inf)

    def _strains(self) -> Iterator[Fault]:
        clip = self.clip
        for name, strength in STRENGTHS.items():
            for joint in clip.body.skeleton.named(name):
                excess = (length(self.wrenches.torques[:, joint]) - strength * clip.size**4) * self._is_known
                for first, last in self._lasting(excess > 0, STRAINING):
                    key = first + int(excess[first : last + 1].argmax())
                    yield Fault(EFFORT, first, last, key, joint, float(excess[key]), clip.frames[key, joint, :, 3])

    def _lasting(self, flags: Bools, seconds: float) -> list[tuple[int, int]]:
        """In a clip that is shorter than that, all of it will do."""
        least = min(self.clip.keys_in(seconds), self.clip.last)
        return [(first, last) for first, last in runs(flags, 1) if last - first >= least]

    def _is_propped(self, frames: Floats) -> Bools:
        """For some poses: whether it may be sitting, kneeling or leaning on something."""
        is_near = np.zeros(len(frames), bool)
        for name, distance in PROPS.items():
            places = frames[..., 3][:, self.clip.body.skeleton.named(name)]
            hits = queries.nearest(self.clip.world.static.tree, places, distance * self.clip.size)
            is_near |= hits.found.reshape(places.shape[:2]).any(axis=1)
        return is_near

    @cached_property
    def _is_known(self) -> Bools:
        """Not near a cut, where the pelvis is put somewhere else."""
        clip = self.clip
        is_smooth = np.append(length(np.diff(clip.frames[:, 0, :, 3], axis=0)) < CUT * clip.size, True)
        return minimum_filter1d(is_smooth, 2 * clip.keys_in(4 * BLUR) + 3)

    @cached_property
    def _lows(self) -> Floats:
        return np.column_stack([sole.points[..., 2].min(axis=1) for sole in self.soles])
