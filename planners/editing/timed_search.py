"""Search configuration-time space for offsets that keep a layer clear (after Shapiro, Kallmann and Faloutsos, 2007).

The same nodes are tried at each of a row of times. That makes a roadmap whose edges all go forward in time at a bounded
speed, and whose cheapest path is the least change that it holds. Edges are checked lazily, once they are on that path.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress
from .escapes import escape_offsets
from .offset_optimiser import KNOT_INTERVAL, OFFSET_DECAY_TIME
from .required_clearance import ClearanceTest

NODE_SPACING = 0.085  # metres in an adult between the nodes along each escape (tuned)
NODE_SHORTFALL = 0.011  # metres in an adult of clearance that a node may lack, for the optimiser to make up (tuned)
EDGE_SHORTFALL = 0.016  # the same for a pose on an edge (tuned)
SHORTFALL_WEIGHT = 400.0  # cost of a square metre of missing clearance, against one of offset (tuned)
FASTEST_CHANGE = 2.0  # m/s in an adult at which an offset may move the skin (tuned)
BLOCKED_PENALTY = 1.6  # factor on the cost of every change of node at a time when one was blocked (tuned)
MOST_PATHS = 40  # paths that are checked before the search gives up (tuned)


def search_offsets(
    clearance: ClearanceTest, escapes: Floats, is_fixed: Bools, is_tight: Bools, progress: Progress
) -> Floats | None:
    """Return rough (moments, offsets) that clear the layer, or None.

    The offsets are zero at the moments that `is_fixed` marks. The moments that `is_tight` marks are checked in advance,
    together with the nodes.
    """
    layer = clearance.layer
    count = len(clearance.layer.keys)
    every = layer.motion.keys_in(KNOT_INTERVAL) / (layer.keys[1] - layer.keys[0])
    times = np.linspace(0, count - 1, max(round((count - 1) / every), 2) + 1).round().astype(int)
    escapes = _nodes_along(escapes, layer.lever_arms)
    nodes = escape_offsets(layer, times, escapes)
    seconds = float(layer.keys[times[1]] - layer.keys[0]) * layer.motion.interval
    points = nodes * layer.lever_arms
    speeds = np.array([cdist(*points[step : step + 2]) for step in range(len(times) - 1)], np.float32)
    speeds *= layer.motion.size**0.5 / seconds
    edge_costs = np.where(speeds <= FASTEST_CHANGE, 2 * (OFFSET_DECAY_TIME * speeds) ** 2, np.inf)
    shortfalls = _node_shortfalls(clearance, escapes, times, is_fixed, is_tight, progress) / layer.motion.size
    costs = np.where(shortfalls < NODE_SHORTFALL, length(points) ** 2 + SHORTFALL_WEIGHT * shortfalls**2, np.inf)
    cleared = set()
    for _ in range(MOST_PATHS):
        progress.tick()
        if (path := _cheapest_path(costs, edge_costs)) is None:
            return None
        chosen = nodes[np.arange(len(times)), path]
        offsets = np.column_stack([np.interp(np.arange(count), times, column) for column in chosen.T])
        edges = [(step, int(path[step]), int(path[step + 1])) for step in range(len(times) - 1)]
        edges = [edge for edge in edges if edge not in cleared]
        spans = [np.arange(times[step], times[step + 1]) for step, *_ in edges]
        moments = np.concatenate([times[:1], *spans])
        is_blocked = np.zeros(count, bool)
        is_blocked[moments] = clearance.shortfalls(moments, offsets[moments])[0] > EDGE_SHORTFALL * layer.motion.size
        if not is_blocked.any():
            return offsets
        for (step, a, b), span in zip(edges, spans, strict=True):
            if is_blocked[span].any():
                edge_costs[step, a, b] = np.inf
                # The edge has most likely jumped across something thin, as any change of node at that time might.
                edge_costs[step] *= np.where(np.eye(len(escapes), dtype=bool), 1, BLOCKED_PENALTY)
            else:
                cleared.add((step, a, b))
    return None


def _nodes_along(escapes: Floats, lever_arms: Floats) -> Floats:
    """Return the roadmap's nodes, as escapes: zero, evenly spaced ones along each escape, and one beyond a long one."""
    counts = [
        max(math.ceil(far / NODE_SPACING), 1) for far in length(escapes[:, :-1] * lever_arms) + 0.2 * escapes[:, -1]
    ]
    shares = [np.arange(1, count + 1 + (count > 1)) / count for count in counts]
    nodes = np.vstack([0 * escapes[:1], *(np.outer(own, escape) for own, escape in zip(shares, escapes, strict=True))])
    nodes[:, -1] = np.minimum(nodes[:, -1], 1)
    return nodes


def _node_shortfalls(
    clearance: ClearanceTest, escapes: Floats, times: Ints, is_fixed: Bools, is_tight: Bools, progress: Progress
) -> Floats:
    """Return the (times, nodes) metres of clearance that are lacking, at each time and the tight moments round it.

    A node that is found to be blocked is not measured further.
    """
    layer = clearance.layer
    shortfalls = np.zeros((len(times), len(escapes)))
    owners = np.abs(np.arange(len(is_fixed))[:, None] - times).argmin(axis=1)
    shortfalls[owners[is_fixed], 1:] = np.inf
    tight = np.setdiff1d(np.flatnonzero(is_tight)[:: 1 + (layer.keys[1] - layer.keys[0] < 0.25)], times)
    for moment in sorted([*times.tolist(), *tight.tolist()], key=lambda moment: not is_tight[moment]):
        progress.tick()
        own = shortfalls[owners[moment]]
        some = np.flatnonzero(own < NODE_SHORTFALL * layer.motion.size)
        if not len(some):
            break
        offsets = escape_offsets(layer, np.array([moment]), escapes[some])[0]
        own[some] = np.maximum(own[some], clearance.shortfalls(np.full(len(some), moment), offsets)[0])
    return shortfalls


def _cheapest_path(costs: Floats, edge_costs: Floats) -> Ints | None:
    """Return the node at each time on the cheapest path, by dynamic programming, or None if there is no path.

    `costs` are (times, nodes), and `edge_costs` are (times - 1, nodes, nodes).
    """
    totals, sources = costs[0], []
    for own, edges in zip(costs[1:], edge_costs, strict=True):
        if not len(alive := np.flatnonzero(np.isfinite(totals))):
            return None
        arrivals = totals[alive, None] + edges[alive]
        sources.append(alive[arrivals.argmin(axis=0)])
        totals = arrivals.min(axis=0) + own
    path = [int(totals.argmin())]
    for source in sources[::-1]:
        path.append(int(source[path[-1]]))
    return np.array(path[::-1]) if np.isfinite(totals.min()) else None
