"""Hold a clip on the character's own skeleton, in the form in which it is stored, mirrored and blended."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Floats
from ..body.skeleton import Skeleton
from ..geometry import rotations
from ..motion.motion import Motion
from ..repeatable import angle, multiply

MIRROR_SIGNS = np.array([1, 1, -1, -1])  # the factors that mirror a (w, x, y, z) quaternion in X


@dataclass(frozen=True, eq=False)
class RetargetedClip:
    """A motion on the character's skeleton, as local rotations and a root path. Each array has one row for each key."""

    turns: Floats  # (keys, joints, 4): each joint's quaternion in its parent, without jumps of sign
    places: Floats  # (keys, 3): the pelvis' position
    stands: Floats  # (keys, 2): above a half where a foot is on the ground
    interval: float  # seconds between two keys

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, keys: slice | np.ndarray) -> "RetargetedClip":
        return RetargetedClip(self.turns[keys], self.places[keys], self.stands[keys], self.interval)

    @classmethod
    def of(cls, motion: Motion, stands: Floats) -> "RetargetedClip":
        """Return a motion as a clip, with its (keys, 2) foot contacts."""
        turns = rotations.continuous(rotations.to_quaternion(motion.local()))
        return cls(turns, motion.frames[:, 0, :, 3].copy(), stands.astype(float), motion.interval)

    def frames(self, skeleton: Skeleton, pose: Floats | None = None) -> Floats:
        """Return the (keys, joints, 3, 4) frames, with the bones' lengths of some pose, or else of the rest pose."""
        joints = self.turns.shape[1]
        given = Motion((skeleton.rest if pose is None else pose)[None, :joints], skeleton.parents[:joints], 1)
        offsets = given.local()[..., 3].repeat(len(self), axis=0)
        offsets[:, 0] = self.places
        local = rotations.frame(rotations.from_quaternion(self.turns.astype(float)), offsets)
        return Motion.from_local(local, given.parents, self.interval).frames

    def at(self, keys: Floats, interval: float) -> "RetargetedClip":
        """Return the clip sampled by a cubic spline at some fractional keys.

        The new keys play `interval` seconds apart.
        """
        own = np.arange(len(self))
        keys = np.clip(keys, 0, len(self) - 1)
        turns, places = (CubicSpline(own, values)(keys) for values in (self.turns, self.places))
        stands = np.column_stack([np.interp(keys, own, column) for column in self.stands.T])
        return RetargetedClip(rotations.unit(turns), places, stands, interval)

    def resampled(self, interval: float) -> "RetargetedClip":
        """Return the clip at the same speed, with its keys `interval` seconds apart."""
        return self.at(np.arange(0, len(self) - 0.999, interval / self.interval), interval)

    def moved(self, turn: np.ndarray | complex, shift: np.ndarray | complex) -> "RetargetedClip":
        """Return the clip moved over the ground: each complex point times `turn`, plus `shift`.

        Both may vary by key.
        """
        half = np.unwrap(angle(np.broadcast_to(turn, len(self)))) / 2
        turns = self.turns.astype(float)
        w, x, y, z = self.turns[:, 0].T
        c = np.cos(half)
        s = np.sin(half)
        turns[:, 0] = np.column_stack([c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w])
        points = multiply(turn, ground_points(self.places)) + shift
        return replace(self, turns=turns, places=np.column_stack([points.real, points.imag, self.places[:, 2]]))

    def mirrored(self, skeleton: Skeleton) -> "RetargetedClip":
        """Return the clip's mirror image. A joint that the other side lacks keeps its own rotations."""
        swapped = {"L": "R", "R": "L"}
        names = (".".join(swapped.get(word, word) for word in name.split(".")) for name in skeleton.names)
        others = np.array([skeleton.index.get(name, -1) for name in names])
        turns = np.where((others >= 0)[:, None], self.turns[:, others] * MIRROR_SIGNS, self.turns)
        return RetargetedClip(turns, self.places * (-1, 1, 1), self.stands[:, ::-1], self.interval)


def ground_points(points: Floats) -> np.ndarray:
    """Return (..., 3) points as seen from above, as complex numbers."""
    return points[..., 0] + 1j * points[..., 1]


def blended(runs: list[tuple[RetargetedClip, int, int]], cuts: list[int], count: int, half: float) -> RetargetedClip:
    """Return a clip of `count` keys in which some runs take over from each other at the keys `cuts`.

    A run is a clip, the key of the result on which it begins, and the key before which it ends. Each blend lasts `half`
    keys to each side of its cut.
    """
    first = runs[0][0]
    turns, places, stands = (np.zeros((count, *part.shape[1:])) for part in (first.turns, first.places, first.stands))
    for (clip, begins, ends), before, after in zip(runs, [-np.inf, *cuts], [*cuts, np.inf], strict=True):
        keys = np.arange(max(begins, 0), min(ends, count))
        own = clip[np.minimum(keys - begins, len(clip) - 1)]
        weights = (blend_weights(keys - before, half) - blend_weights(keys - after, half))[:, None]
        sign = np.where((turns[keys] * own.turns).sum(axis=(0, 2)) < 0, -1, 1)[:, None]
        turns[keys] += weights[..., None] * sign * own.turns
        places[keys] += weights * own.places
        stands[keys] += weights * own.stands
    return RetargetedClip(rotations.continuous(rotations.unit(turns)), places, stands, first.interval)


def blend_weights(keys: Floats, half: float) -> Floats:
    """Return Kovar's blend weight at some keys from the middle of a blend. If `half` is zero, it is a step."""
    share = np.clip(0.5 + keys / (2 * half), 0, 1) if half else (keys >= 0) * 1.0
    return share * share * (3 - 2 * share)
