"""Tell which steps of the shot are up to date, and why the others are not.

Each keyed step has a `Basis` in its take's record, which says what it was planned on. The step is up to date while
all of that is unchanged, and while the steps that it follows or depends on are up to date too.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
from ...planners.errors import PlanError
from ...shots.steps import LONGEST_SHOT, Step
from ...shots.values import hint
from ..animation import timeline
from ..clips import clip_list as clips
from ..clips import stamps
from ..clips.controls import controls
from ..results import Shot, StepState
from ..scene.fingerprint import SceneFingerprint, checksum
from ..stored import keyed_steps, lookup
from ..stored.keyed_steps import CLOSING, KeyedStep
from ..stored.motion_records import Basis
from . import editing, moved_parts, storage, transitions
from .storage import ListedStep

# The values of `StepState.state`.
PLANNED = "planned"
NEW = "new"
OUT_OF_DATE = "out_of_date"
FAILED = "failed"

AGAIN = "It is to be planned again."
SAME_STOREY = 1.6  # metres in an adult by which two characters' hips may differ in height if they are to meet (tuned)


@dataclass(eq=False)
class StepStatus:
    """A listed step, with its keys and whether those are up to date."""

    listed: ListedStep
    keyed: KeyedStep | None  # None if the step has no keys
    before: "StepStatus | None"  # the step before it in the same list
    reason: str = ""  # why its keys are out of date, as a sentence for the user
    # Its keys must stay: it is locked or fixed in the NLA, or such a step follows it or needs it.
    is_frozen: bool = False
    is_up_to_date: bool = False
    # This run has planned it before, so its length must not rely on the next step's taking over.
    is_retried: bool = False

    @property
    def step(self) -> Step:
        return self.listed.step

    @property
    def performer(self) -> Object:
        return self.listed.performer

    @property
    def uid(self) -> int:
        return self.listed.uid

    @property
    def label(self) -> str:
        return self.listed.label

    @property
    def last_keyed(self) -> KeyedStep | None:
        """The keys of the nearest earlier step that has any. A Wait For that did not have to wait has none."""
        return (self.before.keyed or self.before.last_keyed) if self.before else None


class ShotStatus:
    """The status of every step of the shot, as it was when this object was made."""

    def __init__(self, fingerprint: SceneFingerprint | None = None, forced: Collection[int] = ()) -> None:
        """Compare each keyed step with the scene. The steps whose uids are in `forced` count as changed in any case."""
        self.fingerprint = fingerprint or SceneFingerprint()
        self.by_performer: dict[Object, list[StepStatus]] = {}  # in the order of priority
        cast = storage.cast()
        self.keyed = {performer: keyed_steps.of(performer) for performer in cast}
        for performer, listed_steps in cast.items():
            statuses = self.by_performer[performer] = []
            for listed in listed_steps:
                before = statuses[-1] if statuses else None
                statuses.append(StepStatus(listed, self.keyed[performer].get(listed.uid), before))
        self.by_uid = {status.uid: status for statuses in self.by_performer.values() for status in statuses}
        for status in self.by_uid.values():
            if status.keyed:
                status.reason = AGAIN if status.uid in forced else self._change(status, status.keyed)
                if status.step.locked or status.keyed.is_fixed:
                    self._freeze(status)
        self._propagate()

    def origin(self, performer: Object) -> int:
        """Return the frame on which a performer's list begins.

        That is the end of any motion that scripts planned before the list, or else the scene's Start.
        """
        first = min((step.start for step in self.keyed[performer].values()), default=np.inf)
        ends = [motion.end for motion in keyed_steps.motions_outside_steps(performer) if motion.start < first]
        return int(max(ends, default=bpy.context.scene.frame_start))

    def start_of(self, status: StepStatus) -> int:
        """Return the frame on which the keys before a step end."""
        return status.last_keyed.end if status.last_keyed else self.origin(status.performer)

    def pending(self, performer: Object) -> StepStatus | None:
        """Return a performer's first step that is not up to date, or None."""
        return next((status for status in self.by_performer[performer] if not status.is_up_to_date), None)

    def last_keyed(self, performer: Object) -> StepStatus | None:
        """Return a performer's last step that has keys, or None."""
        return next((status for status in self.by_performer[performer][::-1] if status.keyed), None)

    def identifier_of(self, performer: Object) -> int:
        """Return the uid of a performer's first step, which stands for the performer in `Basis.ignored`."""
        return self.by_performer[performer][0].uid

    def was_ignored(self, performer: Object, by: KeyedStep) -> bool:
        """Tell whether a step was planned as if a performer were not there."""
        return any(status.uid in by.basis.ignored for status in self.by_performer[performer])

    def awaited(self, status: StepStatus) -> StepStatus:
        """Return the step that a Wait For waits for. Refuses a name or a number that no step has."""
        step = status.step
        step.require_complete()
        statuses = self.by_performer.get(lookup.performer(step.character, True), [])
        if isinstance(step.step, str):
            names = {other.step.name: other for other in statuses[::-1] if other.step.name}
            if found := next((names[name] for name in names if name.casefold() == step.step.casefold()), None):
                return found
            raise lookup.bad(f"'{step.character}' has no step named '{step.step}'.{hint(step.step, names)}")
        if len(statuses) < (step.step or 1):
            raise lookup.bad(f"'{step.character}' has no step {step.step or 1} to wait for.")
        return statuses[(step.step or 0) - 1]

    def basis(
        self,
        status: StepStatus,
        found: KeyedStep,
        serial: int,
        depends_on: list[StepStatus],
        *,
        ignored: Sequence[int] = (),
        aim: int = 0,
        by_hand: bool = False,
    ) -> Basis:
        """Return what a step that has just been keyed was planned on. `Basis` explains the keyword arguments."""
        performer = status.performer
        options, subjects = self.digest(status.listed)
        nearby = self._nearby(status.listed, found)
        easing = {key: shape for key, (shape, _) in self._easing(status.listed, nearby).items()}
        return Basis(
            serial=serial,
            options=options,
            subjects=subjects,
            nearby=nearby,
            previous=status.last_keyed.uid if status.last_keyed else 0,
            after=[[other.uid, other.keyed.basis.serial if other.keyed else serial] for other in depends_on],
            ignored=list(ignored),
            exits=transitions.exits_of(found),
            aim=aim,
            by_hand=by_hand,
            controls=controls(_clips_of(status.listed), performer),
            rig=keyed_steps.rig_checksum(performer),
            easing=easing or None,
            seconds=status.step.seconds,
            parts=moved_parts.marks_checksum(performer, found),
        )

    def digest(self, listed: ListedStep) -> tuple[int, list[int]]:
        """Return a checksum of a step's options, and the stamps of its performer and of the objects that it names."""
        plain = replace(listed.step, name="", locked=False, step=None).renamed(lambda _: "object")
        objects = [listed.performer, *map(bpy.context.scene.objects.get, listed.step.objects())]
        scene = storage.shot().seed, round(timeline.interval(), 7), round(timeline.unit(), 7)
        played = [stamps.stamp(clip, listed.performer, may_play=False) for clip in _clips_of(listed)]
        total = checksum(plain.kind, plain.options(), scene, *played)
        return total, [self.fingerprint.checksum_of(obj) if obj else 0 for obj in objects]

    def refusal(self, status: StepStatus) -> PlanError | None:
        """Return a step's stored refusal, unless the step has been changed or planned since."""
        item = status.listed.item
        if status.is_up_to_date or not item.refusal:
            return None
        refusal_status, message, where, refused_checksum = json.loads(item.refusal)
        is_unchanged = refused_checksum == checksum(self.digest(status.listed))
        return PlanError(refusal_status, message, where) if is_unchanged else None

    def fault(self, status: StepStatus) -> PlanError | None:
        """Return the refusal for whatever can be seen to be wrong with a step without planning it, or None."""
        step = status.step
        try:
            step.require_complete()
            for name in step.objects():
                lookup.scene_object(name, "step")
            editing.require_suitable(status.performer, step)
            if step.prop and self.by_performer.get(lookup.scene_object(step.prop, "prop")):
                raise lookup.bad(f"'{step.prop}' has steps of its own, so it cannot be picked up in the same shot.")
            if step.clip:
                clips.find_clip(step.clip)
            if step.clips and not (found := clips.find_clips(step.clips))[0]:
                raise lookup.bad("The clip '{}' {}.".format(*next(iter(found[1].items()))))
            if step.skill.awaits_a_step:
                self.awaited(status)
            if status.performer.name in (step.character, *step.partners):
                raise lookup.bad(f"'{status.performer.name}' cannot wait for itself, or be its own partner.")
            latest, rate = max(step.frame or 0, step.arrive or 0), 1 / timeline.interval()
            if latest > self.origin(status.performer) + LONGEST_SHOT * rate:
                raise lookup.bad(
                    f"Frame {latest} is more than {LONGEST_SHOT:,.0f} s in, which is the limit for a shot."
                )
        except PlanError as refusal:
            return refusal
        return None

    def store_refusal(self, status: StepStatus, refusal: PlanError) -> None:
        """Store a refusal in a step, with a checksum that tells later whether the step has changed since."""
        status.listed.item.refusal = json.dumps(
            [refusal.status, str(refusal), refusal.where, checksum(self.digest(status.listed))]
        )

    def summary(self) -> Shot:
        """Return the state of every step in the form that the API and the sidebar show."""
        states = []
        for status in self.by_uid.values():
            listed, own, refusal = status.listed, status.keyed, self.refusal(status)
            state = PLANNED if status.is_up_to_date else FAILED if refusal else OUT_OF_DATE if own else NEW
            refusal = refusal or (self.fault(status) if state == NEW else None)
            found = StepState(listed.performer.name, listed.number, listed.step, state, str(refusal or status.reason))
            found = replace(found, status=refusal.status if refusal else None, is_frozen=status.is_frozen)
            found = replace(found, is_polished=bool(listed.item.polish), plays_polish=listed.item.use_polish)
            if own:
                course = tuple(tuple(row[1:]) for row in own.course)
                found = replace(found, frame_start=own.start, frame_end=own.end, events=own.events)
                found = replace(found, footfalls=own.footfalls, path=course, frame_onset=own.onset)
                found = replace(found, turning=_turning(listed.step, own))
            states.append(found)
        every = [step for steps in self.keyed.values() for step in steps.values()]
        first, last = (min(s.start for s in every), max(s.end for s in every)) if every else (None, None)
        return Shot(first, last, tuple(states))

    def _nearby(self, listed: ListedStep, found: KeyedStep) -> dict[str, str]:
        """Return the names of the obstacles near a keyed step's course, by their stamps."""
        excluded = [obj for name in listed.step.exclude if (obj := bpy.context.scene.objects.get(name))]
        return self.fingerprint.nearby(listed.performer, found, excluded)

    def _easing(self, listed: ListedStep, nearby: dict[str, str]) -> dict[str, tuple[int, str]]:
        """Return how the objects that a step names or passes move between their keys."""
        names = dict.fromkeys([*listed.step.objects(), *nearby.values()])
        return self.fingerprint.easing(filter(None, map(bpy.context.scene.objects.get, names)))

    def _change(self, status: StepStatus, own: KeyedStep) -> str:
        """Return a sentence on what has changed for a keyed step itself, or an empty string if nothing has."""
        listed, basis = status.listed, own.basis
        options, subjects = self.digest(listed)
        if options != basis.options or len(subjects) != len(basis.subjects):
            has_clips = listed.step.clip or listed.step.clips
            return "Its options or its clips have changed." if has_clips else "Its options have changed."
        if basis.controls and basis.controls != controls(_clips_of(listed), listed.performer):
            return "A clip's modifier, constraint, strip or driver has changed."
        if basis.rig and basis.rig != keyed_steps.rig_checksum(listed.performer):
            return "The character's body parts, its joint limits or its bone map have changed."
        if basis.parts and basis.parts != moved_parts.marks_checksum(listed.performer, own):
            return "A door, a drawer or a lid that it moves has been corrected, locked or removed."
        names = [listed.performer.name, *listed.step.objects()]
        for name, then, now in zip(names, basis.subjects, subjects, strict=True):
            if then != now:
                return f"'{name}' has moved or changed."
        if basis.previous != (status.last_keyed.uid if status.last_keyed else 0):
            return "The steps before it have changed."
        # The next step may have cut this one short since, so an obstacle that is no longer near need not have moved.
        nearby = self._nearby(listed, own)
        for stamp, name in basis.nearby.items():
            if stamp not in nearby and stamp != self.fingerprint.obstacle_checksum(bpy.context.scene.objects.get(name)):
                return f"'{name}' has moved or changed."
        if come := [name for stamp, name in nearby.items() if stamp not in basis.nearby]:
            return f"'{come[0]}' has come near its way."
        for key, (shape, name) in self._easing(listed, nearby).items() if basis.easing else ():
            if basis.easing.get(key, shape) != shape:
                return f"'{name}' moves differently between its keys."
        is_last = status is self.by_performer[listed.performer][-1]
        if (
            is_last
            and (own.end < own.done or transitions.overruns(listed.step, own))
            and not any(m.start >= own.end for m in keyed_steps.motions_outside_steps(listed.performer))
        ):
            return "The step that it flowed into has gone."
        return self._intrusion(listed.performer, own)

    def _intrusion(self, performer: Object, own: KeyedStep) -> str:
        """Return a sentence on another performer that now gets in a keyed step's way, or an empty string.

        Of two steps that meet, the one that was planned later has avoided the other, unless its priority let it
        ignore that. What it leaves standing before or afterwards has avoided nothing.
        """
        for other, steps in self.keyed.items():
            for later in steps.values() if other != performer else ():
                if later.uid != CLOSING and later.basis.serial > own.basis.serial:
                    was_ignored = self.was_ignored(performer, later)
                    if was_ignored and _may_meet(own, later, later.start, later.end):
                        return f"'{other.name}' now comes near."
                    is_needed = any(uid == own.uid for uid, _ in later.basis.after)
                    if was_ignored and not is_needed and moved_parts.matters_to(own, other, later):
                        return f"'{other.name}' now opens or shuts something near its way."
                    if "release" in later.events and _may_meet(own, later, later.end, np.inf):
                        return f"'{other.name}' now puts something down near its way."
                    stands = (-np.inf, later.start), (later.end, np.inf)
                    is_moved = storage.is_object(other) and not storage.is_object(performer)
                    if is_moved and any(_may_meet(own, later, *span) for span in stands):
                        return f"'{other.name}' now stands near its way."
        return ""

    def _freeze(self, status: StepStatus | None) -> None:
        """Freeze a step, the steps before it, and all the steps that those depend on."""
        while status and not status.is_frozen:
            status.is_frozen = status.keyed is not None
            for uid, _ in status.keyed.basis.after if status.keyed else ():
                self._freeze(self.by_uid.get(uid))
            status = status.before

    def _propagate(self) -> None:
        """Mark the steps that are up to date, which have not changed and depend only on steps that are up to date."""
        for status in self.by_uid.values():
            if status.keyed:
                status.is_up_to_date = status.is_frozen or not status.reason
            else:  # a Wait For needs no keys if what it waits for is over in time
                status.is_up_to_date = status.step.skill.awaits_a_step and status.step.length is None
        is_changing = True
        while is_changing:
            is_changing = False
            for status in (status for status in self.by_uid.values() if status.is_up_to_date and not status.is_frozen):
                if reason := self._lost_dependency(status):
                    status.is_up_to_date = False
                    status.reason = reason if status.keyed else ""
                    is_changing = True

    def _lost_dependency(self, status: StepStatus) -> str:
        """Return a sentence on why another step puts an unchanged step out of date, or an empty string."""
        if status.before and not status.before.is_up_to_date:
            return "It follows a step that is to be planned."
        for uid, serial in status.keyed.basis.after if status.keyed else ():
            other = self.by_uid.get(uid)
            if not (other and other.is_up_to_date and other.keyed and other.keyed.basis.serial == serial):
                return f"It depends on {other.label}." if other else "It depended on a step that has gone."
        if not status.step.skill.awaits_a_step:
            return ""
        try:
            other = self.awaited(status)
        except PlanError as refusal:
            return str(refusal)
        if status.keyed:
            spare = status.keyed.done - self.finish_of(other)
            is_right = other.is_up_to_date and (spare == 0 if status.step.length is None else spare >= 0)
        else:
            is_over_in_time = self.finish_of(other) <= self.finish_of(status)
            is_right = other.is_up_to_date and is_over_in_time and status.step.frame is None
        return "" if is_right and not self._waits_on(other, status, set()) else f"It waits for {other.label}."

    def _waits_on(self, status: StepStatus | None, other: StepStatus, seen: set[StepStatus]) -> bool:
        """Tell whether one step waits for another through a chain of Wait For steps that have no keys.

        Steps that wait for each other in a circle would otherwise all count as up to date.
        """
        if status is other:
            return True
        if status is None or status in seen or status.keyed or not status.is_up_to_date or self.fault(status):
            return False
        seen.add(status)
        return any(self._waits_on(earlier, other, seen) for earlier in (status.before, self.awaited(status)))

    def finish_of(self, status: StepStatus) -> int:
        """Return the frame on which an up-to-date step comes to rest, or would have if it had not been cut short."""
        own = status.keyed or status.last_keyed
        return own.done if own else self.origin(status.performer)


def _clips_of(listed: ListedStep) -> list[clips.Clip]:
    """Return the clips that a step plays or walks on."""
    try:
        return clips.find_clips(given)[0] if (given := listed.step.clip or listed.step.clips) else []
    except PlanError:  # the list is empty
        return []


def _turning(step: Step, keyed: KeyedStep) -> int:
    """Return the frames that a step which watches its target took on top of the seconds that it was planned with."""
    if not step.skill.watches_its_target:
        return 0
    return max(keyed.end - keyed.onset - round((keyed.basis.seconds or step.seconds or 0) / timeline.interval()), 0)


def _places(keyed: KeyedStep, frames: Floats) -> Floats:
    """Return the (3, frames) points of a keyed step's course on some frames."""
    times, *coordinates = np.array(keyed.course).T
    return np.array([np.interp(frames, times, coordinate) for coordinate in coordinates])


def _may_meet(own: KeyedStep, other: KeyedStep, first: float, last: float) -> bool:
    """Tell whether the performers of two keyed steps may touch between two frames, going by their courses.

    Only the frames of `own` count. Before and after its own frames, `other` stands at the ends of its course.
    """
    first, last = max(first, own.start), min(last, own.end)
    if first > last:
        return False
    frames = np.arange(first, last + 1)
    a, b = _places(own, frames), _places(other, frames)
    is_level = np.abs(a[2] - b[2]) < SAME_STOREY * max(own.size, other.size)
    return bool((is_level & (np.hypot(*(a - b)[:2]) < own.girth + other.girth)).any())
