"""A given motion in its world, and the faults that it may have."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints, index_runs
from ..body.body import Body
from ..body.inertia import Inertia
from ..body.limits import JointLimits
from ..body.load import Load
from ..body.skeleton import Skeleton
from ..geometry.rotations import length
from ..geometry.world import Scenery, World

PENETRATION, SELF_PENETRATION = "penetration", "self_penetration"
FOOT_SLIDE, JOINT_LIMIT, POP = "foot_slide", "joint_limit", "pop"
BALANCE, EFFORT, LOST_GRIP = "balance", "effort", "lost_grip"
CUT = 0.6  # metres in an adult: a pelvis that goes further in one key has been put there, and has not travelled

_TRUNK = {"hips": "hips", "spine": "spine", "clavicle": "spine", "neck": "head", "head": "head"}
_LEG = ("thigh", "shin", "foot", "toe")


def limbs_of(skeleton: Skeleton) -> np.ndarray:
    """For each joint, one of `roles.LIMBS` or "hips"."""
    parts = (name.split(".") for name in skeleton.names)
    return np.array([_TRUNK.get(kind) or f"{'leg' if kind in _LEG else 'arm'}.{rest[0]}" for kind, *rest in parts])


@dataclass(frozen=True, eq=False)
class IntendedContact:
    """Some joints against an obstacle or against other joints, over some keys."""

    first: float
    last: float
    joints: Bools
    other: str | Bools
    depth: float = np.inf  # metres, up to which it is let pass

    def covers(self, keys: Floats, joints: Ints, names: np.ndarray, others: Ints) -> Bools:
        """Of contacts, each with an obstacle's name, or with another joint where that is not -1."""
        if isinstance(self.other, str):
            is_alike = self.joints[joints] & (others < 0) & (names == self.other)
        else:
            is_alike = (self.joints[joints] & self.other[others]) | (self.other[joints] & self.joints[others])
            is_alike &= others >= 0
        return is_alike & (self.first <= keys) & (keys <= self.last)


@dataclass(frozen=True, eq=False)
class Fault:
    kind: str
    first: int
    last: int
    key: int  # on which it is worst
    joint: int
    amount: float  # metres, or radians for a joint's limit, or newton metres for an effort
    where: Floats
    obstacle: str | None = None
    other: int = -1  # the joint that is struck, in a self-penetration
    prop: str | None = None  # the name of the prop in that joint's hand, if it is the prop that collides

    def touch(self, limbs: np.ndarray, spare: float = 0.0) -> IntendedContact:
        """All of the limb that collides, for some keys longer at each end."""
        other = self.obstacle if self.obstacle is not None else limbs == limbs[self.other]
        return IntendedContact(self.first - spare, self.last + spare, limbs == limbs[self.joint], other)


@dataclass(frozen=True, eq=False)
class Pin:
    """A joint that must stay as it is in the world, over some keys."""

    joint: int
    first: int
    last: int
    is_for_prop: bool = False  # it only keeps a hand on a prop, so it is lifted where the prop can go along


@dataclass(frozen=True, eq=False)
class HoldInterval:
    """Some keys over which the same loads are rigidly in the hands."""

    first: int
    last: int
    loads: tuple[Load, ...]
    is_shared: bool = False  # others carry them too


@dataclass(frozen=True, eq=False)
class MotionInScene:
    """The world's time begins with its first key."""

    body: Body
    limits: JointLimits
    frames: Floats  # (keys, joints, 3, 4)
    interval: float
    world: World
    meant: tuple[IntendedContact, ...] = ()  # contacts that are no faults
    pins: tuple[Pin, ...] = ()
    is_guessed: bool = False  # the rig has no skin, so the body's build and its rest pose are not to be trusted
    burden: Inertia | None = None  # what it carries, which only a check needs
    holdings: tuple[HoldInterval, ...] = ()  # in order. The body has their loads only then, on top of any of its own
    # What has been built for it is kept in these two, which the clips that are made from it share.
    laden_bodies: dict[tuple[Body, tuple[Load, ...]], Body] = field(default_factory=dict)
    resting_sceneries: dict[object, Scenery] = field(default_factory=dict)

    @property
    def size(self) -> float:
        return self.body.skeleton.size

    @property
    def last(self) -> int:
        return len(self.frames) - 1

    @cached_property
    def limbs(self) -> np.ndarray:
        return limbs_of(self.body.skeleton)

    def keys_in(self, seconds: float) -> int:
        """For an adult's seconds. A smaller body is quicker, as a shorter pendulum is."""
        return max(round(seconds * self.size**0.5 / self.interval), 1)

    def at(self, keys: Floats) -> Floats:
        """Poses on and between keys. Blending the frames themselves is off by a millimetre or two in a fast swing."""
        before = np.clip(np.floor(keys).astype(int), 0, self.last)
        frames, shares = self.frames[before], keys - before
        change = self.frames[np.minimum(before + 1, self.last)] - frames
        change *= (shares * (length(change[:, 0, :, 3]) < CUT * self.size))[:, None, None, None]
        return frames + change

    def laden(self, holding: HoldInterval) -> "MotionInScene":
        """Return this clip with the loads of one holding in its hands throughout."""
        if (key := (self.body, holding.loads)) not in self.laden_bodies:
            pose = self.frames[np.clip(holding.first, 0, self.last)]
            self.laden_bodies[key] = self.body.holding([*self.body.loads, *holding.loads], pose)
        return replace(self, body=self.laden_bodies[key], holdings=())

    def after(self, key: int) -> "MotionInScene":
        return replace(
            self,
            frames=self.frames[key:],
            world=self.world.after(key),
            meant=tuple(replace(touch, first=touch.first - key, last=touch.last - key) for touch in self.meant),
            pins=tuple(replace(pin, first=pin.first - key, last=pin.last - key) for pin in self.pins),
            holdings=tuple(replace(one, first=one.first - key, last=one.last - key) for one in self.holdings),
        )


def runs(flags: Bools, bridged: int = 0) -> Iterator[tuple[int, int]]:
    """The first and the last index of each run of flags, in which up to some may be missing in a row."""
    for run in index_runs(np.flatnonzero(flags), bridged + 1):
        yield int(run[0]), int(run[-1])
