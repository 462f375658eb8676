"""Behaviour planning (Lau and Kuffner, 2005): A* over position, heading, time and behaviour.

Unlike the other searches it is free of the route, which only guides it. Each behaviour has its price, and each tick is
checked with the clip's own points against the scenery as it is then. So it ducks, jumps or waits just where it must.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.spatial import cKDTree

from ..arrays import Bools, Floats, Ints
from ..geometry import queries
from ..geometry.rotations import Z, length, reject, unit
from ..geometry.yaws import wrapped
from ..locomotion.step_clearance import MovingObstacles
from ..progress import Progress
from ..repeatable import exp, modulus, multiply
from .distance import POINTS
from .graph_query import BEHAVIOURS, BEND, LEAST_RUN, RATE, TICK, GraphQuery, GraphStates, GraphWalk
from .library import INTERVAL, JUMP, WAIT, WALK
from .ranks import least_of
from .retargeted_clip import flat

Node = tuple[Any, ...]  # the fields of a state, then its cost, its frames since a cut, its parent, cut and steer

STEERS = np.array(
    [0, -0.06j, 0.06j, -0.16j, 0.16j, -0.13, 0.08]
)  # logarithms of how a tick may be stretched and turned
BATCH, EFFORT = 24, 10  # nodes that are opened at once, and batches for each tick of the walk
PATIENCE = 25  # batches in which one that has arrived may fail to improve
CUTS, CHILDREN = 3, 9  # that are kept of a node for each behaviour, before steering and after
GREED, ASIDE, ASKANCE = 1.6, 2.0, 3.0  # the heuristic's weight; its terms for a square metre and radian off the route
AHEAD, UNREADY = TICK * np.arange(4), 2.0  # frames; the term for each on which a clip lacks the behaviour that is due
# In an adult's metres and seconds.
CLOCK, EASING = 0.8, 0.4
CELL, LANE, SECTOR, LEASH, LEVEL = 0.15, 0.6, 0.5, 1.5, 0.05
HEEL, SOLE, PASSING = 0.06, 0.07, 0.08  # from an ankle to its heel and to its sole; room for what moves
RADII = {"hips": 0.17, "upper_arm": 0.09, "forearm": 0.03, "shin": 0.07}
SKULL, CROWN = 0.13, 0.1  # the radius of the head, and how far above its joint its middle is
MOMENTS = np.arange(TICK, 0, -3)[::-1] - TICK  # frames of a tick that are checked


@dataclass(frozen=True, eq=False)
class BehaviourScene:
    traffic: MovingObstacles  # of the world from the walk's first key
    grounds: Floats  # the height under each key of the walk, as the next is
    needs: Ints  # the behaviour that the gait's own walk resorts to
    berth: float = 0.0  # metres in an adult, of more room than usual


def plan_behaviours(errand: GraphQuery, around: BehaviourScene, progress: Progress) -> GraphWalk | None:
    return _BehaviourSearch(errand, around).run(progress)


@dataclass(frozen=True, eq=False)
class _BehaviourSearch:
    errand: GraphQuery
    around: BehaviourScene

    def run(self, progress: Progress) -> GraphWalk | None:
        errand, (states, costs) = self.errand, self.errand.ways_in
        count = len(costs)
        nodes = _rows(
            *states, costs, np.zeros(count, int), np.full(count, -1), np.full(count, -1), np.zeros(count, complex)
        )
        queue = sorted(zip((costs + self._estimate(states)[0]).tolist(), range(len(nodes)), strict=True))
        seen, best, found = set[tuple[int, ...]](), None, 0
        for batch in range(EFFORT * errand.most_ticks):
            progress.tick()
            has_arrived = best and (errand.last - best.exit) * errand.interval < 1 and batch > found + PATIENCE
            if not queue or has_arrived or (best and queue[0][0] > best.cost):
                break
            numbers = np.array([heapq.heappop(queue)[1] for _ in range(min(BATCH, len(queue)))])
            *columns, costs, runs, parents, _, _ = map(np.array, zip(*(nodes[n] for n in numbers), strict=True))
            states = GraphStates(*columns)
            firsts = {cell: i for i, cell in reversed(list(enumerate(self._cells(states)))) if cell not in seen}
            fresh = np.array(sorted(firsts.values()), int)
            kept = fresh[(parents[fresh] < 0) | self._is_clear(states.only(fresh))] if firsts else fresh
            seen.update(firsts)
            if not len(kept):
                continue
            states, costs, runs, numbers = states.only(kept), costs[kept], runs[kept], numbers[kept]
            keys, totals, misses = errand.leaving(states, is_free=True)
            totals += costs + 1e3 * (runs < LEAST_RUN)
            if totals[i := int(totals.argmin())] < (best.cost if best else errand.most):
                best = _sequence(nodes, int(numbers[i]), int(keys[i]), float(totals[i]), float(misses[i]))
                found = batch
            for estimate, *node in _rows(*self._children(states, costs, runs, numbers)):
                heapq.heappush(queue, (estimate, len(nodes)))
                nodes.append(tuple(node))
        return best

    def _children(self, states: GraphStates, costs: Floats, runs: Ints, numbers: Ints) -> tuple[np.ndarray, ...]:
        """The estimates and the nodes of the most promising. Each behaviour that can follow is among them."""
        errand, library = self.errand, self.errand.graph.library
        parents, cuts, after = errand.successors(states, runs)
        costs = costs[parents] + np.append(errand.cut_costs, 0)[cuts]
        coming = library.behaviours[after.frame + np.minimum(library.left[after.frame], 2 * TICK)]
        groups, (estimates, keys) = 2 * (parents * 8 + coming) + (cuts < 0), self._estimate(after)
        costs += errand.manner(after, keys)
        best = least_of(groups, costs + estimates, CUTS)
        every, steers = np.repeat(best, len(STEERS)), np.tile(STEERS, len(best))
        parents, cuts, after, costs = parents[every], cuts[every], after.only(every), costs[every]
        start, end, half = errand.place(states)[0][parents], errand.place(after)[0], exp(0.5j * steers.imag)
        turns, end = multiply(after.turn, exp(1j * steers.imag)), start + multiply(half * exp(steers.real), end - start)
        after = after._replace(turn=turns, shift=end - multiply(turns, library.trail.points[after.frame]))
        estimates, costs = self._estimate(after)[0], costs + BEND * modulus(steers) ** 2
        kept = least_of(groups[every], costs + estimates, CHILDREN)
        kept = kept[costs[kept] + estimates[kept] / GREED < errand.most]
        runs = np.where(cuts < 0, TICK, after.frame - np.append(errand.graph.targets, 0)[cuts])
        return tuple(part[kept] for part in (costs + estimates, *after, costs, runs, numbers[parents], cuts, steers))

    @cached_property
    def _clock(self) -> float:
        """Metres that a second counts for. Where the gait waits, its schedule is known to get through."""
        waits = WAIT in self.around.needs[self.errand.first : self.errand.last + 1]
        return CLOCK * self.errand.size * (waits or self.errand.keeps_time)

    @cached_property
    def _route(self) -> cKDTree:
        keys = np.arange(self.errand.first, self.errand.last + 1)
        points = self.errand.trail.points[keys]
        return cKDTree(np.column_stack([points.real, points.imag, self._clock * self.errand.interval * keys]))

    def _estimate(self, states: GraphStates) -> tuple[Floats, Floats]:
        """Of the cost to come, and the nearest key of the walk."""
        errand, (points, bearings), library = self.errand, self.errand.place(states), self.errand.graph.library
        distances, keys = self._route.query(np.column_stack([points.real, points.imag, self._clock * states.time]))
        keys, distances = keys + errand.first, distances / errand.size
        off = ASIDE * distances**2 + ASKANCE * wrapped(bearings - errand.trail.bearings[keys]) ** 2
        needed = self._needs[
            np.minimum(keys[:, None] + np.rint(AHEAD * INTERVAL / errand.interval).astype(int), errand.last)
        ]
        shown = library.behaviours[states.frame[:, None] + np.minimum(library.left[states.frame, None], AHEAD)]
        # A jump is over in a moment, so it need only come while the gait's step does.
        is_met = (needed == shown) | (needed == JUMP) & ((needed == JUMP) & (shown == JUMP)).any(axis=1)[:, None]
        off += UNREADY * ((needed != WALK) & ~is_met).sum(axis=1) + self._tolls[keys]
        return GREED * RATE * (errand.last - keys) * errand.interval + off + 1e4 * (distances > LEASH), keys * 1.0

    @cached_property
    def _needs(self) -> Ints:
        """Without the beginning and the end of each, in which a clip need not show it yet."""
        needs, keys = self.around.needs, 1 + 2 * round(EASING / self.errand.interval)
        return np.where(minimum_filter1d(needs, keys) == maximum_filter1d(needs, keys), needs, WALK)

    @cached_property
    def _tolls(self) -> Floats:
        """From each key on: the price of the behaviours that are still to come."""
        return GREED * BEHAVIOURS[self.around.needs][::-1].cumsum()[::-1] * self.errand.interval / (TICK * INTERVAL)

    def _cells(self, states: GraphStates) -> list[tuple[int, ...]]:
        """They are finest along the route, where a stride must meet an obstacle. Time only counts while it matters."""
        errand, (points, bearings) = self.errand, self.errand.place(states)
        horizon = np.inf if errand.keeps_time or errand.tags else self.around.traffic.world.horizon
        keys, trail = self._estimate(states)[1].astype(int), errand.trail
        offsets = 1j * multiply(points - trail.points[keys], exp(-1j * trail.bearings[keys])) / errand.size
        along, turn = trail.marks[keys] / errand.size + offsets.real, wrapped(bearings - trail.bearings[keys])
        time = np.minimum(states.time, horizon) / (TICK * INTERVAL)
        columns = along / CELL, offsets.imag / LANE, turn / SECTOR, time, states.frame / 4
        return list(map(tuple, np.rint(columns).astype(int).T.tolist()))

    def _is_clear(self, states: GraphStates) -> Bools:
        """Whether the tick that ends in each stays on the route's ground, and hits nothing."""
        library, traffic, size = self.errand.graph.library, self.around.traffic, self.errand.size
        tree, ground = traffic.world.static.tree, self.around.grounds[self._estimate(states)[1].astype(int)]
        frames = np.maximum(
            states.frame[:, None] + np.append(-TICK, MOMENTS), library.starts[library.owners[states.frame], None]
        )
        level = multiply(states.turn[:, None, None], flat(library.cloud[frames])) + states.shift[:, None, None]
        points = np.stack([level.real, level.imag, library.cloud[frames, :, 2] + ground[:, None, None]], axis=-1)
        under = points[:, -1, 0] * (1, 1, 0) + np.outer(ground, Z)
        is_clear = queries.first_crossing(tree, under + LEVEL * size * Z, under - LEVEL * size * Z).found
        points[:, :, POINTS.index("head"), 2] += CROWN * size
        radii = size * np.array([(RADII | {"head": SKULL}).get(name.split(".")[0], 0) for name in POINTS])
        berth, balls = self.around.berth * size, points[:, 1:, radii > 0]
        gaps = queries.nearest(tree, balls, radii.max() + berth).distance.reshape(balls.shape[:3])
        is_clear &= (gaps >= radii[radii > 0] + berth / 2).all(axis=(1, 2))
        ankles, toes = (points[:, :, [POINTS.index(f"{part}.{side}") for side in "LR"]] for part in ("foot", "toe"))
        ahead = unit(toes - ankles)
        spare, down = (HEEL * size + berth) * ahead, -size * unit(reject(Z, ahead)) * length(ahead[..., :2])[..., None]
        soles = np.concatenate([ankles - spare + SOLE * down, toes + spare + 0.4 * SOLE * down], axis=2)
        soles[..., 2] = np.maximum(soles[..., 2], ground[:, None, None] + LEVEL * size)
        for ends in ((soles[:, :-1], soles[:, 1:]), (soles[:, 1:, :2], soles[:, 1:, 2:])):
            is_clear &= ~queries.first_crossing(tree, *ends).found.reshape(len(soles), -1).any(axis=1)
        if traffic.world.movers:
            balls, radii = points[:, 1:], radii.clip(SOLE * size) + PASSING * size + 2 * berth
            times = np.broadcast_to((states.time[:, None] + MOMENTS * INTERVAL)[..., None], balls.shape[:3])
            distances = traffic.distances(balls.reshape(-1, 3), times.ravel(), radii.max())
            is_clear &= (distances.reshape(times.shape) >= radii).all(axis=(1, 2))
        return is_clear


def _rows(*columns: np.ndarray) -> list[Node]:
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _sequence(nodes: list[Node], number: int, key: int, cost: float, miss: float) -> GraphWalk:
    line = [nodes[number]]
    while line[0][-3] >= 0:
        line.insert(0, nodes[line[0][-3]])
    first, cuts = GraphStates(*line[0][:6]), tuple(node[-2] for node in line if node[-2] >= 0)
    steers = np.array([node[-1] for node in line[1:]])
    return GraphWalk(int(first.entry), key, int(first.frame), cuts, len(steers), cost, miss, steers)
