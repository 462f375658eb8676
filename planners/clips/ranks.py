"""Keep the best few of each kind, so that no one kind crowds the others out."""

import numpy as np

from ..arrays import Floats, Ints


def least_of(groups: Ints, values: Floats, count: int | Ints) -> Ints:
    """The indices of so many of the least values in each group. A count may be given for each value."""
    order = np.lexsort((values, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < np.broadcast_to(count, len(order))[order]]
