"""Measure how unlike two frames are, by point clouds over a window of time (Kovar, Gleicher and Pighin, 2002).

With the ground as the complex plane and each cloud centred, the best turn of one cloud onto another is the phase of
their inner product. The squared distance that is left follows from that product's modulus. So the distances of all
pairs take two matrix products.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..repeatable import angle, exp, multiply
from .retargeted_clip import ground_points

HALF_WINDOW = 1 / 6  # seconds to each side of a frame that are compared, and that a blend lasts (tuned)
WINDOW_SAMPLES = np.linspace(-1, 1, 5)  # the times in a window, in units of `HALF_WINDOW`
# The weight of each joint's point (tuned).
LIMB_WEIGHTS = {"upper_arm": 0.7, "forearm": 0.4, "hand": 0.3, "shin": 1.0, "foot": 1.3, "toe": 1.0}
WEIGHTS = {"hips": 1.5, "head": 0.8, **{f"{part}.{side}": w for part, w in LIMB_WEIGHTS.items() for side in SIDES}}
POINTS = tuple(WEIGHTS)  # the joints' names, in the order of a cloud's points
TOE_DISTANCE = 0.15  # metres in an adult from an ankle forward to the point that stands for its toes (tuned)
CONTACT_DISTANCE = 0.04  # metres in an adult that a foot contact which differs counts for (tuned)


def cloud_of(skeleton: Skeleton, frames: Floats) -> Floats:
    """Return the (keys, points, 3) point clouds of some poses, with one point for each of `POINTS`."""
    points = frames[..., 3][:, [skeleton.index[name] for name in POINTS]]
    for side in SIDES:
        toes = skeleton.size * np.array([0, -TOE_DISTANCE, -0.03])
        points[:, POINTS.index(f"toe.{side}")] = rotations.transform(frames[:, skeleton.index[f"foot.{side}"]], toes)
    return points


@dataclass(frozen=True, eq=False)
class PointCloudWindows:
    """The point clouds round each of n frames, as vectors.

    The distance between two vectors is the root mean square distance of their points, in metres in an adult.
    """

    level: np.ndarray  # (n, d) complex: the weighted ground positions, about their centre
    upright: Floats  # (n, e): the weighted heights and foot contacts, which no turn changes
    centres: np.ndarray  # (n,) complex: the centres on the ground, in metres

    @classmethod
    def of(cls, cloud: Floats, stands: Floats, size: float, interval: float) -> "PointCloudWindows":
        """Return one window round each key of a clip, from its (keys, points, 3) clouds and (keys, 2) foot contacts."""
        keys = (np.arange(len(cloud))[:, None] + np.rint(WINDOW_SAMPLES * HALF_WINDOW / interval).astype(int)).clip(
            0, len(cloud) - 1
        )
        shares = np.array(list(WEIGHTS.values())) / sum(WEIGHTS.values()) / len(WINDOW_SAMPLES)
        points = ground_points(cloud)[keys]
        centres = (points * shares).sum(axis=(1, 2))
        level = ((points - centres[:, None, None]) * np.sqrt(shares) / size).reshape(len(cloud), -1)
        heights = cloud[..., 2][keys] * np.sqrt(shares) / size
        contacts = stands[keys] * CONTACT_DISTANCE / len(WINDOW_SAMPLES) ** 0.5
        upright = np.concatenate([heights, contacts], axis=2).reshape(len(cloud), -1)
        return cls(level.astype(np.complex64), upright.astype(np.float32), centres)

    @classmethod
    def joined(cls, parts: list["PointCloudWindows"]) -> "PointCloudWindows":
        """Return several clips' windows, end to end."""
        return cls(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in ("level", "upright", "centres"))
        )

    def __getitem__(self, keys: Ints | slice) -> "PointCloudWindows":
        return PointCloudWindows(self.level[keys], self.upright[keys], self.centres[keys])

    @cached_property
    def norms(self) -> Floats:
        """Return each window's squared length."""
        return (self.level.real**2 + self.level.imag**2).sum(axis=1) + (self.upright**2).sum(axis=1)

    def squared(self, other: "PointCloudWindows") -> Floats:
        """Return the (n, m) squared distances to other windows, each after its best alignment."""
        products = self.level.conj() @ other.level.T
        alike = np.square(products.real)
        alike += np.square(products.imag)
        np.sqrt(alike, out=alike)
        alike += self.upright @ other.upright.T
        alike *= -2
        alike += self.norms[:, None]
        alike += other.norms
        return alike

    def aligning(self, other: "PointCloudWindows") -> tuple[np.ndarray, np.ndarray]:
        """Return for each pair of windows the turn, and the shift after it, that lay the other's on this one's."""
        turns = exp(1j * angle(np.einsum("nk,nk->n", self.level, other.level.conj())))
        return turns, self.centres - multiply(turns, other.centres)

    def reduced(self, dimensions: int) -> "PointCloudWindows":
        """Return the windows in their principal components, which keep the distances to a millimetre or two."""
        parts = []
        for part in (self.level, self.upright - self.upright.mean(axis=0)):
            axes = np.linalg.eigh(part.conj().T @ part)[1][:, -dimensions:]
            parts.append(np.ascontiguousarray(part @ axes))
        return PointCloudWindows(parts[0], parts[1], self.centres)
