"""Open, cut short and drop the takes of props and of other objects that are moved."""

from functools import partial
from typing import Any

import bpy
from bpy.types import ActionChannelbag, Object

from ..animation import curves
from ..stored import holds, records
from ..stored.holds import Hold
from ..stored.motion_records import MotionRecord
from . import grip_constraints, realigning, takes
from .transaction import Transaction, transaction

KINEMATIC = "rigid_body.kinematic"  # the data path of a rigid body's Animated switch


def held(token: str, frame: int, rider: str | None = None) -> MotionRecord:
    """Return the motion that stands for a hold in a prop's record. `rider` is a rider's name in the grasp."""
    return MotionRecord("held", frame, frame, token=token, rider=rider)


def opened(obj: Object, motion: MotionRecord, changes: Transaction) -> ActionChannelbag:
    """Add a hold or a move to the record of an object's take, and return the take's curves, ready for writing."""
    add_motion(obj, motion, changes)
    return takes.channelbag(records.take_of(obj), obj.animation_data.action_slot)


def add_motion(obj: Object, motion: MotionRecord, changes: Transaction) -> None:
    """Add a hold or a move to the record of an object's take. The take is made if there is none."""
    take, record = takes.opened(obj, changes.rollback)
    takes.remember_pose(record, obj, records.OBJECT)
    if motion.token is None or motion.token not in holds.tokens(obj):
        kept = [other for other in record.motions if other.token is not None and other.start >= motion.start]
        record.add(motion)
        record.motions = sorted([*kept, *record.motions], key=lambda other: other.start)
    records.save(take, record)
    changes.afterwards.append(partial(_save_written, obj))


def carrier(prop: Object, changes: Transaction) -> Object:
    """Return the empty whose transform a constraint adds to a prop's own. It is made if there is none."""
    if found := holds.carrier_of(prop):
        return found
    empty = bpy.data.objects.new(f"{prop.name} Carrier", None)
    changes.rollback.callback(bpy.data.objects.remove, empty)
    empty.rotation_mode, empty.empty_display_size, empty.hide_select = "QUATERNION", 0.02, True
    bpy.context.scene.collection.objects.link(empty)
    constraint: Any = prop.constraints.new("COPY_TRANSFORMS")
    changes.rollback.callback(prop.constraints.remove, constraint)
    constraint.name, constraint.target, constraint.mix_mode = holds.CARRIER, empty, "BEFORE_FULL"
    return empty


def forget(dropped: list[Hold], changes: Transaction, for_good: bool = False) -> list[str]:
    """Remove the props' keys for holds that no longer exist, and return messages for the user.

    A prop keeps its keys if another character picks it up later. A take that is left with no motion is dropped, but
    one in which the user has keyed is dropped only `for_good`. Messages about that are added to the returned list
    when the transaction ends.
    """
    messages = []
    for hold in dropped[::-1]:
        if other := next((o for o in holds.by_others(hold.character, hold.prop) if o.grasp >= hold.grasp), None):
            messages.append(f"'{hold.prop.name}' keeps its keys, because '{other.character.name}' handles it too.")
            grip_constraints.remove(hold.prop, hold.token, changes)
            continue
        if any(m.kind == records.MOVE and m.start >= hold.grasp for m in records.motions(hold.prop)):
            messages.append(f"The later moves of '{hold.prop.name}' have gone too, since they began where it was put.")
        remaining = {other.token for other in holds.by_others(None, hold.prop)}
        for obj in holds.keyed(hold.prop):
            take, record = takes.opened(obj, changes.rollback)
            record.motions = [
                m for m in record.motions if (m.token in remaining if m.token is not None else m.start < hold.grasp)
            ]
            record.resumed = None
            records.save(take, record)
            grip_constraints.match(obj, changes)
            for curve in curves.active_curves(obj):
                keys = curves.read_keys(curve)
                if curve.data_path in takes.TRANSFORM and (kept := keys[:, curves.FRAME] <= hold.grasp).any():
                    changes.rollback.callback(curves.write_keys, curve, keys)
                    curves.write_keys(curve, keys[kept])
            take.update_tag()
            _save_written(obj)  # or the next hold of the same prop would take this cut for an edit of the user's
            changes.afterwards.append(partial(_save_written, obj))
    firsts = {hold.prop: hold for hold in dropped[::-1]}
    changes.afterwards.extend(partial(_drop_if_unused, hold, for_good, messages) for hold in firsts.values())
    return messages


def clear(armature: Object) -> list[str]:
    """Drop a character's takes, and those of the props that it handled. Return messages for the user."""
    dropped = holds.of(armature)
    befores = {records.take_of(obj).get(records.BEFORE) for hold in dropped for obj in holds.keyed(hold.prop)} - {None}
    messages = takes.clear(armature)
    with transaction() as changes:
        later = forget(dropped, changes, for_good=True)
    bpy.data.batch_remove([action for action in befores if not action.users])
    bpy.context.view_layer.update()
    return messages + later


def _save_written(obj: Object) -> None:
    """Save the record of an object's take with the checksums of its present keys, if it still has a take."""
    if take := records.active(obj):
        takes.save_written(take, records.record_of(take))


def _drop_if_unused(hold: Hold, for_good: bool, messages: list[str]) -> None:
    """Give a prop the user's animation back if none of our motions is left on it, and add to `messages`."""
    prop = hold.prop
    if any(map(records.motions, holds.keyed(prop))):
        return
    if for_good or holds.keyed(prop) != [prop] or prop.rigid_body or not takes.has_own_work(prop):
        messages += drop(prop)
    else:
        realigning.give_back(prop, hold.grasp)


def drop(prop: Object) -> list[str]:
    """Drop a prop's takes and its carrier. Return messages for the user."""
    empty, messages = holds.carrier_of(prop), []
    for obj in holds.keyed(prop):
        ours = next((curve for curve in curves.active_curves(obj) if curve.data_path == KINEMATIC), None)
        was_kinematic = ours is not None and bool(ours.evaluate(ours.range()[0]))
        messages += takes.drop(obj)
        grip_constraints.match(obj)
        if ours and obj.rigid_body:
            obj.rigid_body.kinematic = was_kinematic
    if empty:
        prop.constraints.remove(prop.constraints[holds.CARRIER])
        bpy.data.objects.remove(empty)
    prop.update_tag(refresh={"OBJECT", "TIME"})
    return messages
