"""How unlike two moments are: the distance between clouds of points over a window (Kovar, Gleicher and Pighin, 2002).

With the ground as the complex plane and each cloud centred, the best turn of one onto another is the phase of their
inner product, and the squared distance that is left follows from its size. So all pairs are two matrix products.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..body.roles import SIDES
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..repeatable import angle, exp, multiply
from .retargeted_clip import flat

HALF = 1 / 6  # seconds of a window to each side
SAMPLES = np.linspace(-1, 1, 5)
LIMBS = {"upper_arm": 0.7, "forearm": 0.4, "hand": 0.3, "shin": 1.0, "foot": 1.3, "toe": 1.0}
WEIGHTS = {"hips": 1.5, "head": 0.8, **{f"{part}.{side}": w for part, w in LIMBS.items() for side in SIDES}}
POINTS = tuple(WEIGHTS)
TOES, STANDING = 0.15, 0.04  # metres in an adult: from an ankle to its toes' point, and for contacts that differ


def cloud_of(skeleton: Skeleton, frames: Floats) -> Floats:
    """(keys, points, 3)."""
    points = frames[..., 3][:, [skeleton.index[name] for name in POINTS]]
    for side in SIDES:
        toes = skeleton.size * np.array([0, -TOES, -0.03])
        points[:, POINTS.index(f"toe.{side}")] = rotations.place(frames[:, skeleton.index[f"foot.{side}"]], toes)
    return points


@dataclass(frozen=True, eq=False)
class PointCloudWindows:
    """Parallel arrays, scaled so that distances are root mean squares in an adult's metres."""

    level: np.ndarray  # (n, d) complex
    upright: Floats  # (n, e)
    centres: np.ndarray  # (n,) complex, in metres

    @classmethod
    def of(cls, cloud: Floats, stands: Floats, size: float, interval: float) -> "PointCloudWindows":
        """One round each key."""
        keys = (np.arange(len(cloud))[:, None] + np.rint(SAMPLES * HALF / interval).astype(int)).clip(0, len(cloud) - 1)
        shares = np.array(list(WEIGHTS.values())) / sum(WEIGHTS.values()) / len(SAMPLES)
        points = flat(cloud)[keys]
        centres = (points * shares).sum(axis=(1, 2))
        level = ((points - centres[:, None, None]) * np.sqrt(shares) / size).reshape(len(cloud), -1)
        heights, contacts = cloud[..., 2][keys] * np.sqrt(shares) / size, stands[keys] * STANDING / len(SAMPLES) ** 0.5
        upright = np.concatenate([heights, contacts], axis=2).reshape(len(cloud), -1)
        return cls(level.astype(np.complex64), upright.astype(np.float32), centres)

    @classmethod
    def joined(cls, parts: list["PointCloudWindows"]) -> "PointCloudWindows":
        return cls(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in ("level", "upright", "centres"))
        )

    def __getitem__(self, keys: Ints | slice) -> "PointCloudWindows":
        return PointCloudWindows(self.level[keys], self.upright[keys], self.centres[keys])

    @cached_property
    def norms(self) -> Floats:
        return (self.level.real**2 + self.level.imag**2).sum(axis=1) + (self.upright**2).sum(axis=1)

    def squared(self, other: "PointCloudWindows") -> Floats:
        """(n, m) squared distances to other windows, each after its best alignment."""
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
        """For each pair in turn: the turn, and the shift after it, that lay the other on this."""
        turns = exp(1j * angle(np.einsum("nk,nk->n", self.level, other.level.conj())))
        return turns, self.centres - multiply(turns, other.centres)

    def reduced(self, dimensions: int) -> "PointCloudWindows":
        """To their principal components, which keep all but a millimetre or two of the distances."""
        parts = []
        for part in (self.level, self.upright - self.upright.mean(axis=0)):
            axes = np.linalg.eigh(part.conj().T @ part)[1][:, -dimensions:]
            parts.append(np.ascontiguousarray(part @ axes))
        return PointCloudWindows(parts[0], parts[1], self.centres)
