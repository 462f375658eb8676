"""Lead each agent that has claimed a seat to the spot in front of it, round the legs of those who sit."""

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from .global_planner import CostField, CrowdState, parked_nodes
from .ground import CrowdGround, scaled_costs

# Lengths are for an adult, and are multiplied by the character's size.
LEG_ROOM = 0.8  # metres round each seat's spot that a route to a seat avoids; tuned
LEG_ROOM_COST = 12.0  # the factor on costs on the spot itself, which falls to 1 at that distance; tuned
PASSING_ROOM = 0.62  # metres from a spot within which a route is barred once somebody sits there; tuned
TURNING_IN = 0.35  # metres from its end within which a route is barred by no neighbour; tuned
LOOK_AHEAD = 1.5  # metres along such a route within which the local goal lies; tuned
LAST_STRETCH = 0.75  # metres from its spot within which an agent heads straight for it; tuned


class SeatRoutes:
    """The routes to the (n, 3) spots of a crowd's seats. Unlike a spot in an area, a seat may be out of sight."""

    def __init__(self, ground: CrowdGround, spots: Floats) -> None:
        self.ground = self.open_ground = ground
        self._spots = cKDTree(spots)
        distances = self._spots.query(ground.points)[0] / ground.size
        self._matrix = scaled_costs(ground.matrix, np.interp(distances, (0, LEG_ROOM), (LEG_ROOM_COST, 1)))
        self._next_nodes: dict[int, Ints] = {}

    def barring(self, starts: Ints) -> Bools:
        """Tell for each pair of seats whether sitting on the first bars the way from some nodes to the second."""
        ground, spots = self.ground, self._spots.data
        field = CostField.to(self._matrix, starts)
        found = np.zeros((len(spots), len(spots)), bool)
        for seat, node in enumerate(ground.locate(spots)[0].tolist()):
            route = ground.points[field.path(node)]
            route = route[length(route - spots[seat]) > TURNING_IN * ground.size]
            for near in self._spots.query_ball_point(route, PASSING_ROOM * ground.size):
                found[near, seat] = True
        costs = field.costs[ground.locate(spots)[0]]
        return np.asarray(found & (costs[:, None] < costs))

    def observe(self, state: CrowdState) -> None:
        """Note who sits or stands in the way now."""
        self.open_ground = self.ground.without(parked_nodes(self.ground, state.discs))

    def local_goal(self, place: Floats, node: int, spot: Floats) -> Floats:
        """Return the local goal of an agent that is at a place on some node, and is going to a seat's spot."""
        ground = self.ground
        if length(spot - place) < LAST_STRETCH * ground.size and ground.is_straight(place[None], spot[None])[0]:
            return spot
        if (goal := int(ground.locate(spot[None])[0][0])) not in self._next_nodes:
            self._next_nodes[goal] = CostField.to(self._matrix, np.array([goal])).next_nodes
        ahead = self.open_ground.furthest_visible(
            self._next_nodes[goal], place[None], np.array([node]), most=LOOK_AHEAD * ground.size
        )
        return np.asarray(ahead[0])
