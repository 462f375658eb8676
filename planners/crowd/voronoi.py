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
from .global_planner import PARKED, CostField, CrowdState, FlowRoutes, RoutedAgents, parked_on
from .ground import CrowdGround, with_tolls
from .neighbours import RADIUS

# Metres in an adult.
ROOMY, HORIZON = 0.9, 2.5  # more clearance than the first is no better; how far along its way a walker aims
CRAMPED = 3.0  # what a metre costs more with no clearance


class VoronoiPlanner:
    def __init__(
        self, ground: CrowdGround, streams: Sequence[FlowRoutes], party: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.streams, self.party = ground, streams, party
        self.fields, self.exits = list[CostField](), np.zeros(len(party.nodes), int)

    def observe(self, moment: CrowdState) -> None:
        ground, discs, size = self.ground, moment.discs, self.ground.size
        away, sites = cKDTree(discs[:, :3]).query(ground.points, 2, distance_upper_bound=(ROOMY + 0.3) * size)
        tolls = 1 + CRAMPED * (1 - (away - np.append(discs[:, RADIUS], 0)[sites]) / (ROOMY * size)).clip(0, 1) ** 2
        tolls[parked_on(ground, discs)] = PARKED
        self.fields = [CostField.to(with_tolls(stream.matrix, tolls[:, 0]), stream.goals) for stream in self.streams]

        # Each leaves its cell by the node that is best in all: straight there by the second order, and on by the first.
        nodes = np.flatnonzero(sites[:, 0] < len(moment.who))
        owners = sites[nodes, 0]
        onward = np.array([field.costs[nodes] for field in self.fields])
        totals = onward[self.party.streams[moment.who[owners]], np.arange(len(nodes))]
        totals += length(ground.points[nodes] - moment.places[owners]) * tolls[nodes, 1] * ground.graph.tolls[nodes]
        order = np.argsort(totals, kind="stable")
        order = order[ground.is_straight(moment.places[owners[order]], ground.points[nodes[order]])]
        rows, firsts = np.unique(owners[order], return_index=True)
        self.exits[moment.who] = moment.nodes
        self.exits[moment.who[rows]] = nodes[order[firsts]]

    def aims(self, moment: CrowdState, rows: Ints) -> Floats:
        who, found, most = moment.who[rows], np.empty((len(rows), 3)), HORIZON * self.ground.size
        for number, field in enumerate(self.fields):
            own = self.party.streams[who] == number
            places, exits = moment.places[rows[own]], self.exits[who[own]]
            nodes = np.where(self.ground.is_straight(places, self.ground.points[exits]), exits, moment.nodes[rows[own]])
            found[own] = self.ground.aims(
                field.onward, places, nodes, self.streams[number].lanes(self.party.lanes[who[own]]), most
            )
        return found

    def divert(self, moment: CrowdState, rows: Ints) -> None:
        """Its ways already go round whoever is in them."""
