"""A graph of configurations that serves many queries, and remembers which of its edges are free."""

from dataclasses import dataclass
from itertools import chain, islice, pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
from ..errors import PlanError
from ..progress import Progress
from .query import Seed
from .samplers import SAMPLERS
from .shorten import corners
from .space import Space, edge_lengths, is_free
from .tree import SearchTree

# The states of an edge. When something changes near it, FREE becomes WAS_FREE and BLOCKED becomes WAS_BLOCKED. An edge
# in one of those two states is *in doubt*.
FREE, BLOCKED, WAS_FREE, WAS_BLOCKED = range(4)
# By an edge's state: how many times its length it is expected to cost (tuned).
COST_FACTORS = np.array([1.0, np.inf, 1.5, 6.0])
TRIES = 40  # samples for each wanted node, after which a cramped space keeps the nodes that it has (tuned)
MERGE_DISTANCE = 0.05  # of a step: a learned point this near to a node is replaced by that node (tuned)
CHUNK = 256  # nodes whose distances to all others are held in memory at once


@dataclass(frozen=True)
class RoadmapSettings:
    """The settings with which a roadmap is built and extended."""

    nodes: int = 1000
    """How many nodes to build. A cramped space may get fewer."""
    neighbours: int = 6
    """Each node gets edges to this many of the nearest."""
    step: float = 0.5
    """The longest edge of the first tree and of a learned path, in the space's metric."""
    sampler: str = "coupled"
    """How to draw samples: "coupled" uses the space's own sampler, and "uniform", "halton" and "sobol" fill its
    `bounds`. "gaussian" mixes the space's samples with as many near obstacles, and "bridge" in narrow passages."""

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise PlanError("bad_input", f"`sampler` must be one of {', '.join(SAMPLERS)}, not {self.sampler!r}.")
        if not (all(isinstance(n, Integral) and n > 0 for n in (self.nodes, self.neighbours)) and self.step > 0):
            raise PlanError("bad_input", f"`nodes`, `neighbours` and `step` must be positive, unlike those of {self}.")


class Roadmap:
    """A graph of configurations, with what is known of each edge. Nodes and edges are never removed.

    A blocked edge is kept, because its obstacle may move away. A node has no state of its own: it is blocked when all
    of its edges are. When the scene changes, call `recheck` (Kallmann and Matarić, 2004).
    """

    def __init__(self, space: Space, nodes: Floats, edges: Ints, settings: RoadmapSettings | None = None) -> None:
        self.settings = settings or RoadmapSettings()
        self.nodes = nodes  # (n, dimensions)
        self.edges = edges  # (m, 2)
        self.states: NDArray[np.int8] = np.full(len(edges), WAS_FREE, np.int8)
        self.points = space.embed(nodes)
        self._index()

    @property
    def free(self) -> Bools:
        """Return a mask of the edges that are known to be free."""
        return self.states == FREE

    @property
    def blocked(self) -> Bools:
        """Return a mask of the edges that are known to be blocked."""
        return self.states == BLOCKED

    def recheck(self, touched: Bools | None = None) -> None:
        """Put the edges of a mask in doubt, or all edges. Each is checked again if a query comes to need it."""
        self.states |= np.int8(WAS_FREE) * (True if touched is None else np.asarray(touched, bool))

    def learn(self, space: Space, waypoints: ArrayLike) -> None:
        """Add a path, so that similar queries find it ready. Points that lie on existing nodes reuse those."""
        waypoints = corners(space, np.asarray(waypoints, float))
        step = self.settings.step
        count = len(self.nodes)
        parts = 1 + (edge_lengths(space, waypoints) // step).astype(int)
        lines = [np.linspace(a, b, n, endpoint=False) for (a, b), n in zip(pairwise(waypoints), parts, strict=True)]
        dense = np.vstack([*lines, waypoints[-1]])
        points = space.embed(dense)
        distances = cdist(points, self.points)
        is_new = distances.min(axis=1) > MERGE_DISTANCE * step
        numbers = np.where(is_new, count + is_new.cumsum() - 1, distances.argmin(axis=1))
        self.nodes = np.vstack([self.nodes, dense[is_new]])
        self.points = np.vstack([self.points, points[is_new]])
        along = np.column_stack([numbers[:-1], numbers[1:]])
        self._connect(space, np.vstack([along, self._neighbourhoods(count)]), Progress())

    def is_blocked(self, edge: int) -> bool:
        """Tell whether an edge is known to be blocked, without checking it."""
        return bool(self.states[edge] == BLOCKED)

    def is_open(self, space: Space, edge: int, start: int) -> bool:
        """Tell whether an edge can be travelled from its valid end `start`. An edge in doubt is checked now."""
        if self.states[edge] >= WAS_FREE:
            end = self.edges[edge].sum() - start
            if space.is_valid(self.nodes[end]):
                self.states[edge] = FREE if is_free(space, self.nodes[start], self.nodes[end]) else BLOCKED
            else:
                self.states[self.leaving(end)[0]] = BLOCKED
        return bool(self.states[edge] == FREE)

    def distances(self, points: Floats) -> Floats:
        """Return the (points, nodes) squared distances from some embedded points to every node."""
        return self._norms - 2 * points.dot(self.points.T) + (points * points).sum(axis=1)[:, None]

    def expected(self, costs: Floats) -> Floats:
        """Return the edges' expected costs: raised for those in doubt, and infinite for the blocked."""
        return (costs + 1e-12) * COST_FACTORS[self.states]

    def costs_to(self, nodes: list[int], costs: Floats) -> Floats:
        """Return for every node the cost of its cheapest path to any of `nodes`, given each edge's cost."""
        edges, graph = self._arcs
        graph.data = costs[edges]
        return dijkstra(graph, indices=nodes, min_only=True)

    def leaving(self, node: int) -> tuple[Ints, Ints]:
        """Return a node's edges, and the nodes at their other ends."""
        edges, graph = self._arcs
        span = slice(graph.indptr[node], graph.indptr[node + 1])
        return edges[span], graph.indices[span]

    def _index(self) -> None:
        """Compute what queries read, after the graph has changed.

        `_arcs` holds the edge of each entry of the adjacency matrix, and that sparse matrix itself.
        """
        self.lengths = np.linalg.norm(self.points[self.edges[:, 0]] - self.points[self.edges[:, 1]], axis=1)
        self._norms = (self.points**2).sum(axis=1)
        starts, ends = np.vstack([self.edges, self.edges[:, ::-1]]).T
        order = np.argsort(starts, kind="stable")
        count = len(self.nodes)
        firsts = np.searchsorted(starts[order], np.arange(count + 1))
        graph = csr_array((np.ones(len(order)), ends[order].astype("i"), firsts.astype("i")), (count, count))
        self._arcs = np.tile(np.arange(len(self.edges)), 2)[order], graph

    def _neighbourhoods(self, first: int) -> Ints:
        """Return (n, 2) pairs of each node from `first` on with its nearest nodes, itself included."""
        count = min(self.settings.neighbours + 1, len(self.nodes))
        pairs = [np.empty((0, 2), int)]
        for low in range(first, len(self.nodes), CHUNK):
            near = cdist(self.points[low : low + CHUNK], self.points).argpartition(count - 1, axis=1)[:, :count]
            pairs.append(np.column_stack([np.repeat(low + np.arange(len(near)), count), near.ravel()]))
        return np.vstack(pairs)

    def _connect(self, space: Space, pairs: Ints, progress: Progress) -> None:
        """Add an edge for each of (n, 2) pairs of nodes that has none yet, and check it."""
        key = np.array([len(self.nodes), 1], np.int64)
        pairs = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
        new = np.column_stack(np.divmod(np.setdiff1d(pairs @ key, self.edges @ key), len(self.nodes)))
        states = []
        for a, b in self.nodes[new]:
            progress.tick()
            states.append(FREE if space.is_valid(a) and is_free(space, a, b) else BLOCKED)
        self.edges = np.vstack([self.edges, new])
        self.states = np.append(self.states, np.array(states, np.int8))
        self._index()


def build_roadmap(
    space: Space,
    root: ArrayLike,
    *,
    seed: Seed = 0,
    settings: RoadmapSettings | None = None,
    progress: Progress | None = None,
) -> Roadmap:
    """Build a roadmap by growing a tree from a valid `root`, and joining each node to its neighbours.

    This follows Kallmann and others (2003). The first roadmaps scattered their nodes (Kavraki and others, 1996),
    whereas growing them leaves no node disconnected.
    """
    settings = settings or RoadmapSettings()
    progress = progress or Progress()
    root = np.asarray(root, float)
    if not space.is_valid(root):
        raise PlanError("start_blocked", "The roadmap's root is not valid.")
    tree = SearchTree(space, root[None])
    batches = SAMPLERS[settings.sampler](space, np.random.default_rng(seed), settings.step / 2)
    samples = chain.from_iterable(zip(batch, space.embed(batch), strict=True) for batch in batches)
    for q, point in islice(samples, TRIES * settings.nodes):
        progress.tick()
        if len(tree) == settings.nodes:
            break
        tree.extend(q, point, settings.step)
    branches = np.column_stack([tree.parents, np.arange(len(tree))])[1:]
    roadmap = Roadmap(space, np.array(tree.configurations), branches, settings)
    roadmap.states[:] = FREE
    roadmap._connect(space, roadmap._neighbourhoods(0), progress)
    return roadmap
