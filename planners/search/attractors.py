"""Attractor-guided planning."""

from collections.abc import Iterator

from numpy.typing import ArrayLike

from ..arrays import Floats
from ..progress import Progress
from .connect import TwoTrees
from .experience import NOTHING, Experience
from .query import Path, SearchQuery, SearchSettings, Seed
from .space import Space

GUIDES = 8  # of the most similar tasks, which are tried in turn
WIDENING = 0.25  # how much further toward an ordinary sample each failure spreads the next


def attractors(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
    experience: Experience | None = None,
    surroundings: ArrayLike = NOTHING,
) -> Path:
    """RRT-Connect, drawn toward the corners of paths that solved similar tasks (Jiang and Kallmann, 2007).

    The two trees take a task's attractors from opposite ends. Each sample is Gaussian round the tree's current one,
    and spreads wider with every failure until it is an ordinary sample. The search then goes on with those and with
    its whole budget, so bad experience costs a little time but no answer.

    Let the `experience` learn each path that is found, after smoothing it.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    search, ordinary = TwoTrees(query), query.samples()
    for guide in experience.recall(space, query.start, query.goals, surroundings, GUIDES) if experience else ():
        if path := _follow(search, guide[1:-1], ordinary):
            return path
    return search.search()


def _follow(search: TwoTrees, guide: Floats, ordinary: Iterator[tuple[Floats, Floats]]) -> Path | None:
    """Lead both trees along some attractors, until they meet or both are stuck."""
    space, rng, step = search.query.space, search.query.rng, search.query.settings.step
    ahead = {search.forward: list(guide[::-1]), search.backward: list(guide)}
    spreads = dict.fromkeys(ahead, 0.0)
    while active := [tree for tree in ahead if ahead[tree] and spreads[tree] < 1]:
        for tree in active:
            q = ahead[tree][-1]
            if spreads[tree]:
                q = q + (next(ordinary, (q,))[0] - q) * min(abs(rng.normal(0, spreads[tree])), 1)
            search.drawn += 1
            node, arrived = tree.extend(q, space.embed(q[None])[0], step, whole_way=True)
            spreads[tree] = 0.0 if arrived else spreads[tree] + WIDENING
            if arrived:
                ahead[tree].pop()
            have_crossed = sum(map(len, ahead.values())) <= len(guide)
            if node is not None and have_crossed and (path := search.join(tree, node)):
                return path
    return None
