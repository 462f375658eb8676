"""A global planner on an adaptive elastic roadmap (AERO: Sud, Gayle, Andersen, Guy, Lin and Manocha, 2007).

Milestones lie a few steps apart on the navigation graph, and each link between two is a chain of particles on springs.
Unyielding discs push the particles aside. A link that such a disc still touches, or that is stretched too far, is
broken until it comes free. Each milestone has a band, which is the ground that is nearest to it, and a link costs more
the more agents there are in the bands of its two ends.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import Z, cross, distances_along, length, unit
from ..navigation.tiles import CELL, LATTICE_CELLS
from ..progress import Progress
from .global_planner import CostField, CrowdState, FlowRoutes, RoutedAgents
from .ground import CrowdGround
from .neighbours import RADIUS, WEIGHT

# Lengths are for an adult, and are multiplied by the character's size.
PARTICLES = 7  # in one link, its two milestones included; tuned
RELAXATIONS = 6  # of the particles in one update; tuned
LINKS_AHEAD = 3  # along which an agent looks for its local goal; tuned
SPRING_SHARE = 0.35  # of the way to its neighbours' mean offset that a particle goes in one relaxation; tuned
ANCHOR_SHARE = 0.25  # of the way back to its rest position that it goes in one relaxation; tuned
MILESTONE_SPACING = 1.7  # metres; tuned
CENTRING = 0.2  # metres of clearance that a milestone gives up to be a whole cube nearer its cube's middle; tuned
LINK_MARGIN = 0.55  # metres from an unyielding disc to which particles are pushed; tuned
LEAST_LINK_MARGIN = 0.2  # metres from such a disc under which a link is broken; tuned
MOST_STRETCH = 1.8  # times its rest length, beyond which a link is broken; tuned
RIGHT_OFFSET = 0.7  # metres beside a link for an agent that keeps right, before its lane is added; tuned
RIGHT_SHARES = (0.15, 0.3, 0.5, 0.75)  # of that offset, of which the greatest walkable one is taken; tuned
DENSITY_COST = 2.5  # the share by which a link's cost grows for each agent per m²; tuned
DENSITY_MEMORY = 0.75  # the share of a band's density that is kept from the last update; tuned
BROKEN_COST = 200.0  # metres; it is finite so that an agent with no other route goes up to the break and waits; tuned


class AdaptiveRoadmapPlanner:
    """A `GlobalPlanner` whose roadmap bends round unyielding discs, and grows dearer where the crowd is dense."""

    def __init__(
        self, ground: CrowdGround, flow_routes: Sequence[FlowRoutes], routed: RoutedAgents, progress: Progress
    ) -> None:
        self.ground, self.flow_routes, self.routed = ground, flow_routes, routed
        self.milestones = _milestones(ground, flow_routes)
        costs, predecessors, sources = dijkstra(
            ground.matrix, indices=self.milestones, return_predecessors=True, min_only=True
        )
        self.bands = np.searchsorted(self.milestones, sources)
        self.to_milestones = CostField(costs, predecessors.astype(np.int64))
        self.ends, self.lengths, self.rest = self._links(progress)
        self.particles = self.rest.copy()
        self.is_broken = np.zeros(len(self.rest), bool)
        width = (
            np.where(ground.graph.edge_distances < ground.graph.edge_distances.max(), CELL, LATTICE_CELLS * CELL)
            * ground.size
        )
        self.areas = np.bincount(self.bands[sources >= 0], width[sources >= 0] ** 2, len(self.milestones)) + 0.5
        self.densities = np.zeros(len(self.milestones))
        self.fields = list[CostField]()
        # For each two milestones: one more than the index of their link, negative if it runs the other way, or zero.
        link_numbers = np.arange(1, len(self.ends) + 1)
        shape = (len(self.milestones),) * 2
        self.link_numbers = csr_matrix(
            (np.r_[link_numbers, -link_numbers], tuple(np.vstack([self.ends, self.ends[:, ::-1]]).T)), shape
        )

    def observe(self, state: CrowdState) -> None:
        """Deform the links, update the bands' densities, and search the roadmap again for each flow."""
        self._deform(state.discs[state.discs[:, WEIGHT] == 0])
        counts = np.bincount(self.bands[state.nodes], minlength=len(self.milestones))
        self.densities = DENSITY_MEMORY * self.densities + (1 - DENSITY_MEMORY) * (counts - 1).clip(min=0) / self.areas
        crowding = DENSITY_COST * self.densities[self.ends].mean(axis=1) * self.ground.size**2
        costs = self.lengths * self._stretch() * (1 + crowding)
        matrix = self.link_numbers.astype(float)
        matrix.data = (costs + BROKEN_COST * self.is_broken)[np.abs(self.link_numbers.data) - 1]
        self.fields = [
            CostField.to(matrix, np.flatnonzero(np.isin(self.milestones, routes.goals))) for routes in self.flow_routes
        ]

    def local_goals(self, state: CrowdState, rows: Ints) -> Floats:
        """Return each agent's local goal: the furthest particle of its next links to which it can walk straight."""
        found = np.empty((len(rows), 3))
        ground = self.ground
        for number, (routes, field) in enumerate(zip(self.flow_routes, self.fields, strict=True)):
            chosen = np.flatnonzero(self.routed.flows[state.ids[rows]] == number)
            places, nodes = state.places[rows[chosen]], state.nodes[rows[chosen]]
            bands = self.bands[nodes]
            is_there = field.next_nodes[bands] < 0
            points = self._particles_ahead(field, bands)
            usable = ground.is_straight(places[:, None], points) & self._is_clear(state, places, points)
            # The first half of the first link lies in the agent's own band.
            usable[:, : PARTICLES // 2 + 1] = False
            furthest = points.shape[1] - 1 - usable[:, ::-1].argmax(axis=1)
            local_goals = np.where(
                usable.any(axis=1, keepdims=True),
                points[np.arange(len(points)), furthest],
                self._fallback_goals(places, nodes, points),
            )
            if routes.keeps_right:
                local_goals = self._to_the_right(places, local_goals, self.routed.lanes[state.ids[rows[chosen]]])
            local_goals[is_there] = ground.furthest_visible(routes.field.next_nodes, places[is_there], nodes[is_there])
            found[chosen] = local_goals
        return found

    def divert(self, state: CrowdState, rows: Ints) -> None:
        """Count the stuck agents' bands as denser, so that the next search avoids them."""
        np.add.at(self.densities, self.bands[state.nodes[rows]], 1 / self.ground.size**2)

    def _to_the_right(self, places: Floats, local_goals: Floats, lanes: Floats) -> Floats:
        """Return local goals that are moved to the right, since opposing flows share each link."""
        right = cross(unit((local_goals - places) * (1, 1, 0)), Z) * (RIGHT_OFFSET + lanes)[:, None] * self.ground.size
        found = local_goals.copy()
        for share in RIGHT_SHARES:
            is_free = self.ground.is_straight(places, local_goals + share * right)
            found[is_free] = (local_goals + share * right)[is_free]
        return found

    def _particles_ahead(self, field: CostField, bands: Ints) -> Floats:
        """Return the (n, particles, 3) particles of the next few links from some milestones toward the goal."""
        parts = []
        for _ in range(LINKS_AHEAD):
            next_nodes = np.where(field.next_nodes[bands] < 0, bands, field.next_nodes[bands])
            link_numbers = np.asarray(self.link_numbers[bands, next_nodes]).ravel() if len(bands) else bands
            chains = (
                self.particles[np.abs(link_numbers) - 1] if len(self.ends) else np.zeros((len(bands), PARTICLES, 3))
            )
            chains = np.where((link_numbers < 0)[:, None, None], chains[:, ::-1], chains)
            parts.append(
                np.where((link_numbers == 0)[:, None, None], self.ground.points[self.milestones[bands], None], chains)
            )
            bands = next_nodes
        return np.concatenate(parts, axis=1)

    def _fallback_goals(self, places: Floats, nodes: Ints, points: Floats) -> Floats:
        """Return local goals for agents that see no particle outside their own bands.

        Each is the furthest particle of the next link that the agent sees, or else lies on its path to its milestone.
        """
        seen = self.ground.is_straight(places[:, None], points[:, 1:PARTICLES])
        toward_milestone = self.ground.furthest_visible(self.to_milestones.next_nodes, places, nodes)
        furthest = points[np.arange(len(points)), PARTICLES - 1 - seen[:, ::-1].argmax(axis=1)]
        return np.where(seen.any(axis=1, keepdims=True), furthest, toward_milestone)

    def _is_clear(self, state: CrowdState, places: Floats, points: Floats) -> Bools:
        """Tell whether the straight lines from (n, 3) places to (n, m, 3) points keep clear of unyielding discs."""
        discs = state.discs[state.discs[:, WEIGHT] == 0]
        samples = places[:, None, None] + np.linspace(0.2, 1, 7)[:, None] * (points - places[:, None])[:, :, None]
        away, which = cKDTree(discs[:, :3]).query(samples)
        return (away > np.append(discs[:, RADIUS], 0)[which] + LEAST_LINK_MARGIN * self.ground.size).all(axis=2)

    def _stretch(self) -> Floats:
        """Return each link's length over its rest length, and at least 1."""
        now, rest = (length(np.diff(chains, axis=1)).sum(axis=1) for chains in (self.particles, self.rest))
        return np.maximum(now / (rest + 1e-9), 1)

    def _deform(self, discs: Floats) -> None:
        """Relax the particles away from some unyielding discs, and note which links are broken."""
        size = self.ground.size
        kd_tree = cKDTree(discs[:, :3])
        radii = np.append(discs[:, RADIUS], 0)
        shifts = self.particles - self.rest
        bound = radii.max() + LINK_MARGIN * size
        for _ in range(RELAXATIONS):
            shifts[:, 1:-1] += SPRING_SHARE * ((shifts[:, 2:] + shifts[:, :-2]) / 2 - shifts[:, 1:-1])
            shifts *= 1 - ANCHOR_SHARE
            away, which = kd_tree.query(self.rest + shifts, distance_upper_bound=bound)
            lack = radii[which] + LINK_MARGIN * size - away
            pushed = (self.rest + shifts)[lack > 0]
            moved = pushed + lack[lack > 0, None] * unit((pushed - discs[which[lack > 0], :3]) * (1, 1, 0))
            shifts[lack > 0] += (moved - pushed) * self.ground.is_straight(self.rest[lack > 0], moved)[:, None]
        self.particles = self.rest + shifts
        middles = (self.particles[:, 1:] + self.particles[:, :-1]) / 2
        away, which = kd_tree.query(np.concatenate([self.particles, middles], axis=1), distance_upper_bound=bound)
        self.is_broken = (away < radii[which] + LEAST_LINK_MARGIN * size).any(axis=1) | (self._stretch() > MOST_STRETCH)

    def _links(self, progress: Progress) -> tuple[Ints, Floats, Floats]:
        """Link each two bands that touch, by the cheapest path between their milestones that crosses the border.

        Return the links' (n, 2) milestones, their costs, and their (n, PARTICLES, 3) particles at rest.
        """
        links = self.ground.matrix.tocoo()
        costs = self.to_milestones.costs
        totals = costs[links.row] + links.data + costs[links.col]
        crossing = np.flatnonzero((self.bands[links.row] < self.bands[links.col]) & np.isfinite(totals))
        crossing = crossing[np.argsort(totals[crossing], kind="stable")]
        pairs = np.column_stack([self.bands[links.row[crossing]], self.bands[links.col[crossing]]])
        ends, firsts = np.unique(pairs, axis=0, return_index=True)
        chains = np.empty((len(ends), PARTICLES, 3))
        for chain, link in zip(chains, crossing[firsts], strict=True):
            progress.tick()
            nodes = np.r_[self.to_milestones.path(links.row[link])[::-1], self.to_milestones.path(links.col[link])]
            line = self.ground.points[nodes]
            marks = distances_along(line)
            chain[:] = line[np.searchsorted(marks, np.linspace(0, marks[-1], PARTICLES)).clip(max=len(line) - 1)]
        return ends, totals[crossing[firsts]], chains


def _milestones(ground: CrowdGround, flow_routes: Sequence[FlowRoutes]) -> Ints:
    """Return the nodes that are milestones: the one with most clearance in each cube of a grid.

    The part of each goal area that lies in a cube gets a milestone of its own.
    """
    chosen = []
    cubes = np.floor(ground.points / (MILESTONE_SPACING * ground.size)).astype(int)
    off_middle = length((ground.points / (MILESTONE_SPACING * ground.size) - cubes - 0.5)[:, :2])
    reached = np.flatnonzero(np.isfinite([routes.field.costs for routes in flow_routes]).any(axis=0))
    for nodes in (reached, *(routes.goals for routes in flow_routes)):
        order = nodes[np.argsort((CENTRING * off_middle - ground.clearance / ground.size)[nodes], kind="stable")]
        chosen.append(order[np.unique(cubes[order], axis=0, return_index=True)[1]])
    return np.unique(np.concatenate(chosen))
