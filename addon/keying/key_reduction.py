"""Replace the linear keys that a take has on every frame by a few Bézier keys, and leave the user's keys alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from bpy.types import Action, FCurve, Object, PoseBone

from ...planners.arrays import Bools, Floats, Ints, runs
from ...planners.motion.reduction import LEAST_CHANGE
from ..animation import curves, transforms
from ..animation.curves import FRAME, INTERPOLATION, KEY_TYPE, VALUE
from ..stored import records
from .keyed_bones import KeyedBones


@dataclass(frozen=True, eq=False)
class DenseCurve:
    """One curve of a take, with the keys that it had before any reduction."""

    curve: FCurve
    keys: Floats  # its key table
    is_kept: Bools  # for each key, whether it is the user's

    @classmethod
    def of(cls, curve: FCurve, original: FCurve | None, edits: list[list[int]]) -> "DenseCurve":
        """Read a curve. The user's keys are those that it has from their `original`, and those on edited frames.

        So are all that we would not have written: keys with a key type, and those at the ends of a long slope.
        """
        keys = curves.read_keys(curve)
        is_kept, frames = keys[:, KEY_TYPE] != curves.KEYFRAME, np.rint(keys[:, FRAME])
        for first, last in edits:
            is_kept |= (frames >= first) & (frames <= last)
        if original:
            theirs = set(map(tuple, curves.read_keys(original)[:, :2].tolist()))
            is_kept |= [tuple(key) in theirs for key in keys[:, :2].tolist()]
        spans = np.diff(keys[:, FRAME])
        slopes = np.pad((spans > 1) & (np.abs(np.diff(keys[:, VALUE])) > LEAST_CHANGE * spans), 1)
        return cls(curve, keys, is_kept | slopes[:-1] | slopes[1:])

    def restore(self) -> None:
        """Give the curve its original keys back."""
        curves.write_keys(self.curve, self.keys)

    def free_steps(self, frames: Floats) -> Bools:
        """Tell for each step between some consecutive frames whether it may be fitted anew.

        Those are the steps with only linear segments, of which none lies between two keys of the user's or has one
        between frames.
        """
        times = self.keys[:, FRAME]
        is_between = self.is_kept & (times % 1 != 0)
        is_fixed = (self.keys[:-1, INTERPOLATION] != curves.LINEAR) | is_between[:-1] | is_between[1:]
        is_fixed |= self.is_kept[:-1] & self.is_kept[1:]
        fixed_before = np.cumsum([0, 1, *is_fixed, 1])  # with a segment before the first key, and one after the last
        firsts, lasts = np.searchsorted(times, frames[:-1], "right"), np.searchsorted(times, frames[1:], "left")
        return (fixed_before[lasts + 1] == fixed_before[firsts]) & (not curves.is_endless(self.curve))

    def fixed_frames(self, frames: Floats) -> Bools:
        """Tell for each of some consecutive frames whether it has a key of the user's, or ends a run of free steps."""
        is_free = np.pad(self.free_steps(frames), 1)
        return (is_free[:-1] != is_free[1:]) | (np.isin(frames, self.keys[self.is_kept, FRAME]) & is_free[1:])

    def reduced(self, table: Floats, frames: Floats, new: Floats) -> Floats:
        """Return a key table in which the free steps between some frames have the keys that `new` has on them.

        `new` must have a key on each of the `fixed_frames`. A held value keeps only the keys at its two ends.
        """
        kept = self.keys[self.is_kept]
        for first, last in runs(self.free_steps(frames)):
            start, end = frames[first], frames[last + 1]
            own = new[(new[:, FRAME] >= start) & (new[:, FRAME] <= end)]
            is_theirs = np.isin(own[:, FRAME], kept[:, FRAME])
            own[is_theirs, KEY_TYPE] = kept[np.isin(kept[:, FRAME], own[:, FRAME]), KEY_TYPE]
            own = _with_handles(own[is_theirs | ~_is_inside_hold(own)])
            # Near gimbal lock, a step of one frame needs the keys that it had between frames.
            short = own[:-1][np.diff(own[:, FRAME]) == 1, FRAME]
            between = table[(table[:, FRAME] % 1 != 0) & np.isin(np.floor(table[:, FRAME]), short)]
            between[:, KEY_TYPE] = curves.BREAKDOWN
            own = np.insert(own, np.searchsorted(own[:, FRAME], between[:, FRAME]), between, axis=0)
            before, after = table[table[:, FRAME] <= start], table[table[:, FRAME] >= end]
            if len(before) and before[-1, FRAME] == start:
                _keep_handle(own[0], before[-1], curves.LEFT)
                before = before[:-1]
            own[-1, INTERPOLATION] = curves.LINEAR
            if len(after) and after[0, FRAME] == end:
                _keep_handle(own[-1], after[0], curves.RIGHT)
                own[-1, INTERPOLATION], own[-1, curves.EASING] = after[0, INTERPOLATION], after[0, curves.EASING]
                after = after[1:]
            table = np.concatenate([before, own, after])
        return table

    def write(self, parts: Iterable[tuple[Floats, Floats]]) -> None:
        """Give the curve its keys as `reduced` makes them for several runs of frames. A still curve keeps one key."""
        table = whole = curves.with_free_handles(self.keys)
        for frames, new in parts:
            table = self.reduced(table, frames, new)
        if table is whole:
            return
        is_still = np.ptp(self.keys[:, VALUE]) < LEAST_CHANGE and not len(curves.moving_spans(self.keys))
        if is_still:
            is_theirs = np.isin(table[:, FRAME], self.keys[self.is_kept, FRAME])
            table = table[is_theirs | (np.arange(len(table)) == 0)]
        curves.write_keys(self.curve, table)


def knot_keys(frames: Floats, values: Floats, slopes: Floats, key_types: Ints) -> Floats:
    """Return a table of Bézier keys whose handles reach one frame to either side.

    `slopes` has a row for each segment, with its slope at its first and at its last key.
    """
    keys = curves.linear_keys(frames, values)
    before, after = np.append(slopes[0, 0], slopes[:, 1]), np.append(slopes[:, 0], slopes[-1, 1])
    keys[:, curves.LEFT] = np.column_stack([frames - 1, values - before])
    keys[:, curves.RIGHT] = np.column_stack([frames + 1, values + after])
    keys[:, curves.HANDLE_TYPES] = np.where(np.abs(after - before) < LEAST_CHANGE, curves.ALIGNED, curves.FREE)[:, None]
    keys[:, INTERPOLATION], keys[:, KEY_TYPE] = curves.BEZIER, key_types
    return keys


def _is_inside_hold(keys: Floats) -> Bools:
    """Tell for each key of a table of `knot_keys` whether the curve is flat on both its sides."""
    heights = [keys[:-1, VALUE], keys[:-1, curves.RIGHT.stop - 1], keys[1:, curves.LEFT.stop - 1], keys[1:, VALUE]]
    is_flat = np.pad(np.ptp(heights, axis=0) < LEAST_CHANGE, 1)
    return is_flat[:-1] & is_flat[1:]


def _with_handles(keys: Floats) -> Floats:
    """Return `knot_keys` whose handles reach a third of the way to their neighbours, as a cubic polynomial's do.

    Keys on neighbouring frames are joined by a straight line, so they play just as they did.
    """
    keys, spans = keys.copy(), np.diff(keys[:, FRAME])
    for handle, reaches in ((curves.LEFT, np.append(spans[0], spans)), (curves.RIGHT, np.append(spans, spans[-1]))):
        keys[:, handle] = keys[:, :2] + (keys[:, handle] - keys[:, :2]) * reaches[:, None] / 3
    keys[:-1, INTERPOLATION] = np.where(spans > 1, curves.BEZIER, curves.LINEAR)
    return keys


def _keep_handle(key: Floats, old: Floats, handle: slice) -> None:
    """Give a new key the outer handle of the key that it replaces, if that shapes a Bézier segment."""
    if old[curves.HANDLE_TYPES.start] == curves.FREE:
        key[handle], key[curves.HANDLE_TYPES] = old[handle], curves.FREE


@dataclass(frozen=True, eq=False)
class CurveGroup:
    """The curves of one transform property of one bone, or of the object."""

    owner: PoseBone | Object
    name: str  # of the property
    bone: int  # the bone's index, or -1 for the object
    joint: int  # the joint with which it moves, which is negative for a root bone and for the object
    curves: list[DenseCurve]


def curve_groups(armature: Object, keyed_bones: KeyedBones, take: Action, record: records.Record) -> list[CurveGroup]:
    """Return a group for each animated location, rotation and scale of the bones that we key, and of the object."""
    original: Action | None = take.get(records.ORIGINAL)
    bag = curves.bag_of(original, original.slots.get(record.slot)) if original else None
    theirs = {(curve.data_path, curve.array_index): curve for curve in bag.fcurves} if bag else {}
    playing, index, found = transforms.live_curves(armature), keyed_bones.rig.index, []
    for bone in sorted({index.get(name, -1) for name in record.pose if name in index or name == records.OBJECT}):
        owner: PoseBone | Object = armature.pose.bones[bone] if bone >= 0 else armature
        for name in ("location", transforms.rotation_property(owner.rotation_mode), "scale"):
            addresses = [address for i in range(4) if (address := (owner.path_from_id(name), i)) in playing]
            if own := [DenseCurve.of(playing[address], theirs.get(address), record.edits) for address in addresses]:
                found.append(CurveGroup(owner, name, bone, keyed_bones.joint_of(bone) if bone >= 0 else -1, own))
    return found
