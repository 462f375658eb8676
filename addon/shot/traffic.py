"""Who keeps out of whose way.

A character is planned as if those below it in priority were not there, and they then avoid it. Where one cannot,
because it has to stand, the step that it could not avoid is planned again, and this time heeds it.
"""

import math
from typing import Any

import bpy

from ...planners.errors import PlanError
from ...shots.options import SECONDS
from ..animation import timeline
from ..scene import skins
from ..stored import holds, lookup
from . import flow, storage
from .cues import Cue
from .status import ShotStatus, StepStatus

LEAVING = 1.5  # seconds that it takes to get out of the way from standing
BRUSH = 0.7  # metres between the hips of two adults, within which one who passes may touch one who stands


def below(board: ShotStatus, cue: Cue) -> list[Any]:
    """The characters that can be left to keep out of a step's way."""
    named = map(bpy.context.scene.objects.get, cue.line.entry.step.objects())
    involved = {*map(lookup.armature_of, named), *(other.entry.performer for other in cue.rests_on)}
    start, order = board.start_of(cue.line), list(board.lines)

    def is_free(other: Any) -> bool:
        lines = board.lines[other]
        fixed = [board.origin(other), *(line.keyed.end for line in lines if line.keyed and line.is_frozen)]
        return bool(lines) and lines[0].entry.step.frame is None and max(fixed) <= start

    later = order[order.index(cue.line.entry.performer) + 1 :]
    later = [] if storage.is_object(cue.line.entry.performer) else later  # an object avoids all that is keyed
    return [other for other in later if other not in involved and is_free(other) and not storage.is_object(other)]


def trampler(board: ShotStatus, cue: Cue) -> StepStatus | None:
    """A step that goes through the spot on which a character must stand, if it is to take this one."""
    line, before, step = cue.line, cue.line.last_keyed, cue.line.entry.step
    if before and flow.entrances(board.by_uid[before.uid].entry.step, before, step)[0].passing:
        return None
    performer, first = line.entry.performer, board.start_of(line)
    seconds = LEAVING + (step.seconds if step.skill.takes(SECONDS) else 0)
    last = max(first, cue.earliest, step.frame or first) + seconds / timeline.interval()
    for other in _heedless(board, performer):
        assert other.keyed
        if _gap(other, _spot(board, performer), first, last) < BRUSH * other.keyed.size:
            return other
    return None


def in_the_way(board: ShotStatus, performer: Any, refusal: PlanError) -> list[Any]:
    """The other characters that a refusal speaks of."""
    return [other for other in board.lines if other != performer and _is_named(other, refusal)]


def culprit(board: ShotStatus, performer: Any, refusal: PlanError) -> tuple[StepStatus, Any] | None:
    """A step that must be planned again if a refusal is to go, and the character that it must then heed."""
    named = in_the_way(board, performer, refusal)
    own = board.last_keyed(performer)
    start, spot = own.keyed.end if own and own.keyed else board.origin(performer), _spot(board, performer)
    for other in named:  # its own last step may have led it into somebody
        if (
            refusal.status == "start_blocked"
            and own
            and own.keyed
            and not own.is_frozen
            and board.was_ignored(other, own.keyed)
        ):
            return own, other
    serial = own.keyed.basis.serial if own and own.keyed else 0
    suspects = [line for line in _heedless(board, performer, serial) if line.entry.performer in named]
    gaps = {
        line: max(_gap(line, refusal.where or spot, start, math.inf), line.keyed.girth)
        for line in suspects
        if line.keyed
    }
    found = min((line for line in gaps if math.isfinite(gaps[line])), key=gaps.__getitem__, default=None)
    return (found, performer) if found else None


def _heedless(board: ShotStatus, performer: Any, serial: int = 0) -> list[StepStatus]:
    """The others' steps that were planned without a character, or before it had come to where it is."""
    return [
        line
        for line in board.by_uid.values()
        if line.keyed and line.entry.performer != performer and not line.is_frozen
        if board.was_ignored(performer, line.keyed) or line.keyed.basis.serial < serial
    ]


def _is_named(performer: Any, refusal: PlanError) -> bool:
    parts = [*skins.attachments(performer), *(part for hold in holds.of(performer) for part in holds.parts(hold.prop))]
    return any(f"'{part.name}'" in str(refusal) for part in parts)


def _spot(board: ShotStatus, performer: Any) -> Any:
    """Where its keys leave it."""
    if (own := board.last_keyed(performer)) and own.keyed:
        return own.keyed.course[-1][1:]
    if not (performer.pose and performer.pose.bones):
        return performer.matrix_world.translation
    heads = [performer.matrix_world @ bone.head for bone in performer.pose.bones]
    return [sorted(column)[len(column) // 2] for column in zip(*heads, strict=True)]


def _gap(line: StepStatus, point: Any, first: float, last: float) -> float:
    rows = line.keyed.course if line.keyed else ()
    return min((math.dist(row[1:], point) for row in rows if first <= row[0] <= last), default=math.inf)
