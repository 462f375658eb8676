"""Save copies of takes, so that a request which writes several times can be undone as a whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import bpy
from bpy.types import Action, Object

from ..animation import curves, timeline
from ..stored import holds, records
from ..stored.properties import has_custom
from . import grip_constraints, object_takes, takes
from .transaction import transaction


class _SavedTake(NamedTuple):
    """A copy of one take, with the settings under which its object played it."""

    uid: int  # the take's `session_uid`; a reference would become invalid if the take were dropped
    name: str
    copy: Action
    slot: str  # the identifier of the slot that was played
    playback: takes.PlaybackSettings


@contextmanager
def restored_on_failure(armatures: list[Object]) -> Iterator[Callable[[], None]]:
    """Restore the takes of some performers, and of all handled props, if the block raises.

    The block is given a function with which it can also restore them itself, as often as it likes.
    """
    actions, snapshot = {action.session_uid for action in bpy.data.actions}, timeline.Snapshot(*armatures)
    saved = {obj: (_save(obj), _save(holds.carrier_of(obj))) for obj in dict.fromkeys([*armatures, *holds.handled()])}
    copies = [one.copy for pair in saved.values() for one in pair if one]
    restore = partial(_restore, saved, actions, snapshot)
    try:
        yield restore
    except BaseException:  # a cancelled request is closed, and so gets GeneratorExit
        restore()
        raise
    finally:
        for copy in copies:
            takes.remove_copy(copy)


def _save(obj: Object | None) -> _SavedTake | None:
    """Return a copy of the take that an object plays, or None if there is no object or no take."""
    if not (obj and (take := records.active(obj))):
        return None
    animation, copy = obj.animation_data, takes.copy_of(take)
    copy.use_fake_user = False
    playback = {name: getattr(animation, name) for name in takes.PLAYBACK}
    return _SavedTake(
        take.session_uid, take.name, copy, animation.action_slot.identifier if animation.action_slot else "", playback
    )


def _is_unchanged(obj: Object | None, saved: _SavedTake | None) -> bool:
    """Tell whether an object's take is unchanged since it was saved. Its record has a checksum of its keys."""
    take = obj and records.active(obj)
    return (take and take[records.RECORD]) == (saved and saved.copy[records.RECORD])


def _restore(
    saved: dict[Object, tuple[_SavedTake | None, _SavedTake | None]], actions: set[int], snapshot: timeline.Snapshot
) -> None:
    """Give each object and its carrier their saved takes back, and remove the unused actions made since.

    `actions` has the `session_uid` of each action that existed when the takes were saved.
    """
    copies = {one.copy for pair in saved.values() for one in pair if one}
    for obj in dict.fromkeys([*saved, *holds.handled()]):
        own, of_carrier = saved.get(obj, (None, None))
        pairs = [(owner, one) for owner, one in ((obj, own), (holds.carrier_of(obj), of_carrier)) if owner or one]
        if all(_is_unchanged(owner, one) for owner, one in pairs):
            continue
        if all(
            one and (take := owner and records.active(owner)) and take.session_uid == one.uid for owner, one in pairs
        ):
            for owner, one in pairs:  # so that a script's references to the take stay valid
                assert owner and one
                _copy_back(owner, records.take_of(owner), one)
            continue
        if obj.pose is None:
            object_takes.drop(obj)
        elif records.active(obj):
            takes.drop(obj)
        with transaction() as changes:
            carrier = object_takes.carrier(obj, changes) if of_carrier else None
            if own:
                _reassign(obj, own)
            if carrier and of_carrier:
                _reassign(carrier, of_carrier)
    for obj in (own for prop in holds.handled() for own in holds.keyed(prop)):
        grip_constraints.match(obj)
    made = [action for action in bpy.data.actions if action.session_uid not in actions and action not in copies]
    bpy.data.batch_remove([action for action in made if action.users <= action.use_fake_user])
    timeline.refresh(snapshot.frame[0])
    snapshot.restore()


def _copy_back(obj: Object, take: Action, saved: _SavedTake) -> None:
    """Copy a saved take's curves, record and frame range back into a take, and have the object play it."""
    bag = takes.channelbag(take, take.slots[saved.slot])
    theirs = {(curve.data_path, curve.array_index): curve for curve in curves.curves_of(saved.copy)}
    now, then = records.record_of(take), records.record_of(saved.copy)
    for curve in [curve for curve in bag.fcurves if (curve.data_path, curve.array_index) not in theirs]:
        bag.fcurves.remove(curve)
    for (path, index), old in theirs.items():
        channel = curves.Channel(path, index, old.group.name if old.group else "")
        curve = bag.fcurves.find(path, index=index) or curves.new_curve(bag, channel)
        curves.write_keys(curve, curves.read_keys(old))
        curve.extrapolation = old.extrapolation
        for item, source in zip((curve, curve.group, *curve.modifiers), (old, old.group, *old.modifiers), strict=False):
            if item and source:
                item.mute = source.mute
    for key in [key for key in (*take.keys(), *saved.copy.keys()) if key.startswith(records.RECORD)]:
        take.pop(key, None)
        if has_custom(saved.copy, key):
            take[key] = saved.copy[key]
    for name in ("use_frame_range", "frame_start", "frame_end"):
        setattr(take, name, getattr(saved.copy, name))
    takes.restore_pose(obj, replace(now, pose={name: own for name, own in now.pose.items() if name not in then.pose}))
    takes.assign(obj.animation_data, take, saved.slot, saved.playback)
    take.update_tag()


def _reassign(obj: Object, saved: _SavedTake) -> None:
    """Have an object play the take that was saved, or a copy of it if that take has been dropped."""
    take = next((action for action in bpy.data.actions if action.session_uid == saved.uid), None)
    take = take or takes.copy_of(saved.copy)
    take.name, take.use_fake_user = saved.name, True
    takes.assign(obj.animation_data or obj.animation_data_create(), take, saved.slot, saved.playback)
    if not takes.is_shared(take):  # a shared take is never written in, so it needs no restoring
        _copy_back(obj, take, saved)
