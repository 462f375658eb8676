"""A bounding-volume tree over triangles, which need not be closed, thick or consistently wound."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import STACK_DEPTH, kernel

LEAF_SIZE = 4  # the most triangles in a leaf (tuned)
UNBALANCED_DEPTH = STACK_DEPTH - 40  # deeper nodes are split by count, so that a query's stack cannot overflow


class TriangleTree(NamedTuple):
    """A binary tree of axis-aligned boxes over triangles, stored as flat arrays with the root at index 0.

    A leaf has a `count` above zero, and holds that many triangles from `first` on. An inner node has a count of zero,
    and the children `first` and `first + 1`.
    """

    boxes: Floats  # (nodes, 6): the low corner, then the high one
    links: Ints  # (nodes, 2): first, count
    triangles: Floats  # (triangles, 9): three corners
    owners: Ints  # (triangles,): a label from the caller


def build_tree(triangles: Floats, owners: Ints | None = None) -> TriangleTree:
    """Build a tree over (n, 3, 3) triangles, each with an optional integer label.

    The tree stores the triangles in an order of its own. With no triangles, it is a tree in which nothing is ever
    found.
    """
    corners = np.ascontiguousarray(triangles, float).reshape(-1, 9)
    count = len(corners)
    labels = np.zeros(count, np.int64) if owners is None else np.asarray(owners, np.int64)
    if not count:
        return TriangleTree(np.array([[1e30] * 3 + [-1e30] * 3]), np.zeros((1, 2), np.int64), corners, labels)
    a, b, c = corners[:, :3], corners[:, 3:6], corners[:, 6:]
    extents = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    order = np.arange(count, dtype=np.int64)
    boxes, links = np.empty((2 * count, 6)), np.empty((2 * count, 3), np.int64)
    used = _split(extents, order, boxes, links)
    return TriangleTree(boxes[:used].copy(), links[:used, :2].copy(), corners[order], labels[order])


@kernel
def _split(extents: Floats, order: Ints, boxes: Floats, links: Ints) -> int:
    """Build the nodes top-down, and return how many there are.

    Each node is cut at the middle of the axis along which its triangles' centres spread widest. `extents` holds each
    triangle's box, and is reordered in place together with `order`. The third column of `links` is a node's depth.
    """
    links[0, 0], links[0, 1], links[0, 2] = 0, len(order), 0
    node, used = 0, 1
    while node < used:
        first, count = links[node, 0], links[node, 1]
        widest, axis, cut = 0.0, 0, 0.0
        for k in range(3):
            low, high, least, most = np.inf, -np.inf, np.inf, -np.inf
            for i in range(first, first + count):
                centre = extents[i, k] + extents[i, k + 3]
                low = min(low, extents[i, k])
                high = max(high, extents[i, k + 3])
                least, most = min(least, centre), max(most, centre)
            boxes[node, k], boxes[node, k + 3] = low, high
            if most - least > widest:
                widest, axis, cut = most - least, k, 0.5 * (least + most)
        if count > LEAF_SIZE:
            middle = first
            for i in range(first, first + count):
                if extents[i, axis] + extents[i, axis + 3] < cut:
                    order[i], order[middle] = order[middle], order[i]
                    for k in range(6):
                        extents[i, k], extents[middle, k] = extents[middle, k], extents[i, k]
                    middle += 1
            below, depth = middle - first, links[node, 2] + 1
            if below == 0 or below == count or depth > UNBALANCED_DEPTH:
                below = count // 2
            links[used, 0], links[used, 1], links[used, 2] = first, below, depth
            links[used + 1, 0], links[used + 1, 1], links[used + 1, 2] = first + below, count - below, depth
            links[node, 0], links[node, 1] = used, 0
            used += 2
        node += 1
    return used
