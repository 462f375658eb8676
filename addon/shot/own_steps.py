"""Keep the steps that stand for the user's own keys true to the passages in their takes."""

from dataclasses import replace
from typing import Any

from ...shots.steps import MOST_STEPS, Step
from ..keying import passages, rewinding
from ..stored import keyed_steps, records
from ..stored.motion_records import MotionRecord
from ..stored.records import OWN_KEYS, Passage
from . import editing, storage
from .status import ShotStatus


def passage_of(performer: Any, uid: int) -> Passage | None:
    take = records.active(performer)
    return next((p for p in records.record_of(take).passages if p.step == uid), None) if take else None


def release_removed(performer: Any) -> list[str]:
    """Give up the passages whose steps the user has removed. Return what they should be told."""
    uids = {entry.uid for entry in storage.entries(performer) if entry.step.skill.plays_own_keys}
    stored = records.record_of(take).passages if (take := records.active(performer)) else []
    messages = []
    for passage in [passage for passage in stored if passage.step not in (None, *uids)]:
        for motion in [m for m in records.motions(performer) if m.passage == passage.number]:
            messages += rewinding.rewind({performer: motion.start})
        messages += passages.discard(performer, passage.number)
    return messages


def refresh(performer: Any) -> list[str]:
    """Give each passage that plays after a step a step of its own, and remove the steps whose keys have all gone.

    Return a note for each of those.
    """
    messages = []
    for entry in storage.entries(performer)[::-1]:
        if entry.step.skill.plays_own_keys and passage_of(performer, entry.uid) is None:
            messages.append(f"{entry.label} has been taken off the list, since this scene has no keys for it.")
            editing.delete(entry)
    before = None  # the uid of the step whose motion came last
    for motion in records.record_of(take).motions if (take := records.active(performer)) else ():
        if motion.kind == OWN_KEYS and motion.step is None:
            before = _adopt(performer, motion, before) or before
        elif motion.kind != records.LINGERING:
            before = before if motion.step is None else motion.step
    return messages


def _adopt(performer: Any, motion: MotionRecord, before: int | None) -> int | None:
    """Make a passage's motion that of a step, and return its uid. One that comes before all steps gets none."""
    numbers, take = {entry.uid: entry.number for entry in storage.entries(performer)}, records.active(performer)
    record = records.record_of(take)
    passage = record.passage(motion.passage)
    if passage.step is None or passage.step not in numbers:
        if before is None or before not in numbers or len(numbers) >= MOST_STEPS or passage.step is not None:
            return None
        passage.step = editing.place(performer, Step(OWN_KEYS), numbers[before] + 1).uid
    for other in record.motions:  # the next step still goes on from just what it was planned on
        if other.start >= motion.end and other.basis is not None and other.basis.previous == before:
            other.basis = replace(other.basis, previous=passage.step)
    records.save(take, record)
    found, board = keyed_steps.claim(performer, passage.step, motion.start, motion.start + 1), ShotStatus()
    serial = board.keyed[performer][before].basis.serial if before in board.keyed[performer] else 0
    keyed_steps.found_on(performer, found, board.basis(board.by_uid[passage.step], found, serial, [], by_hand=True))
    return passage.step
