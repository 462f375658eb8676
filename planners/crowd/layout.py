"""Lay a crowd out on its ground: the routes of its flows, and the spots on which its agents start and end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError, Status
from ..navigation.diagnosis import refusal_between
from ..progress import Progress
from .agents import AgentFlow, Agents, assign_spots, radius_without_gear
from .areas import Area
from .choices import OVER_TIME
from .global_planner import CostField, FlowRoutes, with_keep_right
from .ground import CrowdGround
from .seats import CrowdSeat, too_few_seats

SPOTS_PER_AGENT = 2.5  # agents go no deeper into a goal area than it takes to reach this many spots each; tuned
DEPTH_VALUE = 1.35  # metres that an agent walks further for a spot that is a metre deeper in the area; tuned
LEAST_SHARED_SPOTS = 8  # for agents that enter over time, if there are so many agents; tuned
AGENTS_PER_SHARED_SPOT = 8  # for which one further spot is added; tuned
LEAST_CONNECTED_SHARE = 0.05  # of the nodes of each of a flow's areas, that must lie on one island; tuned
SEAT_NODE_RANGE = 0.2  # metres in an adult round a seat's spot, within which nodes belong to its area; tuned
KEPT_SEAT_RANGE = 0.45  # metres in an adult from a seat, within which an agent with a fixed start is on it; tuned


@dataclass(frozen=True, eq=False)
class CrowdLayout:
    """Where a crowd's agents start, where they may stand in their goal areas, and the routes between."""

    flow_routes: list[FlowRoutes]  # one for each flow
    leaves: Bools  # for each flow, whether its agents vanish at the goal
    starts: Floats  # (agents, 3), in metres
    spots: Floats  # (spots, 3): the places to stand, in all the goal areas
    # (flows, spots): the cost from the flow's start area to each spot, capped; NaN outside its goal area.
    depths: Floats
    seat_yaws: Floats  # (spots,): the way that the seat behind each spot faces, or NaN for a spot to stand on
    start_yaws: Floats  # (agents,): the way that each faces on its first seat, or NaN if it does not start seated


def lay_out(
    ground: CrowdGround,
    flows: Sequence[AgentFlow],
    agents: Agents,
    fixed_starts: Floats,
    taken: tuple[Floats, Floats],
    seed: int,
    progress: Progress,
) -> CrowdLayout:
    """Find each flow's routes, each agent's start, and the spots in the goal areas.

    `fixed_starts` has a row for each agent, which is NaN if the agent may start anywhere in its area. `taken` has the
    (n, 3) points to keep clear at the start, and those at the end. A `PlanError` says that an area has no ground or is
    too small, or that no route joins two areas.
    """
    progress.enter("Finding the routes", 0.12)
    rng = np.random.default_rng([seed, 3])
    radius = float(agents.radii.max())
    closest = min(radius, radius_without_gear(ground.walkable.volume))

    def spots_in(area: Area, usable: Ints, count: int, in_use: Floats) -> Floats:
        """Return spots for `count` agents, closer together if their gear does not fit. What touches is listed later."""
        for tried in dict.fromkeys((radius, (radius + closest) / 2, closest)):
            if len(found := area.spots(ground, usable, count, tried, in_use, rng)) >= count:
                break
        return found

    counts: dict[Area, int] = {}
    for flow in flows:
        for area in (flow.start, flow.goal):
            counts[area] = counts.get(area, 0) + flow.count
    seats = {
        area: own for flow in flows for area, own in ((flow.start, flow.start_seats), (flow.goal, flow.goal_seats))
    }
    nodes = {area: _nodes_of(ground, area, count, seats[area]) for area, count in counts.items()}
    flow_routes = with_keep_right(ground, [_flow_routes(ground, flow, nodes, progress) for flow in flows])

    starts = fixed_starts.copy()
    in_use = np.vstack([taken[0], fixed_starts[np.isfinite(fixed_starts[:, 0])]])
    start_yaws = np.full(len(agents), np.nan)
    for area, own in _by_area([flow.start for flow in flows]).items():
        if seats[area]:
            usable = np.concatenate([flow_routes[number].starts for number in own])
            ids = np.flatnonzero(np.isin(agents.flows, own))
            reached = _reached(ground, seats[area], usable)
            for agent, seat in _first_seats(area, reached, ids, agents, fixed_starts, in_use, ground.size, rng).items():
                starts[agent], start_yaws[agent] = seat.spot, seat.seat.yaw
            in_use = np.vstack([in_use, starts[ids]])
            continue
        for are_shared in (False, True):
            alike = [number for number in own if (flows[number].entry == OVER_TIME) == are_shared]
            if len(ids := np.flatnonzero(np.isin(agents.flows, alike) & np.isnan(fixed_starts[:, 0]))):
                usable = np.unique(np.concatenate([flow_routes[number].starts for number in alike]))
                wanted = (
                    min(len(ids), LEAST_SHARED_SPOTS + len(ids) // AGENTS_PER_SHARED_SPOT) if are_shared else len(ids)
                )
                spots = spots_in(area, usable, wanted, in_use[:0] if are_shared else in_use)
                if len(spots) < (1 if are_shared else wanted):
                    raise area.too_small(
                        "start_blocked", len(spots), wanted, bool(area.holds(ground, taken[0], counts[area]).any())
                    )
                starts[ids] = ground.under(spots[assign_spots(spots, agents.groups[ids], are_shared, rng)])
                in_use = in_use if are_shared else np.vstack([in_use, starts[ids]])

    spots = np.empty((0, 3))
    depths = np.empty((len(flows), 0))
    seat_yaws = np.empty(0)
    for area, own in _by_area([flow.goal for flow in flows]).items():
        if count := int(np.isin(agents.flows, staying := [n for n in own if not flows[n].leaves]).sum()):
            usable = np.unique(np.concatenate([flow_routes[number].goals for number in staying]))
            if seats[area]:
                reached = _reached(ground, seats[area], usable)
                free = _free_seats(area, "goal_blocked", reached, np.vstack([taken[1], spots]), count, ground.size)
                more, yaws = np.array([seat.spot for seat in free]), np.array([seat.seat.yaw for seat in free])
            else:
                more = spots_in(area, usable, count, np.vstack([taken[1], spots]))
                yaws = np.full(len(more), np.nan)
            if len(more) < count:
                raise area.too_small(
                    "goal_blocked", len(more), count, bool(area.holds(ground, taken[1], counts[area]).any())
                )
            deeper = np.full((len(flows), len(more)), np.nan)
            for number in staying:
                deeper[number] = _depths(ground, flow_routes[number], more, count)
            spots, depths = np.vstack([spots, more]), np.hstack([depths, deeper])
            seat_yaws = np.append(seat_yaws, yaws)
    leaves = np.array([flow.leaves for flow in flows])
    return CrowdLayout(flow_routes, leaves, starts, spots, depths, seat_yaws, start_yaws)


def _nodes_of(ground: CrowdGround, area: Area, count: int, seats: Sequence[CrowdSeat]) -> Ints:
    """Return the nodes of an area for `count` agents. Those of furniture lie round the spots of its seats."""
    if not seats:
        return np.flatnonzero(area.holds(ground, ground.points, count))
    spots = np.array([seat.spot for seat in seats])
    near = ground.graph.node_tree.query_ball_point(spots, SEAT_NODE_RANGE * ground.size)
    return np.unique(np.concatenate([ground.locate(spots)[0], *near]).astype(np.int64))


def _reached(ground: CrowdGround, seats: Sequence[CrowdSeat], nodes: Ints) -> list[CrowdSeat]:
    """Return the seats whose spots are on some nodes."""
    return [seat for seat in seats if ground.locate(seat.spot[None])[0][0] in nodes]


def _free_seats(
    area: Area, status: Status, seats: list[CrowdSeat], taken: Floats, count: int, size: float
) -> list[CrowdSeat]:
    """Return the seats that no body on any of (n, 3) `taken` points has. Refuse if they are fewer than `count`."""
    is_free = np.array([not seat.is_taken(taken, size) for seat in seats], bool)
    if is_free.sum() < count:
        raise too_few_seats(area, status, is_free, count)
    return list(compress(seats, is_free))


def _first_seats(
    area: Area,
    seats: list[CrowdSeat],
    ids: Ints,
    agents: Agents,
    fixed_starts: Floats,
    taken: Floats,
    size: float,
    rng: np.random.Generator,
) -> dict[int, CrowdSeat]:
    """Return the seats on which the agents with some indices start. One whose fixed start is at no seat gets none."""
    is_fixed = np.isfinite(fixed_starts[ids, 0])
    found = {}
    for agent in ids[is_fixed].tolist():
        distances = [seat.distances(fixed_starts[agent], size) for seat in seats]
        if np.min(distances, initial=np.inf) < KEPT_SEAT_RANGE * size:
            found[agent] = seats[int(np.argmin(distances))]
    if len(ids := ids[~is_fixed]):
        free = _free_seats(area, "start_blocked", seats, taken, len(ids), size)
        chosen = assign_spots(np.array([seat.spot for seat in free]), agents.groups[ids], False, rng)
        found |= {agent: free[index] for agent, index in zip(ids.tolist(), chosen.tolist(), strict=True)}
    return found


def _by_area(areas: list[Area]) -> dict[Area, list[int]]:
    """Return the indices at which each area occurs in a list."""
    return {area: [number for number, own in enumerate(areas) if own is area] for area in areas}


def _flow_routes(ground: CrowdGround, flow: AgentFlow, nodes: dict[Area, Ints], progress: Progress) -> FlowRoutes:
    """Return a flow's routes, on the island of the graph that has the largest share of both its areas.

    So nobody starts on a table or inside a pillar.
    """
    progress.tick()
    ends: tuple[tuple[Area, Status], ...] = ((flow.start, "start_blocked"), (flow.goal, "goal_blocked"))
    for area, status in ends:
        if not len(nodes[area]):
            raise area.without_ground(status, ground)
    labels = ground.islands
    shares = [np.bincount(labels[nodes[area]], minlength=labels.max() + 1) / len(nodes[area]) for area, _ in ends]
    if np.minimum(*shares).max() < LEAST_CONNECTED_SHARE:
        sides = [
            nodes[area][labels[nodes[area]] == share.argmax()] for (area, _), share in zip(ends, shares, strict=True)
        ]
        cause = refusal_between(ground.walkable, ground.graph, labels, sides[0][:1], sides[1])
        raise PlanError("no_route", f"From {flow.start.name} to {flow.goal.name}: {cause}", cause.where)
    starts, goals = (nodes[area][labels[nodes[area]] == np.minimum(*shares).argmax()] for area, _ in ends)
    return FlowRoutes(starts, goals, CostField.to(ground.matrix, goals), ground.matrix)


def _depths(ground: CrowdGround, routes: FlowRoutes, spots: Floats, count: int) -> Floats:
    """Return a flow's row of `CrowdLayout.depths`, for the spots of an area in which `count` agents stay."""
    costs = CostField.to(ground.graph.matrix, routes.starts).costs[ground.locate(spots)[0]]
    return np.where(
        np.isfinite(costs), np.minimum(costs, np.sort(costs)[: round(SPOTS_PER_AGENT * count) + 8][-1]), np.nan
    )
