"""Keep each agent's local goal up to date: a point along its route, and at last a spot of its own in the goal area."""

from collections.abc import Callable

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress
from .adaptive import AdaptiveRoadmapPlanner
from .agents import Agents
from .choices import ADAPTIVE, CORRIDORS, VORONOI
from .corridors import CorridorPlanner
from .global_planner import CrowdState, GlobalPlanner, RoutedAgents
from .ground import CrowdGround
from .layout import DEPTH_VALUE, CrowdLayout
from .seat_claims import SeatClaims
from .voronoi import VoronoiPlanner

PLANNER_CLASSES: dict[str, Callable[..., GlobalPlanner]] = {
    CORRIDORS: CorridorPlanner,
    ADAPTIVE: AdaptiveRoadmapPlanner,
    VORONOI: VoronoiPlanner,
}
UPDATE_INTERVAL = 0.5  # seconds between two updates of the global planner; tuned
REFRESH_SPEED = 12  # m/s in an adult: a local goal is kept for its distance over this; tuned
REFRESH_RANGE = (0.15, 2.0)  # the least and the most seconds for which it is kept; tuned
CLAIM_DISTANCE = 3.5  # metres in an adult from the goal area, at which an agent picks its spot; tuned
SPOTS_TRIED = 12  # of the best spots that are tested for being visible; tuned


class LocalGoals:
    """The local goals of all of a crowd's agents, and the global planner that gives them.

    `points` has each agent's local goal. `claims` has the index of the spot that each has claimed, or -1.
    `wants_seat` tells for each agent whether its spots are in front of seats.
    """

    def __init__(
        self, ground: CrowdGround, agents: Agents, layout: CrowdLayout, planner_name: str, progress: Progress
    ) -> None:
        self.ground, self.agents, self.layout = ground, agents, layout
        routed = RoutedAgents(
            agents.flows, ground.graph.node_tree.query(layout.starts)[1], agents.lanes, agents.random_draws
        )
        self.global_planner: GlobalPlanner = PLANNER_CLASSES[planner_name](ground, layout.flow_routes, routed, progress)
        self.points = layout.starts.copy()
        self.claims = np.full(len(agents), -1)
        self._costs = np.array([routes.field.costs for routes in layout.flow_routes])
        self._due = np.full(len(agents), -np.inf)
        self._next_update = -np.inf
        self._is_free = np.ones(len(layout.spots), bool)
        self.wants_seat = np.take(np.isfinite(layout.depths + layout.seat_yaws).any(axis=1), agents.flows)
        self._seats = SeatClaims(ground, agents, layout, self.claims) if self.wants_seat.any() else None

    def costs(self, ids: Ints, nodes: Ints) -> Floats:
        """Return the cost of the cheapest path from each of some nodes to the goal area of the agent on it."""
        return self._costs[self.agents.flows[ids], nodes]

    def update(self, state: CrowdState, is_on_the_way: Bools, time: float) -> None:
        """Renew the local goals that are due. A goal that is far off is kept for longer."""
        if time >= self._next_update - 1e-6:
            self._next_update = time + UPDATE_INTERVAL
            self.global_planner.observe(state)
            if self._seats:
                self._seats.routes.observe(state)
        rows = np.flatnonzero((self._due[state.ids] <= time) & is_on_the_way)
        ids = state.ids[rows]
        size = self.ground.size
        is_near = (self.costs(ids, state.nodes[rows]) < CLAIM_DISTANCE * size) | (self.claims[ids] >= 0)
        claiming = rows[is_near & ~self.layout.leaves[self.agents.flows[ids]]]
        claiming, sitting = (claiming[self.wants_seat[state.ids[claiming]] == wants] for wants in (False, True))
        self._claim(state.ids[claiming], state.places[claiming])
        if self._seats:
            self._seats.update(state, sitting)
        has_spot = self.claims[ids] >= 0
        self.points[ids[has_spot]] = self.layout.spots[self.claims[ids[has_spot]]]
        if self._seats:
            self.points[state.ids[sitting]] = self._seats.local_goals(state, sitting)
        self.points[ids[~has_spot]] = self.global_planner.local_goals(state, rows[~has_spot])
        distances = length(self.points[ids] - state.places[rows])
        self._due[ids] = time + (distances / (REFRESH_SPEED * size)).clip(*REFRESH_RANGE)

    def _claim(self, ids: Ints, places: Floats) -> None:
        """Give a free, visible spot to each of some agents that has none, or has lost sight of its own.

        An agent takes the spot nearest to a companion's, or else the deepest that is not far out of its way, so that
        those who follow need not pass it.
        """
        spots = self.layout.spots
        holds = self.claims[ids] >= 0
        lost = ids[holds][~self.ground.is_straight(places[holds], spots[self.claims[ids[holds]]])]
        self._is_free[self.claims[lost]] = True
        self.claims[lost] = -1
        for agent, place in zip(ids[self.claims[ids] < 0], places[self.claims[ids] < 0], strict=True):
            depths = self.layout.depths[self.agents.flows[agent]]
            companions = self.agents.companions[agent]
            free = np.flatnonzero(self._is_free & np.isfinite(depths))
            companions = self.claims[companions[companions >= 0]]
            away = length(spots[free] - place)
            costs = (
                length(spots[free] - spots[companions.max()])
                if (companions >= 0).any()
                else away - DEPTH_VALUE * depths[free]
            )
            for ranking in (costs, away):
                best = (
                    np.argpartition(ranking, SPOTS_TRIED)[:SPOTS_TRIED]
                    if len(free) > SPOTS_TRIED
                    else np.arange(len(free))
                )
                if len(best := best[self.ground.is_straight(place, spots[free[best]])]):
                    self.claims[agent] = free[best[ranking[best].argmin()]]
                    self._is_free[self.claims[agent]] = False
                    break
