"""What a step needs of the other characters before it can be planned."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..animation import timeline
from ..stored import holds, lookup
from . import editing
from .status import ShotStatus, StepStatus

GLANCING = 2.0  # seconds that turning to look may take


class Waiting(Exception):
    """Another step, which the message names, must be planned first."""


@dataclass
class Cue:
    line: StepStatus
    team: list[StepStatus]  # it, and those that are planned together with it
    rests_on: list[StepStatus] = field(default_factory=list)
    earliest: float = -math.inf  # the frame before which it must not begin, or for a Wait For end


def cue_of(board: ShotStatus, line: StepStatus, is_patient: bool) -> Cue:
    """If it `is_patient`, one who looks at a character waits until it is known what there is to see."""
    step, cue = line.entry.step, Cue(line, [line])
    if fault := board.fault(line):
        raise fault
    if step.skill.awaits_a_step:
        if not (other := board.awaited(line)).holds:
            raise Waiting(other.entry.label)
        cue.earliest = board.over(other)
        return cue
    before = line.before
    while before and not before.keyed:  # it has passed these without waiting
        cue.earliest, before = max(cue.earliest, board.over(board.awaited(before))), before.before
    if step.skill.leads_a_team or step.skill.joins_a_team:
        _gather(board, cue)
    if step.prop:
        _await_prop(board, cue, lookup.scene_object(step.prop, "prop"))
    if step.skill.watches_its_target and isinstance(step.target, str):
        _await_sight(board, cue, lookup.armature_of(lookup.scene_object(step.target, "target")), is_patient)
    return cue


def _gather(board: ShotStatus, cue: Cue) -> None:
    cast = {performer: [line.entry for line in lines] for performer, lines in board.lines.items()}
    team = [board.by_uid[entry.uid] for entry in editing.team_of(cue.line.entry, cast)]
    if not team:
        raise lookup.bad(f"'{cue.line.entry.step.character}' has no Carry Together that this step could help with.")
    if team[0] is not cue.line:
        raise Waiting(team[0].entry.label)
    for member in team[1:]:
        if (pending := board.pending(member.entry.performer)) is not member:
            raise Waiting((pending or member).entry.label)
    cue.team = team


def _await_prop(board: ShotStatus, cue: Cue, prop: Any) -> None:
    team = [member.entry.performer for member in cue.team]
    for hold in holds.by_others(team[0], prop):
        if hold.character in board.lines:
            if math.isinf(hold.release) and hold.character not in team and (pending := board.pending(hold.character)):
                raise Waiting(pending.entry.label)
            for other in board.lines[hold.character]:
                if other.keyed and other.keyed.events.get("release") == hold.release:
                    cue.rests_on.append(other)
                    cue.earliest = max(cue.earliest, hold.release)


def _await_sight(board: ShotStatus, cue: Cue, watched: Any, is_patient: bool) -> None:
    line = cue.line
    if watched in board.lines and watched != line.entry.performer:
        start = board.over(line.before) if line.before else board.origin(line.entry.performer)
        start = max(start, line.entry.step.frame or start)
        end = start + (GLANCING + line.entry.step.seconds) / timeline.interval()
        seen = [other for other in board.lines[watched] if other.keyed and other.keyed.start < end]
        if is_patient and (pending := board.pending(watched)) and not any(board.over(other) >= end for other in seen):
            raise Waiting(pending.entry.label)
        cue.rests_on += seen[-1:]
