"""A growing forest of configurations with nearest-neighbour search."""

import numpy as np

from ..arrays import Floats


class SearchTree:
    """Nodes are numbered in order of arrival, the roots first.

    One matrix product over all nodes finds the nearest. In the dimensions and at the sizes of these searches
    that beats a k-d tree, which would also need rebuilding.
    """

    def __init__(self, roots: Floats, points: Floats) -> None:
        self.configurations: list[Floats] = []
        self.parents: list[int] = []
        self.points = np.empty((256, points.shape[1]))
        self._half_norms = np.empty(256)
        for q, point in zip(roots, points, strict=True):
            self.add(q, point, -1)

    def add(self, q: Floats, point: Floats, parent: int) -> int:
        node = len(self.parents)
        if node == len(self.points):
            self.points = np.concatenate([self.points, self.points])
            self._half_norms = np.concatenate([self._half_norms, self._half_norms])
        self.points[node], self._half_norms[node] = point, point @ point / 2
        self.configurations.append(q)
        self.parents.append(parent)
        return node

    def nearest(self, point: Floats) -> int:
        count = len(self.parents)
        return int((self._half_norms[:count] - self.points[:count] @ point).argmin())

    def branch(self, node: int) -> list[int]:
        """The nodes from this one back to its root."""
        nodes = [node]
        while self.parents[nodes[-1]] >= 0:
            nodes.append(self.parents[nodes[-1]])
        return nodes
