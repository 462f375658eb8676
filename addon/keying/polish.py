"""Measure what the user has changed inside one step, and lay that on another plan of the step.

A step's *polish* is an offset on each frame for the transforms that Waypose keys. For a quaternion it is the rotation
vector of a turn in the bone's own frame, and for anything else a difference. A curve that Waypose never keys has no
plan to be offset from, so its keys themselves belong to the polish.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
from bpy.types import Action, ActionChannelbag, Object

from ...planners.arrays import Bools, Floats
from ...planners.geometry import rotations
from ...planners.motion.timing import minimum_jerk
from ..animation import curves
from ..animation.curves import FRAME
from ..animation.timeline import TRANSFORM
from ..scene.dependencies import split_path
from ..stored import tables
from ..stored.tables import Tables
from . import written
from .keys import KeyTrack
from .landmarks import alignment
from .splice import Splice
from .time_map import TimeMap

LEAST_OFFSET = 2e-5  # in a property's units or radians; single precision leaves less than this


@dataclass(frozen=True, eq=False)
class Polish:
    """The user's changes to a step, in the time of one plan of it."""

    landmarks: Floats
    offsets: Tables = field(default_factory=dict)  # by data path: a row for each frame from the start to the end
    keys: Tables = field(default_factory=dict)  # key tables, by the names of their curves

    def __bool__(self) -> bool:
        return bool(self.offsets or self.keys)

    @property
    def frames(self) -> Floats:
        return np.arange(self.landmarks[0, 0], self.landmarks[-1, 0] + 1)

    @property
    def changed_frames(self) -> Floats:
        """The frames on which any offset is not zero."""
        sizes = [np.abs(offsets).max(axis=1) for offsets in self.offsets.values()]
        return self.frames[np.max([0 * self.frames, *sizes], axis=0) > LEAST_OFFSET]

    @property
    def reaches_an_end(self) -> bool:
        """Whether the first or the last frame is changed."""
        return any(offsets[[0, -1]].any() for offsets in self.offsets.values())

    def aligned(self, landmarks: Floats) -> "Polish":
        """Return this polish in the time of another plan, which has some landmarks."""
        keyed = [keys[:, FRAME] for keys in self.keys.values()]
        changed = np.unique(np.concatenate([self.changed_frames, *keyed]).round())
        return self.retimed(alignment(self.landmarks, landmarks, changed), landmarks)

    def retimed(self, time_map: TimeMap, landmarks: Floats) -> "Polish":
        """Return this polish with its frames moved, for a plan that has some landmarks."""
        sources = time_map.inverse(Polish(landmarks).frames)
        offsets = {
            path: np.column_stack([np.interp(sources, self.frames, column) for column in own.T])
            for path, own in self.offsets.items()
        }
        return Polish(landmarks, offsets, {name: time_map.keys(keys) for name, keys in self.keys.items()})

    def followed_by(self, later: "Polish") -> "Polish":
        """Return the polish that does both this and a later one of the same plan. Later keys replace earlier ones."""
        offsets = dict(self.offsets)
        for path, more in later.offsets.items():
            offsets[path] = _composed(path, offsets[path], more) if path in offsets else more
        return replace(self, offsets=_significant(offsets), keys=_filled(self.keys | later.keys))

    def joined(self, before: Mapping[str, Floats] | None, after: Iterable[str] | None, keys: float) -> "Polish":
        """Return this polish, eased over some keys so that it makes no jump at either end.

        `before` has the offsets on the last frame of what comes before. `after` has the data paths whose offsets go
        on in what follows. Each is None if there is no such motion.
        """
        fade = minimum_jerk(1 - (self.frames - self.frames[0]) / min(keys, max(len(self.frames) - 1, 1)))[:, None]
        offsets = {}
        for path, own in self.offsets.items():
            own = own if after is None or path in after else own - fade[::-1] * own[-1]
            offsets[path] = own if before is None else own + fade * (before.get(path, 0) - own[0])
        return replace(self, offsets=offsets)

    def tables(self) -> Tables:
        """Return this polish as it is stored."""
        offsets = {f"offsets {path}": own for path, own in self.offsets.items()}
        return {"landmarks ": self.landmarks} | offsets | {f"keys {name}": own for name, own in self.keys.items()}

    @classmethod
    def of_tables(cls, stored: Tables) -> "Polish | None":
        """Return the polish that some tables store, or None if they store none."""
        if "landmarks " not in stored:
            return None
        return cls(stored["landmarks "], tables.under(stored, "offsets"), tables.under(stored, "keys"))


def measured(
    landmarks: Floats, then: Tables, now: Tables, unkeyed: Mapping[str, Sequence[float]], names: Iterable[str]
) -> Polish:
    """Return the offsets of some properties from one state of a take to another, and the keys of some curves.

    `unkeyed` has the data path of each of those properties, with the values that it has where it has no curves.
    """
    frames, offsets = Polish(landmarks).frames, {}
    for path, values in unkeyed.items():
        old, new = (np.tile(np.array(values, float), (len(frames), 1)) for _ in range(2))
        for (state, played), index in product(((then, old), (now, new)), range(len(values))):
            if len(keys := state.get(f"{path}[{index}]", np.empty(0))):
                played[:, index] = curves.values_of(keys, frames)
        offsets[path] = _turns(old, new) if _is_quaternion(path) else new - old
    own = {name: now[name][_is_inside(now[name], frames)] for name in names if name in now}
    return Polish(landmarks, _significant(offsets), own)


def lay(obj: Object, take: Action, polish: Polish, is_first: bool, sign: int = 1) -> None:
    """Add a polish to the keys of an object's take, or take it off again with a `sign` of -1.

    A step's first frame is also the last of the motion before it, and so is left alone unless the step `is_first`.
    """
    bag, frames = curves.bag_of(take, take.slots[0]), polish.frames
    assert bag is not None
    for path, offsets in polish.offsets.items():
        offsets = sign * offsets * ((frames > frames[0]) | is_first)[:, None]
        changed = frames[np.abs(offsets).max(axis=1) > 0]
        if len(changed):
            around = np.arange(changed[0] - 1, changed[-1] + 2)
            _offset(obj, bag, path, around, offsets, around - frames[0])
    for name, keys in polish.keys.items():
        path, index = written.address_of(name)
        curve = bag.fcurves.find(path, index=index)
        curve = curve or curves.new_curve(bag, curves.Channel(path, index, split_path(path)[0]))
        own = curves.read_keys(curve)
        own = np.vstack([own[~_is_inside(own, frames)], *([keys] if sign > 0 else [])])
        curves.write_keys(curve, own[np.argsort(own[:, FRAME], kind="stable")])
    take.update_tag()


def _offset(obj: Object, bag: ActionChannelbag, path: str, frames: Floats, offsets: Floats, rows: Floats) -> None:
    """Key one property on some frames with some rows of its offsets added. A row outside them adds nothing."""
    bone, name = split_path(path)
    owner = obj.pose.bones.get(bone) if bone else obj
    if owner is None:
        return
    own = [bag.fcurves.find(path, index=index) for index in range(TRANSFORM[name])]
    last = max((curve.range()[1] for curve in own if curve), default=-np.inf)
    # The last pose of all is held, so an offset that it has needs no key to come back from.
    is_held = rows[-1] == len(offsets) and frames[-1] > last
    if is_held:
        frames, rows = frames[:-1], rows[:-1]
    changes = np.pad(offsets, ((1, 1), (0, 0)))[rows.astype(int) + 1]
    pairs = zip(own, getattr(owner, name), strict=True)
    values = np.column_stack([curves.values_at(curve, frames) if curve else 0 * frames + held for curve, held in pairs])
    values = _turned(values, changes) if _is_quaternion(path) else values + changes
    Splice(bag, int(frames[0]), int(frames[-1]), not is_held).apply([KeyTrack(owner, name, frames, values)])


def _is_inside(keys: Floats, frames: Floats) -> Bools:
    return np.asarray((keys[:, FRAME] >= frames[0]) & (keys[:, FRAME] < frames[-1]))


def _is_quaternion(path: str) -> bool:
    return path.endswith("rotation_quaternion")


def _turns(old: Floats, new: Floats) -> Floats:
    """Return the rotation vectors that turn some quaternions into others, in their own frames."""
    return rotations.to_vector(rotations.transposed(rotations.from_quaternion(old)) @ rotations.from_quaternion(new))


def _turned(quaternions: Floats, vectors: Floats) -> Floats:
    """Return some quaternions turned in their own frames, each with the sign that is nearer to what it was."""
    turned = rotations.to_quaternion(rotations.from_quaternion(quaternions) @ rotations.from_vector(vectors))
    turned *= np.where((turned * quaternions).sum(axis=1, keepdims=True) < 0, -1, 1)
    return np.where(vectors.any(axis=1, keepdims=True), turned, quaternions)


def _composed(path: str, first: Floats, second: Floats) -> Floats:
    if _is_quaternion(path):
        return rotations.to_vector(rotations.from_vector(first) @ rotations.from_vector(second))
    return first + second


def _significant(offsets: Tables) -> Tables:
    """Return some offsets with their rounding errors set to zero, and without those that are then all zero."""
    cleaned = {path: own * (np.abs(own).max(axis=1, keepdims=True) > LEAST_OFFSET) for path, own in offsets.items()}
    return {path: own for path, own in cleaned.items() if own.any()}


def _filled(keys: Tables) -> Tables:
    return {name: own for name, own in keys.items() if len(own)}
