"""Attractor-guided planning."""

from collections.abc import Iterator

from numpy.typing import ArrayLike

from ..arrays import Floats
from ..progress import Progress
from .connect import BidirectionalSearch
from .experience import NO_SURROUNDINGS, Experience
from .query import Path, SearchQuery, SearchSettings, Seed
from .space import Space

RECALLED_TASKS = 8  # how many of the most similar tasks are tried in turn (tuned)
WIDENING = 0.25  # the share of the way to an ordinary sample that each failure adds to the spread (tuned)


def attractors(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
    experience: Experience | None = None,
    surroundings: ArrayLike = NO_SURROUNDINGS,
) -> Path:
    """Find a path by RRT-Connect, guided by the paths that solved similar tasks (Jiang and Kallmann, 2007).

    The *attractors* of a task are the corners of its path, and the two trees take them from opposite ends. Each
    sample is Gaussian round the tree's current attractor, and spreads wider with every failure until it is an
    ordinary sample. The search then goes on with ordinary samples and its whole budget, so bad experience costs a
    little time but never the answer.

    Let the `experience` learn each path that is found, after smoothing it. `Experience` explains `surroundings`.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    search = BidirectionalSearch(query)
    ordinary = query.samples()
    similar = experience.recall(space, query.start, query.goals, surroundings, RECALLED_TASKS) if experience else ()
    for recalled in similar:
        if path := _follow(search, recalled[1:-1], ordinary):
            return path
    return search.search()


def _follow(search: BidirectionalSearch, recalled: Floats, ordinary: Iterator[tuple[Floats, Floats]]) -> Path | None:
    """Grow both trees along some attractors. Return the path if they meet, or None once both are stuck or done."""
    space, rng, step = search.query.space, search.query.rng, search.query.settings.step
    remaining = {search.forward: list(recalled[::-1]), search.backward: list(recalled)}
    spreads = dict.fromkeys(remaining, 0.0)
    while active := [tree for tree in remaining if remaining[tree] and spreads[tree] < 1]:
        for tree in active:
            q = remaining[tree][-1]
            if spreads[tree]:
                q = q + (next(ordinary, (q,))[0] - q) * min(abs(rng.normal(0, spreads[tree])), 1)
            search.drawn += 1
            node, arrived = tree.extend(q, space.embed(q[None])[0], step, whole_way=True)
            spreads[tree] = 0.0 if arrived else spreads[tree] + WIDENING
            if arrived:
                remaining[tree].pop()
            have_crossed = sum(map(len, remaining.values())) <= len(recalled)
            if node is not None and have_crossed and (path := search.join(tree, node)):
                return path
    return None
