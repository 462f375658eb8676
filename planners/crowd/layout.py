"""Lay a crowd out on its ground: the streams between its areas, and the spots on which people start and end."""

from collections.abc import Sequence
from dataclasses import dataclass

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

SPARE = 2.5  # spots for each person, among which the deepest are taken first; they go no deeper than that needs


@dataclass(frozen=True, eq=False)
class CrowdLayout:
    flow_routes: list[FlowRoutes]  # one for each flow
    leaves: Bools
    starts: Floats  # one for each person
    spots: Floats
    depths: Floats  # (flows, spots): how far past the way in each lies, or not a number in another's area


def lay_out(
    ground: CrowdGround,
    flows: Sequence[AgentFlow],
    agents: Agents,
    known: Floats,
    taken: tuple[Floats, Floats],
    seed: int,
    progress: Progress,
) -> CrowdLayout:
    """`known` has the start of each person who keeps theirs. `taken` has points to keep clear, first and last."""
    progress.enter("Finding the routes", 0.12)
    rng, radius = np.random.default_rng([seed, 3]), float(agents.radii.max())
    closest = min(radius, radius_without_gear(ground.terrain.volume))

    def spots_in(area: Area, usable: Ints, count: int, in_use: Floats) -> Floats:
        """Where there is no room for gear that stands out, people stand closer, and what touches is listed."""
        for tried in dict.fromkeys((radius, (radius + closest) / 2, closest)):
            if len(found := area.spots(ground, usable, count, tried, in_use, rng)) >= count:
                break
        return found

    counts: dict[Area, int] = {}
    for flow in flows:
        for area in (flow.start, flow.goal):
            counts[area] = counts.get(area, 0) + flow.count
    nodes = {area: np.flatnonzero(area.holds(ground, ground.points, count)) for area, count in counts.items()}
    flow_routes = with_keep_right(ground, [_stream(ground, flow, nodes, progress) for flow in flows])

    starts, in_use = known.copy(), np.vstack([taken[0], known[np.isfinite(known[:, 0])]])
    for area, own in _by_area([flow.start for flow in flows]).items():
        for are_shared in (False, True):
            alike = [number for number in own if (flows[number].entry == OVER_TIME) == are_shared]
            if len(ids := np.flatnonzero(np.isin(agents.flows, alike) & np.isnan(known[:, 0]))):
                usable = np.unique(np.concatenate([flow_routes[number].starts for number in alike]))
                wanted = min(len(ids), 8 + len(ids) // 8) if are_shared else len(ids)
                spots = spots_in(area, usable, wanted, in_use[: 0 if are_shared else None])
                if len(spots) < (1 if are_shared else wanted):
                    raise area.too_small(
                        "start_blocked", len(spots), wanted, bool(area.holds(ground, taken[0], counts[area]).any())
                    )
                starts[ids] = ground.under(spots[assign_spots(spots, agents.groups[ids], are_shared, rng)])
                in_use = in_use if are_shared else np.vstack([in_use, starts[ids]])

    spots, depths = np.empty((0, 3)), np.empty((len(flows), 0))
    for area, own in _by_area([flow.goal for flow in flows]).items():
        if count := int(np.isin(agents.flows, staying := [n for n in own if not flows[n].leaves]).sum()):
            usable = np.unique(np.concatenate([flow_routes[number].goals for number in staying]))
            more = spots_in(area, usable, count, np.vstack([taken[1], spots]))
            if len(more) < count:
                raise area.too_small(
                    "goal_blocked", len(more), count, bool(area.holds(ground, taken[1], counts[area]).any())
                )
            deeper = np.full((len(flows), len(more)), np.nan)
            for number in staying:
                deeper[number] = _depths(ground, flow_routes[number], more, count)
            spots, depths = np.vstack([spots, more]), np.hstack([depths, deeper])
    return CrowdLayout(flow_routes, np.array([flow.leaves for flow in flows]), starts, spots, depths)


def _by_area(areas: list[Area]) -> dict[Area, list[int]]:
    return {area: [number for number, own in enumerate(areas) if own is area] for area in areas}


def _stream(ground: CrowdGround, flow: AgentFlow, nodes: dict[Area, Ints], progress: Progress) -> FlowRoutes:
    """On the island that has most of both areas, so that nobody starts on a table or inside a pillar."""
    progress.tick()
    ends: tuple[tuple[Area, Status], ...] = ((flow.start, "start_blocked"), (flow.goal, "goal_blocked"))
    for area, status in ends:
        if not len(nodes[area]):
            raise area.without_ground(status, ground)
    labels = ground.islands
    shares = [np.bincount(labels[nodes[area]], minlength=labels.max() + 1) / len(nodes[area]) for area, _ in ends]
    if np.minimum(*shares).max() < 0.05:
        sides = [
            nodes[area][labels[nodes[area]] == share.argmax()] for (area, _), share in zip(ends, shares, strict=True)
        ]
        cause = refusal_between(ground.terrain, ground.graph, labels, sides[0][:1], sides[1])
        raise PlanError("no_route", f"From {flow.start.name} to {flow.goal.name}: {cause}", cause.where)
    starts, goals = (nodes[area][labels[nodes[area]] == np.minimum(*shares).argmax()] for area, _ in ends)
    return FlowRoutes(starts, goals, CostField.to(ground.matrix, goals), ground.matrix)


def _depths(ground: CrowdGround, routes: FlowRoutes, spots: Floats, count: int) -> Floats:
    costs = CostField.to(ground.graph.matrix, routes.starts).costs[ground.locate(spots)[0]]
    return np.where(np.isfinite(costs), np.minimum(costs, np.sort(costs)[: round(SPARE * count) + 8][-1]), np.nan)
