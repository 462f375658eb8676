"""Find a way from the start to a goal posture with the planner that the user chose, and learn from it if asked."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..arrays import Floats
from ..body import sampling
from ..body.arm_ik import SWIVELS
from ..body.coordinates import ARM, HEAD, TRUNK, indices
from ..body.roles import SIDES
from ..body.sampling import HandGoal
from ..body.space import BodySpace
from ..geometry import queries
from ..geometry.world import Scenery
from ..motion.smoothing import Curve
from ..progress import Progress
from ..search.attractors import attractors
from ..search.connect import rrt_connect
from ..search.experience import Experience
from ..search.prm import prm
from ..search.query import Path, SearchSettings
from ..search.rrt import rrt
from ..search.sbl import sbl
from ..search.shorten import shortcut
from .focus import Focused
from .reach_map import ReachMap

LIMBS = (*(indices(ARM, side) for side in SIDES), indices(TRUNK), indices(HEAD))
# Each planner with its step, and how many times the usual budget it gets, as some spend less on each sample.
AFRESH = {
    "auto": (rrt_connect, 0.6, 1),
    "rrt": (rrt, 0.6, 4),
    "rrt_connect": (rrt_connect, 0.6, 1),
    "sbl": (sbl, 0.8, 3),
}
LESSON = np.linspace(0, 1, 25)  # the moments of a motion from which it is learned
FEELERS = 0.3 * np.vstack([np.eye(3), -np.eye(3)])  # from a hand, in an adult's metres
FEELING = 0.5  # the weight of those in the task metric


@dataclass(frozen=True, eq=False)
class Leg:
    """One search's problem."""

    space: BodySpace
    scenery: Scenery
    goals: Floats
    busy: Collection[str]  # the sides whose arms move

    def surroundings(self) -> Floats:
        """The room round the busy hands at the start, half way and at the first goal."""
        space, skeleton = self.space, self.space.body.skeleton
        frames = space.frames(space.start + np.array([[0], [0.5], [1]]) * (self.goals[0] - space.start))
        hands = frames[:, [skeleton.fingertip(side) for side in SIDES], None, :, 3]
        room = queries.first_crossing(space.tree, hands, hands + space.size * FEELERS @ space.stance.heading.T)
        weights = np.array([[FEELING / space.size * (side in self.busy)] for side in SIDES])
        return (room.distance.reshape(3, 2, -1) * weights).reshape(3, -1)

    def by_ik(self, nodes: Floats) -> Floats:
        """Kallmann's last link: each node's trunk, with the busy hands brought to where the first goal has them."""
        space, frames = self.space, self.space.frames(self.goals[0])
        hands = {
            side: HandGoal(space.body.fingertip(frames, side), frames[space.body.skeleton.index[f"hand.{side}"], :, :3])
            for side in self.busy
        }
        return sampling.arms_to(space, nodes, hands, np.resize(SWIVELS[:2], len(nodes)), sampling.EASY_WRIST)


@dataclass(eq=False)
class Router:
    """The searches of one request. "prm" needs a `reach_map` and "attractors" an `experience`, which they change."""

    planner: str = "auto"
    reach_map: ReachMap | None = None
    experience: Experience | None = None
    searches: list[tuple[Leg, Path]] = field(default_factory=list)
    """Those of the motions that were kept."""
    _last: tuple[Leg, Path] | None = None

    def route(self, leg: Leg, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress) -> Floats:
        """Short waypoints from the start to one of the goals. Raises `PlanError` if the samples run out."""
        path = self.search(leg, samples, is_retry, rng, progress)
        self._last = leg, path
        if len(path.waypoints) == 2:
            return path.waypoints
        return shortcut(leg.space, path.waypoints, groups=LIMBS, attempts=12, seed=rng, progress=progress)

    def search(self, leg: Leg, samples: int, is_retry: bool, rng: np.random.Generator, progress: Progress) -> Path:
        """The first path. A retry leaves aside what was learned, which would only give the same way again."""
        planner, step, share = AFRESH.get(self.planner, AFRESH["auto"])
        if self.reach_map and not is_retry:
            self.reach_map.update(leg.space, leg.scenery)
            tolls = self.reach_map.tolls(leg.busy)
            planner = partial(prm, roadmap=self.reach_map.roadmap, tolls=tolls, last_link=leg.by_ik)
        elif self.experience and not is_retry:
            planner = partial(attractors, experience=self.experience, surroundings=leg.surroundings())
        space, settings = Focused(leg.space, leg.goals, leg.busy), SearchSettings(step, share * samples)
        return planner(space, leg.space.start, leg.goals, seed=rng, settings=settings, progress=progress)

    def keep(self, curve: Curve, progress: Progress) -> None:
        """The last route, smoothed into this curve, has passed verification."""
        assert self._last is not None
        self.searches.append(self._last)
        leg, path = self._last
        if len(path.waypoints) == 2:
            return
        if self.reach_map:
            self.reach_map.update(leg.space, leg.scenery)
            self.reach_map.learn(leg.space, curve(LESSON), progress)
        if self.experience is not None:
            self.experience.learn(Focused(leg.space, leg.goals, leg.busy), curve(LESSON), leg.surroundings())
