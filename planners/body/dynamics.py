"""Inverse dynamics by the recursive Newton-Euler method (Luh, Walker and Paul, 1980), for all keys at once.

The root floats, and every other joint is a ball joint. Units are SI, and vectors are in the world unless noted.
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

GRAVITY = 9.81  # m/s²
AIRBORNE = 0.2  # of the body's weight; with less on the ground, the zero-moment point is undefined (tuned)


class BodyRates(NamedTuple):
    """The velocities and accelerations of a motion, which inverse dynamics needs beside its poses."""

    angular_velocities: Floats  # (keys, joints, 3): of each joint relative to its parent, in its own frame
    angular_accelerations: Floats  # (keys, joints, 3): the rates of change of those
    root_acceleration: Floats  # (keys, 3)

    @classmethod
    def of(cls, parents: Ints, frames: Floats, interval: float, blur: float = 0.0) -> "BodyRates":
        """Differentiate (keys, joints, 3, 4) frames that are `interval` seconds apart.

        `blur` is the standard deviation in seconds of a Gaussian filter, since keys have noise that real bodies do
        not.
        """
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
    """The force and torque that each joint's parent must apply to it, if nothing else touches the body.

    The root's force and torque are those that must come from the ground.
    """

    origins: Floats  # (keys, joints, 3): the joints' positions
    forces: Floats  # (keys, joints, 3)
    torques: Floats  # (keys, joints, 3), each about its joint
    masses: Floats  # (keys,): the total mass
    centres: Floats  # (keys, 3): the centre of mass

    def zero_moment_points(self, heights: Floats | float) -> Floats:
        """Return the (keys, 3) zero-moment points (Vukobratović) on level ground at some heights.

        A point is NaN while the body is nearly in free fall.
        """
        force, torque, origin = self.forces[:, 0], self.torques[:, 0], self.origins[:, 0]
        drop = heights - origin[:, 2]
        lift = np.where(force[:, 2] > AIRBORNE * GRAVITY * self.masses, force[:, 2], np.nan)
        return origin + (cross(Z, torque) + drop[:, None] * force) / lift[:, None]

    def supported(self, parents: Ints, feet: list[int], soles: Floats, is_down: Floats) -> Floats:
        """Return the (keys, joints, 3) joint torques when the feet, not the root, take the ground's reaction.

        `feet` are the two feet's joints, `soles` their (keys, 2, 3) points of contact, and `is_down` their (keys, 2)
        contact flags. Two feet share the reaction by the lever rule, according to where the zero-moment point lies.
        """
        point = self.zero_moment_points((soles[..., 2] * is_down).sum(axis=1) / is_down.sum(axis=1).clip(1))
        point = np.where(np.isfinite(point), point, soles.mean(axis=1))
        line = soles[:, 1] - soles[:, 0]
        second = (((point - soles[:, 0]) * line).sum(axis=1) / ((line * line).sum(axis=1) + 1e-12)).clip(0, 1)
        shares = np.where(is_down.min(axis=1, keepdims=True), np.column_stack([1 - second, second]), is_down)
        middle = np.einsum("kf,kfd->kd", shares, soles)
        force = self.forces[:, 0]
        torques = self.torques.copy()
        free_torque = self.torques[:, 0] - cross(middle - self.origins[:, 0], force)
        for side, joint in enumerate(feet):
            while joint >= 0:
                lever_arm = soles[:, side] - self.origins[:, joint]
                torques[:, joint] -= shares[:, side, None] * (free_torque + cross(lever_arm, force))
                joint = parents[joint]
        return torques


def inverse_dynamics(parents: Ints, inertia: Inertia, frames: Floats, rates: BodyRates) -> Wrenches:
    """Return the wrenches that make a body with some inertia follow (keys, joints, 3, 4) frames."""
    origins, turns = frames[..., 3], frames[..., :3]
    offsets = origins - origins[:, parents]
    levels = _levels(parents)

    # The forward pass finds each joint's angular velocity, angular acceleration and linear acceleration in the world.
    relative_omegas = rotate(turns, rates.angular_velocities)
    omegas = relative_omegas.copy()
    alphas = rotate(turns, rates.angular_accelerations)
    accelerations = np.empty_like(origins)
    accelerations[:, 0] = rates.root_acceleration + GRAVITY * Z
    for level in levels:
        omega, alpha = omegas[:, parents[level]], alphas[:, parents[level]]
        omegas[:, level] += omega
        alphas[:, level] += alpha + cross(omega, relative_omegas[:, level])
        offset = offsets[:, level]
        accelerations[:, level] = (
            accelerations[:, parents[level]] + cross(alpha, offset) + cross(omega, cross(omega, offset))
        )

    # The backward pass adds each joint's wrench to its parent's.
    moments = rotate(turns, inertia.moments)
    tensors = turns @ inertia.tensors @ transposed(turns)
    forces = inertia.masses[..., None] * accelerations + cross(alphas, moments) + cross(omegas, cross(omegas, moments))
    torques = rotate(tensors, alphas) + cross(omegas, rotate(tensors, omegas)) + cross(moments, accelerations)
    for joint in np.concatenate(levels)[::-1].tolist():
        forces[:, parents[joint]] += forces[:, joint]
        torques[:, parents[joint]] += torques[:, joint] + cross(offsets[:, joint], forces[:, joint])
    masses = np.broadcast_to(inertia.masses.sum(axis=-1), len(frames))
    centres = (inertia.masses[..., None] * origins + moments).sum(axis=1) / masses[:, None]
    return Wrenches(origins, forces, torques, masses, centres)


def wrenches_of(skeleton: Skeleton, inertia: Inertia, frames: Floats, interval: float, blur: float = 0.0) -> Wrenches:
    """Differentiate (keys, joints, 3, 4) frames, and return their wrenches.

    The digits, which come last among the joints and have no mass, are left out of the result.
    """
    count = int(skeleton.without_digits.max()) + 1
    without_digits = Inertia(
        inertia.masses[..., :count], inertia.moments[..., :count, :], inertia.tensors[..., :count, :, :]
    )
    parents, frames = skeleton.parents[:count], frames[:, :count]
    return inverse_dynamics(parents, without_digits, frames, BodyRates.of(parents, frames, interval, blur))


def _levels(parents: Ints) -> list[Ints]:
    """Group the joints by their depth below the root, which is itself left out."""
    depths = np.zeros(len(parents), np.int64)
    for joint in range(1, len(parents)):
        depths[joint] = depths[parents[joint]] + 1
    return [np.flatnonzero(depths == depth) for depth in range(1, depths.max() + 1)]
