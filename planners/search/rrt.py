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
    """Find a path by growing one tree from the start, a step toward each random sample (LaValle, 1998).

    In the share `settings.goal_bias` of the rounds, the tree also tries the straight line to a goal. Each node tries
    each goal only once, or a node that is stuck near the goal would take every turn. Raise the bias in open scenes. A
    goal in a narrow place is found much sooner by the planners that also grow a tree from it.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    if path := query.direct():
        return path
    tree = SearchTree(space, query.start[None])
    goal_points = space.embed(query.goals)
    step = query.settings.step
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
