"""Store what the user has keyed in a take outside the planned motions, before a request writes over it.

A *gap* is the time between two planned motions, or before the first or after the last. A *passage* is a copy of the
keys of one gap. A *protected* passage always plays in full, later than it was keyed if the motion before it has
grown, and is a motion of the kind `OWN_KEYS` in the take's record. Any other passage only stands in for the user's
action over its frames.
"""

import math
from itertools import pairwise

import numpy as np
from bpy.types import Action, Object

from ..animation import curves
from ..animation.curves import FRAME
from ..stored import holds, records
from ..stored.motion_records import MotionRecord
from ..stored.records import LINGERING, OWN_KEYS, PATCHES, Passage, Record
from . import courses, edits, realigning, sources, takes
from .transaction import transaction

REPLACED = "Your keys from frame {} on have been replaced. They are kept in the action '{}'."

Gap = tuple[float, float]
"""The frame on which one motion ends and the frame on which the next starts. Either may be infinite."""


def next_frame(obj: Object) -> int:
    """Return where a motion starts by default: after the last one, and after any keys that the user has set since."""
    return max([records.next_frame(obj), *new_keys(obj)])


def new_keys(obj: Object) -> list[int]:
    """Return the frame of the first key that the user has set after the last motion, and the one after their last.

    Keys that are already stored in a passage do not count. The list is empty if there are none.
    """
    if take := _take_of(obj):
        record = takes.record_with_edits(take)
        return _protected_span(take, record, _gaps(obj, record)[-1]) if record.edits else []
    if records.is_mixed(obj.animation_data):
        return []
    # Pushing a take to the NLA leaves no action, so one that is there now has been keyed since.
    pushed = [records.record_of(strip.action) for _, strip in records.pushed(obj) if strip.action]
    paths = edits.paths_of(name for record in pushed for name in record.pose)
    own = [curve.range() for curve in curves.active_curves(obj) if curve.data_path in paths and curves.is_live(curve)]
    last = max((span[1] for span in own), default=-math.inf)
    return [math.floor(min(span[0] for span in own)), math.ceil(last) + 1] if last > records.next_frame(obj) else []


def end_of(obj: Object) -> float:
    """Return the frame on which the last motion in an object's take ends. It is infinite if there is no such frame."""
    record = records.record_of(take) if (take := records.active(obj)) else None
    ends: list[float] = [
        motion.end for motion in (record.motions if record else ()) if motion.kind not in records.PATCHES
    ]
    ends += [hold.release for hold in holds.by_others(None, obj)] if ends and not obj.pose else []
    return float(max(ends, default=math.inf))


def gather(obj: Object) -> list[tuple[int, int]]:
    """Store each changed gap of an object's take as a passage. Return the frame ranges of those that were edited."""
    if (take := _take_of(obj)) is None:
        return []
    record = takes.record_with_edits(take)
    patches = [motion for motion in record.motions if motion.kind in PATCHES and not motion.is_stored]
    changes = [*record.edits, *([patch.start, patch.end] for patch in patches)]
    gaps = [gap for gap in (_gaps(obj, record) if changes else ()) if _within(changes, gap)]
    if not gaps and record.edits == records.record_of(take).edits:
        return []
    with transaction() as writing:
        take, edited = takes.opened(obj, writing.rollback)[0], []
        for gap in gaps:
            is_edited = bool(_within(record.edits, gap))
            if (motion := _store(obj, take, record, gap, _protected_span(take, record, gap))) and is_edited:
                edited.append((motion.start, motion.end))
            record.forget_edits(gap[0] + 1, gap[1])
        for patch in patches:
            patch.is_stored = True
        takes.save_written(take, record)
    return edited


def protect_until(obj: Object, frame: int) -> bool:
    """Protect the user's animation between the last motion and a frame. Tell whether anything moves there."""
    if (take := _take_of(obj)) is None or (record := records.record_of(take)).resumed is None:
        return False
    gap, resumed = (_gaps(obj, record)[-1][0], frame), record.resumed
    own = next((motion for motion in record.motions if motion.kind == OWN_KEYS and motion.start >= gap[0]), None)
    moving = curves.moving_range(edits.watched(take, record), max(resumed, own.end if own else resumed), frame)
    if moving is None:
        return False
    # A movement that was already under way when the keys resumed need not play from its start.
    span = [moving[0] if moving[0] > resumed else frame, min(moving[1] + 1, frame)]
    with transaction() as writing:
        take = takes.opened(obj, writing.rollback)[0]
        _store(obj, take, record, gap, [min(span), span[1]])
        takes.save_written(take, record)
    return True


def unlink_from_nla(obj: Object) -> None:
    """Copy into a take what the NLA strips play after it, since a later motion would stretch the take over them."""
    take = records.active(obj)
    if take and obj.animation_data.action_extrapolation == "NOTHING" and (record := records.record_of(take)).ranged:
        frame = record.until or 0
        with transaction() as changes:
            realigning.write(sources.at(obj, frame).source, frame, 0, changes)
        obj.animation_data.action_extrapolation = "HOLD_FORWARD"


def make_room(obj: Object, frame: int) -> list[str]:
    """Let a motion start on a frame inside a protected passage, and replace the rest of it.

    Return messages for the user. If the user's keys have not begun by that frame, they all play after the motion
    instead.
    """
    if (take := _take_of(obj)) is None:
        return []
    record = records.record_of(take)
    own = next((m for m in record.motions if m.kind == OWN_KEYS and m.start < frame < m.end), None)
    if own is None:
        return []
    with transaction() as writing:
        take = takes.opened(obj, writing.rollback)[0]
    passage, messages = record.passage(own.passage), []
    assert passage.first is not None
    if passage.is_edited and frame <= passage.first + own.shift:
        record.motions.remove(own)
    else:
        passage.first, passage.last = min(passage.first, frame - own.shift), frame - own.shift
        messages += [REPLACED.format(frame, takes.keep_passage(obj, take, passage).name)] if passage.is_edited else []
    records.save(take, record)
    return messages


def pending(obj: Object) -> list[Passage]:
    """Return the protected passages that do not play at present, because a motion before them was replaced."""
    take = _take_of(obj)
    return records.record_of(take).pending() if take else []


def discard(obj: Object, number: int) -> list[str]:
    """Remove a passage, and return messages for the user. If they had keyed in it, a copy stays in the file."""
    take = records.take_of(obj)
    record = records.record_of(take)
    passage = record.passage(number)
    kept = [takes.keep_passage(obj, take, passage)] if passage.is_edited else []
    takes.remove_passage(take, record, passage)
    records.save(take, record)
    return [REPLACED.format(passage.first, action.name) for action in kept]


def _take_of(obj: Object) -> Action | None:
    """Return an object's take, unless it has a carrier. Then we never replace its own keys, which simply play on."""
    return None if holds.carrier_of(obj) else records.active(obj)


def _gaps(obj: Object, record: Record) -> list[Gap]:
    """Return the gaps between an object's planned motions and holds, in order. Waits that only fill time are gaps."""
    spans: list[tuple[int, float]] = [
        (m.start, m.end) for m in record.motions if m.kind not in (*PATCHES, LINGERING, OWN_KEYS)
    ]
    spans += [] if obj.pose else [(hold.grasp, hold.release) for hold in holds.by_others(None, obj)]
    bounds = [(-math.inf, -math.inf), *sorted(spans), (math.inf, math.inf)]
    return [(before[1], after[0]) for before, after in pairwise(bounds) if before[1] < after[0]]


def _within(runs: list[list[int]], gap: Gap) -> list[float]:
    """Return the first and the last frame of the parts of some runs that lie in a gap, or an empty list."""
    inside = [(max(first, gap[0] + 1), min(last, gap[1] - 1)) for first, last in runs]
    inside = [run for run in inside if run[0] <= run[1]]
    return [min(run[0] for run in inside), max(run[1] for run in inside)] if inside else []


def _protected_span(take: Action, record: Record, gap: Gap) -> list[int]:
    """Return the frame of the user's first edit in a gap, and the one after the last. Deleted keys do not count."""
    edited = _within(record.edits, gap)
    if not edited or gap[0] == -math.inf:
        return []
    last_key = max((curve.range()[1] for curve in edits.watched(take, record)), default=-math.inf)
    return [int(edited[0]), int(min(edited[1], math.ceil(last_key))) + 1] if last_key >= edited[0] else []


def _store(obj: Object, take: Action, record: Record, gap: Gap, span: list[int]) -> MotionRecord | None:
    """Copy a gap's keys into a new passage, which replaces the passages that play there.

    `span` is the range to protect, and may be empty. Return the passage's motion if it is protected.
    """
    inside = [motion for motion in record.motions if gap[0] <= motion.start < gap[1]]
    replaced = [motion for motion in inside if motion.kind == OWN_KEYS]
    olds = [record.passage(motion.passage) for motion in replaced]
    watched, is_edited = edits.watched(take, record), bool(_within(record.edits, gap))
    frames = [
        *span,
        *(frame for m, old in zip(replaced, olds, strict=True) for frame in ((old.first or 0) + m.shift, m.end)),
    ]
    last_key = max((curve.range()[1] for curve in watched), default=-math.inf)
    frames = [min(frame, math.ceil(last_key) + 1) for frame in frames] if last_key > gap[0] else []

    start, stop = gap
    fillers = [motion for motion in inside if motion.kind == LINGERING]
    if frames and fillers:  # the keys round the user's belong to a wait of ours, which is planned again
        start, stop = max(start, min(frames) - 1), min(stop, max(frames))
    elif frames and stop < math.inf and (moving := curves.moving_range(watched, start, stop)):
        frames.append(min(moving[1] + 1, int(stop)))
    passage = Passage(
        1 + max((other.number for other in record.passages), default=0),
        None if start == -math.inf else int(start),
        None if stop == math.inf else int(stop),
        min(frames, default=None),
        max(frames, default=None),
        is_edited or any(old.is_edited for old in olds),
        olds[0].step if olds else None,
    )
    for motion, old in zip(replaced, olds, strict=True):  # an old passage is of use only beyond this gap
        old.first = old.last = old.step = None
        if stop < old.span[1] + motion.shift:
            old.start = int(stop) - motion.shift
        else:
            takes.remove_passage(take, record, old)
    for old in [old for old in record.passages if old.first is None and start <= old.span[0] and old.span[1] <= stop]:
        takes.remove_passage(take, record, old)
    record.motions = [motion for motion in record.motions if motion not in replaced]
    if frames and curves.moving_range([curve for curve in watched if curve.data_path in takes.TRANSFORM], start, stop):
        _remember_object(obj, record, start)
    takes.add_passage(take, record, passage, _copy(obj, take, record, start, stop))
    return _add_motion(obj, record, passage, int(gap[0]), fillers) if frames else None


def _remember_object(obj: Object, record: Record, frame: float) -> None:
    """Count the object among what we key, since the user moves it in a passage that may have to play elsewhere."""
    if records.OBJECT not in record.pose:
        takes.remember_pose(record, obj, records.OBJECT)
        for curve in (curve for curve in curves.active_curves(obj) if curve.data_path in takes.TRANSFORM):
            record.pose[records.OBJECT][curve.data_path][curve.array_index] = curve.evaluate(frame)


def _copy(obj: Object, take: Action, record: Record, start: float, stop: float) -> Action:
    """Return a copy of a take with only those keys of its watched curves that play between two frames."""
    action = takes.plain_copy(take, f"{obj.name} Own Keys")
    for curve in edits.watched(action, record):
        if len(curve.keyframe_points) and not curves.is_endless(curve):
            keys = curves.with_free_handles(curves.read_keys(curve))
            first, last = np.searchsorted(keys[:, FRAME], start, "right") - 1, np.searchsorted(keys[:, FRAME], stop)
            curves.write_keys(curve, keys[max(first, 0) : last + 1])
    return action


def _add_motion(obj: Object, record: Record, passage: Passage, start: int, fillers: list[MotionRecord]) -> MotionRecord:
    """Record the motion of a protected passage that plays where it was keyed, and return it.

    The waits that filled its gap are shortened or removed.
    """
    motion = motion_of(obj, record, passage, start, 0)
    for filler in fillers:
        filler.start = max(filler.start, motion.end)
        if filler.end <= motion.end and (filler.end < motion.end or not record.follows(filler)):
            record.motions.remove(filler)
    record.motions = sorted([motion, *record.motions], key=lambda other: other.start)
    return motion


def motion_of(obj: Object, record: Record, passage: Passage, start: int, shift: int) -> MotionRecord:
    """Return the motion of a protected passage that plays from the frame `start`, `shift` frames late."""
    assert passage.last is not None
    end = max(passage.last + shift, start + 1)
    motion = MotionRecord(OWN_KEYS, start, end, paths=[], is_cut=True, passage=passage.number, shift=shift)
    return courses.as_played(motion, obj, record)
