"""Tell which of a crowd's areas are furniture, and give its flows and its agents their seats."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...planners.crowd.agents import AgentFlow, Agents
from ...planners.crowd.areas import Area
from ...planners.crowd.choices import SEATED
from ...planners.crowd.ground import CrowdGround
from ...planners.crowd.seats import CrowdSeat, find_crowd_seats
from ...planners.errors import Status
from ...planners.seating.seats import LOWEST
from .. import jobs
from ..scene import furniture
from ..stored import lookup
from ..stored.lookup import ScenePlace
from .bodies import AgentWalk
from .request import CrowdRequest

LATE_MESSAGE = (
    "{:,} of the people have not sat down when the crowd ends. Make it longer, or leave more room between the seats."
)


def with_furniture(
    request: CrowdRequest, areas: dict[ScenePlace, Area], goals: dict[int, ScenePlace]
) -> dict[ScenePlace, Area]:
    """Return a request's areas, with those that people sit on marked as furniture.

    `goals` are those of single agents, by number. Such a goal is furniture if the agent's flow sits down, and the goal
    is a rendered solid that is no flow's area.
    """
    plan, size = request.plan, request.templates[0].character.measures.size
    ends = [end for flow in plan.flows for end in ((flow.start, flow.entry == SEATED), (flow.goal, flow.sit))]
    sat_on, walked_on = ({place for place, sits in ends if sits == wanted} for wanted in (True, False))
    if not request.revision and (both := [place for place, _ in ends if place in sat_on & walked_on]):
        text = f"People would sit on {areas[both[0]].name}, and also use it as ground to stand on."
        raise lookup.bad(f'{text} Give every flow that starts there the entry "{SEATED}", and `sit` if it ends there.')
    sits = np.repeat([flow.sit for flow in plan.flows], [flow.count for flow in plan.flows])
    for number, goal in goals.items():
        tree = areas[goal].tree
        if sits[number] and tree is not None and not isinstance(goal, tuple) and goal not in walked_on:
            is_solid = np.ptp(tree.boxes[0].reshape(2, 3)[:, 2]) > LOWEST * size and not goal.hide_render
            sat_on |= {goal} if is_solid else set()
    return areas | {place: replace(areas[place], furniture=_obstacle_names(place)) for place in sat_on}


def _obstacle_names(place: ScenePlace) -> frozenset[str]:
    """Return the names of the obstacles that make up some furniture. Refuse a character."""
    return frozenset() if isinstance(place, tuple) else furniture.names_of(place)


def with_seats(request: CrowdRequest, flows: list[AgentFlow], ground: CrowdGround) -> jobs.Request[list[AgentFlow]]:
    """Return some flows with the seats that their furniture offers to the request's largest character."""
    measures = max((template.character.measures for template in request.templates), key=lambda own: own.size)
    seats: dict[Area, list[CrowdSeat]] = {}
    for flow in flows:
        ends: tuple[tuple[Area, Status, Area], ...] = (
            (flow.start, "start_blocked", flow.goal),
            (flow.goal, "goal_blocked", flow.start),
        )
        for area, status, other in ends:
            if area.furniture is not None and area not in seats:
                known = [seat for own in seats.values() for seat in own]
                seats[area] = yield partial(find_crowd_seats, area, status, other.point, known, ground, measures)
    return [replace(flow, start_seats=seats.get(flow.start, ()), goal_seats=seats.get(flow.goal, ())) for flow in flows]


def late_messages(walks: list[AgentWalk], agents: Agents, flows: Sequence[AgentFlow]) -> list[str]:
    """Return a message if any agents that are to sit down have not done so in time, and nothing else says why."""
    late = 0
    for walk in walks:
        task, motion = walk.agent.task, walk.motion
        stays_seated = task.start_seat is not None and task.start_seat is task.goal_seat
        if motion and flows[agents.flows[task.index]].goal_seats and not stays_seated:
            seated = motion.sitting.event if motion.sitting else None
            late += not motion.seat_refusals and (seated is None or seated >= task.shown.stop)
    return [LATE_MESSAGE.format(late)] if late else []
