"""Search the motion graph by behaviour planning (Lau and Kuffner, 2005): A* on position, heading, time and behaviour.

Unlike the other searches, this one may leave the reference walk's path, which only gives its heuristic. Each behaviour
has its cost, and each tick is checked with the clip's own points against the scenery as it is then. So the character
ducks, jumps or waits just where it must.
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
from .costs import BEHAVIOUR_COSTS, EXPECTED_COST, FORBIDDEN, WARP_COST
from .distance import POINTS
from .graph_query import LEAST_RUN, TICK_FRAMES, GraphQuery, GraphStates, GraphWalk
from .library import INTERVAL, JUMP, WAIT, WALK
from .ranks import least_in_each_group
from .retargeted_clip import ground_points

# The fields of `GraphStates`, then the cost so far, the frames since a cut, the parent node, the cut and the steer.
Node = tuple[Any, ...]

# The ways to warp one tick (tuned). The real part is the logarithm of a stretch, and the imaginary part is radians.
STEERS = np.array([0, -0.06j, 0.06j, -0.16j, 0.16j, -0.13, 0.08])
BATCH = 24  # nodes that are expanded at once (tuned)
BATCHES_PER_TICK = 10  # the search's budget, for each tick that the walk may take (tuned)
PATIENCE = 25  # batches without improvement, after which a walk that has arrived is accepted (tuned)
KEPT_BEFORE_STEERING = 3  # successors of one node for each behaviour (tuned)
KEPT_AFTER_STEERING = 9  # the same, once each has been tried with every steer (tuned)

HEURISTIC_WEIGHT = 1.6  # as in weighted A* (tuned)
DEVIATION_COST = 2.0  # the heuristic's cost of a square metre in an adult off the reference path (tuned)
OFF_HEADING_COST = 3.0  # the heuristic's cost of a square radian off the reference heading (tuned)
# Frames ahead at which a clip's behaviour is compared with what is needed.
LOOKAHEAD_FRAMES = TICK_FRAMES * np.arange(4)
WRONG_BEHAVIOUR_COST = 2.0  # the heuristic's cost for each of those at which the two differ (tuned)
METRES_PER_SECOND_LATE = 0.8  # metres in an adult that a second off the reference's timing counts for (tuned)
BEHAVIOUR_LEEWAY = 0.4  # seconds at each end of a needed behaviour in which a clip need not show it (tuned)
FURTHEST_OFF_PATH = 1.5  # metres in an adult (tuned)

CELL_LENGTH = 0.15  # metres in an adult along the path, of a cell in which states count as the same (tuned)
CELL_WIDTH = 0.6  # metres in an adult across the path, of such a cell (tuned)
CELL_ANGLE = 0.5  # radians of heading, of such a cell (tuned)

GROUND_TOLERANCE = 0.05  # metres in an adult by which the ground may differ from the reference's (tuned)
HEEL_LENGTH = 0.06  # metres in an adult from an ankle back to its heel (tuned)
SOLE_DROP = 0.07  # metres in an adult from an ankle down to its sole (tuned)
MOVER_CLEARANCE = 0.08  # metres in an adult to keep from moving obstacles (tuned)
RADII = {"hips": 0.17, "upper_arm": 0.09, "forearm": 0.03, "shin": 0.07}  # metres in an adult round joints (tuned)
HEAD_RADIUS = 0.13  # metres in an adult (tuned)
HEAD_RISE = 0.1  # metres in an adult from the head's joint up to its middle (tuned)
# The frames of a tick that are checked, counted from its end.
CHECKED_FRAMES = np.arange(TICK_FRAMES, 0, -3)[::-1] - TICK_FRAMES


@dataclass(frozen=True, eq=False)
class BehaviourScene:
    """What behaviour planning knows of the surroundings, beyond the query."""

    obstacles: MovingObstacles  # the world, from the walk's first key on
    grounds: Floats  # the height of the ground under each key of the reference walk
    needed_behaviours: Ints  # the behaviour that the reference walk needs on each key
    extra_clearance: float = 0.0  # metres in an adult to keep from obstacles, on top of the usual


def plan_behaviours(query: GraphQuery, scene: BehaviourScene, progress: Progress) -> GraphWalk | None:
    """Return the cheapest graph walk that is found clear of the scene, or None."""
    return _BehaviourSearch(query, scene).run(progress)


@dataclass(frozen=True, eq=False)
class _BehaviourSearch:
    """One weighted A* search, which expands its nodes in batches and checks each for collisions when it is expanded."""

    query: GraphQuery
    scene: BehaviourScene

    def run(self, progress: Progress) -> GraphWalk | None:
        """Return the best graph walk that is found within the budget, or None."""
        query, (states, costs) = self.query, self.query.entries
        count = len(costs)
        nodes = _rows(
            *states, costs, np.zeros(count, int), np.full(count, -1), np.full(count, -1), np.zeros(count, complex)
        )
        queue = sorted(zip((costs + self._estimate(states)[0]).tolist(), range(len(nodes)), strict=True))
        seen = set[tuple[int, ...]]()
        best = None
        found = 0
        for batch in range(BATCHES_PER_TICK * query.most_ticks):
            progress.tick()
            has_arrived = best and (query.last - best.exit) * query.interval < 1 and batch > found + PATIENCE
            if not queue or has_arrived or (best and queue[0][0] > best.cost):
                break
            numbers = np.array([heapq.heappop(queue)[1] for _ in range(min(BATCH, len(queue)))])
            *columns, costs, since_cut, parents, _, _ = map(np.array, zip(*(nodes[n] for n in numbers), strict=True))
            states = GraphStates(*columns)
            firsts = {cell: i for i, cell in reversed(list(enumerate(self._cells(states)))) if cell not in seen}
            fresh = np.array(sorted(firsts.values()), int)
            kept = fresh[(parents[fresh] < 0) | self._is_clear(states.only(fresh))] if firsts else fresh
            seen.update(firsts)
            if not len(kept):
                continue
            states = states.only(kept)
            costs = costs[kept]
            since_cut = since_cut[kept]
            numbers = numbers[kept]
            keys, totals, misses = query.best_exits(states, is_steered=True)
            totals += costs + FORBIDDEN * (since_cut < LEAST_RUN)
            if totals[i := int(totals.argmin())] < (best.cost if best else query.cost_limit):
                best = _walk_to(nodes, int(numbers[i]), int(keys[i]), float(totals[i]), float(misses[i]))
                found = batch
            for estimate, *node in _rows(*self._children(states, costs, since_cut, numbers)):
                heapq.heappush(queue, (estimate, len(nodes)))
                nodes.append(tuple(node))
        return best

    def _children(self, states: GraphStates, costs: Floats, since_cut: Ints, numbers: Ints) -> tuple[np.ndarray, ...]:
        """Return the columns of the most promising successors: their estimated total costs, and then a `Node`'s fields.

        Each behaviour that can follow a state is among them.
        """
        query, library = self.query, self.query.graph.library
        parents, cuts, after = query.successors(states, since_cut)
        costs = costs[parents] + np.append(query.cut_costs, 0)[cuts]
        coming = library.behaviours[after.frame + np.minimum(library.frames_left[after.frame], 2 * TICK_FRAMES)]
        groups = 2 * (parents * 8 + coming) + (cuts < 0)
        estimates, keys = self._estimate(after)
        costs += query.content_costs(after, keys)
        best = least_in_each_group(groups, costs + estimates, KEPT_BEFORE_STEERING)
        every = np.repeat(best, len(STEERS))
        steers = np.tile(STEERS, len(best))
        parents = parents[every]
        cuts = cuts[every]
        after = after.only(every)
        costs = costs[every]
        start = query.ground_poses(states)[0][parents]
        end = query.ground_poses(after)[0]
        half = exp(0.5j * steers.imag)
        turns = multiply(after.turn, exp(1j * steers.imag))
        end = start + multiply(half * exp(steers.real), end - start)
        after = after._replace(turn=turns, shift=end - multiply(turns, library.ground_path.points[after.frame]))
        estimates = self._estimate(after)[0]
        costs = costs + WARP_COST * modulus(steers) ** 2
        kept = least_in_each_group(groups[every], costs + estimates, KEPT_AFTER_STEERING)
        kept = kept[costs[kept] + estimates[kept] / HEURISTIC_WEIGHT < query.cost_limit]
        since_cut = np.where(cuts < 0, TICK_FRAMES, after.frame - np.append(query.graph.targets, 0)[cuts])
        return tuple(
            part[kept] for part in (costs + estimates, *after, costs, since_cut, numbers[parents], cuts, steers)
        )

    @cached_property
    def _time_scale(self) -> float:
        """Return the metres that a second counts for in the distance to the reference walk.

        It is zero unless the time is set or the gait waits, since then the gait's schedule is known to get through.
        """
        waits = WAIT in self.scene.needed_behaviours[self.query.first : self.query.last + 1]
        return METRES_PER_SECOND_LATE * self.query.size * (waits or self.query.keeps_time)

    @cached_property
    def _reference_tree(self) -> cKDTree:
        """Return a k-d tree of the reference walk's keys, by x, y and scaled time."""
        keys = np.arange(self.query.first, self.query.last + 1)
        points = self.query.ground_path.points[keys]
        return cKDTree(np.column_stack([points.real, points.imag, self._time_scale * self.query.interval * keys]))

    def _estimate(self, states: GraphStates) -> tuple[Floats, Floats]:
        """Return the heuristic cost to go from each state, and the nearest key of the reference walk."""
        query = self.query
        points, bearings = query.ground_poses(states)
        library = query.graph.library
        distances, keys = self._reference_tree.query(
            np.column_stack([points.real, points.imag, self._time_scale * states.time])
        )
        keys, distances = keys + query.first, distances / query.size
        off = (
            DEVIATION_COST * distances**2 + OFF_HEADING_COST * wrapped(bearings - query.ground_path.bearings[keys]) ** 2
        )
        needed = self._needs[
            np.minimum(keys[:, None] + np.rint(LOOKAHEAD_FRAMES * INTERVAL / query.interval).astype(int), query.last)
        ]
        shown = library.behaviours[
            states.frame[:, None] + np.minimum(library.frames_left[states.frame, None], LOOKAHEAD_FRAMES)
        ]
        # A jump is over in a moment, so it need only come while the gait's step does.
        is_met = (needed == shown) | (needed == JUMP) & ((needed == JUMP) & (shown == JUMP)).any(axis=1)[:, None]
        off += WRONG_BEHAVIOUR_COST * ((needed != WALK) & ~is_met).sum(axis=1) + self._behaviour_costs_to_go[keys]
        return HEURISTIC_WEIGHT * EXPECTED_COST * (query.last - keys) * query.interval + off + 1e4 * (
            distances > FURTHEST_OFF_PATH
        ), keys * 1.0

    @cached_property
    def _needs(self) -> Ints:
        """Return the behaviour that is needed on each key, without the ends of each, where a clip need not show it."""
        needs = self.scene.needed_behaviours
        keys = 1 + 2 * round(BEHAVIOUR_LEEWAY / self.query.interval)
        return np.where(minimum_filter1d(needs, keys) == maximum_filter1d(needs, keys), needs, WALK)

    @cached_property
    def _behaviour_costs_to_go(self) -> Floats:
        """Return for each key the weighted cost of the behaviours that are still needed from there on."""
        return (
            HEURISTIC_WEIGHT
            * BEHAVIOUR_COSTS[self.scene.needed_behaviours][::-1].cumsum()[::-1]
            * self.query.interval
            / (TICK_FRAMES * INTERVAL)
        )

    def _cells(self, states: GraphStates) -> list[tuple[int, ...]]:
        """Return each state's cell of the closed set.

        Cells are finest along the path, where a stride must meet an obstacle. Time only counts while it matters.
        """
        query = self.query
        points, bearings = query.ground_poses(states)
        horizon = np.inf if query.keeps_time or query.tags else self.scene.obstacles.world.horizon
        keys = self._estimate(states)[1].astype(int)
        ground_path = query.ground_path
        offsets = 1j * multiply(points - ground_path.points[keys], exp(-1j * ground_path.bearings[keys])) / query.size
        along = ground_path.arc_lengths[keys] / query.size + offsets.real
        turn = wrapped(bearings - ground_path.bearings[keys])
        time = np.minimum(states.time, horizon) / (TICK_FRAMES * INTERVAL)
        columns = along / CELL_LENGTH, offsets.imag / CELL_WIDTH, turn / CELL_ANGLE, time, states.frame / 4
        return list(map(tuple, np.rint(columns).astype(int).T.tolist()))

    def _is_clear(self, states: GraphStates) -> Bools:
        """Tell for each state whether the tick that ends in it stays on the reference's ground and hits nothing."""
        library = self.query.graph.library
        obstacles = self.scene.obstacles
        size = self.query.size
        tree = obstacles.world.static.tree
        ground = self.scene.grounds[self._estimate(states)[1].astype(int)]
        frames = np.maximum(
            states.frame[:, None] + np.append(-TICK_FRAMES, CHECKED_FRAMES),
            library.starts[library.owners[states.frame], None],
        )
        level = multiply(states.turn[:, None, None], ground_points(library.cloud[frames])) + states.shift[:, None, None]
        points = np.stack([level.real, level.imag, library.cloud[frames, :, 2] + ground[:, None, None]], axis=-1)
        under = points[:, -1, 0] * (1, 1, 0) + np.outer(ground, Z)
        is_clear = queries.first_crossing(
            tree, under + GROUND_TOLERANCE * size * Z, under - GROUND_TOLERANCE * size * Z
        ).found
        points[:, :, POINTS.index("head"), 2] += HEAD_RISE * size
        radii = size * np.array([(RADII | {"head": HEAD_RADIUS}).get(name.split(".")[0], 0) for name in POINTS])
        extra_clearance = self.scene.extra_clearance * size
        balls = points[:, 1:, radii > 0]
        gaps = queries.nearest(tree, balls, radii.max() + extra_clearance).distance.reshape(balls.shape[:3])
        is_clear &= (gaps >= radii[radii > 0] + extra_clearance / 2).all(axis=(1, 2))
        ankles, toes = (points[:, :, [POINTS.index(f"{part}.{side}") for side in "LR"]] for part in ("foot", "toe"))
        ahead = unit(toes - ankles)
        spare = (HEEL_LENGTH * size + extra_clearance) * ahead
        down = -size * unit(reject(Z, ahead)) * length(ahead[..., :2])[..., None]
        soles = np.concatenate([ankles - spare + SOLE_DROP * down, toes + spare + 0.4 * SOLE_DROP * down], axis=2)
        soles[..., 2] = np.maximum(soles[..., 2], ground[:, None, None] + GROUND_TOLERANCE * size)
        for ends in ((soles[:, :-1], soles[:, 1:]), (soles[:, 1:, :2], soles[:, 1:, 2:])):
            is_clear &= ~queries.first_crossing(tree, *ends).found.reshape(len(soles), -1).any(axis=1)
        if obstacles.world.movers:
            balls = points[:, 1:]
            radii = radii.clip(SOLE_DROP * size) + MOVER_CLEARANCE * size + 2 * extra_clearance
            times = np.broadcast_to((states.time[:, None] + CHECKED_FRAMES * INTERVAL)[..., None], balls.shape[:3])
            distances = obstacles.distances(balls.reshape(-1, 3), times.ravel(), radii.max())
            is_clear &= (distances.reshape(times.shape) >= radii).all(axis=(1, 2))
        return is_clear


def _rows(*columns: np.ndarray) -> list[Node]:
    """Return some columns as rows of plain Python values, which a heap can compare quickly."""
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _walk_to(nodes: list[Node], number: int, key: int, cost: float, miss: float) -> GraphWalk:
    """Return the graph walk that leads to a node, and hands back to the gait on `key`."""
    line = [nodes[number]]
    while line[0][-3] >= 0:
        line.insert(0, nodes[line[0][-3]])
    first = GraphStates(*line[0][:6])
    cuts = tuple(node[-2] for node in line if node[-2] >= 0)
    steers = np.array([node[-1] for node in line[1:]])
    return GraphWalk(int(first.entry), key, int(first.frame), cuts, len(steers), cost, miss, steers)
