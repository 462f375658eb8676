"""A given motion together with its body and its world, and the faults that it may have."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.body import Body
from ..body.contacts import Contact, shifted
from ..body.inertia import Inertia
from ..body.limits import JointLimits
from ..body.load import Load
from ..body.skeleton import Skeleton
from ..geometry.world import Scenery, World
from ..motion.stretch import MotionStretch, roughly_at
from ..motion.tolerances import LENIENT
from ..motion.tolerances import TELEPORT_DISTANCE as TELEPORT_DISTANCE

# The kinds of fault. Their values are public, and are stored with intended contacts.
PENETRATION = "penetration"
SELF_PENETRATION = "self_penetration"
FOOT_SLIDE = "foot_slide"
JOINT_LIMIT = "joint_limit"
POP = "pop"
BALANCE = "balance"
EFFORT = "effort"
LOST_GRIP = "lost_grip"

_TRUNK = {"hips": "hips", "spine": "spine", "clavicle": "spine", "neck": "head", "head": "head"}
_LEG = ("thigh", "shin", "foot", "toe")


def limbs_of(skeleton: Skeleton) -> np.ndarray:
    """Return the name of each joint's limb, which is one of `roles.LIMBS` or "hips"."""
    parts = (name.split(".") for name in skeleton.names)
    return np.array([_TRUNK.get(kind) or f"{'leg' if kind in _LEG else 'arm'}.{rest[0]}" for kind, *rest in parts])


@dataclass(frozen=True, eq=False)
class IntendedContact:
    """A contact that is let pass: of some joints with an obstacle or with other joints, over a range of keys."""

    first: float
    last: float
    joints: Bools  # a mask over the joints
    other: str | Bools  # an obstacle's name, or another mask over the joints
    depth: float = np.inf  # metres of penetration up to which the contact is let pass

    def covers(self, keys: Floats, joints: Ints, names: np.ndarray, others: Ints) -> Bools:
        """Tell for each of some contacts whether it is a part of this one.

        Each contact has a key, a joint, and either an obstacle's name or, where `others` is not -1, another joint.
        """
        if isinstance(self.other, str):
            is_alike = self.joints[joints] & (others < 0) & (names == self.other)
        else:
            is_alike = (self.joints[joints] & self.other[others]) | (self.other[joints] & self.joints[others])
            is_alike &= others >= 0
        return is_alike & (self.first <= keys) & (keys <= self.last)


@dataclass(frozen=True, eq=False)
class Fault:
    """One thing that is wrong with a motion from the key `first` to the key `last`."""

    kind: str
    first: int
    last: int
    key: int  # the key on which it is worst
    joint: int
    amount: float  # metres, or radians for a joint's limit, or newton metres for an effort
    where: Floats  # the point in the world at which it is worst
    obstacle: str | None = None
    other: int = -1  # the joint that is struck, in a self-penetration
    prop: str | None = None  # the name of the prop in that joint's hand, if it is the prop that collides

    def as_contact(self, limbs: np.ndarray, extra_keys: float = 0.0) -> IntendedContact:
        """Return this collision as a contact of the whole limb, which lasts `extra_keys` longer at each end."""
        other = self.obstacle if self.obstacle is not None else limbs == limbs[self.other]
        return IntendedContact(self.first - extra_keys, self.last + extra_keys, limbs == limbs[self.joint], other)


@dataclass(frozen=True, eq=False)
class HoldInterval:
    """A range of keys over which the same loads are rigidly in the hands."""

    first: int
    last: int
    loads: tuple[Load, ...]
    is_shared: bool = False  # others carry them too


@dataclass(frozen=True, eq=False)
class MotionInScene:
    """A motion to check or correct, with the body that plays it and the world that it plays in.

    The world's time begins with the motion's first key.
    """

    body: Body
    limits: JointLimits
    frames: Floats  # (keys, joints, 3, 4) in the world
    interval: float  # seconds between two keys
    world: World
    intended: tuple[IntendedContact, ...] = ()  # contacts that are no faults
    contacts: tuple[Contact, ...] = ()  # those that an edit must keep
    is_skinless: bool = False  # the rig has no skin, so the body's shape and its rest pose are only guesses
    burden: Inertia | None = None  # the mass that is carried, which only the dynamics check needs
    hold_intervals: tuple[HoldInterval, ...] = ()  # in order of time; their loads come on top of any that the body has
    # Two caches, which the motions that are derived from this one share.
    loaded_bodies: dict[tuple[Body, tuple[Load, ...]], Body] = field(default_factory=dict)
    resting_sceneries: dict[object, Scenery] = field(default_factory=dict)

    @property
    def size(self) -> float:
        """Return the body's size, which is 1 for an adult."""
        return self.body.skeleton.size

    @property
    def last(self) -> int:
        """Return the number of the last key."""
        return len(self.frames) - 1

    @cached_property
    def limbs(self) -> np.ndarray:
        """Return the name of each joint's limb."""
        return limbs_of(self.body.skeleton)

    def keys_in(self, seconds: float) -> int:
        """Return how many keys, at least one, some seconds in an adult take.

        A smaller body is quicker, like a pendulum.
        """
        return max(round(seconds * self.size**0.5 / self.interval), 1)

    def at(self, keys: Floats) -> Floats:
        """Return the poses at some keys, which may be fractional."""
        return roughly_at(self.frames, keys, TELEPORT_DISTANCE * self.size)

    def stretch(self, first: int, last: int, joints: Bools, deviation: float = 0.0) -> MotionStretch:
        """Return some joints of this motion between two keys, to be scanned leniently."""
        played = self.body, self.frames, self.interval, self.world
        return MotionStretch(*played, first, last, joints, LENIENT, self.resting_sceneries, deviation)

    def with_loads_of(self, hold: HoldInterval) -> "MotionInScene":
        """Return this motion with the loads of one hold interval in its hands throughout."""
        if (key := (self.body, hold.loads)) not in self.loaded_bodies:
            pose = self.frames[np.clip(hold.first, 0, self.last)]
            self.loaded_bodies[key] = self.body.holding([*self.body.loads, *hold.loads], pose)
        return replace(self, body=self.loaded_bodies[key], hold_intervals=())

    def after(self, key: int) -> "MotionInScene":
        """Return the part of this motion from a key on, with that key as its key 0."""
        return replace(
            self,
            frames=self.frames[key:],
            world=self.world.after(key),
            intended=tuple(
                replace(contact, first=contact.first - key, last=contact.last - key) for contact in self.intended
            ),
            contacts=shifted(self.contacts, -key),
            hold_intervals=tuple(
                replace(one, first=one.first - key, last=one.last - key) for one in self.hold_intervals
            ),
        )
