"""Find, read and write F-curves in bulk, through the slots and channel bags that Blender 4.5 and 5 share.

The keys of a curve are read into a *key table*: a (keys, 14) array with a row for each keyframe. A curve is *live* if
it plays, and *endless* if it has extrapolation or a modifier, such as Cycles.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Action, ActionChannelbag, ActionSlot, FCurve, NlaStrip, Object

from ...planners.arrays import Floats
from .timeline import read

# Blender's own numbers for a keyframe's interpolation,
CONSTANT = 0
LINEAR = 1
BEZIER = 2
# for the type of a handle,
FREE = 0
ALIGNED = 3
AUTO_CLAMPED = 4
# and for the type of a key.
KEYFRAME = 0
EXTREME = 1
BREAKDOWN = 2

# The columns of a key table.
FRAME = 0
VALUE = 1
LEFT = slice(2, 4)  # the frame and the value of the left handle
RIGHT = slice(4, 6)
INTERPOLATION = 6
KEY_TYPE = 7
HANDLE_TYPES = slice(8, 10)
EASING = slice(10, 14)  # the easing, and the settings of the dynamic effects
TIMES = [0, 2, 4]  # the frames of the key and of its handles
HEIGHTS = [1, 3, 5]  # the values of the key and of its handles

KEYS_PER_EVALUATION = 12  # keys that can be read in the time that Blender takes to evaluate a curve once (tuned)
LEAST_CHANGE = 1e-5  # in the curve's unit: a value that changes by less between two keys stands still (tuned)
BEYOND_TIMELINE = 1e7  # frames, which is beyond either end of Blender's timeline

# The columns of each property of a keyframe: those that all keys need, and those that linear keys do not.
_ALWAYS = {"co": slice(0, 2), "interpolation": slice(6, 7), "type": slice(7, 8)}
_IF_CURVED = {
    "handle_left": LEFT,
    "handle_right": RIGHT,
    "handle_left_type": slice(8, 9),
    "handle_right_type": slice(9, 10),
    "easing": slice(10, 11),
    "back": slice(11, 12),
    "amplitude": slice(12, 13),
    "period": slice(13, 14),
}
_ENUMS = ("interpolation", "type", "handle_left_type", "handle_right_type", "easing")
# The row of a new key. Its last three values are Blender's defaults for easing.
_LINEAR_KEY = np.array([0, 0, 0, 0, 0, 0, LINEAR, 0, AUTO_CLAMPED, AUTO_CLAMPED, 0, 1.70158, 0.8, 4.1])


@dataclass(frozen=True)
class Channel:
    """The address of one F-curve: its data path, its index in that property, and the name of its group."""

    path: str
    index: int
    group: str = ""


def bag_of(action: Action | None, slot: ActionSlot | None) -> ActionChannelbag | None:
    """Return the channel bag that has the curves of one slot of an action, or None."""
    strips: list[Any] = [strip for layer in action.layers for strip in layer.strips] if action and slot else []
    return strips[0].channelbag(slot) if strips else None


def curves_of(action: Action) -> list[FCurve]:
    """Return the curves of all of an action's slots."""
    return [curve for slot in action.slots if (bag := bag_of(action, slot)) for curve in bag.fcurves]


def active_curves(owner: Any) -> Sequence[FCurve]:
    """Return the curves of the active action of an object, or of any other data-block that can be animated."""
    animation = owner.animation_data
    bag: Any = bag_of(animation.action, animation.action_slot) if animation else None
    return bag.fcurves if bag else ()


def playing_strips(owner: Any) -> list[NlaStrip]:
    """Return a data-block's NLA strips that play: those that neither muting nor a solo track shuts off."""
    animation = owner.animation_data
    tracks = list(animation.nla_tracks) if animation and animation.use_nla else []
    tracks = [track for track in tracks if track.is_solo] or [track for track in tracks if not track.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def strip_curves(strips: Iterable[NlaStrip]) -> Iterator[FCurve]:
    """Yield the curves of some NLA strips, and of the strips inside any meta strips."""
    for strip in strips:
        yield from strip_curves(strip.strips)
        if bag := bag_of(strip.action, strip.action_slot):
            yield from bag.fcurves


def all_curves(owner: ID) -> list[FCurve]:
    """Return the curves of a data-block's active action and of its NLA strips that play."""
    return [*active_curves(owner), *strip_curves(playing_strips(owner))]


def is_live(curve: FCurve) -> bool:
    """Tell whether a curve has an effect: it is not empty, and neither it nor its group is muted."""
    return not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty)


def is_endless(curve: FCurve) -> bool:
    """Tell whether a curve goes on changing outside its keys, or has a modifier that changes what they play."""
    return curve.extrapolation != "CONSTANT" or any(not modifier.mute for modifier in curve.modifiers)


def last_frame(curve: FCurve) -> float:
    """Return the frame after which a curve no longer changes, which is infinity for an endless one."""
    return np.inf if is_endless(curve) else float(curve.range()[1])


def values_at(curve: FCurve, frames: Floats) -> Floats:
    """Return a curve's values on some frames.

    Many frames are interpolated at once where straight lines between the keys give the same values as Blender would.
    """
    points = curve.keyframe_points
    if (
        len(frames) > max(KEYS_PER_EVALUATION, len(points) / KEYS_PER_EVALUATION)
        and len(points)
        and not is_endless(curve)
    ):
        times, values = read(points, "co", 2).T
        segments = np.searchsorted(times, frames, side="right") - 1
        inside = segments[(segments >= 0) & (segments < len(times) - 1) & (times[segments] != frames)]
        if not len(inside) or (read(points, "interpolation", 1, np.int32)[inside] == LINEAR).all():
            return np.interp(frames, times, values)
    return np.array([curve.evaluate(frame) for frame in frames.tolist()])


def values_of(keys: Floats, frames: Floats) -> Floats:
    """Return the values that a curve with a key table would have on some frames."""
    if (keys[:-1, INTERPOLATION] == LINEAR).all():
        return np.interp(frames, keys[:, FRAME], keys[:, VALUE])
    action = bpy.data.actions.new("Keys")
    try:
        strip: Any = action.layers.new("Keys").strips.new(type="KEYFRAME")
        curve = strip.channelbag(action.slots.new("OBJECT", "Keys"), ensure=True).fcurves.new("location")
        write_keys(curve, with_free_handles(keys))
        return values_at(curve, frames)
    finally:
        bpy.data.actions.remove(action)


def _columns(keys: Floats) -> Iterator[tuple[str, slice, type[np.generic]]]:
    """Yield the name, the columns and the type of each keyframe property that a key table needs.

    Linear keys need only a few. The interpolations are looked at after those have been yielded, so a table that is
    being read has them by then.
    """
    yield from ((name, columns, np.int32 if name in _ENUMS else np.float32) for name, columns in _ALWAYS.items())
    if (keys[:, INTERPOLATION] != LINEAR).any():
        yield from ((name, columns, np.int32 if name in _ENUMS else np.float32) for name, columns in _IF_CURVED.items())


def read_keys(curve: FCurve) -> Floats:
    """Return a curve's keys as a key table."""
    points = curve.keyframe_points
    keys = linear_keys(np.zeros(len(points)), 0.0)
    for name, columns, kind in _columns(keys):
        keys[:, columns] = read(points, name, columns.stop - columns.start, kind)
    return keys


def linear_keys(frames: Floats, values: Floats | float) -> Floats:
    """Return a key table with a linear key for each of some frames."""
    keys = np.empty((len(frames), len(_LINEAR_KEY)))
    keys[:], keys[:, FRAME], keys[:, VALUE] = _LINEAR_KEY, frames, values
    return keys


def baked(curve: FCurve, first: int, stop: int) -> Floats:
    """Return a key table with a linear key on each frame from `first` and before `stop`, less the redundant ones."""
    frames = np.arange(first, max(first, stop), dtype=float)
    return thinned(frames, values_at(curve, frames))


def thinned(frames: Floats, values: Floats) -> Floats:
    """Return a key table of linear keys for some values, without the keys inside a run of equal values."""
    needed = np.ones(len(frames), bool)
    needed[1:-1] = (values[1:-1] != values[:-2]) | (values[1:-1] != values[2:])
    return linear_keys(frames[needed], values[needed])


def moving_spans(keys: Floats) -> Floats:
    """Return the (n, 2) first and last frames of the segments of a key table in which the value changes."""
    before, after = keys[:-1], keys[1:]
    handle_heights = [before[:, RIGHT.stop - 1] - before[:, VALUE], after[:, LEFT.stop - 1] - after[:, VALUE]]
    bulges = np.abs(handle_heights).max(axis=0)  # a Bézier segment can move between two equal values
    changes = np.abs(after[:, VALUE] - before[:, VALUE]) + bulges * (before[:, INTERPOLATION] == BEZIER)
    firsts = np.where(before[:, INTERPOLATION] == CONSTANT, after[:, FRAME] - 1, before[:, FRAME])
    return np.column_stack([firsts, after[:, FRAME]])[changes > LEAST_CHANGE]


def moving_range(some: Iterable[FCurve], first: float, last: float) -> tuple[int, int] | None:
    """Return the first and the last frame of a range between which any of some curves changes, or None if none does."""
    found = [np.empty((0, 2))]
    for curve in (curve for curve in some if is_live(curve) and last_frame(curve) > first):
        found.append(
            np.array([[-BEYOND_TIMELINE, BEYOND_TIMELINE]]) if is_endless(curve) else moving_spans(read_keys(curve))
        )
    spans = np.concatenate(found).clip(first, last)
    spans = spans[spans[:, 0] < spans[:, 1]]
    return (math.floor(spans[:, 0].min()), math.ceil(spans[:, 1].max())) if len(spans) else None


def with_free_handles(keys: Floats) -> Floats:
    """Return a copy of a key table with free Bézier handles, which keep their shape when neighbouring keys change."""
    keys = keys.copy()
    curved = keys[:, INTERPOLATION] == BEZIER
    curved[1:] |= curved[:-1].copy()
    keys[curved, HANDLE_TYPES] = FREE
    return keys


def write_keys(curve: FCurve, keys: Floats) -> None:
    """Replace all of a curve's keys by those of a key table."""
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    for name, columns, kind in _columns(keys):
        points.foreach_set(name, keys[:, columns].astype(kind).ravel())
    curve.update()


def new_curve(bag: ActionChannelbag, channel: Channel) -> FCurve:
    """Add an empty curve for a channel, and its group if that is missing."""
    curve = bag.fcurves.new(channel.path, index=channel.index)
    curve.group = bag.groups.get(channel.group) or bag.groups.new(channel.group)
    return curve


def moves_bones(obj: Object) -> bool:
    """Tell whether any curve that plays on an object belongs to a bone."""
    return any(curve.data_path.startswith("pose.bones") for curve in all_curves(obj))
