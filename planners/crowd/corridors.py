"""The default global planner: a variety of routes on the navigation graph (Pettré and others, 2005).

One search from a goal serves every agent that goes there. A gate is the narrowest place of a route. For variety, the
gate of the best route is made expensive, and the search is run again. Each agent keeps to one of those routes, and to a
lane of its own through every gate.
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

# Lengths are for an adult, and are multiplied by the character's size.
MOST_ROUTES = 4  # for one flow; tuned
GATE_COST = 60.0  # the factor on costs in a gate that an earlier route uses; tuned
END_ZONE = 1.5  # metres from a route's ends within which no gate is sought; tuned
OPEN_SHARE = 0.8  # of the most clearance: a route that is this wide all along needs no alternative; tuned
MOST_DETOUR = 0.5  # the share by which a route may cost more than the best; tuned
EXTRA_DETOUR = 4.0  # metres that it may cost on top of that; tuned
CHOICE_SHARE = 0.12  # a route that is longer by this share, plus the next length, is taken e times less often; tuned
CHOICE_LENGTH = 2  # metres; tuned
LANE_LOOK_AHEAD = 3.5  # metres ahead at which an agent picks its lane; tuned
MOST_LANE_WIDTH = 6.0  # metres between two walls, beyond which there are no lanes; tuned
RIGHT_SIDE = 0.45  # the share of the width, from the right wall, that a flow keeps to against an opposing one; tuned
PARKED_INTERVAL = 4  # updates between two checks for unyielding discs that stand still; tuned


class CorridorPlanner:
    """A `GlobalPlanner` that gives each agent one of a few routes, which are shared by its whole flow."""

    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.fields, self.matrices = list[CostField](), list[csr_matrix]()
        self.open_ground = ground
        self.parked = np.zeros(len(ground.points), bool)
        self.updates = 0
        # For each agent: the index of its flow's first field and their number, and which of those it follows.
        self.field_ranges = np.zeros((len(routed.nodes), 2), int)
        self.chosen = np.zeros(len(routed.nodes), int)
        for number, routes in enumerate(flow_routes):
            own = np.flatnonzero(routed.flows == number)
            fields, matrices, widths = alternative_routes(ground, routes, progress)
            costs = np.array([field.costs[routed.nodes[own]] for field in fields]).T
            odds = exp((costs[:, :1] - costs) / (CHOICE_SHARE * costs[:, :1] + CHOICE_LENGTH * ground.size))
            weights = (widths * odds).cumsum(axis=1)
            self.field_ranges[own] = len(self.fields), len(fields)
            self.chosen[own] = (routed.random_draws[own, None] * weights[:, -1:] > weights).sum(axis=1)
            self.fields, self.matrices = self.fields + fields, self.matrices + matrices

    def observe(self, state: CrowdState) -> None:
        """Search the routes again if an unyielding disc has come to stand somewhere, or has left."""
        self.updates += 1
        if self.updates % PARKED_INTERVAL != 1:
            return
        ground = self.ground
        parked = parked_nodes(self.ground, state.discs)
        if (parked != self.parked).any():
            self.parked = parked
            self.open_ground = ground.without(parked)
            cost_factors = np.where(parked, PARKED_COST, 1.0)
            goals = [np.flatnonzero(field.costs == 0) for field in self.fields]
            self.fields = [
                CostField.to(scaled_costs(m, cost_factors), own) for m, own in zip(self.matrices, goals, strict=True)
            ]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        """Return each agent's local goal: the furthest visible node of its route, shifted into its lane."""
        ids = state.ids[rows]
        found = np.empty((len(rows), 3))
        fields = self.field_ranges[ids, 0] + self.chosen[ids]
        for field in np.unique(fields).tolist():
            own = rows[fields == field]
            lanes = self.routed.lanes[ids[fields == field]]
            routes = self.flow_routes[self.routed.flows[ids[fields == field][0]]]
            places = state.places[own]
            local_goals = self.open_ground.furthest_visible(
                self.fields[field].next_nodes, places, state.nodes[own], routes.lanes(lanes)
            )
            found[fields == field] = shifted_into_lanes(
                self.open_ground, places, local_goals, lanes if routes.keeps_right else None
            )
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        """Put each stuck agent on the next route of its flow."""
        ids = state.ids[rows]
        self.chosen[ids] = (self.chosen[ids] + 1) % self.field_ranges[ids, 1]


def shifted_into_lanes(ground: CrowdGround, places: Floats, local_goals: Floats, lanes: Floats | None) -> Floats:
    """Return local goals with which agents keep their share of the width between two walls.

    Otherwise all would make for the middle. `lanes` are given for a flow that keeps right, and an agent that is further
    left than its lane then goes over to it.
    """
    offsets = local_goals - places
    most = MOST_LANE_WIDTH * ground.size
    distances = length(offsets[:, :2])[:, None] + 1e-9
    ahead = places + offsets * np.minimum(LANE_LOOK_AHEAD * ground.size / distances, 1)
    left = cross(Z, offsets / distances)
    there, here = (
        np.array([ground.free_distance(at, side * left, most) for side in (-1, 1)]) for at in (ahead, places)
    )
    shares = here[0] / (here.sum(axis=0) + 1e-9)
    is_between = there.sum(axis=0) < most
    if lanes is None:
        is_between &= here.sum(axis=0) < most
    else:
        shares = np.minimum(np.where(here.sum(axis=0) < most, shares, 1), RIGHT_SIDE * lanes)
    moved = ahead + (shares.clip(0.06, 0.94) * there.sum(axis=0) - there[0])[:, None] * left
    is_between[is_between] = ground.is_straight(places[is_between], moved[is_between])
    is_between[is_between] = ground.is_straight(moved[is_between], local_goals[is_between])
    return np.where(is_between[:, None] & (distances > 0.5 * LANE_LOOK_AHEAD * ground.size), moved, local_goals)


def alternative_routes(
    ground: CrowdGround, routes: FlowRoutes, progress: Progress
) -> tuple[list[CostField], list[csr_matrix], Floats]:
    """Return a flow's routes through different gates, with the best first.

    The three results are the routes' cost fields, their matrices of link costs, and their least widths in metres.
    """
    size = ground.size
    starts = ground.points[routes.starts]
    start = routes.starts[length(starts - starts.mean(axis=0)).argmin()]
    field = routes.field
    matrices = [routes.matrix]
    cost_factors = np.ones(len(ground.points))
    fields = list[CostField]()
    widths = []
    longest = (1 + MOST_DETOUR) * field.costs[start] + EXTRA_DETOUR * size
    while len(fields) < MOST_ROUTES and field.costs[start] <= longest:
        progress.tick()
        path = field.path(start)
        inner = path[(length(ground.points[path, None] - ground.points[path[[0, -1]]]) > END_ZONE * size).all(axis=1)]
        clearance = ground.clearance[inner].min(initial=MOST_CLEARANCE * size)
        if (cost_factors[path] > 1).any():
            break
        fields.append(field)
        widths.append(2 * max(clearance, 0) + 0.5 * size)
        if clearance > OPEN_SHARE * MOST_CLEARANCE * size:
            break
        gate = ground.points[inner[ground.clearance[inner].argmin()]]
        cost_factors[length(ground.points - gate) < 1.5 * clearance + 0.6 * size] = GATE_COST
        matrices.append(scaled_costs(routes.matrix, cost_factors))
        field = CostField.to(matrices[-1], routes.goals)
    return fields, matrices[: len(fields)], np.array(widths)
