"""State what a body touches on purpose, and when: the ground, a seat, a prop, a moving part, itself or another person.

A motion carries one list of contacts, and a space carries those that hold throughout it. What supports the body, what
it may touch, where its limbs must be and whether they stay there are all read from that list.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Bools, Floats
from ..geometry import rotations
from .kinematics import TOES, UPPER_BODY
from .stance import FEET, whole_foot

PELVIS = 0  # the root joint
FOREVER = 10**8  # the last key of a contact that does not end


@dataclass(frozen=True, eq=False)
class Anchor:
    """What a joint is in contact with. It is fixed in the world, unless it has a `joint` or a `path`.

    The ground, a seat, a moving part and another person are all scenery, and differ only in their paths.
    """

    kind: Literal["scenery", "prop", "body"] = "scenery"
    name: str = ""  # the object's name, where that is known
    joint: int = -1  # the joint of this same body whose frame is the anchor's: a knee, or the hand that carries a prop
    path: Floats | None = None  # (keys, 3, 4): its frames in the world, from the first key of the contact on


SCENERY = Anchor()


@dataclass(frozen=True, eq=False)
class Contact:
    """A joint that keeps its place on an anchor from the key `first` to the key `last`.

    `place` is the joint's (3, 4) frame in the anchor's. It is None in an animation that was given and not planned,
    where the joint's own frames are the only record of the place: an edit must then leave those as they are.
    """

    joint: int
    first: int = 0
    last: int = FOREVER
    anchor: Anchor = SCENERY
    place: Floats | None = None
    bears_weight: bool = False

    def during(self, keys: Floats) -> Bools:
        """Tell for each of some keys, which may be fractional, whether the contact holds on it."""
        return (self.first <= keys) & (keys <= self.last)

    def overlaps(self, first: float, last: float) -> bool:
        """Tell whether the contact holds at any time from one key to another."""
        return self.first <= last and self.last >= first

    def wanted(self, frames: Floats, keys: Floats) -> Floats:
        """Return the (n, 3, 4) frames that the joint should have in n poses, which are those of some keys."""
        anchor = self.anchor
        if self.place is None:
            return frames[:, self.joint]
        if anchor.joint >= 0:
            return rotations.compose(frames[:, anchor.joint], self.place)
        if anchor.path is None:
            return np.tile(self.place, (len(frames), 1, 1))
        along = np.clip(keys - self.first, 0, len(anchor.path) - 1)
        before, after = anchor.path[np.floor(along).astype(int)], anchor.path[np.ceil(along).astype(int)]
        return rotations.compose(before + (along % 1)[:, None, None] * (after - before), self.place)


def shifted(contacts: Iterable[Contact], keys: int) -> tuple[Contact, ...]:
    """Return some contacts as they are when their motion begins some keys later."""
    return tuple(replace(one, first=one.first + keys, last=one.last + keys) for one in contacts)


def standing(pose: Floats, is_seated: bool = False) -> tuple[Contact, ...]:
    """Return the lasting contacts of a (joints, 3, 4) pose: its toes with the ground, and its pelvis with any seat."""
    joints = [*TOES, PELVIS] if is_seated else TOES
    return tuple(Contact(joint, place=pose[joint], bears_weight=True) for joint in joints)


def supports(contacts: Iterable[Contact]) -> list[int]:
    """Return the joints that bear the body's weight in some contacts."""
    return [one.joint for one in contacts if one.bears_weight]


def planted_joints(contacts: Sequence[Contact], count: int) -> Bools:
    """Return a mask of the joints that some lasting contacts hold in place: each foot that stands, and seated legs."""
    planted, bearing = np.zeros(count, bool), supports(contacts)
    for foot in FEET:
        planted[whole_foot(foot)] = np.isin(whole_foot(foot), bearing).any()
    planted[:UPPER_BODY] |= PELVIS in bearing
    return planted
