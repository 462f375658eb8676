"""Keep the Your Keys steps of the shot list in step with the passages of the user's own keys in the takes."""

from dataclasses import replace

from bpy.types import Object

from ...shots.skills import OwnKeys
from ...shots.steps import MOST_STEPS, Step
from ..keying import passages, rewinding
from ..stored import keyed_steps, records
from ..stored.motion_records import MotionRecord
from ..stored.records import OWN_KEYS, Passage
from . import editing, storage
from .status import ShotStatus


def passage_of(performer: Object, uid: int) -> Passage | None:
    """Return the passage that the step with a uid stands for, or None."""
    take = records.active(performer)
    return next((p for p in records.record_of(take).passages if p.step == uid), None) if take else None


def discard_removed(performer: Object) -> list[str]:
    """Discard the passages whose steps the user has removed from the list. Return messages for the user."""
    uids = {listed.uid for listed in storage.listed_steps(performer) if listed.step.skill.plays_own_keys}
    stored = records.record_of(take).passages if (take := records.active(performer)) else []
    messages = []
    for passage in [passage for passage in stored if passage.step not in (None, *uids)]:
        for motion in [m for m in records.motions(performer) if m.passage == passage.number]:
            messages += rewinding.rewind({performer: motion.start})
        messages += passages.discard(performer, passage.number)
    return messages


def refresh(performer: Object) -> list[str]:
    """Add a step for each passage that plays after a step, and remove the steps whose passages have gone.

    Return a message for each step that was removed.
    """
    messages = []
    for listed in storage.listed_steps(performer)[::-1]:
        if listed.step.skill.plays_own_keys and passage_of(performer, listed.uid) is None:
            messages.append(f"{listed.label} has been taken off the list, since this scene has no keys for it.")
            editing.delete(listed)
    before = None  # the uid of the step whose motion came last
    for motion in records.record_of(take).motions if (take := records.active(performer)) else ():
        if motion.kind == OWN_KEYS and motion.step is None:
            before = _adopt(performer, motion, before) or before
        elif motion.kind != records.LINGERING:
            before = before if motion.step is None else motion.step
    return messages


def _adopt(performer: Object, motion: MotionRecord, before: int | None) -> int | None:
    """Give a passage's motion to its step, which is added after the step `before` if need be. Return the step's uid.

    Return None if the passage gets no step, as when it comes before all steps.
    """
    numbers, take = (
        {listed.uid: listed.number for listed in storage.listed_steps(performer)},
        records.take_of(performer),
    )
    record = records.record_of(take)
    passage = record.passage(motion.passage)
    if passage.step is None or passage.step not in numbers:
        if before is None or before not in numbers or len(numbers) >= MOST_STEPS or passage.step is not None:
            return None
        passage.step = editing.place(performer, Step(OwnKeys.kind), numbers[before] + 1).uid
    for other in record.motions:  # the next step starts from the same pose as before, so it stays up to date
        if other.start >= motion.end and other.basis is not None and other.basis.previous == before:
            other.basis = replace(other.basis, previous=passage.step)
    records.save(take, record)
    found, shot_status = (
        keyed_steps.assign_motions(performer, passage.step, motion.start, motion.start + 1),
        ShotStatus(),
    )
    serial = shot_status.keyed[performer][before].basis.serial if before in shot_status.keyed[performer] else 0
    keyed_steps.store_basis(
        performer, found, shot_status.basis(shot_status.by_uid[passage.step], found, serial, [], by_hand=True)
    )
    return passage.step
