"""Find what a step needs from the other characters' steps before it can be planned."""

import math
from dataclasses import dataclass, field

from bpy.types import Object

from ..animation import timeline
from ..stored import holds, lookup
from . import editing
from .status import ShotStatus, StepStatus

TURN_TO_LOOK_TIME = 2.0  # seconds that turning to look may take (tuned)


class StepNotReady(Exception):
    """The signal that another step must be planned first. Its message is that step's label."""


@dataclass
class ReadyStep:
    """A step that can be planned now, with what it depends on."""

    status: StepStatus
    team: list[StepStatus]  # the step itself, and then the partners' steps that are planned together with it
    depends_on: list[StepStatus] = field(default_factory=list)  # it is out of date once any of these is planned again
    earliest: float = -math.inf  # the frame before which it must not begin; a Wait For must not end before it


def ready_step(shot_status: ShotStatus, status: StepStatus, is_patient: bool) -> ReadyStep:
    """Return a step with what it depends on. Raises `StepNotReady` if another step must be planned before it.

    Refuses a step that cannot be planned at all. If it `is_patient`, a step that watches a character waits until
    that character's motion is known for as long as it watches.
    """
    step, ready = status.step, ReadyStep(status, [status])
    if fault := shot_status.fault(status):
        raise fault
    if step.skill.awaits_a_step:
        if not (other := shot_status.awaited(status)).is_up_to_date:
            raise StepNotReady(other.label)
        ready.earliest = shot_status.finish_of(other)
        return ready
    before = status.before
    while before and not before.keyed:  # a Wait For that did not have to wait has no keys, but still binds
        ready.earliest = max(ready.earliest, shot_status.finish_of(shot_status.awaited(before)))
        before = before.before
    if step.skill.leads_a_team or step.skill.joins_a_team:
        _await_team(shot_status, ready)
    if step.prop:
        _await_prop(shot_status, ready, lookup.scene_object(step.prop, "prop"))
    if (step.skill.sits_on_its_target or step.skill.moves_its_target) and isinstance(step.target, str):
        target = lookup.scene_object(step.target, "target")
        for moved in (obj for obj in holds.handled() if target in holds.parts(obj) or obj.parent == target):
            _await_prop(shot_status, ready, moved)
    if step.skill.watches_its_target and isinstance(step.target, str):
        _await_watched(shot_status, ready, lookup.armature_of(lookup.scene_object(step.target, "target")), is_patient)
    return ready


def _await_team(shot_status: ShotStatus, ready: ReadyStep) -> None:
    """Add the partners' steps to a team's step. Only the leader's is planned, once all of them are next in turn."""
    cast = {
        performer: [status.listed for status in statuses] for performer, statuses in shot_status.by_performer.items()
    }
    team = [shot_status.by_uid[listed.uid] for listed in editing.team_of(ready.status.listed, cast)]
    if not team:
        raise lookup.bad(f"'{ready.status.step.character}' has no Carry Together that this step could help with.")
    if team[0] is not ready.status:
        raise StepNotReady(team[0].label)
    for member in team[1:]:
        if (pending := shot_status.pending(member.performer)) is not member:
            raise StepNotReady((pending or member).label)
    ready.team = team


def _await_prop(shot_status: ShotStatus, ready: ReadyStep, prop: Object) -> None:
    """Make a step wait until the other characters that hold its prop, or move its chair, have let go of it."""
    team = [member.performer for member in ready.team]
    for hold in holds.by_others(team[0], prop):
        if hold.character in shot_status.by_performer:
            is_still_held = math.isinf(hold.release) and hold.character not in team
            if is_still_held and (pending := shot_status.pending(hold.character)):
                raise StepNotReady(pending.label)
            for other in shot_status.by_performer[hold.character]:
                if other.keyed and other.keyed.lets_go(hold.token):
                    ready.depends_on.append(other)
                    ready.earliest = max(ready.earliest, other.keyed.end if hold.record.slides else hold.release)


def _await_watched(shot_status: ShotStatus, ready: ReadyStep, watched: Object | None, is_patient: bool) -> None:
    """Make a step depend on the last step of the `watched` character that it will see."""
    status = ready.status
    if watched and watched in shot_status.by_performer and watched != status.performer:
        start = shot_status.finish_of(status.before) if status.before else shot_status.origin(status.performer)
        start = max(start, status.step.frame or start)
        end = start + (TURN_TO_LOOK_TIME + (status.step.seconds or 0)) / timeline.interval()
        seen = [other for other in shot_status.by_performer[watched] if other.keyed and other.keyed.start < end]
        is_known = any(shot_status.finish_of(other) >= end for other in seen)
        if is_patient and not is_known and (pending := shot_status.pending(watched)):
            raise StepNotReady(pending.label)
        ready.depends_on += seen[-1:]
