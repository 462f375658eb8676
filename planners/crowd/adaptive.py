"""AERO: a roadmap that gives way to what moves (Sud, Gayle, Andersen, Guy, Lin and Manocha, 2007).

Milestones lie a few steps apart on the navigation graph, and each link between two is a chain of particles on
springs. What does not yield pushes them aside. A link that is still touched, or pushed off the ground, is broken until
it comes free. Each milestone has a band of the ground, and a link costs more the more people there are in its bands.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import Z, cross, distances_along, length, unit
from ..navigation.tiles import CELL, COARSE
from ..progress import Progress
from .global_planner import CostField, CrowdState, FlowRoutes, RoutedAgents
from .ground import CrowdGround
from .neighbours import RADIUS, WEIGHT

PARTICLES, RELAXATIONS, AHEAD = 7, 6, 3  # in a link, for each look, and the links along which a walker aims
SPRING, ANCHOR = 0.35, 0.25  # the share of the way to its neighbours' mean, and back to its rest, in one relaxation
# Metres in an adult.
SPACING, BERTH, TOUCH = 1.7, 0.55, 0.2  # between milestones, that a link likes to keep from a disc, and must keep
MOST_STRETCH, ASIDE = 1.8, 0.7
CONGESTION, MEMORY = 2.5, 0.75  # the cost of one person to a m², and the share of the last look that is kept
BROKEN = 200.0  # metres more, so that one who has no other way goes up to the break and waits


class AdaptiveRoadmapPlanner:
    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.milestones = _milestones(ground, flow_routes)
        costs, back, sources = dijkstra(ground.matrix, indices=self.milestones, return_predecessors=True, min_only=True)
        self.bands = np.searchsorted(self.milestones, sources)
        self.inward = CostField(costs, back.astype(np.int64))
        self.ends, self.lengths, self.rest = self._links(progress)
        self.particles = self.rest.copy()
        self.is_broken = np.zeros(len(self.rest), bool)
        width = np.where(ground.graph.room < ground.graph.room.max(), CELL, COARSE * CELL) * ground.size
        self.areas = np.bincount(self.bands[sources >= 0], width[sources >= 0] ** 2, len(self.milestones)) + 0.5
        self.densities = np.zeros(len(self.milestones))
        self.fields = list[CostField]()
        numbers = np.arange(1, len(self.ends) + 1)
        shape = (len(self.milestones),) * 2
        self.numbers = csr_matrix(
            (np.r_[numbers, -numbers], tuple(np.vstack([self.ends, self.ends[:, ::-1]]).T)), shape
        )

    def observe(self, state: CrowdState) -> None:
        self._deform(state.discs[state.discs[:, WEIGHT] == 0])
        counts = np.bincount(self.bands[state.nodes], minlength=len(self.milestones))
        self.densities = MEMORY * self.densities + (1 - MEMORY) * (counts - 1).clip(min=0) / self.areas
        crowding = CONGESTION * self.densities[self.ends].mean(axis=1) * self.ground.size**2
        costs = self.lengths * self._stretch() * (1 + crowding)
        matrix = self.numbers.astype(float)
        matrix.data = (costs + BROKEN * self.is_broken)[np.abs(self.numbers.data) - 1]
        self.fields = [
            CostField.to(matrix, np.flatnonzero(np.isin(self.milestones, s.goals))) for s in self.flow_routes
        ]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        found = np.empty((len(rows), 3))
        ground = self.ground
        for number, (routes, field) in enumerate(zip(self.flow_routes, self.fields, strict=True)):
            chosen = np.flatnonzero(self.routed.flows[state.ids[rows]] == number)
            places, nodes = state.places[rows[chosen]], state.nodes[rows[chosen]]
            bands = self.bands[nodes]
            is_there = field.next_nodes[bands] < 0
            points = self._ahead(field, bands)
            usable = ground.is_straight(places[:, None], points) & self._is_clear(state, places, points)
            usable[:, : PARTICLES // 2 + 1] = False  # these lie in its own band
            furthest = points.shape[1] - 1 - usable[:, ::-1].argmax(axis=1)
            local_goals = np.where(
                usable.any(axis=1, keepdims=True),
                points[np.arange(len(points)), furthest],
                self._unseen(places, nodes, points),
            )
            if routes.keeps_right:
                local_goals = self._to_the_right(places, local_goals, self.routed.lanes[state.ids[rows[chosen]]])
            local_goals[is_there] = ground.local_goals(routes.field.next_nodes, places[is_there], nodes[is_there])
            found[chosen] = local_goals
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        np.add.at(self.densities, self.bands[state.nodes[rows]], 1 / self.ground.size**2)

    def _to_the_right(self, places: Floats, local_goals: Floats, lanes: Floats) -> Floats:
        """Both ways share each link, so against a stream it aims as far beside the link as it can."""
        right = cross(unit((local_goals - places) * (1, 1, 0)), Z) * (ASIDE + lanes)[:, None] * self.ground.size
        found = local_goals.copy()
        for share in (0.15, 0.3, 0.5, 0.75):
            is_free = self.ground.is_straight(places, local_goals + share * right)
            found[is_free] = (local_goals + share * right)[is_free]
        return found

    def _ahead(self, field: CostField, bands: Ints) -> Floats:
        """The particles of the next few links from some milestones."""
        parts = []
        for _ in range(AHEAD):
            next_nodes = np.where(field.next_nodes[bands] < 0, bands, field.next_nodes[bands])
            numbers = np.asarray(self.numbers[bands, next_nodes]).ravel() if len(bands) else bands
            chains = self.particles[np.abs(numbers) - 1] if len(self.ends) else np.zeros((len(bands), PARTICLES, 3))
            chains = np.where((numbers < 0)[:, None, None], chains[:, ::-1], chains)
            parts.append(
                np.where((numbers == 0)[:, None, None], self.ground.points[self.milestones[bands], None], chains)
            )
            bands = next_nodes
        return np.concatenate(parts, axis=1)

    def _unseen(self, places: Floats, nodes: Ints, points: Floats) -> Floats:
        """For one who cannot see out of its band: the furthest it sees of the link, or the way to its milestone."""
        seen = self.ground.is_straight(places[:, None], points[:, 1:PARTICLES])
        inward = self.ground.local_goals(self.inward.next_nodes, places, nodes)
        furthest = points[np.arange(len(points)), PARTICLES - 1 - seen[:, ::-1].argmax(axis=1)]
        return np.where(seen.any(axis=1, keepdims=True), furthest, inward)

    def _is_clear(self, state: CrowdState, places: Floats, points: Floats) -> Bools:
        """Whether lines would not cut the corner that their links take round a disc."""
        discs = state.discs[state.discs[:, WEIGHT] == 0]
        samples = places[:, None, None] + np.linspace(0.2, 1, 7)[:, None] * (points - places[:, None])[:, :, None]
        away, which = cKDTree(discs[:, :3]).query(samples)
        return (away > np.append(discs[:, RADIUS], 0)[which] + TOUCH * self.ground.size).all(axis=2)

    def _stretch(self) -> Floats:
        now, rest = (length(np.diff(chains, axis=1)).sum(axis=1) for chains in (self.particles, self.rest))
        return np.maximum(now / (rest + 1e-9), 1)

    def _deform(self, discs: Floats) -> None:
        size = self.ground.size
        finder = cKDTree(discs[:, :3])
        radii = np.append(discs[:, RADIUS], 0)
        shifts = self.particles - self.rest
        bound = radii.max() + BERTH * size
        for _ in range(RELAXATIONS):
            shifts[:, 1:-1] += SPRING * ((shifts[:, 2:] + shifts[:, :-2]) / 2 - shifts[:, 1:-1])
            shifts *= 1 - ANCHOR
            away, which = finder.query(self.rest + shifts, distance_upper_bound=bound)
            lack = radii[which] + BERTH * size - away
            pushed = (self.rest + shifts)[lack > 0]
            moved = pushed + lack[lack > 0, None] * unit((pushed - discs[which[lack > 0], :3]) * (1, 1, 0))
            shifts[lack > 0] += (moved - pushed) * self.ground.is_straight(self.rest[lack > 0], moved)[:, None]
        self.particles = self.rest + shifts
        middles = (self.particles[:, 1:] + self.particles[:, :-1]) / 2
        away, which = finder.query(np.concatenate([self.particles, middles], axis=1), distance_upper_bound=bound)
        self.is_broken = (away < radii[which] + TOUCH * size).any(axis=1) | (self._stretch() > MOST_STRETCH)

    def _links(self, progress: Progress) -> tuple[Ints, Floats, Floats]:
        """Between bands that touch, by the cheapest crossing: their milestones, their costs and their particles."""
        links = self.ground.matrix.tocoo()
        costs = self.inward.costs
        totals = costs[links.row] + links.data + costs[links.col]
        crossing = np.flatnonzero((self.bands[links.row] < self.bands[links.col]) & np.isfinite(totals))
        crossing = crossing[np.argsort(totals[crossing], kind="stable")]
        pairs = np.column_stack([self.bands[links.row[crossing]], self.bands[links.col[crossing]]])
        ends, firsts = np.unique(pairs, axis=0, return_index=True)
        chains = np.empty((len(ends), PARTICLES, 3))
        for chain, link in zip(chains, crossing[firsts], strict=True):
            progress.tick()
            line = self.ground.points[np.r_[self.inward.path(links.row[link])[::-1], self.inward.path(links.col[link])]]
            marks = distances_along(line)
            chain[:] = line[np.searchsorted(marks, np.linspace(0, marks[-1], PARTICLES)).clip(max=len(line) - 1)]
        return ends, totals[crossing[firsts]], chains


def _milestones(ground: CrowdGround, flow_routes: Sequence[FlowRoutes]) -> Ints:
    """The roomiest node of each cube of a grid, and likewise of each goal's part in one."""
    chosen = []
    cubes = np.floor(ground.points / (SPACING * ground.size)).astype(int)
    off_middle = length((ground.points / (SPACING * ground.size) - cubes - 0.5)[:, :2])
    reached = np.flatnonzero(np.isfinite([routes.field.costs for routes in flow_routes]).any(axis=0))
    for nodes in (reached, *(routes.goals for routes in flow_routes)):
        order = nodes[np.argsort((0.2 * off_middle - ground.clearance / ground.size)[nodes], kind="stable")]
        chosen.append(order[np.unique(cubes[order], axis=0, return_index=True)[1]])
    return np.unique(np.concatenate(chosen))
