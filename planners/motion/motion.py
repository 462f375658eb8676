"""The one type in which every skill returns movement."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..body.contacts import Contact, shifted
from ..geometry import rotations


@dataclass(frozen=True, eq=False)
class Motion:
    """A skeleton's poses at evenly spaced keys, as joint frames in the world, and the contacts that it makes.

    The contacts are timed by the keys, so cut and join motions with `part` and `then`, and not by their frames.
    """

    frames: Floats  # (keys, joints, 3, 4)
    parents: Ints  # (joints,), with -1 for the root
    interval: float  # seconds between keys
    contacts: tuple[Contact, ...] = ()

    @property
    def duration(self) -> float:
        """Return the seconds from the first key to the last."""
        return (len(self.frames) - 1) * self.interval

    @classmethod
    def from_local(cls, local: Floats, parents: Ints, interval: float) -> "Motion":
        """Return the motion that has some (keys, joints, 3, 4) frames, each given in its parent's frame."""
        frames = local.copy()
        for joint, parent in enumerate(parents.tolist()):
            if parent >= 0:
                frames[:, joint] = rotations.compose(frames[:, parent], frames[:, joint])
        return cls(frames, parents, interval)

    def local(self) -> Floats:
        """Return each joint's frame in its parent's, as (keys, joints, 3, 4). The root's is in the world."""
        outer = rotations.inverse(self.frames[:, self.parents])
        outer[:, self.parents < 0] = np.eye(4)[:3]
        return rotations.compose(outer, self.frames)

    def part(self, first: int, last: int | None = None) -> "Motion":
        """Return the motion from one key to another, or to its end, with the contacts that it has then."""
        last = len(self.frames) - 1 if last is None else min(last, len(self.frames) - 1)
        kept = []
        for contact in (one for one in self.contacts if one.overlaps(first, last)):
            keys = np.arange(max(contact.first, first), min(contact.last, last) + 1)
            kept.append(contact.retimed(int(keys[0]) - first, int(keys[-1]) - first, keys))
        return Motion(self.frames[first : last + 1], self.parents, self.interval, tuple(kept))

    def then(self, later: "Motion") -> "Motion":
        """Return this motion followed by another, whose first key takes the place of this one's last."""
        contacts = self.part(0).contacts + shifted(later.part(0).contacts, len(self.frames) - 1)
        return Motion(np.concatenate([self.frames[:-1], later.frames]), self.parents, self.interval, contacts)

    def subdivided(self, parts: int) -> "Motion":
        """Return the motion with each interval divided into `parts`, interpolated as Blender plays the keys.

        Each joint's local quaternion and position change linearly.
        """
        local = self.local()
        keys = np.concatenate([rotations.continuous(rotations.to_quaternion(local)), local[..., 3]], axis=-1)
        between = keys[:-1, None] + (np.arange(parts) / parts)[:, None, None] * np.diff(keys, axis=0)[:, None]
        keys = np.concatenate([between.reshape(-1, *keys.shape[1:]), keys[-1:]])
        local = rotations.frame(rotations.from_quaternion(keys[..., :4]), keys[..., 4:])
        contacts = []
        for contact in self.part(0).contacts:
            first, last = contact.first * parts, contact.last * parts
            contacts.append(contact.retimed(first, last, np.arange(first, last + 1) / parts))
        return replace(Motion.from_local(local, self.parents, self.interval / parts), contacts=tuple(contacts))
