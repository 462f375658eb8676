"""Carry out one step, with what it implies: waiting for its cue, and taking over from the step before."""

from dataclasses import replace
from typing import Any

from ...planners.errors import FINAL, PlanError
from ...shots.options import LONGEST_WAIT
from ...shots.skills import Wait, WalkTo
from ...shots.steps import Step, StoredPlace
from ...shots.traits import Skill, TakeOver
from .. import jobs
from ..animation import curves, timeline
from ..keying import passages, sources
from ..results import Take
from ..scene import skins
from ..sequencing import dispatch, skill_call
from ..sequencing.resuming import Resumer, ResumeReport
from ..stored import holds, keyed_steps, lookup, records
from ..stored.keyed_steps import KeyedStep
from . import flow, own_steps, storage
from .cues import Cue
from .flow import Entrance
from .status import ShotStatus, StepStatus

SEEDS_APART = 10_007  # so that the shot's seed 1 does not repeat what steps with the seed 1 do
LATE = "{} starts on frame {}, since your keys before it now end there."


class TailLost(Exception):
    """The step before was cut short for another successor, and must be planned again."""


class ListGrown(Exception):
    """The user's own keys play before the step, and have become a step of their own."""


def seed_of(line: StepStatus) -> int:
    return line.entry.step.seed + SEEDS_APART * int(storage.shot().seed)


def aim_of(board: ShotStatus, line: StepStatus) -> StoredPlace | None:
    """Where the prop of a Pick Up will be put."""
    own, in_hand = line.entry.step, 0
    if not own.skill.takes_a_prop or own.destination:
        return own.destination
    for step in (later.entry.step for later in board.lines[line.entry.performer][line.entry.number :]):
        if step.skill.leaves_a_prop and (step.hand == own.hand != "auto" or not in_hand):
            if {step.hand, own.hand} != {"L", "R"}:
                return step.target
        else:
            in_hand += step.skill.takes_a_prop - step.skill.leaves_a_prop
    return None


def perform(board: ShotStatus, cue: Cue, ignored: list[Any], outcome: ResumeReport) -> jobs.Request[dict[Any, int]]:
    """Return the frame from which each character was keyed, and add to an outcome. A refusal may leave a wait."""
    line, step = cue.line, cue.line.entry.step
    exclude = [*step.exclude, *(part for other in ignored for part in skins.attachments(other))]
    ways = _entrances(board, cue)
    if len(cue.team) == 1 and ways:
        outcome.messages += passages.make_room(line.entry.performer, ways[0].frame)
        take, start = yield from _cut_in(board, line, ways, exclude)
        if take:
            outcome.messages += take.messages
            return {line.entry.performer: start}
    starts, ends, messages = {}, {}, outcome.messages
    for member in cue.team:
        performer, before = member.entry.performer, member.last_keyed
        starts[performer] = ends[performer] = before.end if before else _first_frame(board, member)
        if before and before.end < before.done:
            if not board.by_uid[before.uid].is_frozen:
                raise TailLost(before.uid)
            ends[performer] = (yield from finish(member, before)).frame_end
    if step.skill.plays_own_keys:
        performer, passage = line.entry.performer, own_steps.passage_of(line.entry.performer, line.entry.uid)
        assert passage is not None
        resumer = Resumer(performer, seed_of(line), None, exclude, outcome)
        yield from resumer.passage(passage, ends[performer], step.frame)
        return starts
    for member in (member for member in cue.team if member.last_keyed and member.entry.step.frame is not None):
        yield from _play_own_keys(member, ends[member.entry.performer], exclude, outcome)
    frames = [member.entry.step.frame for member in cue.team]
    start = int(max(*ends.values(), cue.earliest, *(frame for frame in frames if frame is not None)))
    for member in cue.team:
        performer, least = member.entry.performer, step.skill.awaits_a_step
        messages += yield from _wait(member, ends[performer], max(start, ends[performer] + least), exclude, least)
    if not step.skill.awaits_a_step:
        messages += (yield from _request(board, line, Entrance(start), exclude)).messages
    return starts


def _play_own_keys(line: StepStatus, end: int, exclude: list[Any], outcome: ResumeReport) -> jobs.Request[None]:
    """Let what the user has keyed before a step's Start play, in place of a wait. Raises `ListGrown` if it does."""
    performer, frame = line.entry.performer, line.entry.step.frame
    assert frame is not None and line.last_keyed
    if frame < end and line.last_keyed.motions[-1].kind == records.OWN_KEYS:
        outcome.messages.append(LATE.format(line.entry.label, end))
    elif frame > end and (found := sources.after(performer, end)) and found[0].moves(end - found[1], frame - found[1]):
        yield from Resumer(performer, seed_of(line), None, exclude, outcome).rest()
        passages.unlink_from_nla(performer)
        if passages.protect_until(performer, frame):
            own_steps.refresh(performer)
            raise ListGrown


def finish(line: StepStatus, before: KeyedStep) -> jobs.Request[Take]:
    """Bring a step to rest that is locked, and was cut short for a step that no longer follows it."""
    exits, last = before.basis.exits, before.motions[-1]
    ending: Skill = Wait(seconds=2 * flow.LEAVING)
    if exits.goal and exits.early is not None and before.end < exits.early:
        ending = WalkTo(target=exits.goal, speed=last.speed, travel=last.travel or "auto")
    ending = replace(ending, frame=before.end, seed=seed_of(line), exclude=line.entry.step.exclude)
    return (yield from dispatch.key(line.entry.performer, ending))


def _first_frame(board: ShotStatus, line: StepStatus) -> int:
    """A character that has no animation of its own waits from the start of the scene."""
    performer, frame, origin = line.entry.performer, line.entry.step.frame, board.origin(line.entry.performer)
    if frame is not None and (frame < origin or (curves.moves_bones(performer) and not keyed_steps.loose(performer))):
        return frame
    return origin


def _entrances(board: ShotStatus, cue: Cue) -> list[Entrance]:
    """Those before the step before has ended."""
    before, step = cue.line.last_keyed, cue.line.entry.step
    if before is None or step.skill.takes_over is TakeOver.NEVER:
        return []
    if (own := before.motions[-1]).kind == records.OWN_KEYS and step.frame is not None:
        passage = own_steps.passage_of(cue.line.entry.performer, before.uid)
        assert passage and passage.first is not None and passage.last is not None
        # Only a Start that the user has set inside their keys cuts those short.
        if step.frame >= passage.last or (passage.is_edited and step.frame <= passage.first + own.shift):
            return []
    if step.frame is None:
        ways = flow.entrances(board.by_uid[before.uid].entry.step, before, step)
    elif step.frame <= before.start:
        raise lookup.bad(
            f"It is to start on frame {step.frame}, but the step before only starts on frame {before.start}."
        )
    else:
        ways = [Entrance(step.frame)]
    if board.by_uid[before.uid].is_frozen:
        if step.frame is not None and step.frame < before.end:
            raise lookup.bad(f"It is to start on frame {step.frame}, but the keys are locked until frame {before.end}.")
        ways = [way for way in ways if way.frame == before.end]
    return [way for way in ways if cue.earliest <= way.frame < before.done]


def _cut_in(
    board: ShotStatus, line: StepStatus, ways: list[Entrance], exclude: list[Any]
) -> jobs.Request[tuple[Take | None, int]]:
    assert line.last_keyed
    for way in ways:
        if way.frame > line.last_keyed.end:
            raise TailLost(line.last_keyed.uid)
        try:
            take = yield from _request(board, line, way, exclude)
        except PlanError as refusal:
            if refusal.status in FINAL or line.entry.step.frame is not None:
                raise
        else:
            return take, way.frame
    return None, 0


def _wait(line: StepStatus, first: int, last: int, exclude: list[Any], is_step: bool) -> jobs.Request[list[str]]:
    """Key a wait that is a step itself, or one that only leads up to a step."""
    if (last - first) * timeline.interval() > LONGEST_WAIT:
        raise lookup.bad(f"It would wait until frame {last}, and the limit for a wait is {LONGEST_WAIT:.0f} s.")
    if last <= first:
        return []
    kind, performer = Wait.kind if is_step else records.LINGERING, line.entry.performer
    is_object, frames = storage.is_object(performer), range(first, last)
    return list(
        (
            yield from dispatch.key_wait(performer, is_object, kind, frames, Wait(seed=seed_of(line), exclude=exclude))
        ).messages
    )


def _request(board: ShotStatus, line: StepStatus, way: Entrance, exclude: list[Any]) -> jobs.Request[Take]:
    """A grip is chosen for the place where the prop will go. If none suits, the Put Down is left to say why."""
    step = line.entry.step
    if (aim := aim_of(board, line)) and not step.destination:
        try:
            return (yield from _skill(board, line, replace(step, destination=aim), way, exclude))
        except PlanError as refusal:
            if refusal.status == "start_blocked":
                raise
    return (yield from _skill(board, line, step, way, exclude))


def _skill(board: ShotStatus, line: StepStatus, step: Step, way: Entrance, exclude: list[Any]) -> jobs.Request[Take]:
    """Key a step. The last of a list waits first, if something that is no part of the shot would hit its last pose."""
    performer = line.entry.performer
    options = replace(step.request(), frame=way.frame, seed=seed_of(line), exclude=exclude, passing=way.passing)
    is_object = storage.is_object(performer)
    if line is not board.lines[performer][-1]:
        return (yield from dispatch.key(performer, options, is_object))
    team = [performer, *map(lookup.character, step.partners)]
    take, _ = yield from skill_call.SkillCall(team, options, is_object, giving_way(board)).keeping_clear()
    return take


def giving_way(board: ShotStatus) -> tuple[Any, ...]:
    """Return the parts of all that the shot may yet plan anew, and so keeps apart by its own means."""
    free = [obj for obj, lines in board.lines.items() if lines and not lines[-1].is_frozen]
    held = [part for obj in free for hold in holds.of(obj) for part in holds.parts(hold.prop)]
    return *held, *(part for obj in free for part in (*holds.parts(obj), *skins.attachments(obj)))
