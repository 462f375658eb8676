"""Decide which agent gets which seat, so that rows fill from the inside and nobody's legs bar another's way."""

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from .agents import Agents
from .global_planner import PARKED_SPEED, CrowdState
from .ground import CrowdGround
from .layout import DEPTH_VALUE, CrowdLayout
from .neighbours import RADIUS, VX, VY, WEIGHT
from .seat_routes import SeatRoutes

# Lengths are for an adult, and are multiplied by the character's size.
NEIGHBOUR_DISTANCE = 0.8  # metres within which two seats are next to each other; tuned
COVERING_SHARE = 0.85  # of the sum of two radii: a disc at rest that is nearer to a spot leaves no room on it; tuned
SWAP_DISTANCE = 1.5  # metres from its seat within which an agent may still swap it for one further in; tuned
# Metres that an agent walks further to avoid each of these kinds of seat; tuned.
NEIGHBOUR_COST = 2.0  # one next to a stranger
BARRING_COST = 8.0  # one that bars the way to a free seat, if those that are not barred would then be too few
BARRED_COST = 16.0  # one behind the legs of someone who has sat down
OCCUPIED_COST = 24.0  # one whose spot is covered, as by somebody who has yet to get up


class SeatClaims:
    """The claims of a crowd's agents on seats. `claims` has each agent's spot or -1, and is changed in place.

    An agent that starts on one of the seats of its goal has claimed that from the beginning.
    """

    def __init__(self, ground: CrowdGround, agents: Agents, layout: CrowdLayout, claims: Ints) -> None:
        self.size, self.agents, self.layout, self.claims = ground.size, agents, layout, claims
        self._indices = np.flatnonzero(np.isfinite(layout.seat_yaws))  # of the seats among the layout's spots
        self._spots, self._depths = layout.spots[self._indices], layout.depths[:, self._indices]
        self._owners = np.full(len(self._indices), -1)
        for agent in np.flatnonzero(np.isfinite(layout.start_yaws)).tolist():
            is_own = (self._spots == layout.starts[agent]).all(axis=1) & np.isfinite(self._depths[agents.flows[agent]])
            for seat in np.flatnonzero(is_own).tolist():
                self._give(seat, agent)
        self.routes = SeatRoutes(ground, self._spots)
        flows = np.flatnonzero(np.isfinite(self._depths).any(axis=1)).tolist()
        self._barring = {flow: self.routes.barring(layout.flow_routes[flow].starts) for flow in flows}

    def update(self, state: CrowdState, rows: Ints) -> None:
        """Give a seat to each agent in some rows of a state that has none, or finds no room in front of its own.

        An agent that would bar the way of another is moved further in.
        """
        for row in rows.tolist():
            is_own = self._owners == (agent := state.ids[row])
            if not (is_own & ~self._is_covered(state, agent)).any():
                self._owners[is_own] = self.claims[agent] = -1
                self._claim(state, row)
            self._move_on(state, row)

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        """Return the (rows, 3) local goals of some agents that have claimed seats."""
        spots = self.layout.spots[self.claims[state.ids[rows]]]
        return np.reshape(list(map(self.routes.local_goal, state.places[rows], state.nodes[rows], spots)), (-1, 3))

    def _is_covered(self, state: CrowdState, agent: int) -> Bools:
        """Tell for each seat whether an unyielding disc at rest leaves an agent no room on its spot."""
        discs = state.discs
        discs = discs[(discs[:, WEIGHT] == 0) & (length(discs[:, VX : VY + 1]) < PARKED_SPEED * self.size)]
        reaches = COVERING_SHARE * (discs[:, RADIUS] + self.agents.radii[agent])
        return np.asarray((length(self._spots[:, None] - discs[:, :3]) < reaches).any(axis=1))

    def _give(self, seat: int, agent: int) -> None:
        self._owners[seat], self.claims[agent] = agent, self._indices[seat]

    def _claim(self, state: CrowdState, row: int) -> None:
        """Give one agent a free seat: by its companions, or else deep in and by no stranger."""
        agent, spots = state.ids[row], self._spots
        flow = self.agents.flows[agent]
        is_taken = self._owners >= 0
        is_free = ~is_taken & np.isfinite(self._depths[flow])
        companions = self.agents.companions[agent]
        if (claimed := self.claims[companions[companions >= 0]].max(initial=-1)) >= 0:
            costs = length(spots - self.layout.spots[claimed]) / self.size
        else:
            costs = (length(spots - state.places[row]) - DEPTH_VALUE * self._depths[flow]) / self.size
            costs += NEIGHBOUR_COST * (length(spots[:, None] - spots[is_taken]) < NEIGHBOUR_DISTANCE * self.size).any(1)
        barring = self._barring[flow]
        is_barred = barring[is_taken & ~np.isin(self._owners, state.ids)].any(axis=0)
        others = np.isfinite(self._depths[self.agents.flows[self.claims < 0]][:, is_free]).any(axis=1).sum() - 1
        is_open = is_free & ~barring[is_taken].any(axis=0)
        left = is_open.sum() - is_open - barring[:, is_open].sum(axis=1)
        costs += BARRING_COST * (barring[:, is_free].any(axis=1) & (left < others)) + BARRED_COST * is_barred
        costs += OCCUPIED_COST * self._is_covered(state, agent)
        self._give(int(np.where(is_free, costs, np.inf).argmin()), agent)

    def _move_on(self, state: CrowdState, row: int) -> None:
        """Have an agent that is about to sit in the way of one who comes later swap seats with that one."""
        agent, place = state.ids[row], state.places[row]
        seat, flow = int(np.searchsorted(self._indices, self.claims[agent])), self.agents.flows[agent]
        if length(self._spots[seat] - place) > SWAP_DISTANCE * self.size:
            return
        is_behind = self._barring[flow][seat] & np.isin(self._owners, state.ids) & np.isfinite(self._depths[flow])
        for further in np.flatnonzero(is_behind).tolist():
            other = self._owners[further]
            away = length(self._spots[further] - (place, state.places[np.searchsorted(state.ids, other)]))
            if away[0] < away[1] and np.isfinite(self._depths[self.agents.flows[other], seat]):
                self._give(further, agent)
                self._give(seat, other)
                return
