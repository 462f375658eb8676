"""F-curves in bulk, through the slots and channel bags that Blender 4.5 and 5 share."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...planners.arrays import Floats
from .timeline import read

# Blender's own numbers for its enums.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
FREE, AUTO_CLAMPED = 0, 4
# Keys are rows of a table. These are its columns.
FRAME, VALUE, LEFT, RIGHT, INTERPOLATION, HANDLE_TYPES = 0, 1, slice(2, 4), slice(4, 6), 6, slice(8, 10)
FEW = 12  # keys that can be read in the time that Blender takes to evaluate a curve once
STILL = 1e-5  # a value that changes by less than this between two keys stands still
FAR = 1e7  # frames, which is beyond either end of Blender's timeline
TIMES = [0, 2, 4]  # the frame, and those of its handles
HEIGHTS = [1, 3, 5]  # the value, and those of its handles
_ALWAYS = {"co": slice(0, 2), "interpolation": slice(6, 7), "type": slice(7, 8)}
_IF_CURVED = {"handle_left": LEFT, "handle_right": RIGHT}
_IF_CURVED |= {
    name: slice(column, column + 1)
    for column, name in enumerate(("handle_left_type", "handle_right_type", "easing", "back", "amplitude", "period"), 8)
}
_ENUMS = ("interpolation", "type", "handle_left_type", "handle_right_type", "easing")
_LINEAR_KEY = np.array([0, 0, 0, 0, 0, 0, LINEAR, 0, AUTO_CLAMPED, AUTO_CLAMPED, 0, 1.70158, 0.8, 4.1])


@dataclass(frozen=True)
class Channel:
    path: str
    index: int
    group: str = ""


def bag_of(action: Any, slot: Any) -> Any:
    """The curves that a slot of an action plays, or None."""
    strips = [strip for layer in action.layers for strip in layer.strips] if action and slot else []
    return strips[0].channelbag(slot) if strips else None


def curves_of(action: Any) -> list[Any]:
    """Return the curves of all of an action's slots."""
    return [curve for slot in action.slots if (bag := bag_of(action, slot)) for curve in bag.fcurves]


def active_curves(owner: Any) -> Sequence[Any]:
    animation = owner.animation_data
    bag = bag_of(animation.action, animation.action_slot) if animation else None
    return bag.fcurves if bag else ()


def playing_strips(owner: Any) -> list[Any]:
    animation = owner.animation_data
    tracks = list(animation.nla_tracks) if animation and animation.use_nla else []
    tracks = [track for track in tracks if track.is_solo] or [track for track in tracks if not track.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def strip_curves(strips: Sequence[Any]) -> Iterator[Any]:
    for strip in strips:
        yield from strip_curves(strip.strips)
        if bag := bag_of(strip.action, strip.action_slot):
            yield from bag.fcurves


def all_curves(owner: Any) -> list[Any]:
    """Those of the active action and of the NLA strips that play."""
    return [*active_curves(owner), *strip_curves(playing_strips(owner))]


def is_live(curve: Any) -> bool:
    return not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty)


def is_endless(curve: Any) -> bool:
    """Whether it goes on changing outside its keys, or plays something other than them."""
    return curve.extrapolation != "CONSTANT" or any(not modifier.mute for modifier in curve.modifiers)


def last_frame(curve: Any) -> float:
    """After which it no longer changes."""
    return np.inf if is_endless(curve) else float(curve.range()[1])


def values_at(curve: Any, frames: Floats) -> Floats:
    """In bulk, where straight lines between the keys give the same as Blender would."""
    points = curve.keyframe_points
    if len(frames) > max(FEW, len(points) / FEW) and len(points) and not is_endless(curve):
        times, values = read(points, "co", 2).T
        segments = np.searchsorted(times, frames, side="right") - 1
        inside = segments[(segments >= 0) & (segments < len(times) - 1) & (times[segments] != frames)]
        if not len(inside) or (read(points, "interpolation", 1, np.int32)[inside] == LINEAR).all():
            return np.interp(frames, times, values)
    return np.array([curve.evaluate(frame) for frame in frames.tolist()])


def _columns(keys: Floats) -> Iterator[tuple[str, slice, Any]]:
    """The properties that matter to some keys, with their columns and types. Linear keys have few."""
    yield from ((name, columns, np.int32 if name in _ENUMS else np.float32) for name, columns in _ALWAYS.items())
    if (keys[:, INTERPOLATION] != LINEAR).any():
        yield from ((name, columns, np.int32 if name in _ENUMS else np.float32) for name, columns in _IF_CURVED.items())


def read_keys(curve: Any) -> Floats:
    points = curve.keyframe_points
    keys = linear_keys(np.zeros(len(points)), 0.0)
    for name, columns, kind in _columns(keys):
        keys[:, columns] = read(points, name, columns.stop - columns.start, kind)
    return keys


def linear_keys(frames: Floats, values: Floats | float) -> Floats:
    keys = np.empty((len(frames), len(_LINEAR_KEY)))
    keys[:], keys[:, FRAME], keys[:, VALUE] = _LINEAR_KEY, frames, values
    return keys


def baked(curve: Any, first: int, stop: int) -> Floats:
    """Return a linear key for each frame of a range, except inside a run of equal values."""
    frames = np.arange(first, max(first, stop), dtype=float)
    return thinned(frames, values_at(curve, frames))


def thinned(frames: Floats, values: Floats) -> Floats:
    """Return linear keys for some values, without those inside a run of equal ones."""
    needed = np.ones(len(frames), bool)
    needed[1:-1] = (values[1:-1] != values[:-2]) | (values[1:-1] != values[2:])
    return linear_keys(frames[needed], values[needed])


def moving_spans(keys: Floats) -> Floats:
    """Return the first and the last frame of each segment between some keys in which the value changes."""
    before, after = keys[:-1], keys[1:]
    bulges = np.abs([before[:, RIGHT.stop - 1] - before[:, VALUE], after[:, LEFT.stop - 1] - after[:, VALUE]]).max(
        axis=0
    )
    changes = np.abs(after[:, VALUE] - before[:, VALUE]) + bulges * (before[:, INTERPOLATION] == BEZIER)
    firsts = np.where(before[:, INTERPOLATION] == CONSTANT, after[:, FRAME] - 1, before[:, FRAME])
    return np.column_stack([firsts, after[:, FRAME]])[changes > STILL]


def movement(some: Iterable[Any], first: float, last: float) -> tuple[int, int] | None:
    """Return the frames of a range on which any of some curves begins to change and ceases to, or None if none does."""
    found = [np.empty((0, 2))]
    for curve in (curve for curve in some if is_live(curve) and last_frame(curve) > first):
        found.append(np.array([[-FAR, FAR]]) if is_endless(curve) else moving_spans(read_keys(curve)))
    spans = np.concatenate(found).clip(first, last)
    spans = spans[spans[:, 0] < spans[:, 1]]
    return (math.floor(spans[:, 0].min()), math.ceil(spans[:, 1].max())) if len(spans) else None


def frozen(keys: Floats) -> Floats:
    """Keys whose Bézier handles keep their shape when their neighbours change."""
    keys = keys.copy()
    curved = keys[:, INTERPOLATION] == BEZIER
    curved[1:] |= curved[:-1].copy()
    keys[curved, HANDLE_TYPES] = FREE
    return keys


def write_keys(curve: Any, keys: Floats) -> None:
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    for name, columns, kind in _columns(keys):
        points.foreach_set(name, keys[:, columns].astype(kind).ravel())
    curve.update()


def new_curve(bag: Any, channel: Channel) -> Any:
    curve = bag.fcurves.new(channel.path, index=channel.index)
    curve.group = bag.groups.get(channel.group) or bag.groups.new(channel.group)
    return curve


def moves_bones(obj: Any) -> bool:
    """Tell whether any curve that plays on an object belongs to a bone."""
    return any(curve.data_path.startswith("pose.bones") for curve in all_curves(obj))
