"""MaNG: ways along the Voronoi graph of everyone else (Sud, Andersen, Curtis, Lin and Manocha, 2008).

Each node of the ground has its nearest and its second-nearest site. A walker needs the diagram of all sites but
itself. Outside its own cell that is the first-order diagram, which all share, so one search serves each goal. Inside,
it is the second-order one. Cost falls with clearance, which puts the cheapest ways on the diagrams' edges.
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

# Metres in an adult.
ROOMY, HORIZON = 0.9, 2.5  # more clearance than the first is no better; how far along its way a walker aims
CRAMPED = 3.0  # what a metre costs more with no clearance


class VoronoiPlanner:
    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.fields = list[CostField]()
        self.exits = np.zeros(len(routed.nodes), int)

    def observe(self, state: CrowdState) -> None:
        ground, discs, size = self.ground, state.discs, self.ground.size
        away, sites = cKDTree(discs[:, :3]).query(ground.points, 2, distance_upper_bound=(ROOMY + 0.3) * size)
        cost_factors = (
            1 + CRAMPED * (1 - (away - np.append(discs[:, RADIUS], 0)[sites]) / (ROOMY * size)).clip(0, 1) ** 2
        )
        cost_factors[parked_nodes(ground, discs)] = PARKED_COST
        self.fields = [
            CostField.to(scaled_costs(routes.matrix, cost_factors[:, 0]), routes.goals) for routes in self.flow_routes
        ]

        # Each leaves its cell by the node that is best in all: straight there by the second order, and on by the first.
        nodes = np.flatnonzero(sites[:, 0] < len(state.ids))
        owners = sites[nodes, 0]
        next_nodes = np.array([field.costs[nodes] for field in self.fields])
        totals = next_nodes[self.routed.flows[state.ids[owners]], np.arange(len(nodes))]
        totals += (
            length(ground.points[nodes] - state.places[owners]) * cost_factors[nodes, 1] * ground.graph.tolls[nodes]
        )
        order = np.argsort(totals, kind="stable")
        order = order[ground.is_straight(state.places[owners[order]], ground.points[nodes[order]])]
        rows, firsts = np.unique(owners[order], return_index=True)
        self.exits[state.ids] = state.nodes
        self.exits[state.ids[rows]] = nodes[order[firsts]]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        ids = state.ids[rows]
        found = np.empty((len(rows), 3))
        most = HORIZON * self.ground.size
        for number, field in enumerate(self.fields):
            own = self.routed.flows[ids] == number
            places, exits = state.places[rows[own]], self.exits[ids[own]]
            nodes = np.where(self.ground.is_straight(places, self.ground.points[exits]), exits, state.nodes[rows[own]])
            found[own] = self.ground.local_goals(
                field.next_nodes, places, nodes, self.flow_routes[number].lanes(self.routed.lanes[ids[own]]), most
            )
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        """Its ways already go round whoever is in them."""
