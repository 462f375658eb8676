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
        self, ground: CrowdGround, people: Agents, layout: CrowdLayout, routes: str, progress: Progress
    ) -> None:
        self.ground, self.people, self.layout = ground, people, layout
        party = RoutedAgents(people.flows, ground.graph.finder.query(layout.starts)[1], people.lanes, people.whims)
        self.router: GlobalPlanner = ROUTERS[routes](ground, layout.streams, party, progress)
        self.points, self.claims = layout.starts.copy(), np.full(len(people), -1)
        self._costs = np.array([stream.field.costs for stream in layout.streams])
        self._due, self._next_look = np.full(len(people), -np.inf), -np.inf
        self._is_free = np.ones(len(layout.spots), bool)

    def costs(self, who: Ints, nodes: Ints) -> Floats:
        """From some nodes to their goals."""
        return self._costs[self.people.flows[who], nodes]

    def update(self, moment: CrowdState, is_on_the_way: Bools, time: float) -> None:
        """One whose aim is far off need not look again so soon."""
        if time >= self._next_look - 1e-6:
            self._next_look = time + LOOKS_EVERY
            self.router.observe(moment)
        rows = np.flatnonzero((self._due[moment.who] <= time) & is_on_the_way)
        who, size = moment.who[rows], self.ground.size
        is_near = (self.costs(who, moment.nodes[rows]) < CLAIMS * size) | (self.claims[who] >= 0)
        claiming = rows[is_near & ~self.layout.leaves[self.people.flows[who]]]
        self._claim(moment.who[claiming], moment.places[claiming])
        has_spot = self.claims[who] >= 0
        self.points[who[has_spot]] = self.layout.spots[self.claims[who[has_spot]]]
        self.points[who[~has_spot]] = self.router.aims(moment, rows[~has_spot])
        self._due[who] = time + (length(self.points[who] - moment.places[rows]) / (12 * size)).clip(0.15, 2.0)

    def _claim(self, who: Ints, places: Floats) -> None:
        """The deepest free spot that is not far out of its way, so that those who follow need not pass it."""
        spots, holds = self.layout.spots, self.claims[who] >= 0
        lost = who[holds][~self.ground.is_straight(places[holds], spots[self.claims[who[holds]]])]
        self._is_free[self.claims[lost]], self.claims[lost] = True, -1
        for one, place in zip(who[self.claims[who] < 0], places[self.claims[who] < 0], strict=True):
            depths, mates = self.layout.depths[self.people.flows[one]], self.people.mates[one]
            free, mates = np.flatnonzero(self._is_free & np.isfinite(depths)), self.claims[mates[mates >= 0]]
            away = length(spots[free] - place)
            costs = length(spots[free] - spots[mates.max()]) if (mates >= 0).any() else away - DEEPER * depths[free]
            for ranking in (costs, away):
                best = np.argpartition(ranking, CHOICES)[:CHOICES] if len(free) > CHOICES else np.arange(len(free))
                if len(best := best[self.ground.is_straight(place, spots[free[best]])]):
                    self.claims[one] = free[best[ranking[best].argmin()]]
                    self._is_free[self.claims[one]] = False
                    break
