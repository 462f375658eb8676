"""Walk on clips. The gait's own walk is planned first, and clips then stand in for every stretch of it that they can.

So the way, the arrival and the timing among moving things are the gait's, and whatever a clip fails at has a fallback.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..editing.motion_in_scene import runs
from ..errors import PlanError
from ..locomotion.step_clearance import MovingObstacles
from ..locomotion.style import FASTEST, SLOWEST
from ..locomotion.synthesis import Walk
from ..locomotion.walk import WalkQuery, plan_walk
from ..manipulation.planning_scene import PlanningScene
from ..motion.motion import Motion
from ..motion.verify import first_collision
from ..progress import Progress
from .behaviours import BehaviourScene, plan_behaviours
from .branch_and_bound import branch_and_bound
from .cuts import search_cuts
from .finishing import ClipSegment, SegmentFailure, finished
from .graph import MotionGraph
from .graph_query import TICK, GraphQuery, GraphWalk
from .motion_database import MotionDatabase
from .parts import PlayedPart, parts_of
from .reference_walk import NEEDS, ReferenceWalk, footprints_of

SHORTEST, SHUNNED = 1.8, 0.3  # seconds: of a stretch that is worth clips, and left to the gait round a failure
AT_REST = 0.07  # seconds at the end that stay the gait's, so that no blend is still under way
RETRIES, RETRIES_A_SECOND = 2, 0.8  # with other frames in one stretch, and searches in all
MISPLACED = "they do not lead into the others, or do not suit the way there"
BERTH = 0.04  # metres in an adult of more room, for each retry of a free search
HEEDED = 0.8  # the share of its frames on which a tag must play


@dataclass(frozen=True, eq=False)
class ClipSelection:
    """Which clips to use, and how to choose among them."""

    stock: MotionDatabase
    search: str = "auto"
    tags: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # with the keys over which each must play


@dataclass(frozen=True, eq=False)
class ClipWalk(Walk):
    parts: tuple[PlayedPart, ...]  # whose keys are from the end of the prelude
    sequences: tuple[GraphWalk, ...]


def walk_on_clips(
    planning_scene: PlanningScene, walk_query: WalkQuery, casting: ClipSelection, progress: Progress
) -> ClipWalk:
    graph = casting.stock.hubs(progress).graph if casting.search == "hubs" else casting.stock.graph
    usual = casting.stock.graph.speed
    speed = walk_query.speed or (
        usual and walk_query.keys is None and float(np.clip(usual * walk_query.style.pace, SLOWEST, FASTEST))
    )
    guide = ReferenceWalk(plan_walk(planning_scene, replace(walk_query, speed=speed or None), progress))
    progress.enter("Choosing the clips", 0.8)
    shown = graph.library.behaviours[graph.is_alive] if casting.search in ("auto", "behaviours") else ()
    doable = [reason for reason, behaviour in NEEDS.items() if behaviour in shown]
    keeps_time = walk_query.keys is not None or walk_query.speed is not None
    for is_strict in (False, True):
        director = _ClipWalkPlanner(
            guide, graph, casting, walk_query, guide.reasons.copy(), doable, keeps_time, is_strict, progress
        )
        walk = director.walk()
        is_late = guide.walk.start.planning_scene.world.movers and len(walk.motion.frames) != len(
            guide.walk.motion.frames
        )
        played = replace(walk.motion, frames=walk.motion.frames[walk.start.prelude :])
        if not (is_late and first_collision(walk.start.space, walk.start.planning_scene.world, played, progress)):
            break
    return walk


@dataclass(eq=False)
class _ClipWalkPlanner:
    guide: ReferenceWalk
    graph: MotionGraph
    casting: ClipSelection
    walk_query: WalkQuery
    reasons: np.ndarray  # for each key of the guide: why it is left to the gait
    doable: list[str]  # those of the reasons for which there are behaviours
    keeps_time: bool
    is_strict: bool  # nothing may change the gait's timing
    progress: Progress
    patches: list[ClipSegment] = field(default_factory=list)
    searches: int = 0

    def walk(self) -> ClipWalk:
        is_open = np.isin(self.reasons, ["", *self.doable])
        is_open[-1 - round(AT_REST / self.guide.reel.interval) :] = False
        for first, last in runs(is_open):
            is_eventful = self.casting.search == "behaviours" or (self.reasons[first : last + 1] != "").any()
            if not (is_eventful and self._fill(first, last, True)):
                self._fill_plain(first, last)
        return self._joined()

    def _fill_plain(self, first: int, last: int) -> None:
        for low, high in runs(self.reasons[first : last + 1] == ""):
            self._fill(first + low, first + high, False)

    def _fill(self, first: int, last: int, is_free: bool) -> bool:
        """Find clips for a stretch. Along the route, what fails is left to the gait, and the rest is filled anew."""
        guide, interval = self.guide, self.guide.reel.interval
        shunned: Ints = np.zeros(0, int)
        budget = 6 + RETRIES_A_SECOND * len(self.reasons) * interval
        for retry in range(RETRIES + 1):
            self.searches += 1
            if (last - first) * interval < SHORTEST or self.searches > budget:
                return False
            errand = self._errand(first, last, is_free, shunned)
            if (sequence := self._search(errand, is_free, retry)) is None:
                return False
            result = finished(guide, errand, sequence, self._delay, self.walk_query.seed, self.progress)
            if not isinstance(result, SegmentFailure):
                self.patches.append(result)
                return True
            failure = result
            if retry and not failure.is_the_clips:
                break
            if failure.is_the_clips or not is_free:  # a free search keeps more room instead
                around = np.arange(failure.frame - TICK, failure.frame + TICK)
                shunned = np.append(shunned, around.clip(0, len(self.graph.library) - 1))
        if not is_free:
            spare = round(SHUNNED / interval)
            self.reasons[max(failure.key - spare, first) : min(failure.key + spare, last) + 1] = failure.reason
            self._fill_plain(first, last)
        return False

    @property
    def _delay(self) -> int:
        """Keys by which the patches so far have put off what follows."""
        return sum(len(patch.frames) - 1 - (patch.last - patch.first) for patch in self.patches)

    def _errand(self, first: int, last: int, is_free: bool, shunned: Ints) -> GraphQuery:
        guide, interval, offset = self.guide, self.guide.reel.interval, self._delay + self.guide.walk.start.prelude
        keeps_time = self.keeps_time or self.is_strict or (not is_free and guide.meets_traffic)
        tags = {
            tag: (max(low - offset, first * (first > 0)) * interval, (high - offset) * interval)
            for tag, (low, high) in self.casting.tags.items()
            if high - offset > first and low - offset < last
        }
        paced = self.walk_query.speed is not None
        return GraphQuery(
            self.graph, guide.trail, guide.windows, interval, first, last, keeps_time, paced, tags, shunned
        )

    def _search(self, errand: GraphQuery, is_free: bool, retry: int) -> GraphWalk | None:
        start, search = self.guide.walk.start, self.casting.search
        if is_free:
            traffic = MovingObstacles(start.planning_scene.world.after(max(self._delay, 0)))
            around = BehaviourScene(traffic, self.guide.grounds, self.guide.needs, BERTH * retry)
            return plan_behaviours(errand, around, self.progress)
        found = None if search == "cuts" else branch_and_bound(errand, self.progress)
        if search == "cuts" or (search == "auto" and errand.tags):
            return search_cuts(errand, self.walk_query.seed, self.progress, found)
        return found

    def _joined(self) -> ClipWalk:
        guide, walk, done = self.guide, self.guide.walk, 0
        own = guide.frames, guide.reel.stands > 0.5, guide.travel, -1 - np.arange(len(self.reasons))
        pieces: list[tuple[Floats, Bools, Floats, Ints]] = []
        for patch in self.patches:
            pieces.append(tuple(part[done : patch.first] for part in own))  # type: ignore[arg-type]
            pieces.append(
                (patch.frames, patch.stands, guide.travel_of(patch.frames, patch.first, patch.last), patch.played)
            )
            done = patch.last + 1
        pieces.append(tuple(part[done:] for part in own))  # type: ignore[arg-type]
        frames, stands, travel, played = (np.concatenate(column) for column in zip(*pieces, strict=True))
        self._require_tags(played)
        prelude, prints = walk.start.prelude, footprints_of(walk.start, frames, stands) if self.patches else walk.prints
        motion = Motion(
            np.concatenate([walk.motion.frames[:prelude], frames]), walk.motion.parents, walk.motion.interval
        )
        travel, sequences = np.concatenate([walk.travel[:prelude], travel]), tuple(p.sequence for p in self.patches)
        parts = parts_of(self.graph.library, played, self.reasons, motion.interval)
        return ClipWalk(motion, travel, prints, walk.speed, walk.start, parts, sequences)

    def _require_tags(self, played: Ints) -> None:
        for tag, (first, last) in self.casting.tags.items():
            own = played[max(first - self.guide.walk.start.prelude, 0) : last + 1 - self.guide.walk.start.prelude]
            if (self.graph.library.tagged(tag)[own[own >= 0]]).sum() < HEEDED * max(len(own), 1):
                cause = MISPLACED if len(own) else "the walk is over by then"
                advice = "Choose other frames, or add clips."
                raise PlanError("no_route", f"The clips tagged '{tag}' cannot play then: {cause}. {advice}")
