"""The local model of a stack of postures, from which both the IK and the smoothing take Gauss-Newton steps.

Derivatives are forward differences of the one posing kernel, so a new residual needs no Jacobian of its own.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations
from .collision import Proximities
from .kinematics import ANGLES, pose
from .space import BodySpace

NUDGE = 1e-6
# Metres in an adult: the room that a person likes to leave, and the least that is planned for.
ROOM, LEAST_ROOM = 0.04, 0.005
SELF_ROOM, LEAST_SELF_ROOM = 0.015, 0.003
LOOKOUT = 0.055  # contacts are noted from this far, so that a step does not run into them unawares
# Penalties per metre, or per unit for the limits.
HARD, LIMIT = 150.0, 25.0
DIGIT_SOFTNESS = 0.45  # there are many finger joints, and together they should count as one hand


def free_coordinates(space: BodySpace) -> Ints:
    return np.flatnonzero(np.ptp(space.coordinates.bounds, axis=0) > 0)


def nudged(space: BodySpace, q: Floats, free: Ints, digits: bool = True) -> tuple[Floats, Floats]:
    """(n, 1 + free, dimensions) configurations, each as it is and then nudged along each axis, and their frames.

    Leaving the digits' frames out halves the work.
    """
    nudges = NUDGE * np.vstack([np.zeros(q.shape[1]), np.eye(q.shape[1])[free]])
    skeleton, linkage = space.body.skeleton, space.stance.linkage
    joints = len(skeleton.names) if digits else skeleton.without_digits.max() + 1
    used = slice(ANGLES + 3 * joints)
    channels = space.coordinates.channels(q)[:, None, used] + nudges @ space.coordinates.matrix[:, used]
    return q[:, None] + nudges, pose(linkage._replace(parents=linkage.parents[:joints]), channels)


def split(values: Floats) -> tuple[Floats, Floats]:
    """From (n, 1 + free, m) values at nudged configurations: the (n, m) values and the (n, m, free) Jacobian."""
    return values[:, 0], rotations.transposed(values[:, 1:] - values[:, :1]) / NUDGE


@dataclass(frozen=True, eq=False)
class Barriers:
    """Weighted amounts that should be positive: clearances, and the room left within limits and balance."""

    values: Floats  # (n, m)
    jacobian: Floats  # (n, m, free)

    def cost(self) -> Floats:
        return (np.minimum(self.values, 0) ** 2).sum(axis=1)

    def quadratic(self, step: Floats) -> tuple[Floats, Floats]:
        """The Hessian and gradient of those that would be broken after a (n, free) step."""
        broken = self.values + (self.jacobian @ step[..., None])[..., 0] < 0
        rows = broken.any(axis=0)
        active = rotations.transposed(self.jacobian[:, rows] * broken[:, rows, None])
        return active @ self.jacobian[:, rows], (active @ self.values[:, rows, None])[..., 0]


def nearby(space: BodySpace, frames: Floats) -> Proximities:
    return space.contacts(frames, LOOKOUT, SELF_ROOM + 0.01)


def shortfalls(space: BodySpace, contacts: Proximities) -> Floats:
    """By how many metres each contact lacks the least room."""
    least = np.where(contacts.is_self, LEAST_SELF_ROOM, LEAST_ROOM) * space.size
    return np.minimum(least, contacts.ease) - contacts.gap


def barriers(
    space: BodySpace, probes: Floats, frames: Floats, contacts: Proximities, caution: float, firmness: float = 1.0
) -> Barriers:
    """At nudged configurations, with the contacts of the unnudged ones.

    `caution` is the penalty for a metre less room than is liked. `firmness` multiplies that for less than the least.
    """
    coordinates, size = space.coordinates, space.size
    rooms = [
        LIMIT * (probes - coordinates.bounds[0]),
        LIMIT * (coordinates.bounds[1] - probes),
        LIMIT * (np.maximum(0.985, coordinates.ellipse_radii(space.start)) - coordinates.ellipse_radii(probes)),
        LIMIT * (space.leg_slack(frames) - 0.015),
        HARD / size * (-0.012 * size - space.balance.overhang(frames)),
    ]
    values, jacobian = split(np.concatenate(rooms, axis=-1))

    (spheres, links, _), skeleton, posed = space.body.spheres, space.body.skeleton, space.frames(probes[:, 0])

    def travel(poses: Ints, nodes: Ints, normals: Floats) -> Floats:
        """How fast spheres move along their normals. A digit's move with the hand."""
        joints = skeleton.without_digits[links[nodes, 0]]
        centres = rotations.place(posed[poses, links[nodes, 0]], spheres[nodes, :3])
        points = np.ones((len(nodes), 4))
        points[:, :3] = rotations.place(rotations.inverse(posed[poses, joints]), centres)
        along = frames[poses, :, joints].reshape(len(nodes), frames.shape[1], 12)
        heights = (along @ (normals[:, :, None] * points[:, None]).reshape(-1, 12, 1))[..., 0]
        return (heights[:, 1:] - heights[:, :1]) / NUDGE

    own = contacts.is_self
    slopes = travel(contacts.pose, contacts.node, contacts.normal)
    slopes[own] -= travel(contacts.pose[own], contacts.other[own], contacts.normal[own])
    liked = np.minimum(np.where(own, SELF_ROOM, ROOM) * size, contacts.ease)
    is_digit = skeleton.without_digits != np.arange(len(skeleton.names))
    soft = np.where(is_digit[links[contacts.node, 0]], DIGIT_SOFTNESS * caution, caution)
    weights = np.column_stack([soft, np.full(len(soft), firmness * HARD)]) / size

    place = np.arange(len(own)) - np.searchsorted(contacts.pose, contacts.pose)
    gaps = np.zeros((len(probes), place.max(initial=-1) + 1, 2))
    gradients = np.zeros((*gaps.shape, slopes.shape[1]))
    gaps[contacts.pose, place] = weights * np.column_stack([contacts.gap - liked, -shortfalls(space, contacts)])
    gradients[contacts.pose, place] = weights[..., None] * slopes[:, None]
    return Barriers(
        np.hstack([values, gaps.reshape(len(gaps), -1)]),
        np.hstack([jacobian, gradients.reshape(len(gaps), 2 * gaps.shape[1], slopes.shape[1])]),
    )
