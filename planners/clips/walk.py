"""Walk on clips. The gait's walk is planned first as a reference, and clips replace every stretch that they can.

So the path, the arrival and the timing among moving things are the gait's, and whatever a clip fails at has a fallback.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Bools, Floats, Ints, runs
from ..body.contacts import footfalls
from ..body.style import FASTEST, SLOWEST
from ..errors import PlanError
from ..locomotion.step_clearance import MovingObstacles
from ..locomotion.synthesis import Walk
from ..locomotion.walk import plan_walk
from ..locomotion.walk_query import WalkQuery
from ..manipulation.planning_scene import PlanningScene
from ..motion.verify import first_collision
from ..progress import Progress
from .behaviours import BehaviourScene, plan_behaviours
from .branch_and_bound import branch_and_bound
from .cuts import search_cuts
from .finishing import ClipSegment, SegmentFailure, finish_segment
from .graph import MotionGraph
from .graph_query import TICK_FRAMES, GraphQuery, GraphWalk
from .motion_database import MotionDatabase
from .parts import PlayedPart, parts_of
from .reference_walk import BEHAVIOUR_FOR, ReferenceWalk, footprints_of

SHORTEST_STRETCH = 1.8  # seconds; a shorter stretch is not worth clips (tuned)
FAILURE_PADDING = 0.3  # seconds to each side of a failure that are left to the gait (tuned)
FINAL_REST = 0.07  # seconds at the end that stay the gait's, so that no blend is still under way (tuned)
RETRIES = 2  # further searches of one stretch after a failure (tuned)
LEAST_SEARCHES = 6  # searches that the budget of any walk allows (tuned)
SEARCHES_PER_SECOND = 0.8  # searches that the budget gains for each second of the walk (tuned)
RETRY_CLEARANCE = 0.04  # metres in an adult of extra clearance for each retry of behaviour planning (tuned)
LEAST_TAG_SHARE = 0.8  # share of its keys on which a tag must play (tuned)
MISPLACED = "they do not lead into the others, or do not suit the way there"


@dataclass(frozen=True, eq=False)
class ClipSelection:
    """The clips that a walk may use, and how to choose among them."""

    database: MotionDatabase
    search: str = "auto"  # one of `choices.SEARCHES`
    tags: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by tag: the keys over which it must play


@dataclass(frozen=True, eq=False)
class ClipWalk(Walk):
    """A walk in which clips play, with the record of what plays when."""

    parts: tuple[PlayedPart, ...]  # their keys are counted from the end of the prelude
    graph_walks: tuple[GraphWalk, ...]


def walk_on_clips(
    planning_scene: PlanningScene, walk_query: WalkQuery, selection: ClipSelection, progress: Progress
) -> ClipWalk:
    """Plan a walk with the gait, and replace as much of it as possible by clips. Raises `PlanError`.

    If the clips change the timing so that something moving is hit, they are chosen again with the gait's timing.
    """
    graph = selection.database.hubs(progress).graph if selection.search == "hubs" else selection.database.graph
    usual = selection.database.graph.speed
    pace = walk_query.style.pace * planning_scene.manner.tempo
    speed = walk_query.speed or (usual and walk_query.keys is None and float(np.clip(usual * pace, SLOWEST, FASTEST)))
    reference = ReferenceWalk(plan_walk(planning_scene, replace(walk_query, speed=speed or None), progress))
    progress.enter("Choosing the clips", 0.8)
    shown = graph.library.behaviours[graph.is_alive] if selection.search in ("auto", "behaviours") else ()
    doable = [reason for reason, behaviour in BEHAVIOUR_FOR.items() if behaviour in shown]
    keeps_time = walk_query.keys is not None or walk_query.speed is not None
    for is_strict in (False, True):
        planner = _ClipWalkPlanner(
            reference, graph, selection, walk_query, reference.reasons.copy(), doable, keeps_time, is_strict, progress
        )
        walk = planner.walk()
        has_movers = reference.walk.start.planning_scene.world.movers
        is_late = has_movers and len(walk.motion.frames) != len(reference.walk.motion.frames)
        played = walk.motion.part(walk.start.prelude)
        if not (is_late and first_collision(walk.start.space, walk.start.planning_scene.world, played, progress)):
            break
    return walk


@dataclass(eq=False)
class _ClipWalkPlanner:
    """One pass over a reference walk, which replaces its stretches by segments of clips from first to last."""

    reference: ReferenceWalk
    graph: MotionGraph
    selection: ClipSelection
    walk_query: WalkQuery
    reasons: np.ndarray  # for each key of the reference walk: why it is left to the gait, or ""
    doable: list[str]  # the reasons for which the clips have a behaviour
    keeps_time: bool
    is_strict: bool  # nothing may change the gait's timing
    progress: Progress
    segments: list[ClipSegment] = field(default_factory=list)
    searches: int = 0

    def walk(self) -> ClipWalk:
        """Fill every stretch that clips may play, and return the joined walk."""
        is_open = np.isin(self.reasons, ["", *self.doable])
        is_open[-1 - round(FINAL_REST / self.reference.clip.interval) :] = False
        for first, last in runs(is_open):
            is_eventful = self.selection.search == "behaviours" or (self.reasons[first : last + 1] != "").any()
            if not (is_eventful and self._fill(first, last, True)):
                self._fill_plain(first, last)
        return self._joined()

    def _fill_plain(self, first: int, last: int) -> None:
        """Fill each stretch of plain walking between two keys, along the reference path."""
        for low, high in runs(self.reasons[first : last + 1] == ""):
            self._fill(first + low, first + high, False)

    def _fill(self, first: int, last: int, is_steered: bool) -> bool:
        """Find and finish a segment for a stretch, and tell whether one was found.

        With `is_steered`, behaviour planning is used. Without it, the place of a lasting failure is left to the gait,
        and the rest of the stretch is filled anew.
        """
        reference = self.reference
        interval = reference.clip.interval
        penalised: Ints = np.zeros(0, int)
        budget = LEAST_SEARCHES + SEARCHES_PER_SECOND * len(self.reasons) * interval
        for retry in range(RETRIES + 1):
            self.searches += 1
            if (last - first) * interval < SHORTEST_STRETCH or self.searches > budget:
                return False
            query = self._query(first, last, is_steered, penalised)
            if (graph_walk := self._search(query, is_steered, retry)) is None:
                return False
            result = finish_segment(reference, query, graph_walk, self._delay, self.walk_query.seed, self.progress)
            if not isinstance(result, SegmentFailure):
                self.segments.append(result)
                return True
            failure = result
            if retry and not failure.blames_clips:
                break
            if failure.blames_clips or not is_steered:  # behaviour planning keeps more clearance instead
                around = np.arange(failure.frame - TICK_FRAMES, failure.frame + TICK_FRAMES)
                penalised = np.append(penalised, around.clip(0, len(self.graph.library) - 1))
        if not is_steered:
            spare = round(FAILURE_PADDING / interval)
            self.reasons[max(failure.key - spare, first) : min(failure.key + spare, last) + 1] = failure.reason
            self._fill_plain(first, last)
        return False

    @property
    def _delay(self) -> int:
        """Return the keys by which the segments so far have put off what follows them."""
        return sum(len(segment.frames) - 1 - (segment.last - segment.first) for segment in self.segments)

    def _query(self, first: int, last: int, is_steered: bool, penalised: Ints) -> GraphQuery:
        """Return the graph query for a stretch, with the tags that are due on it."""
        reference = self.reference
        interval = reference.clip.interval
        offset = self._delay + reference.walk.start.prelude
        keeps_time = self.keeps_time or self.is_strict or (not is_steered and reference.is_near_movers)
        tags = {
            tag: (max(low - offset, first * (first > 0)) * interval, (high - offset) * interval)
            for tag, (low, high) in self.selection.tags.items()
            if high - offset > first and low - offset < last
        }
        paced = self.walk_query.speed is not None
        return GraphQuery(
            self.graph,
            reference.ground_path,
            reference.windows,
            interval,
            first,
            last,
            keeps_time,
            paced,
            tags,
            penalised,
        )

    def _search(self, query: GraphQuery, is_steered: bool, retry: int) -> GraphWalk | None:
        """Run the search that the user chose, or that suits the query."""
        start = self.reference.walk.start
        search = self.selection.search
        if is_steered:
            obstacles = MovingObstacles(start.planning_scene.world.after(max(self._delay, 0)))
            scene = BehaviourScene(
                obstacles, self.reference.grounds, self.reference.needed_behaviours, RETRY_CLEARANCE * retry
            )
            return plan_behaviours(query, scene, self.progress)
        found = None if search == "cuts" else branch_and_bound(query, self.progress)
        if search == "cuts" or (search == "auto" and query.tags):
            return search_cuts(query, self.walk_query.seed, self.progress, found)
        return found

    def _joined(self) -> ClipWalk:
        """Return the reference walk with the segments spliced in."""
        reference = self.reference
        walk = reference.walk
        done = 0
        own = reference.frames, reference.clip.stands > 0.5, reference.travel, -1 - np.arange(len(self.reasons))
        pieces: list[tuple[Floats, Bools, Floats, Ints]] = []
        for segment in self.segments:
            pieces.append(tuple(part[done : segment.first] for part in own))  # type: ignore[arg-type]
            pieces.append(
                (
                    segment.frames,
                    segment.stands,
                    reference.travel_of(segment.frames, segment.first, segment.last),
                    segment.played,
                )
            )
            done = segment.last + 1
        pieces.append(tuple(part[done:] for part in own))  # type: ignore[arg-type]
        frames, stands, travel, played = (np.concatenate(column) for column in zip(*pieces, strict=True))
        self._require_tags(played)
        prelude = walk.start.prelude
        prints = footprints_of(walk.start, frames, stands) if self.segments else walk.footprints
        contacts = footfalls(frames, stands) + walk.start.space.contacts
        motion = walk.motion.part(0, prelude).then(replace(walk.motion, frames=frames, contacts=contacts))
        travel = np.concatenate([walk.travel[:prelude], travel])
        graph_walks = tuple(segment.graph_walk for segment in self.segments)
        parts = parts_of(self.graph.library, played, self.reasons, motion.interval)
        return ClipWalk(motion, travel, prints, walk.speed, walk.start, parts, graph_walks)

    def _require_tags(self, played: Ints) -> None:
        """Raise `PlanError` if a tag does not play on enough of the keys that it was asked for."""
        prelude = self.reference.walk.start.prelude
        for tag, (first, last) in self.selection.tags.items():
            own = played[max(first - prelude, 0) : last + 1 - prelude]
            if (self.graph.library.tagged(tag)[own[own >= 0]]).sum() < LEAST_TAG_SHARE * max(len(own), 1):
                cause = MISPLACED if len(own) else "the walk is over by then"
                advice = "Choose other frames, or add clips."
                raise PlanError("no_route", f"The clips tagged '{tag}' cannot play then: {cause}. {advice}")
