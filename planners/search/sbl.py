"""SBL: a single-query, bidirectional planner with lazy collision checking."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..progress import Progress
from .query import Path, SearchQuery, SearchSettings, Seed
from .space import Space
from .tree import ROOT, SearchTree

# Of a step: once an edge's unchecked gaps are this short, the space's `free_share` checks it whole (tuned).
FINEST = 1 / 8
CELL = 1 / 3  # of a step: the side of a cell of the grid by which density is judged (tuned)
REGRID = 50  # milestones after which that grid is laid over two other axes (tuned)
SHRINKS = 6  # radii that are tried round one milestone before another is chosen (tuned)


def sbl(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
    lazy: bool = True,
) -> Path:
    """Find a path with two trees whose edges are checked only once they are on a path (Sánchez and Latombe, 2003).

    A node, or *milestone*, is chosen with a probability inverse to the density round it. It gets a valid child within
    `settings.step`, or failing that within a half of it, a third, and so on. If the other tree is within a step, a
    bridge makes a candidate path. The path's edges are bisected, the longest unchecked gap first. When one fails, the
    milestones beyond it are transferred to the other tree, so no work is lost.

    The step should be about a fifth of the distance to the goal. `lazy=False` checks each edge as it is made, which
    is only there to show what laziness saves.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    forest = _Forest(query, lazy)
    for drawn, (q, point) in enumerate(query.samples(), 1):
        new = forest.expand(q, point)
        if new is not None and (nodes := forest.connect(new)):
            return Path(forest.tree.along(nodes), query.numbers[nodes[-1] - 1], drawn, (forest.tree,))
    raise query.out_of_budget()


@dataclass
class _LazyEdge:
    """An edge with a record of how finely it has been checked. It is symmetric, so it survives being reversed."""

    a: Floats
    b: Floats
    gap: float  # the longest stretch that is unchecked, or 0 once the line is known to be free
    parts: int = 1

    def refine(self, space: Space, finest: float) -> bool:
        """Check the middle of each unchecked gap, and tell whether the edge may still be free."""
        if self.gap <= finest:
            self.gap = 0.0
            return space.free_share(self.a, self.b) == 1
        middles = (np.arange(self.parts)[:, None] + 0.5) / self.parts
        self.gap, self.parts = self.gap / 2, self.parts * 2
        return all(map(space.is_valid, self.a + middles * (self.b - self.a)))


class _Forest:
    """Both trees in one store, since milestones change sides. Milestone 0 is the start, and the goals follow."""

    def __init__(self, query: SearchQuery, lazy: bool) -> None:
        self.query, self.lazy = query, lazy
        self.tree = SearchTree(query.space, np.vstack([query.start, query.goals]))
        self.of_goals = np.arange(len(self.tree) + query.settings.samples) > 0  # the side of each milestone
        self.edges: dict[int, _LazyEdge] = {}  # from each milestone to its parent
        self._retries: list[tuple[int, float]] = []
        self._regrid()

    def expand(self, sample: Floats, point: Floats) -> int | None:
        """Try to add a milestone near an existing one, and return it or None.

        A space need not have meaningful axes, so one of its own samples gives the direction.
        """
        space = self.query.space
        tree = self.tree
        parent, radius = self._retries.pop() if self._retries else self._choose()
        origin = tree.configurations[parent]
        distance = np.linalg.norm(point - tree.points[parent])
        q = sample if distance <= radius else origin + (sample - origin) * (radius / distance)
        if not (space.is_valid(q) and (self.lazy or space.free_share(origin, q) == 1)):
            return None
        new = tree.add(q, space.embed(q[None])[0], parent)
        gap = float(np.linalg.norm(tree.points[new] - tree.points[parent])) if self.lazy else 0.0
        self.of_goals[new] = self.of_goals[parent]
        self.edges[new] = _LazyEdge(origin, q, gap)
        self._retries = []
        if new % REGRID:
            self._add_to_grid([new])
        else:
            self._regrid()
        return new

    def _choose(self) -> tuple[int, float]:
        """Choose a milestone to expand, and a radius. Smaller radii are queued in case this one gives nothing."""
        side, cell, member = self.query.rng.random(3).tolist()
        cells = list(self._cells[side < 0.5].values())
        members = cells[int(cell * len(cells))]
        parent = members[int(member * len(members))]
        step = self.query.settings.step
        self._retries = [(parent, step / shrink) for shrink in range(SHRINKS, 1, -1)]
        return parent, step

    def connect(self, new: int) -> list[int] | None:
        """Bridge from a milestone to the other tree, and return the path's milestones if all of it is free."""
        tree, step = self.tree, self.query.settings.step
        other, distance = tree.nearest(tree.points[new], self.of_goals[: len(tree)] != self.of_goals[new])
        if distance > step:
            return None
        bridge = _LazyEdge(tree.configurations[new], tree.configurations[other], distance)
        branches = tree.branch(new), tree.branch(other)
        edges = {ROOT: bridge} | {node: self.edges[node] for branch in branches for node in branch[:-1]}
        queue = [(-edge.gap, node) for node, edge in edges.items() if edge.gap]
        heapq.heapify(queue)
        while queue:
            node = heapq.heappop(queue)[1]
            if not edges[node].refine(self.query.space, FINEST * step if self.lazy else np.inf):
                if node != ROOT:
                    near, far = branches if node in branches[0] else branches[::-1]
                    self._transfer(near[: near.index(node) + 1], far[0], bridge)
                return None
            if edges[node].gap:
                heapq.heappush(queue, (-edges[node].gap, node))
        there, back = branches[::-1] if self.of_goals[new] else branches
        return there[::-1] + back

    def _transfer(self, chain: list[int], anchor: int, bridge: _LazyEdge) -> None:
        """Transfer a chain of milestones, from the bridge to the edge that failed, to the other tree.

        The chain is reversed and attached at `anchor`, and all its descendants go with it.
        """
        parents, edge = self.tree.parents, bridge
        for parent, node in zip([anchor, *chain], chain, strict=False):
            parents[node], self.edges[node], edge = parent, edge, self.edges[node]
        roots = np.where(np.array(parents) == ROOT, np.arange(len(parents)), parents)
        while (roots != roots[roots]).any():
            roots = roots[roots]
        self.of_goals[: len(parents)] = roots > 0
        self._regrid()

    def _regrid(self) -> None:
        """Choose two new axes for the density grid, and sort all milestones into its cells."""
        tree = self.tree
        points = tree.points[: len(tree)]
        # Axes along which the milestones hardly differ would put them all in one cell.
        extents = np.ptp(points, axis=0) + 1e-9
        self._axes = self.query.rng.choice(len(extents), min(2, len(extents)), replace=False, p=extents / extents.sum())
        self._cells: list[dict[tuple[float, ...], list[int]]] = [defaultdict(list), defaultdict(list)]
        self._add_to_grid(list(range(len(tree))))

    def _add_to_grid(self, nodes: list[int]) -> None:
        """Add some milestones to their cells of the density grid."""
        cells = self.tree.points[nodes][:, self._axes] // (CELL * self.query.settings.step)
        for node, side, cell in zip(nodes, self.of_goals[nodes].tolist(), cells.tolist(), strict=True):
            self._cells[side][tuple(cell)].append(node)
