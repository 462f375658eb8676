"""Cut takes short, so that what is to be planned again is no longer there to be avoided."""

from typing import Any

import bpy
import numpy as np

from .. import curves, footprints, holds, object_takes, records, takes
from ..curves import FRAME
from ..transaction import transaction
from .survey import displacement

EDITED = "You had keyed in the take, and part of it is planned anew. It is kept as it was in the action '{}'."


def adopt_displacements(objects: list[Any]) -> None:
    """Where the user has put a keyed object is where it will be once its keys have gone."""
    for obj in objects:
        if changed := displacement(obj):
            record = records.record_of(records.active(obj))
            record.pose[records.OBJECT] |= changed
            records.save(records.active(obj), record)


def droppable(performer: Any) -> list[dict[str, Any]]:
    """The motions of its take that can be cut away."""
    own = records.record_of(take).motions if (take := records.active(performer)) else []
    return [motion for motion in own if motion["kind"] not in records.PATCHES]


def rewind(ends: dict[Any, int]) -> list[str]:
    """Drop the motions of some characters that start on a frame or later. Gives what the user should be told."""
    before, messages = [hold for performer in ends for hold in holds.of(performer)], []
    led = {part: end for obj, end in ends.items() for part in (*holds.wheels(obj), obj)}
    for performer, end in [(own, end) for obj, end in led.items() for own in holds.keyed(obj)[::-1]]:
        motions = droppable(performer)
        if any(
            motion["start"] >= end or (motion["kind"] == records.ROLL and motion["end"] > end) for motion in motions
        ):
            messages += _cut(performer, end) if motions[0]["start"] < end else object_takes.drop(performer)
            footprints.hide_if_replaced(performer, end)
            performer.update_tag(refresh={"OBJECT", "DATA", "TIME"})
    now = {hold.token: hold for performer in ends for hold in holds.of(performer)}
    with transaction() as changes:
        dropped = sorted((hold for hold in before if hold.token not in now), key=lambda hold: hold.grasp)
        later = object_takes.forget(dropped, changes)
    for hold in (hold for hold in before if hold.token in now and hold.release > ends[hold.character]):
        for obj in holds.keyed(hold.prop):
            _trim(
                [c for c in curves.active_curves(obj) if c.data_path in takes.TRANSFORM], ends[hold.character], np.inf
            )
            takes.seal(records.active(obj), records.record_of(records.active(obj)))
    bpy.context.view_layer.update()
    return messages + later


def _cut(performer: Any, end: int) -> list[str]:
    with transaction() as changes:
        take, record = takes.opened(performer, changes.rollback)
        kept, until = takes.keep_edits(performer, take), record.until or end
        owners = [performer if name == records.OBJECT else performer.pose.bones.get(name) for name in record.pose]
        paths = {owner.path_from_id(name) for owner in owners if owner for name in takes.TRANSFORM}
        ours = [curve for curve in curves.active_curves(performer) if curve.data_path in paths]
        goes_on = _trim(ours, end, until)
        record.motions = [motion for motion in record.motions if motion["start"] < end]
        for motion in (motion for motion in record.motions if motion["kind"] in records.PATCHES):
            motion["end"] = motion["until"] = min(motion["end"], end)
        if goes_on:  # the user's own keys, which the next motion must find its way back to
            record.motions[-1]["until"] = until
        takes.seal(take, record)
        take.update_tag()
    return [EDITED.format(kept.name)] if kept else []


def _trim(some: list[Any], end: int, until: float) -> bool:
    """Remove the keys after one frame, up to another. Says whether there are any beyond that."""
    goes_on = False
    for curve in some:
        if curve.range()[1] > end:
            keys = curves.frozen(curves.read_keys(curve))
            earlier, later = keys[keys[:, FRAME] <= end], keys[keys[:, FRAME] > until]
            if not len(earlier) or earlier[-1, FRAME] < end:
                earlier = np.vstack([earlier, curves.linear_keys(np.array([end]), curve.evaluate(end))])
            curves.write_keys(curve, np.vstack([earlier, later]))
            goes_on |= bool(len(later))
    return goes_on
