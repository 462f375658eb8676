"""RRT-Connect."""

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
    """Grow one tree from the start and one from the goals (Kuffner and LaValle, 2000).

    In turn, one takes a step toward a random sample and the other runs straight at the new node as far as it can.
    This is the fastest of the planners that learn nothing, and the one to try first. A step of about half the way to
    the goal does well; lower it for narrow passages.
    """
    query = SearchQuery.of(space, start, goals, seed, settings, progress)
    return query.direct() or TwoTrees(query).search()


class TwoTrees:
    """The state of a search from both ends."""

    def __init__(self, query: SearchQuery) -> None:
        space = query.space
        self.query, self.drawn = query, 0
        self.forward, self.backward = SearchTree(space, query.start[None]), SearchTree(space, query.goals)

    def search(self) -> Path:
        """Go on with the space's own samples until the trees meet."""
        for q, point in self.query.samples():
            self.drawn += 1
            grower = self.backward if self.drawn % 2 else self.forward
            new, _ = grower.extend(q, point, self.query.settings.step)
            if new is not None and (path := self.join(grower, new)):
                return path
        raise self.query.out_of_budget()

    def join(self, grower: SearchTree, node: int) -> Path | None:
        """Run the other tree at a node, and give the path if that makes one."""
        chaser = self.backward if grower is self.forward else self.forward
        q, point, step = grower.configurations[node], grower.points[node], self.query.settings.step
        met, arrived = chaser.extend(q, point, step, whole_way=True)
        if met is None or not arrived:
            return None
        first, second = (node, met) if grower is self.forward else (met, node)
        there, back = self.forward.branch(first)[::-1], self.backward.branch(second)
        waypoints = np.concatenate([self.forward.along(there), self.backward.along(back)])
        waypoints = waypoints[np.append(True, (waypoints[1:] != waypoints[:-1]).any(axis=1))]
        return Path(waypoints, self.query.numbers[back[-1]], self.drawn, (self.forward, self.backward))
