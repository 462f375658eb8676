"""Plan Shot: plan each step that does not hold, in the order of the characters' priority."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import bpy

from ...planners.errors import PlanError, unless_refused
from ...shots.skills import Wait
from ...shots.steps import LONGEST_SHOT, MOST_SEED
from .. import jobs
from ..animation import timeline
from ..keying import passages, rewinding, sources, takes
from ..keying.backup import kept_on_failure
from ..results import Shot
from ..scene.fingerprint import SceneFingerprint, checksum
from ..sequencing import dispatch, fitting
from ..sequencing.resuming import Resumer, ResumeReport
from ..stored import holds, keyed_steps, lookup, records
from ..stored.keyed_steps import CLOSING, KeyedStep
from ..stored.motion_records import Basis, Exits
from . import editing, flow, markers, own_steps, storage, traffic
from .cues import Cue, Waiting, cue_of
from .performing import ListGrown, TailLost, aim_of, finish, giving_way, perform, seed_of
from .status import ShotStatus, StepStatus

MOST_TRIES = 6  # of one step in one run
SHORTEST_CLOSE = 0.3  # seconds left in the shot, below which one who has finished just stands


def plan_shot(everything: bool = False, seed: Any = None) -> jobs.Request[Shot]:
    cast = storage.cast()
    if not any(cast.values()) and not any(map(keyed_steps.of, cast)):
        raise lookup.bad("The shot has no steps. Add some to a character's list first.")
    editing.complete_teams()
    performers = list(storage.cast())
    for performer in performers:
        (lookup.require_keyable if storage.is_object(performer) else lookup.require_posable)(performer)
        takes.require_replaceable(performer)
    if seed is not None:
        storage.shot().seed = lookup.whole(seed, "seed", 0, MOST_SEED)
    try:
        with kept_on_failure(performers) as restore:
            director = _Director(everything, (yield from _take_in_own_keys(performers)))
            had_keys = {uid for uid, line in director.board.by_uid.items() if line.keyed}
            yield from director.run()
            lost = [line for uid, line in director.board.by_uid.items() if uid in had_keys and not line.holds]
            if director.refusals and lost:
                restore()
    finally:
        for performer in performers:
            own_steps.refresh(performer)
    board = ShotStatus()
    for uid, line in board.by_uid.items():
        line.entry.item.refusal = ""
        if uid in director.refusals:
            board.note_refusal(line, director.refusals[uid])
    markers.refresh()
    for uid, refusal in director.refusals.items():
        with fitting.naming_characters():
            raise PlanError(refusal.status, f"{director.board.by_uid[uid].entry.label}: {refusal}", refusal.where)
    planned = tuple(
        (line.entry.performer.name, line.entry.number) for uid, line in board.by_uid.items() if director.tries[uid]
    )
    messages, unresolved = tuple(dict.fromkeys(director.messages)), tuple(dict.fromkeys(director.outcome.unresolved))
    return replace(board.summary(), planned=planned, messages=messages, unresolved=unresolved)


def _take_in_own_keys(performers: list[Any]) -> jobs.Request[ResumeReport]:
    """Make steps of what the user has keyed after or between the planned ones, and give up those they have removed."""
    rewinding.adopt_displacements([*performers, *holds.handled()])
    yield from fitting.gather(performers, None, (), outcome := ResumeReport())
    for performer in performers:
        outcome.messages += own_steps.release_removed(performer)
        outcome.messages += own_steps.refresh(performer)
    return outcome


class _Director:
    def __init__(self, everything: bool, outcome: ResumeReport) -> None:
        self.survey, self.tries, self.outcome, self.messages = (
            SceneFingerprint(),
            Counter[int](),
            outcome,
            outcome.messages,
        )
        self.refusals: dict[int, PlanError] = {}
        self.heeded = defaultdict[int, set[Any]](set)  # by uid: those below it that a step must avoid all the same
        self.stuck: set[int] = set()  # those that wait for one that has failed
        self.postponed: dict[int, int] = {}  # those refused for somebody who may yet go away, each with `serial` then
        self.serial = 0  # of the step that was planned last
        self.closed: set[Any] = set()
        self.board = ShotStatus(self.survey)
        lines = self.board.by_uid
        self.forced = {uid for uid, line in lines.items() if everything or _could_flow(line)}

    def run(self) -> jobs.Request[None]:
        while True:
            self._rewind()
            if cue := self._next():
                yield from self._attempt(cue)
            elif self.postponed:
                self._resume()
            elif not (yield from self._close()):
                break
        for performer in self.board.lines if not self.refusals else ():
            yield from self._look_ahead(performer)

    def _rewind(self) -> None:
        """Drop the keys of all that does not hold."""
        board, self.forced = ShotStatus(self.survey, self.forced), set()
        ends = {}
        for performer, lines in board.lines.items():
            kept = [line.keyed for line in lines if line.holds and line.keyed]
            own = [step for step in board.keyed[performer].values() if step.uid != CLOSING and not step.is_pushed]
            dropped = [step.start for step in own if step not in kept]
            if dropped or self._pending(board, performer):
                ends[performer] = min([*dropped, kept[-1].end if kept else board.origin(performer)])
        self.board = ShotStatus(self.survey) if self._cut(ends) else board

    def _cut(self, ends: dict[Any, int]) -> bool:
        """Drop the motions that start on some frames or later. Says whether there were any."""
        ends = {who: end for who, end in ends.items() if any(m.start >= end for m in rewinding.droppable(who))}
        if ends:
            with timeline.visiting(bpy.context.scene.frame_current) as snapshot:
                self.messages += rewinding.rewind(ends)
                snapshot.release(*ends)
            self.closed.clear()
        return bool(ends)

    def _pending(self, board: ShotStatus, performer: Any) -> StepStatus | None:
        """The next step to plan, unless it has failed or waits for one that has."""
        line = board.pending(performer)
        return line if line and line.entry.uid not in (*self.refusals, *self.stuck) else None

    def _next(self) -> Cue | None:
        """The first step, by priority, that has all it needs. Those that never can have failed."""
        pending = [line for performer in self.board.lines if (line := self._pending(self.board, performer))]
        for is_patient in (True, False):
            stuck = []
            for line in (line for line in pending if line.entry.uid not in self.refusals):
                try:
                    return cue_of(self.board, line, is_patient)
                except Waiting as waiting:
                    stuck.append((line, waiting))
                except PlanError as refusal:
                    self.refusals[line.entry.uid] = refusal
        if stuck and not self.refusals:
            line, cause = stuck[0]
            self.refusals[line.entry.uid] = lookup.bad(f"It waits for {cause}, which cannot be planned before it.")
        self.stuck |= {line.entry.uid for line, _ in stuck}
        return None

    def _attempt(self, cue: Cue) -> jobs.Request[None]:
        board, line = self.board, cue.line
        uid, performer, count = line.entry.uid, line.entry.performer, len(board.by_uid)
        share = sum(other.holds for other in board.by_uid.values()) / count
        yield lambda progress: progress.begin_part(line.entry.label, share, 1 / count)
        if (trampler := traffic.trampler(board, cue)) and self._make_heed(trampler, performer):
            return
        self.tries[uid] += 1
        before = {one.entry.performer: board.start_of(one) for one in cue.team}
        is_last_try = self.tries[uid] >= MOST_TRIES
        ignored = [other for other in traffic.below(board, cue) if other not in self.heeded[uid] and not is_last_try]
        try:
            if self.tries[uid] > MOST_TRIES:
                raise PlanError("no_route", "It and the other characters keep getting in each other's way. Add a Wait.")
            starts = yield from perform(board, cue, ignored, outcome := ResumeReport())
        except ListGrown:
            self.tries[uid] -= 1
            self._tell(outcome)
            return
        except TailLost as lost:
            self._cut(before)
            self.tries[uid] -= 1
            self.forced.add(lost.args[0])
            return
        except PlanError as refusal:
            if not (self._blame(performer, refusal) or self._regrip(line, refusal)):
                self.refusals[uid] = refusal
                if not is_last_try and any(map(board.pending, traffic.in_the_way(board, performer, refusal))):
                    self.postponed[uid] = self.serial
            self._cut(before)  # any wait that it has left behind
            return
        self._tell(outcome)
        self.closed.clear()
        self.serial, marks = storage.next_number(), [board.mark(other) for other in ignored]
        claims = [
            keyed_steps.claim(one.entry.performer, one.entry.uid, starts[one.entry.performer]) for one in cue.team
        ]
        cue.rests_on += _loaders(board, performer, starts[performer])
        for member, found in zip(cue.team, claims, strict=True):
            rests_on = [other for other in (*cue.rests_on, *cue.team) if other is not member]
            basis = board.basis(member, found, self.serial, rests_on, ignored=marks, aim=self._aim(member))
            keyed_steps.found_on(member.entry.performer, found, basis)
        self._look_again(performer, found)
        if (found.end - board.origin(performer)) * timeline.interval() > LONGEST_SHOT:
            raise lookup.bad(f"{line.entry.label} ends after {LONGEST_SHOT:,.0f} s, which is the limit for a shot.")
        for member in cue.team:  # so that the others are planned round the user's keys too
            with unless_refused():  # it is tried again when the shot closes
                yield from self._resume_own_keys(member, member is board.lines[member.entry.performer][-1])

    def _tell(self, outcome: ResumeReport) -> None:
        self.messages += outcome.messages
        self.outcome.unresolved += outcome.unresolved

    def _resume_own_keys(self, line: StepStatus, has_finished: bool) -> jobs.Request[None]:
        """Let the user's later keys play on what a step's character has put down, and on itself if it has finished."""
        performer = line.entry.performer
        for obj in dict.fromkeys([*[performer] * has_finished, *fitting.props_of([performer])]):
            resumer = Resumer(obj, seed_of(line), None, line.entry.step.exclude, self.outcome)
            has_steps_left = any(passage.step is not None for passage in passages.pending(obj))
            yield from resumer.rest() if has_steps_left else resumer.everything()

    def _look_ahead(self, performer: Any) -> jobs.Request[None]:
        """List what runs into a last pose after the shot has ended, and the instanced walkers that are met."""
        if line := self.board.last_keyed(performer):
            resumer = Resumer(performer, 0, None, line.entry.step.exclude, self.outcome)
            yield from resumer.look_ahead(giving_way(self.board))
            resumer.meet_walkers(self.board.origin(performer))

    def _look_again(self, performer: Any, walked: KeyedStep) -> None:
        """Whoever was planned to watch a character before this walk of it was known has watched an empty spot."""
        for uid, line in self.board.by_uid.items() if walked.footfalls else ():
            step, own = line.entry.step, line.keyed
            if own and step.skill.watches_its_target and self.tries[uid] < MOST_TRIES and isinstance(step.target, str):
                watched = lookup.armature_of(bpy.context.scene.objects.get(step.target))
                if watched == performer and own.start < walked.end and walked.start < own.end:
                    self.forced.add(uid)

    def _resume(self) -> None:
        """Try the postponed steps again, if anything has been planned since."""
        for uid, serial in self.postponed.items():
            if serial < self.serial:
                del self.refusals[uid]
                self.stuck.clear()
        self.postponed.clear()

    def _blame(self, performer: Any, refusal: PlanError) -> bool:
        found = traffic.culprit(self.board, performer, refusal)
        return found is not None and self._make_heed(*found)

    def _make_heed(self, line: StepStatus, performer: Any) -> bool:
        if may_try := self.tries[line.entry.uid] < MOST_TRIES:
            self.forced.add(line.entry.uid)
            self.heeded[line.entry.uid].add(performer)
        return may_try

    def _aim(self, line: StepStatus) -> int:
        place = aim_of(self.board, line)
        obj = bpy.context.scene.objects.get(place) if isinstance(place, str) else None
        return checksum(self.survey.stamp(obj) if obj else place)

    def _regrip(self, line: StepStatus, refusal: PlanError) -> bool:
        """A Put Down may have failed because its prop was picked up for another place."""
        other = line.before if line.entry.step.skill.leaves_a_prop and refusal.status != "bad_input" else None
        while other and not other.is_frozen:
            if other.keyed and other.entry.step.skill.takes_a_prop and other.keyed.basis.aim != self._aim(other):
                self.forced.add(other.entry.uid)
                return True
            other = other.before
        return False

    def _close(self) -> jobs.Request[bool]:
        """Bring one character to rest, and keep it alive until the others end. False if all have been."""
        board = self.board
        steps = [step for own in board.keyed.values() for step in own.values() if step.uid != CLOSING]
        performer = next((other for other, lines in board.lines.items() if lines and other not in self.closed), None)
        if performer is None or not steps:
            return False
        self.closed.add(performer)
        last, closing = board.last_keyed(performer) or board.lines[performer][0], board.keyed[performer].get(CLOSING)
        end = max(step.end for step in steps)
        start = records.next_frame(performer) if records.motions(performer) else board.origin(performer)
        has_own_keys = bool(last.keyed and sources.after(performer, start))
        if (
            not has_own_keys
            and closing
            and closing.end == end
            and closing.basis.serial > max(step.basis.serial for step in steps)
        ):
            return True
        try:
            if not storage.is_object(performer) and last.keyed and start == last.keyed.end < last.keyed.done:
                yield from self._bring_to_rest(last, last.keyed)
            elif has_own_keys or storage.is_object(performer):
                self._cut({performer: start})
                yield from self._resume_own_keys(last, True)
            elif (end - start) * timeline.interval() >= SHORTEST_CLOSE:
                yield from _linger(last, start, end)
            elif closing and closing.start >= start:
                self._cut({performer: start})
            yield from self._resume_own_keys(last, False)
        except PlanError as refusal:
            if not self._blame(performer, refusal):
                text = f"It cannot stand there until the shot ends. {refusal}"
                self.refusals.setdefault(last.entry.uid, PlanError(refusal.status, text, refusal.where))
        return True

    def _bring_to_rest(self, line: StepStatus, own: KeyedStep) -> jobs.Request[None]:
        """For a last step that was cut short for one that no longer follows it."""
        if line.is_frozen:
            yield from finish(line, own)
            self.closed.clear()
        else:
            self.forced.add(line.entry.uid)


def _loaders(board: ShotStatus, performer: Any, start: int) -> list[StepStatus]:
    """Return the steps in which others have put something on a prop that a character takes from a frame on."""
    riders = [hold for hold in holds.of(performer) if hold.is_rider and hold.grasp >= start]
    earlier = [other for own in riders for other in holds.by_others(performer, own.prop) if other.release <= own.grasp]
    lines = ((hold, line) for hold in earlier for line in board.lines.get(hold.character, ()))
    return [line for hold, line in lines if line.keyed and line.keyed.events.get("release") == hold.release]


def _linger(last: StepStatus, start: int, end: int) -> jobs.Request[None]:
    performer = last.entry.performer
    yield partial(_announce, performer.name)
    like = Wait(seed=seed_of(last), exclude=last.entry.step.exclude)
    yield from dispatch.key_wait(performer, False, records.LINGERING, range(start, end), like)
    basis = Basis(storage.next_number(), 0, [], {}, 0, [], [], Exits(end))
    keyed_steps.found_on(performer, keyed_steps.claim(performer, CLOSING, start), basis)


def _announce(name: str, progress: Any) -> None:
    progress.begin_part(f"{name}, until the end", 1, 0)


def _could_flow(line: StepStatus) -> bool:
    """Whether a single button has left a dead stop before a step."""
    before, step = line.before, line.entry.step
    if not (line.keyed and line.keyed.basis.by_hand and before and before.keyed and step.frame is None):
        return False
    return not line.is_frozen and flow.entrances(before.entry.step, before.keyed, step)[0].frame < line.keyed.start
