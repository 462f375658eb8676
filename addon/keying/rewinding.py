"""Cut takes short, so that motion which is about to be planned again is not taken for an obstacle."""

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ..animation import curves
from ..animation.curves import FRAME
from ..scene import cargo
from ..scene.authored import displacement
from ..stored import footprints, grips, holds, records
from ..stored.motion_records import MotionRecord
from . import edits, grip_constraints, object_takes, realigning, takes
from .transaction import transaction

EDITED = "You had keyed in the take, and part of it is planned anew. It is kept as it was in the action '{}'."


def adopt_displacements(objects: list[Object], frame: float | None = None) -> None:
    """Record where the user has put some keyed objects by hand, so that they stay there once our keys have gone.

    `frame` is that on which their keys last played, if that is not the current one.
    """
    for obj in objects:
        if changed := displacement(obj, frame):
            record = records.record_of(records.take_of(obj))
            record.pose[records.OBJECT] |= changed
            records.save(records.take_of(obj), record)


def droppable(performer: Object) -> list[MotionRecord]:
    """Return the motions in a performer's take that can be cut away, which are all but the patches."""
    own = records.record_of(take).motions if (take := records.active(performer)) else []
    return [motion for motion in own if motion.kind not in records.PATCHES]


def rewind(ends: dict[Object, int], for_good: bool = False) -> list[str]:
    """Drop each performer's motions that start on its frame in `ends` or later. Return messages for the user.

    Its props, wheels and riders are cut short with it. The user's own keys among those motions must already be
    stored in passages. A take that is left with no motion is dropped, but one in which the user has keyed is
    dropped only `for_good`.
    """
    before, messages = [hold for performer in ends for hold in holds.of(performer)], []
    with_parts = {part: end for obj, end in ends.items() for part in (*holds.wheels(obj), *cargo.of(obj, end), obj)}
    for performer, end in [(own, end) for obj, end in with_parts.items() for own in holds.keyed(obj)[::-1]]:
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
            own = curves.active_curves(obj)
            moving = [c for c in own if c.data_path in takes.TRANSFORM or grips.is_influence(c.data_path)]
            _trim(moving, ends[hold.character])
            record = records.record_of(take := records.take_of(obj))
            record.displace_own_keys(ends[hold.character])
            takes.save_written(take, record)
            take.update_tag()
    bpy.context.view_layer.update()
    return messages + later


def _cut(performer: Object, end: int) -> list[str]:
    """Remove our keys and motions after a frame, so that the take holds its pose there.

    Return messages for the user.
    """
    with transaction() as changes:
        take, record = takes.opened(performer, changes.rollback)
        kept = takes.keep_edits(performer, take, record, end)
        _trim(edits.ours(take, record), end)
        record.motions, record.resumed = [motion for motion in record.motions if motion.start < end], None
        for motion in record.motions:
            motion.until = min(motion.until, max(end, motion.end))
            if motion.kind in records.PATCHES:
                motion.end = motion.until = min(motion.end, end)
        records.save(take, record)
        grip_constraints.match(performer, changes)
        takes.save_written(take, record)
        take.update_tag()
    return [EDITED.format(kept.name)] if kept else []


def _trim(fcurves: list[FCurve], end: int) -> None:
    """Remove some curves' keys after a frame, and hold the values that they have on it."""
    for curve in (curve for curve in fcurves if curve.range()[1] > end):
        keys = curves.with_free_handles(curves.read_keys(curve))
        keys = keys[keys[:, FRAME] <= end]
        if not len(keys) or keys[-1, FRAME] < end:
            keys = np.vstack([keys, curves.linear_keys(np.array([end]), curve.evaluate(end))])
        curves.write_keys(curve, keys)
