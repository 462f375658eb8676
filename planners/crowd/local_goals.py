"""Where each walker is heading just now: along its route, and at last for a spot of its own in the goal."""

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
from .layout import CrowdLayout
from .voronoi import VoronoiPlanner

ROUTERS: dict[str, Callable[..., GlobalPlanner]] = {
    CORRIDORS: CorridorPlanner,
    ADAPTIVE: AdaptiveRoadmapPlanner,
    VORONOI: VoronoiPlanner,
}
LOOKS_EVERY, CHOICES = 0.5, 12  # seconds between a router's looks, and spots that are tried at once
CLAIMS = 3.5  # metres in an adult from the goal, when it picks its spot
DEEPER = 1.35  # metres that it walks further for a spot that is a metre deeper


class LocalGoals:
    """Arrays are over all the people."""

    def __init__(
        self, ground: CrowdGround, agents: Agents, layout: CrowdLayout, planner_name: str, progress: Progress
    ) -> None:
        self.ground, self.people, self.layout = ground, agents, layout
        routed = RoutedAgents(
            agents.flows, ground.graph.finder.query(layout.starts)[1], agents.lanes, agents.random_draws
        )
        self.router: GlobalPlanner = ROUTERS[planner_name](ground, layout.flow_routes, routed, progress)
        self.points = layout.starts.copy()
        self.claims = np.full(len(agents), -1)
        self._costs = np.array([routes.field.costs for routes in layout.flow_routes])
        self._due = np.full(len(agents), -np.inf)
        self._next_look = -np.inf
        self._is_free = np.ones(len(layout.spots), bool)

    def costs(self, ids: Ints, nodes: Ints) -> Floats:
        """From some nodes to their goals."""
        return self._costs[self.people.flows[ids], nodes]

    def update(self, state: CrowdState, is_on_the_way: Bools, time: float) -> None:
        """One whose aim is far off need not look again so soon."""
        if time >= self._next_look - 1e-6:
            self._next_look = time + LOOKS_EVERY
            self.router.observe(state)
        rows = np.flatnonzero((self._due[state.ids] <= time) & is_on_the_way)
        ids = state.ids[rows]
        size = self.ground.size
        is_near = (self.costs(ids, state.nodes[rows]) < CLAIMS * size) | (self.claims[ids] >= 0)
        claiming = rows[is_near & ~self.layout.leaves[self.people.flows[ids]]]
        self._claim(state.ids[claiming], state.places[claiming])
        has_spot = self.claims[ids] >= 0
        self.points[ids[has_spot]] = self.layout.spots[self.claims[ids[has_spot]]]
        self.points[ids[~has_spot]] = self.router.local_goals(state, rows[~has_spot])
        self._due[ids] = time + (length(self.points[ids] - state.places[rows]) / (12 * size)).clip(0.15, 2.0)

    def _claim(self, ids: Ints, places: Floats) -> None:
        """The deepest free spot that is not far out of its way, so that those who follow need not pass it."""
        spots = self.layout.spots
        holds = self.claims[ids] >= 0
        lost = ids[holds][~self.ground.is_straight(places[holds], spots[self.claims[ids[holds]]])]
        self._is_free[self.claims[lost]] = True
        self.claims[lost] = -1
        for one, place in zip(ids[self.claims[ids] < 0], places[self.claims[ids] < 0], strict=True):
            depths = self.layout.depths[self.people.flows[one]]
            companions = self.people.companions[one]
            free = np.flatnonzero(self._is_free & np.isfinite(depths))
            companions = self.claims[companions[companions >= 0]]
            away = length(spots[free] - place)
            costs = (
                length(spots[free] - spots[companions.max()])
                if (companions >= 0).any()
                else away - DEEPER * depths[free]
            )
            for ranking in (costs, away):
                best = np.argpartition(ranking, CHOICES)[:CHOICES] if len(free) > CHOICES else np.arange(len(free))
                if len(best := best[self.ground.is_straight(place, spots[free[best]])]):
                    self.claims[one] = free[best[ranking[best].argmin()]]
                    self._is_free[self.claims[one]] = False
                    break
