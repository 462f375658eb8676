"""Keep each step's polish with the step, take it off before the step is planned again, and lay it on afterwards.

A step's item in the list stores its polish as the user made it. The take stores what is *laid* on each step at
present, which is that polish aligned to the present plan, so that exactly this can be taken off again.
"""

from dataclasses import replace

import numpy as np
from bpy.types import Action, Object

from ...planners.arrays import Floats
from ..animation import curves, timeline
from ..keying import edits, polish, takes, written
from ..keying.landmarks import landmarks_of
from ..keying.polish import Polish
from ..keying.time_map import TimeMap
from ..scene.dependencies import split_path
from ..stored import keyed_steps, lookup, records, tables
from ..stored.keyed_steps import KeyedStep
from ..stored.properties import Group
from ..stored.records import LAID, ORIGINAL, Record
from ..stored.tables import Tables
from . import editing, storage

FIXED = (
    "{} is in an NLA strip that cannot be changed, because the strip has been moved, scaled or muted, or because later "
    "keys go on from it. Put the strip back as it was, or press Clear."
)
JOINING_TIME = 0.5  # seconds in which an offset at an end of a step gives way to that of its neighbour (tuned)


def gather(performer: Object, then: Tables, now: Tables, time_map: TimeMap | None) -> list[tuple[int, int]]:
    """Add what has changed between two states of a take to its steps' polish. Return the frames of the changed steps.

    `time_map` is how the take has been retimed since its polish was laid, if it has. The caller must save the take.
    """
    take, steps = _take_and_steps(performer)
    record, laid, found = records.record_of(take), _laid(take), []
    ours, original = edits.paths_of(record.pose), take.get(ORIGINAL)
    theirs = {written.name_of(curve) for curve in curves.curves_of(original)} if original else set()
    none = curves.linear_keys(np.empty(0), 0.0)
    changes = {name: written.changed_frames(then.get(name, none), now.get(name, none)) for name in then | now}
    inside = {
        step.uid: [name for name, frames in changes.items() if len(frames) and _has_any(step, frames)]
        for step, _ in steps
    }
    paths = {written.address_of(name)[0] for names in inside.values() for name in names} & ours
    unkeyed = {path: record.pose[bone][name] for path in sorted(paths) for bone, name in [split_path(path)]}
    for step, item in steps:
        landmarks = landmarks_of(step)
        before = laid.get(step.uid, Polish(landmarks))
        before = before.retimed(time_map, landmarks) if time_map else before.aligned(landmarks)
        # What the user's own action animates, such as speech, stays on its frames.
        free = [name for name in inside[step.uid] if name not in theirs and _is_free(name, ours, record)]
        new = polish.measured(landmarks, then, now, unkeyed, {*free, *before.keys})
        if new.offsets or free or (time_map and before):
            stored = _stored(item)
            muted = stored.aligned(landmarks) if stored and not before else before
            _store(item, muted.followed_by(new))
            laid[step.uid], item.use_polish = before.followed_by(new), True
        if new.offsets or free or time_map or inside[step.uid]:
            found.append((step.start, step.end))
    _save_laid(take, record, laid)
    records.save(take, record)
    return found


def _has_any(step: KeyedStep, frames: Floats) -> bool:
    return bool(((frames >= step.start) & (frames <= step.end)).any())


def _is_free(name: str, ours: set[str], record: Record) -> bool:
    """Tell whether a curve belongs to a bone, and is none that Waypose keys or plans on."""
    path = written.address_of(name)[0]
    is_switch = path in record.switches or path.endswith(edits.IK_FK_SWITCH)
    return path.startswith("pose.bones") and path not in ours and not is_switch


def lift(performer: Object, frame: float) -> None:
    """Take the polish off each step that ends after a frame, and that is still in the list."""
    if (take := records.active(performer)) and take.get(LAID):
        laid = _laid(take)
        steps = [step for step, _ in _take_and_steps(performer)[1] if step.end > frame and step.uid in laid]
        _change(performer, [(step, laid[step.uid].aligned(landmarks_of(step))) for step in steps], -1)


def lay(performer: Object) -> list[Polish]:
    """Lay the polish on each step that lacks it and has not muted it, and return what has been laid."""
    if not any(item.polish for item in storage.items(performer)) or records.plannable(performer) is None:
        return []
    take, steps = _take_and_steps(performer)
    laid = _laid(take)
    wanted = [(step, _stored(item)) for step, item in steps if item.use_polish and step.uid not in laid]
    new = _joined(take, [(step, own.aligned(landmarks_of(step))) for step, own in wanted if own])
    _change(performer, new, 1)
    return [own for _, own in new]


def relay(performer: Object) -> None:
    """Make a take play just the polish that its steps have and have not muted, without planning anything."""
    if records.plannable(performer) is not None:
        take, steps = _take_and_steps(performer)
        laid = _laid(take)
        wanted = {step.uid: _stored(item) if item.use_polish else None for step, item in steps}
        changed = {uid for uid, own in wanted.items() if not _is_alike(laid.get(uid), own)}
        if not changed:
            return
        if any(own.reaches_an_end for uid in changed for own in (laid.get(uid), wanted[uid]) if own):
            changed = set(wanted)  # the neighbours must be joined to it anew
        old = [
            (step, laid[step.uid].aligned(landmarks_of(step))) for step, _ in steps if step.uid in changed & laid.keys()
        ]
        _change(performer, _joined(take, old), -1)
        lay(performer)


def _is_alike(laid: Polish | None, wanted: Polish | None) -> bool:
    """Tell whether what is laid on a step changes the same curves as the polish that the step should play."""
    return (laid and laid.tables().keys()) == (wanted and wanted.tables().keys())


def mute(performer: Object, number: object, is_muted: bool) -> None:
    """Stop the polish of a step from playing, or have it play again."""
    _polished_item(performer, number).use_polish = not is_muted
    relay(performer)


def drop(performer: Object, number: object) -> None:
    """Take the polish off a step, and forget it."""
    item = _polished_item(performer, number)
    item.polish, item.use_polish = "", True
    relay(performer)


def _polished_item(performer: Object, number: object) -> Group:
    """Return the item of a step whose polish may be changed, or refuse it."""
    listed = editing.numbered_step(performer, number)
    if not listed.item.polish:
        raise lookup.bad(f"{listed.label} has no polish. Change some of its keys first.")
    if (step := keyed_steps.of(performer).get(listed.uid)) and step.is_fixed:
        raise lookup.bad(FIXED.format(listed.label))
    return listed.item


def _take_and_steps(performer: Object) -> tuple[Action, list[tuple[KeyedStep, Group]]]:
    """Return a performer's take, and each planned step in it with its item, in the order of time."""
    take, items = records.plannable(performer), {item.uid: item for item in storage.items(performer)}
    assert take is not None
    steps = [step for step in keyed_steps.of(performer).values() if step.uid in items and not step.is_fixed]
    # What the user keys in a wait before a step is no polish, but plays as their own keys.
    steps = [replace(step, motions=[m for m in step.motions if m.start >= step.onset]) for step in steps]
    planned = [step for step in steps if step.motions[-1].kind != records.OWN_KEYS and step.end > step.start]
    return take, [(step, items[step.uid]) for step in planned]


def _joined(take: Action, steps: list[tuple[KeyedStep, Polish]]) -> list[tuple[KeyedStep, Polish]]:
    """Return some steps with polishes that make no jump where they meet each other or any other motion."""
    record, found = records.record_of(take), list[tuple[KeyedStep, Polish]]()
    starting = {step.start: own for step, own in steps}
    for step, own in steps:
        ends = found[-1][1].offsets if found and found[-1][0].end == step.start else {}
        before = None if step.start == record.motions[0].start else {path: rows[-1] for path, rows in ends.items()}
        following = starting[step.end].offsets if step.end in starting else ()
        is_last = step.end == record.until and record.resumed is None
        found.append((step, own.joined(before, None if is_last else following, JOINING_TIME / timeline.interval())))
    return found


def _change(performer: Object, steps: list[tuple[KeyedStep, Polish]], sign: int) -> None:
    """Lay some polishes on their steps, or take them off with a `sign` of -1, and save the take."""
    if not steps:
        return
    take = _take_and_steps(performer)[0]
    record, laid = records.record_of(take), _laid(take)
    for step, own in steps:
        polish.lay(performer, take, own, step.start == record.motions[0].start, sign)
        laid[step.uid] = own if sign > 0 else Polish(own.landmarks)
    _save_laid(take, record, laid)
    record.edited = record.edited or sign > 0
    takes.save_written(take, record)
    performer.update_tag(refresh={"OBJECT", "DATA", "TIME"})


def _stored(item: Group) -> Polish | None:
    return Polish.of_tables(tables.unpack(item.polish)) if item.polish else None


def _store(item: Group, own: Polish) -> None:
    item.polish = tables.pack(own.tables()) if own else ""


def _laid(take: Action) -> dict[int, Polish]:
    """Return what is laid on the steps of a take, by their uids."""
    stored = tables.unpack(take[LAID]) if take.get(LAID) else {}
    uids = {motion.step for motion in records.record_of(take).motions if motion.is_polished and motion.step}
    return {uid: own for uid in uids if (own := Polish.of_tables(tables.under(stored, str(uid))))}


def _save_laid(take: Action, record: Record, laid: dict[int, Polish]) -> None:
    """Store what is laid on the steps of a take, and mark their motions in its record."""
    stored = {f"{uid} {name}": table for uid, own in laid.items() if own for name, table in own.tables().items()}
    for motion in record.motions:
        motion.is_polished = bool(laid.get(motion.step or 0)) or None
    take.pop(LAID, None)
    if stored:
        take[LAID] = tables.pack(stored)
