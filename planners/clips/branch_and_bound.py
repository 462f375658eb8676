"""Search the motion graph by branch and bound along the reference walk's path (Kovar, Gleicher and Pighin, 2002).

A narrow pass gives a bound, and a wide pass then keeps only the branches that can still beat it. Both go tick by tick
and keep a limited number of branches, so the work grows linearly with the path's length.
"""

import numpy as np

from ..arrays import Ints
from ..progress import Progress
from .costs import FORBIDDEN
from .graph_query import LEAST_RUN, TICK_FRAMES, GraphQuery, GraphWalk

BEAM_WIDTHS = (32, 200)  # branches that each pass keeps (tuned)
MERGE_DISTANCE = 0.12  # metres in an adult within which two branches on one frame count as the same (tuned)


def branch_and_bound(query: GraphQuery, progress: Progress) -> GraphWalk | None:
    """Return the cheapest graph walk that is found, or None if the stretch is better left to the gait."""
    best = None
    for width in BEAM_WIDTHS:
        best = _beam_pass(query, width, best.cost if best else query.cost_limit, progress) or best
    return best


def _beam_pass(query: GraphQuery, width: int, bound: float, progress: Progress) -> GraphWalk | None:
    """Return the cheapest graph walk under `bound` that a beam of `width` branches finds, or None."""
    states, costs = query.entries
    firsts = states.frame
    since_cut = np.zeros(len(costs), int)
    best = None
    history: list[tuple[Ints, Ints]] = []
    for _ in range(query.most_ticks):
        progress.tick()
        parents, cuts, after = query.successors(states, since_cut)
        costs = costs[parents] + query.tracking_costs(states.only(parents), after) + np.append(query.cut_costs, 0)[cuts]
        order = np.argsort(costs + query.cost_to_go(after.along), kind="stable")
        order = order[(costs[order] < bound) & ~query.is_past(after)[order]][: 6 * width]
        cells = after.frame[order] * 2.0**24 + np.rint(after.along[order] / (MERGE_DISTANCE * query.size))
        kept = order[np.sort(np.unique(cells, return_index=True)[1])[:width]]
        if not len(kept):
            break
        states = after.only(kept)
        costs = costs[kept]
        cuts = cuts[kept]
        since_cut = np.where(cuts < 0, TICK_FRAMES, states.frame - np.append(query.graph.targets, 0)[cuts])
        history.append((parents[kept], cuts))
        keys, totals, misses = query.best_exits(states)
        totals += costs + FORBIDDEN * (since_cut < LEAST_RUN)
        if totals[index := int(totals.argmin())] < bound:
            bound = float(totals[index])
            made = list[int]()
            own = index
            for earlier, cut in reversed(history):
                made = [int(cut[own]), *made]
                own = earlier[own]
            ends = int(states.entry[index]), int(keys[index]), int(firsts[own])
            best = GraphWalk(*ends, tuple(cut for cut in made if cut >= 0), len(history), bound, float(misses[index]))
    return best
