"""Randomised search over a hierarchy of cuts (Arikan and Forsyth, 2002).

The cuts between two clips form a cluster, which is split in two again and again. Whole paths are scored, so a demand
on any frame counts at once. One mutation replaces a section by at most one hop through coarse clusters, and the other
replaces a cut by those of its cluster's children. It stops when the best has not improved for a while.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..progress import Progress
from ..repeatable import multiply
from .graph import MotionGraph
from .graph_query import LEAST_RUN, TICK, GraphQuery, GraphStates, GraphWalk
from .library import INTERVAL

LEVELS = 4
SEEDS, KEPT, MUTANTS = 160, 12, 14  # random paths at first; paths that are kept; mutations of each in a round
ROUNDS, PATIENCE = 60, 10


class CutPath(NamedTuple):
    way_in: int
    cuts: tuple[int, ...]


class CutHierarchy(NamedTuple):
    """(levels, cuts) arrays. Level 0 is the coarsest."""

    clusters: Ints
    leaders: Ints  # the best cut of each one's cluster, which stands for it

    @classmethod
    def of(cls, graph: MotionGraph) -> "CutHierarchy":
        owners, ends = graph.library.owners.astype(np.int64), np.array([graph.sources, graph.targets], float)
        labels, clusters, leaders = owners[graph.sources] * len(owners) + owners[graph.targets], [], []
        order = np.argsort(graph.misfits, kind="stable")
        for _ in range(LEVELS):
            _, first, labels[order] = np.unique(labels[order], return_index=True, return_inverse=True)
            clusters.append(labels)
            leaders.append(order[first][labels])
            offsets = ends - [(np.bincount(labels, end) / np.bincount(labels))[labels] for end in ends]
            is_wide = np.bincount(labels, offsets[0] ** 2) > np.bincount(labels, offsets[1] ** 2)
            labels = 2 * labels + (np.where(is_wide[labels], *offsets) > 0)
        return cls(np.array(clusters), np.array(leaders))


def search_cuts(errand: GraphQuery, seed: int, progress: Progress, hint: GraphWalk | None = None) -> GraphWalk | None:
    """`hint` joins the first paths."""
    ways_in, _ = errand.ways_in
    if not len(ways_in.frame) or not len(errand.graph.sources):
        return hint
    search = _CutSearch(errand, CutHierarchy.of(errand.graph), np.random.default_rng([seed, errand.first]))
    paths = [search.random_path() for _ in range(SEEDS)]
    if hint:
        paths.append(CutPath(int(((ways_in.frame == hint.first) & (ways_in.entry == hint.entry)).argmax()), hint.cuts))
    scored, stale = dict[CutPath, GraphWalk](), 0
    for _ in range(ROUNDS):
        progress.tick()
        least = min((found.cost for found in scored.values()), default=np.inf)
        scored = dict(sorted((scored | search.scored(paths)).items(), key=lambda pair: pair[1].cost)[:KEPT])
        stale = 0 if next(iter(scored.values())).cost < least - 1e-3 else stale + 1
        if stale == PATIENCE:
            break
        paths = [mutant for path in scored for mutant in search.mutants(path)]
        paths += [search.random_path() for _ in range(MUTANTS)]
    best = min((found for found in (hint, *scored.values()) if found), key=lambda found: found.cost)
    return best if best.cost < errand.most else None


@dataclass(frozen=True, eq=False)
class _CutSearch:
    errand: GraphQuery
    hierarchy: CutHierarchy
    rng: np.random.Generator

    @cached_property
    def _coarseness(self) -> Ints:
        """For each cut, the coarsest level at which it stands for its cluster."""
        leaders = self.hierarchy.leaders
        return LEVELS - (leaders == np.arange(leaders.shape[1])).sum(axis=0)

    @cached_property
    def _by_target(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.errand.graph.targets, kind="stable")
        return order, self.errand.graph.targets[order]

    def _out_of(self, frame: int) -> Ints:
        """The cuts that can be made later in a frame's clip."""
        graph = self.errand.graph
        return np.arange(*graph.sources.searchsorted((frame + LEAST_RUN, frame + graph.library.left[frame] + 1)))

    def _into(self, frame: int) -> Ints:
        library, (order, targets) = self.errand.graph.library, self._by_target
        return order[slice(*targets.searchsorted((library.starts[library.owners[frame]], frame - LEAST_RUN + 1)))]

    def _draw(self, cuts: Ints) -> int:
        """Mostly among the coarsest."""
        return int(cuts[(self._coarseness[cuts] + 3 * self.rng.random(len(cuts))).argmin()])

    def _frame_after(self, way_in: int, cuts: tuple[int, ...]) -> int:
        return int(self.errand.graph.targets[cuts[-1]] if cuts else self.errand.ways_in[0].frame[way_in])

    def _completed(self, way_in: int, cuts: tuple[int, ...]) -> CutPath:
        """With random cuts until it is long enough."""
        errand, graph, marks = self.errand, self.errand.graph, self.errand.graph.library.trail.marks
        starts = [errand.ways_in[0].frame[way_in], *graph.targets[list(cuts)]]
        lacking = errand.trail.marks[errand.last] - errand.ways_in[0].along[way_in]
        lacking -= (marks[graph.sources[list(cuts)]] - marks[starts[:-1]]).sum()
        frame = starts[-1]
        while marks[frame + graph.library.left[frame]] - marks[frame] < lacking and len(cuts) < errand.most_ticks:
            if not len(options := self._out_of(frame)):
                break
            cuts = (*cuts, self._draw(options[len(options) // 3 :]))
            lacking, frame = lacking - marks[graph.sources[cuts[-1]]] + marks[frame], graph.targets[cuts[-1]]
        return CutPath(way_in, cuts)

    def random_path(self) -> CutPath:
        return self._completed(int(self.rng.integers(len(self.errand.ways_in[1]))), ())

    def mutants(self, path: CutPath) -> Iterator[CutPath]:
        for _ in range(MUTANTS):
            first = int(self.rng.integers(-1, len(path.cuts) + 1))
            last = max(first, 0) + int(self.rng.integers(3))
            way_in = path.way_in if first >= 0 else int(self.rng.integers(len(self.errand.ways_in[1])))
            head, tail = path.cuts[: max(first, 0)], path.cuts[last:]
            frame = self._frame_after(way_in, head)
            if 0 <= first < len(path.cuts) and self.rng.random() < 0.3:
                found = self._refined(path, first, frame)
            elif tail:
                hops = self._hops(frame, int(self.errand.graph.sources[tail[0]]))
                found = None if hops is None else (*head, *hops, *tail)
            else:
                found = (*head, self._draw(options)) if len(options := self._out_of(frame)) else head
            if found is not None:
                yield self._completed(way_in, found)

    def _hops(self, start: int, end: int) -> tuple[int, ...] | None:
        """Cuts that lead from one frame to another directly, or through one more clip."""
        graph, outward, inward = self.errand.graph, self._out_of(start), self._into(end)
        if 0 <= end - start - LEAST_RUN <= graph.library.left[start] - LEAST_RUN and self.rng.random() < 0.4:
            return ()
        if len(direct := np.intersect1d(outward, inward, True)) and self.rng.random() < 0.5:
            return (self._draw(direct),)
        for _ in range(3 if len(outward) else 0):
            first = self._draw(outward)
            if len(onward := np.intersect1d(self._out_of(graph.targets[first]), inward, True)):
                return first, self._draw(onward)
        return None

    def _refined(self, path: CutPath, index: int, frame: int) -> tuple[int, ...] | None:
        graph, cut, (clusters, _) = self.errand.graph, path.cuts[index], self.hierarchy
        level, options = int(self.rng.integers(LEVELS)), self._out_of(frame)
        options = options[(clusters[level, options] == clusters[level, cut]) & (options != cut)]
        options = options[self._coarseness[options] <= level + 1]
        if index + 1 < len(path.cuts):
            options = options[graph.targets[options] + LEAST_RUN <= graph.sources[path.cuts[index + 1]]]
        return (*path.cuts[:index], self._draw(options), *path.cuts[index + 1 :]) if len(options) else None

    def scored(self, paths: list[CutPath]) -> dict[CutPath, GraphWalk]:
        """Each ends on the tick that is best for it, and loses the cuts after that."""
        errand, paths = self.errand, list(dict.fromkeys(paths))
        states, made, runs, cut_costs = self._played(paths)
        before, after = states.only(np.s_[:, :-1]), states.only(np.s_[:, 1:])
        keys, totals, misses = errand.leaving(after)
        totals += errand.following(before, after).cumsum(axis=1) + cut_costs[:, 1:] + 1e3 * (runs[:, 1:] < LEAST_RUN)
        totals += errand.ways_in[1][[path.way_in for path in paths], None]
        totals[runs[:, 1:] < 0] = np.inf
        found = {}
        for row, (path, tick) in enumerate(zip(paths, totals.argmin(axis=1).tolist(), strict=True)):
            ends = int(states.entry[row, 0]), int(keys[row, tick]), int(states.frame[row, 0])
            cuts, cost, miss = path.cuts[: made[row, tick + 1]], float(totals[row, tick]), float(misses[row, tick])
            found[CutPath(path.way_in, cuts)] = GraphWalk(*ends, cuts, tick + 1, cost, miss)
        return found

    def _played(self, paths: list[CutPath]) -> tuple[GraphStates, Ints, Ints, Floats]:
        """(paths, ticks): the states, how many cuts have been made, the frames since the last or -1, and their cost."""
        errand, graph, library = self.errand, self.errand.graph, self.errand.graph.library
        most, marks = max(len(path.cuts) for path in paths), library.trail.marks
        cuts, rows = np.full((len(paths), most), -1), np.arange(len(paths))[:, None]
        for row, path in zip(cuts, paths, strict=True):
            row[: len(path.cuts)] = path.cuts
        first = errand.ways_in[0].only(np.array([[path.way_in] for path in paths]))
        starts = np.hstack([first.frame, graph.targets[cuts]])
        begins = _sums(np.where(cuts < 0, 2**30, graph.sources[cuts] - starts[:, :-1]).astype(np.int64))
        turns = np.hstack([first.turn, graph.moves[0][cuts]]).cumprod(axis=1)
        shifts = first.shift + _sums(multiply(turns[:, :-1], graph.moves[1][cuts]))
        alongs = first.along + _sums(marks[graph.sources[cuts]] - marks[starts[:, :-1]])
        times = TICK * np.arange(errand.most_ticks + 1)
        made = (begins[:, 1:, None] <= times).sum(axis=1)
        start, runs = starts[rows, made], times - begins[rows, made]
        frames, runs = start + np.minimum(runs, library.left[start]), np.where(runs > library.left[start], -1, runs)
        along, time = alongs[rows, made] + marks[frames] - marks[start], first.time + times * INTERVAL
        states = GraphStates(frames, turns[rows, made], shifts[rows, made], along, time, first.entry + 0 * made)
        return states, made, runs, _sums(errand.cut_costs[cuts])[rows, made]


def _sums(values: np.ndarray) -> np.ndarray:
    """Running totals along each row, from zero."""
    return np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
