"""Behaviour planning (Lau and Kuffner, 2005): A* over position, heading, time and behaviour.

Unlike the other searches it is free of the route, which only guides it. Each behaviour has its price, and each tick is
checked with the clip's own points against the scenery as it is then. So it ducks, jumps or waits just where it must.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z
from ..geometry.yaws import wrapped
from ..locomotion.room import Traffic
from ..progress import Progress
from .distance import POINTS
from .errand import BEND, LEAST_RUN, TICK, Errand, Sequence, States
from .library import INTERVAL
from .reel import flat

BENDS = np.array([0.0, -0.06, 0.06, -0.16, 0.16])  # radians by which a tick may be steered
BATCH, CHILDREN, EFFORT = 24, 14, 14  # nodes opened at once; children kept of each; batches for each tick of the walk
GREED, ASIDE, ASKANCE = (
    1.6,
    2.0,
    3.0,
)  # the heuristic's weight, and its terms for a square metre and radian off the route
# In an adult's metres.
CELL, SECTOR, LEASH, LEVEL, BERTH = 0.12, 0.12, 1.5, 0.05, 0.1
RADII = {"hips": 0.17, "upper_arm": 0.09, "forearm": 0.03, "shin": 0.07}
SKULL, CROWN = 0.13, 0.1  # the radius of the head, and how far above its joint its middle is
MOMENTS = np.arange(TICK, 0, -3)[::-1] - TICK  # frames of a tick that are checked


@dataclass(frozen=True, eq=False)
class Surroundings:
    traffic: Traffic  # of the world from the walk's first key
    grounds: Floats  # the height under each key of the walk


def plan_behaviours(errand: Errand, around: Surroundings, progress: Progress) -> Sequence | None:
    return _Search(errand, around).run(progress)


@dataclass(frozen=True, eq=False)
class _Search:
    errand: Errand
    around: Surroundings

    def run(self, progress: Progress) -> Sequence | None:
        errand, (states, costs) = self.errand, self.errand.ways_in
        # A node is its state, its cost, its frames since a cut, its parent, its cut and its bend.
        nodes = list(
            zip(
                *(part.tolist() for part in (*states, costs)),
                *np.array([[0], [-1], [-1], [0]]).repeat(len(costs), 1).tolist(),
                strict=True,
            )
        )
        queue = sorted(zip((costs + self._estimate(states)[0]).tolist(), range(len(nodes)), strict=True))
        seen, best = set[tuple[int, ...]](), None
        for _ in range(EFFORT * errand.most_ticks):
            progress.tick()
            if not queue or (best and queue[0][0] > best.cost):
                break
            numbers = np.array([heapq.heappop(queue)[1] for _ in range(min(BATCH, len(queue)))])
            *columns, costs, runs, parents, _, _ = map(np.array, zip(*(nodes[n] for n in numbers), strict=True))
            states = States(*columns)
            fresh = [i for i, cell in enumerate(self._cells(states)) if not (cell in seen or seen.add(cell))]  # type: ignore[func-returns-value]
            if not fresh:
                continue
            kept = np.array(fresh)[(parents[fresh] < 0) | self._is_clear(states.only(np.array(fresh)))]
            if not len(kept):
                continue
            states, costs, runs, numbers = states.only(kept), costs[kept], runs[kept], numbers[kept]
            keys, totals, misses = errand.leaving(states, is_free=True)
            totals += costs + 1e3 * (runs < LEAST_RUN)
            if totals[i := int(totals.argmin())] < (best.cost if best else errand.most):
                best = _sequence(nodes, int(numbers[i]), int(keys[i]), float(totals[i]), float(misses[i]))
            for estimate, *node in zip(
                *(part.tolist() for part in self._children(states, costs, runs, numbers)), strict=True
            ):
                heapq.heappush(queue, (estimate, len(nodes)))
                nodes.append(tuple(node))
        return best

    def _children(self, states: States, costs: Floats, runs: Ints, numbers: Ints) -> tuple[np.ndarray, ...]:
        """The estimates and the nodes of the most promising. Each behaviour that can follow is among them."""
        errand, library = self.errand, self.errand.graph.library
        parents, cuts, after = errand.successors(states, runs)
        every, bends = np.repeat(np.arange(len(cuts)), len(BENDS)), np.tile(BENDS, len(cuts))
        parents, cuts, after = parents[every], cuts[every], after.only(every)
        start, end, half = errand.place(states)[0][parents], errand.place(after)[0], np.exp(0.5j * bends)
        turns = after.turn * half**2
        after = after._replace(
            turn=turns, shift=start + half * (end - start) - turns * library.trail.points[after.frame]
        )
        estimates, keys = self._estimate(after)
        costs = costs[parents] + errand.manner(after, keys) + BEND * bends**2 + np.append(errand.cut_costs, 0)[cuts]
        coming = library.behaviours[after.frame + np.minimum(library.left[after.frame], 2 * TICK)]
        groups = 2 * (parents * 8 + coming) + (cuts < 0)
        order = np.lexsort((costs + estimates, groups))
        kept = order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < CHILDREN]
        kept = kept[costs[kept] + estimates[kept] / GREED < errand.most]
        runs = np.where(cuts < 0, TICK, after.frame - np.append(errand.graph.targets, 0)[cuts])
        return tuple(part[kept] for part in (costs + estimates, *after, costs, runs, numbers[parents], cuts, bends))

    @cached_property
    def _route(self) -> cKDTree:
        points = self.errand.trail.points[self.errand.first : self.errand.last + 1]
        return cKDTree(np.column_stack([points.real, points.imag]))

    def _estimate(self, states: States) -> tuple[Floats, Floats]:
        """Of the cost to come, and the nearest key of the walk."""
        errand, (points, bearings) = self.errand, self.errand.place(states)
        distances, keys = self._route.query(np.column_stack([points.real, points.imag]))
        keys, distances = keys + errand.first, distances / errand.size
        off = ASIDE * distances**2 + ASKANCE * wrapped(bearings - errand.trail.bearings[keys]) ** 2
        return GREED * errand.remaining(errand.trail.marks[keys]) + off + 1e4 * (distances > LEASH), keys * 1.0

    def _cells(self, states: States) -> list[tuple[int, ...]]:
        """Time only tells nodes apart while something moves, or is due."""
        errand, (points, bearings) = self.errand, self.errand.place(states)
        horizon = np.inf if errand.keeps_time or errand.tags else self.around.traffic.world.horizon
        cells, time = points / (CELL * errand.size), np.minimum(states.time, horizon) / (TICK * INTERVAL)
        columns = cells.real, cells.imag, wrapped(bearings) / SECTOR, time, states.frame / 4
        return list(map(tuple, np.rint(columns).astype(int).T.tolist()))

    def _is_clear(self, states: States) -> Bools:
        """Whether the tick that ends in each stays on the route's ground, and hits nothing."""
        library, traffic, size = self.errand.graph.library, self.around.traffic, self.errand.size
        tree, ground = traffic.world.static.tree, self.around.grounds[self._estimate(states)[1].astype(int)]
        frames = np.maximum(
            states.frame[:, None] + np.append(-TICK, MOMENTS), library.starts[library.owners[states.frame], None]
        )
        level = states.turn[:, None, None] * flat(library.cloud[frames]) + states.shift[:, None, None]
        points = np.stack([level.real, level.imag, library.cloud[frames, :, 2] + ground[:, None, None]], axis=-1)
        under = points[:, -1, 0] * (1, 1, 0) + np.outer(ground, Z)
        is_clear = queries.first_crossing(tree, under + LEVEL * size * Z, under - LEVEL * size * Z).found
        points[:, :, POINTS.index("head"), 2] += CROWN * size
        radii = size * np.array([(RADII | {"head": SKULL}).get(name.split(".")[0], 0) for name in POINTS])
        balls, radii = points[:, 1:, radii > 0], radii[radii > 0]
        is_clear &= (queries.nearest(tree, balls, radii.max()).distance.reshape(balls.shape[:3]) >= radii).all(
            axis=(1, 2)
        )
        feet = points[:, :, [POINTS.index(f"{part}.{side}") for part in ("foot", "toe") for side in "LR"]]
        feet[..., 2] = np.maximum(feet[..., 2] - 0.07 * size, ground[:, None, None] + LEVEL * size)
        is_clear &= ~queries.first_crossing(tree, feet[:, :-1], feet[:, 1:]).found.reshape(len(feet), -1).any(axis=1)
        if traffic.world.movers:
            times = np.broadcast_to((states.time[:, None] + MOMENTS * INTERVAL)[..., None], balls.shape[:3])
            distances = traffic.distances(balls.reshape(-1, 3), times.ravel(), radii.max() + BERTH * size)
            is_clear &= (distances.reshape(times.shape) >= radii + BERTH * size).all(axis=(1, 2))
        return is_clear


def _sequence(nodes: list[tuple], number: int, key: int, cost: float, miss: float) -> Sequence:
    line = [nodes[number]]
    while line[0][-3] >= 0:
        line.insert(0, nodes[line[0][-3]])
    first, cuts = States(*line[0][:6]), tuple(node[-2] for node in line if node[-2] >= 0)
    bends = np.array([node[-1] for node in line[1:]])
    return Sequence(int(first.entry), key, int(first.frame), cuts, len(bends), cost, miss, bends)
