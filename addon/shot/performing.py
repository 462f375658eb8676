"""Carry out one step, with what it implies: waiting for its cue, and taking over from the step before."""

from dataclasses import replace
from typing import Any

from ...planners.errors import FINAL, PlanError
from ...shots.steps import KINDS, LONGEST_WAIT, Place, Step
from .. import holds, idling, jobs, lookup, moving, skins, takes, timeline
from ..orders import Order
from ..results import Take
from . import flow, keyed, storage
from .cues import Cue
from .flow import Entrance
from .keyed import Keyed
from .status import Board, Line

SEEDS_APART = 10_007  # so that the shot's seed 1 does not repeat what steps with the seed 1 do


class TailLost(Exception):
    """The step before was cut short for another successor, and must be planned again."""


def seed_of(line: Line) -> int:
    return line.entry.step.seed + SEEDS_APART * int(storage.shot().seed)


def aim_of(board: Board, line: Line) -> Place | None:
    """Where the prop of a Pick Up will be put."""
    own, in_hand = line.entry.step, 0
    if own.kind != "pick_up" or own.destination:
        return own.destination
    for step in (later.entry.step for later in board.lines[line.entry.performer][line.entry.number :]):
        if step.kind == "put_down" and (step.hand == own.hand != "auto" or not in_hand):
            if {step.hand, own.hand} != {"L", "R"}:
                return step.target
        else:
            in_hand += (step.kind == "pick_up") - (step.kind == "put_down")
    return None


def perform(board: Board, cue: Cue, ignored: list[Any]) -> jobs.Request[tuple[dict[Any, int], list[str]]]:
    """Gives the frame from which each character was keyed, and messages. A refusal may leave a wait behind."""
    line, step = cue.line, cue.line.entry.step
    exclude = [*step.exclude, *(part for other in ignored for part in skins.attachments(other))]
    ways = _entrances(board, cue)
    if len(cue.team) == 1 and ways:
        take, start = yield from _cut_in(board, line, ways, exclude)
        if take:
            return {line.entry.performer: start}, list(take.messages)
    starts, ends, messages = {}, {}, []
    for member in cue.team:
        performer, before = member.entry.performer, member.last_keyed
        starts[performer] = ends[performer] = before.end if before else _first_frame(board, member)
        if before and before.end < before.done:
            if not board.by_uid[before.uid].is_frozen:
                raise TailLost(before.uid)
            ends[performer] = (yield from finish(member, before)).frame_end
    frames = [member.entry.step.frame for member in cue.team]
    start = int(max(*ends.values(), cue.earliest, *(frame for frame in frames if frame is not None)))
    for member in cue.team:
        performer, least = member.entry.performer, step.kind == "wait_for"
        messages += yield from _wait(member, ends[performer], max(start, ends[performer] + least), exclude)
    if step.kind != "wait_for":
        messages += (yield from _request(board, line, Entrance(start), exclude)).messages
    return starts, messages


def finish(line: Line, before: Keyed) -> jobs.Request[Take]:
    """Bring a step to rest that is locked, and was cut short for a step that no longer follows it."""
    skills, shared = jobs.skills(), {"frame": before.end, "seed": seed_of(line), "exclude": line.entry.step.exclude}
    goal, last = before.basis.exits.get("goal"), before.motions[-1]
    if goal and before.end < before.basis.exits["early"]:
        return (
            yield from skills.walk(line.entry.performer, goal, speed=last["speed"], travel=last["travel"], **shared)
        )
    return (yield from skills.wait(line.entry.performer, seconds=2 * flow.LEAVING, **shared))


def _first_frame(board: Board, line: Line) -> int:
    """A character that has no animation of its own waits from the start of the scene."""
    performer, frame, origin = line.entry.performer, line.entry.step.frame, board.origin(line.entry.performer)
    if frame is not None and (frame < origin or (takes.moves_bones(performer) and not keyed.loose(performer))):
        return frame
    return origin


def _entrances(board: Board, cue: Cue) -> list[Entrance]:
    """Those before the step before has ended."""
    before, step = cue.line.last_keyed, cue.line.entry.step
    if before is None or step.kind == "wait_for":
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
    board: Board, line: Line, ways: list[Entrance], exclude: list[Any]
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


def _wait(line: Line, first: int, last: int, exclude: list[Any]) -> jobs.Request[list[str]]:
    messages: list[str] = []
    if (last - first) * timeline.interval() > LONGEST_WAIT:
        raise lookup.bad(f"It would wait until frame {last}, and the limit for a wait is {LONGEST_WAIT:.0f} s.")
    if last > first and storage.is_object(line.entry.performer):
        messages += (yield from moving.stay(line.entry.performer, first, last, exclude)).messages
    elif last > first:
        order = Order.of("wait", line.entry.performer, first, seed_of(line), "auto", None, exclude)
        messages += (yield from idling.stand(order, last - first)).messages
    return messages


def _request(board: Board, line: Line, way: Entrance, exclude: list[Any]) -> jobs.Request[Take]:
    """A grip is chosen for the place where the prop will go. If none suits, the Put Down is left to say why."""
    step = line.entry.step
    if (aim := aim_of(board, line)) and not step.destination:
        try:
            return (yield from _skill(line, replace(step, destination=aim), way, exclude))
        except PlanError as refusal:
            if refusal.status in ("cancelled", "start_blocked"):
                raise
    return (yield from _skill(line, step, way, exclude))


def _skill(line: Line, step: Step, way: Entrance, exclude: list[Any]) -> jobs.Request[Take]:
    more = {"passing": way.passing} if way.passing else {}
    return request_of(line.entry.performer, step, frame=way.frame, seed=seed_of(line), exclude=exclude, **more)


def request_of(performer: Any, step: Step, **overrides: Any) -> jobs.Request[Take]:
    """That of the API's function of the same name."""
    kind, skill = KINDS[step.kind], getattr(jobs.skills(), step.kind)
    if step.kind == "wait" and storage.is_object(performer):
        first = overrides.get("frame", holds.next_free_frame(performer) if step.frame is None else step.frame)
        return (
            yield from moving.stay(
                performer, first, first + max(round(step.seconds / timeline.interval()), 1), step.exclude
            )
        )
    needs = [getattr(step, name) for name in kind.needs if name != "partners"]
    options = {name: getattr(step, name) for name in (*kind.takes, "frame", "seed", "exclude")} | overrides
    return (yield from skill([performer, *step.partners] if step.partners else performer, *needs, **options))
