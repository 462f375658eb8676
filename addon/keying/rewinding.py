"""Cut takes short, so that what is to be planned again is no longer there to be avoided."""

from typing import Any

import bpy
import numpy as np

from ..animation import curves
from ..animation.curves import FRAME
from ..scene import cargo
from ..scene.fingerprint import displacement
from ..stored import footprints, holds, records
from ..stored.motion_records import MotionRecord
from . import edits, object_takes, realigning, takes
from .transaction import transaction

EDITED = "You had keyed in the take, and part of it is planned anew. It is kept as it was in the action '{}'."


def adopt_displacements(objects: list[Any]) -> None:
    """Where the user has put a keyed object is where it will be once its keys have gone."""
    for obj in objects:
        if changed := displacement(obj):
            record = records.record_of(records.active(obj))
            record.pose[records.OBJECT] |= changed
            records.save(records.active(obj), record)


def droppable(performer: Any) -> list[MotionRecord]:
    """The motions of its take that can be cut away."""
    own = records.record_of(take).motions if (take := records.active(performer)) else []
    return [motion for motion in own if motion.kind not in records.PATCHES]


def rewind(ends: dict[Any, int], for_good: bool = False) -> list[str]:
    """Drop the motions of some characters that start on a frame or later. Gives what the user should be told.

    The user's own keys among those must have been gathered. A take that is left with no motion is dropped, but if
    they have keyed in it, then only `for_good`.
    """
    before, messages = [hold for performer in ends for hold in holds.of(performer)], []
    led = {part: end for obj, end in ends.items() for part in (*holds.wheels(obj), *cargo.of(obj, end), obj)}
    for performer, end in [(own, end) for obj, end in led.items() for own in holds.keyed(obj)[::-1]]:
        motions = droppable(performer)
        if any(
            motion.start >= end or (motion.kind in (records.ROLL, records.RIDE) and motion.end > end)
            for motion in motions
        ):
            if motions[0].start < end:
                messages += _cut(performer, end)
            elif for_good or not takes.has_own_work(performer):
                messages += object_takes.drop(performer)
            else:
                messages += _cut(performer, motions[0].start)
                realigning.give_back(performer, motions[0].start)
            footprints.hide_if_replaced(performer, end)
            performer.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    now = {hold.token: hold for performer in ends for hold in holds.of(performer)}
    with transaction() as changes:
        dropped = sorted((hold for hold in before if hold.token not in now), key=lambda hold: hold.grasp)
        later = object_takes.forget(dropped, changes, for_good)
    for hold in (hold for hold in before if hold.token in now and hold.release > ends[hold.character]):
        for obj in holds.keyed(hold.prop):
            _trim([c for c in curves.active_curves(obj) if c.data_path in takes.TRANSFORM], ends[hold.character])
            record = records.record_of(take := records.active(obj))
            record.displace_own_keys(ends[hold.character])
            takes.seal(take, record)
    bpy.context.view_layer.update()
    return messages + later


def _cut(performer: Any, end: int) -> list[str]:
    """Have a take hold its pose from a frame on."""
    with transaction() as changes:
        take, record = takes.opened(performer, changes.rollback)
        kept = takes.keep_edits(performer, take, record, end)
        _trim(edits.ours(take, record), end)
        record.motions, record.resumed = [motion for motion in record.motions if motion.start < end], None
        for motion in record.motions:
            motion.until = min(motion.until, max(end, motion.end))
            if motion.kind in records.PATCHES:
                motion.end = motion.until = min(motion.end, end)
        takes.seal(take, record)
        take.update_tag()
    return [EDITED.format(kept.name)] if kept else []


def _trim(some: list[Any], end: int) -> None:
    """Remove the keys after a frame."""
    for curve in (curve for curve in some if curve.range()[1] > end):
        keys = curves.frozen(curves.read_keys(curve))
        keys = keys[keys[:, FRAME] <= end]
        if not len(keys) or keys[-1, FRAME] < end:
            keys = np.vstack([keys, curves.linear_keys(np.array([end]), curve.evaluate(end))])
        curves.write_keys(curve, keys)
