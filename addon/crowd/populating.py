"""The request that makes a crowd, or plans some of its people anew: capture, tracks, bodies, and then the scene."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.crowd.agents import PRE_ROLL
from ...planners.crowd.choices import INSTANCES, WALKING
from ...planners.crowd.tracks import TICK
from ...shots import files
from ...shots.crowds import CrowdPlan
from ...shots.skills import WalkTo
from .. import jobs
from ..animation import timeline
from ..clips.clip_options import ClipOptions
from ..results import Crowd, Finding
from ..skills.context import in_world_terms
from ..stored import lookup, roster
from . import bodies, level_of_detail, placing, played, removal, reporting, separating, stored_tracks, tracking
from .request import CrowdRequest, CrowdRevision, resolved
from .templates import read_model

TAIL = 2.0  # seconds that are planned after the last frame, so that people are still in their stride on it
ABSENT = "{:,} of the people found no time or no room to enter. Make the start area larger, or the crowd longer."


def populate(
    plan: CrowdPlan, revision: CrowdRevision | None = None, messages: Sequence[str] = ()
) -> jobs.Request[Crowd]:
    """Make or revise a crowd, whose messages begin with some that are given.

    Nothing is in the scene until the last step, and what was made for it is removed on any failure.
    """
    plan = resolved(plan, revision.numbers if revision else None)
    first = lookup.whole(plan.frame, "frame")
    last = revision.roster.frames[1] if revision else first + max(round(plan.seconds / timeline.interval()), 1)
    frames, cast_of_clips = range(first, lookup.whole(last, "last frame") + 1), ClipOptions.of(WalkTo(clips=plan.clips))
    if revision and not np.isclose(stored_tracks.of_crowd(revision.crowd).frames_a_tick * timeline.interval(), TICK):
        raise lookup.bad(
            f"The frame rate has changed since '{revision.crowd.name}' was made. Set it back, or add it anew."
        )
    yield jobs.load_kernels
    yield partial(jobs.load_kernels, group="crowd")
    with ExitStack() as clean_up, ExitStack() as rollback:
        job = CrowdRequest(plan, revision, frames, [], rollback, list(messages))
        with timeline.visiting(first):
            for armature in plan.characters:
                model, told = yield from read_model(armature, cast_of_clips, first, clean_up)
                job.models.append(model)
                job.messages.extend(told)
            with in_world_terms(timeline.to_metres()):
                made, findings = yield from _made(job, cast_of_clips.excluded() if cast_of_clips else [])
        rollback.pop_all()
        before = (revision.crowd, revision.roster, revision.goals) if revision else (None, None, {})
        crowd, told = placing.place(made, plan, *before)
    jobs.tell(messages := tuple(dict.fromkeys([*job.messages, *told])))
    timeline.refresh(bpy.context.scene.frame_current_final)
    agents = tuple(roster.agents_of(crowd).values())
    return Crowd(first, last, agents, tuple(findings), crowd, int((made.stored.looks >= 0).sum()), messages)


def populate_each(plans: Iterable[CrowdPlan]) -> jobs.Request[list[Crowd]]:
    """The crowds of a shot file, in order. If one is refused, then those before it are cleared."""
    made = list[Crowd]()
    with ExitStack() as rollback:
        for number, plan in enumerate(plans, 1):
            with files.within(f"Crowd {number}"):
                made.append((yield from populate(plan)))
            rollback.callback(removal.clear, made[-1].collection)
        rollback.pop_all()
    return made


def _made(job: CrowdRequest, ignored: list[Any]) -> jobs.Request[tuple[placing.PlannedCrowd, list[Finding]]]:
    plan, revision = job.plan, job.revision
    start = -PRE_ROLL if any(flow.entry == WALKING for flow in plan.flows) else 0.0
    old = stored_tracks.of_crowd(revision.crowd) if revision else None
    if old and revision:
        old = played.with_played(old, revision.altered, revision.roster.frames)
    times = old.tracks.times if old else start + TICK * np.arange(round((plan.seconds + TAIL - start) / TICK) + 1)
    areas, flows, everyone = tracking.casting(job)
    who = np.array(sorted(revision.numbers) if revision else everyone.numbers, int)
    people = everyone.only(who)
    there, tracks, troubles = yield from tracking.tracks_of(job, areas, flows, people, times, old, ignored)

    is_shown = (times >= 0) & (times <= (len(job.frames) - 1) * timeline.interval())
    lasting = tracks.is_present[is_shown].sum(axis=0) > 3
    job.messages.extend(there.messages + [ABSENT.format((~lasting).sum())] * (not lasting.all()))
    levels = np.where(lasting, level_of_detail.levels_of(job, everyone, who, tracks), INSTANCES)
    names = level_of_detail.names_of(job, who.tolist(), levels)
    seen, scenery = tracks.beside(there.others), there.ground.walkable.scenery
    stage, cast = yield from level_of_detail.cast_of(job, people, levels, names, seen, scenery)
    stored, poses = yield from level_of_detail.walkers_of(
        job, old, everyone, who, tracks, (levels == INSTANCES) & lasting
    )
    findings = reporting.findings_of(job, troubles, names, people.type_indices)
    with closing(bodies.crew_for(cast, stage)) as crew:
        walks = yield from level_of_detail.walks_of(job, cast, stage, crew)
        findings += yield from separating.make_room(job, there, seen, walks, stored, people, names)
        embodied = yield from level_of_detail.armatures_of(job, people, stage, crew, walks)
    findings += [finding for _, body in embodied.values() for finding in body.findings]
    made = placing.PlannedCrowd(job.frames, embodied, dict(zip(who.tolist(), names, strict=True)), stored, poses)
    return made, reporting.listed(findings)
