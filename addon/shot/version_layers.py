"""Decide which of the user's own layers play in a version of the shot. Their actions are never copied or changed.

A *layer* is an NLA track of the user's above a pushed take, or the active action above it. Layers go on playing over
every version whose take is pushed. An active take can have nothing above it, so they are silent in such a version.
"""

from dataclasses import replace
from typing import Any, TypeAlias

from bpy.types import NlaTrack, Object

from ..keying import backup, saved_strips
from ..keying.backup import SavedAnimation
from ..stored import records

TrackStates: TypeAlias = list[dict[str, Any]]
"""For each NLA track of the user's: its `name`, the names of its `actions`, and its `mute`."""


def track_states(obj: Object) -> TrackStates:
    """Return which of the user's tracks are muted."""
    return [{"name": one.name, "actions": _actions(one), "mute": one.mute} for one in saved_strips.users_tracks(obj)]


def mutes(obj: Object, saved: SavedAnimation | None, states: TrackStates) -> dict[str, bool]:
    """Return whether the user's tracks are to be muted once an object has a saved animation, by their names.

    A track that the version knows is as it was then. It is known by its actions, or else by its name.
    """
    found, pushed = {}, records.pushed(obj)
    order = list(obj.animation_data.nla_tracks) if pushed else []
    layers = order[order.index(pushed[-1][0]) + 1 :] if pushed else []
    for track in saved_strips.users_tracks(obj):
        known = [one for one in states if set(one["actions"]) & set(_actions(track))]
        known = sorted(known, key=lambda one: one["name"] != track.name)
        if state := next(iter(known or (one for one in states if one["name"] == track.name)), None):
            found[track.name] = state["mute"]
        elif track in layers and not _is_pushed(saved):
            found[track.name] = True
    return found


def under_active_layer(obj: Object, saved: SavedAnimation) -> SavedAnimation:
    """Return a saved animation whose takes are all pushed with the layer that is now active above them.

    If there is none, the layer from then is active again, unless it has been pushed down since.
    """
    if not _is_pushed(saved):
        return saved
    now = backup.present(obj)
    if now.takes and now.action:
        return replace(saved, action=now.action, slot=now.slot, playback=now.playback)
    is_in_strip = any(strip.action == saved.action for one in saved_strips.users_tracks(obj) for strip in one.strips)
    return replace(saved, action=None) if is_in_strip else saved


def _is_pushed(saved: SavedAnimation | None) -> bool:
    return bool(saved and saved.takes and saved.takes[-1].strip)


def _actions(track: NlaTrack) -> list[str]:
    return [strip.action.name for strip in track.strips if strip.action and not records.is_take(strip.action)]
