"""Carry out Plan Shot, which plans each step that is not up to date."""

from dataclasses import replace

from bpy.types import Object

from ...planners.errors import PlanError
from ...shots.steps import MOST_SEED
from .. import jobs
from ..animation import timeline
from ..keying import layers, rewinding, takes
from ..keying.backup import restored_on_failure
from ..keying.polish import Polish
from ..results import Shot
from ..sequencing import fitting
from ..sequencing.resuming import ResumeReport
from ..stored import holds, keyed_steps, lookup
from . import editing, markers, own_steps, polish_check, polishing, storage
from .catching_up import catch_up
from .scheduler import Scheduler
from .status import ShotStatus


def plan_shot(everything: bool = False, seed: object = None) -> jobs.Request[Shot]:
    """Plan the steps that are out of date, or `everything`, and return the state of the shot.

    A `seed` replaces the shot's own. If a step is refused, its refusal is stored and raised. The steps that
    succeeded then keep their new keys, unless some step would lose the keys that it had, in which case all takes
    are restored.
    """
    cast = storage.cast()
    if not any(cast.values()) and not any(map(keyed_steps.of, cast)):
        raise lookup.bad("The shot has no steps. Add some to a character's list first.")
    editing.complete_teams()
    performers = list(storage.cast())
    for performer in performers:
        (lookup.require_keyable if storage.is_object(performer) else lookup.require_posable)(performer)
    if seed is not None:
        storage.shot().seed = lookup.whole(seed, "seed", 0, MOST_SEED)
    catch_up()
    with layers.beneath(performers):
        scheduler, polished = yield from _schedule(performers, everything)
    _raise_refusals(scheduler)
    shot_status, report = ShotStatus(), scheduler.report
    planned = [status for uid, status in shot_status.by_uid.items() if scheduler.tries[uid]]
    for performer in performers:
        yield from polish_check.check(performer, polished[performer], planned, report)
    fixed = [one for one in shot_status.by_uid.values() if one.keyed and one.keyed.is_fixed and one.reason]
    report.messages += [polishing.FIXED.format(status.label) for status in fixed[:1]]
    timeline.grow_end((summary := shot_status.summary()).frame_end)
    return replace(
        summary,
        planned=tuple((status.performer.name, status.listed.number) for status in planned),
        messages=tuple(dict.fromkeys(report.messages)),
        unresolved=tuple(dict.fromkeys(report.unresolved)),
    )


def _schedule(performers: list[Object], everything: bool) -> jobs.Request[tuple[Scheduler, dict[Object, list[Polish]]]]:
    """Run the scheduler and lay the polish. Return the scheduler, and by performer the polish that was laid."""
    for performer in performers:
        takes.require_replaceable(performer)
    try:
        with restored_on_failure(performers) as restore:
            scheduler = Scheduler(everything, (yield from _list_own_keys(performers)))
            had_keys = {uid for uid, status in scheduler.shot_status.by_uid.items() if status.keyed}
            yield from scheduler.run()
            statuses = scheduler.shot_status.by_uid
            if scheduler.refusals and any(uid in had_keys and not statuses[uid].is_up_to_date for uid in statuses):
                restore()
            return scheduler, {performer: polishing.lay(performer) for performer in performers}
    finally:
        for performer in performers:
            own_steps.refresh(performer)


def _raise_refusals(scheduler: Scheduler) -> None:
    """Store each refusal of a run in its step, and raise the first if there is any."""
    shot_status = ShotStatus()
    for uid, status in shot_status.by_uid.items():
        status.listed.item.refusal = ""
        if uid in scheduler.refusals:
            shot_status.store_refusal(status, scheduler.refusals[uid])
    markers.refresh()
    for uid, refusal in scheduler.refusals.items():
        label = scheduler.shot_status.by_uid[uid].label
        with fitting.explaining_objects():
            raise PlanError(refusal.status, f"{label}: {refusal}", refusal.where)


def _list_own_keys(performers: list[Object]) -> jobs.Request[ResumeReport]:
    """List as steps what the user has keyed after or between planned steps, and discard the keys of removed ones."""
    rewinding.adopt_displacements([*performers, *holds.handled()])
    yield from fitting.gather(performers, None, (), report := ResumeReport())
    for performer in performers:
        report.messages += own_steps.discard_removed(performer)
        report.messages += own_steps.refresh(performer)
    return report
