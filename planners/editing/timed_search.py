"""Search configuration-time space for offsets that keep a layer clear (after Shapiro, Kallmann and Faloutsos, 2007).

The same nodes are tried at each of a row of times, which makes a roadmap whose edges all go forward in time at a
bounded speed. Its cheapest path is the least change that it holds. Edges are checked only once they are on that path.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length
from ..progress import Progress
from .escapes import offsets_of
from .offset_optimiser import BLENDING, KNOTS
from .required_clearance import RequiredClearance

# Metres in an adult.
SPACING = 0.085  # of the nodes along each way out
LACKING, CORNER = 0.011, 0.016  # of the room, at a node and on an edge, which bending then makes up

BRUSHING = 400.0  # the cost of a square metre that is lacking, against one of offset
FASTEST = 2.0  # m/s in an adult at which an offset changes
SHUNNING = 1.6
ROUNDS = 40  # paths that are tried


def search(room: RequiredClearance, ways: Floats, is_held: Bools, is_tight: Bools, progress: Progress) -> Floats | None:
    """(moments, offsets), or None. They are zero on moments that are held. Tight ones are checked one by one."""
    layer, count = room.layer, len(room.layer.keys)
    every = layer.clip.keys_in(KNOTS) / (layer.keys[1] - layer.keys[0])
    times = np.linspace(0, count - 1, max(round((count - 1) / every), 2) + 1).round().astype(int)
    ways = _along(ways, layer.levers)
    nodes, seconds = offsets_of(layer, times, ways), float(layer.keys[times[1]] - layer.keys[0]) * layer.clip.interval
    points = nodes * layer.levers
    speeds = np.array([cdist(*points[step : step + 2]) for step in range(len(times) - 1)], np.float32)
    speeds *= layer.clip.size**0.5 / seconds
    tolls = np.where(speeds <= FASTEST, 2 * (BLENDING * speeds) ** 2, np.inf)
    lacks = _lacks(room, ways, times, is_held, is_tight, progress) / layer.clip.size
    costs, cleared = np.where(lacks < LACKING, length(points) ** 2 + BRUSHING * lacks**2, np.inf), set()
    for _ in range(ROUNDS):
        progress.tick()
        if (path := _cheapest(costs, tolls)) is None:
            return None
        chosen = nodes[np.arange(len(times)), path]
        offsets = np.column_stack([np.interp(np.arange(count), times, column) for column in chosen.T])
        edges = [(step, int(path[step]), int(path[step + 1])) for step in range(len(times) - 1)]
        edges = [edge for edge in edges if edge not in cleared]
        spans = [np.arange(times[step], times[step + 1]) for step, *_ in edges]
        moments, is_blocked = np.concatenate([times[:1], *spans]), np.zeros(count, bool)
        is_blocked[moments] = room.lacks(moments, offsets[moments])[0] > CORNER * layer.clip.size
        if not is_blocked.any():
            return offsets
        for (step, a, b), span in zip(edges, spans, strict=True):
            if is_blocked[span].any():
                tolls[step, a, b] = np.inf
                # Most likely it has jumped across something thin, as any change of node just then might.
                tolls[step] *= np.where(np.eye(len(ways), dtype=bool), 1, SHUNNING)
            else:
                cleared.add((step, a, b))
    return None


def _along(ways: Floats, levers: Floats) -> Floats:
    """No offset at all, and then evenly spaced ones along each way, and one beyond it."""
    counts = [max(math.ceil(far / SPACING), 1) for far in length(ways[:, :-1] * levers) + 0.2 * ways[:, -1]]
    shares = [np.arange(1, count + 1 + (count > 1)) / count for count in counts]
    nodes = np.vstack([0 * ways[:1], *(np.outer(own, way) for own, way in zip(shares, ways, strict=True))])
    nodes[:, -1] = np.minimum(nodes[:, -1], 1)
    return nodes


def _lacks(
    room: RequiredClearance, ways: Floats, times: Ints, is_held: Bools, is_tight: Bools, progress: Progress
) -> Floats:
    """(times, nodes) metres, at each time and at the tight moments round it. What is barred is not measured further."""
    layer, lacks = room.layer, np.zeros((len(times), len(ways)))
    owners = np.abs(np.arange(len(is_held))[:, None] - times).argmin(axis=1)
    lacks[owners[is_held], 1:] = np.inf
    tight = np.setdiff1d(np.flatnonzero(is_tight)[:: 1 + (layer.keys[1] - layer.keys[0] < 0.25)], times)
    for moment in sorted([*times.tolist(), *tight.tolist()], key=lambda moment: not is_tight[moment]):
        progress.tick()
        own = lacks[owners[moment]]
        some = np.flatnonzero(own < LACKING * layer.clip.size)
        if not len(some):
            break
        offsets = offsets_of(layer, np.array([moment]), ways[some])[0]
        own[some] = np.maximum(own[some], room.lacks(np.full(len(some), moment), offsets)[0])
    return lacks


def _cheapest(costs: Floats, tolls: Floats) -> Ints | None:
    """The node at each time, by dynamic programming."""
    totals, sources = costs[0], []
    for own, edges in zip(costs[1:], tolls, strict=True):
        if not len(alive := np.flatnonzero(np.isfinite(totals))):
            return None
        ways = totals[alive, None] + edges[alive]
        sources.append(alive[ways.argmin(axis=0)])
        totals = ways.min(axis=0) + own
    path = [int(totals.argmin())]
    for source in sources[::-1]:
        path.append(int(source[path[-1]]))
    return np.array(path[::-1]) if np.isfinite(totals.min()) else None
