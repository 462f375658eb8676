"""Find a way from the start to a goal posture with the planner that the user chose, and learn from it if asked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..arrays import Floats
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
from .path_query import PathQuery

# Each planner with its step, and how many times the usual budget it gets, as some spend less on each sample.
PLANNERS: dict[str, tuple[Callable[..., Path], float, int]] = {
    "auto": (rrt_connect, 0.8, 1),
    "rrt": (rrt, 0.6, 4),
    "rrt_connect": (rrt_connect, 0.8, 1),
    "sbl": (sbl, 0.8, 3),
    "prm": (prm, 0.8, 1),
    "attractors": (attractors, 0.8, 1),
}
SHORTCUTS = 12
LESSON = np.linspace(0, 1, 25)  # the moments of a motion from which it is learned
DRAWN, MOST_DRAWN = np.linspace(0, 1, 5)[:, None], 1000  # the points of an edge that are drawn, and the edges


@dataclass(eq=False)
class PathPlanner:
    """The searches of one request. With a roadmap or attractors it uses those, and adds to them."""

    planner: str = "auto"
    roadmap: RoadmapMemory | None = None
    attractors: AttractorMemory | None = None
    _last: tuple[PathQuery, Path] | None = None
    _kept: list[tuple[PathQuery, Path]] = field(default_factory=list)

    @property
    def messages(self) -> tuple[str, ...]:
        return tuple(message for memory in (self.roadmap, self.attractors) if memory for message in memory.messages)

    def route(
        self, trip: PathQuery, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress
    ) -> Floats:
        """Short waypoints from the start to one of the goals. Raises `PlanError` if the samples run out."""
        path = self.search(trip, samples, is_retry, rng, progress)
        if len(path.waypoints) == 2:
            return path.waypoints
        return shortcut(trip.space, path.waypoints, groups=trip.groups, attempts=SHORTCUTS, seed=rng, progress=progress)

    def search(
        self, trip: PathQuery, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress
    ) -> Path:
        """The first path. A retry leaves aside what was learned, which would only give the same way again."""
        planner, step, share = PLANNERS["auto" if is_retry and (self.roadmap or self.attractors) else self.planner]
        if self.roadmap and trip.is_planted and not is_retry and trip.space.body.origin:
            planner = partial(prm, roadmap=self.roadmap.lent(trip.space, trip.scenery, progress), last_link=trip.by_ik)
        elif self.roadmap and trip.is_planted and not is_retry:
            reach_map = self.roadmap.open(trip.space, trip.scenery, progress)
            planner = partial(prm, roadmap=reach_map.roadmap, tolls=reach_map.tolls(trip.busy), last_link=trip.by_ik)
        elif self.attractors and trip.is_planted and not is_retry:
            planner = partial(attractors, experience=self.attractors.open(trip.space), surroundings=trip.surroundings())
        settings = SearchSettings(step, share * samples)
        path = planner(trip.focused(), trip.start, trip.goals, seed=rng, settings=settings, progress=progress)
        self._last = trip, path
        return path

    def keep(self, curve: Curve | None, progress: Progress) -> None:
        """The last route has passed verification. If it is to be learned, give the curve that it was smoothed into."""
        assert self._last is not None
        self._kept.append(self._last)
        trip, path = self._last
        if curve is None or len(path.waypoints) == 2:
            return
        if self.roadmap:
            bare = trip.space.unladen()
            self.roadmap.open(bare, trip.scenery, progress).learn(bare, curve(LESSON), progress)
        if self.attractors:
            self.attractors.open(trip.space).learn(trip.focused(), curve(LESSON), trip.surroundings())

    def explored(self) -> Floats:
        """(lines, points, 3): where the busy hands or feet go along the edges that the kept searches grew."""
        lines = [np.empty((0, len(DRAWN), 3))]
        for trip, path in self._kept:
            if len(edges := path.explored[:MOST_DRAWN]):
                frames = trip.space.frames(edges[:, :1] + DRAWN * (edges[:, 1:] - edges[:, :1]))
                lines += [frames[:, :, joint, :, 3] for joint in trip.leaders]
        return np.concatenate(lines)
