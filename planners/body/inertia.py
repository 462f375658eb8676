"""How a body's mass is spread over its joints."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..geometry import rotations
from ..geometry.rotations import length
from .load import BODY_MASS
from .roles import SIDES
from .skeleton import Skeleton
from .solid import Solid

# Each segment's share of the body's mass, after Dempster, taken to lie midway between two joints.
LIMB_MASSES = (
    (0.028, "upper_arm", "forearm"),
    (0.022, "forearm", "hand"),
    (0.1, "thigh", "shin"),
    (0.061, "shin", "foot"),
)
TRUNK_MASS, HEAD_MASS = 0.497, 0.081
LIMB_RADIUS, TRUNK_RADIUS, HEAD_RADIUS = 0.05, 0.14, 0.09  # metres in an adult


@dataclass(frozen=True, eq=False)
class Inertia:
    """What rides each joint, in that joint's frame. Any of the arrays may have a first axis of keys."""

    masses: Floats  # (joints,) kg
    moments: Floats  # (joints, 3): the mass times its centre
    tensors: Floats  # (joints, 3, 3) about the joint

    def __add__(self, other: "Inertia") -> "Inertia":
        return Inertia(self.masses + other.masses, self.moments + other.moments, self.tensors + other.tensors)

    def during(self, shares: Floats) -> "Inertia":
        """With a share of it on each key."""
        return Inertia(*(np.multiply.outer(shares, part) for part in (self.masses, self.moments, self.tensors)))

    @classmethod
    def of_cloud(cls, count: int, joint: int, mass: float, centre: Floats, spread: Floats) -> "Inertia":
        """A mass on one of some joints, with the (3, 3) covariance of where it lies."""
        own, second = np.eye(count)[joint] * mass, spread + np.outer(centre, centre)
        return cls(own, np.outer(own, centre), np.multiply.outer(own, np.trace(second) * np.eye(3) - second))


def inertia_of(skeleton: Skeleton) -> Inertia:
    """Cylinders between the joints, of a person who has its size."""
    index, places, size = skeleton.index, skeleton.rest[..., 3], skeleton.size
    trunk = [0, *skeleton.named("spine")]
    ends = np.vstack([places[trunk], places[[index[f"upper_arm.{side}"] for side in SIDES]].mean(axis=0)])
    spans = length(np.diff(ends, axis=0)) + 1e-9
    rods = [(index["head"], HEAD_MASS, places[index["head"]], places[index["head"]], HEAD_RADIUS)]
    rods += [
        (joint, TRUNK_MASS * span / spans.sum(), a, b, TRUNK_RADIUS)
        for joint, span, (a, b) in zip(trunk, spans, pairwise(ends), strict=True)
    ]
    for share, *names in LIMB_MASSES:
        for first, second in ([index[f"{name}.{side}"] for name in names] for side in SIDES):
            rods.append((first, share, places[first], places[second], LIMB_RADIUS))
    parts = []
    for joint, share, *span, radius in rods:
        a, b = rotations.place(rotations.inverse(skeleton.rest[joint]), np.array(span))
        axis = rotations.unit(b - a)
        spread = np.outer(b - a, b - a) / 12 + (radius * size) ** 2 / 4 * (np.eye(3) - np.outer(axis, axis))
        parts.append(Inertia.of_cloud(len(places), joint, share * BODY_MASS * size**3, (a + b) / 2, spread))
    return sum(parts[1:], parts[0])


def carried(skeleton: Skeleton, solid: Solid, mass: float, offsets: dict[int, Floats]) -> Inertia:
    """A solid whose frame is at an offset in each of some joints. They share it, each where it holds it."""
    centres = {joint: rotations.place(offset, solid.centre) for joint, offset in offsets.items()}
    grip = np.mean([rotations.inverse(offset)[:, 3] for offset in offsets.values()], axis=0)
    parts = []
    for joint, offset in offsets.items():
        centre = centres[joint] - rotations.place(offset, grip) * (len(offsets) > 1)
        spread = offset[:, :3] @ np.diag(np.ptp(solid.corners, axis=0) ** 2 / 12) @ offset[:, :3].T
        parts.append(Inertia.of_cloud(len(skeleton.names), joint, mass / len(offsets), centre, spread))
    return sum(parts[1:], parts[0])
