"""The request that makes a crowd, or plans some of its agents anew: capture, tracks, bodies, and then the scene."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial

import bpy
import numpy as np
from bpy.types import Object

from ...planners.arrays import Floats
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
from . import (
    bodies,
    level_of_detail,
    placing,
    played_tracks,
    removal,
    reporting,
    seating,
    separating,
    stored_tracks,
    track_planning,
)
from .request import CrowdRequest, CrowdRevision, resolve_plan
from .templates import read_template

POST_ROLL = 2.0  # seconds that are planned after the last frame, so that agents are still in their stride on it; tuned
MOST_ABSENT_TICKS = 3  # an agent that is shown on no more ticks than this counts as never having entered; tuned

ABSENT_MESSAGE = (
    "{:,} of the people found no time or no room to enter. Make the start area larger, or the crowd longer."
)


def populate(
    plan: CrowdPlan, revision: CrowdRevision | None = None, messages: Sequence[str] = ()
) -> jobs.Request[Crowd]:
    """Make a crowd, or revise one. The result's messages begin with `messages`."""
    crowd = yield from _populate(plan, revision, messages)
    timeline.grow_end(crowd.frame_end)
    return crowd


def _populate(plan: CrowdPlan, revision: CrowdRevision | None, messages: Sequence[str]) -> jobs.Request[Crowd]:
    """Do as `populate` does, but leave the scene's End.

    Nothing stays in the scene until the last step, and what was made for the crowd is removed on any failure.
    """
    plan = resolve_plan(plan, revision.numbers if revision else None)
    first = lookup.whole(plan.frame, "frame")
    last = revision.roster.frames[1] if revision else first + max(round(plan.seconds / timeline.interval()), 1)
    frames = range(first, lookup.whole(last, "last frame") + 1)
    clips = ClipOptions.of(WalkTo(clips=plan.clips))
    if revision and not np.isclose(stored_tracks.of_crowd(revision.crowd).frames_per_tick * timeline.interval(), TICK):
        raise lookup.bad(
            f"The frame rate has changed since '{revision.crowd.name}' was made. Set it back, or add it anew."
        )
    yield jobs.load_kernels
    yield partial(jobs.load_kernels, group="crowd")
    with ExitStack() as clean_up, ExitStack() as rollback:
        request = CrowdRequest(plan, revision, frames, [], rollback, list(messages))
        with timeline.visiting(first):
            for armature in plan.characters:
                template, clip_messages = yield from read_template(armature, clips, first, clean_up)
                request.templates.append(template)
                request.messages.extend(clip_messages)
            with in_world_terms(timeline.to_metres()):
                planned, findings = yield from _plan_crowd(request, clips.excluded() if clips else [])
        rollback.pop_all()
        crowd, placing_messages = placing.place(planned, plan, revision)
    messages = tuple(dict.fromkeys([*request.messages, *placing_messages]))
    jobs.tell(messages)
    timeline.refresh(bpy.context.scene.frame_current_final)
    armatures = tuple(roster.agents_of(crowd).values())
    return Crowd(first, last, armatures, tuple(findings), crowd, int(planned.stored.is_instanced.sum()), messages)


def populate_each(plans: Iterable[CrowdPlan]) -> jobs.Request[list[Crowd]]:
    """Make the crowds of a shot file, in order. If one is refused, then those before it are cleared."""
    crowds: list[Crowd] = []
    with ExitStack() as rollback:
        for number, plan in enumerate(plans, 1):
            with files.within(f"Crowd {number}"):
                crowds.append((yield from _populate(plan, None, ())))
            rollback.callback(removal.clear, crowds[-1].collection)
        rollback.pop_all()
    timeline.grow_end(max((crowd.frame_end for crowd in crowds), default=None))
    return crowds


def _plan_crowd(
    request: CrowdRequest, ignored: list[Object]
) -> jobs.Request[tuple[placing.PlannedCrowd, list[Finding]]]:
    """Plan the tracks and the bodies of a request's agents. Return them, and the faults that are left.

    The `ignored` objects are no obstacles.
    """
    plan, revision = request.plan, request.revision
    previous = None
    if revision:
        previous = stored_tracks.of_crowd(revision.crowd)
        previous = played_tracks.with_played(previous, revision.altered, revision.roster.frames)
    times = previous.tracks.times if previous else _tick_times(plan)
    areas, flows, all_agents = track_planning.create_flows(request)
    numbers = np.array(sorted(revision.numbers) if revision else all_agents.numbers, int)
    agents = all_agents.only(numbers)
    site, tracks, faults = yield from track_planning.plan_tracks(
        request, areas, flows, agents, times, previous, ignored
    )

    is_shown = (times >= 0) & (times <= (len(request.frames) - 1) * timeline.interval())
    has_entered = tracks.is_present[is_shown].sum(axis=0) > MOST_ABSENT_TICKS
    request.messages.extend(site.messages)
    if not has_entered.all():
        request.messages.append(ABSENT_MESSAGE.format((~has_entered).sum()))
    chosen = level_of_detail.choose_levels(request, all_agents, numbers, tracks, site.flows)
    levels = np.where(has_entered, chosen, INSTANCES)
    names = level_of_detail.agent_names(request, numbers.tolist(), levels)

    all_tracks = tracks.beside(site.others)
    context, with_armatures = yield from level_of_detail.agents_with_armatures(
        request, agents, levels, names, all_tracks, site
    )
    stored, pose_collection = yield from level_of_detail.instance_walkers(
        request, previous, all_agents, numbers, tracks, (levels == INSTANCES) & has_entered
    )
    findings = reporting.findings_of(request, faults, names, agents.type_indices)
    with closing(bodies.footprint_pool(with_armatures, context)) as pool:
        walks = yield from level_of_detail.plan_walks(request, with_armatures, context, pool)
        request.messages.extend(seating.late_messages(walks, agents, site.flows))
        findings += yield from separating.separate_bodies(request, site, all_tracks, walks, stored, agents, names)
        keyed_agents = yield from level_of_detail.key_walks(request, agents, context, pool, walks)
    findings += [finding for keyed in keyed_agents.values() for finding in keyed.findings]
    names_by_number = dict(zip(numbers.tolist(), names, strict=True))
    planned = placing.PlannedCrowd(request.frames, keyed_agents, names_by_number, stored, pose_collection)
    return planned, reporting.merged(findings)


def _tick_times(plan: CrowdPlan) -> Floats:
    """Return the times of a new crowd's ticks, in seconds from its first frame."""
    start = -PRE_ROLL if any(flow.entry == WALKING for flow in plan.flows) else 0.0
    return start + TICK * np.arange(round((plan.seconds + POST_ROLL - start) / TICK) + 1)
