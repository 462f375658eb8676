"""Inverse dynamics by the recursive Newton-Euler method (Luh, Walker and Paul, 1980), for all keys at once.

The root floats, and every other joint is a ball joint. All vectors are in the world.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, Ints
from ..geometry import rotations
from ..geometry.rotations import Z, cross, rotate, transposed
from .inertia import Inertia
from .skeleton import Skeleton

GRAVITY = 9.81
AIRBORNE = 0.2  # of its weight: with less on the ground, there is no telling where that is


class BodyRates(NamedTuple):
    spins: Floats  # (keys, joints, 3): each joint's angular velocity against its parent, in its own frame
    spurts: Floats  # how fast those change
    push: Floats  # (keys, 3): the root's acceleration

    @classmethod
    def of(cls, parents: Ints, frames: Floats, interval: float, blur: float = 0.0) -> "BodyRates":
        """From (keys, joints, 3, 4) frames, blurred over some seconds, since keys have noise that bodies do not."""
        outer = np.where((parents < 0)[:, None, None], np.eye(3), frames[:, parents, :, :3])
        local = transposed(outer) @ frames[..., :3]
        steps = np.concatenate(
            [rotations.to_vector(transposed(local[:-1]) @ local[1:]), np.diff(frames[:, :1, :, 3], axis=0)], axis=1
        )
        steps = np.pad(steps, ((1, 1), (0, 0), (0, 0)), "edge" if len(steps) else "constant") / interval
        if blur:
            steps = gaussian_filter1d(steps, blur / interval, axis=0, mode="nearest")
        changes = np.diff(steps, axis=0) / interval
        return cls((steps[1:, :-1] + steps[:-1, :-1]) / 2, changes[:, :-1], changes[:, -1])


@dataclass(frozen=True, eq=False)
class Wrenches:
    """What each joint's parent must apply to it, if nothing else touches the body. The root's come from the ground."""

    origins: Floats  # (keys, joints, 3)
    forces: Floats
    torques: Floats  # about each joint
    masses: Floats  # (keys,) in all
    centres: Floats  # (keys, 3) of mass

    def zero_moment_points(self, heights: Floats | float) -> Floats:
        """(keys, 3) on level ground (Vukobratović). They are not a number while the body all but falls."""
        force, torque, origin = self.forces[:, 0], self.torques[:, 0], self.origins[:, 0]
        drop = heights - origin[:, 2]
        lift = np.where(force[:, 2] > AIRBORNE * GRAVITY * self.masses, force[:, 2], np.nan)
        return origin + (cross(Z, torque) + drop[:, None] * force) / lift[:, None]

    def supported(self, parents: Ints, feet: list[int], soles: Floats, is_down: Floats) -> Floats:
        """The torques once some feet, at (keys, 2, 3) places, take the ground's share by the rule of the lever."""
        point = self.zero_moment_points((soles[..., 2] * is_down).sum(axis=1) / is_down.sum(axis=1).clip(1))
        point, line = np.where(np.isfinite(point), point, soles.mean(axis=1)), soles[:, 1] - soles[:, 0]
        second = (((point - soles[:, 0]) * line).sum(axis=1) / ((line * line).sum(axis=1) + 1e-12)).clip(0, 1)
        shares = np.where(is_down.min(axis=1, keepdims=True), np.column_stack([1 - second, second]), is_down)
        middle, force, torques = np.einsum("kf,kfd->kd", shares, soles), self.forces[:, 0], self.torques.copy()
        twist = self.torques[:, 0] - cross(middle - self.origins[:, 0], force)
        for side, joint in enumerate(feet):
            while joint >= 0:
                lever = soles[:, side] - self.origins[:, joint]
                torques[:, joint] -= shares[:, side, None] * (twist + cross(lever, force))
                joint = parents[joint]
        return torques


def inverse_dynamics(parents: Ints, inertia: Inertia, frames: Floats, rates: BodyRates) -> Wrenches:
    """Motion goes out from the root to the leaves, and then forces come back."""
    origins, turns = frames[..., 3], frames[..., :3]
    own, spurts, pushes = rotate(turns, rates.spins), rotate(turns, rates.spurts), np.empty_like(origins)
    spins, arms, pushes[:, 0] = own.copy(), origins - origins[:, parents], rates.push + GRAVITY * Z
    for level in (levels := _levels(parents)):
        spin, spurt = spins[:, parents[level]], spurts[:, parents[level]]
        spins[:, level] += spin
        spurts[:, level] += spurt + cross(spin, own[:, level])
        pushes[:, level] = (
            pushes[:, parents[level]] + cross(spurt, arms[:, level]) + cross(spin, cross(spin, arms[:, level]))
        )
    moments, tensors = rotate(turns, inertia.moments), turns @ inertia.tensors @ transposed(turns)
    forces = inertia.masses[..., None] * pushes + cross(spurts, moments) + cross(spins, cross(spins, moments))
    torques = rotate(tensors, spurts) + cross(spins, rotate(tensors, spins)) + cross(moments, pushes)
    for joint in np.concatenate(levels)[::-1].tolist():
        forces[:, parents[joint]] += forces[:, joint]
        torques[:, parents[joint]] += torques[:, joint] + cross(arms[:, joint], forces[:, joint])
    masses = np.broadcast_to(inertia.masses.sum(axis=-1), len(frames))
    centres = (inertia.masses[..., None] * origins + moments).sum(axis=1) / masses[:, None]
    return Wrenches(origins, forces, torques, masses, centres)


def wrenches_of(skeleton: Skeleton, inertia: Inertia, frames: Floats, interval: float, blur: float = 0.0) -> Wrenches:
    """For (keys, joints, 3, 4) frames. The digits, which come last and weigh nothing, are left out."""
    count = int(skeleton.without_digits.max()) + 1
    own = Inertia(inertia.masses[..., :count], inertia.moments[..., :count, :], inertia.tensors[..., :count, :, :])
    parents, frames = skeleton.parents[:count], frames[:, :count]
    return inverse_dynamics(parents, own, frames, BodyRates.of(parents, frames, interval, blur))


def _levels(parents: Ints) -> list[Ints]:
    """The joints by their distance from the root, which is left out."""
    depths = np.zeros(len(parents), np.int64)
    for joint in range(1, len(parents)):
        depths[joint] = depths[parents[joint]] + 1
    return [np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1)]
