"""Search configuration-time space for offsets that keep a layer clear (after Shapiro, Kallmann and Faloutsos, 2007).

The same offsets are tried at each of a row of times, which makes a roadmap whose edges all go forward in time at a
bounded speed. Its cheapest path is the least change that it holds. Edges are checked only once they are on that path.
"""

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Bools, Floats, Ints
from ..geometry.rotations import length, unit
from ..progress import Progress
from .bending import BLENDING, KNOTS
from .room import Room

# Metres in an adult.
RADII = np.array([0.04, 0.09, 0.16, 0.25, 0.36, 0.48, 0.6])  # at which offsets lie along each ray
LACKING, CORNER = 0.004, 0.014  # of the room, at a node and on an edge, which bending then makes up

FASTEST = 1.5  # m/s in an adult at which an offset changes
MINOR = 0.35  # how much a ray turns a joint that moves little skin, such as a wrist
ROUNDS = 30  # paths that are tried
BATCH = 400  # poses that are checked at once


def search(
    room: Room, is_held: Bools, is_tight: Bools, rays: int, reach: float, rng: np.random.Generator, progress: Progress
) -> Floats | None:
    """(moments, offsets), or None. They are zero on moments that are held. Tight ones are checked one by one."""
    layer, count = room.layer, len(room.layer.keys)
    every = layer.clip.keys_in(KNOTS) / (layer.keys[1] - layer.keys[0])
    times = np.linspace(0, count - 1, max(round((count - 1) / every), 2) + 1).round().astype(int)
    nodes = _nodes(layer.levers, rays, reach, rng)
    points, seconds = nodes * layer.levers, float(layer.keys[times[1]] - layer.keys[0]) * layer.clip.interval
    speeds = cdist(points, points) / seconds * layer.clip.size**0.5
    tolls = np.where(speeds <= FASTEST, 2 * (BLENDING * speeds) ** 2, np.inf)
    free = _free_nodes(room, nodes, times, is_held, is_tight, progress)
    costs = np.where(free, length(points) ** 2, np.inf)
    barred, cleared = [list[tuple[int, int]]() for _ in times], set[tuple[int, int, int]]()
    for _ in range(ROUNDS):
        progress.tick()
        if (path := _cheapest(costs, tolls, barred)) is None:
            return None
        offsets = np.column_stack([np.interp(np.arange(count), times, column) for column in nodes[path].T])
        edges = [(step, int(path[step]), int(path[step + 1])) for step in range(len(times) - 1)]
        edges = [edge for edge in edges if edge not in cleared]
        spans = [np.arange(times[step], times[step + 1]) for step, *_ in edges]
        moments, is_blocked = np.concatenate([times[:1], *spans]), np.zeros(count, bool)
        is_blocked[moments] = room.lack(moments, offsets[moments]) > CORNER * layer.clip.size
        if not is_blocked.any():
            return offsets
        for edge, span in zip(edges, spans, strict=True):
            if is_blocked[span].any():
                barred[edge[0]].append(edge[1:])
                costs[edge[0], edge[1]] *= 1.2  # its other edges are likely to meet the same
                costs[edge[0] + 1, edge[2]] *= 1.2
            else:
                cleared.add(edge)
    return None


def _nodes(levers: Floats, rays: int, reach: float, rng: np.random.Generator) -> Floats:
    """No offset at all, and then those along each main axis and along some rays."""
    is_main = levers > levers.min() * 1.05 if np.ptp(levers) > 0.05 else levers > 0
    drawn = rng.normal(size=(rays, len(levers))) * np.where(is_main, 1, MINOR) * rng.random((rays, len(levers)))
    ways = np.vstack([np.eye(len(levers))[is_main], -np.eye(len(levers))[is_main], unit(drawn)])
    return np.vstack([0 * levers, (RADII[reach >= RADII, None, None] * ways / levers).reshape(-1, len(levers))])


def _free_nodes(room: Room, nodes: Floats, times: Ints, is_held: Bools, is_tight: Bools, progress: Progress) -> Bools:
    """(times, nodes). A node must be free at the tight moments round its time too."""
    layer = room.layer
    low, high = layer.bounds[:, times, None]
    free = np.asarray(((low <= nodes) & (nodes <= high)).all(axis=2))
    owners = np.abs(np.arange(len(is_held))[:, None] - times).argmin(axis=1)
    free[owners[is_held], 1:] = False
    tight = np.setdiff1d(np.flatnonzero(is_tight), times)
    for moment in sorted([*times.tolist(), *tight.tolist()], key=lambda moment: not is_tight[moment]):
        progress.tick()
        own = free[owners[moment]]
        for some in np.array_split(np.flatnonzero(own), 1 + own.sum() // BATCH):
            own[some] = room.lack(np.full(len(some), moment), nodes[some]) < LACKING * layer.clip.size
        if not own.any():
            break
    return free


def _cheapest(costs: Floats, tolls: Floats, barred: list[list[tuple[int, int]]]) -> Ints | None:
    """The node at each time, by dynamic programming."""
    totals, sources = costs[0], []
    for step, own in enumerate(costs[1:]):
        if not len(alive := np.flatnonzero(np.isfinite(totals))):
            return None
        ways = totals[alive, None] + tolls[alive]
        for a, b in barred[step]:
            ways[alive == a, b] = np.inf
        sources.append(alive[ways.argmin(axis=0)])
        totals = ways.min(axis=0) + own
    path = [int(totals.argmin())]
    for source in sources[::-1]:
        path.append(int(source[path[-1]]))
    return np.array(path[::-1]) if np.isfinite(totals.min()) else None
