"""Switch a character between its animation as it was before a repair, and as it is after."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import bpy
from bpy.types import Action, Object

from ..animation import curves, switches
from ..stored import holds, lookup, records, settings
from ..stored.holds import Hold
from ..stored.properties import has_custom
from ..stored.records import BEFORE, ORIGINAL
from . import takes
from .transaction import Transaction


@contextmanager
def keeping_state_before(armature: Object, moved: list[Hold], changes: Transaction) -> Iterator[None]:
    """Keep copies of the takes that the block's repair changes, so that `show` can play them later.

    `moved` has the holds whose props the repair keys again. The character's take is copied only if it contains more
    than repairs, because otherwise the user's own action shows the earlier state.
    """
    take = records.active(armature)
    is_first = bool(take and not records.can_be_compared(take))
    befores = {armature: _copied(armature, changes) if is_first else take and take.get(BEFORE)}
    rekeyed = [obj for hold in moved for prop in (hold.prop, *(hold.riders or ())) for obj in holds.keyed(prop)]
    for obj in _props_of(armature):
        earlier = None if is_first else records.take_of(obj).get(BEFORE)
        befores[obj] = earlier or (_copied(obj, changes) if obj in rekeyed else None)
    yield
    changes.afterwards.append(partial(_attach, befores))  # last, since saving a prop's take drops its copy


def _copied(obj: Object, changes: Transaction) -> Action:
    """Return a copy of an object's take, which is removed again if the transaction fails."""
    before = takes.copy_of(records.take_of(obj))
    before.name, before.use_fake_user = f"{obj.name} Before Repair", False
    changes.rollback.callback(bpy.data.actions.remove, before)
    return before


def _attach(befores: Mapping[Object, Action | None]) -> None:
    """Store on each object's take the action that shows its state before the repair, if it has one."""
    for obj, before in befores.items():
        records.take_of(obj).pop(BEFORE, None)
        if before:
            records.take_of(obj)[BEFORE] = before


def _props_of(armature: Object) -> list[Object]:
    """Return the objects whose takes move the props that a character handles."""
    return list(dict.fromkeys(obj for hold in holds.of(armature) for obj in holds.keyed(hold.prop)))


def _show_prop(obj: Object, before: bool) -> None:
    """Have a prop play its animation from before the repair, or else its take again."""
    stored, take = settings.of(obj), records.take_of(obj)
    shown = take.get(BEFORE) if before else stored.set_aside
    if shown:
        stored.set_aside = take if before else None
        takes.assign(obj.animation_data, shown, obj.animation_data.action_slot.identifier, {})
        obj.update_tag(refresh={"OBJECT", "TIME"})


def show(armature: Object, before: bool) -> None:
    """Have a character and its props play their animation from `before` the last repair, or else their takes.

    While the earlier animation plays, the take is set aside in the object's settings.
    """
    stored, animation = settings.of(armature), armature.animation_data
    if before == bool(stored.set_aside):
        return
    if before:
        lookup.require_posable(armature)
        take = records.active(armature)
        if not (take and records.can_be_compared(take)):
            raise lookup.bad(f"The last change to '{armature.name}' was no repair, so there is nothing to compare.")
        record, ours = records.record_of(take), {curve.data_path for curve in curves.active_curves(armature)}
        stored.set_aside, slot = take, animation.action_slot.identifier if has_custom(take, BEFORE) else record.slot
        takes.assign(animation, take.get(BEFORE) or take.get(ORIGINAL), slot, {})
        for name, channels in record.pose.items():  # what only the repair has keyed would stay as it last played
            for channel, values in channels.items() if (bone := armature.pose.bones.get(name)) else ():
                if bone.path_from_id(channel) in ours:
                    setattr(bone, channel, values)
        for path, value in record.switches.items():
            switches.set_value(armature, path, value)
    else:
        take, animation = stored.set_aside, animation or armature.animation_data_create()
        if animation.action and animation.action not in (take.get(BEFORE), take.get(ORIGINAL)):
            animation.action.use_fake_user = True  # the user has chosen it meanwhile
        takes.assign(animation, take, take.slots[0].identifier, {})
        stored.set_aside = None
    for obj in _props_of(armature):
        _show_prop(obj, before)
    armature.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    bpy.context.view_layer.update()
