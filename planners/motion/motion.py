"""The one type in which every skill returns movement."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..geometry import rotations


@dataclass(frozen=True, eq=False)
class Motion:
    """Joint frames in the world, one pose per key."""

    frames: Floats  # (keys, joints, 3, 4)
    parents: Ints
    interval: float  # seconds between keys

    @property
    def duration(self) -> float:
        return (len(self.frames) - 1) * self.interval

    @classmethod
    def from_local(cls, local: Floats, parents: Ints, interval: float) -> "Motion":
        frames = local.copy()
        for joint, parent in enumerate(parents.tolist()):
            if parent >= 0:
                frames[:, joint] = rotations.chain(frames[:, parent], frames[:, joint])
        return cls(frames, parents, interval)

    def local(self) -> Floats:
        """Each joint's frame in its parent's."""
        outer = rotations.inverse(self.frames[:, self.parents])
        outer[:, self.parents < 0] = np.eye(4)[:3]
        return rotations.chain(outer, self.frames)

    def subdivided(self, parts: int) -> "Motion":
        """With poses between the keys as Blender plays them: each joint's quaternion and place change linearly."""
        local = self.local()
        keys = np.concatenate([rotations.continuous(rotations.to_quaternion(local)), local[..., 3]], axis=-1)
        between = keys[:-1, None] + (np.arange(parts) / parts)[:, None, None] * np.diff(keys, axis=0)[:, None]
        keys = np.concatenate([between.reshape(-1, *keys.shape[1:]), keys[-1:]])
        local = rotations.frame(rotations.from_quaternion(keys[..., :4]), keys[..., 4:])
        return Motion.from_local(local, self.parents, self.interval / parts)
