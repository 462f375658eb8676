"""Find a path from the start to a goal posture with the planner that the user chose, and learn from it if asked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..arrays import Floats
from ..editing.offset_space import OffsetSpace
from ..motion.smoothing import Curve
from ..progress import Progress
from ..search.attractors import attractors
from ..search.connect import rrt_connect
from ..search.prm import prm
from ..search.query import Path, SearchSettings
from ..search.rrt import rrt
from ..search.sbl import sbl
from ..search.shorten import shortcut
from .memory import AttractorMemory, RoadmapMemory
from .path_query import LIMBS, PathQuery

# By name: the search, its step, and a factor on its budget, as some spend less on each sample (tuned).
PLANNERS: dict[str, tuple[Callable[..., Path], float, int]] = {
    "auto": (rrt_connect, 0.8, 1),
    "rrt": (rrt, 0.6, 4),
    "rrt_connect": (rrt_connect, 0.8, 1),
    "sbl": (sbl, 0.8, 3),
    "prm": (prm, 0.8, 1),
    "attractors": (attractors, 0.8, 1),
}
SHORTCUTS = 12  # attempts at shortening a path (tuned)
LEARNED_SHARES = np.linspace(0, 1, 25)  # the shares of a smoothed curve at which postures are learned (tuned)
DRAWN_SHARES = np.linspace(0, 1, 5)[:, None]  # the shares of an edge at which the overlay draws a point (tuned)
MAX_DRAWN_EDGES = 1000  # edges of one search that the overlay draws (tuned)


@dataclass(eq=False)
class PathPlanner:
    """The runner of one request's path searches. With a roadmap or attractors, it uses those and adds to them."""

    planner: str = "auto"  # a key of `PLANNERS`
    roadmap: RoadmapMemory | None = None
    attractors: AttractorMemory | None = None
    _last: tuple[PathQuery, Path] | None = None
    # For each accepted search: the function that gives poses, the joints to trace, and the path.
    _kept: list[tuple[Callable[[Floats], Floats], list[int], Path]] = field(default_factory=list)

    @property
    def messages(self) -> tuple[str, ...]:
        """The notes for the user from loading the roadmap or the attractors."""
        return tuple(message for memory in (self.roadmap, self.attractors) if memory for message in memory.messages)

    def find_path(
        self, query: PathQuery, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress
    ) -> Floats:
        """Return the waypoints of a shortened path to one of the goals. Raise `PlanError` if the samples run out."""
        path = self.search(query, samples, is_retry, rng, progress)
        if len(path.waypoints) == 2:
            return path.waypoints
        return shortcut(query.space, path.waypoints, groups=LIMBS, attempts=SHORTCUTS, seed=rng, progress=progress)

    def find_detour(
        self, space: OffsetSpace, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress
    ) -> Floats:
        """Do what `find_path` does in the space round a given motion, for which nothing can have been learned."""
        planner, settings = self._chosen(samples, is_retry)
        path = planner(space, space.start, space.goal, seed=rng, settings=settings, progress=progress)
        self._kept.append((space.frames, space.end_effectors, path))
        return shortcut(space, path.waypoints, groups=space.groups, attempts=SHORTCUTS, seed=rng, progress=progress)

    def _chosen(self, samples: int, is_retry: bool) -> tuple[Callable[..., Path], SearchSettings]:
        """Return the search to run, and its settings."""
        planner, step, share = PLANNERS["auto" if is_retry and (self.roadmap or self.attractors) else self.planner]
        return planner, SearchSettings(step, share * samples)

    def search(
        self, query: PathQuery, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress
    ) -> Path:
        """Return the first path that the planner finds. A retry ignores what was learned, which would repeat itself."""
        planner, settings = self._chosen(samples, is_retry)
        if self.roadmap and not is_retry and query.space.body.origin:
            planner = partial(
                prm,
                roadmap=self.roadmap.copy_for_loaded_body(query.space, query.scenery, progress),
                last_link=query.last_link,
            )
        elif self.roadmap and not is_retry:
            dynamic_roadmap = self.roadmap.open(query.space, query.scenery, progress)
            planner = partial(
                prm,
                roadmap=dynamic_roadmap.roadmap,
                tolls=dynamic_roadmap.edge_costs(query.busy),
                last_link=query.last_link,
            )
        elif self.attractors and not is_retry:
            planner = partial(
                attractors, experience=self.attractors.open(query.space), surroundings=query.surroundings()
            )
        path = planner(query.focused(), query.start, query.goals, seed=rng, settings=settings, progress=progress)
        self._last = query, path
        return path

    def accept_last_path(self, curve: Curve | None, progress: Progress) -> None:
        """Record that the last path is used. If the `curve` that it was smoothed into is given, learn that too."""
        assert self._last is not None
        query, path = self._last
        self._kept.append((query.space.frames, query.end_effectors, path))
        if curve is None or len(path.waypoints) == 2:
            return
        if self.roadmap:
            bare = query.space.without_loads()
            self.roadmap.open(bare, query.scenery, progress).learn(bare, curve(LEARNED_SHARES), progress)
        if self.attractors:
            self.attractors.open(query.space).learn(query.focused(), curve(LEARNED_SHARES), query.surroundings())

    def explored(self) -> Floats:
        """Return (lines, points, 3) traces of the end effectors along the edges that the accepted searches grew."""
        lines = [np.empty((0, len(DRAWN_SHARES), 3))]
        for frames_of, end_effectors, path in self._kept:
            if len(edges := path.explored[:MAX_DRAWN_EDGES]):
                frames = frames_of(edges[:, :1] + DRAWN_SHARES * (edges[:, 1:] - edges[:, :1]))
                lines += [frames[:, :, joint, :, 3] for joint in end_effectors]
        return np.concatenate(lines)
