"""Let a request that writes several times be taken back as a whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import bpy

from ..animation import curves, timeline
from ..stored import holds, records
from . import object_takes, takes
from .transaction import transaction


class _SavedTake(NamedTuple):
    uid: int  # the take's `session_uid`, as it may be dropped
    name: str
    copy: Any
    slot: str
    playback: dict[str, Any]


@contextmanager
def kept_on_failure(armatures: list[Any]) -> Iterator[Callable[[], None]]:
    """Any exception gives some characters and all props their takes back. So does calling what this gives."""
    actions, snapshot = {action.session_uid for action in bpy.data.actions}, timeline.Snapshot(*armatures)
    kept = {obj: (_keep(obj), _keep(holds.carrier_of(obj))) for obj in dict.fromkeys([*armatures, *holds.handled()])}
    copies = [one.copy for pair in kept.values() for one in pair if one]
    restore = partial(_restore, kept, actions, snapshot)
    try:
        yield restore
    except BaseException:  # a cancelled request is closed, and so gets GeneratorExit
        restore()
        raise
    finally:
        for copy in copies:
            takes.remove_copy(copy)


def _keep(obj: Any) -> _SavedTake | None:
    if not (obj and (take := records.active(obj))):
        return None
    animation, copy = obj.animation_data, take.copy()
    copy.use_fake_user = False
    playback = {name: getattr(animation, name) for name in takes.PLAYBACK}
    return _SavedTake(
        take.session_uid, take.name, copy, animation.action_slot.identifier if animation.action_slot else "", playback
    )


def _is_same(obj: Any, kept: _SavedTake | None) -> bool:
    take = obj and records.active(obj)
    return (take and take[records.RECORD]) == (kept and kept.copy[records.RECORD])


def _restore(
    kept: dict[Any, tuple[_SavedTake | None, _SavedTake | None]], actions: set[int], snapshot: timeline.Snapshot
) -> None:
    copies = {one.copy for pair in kept.values() for one in pair if one}
    for obj in dict.fromkeys([*kept, *holds.handled()]):
        own, carried = kept.get(obj, (None, None))
        pairs = [(owner, one) for owner, one in ((obj, own), (holds.carrier_of(obj), carried)) if owner or one]
        if all(_is_same(owner, one) for owner, one in pairs):
            continue
        if all(
            one and (take := owner and records.active(owner)) and take.session_uid == one.uid for owner, one in pairs
        ):
            for owner, one in pairs:  # so that a script's references to the take stay valid
                _refill(owner, records.active(owner), one)  # type: ignore[arg-type]
            continue
        if obj.pose is None:
            object_takes.drop(obj)
        elif records.active(obj):
            takes.drop(obj)
        with transaction() as changes:
            for owner, one in ((obj, own), (carried and object_takes.carrier(obj, changes), carried)):
                if one:
                    _give(owner, one)
    made = [action for action in bpy.data.actions if action.session_uid not in actions and action not in copies]
    bpy.data.batch_remove([action for action in made if action.users <= action.use_fake_user])
    timeline.refresh(snapshot.frame[0])
    snapshot.restore()


def _refill(obj: Any, take: Any, kept: _SavedTake) -> None:
    """Make a take what it was when it was copied."""
    bag = curves.bag_of(take, take.slots[kept.slot])
    theirs = {(curve.data_path, curve.array_index): curve for curve in curves.curves_of(kept.copy)}
    now, then = records.record_of(take), records.record_of(kept.copy)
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
    for key in [key for key in (*take.keys(), *kept.copy.keys()) if key.startswith(records.RECORD)]:
        take.pop(key, None)
        if key in kept.copy:
            take[key] = kept.copy[key]
    for name in ("use_frame_range", "frame_start", "frame_end"):
        setattr(take, name, getattr(kept.copy, name))
    takes.restore_pose(obj, replace(now, pose={name: own for name, own in now.pose.items() if name not in then.pose}))
    takes.assign(obj.animation_data, take, kept.slot, kept.playback)
    take.update_tag()


def _give(obj: Any, kept: _SavedTake) -> None:
    """Have an object play its kept take again, or a copy if that has been dropped."""
    take = next((action for action in bpy.data.actions if action.session_uid == kept.uid), None) or kept.copy.copy()
    take.name, take.use_fake_user = kept.name, True
    takes.assign(obj.animation_data or obj.animation_data_create(), take, kept.slot, kept.playback)
    if not takes.is_shared(take):  # one that it shares with others has not been written in
        _refill(obj, take, kept)
