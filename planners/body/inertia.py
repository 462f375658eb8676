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

# Each limb segment's share of the body's mass, after Dempster (1955), and the two joints that it lies between.
LIMB_MASSES = (
    (0.028, "upper_arm", "forearm"),
    (0.022, "forearm", "hand"),
    (0.1, "thigh", "shin"),
    (0.061, "shin", "foot"),
)
TRUNK_MASS = 0.497  # of the body's mass (Dempster)
HEAD_MASS = 0.081  # of the body's mass (Dempster)
LIMB_RADIUS = 0.05  # metres in an adult (tuned)
TRUNK_RADIUS = 0.14  # metres in an adult (tuned)
HEAD_RADIUS = 0.09  # metres in an adult (tuned)


@dataclass(frozen=True, eq=False)
class Inertia:
    """The mass properties of what moves with each joint, in that joint's frame.

    Any of the arrays may have a further first axis of keys.
    """

    masses: Floats  # (joints,) kg
    moments: Floats  # (joints, 3): the first moment, which is the mass times its centre
    tensors: Floats  # (joints, 3, 3): the inertia tensor about the joint

    def __add__(self, other: "Inertia") -> "Inertia":
        return Inertia(self.masses + other.masses, self.moments + other.moments, self.tensors + other.tensors)

    def during(self, shares: Floats) -> "Inertia":
        """Return this inertia with an axis of keys, scaled on each key by one of some shares."""
        return Inertia(*(np.multiply.outer(shares, part) for part in (self.masses, self.moments, self.tensors)))

    @classmethod
    def of_cloud(cls, count: int, joint: int, mass: float, centre: Floats, spread: Floats) -> "Inertia":
        """Return the inertia of one mass on one of `count` joints, from its centre and its (3, 3) covariance."""
        masses, second_moment = np.eye(count)[joint] * mass, spread + np.outer(centre, centre)
        tensor = np.trace(second_moment) * np.eye(3) - second_moment
        return cls(masses, np.outer(masses, centre), np.multiply.outer(masses, tensor))


def inertia_of(skeleton: Skeleton) -> Inertia:
    """Return the inertia of a person of a skeleton's size, modelled as cylinders between the joints."""
    index = skeleton.index
    origins = skeleton.rest[..., 3]
    size = skeleton.size
    trunk = [0, *skeleton.named("spine")]
    ends = np.vstack([origins[trunk], origins[[index[f"upper_arm.{side}"] for side in SIDES]].mean(axis=0)])
    spans = length(np.diff(ends, axis=0)) + 1e-9
    cylinders = [(index["head"], HEAD_MASS, origins[index["head"]], origins[index["head"]], HEAD_RADIUS)]
    cylinders += [
        (joint, TRUNK_MASS * span / spans.sum(), a, b, TRUNK_RADIUS)
        for joint, span, (a, b) in zip(trunk, spans, pairwise(ends), strict=True)
    ]
    for share, *names in LIMB_MASSES:
        for first, second in ([index[f"{name}.{side}"] for name in names] for side in SIDES):
            cylinders.append((first, share, origins[first], origins[second], LIMB_RADIUS))
    parts = []
    for joint, share, *span, radius in cylinders:
        a, b = rotations.transform(rotations.inverse(skeleton.rest[joint]), np.array(span))
        axis = rotations.unit(b - a)
        spread = np.outer(b - a, b - a) / 12 + (radius * size) ** 2 / 4 * (np.eye(3) - np.outer(axis, axis))
        parts.append(Inertia.of_cloud(len(origins), joint, share * BODY_MASS * size**3, (a + b) / 2, spread))
    return sum(parts[1:], parts[0])


def load_inertia(skeleton: Skeleton, solid: Solid, mass: float, offsets: dict[int, Floats]) -> Inertia:
    """Return the inertia of a solid that some joints hold, modelled as a box.

    `offsets` gives the solid's frame in each of those joints. They share the mass equally, each where it holds it.
    """
    centres = {joint: rotations.transform(offset, solid.centre) for joint, offset in offsets.items()}
    grip = np.mean([rotations.inverse(offset)[:, 3] for offset in offsets.values()], axis=0)
    parts = []
    for joint, offset in offsets.items():
        centre = centres[joint] - rotations.transform(offset, grip) * (len(offsets) > 1)
        spread = offset[:, :3] @ np.diag(np.ptp(solid.corners, axis=0) ** 2 / 12) @ offset[:, :3].T
        parts.append(Inertia.of_cloud(len(skeleton.names), joint, mass / len(offsets), centre, spread))
    return sum(parts[1:], parts[0])
