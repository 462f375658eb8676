"""Show a character's animation as it was before it was repaired, and as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy

from . import curves, lookup, records, settings, takes
from .records import BEFORE, ORIGINAL
from .transaction import Transaction


@contextmanager
def remembering(armature: Any, changes: Transaction) -> Iterator[None]:
    """Round a repair. A take that has more than repairs is copied. Otherwise the user's own action shows what was."""
    take = records.active(armature)
    before = take and take.get(BEFORE)
    if take and not records.can_be_compared(take):
        before = take.copy()
        before.name, before.use_fake_user = f"{armature.name} Before Repair", False
        changes.rollback.callback(bpy.data.actions.remove, before)
    yield
    if before:
        records.active(armature)[BEFORE] = before


def show(armature: Any, before: bool) -> None:
    stored, animation = settings.of(armature), armature.animation_data
    if before == bool(stored.set_aside):
        return
    if before:
        lookup.require_posable(armature)
        take = records.active(armature)
        if not (take and records.can_be_compared(take)):
            raise lookup.bad(f"The last change to '{armature.name}' was no repair, so there is nothing to compare.")
        record, ours = records.record_of(take), {curve.data_path for curve in curves.active_curves(armature)}
        stored.set_aside, slot = take, animation.action_slot.identifier if BEFORE in take else record.slot
        takes.assign(animation, take.get(BEFORE) or take.get(ORIGINAL), slot, {})
        for name, channels in record.pose.items():  # what only the repair has keyed would stay as it last played
            for channel, values in channels.items() if (bone := armature.pose.bones.get(name)) else ():
                if bone.path_from_id(channel) in ours:
                    setattr(bone, channel, values)
    else:
        take, animation = stored.set_aside, animation or armature.animation_data_create()
        if animation.action and animation.action not in (take.get(BEFORE), take.get(ORIGINAL)):
            animation.action.use_fake_user = True  # the user has chosen it meanwhile
        takes.assign(animation, take, take.slots[0].identifier, {})
        stored.set_aside = None
    armature.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    bpy.context.view_layer.update()
