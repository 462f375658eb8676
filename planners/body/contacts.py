"""State what a body touches on purpose, and when: the ground, a seat, a prop, a moving part, itself or another person.

A motion carries one list of contacts, and a space carries those that hold throughout it. What supports the body, what
it may touch, where its limbs must be and whether they stay there are all read from that list.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Bools, Floats, Ints, runs
from ..geometry import rotations
from .kinematics import TOES, UPPER_BODY
from .load import Load
from .skeleton import Skeleton
from .stance import FEET, whole_foot

PELVIS = 0  # the root joint
FOREVER = 10**8  # the last key of a contact that does not end
FLESH_GIVE = 0.018  # metres in an adult by which the spheres of two parts that touch may overlap (tuned)


@dataclass(frozen=True, eq=False)
class Anchor:
    """What a joint is in contact with. It is fixed in the world, unless it has a `joint` or a `path`.

    The ground, a seat, a moving part and another person are all scenery, and differ only in their paths.
    """

    kind: Literal["scenery", "prop", "body"] = "scenery"
    name: str = ""  # the object's name, where that is known
    joint: int = -1  # the joint of this same body that it moves with: a thigh, or the first hand on a `load`
    path: Floats | None = None  # (keys, 3, 4): its frames in the world, from the first key of the contact on
    load: Load | None = None  # the prop, if this body alone decides where it goes


SCENERY = Anchor()


@dataclass(frozen=True, eq=False)
class Contact:
    """A joint that keeps its place on an anchor from the key `first` to the key `last`.

    `place` is the joint's (3, 4) frame in the anchor's. A joint that rolls or glides on its anchor has one such frame
    for each key from `first` on. The place is None in an animation that was given and not planned, where the joint's
    own frames are the only record of it.
    """

    joint: int
    first: int = 0
    last: int = FOREVER
    anchor: Anchor = SCENERY
    place: Floats | None = None
    bears_weight: bool = False

    @classmethod
    def as_posed(
        cls, pose: Floats, joint: int, first: int = 0, last: int = FOREVER, on: int = -1, bears_weight: bool = False
    ) -> "Contact":
        """Return the contact that keeps a joint where a pose has it: on the scenery, or `on` another of its joints."""
        if on < 0:
            return cls(joint, first, last, SCENERY, pose[joint].copy(), bears_weight)
        place = rotations.compose(rotations.inverse(pose[on]), pose[joint])
        return cls(joint, first, last, Anchor("body", joint=on), place, bears_weight)

    def during(self, keys: Floats | Ints) -> Bools:
        """Tell for each of some keys, which may be fractional, whether the contact holds on it."""
        return (self.first <= keys) & (keys <= self.last)

    def overlaps(self, first: float, last: float) -> bool:
        """Tell whether the contact holds at any time from one key to another."""
        return self.first <= last and self.last >= first

    def placed_as_in(self, frames: Floats) -> "Contact":
        """Return this contact with a place. If it has none, that is where a whole motion's frames have the joint."""
        if self.place is not None:
            return self
        first = min(max(self.first, 0), len(frames) - 1)
        return replace(self, first=first, place=frames[first : max(self.last, first) + 1, self.joint].copy())

    def wanted(self, frames: Floats, keys: Floats | Ints) -> Floats:
        """Return the (n, 3, 4) frames that the joint should have in n poses, which are those of some keys."""
        if self.place is None:
            return frames[:, self.joint]
        anchor, since = self.anchor, keys - self.first
        place = _sampled(self.place, since)
        if anchor.load:
            place = rotations.compose(anchor.load.offsets[anchor.load.sides[0]], place)
        if anchor.joint >= 0:
            return rotations.compose(frames[:, anchor.joint], place)
        return place if anchor.path is None else rotations.compose(_sampled(anchor.path, since), place)

    def misses(self, frames: Floats, keys: Floats | Ints) -> Floats:
        """Return the metres by which the joint is off its place in each of some poses, which are those of some keys."""
        return rotations.length((self.wanted(frames, keys) - frames[:, self.joint])[..., 3])

    def retimed(self, first: int, last: int, keys: Floats | Ints) -> "Contact":
        """Return this contact over another range of keys. The first of those stand for some of its present `keys`."""

        def resampled(frames: Floats | None) -> Floats | None:
            return frames if frames is None or frames.ndim == 2 else _sampled(frames, keys - self.first)

        anchor = self.anchor if self.anchor.path is None else replace(self.anchor, path=resampled(self.anchor.path))
        return replace(self, first=first, last=last, anchor=anchor, place=resampled(self.place))


def _sampled(frames: Floats, keys: Floats | Ints) -> Floats:
    """Return (n, 3, 4) frames at some keys of a sequence, which is held at both ends, or of one (3, 4) frame."""
    if frames.ndim == 2:
        return np.tile(frames, (len(keys), 1, 1))
    keys = np.clip(keys, 0, len(frames) - 1)
    before, after, shares = frames[np.floor(keys).astype(int)], frames[np.ceil(keys).astype(int)], keys[:, None] % 1
    if not shares.any():
        return before
    change = rotations.compose(rotations.inverse(before), after)
    turns = rotations.from_vector(shares * rotations.to_vector(change[..., :3]))
    return rotations.compose(before, rotations.frame(turns, shares * change[..., 3]))


def shifted(contacts: Iterable[Contact], keys: int) -> tuple[Contact, ...]:
    """Return some contacts as they are when their motion begins some keys later."""
    return tuple(replace(one, first=one.first + keys, last=one.last + keys) for one in contacts)


def standing(pose: Floats, is_seated: bool = False) -> tuple[Contact, ...]:
    """Return the lasting contacts of a (joints, 3, 4) pose: its toes with the ground, and its pelvis with any seat."""
    return tuple(Contact.as_posed(pose, joint, bears_weight=True) for joint in ([*TOES, PELVIS] if is_seated else TOES))


def footfalls(frames: Floats, stands: Bools) -> tuple[Contact, ...]:
    """Return a contact for each time that a foot is down by the (keys, 2) `stands`. It rolls as `frames` have it.

    As in standing, the contact is that of the toes, so that a heel remains free to lift.
    """
    spans = sorted((first, last, toe) for toe, own in zip(TOES, stands.T, strict=True) for first, last in runs(own))
    return tuple(Contact(toe, first, last, bears_weight=True).placed_as_in(frames) for first, last, toe in spans)


def holding(skeleton: Skeleton, loads: Iterable[Load], path: Floats | None = None) -> tuple[Contact, ...]:
    """Return the lasting contacts of the hands with some loads.

    A load goes where the hands take it, unless it must follow a `path` of (keys, 3, 4) frames, as a team's does.
    """
    found = []
    for load in loads:
        hands = [skeleton.index[f"hand.{side}"] for side in load.sides]
        anchor = Anchor("prop", load.name, hands[0], load=load) if path is None else Anchor("prop", load.name, -1, path)
        places = map(rotations.inverse, load.offsets.values())
        found += [Contact(hand, anchor=anchor, place=place) for hand, place in zip(hands, places, strict=True)]
    return tuple(found)


def touching_part(skeleton: Skeleton, joint: int) -> list[int]:
    """Return the joints whose skin makes a joint's contact: a whole foot, a whole hand, or else that joint alone."""
    for foot in FEET:
        if joint in whole_foot(foot):
            return whole_foot(foot)
    return list(np.flatnonzero(skeleton.without_digits == skeleton.without_digits[joint]))


def fleshy_joints(skeleton: Skeleton) -> list[int]:
    """Return the joints that may sink into a seat or a bed: all from the thighs to the neck and the elbows."""
    return [
        joint for part in ("hips", "thigh", "spine", "neck", "clavicle", "upper_arm") for joint in skeleton.named(part)
    ]


def touched_part(skeleton: Skeleton, anchor: Anchor) -> list[int]:
    """Return the joints of an anchor on the body itself, which are also those that join it: a knee is a shin too."""
    return [anchor.joint, *np.flatnonzero(skeleton.parents == anchor.joint)]


def supports(contacts: Iterable[Contact]) -> list[int]:
    """Return the joints that put the body's weight on the scenery in some contacts."""
    return [one.joint for one in contacts if one.bears_weight and one.anchor.kind == "scenery"]


def planted_joints(contacts: Sequence[Contact], count: int) -> Bools:
    """Return a mask of the joints that some lasting contacts hold in place: each foot that stands, and seated legs."""
    planted, bearing = np.zeros(count, bool), set(supports(contacts))
    for foot in FEET:
        planted[whole_foot(foot)] = not bearing.isdisjoint(whole_foot(foot))
    planted[:UPPER_BODY] |= PELVIS in bearing
    return planted
