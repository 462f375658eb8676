"""A global planner on multi-agent navigation graphs (MaNG: Sud, Andersen, Curtis, Lin and Manocha, 2008).

Every disc is a site, and each node of the ground has its nearest and its second-nearest site. An agent needs the
Voronoi diagram of all sites but itself. Outside its own cell that is the first-order diagram, which all agents share,
so one search serves each goal. Inside its cell it is the second-order diagram. Cost falls with clearance, which puts
the cheapest paths on the diagrams' edges.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress
from .global_planner import PARKED_COST, CostField, CrowdState, FlowRoutes, RoutedAgents, parked_nodes
from .ground import CrowdGround, scaled_costs
from .neighbours import RADIUS

# Lengths are for an adult, and are multiplied by the character's size.
AMPLE_CLEARANCE = 0.9  # metres from a disc beyond which more clearance is no better; tuned
LOOK_AHEAD = 2.5  # metres along its path within which an agent's local goal lies; tuned
CRAMPED_COST = 3.0  # extra cost for each metre with no clearance; tuned


class VoronoiPlanner:
    """A `GlobalPlanner` whose routes keep as clear of all other discs as they can."""

    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.fields = list[CostField]()
        self.exits = np.zeros(len(routed.nodes), int)

    def observe(self, state: CrowdState) -> None:
        """Search each flow's routes again, and find the node by which each agent best leaves its own cell."""
        ground, discs, size = self.ground, state.discs, self.ground.size
        away, sites = cKDTree(discs[:, :3]).query(ground.points, 2, distance_upper_bound=(AMPLE_CLEARANCE + 0.3) * size)
        clearance = away - np.append(discs[:, RADIUS], 0)[sites]
        cost_factors = 1 + CRAMPED_COST * (1 - clearance / (AMPLE_CLEARANCE * size)).clip(0, 1) ** 2
        cost_factors[parked_nodes(ground, discs)] = PARKED_COST
        self.fields = [
            CostField.to(scaled_costs(routes.matrix, cost_factors[:, 0]), routes.goals) for routes in self.flow_routes
        ]

        # The best exit has the least total: straight to it by the second-order costs, and on by the first-order ones.
        nodes = np.flatnonzero(sites[:, 0] < len(state.ids))
        owners = sites[nodes, 0]
        costs_to_go = np.array([field.costs[nodes] for field in self.fields])
        totals = costs_to_go[self.routed.flows[state.ids[owners]], np.arange(len(nodes))]
        totals += (
            length(ground.points[nodes] - state.places[owners])
            * cost_factors[nodes, 1]
            * ground.graph.cost_rates[nodes]
        )
        order = np.argsort(totals, kind="stable")
        order = order[ground.is_straight(state.places[owners[order]], ground.points[nodes[order]])]
        rows, firsts = np.unique(owners[order], return_index=True)
        self.exits[state.ids] = state.nodes
        self.exits[state.ids[rows]] = nodes[order[firsts]]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        """Return each agent's local goal: the furthest visible node of the path from its cell's exit."""
        ids = state.ids[rows]
        found = np.empty((len(rows), 3))
        most = LOOK_AHEAD * self.ground.size
        for number, field in enumerate(self.fields):
            own = self.routed.flows[ids] == number
            places, exits = state.places[rows[own]], self.exits[ids[own]]
            nodes = np.where(self.ground.is_straight(places, self.ground.points[exits]), exits, state.nodes[rows[own]])
            found[own] = self.ground.furthest_visible(
                field.next_nodes, places, nodes, self.flow_routes[number].lanes(self.routed.lanes[ids[own]]), most
            )
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        """Do nothing, since these routes already go round whoever is in the way."""
