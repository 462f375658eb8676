"""Take the strips that play takes out of an NLA stack, and put them back between the user's own tracks."""

from typing import Any, NamedTuple

import numpy as np
from bpy.types import Action, NlaStrip, NlaTrack, Object

from ..animation import curves
from ..stored import lookup, records
from ..stored.property_values import PropertyValues, read_all, write_all

# The properties of a strip that are not copied as they are, because they name its action or repeat its raw frames.
_DERIVED = (
    *("action", "action_slot", "action_slot_handle", "action_suitable_slots", "last_slot_identifier"),
    *("frame_start", "frame_end", "frame_start_ui", "frame_end_ui", "fcurves", "modifiers", "strips", "select"),
)
_OF_TRACK = ("name", "mute", "lock", "is_solo")


class SavedStrip(NamedTuple):
    """The place and the settings of one NLA strip."""

    level: int  # how many tracks with strips of the user's lie under it
    track: PropertyValues
    settings: PropertyValues
    keys: dict[str, list[list[float]]]  # the key tables of its animated influence and time


def save(obj: Object, track: NlaTrack, strip: NlaStrip) -> SavedStrip:
    """Return all that is needed to make one of an object's strips again, apart from its action."""
    tracks = list(obj.animation_data.nla_tracks)
    level = sum(map(_is_users, tracks[: tracks.index(track)]))
    keys = {curve.data_path: curves.read_keys(curve).tolist() for curve in strip.fcurves}
    played = [name for name in ("influence", "strip_time") if keys.get(name) or name not in keys]  # vary by frame
    settings = read_all(strip, (*_DERIVED, *played))
    return SavedStrip(level, {name: getattr(track, name) for name in _OF_TRACK}, settings, keys)


def remove(obj: Object) -> None:
    """Remove the strips that play takes, and the tracks that this leaves empty.

    The lowest track stays if others do, because Blender cannot add a track at the bottom.
    """
    for track, strip in records.pushed(obj)[::-1]:
        tracks = obj.animation_data.nla_tracks
        track.strips.remove(strip)
        if not track.strips and (track != tracks[0] or len(tracks) == 1):
            tracks.remove(track)


def add(obj: Object, strips: list[tuple[SavedStrip, Action, str]]) -> None:
    """Add strips from the bottom up, each with its action and the identifier of its slot."""
    tracks, last = obj.animation_data.nla_tracks, None
    for saved, action, slot in strips:
        users = users_tracks(obj)
        under = max(filter(None, [last, *users[: saved.level]]), key=list(tracks).index, default=None)
        shared = filter(None, [last, *users[saved.level : saved.level + 1]])
        last = next((track for track in shared if _has_room(track, saved, action)), None)
        if last is None:
            last = tracks.new(prev=under) if under else _bottom_track(obj)
            _set_track(last, saved.track)
        _add_strip(last, saved, action, slot)


def users_tracks(obj: Object) -> list[NlaTrack]:
    """Return the tracks that have strips of the user's, from the bottom up."""
    return list(filter(_is_users, obj.animation_data.nla_tracks)) if obj.animation_data else []


def _is_users(track: NlaTrack) -> bool:
    return any(not records.is_take(strip.action) for strip in track.strips)


def _has_room(track: NlaTrack, saved: SavedStrip, action: Action) -> bool:
    """Tell whether a track is the one that a strip was on, and is still free where the strip is made and lies."""
    first, last = saved.settings["frame_start_raw"], saved.settings["frame_end_raw"]
    last = max(last, first + action.frame_range[1] - action.frame_range[0])
    is_free = all(strip.frame_end <= int(first) or last <= strip.frame_start for strip in track.strips)
    return is_free and track.name == saved.track["name"]


def _set_track(track: NlaTrack, values: PropertyValues) -> None:
    for name in (name for name in values if getattr(track, name) != values[name]):
        setattr(track, name, values[name])


def _bottom_track(obj: Object) -> NlaTrack:
    """Return an empty track at the bottom of the stack. The user's strips there move to a new track just above."""
    tracks = obj.animation_data.nla_tracks
    if not tracks:
        return tracks.new()
    bottom = tracks[0]
    if not bottom.strips:
        return bottom
    if obj.override_library or any(
        strip.type != "CLIP" or strip.modifiers or not strip.action for strip in bottom.strips
    ):
        raise lookup.bad(
            f"The take of '{obj.name}' belongs under its NLA track '{bottom.name}'. Add an empty track, and move "
            "that to the bottom."
        )
    moved = [(save(obj, bottom, strip), strip.action, strip.action_slot) for strip in bottom.strips]
    above, bottom.name = tracks.new(prev=bottom), ""
    for strip in list(bottom.strips):
        bottom.strips.remove(strip)
    _set_track(above, moved[0][0].track)
    for saved, action, slot in moved:
        assert action is not None
        _add_strip(above, saved, action, slot.identifier if slot else "")
    return bottom


def _add_strip(track: NlaTrack, saved: SavedStrip, action: Action, slot: str) -> None:
    settings = saved.settings
    strip: Any = track.strips.new(settings["name"], int(settings["frame_start_raw"] + 0.5), action)
    strip.action_slot = action.slots.get(slot)
    for _ in range(2):  # its frames, its scale and its blends limit each other
        write_all(strip, settings)
    for curve in (curve for curve in strip.fcurves if curve.data_path in saved.keys):
        curve.keyframe_points.clear()
        if keys := saved.keys[curve.data_path]:
            curves.write_keys(curve, np.array(keys))
