"""Answer a query from a roadmap, and fill its gaps with RRT-Connect."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import PlanError
from ..progress import Progress
from .connect import TwoTrees
from .query import Path, SearchQuery, SearchSettings, Seed
from .roadmap import Roadmap, RoadmapSettings, build_roadmap
from .space import Space, is_free
from .tree import SearchTree

LINKS = 12  # of the nearest nodes, which are tried from each end
SETBACKS = 10  # edges that may turn out blocked before the cheapest ways are worked out anew
ROUNDS = 4  # of those, after which the way counts as cut

LastLink = Callable[[Floats], Floats]
"""For each of some nodes, a configuration by way of which it may reach a goal, such as one found by IK."""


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
    """Link both ends to a roadmap, and take a cheap way through it (Kallmann and others, 2003).

    Edges that are known to be free are not checked again, and doubtful ones only as the search comes to them. Where
    an end cannot be linked or the way is cut, what was reached from each end becomes a tree, and RRT-Connect fills
    the gap (Kallmann and Matarić, 2004). So a poor roadmap costs time, but no answer.

    `tolls` are added to the edges' lengths. Without a `roadmap` one is built for this query alone, which is slow:
    use `build_roadmap`, and let it `learn` the paths that are found.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    if roadmap is None:
        wanted = RoadmapSettings(nodes=300, step=query.settings.step)
        roadmap = build_roadmap(space, query.start, seed=query.rng, settings=wanted, progress=query.progress)
    if roadmap.nodes.shape[1:] != query.start.shape:
        raise PlanError("bad_input", f"The roadmap has {roadmap.nodes.shape[1]} dimensions, and the start does not.")
    search, lengths = TwoTrees(query), roadmap.lengths if tolls is None else roadmap.lengths + tolls
    ends = _End.linking(search.forward, roadmap, None), _End.linking(search.backward, roadmap, last_link)
    for turn in range(ROUNDS):
        query.progress.tick()
        end, other = ends[:: -1 if turn % 2 else 1]
        if (met := end.advance(other, lengths)) is not None and (path := search.join(end.tree, met)):
            return path
    return search.search()


@dataclass(eq=False)
class _End:
    """The tree of one end of a query, as it spreads over a roadmap."""

    tree: SearchTree
    roadmap: Roadmap
    door: int  # the node by which it enters the roadmap, or failing that the nearest
    reached: dict[int, int]  # for nodes of the roadmap, their numbers in the tree

    @classmethod
    def linking(cls, tree: SearchTree, roadmap: Roadmap, by_way_of: LastLink | None) -> "_End":
        space, distances = tree.space, roadmap.distances(tree.points[: len(tree)])
        least = distances.min(axis=0)
        near = least.argpartition(min(3 * LINKS, len(least)) - 1)[: 3 * LINKS]
        near = near[least[near].argsort()]
        valid: dict[int, int] = {}  # the nearest root of each node that could not be reached from it

        def entering(node: int, parent: int) -> "_End":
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

    def advance(self, other: "_End", lengths: Floats) -> int | None:
        """Spread toward the other end. Gives the tree's node at which it got there, if it did.

        It follows the cheapest way over the roadmap as that is believed to be, and checks a doubtful edge only when
        it is the best one left (after Bohlin and Kavraki, 2000). Backing up to the next best costs no new search.
        """
        if not self.reached:
            return None
        roadmap, targets, costs = self.roadmap, other.reached or {other.door: 0}, self.roadmap.expected(lengths)
        to_come, setbacks = roadmap.costs_to(list(targets), costs), 0
        queue: list[tuple[float, int, int, int]] = []

        def open_up(node: int) -> None:
            edges, beyond = roadmap.leaving(node)
            for total, edge, end in zip(
                (costs[edges] + to_come[beyond]).tolist(), edges.tolist(), beyond.tolist(), strict=True
            ):
                if end not in self.reached and total < np.inf:
                    heapq.heappush(queue, (total, edge, node, end))

        for node in self.reached:
            if node in targets:
                return self.reached[node]
            open_up(node)
        while queue and setbacks < SETBACKS:
            _, edge, parent, node = heapq.heappop(queue)
            if node in self.reached or roadmap.is_blocked(edge):
                continue
            if not roadmap.is_open(self.tree.space, edge, parent):
                setbacks += 1
                continue
            self.reached[node] = self.tree.add(roadmap.nodes[node], roadmap.points[node], self.reached[parent])
            if node in targets:
                return self.reached[node]
            open_up(node)
        return None
