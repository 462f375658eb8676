"""RRT-Connect: a bidirectional search that greedily joins its two trees."""

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress
from .query import Path, SearchQuery, SearchSettings, Seed
from .space import Space
from .tree import SearchTree


def rrt_connect(
    space: Space,
    start: ArrayLike,
    goals: ArrayLike,
    *,
    seed: Seed = 0,
    settings: SearchSettings | None = None,
    progress: Progress | None = None,
) -> Path:
    """Find a path by growing one tree from the start and one from the goals (Kuffner and LaValle, 2000).

    In turn, one tree takes a step toward a random sample, and the other extends straight toward the new node as far
    as it can. This is the fastest of the planners that learn nothing, and the one to try first. A step of about half
    the distance to the goal does well; lower it for narrow passages.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    return query.direct() or BidirectionalSearch(query).search()


class BidirectionalSearch:
    """An RRT-Connect search in progress, whose trees other planners may grow before they let it go on."""

    def __init__(self, query: SearchQuery) -> None:
        space = query.space
        self.query, self.drawn = query, 0
        self.forward = SearchTree(space, query.start[None])
        self.backward = SearchTree(space, query.goals)

    def search(self) -> Path:
        """Grow the trees toward the space's own samples until they meet. Raises `PlanError` if the budget ends."""
        for q, point in self.query.samples():
            self.drawn += 1
            tree = self.backward if self.drawn % 2 else self.forward
            new, _ = tree.extend(q, point, self.query.settings.step)
            if new is not None and (path := self.join(tree, new)):
                return path
        raise self.query.out_of_budget()

    def join(self, tree: SearchTree, node: int) -> Path | None:
        """Extend the other tree toward a node of `tree`, and return the path if it gets there."""
        other = self.backward if tree is self.forward else self.forward
        q = tree.configurations[node]
        point = tree.points[node]
        step = self.query.settings.step
        met, arrived = other.extend(q, point, step, whole_way=True)
        if met is None or not arrived:
            return None
        first, second = (node, met) if tree is self.forward else (met, node)
        there = self.forward.branch(first)[::-1]
        back = self.backward.branch(second)
        waypoints = np.concatenate([self.forward.along(there), self.backward.along(back)])
        waypoints = waypoints[np.append(True, (waypoints[1:] != waypoints[:-1]).any(axis=1))]
        return Path(waypoints, self.query.numbers[back[-1]], self.drawn, (self.forward, self.backward))
