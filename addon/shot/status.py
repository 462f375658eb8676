"""Which steps still hold, and why the others do not."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from ...planners.errors import PlanError
from ...shots.steps import LONGEST_SHOT
from ...shots.values import hint
from ..animation import timeline
from ..clips import choice as clips
from ..clips import stamps
from ..clips.controls import controls
from ..results import Shot, StepState
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import keyed_steps, lookup
from ..stored.keyed_steps import CLOSING, KeyedStep
from ..stored.motion_records import Basis
from . import editing, flow, storage
from .storage import ListedStep

PLANNED, NEW, STALE, FAILED = "planned", "new", "out_of_date", "failed"
AGAIN = "It is to be planned again."
STOREY = 1.6  # metres in an adult by which two pairs of hips may differ in height, and their bodies still meet


@dataclass(eq=False)
class StepStatus:
    """An entry, and how it stands."""

    entry: ListedStep
    keyed: KeyedStep | None
    before: "StepStatus | None"
    reason: str = ""  # why its keys no longer suit
    is_frozen: bool = False  # by a lock, or in the NLA
    holds: bool = False

    @property
    def last_keyed(self) -> KeyedStep | None:
        """Of the steps before it. A Wait For that had no need to wait has no keys."""
        return (self.before.keyed or self.before.last_keyed) if self.before else None


class ShotStatus:
    """The whole shot, as it stands now."""

    def __init__(self, survey: SceneFingerprint | None = None, forced: Collection[int] = ()) -> None:
        """`forced` has the uids of steps that are to be planned again, whatever they rest on."""
        self.survey, self.lines = survey or SceneFingerprint(), dict[Any, list[StepStatus]]()
        cast = storage.cast()
        self.keyed = {performer: keyed_steps.of(performer) for performer in cast}
        for performer, entries in cast.items():
            lines = self.lines[performer] = []
            for entry in entries:
                lines.append(StepStatus(entry, self.keyed[performer].get(entry.uid), lines[-1] if lines else None))
        self.by_uid = {line.entry.uid: line for lines in self.lines.values() for line in lines}
        for line in self.by_uid.values():
            if line.keyed:
                line.reason = AGAIN if line.entry.uid in forced else self._change(line, line.keyed)
                if line.entry.step.locked or line.keyed.is_pushed:
                    self._freeze(line)
        self._spread()

    def origin(self, performer: Any) -> int:
        """Where a character's list begins: after any motion that scripts planned before it, or with the scene."""
        first = min((step.start for step in self.keyed[performer].values()), default=np.inf)
        ends = [motion.end for motion in keyed_steps.loose(performer) if motion.start < first]
        return int(max(ends, default=bpy.context.scene.frame_start))

    def start_of(self, line: StepStatus) -> int:
        """The end of all that comes before a step."""
        return line.last_keyed.end if line.last_keyed else self.origin(line.entry.performer)

    def pending(self, performer: Any) -> StepStatus | None:
        return next((line for line in self.lines[performer] if not line.holds), None)

    def last_keyed(self, performer: Any) -> StepStatus | None:
        return next((line for line in self.lines[performer][::-1] if line.keyed), None)

    def mark(self, performer: Any) -> int:
        """What stands for a character in the record of another."""
        return self.lines[performer][0].entry.uid

    def was_ignored(self, performer: Any, by: KeyedStep) -> bool:
        return any(line.entry.uid in by.basis.ignored for line in self.lines[performer])

    def awaited(self, line: StepStatus) -> StepStatus:
        step = line.entry.step
        step.require_complete()
        lines = self.lines.get(lookup.performer(step.character, True), [])
        if isinstance(step.step, str):
            names = {other.entry.step.name: other for other in lines[::-1] if other.entry.step.name}
            if found := next((names[name] for name in names if name.casefold() == step.step.casefold()), None):
                return found
            raise lookup.bad(f"'{step.character}' has no step named '{step.step}'.{hint(step.step, names)}")
        if len(lines) < (step.step or 1):
            raise lookup.bad(f"'{step.character}' has no step {step.step or 1} to wait for.")
        return lines[(step.step or 0) - 1]

    def basis(self, line: StepStatus, found: KeyedStep, serial: int, rests_on: list[StepStatus], **more: Any) -> Basis:
        """For a step that has just been keyed."""
        options, subjects = self.digest(line.entry)
        after = [[other.entry.uid, other.keyed.basis.serial if other.keyed else serial] for other in rests_on]
        previous = line.last_keyed.uid if line.last_keyed else 0
        nearby, exits = self._nearby(line.entry, found), flow.exits(found)
        performer = line.entry.performer
        more |= {"controls": controls(_clips_of(line.entry), performer), "rig": keyed_steps.rig_checksum(performer)}
        return replace(Basis(serial, options, subjects, nearby, previous, after, [], exits), **more)

    def digest(self, entry: ListedStep) -> tuple[int, list[int]]:
        """A checksum of a step's options, and the stamps of its character and its objects."""
        plain = replace(entry.step, name="", locked=False, step=None).renamed(lambda _: "object")
        objects = [entry.performer, *map(bpy.context.scene.objects.get, entry.step.objects())]
        scene = storage.shot().seed, round(timeline.interval(), 7), round(timeline.unit(), 7)
        played = [stamps.stamp(clip, entry.performer, may_play=False) for clip in _clips_of(entry)]
        total = checksum(plain.kind, plain.options(), scene, *played)
        return total, [self.survey.stamp(obj) if obj else 0 for obj in objects]

    def refusal(self, line: StepStatus) -> PlanError | None:
        """The last one, unless the step has been changed or planned since."""
        item = line.entry.item
        if (
            line.holds
            or not item.refusal
            or (stored := json.loads(item.refusal))[3] != checksum(self.digest(line.entry))
        ):
            return None
        return PlanError(*stored[:3])

    def fault(self, line: StepStatus) -> PlanError | None:
        """What can be seen to be wrong with a step without planning it."""
        step = line.entry.step
        try:
            step.require_complete()
            for name in step.objects():
                lookup.scene_object(name, "step")
            editing.require_suitable(line.entry.performer, step)
            if step.prop and self.lines.get(lookup.scene_object(step.prop, "prop")):
                raise lookup.bad(f"'{step.prop}' has steps of its own, so it cannot be picked up in the same shot.")
            if step.clip:
                clips.one(step.clip)
            if step.clips and not (found := clips.several(step.clips))[0]:
                raise lookup.bad("The clip '{}' {}.".format(*next(iter(found[1].items()))))
            if step.skill.awaits_a_step:
                self.awaited(line)
            if line.entry.performer.name in (step.character, *step.partners):
                raise lookup.bad(f"'{line.entry.performer.name}' cannot wait for itself, or be its own partner.")
            latest, rate = max(step.frame or 0, step.arrive or 0), 1 / timeline.interval()
            if latest > self.origin(line.entry.performer) + LONGEST_SHOT * rate:
                raise lookup.bad(
                    f"Frame {latest} is more than {LONGEST_SHOT:,.0f} s in, which is the limit for a shot."
                )
        except PlanError as refusal:
            return refusal
        return None

    def note_refusal(self, line: StepStatus, refusal: PlanError) -> None:
        line.entry.item.refusal = json.dumps(
            [refusal.status, str(refusal), refusal.where, checksum(self.digest(line.entry))]
        )

    def summary(self) -> Shot:
        states = []
        for line in self.by_uid.values():
            entry, own, refusal = line.entry, line.keyed, self.refusal(line)
            state = PLANNED if line.holds else FAILED if refusal else STALE if own else NEW
            refusal = refusal or (self.fault(line) if state == NEW else None)
            found = StepState(entry.performer.name, entry.number, entry.step, state, str(refusal or line.reason))
            found = replace(found, status=refusal.status if refusal else None, is_frozen=line.is_frozen)
            if own:
                course = tuple(tuple(row[1:]) for row in own.course)
                found = replace(found, frame_start=own.start, frame_end=own.end, events=own.events)
                found = replace(found, footfalls=own.footfalls, path=course)
            states.append(found)
        every = [step for steps in self.keyed.values() for step in steps.values()]
        first, last = (min(s.start for s in every), max(s.end for s in every)) if every else (None, None)
        return Shot(first, last, tuple(states))

    def _nearby(self, entry: ListedStep, found: KeyedStep) -> dict[str, str]:
        excluded = [bpy.context.scene.objects.get(name) for name in entry.step.exclude]
        return self.survey.nearby(entry.performer, found, excluded)

    def _change(self, line: StepStatus, own: KeyedStep) -> str:
        """What has changed for a step itself."""
        entry, basis = line.entry, own.basis
        options, subjects = self.digest(entry)
        if options != basis.options or len(subjects) != len(basis.subjects):
            return f"Its options{' or its clips' * bool(entry.step.clip or entry.step.clips)} have changed."
        if basis.controls and basis.controls != controls(_clips_of(entry), entry.performer):
            return "A clip's modifier, constraint, strip or driver has changed."
        if basis.rig and basis.rig != keyed_steps.rig_checksum(entry.performer):
            return "The character's joint limits or its bone map have changed."
        for name, then, now in zip(
            [entry.performer.name, *entry.step.objects()], basis.subjects, subjects, strict=True
        ):
            if then != now:
                return f"'{name}' has moved or changed."
        if basis.previous != (line.last_keyed.uid if line.last_keyed else 0):
            return "The steps before it have changed."
        nearby = self._nearby(entry, own)  # it may have fewer than it had, now that the next step has cut its course
        for stamp, name in basis.nearby.items():
            if stamp not in nearby and stamp != self.survey.as_obstacle(bpy.context.scene.objects.get(name)):
                return f"'{name}' has moved or changed."
        if come := [name for stamp, name in nearby.items() if stamp not in basis.nearby]:
            return f"'{come[0]}' has come near its way."
        is_last = line is self.lines[entry.performer][-1]
        if is_last and own.end < own.done and not any(m.start >= own.end for m in keyed_steps.loose(entry.performer)):
            return "The step that it flowed into has gone."
        return self._company(entry.performer, own)

    def _company(self, performer: Any, own: KeyedStep) -> str:
        """Of two steps that meet, the later to be planned has avoided the other, unless it was let off."""
        for other, steps in self.keyed.items():
            for later in steps.values() if other != performer else ():
                if later.uid != CLOSING and later.basis.serial > own.basis.serial:
                    if self.was_ignored(performer, later) and meet(own, later, later.start, later.end):
                        return f"'{other.name}' now comes near."
                    if "release" in later.events and meet(own, later, later.end, np.inf):
                        return f"'{other.name}' now puts something down near its way."
                    stands = (-np.inf, later.start), (later.end, np.inf)
                    is_moved = storage.is_object(other) and not storage.is_object(performer)
                    if is_moved and any(meet(own, later, *span) for span in stands):
                        return f"'{other.name}' now stands near its way."
        return ""

    def _freeze(self, line: StepStatus | None) -> None:
        while line and not line.is_frozen:
            line.is_frozen = line.keyed is not None
            for uid, _ in line.keyed.basis.after if line.keyed else ():
                self._freeze(self.by_uid.get(uid))
            line = line.before

    def _spread(self) -> None:
        """Find what holds: whatever has not changed, and rests only on what holds."""
        for line in self.by_uid.values():
            line.holds = line.is_frozen or not line.reason if line.keyed else line.entry.step.skill.awaits_a_step
        is_changing = True
        while is_changing:
            is_changing = False
            for line in (line for line in self.by_uid.values() if line.holds and not line.is_frozen):
                if reason := self._loss(line):
                    line.holds, line.reason, is_changing = False, reason if line.keyed else "", True

    def _loss(self, line: StepStatus) -> str:
        if line.before and not line.before.holds:
            return "It follows a step that is to be planned."
        for uid, serial in line.keyed.basis.after if line.keyed else ():
            other = self.by_uid.get(uid)
            if not (other and other.holds and other.keyed and other.keyed.basis.serial == serial):
                return f"It depends on {other.entry.label}." if other else "It depended on a step that has gone."
        if not line.entry.step.skill.awaits_a_step:
            return ""
        try:
            other = self.awaited(line)
        except PlanError as refusal:
            return str(refusal)
        if line.keyed:
            is_right = other.holds and line.keyed.done == self.over(other)
        else:
            is_right = other.holds and self.over(other) <= self.over(line) and line.entry.step.frame is None
        return "" if is_right and not self._waits_on(other, line, set()) else f"It waits for {other.entry.label}."

    def _waits_on(self, line: StepStatus | None, other: StepStatus, seen: set[StepStatus]) -> bool:
        """Through steps that have no keys, which could otherwise all vouch for each other."""
        if line is None or line is other or line in seen or line.keyed or not line.holds or self.fault(line):
            return line is other
        seen.add(line)
        return any(self._waits_on(earlier, other, seen) for earlier in (line.before, self.awaited(line)))

    def over(self, line: StepStatus) -> int:
        """The frame on which a step that holds is over."""
        own = line.keyed or line.last_keyed
        return own.done if own else self.origin(line.entry.performer)


def _clips_of(entry: ListedStep) -> list[clips.Clip]:
    try:
        return clips.several(given)[0] if (given := entry.step.clip or entry.step.clips) else []
    except PlanError:  # the list is empty
        return []


def meet(own: KeyedStep, other: KeyedStep, first: float, last: float) -> bool:
    """Whether two bodies may touch between two frames. The other stays where it ends."""
    first, last = max(first, own.start), min(last, own.end)
    if first > last:
        return False
    frames = np.arange(first, last + 1)
    a, b = (
        np.array([np.interp(frames, rows[0], row) for row in rows[1:]])
        for rows in (np.array(s.course).T for s in (own, other))
    )
    is_level = np.abs(a[2] - b[2]) < STOREY * max(own.size, other.size)
    return bool((is_level & (np.hypot(*(a - b)[:2]) < own.girth + other.girth)).any())
