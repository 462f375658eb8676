"""Decide which characters keep out of the way of which, by prioritised planning.

A character is planned as if those of lower priority were not there, and they then avoid it. One of them may be
unable to, because it has to stand where it is. The step that it could not avoid is then planned again, this time
round it.
"""

import math
from collections.abc import Sequence

import bpy
from bpy.types import Object

from ...planners.errors import PlanError
from ..animation import timeline
from ..scene import skins
from ..stored import holds, lookup
from . import storage, transitions
from .dependencies import ReadyStep
from .status import ShotStatus, StepStatus

STEP_ASIDE_TIME = 1.5  # seconds that it takes to get out of the way from standing (tuned)
# Metres in an adult between the hips, within which a passing character may touch a standing one (tuned).
TOUCHING_DISTANCE = 0.7


def ignorable(shot_status: ShotStatus, ready: ReadyStep) -> list[Object]:
    """Return the characters of lower priority that a step may ignore, because they can still get out of its way."""
    named = map(bpy.context.scene.objects.get, ready.status.step.objects())
    involved = {*map(lookup.armature_of, named), *(other.performer for other in ready.depends_on)}
    start, order = shot_status.start_of(ready.status), list(shot_status.by_performer)

    def is_free(other: Object) -> bool:
        statuses = shot_status.by_performer[other]
        frozen_ends = [status.keyed.end for status in statuses if status.keyed and status.is_frozen]
        fixed = [shot_status.origin(other), *frozen_ends]
        return bool(statuses) and statuses[0].step.frame is None and max(fixed) <= start

    later = order[order.index(ready.status.performer) + 1 :]
    later = [] if storage.is_object(ready.status.performer) else later  # an object avoids all that is keyed
    return [other for other in later if other not in involved and is_free(other) and not storage.is_object(other)]


def intruder(shot_status: ShotStatus, ready: ReadyStep) -> StepStatus | None:
    """Return another character's step that crosses the spot where a step's performer must stand, or None."""
    status, before, step = ready.status, ready.status.last_keyed, ready.status.step
    if before and transitions.entrances_of(shot_status.by_uid[before.uid].step, before, step)[0].passing:
        return None
    performer, first = status.performer, shot_status.start_of(status)
    seconds = STEP_ASIDE_TIME + (0 if step.skill.has_a_length() else step.seconds or 0)
    last = max(first, ready.earliest, step.frame or first) + seconds / timeline.interval()
    for other in _steps_unaware_of(shot_status, performer):
        assert other.keyed
        if _least_distance(other, _spot(shot_status, performer), first, last) < TOUCHING_DISTANCE * other.keyed.size:
            return other
    return None


def in_the_way(shot_status: ShotStatus, performer: Object, refusal: PlanError) -> list[Object]:
    """Return the other performers whose meshes or props a refusal names."""
    return [other for other in shot_status.by_performer if other != performer and _is_named(other, refusal)]


def culprit(shot_status: ShotStatus, performer: Object, refusal: PlanError) -> tuple[StepStatus, Object] | None:
    """Return the step that is to blame for a performer's refusal, and the character that it must avoid next time."""
    named = in_the_way(shot_status, performer, refusal)
    own = shot_status.last_keyed(performer)
    start, spot = own.keyed.end if own and own.keyed else shot_status.origin(performer), _spot(shot_status, performer)
    if refusal.status == "start_blocked" and own and own.keyed and not own.is_frozen:
        for other in named:  # the performer's own last step may have ended in a character that it ignored
            if shot_status.was_ignored(other, own.keyed):
                return own, other
    serial = own.keyed.basis.serial if own and own.keyed else 0
    suspects = [status for status in _steps_unaware_of(shot_status, performer, serial) if status.performer in named]
    distances = {
        status: max(_least_distance(status, refusal.where or spot, start, math.inf), status.keyed.girth)
        for status in suspects
        if status.keyed
    }
    candidates = [status for status, distance in distances.items() if math.isfinite(distance)]
    found = min(candidates, key=distances.__getitem__, default=None)
    return (found, performer) if found else None


def _steps_unaware_of(shot_status: ShotStatus, performer: Object, serial: int = 0) -> list[StepStatus]:
    """Return the other performers' unfrozen steps that ignored a performer, or were planned before a `serial`."""
    return [
        status
        for status in shot_status.by_uid.values()
        if status.keyed and status.performer != performer and not status.is_frozen
        if shot_status.was_ignored(performer, status.keyed) or status.keyed.basis.serial < serial
    ]


def _is_named(performer: Object, refusal: PlanError) -> bool:
    parts = [*skins.attachments(performer), *(part for hold in holds.of(performer) for part in holds.parts(hold.prop))]
    return any(f"'{part.name}'" in str(refusal) for part in parts)


def _spot(shot_status: ShotStatus, performer: Object) -> Sequence[float]:
    """Return where a performer's keys leave it in the world, or else where it is now."""
    if (own := shot_status.last_keyed(performer)) and own.keyed:
        return own.keyed.course[-1][1:]
    if not (performer.pose and performer.pose.bones):
        return performer.matrix_world.translation[:]
    heads = [(performer.matrix_world @ bone.head)[:] for bone in performer.pose.bones]
    return [sorted(column)[len(column) // 2] for column in zip(*heads, strict=True)]


def _least_distance(status: StepStatus, point: Sequence[float], first: float, last: float) -> float:
    """Return how near a step's course comes to a point between two frames, in Blender units."""
    rows = status.keyed.course if status.keyed else ()
    return min((math.dist(row[1:], point) for row in rows if first <= row[0] <= last), default=math.inf)
