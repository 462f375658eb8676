"""Cast a crowd's people, capture their site, and plan their tracks on it."""

from dataclasses import replace
from functools import partial
from typing import Any

import bpy
import numpy as np

from ...planners.arrays import Floats
from ...planners.crowd import planning
from ...planners.crowd.agents import AgentFlow, Agents, create_agents, widest_volume
from ...planners.crowd.choices import OVER_TIME
from ...planners.crowd.faults import CrowdFault
from ...planners.crowd.steering import SteeringSettings
from ...planners.crowd.tracks import Tracks
from ...planners.errors import PlanError
from .. import jobs
from ..animation import timeline
from ..scene import places
from ..scene.obstacles import ObstacleSelection
from ..stored import roster, settings
from . import belongings, site
from .request import CrowdRequest, CrowdRevision
from .stored_tracks import StoredTracks

MARGINS = (8.0, 25.0, 70.0)  # metres round an adult's areas within which scenery is captured, tried in turn
GONE = "Number {} had been sent to '{}', which is gone, so it goes to its flow's goal."


def casting(job: CrowdRequest) -> tuple[dict[Any, Any], list[AgentFlow], Agents]:
    """The areas by their places, the flows, and the people. One who was sent elsewhere has a flow of its own."""
    plan, revision, goals = job.plan, job.revision, {}
    if revision:
        goals = {int(n): roster.found(revision.crowd, goal) for n, goal in revision.roster.goals.items()}
        gone = [n for n, goal in goals.items() if isinstance(goal, str) and goal not in bpy.context.scene.objects]
        for number in {*gone} & {*revision.numbers} - {*revision.goals}:
            job.messages.append(GONE.format(number, goals.pop(number)))
            del revision.roster.goals[str(number)]
        goals |= revision.goals
        goals = {n: places.place(goal, "goal") for n, goal in goals.items() if n in revision.numbers}
    timeline.go_to(job.frames.start)
    every = (*(place for flow in plan.flows for place in (flow.start, flow.goal)), *goals.values())
    kinds, flows = [model.extra.agent_type for model in job.models], []
    girth = max(kind.gear_radius for kind in kinds)
    areas = {place: replace(site.area_of(place), gear_radius=girth) for place in dict.fromkeys(every)}
    for flow in plan.flows:
        over = (plan.seconds if flow.over is None else flow.over) if flow.entry == OVER_TIME else 0.0
        ends = areas[flow.start], areas[flow.goal]
        flows.append(AgentFlow(*ends, flow.count, flow.entry, over, flow.leave, flow.group, flow.speed))
    people = create_agents(flows, kinds, plan.seed)
    for number, goal in goals.items():
        flows.append(replace(flows[people.flows[number]], goal=areas[goal], count=0))
        people.flows[number] = len(flows) - 1
    return areas, flows, people


def tracks_of(
    job: CrowdRequest,
    areas: dict[Any, Any],
    flows: list[AgentFlow],
    people: Agents,
    times: Floats,
    old: StoredTracks | None,
    ignored: list[Any],
) -> jobs.Request[tuple[site.CrowdSite, Tracks, list[CrowdFault]]]:
    """And their site, among whose others are the crowd's walkers that are not planned anew."""
    plan, revision, who = job.plan, job.revision, people.numbers
    kept, starts = Tracks.none(float(times[0]), len(times)), np.full((len(who), 3), np.nan)
    if old and revision:
        kept = old.tracks.only((old.looks >= 0) & ~np.isin(np.arange(plan.count), who))
        if revision.keeps_starts:
            starts = old.tracks.places[old.tracks.is_present.argmax(axis=0)[who], who]
        if revision.altered:  # their ground must be captured, wherever the user has put them
            own = old.tracks.places[:, list(revision.altered)].reshape(-1, 3)
            corners = (tuple((corner / timeline.unit()).tolist()) for corner in (np.nanmin(own, 0), np.nanmax(own, 0)))
            areas = areas | {corner: site.area_of(corner) for corner in corners}
    seed, volume = (
        revision.seed if revision else plan.seed,
        widest_volume([model.extra.agent_type for model in job.models]),
    )
    people = people if seed is None or seed == plan.seed else people.varied(seed)
    conduct = SteeringSettings(plan.routes, plan.vision)
    margins, surroundings = iter(MARGINS), _surroundings(job, ignored)
    while True:
        margin = next(margins)
        there = yield from site.capture_site(areas, plan.count, volume, margin, *surroundings, job.frames, times)
        names = there.names + [site.OWN_WALKER] * len(kept.radii)
        there = replace(there, others=there.others.beside(kept), names=names)
        if old and revision and revision.altered:  # the ground's height was only estimated from their feet
            starts = there.ground.under(starts)
            for number in revision.altered:
                is_present = old.tracks.is_present[:, number]
                old.tracks.places[is_present, number] = there.ground.under(old.tracks.places[is_present, number])
        if old and seed is None:
            return there, old.tracks.only(who), []
        try:
            given = there.ground, flows, people, starts, there.others, conduct, seed or 0
            tracks, troubles = yield partial(planning.plan_tracks, *given)
            return there, tracks, troubles
        except PlanError as refusal:
            if refusal.status != "no_route" or margin == MARGINS[-1] or not there.may_go_on:
                raise


def _surroundings(job: CrowdRequest, ignored: list[Any]) -> tuple[ObstacleSelection, list[Any]]:
    """What counts as an obstacle, and the other crowds."""
    plan, revision = job.plan, job.revision
    only, excluded = plan.obstacles or settings.of(bpy.context.scene).obstacles, {*plan.exclude, *ignored}
    admitted = None if only is None else {*only.all_objects, *(roster.made_by(revision.crowd) if revision else ())}
    crowds = [crowd for crowd in roster.in_scene() if not (revision and crowd == revision.crowd)]
    excluded |= {area for crowd in crowds for area in roster.areas_of(crowd) if area.hide_render}
    return ObstacleSelection(admitted, excluded | _replanned(revision) if revision else excluded), crowds


def _replanned(revision: CrowdRevision) -> set[Any]:
    """The agents that are planned anew, with their parts and whatever the user has hung on them."""
    agents = {agent for number, agent in roster.agents_of(revision.crowd).items() if number in revision.numbers}
    return {*agents, *belongings.followers_of(agents)}
