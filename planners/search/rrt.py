"""RRT with a goal bias."""

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress
from .query import Path, SearchQuery, SearchSettings, Seed
from .space import Space, is_free
from .tree import SearchTree


def rrt(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
) -> Path:
    """Grow one tree from the start, by a step toward each random sample (LaValle, 1998).

    In a share of the rounds, `settings.goal_bias`, it runs at a goal instead. A node does so only once, or the one
    that is stuck nearest the goal would take every turn. Raise the bias in open scenes. A goal in a narrow place is
    found much sooner by the planners that grow a tree from it too.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    tree, goal_points, step = SearchTree(space, query.start[None]), space.embed(query.goals), query.settings.step
    untried = np.ones((len(query.goals), query.settings.samples + 1), bool)
    untried[:, 0] = False
    for drawn, (q, point) in enumerate(query.samples(), 1):
        tree.extend(q, point, step)
        if query.rng.random() < query.settings.goal_bias:
            goal = int(query.rng.integers(len(query.goals)))
            node, _ = tree.nearest(goal_points[goal], untried[goal, : len(tree)])
            if untried[goal, node] and is_free(space, tree.configurations[node], query.goals[goal]):
                last = tree.add(query.goals[goal], goal_points[goal], node)
                return Path(tree.along(tree.branch(last)[::-1]), query.numbers[goal], drawn, (tree,))
            untried[goal, node] = False
    raise query.out_of_budget()
