"""Search the motion graph at random over a hierarchy of cuts (Arikan and Forsyth, 2002).

The cuts between two clips form a cluster, which is split in two again and again. Whole paths are scored, so a demand on
any frame counts at once. One mutation replaces a section by at most one hop through coarse clusters, and the other
replaces a cut by one from its cluster's children. The search stops when the best path has not improved for a while.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..progress import Progress
from ..repeatable import multiply
from .costs import FORBIDDEN
from .graph import MotionGraph
from .graph_query import LEAST_RUN, TICK_FRAMES, GraphQuery, GraphStates, GraphWalk
from .library import INTERVAL

LEVELS = 4  # levels of the hierarchy (tuned)
INITIAL_PATHS = 160  # random paths with which the search starts (tuned)
KEPT_PATHS = 12  # best paths that survive each round (tuned)
MUTANTS = 14  # mutations of each kept path in a round, and new random paths in a round (tuned)
MOST_ROUNDS = 60  # rounds of mutation (tuned)
PATIENCE = 10  # rounds without improvement after which the search stops (tuned)


class CutPath(NamedTuple):
    """A path through the motion graph: an index into `GraphQuery.entries`, and the cuts that are made in order."""

    entry_index: int
    cuts: tuple[int, ...]


class CutHierarchy(NamedTuple):
    """The clusters of a graph's cuts at each level, as (levels, cuts) arrays. Level 0 is the coarsest."""

    clusters: Ints  # the number of each cut's cluster
    leaders: Ints  # the best cut in each cut's cluster, which stands for that cluster

    @classmethod
    def of(cls, graph: MotionGraph) -> "CutHierarchy":
        """Return a graph's hierarchy.

        Each cluster is split at its mean, by source or by target, whichever varies more.
        """
        owners = graph.library.owners.astype(np.int64)
        ends = np.array([graph.sources, graph.targets], float)
        labels = owners[graph.sources] * len(owners) + owners[graph.targets]
        clusters = []
        leaders = []
        order = np.argsort(graph.misfits, kind="stable")
        for _ in range(LEVELS):
            _, first, labels[order] = np.unique(labels[order], return_index=True, return_inverse=True)
            clusters.append(labels)
            leaders.append(order[first][labels])
            offsets = ends - [(np.bincount(labels, end) / np.bincount(labels))[labels] for end in ends]
            is_wide = np.bincount(labels, offsets[0] ** 2) > np.bincount(labels, offsets[1] ** 2)
            labels = 2 * labels + (np.where(is_wide[labels], *offsets) > 0)
        return cls(np.array(clusters), np.array(leaders))


def search_cuts(query: GraphQuery, seed: int, progress: Progress, hint: GraphWalk | None = None) -> GraphWalk | None:
    """Return the cheapest graph walk that is found, or None. `hint` is another search's result, to start from."""
    entries, _ = query.entries
    if not len(entries.frame) or not len(query.graph.sources):
        return hint
    search = _CutSearch(query, CutHierarchy.of(query.graph), np.random.default_rng([seed, query.first]))
    paths = [search.random_path() for _ in range(INITIAL_PATHS)]
    if hint:
        paths.append(CutPath(int(((entries.frame == hint.first) & (entries.entry == hint.entry)).argmax()), hint.cuts))
    scored, stale = dict[CutPath, GraphWalk](), 0
    for _ in range(MOST_ROUNDS):
        progress.tick()
        least = min((found.cost for found in scored.values()), default=np.inf)
        scored = dict(sorted((scored | search.scored(paths)).items(), key=lambda pair: pair[1].cost)[:KEPT_PATHS])
        stale = 0 if next(iter(scored.values())).cost < least - 1e-3 else stale + 1
        if stale == PATIENCE:
            break
        paths = [mutant for path in scored for mutant in search.mutants(path)]
        paths += [search.random_path() for _ in range(MUTANTS)]
    best = min((found for found in (hint, *scored.values()) if found), key=lambda found: found.cost)
    return best if best.cost < query.cost_limit else None


@dataclass(frozen=True, eq=False)
class _CutSearch:
    """The random choices, the mutations and the scoring of one search."""

    query: GraphQuery
    hierarchy: CutHierarchy
    rng: np.random.Generator

    @cached_property
    def _coarseness(self) -> Ints:
        """Return for each cut the coarsest level at which it stands for its cluster."""
        leaders = self.hierarchy.leaders
        return LEVELS - (leaders == np.arange(leaders.shape[1])).sum(axis=0)

    @cached_property
    def _by_target(self) -> tuple[Ints, Ints]:
        """Return the cuts in the order of their targets, and those targets."""
        order = np.argsort(self.query.graph.targets, kind="stable")
        return order, self.query.graph.targets[order]

    def _out_of(self, frame: int) -> Ints:
        """Return the cuts that can be made after a frame, in that frame's clip."""
        graph = self.query.graph
        return np.arange(*graph.sources.searchsorted((frame + LEAST_RUN, frame + graph.library.frames_left[frame] + 1)))

    def _into(self, frame: int) -> Ints:
        """Return the cuts that arrive before a frame, in that frame's clip."""
        library = self.query.graph.library
        order, targets = self._by_target
        return order[slice(*targets.searchsorted((library.starts[library.owners[frame]], frame - LEAST_RUN + 1)))]

    def _draw(self, cuts: Ints) -> int:
        """Return one of some cuts at random, most often one of the coarsest."""
        return int(cuts[(self._coarseness[cuts] + 3 * self.rng.random(len(cuts))).argmin()])

    def _frame_after(self, entry_index: int, cuts: tuple[int, ...]) -> int:
        """Return the frame that plays just after the last of some cuts, or the entry's frame if there are none."""
        return int(self.query.graph.targets[cuts[-1]] if cuts else self.query.entries[0].frame[entry_index])

    def _completed(self, entry_index: int, cuts: tuple[int, ...]) -> CutPath:
        """Return a path with random cuts added until it is long enough for the stretch."""
        query = self.query
        graph = query.graph
        arc_lengths = query.graph.library.ground_path.arc_lengths
        starts = [query.entries[0].frame[entry_index], *graph.targets[list(cuts)]]
        lacking = query.ground_path.arc_lengths[query.last] - query.entries[0].along[entry_index]
        lacking -= (arc_lengths[graph.sources[list(cuts)]] - arc_lengths[starts[:-1]]).sum()
        frame = starts[-1]
        while (
            arc_lengths[frame + graph.library.frames_left[frame]] - arc_lengths[frame] < lacking
            and len(cuts) < query.most_ticks
        ):
            if not len(options := self._out_of(frame)):
                break
            cuts = (*cuts, self._draw(options[len(options) // 3 :]))
            lacking = lacking - arc_lengths[graph.sources[cuts[-1]]] + arc_lengths[frame]
            frame = graph.targets[cuts[-1]]
        return CutPath(entry_index, cuts)

    def random_path(self) -> CutPath:
        """Return a path from a random entry, with random cuts."""
        return self._completed(int(self.rng.integers(len(self.query.entries[1]))), ())

    def mutants(self, path: CutPath) -> Iterator[CutPath]:
        """Yield up to `MUTANTS` random variations of a path."""
        for _ in range(MUTANTS):
            first = int(self.rng.integers(-1, len(path.cuts) + 1))
            last = max(first, 0) + int(self.rng.integers(3))
            entry_index = path.entry_index if first >= 0 else int(self.rng.integers(len(self.query.entries[1])))
            head = path.cuts[: max(first, 0)]
            tail = path.cuts[last:]
            frame = self._frame_after(entry_index, head)
            if 0 <= first < len(path.cuts) and self.rng.random() < 0.3:
                found = self._refined(path, first, frame)
            elif tail:
                hops = self._hops(frame, int(self.query.graph.sources[tail[0]]))
                found = None if hops is None else (*head, *hops, *tail)
            else:
                found = (*head, self._draw(options)) if len(options := self._out_of(frame)) else head
            if found is not None:
                yield self._completed(entry_index, found)

    def _hops(self, start: int, end: int) -> tuple[int, ...] | None:
        """Return random cuts that lead from one frame to another, directly or through one more clip, or None."""
        graph = self.query.graph
        outward = self._out_of(start)
        inward = self._into(end)
        if 0 <= end - start - LEAST_RUN <= graph.library.frames_left[start] - LEAST_RUN and self.rng.random() < 0.4:
            return ()
        if len(direct := np.intersect1d(outward, inward, True)) and self.rng.random() < 0.5:
            return (self._draw(direct),)
        for _ in range(3 if len(outward) else 0):
            first = self._draw(outward)
            if len(onward := np.intersect1d(self._out_of(graph.targets[first]), inward, True)):
                return first, self._draw(onward)
        return None

    def _refined(self, path: CutPath, index: int, frame: int) -> tuple[int, ...] | None:
        """Return a path's cuts with one replaced by another from its cluster, or None.

        `frame` plays before that cut.
        """
        graph = self.query.graph
        cut = path.cuts[index]
        clusters, _ = self.hierarchy
        level = int(self.rng.integers(LEVELS))
        options = self._out_of(frame)
        options = options[(clusters[level, options] == clusters[level, cut]) & (options != cut)]
        options = options[self._coarseness[options] <= level + 1]
        if index + 1 < len(path.cuts):
            options = options[graph.targets[options] + LEAST_RUN <= graph.sources[path.cuts[index + 1]]]
        return (*path.cuts[:index], self._draw(options), *path.cuts[index + 1 :]) if len(options) else None

    def scored(self, paths: list[CutPath]) -> dict[CutPath, GraphWalk]:
        """Return each path with its graph walk. A path ends on the tick that is cheapest, and loses its later cuts."""
        query = self.query
        paths = list(dict.fromkeys(paths))
        states, made, since_cut, cut_costs = self._played(paths)
        before = states.only(np.s_[:, :-1])
        after = states.only(np.s_[:, 1:])
        keys, totals, misses = query.best_exits(after)
        totals += (
            query.tracking_costs(before, after).cumsum(axis=1)
            + cut_costs[:, 1:]
            + FORBIDDEN * (since_cut[:, 1:] < LEAST_RUN)
        )
        totals += query.entries[1][[path.entry_index for path in paths], None]
        totals[since_cut[:, 1:] < 0] = np.inf
        found = {}
        for row, (path, tick) in enumerate(zip(paths, totals.argmin(axis=1).tolist(), strict=True)):
            ends = int(states.entry[row, 0]), int(keys[row, tick]), int(states.frame[row, 0])
            cuts = path.cuts[: made[row, tick + 1]]
            cost = float(totals[row, tick])
            miss = float(misses[row, tick])
            found[CutPath(path.entry_index, cuts)] = GraphWalk(*ends, cuts, tick + 1, cost, miss)
        return found

    def _played(self, paths: list[CutPath]) -> tuple[GraphStates, Ints, Ints, Floats]:
        """Play some paths, and return four (paths, ticks) results.

        They are the states, the number of cuts made, the frames since the last cut or -1 past the clip's end, and the
        cost of the cuts made.
        """
        query = self.query
        graph = query.graph
        library = query.graph.library
        most = max(len(path.cuts) for path in paths)
        arc_lengths = library.ground_path.arc_lengths
        cuts = np.full((len(paths), most), -1)
        rows = np.arange(len(paths))[:, None]
        for row, path in zip(cuts, paths, strict=True):
            row[: len(path.cuts)] = path.cuts
        first = query.entries[0].only(np.array([[path.entry_index] for path in paths]))
        starts = np.hstack([first.frame, graph.targets[cuts]])
        begins = _running_totals(np.where(cuts < 0, 2**30, graph.sources[cuts] - starts[:, :-1]).astype(np.int64))
        turns = np.hstack([first.turn, graph.moves[0][cuts]]).cumprod(axis=1)
        shifts = first.shift + _running_totals(multiply(turns[:, :-1], graph.moves[1][cuts]))
        alongs = first.along + _running_totals(arc_lengths[graph.sources[cuts]] - arc_lengths[starts[:, :-1]])
        times = TICK_FRAMES * np.arange(query.most_ticks + 1)
        made = (begins[:, 1:, None] <= times).sum(axis=1)
        start = starts[rows, made]
        since_cut = times - begins[rows, made]
        frames = start + np.minimum(since_cut, library.frames_left[start])
        since_cut = np.where(since_cut > library.frames_left[start], -1, since_cut)
        along = alongs[rows, made] + arc_lengths[frames] - arc_lengths[start]
        time = first.time + times * INTERVAL
        states = GraphStates(frames, turns[rows, made], shifts[rows, made], along, time, first.entry + 0 * made)
        return states, made, since_cut, _running_totals(query.cut_costs[cuts])[rows, made]


def _running_totals(values: np.ndarray) -> np.ndarray:
    """Return the running totals along each row, beginning with zero."""
    return np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
