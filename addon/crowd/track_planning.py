"""Create a crowd's flows and agents, capture their site, and plan their tracks on it."""

from dataclasses import replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...planners.arrays import Floats
from ...planners.crowd import planning
from ...planners.crowd.agents import AgentFlow, Agents, create_agents, widest_volume
from ...planners.crowd.areas import Area
from ...planners.crowd.choices import OVER_TIME, SEATED
from ...planners.crowd.faults import CrowdFault
from ...planners.crowd.steering import SteeringSettings
from ...planners.crowd.tracks import Tracks
from ...planners.errors import PlanError
from .. import jobs
from ..animation import timeline
from ..scene import places
from ..scene.obstacles import ObstacleSelection
from ..stored import roster, settings
from ..stored.lookup import ScenePlace
from . import ownership, seating
from .request import CrowdRequest, CrowdRevision
from .site import KEPT_WALKER_NAME, CrowdSite, area_of, capture_site
from .stored_tracks import StoredTracks

# Metres in an adult round the areas, within which scenery is captured. The next is tried if there is no route; tuned.
CAPTURE_MARGINS = (8.0, 25.0, 70.0)
RISING_SPREAD = 3.0  # seconds over which people who start seated stand up, unless their flow says; tuned

LOST_GOAL_MESSAGE = "Number {} had been sent to '{}', which is gone, so it goes to its flow's goal."


def create_flows(request: CrowdRequest) -> tuple[dict[ScenePlace, Area], list[AgentFlow], Agents]:
    """Return the area of each place in a request, its flows, and all of the crowd's agents.

    An agent that has been sent to a goal of its own gets a flow of its own. Leaves the scene on the first frame.
    """
    plan = request.plan
    goals = _own_goals(request.revision, request.messages) if request.revision else {}
    timeline.go_to(request.frames.start)
    all_places = (*(place for flow in plan.flows for place in (flow.start, flow.goal)), *goals.values())
    agent_types = [template.character.agent_type for template in request.templates]
    gear_radius = max(agent_type.gear_radius for agent_type in agent_types)
    areas = {place: replace(area_of(place), gear_radius=gear_radius) for place in dict.fromkeys(all_places)}
    areas = seating.with_furniture(request, areas, goals)
    flows = []
    for flow in plan.flows:
        over = {OVER_TIME: plan.seconds, SEATED: RISING_SPREAD}.get(flow.entry, 0.0) if flow.over is None else flow.over
        ends = areas[flow.start], areas[flow.goal]
        flows.append(AgentFlow(*ends, flow.count, flow.entry, over, flow.leave, flow.group, flow.speed))
    agents = create_agents(flows, agent_types, plan.seed)
    for number, goal in goals.items():
        flows.append(replace(flows[agents.flows[number]], goal=areas[goal], count=0))
        agents.flows[number] = len(flows) - 1
    return areas, flows, agents


def _own_goals(revision: CrowdRevision, messages: list[str]) -> dict[int, ScenePlace]:
    """Return, by number, the goals to which the user has sent any of the agents that are planned anew.

    A stored goal that has left the scene is dropped from the revision's roster, with a message.
    """
    goals = {int(number): roster.present_name(revision.crowd, goal) for number, goal in revision.roster.goals.items()}
    lost = [number for number, goal in goals.items() if isinstance(goal, str) and goal not in bpy.context.scene.objects]
    for number in {*lost} & {*revision.numbers} - {*revision.goals}:
        messages.append(LOST_GOAL_MESSAGE.format(number, goals.pop(number)))
        del revision.roster.goals[str(number)]
    current = goals | revision.goals
    return {number: places.place(goal, "goal") for number, goal in current.items() if number in revision.numbers}


def plan_tracks(
    request: CrowdRequest,
    areas: dict[ScenePlace, Area],
    flows: list[AgentFlow],
    agents: Agents,
    times: Floats,
    previous: StoredTracks | None,
    ignored: list[Object],
) -> jobs.Request[tuple[CrowdSite, Tracks, list[CrowdFault]]]:
    """Capture the site and simulate some agents on it. Return the site, their tracks, and who is stuck.

    In a revision, `previous` has the crowd's tracks so far, and the instanced walkers that are not planned anew are
    added to the site's `others`. A revision without a seed returns the agents' previous tracks.
    """
    plan, revision, numbers = request.plan, request.revision, agents.numbers
    kept_walkers = Tracks.none(float(times[0]), len(times))
    starts = np.full((len(numbers), 3), np.nan)
    if previous and revision:
        kept_walkers = previous.tracks.only(previous.is_instanced & ~np.isin(np.arange(plan.count), numbers))
        if revision.keeps_starts:
            starts = previous.tracks.places[previous.tracks.is_present.argmax(axis=0)[numbers], numbers]
        if revision.altered:  # their ground must be captured, wherever the user has put them
            areas = areas | _corner_areas(previous.tracks.places[:, list(revision.altered)].reshape(-1, 3))
    seed = revision.seed if revision else plan.seed
    volume = widest_volume([template.character.agent_type for template in request.templates])
    if seed is not None and seed != plan.seed:
        agents = agents.varied(seed)
    steering = SteeringSettings(plan.routes, plan.vision)
    selection, other_crowds = _surroundings(request, ignored)
    margins = iter(CAPTURE_MARGINS)
    while True:
        margin = next(margins)
        site = yield from capture_site(
            areas, plan.count, volume, margin, selection, other_crowds, request.frames, times
        )
        names = site.names + [KEPT_WALKER_NAME] * len(kept_walkers.radii)
        flows = yield from seating.with_seats(request, flows, site.ground)
        site = replace(site, others=site.others.beside(kept_walkers), names=names, flows=flows)
        if previous and revision and revision.altered:  # the ground's height was only estimated from their feet
            starts = site.ground.under(starts)
            for number in revision.altered:
                present = previous.tracks.is_present[:, number], number
                previous.tracks.places[present] = site.ground.under(previous.tracks.places[present])
        if previous and seed is None:
            return site, previous.tracks.only(numbers), []
        try:
            tracks, faults = yield partial(
                planning.plan_tracks, site.ground, flows, agents, starts, site.others, steering, seed or 0
            )
            return site, tracks, faults
        except PlanError as refusal:
            if refusal.status != "no_route" or margin == CAPTURE_MARGINS[-1] or not site.has_more_scenery:
                raise


def _corner_areas(points: Floats) -> dict[ScenePlace, Area]:
    """Return areas at two opposite corners of the box round (n, 3) points in metres, some of which may be NaN."""
    corners = (tuple((corner / timeline.unit()).tolist()) for corner in (np.nanmin(points, 0), np.nanmax(points, 0)))
    return {corner: area_of(corner) for corner in corners}


def _surroundings(request: CrowdRequest, ignored: list[Object]) -> tuple[ObstacleSelection, list[Collection]]:
    """Return which objects are obstacles for a request, and the scene's other crowds."""
    plan, revision = request.plan, request.revision
    only = plan.obstacles or settings.of(bpy.context.scene).obstacles
    admitted = None if only is None else {*only.all_objects, *(roster.made_by(revision.crowd) if revision else ())}
    crowds = [crowd for crowd in roster.in_scene() if not (revision and crowd == revision.crowd)]
    excluded = {*plan.exclude, *ignored}
    excluded |= {area for crowd in crowds for area in roster.areas_of(crowd) if area.hide_render}
    if revision:
        excluded |= _replanned_objects(revision)
    return ObstacleSelection(admitted, excluded), crowds


def _replanned_objects(revision: CrowdRevision) -> set[Object]:
    """Return the armatures that are planned anew, with their parts and whatever the user has attached to them."""
    armatures = {agent for number, agent in roster.agents_of(revision.crowd).items() if number in revision.numbers}
    return {*armatures, *ownership.followers_of(armatures)}
