"""Decide which step of the shot is planned next, and which steps must be planned again.

Steps are taken in the order of their performers' priority, as far as their dependencies allow.
"""

from collections import Counter, defaultdict
from functools import partial

import bpy
from bpy.types import Object

from ...planners.errors import PlanError, unless_refused
from ...planners.progress import Progress
from ...shots.skills import Wait
from ...shots.steps import LONGEST_SHOT
from .. import jobs
from ..animation import timeline
from ..keying import passages, rewinding, sources
from ..scene.fingerprint import SceneFingerprint, checksum
from ..sequencing import dispatch, fitting
from ..sequencing.resuming import Resumer, ResumeReport
from ..stored import holds, keyed_steps, lookup, records
from ..stored.keyed_steps import CLOSING, KeyedStep
from ..stored.motion_records import Basis, Exits
from . import moved_parts, polishing, priorities, storage, transitions
from .dependencies import ReadyStep, StepNotReady, ready_step
from .performing import (
    PreviousStepCutShort,
    StepInserted,
    destination_of,
    finish,
    giving_way,
    perform,
    seed_of,
    style_after,
)
from .status import ShotStatus, StepStatus

MAX_TRIES = 6  # how often one step may be planned in one run (tuned)
MIN_CLOSING_WAIT = 0.3  # seconds left in the shot below which a finished character gets no closing wait (tuned)


class Scheduler:
    """One run of Plan Shot, which picks the next step, plans it, and decides what to plan again after a refusal."""

    def __init__(self, everything: bool, report: ResumeReport) -> None:
        self.fingerprint = SceneFingerprint()
        self.report = report
        self.messages = report.messages
        # These are by the uids of steps.
        self.tries = Counter[int]()
        self.refusals: dict[int, PlanError] = {}
        self.must_avoid = defaultdict[int, set[Object]](set)  # characters that a step avoids despite its priority
        self.stuck: set[int] = set()  # steps that wait for a step that has been refused
        self.postponed: dict[int, int] = {}  # steps blocked by a character that may yet leave, with `serial` as it was

        self.serial = 0  # the serial number of the step that was planned last
        self.closed: set[Object] = set()  # the performers whose time after their last step has been seen to
        self.shot_status = ShotStatus(self.fingerprint)
        # The steps that are to be planned again although nothing has changed for them.
        self.forced = {
            uid for uid, status in self.shot_status.by_uid.items() if everything or _could_start_earlier(status)
        }

    def run(self) -> jobs.Request[None]:
        """Plan steps until none is left that can be planned. Refusals are collected in `refusals`."""
        while True:
            self._rewind()
            if ready := self._next():
                yield from self._attempt(ready)
            elif self.postponed:
                self._retry_postponed()
            elif not (yield from self._close()):
                break
        for performer in self.shot_status.by_performer if not self.refusals else ():
            yield from self._look_ahead(performer)

    def _rewind(self) -> None:
        """Drop the keys of every step that is not up to date, and read the shot's status again."""
        shot_status, self.forced = ShotStatus(self.fingerprint, self.forced), set()
        ends = {}
        for performer, statuses in shot_status.by_performer.items():
            kept = [status.keyed for status in statuses if status.is_up_to_date and status.keyed]
            own = [step for step in shot_status.keyed[performer].values() if step.uid != CLOSING and not step.is_fixed]
            dropped = [step.start for step in own if step not in kept]
            if dropped or self._pending(shot_status, performer):
                ends[performer] = min([*dropped, kept[-1].end if kept else shot_status.origin(performer)])
        self.shot_status = ShotStatus(self.fingerprint) if self._cut(ends) else shot_status

    def _cut(self, ends: dict[Object, int]) -> bool:
        """Drop each performer's motions that start on its frame in `ends` or later. Tell whether there were any."""
        ends = {who: end for who, end in ends.items() if any(m.start >= end for m in rewinding.droppable(who))}
        if ends:
            with timeline.visiting(bpy.context.scene.frame_current) as snapshot:
                for performer, end in ends.items():
                    polishing.lift(performer, end)
                self.messages += rewinding.rewind(ends)
                snapshot.release(*ends)
            self.closed.clear()
        return bool(ends)

    def _pending(self, shot_status: ShotStatus, performer: Object) -> StepStatus | None:
        """Return a performer's next step to plan, unless that was refused or waits for a step that was."""
        status = shot_status.pending(performer)
        return status if status and status.uid not in (*self.refusals, *self.stuck) else None

    def _next(self) -> ReadyStep | None:
        """Return the first step, by priority, that can be planned now. Those that never can be are refused."""
        next_steps = (self._pending(self.shot_status, performer) for performer in self.shot_status.by_performer)
        pending = [status for status in next_steps if status]
        for is_patient in (True, False):
            stuck = []
            for status in (status for status in pending if status.uid not in self.refusals):
                try:
                    return ready_step(self.shot_status, status, is_patient)
                except StepNotReady as waiting:
                    stuck.append((status, waiting))
                except PlanError as refusal:
                    self.refusals[status.uid] = refusal
        if stuck and not self.refusals:
            status, cause = stuck[0]
            self.refusals[status.uid] = lookup.bad(f"It waits for {cause}, which cannot be planned before it.")
        self.stuck |= {status.uid for status, _ in stuck}
        return None

    def _attempt(self, ready: ReadyStep) -> jobs.Request[None]:
        """Plan and key one step, or else decide what must be planned again before it."""
        shot_status, status = self.shot_status, ready.status
        uid, performer, count = status.uid, status.performer, len(shot_status.by_uid)
        share = sum(other.is_up_to_date for other in shot_status.by_uid.values()) / count
        yield lambda progress: progress.begin_part(status.label, share, 1 / count)
        if (intruder := priorities.intruder(shot_status, ready)) and self._force_to_avoid(intruder, performer):
            return
        self.tries[uid] += 1
        for member in ready.team:  # a step is planned on from the plan before it, and may cut that short
            if (previous := member.last_keyed) and not shot_status.by_uid[previous.uid].is_frozen:
                polishing.lift(member.performer, previous.start)
        status.is_retried = self.tries[uid] > 1
        before = {one.performer: shot_status.start_of(one) for one in ready.team}
        is_last_try = self.tries[uid] >= MAX_TRIES
        ignorable = priorities.ignorable(shot_status, ready)
        ignored = [] if is_last_try else [other for other in ignorable if other not in self.must_avoid[uid]]
        try:
            if self.tries[uid] > MAX_TRIES:
                raise PlanError("no_route", "It and the other characters keep getting in each other's way. Add a Wait.")
            starts = yield from perform(shot_status, ready, ignored, report := ResumeReport())
        except StepInserted:
            self.tries[uid] -= 1
            self._add_to_report(report)
            return
        except PreviousStepCutShort as signal:
            self._cut(before)
            self.tries[uid] -= 1
            self.forced.add(signal.args[0])
            return
        except PlanError as refusal:
            self._handle_refusal(status, refusal, is_last_try)
            self._cut(before)  # a refused step may have left a wait behind
            return
        self._add_to_report(report)
        self._record(ready, starts, ignored)
        for member in ready.team:  # so that the others are planned round the user's keys too
            is_last = member is shot_status.by_performer[member.performer][-1]
            with unless_refused():  # `_close` tries again, and reports a refusal
                yield from self._resume_own_keys(member, is_last)

    def _handle_refusal(self, status: StepStatus, refusal: PlanError, is_last_try: bool) -> None:
        """Mark the step that is to blame for a refusal to be planned again, or else keep the refusal.

        A step is postponed if the character in its way still has steps to be planned, and so may leave.
        """
        uid, performer = status.uid, status.performer
        if self._blame(performer, refusal) or self._regrip(status, refusal):
            return
        self.refusals[uid] = refusal
        in_the_way = [] if is_last_try else priorities.in_the_way(self.shot_status, performer, refusal)
        if any(map(self.shot_status.pending, in_the_way)):
            self.postponed[uid] = self.serial

    def _record(self, ready: ReadyStep, starts: dict[Object, int], ignored: list[Object]) -> None:
        """Give a team's steps the motions that were just keyed from some frames on, and store what those rest on."""
        shot_status, status, performer = self.shot_status, ready.status, ready.status.performer
        self.closed.clear()
        self.serial = storage.next_number()
        ignored_uids = [shot_status.identifier_of(other) for other in ignored]
        claims = [keyed_steps.assign_motions(one.performer, one.uid, starts[one.performer]) for one in ready.team]
        ready.depends_on += _loading_steps(shot_status, performer, starts[performer])
        ready.depends_on += [other for own in claims for other in _opening_steps(shot_status, performer, own)]
        for member, found in zip(ready.team, claims, strict=True):
            depends_on = [other for other in (*ready.depends_on, *ready.team) if other is not member]
            aim = self._destination_checksum(member)
            basis = shot_status.basis(member, found, self.serial, depends_on, ignored=ignored_uids, aim=aim)
            keyed_steps.store_basis(member.performer, found, basis)
        self._force_watchers(performer, found)
        if (found.end - shot_status.origin(performer)) * timeline.interval() > LONGEST_SHOT:
            raise lookup.bad(f"{status.label} ends after {LONGEST_SHOT:,.0f} s, which is the limit for a shot.")

    def _add_to_report(self, report: ResumeReport) -> None:
        self.messages += report.messages
        self.report.unresolved += report.unresolved

    def _resume_own_keys(self, status: StepStatus, has_finished: bool) -> jobs.Request[None]:
        """Resume the user's later keys on a step's props, and on its performer too if that `has_finished`."""
        performer = status.performer
        props = fitting.props_of([performer])
        for obj in dict.fromkeys([performer, *props] if has_finished else props):
            resumer = Resumer(obj, seed_of(status), None, status.step.exclude, self.report, style_after(status))
            has_steps_left = any(passage.step is not None for passage in passages.pending(obj))
            yield from resumer.remainder() if has_steps_left else resumer.everything()

    def _look_ahead(self, performer: Object) -> jobs.Request[None]:
        """Report what runs into a performer's last pose after the shot, and the instanced walkers that it meets."""
        if status := self.shot_status.last_keyed(performer):
            resumer = Resumer(performer, 0, None, status.step.exclude, self.report)
            yield from resumer.look_ahead(giving_way(self.shot_status))
            resumer.meet_walkers(self.shot_status.origin(performer))

    def _force_watchers(self, performer: Object, walked: KeyedStep) -> None:
        """Mark the steps that watch a performer during a walk that has just been planned, to be planned again.

        They were planned before the walk was known, so they look at the spot that it has left.
        """
        for uid, status in self.shot_status.by_uid.items() if walked.footfalls else ():
            step, own = status.step, status.keyed
            if own and step.skill.watches_its_target and self.tries[uid] < MAX_TRIES and isinstance(step.target, str):
                watched = lookup.armature_of(bpy.context.scene.objects.get(step.target))
                if watched == performer and own.start < walked.end and walked.start < own.end:
                    self.forced.add(uid)

    def _retry_postponed(self) -> None:
        """Try the postponed steps again, if anything has been planned since."""
        for uid, serial in self.postponed.items():
            if serial < self.serial:
                del self.refusals[uid]
                self.stuck.clear()
        self.postponed.clear()

    def _blame(self, performer: Object, refusal: PlanError) -> bool:
        """Mark the step that caused a performer's refusal to be planned again. Tell whether there is such a step."""
        found = priorities.culprit(self.shot_status, performer, refusal)
        return found is not None and self._force_to_avoid(*found)

    def _force_to_avoid(self, status: StepStatus, performer: Object) -> bool:
        """Mark a step to be planned again, this time round a performer. Tell whether it had a try left."""
        if may_try := self.tries[status.uid] < MAX_TRIES:
            self.forced.add(status.uid)
            self.must_avoid[status.uid].add(performer)
        return may_try

    def _destination_checksum(self, status: StepStatus) -> int:
        """Return a checksum of the place where the prop of a Pick Up will be put."""
        place = destination_of(self.shot_status, status)
        obj = bpy.context.scene.objects.get(place) if isinstance(place, str) else None
        return checksum(self.fingerprint.checksum_of(obj) if obj else place)

    def _regrip(self, status: StepStatus, refusal: PlanError) -> bool:
        """Mark a refused Put Down's Pick Up to be planned again if its grip was chosen for another place.

        Tell whether that was so.
        """
        other = status.before if status.step.skill.leaves_a_prop and refusal.status != "bad_input" else None
        while other and not other.is_frozen:
            is_pick_up = other.step.skill.takes_a_prop
            if other.keyed and is_pick_up and other.keyed.basis.aim != self._destination_checksum(other):
                self.forced.add(other.uid)
                return True
            other = other.before
        return False

    def _close(self) -> jobs.Request[bool]:
        """See to the time after one performer's last step. Return False once that has been done for all of them.

        The performer is brought to rest. Then the user's later keys are resumed, or else a character waits until
        the others have finished, so that it does not freeze.
        """
        shot_status = self.shot_status
        steps = [step for own in shot_status.keyed.values() for step in own.values() if step.uid != CLOSING]
        with_steps = (other for other, statuses in shot_status.by_performer.items() if statuses)
        performer = next((other for other in with_steps if other not in self.closed), None)
        if performer is None or not steps:
            return False
        self.closed.add(performer)
        last = shot_status.last_keyed(performer) or shot_status.by_performer[performer][0]
        closing = shot_status.keyed[performer].get(CLOSING)
        end = max(step.end for step in steps)
        start = records.next_frame(performer) if records.motions(performer) else shot_status.origin(performer)
        has_own_keys = bool(last.keyed and sources.after(performer, start))
        is_closed = closing and closing.end == end and closing.basis.serial > max(step.basis.serial for step in steps)
        if is_closed and not has_own_keys:
            return True
        try:
            if not storage.is_object(performer) and last.keyed and start == last.keyed.end < last.keyed.done:
                yield from self._bring_to_rest(last, last.keyed)
            elif has_own_keys or storage.is_object(performer):
                self._cut({performer: start})
                yield from self._resume_own_keys(last, True)
            elif (end - start) * timeline.interval() >= MIN_CLOSING_WAIT:
                yield from _key_closing_wait(last, start, end)
            elif closing and closing.start >= start:
                self._cut({performer: start})
            yield from self._resume_own_keys(last, False)
        except PlanError as refusal:
            if not self._blame(performer, refusal):
                text = f"It cannot stand there until the shot ends. {refusal}"
                self.refusals.setdefault(last.uid, PlanError(refusal.status, text, refusal.where))
        return True

    def _bring_to_rest(self, status: StepStatus, own: KeyedStep) -> jobs.Request[None]:
        """Give an ending to a last step that was cut short for a step that no longer follows it."""
        if status.is_frozen:
            yield from finish(status, own)
            self.closed.clear()
        else:
            self.forced.add(status.uid)


def _loading_steps(shot_status: ShotStatus, performer: Object, start: int) -> list[StepStatus]:
    """Return the steps in which other characters put riders on a prop that a character picks up from a frame on."""
    riders = [hold for hold in holds.of(performer) if hold.is_rider and hold.grasp >= start]
    earlier = [other for own in riders for other in holds.by_others(performer, own.prop) if other.release <= own.grasp]
    statuses = ((hold, status) for hold in earlier for status in shot_status.by_performer.get(hold.character, ()))
    return [status for hold, status in statuses if status.keyed and status.keyed.lets_go(hold.token)]


def _opening_steps(shot_status: ShotStatus, performer: Object, own: KeyedStep) -> list[StepStatus]:
    """Return the planned steps in which other characters open or shut something on the way of a step."""
    others = (one for one in shot_status.by_uid.values() if one.performer != performer and one.is_up_to_date)
    return [one for one in others if one.keyed and moved_parts.matters_to(own, one.performer, one.keyed)]


def _key_closing_wait(last: StepStatus, start: int, end: int) -> jobs.Request[None]:
    """Key the closing wait of a character that finishes before the shot does."""
    performer = last.performer
    yield partial(_announce, performer.name)
    like = Wait(style=style_after(last), seed=seed_of(last), exclude=last.step.exclude)
    yield from dispatch.key_wait(performer, False, records.LINGERING, range(start, end), like)
    basis = Basis(
        storage.next_number(), options=0, subjects=[], nearby={}, previous=0, after=[], ignored=[], exits=Exits(end)
    )
    keyed_steps.store_basis(performer, keyed_steps.assign_motions(performer, CLOSING, start), basis)


def _announce(name: str, progress: Progress) -> None:
    progress.begin_part(f"{name}, until the end", 1, 0)


def _could_start_earlier(status: StepStatus) -> bool:
    """Tell whether a step that was keyed by its own button starts from a stop that Plan Shot could avoid."""
    before, step = status.before, status.step
    if not (status.keyed and status.keyed.basis.by_hand and before and before.keyed and step.frame is None):
        return False
    if status.is_frozen:
        return False
    return transitions.entrances_of(before.step, before.keyed, step)[0].frame < status.keyed.start
