"""A growing forest of configurations with nearest-neighbour search."""

import math

import numpy as np

from ..arrays import Bools, Floats
from .space import Space

LEAST_ADVANCE = 0.1  # of a step; shorter edges only crowd the tree against an obstacle (tuned)
ROOT = -1  # the parent of a root


class SearchTree:
    """A forest of configurations, whose nodes are numbered in the order in which they were added, the roots first.

    One matrix product over all nodes finds the nearest. In the dimensions and at the sizes of these searches that
    beats a k-d tree, which would also need rebuilding. `points` holds the nodes' embedded points, followed by spare
    rows.
    """

    def __init__(self, space: Space, roots: Floats) -> None:
        self.space = space
        self.configurations: list[Floats] = []
        self.parents: list[int] = []
        points = space.embed(roots)
        self.points = np.empty((64, points.shape[1]))
        self._half_norms = np.empty(64)
        for q, point in zip(roots, points, strict=True):
            self.add(q, point, ROOT)

    def __len__(self) -> int:
        return len(self.parents)

    def add(self, q: Floats, point: Floats, parent: int) -> int:
        """Add a configuration with its embedded point under a parent, and return the new node."""
        node = len(self.parents)
        if node == len(self.points):
            self.points = np.concatenate([self.points, self.points])
            self._half_norms = np.concatenate([self._half_norms, self._half_norms])
        self.points[node], self._half_norms[node] = point, point.dot(point) / 2
        self.configurations.append(q)
        self.parents.append(parent)
        return node

    def nearest(self, point: Floats, among: Bools | None = None) -> tuple[int, float]:
        """Return the node nearest to an embedded point, and its distance. `among` masks the candidates."""
        count = len(self.parents)
        scores = self._half_norms[:count] - self.points[:count].dot(point)
        node = int((scores if among is None else np.where(among, scores, np.inf)).argmin())
        offset = self.points[node] - point
        return node, math.sqrt(offset.dot(offset))

    def extend(self, q: Floats, point: Floats, step: float, whole_way: bool = False) -> tuple[int | None, bool]:
        """Grow from the nearest node toward `q`, whose embedded point is `point`, as far as the line is free.

        The edge is at most `step` long, unless `whole_way` is set. Return the new node or None, and whether it is
        `q`.
        """
        near, distance = self.nearest(point)
        origin, aim = self.configurations[near], q
        if distance > step and not whole_way:
            aim = origin + (q - origin) * (step / distance)
            distance = step
        share = self.space.free_share(origin, aim)
        if share == 1 and aim is q:
            return self.add(q, point, near), True
        if share * distance < LEAST_ADVANCE * step:
            return None, False
        stop = aim if share == 1 else origin + (aim - origin) * share
        return self.add(stop, self.space.embed(stop[None])[0], near), False

    def branch(self, node: int) -> list[int]:
        """Return the nodes from one node back to its root."""
        nodes = [node]
        while self.parents[nodes[-1]] != ROOT:
            nodes.append(self.parents[nodes[-1]])
        return nodes

    def along(self, nodes: list[int]) -> Floats:
        """Return the (n, dimensions) configurations of some nodes."""
        return np.array([self.configurations[node] for node in nodes])

    def edges(self) -> Floats:
        """Return the (n, 2, dimensions) ends of every edge, the parent first."""
        kept = np.flatnonzero(np.array(self.parents) != ROOT)
        return np.array(self.configurations)[np.column_stack([np.array(self.parents)[kept], kept])]
