"""Let a request that writes several times be taken back as a whole."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import bpy

from . import holds, object_takes, records, takes, timeline
from .transaction import transaction


class _Kept(NamedTuple):
    take: Any
    name: str
    copy: Any
    slot: str
    playback: dict[str, Any]


@contextmanager
def kept_on_failure(armatures: list[Any]) -> Iterator[Callable[[], None]]:
    """Any exception gives some characters and all props their takes back. So does calling what this gives."""
    actions, snapshot = set(bpy.data.actions), timeline.Snapshot(*armatures)
    kept = {obj: (_keep(obj), _keep(holds.carrier_of(obj))) for obj in (*armatures, *holds.handled())}
    copies = [one.copy for pair in kept.values() for one in pair if one]
    restore = partial(_restore, kept, actions, snapshot)
    try:
        yield restore
    except BaseException:  # a cancelled request is closed, and so gets GeneratorExit
        restore()
        raise
    finally:
        for copy in copies:
            if not copy.users:
                bpy.data.actions.remove(copy)


def _keep(obj: Any) -> _Kept | None:
    if not (obj and (take := records.active(obj))):
        return None
    animation, copy = obj.animation_data, take.copy()
    copy.use_fake_user = False
    playback = {name: getattr(animation, name) for name in takes.PLAYBACK}
    return _Kept(take, take.name, copy, animation.action_slot.identifier if animation.action_slot else "", playback)


def _is_same(obj: Any, kept: _Kept | None) -> bool:
    take = obj and records.active(obj)
    return (take and take[records.RECORD]) == (kept and kept.copy[records.RECORD])


def _restore(
    kept: dict[Any, tuple[_Kept | None, _Kept | None]], actions: set[Any], snapshot: timeline.Snapshot
) -> None:
    copies = {one.copy for pair in kept.values() for one in pair if one}
    for obj in dict.fromkeys([*kept, *holds.handled()]):
        own, carried = kept.get(obj, (None, None))
        if _is_same(obj, own) and _is_same(holds.carrier_of(obj), carried):
            continue
        if obj.pose is None:
            object_takes.drop(obj)
        elif records.active(obj):
            takes.drop(obj)
        with transaction() as changes:
            for owner, one in ((obj, own), (carried and object_takes.carrier(obj, changes), carried)):
                if one:
                    _give(owner, one)
    for action in set(bpy.data.actions) - actions - copies:  # edited takes that were set aside on the way
        if action.users <= action.use_fake_user:
            bpy.data.actions.remove(action)
    timeline.refresh(snapshot.frame[0])
    snapshot.restore()


def _give(obj: Any, kept: _Kept) -> None:
    with suppress(ReferenceError):
        if kept.take.users <= kept.take.use_fake_user:
            bpy.data.actions.remove(kept.take)
    kept.copy.name, kept.copy.use_fake_user = kept.name, True
    takes.assign(obj.animation_data or obj.animation_data_create(), kept.copy, kept.slot, kept.playback)
