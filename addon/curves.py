"""F-curves in bulk, through the slots and channel bags that Blender 4.5 and 5 share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..planners.arrays import Floats
from .timeline import read

# Blender's own numbers for its enums.
LINEAR, BEZIER = 1, 2
FREE, AUTO_CLAMPED = 0, 4
_POINTS = ("co", "handle_left", "handle_right")
_CODES = ("interpolation", "handle_left_type", "handle_right_type", "easing", "type")
_EASING = {"back": 1.70158, "amplitude": 0.8, "period": 4.1}
_FIELDS = np.dtype(
    [(name, np.float32, 2) for name in _POINTS]
    + [(name, np.int32) for name in _CODES]
    + [(name, np.float32) for name in _EASING]
)


@dataclass(frozen=True)
class Channel:
    path: str
    index: int
    group: str = ""


def bag_of(action: Any, slot: Any) -> Any:
    """The curves that a slot of an action plays, or None."""
    strips = [strip for layer in action.layers for strip in layer.strips] if action and slot else []
    return strips[0].channelbag(slot) if strips else None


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


def is_live(curve: Any) -> bool:
    return not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty)


def is_endless(curve: Any) -> bool:
    """Whether it goes on changing outside its keys, or plays something other than them."""
    return curve.extrapolation != "CONSTANT" or any(not modifier.mute for modifier in curve.modifiers)


def values_at(curve: Any, frames: Floats) -> Floats:
    return np.array([curve.evaluate(frame) for frame in frames.tolist()])


def read_keys(curve: Any) -> Floats:
    """A curve's keys as one record each."""
    points = curve.keyframe_points
    keys = np.zeros(len(points), _FIELDS)
    for name in _POINTS:
        keys[name] = read(points, name, 2)
    keys["interpolation"] = read(points, "interpolation", 1, np.int32)[:, 0]
    for name in (*_CODES[1:], *_EASING):
        keys[name] = read(points, name, 1, _FIELDS[name])[:, 0]
    return keys


def linear_keys(frames: Floats, values: Floats) -> Floats:
    keys = np.zeros(len(frames), _FIELDS)
    keys["co"][:, 0], keys["co"][:, 1] = frames, values
    keys["handle_left"] = keys["handle_right"] = keys["co"]
    keys["interpolation"], keys["handle_left_type"], keys["handle_right_type"] = (
        LINEAR,
        AUTO_CLAMPED,
        AUTO_CLAMPED,
    )
    for name, value in _EASING.items():
        keys[name] = value
    return keys


def frozen(keys: Floats) -> Floats:
    """Keys whose Bézier handles keep their shape when their neighbours change."""
    keys = keys.copy()
    curved = keys["interpolation"] == BEZIER
    curved[1:] |= curved[:-1].copy()
    keys["handle_left_type"][curved] = keys["handle_right_type"][curved] = FREE
    return keys


def write_keys(curve: Any, keys: Floats) -> None:
    points = curve.keyframe_points
    points.clear()
    points.add(len(keys))
    eased = (keys["interpolation"] > BEZIER).any()
    for name in (*_POINTS, *_CODES, *(_EASING if eased else ())):
        if name not in ("easing", "type") or keys[name].any():
            points.foreach_set(name, np.ascontiguousarray(keys[name]).ravel())
    curve.update()


def new_curve(bag: Any, channel: Channel) -> Any:
    curve = bag.fcurves.new(channel.path, index=channel.index)
    curve.group = bag.groups.get(channel.group) or bag.groups.new(channel.group)
    return curve
