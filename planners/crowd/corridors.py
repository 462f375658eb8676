"""The default router: Pettré's navigation graphs (Pettré and others, 2005).

One search from a goal serves everyone who goes there. For variety, the narrowest gate of its way is made dear, and the
search is run again. Each walker keeps to one of those routes, and to a lane of its own through every gate.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from ..arrays import Floats, Ints
from ..geometry.rotations import Z, cross, length
from ..progress import Progress
from ..repeatable import exp
from .global_planner import PARKED_COST, CostField, CrowdState, FlowRoutes, RoutedAgents, parked_nodes
from .ground import CrowdGround, scaled_costs
from .line_of_sight import MOST_CLEARANCE

MOST_ROUTES, GATE_TOLL = 4, 60.0
DETOUR, SPARE = 0.5, 4.0  # the share, and the metres in an adult, by which a route may be longer than the best
GATE, WIDEST = 3.5, 6.0  # metres in an adult ahead at which a walker picks its lane, and between walls that make lanes
CHOOSINESS = 0.12  # a route that is longer by this share, and by two metres, is taken e times less often
REVIEWS = 4  # looks between two maps of what is parked


class CorridorPlanner:
    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.fields, self.matrices = list[CostField](), list[csr_matrix]()
        self.sight = ground
        self.parked = np.zeros(len(ground.points), bool)
        self.looks = 0
        self.spans = np.zeros((len(routed.nodes), 2), int)
        self.chosen = np.zeros(len(routed.nodes), int)
        for number, routes in enumerate(flow_routes):
            own = np.flatnonzero(routed.flows == number)
            fields, matrices, widths = variety(ground, routes, progress)
            costs = np.array([field.costs[routed.nodes[own]] for field in fields]).T
            likings = exp((costs[:, :1] - costs) / (CHOOSINESS * costs[:, :1] + 2 * ground.size))
            weights = (widths * likings).cumsum(axis=1)
            self.spans[own] = len(self.fields), len(fields)
            self.chosen[own] = (routed.random_draws[own, None] * weights[:, -1:] > weights).sum(axis=1)
            self.fields, self.matrices = self.fields + fields, self.matrices + matrices

    def observe(self, state: CrowdState) -> None:
        """The routes are sought again when something that does not yield has come to stand, or has gone."""
        self.looks += 1
        if self.looks % REVIEWS != 1:
            return
        ground = self.ground
        parked = parked_nodes(self.ground, state.discs)
        if (parked != self.parked).any():
            self.parked = parked
            self.sight = ground.without(parked)
            cost_factors = np.where(parked, PARKED_COST, 1.0)
            goals = [np.flatnonzero(field.costs == 0) for field in self.fields]
            self.fields = [
                CostField.to(scaled_costs(m, cost_factors), own) for m, own in zip(self.matrices, goals, strict=True)
            ]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        ids = state.ids[rows]
        found = np.empty((len(rows), 3))
        fields = self.spans[ids, 0] + self.chosen[ids]
        for field in np.unique(fields).tolist():
            own = rows[fields == field]
            lanes = self.routed.lanes[ids[fields == field]]
            routes = self.flow_routes[self.routed.flows[ids[fields == field][0]]]
            places = state.places[own]
            local_goals = self.sight.local_goals(
                self.fields[field].next_nodes, places, state.nodes[own], routes.lanes(lanes)
            )
            found[fields == field] = in_lanes(self.sight, places, local_goals, lanes if routes.keeps_right else None)
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        ids = state.ids[rows]
        self.chosen[ids] = (self.chosen[ids] + 1) % self.spans[ids, 1]


def in_lanes(ground: CrowdGround, places: Floats, local_goals: Floats, lanes: Floats | None) -> Floats:
    """Between two walls, each keeps its share of the width, so that all do not make for the middle.

    Against a stream there are `lanes`, and those who are further left than theirs go over to it.
    """
    offsets = local_goals - places
    most = WIDEST * ground.size
    spans = length(offsets[:, :2])[:, None] + 1e-9
    ahead = places + offsets * np.minimum(GATE * ground.size / spans, 1)
    left = cross(Z, offsets / spans)
    there, here = (np.array([ground.reach(at, side * left, most) for side in (-1, 1)]) for at in (ahead, places))
    shares = here[0] / (here.sum(axis=0) + 1e-9)
    is_between = there.sum(axis=0) < most
    if lanes is None:
        is_between &= here.sum(axis=0) < most
    else:
        shares = np.minimum(np.where(here.sum(axis=0) < most, shares, 1), 0.45 * lanes)
    moved = ahead + (shares.clip(0.06, 0.94) * there.sum(axis=0) - there[0])[:, None] * left
    is_between[is_between] = ground.is_straight(places[is_between], moved[is_between])
    is_between[is_between] = ground.is_straight(moved[is_between], local_goals[is_between])
    return np.where(is_between[:, None] & (spans > 0.5 * GATE * ground.size), moved, local_goals)


def variety(
    ground: CrowdGround, routes: FlowRoutes, progress: Progress
) -> tuple[list[CostField], list[csr_matrix], Floats]:
    """Fields that lead through different gates, the best first, with their links' costs and their least widths."""
    size = ground.size
    starts = ground.points[routes.starts]
    start = routes.starts[length(starts - starts.mean(axis=0)).argmin()]
    field = routes.field
    matrices = [routes.matrix]
    cost_factors = np.ones(len(ground.points))
    fields = list[CostField]()
    widths = []
    longest = (1 + DETOUR) * field.costs[start] + SPARE * size
    while len(fields) < MOST_ROUTES and field.costs[start] <= longest:
        progress.tick()
        path = field.path(start)
        inner = path[(length(ground.points[path, None] - ground.points[path[[0, -1]]]) > 1.5 * size).all(axis=1)]
        clearance = ground.clearance[inner].min(initial=MOST_CLEARANCE * size)
        if (cost_factors[path] > 1).any():
            break
        fields.append(field)
        widths.append(2 * max(clearance, 0) + 0.5 * size)
        if clearance > 0.8 * MOST_CLEARANCE * size:
            break
        gate = ground.points[inner[ground.clearance[inner].argmin()]]
        cost_factors[length(ground.points - gate) < 1.5 * clearance + 0.6 * size] = GATE_TOLL
        matrices.append(scaled_costs(routes.matrix, cost_factors))
        field = CostField.to(matrices[-1], routes.goals)
    return fields, matrices[: len(fields)], np.array(widths)
