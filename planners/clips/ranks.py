"""Keep the best few of each group, so that no one group crowds the others out."""

import numpy as np

from ..arrays import Floats, Ints


def least_in_each_group(groups: Ints, values: Floats, count: int | Ints) -> Ints:
    """Return the indices of the `count` least values in each group. A count may be given for each value."""
    order = np.lexsort((values, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < np.broadcast_to(count, len(order))[order]]
