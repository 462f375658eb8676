"""Answer a query from a roadmap, and fill its gaps with RRT-Connect."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import PlanError
from ..progress import Progress
from .connect import BidirectionalSearch
from .query import Path, SearchQuery, SearchSettings, Seed
from .roadmap import Roadmap, RoadmapSettings, build_roadmap
from .space import Space, is_free
from .tree import SearchTree

LINKS = 12  # how many of the nearest valid nodes are tried from each end of a query (tuned)
MAX_BLOCKED_EDGES = 10  # edges that may turn out blocked before the costs to go are computed again (tuned)
ROUNDS = 4  # such computations, after which the roadmap counts as disconnected (tuned)
SINGLE_QUERY_NODES = 300  # nodes in a roadmap that is built for one query (tuned)

LastLink = Callable[[Floats], Floats]
"""A function that gives, for each of (n, dimensions) nodes, a configuration through which it may reach a goal."""


def prm(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
    roadmap: Roadmap | None = None,
    tolls: Floats | None = None,
    last_link: LastLink | None = None,
) -> Path:
    """Find a path by linking both ends to a roadmap and searching through it (Kallmann and others, 2003).

    Edges that are known to be free are not checked again, and doubtful ones are checked only as the search comes to
    them. Where an end cannot be linked or the roadmap is disconnected, what was reached from each end becomes a tree,
    and RRT-Connect fills the gap (Kallmann and Matarić, 2004). So a poor roadmap costs time, but never the answer.

    `tolls` are extra costs, one for each edge, that are added to the lengths. `last_link` is tried if no node can be
    linked straight to a goal; it may use IK. Without a `roadmap`, one is built for this query alone, which is slow:
    use `build_roadmap`, and let the roadmap `learn` the paths that are found.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    if roadmap is None:
        small = RoadmapSettings(nodes=SINGLE_QUERY_NODES, step=query.settings.step)
        roadmap = build_roadmap(space, query.start, seed=query.rng, settings=small, progress=query.progress)
    if roadmap.nodes.shape[1:] != query.start.shape:
        raise PlanError("bad_input", f"The roadmap has {roadmap.nodes.shape[1]} dimensions, and the start does not.")
    search = BidirectionalSearch(query)
    lengths = roadmap.lengths if tolls is None else roadmap.lengths + tolls
    ends = _QueryEnd.linking(search.forward, roadmap, None), _QueryEnd.linking(search.backward, roadmap, last_link)
    for turn in range(ROUNDS):
        query.progress.tick()
        end, other = ends[:: -1 if turn % 2 else 1]
        if (met := end.advance(other, lengths)) is not None and (path := search.join(end.tree, met)):
            return path
    return search.search()


@dataclass(eq=False)
class _QueryEnd:
    """The tree of one end of a query, as it spreads over a roadmap."""

    tree: SearchTree
    roadmap: Roadmap
    entry: int  # the node by which the tree enters the roadmap, or failing that the nearest
    reached: dict[int, int]  # for each roadmap node that was reached, its index in the tree

    @classmethod
    def linking(cls, tree: SearchTree, roadmap: Roadmap, by_way_of: LastLink | None) -> "_QueryEnd":
        """Link a tree's roots to a near node of the roadmap: in a straight line, or else through `by_way_of`."""
        space = tree.space
        distances = roadmap.distances(tree.points[: len(tree)])
        least = distances.min(axis=0)
        near = least.argpartition(min(3 * LINKS, len(least)) - 1)[: 3 * LINKS]
        near = near[least[near].argsort()]
        valid: dict[int, int] = {}  # the nearest root of each node that could not be reached from it

        def entering(node: int, parent: int) -> "_QueryEnd":
            return cls(tree, roadmap, node, {node: tree.add(roadmap.nodes[node], roadmap.points[node], parent)})

        for node, root in zip(near.tolist(), distances[:, near].argmin(axis=0).tolist(), strict=True):
            if len(valid) < LINKS and space.is_valid(roadmap.nodes[node]):
                if is_free(space, tree.configurations[root], roadmap.nodes[node]):
                    return entering(node, root)
                valid[node] = root
        if by_way_of and valid:
            for (node, root), q in zip(valid.items(), by_way_of(roadmap.nodes[list(valid)]), strict=True):
                if is_free(space, tree.configurations[root], q) and is_free(space, q, roadmap.nodes[node]):
                    return entering(node, tree.add(q, space.embed(q[None])[0], root))
        return cls(tree, roadmap, next(iter(valid), int(near[0])), {})

    def advance(self, other: "_QueryEnd", lengths: Floats) -> int | None:
        """Spread over the roadmap toward the other end. Return the tree's node that got there, or None.

        The search follows the lowest expected cost to go, and checks a doubtful edge only when it is the best one
        left (after Bohlin and Kavraki, 2000). Falling back on the next best edge needs no new graph search.
        """
        if not self.reached:
            return None
        roadmap = self.roadmap
        targets = other.reached or {other.entry: 0}
        costs = self.roadmap.expected(lengths)
        costs_to_go = roadmap.costs_to(list(targets), costs)
        blocked_edges = 0
        queue: list[tuple[float, int, int, int]] = []

        def expand(node: int) -> None:
            edges, beyond = roadmap.leaving(node)
            for total, edge, end in zip(
                (costs[edges] + costs_to_go[beyond]).tolist(), edges.tolist(), beyond.tolist(), strict=True
            ):
                if end not in self.reached and total < np.inf:
                    heapq.heappush(queue, (total, edge, node, end))

        for node in self.reached:
            if node in targets:
                return self.reached[node]
            expand(node)
        while queue and blocked_edges < MAX_BLOCKED_EDGES:
            _, edge, parent, node = heapq.heappop(queue)
            if node in self.reached or roadmap.is_blocked(edge):
                continue
            if not roadmap.is_open(self.tree.space, edge, parent):
                blocked_edges += 1
                continue
            self.reached[node] = self.tree.add(roadmap.nodes[node], roadmap.points[node], self.reached[parent])
            if node in targets:
                return self.reached[node]
            expand(node)
        return None
