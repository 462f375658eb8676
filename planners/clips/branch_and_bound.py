"""Branch and bound along the route (Kovar, Gleicher and Pighin, 2002).

A narrow pass gives a bound, and a wide one then only keeps the branches that can still beat it. Both go tick by tick
and keep a limited number, so the work grows with the route's length and no faster.
"""

import numpy as np

from ..arrays import Ints
from ..progress import Progress
from .graph_query import LEAST_RUN, TICK, GraphQuery, GraphWalk

WIDTHS = (32, 200)
GRAIN = 0.12  # metres in an adult, within which two branches on one frame count as the same


def branch_and_bound(errand: GraphQuery, progress: Progress) -> GraphWalk | None:
    best = None
    for width in WIDTHS:
        best = _pass(errand, width, best.cost if best else errand.most, progress) or best
    return best


def _pass(errand: GraphQuery, width: int, bound: float, progress: Progress) -> GraphWalk | None:
    states, costs = errand.ways_in
    firsts, runs, best = states.frame, np.zeros(len(costs), int), None
    history: list[tuple[Ints, Ints]] = []
    for _ in range(errand.most_ticks):
        progress.tick()
        parents, cuts, after = errand.successors(states, runs)
        costs = costs[parents] + errand.following(states.only(parents), after) + np.append(errand.cut_costs, 0)[cuts]
        order = np.argsort(costs + errand.remaining(after.along), kind="stable")
        order = order[(costs[order] < bound) & ~errand.is_past(after)[order]][: 6 * width]
        cells = after.frame[order] * 2.0**24 + np.rint(after.along[order] / (GRAIN * errand.size))
        kept = order[np.sort(np.unique(cells, return_index=True)[1])[:width]]
        if not len(kept):
            break
        states, costs, cuts = after.only(kept), costs[kept], cuts[kept]
        runs = np.where(cuts < 0, TICK, states.frame - np.append(errand.graph.targets, 0)[cuts])
        history.append((parents[kept], cuts))
        keys, totals, misses = errand.leaving(states)
        totals += costs + 1e3 * (runs < LEAST_RUN)
        if totals[index := int(totals.argmin())] < bound:
            bound, made, own = float(totals[index]), list[int](), index
            for earlier, cut in reversed(history):
                made, own = [int(cut[own]), *made], earlier[own]
            ends = int(states.entry[index]), int(keys[index]), int(firsts[own])
            best = GraphWalk(*ends, tuple(cut for cut in made if cut >= 0), len(history), bound, float(misses[index]))
    return best
